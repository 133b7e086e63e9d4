"""pandas, Polars and Arrow frames, in and out, and users' lists as arrays.

Frames are read through Narwhals, which gives the three libraries one interface. Nothing is imported until a frame is
met.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias

import numpy as np

from sepset.core import factorizing
from sepset.core.arrays import Array
from sepset.core.errors import InputError
from sepset.core.factorizing import Factorized
from sepset.core.names import Name, choose, listed, unknown

if TYPE_CHECKING:
    import narwhals as nw
    from scipy.sparse import csr_array

KINDS = ("polars", "pandas", "pyarrow")


class FrameLike(Protocol):
    """A pandas, Polars or Arrow table."""

    @property
    def columns(self) -> Any: ...


TableLike: TypeAlias = FrameLike | Mapping[Any, Any]  # a frame, or a dict of columns


def frame_kind(value: object) -> str | None:
    """The library that a frame or a series comes from; None for anything else."""
    for base in type(value).__mro__:
        library = base.__module__.partition(".")[0]
        if library in KINDS:
            return library
    return None


def refuse_partitioned(value: object) -> None:
    """Refuse a Dask frame or a `Partitioned` table, where data in memory is needed."""
    if hasattr(type(value), "to_delayed") or hasattr(type(value), "sharded_sequences"):
        raise InputError(
            "a table in parts goes to a fit as a sepset.dask.Partitioned, which has its own score and decode"
        )


def find_column(name: Name, names: Sequence[Name]) -> Name:
    """The column called `name`, in another letter case if that is the only match."""
    if name in names:
        return name
    wanted = str(name).strip().casefold()
    matches = [column for column in names if str(column).casefold() == wanted]
    if len(matches) != 1:
        raise InputError(unknown(name, names, "column"))
    return matches[0]


# Reading frames


class Frame:
    """The columns of a frame, of a series or of a dict of columns, as NumPy vectors."""

    kind: str | None  # the table's library; None for a dict
    is_series: bool
    names: list[Name]
    _table: Any  # a Narwhals frame, or a dict of columns. A series is held as a dict of one.

    def __init__(self, table: object) -> None:
        self.kind = frame_kind(table)
        if self.kind is not None:
            self._table = _wrapped(table)
        elif isinstance(table, Mapping):
            self._table = table
        else:
            refuse_partitioned(table)
            raise InputError(f"expected a pandas, Polars or Arrow table, not a {type(table).__name__}")
        self._is_dict = isinstance(self._table, Mapping)
        self.is_series = self._is_dict and self.kind is not None
        self.names = list(self._table if self._is_dict else self._table.columns)
        self._factorized: dict[Name, Factorized] = {}

    def __reduce__(self) -> tuple[type["Frame"], tuple[object]]:
        table = self._table if self._is_dict else self._table.to_native()
        return Frame, (table,)

    def __getitem__(self, name: Name) -> Array:
        """A column. A blank is NaN among floats, NaT among dates and None among anything else."""
        name = find_column(name, self.names)
        column = self._table[name] if self._is_dict else self._table.get_column(name)
        if hasattr(column, "to_native"):
            return _series_as_array(column)
        return as_array(column)

    @property
    def height(self) -> int:
        """The number of rows. Columns of different lengths are refused."""
        if not self._is_dict:
            return len(self._table)
        lengths = {len(column) for column in self._table.values()}
        if len(lengths) > 1:
            raise InputError(f"the columns differ in length: {sorted(lengths)}")
        return max(lengths, default=0)

    def factorized(self, name: Name) -> Factorized:
        """Values that cover a column, and each row's index among them; -1 for a blank. The result is kept."""
        if name not in self._factorized:
            values, codes = self._factorize(name)
            narrowest_signed = np.min_scalar_type(-len(values) - 1)
            self._factorized[name] = (values, codes.astype(narrowest_signed))
        return self._factorized[name]

    def factorize_together(self, likely: Mapping[Name, Sequence[Name]]) -> None:
        """Prepare `factorized` for several columns at once, where that is faster: for Polars's columns of text.

        `likely` gives, for each column, the values that it is expected to hold; none if they are not known.
        """
        if self.kind == "polars" and not self._is_dict:
            pending = {name: values for name, values in likely.items() if name not in self._factorized}
            self._factorized.update(factorizing.factorize_polars_text(self._table.to_native(), pending))

    def _factorize(self, name: Name) -> Factorized:
        if not self._is_dict:
            column = self._table.get_column(name).to_native()
            if self.kind == "pandas":
                return factorizing.factorize_pandas(column)
            if self.kind == "polars" and not column.dtype.is_numeric() and not column.dtype.is_nested():
                return factorizing.factorize_polars(column)
        return factorizing.factorize_array(self[name])

    def categories(self, name: Name) -> list[Any] | None:
        """The values that a pandas Categorical or a Polars Enum declares; None for any other column."""
        column = self._table[name]
        if hasattr(column, "to_native"):
            column = column.to_native()
        dtype = getattr(column, "dtype", None)
        declared = getattr(dtype, "categories", None)
        if declared is None or not hasattr(declared, "to_list"):
            return None
        return factorizing.with_intervals_spelt(declared.to_list())

    def take(self, rows: Array) -> Any:
        """Some rows, as a table of the same kind."""
        if self._is_dict:
            return {name: self[name][rows] for name in self.names}
        return self._table[rows].to_native()

    def with_columns(self, columns: Mapping[Name, Array]) -> Any:
        """The table with columns replaced or added. A dict of columns comes back as a Polars frame."""
        if self._is_dict:
            merged = {name: self[name] for name in self.names}
            merged.update(columns)
            return make_frame({str(name): column for name, column in merged.items()})
        import narwhals as nw

        assert self.kind is not None
        # The columns travel under their numbers, as pandas's names need not be strings.
        numbered = {str(number): column for number, column in enumerate(columns.values())}
        added = nw.from_native(make_frame(numbered, self.kind))
        renamed = [added[str(number)].alias(name) for number, name in enumerate(columns)]
        return self._table.with_columns(renamed).to_native()


