"""The role of one column, from its own values."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np

from sepset.core.arrays import Array, Floats
from sepset.core.names import PANDAS_INDEX, Name, distinct_values, is_missing
from sepset.core.spacing import are_years, digits_as_dates
from sepset.core.times import counting_down, numbers_as_dates, recognised

if TYPE_CHECKING:
    import polars as pl

FEWEST_TELLING_ROWS = 8  # With fewer rows, it says nothing that no value recurs.
MOSTLY = 0.8  # of the changes from row to row. A counter starts again for each sequence.
MONTHS = 12
_NEARLY_ALL = 0.9
_EVEN_TOLERANCE = 1e-3  # of a gap
_FEWEST_DATES = 3  # in digits, for them to be no chance
_GLANCED_AT = 200  # rows

_DATE_PUNCTUATION = re.compile(r"\d{4}\D|\D\d{4}|\d:\d\d|\d[-/.]\w+[-/.]\d|^\w{3}[- ]\d\d$")
_ID_NAME = re.compile(r"(^|[ _.:-])(?i:id|identifier|uuid|key|code)$|[a-z]I[dD]$|^(?i:id)[ _.-]")
_TIME_WORD = r"t|ts|time|timestamp|datetime|epoch|date|year|quarter|month|week|day|hour|minute|step|frame|position"
_TIME_NAME = re.compile(rf"(?i)(^|[ _.-])({_TIME_WORD})$|^time|_at$")
_BARE_TIME_NAME = re.compile(rf"(?i){_TIME_WORD}")


class Role(Enum):
    """What a column is for. Each value is the phrase by which a note names it."""

    DATA = "data"
    TIME = "times"
    COUNTER = "a row counter"
    IDENTIFIER = "an identifier"
    KEY = "tells sequences apart"
    CONSTANT = "constant"
    EMPTY = "empty"


ROW_LABELS = (Role.TIME, Role.COUNTER, Role.IDENTIFIER)


class Content(Enum):
    """What the cells of a column are."""

    NUMBERS = "numbers"
    TIMES = "times"
    NAMES = "names"


@dataclass(frozen=True)
class Column:
    """A column with a number or a date for each row, and NaN or NaT for a blank. Names are given as codes."""

    name: Name
    content: Content
    cells: Array
    words: Sequence[str] = ()  # the name for each code, if there are so few that they could be months

    @classmethod
    def of(cls, name: Name, values: Array) -> Self:
        """A column of a user's frame. Polars is loaded only for text that may be dates."""
        if values.dtype.kind in "iuf":
            return cls(name, Content.NUMBERS, values.astype(float, copy=False))
        if values.dtype.kind == "M":
            return cls(name, Content.TIMES, values)
        distinct, codes = distinct_values(values)
        column = cls.of_codes(name, distinct, codes)
        if column.content is Content.NAMES and 2 * len(distinct) > len(codes) and re.search(r"\d", str(values[0])):
            import polars as pl

            return cls.of_countdown(name, pl.Series(list(map(str, values)))) or column
        return column

    @classmethod
    def of_countdown(cls, name: Name, labels: "pl.Series") -> Self | None:
        """A column of labels as times, if their numbers fall from row to row and its name is no identifier's."""
        ranks = None if is_named_as_identifier(name) else counting_down(labels)
        return None if ranks is None else cls(name, Content.TIMES, ranks.astype(float))

    @classmethod
    def of_codes(cls, name: Name, distinct: Sequence[object], codes: Array) -> Self:
        """A column given as its distinct values and each row's index among them, with -1 for a blank."""
        if set(map(type, distinct)) <= {int, float}:
            return cls(name, Content.NUMBERS, np.array([*distinct, np.nan], float)[codes])
        is_blank = np.array([*map(is_missing, distinct), True])
        filled = [value for value in distinct if not is_missing(value)]
        if all(isinstance(value, int | float) and not isinstance(value, bool) for value in filled):
            numbers = np.full(len(is_blank), np.nan)
            numbers[~is_blank] = filled
            return cls(name, Content.NUMBERS, numbers[codes])
        if _DATE_PUNCTUATION.search(str(filled[0])):
            import polars as pl

            text = [None if is_missing(value) else str(value) for value in (*distinct, None)]
            times = recognised(pl.Series(text, dtype=pl.String))
            if times is not None:
                return cls(name, Content.TIMES, times[codes])
        words = [str(value) for value in distinct] if len(distinct) <= MONTHS else []
        return cls(name, Content.NAMES, np.where(is_blank[codes], np.nan, codes), words)

    @cached_property
    def filled(self) -> Array:
        """The cells that are not blank."""
        return self.cells[np.isfinite(self.cells)]

    @cached_property
    def distinct(self) -> Array:
        """The values that occur, rising."""
        return np.unique(self.filled)

    @cached_property
    def is_discrete(self) -> bool:
        """Whether it holds names or whole numbers."""
        if self.content is Content.NUMBERS:
            return not (self.filled[:_GLANCED_AT] % 1).any() and not (self.filled % 1).any()
        return self.content is Content.NAMES

    @property
    def is_named_as_time(self) -> bool:
        """Whether its name would suit a column of times."""
        return _TIME_NAME.search(str(self.name)) is not None


