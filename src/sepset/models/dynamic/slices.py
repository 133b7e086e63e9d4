"""The nodes of a dynamic network, checked against each other, and the steps at which each of them applies.

Variables are numbered with the shared ones first, then those of a slice, and then those that follow the last slice.
"""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from functools import cached_property
from typing import NamedTuple

from sepset.core import names
from sepset.core.errors import InputError
from sepset.core.names import Name
from sepset.engines.mixed.network import NodeArrays
from sepset.models.bayesnet.cpt import CPT
from sepset.models.bayesnet.dag import DAG
from sepset.models.bayesnet.regressions import Node
from sepset.models.factored.variables import Variables

__all__ = ["Family", "Node", "Parent", "Role", "Slices", "earlier", "split_lag"]

MAX_LAG = 100  # steps that an arc may reach back

_WIDE_CELLS = 4096  # A smaller table runs faster than its chain, and can be decoded as it stands.
_EARLIER = re.compile(r"(.+)\[t-([1-9][0-9]{0,8})\]", re.DOTALL)


def earlier(name: Name, lag: int = 1) -> Name:
    """What a node calls a parent that is `lag` steps back, such as "Rain[t-1]"."""
    return f"{name}[t-{lag}]" if lag else name


def split_lag(parent: Name) -> tuple[Name, int]:
    """The variable that a parent's name refers to, and how many steps back."""
    match = _EARLIER.fullmatch(parent) if isinstance(parent, str) else None
    return (parent, 0) if match is None else (match[1], int(match[2]))


class Role(Enum):
    """Where a node stands."""

    SHARED = "shared"  # It has one value for the whole sequence.
    FIRST = "first"  # It stands in for the repeating node at the start.
    REPEATING = "repeating"
    LAST = "last"  # It has one value, which follows from the sequence's last step.


class Parent(NamedTuple):
    """A variable, so many steps back."""

    variable: int
    lag: int


@dataclass(frozen=True, eq=False)
class Family:
    """A node and its parents. One of a slice applies at the steps from `start` up to `stop`, counted from 0."""

    node: Node
    role: Role
    variable: int
    parents: tuple[Parent, ...]  # as in `node.parents`
    start: int = 0
    stop: int | None = None  # None for a repeating node

    @property
    def reach(self) -> int:
        """How many steps back its earliest parent is."""
        return max((parent.lag for parent in self.parents), default=0)

    @property
    def is_wide(self) -> bool:
        """Whether its node is noisy, and better kept as a chain than made into a table.

        A shared node never is: its helpers would be carried through every step, and cost more than the table.
        """
        if not isinstance(self.node, CPT) or self.node.noisy is None or self.role is Role.SHARED:
            return False
        return math.prod(self.node.shape) > _WIDE_CELLS

    def arrays(self) -> NodeArrays:
        """Its node as the engines take it, with the parents numbered by their places."""
        return self.node.arrays(range(len(self.parents)))

    def applies_at(self, step: int) -> bool:
        """Whether it is its variable's node at this step."""
        return self.start <= step and (self.stop is None or step < self.stop)


