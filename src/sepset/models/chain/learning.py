"""Learning a chain by counting its moves, and what the counts say of their own uncertainty."""

from collections.abc import Sequence
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from sepset.core import names
from sepset.core.arrays import Array, Bools, Floats, Ints, distinct_rows, offsets_of
from sepset.core.checks import check_memory
from sepset.core.errors import BadValue, InputError
from sepset.core.names import Name, counted, listed
from sepset.core.sequences import SEVERAL, Sequences, refuse_nested
from sepset.core.shards import Stretch
from sepset.models.chain.histories import Runs, find_runs
from sepset.models.chain.results import OrderTest

DENSE_STATES = 1000  # A fitted chain with more is sparse.


class Text(NamedTuple):
    """Sequences as numbers."""

    symbols: tuple[Name, ...]
    codes: Ints  # -1 where a step is missing
    offsets: Ints

    @property
    def linked(self) -> Bools:
        """Whether each step and the next are both seen, in one sequence."""
        linked = (self.codes[:-1] >= 0) & (self.codes[1:] >= 0)
        inner = self.offsets[(self.offsets > 0) & (self.offsets < len(self.codes))]
        linked[inner - 1] = False
        return linked

    @property
    def filled(self) -> Bools:
        return np.diff(self.offsets) > 0

    def ended(self, end: Name, stops: list[int]) -> "Text":
        """With `end` after each sequence that does not already close with it or with one of `stops`."""
        symbols = self.symbols if end in self.symbols else (*self.symbols, end)
        wanting = self.filled & ~np.isin(self.codes[self.offsets[1:] - 1], [*stops, symbols.index(end)])
        codes = np.insert(self.codes, self.offsets[1:][wanting], symbols.index(end))
        return Text(symbols, codes, offsets_of(np.diff(self.offsets) + wanting))


def encode(data: Sequences, symbols: Sequence[Name] | None, skip_unknown: bool = False) -> Text:
    refuse_nested(data)
    steps: Array = data.steps
    if steps.ndim > 1 and steps.shape[1] != 1:
        found = f"the columns {list(data.columns)}" if data.columns else f"shape {steps.shape}. {SEVERAL}"
        raise InputError(f"a chain takes one column of states, but the data has {found}")
    try:
        if symbols is None:
            symbols, codes = names.factorize(steps.reshape(-1), "state")
        else:
            codes = names.encode(steps.reshape(-1), symbols, "state", skip_unknown)
    except BadValue as error:
        raise data.explain(error) from None
    return Text(tuple(symbols), codes, data.offsets)


def symbols_in(stretch: Stretch) -> set[Name]:
    return set(encode(stretch.data, None).symbols)


def tally_stretch(
    stretch: Stretch, symbols: tuple[Name, ...], end: Name | None, stops: list[int], order: int, compact: bool
) -> "Tally":
    text = encode(stretch.data, symbols)
    return tally(text if end is None else text.ended(end, stops), order, compact)


class Learned(NamedTuple):
    transitions: Any
    counts: Any
    initial: Floats | None
    runs: Runs
    log_likelihood: float
    notes: list[str]


class Tally(NamedTuple):
    """What counting needs of some sequences. Those of two shards add up."""

    texts: list[tuple[Text, Ints | None]]  # each with the times that the move out of each step was made; None for once
    opening: Ints  # how many sequences open with each symbol
    closing: Ints  # and close with each; last, with a blank
    steps: int
    blanks: int


def tally(text: Text, order: int, compact: bool) -> Tally:
    """With `compact`, each distinct run of `order` + 1 steps is kept once, with a count on its last move."""
    codes, count = text.codes, len(text.symbols)
    ends = (
        np.bincount(codes[at[text.filled]] % (count + 1), minlength=count + 1)
        for at in (text.offsets[:-1], text.offsets[1:] - 1)
    )
    own: tuple[Text, Ints | None] = text, None
    if compact:
        last = np.flatnonzero(text.linked) + 1
        age = last - np.repeat(text.offsets[:-1], np.diff(text.offsets))[last]
        windows = np.column_stack(
            [np.where(age >= back, codes[np.maximum(last - back, 0)], -1) for back in range(order, -1, -1)]
        )
        chosen, kinds = distinct_rows(windows)
        times = np.zeros((len(chosen), order + 1), np.int64)
        times[:, -2] = np.bincount(kinds)
        own = (
            Text(text.symbols, windows[chosen].reshape(-1), np.arange(len(chosen) + 1) * (order + 1)),
            times.reshape(-1),
        )
    return Tally([own], next(ends)[:-1], next(ends), int((codes >= 0).sum()), int((codes < 0).sum()))


