"""The Markov random field: P(x) = (1 / Z) times the product of its factors."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import combinations
from typing import TYPE_CHECKING, Any

import numpy as np

from sepset.core import names
from sepset.core.checks import MAX_MEMORY
from sepset.core.errors import ImpossibleEvidence, InputError
from sepset.core.names import Name, counted
from sepset.core.report import Callback, FitReport
from sepset.engines.factors.graph import FactorGraph, make_graph
from sepset.models.factored.cases import CaseQueries
from sepset.models.factored.evidence import Evidence
from sepset.models.factored.junction import Junction, Question
from sepset.models.factored.results import Estimate
from sepset.models.factored.variables import Variables, check_states
from sepset.models.mrf.factor import Factor

if TYPE_CHECKING:
    from sepset.models.bayesnet.model import BayesNet
    from sepset.models.mrf.grid import Grid


def as_variables(given: Mapping[Name, Iterable[Name]]) -> Variables:
    if not isinstance(given, Mapping) or not given:
        raise InputError("variables must be a dict from each name to its list of states")
    order = names.check_names(given, len(given), "variable")
    return Variables(order, [check_states(name, states) for name, states in zip(order, given.values(), strict=True)])


class MRF(CaseQueries):
    """`variables` maps each name to its states. A factor that is given twice counts twice."""

    kind = "mrf"
    factors: Sequence[Factor]

    def __init__(
        self, variables: Mapping[Name, Iterable[Name]], factors: Iterable[Factor], *, report: FitReport | None = None
    ) -> None:
        self.variables, self.factors, self.report = as_variables(variables), tuple(factors), report
        index, scopes = {name: v for v, name in enumerate(self.variables)}, []
        for number, factor in enumerate(self.factors):
            if not isinstance(factor, Factor):
                raise InputError(f"factor {number} is a {type(factor).__name__}, not a Factor")
            if strays := [name for name in factor.variables if name not in index]:
                raise InputError(f"in {factor}, {names.unknown(strays[0], self.variables.names, 'variable')}")
            scopes.append([index[name] for name in factor.variables])
            if (shape := tuple(len(self.variables.states[v]) for v in scopes[-1])) != factor.log_values.shape:
                raise InputError(
                    f"{factor} has shape {factor.log_values.shape}, but those variables' states make {shape}"
                )
        self.factor_graph = make_graph(
            self.variables.cardinalities, scopes, [factor.log_values for factor in self.factors]
        )

    def __repr__(self) -> str:
        return f"<MRF: {counted(len(self.variables), 'variable')}, {counted(len(self.factors), 'factor')}>"

    @staticmethod
    def from_bayesnet(net: "BayesNet") -> "MRF":
        """A factor for each table, so the graph is the moral graph, and Z is 1."""
        return MRF(net.variables, [Factor([*cpt.parents, name], cpt.table) for name, cpt in net.cpts.items()])

    @staticmethod
    def grid(log_unary: Any, log_pairwise: Any, *, states: Iterable[Name] | None = None) -> "Grid":
        """`log_unary` is height x width x labels. `log_pairwise` is labels x labels, for each pixel and the one to
        its right or below it. A pixel is named by its number, row by row, or by (row, column)."""
        from sepset.models.mrf.grid import Grid

        return Grid(log_unary, log_pairwise, states)

    @staticmethod
    def ising(field: Any, coupling: float) -> "Grid":
        """Spins -1 and +1 on a grid, with log weight sum of field(i) s(i) + coupling sum of s(i) s(j)."""
        from sepset.models.mrf.grid import ising

        return ising(field, coupling)

    @staticmethod
    def potts(log_unary: Any, strength: float) -> "Grid":
        """A grid on which each pair of neighbours that differ loses `strength` in log weight."""
        from sepset.models.mrf.grid import potts

        return potts(log_unary, strength)

    @staticmethod
    def fit(
        table: Any,
        scopes: Iterable[Iterable[Name]],
        *,
        method: str | None = None,
        c2: float = 0.0,
        max_iter: int = 1000,
        tol: float = 1e-9,
        callback: Callback = None,
    ) -> "MRF":
        """A factor over each of `scopes`, by maximum "likelihood" or by "pseudo"-likelihood; by default, the first
        unless its junction tree is too large. `c2` penalises the squares of the log values."""
        from sepset.models.mrf.learning import fit

        return fit(table, scopes, method, c2, max_iter, tol, callback)

    def resolve_evidence(self, evidence: Any, likelihoods: Any, do: Any) -> Evidence:
        if do:
            raise InputError("a random field has no arrows to cut, so it takes no `do`; give evidence instead")
        return super().resolve_evidence(evidence, likelihoods, None)

    def _all_zero(self, max_memory: float) -> ImpossibleEvidence:
        """Name the first factor that leaves nothing possible, found by halving."""
        low, high, everyone = 0, len(self.factors), np.ones(len(self.variables), bool)
        while high - low > 1:
            middle = (low + high) // 2
            some = np.arange(len(self.factors)) < middle
            run = Junction(self.factor_graph, lambda *_, some=some: (some, everyone)).run(
                Question(), Evidence({}, {}, {}), max_memory
            )
            low, high = (low, middle) if run.log_z == -np.inf else (middle, high)
        return ImpossibleEvidence(
            f"every assignment has weight zero: {self.factors[low]} rules out all that the factors before it allow"
        )

    def log_partition(
        self,
        evidence: Any = None,
        likelihoods: Any = None,
        method: str = "exact",
        *,
        max_memory: float = MAX_MEMORY,
        **options: Any,
    ) -> Estimate:
        """log Z, the summed weight of all that agrees with the evidence. `method` may also be "bp", "meanfield" (a
        lower bound) or "minibucket" (an upper bound)."""
        return self.approximate(self.resolve_evidence(evidence, likelihoods, None), method, max_memory, options)

    # The graph.

    def edge_positions(self) -> list[tuple[int, int]]:
        scopes = self.factor_graph.scopes
        parts = np.split(scopes.variables, scopes.first[1:-1]) if len(scopes.offsets) else []
        return sorted({pair for scope in parts for pair in combinations(sorted(scope.tolist()), 2)})

    @cached_property
    def _undirected(self) -> Any:
        import networkx

        (graph := networkx.empty_graph(len(self.variables))).add_edges_from(self.edge_positions())
        return graph

    @property
    def edges(self) -> tuple[tuple[Name, ...], ...]:
        """The pairs that share a factor."""
        return tuple(map(self.names_at, self.edge_positions()))

    def cliques(self) -> Iterator[tuple[Name, ...]]:
        """Every set of variables that are all joined to one another, smallest first."""
        import networkx

        return (self.names_at(sorted(clique)) for clique in networkx.enumerate_all_cliques(self._undirected))

    def maximal_cliques(self) -> list[tuple[Name, ...]]:
        import networkx

        return [self.names_at(clique) for clique in sorted(map(sorted, networkx.find_cliques(self._undirected)))]

    def markov_blanket(self, variable: Name) -> tuple[Name, ...]:
        """Its neighbours."""
        return self.names_at(sorted(self._undirected[self.variables.position(variable)]))

    def open_path(self, a: Any, b: Any, given: Any = ()) -> tuple[Name, ...] | None:
        """A shortest path between two variables or sets that avoids `given`; None if there is none."""
        sources, targets, known = self.variables.disjoint(a, b, given)
        paths: dict[int, tuple[int, ...]] = {v: (v,) for v in sorted(sources)}
        seen = sources | known
        while paths and not targets & paths.keys():
            paths = {w: (*path, w) for v, path in paths.items() for w in self._undirected[v] if w not in seen}
            seen |= paths.keys()
        return self.names_at(paths[min(targets & paths.keys())]) if paths else None

    def separated(self, a: Any, b: Any, given: Any = ()) -> bool:
        """Whether every path between `a` and `b` passes through `given`, which makes them independent given it."""
        return self.open_path(a, b, given) is None


class _Factors(Sequence[Factor]):
    """A graph's factors, each made when it is asked for."""

    def __init__(self, field: "ArrayField") -> None:
        self._field = field

    def __len__(self) -> int:
        return len(self._field.factor_graph.scopes.offsets)

    def __getitem__(self, number: Any) -> Any:
        graph, found = self._field.factor_graph, range(len(self))[number]
        if isinstance(found, range):
            return [self[each] for each in found]
        return Factor(self._field.names_at(graph.scopes.of(found).tolist()), log_values=graph.log_table(found))


class ArrayField(MRF):
    """A field that was built from arrays, with no Python object for each variable or factor."""

    def __init__(self, variables: Variables, graph: FactorGraph | None) -> None:
        self.variables, self.factors, self.report = variables, _Factors(self), None
        if graph is not None:
            self.factor_graph = graph
