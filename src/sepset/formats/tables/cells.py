"""A column of text as numbers or as names.

`core/cells.py` says what one cell means. What only a whole column can show is settled here: its decimal mark, its unit,
and whether its words are names or mistakes among numbers.
"""

import math
import re
import unicodedata
from collections.abc import Collection, Iterable
from typing import NamedTuple

import numpy as np
import polars as pl

from sepset.core import cells
from sepset.core.arrays import Array, Floats
from sepset.core.errors import BadValue
from sepset.core.roles.doubts import FEW_NUMBERS

_TRAILING_ZEROS = re.compile(r"(\d)[.,](0{1,2}|0{4,})$")  # Three of them may be thousands.
_FITS_BOTH_MARKS = r"^\D*[1-9]\d{0,2}[.,]\d{3}\D*$"
_SAMPLED_CELLS = 2000  # on which a column is judged numeric
_TELLING_CELLS = 200  # in which its decimal mark is sought
_NUMERIC_SHARE = 0.9  # of a column's filled cells. With this many numbers, any other cell is a mistake.
_FEW_STRAYS = 5  # different words or units. Among measurements, so few are mistakes too.

_INTEGER = r"^(0|-?[1-9][0-9]{0,17})$"  # with no zero in front, and short enough for 64 bits
_INTEGER_AS_FLOAT = r"^(0|-?[1-9][0-9]{0,14})\.0$"  # as pandas saves integers among blanks; exact as a float


class Marks(NamedTuple):
    """What a file shows of its decimal mark, for a column whose own cells do not."""

    decimal: str | None = None
    separator: str | None = None


class Amounts(NamedTuple):
    """A column read as numbers."""

    numbers: Floats  # NaN for a blank or a word
    units: pl.Series  # of each cell; null for a blank or a word
    text: pl.Series  # null for a blank
    doubt: BadValue | None  # of the decimal mark

    @property
    def unit(self) -> str:
        """The unit of most of the cells. A 0 is the same in any unit, and does not count."""
        units = self.units.filter(self.numbers != 0).drop_nulls()
        return "" if (units == "").all() else str(units.mode().sort()[0])

    @property
    def is_stray(self) -> pl.Series:
        """For each cell, whether it is a word, or a number in another unit than most are."""
        fits = (self.units == self.unit).fill_null(False) | pl.Series(self.numbers == 0)
        return self.text.is_not_null() & ~fits


def blanked(text: pl.Series, marks: Collection[str]) -> pl.Series:
    """`text` with null for each of `marks`. A mark that is a number, such as -999, holds for -999.0 too."""
    is_blank = text.is_in(list(marks))
    numeric_marks = [_TRAILING_ZEROS.sub(r"\1", mark) for mark in marks if mark[-1:].isdigit()]
    if numeric_marks:
        is_blank |= text.str.replace(_TRAILING_ZEROS.pattern, "$1").is_in(numeric_marks)
    return text.set(is_blank.fill_null(False), None)


def read_amounts(text: pl.Series, marks: Marks) -> Amounts:
    """Each cell's number and unit. Polars casts the bare numbers, and the parser of cells gets the rest, each once."""
    text = blanked(text, cells.BLANKS_AMONG_NUMBERS)
    numbers = text.cast(pl.Float64, strict=False)
    doubt = None
    if numbers.null_count() > text.null_count() or marks.decimal == "," or marks.separator == ";":
        decimal, doubt = _decimal_mark(text, marks)
        if decimal == ",":
            has_point = text.str.contains(".", literal=True).fill_null(False)
            numbers = text.set(has_point, None).str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    units = pl.repeat("", len(text), eager=True).set(numbers.is_null(), None)
    if numbers.null_count() > text.null_count():
        others = text.filter(numbers.is_null()).drop_nulls().unique()
        amounts = [cells.as_amount(cell, decimal) or (None, None) for cell in others]
        values, other_units = zip(*amounts, strict=True)
        numbers = numbers.fill_null(text.replace_strict(others, pl.Series(values, dtype=pl.Float64), default=None))
        units = units.fill_null(text.replace_strict(others, pl.Series(other_units, dtype=pl.String), default=None))
    return Amounts(numbers.to_numpy(writable=True), units, text, doubt)