def _wrapped(table: object) -> "nw.DataFrame[Any] | dict[Name, object]":
    """A library's frame as a Narwhals frame, and its series as a dict of one column."""
    import narwhals as nw

    wrapped: object = nw.from_native(table, allow_series=True, pass_through=True)
    if isinstance(wrapped, nw.LazyFrame):
        return wrapped.collect()
    if isinstance(wrapped, nw.DataFrame):
        return wrapped
    name = getattr(table, "name", None) or "value"
    return {name: wrapped}


def _series_as_array(column: "nw.Series[Any]") -> Array:
    """A Narwhals series as a vector. Integers with blanks become objects, as floats would round large ones."""
    if column.dtype.is_float() or column.dtype.is_decimal():
        import narwhals as nw

        return np.asarray(column.cast(nw.Float64).to_numpy(), np.float64)
    if not column.null_count() or column.dtype.is_temporal():
        return np.asarray(column.to_numpy())
    values = np.full(len(column), None, object)
    filled = ~column.is_null().to_numpy()
    values[filled] = column.drop_nulls().to_list()
    return values


# Users' lists as arrays


class SparseRows:
    """SciPy sparse matrices, one above the other, as the steps of a sequence: a row is a step.

    It has just enough of an array's interface to stand in for one in `Sequences`.
    """

    ndim = 2
    dtype = np.dtype(np.float64)

    def __init__(self, *matrices: object) -> None:
        from scipy import sparse

        blocks = [sparse.csr_array(matrix, dtype=np.float64) for matrix in matrices]
        self.matrix = sparse.vstack(blocks, format="csr")
        self.shape = self.matrix.shape

    def __len__(self) -> int:
        return int(self.shape[0])

    def __getitem__(self, rows: slice) -> "csr_array":
        return self.matrix[rows]


def as_array(values: object) -> Array:
    """Steps as an array, with a step on each row. A string is a sequence of characters.

    A masked entry becomes None. Text in a list stays in objects, so that None and NaN among it survive. A sparse
    matrix becomes `SparseRows`.
    """
    if hasattr(values, "tocsr"):
        values = SparseRows(values)
    if isinstance(values, SparseRows):
        return values  # type: ignore[return-value]
    if isinstance(values, np.ma.MaskedArray):
        return np.where(np.ma.getmaskarray(values), np.array(None), np.asarray(values.data, object))
    if isinstance(values, np.ndarray):
        return np.asarray(values)
    if isinstance(values, str):
        return np.frombuffer(values.encode("utf-32-le", "surrogatepass"), "<U1")
    if isinstance(values, list | tuple):
        return _list_as_array(values)
    if isinstance(values, Mapping | set | frozenset) or not isinstance(values, Iterable):
        raise InputError(f"expected a sequence of steps, not a {type(values).__name__}")
    if hasattr(values, "__array__"):
        array = np.array(values)
        return np.array(values, object) if array.dtype.kind in "US" else array
    return _list_as_array(list(values))


