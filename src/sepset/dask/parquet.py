"""A folder of Parquet files, as parts of bounded size."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from sepset.core.errors import InputError
from sepset.core.names import listed

PART_ROWS = 2_000_000
_ERRORS = pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError


def _scan(path: str, hive: bool) -> pl.LazyFrame:
    return pl.scan_parquet(path, glob=False, hive_partitioning=hive)


class Part(NamedTuple):
    path: str
    first_row: int
    rows: int
    hive: bool  # whether folders such as year=2024 stand for columns

    def read(self, columns: Sequence[str]) -> pl.DataFrame:
        try:
            return _scan(self.path, self.hive).slice(self.first_row, self.rows).select(columns).collect()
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
    for path in sorted(
        files, key=lambda path: [int(each) if n % 2 else each for n, each in enumerate(re.split("([0-9]+)", str(path)))]
    ):
        hive = "=" in str(path.parent.relative_to(root)) if path != root else False
        try:
            schema, rows = (
                _scan(str(path), hive).collect_schema(),
                _scan(str(path), False).select(pl.len()).collect().item(),
            )
        except _ERRORS:
            raise InputError(
                f"{path} is no Parquet file, or is damaged; the folder must hold only the table's"
            ) from None
        kinds = {name: _family(kind) for name, kind in schema.items()}
        first = first or (path, kinds)
        if kinds.keys() != first[1].keys():
            raise InputError(
                f"{path} has the columns {listed(list(kinds))}, but {first[0].name} has {listed(list(first[1]))}"
            )
        for name, kind in kinds.items():
            if len({kind, first[1][name]} - {"Null"}) > 1:
                raise InputError(f"in {path}, column {name!r} holds {kind}, but in {first[0].name} {first[1][name]}")
        parts += [Part(str(path), start, min(PART_ROWS, rows - start), hive) for start in range(0, rows, PART_ROWS)]
    if first is None or not parts:
        raise InputError(f"{folder} holds no rows of Parquet")
    return parts, list(first[1])
