"""The distribution of the steps to come.

That of the state is the last filtered one, moved on by the transitions. A column's is then a mixture, whose quantiles
are found by bisection. Where a mean depends on earlier values, it is a mixture over simulated paths too.
"""

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from sepset.core import checks
from sepset.core.arrays import Array, Floats
from sepset.core.errors import InputError
from sepset.core.future import Future, dated_frame
from sepset.core.names import Name
from sepset.core.sequences import SequenceData, Sequences, spacing_notes
from sepset.distributions.marginal import Marginal
from sepset.models.forecasts import Forecasts
from sepset.models.hmm.levels import LevelForecast, Levels, level_forecasts, scale_notes
from sepset.models.hmm.narrowing import narrowed
from sepset.models.hmm.observations import as_columns, as_covariates
from sepset.models.hmm.query import Query
from sepset.models.hmm.simulation import given_covariates, next_lags
from sepset.models.hmm.transitions.dense import Transitions, by_state
from sepset.models.shown import Shown

if TYPE_CHECKING:
    from sepset.models.hmm.model import HMM

_SIMULATED_PATHS = 4000
_BISECTIONS = 60
_BISECTIONS_IF_SIMULATED = 24  # More would only resolve the noise of the simulation.


class _StepMixture(NamedTuple):
    """The distribution of one future step. Without simulation, there is one path."""

    weights: Floats  # (paths, K)
    marginals: list[Marginal]  # for each column, its distribution on each path and in each state


@dataclass(frozen=True, eq=False)
class Forecast(Shown):
    """Row t of each array is t + 1 steps ahead. `exact` is False where paths were simulated.

    If the model has a transform, `means` and `interval` are of the changes, and `levels` gives the levels.
    """

    kind = "hmm"

    probabilities: Floats  # (steps, K)
    means: dict[Name, Floats]  # of each column of numbers
    symbols: dict[Name, dict[Name, Floats]]  # each symbol's probability, for the other columns
    level: float
    exact: bool
    model: "HMM" = field(repr=False)
    data: Sequences = field(repr=False)
    _mixtures: list[_StepMixture] = field(repr=False)
    notes: tuple[str, ...] = ()  # what it assumes, such as that a step is a row
    future: Future | None = field(default=None, repr=False)
    _levels: dict[Name, LevelForecast] = field(default_factory=dict, repr=False)

    @property
    def times(self) -> Array | None:
        """The date or number of each step, on the data's own clock; None unless the data's times are evenly spaced."""
        return None if self.future is None else self.future.times

    @property
    def states(self) -> tuple[Name, ...]:
        """The names of the columns of `probabilities`."""
        return self.model.states

    def interval(self, column: Name | None = None, level: float | None = None) -> Floats:
        """(steps, 2): the ends that leave out equal tails. For an angle they go round from low to high."""
        if column is None:
            column = next(iter(self.means), None)
        if level is None:
            level = self.level
        if column is None or column not in self.means or not 0 < level < 1:
            raise InputError(f"an interval takes a level between 0 and 1, and a column of numbers: {list(self.means)}")
        position = self.model.columns.index(column)
        shares = 0.5 - level / 2, 0.5 + level / 2

        first = self._mixtures[0].marginals[position]
        is_angle = first.origin is not None
        if self.exact and not self.model.emissions.n_covariates and not is_angle:
            # Only the weights change from step to step, so all are solved at once.
            emissions, weights = narrowed(self.model.emissions, self.probabilities)
            if emissions is not self.model.emissions:
                first = emissions.marginals(np.zeros((1, emissions.width)))[position]
            return np.column_stack([_quantiles(first, weights, share, pooled=False) for share in shares])

        ends = []
        for (weights, marginals), mean in zip(self._mixtures, self.means[column], strict=True):
            marginal = marginals[position]
            if is_angle:  # The circle is cut opposite the mean.
                marginal = replace(marginal, origin=mean - np.pi)
            ends.append([_quantiles(marginal, weights, share, pooled=True)[0] for share in shares])
        return np.array(ends)

    @property
    def level_columns(self) -> list[Name]:
        """The columns that have `levels`."""
        return list(self._levels)

    def levels(self, column: Name | None = None, level: float | None = None) -> Levels:
        """The median and the interval of a column's level at each step, for a model of its changes."""
        if not self._levels:
            raise InputError("levels need a model with a transform, and data with a level to go on from")
        if column is None:
            column = self.level_columns[0]
        if level is None:
            level = self.level
        if column not in self.level_columns or not 0 < level < 1:
            raise InputError(f"levels take a level between 0 and 1, and one of the columns {self.level_columns}")
        return self._levels[column].of_column(self.model.columns.index(column), level)

    def to_frame(self, kind: str = "polars") -> Any:
        """One row for each step ahead, with its date if the data's times are evenly spaced."""
        return dated_frame(self.future, {"step": np.arange(1, len(self.probabilities) + 1)} | self.columns(), kind)

    def columns(self) -> dict[str, Any]:
        """The probabilities of the states, and then what is forecast of each column, by their titles in a table."""
        columns: dict[str, Any] = {}
        for state, probabilities in zip(self.states, self.probabilities.T, strict=True):
            columns[f"p_{state}"] = probabilities
        for name, means in self.means.items():
            ends = self.interval(name)
            title = self.model.modelled_title(name)
            columns[f"{title}_mean"] = means
            columns[f"{title}_low"] = ends[:, 0]
            columns[f"{title}_high"] = ends[:, 1]
            if name in self.level_columns:
                for measure, values in self.levels(name)._asdict().items():
                    columns[f"{name}_level_{measure}"] = values
        for name, by_symbol in self.symbols.items():
            for symbol, probabilities in by_symbol.items():
                columns[f"p_{name}_{symbol}"] = probabilities
        return columns


