"""From a table with a row for each step, or several such sequences, to `Observations`."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from sepset.core.arrays import Array, Floats, Ints
from sepset.core.errors import BadValue, ImpossibleEvidence, ImpossibleRow, InputError
from sepset.core.frames import Frame, is_table, refuse_partitioned
from sepset.core.names import Name, listed
from sepset.core.roles.columns import is_named_as_identifier
from sepset.core.roles.doubts import ALL_MEASURED
from sepset.core.roles.subjects import is_word_for_subject
from sepset.core.sequences import Sequences, Source, as_sequences, refuse_sentinels
from sepset.engines.dynamic.problem import reduce_columns
from sepset.models.dynamic.engine import Observations
from sepset.models.dynamic.slices import Slices
from sepset.models.factored.number_columns import read_numbers

_MANY_ROWS = 1000  # from which it pays to see whether a column needs no encoding


def encode(slices: Slices, given: object, source: Source | None, skip_unknown: bool) -> tuple[Sequences, Observations]:
    """The data's sequences, for their names, times and places; and its values.

    A table is grouped and sorted as `source` says, so far as it has the columns for that. A variable with no column is
    hidden, and a column that names no variable is ignored.
    """
    if isinstance(given, Sequences):
        data = given
        with data.explaining():
            codes, numbers = encode_rows(slices, _frame_of_steps(slices, data), skip_unknown)
    else:
        frame = _frame_of(slices, given)
        codes, numbers = _encode_table(slices, frame, skip_unknown)
        data, step_of_row = _arranged(slices, given, frame, source)
        if step_of_row is not None:
            codes = _in_step_order(codes, step_of_row, len(data.steps), -1)
            numbers = _in_step_order(numbers, step_of_row, len(data.steps), np.nan)
    if numbers.size and ALL_MEASURED not in slices.variables.missing:
        numeric_names = tuple(slices.variables.names[variable] for variable in slices.numeric)
        refuse_sentinels(data.like(numbers, numeric_names), range(len(numeric_names)), is_query=True)
    observations = Observations(codes, numbers, data.lengths, data.weights)
    try:
        spread_constants(slices, observations)
    except BadValue as error:
        raise data.explain(error) from None
    return data, observations


@contextmanager
def naming_steps(data: Sequences) -> Iterator[None]:
    """A context in which an engine's error about a step is raised again with its place in the data."""
    try:
        yield
    except ImpossibleRow as error:
        raise ImpossibleEvidence(f"{data.place(error.step)}: {error.cause}") from None
    except BadValue as error:
        raise InputError(f"{data.place(error.step)}: {error.cause}") from None


def encode_rows(slices: Slices, frame: Frame, skip_unknown: bool) -> tuple[Array, Floats]:
    """The `codes` and the `numbers` of a frame's rows, as they stand."""
    variables = slices.variables
    columns = variables.match_columns(frame.names) if frame.names else {}
    discrete = {variable: column for variable, column in columns.items() if variables.states[variable]}
    height = frame.height
    plain = {}
    if height >= _MANY_ROWS:
        plain = {variable: _plain_codes(slices, variable, frame, column) for variable, column in discrete.items()}
    others = {variable: column for variable, column in discrete.items() if plain.get(variable) is None}
    if others:
        codes = variables.encode_columns(frame, others, skip_unknown)
    else:
        codes = np.empty((height, len(variables)), np.int16)
        codes.fill(-1)
    for variable in discrete.keys() - others.keys():
        codes[:, variable] = plain[variable]
    numbers = np.empty((height, len(slices.numeric)))
    numbers.fill(np.nan)
    for position, variable in enumerate(slices.numeric):
        if variable in columns:
            numbers[:, position] = read_numbers(frame, columns[variable], variables.missing, skip_unknown)
    return codes, numbers


def _plain_codes(slices: Slices, variable: int, frame: Frame, column: Name) -> Array | None:
    """A column that already has the numbers of states that are named 0, 1, ...; None for any other."""
    states = slices.variables.states[variable]
    if tuple(states) != tuple(range(len(states))) or slices.variables.names[variable] in slices.variables.bins:
        return None
    cells = frame[column]
    is_plain = cells.ndim == 1 and cells.dtype.kind in "iu" and cells.min() >= 0 and cells.max() < len(states)
    return cells if is_plain else None


def always_observed(slices: Slices, data: Observations) -> set[int]:
    """The discrete variables that are known at every step, if there are any. A last one is known only at the end."""
    if not len(data.codes) or len(slices.numeric) == len(slices.variables):
        return set()
    return set(np.flatnonzero(reduce_columns(np.minimum, data.codes)[: slices.in_slice.stop] >= 0).tolist())


def _encode_table(slices: Slices, frame: Frame, skip_unknown: bool) -> tuple[Array, Floats]:
    try:
        return encode_rows(slices, frame, skip_unknown)
    except BadValue as error:
        raise InputError(f"row {error.step}: {error.cause}") from None


def _frame_of(slices: Slices, given: object) -> Frame:
    if given is None:
        return Frame({})
    refuse_partitioned(given)
    if not is_table(given):
        raise _needs_columns(slices)
    return Frame(given)


