"""pandas, Polars and Arrow frames, in and out. Nothing is imported until a frame is met."""

from collections.abc import Mapping, Sequence
from itertools import compress
from typing import Any, Protocol, TypeAlias

import numpy as np

from sepset.core.arrays import Array
from sepset.core.errors import InputError
from sepset.core.names import Name, choose, distinct_values, is_missing, listed, unknown

KINDS = ("polars", "pandas", "pyarrow")


class FrameLike(Protocol):
    """A pandas, Polars or Arrow table."""

    @property
    def columns(self) -> Any: ...


TableLike: TypeAlias = FrameLike | Mapping[Any, Any]  # a frame, or a dict of columns


def frame_kind(value: object) -> str | None:
    """The library that a frame or a series comes from; None for anything else."""
    libraries = (kind.__module__.partition(".")[0] for kind in type(value).__mro__)
    return next((library for library in libraries if library in KINDS), None)


def refuse_spread(value: object) -> None:
    if hasattr(type(value), "to_delayed") or hasattr(type(value), "stretches"):
        raise InputError(
            "a table in parts goes to a fit as a sepset.dask.Partitioned, which has its own score and decode"
        )


def find_column(name: Name, names: Sequence[Name]) -> Name:
    """The column called `name`, in another letter case if that is the only match."""
    if name in names:
        return name
    matches = [each for each in names if str(each).casefold() == str(name).strip().casefold()]
    if len(matches) != 1:
        raise InputError(unknown(name, names, "column"))
    return matches[0]


