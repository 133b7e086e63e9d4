"""Sequences from a long table, with a step on each row, or from a wide one, with a sequence on each row."""

from dataclasses import replace
from datetime import timedelta
from typing import NamedTuple

import numpy as np
import polars as pl

from sepset.core.arrays import Array
from sepset.core.errors import InputError
from sepset.core.names import unused
from sepset.core.roles.survey import Survey
from sepset.core.sequences import Sequences
from sepset.formats.series import data_columns, markers, ordering
from sepset.formats.series.path_tables import read_paths
from sepset.formats.series.selection import NAMES, NO_COLUMN, ColumnSelection, Series
from sepset.formats.series.weights import refuse_counted_rows, refuse_likely_weights, weights_column
from sepset.formats.tables.table import FileTable


class _ColumnUses(NamedTuple):
    """What each column of a long table is used for."""

    by: list[str]
    order: str | None
    labels: str | None
    weights: str | None
    covariates: list[str]
    data: list[str]
    kinds: list[str]  # of emission, for each of `data`
    spare: list[str]  # those with no use


def from_table(table: FileTable, selection: ColumnSelection) -> Series:
    """The sequences in a long table, or for a chain in a table of paths."""
    if not selection.single and any(selection.outcomes):
        raise InputError("only a chain takes a table of paths and their conversions")
    paths = read_paths(table, selection) if selection.single else None
    if paths is not None:
        return paths
    rows = table.frame
    table, marked = markers.set_aside(table, selection.markers)
    survey = Survey(table.columns, table.column)
    uses = _choose_uses(table, survey, selection)
    data = _parse_sequences(table, uses, selection, marked)
    timeline = uses.order
    if timeline is None and selection.order is None and uses.spare:
        timeline = ordering.find_timeline(table, survey, data, uses.spare, selection)
    if uses.order is not None and NO_COLUMN not in selection.by:
        ordering.refuse_interleaving(data)
    if timeline is None and selection.order is None and _may_be_stacked(uses.by, selection):
        ordering.refuse_blocks(table)
    if timeline is not None:
        data.stamps = ordering.stamps_of(table, timeline, data)
    if not selection.any_gaps:
        table.notes += ordering.gap_notes(data)
    labels = None if uses.labels is None else table.names(uses.labels)
    return Series(data, lambda: rows, uses.kinds, labels, table.notes, timeline)


def _may_be_stacked(by: list[str], selection: ColumnSelection) -> bool:
    """Whether the rows are to be one sequence, though neither the user nor the model has said so."""
    fitted_on_one_sequence = selection.source is not None and not selection.source.by
    return not by and not selection.by and not fitted_on_one_sequence


def _choose_uses(table: FileTable, survey: Survey, selection: ColumnSelection) -> _ColumnUses:
    """Give each column the use that was asked for or that it seems to have, and refuse what cannot be meant."""
    by = ordering.by_columns(table, selection)
    order = ordering.order_column(table, selection)
    labels = None if selection.labels is None else table.find(selection.labels)
    covariates = list(dict.fromkeys(map(table.find, selection.covariates)))
    weights = weights_column(table, selection, is_grouped=bool(by))
    if weights is not None and weights in (*by, order, labels, *covariates):
        raise InputError(f"column {weights!r} is given twice; a column has one use")
    available = [name for name in table.columns if name not in (*by, order, labels, weights, *covariates)]
    chosen = [table.find(name) for name in selection.columns]
    refuse_counted_rows(table, selection)
    refuse_likely_weights(table, selection, [name for name in available if name not in chosen], by)

    if selection.columns:
        columns = [name for name in chosen if name not in covariates]
        if not columns:
            raise InputError(
                f"column {covariates[0]!r} is given twice; a column has one use. For its own past, see --lags"
            )
    else:
        columns = data_columns.default_columns(table, survey, available, selection)
    if _may_be_stacked(by, selection):
        # A column of data can be the key, unless it was chosen or is the only one.
        is_settled = selection.columns or selection.source or len(columns) == 1
        candidates = [name for name in available if not is_settled or name not in columns]
        if candidates:
            ordering.refuse_stacked(survey, candidates, order)
    data_columns.check_columns(table, selection, columns=columns, available=available, order=order)
    kinds = data_columns.emission_kinds(table, columns, selection.kinds)
    if selection.single and selection.width is None:
        data_columns.check_states(table, columns[0])
    spare = [name for name in available if name not in columns]
    return _ColumnUses(by, order, labels, weights, covariates, columns, kinds, spare)


