"""A table read from a file: its cells as they were typed, and each row's line.

A column is parsed only when it is asked for, and in the way that it is asked for: as numbers, names, identifiers or
times. A choice that is made in doing so is added to the table's notes.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from sepset.core.arrays import Array, Floats, Ints
from sepset.core.errors import BadValue, InputError
from sepset.core.frames import Frame, find_column
from sepset.core.names import Name, counted, listed
from sepset.core.times import undisguised
from sepset.formats.tables import cells

_NUMERIC_SHARE = 0.9  # of a column's filled cells. With this many numbers, any other cell is a mistake.
_DOUBTFUL_SHARE = 0.5  # With more numbers than this, a column that is taken as text gets a note.
_MOST_COMPARED = 10_000  # distinct names, among which near twins are sought
_YES_AND_NO = ["SI", "JA", "DA", "OK", "KO", "NO", "NE", "ON"]


@dataclass
class FileTable:
    """Columns of text from a text file or a workbook; typed ones from Parquet or ARFF. An empty cell is null."""

    frame: pl.DataFrame
    lines: Ints | None = None  # the line of each row; None where the file has no lines
    headed: bool = True  # Without a header, columns are named "1", "2", ...
    marks: cells.Marks = field(default_factory=cells.Marks)
    missing: Sequence[str] | None = None  # the marks for a blank, in place of the usual ones
    notes: list[str] = field(default_factory=list)  # each choice that was made in reading it

    @property
    def columns(self) -> list[str]:
        """The names of the columns."""
        return self.frame.columns

    def find(self, name: Name) -> str:
        """The column with this name, in any letter case."""
        return str(find_column(str(name), self.columns))

    def place(self, row: int) -> str:
        """Where a row came from, for a message."""
        return f"row {row}" if self.lines is None else f"line {self.lines[row]}"

    def check_marks(self) -> None:
        """Refuse a mark for a blank that is written as if for one column, as in `--missing age=0`."""
        for given in self.missing or ():
            name, _, mark = given.rpartition("=")
            if name and name.casefold() in map(str.casefold, self.columns):
                raise InputError(f"a mark for a blank holds in every column; write --missing {mark}")

    def text(self, name: str, keep: Collection[Name] = ()) -> pl.Series:
        """A column as text, with null for blanks and their marks, except the marks in `keep`."""
        column = self.frame[name]
        if column.dtype.is_nested() or column.dtype == pl.Binary:
            raise InputError(f"column {name!r} holds {column.dtype} values; each cell must be one number or name")
        if column.dtype.is_float():
            column = column.fill_nan(None)
        text = column.cast(pl.String)
        kept = set(map(str, keep))
        if self.missing is not None:
            return cells.blanked(text, set(self.missing) - kept)
        if column.dtype == pl.Enum:  # The file has declared each of these a value.
            return text
        if not keep and _na_is_a_code(text):
            self.notes.append(f"column {name!r}: 'NA' is a code like the others; if it is a blank, pass --missing NA")
            kept.add("NA")
        return cells.blanked(text, set(cells.BLANK_MARKS) - kept)

    # Numbers

    def is_numeric(self, name: str) -> bool:
        """Whether a column is typed as numbers, or nine in ten of its filled cells are numbers."""
        dtype = self.frame[name].dtype
        if dtype != pl.String:
            return dtype.is_numeric()
        text = self.text(name)
        share = cells.numeric_share(text)
        if _DOUBTFUL_SHARE < share < _NUMERIC_SHARE:
            note = f"column {name!r} is taken as text, as only {share:.0%} of its cells are numbers"
            word = _commonest_word(text)
            if word is not None:
                note += f"; if {word!r} means a blank, say so with --missing"
            self.notes.append(note)
        return share >= _NUMERIC_SHARE

    def numbers(self, name: str) -> Floats:
        """A column as floats, with NaN for blanks. A stray word is an error with its line."""
        column = self.frame[name]
        if column.dtype.is_numeric() and self.missing is None:
            return column.cast(pl.Float64).to_numpy(writable=True)
        try:
            return cells.as_numbers(self.text(name), self.marks)
        except BadValue as error:
            raise InputError(f"{self.place(error.step)}, column {name!r}: {error.cause}") from None

    # Names

    def names(self, name: str, keep: Collection[Name] = ()) -> Array:
        """A column as names, with None for blanks. The names in `keep` stay as they are, and are never blanks."""
        return self._as_names(name, self._text_noting_blanks(name, keep), keep)

    def identifiers(self, name: str) -> Array:
        """A column as names, in which only an empty cell is blank."""
        return self._as_names(name, self._text_as_typed(name))

    def joint_identifiers(self, first: str, second: str) -> tuple[Array, Array]:
        """Two columns of `identifiers` from one set, so that both are integers or neither is."""
        pair = (self.frame[first], self.frame[second])
        if all(column.dtype.is_integer() and not column.has_nulls() for column in pair):
            return pair[0].cast(pl.Int64).to_numpy(), pair[1].cast(pl.Int64).to_numpy()
        stacked = pl.concat([self._text_as_typed(first), self._text_as_typed(second)])
        names = self._as_names(first, stacked)
        return names[: len(self.frame)], names[len(self.frame) :]

    def _text_as_typed(self, name: str) -> pl.Series:
        """A column as text in which no mark is a blank."""
        return self.text(name, keep=[*cells.BLANK_MARKS, *(self.missing or ())])

    def _text_noting_blanks(self, name: str, keep: Collection[Name]) -> pl.Series:
        """`text`, with a note of the marks that were taken for blanks, since among names they could be meant."""
        column = self.frame[name]
        text = self.text(name, keep)
        marked = text.null_count() - column.null_count()
        if marked:
            marks = column.filter(text.is_null()).drop_nulls().unique().sort().to_list()
            self.notes.append(f"column {name!r}: {listed(marks)} in {counted(marked, 'cell')} read as blank")
        return text

    def _as_names(self, name: str, text: pl.Series, known: Collection[Name] = ()) -> Array:
        """The cells of column `name` as names, with a note if two look like one, unless both are `known`."""
        distinct = text.drop_nulls().unique(maintain_order=True)
        twins = cells.near_twins(distinct) if len(distinct) <= _MOST_COMPARED else None
        if twins is not None and not set(twins) <= set(known):
            self.notes.append(f"column {name!r} has both {twins[0]!r} and {twins[1]!r}, which are kept apart")
        return cells.as_names(text, known)

    # Either, and times

    def values(self, name: str, keep: Collection[Name] = (), measured: bool = True) -> pl.Series:
        """A column as compactly as a model can take it: as integers, as floats or as categories.

        It is floats only if it may be `measured`, is numeric, and has no code such as 007. `keep` is as in `names`.
        """
        column = self.frame[name]
        if column.dtype == pl.Enum or column.dtype.is_temporal():
            return column
        text = self._text_noting_blanks(name, keep)
        distinct = text.drop_nulls().unique(maintain_order=True)
        names = self._as_names(name, distinct, keep).tolist()
        if all(isinstance(value, int) for value in names):
            return text.replace_strict(distinct, names, return_dtype=pl.Int64)
        if measured and not distinct.str.contains(r"^0\d+$").any() and self.is_numeric(name):
            try:
                return pl.Series(name, self.numbers(name), nan_to_null=True)
            except InputError as error:
                raise InputError(f"{error}. To learn each value as a state, pass --bins {name}=0") from None
        return text.replace_strict(distinct, names, return_dtype=pl.Categorical)

    def times(self, name: str) -> Array:
        """A column to sort by: numbers, dates, or text that `core.times.as_times` is still to read."""
        if self.frame[name].dtype != pl.String:
            return Frame(self.frame)[name]
        text = self.text(name)
        dates = undisguised(text)
        if not dates.equals(text):
            return dates.to_numpy()
        are_integers = not text.cast(pl.Int64, strict=False).has_nulls()  # Floats would merge nanosecond stamps.
        if self.is_numeric(name) and not are_integers:
            return self.numbers(name)
        return np.asarray(text.to_numpy())


def _na_is_a_code(text: pl.Series) -> bool:
    """Whether NA stands among other codes of two capitals, such as EU, that are not words for yes and no."""
    if "NA" not in text:
        return False
    others = text.filter(~text.is_in(cells.BLANK_MARKS))
    return others.str.contains("^[A-Z]{2}$").all() and not others.is_in(_YES_AND_NO).all()


def _commonest_word(text: pl.Series) -> str | None:
    """The commonest cell that holds more than digits, signs and marks."""
    commonest = text.filter(~text.str.contains(r"^[-+\d.,]+$")).mode().sort()
    return None if commonest.is_empty() else str(commonest[0])
