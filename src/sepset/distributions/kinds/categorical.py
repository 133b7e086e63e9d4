"""Emissions over a finite set of M symbols: p(symbol m | state k) = table[k, m].

Encoded symbols are 0 to M - 1, held as floats. Kernels and statistics have tables as (M, K), so that one symbol's
entries lie together.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike

from sepset.core import names
from sepset.core.arrays import Array, Floats, Ints, frozen, log_of
from sepset.core.checks import MAX_RESULT, as_numbers, check_memory, checked_distributions
from sepset.core.codebook import Codebook
from sepset.core.errors import BadValue
from sepset.core.frames import TableLike
from sepset.core.jit import inline, kernel
from sepset.core.jit.interpreting import interpretable
from sepset.core.jit.lanes import LANES, Lanes, any_lane, lane_sum, load, spread, store, where
from sepset.core.jit.rows import add_to_rows, gather_rows
from sepset.core.labels import columns_as_rows, labelled
from sepset.core.names import Name
from sepset.distributions import tables
from sepset.distributions.base import FitSettings, Link, SymbolTable
from sepset.distributions.built_in import BuiltInEmission, StartRequest, StoredNumbers
from sepset.distributions.description import ParameterTable, SummaryContext
from sepset.distributions.marginal import Marginal
from sepset.distributions.plain import ValueRange

if TYPE_CHECKING:
    from sepset.engines.trellis.gpu.densities import GpuDensity

_MOST_COORDINATES = 12  # for clustering steps, and for sorting states
_COPIES_IN_A_FIT = 70  # how many tables of this size a fit may hold at once
# Up to here, trying each symbol on all lanes at once beats looking lanes up one by one.
_FEW_SYMBOLS = 4
_ROWS_IN_CACHE = 64


class Categorical(BuiltInEmission):
    """State k emits symbol m with probability `table[k, m]`. Symbols are 0, 1, ... unless they are named."""

    kind = "categorical"
    closed_form = True
    stored_keys = {"table": StoredNumbers.MATRIX, "symbols": list[Name]}
    joins_columns = False
    parameters = ("table",)
    locations_in_words = "what they emit, from the first symbol to the last"

    def __init__(self, table: ArrayLike | TableLike, symbols: Iterable[Name] | None = None) -> None:
        what = "the emission table"
        cells: object = table
        if symbols is not None:
            symbols = list(symbols)
            cells = columns_as_rows(table, symbols, what)
        given = labelled(cells, what, absent=0.0)
        if given is not None and len(given.axes) == 2:
            self.state_names = given.axes[0].names("state")
            if symbols is None:
                symbols = given.axes[1].names("symbol")
            else:
                given = given.arranged(1, symbols, f"the columns of {what}")
        numbers = as_numbers(cells if given is None else given.cells, "table", [2])
        self.table = checked_distributions(numbers, what)
        self.symbols = names.check_names(symbols, self.table.shape[1], "symbol")
        self.n_states = len(self.table)

    def __repr__(self) -> str:
        return f"Categorical({np.array2string(self.table, separator=', ')}, symbols=[{names.listed(self.symbols)}])"

    @classmethod
    def start(cls, request: StartRequest) -> Self:
        """The symbols that occur, all equally likely."""
        symbols, _ = names.factorize(request.values[:, 0], "symbol")
        table_bytes = 8 * request.n_states * len(symbols)
        check_memory(_COPIES_IN_A_FIT * table_bytes, f"learning a table of {len(symbols):,} symbols", MAX_RESULT)
        return cls(np.full((request.n_states, len(symbols)), 1 / len(symbols)), symbols)

    # Scoring and learning.

    @cached_property
    def _log_table(self) -> Floats:
        """(M, K)."""
        return log_of(np.ascontiguousarray(self.table.T))

    def log_density(self, x: Floats) -> Floats:
        """log table[k, x_t]: (steps, K)."""
        return self._log_table[x[:, 0].astype(np.int64)]

    def statistics(self, x: Floats, weights: Floats) -> Floats:
        """The expected count of each symbol in each state: (M, K)."""
        counts = np.zeros(self.table.T.shape)
        np.add.at(counts, x[:, 0].astype(np.int64), weights)
        return counts

    def statistics_shape(self) -> tuple[int, ...]:
        """(M, K). A subclass may have statistics of its own."""
        return self.table.shape[::-1] if type(self) is Categorical else super().statistics_shape()

    def reestimate(self, statistics: Floats, settings: FitSettings) -> Self:
        """Each state's counts, smoothed and normalised."""
        if "table" in settings.frozen:
            return self
        counts = settings.pooled("table", statistics.T)
        return self._with_table(tables.from_counts(counts, self.table, settings.smoothing))

    def log_prior(self, smoothing: float) -> float:
        """The Dirichlet term for the table."""
        return tables.log_prior(self.table, smoothing)

    def score_lanes(self, x: Floats, scores: Floats) -> None:
        """`log_density`, compiled."""
        _score(x, self._log_table, scores, np.empty(LANES, np.int64))

    def add_lane_statistics(self, x: Floats, weights: Floats, total: Floats) -> None:
        """`statistics`, compiled."""
        _add_counts(x, weights, total, np.empty(LANES, np.int64), np.empty((self.n_states, LANES)))

    def gpu_density(self, has_partly_blank_rows: Callable[[], bool]) -> "GpuDensity":
        """The device functions that look symbols up and count them."""
        from sepset.distributions import gpu_kernels

        return gpu_kernels.categorical(self._log_table)

    # Values.

    def sample(self, states: Ints, rng: np.random.Generator) -> Floats:
        """One encoded symbol from each of the given states."""
        # The random numbers go to the steps of the first state, then to those of the second, and so on.
        narrow_states = states.astype(np.min_scalar_type(self.n_states))  # These are sorted in linear time.
        steps = narrow_states.argsort(kind="stable")
        uniforms = rng.random(len(states))
        stops = np.bincount(states, minlength=self.n_states).cumsum().tolist()
        x = np.empty((len(states), 1))
        for cumulative, (first, stop) in zip(self._cumulative_table, pairwise([0, *stops]), strict=True):
            if stop > first:
                x[steps[first:stop], 0] = cumulative.searchsorted(uniforms[first:stop], side="right")
        return x

    @cached_property
    def _cumulative_table(self) -> Floats:
        cumulative = self.table.cumsum(axis=1)
        return np.asarray(cumulative / cumulative[:, -1:])

    def encode(self, values: Array, skip_unknown: bool = False) -> Floats:
        """Each symbol's number, with NaN for a blank."""
        x = self.plain_floats(values)
        if x is not None:
            return x
        try:
            codes = self._codebook.encode(values[:, 0], skip_unknown)
        except BadValue as error:
            raise BadValue(error.step, error.cause, 0) from None
        return self._encoded_symbols.take(codes, axis=0)

    @cached_property
    def _codebook(self) -> Codebook:
        return Codebook(self.symbols, "symbol")

    @cached_property
    def _encoded_symbols(self) -> Floats:
        """(M + 1, 1). The last row serves the code -1."""
        return np.append(np.arange(len(self.symbols)), np.nan)[:, None]

    def value_ranges(self) -> list[ValueRange] | None:
        """The symbols, if they are 0, 1, ..."""
        return [ValueRange(0, len(self.symbols) - 1, whole=True)] if self._is_numbered else None

    @cached_property
    def _is_numbered(self) -> bool:
        return all(type(symbol) is int and symbol == code for code, symbol in enumerate(self.symbols))

    def decode(self, x: Floats) -> Array:
        """The symbols with these numbers."""
        return self._codebook.decode(x.astype(np.int64))

    def marginals(self, x: Floats) -> list[Marginal]:
        """The symbols as 0, 1, ..., in their order."""
        return [Marginal(_NumberedSymbols(self.table))]

    def symbol_table(self) -> SymbolTable:
        """The symbols, and the table."""
        return SymbolTable(self.symbols, self.table)

    def entry_in_words(
        self, name: str, index: tuple[int, ...], columns: Sequence[Name], covariates: Sequence[Name]
    ) -> tuple[int | None, str]:
        """An entry of the table is that of a state and a symbol."""
        state, symbol = index
        return state, f"{columns[0]}={self.symbols[symbol]}"

    def describe(self, context: SummaryContext) -> list[ParameterTable | str]:
        """The table, with a column for each symbol."""
        title = f"Probabilities of {context.columns[0]}"
        table = context.without_residue(self.table)
        return [ParameterTable(title, context.states, self.symbols, table, holds_probabilities=True)]

    # Parameters.

    def estimates(self) -> dict[str, tuple[Floats, Link]]:
        """The table, each row of which sums to 1."""
        return {"table": (self.table, "simplex")}

    def arguments(self) -> dict[str, Any]:
        """The table and the symbols."""
        return {"table": self.table, "symbols": self.symbols}

    def replaced(self, values: Mapping[str, Floats]) -> Self:
        """The same symbols with another table, which is not checked."""
        return self._with_table(values.get("table", self.table))

    def _with_table(self, table: Floats) -> Self:
        """A copy with another table. The constructor's check of thousands of names would outweigh an iteration."""
        result = object.__new__(type(self))
        vars(result).update(vars(self))
        vars(result).pop("_log_table", None)
        vars(result).pop("_cumulative_table", None)
        vars(result).pop("state_names", None)  # The new rows may stand in another order.
        vars(result)["n_states"] = len(table)
        vars(result)["table"] = frozen(np.ascontiguousarray(table))
        return result

    # For a fit from scratch.

    def coordinates(self, x: Floats, rng: np.random.Generator) -> Floats:
        """A direction for each symbol, so that the mean over a window stands for the window's histogram."""
        n_symbols = len(self.symbols)
        few = n_symbols <= _MOST_COORDINATES
        directions = np.eye(n_symbols) if few else rng.normal(size=(n_symbols, _MOST_COORDINATES))
        codes = np.nan_to_num(x[:, 0]).astype(np.int64)
        return np.where(np.isnan(x), np.nan, directions[codes])

    def loosened(self) -> Self:
        """Each row moved a tenth of the way to the mean row, and then a thousandth of the way to even."""
        blended = 0.9 * self.table + 0.1 * self.table.mean(axis=0)
        return self._with_table(tables.loosened(blended, 1e-3))

    def locations(self) -> Floats:
        """The mean number of the symbol; ties go to the state that emits the first symbols most."""
        mean_codes = self.table @ np.arange(len(self.symbols))
        return np.column_stack([mean_codes, -self.table[:, :_MOST_COORDINATES]])


