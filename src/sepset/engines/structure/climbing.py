"""Hill climbing over acyclic graphs: add, drop or reverse the edge that gains most.

At a peak the climb goes on through the least bad reversals and drops, with the pairs just changed held tabu. A
restart shakes the best graph around one variable, and climbs again.
"""

import math
from collections.abc import Callable

import numpy as np

from sepset.core.arrays import Bools, Floats, Ints
from sepset.core.jit import allocating_kernel
from sepset.core.threads import parallel_map
from sepset.engines.structure.rules import Rules, parents_of
from sepset.engines.structure.scores import Scorer

_ADD, _DROP, _REVERSE = range(3)
_ABREAST = 2  # restarts from one best graph. It is fixed, so that the result does not depend on the threads.


@allocating_kernel
def _descendants(arcs: Bools) -> Bools:
    size = len(arcs)
    below, waiting, ready, count = arcs.copy(), np.zeros(size, np.int64), np.empty(size, np.int64), 0
    for u in range(size):
        waiting[u] = np.count_nonzero(arcs[u])
        if not waiting[u]:
            ready[count], count = u, count + 1
    for step in range(size):  # Children first.
        v = ready[step]
        for u in range(size):
            if arcs[u, v]:
                for w in range(size):
                    below[u, w] |= below[v, w]
                waiting[u] -= 1
                if not waiting[u]:
                    ready[count], count = u, count + 1
    return below


@allocating_kernel
def _best_move(
    arcs: Bools, gains: Floats, rules: Rules, held: Ints, step: int, record: float, slack: float
) -> tuple[int, int, int]:
    """The kind of move, the parent and the child; kind -1 if there is none. A pair is tabu while `held` is over
    `step`, unless the move gains over `record`. Gains within `slack` are ties, and the first is taken."""
    below, room = _descendants(arcs), arcs.sum(axis=0) < rules.max_parents
    move, best = (-1, 0, 0), -math.inf
    for u in range(len(arcs)):
        for v in range(len(arcs)):
            least = record if held[min(u, v), max(u, v)] > step else -math.inf
            if not arcs[u, v]:
                if gains[u, v] > max(best, least, 0.0) + slack and rules.allowed[u, v] and room[v] and not below[v, u]:
                    move, best = (_ADD, u, v), gains[u, v]
            elif not rules.required[u, v]:
                if gains[u, v] > max(best, least) + slack:
                    move, best = (_DROP, u, v), gains[u, v]
                turned = gains[u, v] + gains[v, u]
                if turned > max(best, least) + slack and rules.allowed[v, u] and room[u]:
                    other_way = False
                    for w in range(len(arcs)):
                        other_way |= arcs[u, w] and below[w, v]
                    if not other_way:
                        move, best = (_REVERSE, u, v), turned
    return move


def _climb(scorer: Scorer, rules: Rules, arcs: Bools, tabu: int) -> tuple[float, Bools]:
    """The best graph met, and its score. The climb ends after `tabu` steps that better nothing."""
    families = [scorer(v, parents_of(arcs, v)) for v in range(len(arcs))]
    scores, gains = [each.score for each in families], np.stack([each.gains for each in families], axis=1)
    best, slack = (sum(scores), arcs.copy()), 1e-11 * abs(sum(scores)) + 1e-9
    held, step, idle = np.zeros(arcs.shape, np.int64), 0, 0
    while idle <= tabu:
        kind, u, v = _best_move(arcs, gains, rules, held, step, best[0] - sum(scores), slack)
        if kind < 0:
            break
        arcs[u, v], arcs[v, u], step = kind == _ADD, kind == _REVERSE, step + 1
        held[min(u, v), max(u, v)] = step + tabu
        for child in (v, u) if kind == _REVERSE else (v,):
            scores[child], gains[:, child], _ = scorer(child, parents_of(arcs, child))
        best, idle = ((sum(scores), arcs.copy()), 0) if sum(scores) > best[0] + slack else (best, idle + 1)
    return best


def _restart(scorer: Scorer, rules: Rules, arcs: Bools, tabu: int, rng: np.random.Generator) -> tuple[float, Bools]:
    """Bar some edges at a busy variable, climb without them, and then climb freely."""
    joined = arcs | arcs.T
    chances = joined.sum(axis=0) ** 2 + 1e-9
    v, barred, kind = rng.choice(len(arcs), p=chances / chances.sum()), np.zeros_like(arcs), rng.integers(3)
    if kind == 2:  # Most of the edges among it and its neighbours.
        near = joined[v] | (np.arange(len(arcs)) == v)
        barred = arcs & np.outer(near, near) & (rng.random(arcs.shape) < 0.7)
    else:  # All into it, or all out of it.
        (barred.T if kind else barred)[v] = True
    allowed = (rules.allowed & ~barred) | rules.required
    return _climb(scorer, rules, _climb(scorer, rules._replace(allowed=allowed), arcs & allowed, 0)[1], tabu)


def climb(
    scorer: Scorer,
    rules: Rules,
    start: Bools,
    tabu: int,
    restarts: int,
    rng: np.random.Generator,
    watch: Callable[[int, float], None],
) -> Bools:
    """`watch` is told the restarts made and the best score."""
    parallel_map(lambda v: scorer(v, parents_of(start, v)), range(len(start)))
    best = _climb(scorer, rules, start.copy(), tabu)

    def restart(own: np.random.Generator) -> tuple[float, Bools]:
        return _restart(scorer, rules, best[1], tabu, own)

    for done in range(0, restarts, _ABREAST):
        watch(done, best[0])
        for found in parallel_map(restart, rng.spawn(min(_ABREAST, restarts - done))):
            best = found if found[0] >= best[0] - 1e-11 * abs(best[0]) else best
    return best[1]
