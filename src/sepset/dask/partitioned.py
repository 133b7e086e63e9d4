"""A table in parts, as a fit takes it."""

import os
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl

from sepset.core.arrays import Ints, offsets_of
from sepset.core.errors import InputError, needs_extra
from sepset.core.frames import find_column
from sepset.core.names import one_or_many
from sepset.core.sequences import Source
from sepset.core.shards import Shards, Spread, Stretch, Stretches, TableRows
from sepset.dask import parquet, regrouping, results
from sepset.dask.regrouping import ORIGIN, SHARD, Places
from sepset.dask.runners import Cluster, Disk, Job, Kept, Runner, connect


class Partitioned(Spread):
    """A Dask frame, or a folder of Parquet files, to give to `HMM.fit`, `refit`, `MarkovChain.fit`, `BayesNet.fit` or
    `CRF.fit` in place of data in memory.

    `columns`, `by`, `order`, `step` and `ties` are those of `Sequences.from_table`, and `labels` names a column of
    known states or labels. Those that are left out are a fitted model's own; `by=[]` and `order=""` say that there is
    none. `client` is a `distributed.Client` or a scheduler's address. With none, a folder is worked through a part at a
    time, by way of temporary files, and a Dask frame uses the current client.
    """

    def __init__(
        self,
        table: Any,
        columns: Any = None,
        *,
        by: Any = None,
        order: str | None = None,
        step: float | timedelta | None = None,
        ties: str = "error",
        labels: str | None = None,
        client: Any = None,
    ) -> None:
        on_disk = isinstance(table, str | os.PathLike)
        if not on_disk and not hasattr(table, "to_delayed"):
            raise InputError(
                f"Partitioned takes a Dask frame or a folder of Parquet files, not a {type(table).__name__}"
            )
        self._parts: list[Any]
        self._root = Path(table).resolve() if on_disk else None
        if on_disk:
            self._parts, self.names = parquet.find_parts(table)
        with needs_extra("dask", "a cluster"):
            self._own = connect(client) if isinstance(client, str) else None
        client = self._own or client
        if not on_disk:
            client = client or _current_client()
            self._parts, self.names = client.compute(table.to_delayed()), list(map(str, table.columns))
        self._runner: Runner = Disk() if client is None else Cluster(client)
        self._files = [part.path if on_disk else f"partition {n}" for n, part in enumerate(self._parts)]
        self._on_disk, self._labels = on_disk, None if labels is None else self._find(labels)[0]
        self._asked = Source(self._find(columns), self._find(by), self._find(order)[0] if order else None, step, ties)
        self._open = by is None, order is None  # whether a model's own may stand in
        self._prepared: dict[Source, Stretches] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        """Let go of the shards, and of a connection that was made from an address."""
        self._prepared = {}
        if self._own is not None:
            self._own.close()

    def __repr__(self) -> str:
        return f"<Partitioned: {len(self._parts):,} parts>"

    def _find(self, given: Any) -> tuple[str, ...]:
        return tuple(str(find_column(str(name), self.names)) for name in one_or_many(given))

    def _job(self, function: Callable[..., Any], number: int, *more: Any) -> Job:
        part = self._parts[number]
        return (function, [], (part, number, *more)) if self._on_disk else (function, [part], (number, *more))

    def _source(self, known: Source | None) -> Source:
        """As asked; or else as a model was learned."""
        asked, known = self._asked, known or Source(())
        by = self._find(known.by) if self._open[0] and set(known.by) <= set(self.names) else asked.by
        timed = known if self._open[1] and known.order in self.names else asked
        order, step = timed.order, asked.step or timed.step
        rest = tuple(name for name in self.names if name not in (*by, order, self._labels))
        same = set(map(str, known.columns)) == set(asked.columns)
        columns = self._find(known.columns) if known.columns and (same or not asked.columns) else asked.columns or rest
        return Source(columns, by, order, step, "keep" if "keep" in (asked.ties, known.ties) else asked.ties)

    def _regrouped(
        self, by: Sequence[str], columns: Sequence[str], build: Callable[[int], Callable[..., Any]]
    ) -> Shards[Any]:
        """`build(shard)` makes a shard of the frames that hold its rows."""
        runner, pieces = self._runner, defaultdict[int, list[Any]](list)
        counts = Kept(
            runner, runner.keep([self._job(regrouping.count_keys, n, by) for n in range(len(self._parts))])
        ).gather(_itself)
        for number, own in enumerate(regrouping.deal(counts, by, runner.threads)):
            if shards := own[SHARD].unique().sort().to_list():
                kept = runner.keep_each(self._job(regrouping.split, number, columns, own), len(shards))
                for shard, piece in zip(shards, kept, strict=True):
                    pieces[shard].append(piece)
        if not pieces:
            raise InputError("the table has no rows")
        return Kept(
            runner, runner.keep([(build(shard), pieces.pop(shard), ()) for shard in sorted(pieces)], spread=True)
        )

    def stretches(self, source: Source | None = None) -> Stretches:
        if (source := self._source(source)) not in self._prepared:
            used = [*source.columns, *source.by, source.order, self._labels]
            columns, build = (
                list(dict.fromkeys(str(name) for name in used if name is not None)),
                partial(regrouping.as_stretch, source, self._labels, self._files),
            )
            shards = self._regrouped(list(map(str, source.by)), columns, lambda shard: partial(_numbered, shard, build))
            lengths = shards.gather(_lengths)
            firsts = (
                offsets_of(np.array([each.sum() for each in lengths])),
                offsets_of(np.array([len(each) for each in lengths])),
            )
            uneven = any(shards.gather(_has_uneven_times))
            found = replace(source, uneven_times=source.order if uneven else None)
            placed = shards.map(_placed, *firsts)
            self._prepared = {source: Stretches(placed, np.concatenate(lengths), found, self._labels is not None)}
        return self._prepared[source]

    def _frames(self, columns: Sequence[str]) -> Shards[tuple[int, pl.DataFrame]]:
        return Kept(
            self._runner,
            self._runner.keep([self._job(_loaded, n, columns) for n in range(len(self._parts))], spread=True),
        )

    def rows(self) -> tuple[Shards[TableRows], Sequence[str], int]:
        names = list(map(str, self._asked.columns)) or self.names
        shards = self._frames(names).map(_as_rows, self._files)
        return shards, names, shards.sum(_height)

    def _each(self, job: Callable[..., Any], model: Any, folder: Any, options: dict[str, Any]) -> Any:
        if folder and self._root and Path(folder).resolve().is_relative_to(self._root):
            raise InputError(f"{folder} is inside the data's folder, and would be read as data; choose another")
        with results.new_folder(folder) as draft:
            if model.kind in ("bayesnet", "mrf"):
                return self._frames(self.names).sum(job, model, None, self._files, draft, options)
            source = self._source(getattr(model, "source", None))
            shards = self._regrouped(
                list(map(str, source.by)), self.names, lambda shard: partial(_numbered, shard, _joined)
            )
            return shards.sum(job, model, source, self._files, draft, options)

    def score(self, model: Any, folder: str | os.PathLike[str] | None = None, **options: Any) -> float:
        """The log-likelihood under an HMM, a chain or a network. A new `folder` gets each sequence's or row's."""
        return float(self._each(results.scored, model, folder, options))

    def decode(self, model: Any, folder: str | os.PathLike[str], **options: Any) -> None:
        """Write the rows to a new folder of Parquet: with an HMM's or a CRF's states and their probabilities, or with
        the blanks that a network fills."""
        self._each(results.decoded, model, folder, options)


