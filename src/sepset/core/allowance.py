"""How much work a short-lived process may do in plain Python, before its kernels are worth compiling.

Compiling a query's kernels takes seconds. A textbook-sized job is over far sooner than that with no compiled code at
all. `core.jit.interpreting` spends what is allowed here.
"""

import math
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar

_STEPS = 600_000  # turns of a kernel's inner loop. Python takes about a third of a second for this many.
_STEPS_ONCE_COMPILING = 300_000  # Loading one more kernel is then quick, though compiling it is not.

_steps_left = ContextVar("steps_left", default=0.0)
_short_lived = threading.Event()  # All threads see it, so no answer hangs on which of them took the work.


@contextmanager
def short_lived() -> Iterator[None]:
    """Mark the block as all that its process does, as a command is, and give it the allowance."""
    _short_lived.set()
    try:
        with interpreting_small_jobs():
            yield
    finally:
        _short_lived.clear()


def is_short_lived() -> bool:
    """Whether a small job should take the way that compiles soonest, and not the one that runs fastest."""
    return _short_lived.is_set()


@contextmanager
def interpreting_small_jobs(steps: float = _STEPS) -> Iterator[None]:
    """Let the kernels that are `interpretable` run uncompiled in the block, until they have taken so many steps."""
    token = _steps_left.set(steps)
    try:
        yield
    finally:
        _steps_left.reset(token)


def compiling() -> AbstractContextManager[None]:
    """Interpret nothing in the block. It is for a fit's passes, which would use up the allowance and then compile."""
    return interpreting_small_jobs(0.0)


def spend(steps: float) -> bool:
    """Take so many steps from the allowance, if it has them. If not, little of it stays."""
    left = _steps_left.get()
    is_allowed = steps < left
    _steps_left.set(left - steps if is_allowed else min(left, _STEPS_ONCE_COMPILING))
    return is_allowed


@contextmanager
def as_one_job(steps: float) -> Iterator[None]:
    """Interpret all the calls in the block or none, so that a job is not begun in Python only to be compiled later."""
    with interpreting_small_jobs(math.inf if spend(steps) else 0.0):
        yield