class Slices:
    """All that defines a dynamic network's distribution. The arguments are those of `DynamicNet`."""

    def __init__(
        self,
        repeating: Iterable[Node],
        first: Iterable[Node] = (),
        shared: Iterable[Node] = (),
        last: Iterable[Node] = (),
        missing: Sequence[Name | float] = (),
    ) -> None:
        self.repeating = _as_nodes(repeating, "the repeating slice")
        self.first = _as_nodes(first, "the first slice")
        self.shared = _as_nodes(shared, "the shared variables")
        self.last = _as_nodes(last, "the last variables")
        if not self.repeating:
            raise InputError("a dynamic network needs one node or more in its repeating slice")
        own_nodes = (*self.shared, *self.repeating, *self.last)
        self.variables = _variables_of(own_nodes, missing)  # A numeric variable has no states.
        self.in_slice = range(len(self.shared), len(self.shared) + len(self.repeating))
        self.numeric = [variable for variable, states in enumerate(self.variables.states) if not states]
        self._numbers = names.name_index(self.variables.names)
        self.families = self._families()  # by variable, and then by step
        self.repeating = self._aligned_nodes(Role.REPEATING)
        self.first = self._aligned_nodes(Role.FIRST)
        self.shared = self._aligned_nodes(Role.SHARED)
        self.last = self._aligned_nodes(Role.LAST)
        self.order = max(1, *(family.start for family in self.families))  # the first step at which all nodes repeat
        for step in {family.start for family in self.families}:
            self.dag_at(step)

    @cached_property
    def is_tabular(self) -> bool:
        """Whether every node is a `CPT`."""
        return all(isinstance(family.node, CPT) for family in self.families)

    def with_nodes(self, nodes: Mapping[int, Node]) -> "Slices":
        """With other nodes at some places among the families."""
        by_role: dict[Role, list[Node]] = {role: [] for role in Role}
        for place, family in enumerate(self.families):
            by_role[family.role].append(nodes.get(place, family.node))
        return self.with_roles(by_role)

    def with_roles(self, nodes: Mapping[Role, Sequence[Node]]) -> "Slices":
        """With these nodes in each role, and the same marks for a blank."""
        missing = self.variables.missing
        return Slices(nodes[Role.REPEATING], nodes[Role.FIRST], nodes[Role.SHARED], nodes[Role.LAST], missing)

    def families_at(self, step: int) -> list[Family]:
        """Each variable's family at a step. That of a shared or last variable is the same at all."""
        return [family for family in self.families if family.applies_at(step)]

    def dag_at(self, step: int) -> DAG:
        """The arcs within a step, with those of the shared and last variables. A cycle is refused."""
        parents = [[variable for variable, lag in family.parents if not lag] for family in self.families_at(step)]
        return DAG(parents, self.variables.names)

    def _aligned_nodes(self, role: Role) -> tuple[Node, ...]:
        return tuple(family.node for family in self.families if family.role is role)

    def _families(self) -> list[Family]:
        stand_ins: dict[Name, list[Node]] = {node.name: [] for node in self.repeating}
        for node in self.first:
            if node.name not in stand_ins:
                known = names.listed(list(stand_ins))
                raise InputError(
                    f"{node.name!r} is in the first slice, but not in the repeating one, which has {known}"
                )
            stand_ins[node.name].append(node)

        families = [self._family(node, Role.SHARED) for node in self.shared]
        for node in self.repeating:
            families += self._through_time(node, stand_ins[node.name])
        return families + [self._family(node, Role.LAST) for node in self.last]

    def _through_time(self, repeating: Node, stand_ins: Sequence[Node]) -> list[Family]:
        """One variable's families. Each takes over at the first step that has all its parents."""
        name = repeating.name
        by_start: dict[int, Node] = {}
        for node in stand_ins:
            if node.states != repeating.states:
                raise InputError(f"{name!r} must have the same states in the first slice as in the repeating one")
            if _reach(node) in by_start:
                raise InputError(f"the first slice has two nodes for {name!r}")
            by_start[_reach(node)] = node
        repeats_from = max(_reach(repeating), 1) if stand_ins else 0
        if _reach(repeating) and 0 not in by_start:
            raise InputError(
                f"{name!r} has a parent in an earlier step, which the first step lacks; "
                "give it a node in `first` that has no such parent"
            )
        if by_start and max(by_start) >= repeats_from:
            raise InputError(f"the node for {name!r} in the first slice has a parent in an earlier step")

        starts = sorted(by_start)
        families = []
        for start, stop in zip(starts, [*starts[1:], repeats_from], strict=False):
            node = by_start[start]
            families.append(self._family(node, Role.FIRST, start, stop))
        return [*families, self._family(repeating, Role.REPEATING, repeats_from)]

    def _family(self, node: Node, role: Role, start: int = 0, stop: int | None = None) -> Family:
        """A node in its place, aligned with its parents' states."""
        parents = tuple(self._parent(node, role, parent) for parent in node.parents)
        if len(set(parents)) < len(parents):
            raise InputError(f"{node.name!r} has one parent twice")
        parent_states = tuple(tuple(self.variables.states[parent.variable]) for parent in parents)
        for parent, states in zip(node.parents, parent_states, strict=True):
            if isinstance(node, CPT) and not states:
                raise InputError(f"{node.name!r} has the numeric parent {parent!r}; make it a Softmax")
        return Family(node.aligned(parent_states), role, self._numbers[node.name], parents, start, stop)

    def _parent(self, node: Node, role: Role, parent: Name) -> Parent:
        name, lag = split_lag(parent)
        if name not in self._numbers:
            cause = names.unknown(name, self.variables.names, "variable")
            raise InputError(f"among the parents of {node.name!r}, {cause}. One in the step before is named NAME[t-1]")
        variable = self._numbers[name]
        if lag > MAX_LAG:
            raise InputError(f"{node.name!r} has the parent {parent!r}, and the limit is {MAX_LAG} steps back")
        if lag and variable not in self.in_slice:
            raise InputError(
                f"{name!r} has one value for the whole sequence, so there is no {parent!r}; name it plainly"
            )
        if role is Role.SHARED and variable >= self.in_slice.start:
            raise InputError(f"{node.name!r} is shared, so its parents must be shared too, and {parent!r} is not")
        if role is Role.LAST and lag:
            raise InputError(f"{node.name!r} follows the last step, so it cannot have the parent {parent!r}")
        if role is not Role.LAST and variable >= self.in_slice.stop:
            raise InputError(f"{parent!r} follows the last step, so it cannot be a parent of {node.name!r}")
        return Parent(variable, lag)


def _reach(node: Node) -> int:
    return max((split_lag(parent)[1] for parent in node.parents), default=0)


def _as_nodes(given: Iterable[Node], what: str) -> tuple[Node, ...]:
    nodes = tuple(given) if isinstance(given, Iterable) else (None,)
    checked = tuple(node for node in nodes if isinstance(node, Node))
    if len(checked) < len(nodes):
        raise InputError(f"{what} must be a list of nodes, each a CPT, a Linear or a Softmax")
    return checked


def _variables_of(nodes: Sequence[Node], missing: Sequence[Name | float]) -> Variables:
    order = names.check_names([node.name for node in nodes], len(nodes), "variable")
    for name in order:
        if split_lag(name)[1]:
            raise InputError(f"a variable cannot be named {name!r}, which stands for a parent in an earlier step")
    labels = {node.name: node.label for node in nodes if node.label}
    bins = {node.name: node.bins for node in nodes if node.bins}
    return Variables(order, [node.states for node in nodes], labels, bins, missing)
