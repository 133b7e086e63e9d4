"""Numbers that may be no measurements: a sentinel that stands for a blank, and a column of frequencies."""

import math
import re
import shlex
from collections.abc import Collection, Sequence

import numpy as np

from sepset.core.arrays import Floats
from sepset.core.errors import InputError
from sepset.core.names import Name
from sepset.core.roles.columns import Column, Content, Role, role_by_values
from sepset.core.roles.subjects import joint_codes

NO_WEIGHTS = "none"  # as the weights, says that no column holds any, so that none is sought
ALL_MEASURED = ""  # among the marks for a blank, says that no other number is one, so that none is sought
FEW_NUMBERS = 12  # No more whole numbers than this may be states, and not amounts.

# All nines or eights, the null of well logs, and the ends of the integer types.
_USUAL_SENTINEL = re.compile(r"-?99+(\.9+)?|-9(\.9+)?|-88+|-999\.25|-3276[78]|32767|65535|-?214748364[78]")
_PLAIN_SENTINEL = -999  # One nearer to 0 is too likely to be measured.
_SHORTEST_MARK = 99  # in size, that stops a fit to numbers
_HUGE = 1e19  # as the fill values of NetCDF and GIS files are
_GREATEST_FILL = 1e39  # in single precision
_HUGE_RATIO = 1e6  # of a fill value to the nearest measurement
# A file may have a second mark, for another kind of blank.
_FURTHER_SENTINELS = (777, 888, 997, 998, 999, 7777, 8888, 9997, 9998, 9999, 77777, 88888, 99998, 99999)
_LEAST_SCORE = -9  # A scale may reach this far below 0.
_WIDTHS_AWAY = 10  # of the other values' range, for a positive or fractional mark that is none of the usual ones
_FEWEST_REPEATS = 3  # of a sentinel that is none of the usual ones
_MOST_CROSSED = 40  # columns of a table of frequencies
_ROUNDING_OF_SHARES = 0.01
_COUNT_NAME = re.compile(r"(?i)n|freq|frequency|counts?|cases|weights?|wt")


def likely_sentinel(numbers: Floats) -> float | None:
    """The least or the greatest of the numbers, if it stands apart from the rest as a mark for a blank would."""
    numbers = numbers[np.isfinite(numbers)]
    if not len(numbers):
        return None
    for extreme in (float(numbers.min()), float(numbers.max())):
        if _stands_apart(extreme, numbers):
            return extreme
    return None


def usual_sentinel(numbers: Floats) -> float | None:
    """`likely_sentinel`, for only the usual marks. Where neither end of the numbers is one, it costs two passes."""
    if not len(numbers):
        return None
    for extreme in (float(np.fmin.reduce(numbers)), float(np.fmax.reduce(numbers))):
        is_usual = _SHORTEST_MARK <= abs(extreme) < _GREATEST_FILL and looks_like_sentinel(extreme)
        if is_usual and _stands_apart(extreme, numbers[np.isfinite(numbers)]):
            return extreme
    return None


def refuse_unnamed_sentinel(name: Name, numbers: Floats, missing: Collection[Name | float]) -> None:
    """Refuse a network's column that has a usual mark for a blank, unless `missing` says that all else is measured."""
    sentinel = None if ALL_MEASURED in missing else usual_sentinel(numbers)
    if sentinel is not None:
        raise InputError(
            f"in column {name!r}, {stands_far(sentinel)}. If it is one, name it as `missing`; if it was measured, "
            f"add {ALL_MEASURED!r} to `missing`"
        )


def stands_far(sentinel: float) -> str:
    """Why a number is doubted, in a message."""
    return f"{sentinel:.12g} stands far from the other values, as a mark for a blank would"


def is_plain_sentinel(number: float) -> bool:
    """Whether a number is a likely mark for a blank even with no others to compare it with, as in a stream."""
    return number <= _PLAIN_SENTINEL and _USUAL_SENTINEL.fullmatch(f"{number:.12g}") is not None


