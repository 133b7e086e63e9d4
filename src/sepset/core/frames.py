"""pandas, Polars and Arrow frames, in and out.

Frames are read through Narwhals, which gives the three libraries one interface. Nothing is imported until a frame is
met.
"""

import sys
from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import tzinfo
from functools import cached_property
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias

import numpy as np

from sepset.core import factorizing, indexes
from sepset.core.arrays import Array
from sepset.core.coded import Coded, polars_text
from sepset.core.errors import InputError
from sepset.core.factorizing import Factorized
from sepset.core.names import Name, choose, is_missing, listed, unknown, unused
from sepset.core.objects import Index, as_array, has_dimensions, pandas_index

if TYPE_CHECKING:
    import narwhals as nw

KINDS = ("polars", "pandas", "pyarrow")


class FrameLike(Protocol):
    """A pandas, Polars or Arrow table."""

    @property
    def columns(self) -> Any: ...


TableLike: TypeAlias = FrameLike | Mapping[Any, Any]  # a frame, or a dict of columns


def frame_kind(value: object) -> str | None:
    """The library that a frame or a series comes from; None for anything else."""
    if isinstance(value, (np.ndarray, list, dict)):
        return None
    if not hasattr(type(value), "__getitem__"):  # It may be one of a library's single values, such as pandas's NA.
        return None
    for base in type(value).__mro__:
        library = base.__module__.partition(".")[0]
        if library in KINDS:
            return library
    return None


def is_table(value: object) -> bool:
    """Whether `Frame` reads it: a frame, a series, a dict of columns, or an array whose columns have names."""
    if isinstance(value, np.ndarray):
        return value.dtype.names is not None
    return isinstance(value, (dict, Mapping)) or frame_kind(value) is not None or _has_named_columns(value)


