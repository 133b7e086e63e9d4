"""How fast a chain forgets its start: its eigenvalues, its spectral gap and its mixing time.

The gap is 1 - |second eigenvalue|. The mixing time is the least n at which every row of P^n is within a given distance
of the limit, in total variation (D. A. Levin and Y. Peres, Markov Chains and Mixing Times, second edition, American
Mathematical Society, 2017, chapters 4 and 12).
"""

import numpy as np

from sepset.core.arrays import Array, Floats
from sepset.core.errors import CannotSolve, InputError, TooLarge
from sepset.engines.walk.matrices import as_dense
from sepset.engines.walk.powers import MOST_DENSE_STATES, first_power_that, product
from sepset.engines.walk.solve import solve_within
from sepset.engines.walk.spectrum import Spectrum, leading_spectrum
from sepset.models.chain.process import SymbolProcess
from sepset.models.chain.results import Mixing
from sepset.models.chain.structure import ChainStructure

_EIGENVALUES_SHOWN = 6
_NEGLIGIBLE_IMAGINARY_PART = 1e-12
_LEAST_GAP = 1e-12
_NEAR_ONE = 1e-3  # An eigenvalue this close to 1 is found again with no subtraction.
_SIX_DIGITS = 1e6  # times its error: a gap that needs no more work
_FOUR_DIGITS = 1e4  # a gap that is still worth reporting
_LEAST_INVERSE_EIGENVALUE = 100  # The smaller ones belong to eigenvalues of P that are far from 1.


def eigenvalues(chain: ChainStructure, count: int) -> Array:
    """The `count` eigenvalues of largest modulus."""
    spectrum = leading_spectrum(chain.matrix, chain.classes, chain.in_balance, count)
    return _trusted_values(spectrum, least=count, most=count)


def _trusted_values(spectrum: Spectrum, least: int, most: int) -> Array:
    """As many of the first `most` eigenvalues as are right; an error if that is under `least`."""
    trusted = spectrum.trusted(most)
    if trusted < min(least, len(spectrum.values)):
        raise CannotSolve(
            f"eigenvalue {trusted + 1:,} of this chain, by modulus, is too sensitive to rounding to be found to six "
            "decimals"
        )
    values = spectrum.values[:trusted]
    if np.count_nonzero(np.abs(values.imag) > _NEGLIGIBLE_IMAGINARY_PART):
        return values
    return values.real


def measure(process: SymbolProcess, limit: Floats, distance: float) -> Mixing:
    """The eigenvalues, gap and mixing time of a chain whose every start leads to `limit`, over its states."""
    if not 1e-9 <= distance < 1:
        raise InputError(f"distance is {distance!r}; it must be from 1e-9 to under 1")
    chain = process.structure
    is_small = chain.size <= MOST_DENSE_STATES
    count = _EIGENVALUES_SHOWN if is_small else 2
    spectrum = leading_spectrum(chain.matrix, chain.classes, chain.in_balance, count)
    values = _trusted_values(spectrum, least=2, most=count)
    steps = _mixing_time(process, limit, distance) if is_small else None
    return Mixing(values, _spectral_gap(chain, spectrum, limit), steps, distance)


def _mixing_time(process: SymbolProcess, limit: Floats, distance: float) -> int | None:
    """The steps until the distribution of the symbol is near its limit from every state.

    Once that is so it stays so, as each row of the next power is a mixture of the rows of this one.
    """

    def is_near_limit(power: Floats) -> bool:
        total_variations = np.abs(process.by_symbol(power - limit)).sum(axis=1) / 2
        return bool(total_variations.max() <= distance)

    return first_power_that(is_near_limit, as_dense(process.structure.matrix))


def _spectral_gap(chain: ChainStructure, spectrum: Spectrum, limit: Floats) -> float | None:
    """1 - |second eigenvalue|; None if it is too small to be known."""
    if chain.size == 1:
        return 1.0
    second = spectrum.values[1]
    error = spectrum.errors[1]
    gap = 1 - float(abs(second))
    if gap > _SIX_DIGITS * error:
        return gap
    if abs(1 - second) < _NEAR_ONE and chain.size <= MOST_DENSE_STATES:
        gap = _gap_from_group_inverse(chain, limit)
        return gap if gap > _LEAST_GAP else None
    return gap if gap > _FOUR_DIGITS * error else None


def _gap_from_group_inverse(chain: ChainStructure, limit: Floats) -> float:
    """The gap of a chain that mixes very slowly, with no subtraction from 1.

    With N the expected visits before the likeliest state is reached, (I - 1 pi) N (I - 1 pi) is the group inverse of
    I - P. Its large eigenvalues are 1 / mu, for 1 - mu the eigenvalues of P that are near 1.
    """
    others = np.arange(chain.size) != limit.argmax()
    visits = np.zeros((chain.size, chain.size))
    visits[np.ix_(others, others)] = solve_within(as_dense(chain.matrix), others, np.eye(chain.size - 1))
    centring = np.eye(chain.size) - limit
    inverses = np.linalg.eigvals(centring @ visits @ centring)
    mu = 1 / inverses[np.abs(inverses) > _LEAST_INVERSE_EIGENVALUE]
    # This is 1 - |1 - mu|, multiplied above and below by 1 + |1 - mu|.
    gaps = (2 * mu.real - np.abs(mu) ** 2) / (1 + np.abs(1 - mu))
    return float(gaps.min())


def first_positive_power(process: SymbolProcess) -> int | None:
    """The least n at which an ergodic chain can show every symbol from every state.

    It multiplies only the pattern of non-zeros, where nothing can underflow.
    """
    if process.structure.size > MOST_DENSE_STATES:
        raise TooLarge(f"the first positive power is found for up to {MOST_DENSE_STATES:,} states")

    def is_positive(pattern: Floats) -> bool:
        return bool(process.by_symbol(pattern).all())

    def pattern_product(first: Floats, second: Floats) -> Floats:
        return np.minimum(product(first, second), 1)

    return first_power_that(is_positive, np.sign(as_dense(process.structure.matrix)), pattern_product)
