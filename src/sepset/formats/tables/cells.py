"""What a cell means: a blank, a number in one of the usual spellings, or a name.

Every reader of a table takes its idea of a number from here. There are three uses.

- `as_numbers` is the parser. It reads a whole column, since only the column can show whether 1,234 has a decimal mark.
- `as_number` reads one cell of a stream, where there is no column to look at, and so takes fewer spellings.
- `looks_like_value` and its neighbours serve the guesses that come before any parsing, at the separator and the
  header. They ask only what a cell looks like.
"""

import re
import unicodedata
from collections.abc import Collection, Iterable
from typing import NamedTuple

import numpy as np
import polars as pl

from sepset.core.arrays import Array, Floats
from sepset.core.errors import BadValue, InputError

BLANK_MARKS = ("NA", "N/A", "n/a", "NaN", "nan", "#N/A", "NULL", "null", "?")
_BLANKS_AMONG_NUMBERS = (".", "na")  # A dash is not one, since in accounts it means 0.
_DASHES = ("-", "--")

# The parts of a number. Python and Polars read these patterns alike.
_SIGN = r"[-+]?"
_EXPONENT = r"([eE][-+]?\d+)?"
_CURRENCY = "$€£¥"
_GROUPED_BY_POINTS = r"[1-9]\d{0,2}(\.\d{3})+"
_GROUPED_BY_COMMAS = r"[1-9]\d{0,2}(,\d{3})+"
_GROUPING_SPACE = "[ \xa0\u202f'\u2019]"  # Spaces and apostrophes may stand between thousands too.
_SPELLINGS = {  # by decimal mark; the other mark may group thousands
    ",": rf"^{_SIGN}({_GROUPED_BY_POINTS}|\d*)(,\d+)?{_EXPONENT}$",
    ".": rf"^{_SIGN}({_GROUPED_BY_COMMAS}|\d*)(\.\d*)?{_EXPONENT}$",
}
_INFINITY = rf"(?i)^{_SIGN}inf(inity)?$"
_WITH_ONE_MARK = rf"^{_SIGN}\d+[.,]\d+$"
_GROUPED_BY_SPACES = rf"^{_SIGN}\d{{1,3}}({_GROUPING_SPACE}\d{{3}})+([.,]\d+)?$"
_UNIT = r"\d( [\p{L}°][\p{L}°/²³]{0,5}|°[CF]?)$"
_TRAILING_ZEROS = re.compile(r"(\d)[.,](0{1,2}|0{4,})$")  # Three of them may be thousands.
_THOUSANDS_BY_POINTS = re.compile(rf"{_SIGN}{_GROUPED_BY_POINTS}(,\d+)?")

_WELL_FORMED = re.compile("|".join(_SPELLINGS.values()))
_WITH_DECIMAL_COMMA = re.compile(rf"{_SIGN}\d+(,\d+)?{_EXPONENT}")
_WITH_UNIT = re.compile(rf"{_SIGN}[\d.,]+ [^\d\s]+")
_PLAIN = re.compile(rf"{_SIGN}[.\d]+")
_NUMBER_LIKE = re.compile(
    rf"[-+\u2212]?[{_CURRENCY}]?\s?((\d[\d.,' \xa0]*|[.,]\d+){_EXPONENT}|inf|infinity)\s?[%€]?", re.IGNORECASE
)
_DATE_LIKE = re.compile(r"\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}([ T].*)?")

_SAMPLED_CELLS = 5000  # on which a column is judged numeric


class Marks(NamedTuple):
    """What a file shows of its decimal mark, for a column whose own cells do not."""

    decimal: str | None = None
    separator: str | None = None


# Blanks


def blanked(text: pl.Series, marks: Collection[str]) -> pl.Series:
    """`text` with null for each of `marks`. A mark that is a number, such as -999, holds for -999.0 too."""
    is_blank = text.is_in(list(marks))
    numeric_marks = [_TRAILING_ZEROS.sub(r"\1", mark) for mark in marks if mark[-1:].isdigit()]
    if numeric_marks:
        is_blank |= text.str.replace(_TRAILING_ZEROS.pattern, "$1").is_in(numeric_marks)
    return text.set(is_blank.fill_null(False), None)


