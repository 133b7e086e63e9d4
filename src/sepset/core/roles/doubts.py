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
FEW_NUMBERS = 12  # No more whole numbers than this may be states, and not amounts.

# All nines or eights, the null of well logs, and the ends of the integer types.
_USUAL_SENTINEL = re.compile(r"-?99+(\.9+)?|-9(\.9+)?|-88+|-999\.25|-3276[78]|32767|65535|-?214748364[78]")
_HUGE = 1e19  # as the fill values of NetCDF and GIS files are
_FEWEST_REPEATS = 3  # of a sentinel that is none of the usual ones
_MOST_CROSSED = 40  # columns of a table of frequencies
_COUNT_NAME = re.compile(r"(?i)n|freq|frequency|counts?|cases|weights?|wt")


def likely_sentinel(numbers: Floats) -> float | None:
    """The least or the greatest of the numbers, if it stands apart from the rest as a mark for a blank would."""
    numbers = numbers[np.isfinite(numbers)]
    if not len(numbers):
        return None
    for extreme in (float(numbers.min()), float(numbers.max())):
        is_usual = abs(extreme) > _HUGE or _USUAL_SENTINEL.fullmatch(f"{extreme:.12g}") is not None
        if not is_usual and (extreme >= 0 or extreme % 1):
            continue
        rest = numbers[numbers != extreme]
        if not len(rest) or not np.ptp(rest):
            continue
        if _stands_apart(extreme, rest, repeats=len(numbers) - len(rest), is_usual=is_usual):
            return extreme
    return None


def _stands_apart(extreme: float, rest: Floats, *, repeats: int, is_usual: bool) -> bool:
    """Whether a value is farther from the `rest` than those are wide, or is the only negative one."""
    nearest = rest.min() if extreme < rest.min() else rest.max()
    is_far = abs(extreme - nearest) > np.ptp(rest)
    if abs(extreme) > _HUGE:
        return bool(abs(extreme) > 1e6 * abs(nearest))
    if is_usual:
        return bool(is_far or (extreme < 0 <= nearest and abs(extreme) > 9))
    is_heaped = repeats >= max(_FEWEST_REPEATS, 2 * int(np.count_nonzero(rest == nearest)))
    return bool(is_heaped and (is_far or nearest >= 0) and len(np.unique(rest)) > FEW_NUMBERS)


def refuse_frequencies(columns: Sequence[Column], *, named: Collection[Name]) -> None:
    """Refuse to take as a variable a column that seems to count the cases in each row, unless it was `named` as one."""
    counts = _likely_frequencies(columns) if len(columns) <= _MOST_CROSSED else None
    if counts is not None and counts.name not in named:
        raise InputError(
            f"column {counts.name!r} may say how many cases each row stands for. If so, pass --weights "
            f"{shlex.quote(str(counts.name))} (in Python, weights={counts.name!r}); if it is a variable, pass "
            f"--weights {NO_WEIGHTS}"
        )


def _likely_frequencies(columns: Sequence[Column]) -> Column | None:
    """A column of counts beside columns that list each combination of their values once, as a contingency table does.

    They must list half of all the combinations, unless the column is named as a count.
    """
    columns = [column for column in columns if role_by_values(column, len(column.filled)) is Role.DATA]
    for counts in reversed(columns):
        if counts.content is not Content.NUMBERS or counts.distinct[0] < 0:
            continue
        others = [column for column in columns if column is not counts]
        rows = len(counts.cells)
        combinations = math.prod(len(column.distinct) for column in others)
        if not others or combinations < rows or not all(column.is_discrete for column in others):
            continue
        fills_the_grid = len(others) > 1 and combinations <= 2 * rows and counts.is_discrete
        has_many_values = len(counts.distinct) > max(len(column.distinct) for column in others)
        is_named = _COUNT_NAME.fullmatch(str(counts.name)) and all(len(other.distinct) <= rows / 2 for other in others)
        if (is_named or (fills_the_grid and has_many_values)) and _never_repeat(others):
            return counts
    return None


def _never_repeat(columns: Sequence[Column]) -> bool:
    codes = joint_codes([column.cells for column in columns])
    return bool(codes.max() + 1 == len(codes))
