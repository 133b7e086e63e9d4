"""Data that a fit would misread: an array whose rows are sequences, and a column that only numbers the rows."""

from collections.abc import Iterator, Mapping

import numpy as np

from sepset.core import names
from sepset.core.arrays import Array
from sepset.core.errors import InputError
from sepset.core.frames import find_column
from sepset.core.sequences import SEVERAL, Sequences, Source, as_sequences
from sepset.distributions.choice import EmissionChoice, default_kind
from sepset.models.hmm.dataset import DataSet
from sepset.models.hmm.fitting.form import ModelForm
from sepset.models.hmm.observations import as_columns

_TELLING_ROWS = 8  # over which even steps are no chance
_CHECKED_ROWS = 1000  # of data that may be on a cluster


def screened(data: Sequences, form: ModelForm) -> tuple[Sequences, list[str]]:
    """A bare array or table as a fit should read it, and notes on what was left out."""
    if not as_columns(data).size:
        raise InputError("there is no data to learn from")
    _refuse_sequences_as_rows(data, form.emissions.kinds)
    return _without_row_counters(data, form)


def _refuse_sequences_as_rows(data: Sequences, kinds: EmissionChoice) -> None:
    """Refuse an array with no column names, if its rows are more likely sequences than steps."""
    values = as_columns(data)
    if data.columns is not None or values.shape[1] == 1 or not isinstance(kinds, str | None):
        return
    if values.shape[1] > len(values):
        raise InputError(f"the data has shape {values.shape}: more columns than steps. {SEVERAL}")
    all_symbols = kinds is None and all(default_kind(column) == "categorical" for column in values.T)
    if all_symbols or kinds == "categorical":
        raise InputError(f"the symbols have shape {values.shape}. {SEVERAL}; if they are columns, Sequences([x])")


def _without_row_counters(table: Sequences, form: ModelForm) -> tuple[Sequences, list[str]]:
    """A whole table, less the columns that only number its rows, unless the user's options name them; and a note."""
    kinds = form.emissions.kinds
    if table.columns is None or not isinstance(kinds, str | Mapping | None):
        return table, []
    named = form.covariates_among(table.columns)
    if isinstance(kinds, Mapping):
        named |= {find_column(name, table.columns) for name in kinds}
    columns = zip(table.columns, as_columns(table).T, strict=True)
    counters = [name for name, column in columns if name not in named and _counts_rows(column)]
    if not counters or len(counters) == form.modelled_count(table.columns):
        return table, []
    kept = tuple(name for name in table.columns if name not in counters)
    note = f"left out {names.listed(counters)} (a row counter); to model it, name it in `emissions`"
    return as_sequences(table, Source(kept)), [note]


def row_counter_notes(data: DataSet, source: Source | None) -> Iterator[str]:
    """A note for each column that the user chose to model, and that only numbers the rows."""
    if source is None:
        return
    head = data.take(np.arange(min(data.steps, _CHECKED_ROWS)))
    for position in range(head.n_columns):
        if _counts_rows(head.x[:, position]):
            yield f"column {source.columns[position]!r} only counts the rows, yet was modelled as data; leave it out"


def _counts_rows(column: Array) -> bool:
    """Whether it has whole numbers that rise or fall in even steps, as years and row numbers do."""
    if len(column) <= _TELLING_ROWS:
        return False
    head = column[:_TELLING_ROWS].tolist()
    if not all(isinstance(value, int | float) and value % 1 == 0 for value in head):
        return False
    step = head[1] - head[0]
    if not step or np.ptp(np.diff(head)):
        return False
    return bool((column == head[0] + step * np.arange(len(column))).all())