def _frame_of_steps(slices: Slices, data: Sequences) -> Frame:
    if data.columns is None:
        raise _needs_columns(slices)
    steps = data.steps.reshape(len(data.steps), len(data.columns))
    return Frame(dict(zip(data.columns, steps.T, strict=True)))


def _needs_columns(slices: Slices) -> InputError:
    return InputError(
        "a dynamic network takes a table with a row for each step, or a Sequences of such tables; "
        f"its columns are named after variables, among {listed(slices.variables.names)}"
    )


def _arranged(slices: Slices, given: object, frame: Frame, source: Source | None) -> tuple[Sequences, Ints | None]:
    """A table's sequences, and each row's place among their steps; None if the rows are the steps."""
    matched: Mapping[int, Name] = slices.variables.match_columns(frame.names) if frame.names else {}
    columns = tuple(matched.values())
    if source is None:
        _refuse_long_table(frame, columns)
    if columns and source is not None and (source.by or source.order is not None) and not frame.is_series:
        data = as_sequences(given, replace(source, columns=columns[:1]))  # One column is enough to arrange the rows.
        return data, data.in_row_order(np.arange(len(data.steps)))

    height = frame.height
    rows = np.arange(height, dtype=np.min_scalar_type(height))
    data = Sequences.single(rows)
    data.columns = columns
    data.unsorted_table = frame
    data.note_index(frame.index)
    return data, None if data.steps is rows else data.steps  # Dates that are newest first turn the steps round.


def _refuse_long_table(frame: Frame, used: Sequence[Name]) -> None:
    """Refuse a table with a spare column that is named for sequences, and has several that recur."""
    for name in frame.names:
        if name in used or not (is_word_for_subject(name) or is_named_as_identifier(name)):
            continue
        if 1 < len(np.unique(frame.factorized(name)[1])) < frame.height:
            raise InputError(
                f"column {name!r} seems to tell several sequences apart, and a table is taken as one; give "
                f"Sequences.from_table(table, by={name!r}), or drop that column"
            )


def _in_step_order(by_row: Array, step_of_row: Ints, steps: int, blank: float) -> Array:
    by_step = np.full((steps, by_row.shape[1]), blank, by_row.dtype)
    by_step[step_of_row] = by_row
    return by_step


def spread_constants(slices: Slices, data: Observations) -> None:
    """Put the value of each shared or last variable, which any one row may give, in every row of its sequence."""
    constants = [*range(slices.in_slice.start), *range(slices.in_slice.stop, len(slices.variables))]
    if not constants:
        return
    sequence_of_step = np.repeat(np.arange(len(data.lengths)), data.lengths)
    for variable in constants:
        is_numeric = variable in slices.numeric
        column = data.numbers[:, slices.numeric.index(variable)] if is_numeric else data.codes[:, variable]
        known = np.flatnonzero(~np.isnan(column) if is_numeric else column >= 0)
        by_sequence = np.full(len(data.lengths), np.nan if is_numeric else -1, column.dtype)
        owners, first_known = np.unique(sequence_of_step[known], return_index=True)
        by_sequence[owners] = column[known[first_known]]
        spread = by_sequence[sequence_of_step]
        changes = known[column[known] != spread[known]]
        if len(changes):
            raise _changes(slices, variable, int(changes[0]))
        column[:] = spread


def carry_shared(slices: Slices, before: Observations, after: Observations) -> None:
    """Put the shared values that some steps had into the steps that follow them, which must not give others."""
    for variable in range(slices.in_slice.start):
        if variable in slices.numeric:
            position = slices.numeric.index(variable)
            value, column = before.numbers[-1, position], after.numbers[:, position]
            is_known = not np.isnan(value)
            differs = ~np.isnan(column) & (column != value)
        else:
            value, column = before.codes[-1, variable], after.codes[:, variable]
            is_known = value >= 0
            differs = (column >= 0) & (column != value)
        if is_known:
            if differs.any():
                raise _changes(slices, variable, int(differs.argmax()))
            column[:] = value


def _changes(slices: Slices, variable: int, step: int) -> BadValue:
    name = slices.variables.names[variable]
    return BadValue(step, f"{name!r} changes here, and it has one value for a whole sequence")


def refuse_known_end(slices: Slices, data: Observations) -> None:
    """Refuse sequences that are to go on, if a variable that follows the last step is observed in any of them."""
    for variable in range(slices.in_slice.stop, len(slices.variables)):
        if not np.isnan(data.column(slices, variable)).all():
            name = slices.variables.names[variable]
            raise InputError(f"{name!r} follows a sequence's last step, and this sequence goes on; leave it blank")


def without_end(slices: Slices, data: Observations) -> Observations:
    """The same sequences as they were before they ended, with each variable that follows the last step blank."""
    blanked = data.copied()
    blanked.codes[:, slices.in_slice.stop :] = -1
    blanked.numbers[:, [variable >= slices.in_slice.stop for variable in slices.numeric]] = np.nan
    return blanked
