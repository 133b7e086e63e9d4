"""Hill climbing over acyclic graphs: add, drop or reverse the edge that raises the score most.

At a peak the climb goes on through the least bad reversals and drops, with the pairs just changed held tabu. A
restart shakes the best graph around one variable, and climbs again.

The families of a discrete table are counted inside the climb, and those of a numeric one are factorised there. Those of
a mixed table, or of one with experiments, are scored in Python, so the climb leaves a bookmark and returns when it
meets one that is new.

Koller, D. and Friedman, N. (2009). Probabilistic Graphical Models: Principles and Techniques, section 18.4. MIT Press.
"""

import math
from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from sepset.core.allowance import as_one_job
from sepset.core.arrays import Bools, Floats, Ints
from sepset.core.jit import inline, kernel, spliced
from sepset.core.jit.interpreting import interpretable
from sepset.core.threads import parallel_map, thread_count
from sepset.engines.structure.counting import counting_steps
from sepset.engines.structure.experiments import ExperimentCounter, ExperimentScorer
from sepset.engines.structure.families import Families, entry_of_family, new_families, with_own_memory
from sepset.engines.structure.moves import (
    NO_MOVE,
    Climber,
    Turn,
    best_move,
    copy_graph,
    find_ancestors,
    list_parents,
    make_move,
    new_climber,
    set_out,
    take_scores,
)
from sepset.engines.structure.numeric.families import UNSCORED, NumericFamilies, NumericSource, entry_of_numeric_family
from sepset.engines.structure.numeric.scores import MixedScorer
from sepset.engines.structure.rules import GraphRules
from sepset.engines.structure.scores import FamilyScorer
from sepset.engines.structure.shaking import draw_shakes, orphaning_shakes, shake_graph

# If counting one family takes this many steps, restarts set out in pairs from one best graph, on a thread each. They do
# so on one thread too, so that threads cannot change the result.
_THREADED_STEPS = 200_000
_RESTARTS_PER_CALL = 20  # of a smaller job, each from the best graph of those before it
_FAMILIES_TO_A_PASS = 5  # In a small numeric search, about one in so many families needs new sums over the rows.
_SWEPT_PER_RESTART = 8  # variables, at the most
_STEPS_PER_CALL = 1e9  # of counting, between two chances to see Ctrl-C
_FEWEST_MOVES_PER_CALL = 100
_NO_LIMIT = -1  # on the moves of a call
_NO_SHAKE = np.zeros((1, 0))

# Scores that differ by less than this are ties, so that rounding cannot steer the search.
_RELATIVE_TIE = 1e-11
_ABSOLUTE_TIE = 1e-9

# How a call of the compiled climb ends.
_FINISHED = 0
_CUT_SHORT = 1
_WAITING = 2  # for the scores of a family


class _Bookmark(NamedTuple):
    """Where a climb that waits is to go on. Each field is an array of one number."""

    is_set: Bools
    ascent: Ints  # Each shake has two.
    moves: Ints
    moves_since_peak: Ints
    scored: Ints  # of the families that the last move changed
    peak_score: Floats
    tie: Floats


class _Settings(NamedTuple):
    """What holds throughout one call of the compiled climb."""

    tabu: int
    most_moves: int
    noise: float  # the rounding in a score that its size does not account for


def climb(
    scorer: FamilyScorer | MixedScorer | ExperimentScorer,
    rules: GraphRules,
    start: Bools,
    tabu: int,
    restarts: int,
    rng: np.random.Generator,
    watch: Callable[[int, float], None],
) -> Bools:
    """The best graph met in a climb from `start` and in `restarts` more.

    A changed pair stays tabu for `tabu` steps. `watch` is told the restarts made so far and the best score.
    """
    by_child = GraphRules(rules.required.T.copy(), rules.allowed.T.copy(), rules.max_parents)
    most_parents = max(min(rules.max_parents, len(start)), int(start.sum(axis=0).max()))
    climber = new_climber(len(start), most_parents)
    if isinstance(scorer, FamilyScorer) and not isinstance(scorer, ExperimentCounter):
        search = _Search(new_families(scorer, start, most_parents), None, climber, by_child, tabu, start.T.copy())
        steps = counting_steps(scorer.cases)
        steps_of_a_family = steps + 30 * int(scorer.cases.first_state[-1])
        swept = 0
    else:
        whole = scorer if isinstance(scorer, MixedScorer) else scorer.whole
        source = NumericSource(scorer, whole, len(start), most_parents)
        search = _Search(None, source, climber, by_child, tabu, start.T.copy())
        steps = scorer.steps_of_a_family()
        steps_of_a_family = steps // _FAMILIES_TO_A_PASS
        swept = min(_SWEPT_PER_RESTART * restarts, len(start))

    with as_one_job(_estimated_steps(len(start), steps_of_a_family, tabu, restarts + swept)):
        search.climb_to_a_peak(max(int(_STEPS_PER_CALL / steps), _FEWEST_MOVES_PER_CALL))
        if search.families is not None and steps >= _THREADED_STEPS and restarts > 1:
            _restart_in_pairs(search, restarts, rng, watch)
        else:
            for done in range(0, restarts, _RESTARTS_PER_CALL):
                watch(done, search.score)
                search.restart(draw_shakes(min(_RESTARTS_PER_CALL, restarts - done), len(start), rng))
        if search.numeric is not None:
            _sweep(search, search.numeric.is_numeric, _SWEPT_PER_RESTART * restarts, rng)
    return search.best.T.copy()


