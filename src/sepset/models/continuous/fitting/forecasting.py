"""What a fitted chain adds to a forecast: a subject's own covariates, and intervals."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from sepset.core import names
from sepset.core.arrays import Floats
from sepset.core.errors import InputError
from sepset.core.gaps import gaps_of
from sepset.core.names import Name
from sepset.core.sequences import Sequences
from sepset.core.shards import SequenceShard
from sepset.engines.rates.likelihood import interval_matrices
from sepset.models.continuous.fitting.covariates import column_of
from sepset.models.continuous.fitting.estimate import NOT_IDENTIFIED, Estimate
from sepset.models.continuous.fitting.intervals import forecast_ends
from sepset.models.continuous.fitting.scoring import Regression
from sepset.models.continuous.fitting.visits import UNKNOWN, check_changes, read_visits
from sepset.models.continuous.results import ContinuousForecast


def subject_now(data: Sequences, regression: Regression) -> Floats:
    """The distribution at one subject's last row. Over blank rows it is carried on, under each row's covariates."""
    visits = read_visits(SequenceShard(data), regression.layout)
    check_changes(visits, regression.pattern)
    known = np.flatnonzero(visits.codes != UNKNOWN)
    if not len(known):
        raise InputError("no state of this subject is known, so there is none to go on from; give a start instead")
    last = int(known[-1])
    terms = visits.design[last:-1]
    if np.isnan(terms).any():
        raise InputError(f"{data.place(last)}: a covariate is blank, and no earlier row gives it")

    pattern = replace(regression.pattern, exact=np.zeros(regression.pattern.states, bool))
    gaps = gaps_of(data, regression.layout.unit)[last + 1 :]
    now: Floats = np.eye(pattern.states)[visits.codes[last]]
    for matrix in interval_matrices(pattern, regression.coefficients, gaps, terms):
        now = now @ matrix
    return now


def last_values(data: Sequences, covariates: Sequence[Name], given: Mapping[Name, object]) -> dict[Name, object]:
    """The last value that one subject has of each covariate, but for those that are `given`."""
    values = dict(given)
    spellings = {str(name).casefold() for name in given}
    for name in covariates:
        if str(name).casefold() in spellings:
            continue
        known = [value for value in column_of(data, name).tolist() if not names.is_missing(value)]
        if not known:
            raise InputError(f"the covariate {name!r} is blank in all of the subject's rows; give its value")
        values[name] = known[-1]
    return values


def with_intervals(
    forecast: ContinuousForecast, estimate: Estimate, rates: Floats, level: float, given: Mapping[Name, object]
) -> ContinuousForecast:
    """The forecast with the ends of its intervals. A note names the covariates that were not `given`."""
    low, high = forecast_ends(estimate, rates, forecast.now, forecast.times, level)
    spellings = {str(name).casefold() for name in given}
    assumed = {name: value for name, value in estimate.baseline.items() if str(name).casefold() not in spellings}
    notes = list(forecast.notes)
    if assumed:
        notes.append(f"the forecast is for {values_in_words(assumed)}, as no other value was given")
    if NOT_IDENTIFIED in estimate.rate_statuses(rates):
        notes.append("some rates are not identified, so trust a probability only as far as its interval")
    return replace(forecast, low=low, high=high, level=level, unit=estimate.unit, notes=tuple(notes))


def values_in_words(values: Mapping[Name, float | Name]) -> str:
    """Values of covariates, as in "age=60, sex=F"."""
    return ", ".join(
        f"{name}={value:.12g}" if isinstance(value, float) else f"{name}={value}" for name, value in values.items()
    )
