"""What Ctrl-C does. Python sees it only between its own steps, and one call into a library can take many seconds. So
the command lets it end the process outright, except where there is something to save or to remove."""

import signal
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from importlib import import_module
from typing import Any


@contextmanager
def _swapped(old: Any, new: Any) -> Iterator[None]:
    """Any other handler is its owner's business."""
    if threading.current_thread() is not threading.main_thread() or signal.getsignal(signal.SIGINT) != old:
        yield
        return
    signal.signal(signal.SIGINT, new)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, old)


def fatal() -> AbstractContextManager[None]:
    import_module("polars")  # Imported later, it would put in a handler of its own, and that one would ignore Ctrl-C.
    return _swapped(signal.default_int_handler, signal.SIG_DFL)


def raised() -> AbstractContextManager[None]:
    """As a `KeyboardInterrupt`, so that `finally` blocks run."""
    return _swapped(signal.SIG_DFL, signal.default_int_handler)
