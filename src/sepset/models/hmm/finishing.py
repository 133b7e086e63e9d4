"""From the peak that EM reached to a model that is fit for use.

EM shrinks a probability that the data does not support by a constant factor an iteration, so it stops at some 1e-10
or 1e-75 and never at 0. Such a residue says only how long EM ran, yet it would decide mean stays and the stationary
distribution. And the likeliest initial distribution of one series is certain, which no other series could overturn.
"""

from dataclasses import replace

import numpy as np

from sepset.core.arrays import Bools, Floats
from sepset.distributions.base import FitSettings
from sepset.distributions.categorical import Categorical
from sepset.models.hmm.baum_welch import Run
from sepset.models.hmm.parameters import Parameters, is_frozen
from sepset.models.hmm.training import Observed

NEGLIGIBLE = 1e-4  # an expected count, over all the data
# EM leaves more behind where it crawls. Counts under the first of these limits that costs no likelihood are cleared.
_LIMITS = (0.1, 0.01, NEGLIGIBLE, 1e-9)
_ROUNDING = 1e-11  # of the log-likelihood


def without_residue(run: Run, data: Observed, settings: FitSettings) -> Run:
    """The run with 0 for each learned probability whose expected count is negligible."""
    if not run.converged or settings.smoothing or run.occupancy is None or run.departures is None:
        return run
    before = run.parameters
    pairs = before.transitions * run.departures[:, None]
    if before.effects is not None:
        pairs = data.expect(before).pairs  # A transition may be rare at the covariates' centre, and common elsewhere.

    sequences = int(np.count_nonzero(data.lengths))
    for negligible in _LIMITS:
        changes = _cleared_tables(before, pairs, run.occupancy, sequences, negligible)
        changes = {name: table for name, table in changes.items() if not is_frozen(name, settings.frozen)}
        if not changes:
            break
        after = before.replaced(changes)
        log_likelihood = data.log_likelihood(after)
        if log_likelihood >= run.log_likelihood - _ROUNDING * max(abs(run.log_likelihood), data.filled_steps):
            return replace(run, parameters=after, log_likelihood=log_likelihood)
    return run


def _cleared_tables(
    parameters: Parameters, pairs: Floats, occupancy: Floats, sequences: int, negligible: float
) -> dict[str, Floats]:
    """Those that change, by name."""
    tables = {"transitions": _cleared(parameters.transitions, pairs, negligible)}
    allowed = tables["transitions"] > 0
    if not parameters.stationary:
        tables["initial"] = _cleared(parameters.initial, parameters.initial * sequences, negligible)
    elif not _reachable(allowed).all():
        return {}  # The first state needs the one stationary distribution that the residue gives.

    emissions = parameters.emissions
    if type(emissions) is Categorical:
        table = _cleared(emissions.table, emissions.table * occupancy[:, None], negligible)
        # Zeros here and in the transitions could combine to rule out a pair of symbols that is merely new.
        if (_leads_to(allowed, table > 0) == _leads_to(_reachable(allowed), table > 0)).all():
            tables["table"] = table
    old = parameters.estimates()
    return {name: table for name, table in tables.items() if np.count_nonzero(table) < np.count_nonzero(old[name][0])}


def _cleared(table: Floats, counts: Floats, negligible: float) -> Floats:
    """A row with no count to speak of was not learned, and stays as it is."""
    learned = counts.sum(axis=-1, keepdims=True) >= 0.5
    largest = counts == counts.max(axis=-1, keepdims=True)
    kept = np.where(learned & ~largest & (counts < negligible), 0.0, table)
    return np.asarray(kept / kept.sum(axis=-1, keepdims=True))


def _leads_to(first: Bools, second: Bools) -> Bools:
    return np.asarray(first.astype(float) @ second > 0)


def _reachable(allowed: Bools) -> Bools:
    """Whether one state leads to another in one step or more."""
    while not ((wider := allowed | _leads_to(allowed, allowed)) == allowed).all():
        allowed = wider
    return allowed


def with_blended_initial(run: Run, blank: Parameters, sequences: int) -> Parameters:
    """The parameters, as if one more sequence had started where the chain spends its time. A pattern's zeros stay."""
    occupancy = np.ones(len(blank.initial)) if run.occupancy is None else run.occupancy  # None after no iteration
    imagined = occupancy * (blank.initial > 0)
    if not imagined.any():
        return run.parameters
    counts = sequences * run.parameters.initial + imagined / imagined.sum()
    return run.parameters._replace(initial=counts / counts.sum())
