"""A folder of Parquet files, as parts of bounded size."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

import polars as pl

from sepset.core.errors import InputError
from sepset.core.names import PANDAS_INDEX, listed

PART_ROWS = 2_000_000
_NO_KEY = "__HIVE_DEFAULT_PARTITION__"
_ERRORS = pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError


Keys = dict[str, Any]  # the columns that folders such as year=2024 stand for


def _scan(path: str, keys: Keys) -> pl.LazyFrame:
    scan = pl.scan_parquet(path, glob=False, hive_partitioning=False)
    return scan.with_columns(
        pl.lit(value).alias(name) for name, value in keys.items() if name not in scan.collect_schema()
    )


def _keys(files: list[Path], root: Path) -> list[Keys]:
    """Polars would type each file's alone, and make 007 a 7. They are integers only if all are plainly so."""
    pairs = (re.findall(r"([^/=]+)=([^/]*)/", path.relative_to(root).as_posix()) for path in files)
    found = [{name: None if text == _NO_KEY else unquote(text) for name, text in own} for own in pairs]
    worded = {
        name for own in found for name, text in own.items() if text and not re.fullmatch("0|-?[1-9][0-9]{0,17}", text)
    }
    return [{name: int(text) if text and name not in worded else text for name, text in own.items()} for own in found]


class Part(NamedTuple):
    path: str
    first_row: int
    rows: int
    keys: Keys

    def read(self, columns: Sequence[str]) -> pl.DataFrame:
        try:
            return _scan(self.path, self.keys).slice(self.first_row, self.rows).select(columns).collect()
        except _ERRORS as error:
            raise InputError(
                f"{self.path} cannot be read ({str(error).splitlines()[0]}); every worker must see it there"
            ) from None


def _family(kind: Any) -> str:
    return (
        "numbers"
        if kind.is_numeric()
        else "text"
        if kind in (pl.String, pl.Categorical, pl.Enum)
        else str(kind.base_type())
    )


def find_parts(folder: str | os.PathLike[str]) -> tuple[list[Part], list[str]]:
    """In the order of the files' names, with part.2 before part.10; and the columns, which all must share."""
    root, parts = Path(folder).absolute(), list[Part]()
    found = [root] if root.is_file() else [path for path in root.rglob("*") if path.is_file()]
    files = [path for path in found if not any(name[0] in "._" for name in path.relative_to(root).parts)]
    first: tuple[Path, dict[str, str]] | None = None
    files.sort(
        key=lambda path: [int(each) if n % 2 else each for n, each in enumerate(re.split("([0-9]+)", str(path)))]
    )
    for path, keys in zip(files, _keys(files, root), strict=True):
        try:
            schema, rows = (
                _scan(str(path), keys).collect_schema(),
                _scan(str(path), {}).select(pl.len()).collect().item(),
            )
        except _ERRORS:
            raise InputError(
                f"{path} is no Parquet file, or is damaged; the folder must hold only the table's"
            ) from None
        kinds = {name: _family(kind) for name, kind in schema.items() if not name.startswith(PANDAS_INDEX)}
        first = first or (path, kinds)
        if kinds.keys() != first[1].keys():
            raise InputError(
                f"{path} has the columns {listed(list(kinds))}, but {first[0]} has {listed(list(first[1]))}"
            )
        for name, kind in kinds.items():
            if len({kind, first[1][name]} - {"Null"}) > 1:
                raise InputError(f"in {path}, column {name!r} holds {kind}, but in {first[0]} {first[1][name]}")
        parts += [Part(str(path), start, min(PART_ROWS, rows - start), keys) for start in range(0, rows, PART_ROWS)]
    if first is None or not parts:
        raise InputError(f"{folder} holds no rows of Parquet")
    return parts, list(first[1])
