"""The Hammersley-Clifford theorem, on a small joint table.

A strictly positive law has the pairwise, local and global Markov properties of a graph together or not at all, and
has them just when it factors over that graph's cliques.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import networkx
import numpy as np

from sepset.core import checks
from sepset.core.arrays import Floats, frozen
from sepset.core.errors import InputError
from sepset.core.immutable import Immutable
from sepset.core.names import Name
from sepset.models.mrf.factor import Factor
from sepset.models.mrf.model import MRF, as_variables

MAX_VARIABLES, MAX_CELLS = 12, 20_000
_TOLERANCE = 1e-9

_Claim = tuple[Sequence[int], Sequence[int], Sequence[int]]


@dataclass(frozen=True)
class CounterExample:
    """States at which P(a, b | given) is not P(a | given) P(b | given)."""

    a: dict[Name, Name]
    b: dict[Name, Name]
    given: dict[Name, Name]
    together: float
    apart: float

    def __str__(self) -> str:
        a, b, given = (
            ", ".join(f"{name}={state}" for name, state in each.items()) for each in (self.a, self.b, self.given)
        )
        given = f" | {given}" if given else ""
        return f"P({a}, {b}{given}) = {self.together:.6g}, but P({a}{given}) P({b}{given}) = {self.apart:.6g}"


@dataclass(frozen=True)
class MarkovProperties:
    """Whether each holds. `counter_examples` has one for each that fails."""

    pairwise: bool  # two variables that are not joined are independent given all the rest
    local: bool  # each variable is independent of the rest given its neighbours
    global_: bool  # two sets are independent given any set that separates them
    counter_examples: dict[str, CounterExample]

    def __str__(self) -> str:
        verdicts = {
            name: f"fails: {self.counter_examples[name]}" if name in self.counter_examples else "holds"
            for name in ("pairwise", "local", "global")
        }
        return "\n".join(f"The {name} Markov property {verdict}." for name, verdict in verdicts.items())


class JointTable(Immutable):
    """A law as one table, with an axis for each of `variables`, a dict from name to states. It need not sum to 1."""

    def __init__(self, variables: Mapping[Name, Iterable[Name]], table: Any) -> None:
        self.variables, weights = as_variables(variables), checks.as_numbers(table, "the joint table")
        if weights.shape != tuple(self.variables.cardinalities):
            wanted = tuple(self.variables.cardinalities.tolist())
            raise InputError(f"the joint table has shape {weights.shape}, but the states make {wanted}")
        if weights.ndim > MAX_VARIABLES or weights.size > MAX_CELLS:
            raise InputError(f"a joint table may have up to {MAX_VARIABLES} variables and {MAX_CELLS:,} cells")
        if weights.min() < 0 or not weights.any():
            raise InputError("the joint table must have no negative entry, and not be all zeros")
        self.probabilities = frozen(weights / weights.sum())

    def factor_graph(self, edges: Iterable[Iterable[Name]]) -> Any:
        graph = networkx.empty_graph(len(self.variables))
        for edge in edges:
            if len(ends := self.variables.positions(edge)) != 2:
                raise InputError(f"an edge joins two variables, unlike {edge!r}")
            graph.add_edge(*ends)
        return graph

    def _over(self, *sets: Sequence[int]) -> Floats:
        others = set(range(self.probabilities.ndim)).difference(*sets)
        return np.asarray(self.probabilities.sum(axis=tuple(others), keepdims=True))

    def _refute(self, claims: Iterable[_Claim]) -> CounterExample | None:
        for a, b, given in (claim for claim in claims if claim[1]):
            context = np.where((mass := self._over(given)) > 0, mass, 1)
            together, apart = (
                self._over(a, b, given) / context,
                (self._over(a, given) / context) * (self._over(b, given) / context),
            )
            excess = np.abs(together - apart) - _TOLERANCE * (together + apart)
            if excess.max() > 0:
                cell = np.unravel_index(excess.argmax(), excess.shape)
                named = [
                    {self.variables.names[v]: self.variables.states[v][int(cell[v])] for v in sorted(each)}
                    for each in (a, b, given)
                ]
                return CounterExample(named[0], named[1], named[2], float(together[cell]), float(apart[cell]))
        return None

    def pairwise_field(self, pairs: Iterable[tuple[int, int]]) -> Iterator[_Claim]:
        return (([a], [b], [v for v in range(len(self.variables)) if v not in (a, b)]) for a, b in pairs)

    def markov_properties(self, edges: Iterable[Iterable[Name]]) -> MarkovProperties:
        """For the undirected graph with these edges. Equality is to nine digits."""
        graph = self.factor_graph(edges)
        local = (([v], list(networkx.non_neighbors(graph, v)), list(graph[v])) for v in graph)
        # If each part that a set leaves is independent of all the others, every other separation follows.
        subsets = (given for size in range(len(graph) - 1) for given in combinations(graph, size))
        separations = (
            (sorted(part), sorted(set(graph) - part - set(given)), given)
            for given in subsets
            for part in networkx.connected_components(graph.subgraph(set(graph) - set(given)))
        )
        claims: dict[str, Iterable[_Claim]] = {
            "pairwise": self.pairwise_field(networkx.non_edges(graph)),
            "local": local,
            "global": separations,
        }
        failures = {name: found for name, each in claims.items() if (found := self._refute(each)) is not None}
        return MarkovProperties("pairwise" not in failures, "local" not in failures, "global" not in failures, failures)

    def _require_positive(self) -> None:
        if not self.probabilities.all():
            cell = np.argwhere(self.probabilities == 0)[0]
            where = ", ".join(
                f"{name}={states[i]}" for (name, states), i in zip(self.variables.items(), cell, strict=True)
            )
            raise InputError(
                f"P({where}) is 0, and the Hammersley-Clifford theorem needs a strictly positive law. "
                "With zeros, the three Markov properties can differ, there may be no one minimal graph, "
                "and a law with them all may not factor"
            )

    def minimal_graph(self) -> list[tuple[Name, Name]]:
        """The edges between the variables that are dependent given all the rest."""
        self._require_positive()
        pairs = [
            pair for pair in combinations(range(len(self.variables)), 2) if self._refute(self.pairwise_field([pair]))
        ]
        return [(self.variables.names[a], self.variables.names[b]) for a, b in pairs]

    def factorize(self, edges: Iterable[Iterable[Name]] | None = None) -> MRF:
        """The same law with a factor for each maximal clique of the graph; by default, of the minimal one.

        Each factor is what is still unexplained of log P, with all other variables in their first states.
        """
        self._require_positive()
        graph = self.factor_graph(self.minimal_graph() if edges is None else edges)
        if (failure := self._refute(self.pairwise_field(networkx.non_edges(graph)))) is not None:
            raise InputError(f"the law does not factor over this graph: {failure}")
        rest, factors = np.log(self.probabilities), []
        for clique in sorted(map(sorted, networkx.find_cliques(graph))):
            own = rest[tuple(slice(None if v in clique else 1) for v in range(rest.ndim))]
            factors.append(
                Factor(
                    [self.variables.names[v] for v in clique],
                    log_values=own.reshape(self.variables.cardinalities[clique]),
                )
            )
            rest = rest - own
        return MRF(self.variables, factors)