def _joined(texts: list[tuple[Text, Any]]) -> tuple[Text, Array]:
    if texts[0][1] is None:
        return texts[0][0], np.broadcast_to(1, len(texts[0][0].codes))
    lengths = np.concatenate([np.diff(text.offsets) for text, _ in texts])
    text = Text(texts[0][0].symbols, np.concatenate([text.codes for text, _ in texts]), offsets_of(lengths))
    return text, np.concatenate([times for _, times in texts])


def learn(seen: Tally, named: Bools, order: int, smoothing: float) -> Learned:
    """`named` marks the symbols that the user declares absorbing."""
    text, times = _joined(seen.texts)
    codes, count, linked, notes, times = text.codes, len(text.symbols), text.linked, [], times[:-1]
    if not linked.any():
        raise InputError("no step is followed by another, so there is no move to learn from")
    if seen.blanks:
        notes.append(
            f"{counted(seen.blanks, 'step')} missing; the moves into and out of a missing step were not counted"
        )
    if dropped := int(times[linked & named[codes[:-1]] & (codes[:-1] != codes[1:])].sum()):
        notes.append(f"{counted(dropped, 'move')} out of the states named as absorbing left out")
    linked &= ~named[codes[:-1]]
    never_left = np.bincount(codes[:-1][linked], minlength=count) == 0
    absorbing = named | (never_left & (seen.closing[:-1] > 1))
    notes += _notes(text.symbols, absorbing & ~named, never_left & ~absorbing, absorbing, seen.closing)

    runs, ending = find_runs(codes, linked, count, order, absorbing)
    linked &= times > 0
    moves = [np.flatnonzero(linked & (states[:-1] >= 0)) for states in ending]
    sources = np.concatenate([states[steps] for states, steps in zip(ending, moves, strict=True)])
    counts = _tally(sources, codes[np.concatenate(moves) + 1], (len(runs.last), count), times[np.concatenate(moves)])
    by_symbol = _rows(counts, runs, absorbing, smoothing)
    first = seen.opening + smoothing
    initial = np.pad(first / first.sum(), (0, len(runs.last) - count)) if first.any() else None

    used = _tally(np.max(ending, axis=0)[:-1][linked], codes[1:][linked], counts.shape, times[linked]).tocoo()
    log_likelihood = float(used.data @ np.log(by_symbol[used.row, used.col])) if used.nnz else 0.0
    log_likelihood += (
        0.0 if initial is None else float(seen.opening @ np.log(np.where(seen.opening, initial[:count], 1)))
    )
    return Learned(_by_state(by_symbol, runs), _by_state(counts, runs), initial, runs, log_likelihood, notes)


def _tally(rows: Ints, columns: Ints, shape: tuple[int, int], times: Ints) -> Any:
    if shape[0] * shape[1] <= len(rows):
        return sparse.csr_array(
            np.bincount(rows * shape[1] + columns, times, shape[0] * shape[1]).astype(np.int64).reshape(shape)
        )
    return sparse.csr_array((times, (rows, columns)), shape)


def _notes(symbols: Sequence[Name], inferred: Bools, unknown: Bools, absorbing: Bools, closing: Ints) -> list[str]:
    def those(chosen: Bools) -> str:
        return listed([symbols[index] for index in np.flatnonzero(chosen).tolist()])

    notes = []
    if inferred.any():
        notes.append(f"never left, and last in several sequences, so taken as absorbing: {those(inferred)}")
    if unknown.any():
        notes.append(f"never left, so given the overall frequencies of next states: {those(unknown)}")
    if absorbing.any() and (open_ended := int(closing[np.append(~absorbing, True)].sum())):
        notes.append(
            f"{open_ended:,} of {closing.sum():,} sequences stop outside an absorbing state, and count as unfinished. "
            "If stopping is an outcome, name it with --end"
        )
    return notes


