"""A folder of Parquet files, as parts of bounded size.

As in Hive, a folder named like `year=2024` stands for a column that the files under it do not hold.
"""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, Self, TypeAlias
from urllib.parse import unquote

import polars as pl

from sepset.core.errors import InputError
from sepset.core.names import PANDAS_INDEX, listed
from sepset.formats import files
from sepset.formats.tables.parquet import READ_ERRORS, allowing_offsets, as_meant

PART_ROWS = 2_000_000

_KEY_FOLDER = re.compile(r"([^/=]+)=([^/]*)/")
_BLANK_KEY = "__HIVE_DEFAULT_PARTITION__"
_PLAIN_INTEGER = re.compile("0|-?[1-9][0-9]{0,17}")  # It has no leading zeros, and fits 64 bits.

FolderKeys: TypeAlias = Mapping[str, str | int | None]  # the value of each column that a file's folders stand for


class ParquetPart(NamedTuple):
    """A run of rows in one file."""

    path: str
    first_row: int
    rows: int
    keys: FolderKeys

    def head(self, rows: int) -> Self:
        """This part's first rows."""
        return self._replace(rows=min(self.rows, rows))

    def read(self, columns: Sequence[str]) -> pl.DataFrame:
        """Read some of the columns. This may be called on a worker."""
        try:
            with Path(self.path).open("rb") as stream, allowing_offsets(stream):
                scan = _scan(self.path, self.keys)
                return as_meant(scan.slice(self.first_row, self.rows).select(columns).collect())
        except READ_ERRORS as error:
            cause = str(error).splitlines()[0]
            raise InputError(f"{self.path} cannot be read ({cause}); every worker must see it there") from None


class _ParquetFile(NamedTuple):
    """What a file's footer says of it."""

    path: Path
    keys: FolderKeys
    rows: int
    contents: dict[str, str]  # what each column holds, in words


def find_parts(folder: str | os.PathLike[str]) -> tuple[list[ParquetPart], list[str]]:
    """The parts of a folder, or of one file, in order; and the columns, which all the files must share."""
    root = Path(folder).absolute()
    paths = _data_files(root)
    described: list[_ParquetFile] = []
    for path, keys in zip(paths, _folder_keys(paths, root), strict=True):
        described.append(_describe(path, keys))
        _check_same_columns(described[-1], described[0])

    parts = []
    for file in described:
        for first_row in range(0, file.rows, PART_ROWS):
            rows = min(PART_ROWS, file.rows - first_row)
            parts.append(ParquetPart(str(file.path), first_row, rows, file.keys))
    if not parts:
        raise InputError(f"{folder} holds no rows of Parquet")
    return parts, list(described[0].contents)


def _data_files(root: Path) -> list[Path]:
    """The files at or under `root`, with part.2 before part.10. Those such as _SUCCESS and .crc are not data."""
    if root.is_file():
        return [root]
    paths = []
    for path in root.rglob("*"):
        hidden = any(name.startswith((".", "_")) for name in path.relative_to(root).parts)
        if path.is_file() and not hidden:
            paths.append(path)
    return sorted(paths, key=_natural_order)


def _natural_order(path: Path) -> list[str | int]:
    pieces = re.split("([0-9]+)", str(path))  # Text and digits alternate, with text first.
    return [int(piece) if position % 2 else piece for position, piece in enumerate(pieces)]


def _folder_keys(paths: list[Path], root: Path) -> list[FolderKeys]:
    """The keys of each file. A column is of integers only if all its values are plainly so.

    Polars would choose a type for each file alone, and make 007 a 7.
    """
    written = [_written_keys(path.relative_to(root)) for path in paths]
    text_columns = set()
    for keys in written:
        text_columns |= {name for name, text in keys.items() if text and not _PLAIN_INTEGER.fullmatch(text)}

    def typed(name: str, text: str | None) -> str | int | None:
        return int(text) if text and name not in text_columns else text

    return [{name: typed(name, text) for name, text in keys.items()} for keys in written]


def _written_keys(path: Path) -> dict[str, str | None]:
    pairs = _KEY_FOLDER.findall(path.as_posix())
    return {name: None if text == _BLANK_KEY else unquote(text) for name, text in pairs}


def _scan(path: str, keys: FolderKeys) -> pl.LazyFrame:
    """A file, with a constant column for each key that it does not hold itself."""
    scan = pl.scan_parquet(path, glob=False, hive_partitioning=False)
    absent = [name for name in keys if name not in scan.collect_schema()]
    return scan.with_columns(pl.lit(keys[name]).alias(name) for name in absent)


def _describe(path: Path, keys: FolderKeys) -> _ParquetFile:
    try:
        with path.open("rb") as stream, allowing_offsets(stream):
            schema = _scan(str(path), keys).collect_schema()
            rows = _scan(str(path), {}).select(pl.len()).collect().item()
    except READ_ERRORS:
        with files.about(path):
            files.refuse_foreign(path)
        raise InputError(f"{path} is no Parquet file, or is damaged; the folder must hold only the table's") from None
    contents = {name: _in_words(dtype) for name, dtype in schema.items() if not name.startswith(PANDAS_INDEX)}
    return _ParquetFile(path, keys, rows, contents)


def _in_words(dtype: pl.DataType) -> str:
    """What a column holds. Types that get the same word can be put in one column."""
    if dtype.is_numeric():
        return "numbers"
    if dtype in (pl.String, pl.Categorical, pl.Enum):
        return "text"
    if isinstance(dtype, pl.BaseExtension):
        return f"{dtype.ext_name()} {dtype.ext_metadata()}"
    return str(dtype.base_type())


def _check_same_columns(file: _ParquetFile, first: _ParquetFile) -> None:
    if file.contents.keys() != first.contents.keys():
        raise InputError(
            f"{file.path} has the columns {listed(list(file.contents))}, "
            f"but {first.path} has {listed(list(first.contents))}"
        )
    for name, held in file.contents.items():
        expected = first.contents[name]
        if held != expected and "Null" not in (held, expected):  # A column of blanks has no type of its own.
            raise InputError(f"in {file.path}, column {name!r} holds {held}, but in {first.path} {expected}")
