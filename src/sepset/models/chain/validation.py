"""Checks on what a chain is built from."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from sepset.core import checks, names
from sepset.core.arrays import Ints, frozen
from sepset.core.errors import InputError
from sepset.core.labels import labelled_matrix
from sepset.core.names import Name
from sepset.engines.walk.matrices import Matrix
from sepset.models.chain.histories import MAX_ORDER, History

_LARGEST_COUNT = 2**53  # Counts pass through doubles, which hold whole numbers up to here.


def check_transitions(
    transitions: object, states: Iterable[Name] | None, orientation: str
) -> tuple[Matrix, tuple[Name, ...]]:
    """A read-only stochastic matrix with a row for each "from" state, and the names of the states."""
    given_states = None if states is None else list(states)
    numbers, labels = labelled_matrix(transitions, given_states, "transitions")
    matrix = _by_rows(checks.as_matrix(numbers, "transitions"), orientation)
    state_names = names.check_names(labels if given_states is None else given_states, matrix.shape[0], "state")
    checks.refuse_negative(matrix, "the probability", state_names)
    return _with_rows_summing_to_one(matrix, state_names, orientation), state_names


def _by_rows(matrix: Matrix, orientation: str) -> Matrix:
    if names.choose(orientation, ("rows", "columns"), "orientation") == "rows":
        return matrix
    if isinstance(matrix, np.ndarray):
        return frozen(matrix.T.copy())
    return matrix.T.tocsr()


def _with_rows_summing_to_one(matrix: Matrix, states: Sequence[Name], orientation: str) -> Matrix:
    """The matrix with rounded rows rescaled. The messages speak of it in the orientation that the user gave."""
    sums = matrix.sum(axis=1) if isinstance(matrix, np.ndarray) else matrix @ np.ones(matrix.shape[1])
    worst_error = np.abs(sums - 1).max()
    if worst_error <= checks.EXACT_SUM:
        if not isinstance(matrix, np.ndarray):
            frozen(matrix.data)
        return matrix
    if worst_error > checks.ROUNDED_SUM and checks.columns_sum_to_one(matrix):
        other = "columns" if orientation == "rows" else "rows"
        raise InputError(
            f"the matrix looks transposed: its {other} sum to 1 and its {orientation} do not. If the {other} are the "
            f'"from" states, give {other!r} as the orientation'
        )
    line = orientation.removesuffix("s")
    scales = checks.row_scales(sums, f"the {line} of state ", lambda row: repr(states[row]), lambda: False)

    if not isinstance(matrix, np.ndarray):
        matrix.data = frozen(matrix.data / np.repeat(scales, np.diff(matrix.indptr)))
        return matrix
    return frozen(matrix / scales[:, None])


class CheckedHistories(NamedTuple):
    """What a chain's states stand for."""

    histories: tuple[History, ...] | None  # None at order 1
    symbols: tuple[Name, ...]
    symbol_of: Ints  # the symbol that each state shows


def check_histories(given: Sequence[Sequence[Name]] | None, states: tuple[Name, ...]) -> CheckedHistories:
    """A history for each state, of which the first are the single symbols. With None, each state is a symbol."""
    if given is None:
        return CheckedHistories(None, states, np.arange(len(states)))
    histories = tuple(map(tuple, given))
    n_symbols = sum(len(history) == 1 for history in histories)
    symbols = states[:n_symbols]
    index = {symbol: code for code, symbol in enumerate(symbols)}

    opens_with_symbols = histories[:n_symbols] == tuple((symbol,) for symbol in symbols)
    all_end_in_symbols = all(history and history[-1] in index for history in histories)
    if len(histories) != len(states) or not opens_with_symbols or not all_end_in_symbols:
        raise InputError("histories must hold a run of symbols for each state, and open with the single symbols")
    return CheckedHistories(histories, symbols, np.array([index[history[-1]] for history in histories], np.int64))


def check_counts(given: object, transitions: Matrix, states: Sequence[Name]) -> Matrix:
    """The counts of a fitted chain, as integers."""
    matrix: Matrix = given
    if type(given) is not np.ndarray or given.dtype != np.int64:
        numbers, _ = labelled_matrix(given, states, "counts")
        matrix = checks.as_matrix(numbers, "counts")
    if matrix.shape != transitions.shape or matrix.min() < 0 or matrix.max() > _LARGEST_COUNT:
        raise InputError("counts must have the shape of the transitions, and be from 0 to 2^53")
    counts = matrix.astype(np.int64)
    if isinstance(counts, np.ndarray):
        return frozen(counts)
    return counts


def check_order(order: int) -> int:
    """A chain's order, if it is a whole number within the limit."""
    if checks.whole_number(order, "order", 1) > MAX_ORDER:
        raise InputError(f"order is {order}; the limit is {MAX_ORDER}")
    return int(order)
