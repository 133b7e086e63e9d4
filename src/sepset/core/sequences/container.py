"""`Sequences`: the steps of many sequences in one flat array, with their names, times, weights and places."""

import copy
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import timedelta
from functools import cached_property, partial
from itertools import compress, pairwise
from typing import Any, Self

import numpy as np

from sepset.core import indexes
from sepset.core.arranging import arrange_rows
from sepset.core.arrays import Array, Bools, Floats, Ints, offsets_of
from sepset.core.errors import BadValue, InputError
from sepset.core.frames import (
    Frame,
    find_column,
    make_frame,
    side_by_side,
)
from sepset.core.names import Name, check_names, choose, counted, decode, one_or_many, unknown, unused
from sepset.core.objects import Index, as_array, pandas_index
from sepset.core.pairing import one_per_step, paired_steps
from sepset.core.sequences.source import SERIES_COLUMNS, Source
from sepset.core.sequences.weights import column_weights, given_weights
from sepset.core.spacing import DateIndex, Spacing, is_evenly_spaced, spacing
from sepset.core.stamps import Stamps
from sepset.core.steps import check_lengths, concatenate, steps_and_columns


class Sequences:
    """Several sequences of steps: `Sequences([first, second])`, or `Sequences(values, lengths=[3, 5])`.

    Index it by position, or by a name that is a string, to get one sequence. `values` has all steps, in the
    source table's own row order when there is one; `steps` has them sequence by sequence.

    Args:
        values: A list of sequences, each a list, an array, a string, a series or a frame. With `lengths`, the steps
            of all the sequences, one after another.
        lengths: The number of steps in each sequence.
        names: A name for each sequence. By default they are 0, 1, ...
        weights: How many times each sequence counts, in fits and in total scores: any numbers from 0 up.
    """

    lengths: Ints
    weights: Floats | None = None  # for each sequence; None if each counts once
    columns: tuple[Name, ...] | None = None  # the names of the columns of `steps`, if they came from a table
    times: Array | None = None  # for each of `steps`, its number or date, where that is known
    time_name: Name | None = None  # the column that `times` came from
    stamps: Stamps | None = None  # that column as it was given
    unsorted_table: Frame | None = None  # the source, if it was not sorted and its other columns may date the rows
    spacing = Spacing(0, 0, 0)  # of `times`
    is_measured = False  # whether it is known that no number stands for a blank
    _objects: list[object] | None = None  # the steps, if they are yet to be made into an array
    _arrangement = Source(())  # how the rows were grouped and sorted
    _names: tuple[Name, ...] | None = None
    _positions: Ints | None = None  # for each row of the source table, its index in `steps`
    _place_of_row: Callable[[int], str] | None = None  # where a row of `values` came from, in words
    _date_index: DateIndex | None = None  # of the pandas series or frame that was taken as it stood
    _indexes: tuple[Index, ...] = ()  # the pandas index of all the rows of `values`, or one for each sequence

    def __init__(
        self, values: object, lengths: object = None, *, names: Iterable[Name] | None = None, weights: object = None
    ) -> None:
        if lengths is None:
            steps, self.lengths, self.columns, self._indexes, self._names = concatenate(values)
            if isinstance(steps, list):
                self._objects = steps
            else:
                self.steps = steps
            if any(map(indexes.is_newest_first, self._indexes)):
                raise InputError("a sequence's dates are newest first; give .sort_index(), or .to_numpy() as it stands")
        else:
            self.steps, self.columns = steps_and_columns(values)
            self.lengths = check_lengths(lengths, len(self.steps))
            self._indexes = (pandas_index(values),)
        if names is not None:
            self._names = check_names(names, len(self.lengths), "sequence")
        if weights is None and isinstance(values, Sequences):
            weights = values.weights
        if weights is not None:
            self.weights = given_weights(weights, len(self), self._names)

    @classmethod
    def single(cls, steps: Array) -> Self:
        """One sequence, from an array that needs no conversion or check."""
        self = cls.__new__(cls)
        self.steps = steps
        self.lengths = np.empty(1, np.int64)
        self.lengths[0] = len(steps)
        return self

    @classmethod
    def of_objects(cls, steps: list[object]) -> Self:
        """One sequence, from a list that is made into an array only if `steps` is asked for."""
        self = cls.__new__(cls)
        self._objects = steps
        self.lengths = np.array([len(steps)], np.int64)
        return self

    @cached_property
    def steps(self) -> Array:
        """All steps, sequence by sequence."""
        return as_array(self._objects)

    def step_objects(self) -> list[object] | None:
        """The steps as a list, if they are Python objects that came from no table; else None."""
        if "steps" not in vars(self):
            return self._objects
        if self.steps.dtype != object or self.columns is not None:
            return None
        return list(self.steps.tolist())

    @classmethod
    def from_table(
        cls,
        table: object,
        columns: Name | Sequence[Name] | None = None,
        *,
        by: Name | Sequence[Name] | None = None,
        order: Name | None = None,
        step: float | timedelta | None = None,
        ties: str = "error",
        weights: Name | None = None,
        lines: Ints | Callable[[int], str] | None = None,
    ) -> Self:
        """One sequence for each value of `by`, sorted by `order`.

        Args:
            table: A pandas, Polars or Arrow frame, or a dict of columns.
            columns: The columns that hold the data. By default, all but `by`, `order` and `weights`.
            by: The column or columns that tell the sequences apart. By default the table is one sequence.
            order: The column of times. By default the rows stay in the table's order.
            step: The time from one step to the next, as a number or a timedelta. With it, a skipped time becomes a
                missing step.
            ties: Two rows of a sequence with one time are an "error", or with "keep" stay in the table's order.
            weights: The column that says how many times each sequence counts. It is the same in all its rows.
            lines: Each row's line in a file, or a function that says where a row came from, for messages.
        """
        frame = table if isinstance(table, Frame) else Frame(table)
        by_names = tuple(find_column(name, frame.names) for name in one_or_many(by))
        if order is not None:
            order = find_column(order, frame.names)
        if weights is not None:
            weights = find_column(weights, frame.names)
        chosen = tuple(find_column(name, frame.names) for name in one_or_many(columns))
        if not chosen:
            chosen = tuple(name for name in frame.names if name not in (*by_names, order, weights))
        if not chosen:
            raise InputError("the table has no column left to use as data")
        values = side_by_side([frame[name] for name in chosen])
        ties = choose(ties, ("error", "keep"), "treatment of ties")
        if step is not None and order is None:
            raise InputError("a step size needs a column to order by")

        self = cls.single(steps_and_columns(values)[0])
        self.columns = chosen
        self._indexes = (frame.index,)
        if order is None and len(frame.names) > len(chosen) + len(by_names):
            self.unsorted_table = frame
        self._arrangement = Source((), by_names, order, step, ties, weights=weights)
        self._positions = np.arange(len(values))
        self._place_of_row = lines if callable(lines) else partial(_row_or_line, lines)
        if len(values) and (by_names or order is not None):
            self._arrange(frame)
        if weights is not None:
            sequence_of_row = self.in_row_order(self.sequence_of_step)
            self.weights = column_weights(frame[weights], weights, sequence_of_row, self._names, self._place_of_row)
        return self

    def _arrange(self, frame: Frame) -> None:
        """Group and sort the steps, which still stand as the rows of `frame` do."""
        how = self._arrangement
        with self.explaining():
            arranged = arrange_rows(
                frame,
                self.steps,
                by=how.by,
                order=how.order,
                step=how.step,
                keep_ties=how.ties == "keep",
                place=self.place,
            )
        self.steps = arranged.steps
        self.lengths = arranged.lengths
        self._names = arranged.names
        self._positions = arranged.positions
        if how.order is not None:
            cells = frame[how.order]
            zone = frame.time_zone(how.order) if cells.dtype.kind == "M" else None
            times = None if arranged.times is None else arranged.times[arranged.positions]
            self.stamps = Stamps(how.order, cells, times, zone, how.step)
        if arranged.times is not None and how.order is not None:
            self.set_times(arranged.times, how.order)

    def set_times(self, times: Array, column: Name) -> None:
        """Record the time of each of `steps`, and the column that they came from. No sequence may go back in time."""
        self.times = times
        self.time_name = column
        self.spacing = spacing(times, self.offsets)
        self._arrangement = replace(self._arrangement, uneven_times=column if self.spacing.uneven else None)

    def note_index(self, index: Index) -> None:
        """Record the pandas index of the rows of `values`. If those are just the steps, `source` judges its dates.

        Dates that are newest first say that the steps run the other way, and those are turned round.
        """
        self._indexes = (index,)
        is_dated = index is not None and index.dtype.kind == "M"
        if is_dated and not self._arrangement.by and self._arrangement.order is None:
            self._date_index = index
            if indexes.is_newest_first(index):
                self.steps = self.steps[::-1].copy()
                self._positions = np.arange(len(self.steps))[::-1]
                self._place_of_row = partial(_row_or_line, None)

    @property
    def has_row_labels(self) -> bool:
        """Whether any rows came with a pandas index other than the default."""
        return any(map(indexes.has_labels, self._indexes))

    @property
    def row_index(self) -> Index:
        """The pandas index of the rows of `values`; None if they came with no labels."""
        return indexes.joined(self._indexes)

    @cached_property
    def _uneven_index(self) -> str | None:
        """The name of the index of dates, if it is uneven. That takes a pass over it, so it is found on demand."""
        if self._date_index is None or is_evenly_spaced(self._date_index):
            return None
        return "index" if self._date_index.name is None else str(self._date_index.name)

    @property
    def values(self) -> Array:
        """All steps, flat. From a table, one for each of its rows, so that they can be assigned back."""
        return self.in_row_order(self.steps)

    def in_row_order(self, by_step: Array) -> Array:
        """Something for each of `steps`, in the order of `values`."""
        return by_step if self._positions is None else by_step[self._positions]

    @property
    def names(self) -> tuple[Name, ...]:
        """Each sequence's value of `by`, or its given name; else 0, 1, ..."""
        return tuple(range(len(self))) if self._names is None else self._names

    @property
    def is_named(self) -> bool:
        """Whether `names` were given or read from a table, and do not merely number the sequences."""
        return self._names is not None

    @property
    def source(self) -> Source | None:
        """How the sequences were taken from a table; None if they came from none, and their times are not uneven."""
        if self._date_index is not None and self._uneven_index is not None:
            return replace(self._arrangement, columns=self.columns or SERIES_COLUMNS, uneven_times=self._uneven_index)
        if self.columns is None:
            return None
        return replace(self._arrangement, columns=self.columns)

    @cached_property
    def offsets(self) -> Ints:
        """Where each sequence starts in `steps`, and then the number of steps."""
        return offsets_of(self.lengths)

    @property
    def sequence_of_step(self) -> Ints:
        """For each of `steps`, the number of its sequence."""
        return np.repeat(np.arange(len(self)), self.lengths)

    @property
    def step_weights(self) -> Floats | None:
        """For each of `steps`, its sequence's weight; None if there are no weights."""
        return None if self.weights is None else np.repeat(self.weights, self.lengths)

    def __len__(self) -> int:
        return len(self.lengths)

    def __iter__(self) -> Iterator[Array]:
        return (self[index] for index in range(len(self)))

    def __getitem__(self, key: Name) -> Array:
        if not isinstance(key, str):
            index = range(len(self))[key]  # A negative one counts from the end.
        elif key in self.names:
            index = self.names.index(key)
        else:
            raise InputError(unknown(key, self.names, "sequence"))
        return self.steps[self.offsets[index] : self.offsets[index + 1]]

    def __repr__(self) -> str:
        weighted = "" if self.weights is None else f", total weight {self.weights.sum():,.10g}"
        return f"<Sequences: {counted(len(self), 'sequence')}, {counted(len(self.steps), 'step')}{weighted}>"

    def with_weights(self, weights: object) -> Self:
        """The same sequences with other weights, or with None for no weights."""
        if weights is None and self.weights is None:
            return self
        result: Self = copy.copy(self)
        result._arrangement = replace(self._arrangement, weights=None)
        result.weights = None if weights is None else given_weights(weights, len(self), self._names)
        return result

    def as_measured(self) -> Self:
        """The same sequences, in which a model is to take even a number such as -999 as a measurement."""
        result = self.like(self.steps, self.columns)
        result.is_measured = True
        return result

    def selected(self, is_kept: Bools) -> Self:
        """The sequences for which `is_kept` is true. Messages still name each step's place in all the data."""
        is_kept_step = np.repeat(is_kept, self.lengths)
        kept_steps = np.flatnonzero(is_kept_step)
        kept_rows = np.flatnonzero(self.in_row_order(is_kept_step))
        result: Self = copy.copy(self)
        result.stamps = None
        result.unsorted_table = None
        if self._positions is not None:
            result._positions = offsets_of(is_kept_step)[self._positions[kept_rows]]
        if self._place_of_row is not None:
            result._place_of_row = partial(_place_among, self._place_of_row, kept_rows)
        if len(self._indexes) == len(self):
            result._indexes = tuple(compress(self._indexes, is_kept.tolist()))
        if len(self._indexes) == 1 and self._indexes[0] is not None:
            result._indexes = (self._indexes[0][kept_rows] if self.has_row_labels else None,)
        vars(result).pop("offsets", None)
        result.steps = self.steps[kept_steps]
        result._objects = None
        result.lengths = self.lengths[is_kept]
        result._names = tuple(compress(self.names, is_kept.tolist()))
        if self.weights is not None:
            result.weights = self.weights[is_kept]
        if self.times is not None and self.time_name is not None:
            result.set_times(self.times[kept_steps], self.time_name)
        return result

    def without_weightless(self) -> Self:
        """The sequences whose weight is not 0, which are all that a fit or a total score reads."""
        if self.weights is None or self.weights.all():
            return self
        return self.selected(self.weights > 0)

    # Other values for the same steps

    def like(self, steps: Array, columns: tuple[Name, ...] | None = None) -> Self:
        """Other per-step values, given sequence by sequence, with the same lengths, names and source rows."""
        result = object.__new__(type(self))
        vars(result).update(vars(self))
        result.steps = steps
        result._objects = None
        result.columns = columns
        return result

    def index_columns(self, taken: Container[str] = (), source: Source | None = None) -> dict[str, Array]:
        """For each of `values`, its "sequence" (if there are several) and its "step" in it, from 0.

        The sequence takes the name of `source`'s one `by` column, so that its model reads the table back. A name
        that is `taken` gets a number.
        """
        sequence_of_step = self.sequence_of_step
        columns: dict[str, Array] = {}
        if len(self) > 1:
            key = str(source.by[0]) if source and len(source.by) == 1 else "sequence"
            columns[key] = decode(sequence_of_step, self.names)
        columns[unused("step", columns)] = np.arange(len(sequence_of_step)) - self.offsets[sequence_of_step]
        return {unused(name, taken): self.like(column).values for name, column in columns.items()}

    def results_frame(self, results: Mapping[str, object], kind: str) -> Any:
        """A frame of the `index_columns` and some results for each of `values`, on the `row_index` if there is one."""
        return make_frame({**self.index_columns(), **results}, kind, self.row_index)

    def step_labels(self, steps: Ints) -> Index:
        """The `row_index` of some entries of `steps`; None if there is none, or skipped times were filled in."""
        index = self.row_index
        if index is None or len(index) != len(self.steps):
            return None
        return index[steps if self._positions is None else np.argsort(self._positions)[steps]]

    def align(self, other: object, what: str) -> Array:
        """A second value for each step, such as a label, in the order of `steps`. `what` names them in messages.

        `other` is a `Sequences` of the same lengths, or a flat vector in the order of `values`. Where both sides have
        them, sequences are matched by their names and rows by their pandas index. A step that was put in for a skipped
        time gets None.
        """
        if isinstance(other, Sequences):
            return paired_steps(self, other, what)
        if isinstance(other, str) and len(other) != len(self.steps):
            raise InputError(f"the {what} must be a value for each step, such as table[{other!r}], not a name")
        given, _ = steps_and_columns(other)
        index = self._indexes[0] if len(self._indexes) == 1 else self.row_index
        rows = indexes.matching_rows(index, pandas_index(other), what)
        if rows is not None:
            given = given[rows]
        if self._positions is None:
            return one_per_step(given, len(self.steps), what)
        by_row = one_per_step(given, len(self._positions), what)
        has_gaps = len(by_row) != len(self.steps)
        aligned = np.empty(len(self.steps), object if has_gaps else by_row.dtype)
        aligned[self._positions] = by_row
        return aligned

    def sequence_indexes(self) -> Sequence[Index]:
        """The pandas index of each sequence, or None for it. It is empty if there is none, or the rows were sorted."""
        if len(self._indexes) != 1:
            return self._indexes
        index = self._indexes[0]
        if index is None or self._arrangement.order is not None:
            return ()
        if len(self) > 1 and not self.has_row_labels:
            return ()
        if self._positions is not None:
            index = index[np.argsort(self._positions)]
        return [index[start:stop] for start, stop in pairwise(self.offsets.tolist())]

    # Where a step came from

    def place(self, step: int) -> str:
        """Where entry `step` of `steps` came from, in words: its line or row, or else its index in its sequence."""
        row = self._row_of(step)
        if self._place_of_row is not None and row is not None:
            return self._place_of_row(row)
        sequence = int(np.searchsorted(self.offsets, step, "right")) - 1
        index = f"index {step - self.offsets[sequence]}"
        if len(self) == 1 and self._names is None:
            return index
        return f"{index} of sequence {self.names[sequence]!r}"

    def _row_of(self, step: int) -> int | None:
        """The index in `values` of an entry of `steps`; None for a step that was put in for a skipped time."""
        if self._positions is None:
            return step
        rows = np.flatnonzero(self._positions == step)
        return int(rows[0]) if len(rows) else None

    def slimmed(self, place: Callable[[int], str]) -> Self:
        """A copy with no memory of the source table but `place`, which says where each of `steps` came from."""
        result: Self = copy.copy(self)
        result._positions = None
        result._indexes = ()
        result.stamps = None
        result.unsorted_table = None
        result._place_of_row = place
        return result

    @contextmanager
    def explaining(self) -> Iterator[None]:
        """A context in which a `BadValue` about one of `steps` is raised again with its place named."""
        try:
            yield
        except BadValue as error:
            raise self.explain(error) from None

    def explain(self, error: BadValue) -> InputError:
        """`error` with its place and its column named."""
        where = self.place(error.step)
        if error.column is not None:
            if self.columns:
                where += f", column {self.columns[error.column]!r}"
            elif self.steps.ndim > 1:
                where += f", column {error.column!r}"
        return InputError(f"{where}: {error.cause}")


def _row_or_line(lines: Ints | None, row: int) -> str:
    return f"row {row}" if lines is None else f"line {lines[row]}"


def _place_among(place: Callable[[int], str], rows: Ints, row: int) -> str:
    return place(int(rows[row]))
