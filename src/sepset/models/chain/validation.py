"""Checks on what a chain is built from."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from scipy import sparse

from sepset.core import checks, names
from sepset.core.arrays import Ints, frozen
from sepset.core.errors import InputError
from sepset.core.frames import labelled_matrix
from sepset.core.names import Name
from sepset.models.chain.histories import JOINER


def oriented(matrix: Any, orientation: str) -> Any:
    """With a row for each "from"."""
    if names.choose(orientation, ("rows", "columns"), "orientation") == "rows":
        return matrix
    return matrix.T.tocsr() if sparse.issparse(matrix) else frozen(matrix.T.copy())


def stochastic(transitions: Any, states: Iterable[Name] | None, orientation: str) -> tuple[Any, tuple[Name, ...]]:
    transitions, labels = labelled_matrix(transitions, states := None if states is None else list(states))
    matrix = oriented(checks.as_matrix(transitions, "transitions"), orientation)
    checked = names.check_names(labels if states is None else states, matrix.shape[0], "state")
    checks.refuse_negative(matrix, "the probability", checked)
    sums, line = matrix.sum(axis=1), orientation.removesuffix("s")
    if np.abs(sums - 1).max() > checks.ROUNDED_SUM and checks.columns_sum_to_one(matrix):
        other = "columns" if orientation == "rows" else "rows"
        raise InputError(
            f"the matrix looks transposed: its {other} sum to 1 and its {orientation} do not. If the {other} are the "
            f'"from" states, give {other!r} as the orientation'
        )
    scales = checks.row_scales(sums, f"the {line} of state ", lambda i: repr(checked[i]), lambda: False)
    if not sparse.issparse(matrix):
        return matrix if (scales == 1).all() else frozen(matrix / scales[:, None]), checked
    matrix.data = frozen(matrix.data / np.repeat(scales, np.diff(matrix.indptr)))
    return matrix, checked


def history_names(runs: Sequence[Sequence[Name]]) -> list[Name]:
    return [run[0] if len(run) == 1 else JOINER.join(map(str, run)) for run in runs]


def histories(
    given: Sequence[Sequence[Name]] | None, states: tuple[Name, ...]
) -> tuple[tuple[tuple[Name, ...], ...] | None, tuple[Name, ...], Ints]:
    """The histories, the symbols, and the symbol that each state shows."""
    if given is None:
        return None, states, np.arange(len(states))
    runs = tuple(map(tuple, given))
    symbols = states[: sum(len(run) == 1 for run in runs)]
    index = {symbol: number for number, symbol in enumerate(symbols)}
    opening = runs[: len(symbols)] == tuple((symbol,) for symbol in symbols)
    if len(runs) != len(states) or not opening or not all(run and run[-1] in index for run in runs):
        raise InputError("histories must hold a run of symbols for each state, and open with the single symbols")
    return runs, symbols, np.array([index[run[-1]] for run in runs], np.int64)


def counts(given: Any, transitions: Any) -> Any:
    matrix = checks.as_matrix(given, "counts")
    if matrix.shape != transitions.shape or matrix.min() < 0 or matrix.max() > 2**53:
        raise InputError("counts must have the shape of the transitions, and be from 0 to 2^53")
    return matrix.astype(np.int64) if sparse.issparse(matrix) else frozen(matrix.astype(np.int64))
