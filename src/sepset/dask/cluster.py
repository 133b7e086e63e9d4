"""The runner for a Dask cluster, whose handles are Dask's futures.

Everything is a task and nothing is scattered, so the scheduler can remake whatever a lost worker held. Dask itself is
imported only when it is used, since working from disk does not need it.
"""

import pickle
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from itertools import cycle
from typing import TYPE_CHECKING, Any, TypeVar

import polars as pl

from sepset.core.errors import InputError, SepsetError
from sepset.core.shards import add_all
from sepset.core.threads import on_one_thread
from sepset.dask.runners import Runner, RunnerJob

if TYPE_CHECKING:
    from distributed import Client, Future

_Result = TypeVar("_Result")
_FAN_IN = 8  # how many results one task adds up
_MOST_BYTES_IN_A_TASK = 100_000  # A larger call goes to each worker once, and not with each task.
_SECONDS_TO_CONNECT = 5


def connect(address: str) -> "Client":
    """A new client of the scheduler at an address. The caller closes it."""
    from distributed import Client

    try:
        return Client(address, timeout=_SECONDS_TO_CONNECT, set_as_default=False)
    except (OSError, ValueError) as error:
        raise SepsetError(
            f"no Dask scheduler answers at {address} ({type(error).__name__}); start one with `dask scheduler`"
        ) from None


def current_client() -> "Client":
    """The client that Dask itself would use."""
    from distributed import default_client

    try:
        return default_client()
    except ValueError:
        raise InputError(
            "a Dask frame needs a client; start one with distributed.Client(), or give its folder of Parquet"
        ) from None


class _SizedValue:
    """A kept value that knows its size. Dask moves a task to its data only if it knows that the data is large."""

    def __init__(self, value: object) -> None:
        self.value = value
        self._size = _size_in_bytes(value)

    def __sizeof__(self) -> int:
        return self._size


def _size_in_bytes(value: object) -> int:
    if isinstance(value, pl.DataFrame):
        return int(value.estimated_size())
    arrays: list[pickle.PickleBuffer] = []  # They are measured where they lie, and not copied.
    pickled = pickle.dumps(value, protocol=5, buffer_callback=arrays.append)
    return len(pickled) + sum(array.raw().nbytes for array in arrays)


def _packed(function: Callable[..., object], arguments: tuple[object, ...]) -> bytes:
    """A call as bytes, or Dask would look inside its arguments for tasks. A user's own emission goes by value."""
    import cloudpickle

    return bytes(cloudpickle.dumps((function, arguments)))


def _call(packed: bytes, *inputs: object) -> Any:
    """Make a packed call, on a worker."""
    function, arguments = pickle.loads(packed)
    values = [given.value if isinstance(given, _SizedValue) else given for given in inputs]
    with on_one_thread():  # Dask has a thread for each core already.
        return function(*values, *arguments)


def _call_and_keep(packed: bytes, *inputs: object) -> _SizedValue:
    return _SizedValue(_call(packed, *inputs))


def _keep_item(items: list[object], index: int) -> _SizedValue:
    return _SizedValue(items[index])


class ClusterRunner(Runner["Future"]):
    """Submits each job as a task. None is marked pure, so that Dask neither hashes its arguments nor reuses it."""

    def __init__(self, client: "Client") -> None:
        self._client = client
        threads_by_worker = client.nthreads()
        if not threads_by_worker:
            raise SepsetError(
                f"the scheduler at {client.scheduler.address} has no workers; start some with `dask worker`"
            )
        self.threads = sum(threads_by_worker.values())

    def _worker_of_each_thread(self) -> list[str]:
        workers = []
        for worker, threads in sorted(self._client.nthreads().items()):
            workers += [worker] * threads
        return workers

    def keep(self, jobs: Sequence[RunnerJob], *, spread: bool = False) -> list["Future"]:
        """Submit the jobs. When they are spread, each prefers its worker, but may move if that one is lost."""
        workers = self._worker_of_each_thread() if spread else []
        placements = [{"workers": worker, "allow_other_workers": True} for worker in workers]
        futures = []
        for job, placement in zip(jobs, cycle(placements or [{}]), strict=False):
            packed = _packed(job.function, job.arguments)
            futures.append(self._client.submit(_call_and_keep, packed, *job.inputs, pure=False, **placement))
        return futures

    def keep_each(self, job: RunnerJob, count: int) -> list["Future"]:
        """Submit a job, and a task for each item of its result, so that each can go to another worker."""
        items = self._client.submit(_call, _packed(job.function, job.arguments), *job.inputs, pure=False)
        return list(self._client.map(_keep_item, [items] * count, range(count), pure=False))

    def sum(
        self, function: Callable[..., _Result], handles: Sequence["Future"], arguments: tuple[object, ...]
    ) -> _Result:
        """Add the results up in a tree of tasks, and wait for its root."""
        from distributed import KilledWorker

        packed = _packed(function, arguments)
        if len(packed) > _MOST_BYTES_IN_A_TASK:
            packed = self._client.submit(bytes, packed, pure=False)
        results = self._client.map(_call, [packed] * len(handles), handles, pure=False)
        while len(results) > 1:
            groups = [results[start : start + _FAN_IN] for start in range(0, len(results), _FAN_IN)]
            results = [self._client.submit(add_all, *group, pure=False) for group in groups]
        try:
            total: _Result = results[0].result()
        except KilledWorker:
            raise SepsetError("workers keep dying on one part of the data; they may have too little memory") from None
        except CancelledError:
            raise SepsetError("the scheduler was lost") from None
        return total