class Frame:
    """The columns of a frame, of a series or of a dict of columns, as NumPy vectors."""

    def __init__(self, table: Any) -> None:
        self.kind = frame_kind(table)
        self.is_series = False
        self._factors: dict[Name, tuple[list[Any], Array]] = {}
        self._table: Any = table
        if self.kind is None and not isinstance(table, Mapping):
            refuse_spread(table)
            raise InputError(f"expected a pandas, Polars or Arrow table, not a {type(table).__name__}")
        if self.kind is not None:
            import narwhals as nw

            self._table = nw.from_native(table, allow_series=True, pass_through=True)
            if isinstance(self._table, nw.LazyFrame):
                self._table = self._table.collect()
            elif not isinstance(self._table, nw.DataFrame):
                self.is_series = True
                self._table = {getattr(table, "name", None) or "value": self._table}
        self.names: list[Name] = list(self._table if isinstance(self._table, Mapping) else self._table.columns)

    def __reduce__(self) -> tuple[Any, ...]:
        return Frame, (self._table if isinstance(self._table, Mapping) else self._table.to_native(),)

    @property
    def height(self) -> int:
        lengths = (
            {len(column) for column in self._table.values()} if isinstance(self._table, Mapping) else {len(self._table)}
        )
        if len(lengths) > 1:
            raise InputError(f"the columns differ in length: {sorted(lengths)}")
        return max(lengths, default=0)

    def factorized(self, name: Name) -> tuple[list[Any], Array]:
        """Values that cover a column, and each row's index among them; -1 for a blank.

        Each library's own hashing is used, so no Python object is made for a cell.
        """
        if name not in self._factors:
            values, codes = self._factorize(name)
            self._factors[name] = values, codes.astype(np.min_scalar_type(-len(values) - 1))
        return self._factors[name]

    def factorize_together(self, likely: Mapping[Name, Sequence[Name]]) -> None:
        """Prepare `factorized` for Polars's columns of text in one call, which it spreads over its threads. Looking
        a cell up among a few values takes a third of the time of finding them all, so the first rows' are tried."""
        if self.kind != "polars" or isinstance(self._table, Mapping):
            return
        import polars as pl

        table = self._table.to_native()
        types = table.schema
        names = [name for name in likely if types[name] == pl.String and name not in self._factors]
        unknown = [
            pl.nth(table.get_column_index(name)).head(1000).drop_nulls().unique(maintain_order=True).implode()
            for name in names
            if not likely[name]
        ]
        first = table.select(unknown).row(0, named=True) if unknown else {}
        tried = {
            name: first.get(str(name)) or [each for each in likely[name] if isinstance(each, str)] for name in names
        }
        codes = table.select(
            pl.nth(table.get_column_index(name))
            .cast(pl.Enum(own), strict=False)
            .to_physical()
            .cast(pl.Int16)
            .fill_null(-1)
            for name, own in tried.items()
        )
        for name, own in zip(tried, codes, strict=True):
            if np.count_nonzero((found := own.to_numpy()) < 0) == table[name].null_count():
                self._factors[name] = tried[name], found

    def _factorize(self, name: Name) -> tuple[list[Any], Array]:
        column = None if isinstance(self._table, Mapping) else self._table.get_column(name).to_native()
        if column is not None and self.kind == "pandas":
            codes, distinct = column.factorize()
            return _with_ranges_spelt(distinct.tolist()), codes
        if (
            column is not None
            and self.kind == "polars"
            and not column.dtype.is_numeric()
            and not column.dtype.is_nested()
        ):
            import polars as pl

            text = column.cast(pl.String) if column.dtype != pl.Enum else column
            found = column.drop_nulls().unique(maintain_order=True)
            distinct, codes = found.to_list(), text.cast(pl.Enum(found.cast(pl.String)))
            return distinct, codes.to_physical().cast(pl.Int32).fill_null(-1).to_numpy()
        values, codes = distinct_values(self[name])
        filled = np.array([not is_missing(value) for value in values], bool)
        return list(compress(values, filled)), np.where(filled, np.cumsum(filled) - 1, -1)[codes]

    def categories(self, name: Name) -> list[Any] | None:
        """The values that a pandas Categorical or a Polars Enum declares."""
        column = self._table[name]
        declared = getattr(
            getattr(column.to_native() if hasattr(column, "to_native") else column, "dtype", None), "categories", None
        )
        return _with_ranges_spelt(declared.to_list()) if declared is not None and hasattr(declared, "to_list") else None

    def take(self, rows: Array) -> Any:
        """Some rows, as a table of the same kind."""
        if isinstance(self._table, Mapping):
            return {name: self[name][rows] for name in self.names}
        return self._table[rows].to_native()

    def with_columns(self, columns: Mapping[Name, Array]) -> Any:
        """The table with columns replaced or added. A dict of columns comes back as a Polars frame."""
        if isinstance(self._table, Mapping):
            return make_frame(
                {str(name): each for name, each in ({n: self[n] for n in self.names} | dict(columns)).items()}
            )
        import narwhals as nw

        new = nw.from_native(make_frame({str(d): each for d, each in enumerate(columns.values())}, self.kind or ""))
        return self._table.with_columns(new[str(d)].alias(name) for d, name in enumerate(columns)).to_native()

    def __getitem__(self, name: Name) -> Array:
        """A column. A blank is NaN among floats, NaT among dates and None among anything else."""
        found = find_column(name, self.names)
        column = self._table[found] if isinstance(self._table, Mapping) else self._table.get_column(found)
        if not hasattr(column, "to_native"):
            return as_array(column)
        if column.dtype.is_float() or column.dtype.is_decimal():
            import narwhals as nw

            return np.asarray(column.cast(nw.Float64).to_numpy(), np.float64)
        if not column.null_count() or column.dtype.is_temporal():
            return np.asarray(column.to_numpy())
        values = np.full(len(column), None, object)
        values[~column.is_null().to_numpy()] = column.drop_nulls().to_list()
        return values


def _with_ranges_spelt(values: list[Any]) -> list[Any]:
    """pandas's `cut` makes intervals, which are named as they print."""
    return list(map(str, values)) if values and type(values[0]).__name__ == "Interval" else values


class SparseRows:
    """A SciPy sparse matrix as steps, one a row."""

    ndim, dtype = 2, np.dtype(np.float64)

    def __init__(self, *matrices: Any) -> None:
        from scipy import sparse

        self.matrix = sparse.vstack([sparse.csr_array(each, dtype=np.float64) for each in matrices], format="csr")
        self.shape = self.matrix.shape

    def __len__(self) -> int:
        return int(self.shape[0])

    def __getitem__(self, rows: slice) -> Any:
        return self.matrix[rows]


