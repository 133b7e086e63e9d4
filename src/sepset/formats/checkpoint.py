"""A file from which an interrupted fit by EM goes on."""

import time
from pathlib import Path

import msgspec
import numpy as np

from sepset.core.arrays import Floats
from sepset.core.checks import non_negative
from sepset.core.errors import InputError
from sepset.formats import files
from sepset.formats.stored.common import Record
from sepset.learning.journal import Journal, JournalEntry

_DOUBLES = "<f8"


class _ArrayRecord(Record):
    """An array as its bytes, so that infinities and every last bit survive."""

    shape: list[int]
    data: bytes


class _RunRecord(Record):
    snapshot: dict[str, _ArrayRecord]
    scores: _ArrayRecord  # the log-likelihood, and then the history
    converged: bool
    reason: str


class _CheckpointRecord(Record):
    checkpoint_of: str
    runs: msgspec.Raw  # a list of `_RunRecord`, read only once the key has matched


class Checkpoint(Journal):
    """Give it to a fit of an HMM or a network as `checkpoint=`.

    The file is written `every` so many seconds and on an interruption, and removed at the end. The same fit, run
    again, goes on from it; any other is refused.
    """

    def __init__(self, path: files.FilePath, every: float = 10.0) -> None:
        super().__init__()
        files.check_writable(path)
        self.path = Path(path)
        self.every = non_negative(every, "every")
        self._key = ""
        self._next_write = 0.0

    def open(self, key: str) -> None:
        super().open(key)
        self._key = key
        self._next_write = 0.0
        self.entries = []
        if self.path.exists():
            with files.about(self.path):
                self.entries = _read_entries(files.read_bytes(self.path), key)

    def record(self, entry: JournalEntry) -> None:
        super().record(entry)
        if time.monotonic() >= self._next_write:
            self._write()

    def close(self, finished: bool) -> None:
        if finished:
            self.path.unlink(missing_ok=True)
        elif self.entries:
            self._write()

    def _write(self) -> None:
        runs = msgspec.json.encode([_run_record(entry) for entry in self.entries])
        with files.writing(self.path) as stream:
            stream.write(msgspec.json.encode(_CheckpointRecord(self._key, msgspec.Raw(runs))))
        self._next_write = time.monotonic() + self.every


def _read_entries(text: bytes, key: str) -> list[JournalEntry]:
    try:
        record = msgspec.json.decode(text, type=_CheckpointRecord)
    except (msgspec.DecodeError, RecursionError):
        raise InputError("this is no checkpoint, and would be overwritten; choose another name") from None
    if record.checkpoint_of != key:
        raise InputError("this checkpoint is of other data or options; remove it, or choose another name")
    try:
        return [_entry(run) for run in msgspec.json.decode(record.runs, type=list[_RunRecord])]
    except (msgspec.DecodeError, RecursionError, ValueError):
        raise InputError("this checkpoint is damaged; remove it, or choose another name") from None


def _run_record(entry: JournalEntry) -> _RunRecord:
    snapshot = {name: _array_record(values) for name, values in entry.snapshot.items()}
    scores = _array_record(np.array([entry.log_likelihood, *entry.history]))
    return _RunRecord(snapshot, scores, entry.converged, entry.reason)


def _entry(run: _RunRecord) -> JournalEntry:
    snapshot = {name: _array(record) for name, record in run.snapshot.items()}
    log_likelihood, *history = _array(run.scores).reshape(-1).tolist()
    return JournalEntry(snapshot, log_likelihood, tuple(history), run.converged, run.reason)


def _array_record(values: Floats) -> _ArrayRecord:
    return _ArrayRecord(list(np.shape(values)), np.asarray(values, _DOUBLES).tobytes())


def _array(record: _ArrayRecord) -> Floats:
    return np.frombuffer(record.data, _DOUBLES).astype(np.float64).reshape(record.shape)
