"""The emission protocol: score a block, sum its statistics, re-estimate, sample."""

import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple, Self, TypeAlias

import numpy as np

from sepset.core.arrays import Array, Floats, Ints
from sepset.core.errors import BadValue, InputError
from sepset.core.names import is_missing
from sepset.distributions.marginal import Marginal

# A state with less expected weight than this has no data to be estimated from, and keeps its parameters.
NO_WEIGHT = 1e-12
SORTED = 20_000
ANY_NUMBER = (-sys.float_info.max, sys.float_info.max)
# Where a parameter lives. A simplex sums to 1 along its last axis.
Link: TypeAlias = Literal["real", "angle", "positive", "probability", "simplex", "covariance"]


@dataclass(frozen=True)
class FitSettings:
    """What an emission may need to know while it is re-estimated."""

    resolution: Floats  # (D,): the smallest gap between two values of each column; 0 if it is constant
    frozen: frozenset[str] = frozenset()  # parameters that must not change
    smoothing: float = 0.0  # a count to add to each cell of a probability table
    reach: Floats = field(
        default_factory=lambda: np.zeros(0)
    )  # how far the transitions' covariates go from their centre

    def narrowed(self, columns: Sequence[int]) -> Self:
        return replace(self, resolution=self.resolution[list(columns)])


class Moments(NamedTuple):
    """Where each state lies in each column: (K, D) each."""

    means: Floats
    variances: Floats
    free_spread: bool = True  # False where the variance only follows from the mean


class Emission(ABC):
    """The law of one step's data, for each of K states. Instances never change.

    A new emission sets `n_states`, and `n_columns` unless it is 1, and writes the four abstract methods. In
    those, `x` is (steps, n_columns) floats. Steps that are wholly missing are left out; with several columns,
    a blank cell is NaN. The other methods have defaults that work.
    """

    n_states: int
    n_columns: int = 1
    parameters: tuple[str, ...] = ()  # the names that `freeze` can hold
    # An emission with inputs gets them in `x` after its own columns: the covariates, then those columns a step
    # before, two steps before, and so on.
    n_covariates: int = 0
    lags: int = 0
    closed_form: bool = True  # whether one `reestimate` reaches the best parameters for given weights
    plain_range: tuple[float, float] | None = None  # numbers that `encode` leaves alone, so that a stream can skip it
    locations_in_words = "their parameters, lowest first"  # what a report says that `locations` sorts by

    @abstractmethod
    def log_density(self, x: Floats) -> Floats:
        """log p(x_t | state k): (steps, K)."""

    @abstractmethod
    def statistics(self, x: Floats, weights: Floats) -> Floats:
        """An array, of one fixed shape, that sums over steps. `weights` is P(state k at step t): (steps, K)."""

    @abstractmethod
    def reestimate(self, statistics: Floats, settings: FitSettings) -> Self:
        """The emission that maximises the expected log density, given summed statistics."""

    @abstractmethod
    def sample(self, states: Ints, rng: np.random.Generator) -> Floats:
        """One draw from each of the given states: (steps, n_columns)."""

    def sample_given(self, states: Ints, x: Floats, rng: np.random.Generator) -> Floats:
        """`sample`, for an emission with inputs."""
        return self.sample(states, rng)

    @property
    def width(self) -> int:
        """The columns of `x`."""
        return self.n_columns * (1 + self.lags) + self.n_covariates

    def leaves(self, columns: Sequence[Any]) -> Iterator[tuple["Emission", list[Any]]]:
        """Each plain emission in this one, with its own of `columns`."""
        yield self, list(columns)

    # For residuals and forecasts; and for information criteria and intervals.

    def marginals(self, x: Floats) -> list[Marginal]:
        """Each column's own law."""
        raise InputError(f"{type(self).__name__} has no `marginals` method, which residuals and forecasts need")

    def estimates(self) -> dict[str, tuple[Floats, Link]]:
        """Each parameter, by the name of its argument to the constructor."""
        return {}

    def arguments(self) -> dict[str, Any]:
        return {name: values for name, (values, _) in self.estimates().items()}

    def replaced(self, values: Mapping[str, Any]) -> Self:
        return type(self)(**self.arguments() | dict(values))

    def __repr__(self) -> str:
        shown = (
            f"{name}={np.array2string(np.asarray(each), separator=', ')}" for name, each in self.arguments().items()
        )
        return f"{type(self).__name__}({', '.join(shown)})"

    # Between the user's values and floats.

    def encode(self, values: Array, skip_unknown: bool = False) -> Floats:
        """(steps, n_columns) values as floats, with NaN for blanks."""
        return as_floats(values)

    def decode(self, x: Floats) -> Array:
        """The inverse of `encode`."""
        return x

    # The trellis's layout: x is (rows, n_columns, LANES); scores and weights are (rows, K, LANES).

    def score_block(self, x: Floats, out: Floats) -> None:
        """`log_density` on a block; a missing step scores 0."""
        filled = ~np.isnan(x[:, : self.n_columns]).all(axis=1)
        steps = x.transpose(0, 2, 1)[filled]
        scores = np.asarray(self.log_density(steps))
        if scores.shape != (len(steps), self.n_states) or not (scores < np.inf).all():
            raise InputError(f"{type(self).__name__}.log_density must give steps x states, with no NaN or +inf")
        out[:] = 0
        out.transpose(0, 2, 1)[filled] = scores

    def add_block(self, x: Floats, weights: Floats, total: Floats) -> None:
        """Add a block's `statistics` to `total`."""
        filled = ~np.isnan(x[:, : self.n_columns]).all(axis=1)
        total += self.statistics(x.transpose(0, 2, 1)[filled], weights.transpose(0, 2, 1)[filled])

    def statistics_shape(self) -> tuple[int, ...]:
        return np.shape(self.statistics(np.zeros((0, self.width)), np.zeros((0, self.n_states))))

    # For a fit from scratch, and for its report.

    def coordinates(self, x: Floats, rng: np.random.Generator) -> Floats:
        """Points to cluster for a start, near one another where steps may share a state: (steps, any)."""
        return x

    def loosened(self) -> Self:
        """A like emission with no parameter at 0, from where EM could never move it."""
        return self

    def in_order(self, order: Ints) -> Self | None:
        """The emission with its states in this order; None if it cannot be reordered."""
        by_state = {name: values[order] for name, (values, _) in self.estimates().items() if values.ndim}
        return self.replaced(by_state) if by_state else None

    def moments(self) -> Moments | None:
        """What a fit sorts the states by; None where a mean and a spread make no sense."""
        return None

    def locations(self) -> Floats:
        """(K, any): failing `moments`, states are sorted by the first column of this, then the second, and so on."""
        return np.zeros((self.n_states, 1))

    def log_prior(self, smoothing: float) -> float:
        """The term that smoothing adds to EM's objective."""
        return 0.0

    def collapsed(self, settings: FitSettings) -> list[tuple[int, int | None]]:
        """Each (state, column) whose spread has shrunk to nothing; the column is None for a combination."""
        return []


