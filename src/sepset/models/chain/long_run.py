"""Where a chain settles, and how fast."""

from collections.abc import Sequence

import numpy as np

from sepset.core.arrays import Array, Floats
from sepset.core.errors import InputError
from sepset.core.names import Name, listed
from sepset.engines.graphs.classes import reachable
from sepset.engines.walk import powers
from sepset.models.chain import passage
from sepset.models.chain.results import Mixing
from sepset.models.chain.structure import Structure

_AVERAGE = "pass average=True for the long-run share of time"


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


def eigenvalues(chain: Structure, count: int) -> Array:
    """A reversible P is similar to sqrt(P * P'), whose eigenvalues are far less sensitive to rounding."""
    if chain.is_reversible:
        return powers.leading_eigenvalues(chain.rows.sqrt().multiply(chain.columns.sqrt()), count, symmetric=True)
    return powers.leading_eigenvalues(chain.matrix, count, symmetric=False)


def mixing(chain: Structure, law: Floats, distance: float) -> Mixing:
    if not 1e-9 <= distance < 1:
        raise InputError(f"distance is {distance!r}; it must be from 1e-9 to under 1")
    small = chain.size <= powers.DENSE_SPECTRUM
    values = eigenvalues(chain, 6 if small else 2)
    gap = 1 - float(np.abs(values[1])) if len(values) > 1 else 1.0

    def near(power: Floats) -> bool:
        return bool(np.abs(power - law).sum(axis=1).max() / 2 <= distance)

    steps = powers.first_step(powers.as_dense(chain.matrix), near) if small else None
    return Mixing(values, gap if gap > (1e-12 if small else 1e-8) else None, steps, distance)


def first_positive_power(chain: Structure) -> int | None:
    """By products of the pattern alone, where nothing can underflow."""
    pattern = np.sign(powers.as_dense(chain.matrix))
    return powers.first_step(pattern, np.all, lambda a, b: np.minimum(a @ b, 1))
