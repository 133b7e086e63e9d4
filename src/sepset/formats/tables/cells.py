"""What typed cells mean: a blank, a number in one of the usual spellings, or a name."""

import re
import unicodedata
from collections.abc import Collection, Iterable
from typing import NamedTuple

import numpy as np
import polars as pl

from sepset.core.arrays import Array, Floats
from sepset.core.errors import BadValue

BLANK_MARKS = ("NA", "N/A", "n/a", "NaN", "nan", "#N/A", "NULL", "null", "?")
_NO_NUMBER = (".", "na")  # Blank in a column of numbers only. A dash is not, since in accounts it means 0.
_GAPS = r"[ \u{a0}\u{202f}'\u{2019}]"
_EXPONENT = r"([eE][-+]?\d+)?$"
_SPELLINGS = {  # by decimal mark; the other mark may group thousands
    ",": r"^[-+]?([1-9]\d{0,2}(\.\d{3})+|\d*)(,\d+)?" + _EXPONENT,
    ".": r"^[-+]?([1-9]\d{0,2}(,\d{3})+|\d*)(\.\d*)?" + _EXPONENT,
}
_SAMPLE = 5000
_NOUGHTS = re.compile(r"(\d)[.,](0{1,2}|0{4,})$")
_UNIT = r"\d( [\p{L}°][\p{L}°/²³]{0,5}|°[CF]?)$"


class Marks(NamedTuple):
    """What a file shows of its decimal mark, for a column whose own cells do not."""

    decimal: str | None = None
    separator: str | None = None


def blanked(text: pl.Series, marks: Collection[str]) -> pl.Series:
    """`text` with null for each of `marks`. One that is a number holds with noughts after its decimal mark too."""
    marked = text.is_in(list(marks))
    if numbers := [_NOUGHTS.sub(r"\1", mark) for mark in marks if mark[-1:].isdigit()]:
        marked |= text.str.replace(_NOUGHTS.pattern, "$1").is_in(numbers)
    return text.set(marked.fill_null(False), None)


def _bare(text: pl.Series) -> pl.Series:
    """With a plain minus in front, and no currency sign, percent sign, shared unit or spaces between thousands."""
    if len(units := text.str.extract(_UNIT).drop_nulls().unique()) == 1:
        text = text.str.strip_suffix(units[0])
    text = text.str.normalize("NFKC").str.replace("\u2212", "-", literal=True)
    text = text.str.replace(r"^\((.+)\)$|^(.*\d)-$", "-$1$2").str.replace(r"^([-+]?)[$€£¥]\s*", "$1")
    text = text.str.replace(r"\s*[%$€£¥]$", "")
    grouped = text.str.contains(rf"^[-+]?\d{{1,3}}({_GAPS}\d{{3}})+([.,]\d+)?$").fill_null(False)
    return text.str.replace_all(_GAPS, "").zip_with(grouped, text)


def decimal_mark(text: pl.Series) -> str | None:
    """The mark under which more of the cells are numbers; None if both fit alike, as with 1,234."""
    comma, point = (int(text.str.contains(_SPELLINGS[mark]).sum()) for mark in ",.")
    return None if comma == point else "," if comma > point else "."


def _parsed(text: pl.Series, marks: Marks) -> pl.Series:
    """Numbers, and null for all else. One column has one decimal mark."""
    numbers = text.cast(pl.Float64, strict=False)
    if numbers.null_count() == text.null_count() and marks.decimal != "," and marks.separator != ";":
        return numbers
    text = _bare(text)
    doubtful = text.str.contains(r"^[-+]?\d+[.,]\d+$").fill_null(False)
    mark = decimal_mark(text) or marks.decimal
    if mark is None and doubtful.any():
        row = int(doubtful.arg_max() or 0)
        # Semicolons suggest decimal commas, and commas rule them out. A point is doubted only among semicolons.
        usual = {";": ",", ",": "."}.get(marks.separator or "") if "," in text[row] else "."
        if usual is None or (usual, marks.separator) == (".", ";"):
            raise BadValue(row, f"the mark in {text[row]!r} may be for decimals or thousands; say which with --decimal")
        mark = usual
    plain = text.str.replace_all("." if mark == "," else ",", "", literal=True).str.replace(",", ".")
    fits = text.str.contains(_SPELLINGS[mark or "."]) | text.str.contains(r"(?i)^[-+]?inf(inity)?$")
    return plain.set(~fits.fill_null(True), None).cast(pl.Float64, strict=False)


