"""The search for the graph of a table of categories. `searching.py` has its outline, and structural EM."""

from functools import partial
from typing import NamedTuple

import numpy as np

from sepset.core.allowance import compiling, interpreting_small_jobs, spend
from sepset.core.arrays import Bools, Floats, Ints, distinct_rows, log_of
from sepset.core.report import Callback
from sepset.core.shards import InMemory
from sepset.engines.factors.graph import FactorTables
from sepset.engines.structure.experiments import ExperimentCounter
from sepset.engines.structure.rules import all_parents
from sepset.engines.structure.scores import Criterion, FamilyScorer, family_score
from sepset.learning.em import EM
from sepset.learning.journal import Journal
from sepset.models.bayesnet.learning.cases import CaseCounter, Cases, log_likelihood_of, observed_counts
from sepset.models.bayesnet.learning.layout import TableLayout
from sepset.models.bayesnet.learning.priors import one_case_a_row
from sepset.models.bayesnet.learning.recipe import Recipe
from sepset.models.bayesnet.learning.searching import BRIEF_EM, FittedGraph, GraphSearch
from sepset.models.bayesnet.learning.tables import LearnedTables, TablesProblem, initial_tables, run_em
from sepset.models.factored.variables import Variables

_PLANNING_STEPS = 30_000  # enough for the junction tree of some twenty variables


class _Completions(NamedTuple):
    """The cases with their blanks filled in, some of them in several ways."""

    distinct: Cases  # the complete rows, whose weights mean nothing
    rows: Ints  # for each completion, which of those it is
    sources: Ints  # and which case it completes

    def weighted(self, case_weights: Floats) -> Cases:
        """The complete rows, with each case's weight shared evenly among its completions."""
        shares = case_weights / np.bincount(self.sources)
        return self.distinct._replace(weights=np.bincount(self.rows, shares[self.sources]).astype(float))


class StructureSearch(GraphSearch):
    """The search that a recipe asks for, on cases in memory. Its runs of EM are recorded in `journal`."""

    def __init__(
        self,
        cases: Cases,
        variables: Variables,
        recipe: Recipe,
        rng: np.random.Generator,
        callback: Callback = None,
        journal: Journal | None = None,
    ) -> None:
        incomplete_rows = int((~cases.is_complete()).sum()) if cases.has_blanks() else 0
        super().__init__(variables, cases.weights, cases.is_set, incomplete_rows, recipe, rng, callback)
        self._cases = cases
        self._em = EM(BRIEF_EM, journal=journal)
        self._criterion = _criterion(recipe, cases.weights.sum())
        self._completions: _Completions | None = None  # until blanks have been filled

    def score(self, layout: TableLayout, tables: LearnedTables) -> float:
        """The score of a graph whose tables have been learned.

        With blanks it is the score of the expected counts, corrected by the difference between the likelihood of the
        real rows and that of those counts: Cheeseman and Stutz's approximation.
        """
        by_family = layout.split(tables.counts)
        as_if_complete = sum(family_score(each.reshape(-1, each.shape[-1]), self._criterion) for each in by_family)
        return as_if_complete + tables.log_likelihood - log_likelihood_of(tables.counts, log_of(tables.probabilities))

    def _completed(self, case_weights: Floats) -> Cases:
        if self._completions is None:
            return self._cases._replace(weights=case_weights)
        return self._completions.weighted(case_weights)

    def _scorer(self, case_weights: Floats, *, is_penalised: bool) -> FamilyScorer:
        complete = self._completed(case_weights)
        criterion = self._criterion if is_penalised else Criterion()
        cardinalities = self._variables.cardinalities
        if complete.is_set is not None:
            return ExperimentCounter(complete.codes, complete.weights, cardinalities, criterion, complete.is_set)
        return FamilyScorer(complete.codes, complete.weights, cardinalities, criterion)

    def _run_pc(self, case_weights: Floats) -> Bools:
        from sepset.engines.structure.pc import GTest, pc_stable  # It needs SciPy, which is slow to import.

        return pc_stable(GTest(self._scorer(case_weights, is_penalised=False)), self._rules, self._recipe.alpha)

    def _fit(self, arcs: Bools) -> FittedGraph:
        guide = self._completed(self._weights)
        layout = TableLayout(self._variables, all_parents(arcs))
        # In a short-lived process, counting would use up the allowance for uncompiled work, though it compiles in a
        # moment. Planning a junction tree takes seconds to compile and few steps, so each graph has its own allowance.
        with compiling():
            start = initial_tables(layout, observed_counts(guide, layout.scopes), self._rng)
            counter = CaseCounter(self._cases, layout.scopes)
        problem = TablesProblem(layout, InMemory(counter), counter.totals().weight, one_case_a_row(layout))
        with interpreting_small_jobs(_PLANNING_STEPS if spend(1) else 0):
            tables = run_em(self._em, problem, start)
            score = self.score(layout, tables)
        return FittedGraph(score, arcs, partial(self._complete, counter, layout.factor_tables(tables.probabilities)))

    def _complete(self, counter: CaseCounter, tables: FactorTables, draws: int) -> None:
        is_complete = self._cases.is_complete()
        incomplete = np.flatnonzero(~is_complete)
        drawn = counter.completions(tables, draws, self._rng)

        codes = np.concatenate([self._cases.codes[is_complete], drawn.reshape(-1, len(self._variables))])
        sources = np.append(np.flatnonzero(is_complete), np.repeat(incomplete, draws))
        is_set = None if self._cases.is_set is None else self._cases.is_set[sources]
        completed = Cases(codes, np.ones(len(codes)), is_set)
        distinct, rows = distinct_rows(completed.keys())
        self._completions = _Completions(completed.take(distinct), rows, sources)


def _criterion(recipe: Recipe, rows: float) -> Criterion:
    if recipe.score == "bdeu":
        return Criterion(prior_size=recipe.prior_size or 1.0)
    return Criterion(penalty=max(np.log(rows), 0.0) / 2)
