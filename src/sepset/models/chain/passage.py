"""Getting from here to there. With Q the moves among the states still on the way, N = (I - Q)^-1 holds the
expected visits, and each answer is N times a vector. Graph search settles every 0, 1 and infinity exactly."""

import numpy as np
from scipy import sparse

from sepset.core.arrays import Bools, Floats
from sepset.core.checks import check_memory
from sepset.engines.graphs.classes import reachable
from sepset.engines.walk.solve import solve_within
from sepset.models.chain.structure import Structure


def _sure_and_possible(chain: Structure, targets: Bools, avoid: Bools | None) -> tuple[Bools, Bools]:
    possible = chain.reaching(targets, avoid)
    return ~chain.reaching(~possible, targets), possible


def hitting_probabilities(chain: Structure, targets: Bools, avoid: Bools) -> Floats:
    sure, possible = _sure_and_possible(chain, targets, avoid)
    chances, between = sure.astype(float), possible & ~sure
    chances[between] = np.minimum(solve_within(chain.matrix, between, (chain.matrix @ chances)[between]), 1)
    return chances


def hitting_times(chain: Structure, targets: Bools) -> Floats:
    on_the_way = _sure_and_possible(chain, targets, None)[0] & ~targets
    times = np.where(targets, 0.0, np.inf)
    times[on_the_way] = solve_within(chain.matrix, on_the_way, np.ones(on_the_way.sum()))
    return times


def times_given_hit(chain: Structure, targets: Bools) -> Floats:
    """N h / h, for h the hitting probabilities; NaN where that is 0."""
    chances = hitting_probabilities(chain, targets, np.zeros(chain.size, bool))
    times, on_the_way = np.where(targets, 0.0, np.nan), (chances > 0) & ~targets
    times[on_the_way] = solve_within(chain.matrix, on_the_way, chances[on_the_way]) / chances[on_the_way]
    return times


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


def absorption(chain: Structure) -> tuple[Floats, Floats, Floats]:
    """B = N R for each recurrent class, the mean steps N 1, and the mean steps given each class, N B / B."""
    check_memory(40 * chain.size * len(chain.ends), f"a table of {chain.size:,} states by {len(chain.ends):,} ends")
    transient, (inside,) = ~chain.recurrent, np.nonzero(chain.recurrent)
    chances, spent = np.zeros((2, chain.size, len(chain.ends)))
    chances[inside, np.searchsorted(chain.ends, chain.classes.of[inside])] = 1
    found = solve_within(chain.matrix, transient, (chain.matrix @ chances)[transient])
    chances[transient] = found / found.sum(axis=1, keepdims=True)
    spent[transient] = solve_within(chain.matrix, transient, chances[transient])
    return chances, spent.sum(axis=1), np.divide(spent, chances, out=np.full(spent.shape, np.nan), where=chances > 0)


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
