"""Many sequences, held as one flat array."""

import copy
import os
import re
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import cached_property
from typing import Any, Self, TypeAlias

import numpy as np

from sepset.core.arrays import Array, Ints, offsets_of
from sepset.core.checks import check_memory, whole_number
from sepset.core.errors import BadValue, InputError
from sepset.core.frames import (
    Frame,
    SparseRows,
    TableLike,
    as_array,
    find_column,
    frame_kind,
    refuse_spread,
    side_by_side,
)
from sepset.core.names import Name, check_names, choose, counted, decode, factorize, one_or_many, unknown, unused
from sepset.core.spacing import Spacing, spacing, step_is_a_row
from sepset.core.times import as_times

SEVERAL = "If these are several sequences, wrap them: Sequences([first, second, ...])"
_FILE_NAME = re.compile(r"\w\.(csv|tsv|txt|parquet|xlsx|fa|fasta|fna|gz)$", re.IGNORECASE)


@dataclass(frozen=True)
class Source:
    """The columns of the table that a model was learned from, by which it reads another such table."""

    columns: tuple[Name, ...]
    by: tuple[Name, ...] = ()
    order: Name | None = None
    step: float | timedelta | None = None
    ties: str = "error"
    uneven_times: Name | None = None  # the column of times, if its rows were not evenly spaced


def spacing_notes(*sources: Source | None) -> tuple[str, ...]:
    """That a step is only a row, if any of these tables had uneven times."""
    columns = [source.uneven_times for source in sources if source is not None and source.uneven_times is not None]
    return tuple(map(step_is_a_row, columns[:1]))


