"""The third step in reading a list of links: which columns hold the ends, the weights and the directions.

The ends are two columns that share nodes. Times, fractions and the rows' own numbers are no ends while other columns
can be. Where the values and the names leave two readings, the user is asked.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import numpy as np
import polars as pl

from sepset.core.arrays import Bools, Floats
from sepset.core.errors import InputError
from sepset.core.names import listed
from sepset.core.times import recognised
from sepset.formats.graphs import headings
from sepset.formats.graphs.first_row import is_value
from sepset.formats.graphs.link_table import LOOKS_LIKE_A_MATRIX
from sepset.formats.tables import cells
from sepset.formats.tables.table import FileTable

NO_WEIGHTS = "none"

_JOINERS = ["-", "--", "<-", "<->", "\u2013"]
_BOTH_WAYS = ["undirected", "mutual"]  # in Gephi's column "Type"
_DIRECTIONS = ["directed", "mixed", *_BOTH_WAYS]
_BOOLEANS = {"true", "false", "1", "0"}


_FRACTION = r"^-?\d*[.,]\d*[1-9]\d*$"
_LEAST_UNIX_TIME = 5e8  # in 1985
_YEARS = (1800, 2100)
_SAMPLED_ROWS = 20_000
_FEWEST_COUNTED = 6  # In fewer rows, weights may run 1, 2, 3 by chance.
_MOST_COMPARED_COLUMNS = 12
_CLEAR_OVERLAP = 0.25  # of two columns' values. Ratings from 1 to 5 are among the numbers of nodes, but are few.


@dataclass(frozen=True)
class EdgeColumns:
    """The columns to use, by name or by place. `weight="none"` takes every link as 1."""

    source: str | None = None
    target: str | None = None
    weight: str | None = None


class LinkColumns(NamedTuple):
    """The columns of a table that hold its links."""

    source: str
    target: str
    weight: str | None


class _Profile:
    """What the first rows of a column hold."""

    def __init__(self, table: FileTable, name: str) -> None:
        column = table.frame[name].head(_SAMPLED_ROWS)
        is_text_or_number = not column.dtype.is_nested() and column.dtype != pl.Binary
        filled = column.drop_nulls()
        if column.dtype.is_temporal():
            filled = filled.dt.to_string()
        text = filled.cast(pl.String) if is_text_or_number else pl.Series(dtype=pl.String)
        numbers = text.str.replace(",", ".").cast(pl.Float64, strict=False).drop_nulls().to_numpy()
        all_numbers = 0 < len(numbers) == len(text)

        self.name = name
        self.values = set(text.unique())
        self.all_differ = len(self.values) == len(column)
        self.is_time = table.may_hold_times(name) and recognised(text, table.dates) is not None
        self.is_numeric = not self.is_time and _is_most(cells.sample_of(text, table.marks).units.is_not_null())
        self.has_fractions = all_numbers and bool(text.str.contains(_FRACTION).any())
        may_count_rows = name == table.columns[0] or len(numbers) >= _FEWEST_COUNTED
        self.counts_rows = all_numbers and may_count_rows and _counts_up(numbers)
        self.may_be_stamps = all_numbers and bool(numbers.min() > _LEAST_UNIX_TIME)
        are_whole = all_numbers and not self.has_fractions
        self.may_be_years = are_whole and bool(_YEARS[0] <= numbers.min() and numbers.max() <= _YEARS[1])
        self.holds_directions = len(text) > 0 and bool(text.str.to_lowercase().is_in(_DIRECTIONS).all())
        asks_if_directed = name.casefold() in ("directed", "is_directed")
        self.holds_booleans_of_direction = asks_if_directed and set(map(str.lower, self.values)) <= _BOOLEANS

    def overlap(self, other: "_Profile") -> float:
        """The share of the two columns' values that are in both."""
        return len(self.values & other.values) / max(len(self.values | other.values), 1)


def _is_most(flags: pl.Series) -> bool:
    return 2 * int(flags.sum()) > len(flags)


def _counts_up(numbers: Floats) -> bool:
    return bool(len(numbers) > 1 and numbers[0] in (0, 1) and (np.diff(numbers) == 1).all())


def choose_columns(table: FileTable, asked: EdgeColumns) -> LinkColumns:
    """The columns that were asked for, and for the rest those that the table shows. The choice is noted."""
    source = _find(table, asked.source)
    target = _find(table, asked.target)
    weight = None if asked.weight == NO_WEIGHTS else _find(table, asked.weight)
    if source is not None and source == target:
        raise InputError(f"column {source!r} cannot be both the source and the target")
    ends_are_given = bool(source or target)
    if not ends_are_given:
        _refuse_other_shapes(table)

    free = [_Profile(table, name) for name in table.columns if name not in (source, target, weight)]
    if len(free) < [source, target].count(None):
        raise InputError("a link needs two columns, its source and its target")
    if source is None and target is None:
        source, target = _choose_ends(free, headed=table.headed)
    elif source is None:
        source = _other_end(free, _Profile(table, str(target)), is_source=True)
    if target is None:
        target = _other_end(free, _Profile(table, source), is_source=False)

    rest = [column for column in free if column.name not in (source, target)]
    if asked.weight is None:
        weight = _named_weight(rest, ends_are_given) if table.headed else _third_column(rest)
    if weight or rest or table.columns != [source, target]:
        weighting = f"weights from {weight!r}" if weight else "no weights"
        table.notes.append(f"links go from column {source!r} to {target!r}, with {weighting}")
    return LinkColumns(source, target, weight)