@dataclass
class _Search:
    """One thread's search, and the best graph that it has met. Matrices are indexed by [child, parent]."""

    families: Families | None  # of a discrete table
    numeric: NumericSource | None  # of any other
    climber: Climber
    rules: GraphRules
    tabu: int
    best: Bools
    score: float = -math.inf

    def climb_to_a_peak(self, moves_per_call: int) -> None:
        is_cut_short = True
        while is_cut_short:
            is_cut_short = self._run(_NO_SHAKE, moves_per_call)

    def restart(self, shakes: Floats) -> None:
        self._run(shakes, _NO_LIMIT)

    def _run(self, shakes: Floats, most_moves: int) -> bool:
        numeric = self.numeric
        tables = (self.families, None if numeric is None else numeric.families)
        settings = _Settings(self.tabu, most_moves, 0.0 if numeric is None else numeric.noise)
        bookmark = _Bookmark(np.zeros(1, bool), *np.zeros((4, 1), np.int64), *np.zeros((2, 1)))
        while True:
            self.score, outcome = _climb(
                *tables, self.climber, self.rules, settings, bookmark, shakes, self.best, self.score
            )
            if numeric is None or outcome != _WAITING:
                return outcome == _CUT_SHORT
            numeric.score_newest()


def _restart_in_pairs(
    search: _Search, restarts: int, rng: np.random.Generator, watch: Callable[[int, float], None]
) -> None:
    partner = replace(search)
    if search.families is not None and thread_count() > 1:
        partner.families = with_own_memory(search.families)
        partner.climber = deepcopy(search.climber)

    for done in range(0, restarts, 2):
        watch(done, search.score)
        partner.best = search.best.copy()
        partner.score = search.score
        shakes = draw_shakes(min(2, restarts - done), len(search.best), rng)
        jobs = list(zip((search, partner), shakes[:, None], strict=False))
        parallel_map(lambda job: job[0].restart(job[1]), jobs)
        if partner.score > search.score + _RELATIVE_TIE * abs(search.score):
            search.best = partner.best
            search.score = partner.score


def _sweep(search: _Search, is_numeric: Bools, most: int, rng: np.random.Generator) -> None:
    """Restart at each number by taking its parents away, and again next to where that helped, `most` times in all.

    Restarts by chance favour the hubs, and so leave wrong arrows in the sparse parts of a large graph. These cost
    little, as a family of numbers is scored with no pass over the rows.
    """
    is_due = is_numeric
    while most > 0 and is_due.any():
        joined_before = search.best | search.best.T
        children = rng.permutation(np.flatnonzero(is_due & search.best.any(axis=1)))[:most]
        for first in range(0, len(children), _RESTARTS_PER_CALL):
            search.restart(orphaning_shakes(children[first : first + _RESTARTS_PER_CALL], len(is_numeric)))
        most -= len(children)
        joined = search.best | search.best.T
        has_changed = (joined != joined_before).any(axis=1)
        is_due = is_numeric & (has_changed | joined[has_changed].any(axis=0))


def _estimated_steps(size: int, steps_of_a_family: float, tabu: int, restarts: int) -> float:
    """A first climb counts about three families for each variable, and a restart about two in all."""
    families = min(3 * size + 2 * restarts, size * 2 ** (size - 1))
    return float(families * steps_of_a_family + (restarts + 1) * 10 * size * (size + tabu))