def as_array(values: Any) -> Array:
    """Steps as an array. Text stays in objects, so that None and NaN among it survive."""
    if hasattr(values, "tocsr") or isinstance(values, SparseRows):
        return values if isinstance(values, SparseRows) else SparseRows(values)  # type: ignore[return-value]
    if isinstance(values, np.ma.MaskedArray):
        return np.where(np.ma.getmaskarray(values), np.array(None), np.asarray(values.data, object))
    if isinstance(values, np.ndarray):
        return np.asarray(values)
    if isinstance(values, str):
        return np.frombuffer(values.encode("utf-32-le", "surrogatepass"), "<U1")
    if isinstance(values, Mapping | set | frozenset) or not hasattr(values, "__iter__"):
        raise InputError(f"expected a sequence of steps, not a {type(values).__name__}")
    steps = values if isinstance(values, list | tuple) or hasattr(values, "__array__") else list(values)
    if isinstance(steps, list | tuple) and steps and isinstance(steps[0], str | dict):
        return np.fromiter(steps, object, len(steps))
    if isinstance(steps, list) and steps and isinstance(steps[0], list) and steps[0] and isinstance(steps[0][0], str):
        return np.array(steps, object)
    try:
        array = np.array(steps)
    except ValueError:
        return np.fromiter(steps, object, len(steps))
    return np.array(steps, object) if array.dtype.kind in "US" else array


def as_vector(values: Any) -> Array:
    """A list, an array or a series of a frame, as an array."""
    if frame_kind(values) and (frame := Frame(values)).is_series:
        return frame[frame.names[0]]
    return as_array(values)


def in_order(values: Any, names: Sequence[Name]) -> Any:
    """A dict, or a pandas series or any frame that is labelled with just these names, as numbers in their order.

    Anything else comes back as it is.
    """
    if not isinstance(values, Mapping) and frame_kind(values) is None:
        return values
    keyed = values if isinstance(values, Mapping) or hasattr(values, "keys") else Frame(values)
    labels = {str(label): label for label in (keyed.names if isinstance(keyed, Frame) else keyed.keys())}
    if labels.keys() != set(map(str, names)):
        return values
    return np.stack([np.asarray(keyed[labels[str(name)]]) for name in names], axis=-1)


def labelled_matrix(values: Any, wanted: Sequence[Name] | None) -> tuple[Any, list[Name] | None]:
    """A square frame's numbers and the names of its columns; anything else as it is.

    If a pandas index or a first column names the rows, they are put in the order of the columns. That is the
    order of `wanted`, where those are the same names.
    """
    if not frame_kind(values):
        return values, None
    frame = Frame(values)
    names, labels = frame.names, list(getattr(values, "index", ()))
    if len(names) == len(frame[names[0]]) + 1:
        names, labels = names[1:], frame[names[0]].tolist()
    spelt, plain = {str(name): name for name in names}, labels == list(range(len(labels)))
    if wanted is not None and spelt.keys() == set(map(str, wanted)):
        labels, names = (
            list(names) if plain and set(map(str, labels)) != spelt.keys() else labels,
            [spelt[str(name)] for name in wanted],
        )
    matrix = np.stack([frame[name] for name in names], axis=1)
    rows = {str(label): row for row, label in enumerate(labels)}
    if rows.keys() == set(map(str, names)):
        return matrix[[rows[str(name)] for name in names]], names
    if labels != list(range(len(labels))):
        raise InputError(f"the rows are named {listed(labels)}, but the columns {listed(names)}")
    return matrix, names


def side_by_side(columns: Sequence[Array]) -> Array:
    """One column as it is; several as a (steps, columns) array, of objects unless all are numbers."""
    if len(columns) == 1:
        return columns[0]
    if len({len(column) for column in columns}) > 1:
        raise InputError(f"the columns differ in length: {[len(column) for column in columns]}")
    numeric = all(column.dtype.kind in "biuf" for column in columns)
    return np.stack(columns if numeric else [column.astype(object) for column in columns], axis=1)


def make_frame(columns: Mapping[str, Any], kind: str = "polars") -> Any:
    """A "polars", "pandas" or "pyarrow" frame of the given columns."""
    import narwhals as nw

    def plain(column: Any) -> Any:
        if not isinstance(column, np.ndarray) or column.dtype != object:
            return column
        values = column.tolist()
        kinds = set(map(type, values)) - {type(None)}
        mixed = str in kinds and len(kinds) > 1
        return [value if value is None else str(value) for value in values] if mixed else values

    backend: Any = choose(kind, KINDS, "kind of frame")
    return nw.from_dict({name: plain(column) for name, column in columns.items()}, backend=backend).to_native()