# Numbers


def as_numbers(text: pl.Series, marks: Marks) -> Floats:
    """Cells as floats, with NaN for blanks. A cell that is neither is a `BadValue`."""
    text = blanked(text, _BLANKS_AMONG_NUMBERS)
    numbers = _parse(text, marks)
    if numbers.null_count() > text.null_count():
        row = _first_true(numbers.is_null() & text.is_not_null())
        raise BadValue(row, f"{text[row]!r} is not a number; mend it, or if it means a blank, say so with --missing")
    if text.str.contains(f"[%{_CURRENCY}]").any():
        is_zero = (numbers == 0).fill_null(False)  # 0 is the same in any unit.
        _refuse_mixed_units(text.set(is_zero, None))
    return numbers.to_numpy(writable=True)


def as_number(cell: str, decimal: str | None) -> float | None:
    """One cell of a stream as a float; None if it is no number. `decimal` is the decimal mark, if that is known."""
    if decimal != ".":
        if _THOUSANDS_BY_POINTS.fullmatch(cell):
            if decimal is None and "," not in cell:
                raise InputError(_doubtful_mark(cell))
            cell = cell.replace(".", "")
        if "." not in cell:
            cell = cell.replace(",", ".")
    try:
        return float(cell)
    except ValueError:
        return None


