"""A table read from a file: its cells as they were typed, and each row's line."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from sepset.core.arrays import Array, Floats, Ints
from sepset.core.errors import BadValue, InputError
from sepset.core.frames import Frame, find_column
from sepset.core.names import Name, counted, listed
from sepset.core.times import undisguised
from sepset.formats.tables import cells

_COMPARED = 10_000
_YES_AND_NO = ["SI", "JA", "DA", "OK", "KO", "NO", "NE", "ON"]


@dataclass
class FileTable:
    """Columns of text from a text file or a workbook; typed ones from Parquet. An empty cell is null."""

    frame: pl.DataFrame
    lines: Ints | None = None  # None where the file has no lines
    headed: bool = True  # Without a header, columns are named "1", "2", ...
    marks: cells.Marks = field(default_factory=cells.Marks)
    missing: Sequence[str] | None = None  # the marks for a blank, in place of the usual ones
    notes: list[str] = field(default_factory=list)  # each choice that was made in reading it

    def check_marks(self) -> None:
        for name, _, mark in (each.rpartition("=") for each in self.missing or ()):
            if name and name.casefold() in map(str.casefold, self.columns):
                raise InputError(f"a mark for a blank holds in every column; write --missing {mark}")

    @property
    def columns(self) -> list[str]:
        return self.frame.columns

    def find(self, name: Name) -> str:
        """The column with this name, in any letter case."""
        return str(find_column(str(name), self.columns))

    def place(self, row: int) -> str:
        return f"row {row}" if self.lines is None else f"line {self.lines[row]}"

    def text(self, name: str, keep: Collection[Name] = ()) -> pl.Series:
        """A column as text, with null for blanks and their marks, except those in `keep`."""
        column = self.frame[name]
        if column.dtype.is_nested() or column.dtype == pl.Binary:
            raise InputError(f"column {name!r} holds {column.dtype} values; each cell must be one number or name")
        text = column.fill_nan(None).cast(pl.String) if column.dtype.is_float() else column.cast(pl.String)
        marks = set(cells.BLANK_MARKS if self.missing is None else self.missing) - set(map(str, keep))
        if column.dtype == pl.Enum and self.missing is None:  # The file has declared each of these a value.
            return text
        if self.missing is None and not keep and "NA" in text:
            others = text.filter(~text.is_in(cells.BLANK_MARKS))
            if others.str.contains("^[A-Z]{2}$").all() and not others.is_in(_YES_AND_NO).all():
                self.notes.append(
                    f"column {name!r}: 'NA' is a code like the others; if it is a blank, pass --missing NA"
                )
                marks.discard("NA")
        return cells.blanked(text, marks)

    def is_numeric(self, name: str) -> bool:
        """Whether nine in ten of the filled cells are numbers."""
        kind = self.frame[name].dtype
        share = cells.numeric_share(self.text(name)) if kind == pl.String else float(kind.is_numeric())
        if 0.5 < share < 0.9:
            word = self.text(name).filter(~self.text(name).str.contains(r"^[-+\d.,]+$")).mode().sort().head(1)
            advice = f"; if {word[0]!r} means a blank, say so with --missing" if len(word) else ""
            self.notes.append(f"column {name!r} is taken as text, as only {share:.0%} of its cells are numbers{advice}")
        return share >= 0.9

    def numbers(self, name: str) -> Floats:
        """A column as floats, with NaN for blanks. A stray word is an error with its line."""
        if self.frame[name].dtype.is_numeric() and self.missing is None:
            return self.frame[name].cast(pl.Float64).to_numpy(writable=True)
        return self._placed(name, lambda: cells.as_numbers(self.text(name), self.marks))

    def names(self, name: str, keep: Collection[Name] = ()) -> Array:
        """A column as names, with None for blanks."""
        return self._names(name, self._noted(name, keep), keep)

    def _noted(self, name: str, keep: Collection[Name]) -> pl.Series:
        text = self.text(name, keep)
        if marked := text.null_count() - self.frame[name].null_count():
            marks = self.frame[name].filter(text.is_null()).drop_nulls().unique().sort().to_list()
            self.notes.append(f"column {name!r}: {listed(marks)} in {counted(marked, 'cell')} read as blank")
        return text

    def values(self, name: str, keep: Collection[Name] = (), measured: bool = True) -> pl.Series:
        """A column as compactly as a model can take it: `numbers`, where it may be `measured`, or else `names`."""
        if (kind := self.frame[name].dtype) == pl.Enum or kind.is_temporal():
            return self.frame[name]
        text = self._noted(name, keep)
        distinct = text.drop_nulls().unique(maintain_order=True)
        found = self._names(name, distinct, keep).tolist()
        plain = all(isinstance(each, int) for each in found)
        if not plain and measured and not distinct.str.contains(r"^0\d+$").any() and self.is_numeric(name):
            try:
                return pl.Series(name, self.numbers(name), nan_to_null=True)
            except InputError as error:
                raise InputError(f"{error}. To learn each value as a state, pass --bins {name}=0") from None
        return text.replace_strict(distinct, found, return_dtype=pl.Int64 if plain else pl.Categorical)

    def identifiers(self, name: str) -> Array:
        """A column as names, in which only an empty cell is blank."""
        return self._names(name, self.text(name, keep=[*cells.BLANK_MARKS, *(self.missing or ())]), ())

    def joint_identifiers(self, first: str, second: str) -> tuple[Array, Array]:
        """Two columns of `identifiers` from one set, so that both are integers or neither is."""
        if all(self.frame[name].dtype.is_integer() and not self.frame[name].has_nulls() for name in (first, second)):
            return self.frame[first].cast(pl.Int64).to_numpy(), self.frame[second].cast(pl.Int64).to_numpy()
        marks = [*cells.BLANK_MARKS, *(self.missing or ())]
        both = self._names(first, pl.concat(self.text(name, marks) for name in (first, second)), ())
        return both[: len(self.frame)], both[len(self.frame) :]

    def _names(self, name: str, text: pl.Series, known: Collection[Name]) -> Array:
        distinct = text.drop_nulls().unique(maintain_order=True)
        if len(distinct) <= _COMPARED and (twins := cells.near_twins(distinct)) and not set(twins) <= set(known):
            self.notes.append(f"column {name!r} has both {twins[0]!r} and {twins[1]!r}, which are kept apart")
        return cells.as_names(text, known)

    def times(self, name: str) -> Array:
        """A column to sort by: numbers, dates, or text that is still to be read as dates."""
        if self.frame[name].dtype != pl.String:
            return Frame(self.frame)[name]
        text = self.text(name)
        if not (dates := undisguised(text)).equals(text):
            return np.asarray(dates.to_numpy())
        whole = not text.cast(pl.Int64, strict=False).has_nulls()  # Floats would merge nanosecond stamps.
        return self.numbers(name) if self.is_numeric(name) and not whole else np.asarray(text.to_numpy())

    def _placed(self, name: str, read: Callable[[], Floats]) -> Floats:
        try:
            return read()
        except BadValue as error:
            raise InputError(f"{self.place(error.step)}, column {name!r}: {error.cause}") from None
