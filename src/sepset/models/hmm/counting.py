"""Learning from steps whose states are known: count, and divide."""

from collections.abc import Callable
from dataclasses import replace

from sepset.core.arrays import Ints
from sepset.distributions import tables
from sepset.distributions.base import Emission, FitSettings
from sepset.models.hmm.observations import Observations, Sums
from sepset.models.hmm.parameters import Parameters


def count(tally: Callable[[Emission], Sums], blank: Parameters, settings: FitSettings) -> tuple[Parameters, Sums]:
    """The likeliest parameters given each step's state. A row with no counts stays as in `blank`, as do its zeros."""
    emissions = blank.emissions
    # Moments are taken about the current means, so a second pass wins back what a far state lost to rounding.
    for _ in range(2):
        emissions = emissions.reestimate((sums := tally(emissions)).statistics, settings)
    initial, transitions = (
        tables.from_counts(counts * (even > 0), even, settings.smoothing)
        for counts, even in zip((sums.first, sums.pairs), blank[:2], strict=True)
    )
    return blank._replace(initial=initial, emissions=emissions).replaced({"transitions": transitions}), sums


def start_from_states(data: Observations, states: Ints, blank: Parameters, settings: FitSettings) -> Parameters:
    """A start for EM, from a guess at each step's state."""
    counted, _ = count(data.pinned(states).tally, blank, replace(settings, smoothing=0.0))
    return loosened(counted, blank, 0.1)


def loosened(parameters: Parameters, blank: Parameters, share: float) -> Parameters:
    """With no probability at 0 but those of `blank`, which gives `share` of each transition."""
    initial = 0.1 * parameters.initial + 0.9 * blank.initial
    transitions = (1 - share) * parameters.transitions + share * blank.transitions
    loose = parameters._replace(initial=initial, emissions=parameters.emissions.loosened())
    return loose.replaced({"transitions": transitions})
