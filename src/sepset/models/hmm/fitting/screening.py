"""Data that a fit would misread: an array whose rows are sequences, and columns that count, date or group the rows."""

import math
from collections.abc import Iterator, Mapping
from numbers import Integral

import numpy as np

from sepset.core import names
from sepset.core.arrays import Array
from sepset.core.cells import as_number
from sepset.core.errors import InputError
from sepset.core.frames import find_column
from sepset.core.names import Name
from sepset.core.roles.arrangement import refuse_other_arrangements, refuse_other_index
from sepset.core.roles.columns import ROW_LABELS, Column, Content, Role, role_by_values
from sepset.core.roles.doubts import FEW_NUMBERS
from sepset.core.roles.survey import Survey
from sepset.core.sequences import SEVERAL, Sequences, Source, as_sequences, refuse_sentinels
from sepset.distributions.base import Emission
from sepset.distributions.choice import EmissionChoice, default_kind
from sepset.models.hmm.dataset import DataSet
from sepset.models.hmm.fitting.form import ModelForm
from sepset.models.hmm.observations import as_columns

_CHECKED_ROWS = 1000  # of data that may be on a cluster


def screened(data: Sequences, form: ModelForm, states: object) -> tuple[Sequences, list[str]]:
    """A bare array or table as a fit should read it, and notes on what was left out."""
    if not as_columns(data).size:
        raise InputError("there is no data to learn from")
    _refuse_sequences_as_rows(data, form.emissions.kinds)
    _refuse_lengths_as_states(data, states)
    refuse_other_index(data.row_index)
    return _without_row_labels(data, form)


def refuse_marks_for_blanks(data: Sequences, form: ModelForm, time: str) -> None:
    """Refuse a number such as -999 in any column, the covariates included, that is not to be taken as symbols."""
    if data.is_measured or data.steps.ndim > 2:
        return
    kinds = form.emissions.kinds
    columns = data.columns or range(math.prod(data.steps.shape[1:]))
    if isinstance(kinds, Emission):
        parts = kinds.leaves(range(kinds.n_columns))
        is_symbolic = {place: part.symbol_table() is not None for part, places in parts for place in places}
    else:
        given = form.emissions.given_kinds(columns)
        is_symbolic = {place: kind == "categorical" for place, kind in enumerate(given)}
    measured = [place for place in range(len(columns)) if not is_symbolic.get(place)]
    refuse_sentinels(data, measured, codes_deaths=time == "continuous")


def _refuse_lengths_as_states(data: Sequences, states: object) -> None:
    """In hmmlearn, the argument after the data is the lengths of its sequences. Here they would name the states."""
    if not isinstance(states, list | tuple) or not all(isinstance(state, Integral) for state in states):
        return
    if len(states) > 1 and sum(states) == len(data.steps) and max(states) > len(states):
        raise InputError(
            f"the states {names.listed(states)} sum to the number of steps. If they are the lengths of sequences, "
            "pass Sequences(x, lengths) as the data; if they are names, give them as text"
        )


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


def _without_row_labels(table: Sequences, form: ModelForm) -> tuple[Sequences, list[str]]:
    """A whole table, less the columns that only count, date or identify its rows; and a note.

    A column stays if the user's options name it. Rows that do not seem to be one sequence in time order are refused.
    """
    kinds = form.emissions.kinds
    if table.columns is None or not isinstance(kinds, str | Mapping | None):
        return table, []
    named = form.covariates_among(table.columns)
    if isinstance(kinds, Mapping):
        named |= {find_column(name, table.columns) for name in kinds}
    values = dict(zip(table.columns, as_columns(table).T, strict=True))
    unnamed = [name for name in table.columns if name not in named]
    if not isinstance(kinds, str):
        for name in unnamed:
            _refuse_words_among_numbers(name, values[name])
    if len(table.columns) == 1:
        return table, []
    survey = Survey(table.columns, lambda name: Column.of(name, values[name]))
    refuse_other_arrangements(survey, unnamed, len(table.steps))
    labels = [name for name in unnamed if survey.roles[name] in ROW_LABELS]
    if not labels or len(labels) == form.modelled_count(table.columns):
        return table, []
    kept = tuple(name for name in table.columns if name not in labels)
    left_out = ", ".join(f"{name!r} ({survey.roles[name].value})" for name in labels)
    return as_sequences(table, Source(kept)), [f"left out {left_out}; to model a column, name it in `emissions`"]


def _refuse_words_among_numbers(name: Name, values: Array) -> None:
    """One word makes pandas read a column of measurements as text, and each would then be a symbol of its own."""
    if values.dtype.kind not in "OU":
        return
    distinct, _ = names.distinct_values(values)
    texts = [value for value in distinct if isinstance(value, str)]
    words = [text for text in texts if math.isnan(as_number(text))]
    if words and len(texts) - len(words) > FEW_NUMBERS * len(words):
        raise InputError(
            f"column {name!r} has {words[0]!r} among numbers. If that means a blank, make the column numbers with NaN "
            f"there; if each value is a symbol, pass emissions={{{name!r}: 'categorical'}}"
        )


def row_counter_notes(data: DataSet, source: Source | None) -> Iterator[str]:
    """A note for each column that the user chose to model, and that only numbers the rows."""
    if source is None:
        return
    head = data.take(np.arange(min(data.steps, _CHECKED_ROWS)))
    for position in range(head.n_columns):
        column = Column(position, Content.NUMBERS, head.x[:, position])
        if role_by_values(column, len(column.cells)) in (Role.COUNTER, Role.TIME):
            yield f"column {source.columns[position]!r} only counts the rows, yet was modelled as data; leave it out"
