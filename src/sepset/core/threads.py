"""The map of map-reduce on one machine: a thread pool for kernels that release the GIL.

Work is cut by the data and results come back in order, so no sum depends on the number of threads.
"""

import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import TypeVar

from sepset.core.errors import InputError

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

_single_threaded = ContextVar("single_threaded", default=False)


@contextmanager
def on_one_thread() -> Iterator[None]:
    """Keep all work in the block on the calling thread, as when a scheduler already runs a task on each core."""
    token = _single_threaded.set(True)
    try:
        yield
    finally:
        _single_threaded.reset(token)


def thread_count() -> int:
    """`SEPSET_THREADS` if it is set, else the number of cores that this process may use."""
    if _single_threaded.get():
        return 1
    setting = os.environ.get("SEPSET_THREADS")
    if not setting:
        return _usable_cores()
    if not setting.isdecimal() or int(setting) < 1:
        raise InputError(f"SEPSET_THREADS is {setting!r}; it must be a whole number from 1 up")
    return int(setting)


def _usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


@cache
def _pool(workers: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(workers, thread_name_prefix="sepset")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)  # A child inherits the pool but not its threads.


def parallel_map(function: Callable[[_Item], _Result], items: Sequence[_Item]) -> list[_Result]:
    """`[function(item) for item in items]` on all cores.

    The caller works too. So Ctrl-C is seen between items, and nested or concurrent calls cannot deadlock.
    """
    threads = thread_count() if len(items) > 1 else 1
    if threads == 1:
        return [function(item) for item in items]
    waiting = deque(enumerate(items))
    results: dict[int, _Result] = {}

    def work() -> None:
        try:
            while True:
                try:
                    index, item = waiting.popleft()
                except IndexError:
                    return
                results[index] = function(item)
        finally:
            waiting.clear()  # After an error, the other threads stop at their next item.

    pool = _pool(threads - 1)
    other_threads = min(threads, len(items)) - 1
    futures = [pool.submit(work) for _ in range(other_threads)]
    try:
        work()
    finally:
        for future in futures:
            started = not future.cancel()
            if started:
                future.result()  # Waits for the thread, and raises its error if it had one.
    return [results[index] for index in range(len(items))]
