"""A table in one Parquet file."""

import io
from collections.abc import Sequence

import polars as pl

from sepset.core.errors import InputError
from sepset.formats.tables.limits import check_shape
from sepset.formats.tables.table import FileTable


def is_parquet(data: bytes) -> bool:
    """Whether a file opens as Parquet does. Text may open with the same letters, but holds no null."""
    return data.startswith(b"PAR1") and b"\0" in data


def read(data: bytes, missing: Sequence[str] | None) -> FileTable:
    """The table in a Parquet file. `missing` holds the user's own marks for a blank, if any."""
    try:
        scan = pl.scan_parquet(io.BytesIO(data))
        height = scan.select(pl.len()).collect().item()
        check_shape(height, len(scan.collect_schema()))
        frame = scan.collect()
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise InputError(f"this Parquet file is damaged or cut short ({error})") from None
    if frame.is_empty():
        raise InputError("the table has no rows")
    return FileTable(frame, missing=missing)
