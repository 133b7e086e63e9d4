"""A record of a fit's runs of EM, from which an interrupted fit goes on."""

import hashlib
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from sepset.core import interrupts
from sepset.core.errors import InputError
from sepset.learning.problem import Snapshot


class JournalEntry(NamedTuple):
    """Where one run ended; or, with no `reason`, where it stands."""

    snapshot: Snapshot
    log_likelihood: float
    history: tuple[float, ...]
    converged: bool
    reason: str


class Journal:
    """The runs of one fit, in order, held in memory. `sepset.Checkpoint` also keeps them in a file.

    A fit is deterministic, so when it is run again it asks for the same runs in the same order. Those that had ended
    are then handed back at once, and the last goes on from where it stood.
    """

    def __init__(self) -> None:
        self.entries: list[JournalEntry] = []
        self._runs_begun = 0

    def open(self, key: str) -> None:
        """A fit begins. `key` tells its data and options from any others."""
        self._runs_begun = 0

    def begin_run(self) -> JournalEntry | None:
        """What is known of the next run, if an earlier attempt at this fit came to it."""
        self._runs_begun += 1
        if self._runs_begun > len(self.entries):
            return None
        return self.entries[self._runs_begun - 1]

    def record(self, entry: JournalEntry) -> None:
        """Note where the present run stands."""
        del self.entries[self._runs_begun - 1 :]
        self.entries.append(entry)

    def close(self, finished: bool) -> None:
        """The fit has ended, or was interrupted."""


@contextmanager
def journalled(journal: Journal | None, data_digest: Callable[[], bytes], *options: object) -> Iterator[None]:
    """Keep a journal open around a fit, which is known by a hash of its data and the `repr` of its options."""
    if journal is None:
        yield
        return
    if not isinstance(journal, Journal):
        raise InputError("checkpoint takes a Checkpoint, as in checkpoint=ss.Checkpoint('fit.json')")
    with np.printoptions(threshold=sys.maxsize, precision=17):
        described = repr(options).encode()
    journal.open(hashlib.sha256(data_digest() + described).hexdigest())
    finished = False
    try:
        with interrupts.raised():
            yield
        finished = True
    finally:
        journal.close(finished)