def _parse_sequences(
    table: FileTable, uses: _ColumnUses, selection: ColumnSelection, marked: dict[str, Array]
) -> Sequences:
    """Parse each column as its use demands, and group and sort the rows."""
    parsed = {name: table.identifiers(name) for name in uses.by}
    ties = selection.ties
    if uses.order:
        parsed[uses.order] = ordering.times_to_sort_by(table, uses.order, by=uses.by, spare=uses.spare)
        times = parsed[uses.order]
        is_newest_first = not uses.by and times[0] > times[-1] and not (times[1:] > times[:-1]).any()
        if is_newest_first and (times[1:] == times[:-1]).any():  # The file's order is the only one that ties can have.
            ties = "keep"
    named = [name for name, kind in zip(uses.data, uses.kinds, strict=True) if kind == NAMES]
    named += _categories(table, uses.covariates, selection)
    measured = {name: table.numbers(name) for name in uses.data + uses.covariates if name not in named}
    table.refuse_sentinels(measured)
    parsed |= measured
    if uses.weights is not None:
        parsed[uses.weights] = table.numbers(uses.weights)
    parsed |= {name: table.names(name, selection.symbols) for name in named}
    data = Sequences.from_table(
        markers.put_back(parsed, marked),
        uses.data + uses.covariates,
        by=uses.by,
        order=uses.order,
        step=_step_size(selection, uses.order),
        ties=ties,
        weights=uses.weights,
        lines=table.lines,
    )
    if selection.width is None:
        for name in named:
            if name in uses.data:
                data_columns.refuse_null_endings(table, name, data)
    return data.as_measured()  # The table has been searched for marks, by the options of the command.


def _categories(table: FileTable, covariates: list[str], selection: ColumnSelection) -> list[str]:
    """The covariates that are read as names. A fitted model knows its own."""
    asked = set(map(table.find, selection.categories))
    by_cells = selection.any_gaps and selection.width is None
    return [name for name in covariates if name in asked or (by_cells and not table.is_numeric(name))]


def _step_size(selection: ColumnSelection, order: str | None) -> float | timedelta | None:
    """The one that was asked for, or else the model's, if the rows are sorted as its data was."""
    if selection.step:
        return selection.step
    if selection.source is not None and selection.source.order == order:
        return selection.source.step
    return None


def from_wide(table: FileTable, selection: ColumnSelection) -> Series:
    """The sequences in a wide table, which has one on each row, with a step in each column."""
    by = [table.find(name) for name in selection.by]
    step_columns = [table.find(name) for name in selection.columns]
    weights = weights_column(table, selection, is_grouped=True)
    available = [name for name in table.columns if name not in (*by, weights)]
    refuse_likely_weights(table, selection, [name for name in available if name not in step_columns], None)
    if not step_columns:
        step_columns = data_columns.step_columns(table, available)

    # Make it long, with a row for each of its cells.
    rows = np.repeat(np.arange(len(table.frame)), len(step_columns))
    keys = table.frame[by][rows] if by else pl.DataFrame({unused("row", table.columns): rows})
    as_text = pl.DataFrame([table.frame[name].cast(pl.String) for name in step_columns])
    values = as_text.select(pl.concat_list(pl.all())).to_series().explode()
    frame = keys.with_columns(step=pl.Series(step_columns * len(table.frame)), value=values)
    if weights is not None:
        frame = frame.with_columns(table.frame[weights][rows])
    lines = None if table.lines is None else table.lines[rows]
    long_table = replace(table, frame=frame, lines=lines, headed=False)

    of_cells = replace(selection, columns=["value"], by=keys.columns, weights=weights, source=None)
    series = from_table(long_table, of_cells)
    series.data.columns = None  # A made-up name is not worth remembering in a model.
    return series