class Sequences:
    """Several sequences of steps: `Sequences([first, second])`, or `Sequences(values, lengths=[3, 5])`.

    Index it by position, or by a name that is a string, to get one sequence. `values` has all steps, in the
    source table's own row order when there is one; `steps` has them sequence by sequence.
    """

    steps: Array
    lengths: Ints
    columns: tuple[Name, ...] | None = None
    _arrangement = Source(())  # how the rows were grouped and sorted
    times: Array | None = None  # for each of `steps`, its number or date, where that is known
    time_name: Name | None = None
    spacing = Spacing(0, 0, 0)
    _names: tuple[Name, ...] | None = None
    _positions: Ints | None = None  # for each row of the source table, its place in `steps`
    _lines: Ints | Callable[[int], str] | None = None  # for each row of the source table, its line or its place

    def __init__(self, values: Any, lengths: Any = None, *, names: Sequence[Name] | None = None) -> None:
        if lengths is None:
            self.steps, self.lengths, self.columns = _concatenate(values)
        else:
            self.steps, self.columns = _steps(values)
            self.lengths = _check_lengths(lengths, len(self.steps))
        if names is not None:
            self._names = check_names(names, len(self.lengths), "sequence")

    @classmethod
    def from_table(
        cls,
        table: Any,
        columns: Name | Sequence[Name] | None = None,
        *,
        by: Name | Sequence[Name] | None = None,
        order: Name | None = None,
        step: float | timedelta | None = None,
        ties: str = "error",
        lines: Ints | Callable[[int], str] | None = None,
    ) -> Self:
        """One sequence for each value of `by`, sorted by `order`, from a frame or a dict of columns.

        `columns` defaults to all the others. With `step`, a number or a timedelta, a skipped time becomes a
        missing step. Two rows of a sequence with one time are an error, or with `ties="keep"` stay in the
        table's order. `lines` gives each row's line in a file, for messages.
        """
        frame = Frame(table)
        by_names = tuple(find_column(name, frame.names) for name in one_or_many(by))
        order = None if order is None else find_column(order, frame.names)
        rest = [name for name in frame.names if name not in (*by_names, order)]
        chosen = tuple(find_column(name, frame.names) for name in one_or_many(columns) or rest)
        if not chosen:
            raise InputError("the table has no column left to use as data")
        values = side_by_side([frame[name] for name in chosen])
        self = cls(values, [len(values)])
        self.columns, self._lines = chosen, lines
        self._arrangement = Source((), by_names, order, step, choose(ties, ("error", "keep"), "treatment of ties"))
        self._positions = np.arange(len(values))
        if step is not None and order is None:
            raise InputError("a step size needs a column to order by")
        if len(values) and (by_names or order is not None):
            try:
                self._arrange(frame)
            except BadValue as error:
                raise self.explain(error) from None
        return self

    def _arrange(self, frame: Frame) -> None:
        by = self._arrangement.by
        order = self._arrangement.order
        step = self._arrangement.step
        ties = self._arrangement.ties
        names, owner = _owners(frame, by, len(self.steps))
        times = None if order is None else as_times(frame[order], order)
        rows = np.lexsort([owner] if times is None else [times, owner])
        owner, advance = owner[rows], np.ones(len(rows), np.int64)
        if times is not None:
            within, gaps = owner[1:] == owner[:-1], np.diff(times[rows])
            if ties == "error" and (repeated := within & (gaps == np.zeros(1, gaps.dtype))).any():
                first, second = rows[int(np.argmax(repeated)) :][:2].tolist()
                assert order is not None
                cause = f"{order!r} is {frame[order][second]} both here and at {self.place(first)}"
                fix = (
                    ", in one sequence"
                    if by
                    else "; if there are several sequences, name the column that tells them apart (--by)"
                )
                raise BadValue(second, cause + fix)
            if step is not None:
                advance[1:][within] = _whole_steps(gaps[within], step, rows[1:][within])
        check_memory(float(advance.sum(dtype=float)) * self.steps[0:1].nbytes, "the steps with their gaps filled")
        positions = np.empty(len(rows), np.int64)
        positions[rows] = np.cumsum(advance) - 1
        values, self.lengths = self.steps, np.bincount(owner, advance).astype(np.int64)
        if self.lengths.sum() == len(rows):
            self.steps = values[rows]
            if times is not None and order is not None:
                self.set_times(times[rows], order)
        else:
            blank = np.nan if values.dtype.kind in "biuf" else None
            self.steps = np.full((self.lengths.sum(), *values.shape[1:]), blank)
            self.steps[positions] = values
        self._names, self._positions = names, positions

    def set_times(self, times: Array, column: Name) -> None:
        """Record the time of each of `steps`, which must not fall within a sequence."""
        self.times = times
        self.time_name = column
        self.spacing = spacing(times, self.offsets)
        self._arrangement = replace(self._arrangement, uneven_times=column if self.spacing.uneven else None)

    @property
    def values(self) -> Array:
        """All steps, flat. From a table, one for each of its rows, so that they can be assigned back."""
        return self.steps if self._positions is None else self.steps[self._positions]

    @property
    def names(self) -> tuple[Name, ...]:
        """Each sequence's value of `by`, or its given name; else 0, 1, ..."""
        return tuple(range(len(self))) if self._names is None else self._names

    @property
    def source(self) -> Source | None:
        return None if self.columns is None else replace(self._arrangement, columns=self.columns)

    @cached_property
    def offsets(self) -> Ints:
        """Where each sequence starts in `steps`, and then their number."""
        return offsets_of(self.lengths)

    def __len__(self) -> int:
        return len(self.lengths)

    def __iter__(self) -> Iterator[Array]:
        return (self[index] for index in range(len(self)))

    def __getitem__(self, key: Name) -> Array:
        if isinstance(key, str) and key not in self.names:
            raise InputError(unknown(key, self.names, "sequence"))
        index = self.names.index(key) if isinstance(key, str) else range(len(self))[key]
        return self.steps[self.offsets[index] : self.offsets[index + 1]]

    def __repr__(self) -> str:
        return f"<Sequences: {counted(len(self), 'sequence')}, {counted(len(self.steps), 'step')}>"

    def like(self, steps: Array, columns: tuple[Name, ...] | None = None) -> Self:
        """Other per-step values, given sequence by sequence, with the same lengths, names and source rows."""
        result = copy.copy(self)
        result.steps, result.columns = steps, columns
        return result

    def index_columns(self, taken: Container[str] = (), source: Source | None = None) -> dict[str, Array]:
        """For each of `values`, its "sequence" (if there are several) and its "step" in it, from 0.

        The sequence takes the name of `source`'s one `by` column, so that its model reads the table back.
        """
        owner = np.repeat(np.arange(len(self)), self.lengths)
        by = str(source.by[0]) if source and len(source.by) == 1 else "sequence"
        columns = {by: decode(owner, self.names)} if len(self) > 1 else {}
        columns[unused("step", columns)] = np.arange(len(owner)) - self.offsets[owner]
        return {unused(name, taken): self.like(column).values for name, column in columns.items()}

    def align(self, other: Any, what: str) -> Array:
        """A second value for each step, such as labels, sequence by sequence. Flat ones follow `values`."""
        if isinstance(other, Sequences):
            if len(other) != len(self):
                raise InputError(f"the {what} have {counted(len(other), 'sequence')}, the data {len(self):,}")
            if (differ := other.lengths != self.lengths).any():
                i = int(np.argmax(differ))
                sizes = f"{counted(int(self.lengths[i]), 'step')} and {other.lengths[i]:,} {what}"
                raise InputError(f"sequence {self.names[i]!r} has {sizes}")
            flat, positions = other.steps, None
        elif isinstance(other, str) and len(other) != len(self.steps):
            raise InputError(f"the {what} must be a value for each step, such as table[{other!r}], not a name")
        else:
            flat, positions = _steps(other)[0], self._positions
        expected = len(self.steps if positions is None else positions)
        if flat.shape not in ((expected,), (expected, 1)):
            raise InputError(f"there are {counted(expected, 'step')}, but the {what} have shape {flat.shape}")
        if positions is None:
            return flat.reshape(-1)
        aligned = np.empty(len(self.steps), flat.dtype if expected == len(self.steps) else object)
        aligned[positions] = flat.reshape(-1)
        return aligned

    def place(self, step: int) -> str:
        """Where entry `step` of `steps` came from, in words."""
        sequence = int(np.searchsorted(self.offsets, step, "right")) - 1
        rows = [] if self._positions is None else np.flatnonzero(self._positions == step).tolist()
        if callable(self._lines) and (rows or self._positions is None):
            return self._lines(rows[0] if rows else step)
        if len(rows) and not callable(self._lines):
            return f"row {rows[0]}" if self._lines is None else f"line {self._lines[rows[0]]}"
        index = f"index {step - self.offsets[sequence]}"
        return index if len(self) == 1 and self._names is None else f"{index} of sequence {self.names[sequence]!r}"

    def slimmed(self, place: Callable[[int], str]) -> Self:
        """With no memory of the source table but `place`, which says where each of `steps` came from."""
        result = copy.copy(self)
        result._positions, result._lines, result.times, result.time_name = None, place, None, None
        return result

    @contextmanager
    def explaining(self) -> Iterator[None]:
        try:
            yield
        except BadValue as error:
            raise self.explain(error) from None

    def explain(self, error: BadValue) -> InputError:
        """`error` with its place and its column named."""
        column = ""
        if error.column is not None and (self.columns or self.steps.ndim > 1):
            column = f", column {self.columns[error.column] if self.columns else error.column!r}"
        return InputError(f"{self.place(error.step)}{column}: {error.cause}")


