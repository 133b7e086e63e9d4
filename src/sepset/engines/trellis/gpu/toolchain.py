"""Compiling kernels, launching them and holding memory, with Numba's CUDA target.

Outside a kernel, an array on the GPU is a `DeviceArray`. Inside one it is indexed as NumPy's are, and is typed as such.
"""

from collections.abc import Callable
from typing import Protocol, Self, TypeAlias, TypeVar, cast

import numpy as np
from numba import config, cuda
from numpy.typing import ArrayLike

from sepset.core.arrays import Array

BLOCK_THREADS = 256  # The threads of a piece must share a block, so this is also the most states.

_STRIDING_THREADS = 128
_MOST_STRIDING_BLOCKS = 1 << 14
_SIMULATED = 2  # The simulator pays for each thread, so it gets this many of whatever can be chosen.

_Function = TypeVar("_Function", bound=Callable[..., object])


class DeviceArray(Protocol):
    """A C-ordered array in the GPU's memory."""

    @property
    def shape(self) -> tuple[int, ...]:
        """The length of each axis."""

    @property
    def size(self) -> int:
        """The number of cells."""

    def __len__(self) -> int: ...

    def __getitem__(self, rows: slice) -> Self: ...

    def reshape(self, *shape: int) -> Self:
        """A view of the same cells."""

    def copy_to_host(self, out: Array | None = None, /) -> Array:
        """Wait for the kernels that were launched, and copy the cells to `out` or to a new array."""


KernelArgument: TypeAlias = DeviceArray | bool


class GpuKernel(Protocol):
    """A compiled kernel. `kernel[blocks, threads](*arguments)` launches it."""

    def __getitem__(self, grid: tuple[int, int | tuple[int, int]]) -> Callable[..., None]: ...


def gpu_kernel(function: Callable[..., None]) -> GpuKernel:
    """A decorator: compile a kernel on its first launch."""
    return cast(GpuKernel, cuda.jit(function))


def device_function(function: _Function) -> _Function:
    """A decorator for a helper that kernels call.

    In the simulator, one that uses `cuda` must stand in the module of the kernel that calls it.
    """
    return cast(_Function, cuda.jit(device=True)(function))


def free_memory() -> float:
    """The bytes that the GPU has free."""
    return float(cuda.current_context().get_memory_info().free)


def upload(values: ArrayLike) -> DeviceArray:
    """A copy on the GPU."""
    return cast(DeviceArray, cuda.to_device(np.array(values, order="C")))


def allocate(*shape: int, dtype: type = np.float64) -> DeviceArray:
    """An uninitialised array on the GPU."""
    return cast(DeviceArray, cuda.device_array(shape, dtype))


def launch_striding(kernel: GpuKernel, items: int, *arguments: KernelArgument) -> None:
    """Launch a kernel in which each thread takes every `cuda.gridsize(1)`-th of so many items."""
    threads = _STRIDING_THREADS
    most_blocks = _MOST_STRIDING_BLOCKS
    if config.ENABLE_CUDASIM:
        threads = most_blocks = _SIMULATED
    blocks = min(-(-items // threads), most_blocks)
    kernel[blocks, threads](*arguments)


def launch_by_state(kernel: GpuKernel, jobs: int, states: int, *arguments: KernelArgument) -> None:
    """Launch a kernel with a thread for each job and state.

    `threadIdx.x` is the state. A block takes `blockDim.y` successive jobs, so the last block may have idle threads.
    """
    most_jobs_in_block = _SIMULATED if config.ENABLE_CUDASIM else BLOCK_THREADS // states
    jobs_in_block = min(most_jobs_in_block, jobs)
    blocks = -(-jobs // jobs_in_block)
    kernel[blocks, (states, jobs_in_block)](*arguments)
