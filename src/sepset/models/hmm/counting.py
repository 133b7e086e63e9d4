"""Learning from steps whose states are known: count, and divide."""

from collections.abc import Callable

from sepset.models.hmm import tables
from sepset.models.hmm.emissions.base import Emission, FitSettings
from sepset.models.hmm.observations import Sums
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
