"""Learning the graph.

With blanks this is structural EM. Each row is completed several times by draws from the network so far, the graph is
searched for on those rows, and its tables are fitted to the real ones. The round that scores best on them is kept.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from sepset.core.arrays import Array, Bools, Floats, Ints, distinct_rows, log_of
from sepset.core.errors import InputError
from sepset.core.names import Name
from sepset.core.report import Callback, Progress
from sepset.core.threads import parallel_map
from sepset.engines.factors.graph import FactorTables
from sepset.engines.structure.climbing import climb
from sepset.engines.structure.rules import Rules, parents_of
from sepset.engines.structure.scores import Criterion, Scorer, family_score, resampled_weights
from sepset.learning.stopping import Stopping
from sepset.models.bayesnet.cpt import MAX_PARENTS
from sepset.models.bayesnet.dag import DAG
from sepset.models.bayesnet.learning.cases import Cases, Counter, family_counts
from sepset.models.bayesnet.learning.recipe import CLASSIFIERS, Edge, Recipe
from sepset.models.bayesnet.learning.tables import Families, Run, learn_tables
from sepset.models.factored.variables import Variables

MAX_SEARCHED = 2000  # variables
_ROUNDS = 10
_DRAWN_CELLS = 2_000_000  # in all the completions of one round, unless one each takes more
_BRIEF = Stopping(30, 1e-5)

Amend = Callable[[Bools, np.random.Generator], Bools]


def as_arcs(variables: Variables, edges: Sequence[Edge]) -> Bools:
    arcs = np.zeros((len(variables), len(variables)), bool)
    for parent, child in edges:
        arcs[variables.position(parent), variables.position(child)] = True
    return arcs


def all_parents(arcs: Bools) -> list[tuple[int, ...]]:
    return [parents_of(arcs, v) for v in range(len(arcs))]


def make_rules(variables: Variables, recipe: Recipe) -> Rules:
    """Refuses rules that conflict."""
    if len(variables) > MAX_SEARCHED and recipe.method != "naive-bayes":
        raise InputError(f"a structure is searched for over up to {MAX_SEARCHED:,} variables; choose fewer columns")
    required, allowed = as_arcs(variables, recipe.required), ~as_arcs(variables, recipe.forbidden)
    np.fill_diagonal(allowed, False)
    variables.positions([name for tier in recipe.tiers for name in tier])
    for number, tier in enumerate(recipe.tiers):
        earlier = [name for each in recipe.tiers[:number] for name in each]
        allowed[np.ix_(variables.positions(tier), variables.positions(earlier))] = False
    if recipe.method in CLASSIFIERS:
        required[target := variables.position(recipe.target)] = True
        required[target, target] = False
    most = min(MAX_PARENTS if recipe.max_parents is None else recipe.max_parents, MAX_PARENTS)
    most = min(most, {"chow-liu": 1, "naive-bayes": 1, "tan": 2}.get(recipe.method, most))
    DAG(all_parents(required), variables.names)
    if (required & ~allowed).any():
        a, b = (variables.names[v] for v in np.argwhere(required & ~allowed)[0])
        raise InputError(f"the edge {a} -> {b} is required, yet forbidden or against the tiers")
    if (crowded := required.sum(axis=0) > most).any():
        raise InputError(
            f"{variables.names[crowded.argmax()]!r} is required to have more parents than its limit, {most}"
        )
    return Rules(required, allowed, most)


def fixed_arcs(variables: Variables, recipe: Recipe) -> Bools:
    """The given edges; or for a classifier, those from the target. Refuses a cycle."""
    if recipe.edges is None:
        return make_rules(variables, recipe).required
    arcs = as_arcs(variables, recipe.edges)
    DAG(all_parents(arcs), variables.names)
    return arcs


def criterion(recipe: Recipe, rows: float) -> Criterion:
    return Criterion(0.0, recipe.prior_size or 1.0) if recipe.score == "bdeu" else Criterion(max(np.log(rows), 0.0) / 2)


def graph_score(families: Families, run: Run, measure: Criterion) -> float:
    """The score of the expected counts, less what the blanks took from their likelihood (Cheeseman and Stutz)."""
    seen = run.counts > 0
    completed = sum(family_score(each.reshape(-1, each.shape[-1]), measure) for each in families.split(run.counts))
    return completed + run.log_likelihood - float(np.sum(run.counts[seen] * log_of(run.cells[seen])))


class Completed(NamedTuple):
    """Rows with no blank, each kind once."""

    codes: Array
    kinds: Ints  # of each completion
    sources: Ints  # the case that it completes

    def weights(self, of_cases: Floats) -> Floats:
        return np.bincount(self.kinds, (of_cases / np.bincount(self.sources))[self.sources]).astype(float)


class _Fitted(NamedTuple):
    score: float
    arcs: Bools
    counter: Counter
    tables: FactorTables


def _stalled(scores: list[float]) -> bool:
    return len(scores) > 2 and max(scores[-2:]) < max(scores[:-2]) + 1


class Search:
    def __init__(
        self, cases: Cases, variables: Variables, recipe: Recipe, rng: np.random.Generator, callback: Callback
    ) -> None:
        self.cases, self.variables, self.recipe, self.rng, self.callback = cases, variables, recipe, rng, callback
        self.rules, self.measure = make_rules(variables, recipe), criterion(recipe, cases.weights.sum())
        self.brief = replace(recipe, restarts=recipe.restarts // 4)  # for a search that is one of many
        self.completed = Completed(cases.codes, each := np.arange(len(cases.codes)), each)

    def _tell(self, stage: str, iteration: int, score: float) -> None:
        if self.callback is not None:
            self.callback(Progress(stage, iteration, score))

    def _search(
        self,
        recipe: Recipe,
        weights: Floats,
        start: Bools,
        rng: np.random.Generator,
        watch: Callable[[int, float], None],
    ) -> Bools:
        measure = self.measure if recipe.method == "hill-climbing" else Criterion()
        scorer = Scorer(self.completed.codes, self.completed.weights(weights), self.variables.cardinalities, measure)
        if recipe.method == "hill-climbing":
            return climb(scorer, self.rules, start, recipe.tabu, recipe.restarts, rng, watch)
        if recipe.method == "pc":
            from sepset.engines.structure.pc import pc_stable

            return pc_stable(scorer, self.rules, recipe.alpha)
        from sepset.engines.structure.trees import best_tree

        return best_tree(
            scorer, self.rules, (self.variables.position(recipe.target),) if recipe.method == "tan" else ()
        )

    def best(self, first: Bools | None = None) -> Bools:
        """`first` is a graph to climb from."""
        first = self.rules.required if first is None else first

        def search(start: Bools, recipe: Recipe = self.recipe) -> Bools:
            return self._search(recipe, self.cases.weights, start, self.rng, lambda *now: self._tell("structure", *now))

        if self.cases.whole.all():
            return search(first)
        rounds = [self._fitted(first, None)]
        while len(rounds) <= _ROUNDS and not _stalled([each.score for each in rounds[1:]]):
            self._tell("structural EM", len(rounds) - 1, rounds[-1].score)
            self._complete(rounds[-1])
            arcs = search(rounds[-1].arcs, self.recipe if len(rounds) == 2 else self.brief)
            rounds.append(self._fitted(arcs, self._completed_cases()))
        best = max(rounds[1:], key=lambda each: each.score)
        return self._pruned(best) if self.recipe.method == "hill-climbing" else best.arcs

    def _completed_cases(self) -> Cases:
        return Cases(self.completed.codes, self.completed.weights(self.cases.weights))

    def _fitted(self, arcs: Bools, guide: Cases | None) -> _Fitted:
        """EM on the real rows, from the counts of `guide`."""
        families = Families(self.variables.cardinalities, all_parents(arcs), self.variables.names)
        start = first_tables(families, family_counts(guide or self.cases, families.scopes), self.rng)
        counter, prior = Counter(self.cases, families.scopes), families.prior(None, None)
        run = learn_tables(families, counter.expect, start, prior, self.cases.weights.sum(), _BRIEF)
        return _Fitted(graph_score(families, run, self.measure), arcs, counter, families.tables(run.cells))

    def _pruned(self, best: _Fitted) -> Bools:
        """Drawn cells echo the edges that they were drawn from, so the weakest edges are tried on the real rows."""
        self._complete(best)
        guide, failures = self._completed_cases(), 0
        scorer = Scorer(*guide, self.variables.cardinalities, self.measure)
        free = np.argwhere(best.arcs & ~self.rules.required).tolist()
        for u, v in sorted(free, key=lambda edge: -scorer(edge[1], parents_of(best.arcs, edge[1])).gains[edge[0]]):
            (fewer := best.arcs.copy())[u, v] = False
            tried = self._fitted(fewer, guide)
            best, failures = (tried, 0) if tried.score > best.score else (best, failures + 1)
            if failures == 4:
                break
        return best.arcs

    def _complete(self, fitted: _Fitted) -> None:
        whole, (count, size) = self.cases.whole, fitted.counter.partial.codes.shape
        draws = int(np.clip(_DRAWN_CELLS // (count * size), 1, 20))
        drawn = fitted.counter.batch.run(fitted.tables, uniforms=self.rng.random((count, draws, size))).drawn
        codes = np.concatenate([self.cases.codes[whole], drawn.reshape(-1, size)])
        chosen, kinds = distinct_rows(codes)
        sources = np.append(np.flatnonzero(whole), np.repeat(np.flatnonzero(~whole), draws))
        self.completed = Completed(codes[chosen], kinds, sources)

    def strengths(self, amend: Amend | None = None) -> tuple[tuple[Name, Name, float], ...]:
        """After `best`: the share of resamples, each searched afresh, in which each arrow appears.

        `amend` repeats on a resample whatever is done to the graph after the search.
        """
        count = self.recipe.bootstrap

        def resample(rng: np.random.Generator) -> Bools:
            drawn = resampled_weights(self.cases.weights, rng)
            arcs = self._search(self.brief, drawn, self.rules.required, rng, lambda *_: None)
            return arcs if amend is None else amend(arcs, rng)

        found = np.zeros(self.rules.required.shape)
        for done in range(0, count, 16):
            self._tell("bootstrap", done, 0.0)
            found += np.sum(parallel_map(resample, self.rng.spawn(min(16, count - done))), axis=0)
        names = self.variables.names
        return tuple((names[a], names[b], float(found[a, b] / count)) for a, b in np.argwhere(found).tolist())


def first_tables(families: Families, direct: Floats, rng: np.random.Generator) -> Floats:
    """A start for EM, from the rows in which each family is whole. A family that never is starts at random, as EM
    could not tell the states of a hidden variable apart from an even start."""
    never = families.spread(np.add.reduceat(direct, families.scopes.offsets) == 0)
    counts = direct + families.prior(None, None) + never * rng.random(len(direct))
    return families.normalised(counts, counts)
