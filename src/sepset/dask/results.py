"""Scoring and decoding a shard, and writing what comes of it."""

import os
import secrets
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from sepset.core.errors import InputError
from sepset.core.frames import make_frame
from sepset.core.sequences import Source
from sepset.core.shards import TableRows
from sepset.dask.regrouping import ORIGIN, Places, as_sequences
from sepset.formats.tables.writer import EXTENSIONS, beside


@contextmanager
def new_folder(path: str | os.PathLike[str] | None) -> Iterator[Path | None]:
    """A folder that takes its name once all of it is written."""
    if path is None:
        yield None
        return
    target = Path(path).absolute()
    if target.suffix.lower() in set(EXTENSIONS) - {".parquet"}:
        raise InputError(f"{path} names a file, and the results of a folder are a folder of Parquet")
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise InputError(f"{path} exists already; the results need a new folder")
    draft = target.with_name(f".sepset-{secrets.token_hex(6)}.part")
    try:
        draft.mkdir()
        yield draft
        draft.replace(target)
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror or error}") from None
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _write(frame: pl.DataFrame, folder: Path | None, number: int) -> None:
    if folder is not None:  # A task may be run again, even while its first run lives.
        frame.write_parquet(draft := folder / f".{secrets.token_hex(6)}")
        draft.replace(folder / f"part.{number:05}.parquet")


def scored(
    shard: tuple[int, pl.DataFrame],
    model: Any,
    source: Source | None,
    files: Sequence[str],
    folder: Path | None,
    options: dict[str, Any],
) -> float:
    number, frame = shard
    if source is None:
        with TableRows(frame, Places(files, frame[ORIGIN].to_numpy())).explaining():
            scores = model.log_likelihoods(rows := frame.drop(ORIGIN), **options)
            total = model.total_log_likelihood(scores, rows)
    else:
        data = as_sequences(frame, source, files)
        total = (scores := model.log_likelihoods(data, **options)).sum()
        by = list(map(str, source.by))
        keys = frame.select(by).unique().sort(by) if by else pl.DataFrame({"sequence": [0]})
        rows = beside(keys, [pl.Series("steps", data.lengths)])
    _write(beside(rows, [pl.Series("log_likelihood", scores)]), folder, number)
    return float(total)


def decoded(
    shard: tuple[int, pl.DataFrame],
    model: Any,
    source: Source | None,
    files: Sequence[str],
    folder: Path | None,
    options: dict[str, Any],
) -> int:
    number, frame = shard
    if source is None:
        with TableRows(frame, Places(files, frame[ORIGIN].to_numpy())).explaining():
            _write(model.fill(frame.drop(ORIGIN), **options), folder, number)
        return len(frame)
    data, both = as_sequences(frame, source, files), {key: value for key, value in options.items() if key != "method"}
    states, laws = model.decode(data, **options).states.values, model.smooth(data, **both).values
    whole = all(isinstance(state, int) for state in model.states)
    columns = {"state": np.asarray(states, np.int64 if whole else str)} | {
        f"p_{state}": law for state, law in zip(model.states, laws.T, strict=True)
    }
    _write(beside(frame.drop(ORIGIN), make_frame(columns)), folder, number)
    return len(frame)
