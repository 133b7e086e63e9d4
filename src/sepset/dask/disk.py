"""The runner for one machine: one part is in memory at a time, and results are kept in temporary files."""

import mmap
import pickle
import shutil
import tempfile
import weakref
from collections.abc import Callable, Sequence
from functools import reduce
from pathlib import Path
from typing import Any, TypeVar

from sepset.core.errors import SepsetError
from sepset.core.shards import add
from sepset.dask.runners import Runner, RunnerJob

_Result = TypeVar("_Result")
_ALIGNMENT = 64  # bytes: each array starts on a cache line


class _TemporaryFolder:
    """A private folder that is removed once nothing refers to it."""

    def __init__(self) -> None:
        self.path = tempfile.mkdtemp(prefix="sepset-")
        weakref.finalize(self, shutil.rmtree, self.path, ignore_errors=True)


class SpilledValue:
    """A value in a temporary file, which goes when this handle does.

    The file holds the value's pickle and then, apart from it, each of its arrays. Those are mapped back into memory and
    not read, so an iteration pays only for the arrays that it uses.
    """

    def __init__(self, folder: _TemporaryFolder, value: object) -> None:
        self._folder = folder  # This keeps the folder for as long as the file is needed.
        self._spans: list[slice] = []
        arrays: list[pickle.PickleBuffer] = []
        pickled = pickle.dumps(value, protocol=5, buffer_callback=arrays.append)
        sections = [memoryview(pickled), *(array.raw() for array in arrays)]
        try:
            with tempfile.NamedTemporaryFile(dir=folder.path, delete=False) as stream:
                self._path = Path(stream.name)
                weakref.finalize(self, self._path.unlink, missing_ok=True)
                for section in sections:
                    start = stream.tell()
                    self._spans.append(slice(start, start + len(section)))
                    stream.write(section)
                    stream.write(bytes(-len(section) % _ALIGNMENT))
        except OSError as error:
            raise SepsetError(
                f"{folder.path} cannot be written: {error.strerror}. Set TMPDIR to a folder with free space"
            ) from None

    def load(self) -> Any:
        """The value. Writing to its arrays does not change the file."""
        with self._path.open("rb") as stream:
            contents = memoryview(mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_COPY))
        pickled, *arrays = (contents[span] for span in self._spans)
        return pickle.loads(pickled, buffers=arrays)


def _run(job: RunnerJob) -> Any:
    values = [handle.load() for handle in job.inputs]
    return job.function(*values, *job.arguments)


class DiskRunner(Runner[SpilledValue]):
    """Runs one job at a time, in this process, where it may use all the cores."""

    def __init__(self) -> None:
        self._folder = _TemporaryFolder()

    def keep(self, jobs: Sequence[RunnerJob], *, spread: bool = False) -> list[SpilledValue]:
        """Run the jobs in turn, and write each result to disk before the next is made."""
        return [SpilledValue(self._folder, _run(job)) for job in jobs]

    def keep_each(self, job: RunnerJob, count: int) -> list[SpilledValue]:
        """Run a job, and write each item of its result to a file of its own."""
        return [SpilledValue(self._folder, item) for item in _run(job)]

    def sum(
        self, function: Callable[..., _Result], handles: Sequence[SpilledValue], arguments: tuple[object, ...]
    ) -> _Result:
        """A running total, with one value loaded at a time."""
        results = (function(handle.load(), *arguments) for handle in handles)
        total: _Result = reduce(add, results)
        return total
