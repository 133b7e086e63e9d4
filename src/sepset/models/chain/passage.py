"""Getting from here to there: hitting probabilities and times, expected visits, and absorption.

Let Q hold the transitions among the states that are still on the way, and R those from them into the targets. The
fundamental matrix N = (I - Q)^-1 holds the expected visits, and each answer is N times a vector:

    the hitting probabilities            h = N R 1
    the mean steps                       N 1
    the mean steps, given a hit          N h / h

Graph search settles every 0, 1 and infinity exactly, before any arithmetic.

J. G. Kemeny and J. L. Snell, Finite Markov Chains, Van Nostrand, 1960, chapter 3.
"""

import math
from typing import NamedTuple

import numpy as np

from sepset.core.arrays import Bools, Floats, log_of
from sepset.core.checks import check_memory
from sepset.core.errors import CannotSolve
from sepset.engines.graphs.classes import reachable
from sepset.engines.walk.log_solve import SAFE_SHARE, log_solve_within
from sepset.engines.walk.solve import OUT_OF_RANGE, solve_within
from sepset.engines.walk.stepping import step_blocks
from sepset.models.chain.structure import ChainStructure

_LOG_LONGEST_TIME = math.log(1e280)


def hitting_probabilities(chain: ChainStructure, targets: Bools, avoid: Bools) -> Floats:
    """From each state, P(a target is reached before any state in `avoid`)."""
    possible = chain.reaching(targets, avoid)
    certain = _certain_to_hit(chain, targets, possible)
    uncertain = possible & ~certain
    probabilities = certain.astype(float)
    in_one_step = (chain.matrix @ probabilities)[uncertain]
    solution = _solve_unless_underflow(chain, uncertain, in_one_step)
    if solution is None:
        solution = np.exp(log_solve_within(chain.rows, uncertain, log_of(in_one_step)))
    probabilities[uncertain] = np.minimum(solution, 1)
    return probabilities


def hitting_times(chain: ChainStructure, targets: Bools) -> Floats:
    """From each state, the mean steps to a target; infinite where one may never be reached."""
    on_the_way = ~targets
    if not chain.is_irreducible:
        on_the_way &= _certain_to_hit(chain, targets, chain.reaching(targets))
    times = np.where(targets, 0.0, np.inf)
    times[on_the_way] = solve_within(chain.matrix, on_the_way, np.ones(np.count_nonzero(on_the_way)))
    return times


def times_given_hit(chain: ChainStructure, targets: Bools) -> Floats:
    """From each state, the mean steps over the paths that do reach a target; NaN where none does."""
    on_the_way = chain.reaching(targets) & ~targets
    in_one_step = (chain.matrix @ targets.astype(float))[on_the_way]
    probabilities = _solve_unless_underflow(chain, on_the_way, in_one_step)
    times = np.where(targets, 0.0, np.nan)
    if probabilities is None:
        _, times[on_the_way] = _given_hit_in_logs(chain, targets, on_the_way)
    else:
        times[on_the_way] = solve_within(chain.matrix, on_the_way, probabilities) / probabilities
    return times


def _certain_to_hit(chain: ChainStructure, targets: Bools, possible: Bools) -> Bools:
    """The states from which no path gets, short of a target, to a state where a hit is not `possible`."""
    return ~chain.reaching(~possible, barred=targets)


def _solve_unless_underflow(chain: ChainStructure, inside: Bools, b: Floats) -> Floats | None:
    """N b, which must be positive; None if underflow may have hurt it.

    What underflows in one step is multiplied by the steps spent inside, so those are solved for too.
    """
    try:
        solutions = solve_within(chain.matrix, inside, np.array([b, np.ones(len(b))]).T)
    except CannotSolve:
        return None
    x = solutions[:, 0]
    steps_inside = solutions[:, 1]
    if (x >= SAFE_SHARE * steps_inside).all():
        return x
    return None


