"""The errors that sepset raises on purpose."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module


class SepsetError(Exception):
    """Base of every error that sepset raises on purpose."""


class InputError(SepsetError, ValueError):
    """A mistake in data, a model or an argument. The message names the cause and the place."""


class ImpossibleEvidence(SepsetError):
    """The model gives the data probability zero, so nothing can be conditioned on it."""


class TooLarge(SepsetError):
    """The job needs more memory than it may use. Raised before anything is allocated."""


class CannotSolve(SepsetError):
    """A solve could not reach its accuracy. No guess is returned in its place."""


class BadValue(InputError):
    """An `InputError` at one index of flat data, and perhaps in one column.

    The code that finds it sees only arrays. A caller that knows where the data came from catches it, and names the
    line of the file or the sequence.
    """

    def __init__(self, step: int, cause: str, column: int | None = None) -> None:
        super().__init__(step, cause, column)
        self.step = step
        self.cause = cause
        self.column = column

    def __str__(self) -> str:
        return f"index {self.step}: {self.cause}"


class ImpossibleRow(BadValue, ImpossibleEvidence):
    """`ImpossibleEvidence` in one row of a table."""


@contextmanager
def needs_extra(extra: str, what: str, *modules: str) -> Iterator[None]:
    """Turn a failed import in the block into a message that `what` needs the optional dependencies `extra`.

    `modules` are imported first, for packages that the block needs and does not import itself.
    """
    try:
        for name in modules:
            import_module(name)
        yield
    except ModuleNotFoundError as error:
        raise SepsetError(f'{what} needs {error.name}; in a clone of sepset, run pip install ".[{extra}]"') from None