def _decimal_mark(text: pl.Series, marks: Marks) -> tuple[str, BadValue | None]:
    """The decimal mark that a column shows, or else its file; and the error to raise if neither does."""
    marked = text.filter(text.str.contains_any([".", ","]))
    fits_both = marked.head(_TELLING_CELLS).str.contains(_FITS_BOTH_MARKS)
    telling = marked.filter(~marked.str.contains(_FITS_BOTH_MARKS)) if fits_both.all() else marked
    decimal = cells.decimal_mark(telling.head(_TELLING_CELLS)) or marks.decimal
    if decimal is not None or not fits_both.any():
        return decimal or ".", None
    cell = marked.head(_TELLING_CELLS).filter(fits_both)[0]
    decimal = cells.settled_decimal_mark(cell, marks.separator)
    if decimal is None:
        return ".", BadValue(_first_true(text == cell), cells.doubtful_mark(cell))
    return decimal, None


def as_numbers(text: pl.Series, marks: Marks) -> Floats:
    """Cells as floats, with NaN for blanks. A word, or a unit that not all of them carry, is a `BadValue`."""
    return checked(read_amounts(text, marks))


def checked(amounts: Amounts) -> Floats:
    """The numbers of a column, if each cell is a blank or an amount in the one unit."""
    if amounts.doubt is not None:
        raise amounts.doubt
    is_stray = amounts.is_stray
    if not is_stray.any():
        return amounts.numbers
    row = _first_true(is_stray)
    cell = amounts.text[row]
    if amounts.units[row] is not None:
        usual = amounts.text[_first_true((amounts.units == amounts.unit) & pl.Series(amounts.numbers != 0))]
        raise BadValue(row, cells.mixed_units(cell, usual))
    raise BadValue(row, cells.not_a_number(cell))


def sample_of(text: pl.Series, marks: Marks) -> Amounts:
    """Some of the filled cells, from all along the column."""
    filled = text.drop_nulls()
    return read_amounts(filled.gather_every(len(filled) // _SAMPLED_CELLS + 1), marks)


def are_numbers(sample: Amounts) -> bool:
    """Whether a column is one of numbers, so that any other cell in it is a mistake, and no name.

    It is if nine in ten of its cells are numbers in one unit, or if they are measurements among a few other things.
    """
    is_stray = sample.is_stray
    distinct = np.unique(sample.numbers[np.isfinite(sample.numbers)])
    are_few_and_whole = len(distinct) <= FEW_NUMBERS and not (distinct % 1).any()
    if are_few_and_whole and _look_like_labels(sample):
        return False
    if is_stray.sum() <= (1 - _NUMERIC_SHARE) * sample.text.count() + 1e-9:
        return True
    kinds_of_stray = sample.units.fill_null(sample.text).filter(is_stray).n_unique()
    has_sign = sample.units.str.contains(r"[%\p{Sc}]").any()
    are_measured = len(distinct) > 2 and (not are_few_and_whole or has_sign)
    return kinds_of_stray <= min(_FEW_STRAYS, math.ceil(len(distinct) / 2)) and are_measured


def _look_like_labels(sample: Amounts) -> bool:
    """Whether every cell is such as (1) or 2A, which could only by a stretch be amounts."""
    filled = sample.text.drop_nulls()
    return len(filled) > 0 and filled.str.contains(r"^\(\d+\)$|^\d+\p{L}$").all()


def _first_true(flags: pl.Series) -> int:
    return int(flags.fill_null(False).arg_max() or 0)


def as_names(text: pl.Series, known: Collection[object] = ()) -> Array:
    """Cells as names, with None for blanks. They are integers if all are plainly so; 007 stays as typed.

    A name is spelt as `same_look` spells it, unless it is `known` as it stands.
    """
    distinct = text.drop_nulls().unique(maintain_order=True)
    names: list[object]
    if distinct.str.contains(_INTEGER).all():
        if not text.has_nulls():
            return text.cast(pl.Int64).to_numpy()
        names = distinct.cast(pl.Int64).to_list()
    elif distinct.str.contains(_INTEGER_AS_FLOAT).all():
        names = distinct.str.strip_suffix(".0").cast(pl.Int64).to_list()
    else:
        names = [name if name.isascii() or name in known else cells.same_look(name) for name in distinct]
    codes = text.cast(pl.Enum(distinct)).to_physical().cast(pl.Int64).fill_null(-1).to_numpy()
    return np.take(np.array([*names, None], object), codes)


def near_twins(names: Iterable[str]) -> tuple[str, str] | None:
    """The first two names that differ only in case, width, spacing or a final stop; None if no two do."""
    first_with_key: dict[str, str] = {}
    for name in map(cells.same_look, names):
        words = unicodedata.normalize("NFKC", name).casefold().split()
        key = " ".join(words).rstrip(".")
        # Case is meant in single letters, and in genotypes such as Aa and aa.
        is_genotype = len(key) == 2 and name.isalpha() and name[0].lower() == name[1].lower()
        if len(key) <= 1 or is_genotype:
            continue
        first = first_with_key.setdefault(key, name)
        if first != name:
            return first, name
    return None
