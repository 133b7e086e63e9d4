"""Labelled parameters, put in the order of a model's names or refused. They are never read by position.

pandas series and frames, Polars and Arrow frames, xarray's arrays, dicts and lists of those all become a `Labelled`:
an array of cells with an `Axis` for each of its axes. Each level of a pandas MultiIndex is an axis of its own, and so
is each part of a dict's tuple keys.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from sepset.core import checks, objects
from sepset.core.arrays import Floats
from sepset.core.axes import Axis, Labelled
from sepset.core.errors import InputError
from sepset.core.frames import Frame, as_vector, frame_kind
from sepset.core.names import Name, counted, listed, name_index, position

if TYPE_CHECKING:
    import pandas as pd

_BARE = (np.ndarray, np.generic, float, int, str, range)  # These are told from labelled input at once.


# Taking labelled input apart


def labelled(given: object, what: str, absent: float | None = None) -> Labelled | None:
    """The cells and axes of labelled input; None for input that has no place for labels, such as an array.

    `absent` is the value of a combination of labels that a dict or a MultiIndex leaves out. By default none may be.
    """
    if given is None or isinstance(given, _BARE) or objects.is_sparse(given):
        return None
    if isinstance(given, Labelled):
        return given
    if isinstance(given, list | tuple):
        return _of_list(given, what, absent)
    if isinstance(given, Mapping):
        return _of_entries(_entries(given, what), what, absent)
    if objects.pandas_index(given) is not None:
        return _of_pandas(given, what, absent)
    if objects.has_dimensions(given):
        return Labelled(np.asarray(given), dimension_axes(given))
    if frame_kind(given):
        return _of_frame(Frame(given))
    return None


def dimension_axes(array: objects.Dimensioned) -> tuple[Axis, ...]:
    """The axes of an array with named dimensions."""
    axes = []
    for dimension in array.dims:
        has_labels = dimension in array.coords
        labels = _plain_labels(np.asarray(array.coords[dimension]).tolist()) if has_labels else None
        axes.append(Axis(labels, dimension))
    return tuple(axes)


def _plain_labels(labels: Iterable[object]) -> tuple[Any, ...]:
    """With 2.0 as 2, since a blank turns a column of integers into floats, and so a crosstab's labels too."""
    plain = map(objects.plain_value, labels)
    return tuple(int(label) if isinstance(label, float) and label.is_integer() else label for label in plain)


def _index_axis(index: objects.Index) -> Axis:
    if objects.is_default_index(index):
        return Axis(is_default=True)
    return Axis(_plain_labels(index.tolist()), index.name)


def _of_pandas(given: "pd.Series | pd.DataFrame", what: str, absent: float | None) -> Labelled:
    if given.ndim == 1:
        table = Labelled(as_vector(given), (_index_axis(given.index),))
    else:
        table = _with_row_names(Labelled(given.to_numpy(), (_index_axis(given.index), _index_axis(given.columns))))
    if all(index.nlevels == 1 for index in given.axes):
        return table

    keys: list[tuple[object, ...]] = [()]
    for index in given.axes:
        parts = index.tolist() if index.nlevels > 1 else [(label,) for label in index.tolist()]
        keys = [key + part for key in keys for part in parts]
    cells = as_vector(given) if given.ndim == 1 else given.to_numpy().reshape(-1)
    table = _of_entries(list(zip(keys, cells.tolist(), strict=True)), what, absent)
    level_names = [name for index in given.axes for name in index.names]
    axes = (axis._replace(name=name) for axis, name in zip(table.axes, level_names, strict=True))
    return Labelled(table.cells, tuple(axes))


def _of_frame(frame: Frame) -> Labelled:
    """A Polars or Arrow frame or series. The names that Polars gives to an array's columns are no labels."""
    if frame.is_series:
        return Labelled(frame[frame.names[0]], (Axis(),))
    columns = [frame[name] for name in frame.names]
    all_numbers = all(column.dtype.kind in "biuf" for column in columns)
    cells = np.empty((frame.height, len(columns)), np.float64 if all_numbers else object)
    for number, column in enumerate(columns):
        cells[:, number] = column
    is_unnamed = frame.names == [f"column_{number}" for number in range(len(columns))]
    return _with_row_names(Labelled(cells, (Axis(), Axis(None if is_unnamed else tuple(frame.names)))))


def _with_row_names(table: Labelled) -> Labelled:
    """A frame with no index, less a first column that names its rows: one of text, or of the other columns' names."""
    rows, columns = table.axes
    if not rows.only_counts or columns.labels is None or len(columns.labels) < 2 or not len(table.cells):
        return table
    row_names = _plain_labels(table.cells[:, 0].tolist())
    title, *column_names = columns.labels
    is_text = all(isinstance(name, str) for name in row_names)
    repeats_columns = sorted(map(str, row_names)) == sorted(map(str, column_names))
    if not is_text and not (repeats_columns and isinstance(title, str) and not title.isdecimal()):
        return table
    return Labelled(table.cells[:, 1:], (Axis(row_names, title), Axis(tuple(column_names), columns.name)))