def _given_hit_in_logs(chain: ChainStructure, targets: Bools, on_the_way: Bools) -> tuple[Floats, Floats]:
    """log h and N h / h on the states that can reach a target, however far h underflows."""
    in_one_step = (chain.rows @ targets.astype(float))[on_the_way]
    log_probabilities = log_solve_within(chain.rows, on_the_way, log_of(in_one_step))
    log_times = log_solve_within(chain.rows, on_the_way, log_probabilities) - log_probabilities
    if log_times.max() > _LOG_LONGEST_TIME:
        raise CannotSolve(OUT_OF_RANGE)
    return log_probabilities, np.exp(log_times)


def transient_visits(chain: ChainStructure, starts: Floats) -> Floats:
    """The expected visits to each transient state, and 0 for the others, from each row of `starts`."""
    transient = ~chain.recurrent
    visits = np.zeros(starts.shape)
    visits[:, transient] = solve_within(chain.matrix, transient, starts[:, transient].T, left=True).T
    return visits


def expected_visits(chain: ChainStructure, starts: Floats) -> Floats:
    """The expected visits to each state, from each row of `starts`. Those to a recurrent state are 0 or infinite."""
    visits = transient_visits(chain, starts)
    if len(chain.ends) < len(starts):
        for end in chain.ends.tolist():
            inside = chain.classes.of == end
            leads_there = (starts[:, chain.reaching(inside)] > 0).any(axis=1)
            visits[np.ix_(leads_there, inside)] = np.inf
        return visits
    for row, start in zip(visits, starts, strict=True):
        row[chain.recurrent & reachable(chain.outward, start > 0)] = np.inf
    return visits


class AbsorptionTables(NamedTuple):
    """The numbers of an `Absorption`."""

    probabilities: Floats  # (states, ends)
    log_probabilities: Floats  # (states, ends)
    times: Floats  # (states,): to any end
    times_by_end: Floats  # (states, ends)


def absorption(chain: ChainStructure, ended: Bools) -> AbsorptionTables:
    """B = N R for each end, the mean steps N 1, and the mean steps given each end, N B / B.

    `ended` is (states, ends), and marks the states of each end.
    """
    on_the_way = ~np.any(ended, axis=1)
    probabilities = ended.astype(float)
    solution = solve_within(chain.matrix, on_the_way, (chain.matrix @ probabilities)[on_the_way])
    probabilities[on_the_way] = solution / solution.sum(axis=1, keepdims=True)

    weighted_times = np.zeros(probabilities.shape)  # N B
    weighted_times[on_the_way] = solve_within(chain.matrix, on_the_way, probabilities[on_the_way])
    times = weighted_times.sum(axis=1)
    times_by_end = np.full(probabilities.shape, np.nan)
    np.divide(weighted_times, probabilities, out=times_by_end, where=probabilities > 0)
    log_probabilities = log_of(probabilities)

    # A probability that is tiny or 0 may have underflowed, if the state leads to one whose probability is not 0.
    leads_there = chain.matrix @ (probabilities > 0).astype(float) > 0
    doubtful = leads_there & (probabilities < SAFE_SHARE * times[:, None])
    for end in np.flatnonzero(doubtful.any(axis=0)).tolist():
        leading = chain.reaching(ended[:, end]) & on_the_way
        log_probabilities[leading, end], times_by_end[leading, end] = _given_hit_in_logs(chain, ended[:, end], leading)
    return AbsorptionTables(probabilities, log_probabilities, times, times_by_end)


def first_passage(chain: ChainStructure, targets: Bools, steps: int, start: Floats | None) -> Floats:
    """P(a target is first entered at step 1, 2, ...): (steps, states), or (steps,) from a start.

    With f_0 the indicator of the targets, f_1 = P f_0, and f_{t+1} = P (f_t off the targets).
    """
    shape = (steps, chain.size) if start is None else (steps,)
    check_memory(8 * math.prod(shape), f"{steps:,} steps of first passage")
    blocks = step_blocks(chain.matrix.T, targets.astype(float), steps, kept=(~targets).astype(float))
    probabilities = np.empty(shape)
    done = 0
    for block in blocks:
        probabilities[done : done + len(block)] = block if start is None else block.dot(start)
        done += len(block)
    return probabilities
