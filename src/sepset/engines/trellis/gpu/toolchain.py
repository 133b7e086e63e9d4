"""Compiling and launching kernels with Triton, and holding the GPU's memory as PyTorch's tensors.

Outside a kernel an array is a `Tensor`. Inside one it is a `Pointer`, and what is loaded from it is a `Block`.

With TRITON_INTERPRET=1 in the environment from the start, Triton runs the same kernels in NumPy, very slowly, and the
tensors are the processor's. That is how they are tested where there is no GPU.
"""

import subprocess
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import astuple
from functools import cache
from typing import TypeAlias, TypeVar, cast

import numpy as np
import torch
import triton
import triton.language as tl
from torch import Tensor

from sepset.core.arrays import Array
from sepset.core.errors import SepsetError, TooLarge
from sepset.engines.trellis.gpu.tiles import Tile

Pointer: TypeAlias = tl.tensor
Block: TypeAlias = tl.tensor
Blocks: TypeAlias = tl.tuple  # Triton evaluates the annotations of parameters, and knows no `tuple[...]`.
Kernel: TypeAlias = triton.JITFunction

IS_INTERPRETED = bool(triton.knobs.runtime.interpret)

_OLDEST_CAPABILITY = (8, 0)  # the oldest that Triton supports, and the first with matrix instructions for float64
_INTERPRETERS_MEMORY = 2e9
_COMPILER_OPTIONS = {
    "num_stages": 1,  # so that no load is moved ahead of a barrier
    "enable_fp_fusion": False,  # Triton may compute a score twice. Less its maximum, it must be exactly 0 both times.
}
_TURN = threading.RLock()

_Function = TypeVar("_Function", bound=Callable[..., object])


def kernel(function: Callable[..., None]) -> Kernel:
    """A decorator: compile a kernel on its first launch, once for each variant of its constant arguments.

    Triton would make a constant of a number that happens to be 1. So `n_jobs`, the only number that a kernel takes at
    run time, is exempt. Floats come in tensors, since Triton would round a plain one to float32.
    """
    return triton.jit(function, do_not_specialize=["n_jobs"])


def device_function(function: _Function) -> _Function:
    """A decorator for a helper that kernels call."""
    return cast(_Function, triton.jit(function))


def launch(compiled: Kernel, programs: int, tile: Tile, device: torch.device, *arguments: object) -> None:
    """Queue a kernel on PyTorch's current stream for that device, with the tile as its last argument."""
    if programs == 0:
        return
    # The interpreter's NumPy would warn of log 0.
    with torch.cuda.device(device if device.type == "cuda" else -1), np.errstate(all="ignore"):
        compiled[(programs,)](*arguments, _as_constants(tile), num_warps=tile.warps, **_COMPILER_OPTIONS)


@cache
def _as_constants(tile: Tile) -> Tile:
    """Triton takes a plain number from a field in some places, and a `constexpr` in all."""
    return Tile(*map(tl.constexpr, astuple(tile)))


def current_gpu() -> torch.device:
    """PyTorch's current CUDA device. Raises `SepsetError`, with the cause, if it cannot be used.

    Each thread has its own. So a caller that shares its work among threads asks once, and hands the answer on.
    """
    if IS_INTERPRETED:
        return torch.device("cpu")
    if torch.version.cuda is None:
        raise SepsetError(
            f"no CUDA device can be used here, as PyTorch {torch.__version__} was built without CUDA;"
            " install a build for CUDA, or use the cpu"
        )
    if not torch.cuda.is_available():
        raise SepsetError("no CUDA device can be used here; check the driver with nvidia-smi, or use the cpu")
    with _explaining_failure():
        device = torch.device("cuda", torch.cuda.current_device())
    require_usable(device)
    return device


@cache
def require_usable(device: torch.device) -> None:
    """Raise `SepsetError` unless the kernels can run on this device."""
    if IS_INTERPRETED:
        return
    if device.type != "cuda" or torch.version.cuda is None:
        raise SepsetError(f"the GPU's kernels need one of NVIDIA's CUDA devices, and not {device}; use the cpu")
    with _explaining_failure():
        _require_capability(device)
        _run_a_kernel(device)
    try:
        triton.runtime.driver.active.get_current_target()
    except (RuntimeError, AssertionError, OSError, subprocess.CalledProcessError) as error:
        raise SepsetError(
            f"Triton could not start ({error}); it needs NVIDIA's driver, a C compiler and Python's headers"
        ) from error


@contextmanager
def _explaining_failure() -> Iterator[None]:
    """For the calls that may start CUDA."""
    try:
        with _explaining_memory():
            yield
    except RuntimeError as error:
        cause, _, _ = str(error).partition("\n")
        raise SepsetError(f"PyTorch cannot use the GPU ({cause}); settle that, or use the cpu") from error


def _require_capability(device: torch.device) -> None:
    major, minor = torch.cuda.get_device_capability(device)
    if (major, minor) < _OLDEST_CAPABILITY:
        name = torch.cuda.get_device_name(device)
        raise SepsetError(f"the {name} has compute capability {major}.{minor}, and 8.0 is the least; use the cpu")


def _run_a_kernel(device: torch.device) -> None:
    """Only this shows a GPU that is full, one that another program has to itself, or one that PyTorch predates."""
    torch.ones(1, device=device)


def free_memory(device: torch.device) -> float:
    """The bytes that can be allocated, with those that PyTorch holds in reserve, within the process's share."""
    if device.type != "cuda":
        return _INTERPRETERS_MEMORY
    unclaimed, total = torch.cuda.mem_get_info(device)
    share = total * torch.cuda.get_per_process_memory_fraction(device)
    return float(min(unclaimed + torch.cuda.memory_reserved(device), share) - torch.cuda.memory_allocated(device))


@contextmanager
def taking_turns() -> Iterator[None]:
    """Run one query at a time, since each plans on all the free memory. A failed allocation becomes `TooLarge`.

    That can happen in spite of the plan, if another program takes memory meanwhile.
    """
    with _TURN, _explaining_memory():
        yield


@contextmanager
def _explaining_memory() -> Iterator[None]:
    """PyTorch's allocator, CUDA and Triton each raise a `RuntimeError` of their own, in the same words."""
    try:
        yield
    except RuntimeError as error:
        if isinstance(error, torch.OutOfMemoryError) or "out of memory" in str(error):
            raise TooLarge("the GPU ran out of memory; free some, as nvidia-smi shows it, or use the cpu") from error
        raise


def upload(values: Array, device: torch.device) -> Tensor:
    """A C-ordered copy on the device."""
    # PyTorch takes neither a read-only array nor negative strides.
    return torch.from_numpy(np.require(values, requirements=["C", "W"])).to(device, copy=True)


def download(values: Tensor) -> Array:
    """Wait for the kernels that were queued, and copy the values to the host."""
    return values.cpu().numpy()


def download_into(values: Tensor, out: Array) -> None:
    """`download`, straight into an array of the same shape."""
    torch.from_numpy(out).copy_(values)
