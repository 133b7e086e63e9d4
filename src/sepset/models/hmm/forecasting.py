"""The law of the steps to come.

The states' law is the last filtered one, moved on by the transitions. A column's is then a mixture, whose quantiles
are found by bisection. Where a mean depends on earlier values, it is a mixture over simulated paths too.
"""

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from sepset.core import checks
from sepset.core.arrays import Floats
from sepset.core.errors import InputError
from sepset.core.frames import make_frame
from sepset.core.names import Name
from sepset.core.sequences import Sequences, spacing_notes
from sepset.distributions.categorical import Categorical
from sepset.distributions.marginal import Marginal
from sepset.models.hmm.observations import Observations, as_columns, as_covariates
from sepset.models.hmm.simulation import given_covariates, shifted
from sepset.models.shown import Shown

if TYPE_CHECKING:
    from sepset.models.hmm.model import HMM

_PATHS = 4000


@dataclass(frozen=True, eq=False)
class Forecast(Shown):
    """Row t of each array is t + 1 steps ahead. `exact` is False where paths were simulated."""

    kind = "hmm"

    probabilities: Floats  # (steps, K)
    means: dict[Name, Floats]  # of each column of numbers
    symbols: dict[Name, dict[Name, Floats]]  # each symbol's probability, for the other columns
    level: float
    exact: bool
    model: "HMM" = field(repr=False)
    data: Sequences = field(repr=False)
    _mixtures: list[tuple[Floats, list[Marginal]]] = field(repr=False)  # for each step: (paths, K) weights, and laws
    notes: tuple[str, ...] = ()  # what it assumes, such as that a step is a row

    @property
    def states(self) -> tuple[Name, ...]:
        return self.model.states

    def interval(self, column: Name | None = None, level: float | None = None) -> Floats:
        """(steps, 2): the ends that leave out equal tails. For an angle they go round from low to high."""
        name, level = next(iter(self.means), None) if column is None else column, self.level if level is None else level
        if name is None or name not in self.means or not 0 < level < 1:
            raise InputError(f"an interval takes a level between 0 and 1, and a column of numbers: {list(self.means)}")
        d, shares = self.model.columns.index(name), np.array([0.5 - level / 2, 0.5 + level / 2])
        laws = [(weights, own[d]) for weights, own in self._mixtures]
        if laws[0][1].origin is not None:
            laws = [
                (weights, replace(law, origin=mean - np.pi))
                for (weights, law), mean in zip(laws, self.means[name], strict=True)
            ]
        elif self.exact and not self.model.emissions.n_covariates:  # One law serves all the steps.
            return np.column_stack([_quantiles(laws[0][1], self.probabilities, share, False) for share in shares])
        return np.array([[_quantiles(law, weights, share, True)[0] for share in shares] for weights, law in laws])

    def to_frame(self, kind: str = "polars") -> Any:
        columns: dict[str, Any] = {"step": np.arange(1, len(self.probabilities) + 1)}
        columns |= {f"p_{state}": column for state, column in zip(self.states, self.probabilities.T, strict=True)}
        for name, means in self.means.items():
            low, high = self.interval(name).T
            columns |= {f"{name}_mean": means, f"{name}_low": low, f"{name}_high": high}
        columns |= {f"p_{name}_{symbol}": each for name, own in self.symbols.items() for symbol, each in own.items()}
        return make_frame(columns, kind)


def _quantiles(law: Marginal, weights: Floats, share: float, pooled: bool) -> Floats:
    """The least v with P(X <= v) >= `share`, for each row of `weights`; or if `pooled`, for their mean."""
    ends = law.span(min(share, 1 - share) / 2)
    low, high = (np.full(1 if pooled else len(weights), end) for end in (ends[0] - law.discrete, ends[1]))
    for _ in range(60 if law.discrete or len(weights) < _PATHS else 24):
        middle = np.ceil((low + high) / 2) if law.discrete else (low + high) / 2
        beyond = (weights * law.tails(middle)[2]).sum(axis=1)
        enough = 1 - (beyond.mean() if pooled else beyond) >= share
        low, high = np.where(enough, low, middle), np.where(enough, middle, high)
    return np.where(low == 0, 0.0, high) if np.any(law.zeros) else high


def _future(model: "HMM", data: Sequences, given: Any, steps: int) -> Floats:
    """The covariates as given; else each held at its last value."""
    if given is not None or not model.covariates:
        return given_covariates(model, given, steps)
    past = as_covariates(as_columns(data), len(model.columns))
    latest = [column[~np.isnan(column)][-1:] for column in past.T]
    return given_covariates(
        model, np.tile(np.concatenate(latest), (steps, 1)) if all(map(len, latest)) else None, steps
    )


def forecast(
    model: "HMM",
    data: Sequences,
    observed: Observations,
    now: Floats | None,
    steps: int,
    level: float,
    future: Any,
    seed: int | None,
) -> Forecast:
    """`now` is the law of the last state, or None if there are no steps so far."""
    emissions, rng, size = model.emissions, checks.generator(seed), len(model.columns)
    paths = _PATHS if emissions.lags else 1
    checks.check_memory(steps * (16 * paths * len(model.states) + 3000) * size, f"a forecast of {steps:,} steps")
    covariates, x, weights = _future(model, data, future, steps), np.full((paths, emissions.width), np.nan), now
    if emissions.lags:
        x[:] = observed.x[-1] if len(observed.x) else np.nan
    laws, mixtures = np.empty((steps, len(model.states))), list[tuple[Floats, list[Marginal]]]()
    for t, row in enumerate(covariates):
        moves = model.transitions_at(row) if model.effects else model.transitions
        now, weights = (model.initial if each is None else each @ moves for each in (now, weights))
        x = np.hstack(
            [np.zeros((paths, size)), np.tile(row[: emissions.n_covariates], (paths, 1)), shifted(emissions, x)]
        )
        marginals = emissions.marginals(x) if not mixtures or emissions.width > size else mixtures[0][1]
        laws[t] = now
        mixtures.append((np.atleast_2d(weights), marginals))
        if emissions.lags:
            states = (rng.random(paths)[:, None] >= np.atleast_2d(weights).cumsum(axis=1)[:, :-1]).sum(axis=1)
            x[:, :size], weights = emissions.sample_given(states, x, rng), np.eye(len(moves))[states]
    symbols = {
        own[0]: dict(zip(part.symbols, (laws @ part.table).T, strict=True))
        for part, own in emissions.leaves(model.columns)
        if isinstance(part, Categorical)
    }
    means = {}
    for d, name in enumerate(model.columns):
        if name not in symbols:
            found = np.array([(weights * own[d].means()).sum(axis=1).mean() for weights, own in mixtures])
            means[name] = np.angle(found) if np.iscomplexobj(found) else found
            if np.isnan(found).any():
                raise InputError(f"the forecast of {name!r} needs its last {emissions.lags} values, with no blank")
    notes = spacing_notes(model.source, data.source)
    if model.covariates and future is None:
        notes += ("the covariates stay at their last values, as none were given for the steps ahead",)
    return Forecast(laws, means, symbols, level, not emissions.lags, model, data, mixtures, notes)