def _rows(counts: Any, runs: Runs, absorbing: Bools, smoothing: float) -> Any:
    """P(next symbol | state). A run never followed takes the row of its suffix, and a symbol the overall one."""
    size, count = counts.shape
    donors, seen = np.arange(size), np.append(np.diff(counts.indptr) > 0, True)
    while not seen[donors].all():
        donors = np.where(seen[donors], donors, runs.suffix[donors])
    donors[donors < 0] = size
    donors[np.flatnonzero(absorbing)] = size + 1 + np.flatnonzero(absorbing)
    overall = sparse.csr_array(counts[:count].sum(axis=0)[None, :])
    pool = sparse.vstack([counts, overall, sparse.eye_array(count)], format="csr")
    entries = size * count if smoothing else np.diff(pool.indptr)[donors].sum(dtype=float)
    check_memory(64 * entries, f"a chain of {size:,} states with {entries:,.0f} possible moves")
    weights = pool[donors]
    if smoothing:
        weights = sparse.csr_array(weights.toarray() + smoothing * (donors <= size)[:, None])
    if not (totals := weights.sum(axis=1)).all():
        raise InputError("every move starts in an absorbing state, so there is nothing to learn from")
    weights.data = weights.data / np.repeat(totals, np.diff(weights.indptr))
    return weights


def _by_state(by_symbol: Any, runs: Runs) -> Any:
    entries, size = by_symbol.tocoo(), len(runs.last)
    targets = runs.successors(entries.row.astype(np.int64), entries.col)
    matrix = sparse.csr_array((entries.data, (entries.row, targets)), (size, size))
    return matrix.toarray() if size <= DENSE_STATES else matrix


def wilson(counts: Array, totals: Array, level: float) -> tuple[Floats, Floats]:
    if not 0 < level < 1:
        raise InputError(f"level is {level!r}; it must be between 0 and 1, such as 0.95")
    z = NormalDist().inv_cdf((1 + level) / 2)
    centre, reach = counts + z * z / 2, z * np.sqrt(counts * (1 - counts / totals) + z * z / 4)
    low, high = (centre - reach) / (totals + z * z), (centre + reach) / (totals + z * z)
    return np.where(counts > 0, low, 0.0), np.where(counts < totals, high, 1.0)


def test_order(text: Text, order: int) -> OrderTest:
    """For each run of `order` symbols, Pearson's test that the symbols before and after it are independent."""
    from scipy.special import chdtrc

    codes, count, linked = text.codes, len(text.symbols), text.linked
    runs, ending = find_runs(codes, linked, count, order + 1, np.zeros(count, bool))
    steps = np.flatnonzero(linked & (ending[-1][:-1] >= 0))
    cells = _tally(ending[-1][steps], codes[steps + 1], (len(runs.last), count), np.ones(len(steps), np.int64)).tocoo()
    middle, size = runs.suffix[cells.row], len(runs.last)
    columns, column = np.unique(middle * count + cells.col, return_inverse=True)
    in_table, in_row, in_column = (np.bincount(index, cells.data) for index in (middle, cells.row, column))
    expected = in_row[cells.row] * in_column[column] / in_table[middle]
    statistic = max(float((cells.data.astype(float) ** 2 / expected).sum() - len(steps)), 0.0)
    heights = np.bincount(runs.suffix[np.unique(cells.row)], minlength=size)
    widths = np.bincount(columns // count, minlength=size)
    freedoms = np.maximum(heights - 1, 0) * np.maximum(widths - 1, 0)
    freedom, ample = int(freedoms.sum()), int(((expected >= 5) & (freedoms[middle] > 0)).sum())
    thin = ample < 0.8 * (heights * widths)[freedoms > 0].sum()
    return OrderTest(order, statistic, freedom, float(chdtrc(freedom, statistic)) if freedom else 1.0, bool(thin))
