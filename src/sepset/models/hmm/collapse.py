"""States that owe their likelihood to a few values, and not to a regime.

An emission knows when a variance has reached its floor. A state can also stop just short of that: on a repeated value
and its nearest neighbours, or on a handful of steps that happen to lie close together.
"""

import numpy as np

from sepset.core.arrays import Bools
from sepset.distributions.base import FitSettings
from sepset.models.hmm.observations import Observations
from sepset.models.hmm.parameters import Parameters

_NARROW = 1 / 400  # of the variance of the state in the middle
_FEW_STEPS = 6


def collapsed_states(data: Observations, fitted: Parameters, settings: FitSettings) -> list[tuple[int, int | None]]:
    """Each (state, column) that has collapsed, or nearly; the column is None for a combination of columns."""
    if at_the_floor := fitted.emissions.collapsed(settings):
        return at_the_floor
    narrow = _narrow_states(fitted)
    if not narrow:
        return []
    path, _ = data.trellis(fitted).best_path()
    found: list[tuple[int, int | None]] = []
    for state, column in narrow:
        values = data.x[path == state, column]
        values = values[~np.isnan(values)]
        repeats = np.unique(values, return_counts=True)[1]
        if len(values) < _FEW_STEPS or 2 * repeats.max() > len(values):
            found.append((state, column))
    return found


def _narrow_states(fitted: Parameters) -> list[tuple[int, int]]:
    narrow = []
    for part, columns in fitted.emissions.leaves(range(fitted.emissions.n_columns)):
        moments = part.moments()
        if moments is not None and moments.free_spread:
            typical = np.quantile(moments.variances, 0.5, axis=0, method="higher")
            narrow += [(state, columns[d]) for state, d in np.argwhere(moments.variances < _NARROW * typical).tolist()]
    return narrow


def cells_collapsed_on(data: Observations, fitted: Parameters, collapsed: list[tuple[int, int | None]]) -> Bools:
    """The cells that hold the value of a collapsed state's likeliest step."""
    cells = np.zeros(data.x.shape, bool)
    scores = data.scores(fitted)
    for state, column in collapsed:
        if column is not None:
            values = data.x[:, column]
            likeliest = np.where(np.isnan(values), -np.inf, scores[:, state]).argmax()
            cells[:, column] |= values == values[likeliest]
    return cells