class HMMForecasts(Forecasts):
    """The `Forecast` of each of several sequences."""

    @property
    def exact(self) -> bool:
        """Whether no paths were simulated."""
        return bool(self.by_sequence[0].exact)

    @property
    def means(self) -> dict[Name, Sequences]:
        """For each column of numbers, each sequence's (steps,)."""
        return {name: self._joined(one.means[name] for one in self.by_sequence) for name in self.by_sequence[0].means}

    @property
    def symbols(self) -> dict[Name, dict[Name, Sequences]]:
        """For each other column, and each of its symbols, each sequence's (steps,) of probabilities."""
        return {
            name: {symbol: self._joined(one.symbols[name][symbol] for one in self.by_sequence) for symbol in by_symbol}
            for name, by_symbol in self.by_sequence[0].symbols.items()
        }

    def interval(self, column: Name | None = None, level: float | None = None) -> Sequences:
        """For each sequence, (steps, 2): the ends that leave out equal tails."""
        return self._joined(one.interval(column, level) for one in self.by_sequence)

    def levels(self, column: Name | None = None, level: float | None = None) -> Levels:
        """As for one sequence, with a `Sequences` in place of each array."""
        each = [one.levels(column, level) for one in self.by_sequence]
        return Levels._make(map(self._joined, zip(*each, strict=True)))


def forecast(
    model: "HMM",
    past: Query,
    latest: Floats | None,
    steps: int,
    level: float,
    covariates: SequenceData | None,
    seed: int | None,
) -> Forecast:
    """The `steps` that follow one sequence, which may be empty. `covariates` are those of these steps.

    `latest` is the filtered distribution of the phase at the sequence's last step, if it has one.
    """
    emissions = model.emissions
    paths = _SIMULATED_PATHS if emissions.lags else 1
    chain = past.parameters.chain.over_phases
    checks.check_memory(32 * paths * len(chain.initial), f"a forecast by {paths:,} simulated paths")
    bytes_a_cell = 16 * paths * len(model.states) + 3000
    checks.check_memory(steps * emissions.n_columns * bytes_a_cell, f"a forecast of {steps:,} steps")
    notes = spacing_notes(model.source, past.data.source)
    if model.covariates and covariates is None:
        covariates = last_covariates(past, steps)
        notes += ("the covariates stay at their last values, as none were given for the steps ahead",)
    future = given_covariates(covariates, model.covariates, steps)

    probabilities = _state_distributions(chain, latest, future, len(model.states))
    if emissions.width > emissions.n_columns:
        mixtures = _mixtures_given_inputs(past, latest, future, paths, seed)
    else:  # Only the weights change.
        marginals = emissions.marginals(np.zeros((1, emissions.width)))
        mixtures = [_StepMixture(weights, marginals) for weights in probabilities[:, None]]
    means, symbols = _means_and_symbols(model, mixtures, probabilities)
    levels = level_forecasts(model, past, future, seed)
    notes += scale_notes(model, levels)
    return Forecast(
        probabilities, means, symbols, level, not emissions.lags, model, past.data, mixtures, notes, None, levels
    )


def forecast_given_states(model: "HMM", past: Query, probabilities: Floats, future: Floats, level: float) -> Forecast:
    """What a model with no lags emits at steps whose states have these distributions, and these covariates."""
    emissions = model.emissions
    x = np.zeros((len(future), 1, emissions.width))
    x[:, 0, emissions.n_columns :] = future[:, : emissions.n_covariates]
    steps = zip(probabilities[:, None], x, strict=True)
    mixtures = [_StepMixture(weights, emissions.marginals(inputs)) for weights, inputs in steps]
    means, symbols = _means_and_symbols(model, mixtures, probabilities)
    return Forecast(probabilities, means, symbols, level, True, model, past.data, mixtures)


