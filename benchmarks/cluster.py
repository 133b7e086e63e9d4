"""Baum-Welch from a folder of Parquet: on worker processes, and from disk."""

import pickle
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.testing import assert_allclose

from benchmarks.harness import duration, in_fresh_process, peak_memory
from benchmarks.hmm import ITERATIONS, gaussian, resident
from sepset.dask import Partitioned, regrouping

_FOLDER = tempfile.TemporaryDirectory()
_LENGTH = 500
LARGE = 50_000_000


@cache
def folder(steps: int, states: int = 4, files: int = 25) -> Path:
    """Each file holds a span of time, so every sequence is spread over all the files."""
    path = Path(_FOLDER.name) / f"{steps}-{states}"
    path.mkdir()
    count = steps // _LENGTH
    span = _LENGTH // files
    x = gaussian.__wrapped__(states, 1, count, _LENGTH)[1].steps.reshape(count, _LENGTH)
    for number, first in enumerate(range(0, _LENGTH, span)):
        who, t = np.divmod(np.arange(count * span), span)
        part = pl.DataFrame({"who": who, "t": t + first, "x": x[:, first : first + span].ravel()})
        part.write_parquet(path / f"part.{number}.parquet")
    return path


@contextmanager
def workers(count: int) -> Iterator[Any]:
    from distributed import Client, LocalCluster

    settings = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(n_workers=count, **settings) as cluster, Client(cluster) as client:
        yield client


def _iterations(path: Path, states: int, count: int) -> Any:
    with workers(count) as client:
        return resident(gaussian(states, 1, 1, 1)[0], Partitioned(path, "x", by="who", order="t", client=client))


def two_workers(steps: int, states: int) -> str:
    one, two = (_iterations(folder(steps, states), states, count) for count in (1, 2))
    assert_allclose(one.answer, two.answer, rtol=1e-12)
    return (
        f"{one.seconds / two.seconds:6.1f}x  one {duration(one.seconds / ITERATIONS)}, "
        f"two {duration(two.seconds / ITERATIONS)}; {one.seconds / ITERATIONS / steps * 1e9:.0f} ns a step"
    )


def overhead(shards: int = 200) -> str:
    """With next to no data in a shard, an iteration is all scheduling."""
    kept = regrouping.SHARD_ROWS
    regrouping.SHARD_ROWS = _LENGTH
    try:
        seconds = _iterations(folder(shards * _LENGTH, files=1), 4, 2).seconds
    finally:
        regrouping.SHARD_ROWS = kept
    return f"{duration(seconds / ITERATIONS / shards)} a shard"


def traffic(states: int) -> str:
    from sepset.models.hmm.baum_welch import e_step

    model, data = gaussian(states, 1, 1, _LENGTH)
    sums = e_step(model.prepare(data).observations, model.parameters)
    return f"{len(pickle.dumps(model.parameters)) / 1e3:.1f} kB out, {len(pickle.dumps(sums)) / 1e3:.1f} kB back"


def fit_on_workers() -> str:
    path = folder(LARGE)
    with workers(2) as client:
        peak, printed = _fit(path, client.scheduler.address)
        peaks = " and ".join(f"{each:.0f}" for each in client.run(peak_memory).values())
    return f"{printed}; peak {peak:.0f} MB on the client, and {peaks} MB on the workers"


def fit_from_disk() -> str:
    peak, printed = _fit(folder(LARGE), None)
    return f"{printed}; peak {peak:.0f} MB"


def _fit(path: Path, address: str | None) -> tuple[float, str]:
    start = time.perf_counter()
    peak, iterations = in_fresh_process(f"""
        from sepset.dask import Partitioned
        with Partitioned({str(path)!r}, "x", by="who", order="t", client={address!r}) as data:
            report = ss.HMM.fit(data, 4).report
        assert report.converged
        print(report.iterations)
    """)
    return peak, f"{duration(time.perf_counter() - start)} for {iterations} iterations"


ROWS: dict[str, Callable[[], str]] = {
    "two one-thread workers against one, 4 states, 20 million steps": partial(two_workers, 20_000_000, 4),
    "two one-thread workers against one, 16 states, 10 million steps": partial(two_workers, 10_000_000, 16),
    "scheduling, in an iteration": overhead,
    **{f"bytes for a shard in an iteration, {states} states": partial(traffic, states) for states in (4, 64)},
    "the default fit of 50 million steps, on two workers": fit_on_workers,
    "the default fit of 50 million steps, from disk": fit_from_disk,
}