class _NumberedSymbols:
    """As much of a SciPy distribution as a residual needs. Each method takes (steps, 1, 1) and gives (steps, K, 1)."""

    def __init__(self, table: Floats) -> None:
        self._probabilities = table.T
        # The last row serves the value -1, which is asked for as the one below the first symbol.
        self._cumulative = np.vstack([table.T.cumsum(axis=0), np.zeros(len(table))])

    def pmf(self, values: Floats) -> Floats:
        """P(X = value)."""
        return _rows_at(self._probabilities, values)

    def cdf(self, values: Floats) -> Floats:
        """P(X <= value)."""
        return _rows_at(self._cumulative, values)

    def sf(self, values: Floats) -> Floats:
        """P(X > value)."""
        return np.maximum(1 - self.cdf(values), 0)


def _rows_at(table: Floats, values: Floats) -> Floats:
    codes = np.nan_to_num(values[:, 0, 0]).astype(np.int64)
    return table[codes][:, :, None]


@interpretable(steps=lambda x, log_table, scores, rows: 3 * scores.size)
@kernel
def _score(x: Floats, log_table: Floats, scores: Floats, rows: Ints) -> None:
    """scores[t, k] = log_table[x[t], k]. `rows` is scratch."""
    n_symbols, n_states = log_table.shape
    for t in range(len(x)):
        seen = load(x, t, 0)
        if n_symbols <= _FEW_SYMBOLS:
            for k in range(n_states):
                score = spread(0.0)
                for symbol in range(n_symbols):
                    score = where(seen == symbol, log_table[symbol, k], score)
                store(score, scores, t, k)
        else:
            _find_rows(x[t, 0], rows)
            gather_rows(log_table, rows, scores[t])
            if _has_blanks(seen):
                for k in range(n_states):
                    store(where(seen == seen, load(scores, t, k), 0.0), scores, t, k)