def _entries(given: Mapping[Any, Any], what: str) -> list[tuple[tuple[object, ...], object]]:
    """Each number in a dict, with the labels that lead to it. An outer key comes first, as a row does."""
    entries = []
    for key, value in given.items():
        outer = key if isinstance(key, tuple) else (key,)
        if isinstance(value, Mapping):
            entries += [(outer + inner, number) for inner, number in _entries(value, what)]
        elif isinstance(objects.plain_value(value), Iterable) and not isinstance(value, str):
            raise InputError(
                f"{what} is a dict of lists, which may be rows or columns; give a dict of dicts, or a frame"
            )
        else:
            entries.append((outer, objects.plain_value(value)))
    return entries


def _of_entries(entries: Sequence[tuple[tuple[object, ...], object]], what: str, absent: float | None) -> Labelled:
    """From each cell's labels and its value. Labels stand in the order in which they first appear."""
    keys = [key for key, _ in entries]
    if len(set(map(len, keys))) != 1:
        raise InputError(f"{what} must have one entry or more, each under the same number of labels")
    if len(set(keys)) < len(keys):
        repeated, _ = Counter(keys).most_common(1)[0]
        raise InputError(f"{what} has more than one entry for {listed(repeated)}")
    levels = [{label: code for code, label in enumerate(dict.fromkeys(labels))} for labels in zip(*keys, strict=True)]
    shape = tuple(map(len, levels))
    checks.check_memory(8 * np.prod(shape, dtype=float), what)
    cells = np.full(shape, absent, object)
    if absent is None and cells.size > len(keys):
        raise InputError(f"{what} has {len(keys):,} entries, and its labels make {cells.size:,} combinations")
    for key, value in entries:
        cells[tuple(level[label] for level, label in zip(levels, key, strict=True))] = value
    return Labelled(cells, tuple(Axis(_plain_labels(level)) for level in levels))


def _of_list(parts: Sequence[object], what: str, absent: float | None) -> Labelled | None:
    """A list of labelled rows or matrices, each put in the order of the first."""
    first = labelled(parts[0], what, absent) if parts else None
    if first is None:
        return None
    stack = []
    for part in parts:
        table = labelled(part, what, absent)
        if table is None or table.cells.shape != first.cells.shape:
            raise InputError(f"the parts of {what} must all have the labels of the first")
        for number, axis in enumerate(first.axes):
            if axis.labels is not None:
                table = table.arranged(number, axis.labels, f"the labels in each part of {what}")
        stack.append(table.cells)
    return Labelled(np.stack(stack), (Axis(), *first.axes))


# Putting it in order


def without_labels(given: object, what: str) -> object:
    """The cells of input whose labels name nothing in a model, as an image's coordinates do not."""
    table = labelled(given, what)
    return given if table is None else table.cells


def columns_as_rows(given: object, names: Sequence[Name], what: str) -> object:
    """A dict with an array for each of `names`, as one array with those along its last axis; else `given` itself."""
    if not isinstance(given, Mapping) or not all(
        isinstance(part, list | tuple | np.ndarray) for part in given.values()
    ):
        return given
    columns = [objects.as_doubles(column, what) for column in given.values()]
    if len({column.shape for column in columns}) != 1:
        raise InputError(f"{what} must be numbers, in columns of equal length")
    table = Labelled(np.stack(columns, axis=-1), (Axis(_plain_labels(given)),))
    return table.arranged(-1, names, f"the keys of {what}").cells


def in_order(given: object, names: Sequence[Name], what: str) -> Any:
    """The cells of labelled input, with `names` along its last axis. Anything else comes back as it is."""
    table = labelled(given, what)
    if table is None:
        return given
    return table.arranged(-1, names, f"the labels of {what}").cells if table.axes else table.cells


