"""Standard errors, from the curvature of the log-likelihood in the working parameters.

The Hessian is found by differences, in about P^2 passes over the data for P parameters. Each step is sized to the
parameter's own standard error, so units do not matter. An interval is made on the working scale, and stays in range.
"""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import combinations
from statistics import NormalDist
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from sepset.core.arrays import Bools, Floats
from sepset.core.errors import InputError, TooLarge
from sepset.core.frames import make_frame
from sepset.models.hmm.observations import Observations
from sepset.models.hmm.parameters import Chart
from sepset.models.shown import Shown

if TYPE_CHECKING:
    from sepset.models.hmm.model import HMM

MOST_PARAMETERS = 400
_DROP = 0.005  # in log-likelihood, over one step: a tenth of a standard error


class Interval(NamedTuple):
    parameter: str  # such as "means"
    state: Any
    of: str  # the column, symbol, next state or covariate
    estimate: float
    error: float  # NaN, as are the ends, unless `status` is empty
    low: float
    high: float
    status: str  # "", "boundary", "fixed" or "not identified"


@dataclass(frozen=True)
class Intervals(Shown):
    """A parameter on a boundary has no standard error, and the others' are with it held there."""

    kind = "hmm"

    level: float
    rows: tuple[Interval, ...] = field(repr=False)

    def __getitem__(self, parameter: str) -> list[Interval]:
        return [row for row in self.rows if row.parameter == parameter]

    def to_frame(self, kind: str = "polars") -> Any:
        columns = zip(Interval._fields, zip(*self.rows, strict=True), strict=True)
        return make_frame({name: np.array(cells, object if name == "state" else None) for name, cells in columns}, kind)


def _step_size(height: Callable[[Floats], float], axis: Floats, step: float, most: float) -> float:
    """A step along `axis` over which the height falls by about _DROP; 0 if it is flat or rises."""
    for _ in range(40):
        drop = -(height(step * axis) + height(-step * axis)) / 2
        if _DROP / 3 < drop < 3 * _DROP:
            return step
        if drop < _DROP and step >= most:
            return 0.0
        step = min(step * (float(np.clip(np.sqrt(_DROP / drop), 0.03, 30)) if drop > 0 else 30), most)
    return 0.0


def _covariance(height: Callable[[Floats], float], moves: Floats) -> tuple[Floats, Floats]:
    """In units of `moves`, one a row. And the directions, as columns, along which there is no peak."""
    hessian = np.diag([-height(move) - height(-move) for move in moves]).reshape(len(moves), len(moves))
    for i, j in combinations(range(len(moves)), 2):
        both = -height(moves[i] + moves[j]) - height(-moves[i] - moves[j])
        hessian[i, j] = hessian[j, i] = (both - hessian[i, i] - hessian[j, j]) / 2
    values, vectors = np.linalg.eigh(np.nan_to_num(hessian, posinf=0))
    peaked = values > 1e-5 * _DROP
    return vectors[:, peaked] / values[peaked] @ vectors[:, peaked].T, vectors[:, ~peaked]


def intervals(model: "HMM", observed: Observations, level: float, frozen: Collection[str]) -> Intervals:
    if not 0 < level < 1:
        raise InputError(f"level is {level!r}; it must be between 0 and 1, such as 0.95")
    if not model.emissions.estimates():
        raise InputError(f"{type(model.emissions).__name__} has no `estimates` method, which intervals need")
    chart = Chart(model.parameters, frozen)
    if chart.size > MOST_PARAMETERS:
        raise TooLarge(f"the model has {chart.size:,} parameters, and intervals are found for up to {MOST_PARAMETERS}")
    observed.keep_blocks()
    centre, axes, logged = chart.pack(chart.centre), np.eye(chart.size), chart.logged()
    top = observed.log_likelihood(chart.unpack(centre))

    def height(move: Floats) -> float:
        try:
            return observed.log_likelihood(chart.unpack(centre + move)) - top
        except InputError:
            return -np.inf

    def flat(move: Floats) -> Floats:
        return np.concatenate([np.zeros(0), *(each.reshape(-1) for each in chart.natural(centre + move).values())])

    # On a boundary, the parameter can go all the way there at no cost.
    edge = np.array(
        [own and max(height(8 * axis), height(-8 * axis)) > -0.01 for own, axis in zip(logged, axes, strict=True)], bool
    )
    starts = np.where(logged, 0.01, 1e-3 * np.abs(centre) + 1e-3 * (centre == 0))
    steps = np.array(
        [
            0.0 if edge[i] else _step_size(height, axes[i], starts[i], 2.0 if logged[i] else starts[i] * 1e12)
            for i in range(chart.size)
        ]
    )
    moves, estimates = (axes * steps)[steps > 0], flat(0 * centre)
    covariance, ridges = _covariance(height, moves)
    slopes = np.array([(flat(move / 100) - flat(-move / 100)) * 50 for move in moves]).reshape(-1, len(estimates))
    errors = np.sqrt(np.einsum("ip,ij,jp->p", slopes, covariance, slopes).clip(0))
    lost = np.linalg.norm(ridges.T @ slopes, axis=0) > 0.05 * np.linalg.norm(slopes, axis=0)
    status = np.where(errors > 0, "", "fixed").astype(object)
    status[(errors == 0) & _moved(flat, axes[edge] * 30, estimates)] = "boundary"
    status[_own_entries(chart)[edge]] = "boundary"
    status[_own_entries(chart)[~edge & (steps == 0)]] = status[lost] = "not identified"
    return Intervals(
        level, tuple(_rows(model, chart, estimates, errors, status, NormalDist().inv_cdf(0.5 + level / 2)))
    )


