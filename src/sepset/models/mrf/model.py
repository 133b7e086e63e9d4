"""The Markov random field: P(x) = (1 / Z) times the product of its factors, where Z is the sum of that product.

`MRF` is built from a `Factor` for each table. `ArrayField` and `Grid` are the same model built from arrays, for when
there are too many variables to have a Python object each.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import combinations
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from sepset.core import names
from sepset.core.checks import MAX_MEMORY
from sepset.core.errors import ImpossibleEvidence, InputError
from sepset.core.frames import TableLike
from sepset.core.names import Name, counted
from sepset.core.report import Callback, FitReport
from sepset.engines.approximate.graph_cuts import PairwiseField
from sepset.engines.factors.graph import FactorGraph, make_graph
from sepset.models.factored.cases import CaseQueries
from sepset.models.factored.conflicts import first_contradicting_factor
from sepset.models.factored.evidence import ByVariable, Evidence
from sepset.models.factored.options import DEFAULT_SEED, given_options
from sepset.models.factored.results import Estimate
from sepset.models.factored.variables import VariableNames, Variables, as_variables, check_states
from sepset.models.mrf.factor import Factor, LazyFactors
from sepset.models.mrf.grid import (
    SPINS,
    AlikeVariables,
    check_grid_weights,
    in_label_order,
    ising_weights,
    potts_weights,
)
from sepset.models.mrf.undirected import UndirectedGraph

if TYPE_CHECKING:
    from sepset.models.bayesnet.model import BayesNet


class MRF(CaseQueries):
    """A Markov random field. `variables` maps each name to its states. A factor that is given twice counts twice."""

    kind = "mrf"
    is_directed = False
    is_normalised = False

    factors: Sequence[Factor]

    def __init__(
        self, variables: Mapping[Name, Iterable[Name]], factors: Iterable[Factor], *, report: FitReport | None = None
    ) -> None:
        self.variables = as_variables(variables)
        self.factors, scopes = _checked_factors(self.variables, factors)
        self.report = report
        log_tables = [factor.log_values for factor in self.factors]
        self.factor_graph = make_graph(self.variables.cardinalities, scopes, log_tables)

    def __repr__(self) -> str:
        return f"<MRF: {counted(len(self.variables), 'variable')}, {counted(len(self.factors), 'factor')}>"

    # Other ways to make one.

    @staticmethod
    def from_bayesnet(net: "BayesNet") -> "MRF":
        """Return the field with a factor for each table of a network. Its graph is the moral graph, and its Z is 1."""
        return MRF(net.variables, [Factor([*cpt.parents, name], cpt.table) for name, cpt in net.cpts.items()])

    @staticmethod
    def grid(log_unary: ArrayLike, log_pairwise: ArrayLike, *, states: Iterable[Name] | None = None) -> "Grid":
        """Return a field on the pixels of an image, whose labels are `states`; by default, 0, 1, ...

        `log_unary` is height x width x labels. `log_pairwise` is labels x labels, for each pixel and the one to its
        right or below it. A pixel is named by its number, row by row, or by (row, column).
        """
        return Grid(log_unary, log_pairwise, states)

    @staticmethod
    def ising(field: ArrayLike, coupling: float) -> "Grid":
        """Return the Ising model on a grid of spins s, which are -1 and +1. `field` is height x width.

        The log weight is the sum of field(i) s(i) over pixels, plus `coupling` times that of s(i) s(j) over neighbours.
        """
        log_unary, log_pairwise = ising_weights(field, coupling)
        return Grid(log_unary, log_pairwise, SPINS)

    @staticmethod
    def potts(log_unary: ArrayLike, strength: float) -> "Grid":
        """Return the Potts model: a grid on which neighbours that differ lose `strength` of log weight."""
        log_unary, _, states = in_label_order(log_unary, None, None)
        return Grid(*potts_weights(log_unary, strength), states)

    @staticmethod
    def fit(
        table: TableLike,
        scopes: Iterable[Iterable[Name]],
        *,
        method: str | None = None,
        c2: float = 0.0,
        max_iter: int = 1000,
        tol: float = 1e-9,
        callback: Callback = None,
    ) -> "MRF":
        """Learn a factor over each of `scopes` from a table with a column for each variable. Blanks are allowed.

        - `method`: maximise the "likelihood" or the "pseudo"-likelihood. By default the first, unless its junction
          tree is too large.
        - `c2`: the penalty on the sum of the squares of the log values.
        - `max_iter`: the most iterations of L-BFGS.
        - `tol`: it has converged when the objective falls by a smaller share.
        - `callback`: is given a `Progress` after each iteration.
        """
        from sepset.models.mrf.learning import fit_factors

        fitted = fit_factors(table, scopes, method=method, c2=c2, max_iter=max_iter, tol=tol, callback=callback)
        return MRF(fitted.variables, fitted.factors, report=fitted.report)

    # Queries, besides those that a network has too.

    def log_partition(
        self,
        evidence: ByVariable | None = None,
        likelihoods: ByVariable | None = None,
        method: str = "exact",
        *,
        max_memory: float = MAX_MEMORY,
        damping: float | None = None,
        max_iter: int | None = None,
        tol: float | None = None,
        table_cells: int | None = None,
        seed: int | None = DEFAULT_SEED,
    ) -> Estimate:
        """Return log Z: the log of the summed weight of all that agrees with the evidence.

        `method` is "exact", "bp", "meanfield" (a lower bound) or "minibucket" (an upper bound). `damping`, `max_iter`,
        `tol` and `seed` are as in `marginals`, and `table_cells` as in `most_probable`.
        """
        known = self.resolve_evidence(evidence, likelihoods, None)
        options = given_options(seed, damping=damping, max_iter=max_iter, tol=tol, table_cells=table_cells)
        return self.estimate_log_partition(known, method, max_memory, options)

    def resolve_evidence(self, evidence: object, likelihoods: object, do: object) -> Evidence:
        """Check a user's findings, and number their variables and states. A field takes no interventions."""
        if do is not None and names.one_or_many(do):
            raise InputError("a random field has no arrows to cut, so it takes no `do`; give evidence instead")
        return super().resolve_evidence(evidence, likelihoods, None)

    def _all_zero(self, max_memory: float) -> ImpossibleEvidence:
        factor = self.factors[first_contradicting_factor(self.factor_graph, max_memory)]
        return ImpossibleEvidence(
            f"every assignment has weight zero: {factor} rules out all that the factors before it allow"
        )

    # The graph.

    def edge_positions(self) -> list[tuple[int, int]]:
        """Return the pairs of variables that share a factor, by number, sorted."""
        scopes = self.factor_graph.scopes
        pairs: set[tuple[int, int]] = set()
        for scope in np.split(scopes.variables, scopes.first[1:-1]):
            pairs.update(combinations(sorted(scope.tolist()), 2))
        return sorted(pairs)

    @cached_property
    def _graph(self) -> UndirectedGraph:
        return UndirectedGraph(len(self.variables), self.edge_positions())

    @property
    def edges(self) -> tuple[tuple[Name, ...], ...]:
        """The pairs of variables that share a factor."""
        return tuple(map(self.names_at, self.edge_positions()))

    def cliques(self) -> Iterator[tuple[Name, ...]]:
        """Yield every set of variables that are all joined to one another, smallest first."""
        return map(self.names_at, self._graph.cliques())

    def maximal_cliques(self) -> list[tuple[Name, ...]]:
        """Return the cliques that lie in no larger one."""
        return [self.names_at(clique) for clique in self._graph.maximal_cliques()]

    def markov_blanket(self, variable: Name) -> tuple[Name, ...]:
        """Return a variable's neighbours, given which it is independent of all the rest."""
        return self.names_at(self._graph.neighbours(self.variables.position(variable)))

    def open_path(self, a: VariableNames, b: VariableNames, given: VariableNames = ()) -> tuple[Name, ...] | None:
        """Return a shortest path between two variables or sets that avoids `given`; None if there is none."""
        sources, targets, known = self.variables.disjoint(a, b, given)
        path = self._graph.shortest_path(sources, targets, known)
        return None if path is None else self.names_at(path)

    def separated(self, a: VariableNames, b: VariableNames, given: VariableNames = ()) -> bool:
        """Return whether every path between `a` and `b` passes through `given`. They are then independent given it."""
        return self.open_path(a, b, given) is None