def is_named_as_identifier(name: Name) -> bool:
    """Whether a column's name says that its whole numbers are labels, and no amounts."""
    return _ID_NAME.search(str(name)) is not None


def role_by_values(column: Column, rows: float) -> Role:
    """The role that a column's distinct values show, whatever their order in its filled `rows`."""
    distinct = column.distinct
    if not len(distinct):
        return Role.EMPTY
    if column.content is Content.TIMES:
        return Role.TIME
    if len(distinct) == 1:
        return Role.CONSTANT
    is_named_so = is_named_as_identifier(column.name) and len(distinct) > _NEARLY_ALL * rows
    if column.content is Content.NAMES:
        return Role.IDENTIFIER if is_named_so or never_recur(len(distinct), rows) else Role.DATA
    if len(distinct) >= _FEWEST_DATES and digits_as_dates(distinct) is not None:
        return Role.TIME
    if column.is_named_as_time and numbers_as_dates(distinct) is not None:
        return Role.TIME
    if len(distinct) == rows and (str(column.name).startswith(PANDAS_INDEX) or _count_rows(distinct)):
        return Role.TIME if are_years(distinct) or column.is_named_as_time else Role.COUNTER
    if is_named_so and column.is_discrete:
        return Role.IDENTIFIER
    return Role.DATA


def role_in_rows(column: Column) -> Role:
    """The role of a column, from its values and also from how they run down the rows."""
    if column.content is Content.NUMBERS and _wanders(column):
        return Role.DATA
    role = role_by_values(column, len(column.filled))
    if role is not Role.DATA or column.content is not Content.NUMBERS:
        return role
    is_steady = steadiness(column.filled) > MOSTLY
    if is_steady and (column.is_named_as_time or _are_successive_years(column.distinct)):
        return Role.TIME
    return Role.COUNTER if is_steady and _counts_steps(column) else Role.DATA


def could_be_shuffled_steps(column: Column) -> bool:
    """Whether numbers in no order are evenly spaced, and named as nothing but a time. That is cause for a question."""
    return _BARE_TIME_NAME.fullmatch(str(column.name)) is not None and _are_even(np.diff(column.distinct))


def _are_successive_years(distinct: Floats) -> bool:
    """Whether numbers are years, or fractions of them, with few left out."""
    gaps = np.diff(distinct)
    usual = np.median(gaps)
    are_alike = np.abs(gaps - usual) <= usual / 2
    return bool(are_years(distinct) and usual <= 1 and are_alike.mean() > MOSTLY)


def _counts_steps(column: Column) -> bool:
    """Whether evenly spaced numbers mostly move by one gap from row to row. In a few rows, they must always."""
    gaps = np.diff(column.distinct)
    if not _are_even(gaps):
        return False
    by_one_gap = np.abs(np.abs(np.diff(column.filled)) - gaps[0]) <= _EVEN_TOLERANCE * gaps[0]
    if len(column.filled) >= FEWEST_TELLING_ROWS:
        return bool(by_one_gap.mean() > MOSTLY)
    return column.is_discrete and len(gaps) == len(by_one_gap) > 1 and bool(by_one_gap.all())


def never_recur(distinct: int, rows: float) -> bool:
    """Whether nearly every row has a value of its own, among enough rows for that to mean something."""
    return rows >= FEWEST_TELLING_ROWS and distinct > _NEARLY_ALL * rows


def steadiness(times: Array) -> float:
    """The share of the changes from row to row that go the way that most of them go."""
    rises = int(np.count_nonzero(times[1:] > times[:-1]))
    falls = int(np.count_nonzero(times[1:] < times[:-1]))
    return max(rises, falls) / (rises + falls) if rises or falls else 1.0


def _wanders(column: Column) -> bool:
    """Whether the first rows are plainly measurements. That spares most columns of a large table a sort."""
    first = column.filled[:_GLANCED_AT]
    is_large = len(column.filled) > 100 * _GLANCED_AT
    return is_large and not column.is_named_as_time and bool((first % 1).any()) and 0 < steadiness(first) < MOSTLY


def _count_rows(distinct: Floats) -> bool:
    """Whether values that each occur once are evenly spaced, but perhaps for some rows that were taken out."""
    if len(distinct) < FEWEST_TELLING_ROWS:
        return False
    gaps = np.diff(distinct)
    return _are_even(gaps) or bool((gaps == 1).mean() > _NEARLY_ALL)


def _are_even(gaps: Floats) -> bool:
    return bool(np.ptp(gaps) <= _EVEN_TOLERANCE * gaps[0])
