"""Where the work on a table's parts is done, and its results are kept."""

import mmap
import pickle
import shutil
import sys
import tempfile
import weakref
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import reduce
from pathlib import Path
from typing import Any, TypeVar

from sepset.core.errors import SepsetError
from sepset.core.shards import Shards, add, add_all
from sepset.core.threads import on_one_thread

_Result = TypeVar("_Result")
_FAN_IN = 8
_ALIGNMENT = 64
Job = tuple[Callable[..., Any], Sequence[Any], tuple[Any, ...]]  # a function, the kept values that it takes, and more


class Runner(ABC):
    """It hands out a handle to each result that it keeps."""

    threads = 1

    @abstractmethod
    def keep(self, jobs: Sequence[Job], spread: bool = False) -> list[Any]:
        """Run each as `function(*values, *more)`. `spread` deals the jobs evenly among the workers."""

    @abstractmethod
    def keep_each(self, job: Job, count: int) -> list[Any]:
        """Run one that returns a list, and keep its items apart."""

    @abstractmethod
    def sum(self, function: Callable[..., Any], handles: Sequence[Any], arguments: tuple[Any, ...]) -> Any: ...


class Kept(Shards[Any]):
    def __init__(self, runner: Runner, handles: list[Any]) -> None:
        self._runner, self._handles = runner, handles

    def map(self, function: Callable[..., _Result], *arguments: Any) -> Shards[_Result]:
        return Kept(self._runner, self._runner.keep([(function, [handle], arguments) for handle in self._handles]))

    def sum(self, function: Callable[..., _Result], *arguments: Any) -> _Result:
        found: _Result = self._runner.sum(function, self._handles, arguments)
        return found


class _Spilled:
    """A value in a private temporary file, which goes when its handle does. Its arrays are mapped back and not read,
    so an iteration pays only for those that it uses."""

    def __init__(self, folder: "Disk", value: Any) -> None:
        self._folder, self._spans, arrays = folder, list[slice](), list[pickle.PickleBuffer]()
        try:
            with tempfile.NamedTemporaryFile(dir=folder.path, delete=False) as stream:
                self._path = Path(stream.name)
                weakref.finalize(self, self._path.unlink, True)
                rest = memoryview(pickle.dumps(value, 5, buffer_callback=arrays.append))
                for part in (rest, *(each.raw() for each in arrays)):
                    self._spans.append(slice(stream.tell(), stream.tell() + len(part)))
                    stream.write(part)
                    stream.write(bytes(-len(part) % _ALIGNMENT))
        except OSError as error:
            raise SepsetError(
                f"{folder.path} cannot be written: {error.strerror}. Set TMPDIR to a folder with room"
            ) from None

    def load(self) -> Any:
        with self._path.open("rb") as stream:
            whole = memoryview(mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_COPY))
        return pickle.loads(whole[self._spans[0]], buffers=[whole[span] for span in self._spans[1:]])


class Disk(Runner):
    """One part in memory at a time, worked on by all the cores."""

    def __init__(self) -> None:
        self.path = tempfile.mkdtemp(prefix="sepset-")
        weakref.finalize(self, shutil.rmtree, self.path, True)

    def _run(self, job: Job) -> Any:
        return job[0](*(handle.load() for handle in job[1]), *job[2])

    def keep(self, jobs: Sequence[Job], spread: bool = False) -> list[Any]:
        return [_Spilled(self, self._run(job)) for job in jobs]

    def keep_each(self, job: Job, count: int) -> list[Any]:
        return [_Spilled(self, item) for item in self._run(job)]

    def sum(self, function: Callable[..., Any], handles: Sequence[Any], arguments: tuple[Any, ...]) -> Any:
        return reduce(add, (function(handle.load(), *arguments) for handle in handles))


class _Held:
    """Dask moves a task to its data only if it knows that the data is large."""

    def __init__(self, value: Any) -> None:
        self.value, buffers = value, list[pickle.PickleBuffer]()
        if hasattr(value, "estimated_size"):
            self._size = int(value.estimated_size())
        else:
            self._size = len(pickle.dumps(value, 5, buffer_callback=buffers.append)) + sum(
                each.raw().nbytes for each in buffers
            )

    def __sizeof__(self) -> int:
        return self._size


def _on_worker(packed: bytes, *held: Any) -> Any:
    function, more = pickle.loads(packed)
    with on_one_thread():  # Dask has a thread for each core already.
        return function(*(each.value if isinstance(each, _Held) else each for each in held), *more)


def _held(packed: bytes, *held: Any) -> _Held:
    return _Held(_on_worker(packed, *held))


def _item(items: list[Any], index: int) -> _Held:
    return _Held(items[index])


class Cluster(Runner):
    """Everything is a task and nothing is scattered, so the scheduler can remake whatever a lost worker held."""

    def __init__(self, client: Any) -> None:
        self._client = client
        if not (workers := client.nthreads()):
            raise SepsetError(
                f"the scheduler at {client.scheduler.address} has no workers; start some with `dask worker`"
            )
        self.threads = sum(workers.values())

    @staticmethod
    def _packed(function: Callable[..., Any], more: tuple[Any, ...]) -> bytes:
        """As bytes, or Dask would look inside the arguments for tasks. A user's own emission goes by value."""
        import cloudpickle

        return bytes(cloudpickle.dumps((function, more)))

    def keep(self, jobs: Sequence[Job], spread: bool = False) -> list[Any]:
        slots = (
            [worker for worker, threads in sorted(self._client.nthreads().items()) for _ in range(threads)]
            if spread
            else []
        )
        places = [
            {"workers": slots[n % len(slots)], "allow_other_workers": True} if slots else {} for n in range(len(jobs))
        ]
        pairs = zip(jobs, places, strict=True)
        return [
            self._client.submit(_held, self._packed(f, more), *values, pure=False, **place)
            for (f, values, more), place in pairs
        ]

    def keep_each(self, job: Job, count: int) -> list[Any]:
        items = self._client.submit(_on_worker, self._packed(job[0], job[2]), *job[1], pure=False)
        return list(self._client.map(_item, [items] * count, range(count), pure=False))

    def sum(self, function: Callable[..., Any], handles: Sequence[Any], arguments: tuple[Any, ...]) -> Any:
        from concurrent.futures import CancelledError

        from distributed import KilledWorker

        packed: Any = self._packed(function, arguments)
        if sys.getsizeof(packed) > 100_000:  # It then goes to each worker once, and not with each task.
            packed = self._client.submit(bytes, packed, pure=False)
        results = self._client.map(_on_worker, [packed] * len(handles), handles, pure=False)
        while len(results) > 1:
            results = [
                self._client.submit(add_all, *results[at : at + _FAN_IN], pure=False)
                for at in range(0, len(results), _FAN_IN)
            ]
        try:
            return results[0].result()
        except KilledWorker:
            raise SepsetError("workers keep dying on one part of the data; they may have too little memory") from None
        except CancelledError:
            raise SepsetError("the scheduler was lost") from None


def connect(address: str) -> Any:
    from distributed import Client

    try:
        return Client(address, timeout=5, set_as_default=False)
    except (OSError, ValueError) as error:
        raise SepsetError(
            f"no Dask scheduler answers at {address} ({type(error).__name__}); start one with `dask scheduler`"
        ) from None
