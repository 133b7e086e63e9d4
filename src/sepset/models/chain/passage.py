"""Getting from here to there. With Q the moves among the states still on the way, N = (I - Q)^-1 holds the
expected visits, and each answer is N times a vector. Graph search settles every 0, 1 and infinity exactly."""

import math
from typing import NamedTuple

import numpy as np
from scipy import sparse

from sepset.core.arrays import Bools, Floats, log_of
from sepset.core.checks import check_memory
from sepset.core.errors import CannotSolve
from sepset.engines.graphs.classes import reachable
from sepset.engines.walk.log_solve import SAFE_SHARE, log_solve_within
from sepset.engines.walk.solve import OUT_OF_RANGE, solve_within
from sepset.models.chain.structure import Structure

_LOG_LONGEST = math.log(1e280)


def _sure_and_possible(chain: Structure, targets: Bools, avoid: Bools | None) -> tuple[Bools, Bools]:
    possible = chain.reaching(targets, avoid)
    return ~chain.reaching(~possible, targets), possible


def _solve_unless_underflow(chain: Structure, inside: Bools, b: Floats) -> Floats | None:
    """N b, which must be positive; None if underflow may have hurt it.

    What underflows in one step is multiplied by the steps spent inside, so those are solved for too.
    """
    try:
        x, steps = solve_within(chain.matrix, inside, np.column_stack([b, np.ones(len(b))])).T
    except CannotSolve:
        return None
    return x if (x >= SAFE_SHARE * steps).all() else None


def hitting_probabilities(chain: Structure, targets: Bools, avoid: Bools) -> Floats:
    sure, possible = _sure_and_possible(chain, targets, avoid)
    between = possible & ~sure
    chances = sure.astype(float)
    entering = (chain.matrix @ chances)[between]
    found = _solve_unless_underflow(chain, between, entering)
    if found is None:
        found = np.exp(log_solve_within(chain.rows, between, log_of(entering)))
    chances[between] = np.minimum(found, 1)
    return chances


def hitting_times(chain: Structure, targets: Bools) -> Floats:
    on_the_way = _sure_and_possible(chain, targets, None)[0] & ~targets
    times = np.where(targets, 0.0, np.inf)
    times[on_the_way] = solve_within(chain.matrix, on_the_way, np.ones(on_the_way.sum()))
    return times


def times_given_hit(chain: Structure, targets: Bools) -> Floats:
    """N h / h, for h the hitting probabilities; NaN where no target can be reached."""
    on_the_way = chain.reaching(targets) & ~targets
    entering = (chain.matrix @ targets.astype(float))[on_the_way]
    chances = _solve_unless_underflow(chain, on_the_way, entering)
    times = np.where(targets, 0.0, np.nan)
    if chances is None:
        times[on_the_way] = _given_hit_in_logs(chain, targets, on_the_way)[1]
    else:
        times[on_the_way] = solve_within(chain.matrix, on_the_way, chances) / chances
    return times


def _given_hit_in_logs(chain: Structure, targets: Bools, on_the_way: Bools) -> tuple[Floats, Floats]:
    """log h and N h / h on the states that can reach a target, however far h underflows."""
    entering = (chain.rows @ targets.astype(float))[on_the_way]
    log_chances = log_solve_within(chain.rows, on_the_way, log_of(entering))
    log_times = log_solve_within(chain.rows, on_the_way, log_chances) - log_chances
    if log_times.max() > _LOG_LONGEST:
        raise CannotSolve(OUT_OF_RANGE)
    return log_chances, np.exp(log_times)


def transient_visits(chain: Structure, laws: Floats) -> Floats:
    """The expected visits to each transient state, from each of (any, states) laws; 0 for recurrent states."""
    visits, transient = np.zeros(laws.shape), ~chain.recurrent
    visits[:, transient] = solve_within(chain.matrix, transient, laws[:, transient].T, left=True).T
    return visits


def expected_visits(chain: Structure, laws: Floats) -> Floats:
    visits = transient_visits(chain, laws)
    for row, law in zip(visits, laws, strict=True):
        row[chain.recurrent & reachable(chain.rows, law > 0)] = np.inf
    return visits


class Endings(NamedTuple):
    """For each state and each recurrent class."""

    probabilities: Floats
    log_probabilities: Floats
    times: Floats  # (states,): to any class
    times_by_end: Floats


def absorption(chain: Structure, arrived: Bools) -> Endings:
    """B = N R for each recurrent class, the mean steps N 1, and the mean steps given each class, N B / B."""
    transient = ~np.any(arrived, axis=1)
    chances = arrived.astype(float)
    found = solve_within(chain.matrix, transient, (chain.matrix @ chances)[transient])
    chances[transient] = found / found.sum(axis=1, keepdims=True)
    weighted = np.zeros(chances.shape)
    weighted[transient] = solve_within(chain.matrix, transient, chances[transient])
    times = weighted.sum(axis=1)

    log_chances = log_of(chances)
    times_by_end = np.divide(weighted, chances, out=np.full(chances.shape, np.nan), where=chances > 0)
    # A chance that is tiny or 0 may have underflowed, if the state leads to one whose chance is not 0.
    leads_there = chain.rows @ (chances > 0).astype(float) > 0
    doubtful = leads_there & (chances < SAFE_SHARE * times[:, None])
    for end in np.flatnonzero(doubtful.any(axis=0)).tolist():
        on_the_way = chain.reaching(arrived[:, end]) & transient
        in_logs = _given_hit_in_logs(chain, arrived[:, end], on_the_way)
        log_chances[on_the_way, end], times_by_end[on_the_way, end] = in_logs
    return Endings(chances, log_chances, times, times_by_end)


def first_passage(chain: Structure, targets: Bools, steps: int, start: Floats | None) -> Floats:
    """f_1 = P 1_targets and f_{t+1} = P (f_t off the targets): (steps, states), or (steps,) from a start."""
    check_memory(8 * steps * (chain.size if start is None else 1), f"{steps:,} steps of first passage")
    passages, ahead = np.empty((steps, chain.size) if start is None else steps), targets.astype(float)
    for t in range(steps):
        ahead = chain.matrix @ ahead
        passages[t] = ahead if start is None else start @ ahead
        ahead[targets] = 0
    return passages


def phase_masses(chain: Structure, start: Floats, end: int) -> Floats:
    """The mass that ends in a periodic class, by its phase less the time, which moves within the class keep."""
    period, transient, inside = int(chain.classes.periods[end]), ~chain.recurrent, chain.members[end]
    arrivals = np.zeros((period if start[transient].any() else 1, chain.size))
    arrivals[0] = start
    if len(arrivals) > 1:
        # The same walk, with a clock that counts modulo the period.
        check_memory(24 * period * chain.rows.nnz, "following the phases of this periodic chain")
        clock = sparse.eye_array(period, k=1) + sparse.eye_array(period, k=1 - period)
        timed, waiting = sparse.csr_array(sparse.kron(clock, chain.rows)), np.tile(transient, period)
        timed.eliminate_zeros()
        visits = solve_within(timed, waiting, arrivals.reshape(-1)[waiting], left=True)
        arrivals += (visits @ timed[waiting]).reshape(period, -1)
    phases = (chain.classes.depths[inside] - np.arange(len(arrivals))[:, None]) % period
    return np.bincount(phases.reshape(-1), arrivals[:, inside].reshape(-1), period).astype(np.float64)
