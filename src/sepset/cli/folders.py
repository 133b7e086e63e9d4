"""A folder of Parquet files in place of a data file: worked through from disk, or on a Dask cluster."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sepset.cli import options
from sepset.core import interrupts
from sepset.core.errors import InputError

if TYPE_CHECKING:
    from sepset.formats.series.selection import ColumnSelection, Series

_SAMPLE_ROWS = 50_000


def wanted(data: str, scheduler: str | None) -> bool:
    return scheduler is not None or (data != "-" and Path(data).is_dir())


def refuse(**given: object) -> None:
    """Options that need all the data in memory."""
    if used := [name for name, value in given.items() if value]:
        raise InputError(f"--{used[0].replace('_', '-')} does not go with a folder or a scheduler; use it on one file")


@contextmanager
def table(data: str, scheduler: str | None, file: options.File, *columns: Any, **keywords: Any) -> Iterator[Any]:
    from sepset.dask import Partitioned

    refuse(**{name: value is not None for name, value in vars(file).items()})
    with interrupts.raised(), Partitioned(data, *columns, client=scheduler, **keywords) as found:
        yield found


@contextmanager
def series(data: str, scheduler: str | None, file: options.File, asked: "ColumnSelection") -> Iterator["Series"]:
    """The first rows tell which columns are data, and of what kind, as they would in a file."""
    from sepset.cli import console
    from sepset.dask.parquet import find_parts
    from sepset.formats import files
    from sepset.formats.series.columns import from_table
    from sepset.formats.tables.table import FileTable

    refuse(lines=asked.lines)
    (first, *_), names = find_parts(data)
    head = FileTable(first._replace(rows=min(first.rows, _SAMPLE_ROWS)).read(names), missing=())
    with files.about(first.path):
        found = from_table(head, asked)
    # The sample's gaps and ties are not those of the whole.
    console.remark(note for note in found.notes if not note[0].isdigit())
    source = found.data.source
    assert source is not None
    keywords = {"by": source.by, "order": source.order, "step": source.step, "ties": source.ties}
    with table(data, scheduler, file, source.columns, labels=asked.labels, **keywords) as whole:
        yield replace(found, data=whole, labels=None)


@contextmanager
def for_model(data: str, scheduler: str | None, file: options.File, asked: "ColumnSelection") -> Iterator[Any]:
    """Columns that are not chosen are those that the model was learned from."""
    refuse(lines=asked.lines)
    by, order = [] if list(asked.by) == ["none"] else asked.by or None, "" if asked.order == "none" else asked.order
    with table(data, scheduler, file, asked.columns, by=by, order=order, step=asked.step) as found:
        yield found