def _list_as_array(steps: Sequence[object]) -> Array:
    """The first step tells whether they are text, which spares NumPy a pass that would be thrown away."""
    first = steps[0] if steps else None
    if isinstance(first, str | dict):
        return np.fromiter(steps, object, len(steps))
    if isinstance(steps, list) and isinstance(first, list) and first and isinstance(first[0], str):
        return np.array(steps, object)
    try:
        array = np.array(steps)
    except ValueError:  # The steps are lists of different lengths.
        return np.fromiter(steps, object, len(steps))
    return np.array(steps, object) if array.dtype.kind in "US" else array


def as_vector(values: object) -> Array:
    """A list, an array or a series of a frame, as an array."""
    if frame_kind(values):
        frame = Frame(values)
        if frame.is_series:
            return frame[frame.names[0]]
    return as_array(values)


def side_by_side(columns: Sequence[Array]) -> Array:
    """One column as it is; several as a (steps, columns) array, of objects unless all are numbers."""
    if len(columns) == 1:
        return columns[0]
    lengths = [len(column) for column in columns]
    if len(set(lengths)) > 1:
        raise InputError(f"the columns differ in length: {lengths}")
    if all(column.dtype.kind in "biuf" for column in columns):
        return np.stack(columns, axis=1)
    return np.stack([column.astype(object) for column in columns], axis=1)


# Labelled input. Labels are compared as text, so that 7 and "7" are one name.


def in_order(values: object, names: Sequence[Name]) -> Any:
    """A dict, a pandas series or a frame that is labelled with just these names, as an array in their order.

    The names run along the last axis. Anything else comes back as it is.
    """
    if not isinstance(values, Mapping) and frame_kind(values) is None:
        return values
    if hasattr(values, "keys") and hasattr(values, "__getitem__"):
        labels = list(values.keys())
        entry_at = values.__getitem__
    else:
        frame = Frame(values)
        labels = frame.names
        entry_at = frame.__getitem__
    if not _same_names(labels, names):
        return values
    entries = [np.asarray(entry_at(label)) for label in _reordered(labels, names)]
    return np.stack(entries, axis=-1)


def labelled_matrix(values: object, wanted: Sequence[Name] | None) -> tuple[Any, list[Name] | None]:
    """A square frame's numbers and the names of its columns; anything else as it is, with None.

    If a pandas index or a first column names the rows, they are put in the order of the columns. That is the
    order of `wanted`, where those are the same names.
    """
    if not frame_kind(values):
        return values, None
    frame = Frame(values)
    names = frame.names
    row_names = list(getattr(values, "index", ()))
    first_column = frame[names[0]]
    if len(names) == len(first_column) + 1:
        row_names = first_column.tolist()
        names = names[1:]
    rows_are_unnamed = row_names == list(range(len(row_names)))

    if wanted is not None and _same_names(names, wanted):
        if rows_are_unnamed and not _same_names(row_names, names):
            row_names = names  # They stand in the frame's order of columns, and must move with them.
        names = _reordered(names, wanted)

    matrix = np.stack([frame[name] for name in names], axis=1)
    if _same_names(row_names, names):
        rows = {str(name): row for row, name in enumerate(row_names)}
        return matrix[[rows[str(name)] for name in names]], names
    if not rows_are_unnamed:
        raise InputError(f"the rows are named {listed(row_names)}, but the columns {listed(names)}")
    return matrix, names


def _same_names(labels: Iterable[object], names: Iterable[object]) -> bool:
    return set(map(str, labels)) == set(map(str, names))


def _reordered(labels: Iterable[Name], names: Iterable[Name]) -> list[Name]:
    """The labels, as they are spelt, in the order of the same `names`."""
    by_text = {str(label): label for label in labels}
    return [by_text[str(name)] for name in names]


# Making frames


def make_frame(columns: Mapping[str, object], kind: str = "polars") -> Any:
    """A "polars", "pandas" or "pyarrow" frame of the given columns."""
    import narwhals as nw

    backend: Any = choose(kind, KINDS, "kind of frame")
    typed = {name: _of_one_type(column) for name, column in columns.items()}
    return nw.from_dict(typed, backend=backend).to_native()


def _of_one_type(column: object) -> object:
    """An array of objects as a list whose type the library can infer: all text, if any of it is."""
    if not isinstance(column, np.ndarray) or column.dtype != object:
        return column
    values = column.tolist()
    types = set(map(type, values)) - {type(None)}
    if str in types and len(types) > 1:
        return [None if value is None else str(value) for value in values]
    return values
