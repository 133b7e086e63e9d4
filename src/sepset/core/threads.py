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


_alone = ContextVar("alone", default=False)


@contextmanager
def on_one_thread() -> Iterator[None]:
    token = _alone.set(True)
    try:
        yield
    finally:
        _alone.reset(token)


def thread_count() -> int:
    """`SEPSET_THREADS` if it is set, else the number of cores that this process may use."""
    if _alone.get():
        return 1
    setting = os.environ.get("SEPSET_THREADS")
    if not setting:
        return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if not setting.isdecimal() or int(setting) < 1:
        raise InputError(f"SEPSET_THREADS is {setting!r}; it must be a whole number from 1 up")
    return int(setting)


@cache
def _pool(helpers: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(helpers, thread_name_prefix="sepset")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)  # A child inherits the pool but not its threads.


def parallel_map(function: Callable[[_Item], _Result], items: Sequence[_Item]) -> list[_Result]:
    """`[function(item) for item in items]` on all cores.

    The caller works too. So Ctrl-C is seen between items, and nested or concurrent calls cannot deadlock.
    """
    if len(items) < 2 or (threads := thread_count()) == 1:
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

    helpers = [_pool(threads - 1).submit(work) for _ in range(min(threads, len(items)) - 1)]
    try:
        work()
    finally:
        for helper in helpers:
            if not helper.cancel():
                helper.result()
    return [results[index] for index in range(len(items))]
