"""Users' sequences as one flat array, with a step on each row, and the length of each sequence."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from sepset.core.arrays import Array, Ints
from sepset.core.checks import whole_number
from sepset.core.errors import InputError
from sepset.core.frames import Frame, as_vector, frame_kind, is_table, side_by_side
from sepset.core.indexes import has_labels
from sepset.core.labels import dimension_axes
from sepset.core.names import Name, counted
from sepset.core.objects import Index, SparseRows, as_array, has_dimensions, pandas_index

_PLAIN_TYPES = {int, float, str, type(None)}


class Concatenation(NamedTuple):
    """Several sequences, laid end to end."""

    steps: Array | list[object]  # Lists of text stay as they are, since a CRF has no use for an array of them.
    lengths: Ints
    columns: tuple[Name, ...] | None = None  # their names, if the sequences were frames
    indexes: tuple[Index, ...] = ()  # each sequence's pandas index, or None; empty if no sequence has one
    names: tuple[Name, ...] | None = None  # of the sequences, if they were the labelled entries of a series


def steps_and_columns(sequence: object) -> tuple[Array, tuple[Name, ...] | None]:
    """One sequence as an array, and the names of its columns if it is a frame."""
    if is_table(sequence):
        frame = Frame(sequence)
        steps = side_by_side([frame[name] for name in frame.names])
        return steps, None if frame.is_series else tuple(frame.names)
    steps = as_array(sequence)
    if not steps.ndim:
        raise InputError("expected a sequence of steps, not a single value")
    return steps, None


def check_lengths(lengths: object, step_count: int) -> Ints:
    """`lengths` as integers, if they are whole numbers that sum to `step_count`."""
    array = as_vector(lengths)
    if array.ndim != 1 or array.dtype.kind not in "iu" or (array < 0).any():
        array = np.array([whole_number(length, "a length") for length in array.tolist()], np.int64)
    if array.sum() != step_count:
        raise InputError(f"the lengths sum to {array.sum():,}, but there are {counted(step_count, 'step')}")
    return array.astype(np.int64)


def concatenate(sequences: object) -> Concatenation:
    """Join a list of sequences, or the sequences along an array's first axis. All must have the same columns."""
    if hasattr(sequences, "__array__") and not frame_kind(sequences) and len(getattr(sequences, "shape", ())) > 1:
        return _along_first_axis(sequences)
    if isinstance(sequences, Mapping):
        raise InputError(
            "for a dict of sequences, give Sequences(d.values(), names=d.keys()); for one of columns, use from_table"
        )
    if _is_series_of_sequences(sequences):
        return concatenate(as_vector(sequences))._replace(names=_names_in(pandas_index(sequences)))
    if is_table(sequences) or isinstance(sequences, str | set | frozenset) or not isinstance(sequences, Iterable):
        raise InputError("Sequences takes a list of sequences, or flat values with lengths=; or use from_table")
    given = list(sequences)
    types = set(map(type, given))
    joined = _join_plain_lists(given) if types <= {list, tuple} else None
    if joined is None:
        joined = _join([steps_and_columns(sequence) for sequence in given])
    if not any(hasattr(kind, "reset_index") for kind in types):
        return joined
    return joined._replace(indexes=tuple(map(pandas_index, given)))


def _is_series_of_sequences(given: object) -> bool:
    """Whether each entry of a series is a whole sequence, as after `groupby(...).agg(list)`."""
    if not frame_kind(given) or len(getattr(given, "shape", ())) != 1:
        return False
    entries = as_vector(given)
    return len(entries) > 0 and isinstance(entries[0], list | tuple | np.ndarray)


def _names_in(index: Index) -> tuple[Name, ...] | None:
    """The labels of a pandas index, if they can name sequences."""
    if not has_labels(index) or not index.is_unique or index.inferred_type not in ("string", "integer"):
        return None
    return tuple(index.tolist())


def _along_first_axis(sequences: object) -> Concatenation:
    """An array that is (sequences, steps) or (sequences, steps, columns)."""
    array = as_array(sequences)
    count, length = array.shape[:2]
    steps = array.reshape(count * length, *array.shape[2:])
    columns = None
    if array.dtype.names:  # Its fields may have masks of their own.
        steps, columns = steps_and_columns(np.ravel(sequences))  # type: ignore[call-overload]
    elif array.ndim == 3 and has_dimensions(sequences):
        columns = dimension_axes(sequences)[2].names("column")
    return Concatenation(steps, np.full(count, length), columns)


def _join_plain_lists(sequences: list[Sequence[object]]) -> Concatenation | None:
    """Lists of values, of dicts or of lists of text in one conversion, which spares each an array; else None."""
    first = next(chain.from_iterable(sequences), ())
    is_text_list = type(first) is list and len(first) > 0 and type(first[0]) is str
    if type(first) not in _PLAIN_TYPES and type(first) is not dict and not is_text_list:
        return None
    steps = list(chain.from_iterable(sequences))
    types = set(map(type, steps))
    if not types <= _PLAIN_TYPES and len(types) > 1:
        return None
    joined = steps if is_text_list else as_array(steps)
    return Concatenation(joined, np.fromiter(map(len, sequences), np.int64, len(sequences)))


def _join(parts: list[tuple[Array, tuple[Name, ...] | None]]) -> Concatenation:
    """From the steps and the columns of each sequence. Named columns are put in the order of the first's."""
    lengths = np.array([len(steps) for steps, _ in parts], np.int64)
    filled = np.flatnonzero(lengths).tolist()  # An empty sequence has no columns or type to agree with.
    if not filled:
        return Concatenation(np.zeros(0), lengths)
    arrays = [parts[index][0] for index in filled]
    first_steps, first_columns = parts[filled[0]]

    if first_columns is None and _are_feature_lists(arrays):
        feature_lists = chain.from_iterable(steps.tolist() for steps in arrays)
        return Concatenation(np.fromiter(feature_lists, object, lengths.sum()), lengths)
    step_shape = first_steps.shape[1:]
    for number, index in enumerate(filled):
        steps, columns = parts[index]
        if columns != first_columns and columns and first_columns and set(columns) == set(first_columns):
            arrays[number] = steps[:, [columns.index(name) for name in first_columns]]
        elif steps.shape[1:] != step_shape or columns != first_columns:
            actual = columns or steps.shape[1:]
            expected = first_columns or step_shape
            raise InputError(f"sequence {index} has columns {actual}, and those before it have {expected}")

    if all(isinstance(steps, SparseRows) for steps in arrays):
        matrices = [steps[:] for steps in arrays]
        return Concatenation(as_array(SparseRows(*matrices)), lengths)
    # NumPy would turn numbers that are joined to text into text.
    numbers_and_text = len({steps.dtype.kind in "biuf" for steps in arrays}) > 1
    joined = np.concatenate(arrays, dtype=object if numbers_and_text else None)
    return Concatenation(joined, lengths, first_columns)


def _are_feature_lists(arrays: list[Array]) -> bool:
    """Whether each step is a list of features, which in some sequences happen to be of one length and so make rows."""
    step_shapes = {steps.shape[1:] for steps in arrays}
    return len(step_shapes) > 1 and any(steps.dtype == object for steps in arrays)