def _has_named_columns(array: object) -> bool:
    """Whether it is a matrix with named dimensions, and coordinates along the second."""
    return has_dimensions(array) and len(array.dims) == 2 and array.dims[1] in array.coords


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
    """The columns of anything that `is_table`, as NumPy vectors.

    The pandas series in a dict are matched by their indexes, and their rows follow those of the first.
    """

    kind: str | None  # the table's library; None for a dict
    is_series: bool
    names: list[Name]
    index: Index  # of the rows, if they came from pandas; else None

    def __init__(self, table: object) -> None:
        self.kind = frame_kind(table)
        self.index = pandas_index(table)
        given: Any = table
        self._given = given
        self._is_pandas_frame = self.index is not None and given.ndim == 2
        self._is_polars_frame = self.kind == "polars" and isinstance(table, sys.modules["polars"].DataFrame)
        if self.kind is None:
            if not is_table(table):
                refuse_partitioned(table)
                raise InputError(f"expected a pandas, Polars or Arrow table, not a {type(table).__name__}")
            column_indexes = (pandas_index(column) for column in self._table.values())
            self.index = next((index for index in column_indexes if index is not None), None)
        if self._is_pandas_frame or self._is_polars_frame:  # Plain columns are read in less time than wrapping takes.
            self._is_dict = False
            self.names = list(given.columns)
            if self._is_pandas_frame and not given.columns.is_unique:
                _refuse_repeated(self.names)
        else:
            self._is_dict = isinstance(self._table, Mapping)
            self.names = list(self._table if self._is_dict else self._table.columns)
        self.is_series = self._is_dict and self.kind is not None
        self._factorized: dict[Name, Factorized] = {}
        self._native_columns: dict[Name, Any] = {}

    @cached_property
    def _table(self) -> Any:
        """A Narwhals frame, or a dict of columns. A series is held as a dict of one."""
        return _named_columns(self._given) if self.kind is None else _wrapped(self._given)

    @property
    def _native_table(self) -> Any:
        """The frame as its own library has it."""
        return self._given if self._is_pandas_frame or self._is_polars_frame else self._table.to_native()

    def __reduce__(self) -> tuple[type["Frame"], tuple[object]]:
        table = self._table if self._is_dict else self._native_table
        return Frame, (table,)

    def __getitem__(self, name: Name) -> Array:
        """A column. A blank is NaN among floats, NaT among dates and None among anything else."""
        name = find_column(name, self.names)
        if self.kind is not None and not self._is_dict and isinstance(name, str):
            values = plain_series_values(self._native(name))
            if values is not None:
                return values
        column = self._table[name] if self._is_dict else self._table.get_column(name)
        if hasattr(column, "to_native"):
            return _series_as_array(column)
        if self.is_series:  # One that Narwhals does not know.
            return as_array(column)
        return self.by_row(column, f"values of {name!r}")

    def by_row(self, values: object, what: str) -> Array:
        """A value for each row, as a vector. A pandas series is matched to the rows by its index."""
        rows = indexes.matching_rows(self.index, pandas_index(values), what)
        vector = as_vector(values)
        return vector if rows is None else vector[rows]

    @property
    def height(self) -> int:
        """The number of rows. Columns of different lengths are refused."""
        if not self._is_dict:
            return len(self._native_table)
        lengths = set(map(len, self._table.values()))
        if len(lengths) > 1:
            raise InputError(f"the columns differ in length: {sorted(lengths)}")
        return lengths.pop() if lengths else 0

    def factorized(self, name: Name) -> Factorized:
        """Values that cover a column, and each row's index among them; -1 for a blank. The result is kept."""
        if name not in self._factorized:
            values, codes = self._factorize(name)
            narrowest_signed = np.min_scalar_type(-len(values) - 1)
            self._factorized[name] = (values, codes.astype(narrowest_signed))
        return self._factorized[name]

    def factorize_together(self, likely: Mapping[Name, Sequence[Name]]) -> None:
        """Prepare `factorized` for several columns at once, where that is faster: for Polars's columns of names.

        `likely` gives, for each column, the values that it is expected to hold; none if they are not known.
        """
        if self.kind == "polars" and not self._is_dict:
            pending = {name: values for name, values in likely.items() if name not in self._factorized}
            self._factorized.update(factorizing.factorize_polars_text(self._native_table, pending))

    def _native(self, name: Name) -> Any:
        """A column as its own library has it."""
        if name not in self._native_columns:
            if self._is_dict:
                column = self._table[name]
                self._native_columns[name] = column.to_native() if hasattr(column, "to_native") else column
            elif self.kind == "polars":
                self._native_columns[name] = self._native_table.get_column(name)
            elif self._is_pandas_frame:
                self._native_columns[name] = self._given[name]
            else:
                self._native_columns[name] = self._table.get_column(name).to_native()
        return self._native_columns[name]

    def _factorize(self, name: Name) -> Factorized:
        if not self._is_dict:
            column = self._native(name)
            if self.kind == "pandas":
                return factorizing.factorize_pandas(column)
            if self.kind == "polars" and not column.dtype.is_numeric() and not column.dtype.is_nested():
                return factorizing.factorize_polars(column)
        return factorizing.factorize_array(self[name])

    def as_lists(self, names: Sequence[Name]) -> list[list[Any]] | None:
        """Some columns of a short table as lists, with None for a blank; None if they cannot be had quickly."""
        if self._is_dict:
            columns = [self._table[name] for name in names]
            return columns if all(type(column) is list for column in columns) else None
        table = self._native_table
        if self.kind == "polars":
            return [table.get_column(name).to_list() for name in names]
        if self.kind == "pandas":
            by_name = dict(zip(self.names, table.to_numpy(object).T.tolist(), strict=True))
            return [
                [cell if type(cell) is str or not is_missing(cell) else None for cell in by_name[name]]
                for name in names
            ]
        return None

    def time_zone(self, name: Name) -> str | tzinfo | None:
        """That of a column of dates, which is then read in universal time; None if it has none."""
        column = self._native(name)
        dtype = getattr(column, "dtype", getattr(column, "type", None))
        return getattr(dtype, "time_zone", None) or getattr(dtype, "tz", None)

    def holds_text(self, name: Name) -> bool:
        """Whether a column's type in pandas or Polars says so. To read such a column makes an object of each cell."""
        dtype = getattr(self._native(name), "dtype", None)
        return type(dtype).__name__ in ("String", "StringDtype")

    def categories(self, name: Name) -> list[Any] | None:
        """The values that a pandas Categorical or a Polars Enum declares; None for any other column."""
        column = self._native(name)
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

    def with_columns(self, columns: Mapping[Name, Array | Coded]) -> Any:
        """The table with columns replaced or added. A dict of columns comes back as a Polars frame."""
        if self._is_dict:
            merged: dict[Name, Array | Coded] = {name: self[name] for name in self.names}
            merged.update(columns)
            return make_frame({str(name): column for name, column in merged.items()}, index=self.index)
        import narwhals as nw

        assert self.kind is not None
        if self.kind == "polars":
            return self._native_table.with_columns(make_frame({str(name): columns[name] for name in columns}))
        # The columns travel under their numbers, as pandas's names need not be strings.
        numbered = {str(number): column for number, column in enumerate(columns.values())}
        added = nw.from_native(make_frame(numbered, self.kind))
        renamed = [added[str(number)].alias(name) for number, name in enumerate(columns)]
        return self._table.with_columns(renamed).to_native()


def _named_columns(table: object) -> Mapping[Any, Any]:
    """A dict of columns, a structured array, or a matrix with coordinates, as a dict of columns."""
    if isinstance(table, Mapping):
        for name, column in table.items():
            if not hasattr(column, "__len__") or hasattr(column, "__next__"):
                raise InputError(f"column {name!r} must be a list of values, not a {type(column).__name__}")
        return table
    if isinstance(table, np.ndarray):
        return {name: table[name] for name in table.dtype.names or ()}
    assert has_dimensions(table)
    names = np.asarray(table.coords[table.dims[1]]).tolist()
    _refuse_repeated(names)
    return dict(zip(names, as_array(table).T, strict=True))


