"""A noisy node as a chain of small tables, over hidden *helpers* that each hold the highest effect so far.

    h0 ~ leak        h1 = max(h0, effect of cause 1)        ...        node = max(h(n-1), effect of cause n)

Every entry of these tables is a sum of the node's parameters, so nothing is subtracted. If the node is seen in its
lowest state, then so is every helper, and the chain falls apart into one small factor on each cause. All chains take
their causes in one order, so that a sweep along it crosses each chain once: P other findings cost about K ** P.

Heckerman, D. and Breese, J. S. (1996). Causal independence for probability assessment and inference using Bayesian
networks. IEEE Transactions on Systems, Man, and Cybernetics A, 26(6), 826-831.
"""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from sepset.core.arrays import Array, Floats, Ints, frozen, log_of
from sepset.core.names import Name
from sepset.engines.factors.graph import FactorGraph, Scopes, make_scopes, make_tables
from sepset.models.bayesnet.cpt import CPT
from sepset.models.bayesnet.noisy_max import NoisyMax
from sepset.models.bayesnet.regressions import Node
from sepset.models.factored.evidence import Evidence

_FEW_CAUSES = 3  # A noisy node with no more ties its causes together as a table does, wherever they stand in the order.


class Chain(NamedTuple):
    """The lowered form of one noisy node with n causes.

    The table of `links[0]` is the leak. That of `links[i]` has the axes (`links[i - 1]`, cause, `links[i]`), where the
    cause is the node's parent number `axes[i - 1]`.
    """

    noisy: NoisyMax
    links: list[int]  # n + 1 variables: the helpers, and last the node itself
    axes: list[int]

    def tables(self) -> list[Floats]:
        """The table of each link."""
        noisy = self.noisy
        rows = noisy.ascending(noisy.rows)
        levels = np.arange(noisy.state_count)
        # An effect above the highest so far replaces it, and any other leaves it.
        steps = rows * (levels > levels[:, None])[:, None, :]
        steps[levels, :, levels] = np.minimum(np.cumsum(rows, axis=1), 1.0).T
        steps = frozen(steps[::-1, :, ::-1] if noisy.descending else steps)
        first_row = noisy.first_row.tolist()
        return [noisy.leak, *(steps[:, first_row[axis] : first_row[axis + 1]] for axis in self.axes)]

    def to_parameters(self, by_cell: Sequence[Floats]) -> Floats:
        """Turn derivatives in the cells of each link's table, flat or not, into those in `noisy.rows`: (rows, K).

        The tables are linear in the parameters: P(effect = b | cause = s) is a term of each cell (a, s, max(a, b)).
        """
        noisy = self.noisy
        count = noisy.state_count
        first_row = noisy.first_row.tolist()
        cells = np.zeros((count, len(noisy.rows), count))
        for axis, of_link in zip(self.axes, by_cell[1:], strict=True):
            cells[:, first_row[axis] : first_row[axis + 1]] = of_link.reshape(count, -1, count)
        derivatives = np.take_along_axis(cells, noisy.higher_states()[:, None, :], axis=2).sum(axis=0)
        derivatives[-1] = by_cell[0]
        return np.asarray(derivatives)


