"""Where a chain settles, and how fast."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np
from scipy import sparse

from sepset.core.arrays import Array, Floats, log_of
from sepset.core.errors import CannotSolve, InputError
from sepset.core.names import Name, listed
from sepset.engines.graphs.classes import reachable
from sepset.engines.walk import powers, spectrum
from sepset.engines.walk.log_solve import SAFE_SHARE, log_solve_within
from sepset.engines.walk.solve import solve_within
from sepset.models.chain import passage
from sepset.models.chain.process import SymbolProcess
from sepset.models.chain.results import Mixing
from sepset.models.chain.structure import Structure

_AVERAGE = "pass average=True for the long-run share of time"
_LEAST_GAP = 1e-12


def require_one_end(chain: Structure, states: Sequence[Name], consequence: str) -> None:
    if len(chain.ends) > 1:
        examples = listed([states[chain.members[end][0]] for end in chain.ends[:13]][:12])
        raise InputError(f"the chain has {len(chain.ends):,} recurrent classes (those of {examples}), so {consequence}")


def limit(chain: Structure, states: Sequence[Name], start: Floats | None, average: bool) -> Floats:
    """The sum over recurrent classes of P(ending there) times that class's stationary law."""
    of, periods = chain.classes.of, chain.classes.periods
    if start is None:
        require_one_end(chain, states, "its limit depends on the start; give one")
        if periods[chain.ends[0]] > 1 and not average:
            raise InputError(
                f"the chain has period {periods[chain.ends[0]]}, so it cycles and has no limit; {_AVERAGE}"
            )
        return chain.laws.copy()
    reached = np.unique(of[reachable(chain.rows, start > 0) & chain.recurrent])
    for end in [] if average else reached[periods[reached] > 1].tolist():
        if np.ptp(masses := passage.phase_masses(chain, start, end)) > 1e-9 * masses.max():
            cycle = f"the class of {states[chain.members[end][0]]!r}, which has period {periods[end]}"
            raise InputError(f"from this start the chain cycles in {cycle}, so it has no limit; {_AVERAGE}")
    arrived = start + passage.transient_visits(chain, start[None])[0] @ chain.matrix
    law = np.bincount(of, arrived)[of] * chain.laws
    return np.asarray(law / law.sum())


def time_reversed(chain: Structure) -> sparse.csr_array:
    """P*(i, j) = pi(j) P(j, i) / pi(i), for a chain with no transient state. It is worked in logs, as only ratios of
    pi matter and pi itself may underflow."""
    columns = chain.columns
    log_flows = _log_stationary_weights(chain)[columns.indices] + np.log(columns.data)
    row_lengths = np.diff(columns.indptr)
    largest = np.maximum.reduceat(log_flows, columns.indptr[:-1])
    flows = np.exp(log_flows - np.repeat(largest, row_lengths))
    totals = np.add.reduceat(flows, columns.indptr[:-1])
    return sparse.csr_array((flows / np.repeat(totals, row_lengths), columns.indices, columns.indptr), columns.shape)


def _log_stationary_weights(chain: Structure) -> Floats:
    """log pi, up to a constant for each class."""
    with suppress(CannotSolve):
        if chain.laws.min() >= SAFE_SHARE:
            return np.log(chain.laws)
    # The expected visits to each state between two visits to the first state of its class.
    others = chain.classes.depths > 0
    entering = (~others).astype(float) @ chain.rows
    log_weights = np.zeros(chain.size)
    log_weights[others] = log_solve_within(chain.rows, others, log_of(entering[others]), left=True)
    return log_weights


def eigenvalues(chain: Structure, count: int) -> Array:
    found = spectrum.leading_spectrum(chain.rows, chain.classes, chain.in_balance, count)
    return _trusted_values(found, least=count, most=count)


def _trusted_values(found: spectrum.Spectrum, least: int, most: int) -> Array:
    """As many of the first `most` eigenvalues as are right; an error if that is under `least`."""
    trusted = found.trusted(most)
    if trusted < min(least, len(found.values)):
        raise CannotSolve(
            f"eigenvalue {trusted + 1:,} of this chain, by modulus, is too sensitive to rounding to be found to six "
            "decimals"
        )
    values = found.values[:trusted]
    return values if np.abs(values.imag).max() > 1e-12 else values.real


def mixing(process: SymbolProcess, limit: Floats, distance: float) -> Mixing:
    chain = process.structure
    if not 1e-9 <= distance < 1:
        raise InputError(f"distance is {distance!r}; it must be from 1e-9 to under 1")
    small = chain.size <= powers.DENSE_SPECTRUM
    count = 6 if small else 2
    found = spectrum.leading_spectrum(chain.rows, chain.classes, chain.in_balance, count)
    values = _trusted_values(found, least=2, most=count)

    def near(power: Floats) -> bool:
        return bool(np.abs(process.by_symbol(power - limit)).sum(axis=1).max() / 2 <= distance)

    steps = powers.first_step(powers.as_dense(chain.matrix), near) if small else None
    return Mixing(values, _gap(chain, found, limit), steps, distance)


def _gap(chain: Structure, found: spectrum.Spectrum, limit: Floats) -> float | None:
    """1 - |second eigenvalue|; None if it is too small to be known."""
    if chain.size == 1:
        return 1.0
    second = found.values[1]
    gap = 1 - float(abs(second))
    if gap > 1e6 * found.errors[1]:
        return gap
    if abs(1 - second) < 1e-3 and chain.size <= powers.DENSE_SPECTRUM:
        gap = _gap_from_inverse(chain, limit)
        return gap if gap > _LEAST_GAP else None
    return gap if gap > 1e4 * found.errors[1] else None


def _gap_from_inverse(chain: Structure, limit: Floats) -> float:
    """The gap of a chain that mixes very slowly, with no subtraction from 1.

    With N the expected visits before the likeliest state is reached, (I - 1 pi) N (I - 1 pi) is the group inverse of
    I - P. Its largest eigenvalue is 1 / mu, for 1 - mu the eigenvalue of P that is nearest to 1.
    """
    others = np.arange(chain.size) != limit.argmax()
    visits = np.zeros((chain.size, chain.size))
    visits[np.ix_(others, others)] = solve_within(powers.as_dense(chain.matrix), others, np.eye(chain.size - 1))
    centring = np.eye(chain.size) - limit
    inverses = np.linalg.eigvals(centring @ visits @ centring)
    mu = 1 / inverses[np.abs(inverses) > 100]
    return float(((2 * mu.real - np.abs(mu) ** 2) / (1 + np.abs(1 - mu))).min())


def first_positive_power(process: SymbolProcess) -> int | None:
    """By products of the pattern alone, where nothing can underflow."""
    pattern = np.sign(powers.as_dense(process.structure.matrix))
    return powers.first_step(pattern, lambda power: process.by_symbol(power).all(), lambda a, b: np.minimum(a @ b, 1))
