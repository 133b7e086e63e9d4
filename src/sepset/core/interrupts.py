"""What Ctrl-C does.

Python sees the signal only between its own instructions, and one call into a library can take many seconds. So the
command lets Ctrl-C end the process outright, except where there is something to save or to remove.
"""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from importlib import import_module
from types import FrameType
from typing import TypeAlias

_Handler: TypeAlias = Callable[[int, FrameType | None], object] | signal.Handlers


def fatal() -> AbstractContextManager[None]:
    """A context in which Ctrl-C ends the process at once."""
    import_module("polars")  # Imported later, it would put in a handler of its own, and that one would ignore Ctrl-C.
    return _handler_swapped(old=signal.default_int_handler, new=signal.SIG_DFL)


def raised() -> AbstractContextManager[None]:
    """A context in which Ctrl-C raises `KeyboardInterrupt`, so that `finally` blocks run."""
    return _handler_swapped(old=signal.SIG_DFL, new=signal.default_int_handler)


@contextmanager
def _handler_swapped(*, old: _Handler, new: _Handler) -> Iterator[None]:
    """Handle Ctrl-C with `new` in place of `old`. Any other handler was put in by the user's program, and stays."""
    in_main_thread = threading.current_thread() is threading.main_thread()  # No other thread may set a handler.
    if not in_main_thread or signal.getsignal(signal.SIGINT) != old:
        yield
        return
    signal.signal(signal.SIGINT, new)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, old)
