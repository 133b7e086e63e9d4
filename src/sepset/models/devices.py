"""The `device` that a model's fit or query may name."""

import re
import sys

from sepset.core import names
from sepset.core.errors import InputError, SepsetError, needs_extra


def check_device(device: str) -> None:
    """Refuse a device that is unknown, or cannot be used here."""
    if device == "cpu":
        return
    _check_name(device)
    if sys.platform != "linux":
        raise SepsetError("the GPU needs Linux, as Triton does; use the cpu")
    try:
        with needs_extra("cuda", "the GPU", "torch", "triton"):
            from sepset.engines.trellis.gpu.toolchain import current_gpu
    except (ImportError, OSError) as error:
        raise SepsetError(f"PyTorch or Triton could not be loaded ({error}); install them again") from error
    current_gpu()


def _check_name(device: object) -> None:
    if not isinstance(device, str):
        raise InputError(f"the device must be the text 'cpu' or 'cuda', not {device!r}")
    if device.lower() == "gpu":  # The nearest name is the wrong one.
        raise InputError(f"unknown device {device!r}; a GPU is 'cuda'")
    if numbered := re.fullmatch(r"cuda:(\d+)", device):
        raise InputError(
            f"the device takes no number; use 'cuda', and start with CUDA_VISIBLE_DEVICES={numbered[1]}, or in Python "
            f"call torch.cuda.set_device({numbered[1]})"
        )
    names.choose(device, ("cpu", "cuda"), "device")