def numeric_share(text: pl.Series) -> float:
    """The share of the filled cells that are numbers, in a sample; 1 if none is filled."""
    filled = blanked(text, [*_NO_NUMBER, "-", "--"]).drop_nulls()
    if not len(filled):
        return float(text.null_count() == len(text))
    filled = filled.gather_every(len(filled) // _SAMPLE + 1)
    return 1 - _parsed(filled, Marks(".")).null_count() / len(filled)


def as_numbers(text: pl.Series, marks: Marks) -> Floats:
    """Cells as floats, with NaN for blanks. A cell that is neither is a `BadValue`."""
    text = blanked(text, _NO_NUMBER)
    numbers = _parsed(text, marks)
    if numbers.null_count() > text.null_count():
        row = int((numbers.is_null() & text.is_not_null()).arg_max() or 0)
        raise BadValue(row, f"{text[row]!r} is not a number; mend it, or if it means a blank, say so with --missing")
    if text.str.contains("[%$€£¥]").any():
        _refuse_mixed(text.set((numbers == 0).fill_null(False), None))
    return numbers.to_numpy(writable=True)


def _refuse_mixed(text: pl.Series) -> None:
    """Signs are dropped, so 5% cannot stand with 0.04, nor one currency with another."""
    percent = text.str.contains("%")
    signs = percent if percent.any() else text.str.extract("([$€£¥])")
    first = int(signs.is_not_null().arg_max() or 0)
    if signs[first] is not None and (odd := (signs != signs[first]).fill_null(False)).any():
        row = int(odd.arg_max() or 0)
        raise BadValue(row, f"{text[row]!r} and {text[first]!r} are in different units; write them all in one")


def same_look(name: str) -> str:
    """One spelling for names that look alike on a screen: composed accents and plain spaces."""
    return unicodedata.normalize("NFC", name).replace("\xa0", " ")


def as_names(text: pl.Series, known: Collection[object] = ()) -> Array:
    """Cells as names, with None for blanks. They are integers if all are plainly so; 007 stays as typed."""
    distinct = text.drop_nulls().unique(maintain_order=True)
    names: list[object]
    if distinct.str.contains(r"^(0|-?[1-9][0-9]{0,17})$").all():
        if not text.has_nulls():
            return text.cast(pl.Int64).to_numpy()
        names = distinct.cast(pl.Int64).to_list()
    elif distinct.str.contains(r"^(0|-?[1-9][0-9]{0,14})\.0$").all():  # How pandas saves integers with blanks.
        names = distinct.str.strip_suffix(".0").cast(pl.Int64).to_list()
    else:
        names = [name if name.isascii() or name in known else same_look(name) for name in distinct]
    codes = text.cast(pl.Enum(distinct)).to_physical().cast(pl.Int64).fill_null(-1).to_numpy()
    return np.take(np.array([*names, None], object), codes)


def near_twins(names: Iterable[str]) -> tuple[str, str] | None:
    """Two names of several letters that differ only in case, width, spacing or a final stop."""
    seen: dict[str, str] = {}
    for name in map(same_look, names):
        key = " ".join(unicodedata.normalize("NFKC", name).casefold().split()).rstrip(".")
        if (
            len(key) > 1
            and not (len(key) == 2 and name.isalpha() and name[0].lower() == name[1].lower())
            and seen.setdefault(key, name) != name
        ):
            return seen[key], name
    return None
