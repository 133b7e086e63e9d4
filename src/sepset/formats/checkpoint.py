"""A file from which an interrupted fit of an HMM goes on."""

import time
from pathlib import Path

import msgspec

from sepset.core.checks import non_negative
from sepset.core.errors import InputError
from sepset.formats import files
from sepset.formats.stored import hmm
from sepset.formats.stored.common import Record, Vector, read_numbers, write_numbers
from sepset.models.hmm.baum_welch import Journal, Run


class _RunRecord(Record):
    model: hmm.HMMRecord
    scores: Vector  # the log-likelihood, and then the history
    converged: bool
    reason: str
    usage: list[Vector]


class _FileRecord(Record):
    checkpoint_of: str
    runs: list[_RunRecord]


class Checkpoint(Journal):
    """Give it to a fit as `checkpoint=`. The file is written `every` so many seconds and on an interruption, and
    removed at the end. The same fit, run again, goes on from it; any other is refused."""

    def __init__(self, path: files.FilePath, every: float = 10.0) -> None:
        super().__init__()
        files.check_writable(path)
        self.path, self.every = Path(path), non_negative(every, "every")
        self._key, self._due = "", 0.0

    def open(self, key: str) -> None:
        super().open(key)
        self._key, self._due, self.runs = key, 0.0, []
        if not self.path.exists():
            return
        with files.about(self.path):
            try:
                record = msgspec.json.decode(files.read_bytes(self.path), type=_FileRecord)
            except (msgspec.DecodeError, RecursionError):
                raise InputError("this is no checkpoint, and would be overwritten; choose another name") from None
            if record.checkpoint_of != key:
                raise InputError("this checkpoint is of other data or options; remove it, or choose another name")
            for each in record.runs:
                log_likelihood, *history = read_numbers(each.scores, "scores").tolist()
                usage = (read_numbers(values, "usage") for values in each.usage)
                self.runs.append(
                    Run(
                        hmm.read(each.model).parameters,
                        log_likelihood,
                        tuple(history),
                        each.converged,
                        each.reason,
                        *usage,
                    )
                )

    def note(self, run: Run) -> None:
        super().note(run)
        if time.monotonic() >= self._due:
            self._write()

    def close(self, finished: bool) -> None:
        if finished:
            self.path.unlink(missing_ok=True)
        elif self.runs:
            self._write()

    def _write(self) -> None:
        runs = [
            _RunRecord(
                hmm.write_parameters(run.parameters),
                write_numbers([run.log_likelihood, *run.history]),
                run.converged,
                run.reason,
                [write_numbers(each) for each in (run.occupancy, run.departures) if each is not None],
            )
            for run in self.runs
        ]
        with files.writing(self.path) as stream:
            stream.write(msgspec.json.encode(_FileRecord(self._key, runs)))
        self._due = time.monotonic() + self.every