def looks_like_sentinel(number: float) -> bool:
    """Whether a number is a usual mark for a blank, and too large for a score, or is as huge as a fill value."""
    is_usual = _USUAL_SENTINEL.fullmatch(f"{number:.12g}") is not None
    return (is_usual and abs(number) >= _SHORTEST_MARK) or abs(number) > _HUGE


def _stands_apart(extreme: float, numbers: Floats) -> bool:
    """Whether a value is far from the rest, or is the only negative one. One that is no usual mark must also recur."""
    is_huge = abs(extreme) > _HUGE
    is_usual = _USUAL_SENTINEL.fullmatch(f"{extreme:.12g}") is not None
    is_extreme = numbers == extreme
    repeats = int(np.count_nonzero(is_extreme))
    if not (is_huge or is_usual or (repeats >= _FEWEST_REPEATS and extreme != 0)):
        return False
    rest = numbers[~is_extreme]
    if is_usual:
        rest = rest[~np.isin(np.abs(rest), _FURTHER_SENTINELS)]
    if not len(rest):
        return False
    nearest = rest.min() if extreme < rest.min() else rest.max()
    distance = abs(extreme - nearest)
    width = np.ptp(rest)
    is_only_negative = extreme < 0 <= nearest
    if is_huge:
        return bool(abs(extreme) > _HUGE_RATIO * abs(nearest))
    if is_usual:
        return bool(0 < width < distance or (is_only_negative and extreme < _LEAST_SCORE))
    if extreme < 0 and extreme % 1 == 0:
        is_apart = is_only_negative or distance > width
    else:
        is_apart = distance > _WIDTHS_AWAY * width
    is_heaped = repeats >= 2 * np.count_nonzero(rest == nearest)
    return bool(is_apart and is_heaped and len(np.unique(rest)) > FEW_NUMBERS)


def names_counts(name: Name) -> bool:
    """Whether a column is named as one of frequencies."""
    return _COUNT_NAME.fullmatch(str(name)) is not None


def refuse_frequencies(columns: Sequence[Column], *, named: Collection[Name]) -> None:
    """Refuse to take as a variable a column that seems to count the cases in each row, unless it was `named` as one."""
    counts = likely_frequencies(columns)
    if counts is not None and counts.name not in named:
        raise InputError(
            f"column {counts.name!r} may say how many cases each row stands for. If so, pass --weights "
            f"{shlex.quote(str(counts.name))} (in Python, weights={counts.name!r}); if it is a variable, pass "
            f"--weights {NO_WEIGHTS}"
        )


def likely_frequencies(columns: Sequence[Column]) -> Column | None:
    """A column of counts beside columns that list each combination of their values once, as a contingency table does.

    They must list half of all the combinations, unless the column is named as a count.
    """
    if len(columns) > _MOST_CROSSED:
        return None
    columns = [column for column in columns if role_by_values(column, len(column.filled)) is Role.DATA]
    for counts in reversed(columns):
        if counts.content is not Content.NUMBERS or counts.distinct[0] < 0:
            continue
        others = [column for column in columns if column is not counts]
        rows = len(counts.cells)
        combinations = math.prod(len(column.distinct) for column in others)
        if not others or combinations < rows or not all(column.is_discrete for column in others):
            continue
        are_counts = counts.is_discrete and counts.distinct[-1] > max(len(other.distinct) for other in others)
        are_shares = not counts.is_discrete and math.isclose(counts.filled.sum(), 1, abs_tol=_ROUNDING_OF_SHARES)
        fills_the_grid = len(others) > 1 and combinations <= 2 * rows and (are_counts or are_shares)
        is_named = names_counts(counts.name) and all(len(other.distinct) <= rows / 2 for other in others)
        if (is_named or fills_the_grid) and _never_repeat(others):
            return counts
    return None


def _never_repeat(columns: Sequence[Column]) -> bool:
    codes = joint_codes([column.cells for column in columns])
    return bool(codes.max() + 1 == len(codes))
