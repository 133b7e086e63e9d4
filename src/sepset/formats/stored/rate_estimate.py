"""The stored form of what a fitted chain in continuous time keeps beside its rates."""

import math
from collections.abc import Sequence

import numpy as np

from sepset.core import names
from sepset.core.arrays import Floats
from sepset.core.errors import InputError
from sepset.core.gaps import check_unit
from sepset.core.names import Name
from sepset.engines.rates.pattern import RatePattern
from sepset.formats.stored.common import Matrix, Record, read_numbers
from sepset.models.continuous.fitting.covariates import Covariate
from sepset.models.continuous.fitting.estimate import Estimate

_LARGEST = 1e150  # whose square is finite


class CovariateRecord(Record, kw_only=True):
    """A covariate, with a row of log hazard ratios for each of its terms and a column for each rate."""

    name: Name
    baseline: Name | float
    levels: list[Name] = []
    scale: float = 1.0
    effects: Matrix
    acts: list[bool]  # for each of the pattern's pairs


class EstimateRecord(Record, kw_only=True):
    """The fields of an `Estimate`."""

    pattern: list[tuple[Name, Name]]  # row by row, in the order of the states
    exact: list[Name] = []
    unit: str | None = None
    usual_gap: float
    largest_error: float
    error_factor: Matrix
    covariates: list[CovariateRecord] = []


def write_estimate(estimate: Estimate | None, states: Sequence[Name]) -> EstimateRecord | None:
    """A chain's estimate as its record, if it has one."""
    if estimate is None:
        return None
    covariates = []
    first = 0
    for covariate in estimate.covariates:
        stop = first + len(covariate.terms)
        record = CovariateRecord(
            name=covariate.name,
            baseline=covariate.baseline,
            levels=list(covariate.levels),
            scale=covariate.scale,
            effects=estimate.effects[first:stop].tolist(),
            acts=estimate.acts[first].tolist(),
        )
        covariates.append(record)
        first = stop
    pattern = estimate.pattern
    return EstimateRecord(
        pattern=[(states[source], states[target]) for source, target in np.argwhere(pattern.allowed)],
        exact=[states[state] for state in np.flatnonzero(pattern.exact).tolist()],
        unit=estimate.unit,
        usual_gap=estimate.usual_gap,
        largest_error=estimate.largest_error,
        error_factor=estimate.error_factor.tolist(),
        covariates=covariates,
    )


def read_estimate(record: EstimateRecord | None, states: Sequence[Name] | None) -> Estimate | None:
    """The estimate in a record, if there is one."""
    if record is None:
        return None
    if states is None:
        raise InputError("a chain with an estimate must list its states")
    pattern = _read_pattern(record, states)
    names.check_names([covariate.name for covariate in record.covariates], len(record.covariates), "covariate")
    covariates = tuple(map(_read_covariate, record.covariates))
    effects = [np.empty((0, pattern.size))]
    acts = []
    for covariate, stored in zip(covariates, record.covariates, strict=True):
        effects.append(_read_table(stored.effects, len(covariate.terms), f"the effects of {covariate.name!r}"))
        if effects[-1].shape[1] != pattern.size or len(stored.acts) != pattern.size:
            raise InputError(f"the effects and acts of {covariate.name!r} need an entry for each pair of the pattern")
        acts += [stored.acts] * len(covariate.terms)
    return Estimate(
        pattern,
        check_unit(record.unit),
        covariates,
        effects=np.vstack(effects),
        acts=np.array(acts, bool).reshape(-1, pattern.size),
        error_factor=_read_table(record.error_factor, (1 + len(acts)) * pattern.size, "error_factor"),
        largest_error=_positive(record.largest_error, "largest_error"),
        usual_gap=_positive(record.usual_gap, "usual_gap"),
    )


def _read_pattern(record: EstimateRecord, states: Sequence[Name]) -> RatePattern:
    index = names.name_index(states)
    pairs = [tuple(names.position(state, index, states, "state") for state in pair) for pair in record.pattern]
    if not pairs or pairs != sorted(set(pairs)) or any(source == target for source, target in pairs):
        raise InputError("the estimate's pattern must list pairs of different states, once each, in the states' order")
    exact = np.zeros(len(states), bool)
    exact[[names.position(state, index, states, "exact state") for state in record.exact]] = True
    sources, targets = np.array(pairs, np.int64).T.copy()
    return RatePattern(sources, targets, exact)


def _read_covariate(record: CovariateRecord) -> Covariate:
    levels = names.check_names(record.levels, len(record.levels), "level")
    if len(levels) == 1:
        raise InputError(f"the covariate {record.name!r} has one level; a category needs two or more")
    scale = _positive(record.scale, f"the scale of {record.name!r}")
    baseline = Covariate(record.name, 0.0, levels).checked_value(record.baseline)
    return Covariate(record.name, baseline, levels, scale)


def _read_table(values: Matrix, height: int, what: str) -> Floats:
    table = read_numbers(values, what)
    if table.ndim != 2 or len(table) != height or not (np.abs(table) <= _LARGEST).all():
        raise InputError(f"{what} must be {names.counted(height, 'row')} of finite numbers, within ±{_LARGEST:g}")
    return table


def _positive(value: float, what: str) -> float:
    if not 0 < value < math.inf:
        raise InputError(f"{what} is {value}; it must be a positive number")
    return value