class Lowering:
    """Some V nodes, with each noisy one replaced by its chain.

    The first V of `nodes` stand for those that were given, in their order and under their names. The helpers follow.
    A parent need not be among the nodes, as a decision is not; no helper then takes a name that is a parent's, or is
    among the `other_names`.
    """

    def __init__(self, nodes: Iterable[Node], other_names: Iterable[Name] = ()) -> None:
        self.nodes: list[Node] = list(nodes)
        self.own_count = len(self.nodes)
        self.chains: dict[int, Chain] = {}  # by the position of the noisy node
        self._ranks = _order_of_causes(self.nodes)
        self._prefix = unused_prefix([*self._ranks, *other_names])
        for variable, node in enumerate(self.nodes[: self.own_count]):
            if isinstance(node, CPT) and node.noisy is not None:
                self._lower(variable, node, node.noisy)

    def _lower(self, variable: int, node: CPT, noisy: NoisyMax) -> None:
        axes = sorted(range(len(node.parents)), key=lambda axis: self._ranks[node.parents[axis]])
        helpers = range(len(self.nodes), len(self.nodes) + len(axes))
        chain = self.chains[variable] = Chain(noisy, [*helpers, variable], axes)
        *helper_tables, own_table = chain.tables()
        parents: tuple[Name, ...] = ()
        for helper, axis, table in zip(helpers, axes, helper_tables, strict=True):
            name = f"{self._prefix}{helper}"
            self.nodes.append(CPT.of_checked(name, node.states, table, parents))
            parents = (name, node.parents[axis])
        self.nodes[variable] = CPT.of_checked(node.name, node.states, own_table, parents, node.label, node.bins)

    def implied(self, observed: Mapping[int, int]) -> dict[int, int]:
        """The states of the helpers that follow from these: those of each node that is in its lowest state."""
        implied: dict[int, int] = {}
        for variable, state in observed.items():
            chain = self.chains.get(variable)
            if chain is not None and state == chain.noisy.lowest:
                implied |= dict.fromkeys(chain.links[:-1], state)
        return implied

    def extended(self, evidence: Evidence) -> Evidence:
        """The same evidence, with the helpers that it settles observed too."""
        settled = dict(evidence.observed)
        for variable in self.chains.keys() & evidence.likelihoods.keys() - evidence.forced.keys():
            possible = np.flatnonzero(evidence.likelihoods[variable])
            if len(possible) == 1:
                settled.setdefault(variable, int(possible[0]))
        return evidence._replace(observed=evidence.observed | self.implied(settled))

    def extended_rows(self, codes: Array, blank: float = -1) -> Array:
        """(rows, V) states, with a further column for each helper. That is `blank` unless the row settles it."""
        extended = np.full((len(codes), len(self.nodes)), blank, codes.dtype)
        extended[:, : self.own_count] = codes
        for variable, chain in self.chains.items():
            if chain.axes:
                is_lowest = codes[:, variable] == chain.noisy.lowest
                extended[is_lowest, chain.links[0] : chain.links[-2] + 1] = chain.noisy.lowest
        return extended

    def parents_first(self, order: Sequence[int]) -> list[int]:
        """An `order` of the given nodes, with each noisy one's helpers put in just before it."""
        return [link for v in order for link in (self.chains[v].links if v in self.chains else [v])]

    @cached_property
    def owners(self) -> list[int]:
        """For each helper, its noisy node; and for each other variable, itself."""
        helped = [variable for variable, chain in self.chains.items() for _ in chain.axes]
        return [*range(self.own_count), *helped]

    def own_variables(self, clique: Iterable[int]) -> tuple[int, ...]:
        """A clique as a user is shown it, in which a helper goes by its noisy node."""
        return tuple(sorted({self.owners[variable] for variable in clique}))

    # What follows needs every parent to be among the nodes.

    @cached_property
    def parents(self) -> list[list[int]]:
        """The positions of each node's parents."""
        positions = {node.name: variable for variable, node in enumerate(self.nodes)}
        return [[positions[parent] for parent in node.parents] for node in self.nodes]

    @cached_property
    def scopes(self) -> Scopes:
        """The layout of the tables. Factor v is that of variable v, be it a helper or not."""
        cardinalities = np.array([len(node.states) for node in self.nodes], np.int64)
        return make_scopes(cardinalities, [[*parents, child] for child, parents in enumerate(self.parents)])

    def factor_graph(self, replaced: Mapping[int, Floats] | None = None) -> FactorGraph:
        """The tables as the factor engine takes them, or with some `replaced`. Every node must be a CPT."""
        tables = [node.table for node in self.nodes if isinstance(node, CPT)]
        for variable, table in (replaced or {}).items():
            tables[variable] = table
        values = np.concatenate(tables, axis=None)
        return FactorGraph(self.scopes, make_tables(self.scopes, log_of(values), values))

    def sweep(self) -> Ints:
        """All the variables in an order of elimination that crosses each chain once."""
        keys = [(self._ranks[node.name], 1) for node in self.nodes[: self.own_count]]
        keys += [(0, 0)] * (len(self.nodes) - self.own_count)
        for chain in self.chains.values():
            # A helper is done with once the next cause has acted on it, and that cause once it has acted on them all.
            for helper, link in zip(chain.links, chain.links[1:], strict=False):
                keys[helper] = (self._ranks[self.nodes[link].parents[1]], 0)
        return np.array(sorted(range(len(keys)), key=keys.__getitem__), np.int64)


def _order_of_causes(nodes: Sequence[Node]) -> dict[Name, int]:
    """A rank for each variable, by a depth-first walk that keeps together the causes that depend on one another.

    Each noisy node then moves to just after the last of its causes, if it stood before.
    """
    neighbours: dict[Name, list[Name]] = {node.name: [] for node in nodes}
    wide = []
    for node in nodes:
        is_wide = isinstance(node, CPT) and node.noisy is not None and len(node.parents) > _FEW_CAUSES
        if is_wide:
            wide.append(node)
        for parent in node.parents:
            neighbours.setdefault(parent, [])
            if not is_wide:
                neighbours[parent].append(node.name)
                neighbours[node.name].append(parent)

    places: dict[Name, float] = {}
    waiting = list(reversed(neighbours))
    while waiting:
        name = waiting.pop()
        if name not in places:
            places[name] = len(places)
            waiting += reversed(neighbours[name])
    for node in wide:
        places[node.name] = max(places[node.name], *(places[parent] + 0.5 for parent in node.parents))
    return {name: rank for rank, name in enumerate(sorted(places, key=places.__getitem__))}


def unused_prefix(taken: Sequence[Name]) -> str:
    """What the names of helpers start with, and no name that is `taken` does."""
    prefix = "helper_"
    while any(str(name).startswith(prefix) for name in taken):
        prefix += "_"
    return prefix
