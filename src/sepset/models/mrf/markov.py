"""The Markov properties of an undirected graph, and the Hammersley-Clifford theorem, on a small joint table.

A strictly positive distribution has the pairwise, local and global Markov properties of a graph either all together or
not at all, and it has them just when it factors over that graph's cliques.

Lauritzen, S. L. (1996). Graphical Models. Oxford University Press. Section 3.2.1.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import networkx
import numpy as np
from numpy.typing import ArrayLike

from sepset.core import checks
from sepset.core.arrays import Array, Floats, frozen
from sepset.core.axes import Labelled
from sepset.core.errors import InputError
from sepset.core.immutable import Immutable
from sepset.core.labels import labelled
from sepset.core.names import Name
from sepset.models.factored.variables import Variables, as_variables
from sepset.models.mrf.factor import Factor
from sepset.models.mrf.model import MRF

# The global property is checked for every subset of the variables, on the whole table.
MAX_VARIABLES = 12
MAX_CELLS = 20_000

_TOLERANCE = 1e-9  # as a share of the two probabilities that are compared


class _IndependenceClaim(NamedTuple):
    """That the variables `a` are independent of the variables `b`, given those of `given`. All are numbers."""

    a: Sequence[int]
    b: Sequence[int]
    given: Sequence[int]


def _describe(assignment: Mapping[Name, Name]) -> str:
    return ", ".join(f"{name}={state}" for name, state in assignment.items())


@dataclass(frozen=True)
class CounterExample:
    """States at which P(a, b | given), which is `together`, is not P(a | given) P(b | given), which is `apart`."""

    a: dict[Name, Name]
    b: dict[Name, Name]
    given: dict[Name, Name]
    together: float
    apart: float

    def __str__(self) -> str:
        a = _describe(self.a)
        b = _describe(self.b)
        given = f" | {_describe(self.given)}" if self.given else ""
        return f"P({a}, {b}{given}) = {self.together:.6g}, but P({a}{given}) P({b}{given}) = {self.apart:.6g}"


@dataclass(frozen=True)
class MarkovProperties:
    """Whether each Markov property holds. `counter_examples` has one for each that fails, by its name."""

    pairwise: bool  # Two variables that are not joined are independent given all the rest.
    local: bool  # Each variable is independent of the rest given its neighbours.
    global_: bool  # Two sets are independent given any set that separates them.
    counter_examples: dict[str, CounterExample]

    def __str__(self) -> str:
        lines = []
        for name in ("pairwise", "local", "global"):
            verdict = f"fails: {self.counter_examples[name]}" if name in self.counter_examples else "holds"
            lines.append(f"The {name} Markov property {verdict}.")
        return "\n".join(lines)


class JointTable(Immutable):
    """A distribution as one table, with an axis for each of `variables`, a dict from each name to its states.

    The table need not sum to 1. A labelled one, such as a crosstab, is matched to the variables and states by name.
    """

    def __init__(self, variables: Mapping[Name, Iterable[Name]], table: ArrayLike) -> None:
        self.variables = as_variables(variables)
        given = labelled(table, "the joint table", absent=0.0)
        if given is not None:
            table = _in_order_of_states(given, self.variables)
        weights = checks.as_numbers(table, "the joint table")
        shape = tuple(self.variables.cardinalities.tolist())
        if weights.shape != shape:
            raise InputError(f"the joint table has shape {weights.shape}, but the states make {shape}")
        if weights.ndim > MAX_VARIABLES or weights.size > MAX_CELLS:
            raise InputError(f"a joint table may have up to {MAX_VARIABLES} variables and {MAX_CELLS:,} cells")
        if weights.min() < 0 or not weights.any():
            raise InputError("the joint table must have no negative entry, and not be all zeros")
        self.probabilities = frozen(weights / weights.sum())

    def markov_properties(self, edges: Iterable[Iterable[Name]]) -> MarkovProperties:
        """Check the three Markov properties of the undirected graph with these edges. Equality is to nine digits."""
        graph = self._graph(edges)
        claims = {"pairwise": _pairwise_claims(graph), "local": _local_claims(graph), "global": _global_claims(graph)}
        counter_examples = {}
        for name, property_claims in claims.items():
            counter_example = self._first_counter_example(property_claims)
            if counter_example is not None:
                counter_examples[name] = counter_example
        return MarkovProperties(
            pairwise="pairwise" not in counter_examples,
            local="local" not in counter_examples,
            global_="global" not in counter_examples,
            counter_examples=counter_examples,
        )

    def minimal_graph(self) -> list[tuple[Name, Name]]:
        """Return the edges between the variables that are dependent given all the rest."""
        self._require_positive()
        count = len(self.variables)
        edges = []
        for a, b in combinations(range(count), 2):
            if self._counter_example(_given_the_rest(a, b, count)) is not None:
                edges.append((self.variables.names[a], self.variables.names[b]))
        return edges

    def factorize(self, edges: Iterable[Iterable[Name]] | None = None) -> MRF:
        """Return the same distribution with a factor for each maximal clique of a graph; by default, the minimal one.

        Each factor is what is still unexplained of log P, with all the other variables in their first states.
        """
        self._require_positive()
        graph = self._graph(self.minimal_graph() if edges is None else edges)
        counter_example = self._first_counter_example(_pairwise_claims(graph))
        if counter_example is not None:
            raise InputError(f"the distribution does not factor over this graph: {counter_example}")

        unexplained = np.log(self.probabilities)
        factors = []
        for clique in sorted(sorted(clique) for clique in networkx.find_cliques(graph)):
            cells = tuple(slice(None) if variable in clique else slice(1) for variable in range(unexplained.ndim))
            logs = unexplained[cells]
            scope = [self.variables.names[variable] for variable in clique]
            factors.append(Factor(scope, log_values=logs.reshape(self.variables.cardinalities[clique])))
            unexplained = unexplained - logs
        return MRF(self.variables, factors)

    def _graph(self, edges: Iterable[Iterable[Name]]) -> networkx.Graph:
        graph = networkx.empty_graph(len(self.variables))
        for edge in edges:
            ends = self.variables.positions(edge)
            if len(ends) != 2:
                raise InputError(f"an edge joins two variables, unlike {edge!r}")
            graph.add_edge(*ends)
        return graph

    def _marginal(self, *variable_sets: Sequence[int]) -> Floats:
        """Return the marginal over all these variables. The other axes stay, with size 1."""
        others = set(range(self.probabilities.ndim)).difference(*variable_sets)
        return np.asarray(self.probabilities.sum(axis=tuple(others), keepdims=True))

    def _named_states(self, variables: Iterable[int], cell: Sequence[int]) -> dict[Name, Name]:
        return {
            self.variables.names[variable]: self.variables.states[variable][cell[variable]]
            for variable in sorted(variables)
        }

    def _counter_example(self, claim: _IndependenceClaim) -> CounterExample | None:
        """Return the states at which a claim is furthest from true, or None if it holds."""
        a, b, given = claim
        if not b:
            return None
        p_given = self._marginal(given)
        p_given = np.where(p_given > 0, p_given, 1)  # Where it is 0, so is all that is divided by it.
        together = self._marginal(a, b, given) / p_given
        apart = (self._marginal(a, given) / p_given) * (self._marginal(b, given) / p_given)
        excess = np.abs(together - apart) - _TOLERANCE * (together + apart)
        if excess.max() <= 0:
            return None
        cell = tuple(int(index) for index in np.unravel_index(excess.argmax(), excess.shape))
        return CounterExample(
            a=self._named_states(a, cell),
            b=self._named_states(b, cell),
            given=self._named_states(given, cell),
            together=float(together[cell]),
            apart=float(apart[cell]),
        )

    def _first_counter_example(self, claims: Iterable[_IndependenceClaim]) -> CounterExample | None:
        for claim in claims:
            counter_example = self._counter_example(claim)
            if counter_example is not None:
                return counter_example
        return None

    def _require_positive(self) -> None:
        if self.probabilities.all():
            return
        cell = np.argwhere(self.probabilities == 0)[0].tolist()
        states = _describe(self._named_states(range(len(self.variables)), cell))
        raise InputError(
            f"P({states}) is 0, and the Hammersley-Clifford theorem needs a strictly positive distribution. "
            "With zeros, the three Markov properties can differ, there may be no one minimal graph, "
            "and a distribution with them all may not factor"
        )


def _in_order_of_states(table: Labelled, variables: Variables) -> Array:
    if len(table.axes) != len(variables):
        return table.cells  # It is refused for its shape.
    table = table.over(variables.names)
    for axis, (name, states) in enumerate(variables.items()):
        table = table.arranged(axis, states, f"in the joint table, the labels for {name!r}")
    return table.cells


def _given_the_rest(a: int, b: int, count: int) -> _IndependenceClaim:
    return _IndependenceClaim([a], [b], [variable for variable in range(count) if variable not in (a, b)])


def _pairwise_claims(graph: networkx.Graph) -> Iterator[_IndependenceClaim]:
    for a, b in networkx.non_edges(graph):
        yield _given_the_rest(a, b, len(graph))


def _local_claims(graph: networkx.Graph) -> Iterator[_IndependenceClaim]:
    for variable in graph:
        yield _IndependenceClaim([variable], list(networkx.non_neighbors(graph, variable)), list(graph[variable]))


def _global_claims(graph: networkx.Graph) -> Iterator[_IndependenceClaim]:
    """Claim, for every set, that each component that it leaves is independent of all the others.

    Every other separation follows from these.
    """
    for size in range(len(graph) - 1):
        for given in combinations(graph, size):
            rest = set(graph) - set(given)
            for component in networkx.connected_components(graph.subgraph(rest)):
                yield _IndependenceClaim(sorted(component), sorted(rest - component), given)