def labelled_matrix(
    given: object, wanted: Sequence[Name] | None, what: str = "the matrix", absent: float | None = 0.0
) -> tuple[Any, list[Name] | None]:
    """A labelled square matrix's cells and its names; anything else as it is, with None.

    Rows and columns are both put in the order of `wanted`, or else of the columns. If only one of the two has labels,
    the other is taken to stand in the same order. `absent` is as for `labelled`.
    """
    table = labelled(_with_flat_axes(given), what, absent)
    if table is None:
        return given, None
    if len(table.axes) != 2:
        return table.cells, None
    rows, columns = table.axes
    height, width = table.cells.shape
    if rows.labels is None and columns.labels is None:
        if wanted is not None:
            rows.order(wanted, f"the rows of {what}")
        return table.cells, None
    if height > width and absent is not None:
        table = _with_a_column_for_each_row(table, absent)
        rows, columns = table.axes
    if len(table.cells) != table.cells.shape[1]:
        raise InputError(_not_square(rows, columns, table.cells.shape, what))

    rows = _with_labels_of(rows, columns)
    columns = _with_labels_of(columns, rows)
    assert rows.labels is not None and columns.labels is not None
    if set(map(str, rows.labels)) != set(map(str, columns.labels)):
        raise InputError(f"the rows are named {listed(rows.labels)}, but the columns {listed(columns.labels)}")
    table = Labelled(table.cells, (rows, columns))
    if wanted is None:
        leading = rows if isinstance(given, Mapping) else columns  # A dict's rows may each leave some columns out.
        wanted = leading.labels or ()
    table = table.arranged(1, wanted, f"the columns of {what}")
    return table.arranged(0, wanted, f"the rows of {what}").cells, list(wanted)


def _with_flat_axes(matrix: "pd.DataFrame") -> object:
    """A pandas frame with each MultiIndex as one index of tuples, which a graph may have for its nodes."""
    if objects.pandas_index(matrix) is None or matrix.ndim != 2 or matrix.columns.nlevels == 1:
        return matrix
    return matrix.set_axis(matrix.index.to_flat_index()).set_axis(matrix.columns.to_flat_index(), axis=1)


def _with_a_column_for_each_row(table: Labelled, absent: float) -> Labelled:
    """A matrix whose columns are some of its rows, as when a state is never entered, with the others added."""
    rows, columns = table.axes
    if rows.labels is None or columns.labels is None or not set(columns.labels) < set(rows.labels):
        return table
    if len(set(columns.labels)) < len(columns.labels):
        return table
    cells = np.full((len(rows.labels), len(rows.labels)), absent, object)
    row_of = {label: row for row, label in enumerate(rows.labels)}
    cells[:, [row_of[label] for label in columns.labels]] = table.cells
    return Labelled(cells, (rows, Axis(rows.labels, columns.name)))


def _with_labels_of(axis: Axis, other: Axis) -> Axis:
    """One axis of a square matrix, with the other's labels if its own only count, and are not those very labels."""
    if not axis.only_counts or other.labels is None:
        return axis
    numbers = tuple(range(len(other.labels)))
    if set(map(str, other.labels)) == set(map(str, numbers)) and (axis.is_default or axis.labels is not None):
        return Axis(numbers)
    return other


def _not_square(rows: Axis, columns: Axis, shape: tuple[int, ...], what: str) -> str:
    """The message for a labelled matrix that is not square, as a crosstab is when some state is never left."""
    message = f"{what} must be square, but has {counted(shape[0], 'row')} and {counted(shape[1], 'column')}"
    if rows.labels is None or columns.labels is None:
        return message
    for labels, others, lacked in ((columns.labels, rows.labels, "row"), (rows.labels, columns.labels, "column")):
        present = set(map(str, others))
        lacking = [label for label in labels if str(label) not in present]
        if lacking:
            message += f"; there is no {lacked} for {listed(lacking)}"
    return message


def as_distribution(
    given: object, names: Sequence[Name], what: str, noun: str = "state", find: Callable[[object], int] | None = None
) -> Floats:
    """A distribution over `names`, from one name, a vector, or labelled probabilities, which may leave zeros out.

    `find` gives the position of a name and refuses an unknown one, for a caller that already has an index of them.
    """
    named = _named_probabilities(given, names, what)
    if named is not None:
        index = name_index(names) if find is None else {}
        probabilities = np.zeros(len(names))
        for name, probability in named:
            code = position(name, index, names, noun) if find is None else find(name)
            probabilities[code] += checks.as_numbers(probability, what, [0])
        given = probabilities
    vector = checks.as_numbers(without_labels(given, what), what, [1])
    if len(vector) != len(names):
        raise InputError(f"{what} has {len(vector):,} probabilities, and needs {len(names):,}")
    return checks.checked_distributions(vector, what)


def _named_probabilities(given: object, names: Sequence[Name], what: str) -> Iterable[tuple[object, object]] | None:
    """Pairs of a name and its probability; None if the probabilities are given by position."""
    if isinstance(given, Mapping):
        return given.items()
    value = objects.plain_value(given)
    if isinstance(value, str) or not (isinstance(value, Iterable) or hasattr(value, "__array__")):
        return [(value, 1)]
    table = labelled(given, what)
    if table is None or len(table.axes) != 1:
        return None
    (axis,) = table.axes
    by_position = axis.only_counts and len(table.cells) == len(names)
    if by_position and axis.order(names, f"the labels of {what}") is None:
        return None
    return None if axis.labels is None else zip(axis.labels, table.cells.tolist(), strict=True)