def declared_directions(table: FileTable, chosen: LinkColumns) -> Bools | None:
    """Whether each link goes both ways, if a column says so, as Gephi's "Type" does."""
    for name in table.columns:
        if name in chosen:
            continue
        column = _Profile(table, name)
        if column.holds_directions:
            return _is_among(table.frame[name], _BOTH_WAYS)
        if column.holds_booleans_of_direction:
            return _is_among(table.frame[name], ["false", "0"])
    return None


def _is_among(column: pl.Series, words: list[str]) -> Bools:
    return column.cast(pl.String).str.to_lowercase().is_in(words).fill_null(False).to_numpy()


def _find(table: FileTable, asked: str | None) -> str | None:
    """A column by its name, or else by its place from 1."""
    if not asked:
        return None
    places = [str(place) for place in range(1, len(table.columns) + 1)]
    if asked not in table.columns and asked in places:
        return table.columns[int(asked) - 1]
    return table.find(asked)


# The ends


def _choose_ends(columns: list[_Profile], *, headed: bool) -> tuple[str, str]:
    candidates = _possible_ends(columns, headed=headed)
    named = _named_ends(candidates) if headed else None
    if named is not None:
        return named
    first, second = _ends_by_values(candidates[:_MOST_COMPARED_COLUMNS], headed=headed)
    first_hint = headings.end_name(first.name)
    second_hint = headings.end_name(second.name)
    first_says_target = first_hint is not None and not first_hint.is_source
    second_says_source = second_hint is not None and second_hint.is_source
    if (first_says_target and second_hint is None) or (
        second_says_source and (first_hint is None or first_says_target)
    ):
        return second.name, first.name
    return first.name, second.name


def _possible_ends(columns: list[_Profile], *, headed: bool) -> list[_Profile]:
    """Without the columns that hold something else, for as long as two are left. A pair that shares nodes stays."""
    if len(columns) == 2 or (not headed and columns[0].overlap(columns[1])):
        return columns
    rules: list[Callable[[_Profile], bool]] = [
        lambda column: column.holds_directions or not column.values,
        lambda column: column.is_time,
        lambda column: column.is_numeric and (headings.says_weight(column.name) or headings.says_amount(column.name)),
        lambda column: column.has_fractions and headings.end_name(column.name) is None,
    ]
    for is_other in rules:
        kept = [column for column in columns if not is_other(column)]
        if len(kept) >= 2:
            columns = kept
    return columns


def _named_ends(candidates: list[_Profile]) -> tuple[str, str] | None:
    """The pair of columns that are named as a source and a target."""
    by_name = {column.name: column for column in candidates}
    pairs = headings.named_pairs(list(by_name))
    # "start" and "end" may be times in seconds, which no two links share.
    sharing = [pair for pair in pairs if by_name[pair[0]].overlap(by_name[pair[1]])]
    plain = [pair for pair in pairs if pair[0].casefold() in ("source", "from", "src")]
    if not sharing and not plain and len(candidates) > 3 and _has_clear_overlap(candidates[0], candidates[1]):
        return None
    pairs = plain[:1] or sharing or pairs
    # Names and numbers of the same nodes give the same graph.
    node_counts = {len(by_name[source].values | by_name[target].values) for source, target in pairs}
    if len(node_counts) > 1:
        raise _ask_for_ends(pairs[0], pairs[1])
    return pairs[0] if pairs else None


def _has_clear_overlap(first: _Profile, second: _Profile) -> bool:
    return first.overlap(second) >= _CLEAR_OVERLAP


def _ends_by_values(columns: list[_Profile], *, headed: bool) -> tuple[_Profile, _Profile]:
    """The first two columns, unless the first only identifies the rows, or others share nodes where they do not."""
    if len(columns) == 2:
        return columns[0], columns[1]
    first, second, third = columns[:3]
    if headed and headings.are_first_and_second(first.name, second.name):
        return first, second
    if headed and first.all_differ and headings.says_identifier(first.name):
        return _ends_beside_an_identifier(columns)
    if first.overlap(second):
        if headed and first.counts_rows and _has_clear_overlap(second, third):
            raise _ask_for_ends((first.name, second.name), (second.name, third.name))
        return first, second
    if first.all_differ and second.overlap(third) and (not third.is_numeric or (headed and first.counts_rows)):
        return second, third
    for one, other in combinations(columns, 2):
        if _has_clear_overlap(one, other):
            raise _ask_for_ends((one.name, other.name), (first.name, second.name))
    if first.counts_rows and not third.is_numeric:
        raise _ask_for_ends((second.name, third.name), (first.name, second.name))
    return first, second


