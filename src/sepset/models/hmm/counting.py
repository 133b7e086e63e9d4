"""Learning from steps whose states are known: count, and divide."""

import numpy as np

from sepset.core.arrays import Floats, Ints
from sepset.models.hmm import tables
from sepset.models.hmm.emissions.base import FitSettings
from sepset.models.hmm.observations import Observations
from sepset.models.hmm.parameters import Parameters


def chain_counts(observed: Observations, states: Ints) -> tuple[Floats, Floats]:
    """How often each state comes first, and each pair in a row. A state of -1 is unknown, and is skipped."""
    count, layout = observed.states, observed.layout
    starts = layout.offsets[:-1][layout.lengths > 0]
    first = states[starts]
    linked = (states[:-1] >= 0) & (states[1:] >= 0)
    linked[starts[1:] - 1] = False
    pairs = np.bincount((states[:-1] * count + states[1:])[linked], minlength=count * count)
    return np.bincount(first[first >= 0], minlength=count).astype(float), pairs.reshape(count, count).astype(float)


def count(observed: Observations, states: Ints, blank: Parameters, settings: FitSettings) -> Parameters:
    """The likeliest parameters given each step's state. A row with no counts stays as in `blank`, and so do its zeros.

    Cost: O(steps K)."""
    column, emissions = states.astype(np.float64)[:, None], blank.emissions
    # Moments are taken about the current means, so a second pass wins back what a far state lost to rounding.
    for _ in range(2):
        total = np.zeros(emissions.statistics_shape())
        for index in range(len(observed.layout.blocks)):
            emissions.add_block(observed.block(index), observed.indicators(column, index).astype(float), total)
        emissions = emissions.reestimate(total, settings)
    initial, transitions = (
        tables.from_counts(counts * (even > 0), even, settings.smoothing)
        for counts, even in zip(chain_counts(observed, states), blank[:2], strict=True)
    )
    return blank._replace(initial=initial, emissions=emissions).replaced({"transitions": transitions})