def numeric_share(text: pl.Series) -> float:
    """The share of the filled cells that are numbers, in a sample; 1 if the column is empty. Dashes do not count."""
    filled = blanked(text, _BLANKS_AMONG_NUMBERS + _DASHES).drop_nulls()
    if filled.is_empty():
        return float(text.null_count() == len(text))
    sample = filled.gather_every(len(filled) // _SAMPLED_CELLS + 1)
    return 1 - _parse(sample, Marks(decimal=".")).null_count() / len(sample)


def bare_numbers(column: pl.Series) -> pl.Series:
    """The cells that are numbers with no unit or grouping, under either decimal mark; null for the rest."""
    return column.str.replace(",", ".").cast(pl.Float64, strict=False)


def decimal_mark(text: pl.Series) -> str | None:
    """The mark under which more of the cells are numbers; None if both fit alike, as with 1,234."""
    under_comma = int(text.str.contains(_SPELLINGS[","]).sum())
    under_point = int(text.str.contains(_SPELLINGS["."]).sum())
    if under_comma == under_point:
        return None
    return "," if under_comma > under_point else "."


def _parse(text: pl.Series, marks: Marks) -> pl.Series:
    """Numbers, and null for all else. One column has one decimal mark."""
    numbers = text.cast(pl.Float64, strict=False)
    points_are_decimal = marks.decimal != "," and marks.separator != ";"
    if points_are_decimal and numbers.null_count() == text.null_count():
        return numbers
    text = _without_signs(_without_shared_unit(text))
    mark = decimal_mark(text) or marks.decimal or _decimal_mark_by_separator(text, marks.separator)
    thousands = "." if mark == "," else ","
    plain = text.str.replace_all(thousands, "", literal=True).str.replace(",", ".")
    is_number = text.str.contains(_SPELLINGS[mark]) | text.str.contains(_INFINITY)
    return plain.set(~is_number.fill_null(True), None).cast(pl.Float64, strict=False)


def _without_shared_unit(text: pl.Series) -> pl.Series:
    """`text` without a unit such as kg or °C, if the cells show only one."""
    units = text.str.extract(_UNIT).drop_nulls().unique()
    return text.str.strip_suffix(units[0]) if len(units) == 1 else text


def _without_signs(text: pl.Series) -> pl.Series:
    """`text` with a plain minus in front, and no currency sign, percent sign or spaces between thousands."""
    text = text.str.normalize("NFKC").str.replace("\u2212", "-", literal=True)
    text = text.str.replace(r"^\((.+)\)$|^(.*\d)-$", "-$1$2")  # Accounts write -3 as (3) or 3-.
    text = text.str.replace(rf"^({_SIGN})[{_CURRENCY}]\s*", "$1")
    text = text.str.replace(rf"\s*[%{_CURRENCY}]$", "")
    is_grouped = text.str.contains(_GROUPED_BY_SPACES).fill_null(False)
    return text.str.replace_all(_GROUPING_SPACE, "").zip_with(is_grouped, text)


def _decimal_mark_by_separator(text: pl.Series, separator: str | None) -> str:
    """The decimal mark of a column whose cells fit both, or a `BadValue` where the separator does not tell either.

    Semicolons suggest decimal commas, and commas rule them out. A point is doubted only among semicolons.
    """
    is_doubtful = text.str.contains(_WITH_ONE_MARK).fill_null(False)
    if not is_doubtful.any():
        return "."
    row = _first_true(is_doubtful)
    if "," in text[row]:
        if separator == ";":
            return ","
        if separator == ",":
            return "."
    elif separator != ";":
        return "."
    raise BadValue(row, _doubtful_mark(text[row]))


def _doubtful_mark(cell: str) -> str:
    return f"the mark in {cell!r} may be for decimals or thousands; say which with --decimal"


def _refuse_mixed_units(text: pl.Series) -> None:
    """Signs are dropped, so 5% cannot stand with 0.04, nor one currency with another."""
    is_percentage = text.str.contains("%")
    units = is_percentage if is_percentage.any() else text.str.extract(f"([{_CURRENCY}])")
    first = _first_true(units.is_not_null())
    if units[first] is None:
        return
    differs = (units != units[first]).fill_null(False)
    if differs.any():
        row = _first_true(differs)
        raise BadValue(row, f"{text[row]!r} and {text[first]!r} are in different units; write them all in one")


def _first_true(flags: pl.Series) -> int:
    return int(flags.arg_max() or 0)


# What a cell looks like


def looks_like_value(cell: str) -> bool:
    """Whether a cell looks like a number or a date, and so not like the name of a column."""
    return bool(_NUMBER_LIKE.fullmatch(cell) or _DATE_LIKE.fullmatch(cell))


def is_well_formed_number(cell: str) -> bool:
    """Whether a cell is a number under either decimal mark, with no unit."""
    return _WELL_FORMED.match(cell) is not None


def is_plain_number(cell: str) -> bool:
    """Whether a cell is digits and points, perhaps with a sign."""
    return _PLAIN.fullmatch(cell) is not None


def is_number_with_decimal_comma(cell: str) -> bool:
    """Whether a cell is a whole number, or one such as 1,5."""
    return _WITH_DECIMAL_COMMA.fullmatch(cell) is not None


def is_number_with_unit(cell: str) -> bool:
    """Whether a cell is a number, a space and a word, such as 20.5 °C."""
    return _WITH_UNIT.fullmatch(cell) is not None


# Names

_INTEGER = r"^(0|-?[1-9][0-9]{0,17})$"  # with no zero in front, and short enough for 64 bits
_INTEGER_AS_FLOAT = r"^(0|-?[1-9][0-9]{0,14})\.0$"  # as pandas saves integers among blanks; exact as a float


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
        names = [name if name.isascii() or name in known else same_look(name) for name in distinct]
    codes = text.cast(pl.Enum(distinct)).to_physical().cast(pl.Int64).fill_null(-1).to_numpy()
    return np.take(np.array([*names, None], object), codes)


def same_look(name: str) -> str:
    """One spelling for names that look alike on a screen: composed accents and plain spaces."""
    return unicodedata.normalize("NFC", name).replace("\xa0", " ")


def near_twins(names: Iterable[str]) -> tuple[str, str] | None:
    """The first two names that differ only in case, width, spacing or a final stop; None if no two do."""
    first_with_key: dict[str, str] = {}
    for name in map(same_look, names):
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