def _ends_beside_an_identifier(columns: list[_Profile]) -> tuple[_Profile, _Profile]:
    """The first column names each row. In a table of nodes a later one refers to it, as "parent" does to "id"."""
    first, second, third = columns[:3]
    referring = max(columns[1:], key=first.overlap)
    if first.overlap(referring) <= second.overlap(third) or not _has_clear_overlap(first, referring):
        return _ends_by_values(columns[1:], headed=True)
    if referring is second and headings.says_identifier(second.name) and not headings.says_identifier(third.name):
        return first, second
    raise _ask_for_ends((first.name, referring.name), (second.name, third.name))


def _other_end(columns: list[_Profile], known: _Profile, *, is_source: bool) -> str:
    """The column for one end, given the other: one named so, or else the first that shares its nodes."""
    for column in columns:
        hint = headings.end_name(column.name)
        if hint is not None and hint.is_source == is_source and not column.is_time:
            return column.name
    return next((column for column in columns if _has_clear_overlap(column, known)), columns[0]).name


def _ask_for_ends(likelier: tuple[str, str], other: tuple[str, str]) -> InputError:
    return InputError(
        f"links may go from column {likelier[0]!r} to {likelier[1]!r}, or from {other[0]!r} to {other[1]!r}; "
        "choose with --source and --target"
    )


# The weights


def _named_weight(columns: list[_Profile], ends_are_given: bool) -> str | None:
    """The column named as weights are. If others hold numbers that could as well be, the user is asked."""
    for column in columns:
        if headings.says_weight(column.name) and column.values:
            return column.name
    numeric = [column for column in columns if column.is_numeric]
    amounts = [column.name for column in numeric if headings.says_amount(column.name)]
    if len(amounts) == 1:
        return amounts[0]
    # Whoever picks the ends out of a wide table has seen the other columns.
    doubtful = amounts if amounts or ends_are_given else [column.name for column in numeric if _may_weigh(column)]
    if doubtful:
        raise InputError(
            f"the numbers in {listed(doubtful)} may be weights; pass --weight with a column's name, or --weight none"
        )
    return None


def _may_weigh(column: _Profile) -> bool:
    """Whether a column of numbers could be weights, and would change the ranks."""
    if column.holds_booleans_of_direction:
        return False
    if len(column.values) == 1 or column.may_be_stamps or column.may_be_years or headings.says_time(column.name):
        return False
    is_unnamed = column.name.isdecimal()
    if headings.says_identifier(column.name) and (column.all_differ or not is_unnamed):
        return False
    return headings.end_name(column.name) is None and not column.counts_rows


def _third_column(columns: list[_Profile]) -> str | None:
    """With no header, the one column that is left, if it holds numbers and does not count the rows."""
    if len(columns) != 1 or not columns[0].is_numeric:
        return None
    column = columns[0]
    if column.name == "1":
        if column.counts_rows:
            return None
        raise InputError("column 1 may identify the rows or hold weights; pass --weight none or --weight 1")
    if column.may_be_stamps or column.may_be_years:
        raise InputError(
            f"column {column.name} may hold times or weights; pass --weight none or --weight {column.name}"
        )
    return column.name


# Tables that are no lists of links


def _refuse_other_shapes(table: FileTable) -> None:
    width = len(table.columns)
    if width > 2 and table.frame.dtypes[1] == pl.String and _is_among(table.frame[:, 1], _JOINERS).all():
        raise InputError(
            "the second column only joins the names; pass --source 1 --target 3, and --undirected if links go both ways"
        )
    if _is_a_square_of_numbers(table):
        raise InputError(LOOKS_LIKE_A_MATRIX)
    if not table.headed and width > 3:
        raise InputError(
            f"the file has {width} columns and no header; pass --source 1 --target 2, or whichever they are, "
            "and --weight if the links have weights"
        )


def _is_a_square_of_numbers(table: FileTable) -> bool:
    """Whether the table is a matrix, with or without a column of names before it."""
    height, width = table.frame.shape
    if width - height not in (0, 1) or height < 2 or headings.names_ends(table.columns):
        return False
    square = table.frame[:, width - height :]
    if not all(dtype == pl.String or dtype.is_numeric() for dtype in square.dtypes):
        return False
    rows = square.cast(pl.String).fill_null("0").rows()
    if not all(is_value(cell) for row in rows for cell in row):
        return False
    if height > 3:
        return True
    # Two or three links may happen to be square, so there the numbers must be as a matrix's usually are.
    are_shares = all(cell.startswith(("0", ".")) or cell in ("1", "1.0") or "/" in cell for row in rows for cell in row)
    has_empty_diagonal = height == 3 and all(row[place] == "0" for place, row in enumerate(rows))
    return are_shares or has_empty_diagonal