def _current_client() -> Any:
    from distributed import default_client

    try:
        return default_client()
    except ValueError:
        raise InputError(
            "a Dask frame needs a client; start one with distributed.Client(), or give its folder of Parquet"
        ) from None


def _itself(value: Any) -> Any:
    return value


def _numbered(number: int, build: Callable[..., Any], *pieces: pl.DataFrame) -> tuple[int, Any]:
    return number, build(*pieces)


def _joined(*pieces: pl.DataFrame) -> pl.DataFrame:
    return pl.concat(pieces, how="vertical_relaxed")


def _lengths(shard: tuple[int, Stretch]) -> Ints:
    return shard[1].data.lengths


def _has_uneven_times(shard: tuple[int, Stretch]) -> bool:
    return shard[1].data.spacing.uneven > 0


def _placed(shard: tuple[int, Stretch], steps: Ints, sequences: Ints) -> Stretch:
    return shard[1]._replace(first_step=int(steps[shard[0]]), first_sequence=int(sequences[shard[0]]))


def _loaded(part: Any, number: int, columns: Sequence[str]) -> tuple[int, pl.DataFrame]:
    return number, regrouping.load(part, number, columns)


def _as_rows(shard: tuple[int, pl.DataFrame], files: Sequence[str]) -> TableRows:
    return TableRows(shard[1].drop(ORIGIN), Places(files, shard[1][ORIGIN].to_numpy()))


def _height(rows: TableRows) -> int:
    return len(rows.table)