def resolution(x: Floats, whole: Callable[[int], Floats] | None = None) -> Floats:
    """The smallest gap between two values of each column of (steps, D) data; 0 for a constant column.

    `x` may be a sample, which can only widen the gap; `whole(d)` then gives all of a column that shows few values.
    Gaps at the level of rounding error are ignored.
    """
    gaps = np.zeros(x.shape[1])
    for d, column in enumerate(x.T):
        distinct = np.unique(column[~np.isnan(column)])
        if whole is not None and len(distinct) <= SORTED // 100:
            distinct = np.unique((column := whole(d))[~np.isnan(column)])
        apart = np.diff(distinct)
        apart = apart[apart > 1e-14 * np.abs(distinct[1:])]
        gaps[d] = apart.min() if len(apart) else 0.0
    return gaps


def as_floats(values: Array) -> Floats:
    """(steps, columns) numbers as C-ordered floats. None is NaN; text and infinities are refused."""
    if values.dtype.kind not in "biuf":
        cells = values.astype(object) if values.dtype.kind in "OU" else values.astype(str).astype(object)
        try:
            values = cells.astype(np.float64)
        except (TypeError, ValueError, OverflowError):
            step, column = next(index for index, cell in np.ndenumerate(cells) if not _is_number(cell))
            raise BadValue(step, f"{cells[step, column]!r} is not a number", column) from None
    x = np.require(values, np.float64, ["C", "A", "W"])
    if (infinite := np.isinf(x)).any():
        step, column = np.argwhere(infinite)[0].tolist()
        raise BadValue(step, f"the value is {x[step, column]}; it must be finite, or blank if unknown", column)
    return x


def _is_number(cell: object) -> bool:
    try:
        return is_missing(cell) or isinstance(float(cell), float)  # type: ignore[arg-type]
    except (TypeError, ValueError, OverflowError):
        return False