def _moved(flat: Callable[[Floats], Floats], moves: Floats, estimates: Floats) -> Bools:
    changed = np.array([flat(move) != estimates for move in moves], bool).reshape(-1, len(estimates))
    return np.asarray(changed.any(axis=0))


def _own_entries(chart: Chart) -> Any:
    """Where each working parameter's own entry is, among all the natural ones."""
    return np.flatnonzero(np.concatenate([np.zeros(0, bool), *(free.reshape(-1) for free in chart.free.values())]))


def _rows(model: "HMM", chart: Chart, estimates: Floats, errors: Floats, status: Any, z: float) -> Iterator[Interval]:
    at = 0
    for name, (values, link) in chart.parts.items():
        for index in np.ndindex(values.shape):
            value, error, note, at = float(values[index]), float(errors[at]), status[at], at + 1
            if (link == "covariance" and index[-1] > index[-2]) or (name == "effects" and not chart.free[name][index]):
                continue
            if note == "fixed" and link in ("simplex", "probability", "positive") and value in (0, 1):
                note = "boundary"
            ends: Any = np.full(2, np.nan) if note else np.array([-z, z]) * error
            with np.errstate(over="ignore", divide="ignore", invalid="ignore"):
                if link == "positive" or (link == "covariance" and index[-1] == index[-2]):
                    ends = value * np.exp(ends / value)
                elif link in ("simplex", "probability"):
                    ends = value / (value + (1 - value) * np.exp(-ends / (value * (1 - value))))
                else:
                    ends = value + ends
            yield Interval(
                name.rpartition(".")[2],
                *_place(model, name, index),
                value,
                np.nan if note else error,
                float(ends[0]),
                float(ends[1]),
                note,
            )


def _place(model: "HMM", name: str, index: Sequence[int]) -> tuple[Any, str]:
    """The state of one entry of a parameter, and whatever else tells it from the others."""
    if name in ("initial", "transitions", "effects"):
        more = (
            f", by {model.covariates[model.effects.covariates[index[2]]]}"
            if model.effects and name == "effects"
            else ""
        )
        return model.states[index[0]], f"to {model.states[index[1]]}{more}" if len(index) > 1 else ""
    part: Any = model.emissions
    *path, own = name.split(".")
    columns: Sequence[Any] = model.columns
    for number in map(int, path):
        part, columns = part.parts[number], [columns[d] for d in part.columns[number]]
    shared = not index or (own == "covariances" and len(index) == 2)
    state, rest = (None, list(index)) if shared else (model.states[index[0]], list(index[1:]))
    words = [f"component {rest.pop(0)}"] if hasattr(part, "weights") and not shared else []
    if own == "table":
        return state, f"{columns[0]}={part.symbols[rest[0]]}"
    if own == "slopes":
        return state, f"{columns[0]}, by {input_names(model, part)[rest[0]]}"
    return state, ", ".join([*(str(columns[d]) for d in rest or [0] * (len(columns) == 1)), *words])


def input_names(model: "HMM", regression: Any) -> list[str]:
    return [
        *(str(model.covariates[c]) for c in regression.covariates),
        *(f"lag {n + 1}" for n in range(regression.lags)),
    ]