@interpretable(lambda *_: 0)  # `climb` pays for all its calls at once.
@kernel
def _climb(
    counted: Families | None,
    numeric: NumericFamilies | None,
    climber: Climber,
    rules: GraphRules,
    settings: _Settings,
    bookmark: _Bookmark,
    shakes: Floats,
    best: Bools,
    best_score: float,
) -> tuple[float, int]:
    """For each shake, climb from the graph `best`, and leave there the best graph met.

    A shake bars some edges for a first ascent, in which nothing is tabu; an empty one does nothing. Return the best
    score, and how the last ascent ended. One of the two tables of families is None, and its code is not compiled.
    """
    outcome = _FINISHED
    for ascent in range(bookmark.ascent[0], 2 * len(shakes)):
        shake = shakes[ascent // 2]
        is_shaken = ascent % 2 == 0
        if not bookmark.is_set[0]:
            if is_shaken:
                copy_graph(best, climber.peak)
                if not len(shake):
                    continue
            copy_graph(rules.allowed, climber.allowed)
            if is_shaken:
                shake_graph(shake, rules.required, climber.allowed, climber.peak, climber.waiting)
            set_out(climber, climber.peak)
            _mark(bookmark, 0, 0, 0, 0.0, 0.0)

        tabu = 0 if is_shaken else settings.tabu
        score, outcome = _ascend(counted, numeric, climber, rules, tabu, settings, bookmark)
        bookmark.is_set[0] = outcome == _WAITING
        if outcome == _WAITING:
            bookmark.ascent[0] = ascent
            break
        # A tie is taken too, so that later restarts set out from somewhere new.
        if not is_shaken and score >= best_score - _RELATIVE_TIE * abs(best_score) - settings.noise:
            best_score = score
            copy_graph(climber.peak, best)
    return best_score, outcome


@spliced
def _ascend(
    counted: Families | None,
    numeric: NumericFamilies | None,
    climber: Climber,
    rules: GraphRules,
    tabu: int,
    settings: _Settings,
    bookmark: _Bookmark,
) -> tuple[float, int]:
    """Climb from the bookmark, and leave the best graph met in the climber's `peak`. Return its score, and the outcome.

    An ascent ends after more than `tabu` moves that better nothing, and is cut short at a new best after `most_moves`.
    """
    moves = bookmark.moves[0]
    moves_since_peak = bookmark.moves_since_peak[0]
    scored = bookmark.scored[0]
    peak_score = bookmark.peak_score[0]
    tie = bookmark.tie[0]
    while True:
        changed = 2 if moves else len(climber.changed)
        for child in climber.changed[scored:changed]:
            family = climber.parents[child, : list_parents(climber, child) + 1]
            if counted is not None:
                entry = entry_of_family(counted, family)
                take_scores(climber, child, counted.values[entry])
            if numeric is not None:
                entry = entry_of_numeric_family(numeric, family)
                if entry == UNSCORED:
                    _mark(bookmark, moves, moves_since_peak, scored, peak_score, tie)
                    return peak_score, _WAITING
                take_scores(climber, child, numeric.values[entry])
            scored += 1
        scored = 0

        score = _total(climber.scores)
        if not moves:
            peak_score = score
            tie = _RELATIVE_TIE * abs(score) + _ABSOLUTE_TIE + settings.noise
        elif score > peak_score + tie:
            peak_score = score
            moves_since_peak = 0
            copy_graph(climber.has_parent, climber.peak)
            if 0 <= settings.most_moves <= moves:
                return peak_score, _CUT_SHORT
        elif moves_since_peak > tabu:
            return peak_score, _FINISHED

        find_ancestors(climber)
        move, parent, child, _ = best_move(climber, rules, Turn(moves, peak_score - score, tie))
        if move == NO_MOVE:
            return peak_score, _FINISHED
        moves += 1
        moves_since_peak += 1
        make_move(climber, move, parent, child, moves + tabu)


@inline
def _mark(bookmark: _Bookmark, moves: int, moves_since_peak: int, scored: int, peak_score: float, tie: float) -> None:
    bookmark.moves[0] = moves
    bookmark.moves_since_peak[0] = moves_since_peak
    bookmark.scored[0] = scored
    bookmark.peak_score[0] = peak_score
    bookmark.tie[0] = tie


@inline
def _total(scores: Floats) -> float:
    total = 0.0
    for score in scores:
        total += score
    return total