@inline
def _find_rows(codes: Floats, rows: Ints) -> None:
    """Each lane's symbol, and 0 for a blank."""
    for lane in range(LANES):
        rows[lane] = int(codes[lane] if codes[lane] > 0 else 0.0)


@inline
def _has_blanks(seen: Lanes) -> bool:
    return any_lane(where(seen == seen, 0.0, 1.0) > 0.0)


@interpretable(steps=lambda x, weights, *_: 3 * weights.size * x.shape[1])
@kernel
def _add_counts(x: Floats, weights: Floats, counts: Floats, rows: Ints, filled_weights: Floats) -> None:
    """counts[x[t], k] += weights[t, k]. The last two are scratch."""
    n_symbols, n_states = counts.shape
    if n_symbols <= _FEW_SYMBOLS:
        for start in range(0, len(x), _ROWS_IN_CACHE):
            for symbol in range(n_symbols):
                for k in range(n_states):
                    total = spread(0.0)
                    for t in range(start, min(start + _ROWS_IN_CACHE, len(x))):
                        total += where(load(x, t, 0) == symbol, load(weights, t, k), 0.0)
                    counts[symbol, k] += lane_sum(total)
        return
    for t in range(len(x)):
        seen = load(x, t, 0)
        for k in range(n_states):
            store(where(seen == seen, load(weights, t, k), 0.0), filled_weights, k)
        _find_rows(x[t, 0], rows)
        add_to_rows(counts, rows, filled_weights)