def _checked_factors(variables: Variables, factors: Iterable[Factor]) -> tuple[tuple[Factor, ...], list[list[int]]]:
    """Return the factors in the order of the states, and the numbers of their variables, which they must fit."""
    numbers = {name: number for number, name in enumerate(variables)}
    checked = []
    scopes = []
    for position, factor in enumerate(factors):
        if not isinstance(factor, Factor):
            raise InputError(f"factor {position} is a {type(factor).__name__}, not a Factor")
        for name in factor.variables:
            if name not in numbers:
                raise InputError(f"in {factor}, {names.unknown(name, variables.names, 'variable')}")
        scope = [numbers[name] for name in factor.variables]
        states = [variables.states[variable] for variable in scope]
        factor = factor.for_states(states)
        shape = tuple(map(len, states))
        if shape != factor.log_values.shape:
            raise InputError(f"{factor} has shape {factor.log_values.shape}, but those variables' states make {shape}")
        checked.append(factor)
        scopes.append(scope)
    return tuple(checked), scopes


class ArrayField(MRF):
    """A field that is built from arrays. With no `graph`, a subclass must supply its `factor_graph`."""

    def __init__(self, variables: Variables, graph: FactorGraph | None) -> None:
        self.variables = variables
        self.factors = LazyFactors(self)
        self.report = None
        if graph is not None:
            self.factor_graph = graph


class Grid(ArrayField):
    """A field on the pixels of an image; see `MRF.grid`. Its answers have an `array` in the shape of the image."""

    def __init__(self, log_unary: ArrayLike, log_pairwise: ArrayLike, states: Iterable[Name] | None = None) -> None:
        log_unary, log_pairwise, states = in_label_order(log_unary, log_pairwise, states)
        self._weights = check_grid_weights(log_unary, log_pairwise)
        self.log_unary = self._weights.log_unary
        self.log_pairwise = self._weights.log_pairwise
        height, width, label_count = self.log_unary.shape
        labels = check_states("the grid", names.check_names(states, label_count, "state"))
        super().__init__(AlikeVariables((height, width), labels), None)

    def __repr__(self) -> str:
        height, width, label_count = self.log_unary.shape
        return f"<MRF: a grid of {height} x {width} with {label_count} labels>"

    @cached_property
    def factor_graph(self) -> FactorGraph:  # type: ignore[override]
        """The grid as a factor graph. A graph cut does not need it, so it is built on first use."""
        return self._weights.factor_graph()

    def pairwise_field(self) -> PairwiseField:
        """Return the grid as graph cuts take it."""
        return self._weights.pairwise_field()

    def edge_positions(self) -> list[tuple[int, int]]:
        """Return the pairs of neighbouring pixels, by number, sorted."""
        tails, heads = self._weights.edges()
        return sorted(zip(tails.tolist(), heads.tolist(), strict=True))
