"""The number formats of an Excel workbook that change what a cell says (ECMA-376, part 1, section 18.8.30 and 31).

A cell holds a bare number, and its format tells what was typed: 1.25 is 30:00:00 under `[h]:mm:ss`, and 7 is 007
under `000`. A format's rounding or percent sign is never applied, since that would change the value.
"""

import re
from collections.abc import Callable
from functools import partial
from typing import TypeAlias
from xml.etree.ElementTree import Element

import polars as pl

from sepset.formats.tables import durations

# From the numbers in some cells to their text. That is null where the plain reading of a cell is to stand.
Speller: TypeAlias = Callable[[pl.Series], pl.Series]

# The formats that a workbook need not define, of those that matter here.
_BUILT_IN = {
    "18": "h:mm AM/PM",
    "19": "h:mm:ss AM/PM",
    "20": "h:mm",
    "21": "h:mm:ss",
    "45": "mm:ss",
    "46": "[h]:mm:ss",
    "47": "mmss.0",
}
_ELAPSED = re.compile(r"\[(h+|m+|s+)\]")
_LITERAL = re.compile(r'"[^"]*"|\\.|[_*].')
_COLOUR_OR_LOCALE = re.compile(r"\[[^\]]*\]")
_DIGIT_PATTERN = re.compile(r"0[0\- ]*0")  # such as 00000, or 000-00-0000

_MILLISECONDS_PER_DAY = 86_400_000  # Excel takes times to the millisecond.
_LONGEST_DURATION = 1e9  # days
_LONGEST_CLOCK = 366  # days. Past this, a number that shows only its time of day is a date.


def spellers_by_style(styles: Element) -> dict[int, Speller]:
    """From the root of styles.xml, the speller for each style whose format changes what a cell says."""
    codes = _BUILT_IN | {
        element.get("numFmtId", ""): element.get("formatCode", "")
        for element in styles.iterfind("{*}numFmts/{*}numFmt")
    }
    by_id = {format_id: _speller_for(code) for format_id, code in codes.items()}
    spellers = [by_id.get(style.get("numFmtId", "")) for style in styles.iterfind("{*}cellXfs/{*}xf")]
    return {style: speller for style, speller in enumerate(spellers) if speller is not None}


def _speller_for(code: str) -> Speller | None:
    for_positive_numbers, _, _ = _LITERAL.sub("", code).lower().partition(";")
    if _ELAPSED.search(for_positive_numbers):
        return partial(_as_durations, longest=_LONGEST_DURATION)
    fields = _COLOUR_OR_LOCALE.sub("", for_positive_numbers)
    if re.search("[hs]", fields) and not re.search("[dy]|mmm", fields):
        return partial(_as_durations, longest=_LONGEST_CLOCK)

    pattern, _, _ = re.sub(r'[\\"]', "", _COLOUR_OR_LOCALE.sub("", code)).partition(";")
    if _DIGIT_PATTERN.fullmatch(pattern):
        return partial(_as_codes, pattern=pattern)
    return None


def _as_durations(days: pl.Series, longest: float) -> pl.Series:
    days = days.set(~(days.abs() <= longest).fill_null(False), None)
    milliseconds = (days * _MILLISECONDS_PER_DAY).round().cast(pl.Int64)
    return durations.as_text(milliseconds.cast(pl.Duration("ms")))


def _as_codes(numbers: pl.Series, pattern: str) -> pl.Series:
    """Whole numbers with their digits put in place of the pattern's zeros. The first zero takes any more."""
    is_code = ((numbers >= 0) & (numbers == numbers.floor())).fill_null(False)
    whole = numbers.set(~is_code, None).cast(pl.Int64, strict=False)
    digits = pl.first().cast(pl.String).str.zfill(pattern.count("0"))

    first_run, *later_parts = re.split("([- ]+)", pattern)
    remaining = pattern.count("0") - len(first_run)
    parts = [digits.str.head(-remaining) if remaining else digits]
    for part in later_parts:
        if part.startswith("0"):
            parts.append(digits.str.slice(-remaining, len(part)))
            remaining -= len(part)
        else:
            parts.append(pl.lit(part))
    return whole.to_frame().select(pl.concat_str(parts)).to_series()
