"""What typed cells mean: a blank, a number in one of the usual spellings, or a name."""

from collections.abc import Collection

import numpy as np
import polars as pl

from sepset.core.arrays import Array, Floats
from sepset.core.errors import BadValue

BLANK_MARKS = ("NA", "N/A", "n/a", "NaN", "nan", "#N/A", "NULL", "null", "?")
_NO_NUMBER = (".", "-", "--", "na", "#NUM!")  # Blank in a column of numbers only.
_GAPS = r"[ \u{a0}\u{202f}'’]"  # noqa: RUF001
_EXPONENT = r"([eE][-+]?\d+)?$"
_COMMA_DECIMAL = r"^[-+]?([1-9]\d{0,2}(\.\d{3})+|\d*)(,\d+)?" + _EXPONENT
_COMMA_GROUPS = r"^[-+]?([1-9]\d{0,2}(,\d{3})+|\d*)(\.\d+)?" + _EXPONENT
_SAMPLE = 5000


def blanked(text: pl.Series, marks: Collection[str]) -> pl.Series:
    """`text` with null for each of `marks`."""
    return text.set(text.is_in(list(marks)).fill_null(False), None)


def _bare(text: pl.Series) -> pl.Series:
    """Without a currency or percent sign, spaces between thousands, or a typographic minus."""
    text = text.str.replace("\u2212", "-", literal=True).str.replace(r"^([-+]?)[$€£¥]\s*", "$1")
    text = text.str.replace(r"\s*[%$€£¥]$", "")
    grouped = text.str.contains(rf"^[-+]?\d{{1,3}}({_GAPS}\d{{3}})+([.,]\d+)?$").fill_null(False)
    return text.str.replace_all(_GAPS, "").zip_with(grouped, text)


def _parsed(text: pl.Series, decimal_comma: bool | None) -> pl.Series:
    """Numbers, and null for all else. A comma is read one way throughout: as its cells show, or else the file."""
    numbers = text.cast(pl.Float64, strict=False)
    if numbers.null_count() == text.null_count():
        return numbers
    text = _bare(text)
    commas = text.filter(text.str.contains(",", literal=True))
    as_decimal, as_groups = (int(commas.str.contains(each).sum()) for each in (_COMMA_DECIMAL, _COMMA_GROUPS))
    if not as_decimal and not as_groups:
        return text.cast(pl.Float64, strict=False)
    if as_decimal == as_groups and decimal_comma is None:
        row = int(text.str.contains(",", literal=True).arg_max() or 0)
        raise BadValue(row, f"the comma in {text[row]!r} may mark decimals or thousands; save the column without it")
    if as_decimal > as_groups or (as_decimal == as_groups and decimal_comma):
        spelling, plain = _COMMA_DECIMAL, text.str.replace_all(".", "", literal=True).str.replace(",", ".")
    else:
        spelling, plain = _COMMA_GROUPS, text.str.replace_all(",", "")
    return plain.set(~text.str.contains(spelling).fill_null(True), None).cast(pl.Float64, strict=False)


def numeric_share(text: pl.Series) -> float:
    """The share of the filled cells that are numbers, in a sample; 1 if none is filled."""
    filled = blanked(text.gather_every(len(text) // _SAMPLE + 1), _NO_NUMBER).drop_nulls()
    if not len(filled):
        return 1.0 if text.null_count() == len(text) else numeric_share(text.drop_nulls()) if text.has_nulls() else 0.0
    return 1 - _parsed(filled, True).null_count() / len(filled)


def as_numbers(text: pl.Series, decimal_comma: bool | None) -> Floats:
    """Cells as floats, with NaN for blanks. A cell that is neither is a `BadValue`."""
    text = blanked(text, _NO_NUMBER)
    numbers = _parsed(text, decimal_comma)
    if numbers.null_count() > text.null_count():
        row = int((numbers.is_null() & text.is_not_null()).arg_max() or 0)
        raise BadValue(row, f"{text[row]!r} is not a number; mend it, or leave it blank if it is unknown")
    return numbers.to_numpy(writable=True)


def as_names(text: pl.Series) -> Array:
    """Cells as names, with None for blanks. They are integers if all are plainly so; 007 stays as typed."""
    distinct = text.drop_nulls().unique(maintain_order=True)
    names: list[object] = distinct.to_list()
    if distinct.str.contains(r"^(0|-?[1-9][0-9]{0,17})$").all():
        if not text.has_nulls():
            return text.cast(pl.Int64).to_numpy()
        names = distinct.cast(pl.Int64).to_list()
    elif distinct.str.contains(r"^(0|-?[1-9][0-9]{0,14})\.0$").all():  # How pandas saves integers with blanks.
        names = distinct.str.strip_suffix(".0").cast(pl.Int64).to_list()
    codes = text.cast(pl.Enum(distinct)).to_physical().cast(pl.Int64).fill_null(-1).to_numpy()
    return np.take(np.array([*names, None], object), codes)