def _refuse_repeated(columns: Sequence[Name]) -> None:
    repeated = [name for name, count in Counter(columns).items() if count > 1]
    if repeated:
        raise InputError(f"more than one column is named {listed(repeated)}")


def _wrapped(table: object) -> "nw.DataFrame[Any] | dict[Name, object]":
    """A library's frame as a Narwhals frame, and its series as a dict of one column."""
    import narwhals as nw

    wrapped: object = nw.from_native(_as_frame_or_series(table), allow_series=True, pass_through=True)
    if isinstance(wrapped, nw.LazyFrame):
        return wrapped.collect()
    if isinstance(wrapped, nw.DataFrame):
        return wrapped
    name = getattr(table, "name", None) or "value"
    return {name: wrapped}


def _as_frame_or_series(table: object) -> Any:
    """A library's lesser containers, such as the Categorical that `pandas.cut` makes of a list, as its main ones."""
    pandas = sys.modules.get("pandas")
    if pandas is not None and isinstance(table, (pandas.Index, pandas.api.extensions.ExtensionArray)):
        return pandas.Series(table)
    arrow = sys.modules.get("pyarrow")
    if arrow is not None and isinstance(table, arrow.Array):
        return arrow.chunked_array([table])
    if arrow is not None and isinstance(table, arrow.RecordBatch):
        return arrow.Table.from_batches([table])
    return table


def plain_series_values(series: object) -> Array | None:
    """A series of plain numbers or text as a vector, in a few microseconds. None for anything else."""
    pandas = sys.modules.get("pandas")
    polars = sys.modules.get("polars")
    if pandas is not None and isinstance(series, pandas.Series):
        dtype = series.dtype
        if isinstance(dtype, pandas.StringDtype):
            return np.asarray(series.to_numpy(object, na_value=None))
        if not isinstance(dtype, np.dtype) or dtype.kind not in "biuf":
            return None
    elif polars is not None and isinstance(series, polars.Series):
        dtype = series.dtype
        if series.null_count() or not (dtype in (polars.Float64, polars.String) or dtype.is_integer()):
            return None
    else:
        return None
    values: Array = series.to_numpy()
    return values.astype(np.float64, copy=False) if values.dtype.kind == "f" else values


def _series_as_array(column: "nw.Series[Any]") -> Array:
    """A Narwhals series as a vector. Integers with blanks become objects, as floats would round large ones."""
    if column.dtype.is_float() or column.dtype.is_decimal():
        import narwhals as nw

        return np.asarray(column.cast(nw.Float64).to_numpy(), np.float64)
    native = column.to_native()
    if factorizing.holds_intervals(native):
        spellings, codes = factorizing.factorize_pandas(native)
        return np.asarray(np.array([*spellings, None], object)[codes])
    if not column.null_count() or column.dtype.is_temporal():
        return np.asarray(column.to_numpy())
    values = np.full(len(column), None, object)
    filled = ~column.is_null().to_numpy()
    values[filled] = np.fromiter(column.drop_nulls().to_list(), object)
    return values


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


# Making frames


def make_frame(columns: Mapping[str, object], kind: str = "polars", index: Index = None) -> Any:
    """A "polars", "pandas" or "pyarrow" frame of the given columns.

    A pandas `index` with labels becomes that of a pandas frame. The others have none, and take it as first columns.
    """
    import narwhals as nw

    backend: Any = choose(kind, KINDS, "kind of frame")
    text = {name: column for name, column in columns.items() if isinstance(column, Coded) and column.is_text}
    gathered = polars_text(text) if kind == "polars" else {}
    typed = {name: gathered[name] if name in gathered else _of_one_type(column) for name, column in columns.items()}
    if not indexes.has_labels(index):
        return nw.from_dict(typed, backend=backend).to_native()
    if kind == "pandas":
        return make_frame(typed, kind).set_axis(index)

    levels: dict[str, object] = {}
    for number, name in enumerate(index.names):
        title = unused("index" if name is None else str(name), {*typed, *levels})
        levels[title] = index_column(index.get_level_values(number), kind)
    return nw.from_dict(levels | typed, backend=backend).to_native()


def index_column(level: Index, kind: str) -> Any:
    """A pandas index of one level, as a column for a frame of this kind."""
    if kind == "pandas":
        return level.array
    return dates_column(*indexes.level_values(level), kind)


def dates_column(values: Array, zone: str | None, kind: str) -> Any:
    """A column for a frame of this kind. With a `zone`, the values are dates in universal time."""
    import narwhals as nw

    column = nw.from_native(make_frame({"level": values}, kind))["level"]
    if zone is not None:
        column = column.dt.replace_time_zone("UTC").dt.convert_time_zone(zone)
    return column.to_native()


def _of_one_type(column: object) -> object:
    """An array of objects as a list whose type the library can infer: all text, if any of it is."""
    if isinstance(column, Coded):
        column = column.decoded()
    if not isinstance(column, np.ndarray) or column.dtype != object:
        return column
    values = column.tolist()
    types = set(map(type, values)) - {type(None)}
    if str in types and len(types) > 1:
        return [None if value is None else str(value) for value in values]
    return values
