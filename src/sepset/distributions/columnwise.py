"""What emissions share whose columns are independent, each with a few numbers for each state."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from sepset.core.arrays import Array, Bools, Floats, Ints
from sepset.core.checks import as_numbers
from sepset.core.errors import BadValue, InputError
from sepset.core.immutable import Immutable
from sepset.distributions.base import NO_WEIGHT, Emission, FitSettings, Link, as_floats
from sepset.distributions.marginal import Marginal

# Chebyshev's points, as steps in the log of a parameter whose best value has no closed form.
NODES = 0.7 * np.sin(np.pi * np.arange(-3, 4) / 7)
_TO_POLYNOMIAL = np.linalg.inv(np.vander(NODES, increasing=True))


def between_nodes(values: Floats, step: Floats) -> Floats:
    """A smooth function at `step`, (K,), from its (nodes, K) values."""
    return np.asarray(np.polynomial.polynomial.polyval(step, _TO_POLYNOMIAL @ values, tensor=False))


def best_step(values: Floats, low: Floats, high: Floats) -> Floats:
    """Where a smooth function is largest, given at the nodes, and within bounds that include 0."""
    terms, step, width = _TO_POLYNOMIAL @ (values - values[len(NODES) // 2]), np.zeros(values.shape[1]), NODES[-1]
    low, high = np.clip(low, NODES[0], 0), np.clip(high, 0, NODES[-1])
    for _ in range(5):
        tried = np.clip(step + width * np.roll(np.linspace(-1, 1, 41), 21)[:, None], low, high)
        heights = np.polynomial.polynomial.polyval(tried, terms[:, None], tensor=False)
        step, width = np.take_along_axis(tried, heights.argmax(axis=0)[None], 0)[0], width / 20
    return step


class Columnwise(Immutable, Emission):
    """Each parameter is (K,), or (K, D) for D columns. The hooks see one column's filled cells as (n,), and that
    column's parameters as (K, 1) keywords."""

    links: ClassVar[Mapping[str, Link]]
    needs: ClassVar[str] = ""  # what a value must be, where not any number will do
    _discrete: ClassVar[bool] = False

    def _set(self, **given: Any) -> None:
        arrays = {name: as_numbers(value, name, [0, 1, 2]) for name, value in given.items() if value is not None}
        shape = as_numbers(next(iter(arrays.values())), next(iter(arrays)), [1, 2]).shape
        for name, array in arrays.items():
            if array.shape not in ((), shape):
                raise InputError(f"{next(iter(arrays))} have shape {shape}, so {name} cannot have {array.shape}")
            if self.links[name] == "positive" and array.min() <= 0:
                raise InputError(f"{name} hold {array.min():g}; each must be above 0")
            if np.abs(array).max() > 1e300:
                raise InputError(f"{name} hold {np.abs(array).max():g}; the limit is 1e300")
            if self.links[name] == "probability" and not 0 <= array.min() <= array.max() <= 1:
                raise InputError(f"{name} must be from 0 to 1")
            setattr(self, name, np.broadcast_to(array, shape))
        self.parameters, self.n_states, self.n_columns = tuple(arrays), shape[0], shape[1] if len(shape) > 1 else 1
        self._by_column = [
            {name: getattr(self, name).reshape(shape[0], -1)[:, [d]] for name in arrays} for d in range(self.n_columns)
        ]

    @abstractmethod
    def _log_cells(self, x: Floats, **own: Floats) -> Floats:
        """(K, n)."""

    @abstractmethod
    def _numbers(self, **own: Floats) -> list[Floats]:
        """What the family's kernel reads for each state."""

    @cached_property
    def _table(self) -> Floats:
        with np.errstate(divide="ignore", over="ignore"):
            return np.array([np.hstack(self._numbers(**own)) for own in self._by_column])

    @abstractmethod
    def _terms(self, x: Floats, **own: Floats) -> Iterator[Floats]:
        """Whatever `_maximise` needs the weighted means of: each (K, n) or (n,)."""

    @abstractmethod
    def _maximise(self, moments: Floats, settings: FitSettings, **own: Floats) -> dict[str, Floats]:
        """From (terms, K) means and (K,) parameters, each parameter's best value given those that are frozen."""

    @abstractmethod
    def _marginal(self, stats: Any, **own: Floats) -> Marginal:
        """`stats` is `scipy.stats`."""

    @abstractmethod
    def _draw(self, rng: np.random.Generator, **own: Floats) -> Any:
        """From (n,) parameters."""

    def _wrong(self, x: Floats) -> Bools:
        return np.zeros(x.shape, bool)

    def _cells(self, x: Floats) -> Iterator[tuple[Floats, Any, Any, dict[str, Floats]]]:
        """Each column's values, the rows that are filled, and each of those rows' index among the values."""
        for column, own in zip(x.T, self._by_column, strict=True):
            rows = ~np.isnan(column) if np.isnan(column).any() else slice(None)
            values, which = (
                np.unique(column[rows], return_inverse=True) if self._discrete else (column[rows], slice(None))
            )
            yield values, rows, which, own

    def log_density(self, x: Floats) -> Floats:
        scores = np.zeros((self.n_states, len(x)))
        with np.errstate(divide="ignore", over="ignore"):
            for values, rows, which, own in self._cells(x):
                scores[:, rows] += self._log_cells(values, **own)[:, which]
        return scores.T

    def statistics(self, x: Floats, weights: Floats) -> Floats:
        sums = []
        for values, rows, which, own in self._cells(x):
            by_state = np.ascontiguousarray(weights[rows].T)
            if self._discrete:
                by_state = np.stack([np.bincount(which, each, len(values)) for each in by_state]).astype(float)
            terms = (np.broadcast_to(term, by_state.shape) for term in self._terms(values, **own))
            sums.append([by_state.sum(axis=1), *(np.einsum("kn,kn->k", by_state, term) for term in terms)])
        return np.array(sums)

    def reestimate(self, statistics: Floats, settings: FitSettings) -> Self:
        new = {name: getattr(self, name).reshape(self.n_states, -1).copy() for name in self.parameters}
        for d, sums in enumerate(statistics):
            used = sums[0] > NO_WEIGHT
            own = {name: values[used, d] for name, values in new.items()}
            for name, values in self._maximise(sums[1:, used] / sums[0, used], settings.narrowed([d]), **own).items():
                new[name][used, d] = own[name] if name in settings.frozen else values
        return self.replaced({name: values.reshape(getattr(self, name).shape) for name, values in new.items()})

    def sample(self, states: Ints, rng: np.random.Generator) -> Floats:
        drawn = [self._draw(rng, **{name: each[states, 0] for name, each in own.items()}) for own in self._by_column]
        return np.column_stack(drawn).astype(np.float64)

    def encode(self, values: Array, skip_unknown: bool = False) -> Floats:
        if (wrong := self._wrong(x := as_floats(values))).any():
            step, column = np.argwhere(wrong)[0].tolist()
            raise BadValue(
                step, f"{x[step, column]:g} will not do: {type(self).__name__} emissions need {self.needs}", column
            )
        return x

    def decode(self, x: Floats) -> Array:
        return x.astype(np.int64) if self._discrete else x

    def marginals(self, x: Floats) -> list[Marginal]:
        from scipy import stats

        return [self._marginal(stats, **own) for own in self._by_column]

    def estimates(self) -> dict[str, tuple[Floats, Link]]:
        return {name: (getattr(self, name), self.links[name]) for name in self.parameters}

    def locations(self) -> Floats:
        return np.column_stack([getattr(self, name) for name in self.parameters])

    def _by_state(self, values: Floats) -> Floats:
        """A parameter as (K, D)."""
        return values.reshape(self.n_states, -1)

    def _where(self, mask: Bools) -> list[tuple[int, int | None]]:
        return [(k, d) for k, d in np.argwhere(mask.reshape(self.n_states, -1)).tolist()]
