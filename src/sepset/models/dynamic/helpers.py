"""A dynamic network in which each noisy node gives way to plain tables over hidden helper variables."""

from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np

from sepset.core.arrays import frozen
from sepset.core.names import Name
from sepset.models.bayesnet.cpt import CPT
from sepset.models.bayesnet.noisy.lowering import Lowering
from sepset.models.dynamic.engine import Observations
from sepset.models.dynamic.slices import Family, Node, Role, Slices, split_lag

# From a family, to its helpers and last the table that takes its node's place; none if it is to stay as it is.
Replacement: TypeAlias = Callable[[Family], Sequence[CPT]]


class WithHelpers:
    """The `slices` with helpers, and how the network's own variables lie among theirs.

    A helper has a value at every step. At those where its family does not apply, nothing depends on it.
    """

    def __init__(self, own: Slices, replace: Replacement) -> None:
        self.helpers: dict[Family, list[Name]] = {}
        self._nodes: dict[Role, list[Node]] = {role: [] for role in Role}
        self._own = own
        for family in own.families:
            tables = replace(family)
            if tables:
                *helpers, last = tables
                self.helpers[family] = [helper.name for helper in helpers]
                self._nodes[family.role].append(self._with_reach_of(family, last))
                for helper in helpers:
                    self._add_helper(family, helper)
            else:
                self._nodes[family.role].append(family.node)
        self.slices = own.with_roles(self._nodes)
        self.places = self.slices.variables.positions(list(own.variables.names))

    def _add_helper(self, family: Family, helper: CPT) -> None:
        idle = CPT.of_checked(helper.name, helper.states, frozen(np.eye(len(helper.states))[0]), ())
        if family.role in (Role.SHARED, Role.LAST):
            self._nodes[family.role].append(helper)
        elif family.stop == 1:
            self._nodes[Role.FIRST].append(helper)
            self._nodes[Role.REPEATING].append(idle)
        else:
            self._nodes[Role.REPEATING].append(helper)
            if family.start == 1 or any(split_lag(parent)[1] for parent in helper.parents):
                self._nodes[Role.FIRST].append(idle)

    def _with_reach_of(self, family: Family, table: CPT) -> CPT:
        """A node's earliest parent tells at which step it takes over, so the table keeps that one, to no effect."""
        reach = max((split_lag(parent)[1] for parent in table.parents), default=0)
        if reach == family.reach or (family.role is Role.REPEATING and family.reach == 1):
            return table
        axis = [parent.lag for parent in family.parents].index(family.reach)
        states = self._own.variables.states[family.parents[axis].variable]
        widened = frozen(np.stack([table.table] * len(states)))
        parents = (family.node.parents[axis], *table.parents)
        return CPT.of_checked(table.name, table.states, widened, parents, table.label, table.bins)

    def observations(self, data: Observations) -> Observations:
        """The same data, with a blank column for each helper."""
        codes = np.full((len(data.codes), len(self.slices.variables)), -1, np.int16)
        codes[:, self.places] = data.codes
        return data._replace(codes=codes)

    def own_observations(self, data: Observations) -> Observations:
        """The inverse of `observations`."""
        return data._replace(codes=np.ascontiguousarray(data.codes[:, self.places]))


def chained(slices: Slices) -> WithHelpers:
    """With each wide noisy node as its chain."""
    taken = list(slices.variables.names)

    def chain_of(family: Family) -> list[CPT]:
        if not family.is_wide:
            return []
        own, *helpers = Lowering([family.node], taken).nodes
        taken.extend(helper.name for helper in helpers)
        return [node for node in (*helpers, own) if isinstance(node, CPT)]

    return WithHelpers(slices, chain_of)
