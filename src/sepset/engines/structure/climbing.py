"""Hill climbing over acyclic graphs: add, drop or reverse the edge that raises the score most.

The score is a sum over families, so a move changes one term, or two if it is a reversal. `gains[u, v]` is the change
in v's term if u joins its parents, or leaves them if it is one already.

At a peak the climb goes on through the least bad reversals and drops, with the pairs just changed held tabu. A
restart shakes the best graph around one variable, and climbs again.

Koller, D. and Friedman, N. (2009). Probabilistic Graphical Models: Principles and Techniques, section 18.4. MIT Press.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from sepset.core.arrays import Bools, Floats, Ints
from sepset.core.jit import allocating_kernel
from sepset.core.threads import parallel_map
from sepset.engines.structure.rules import GraphRules, parents_of
from sepset.engines.structure.scores import FamilyScorer

_NO_MOVE = -1
_ADD = 0
_DROP = 1
_REVERSE = 2

# Restarts that set out together from one best graph. The number is fixed, so that threads cannot change the result.
_RESTARTS_AT_ONCE = 2
_SHARE_BARRED = 0.7  # of the edges in a variable's neighbourhood, in a restart that shakes all of it

# Scores that differ by less than this are ties, so that rounding cannot steer the search.
_RELATIVE_TIE = 1e-11
_ABSOLUTE_TIE = 1e-9


class _ScoredGraph(NamedTuple):
    score: float
    arcs: Bools


def climb(
    scorer: FamilyScorer,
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
    # The scorer keeps what it counts, so this spreads the first counts over the threads.
    parallel_map(lambda child: scorer(child, parents_of(start, child)), range(len(start)))
    best = _tabu_search(scorer, rules, start.copy(), tabu)

    for done in range(0, restarts, _RESTARTS_AT_ONCE):
        watch(done, best.score)
        restart = partial(_restart, scorer, rules, best.arcs, tabu)
        generators = rng.spawn(min(_RESTARTS_AT_ONCE, restarts - done))
        for peak in parallel_map(restart, generators):
            # A tie is taken too, so that later restarts set out from somewhere new.
            if peak.score >= best.score - _RELATIVE_TIE * abs(best.score):
                best = peak
    return best.arcs


def _tabu_search(scorer: FamilyScorer, rules: GraphRules, arcs: Bools, tabu: int) -> _ScoredGraph:
    """One climb, which changes `arcs` as it goes. It ends after more than `tabu` steps that better nothing."""
    families = [scorer(child, parents_of(arcs, child)) for child in range(len(arcs))]
    scores = [family.score for family in families]
    gains = np.stack([family.gains for family in families], axis=1)
    score = sum(scores)
    best = _ScoredGraph(score, arcs.copy())
    tie = _RELATIVE_TIE * abs(score) + _ABSOLUTE_TIE

    tabu_until = np.zeros(arcs.shape, np.int64)
    step = 0
    steps_since_best = 0
    while steps_since_best <= tabu:
        move, parent, child = _best_move(arcs, gains, rules, tabu_until, step, best.score - score, tie)
        if move == _NO_MOVE:
            break
        arcs[parent, child] = move == _ADD
        arcs[child, parent] = move == _REVERSE
        step += 1
        tabu_until[min(parent, child), max(parent, child)] = step + tabu

        changed = (child, parent) if move == _REVERSE else (child,)
        for variable in changed:
            family = scorer(variable, parents_of(arcs, variable))
            scores[variable] = family.score
            gains[:, variable] = family.gains
        score = sum(scores)

        if score > best.score + tie:
            best = _ScoredGraph(score, arcs.copy())
            steps_since_best = 0
        else:
            steps_since_best += 1
    return best


def _restart(scorer: FamilyScorer, rules: GraphRules, arcs: Bools, tabu: int, rng: np.random.Generator) -> _ScoredGraph:
    """Bar some edges, climb without them, and then climb freely."""
    allowed = (rules.allowed & ~_edges_to_bar(arcs, rng)) | rules.required
    shaken = _tabu_search(scorer, rules._replace(allowed=allowed), arcs & allowed, tabu=0)
    return _tabu_search(scorer, rules, shaken.arcs, tabu)


def _edges_to_bar(arcs: Bools, rng: np.random.Generator) -> Bools:
    """Some edges at one variable, which is likelier to be chosen the more edges it has."""
    skeleton = arcs | arcs.T
    chances = skeleton.sum(axis=0) ** 2 + 1e-9  # A graph with no edges still has a variable to choose.
    variable = rng.choice(len(arcs), p=chances / chances.sum())
    which = ("outgoing", "incoming", "neighbourhood")[rng.integers(3)]

    barred = np.zeros_like(arcs)
    if which == "outgoing":
        barred[variable, :] = True
    elif which == "incoming":
        barred[:, variable] = True
    else:
        near = skeleton[variable].copy()
        near[variable] = True
        barred = arcs & np.outer(near, near) & (rng.random(arcs.shape) < _SHARE_BARRED)
    return barred


@allocating_kernel
def _best_move(
    arcs: Bools, gains: Floats, rules: GraphRules, tabu_until: Ints, step: int, gain_to_record: float, tie: float
) -> tuple[int, int, int]:
    """The kind of the best legal move, and its edge (u, v).

    A pair is tabu while `tabu_until` is over `step`, unless the move gains over `gain_to_record`, and so gives the best
    graph yet. An edge is added only if that gains. Of gains within `tie` of each other, the first is taken.
    """
    reaches = _descendants(arcs)
    takes_a_parent = arcs.sum(axis=0) < rules.max_parents
    move = (_NO_MOVE, 0, 0)
    best = -math.inf
    for u in range(len(arcs)):
        for v in range(len(arcs)):
            least = gain_to_record if tabu_until[min(u, v), max(u, v)] > step else -math.inf
            if not arcs[u, v]:
                is_better = gains[u, v] > max(best, least, 0.0) + tie
                if is_better and rules.allowed[u, v] and takes_a_parent[v] and not reaches[v, u]:
                    move = (_ADD, u, v)
                    best = gains[u, v]
            elif not rules.required[u, v]:
                if gains[u, v] > max(best, least) + tie:
                    move = (_DROP, u, v)
                    best = gains[u, v]
                reversal_gain = gains[u, v] + gains[v, u]
                if reversal_gain > max(best, least) + tie and rules.allowed[v, u] and takes_a_parent[u]:
                    # Any other path from u to v would become a cycle.
                    has_other_path = False
                    for w in range(len(arcs)):
                        has_other_path |= arcs[u, w] and reaches[w, v]
                    if not has_other_path:
                        move = (_REVERSE, u, v)
                        best = reversal_gain
    return move


@allocating_kernel
def _descendants(arcs: Bools) -> Bools:
    """A matrix that is true at [u, v] if a directed path leads from u to v. Cost: O(V x edges).

    Children go before their parents, so a variable's row is whole by the time that it is passed up.
    """
    size = len(arcs)
    reaches = arcs.copy()
    children_left = np.zeros(size, np.int64)
    queue = np.empty(size, np.int64)
    queued = 0
    for u in range(size):
        children_left[u] = np.count_nonzero(arcs[u])
        if not children_left[u]:
            queue[queued] = u
            queued += 1
    for place in range(size):
        v = queue[place]
        for u in range(size):
            if arcs[u, v]:
                for w in range(size):
                    reaches[u, w] |= reaches[v, w]
                children_left[u] -= 1
                if not children_left[u]:
                    queue[queued] = u
                    queued += 1
    return reaches