def as_sequences(data: Any, source: Source | None = None) -> Sequences:
    """`data` itself if it is a `Sequences`, else as one sequence.

    A table is read as `source` says, if that is given: by its columns, and its `by` and `order` where it has them.
    """
    if isinstance(data, Sequences):
        columns = None if source is None else source.columns
        if columns is None or data.columns in (None, columns) or len(columns) == 1 == len(data.columns or ()):
            return data
        picked = [(data.columns or ()).index(find_column(name, data.columns or ())) for name in columns]
        return data.like(data.steps[:, picked], columns)
    refuse_spread(data)
    if isinstance(data, os.PathLike) or (isinstance(data, str) and _FILE_NAME.search(data)):
        raise InputError(f"{str(data)!r} is a file's name; read it into a table first")
    if (frame_kind(data) or isinstance(data, dict)) and not (frame := Frame(data)).is_series:
        if source is None:
            return Sequences.from_table(data)
        if set(getattr(getattr(data, "index", None), "names", ())) & (
            {*source.by, source.order} - {None, *frame.names}
        ):
            frame = Frame(data := data.reset_index())
        present = {str(name).casefold() for name in frame.names}
        by = source.by if {str(name).casefold() for name in source.by} <= present else ()
        timed = source.order is not None and str(source.order).casefold() in present
        order, step = (source.order, source.step) if timed else (None, None)
        return Sequences.from_table(data, source.columns, by=by, order=order, step=step, ties=source.ties)
    steps = _steps(data)[0]
    return Sequences(steps, [len(steps)])


def as_given(given: Any, data: Sequences, steps: Array) -> Any:
    """A result for each of `data.steps`, in the form and the row order in which the data was given."""
    return data.like(steps) if isinstance(given, Sequences) else data.like(steps).values


def refuse_nested(data: Sequences) -> None:
    """Refuse steps that are themselves sequences: several were given where one was expected."""
    steps = data.steps
    if isinstance(steps, SparseRows):
        raise InputError("only a CRF takes a sparse matrix as its steps")
    lists = steps.dtype == object and steps.size and isinstance(steps.flat[0], list | tuple | np.ndarray)
    if steps.ndim > 2 or lists or (steps.dtype == object and steps.size and frame_kind(steps.flat[0])):
        raise InputError(f"the steps are themselves lists. {SEVERAL}")


def _steps(values: Any) -> tuple[Array, tuple[Name, ...] | None]:
    if frame_kind(values):
        frame = Frame(values)
        return side_by_side([frame[name] for name in frame.names]), None if frame.is_series else tuple(frame.names)
    array = as_array(values)
    if not array.ndim:
        raise InputError("expected a sequence of steps, not a single value")
    return array, None