def _means_and_symbols(
    model: "HMM", mixtures: list[_StepMixture], probabilities: Floats
) -> tuple[dict[Name, Floats], dict[Name, dict[Name, Floats]]]:
    """The mean of each column of numbers, and each symbol's probability for the others."""
    emissions = model.emissions
    symbols = {}
    for part, columns in emissions.leaves(model.columns):
        table = part.symbol_table()
        if table is not None:
            symbols[columns[0]] = dict(zip(table.symbols, (probabilities @ table.probabilities).T, strict=True))
    means = {}
    for position, name in enumerate(model.columns):
        if name not in symbols:
            means[name] = _means(mixtures, probabilities, position)
            if np.isnan(means[name]).any():
                raise InputError(f"the forecast of {name!r} needs its last {emissions.lags} values, with no blank")
    return means, symbols


def last_covariates(past: Query, steps: int) -> Floats | None:
    """Each covariate's last value, repeated; None if one has never had any."""
    latest = []
    for column in as_covariates(as_columns(past.data), past.observations.n_columns).T:
        known = column[~np.isnan(column)]
        if not len(known):
            return None
        latest.append(known[-1])
    return np.tile(latest, (steps, 1)) if latest else None


def _state_distributions(chain: Transitions, latest: Floats | None, future: Floats, states: int) -> Floats:
    """That of the state at each step ahead, given the past: (steps, K)."""
    distributions = np.empty((len(future), states))
    for t, covariates in enumerate(future):
        latest = chain.initial if latest is None else latest @ chain.matrix_at(covariates)
        distributions[t] = by_state(latest, states)
    return distributions


def _mixtures_given_inputs(
    past: Query, latest: Floats | None, future: Floats, paths: int, seed: int | None
) -> list[_StepMixture]:
    """What each step ahead emits, where that hangs on covariates or lags."""
    chain = past.parameters.chain.over_phases
    emissions = past.parameters.emissions
    modelled = emissions.n_columns
    rng = checks.generator(seed) if emissions.lags else None
    first_lag = modelled + emissions.n_covariates
    x = np.full((paths, emissions.width), np.nan)
    if len(past.observations.x):
        x[:] = past.observations.x[-1]

    weights = latest  # of the phase, given the past and each simulated path
    mixtures = []
    for covariates in future:
        weights = chain.initial if weights is None else weights @ chain.matrix_at(covariates)
        earlier = x
        x = np.zeros(x.shape)
        x[:, modelled:first_lag] = covariates[: emissions.n_covariates]
        if emissions.lags:
            x[:, first_lag:] = next_lags(emissions, earlier)
        mixtures.append(_StepMixture(by_state(np.atleast_2d(weights), emissions.n_states), emissions.marginals(x)))

        if rng is not None:
            thresholds = np.atleast_2d(weights).cumsum(axis=1)[:, :-1]
            phases = (rng.random(paths)[:, None] >= thresholds).sum(axis=1)
            states = phases * emissions.n_states // len(chain.initial)
            x[:, :modelled] = emissions.sample_given(states, x, rng)
            weights = (phases[:, None] == np.arange(len(chain.initial))).astype(float)
    return mixtures


def _means(mixtures: list[_StepMixture], probabilities: Floats, column: int) -> Floats:
    """A column's mean at each step. An angle's comes as a point in the complex plane, whose direction is taken."""
    first = mixtures[0].marginals
    if len(mixtures) > 1 and mixtures[-1].marginals is first:
        means: Array = (probabilities * first[column].means()).sum(axis=1)
    else:
        means = np.array([(weights * marginals[column].means()).sum(axis=1).mean() for weights, marginals in mixtures])
    return np.angle(means) if np.iscomplexobj(means) else means


def _quantiles(marginal: Marginal, weights: Floats, share: float, *, pooled: bool) -> Floats:
    """The least v with P(X <= v) >= `share`, for each row of `weights`; or if `pooled`, for their mean."""
    lowest, highest = marginal.span(min(share, 1 - share) / 2)
    if marginal.discrete:
        lowest -= 1  # The search keeps P(X <= low) under the share.
    count = 1 if pooled else len(weights)
    low = np.full(count, lowest)
    high = np.full(count, highest)
    is_rough = pooled and len(weights) > 1 and not marginal.discrete
    bisections = _BISECTIONS_IF_SIMULATED if is_rough else _BISECTIONS
    for _ in range(bisections):
        middle = (low + high) / 2
        if marginal.discrete:
            middle = np.ceil(middle) + 0.0  # The sum turns -0.0 into 0.0.
        above = (weights * marginal.above(middle)).sum(axis=1)
        if pooled:
            above = above.mean()
        is_enough = 1 - above >= share
        low = np.where(is_enough, low, middle)
        high = np.where(is_enough, middle, high)
    if np.any(marginal.zeros):  # Bisection only comes near a mass at exactly 0.
        return np.where(low == 0, 0.0, high)
    return high
