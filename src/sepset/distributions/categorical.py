"""Emissions over a finite set of symbols."""

import copy
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any, Self

import numpy as np

from sepset.core import names
from sepset.core.arrays import Array, Floats, Ints, frozen, log_of
from sepset.core.checks import as_distributions, as_numbers
from sepset.core.errors import BadValue
from sepset.core.frames import Frame, frame_kind, in_order
from sepset.core.immutable import Immutable
from sepset.distributions import tables
from sepset.distributions.base import Emission, FitSettings, Link
from sepset.distributions.kernels import categorical
from sepset.distributions.marginal import Marginal

_DIRECTIONS = 12


class _Table:
    """As much of a SciPy distribution as a residual needs."""

    def __init__(self, table: Floats) -> None:
        self._at, self._up_to = table.T, np.vstack([table.T.cumsum(axis=0), np.zeros(len(table))])

    def _rows(self, table: Floats, values: Floats) -> Floats:
        return table[np.nan_to_num(values[:, 0, 0]).astype(np.int64)][:, :, None]

    def pmf(self, values: Floats) -> Floats:
        return self._rows(self._at, values)

    def cdf(self, values: Floats) -> Floats:
        return self._rows(self._up_to, values)

    def sf(self, values: Floats) -> Floats:
        return np.maximum(1 - self.cdf(values), 0)


class Categorical(Immutable, Emission):
    """State k emits symbol m with probability `table[k, m]`. Symbols are 0, 1, ... unless they are named."""

    parameters = ("table",)
    locations_in_words = "what they emit, from the first symbol to the last"

    def __init__(self, table: Any, symbols: Iterable[names.Name] | None = None) -> None:
        symbols = (Frame(table).names if frame_kind(table) else None) if symbols is None else list(symbols)
        self.table = as_distributions(as_numbers(in_order(table, symbols or ()), "table", [2]), "the emission table")
        self.symbols = names.check_names(symbols, self.table.shape[1], "symbol")
        self.n_states = len(self.table)

    def __repr__(self) -> str:
        return f"Categorical({np.array2string(self.table, separator=', ')}, symbols=[{names.listed(self.symbols)}])"

    def estimates(self) -> dict[str, tuple[Floats, Link]]:
        return {"table": (self.table, "simplex")}

    def arguments(self) -> dict[str, Any]:
        return {"table": self.table, "symbols": self.symbols}

    def replaced(self, values: Mapping[str, Any]) -> Self:
        return self._with(values.get("table", self.table))

    def marginals(self, x: Floats) -> list[Marginal]:
        """The symbols as 0, 1, ..., in their order."""
        return [Marginal(_Table(self.table))]

    def _with(self, table: Floats) -> Self:
        """These symbols with another table. Checking thousands of names again would outweigh an iteration."""
        result = copy.copy(self)
        vars(result).pop("_log_table", None)
        vars(result)["table"] = frozen(np.ascontiguousarray(table))
        return result

    @cached_property
    def _log_table(self) -> Floats:
        return log_of(np.ascontiguousarray(self.table.T))

    def log_density(self, x: Floats) -> Floats:
        return self._log_table[x[:, 0].astype(np.int64)]

    def statistics(self, x: Floats, weights: Floats) -> Floats:
        counts = np.zeros(self.table.shape[::-1])
        np.add.at(counts, x[:, 0].astype(np.int64), weights)
        return counts

    def reestimate(self, statistics: Floats, settings: FitSettings) -> Self:
        if "table" in settings.frozen:
            return self
        return self._with(tables.from_counts(statistics.T, self.table, settings.smoothing))

    def sample(self, states: Ints, rng: np.random.Generator) -> Floats:
        x = np.empty((len(states), 1))
        for state, row in enumerate(self.table):
            here = states == state
            x[here, 0] = rng.choice(len(row), int(here.sum()), p=row)
        return x

    def encode(self, values: Array, skip_unknown: bool = False) -> Floats:
        try:
            codes = names.encode(values[:, 0], self.symbols, "symbol", skip_unknown)
        except BadValue as error:
            raise BadValue(error.step, error.cause, 0) from None
        x = codes.astype(np.float64)
        x[codes < 0] = np.nan
        return x[:, None]

    def decode(self, x: Floats) -> Array:
        return names.decode(x.astype(np.int64), self.symbols)

    def score_block(self, x: Floats, out: Floats) -> None:
        categorical.score(x, self._log_table, out)

    def add_block(self, x: Floats, weights: Floats, total: Floats) -> None:
        categorical.add_counts(x, weights, total)

    def coordinates(self, x: Floats, rng: np.random.Generator) -> Floats:
        # A random direction for each symbol: the mean over a window then stands for the window's histogram.
        count = len(self.symbols)
        directions = np.eye(count) if count <= _DIRECTIONS else rng.normal(size=(count, _DIRECTIONS))
        return np.where(np.isnan(x), np.nan, directions[np.nan_to_num(x[:, 0]).astype(np.int64)])

    def loosened(self) -> Self:
        return self._with(tables.loosened(0.9 * self.table + 0.1 * self.table.mean(axis=0), 1e-3))

    def locations(self) -> Floats:
        return np.column_stack([self.table @ np.arange(len(self.symbols)), -self.table[:, :_DIRECTIONS]])

    def log_prior(self, smoothing: float) -> float:
        return tables.log_prior(self.table, smoothing)