def _concatenate(sequences: Any) -> tuple[Array, Ints, tuple[Name, ...] | None]:
    if isinstance(sequences, np.ndarray) and sequences.ndim > 1:
        return sequences.reshape(-1, *sequences.shape[2:]), np.full(len(sequences), sequences.shape[1]), None
    if frame_kind(sequences) or isinstance(sequences, str) or not hasattr(sequences, "__iter__"):
        raise InputError("Sequences takes a list of sequences, or flat values with lengths=; or use from_table")
    parts = [_steps(sequence) for sequence in sequences]
    filled = [(index, steps, columns) for index, (steps, columns) in enumerate(parts) if len(steps)]
    lengths = np.array([len(steps) for steps, _ in parts], np.int64)
    if not filled:
        return np.zeros(0), lengths, None
    _, first, names = filled[0]
    arrays = [steps for _, steps, _ in filled]
    if (
        names is None
        and len({steps.shape[1:] for steps in arrays}) > 1
        and any(steps.dtype == object for steps in arrays)
    ):
        # Lists of features, which in some sequences happen to be of one length.
        return np.fromiter((step for steps in arrays for step in steps.tolist()), object, lengths.sum()), lengths, None
    for index, steps, columns in filled:
        if steps.shape[1:] != first.shape[1:] or columns != names:
            found, wanted = columns or steps.shape[1:], names or first.shape[1:]
            raise InputError(f"sequence {index} has columns {found}, and those before it have {wanted}")
    if all(isinstance(steps, SparseRows) for steps in arrays):
        return as_array(SparseRows(*(steps[:] for steps in arrays))), lengths, None
    mixed = len({steps.dtype.kind in "biuf" for steps in arrays}) > 1
    return np.concatenate(arrays, dtype=object if mixed else None), lengths, names


def _check_lengths(lengths: Any, steps: int) -> Ints:
    array = as_array(lengths)
    if array.ndim != 1 or array.dtype.kind not in "iu" or (array < 0).any():
        array = np.array([whole_number(length, "a length") for length in array.tolist()], np.int64)
    if array.sum() != steps:
        raise InputError(f"the lengths sum to {array.sum():,}, but there are {counted(steps, 'step')}")
    return array.astype(np.int64)


def _owners(frame: Frame, by: Sequence[Name], rows: int) -> tuple[tuple[Name, ...] | None, Ints]:
    """The names of the sequences, sorted so that shuffling the table changes nothing, and each row's."""
    if not by:
        return None, np.zeros(rows, np.int64)
    parts = []
    for column in by:
        values = frame[column]
        blank = np.isnan(values) if values.dtype.kind in "mM" else None
        names, codes = factorize(values if blank is None else values.astype(str), "sequence name")
        if (blank := codes < 0 if blank is None else blank).any():
            raise BadValue(int(np.argmax(blank)), f"column {column!r} is blank, so the row is in no sequence")
        parts.append((names, codes))
    if len(parts) == 1:
        return tuple(parts[0][0]), parts[0][1]
    keys, owner = np.unique(np.stack([codes for _, codes in parts], axis=1), axis=0, return_inverse=True)
    joined = (", ".join(str(names[code]) for (names, _), code in zip(parts, key, strict=True)) for key in keys)
    return tuple(joined), owner.reshape(-1)


def _whole_steps(gaps: Array, step: float | timedelta, rows: Ints) -> Ints:
    dated = gaps.dtype.kind == "m"
    if dated != isinstance(step, timedelta | np.timedelta64) or not step > step * 0:  # type: ignore[operator]
        raise InputError(
            f"step is {step!r}; for these times it must be a positive {'timedelta' if dated else 'number'}"
        )
    ratios = gaps / (np.timedelta64(step) if dated else step)  # type: ignore[arg-type]
    counts = np.rint(ratios)
    day = np.timedelta64(1, "D")
    daily = dated and not np.timedelta64(step) % day  # type: ignore[arg-type]
    slack = 1e-6 + (day / np.timedelta64(step) / 24 if daily else 0)  # type: ignore[arg-type]  # for a clock change
    if (off := (np.abs(ratios - counts) > slack) | (counts < 1)).any():
        first = int(np.argmax(off))
        raise BadValue(int(rows[first]), f"this time is {ratios[first]:g} steps after the one before it")
    return np.asarray(np.minimum(counts, 1e15), np.int64)


# What a sequence model takes: several sequences, or one as a list, an array, a string, a series or a table.
SequenceData: TypeAlias = Sequences | TableLike | Iterable[Any]
