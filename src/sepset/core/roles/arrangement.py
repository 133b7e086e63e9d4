"""A whole table that a fit would misread if it took the rows as one sequence, in their order."""

from collections.abc import Collection

import numpy as np

from sepset.core import indexes, names
from sepset.core.errors import InputError
from sepset.core.names import Name
from sepset.core.objects import Index
from sepset.core.roles.columns import FEWEST_TELLING_ROWS, Column
from sepset.core.roles.survey import Survey, disorder


def refuse_other_arrangements(survey: Survey, columns: list[Name], rows: int) -> None:
    """Refuse a table if, among these columns, some tell sequences apart or the times go back."""
    _refuse(survey, columns, rows, "table", "Sequences.from_table(table, columns)")


def refuse_other_index(index: Index) -> None:
    """The same for a pandas index. One of plain numbers with no name is only what earlier steps left there."""
    if not indexes.has_labels(index) or len(index) < FEWEST_TELLING_ROWS:
        return
    if index.dtype.kind == "M" and (index.is_monotonic_increasing or index.is_monotonic_decreasing):
        return
    if index.nlevels == 1 and index.name is None and index.dtype.kind in "iu":
        return
    levels = {}
    for place, name in enumerate(index.names):
        unnamed = "index" if index.nlevels == 1 else f"level_{place}"  # as `reset_index` names it
        values, _ = indexes.level_values(index.get_level_values(place))
        levels[unnamed if name is None else str(name)] = values
    survey = Survey(list(levels), lambda name: Column.of(name, levels[str(name)]))
    _refuse(survey, levels, len(index), "x.reset_index()", "x.reset_index(drop=True)")


def _refuse(survey: Survey, columns: Collection[Name], rows: int, table: str, as_they_stand: str) -> None:
    """The last two arguments are code for the messages: the table, and data that takes its rows as they stand."""
    otherwise = f"or {as_they_stand} to take the rows as they stand"
    key = survey.key(columns)
    if key:
        raise InputError(
            f"{names.listed(key)} may tell several sequences apart. Pass Sequences.from_table({table}, by={key!r}), "
            + otherwise
        )
    label = survey.label_of_first_rows(columns)
    if label is not None:
        raise InputError(
            f"{label!r} seems to name each sequence in its first row only. Fill it down, and pass "
            f"Sequences.from_table({table}, by={label!r}); {otherwise}"
        )
    timelines = survey.orderings(columns, with_counters=False)
    disorders = [disorder(timeline, np.zeros(rows, int), ties_are_kept=False) for timeline in timelines]
    if not disorders or not all(disorders):
        return
    name = timelines[0].names[0]
    if disorders[0] is not None and disorders[0].repeats:
        raise InputError(
            f"{name!r} repeats and goes back in time. If there are several sequences, give them a column that tells "
            f"them apart, and pass Sequences.from_table({table}, by=...); {otherwise}"
        )
    raise InputError(f"{name!r} goes back in time. Pass Sequences.from_table({table}, order={name!r}), {otherwise}")
