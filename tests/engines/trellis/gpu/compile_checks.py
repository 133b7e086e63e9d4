"""The kernels, compiled to machine code with no GPU. The interpreter lets through much that the compiler refuses.

`test_gpu.py` runs this file. A stand-in for the driver lets Triton do all that it would before a launch. With
SEPSET_EVERY_KERNEL=1 it compiles each query for each size of tile and each architecture, which takes some minutes.
"""

import os
import re
import subprocess
from types import SimpleNamespace

import numpy as np
import pytest
import torch
import triton
from hmm_cases import random_hmm
from triton.backends.compiler import GPUTarget

import sepset as ss
from sepset.engines.trellis.gpu import padded, passes, pieces, toolchain

EVERY_KERNEL = os.environ.get("SEPSET_EVERY_KERNEL") == "1"
SHARED_BYTES = 99 * 1024  # the least that a block may have on any device from compute capability 8.0
REGISTERS_IN_A_BLOCK = 65536
PADDED_QUERIES = [padded.log_partition, padded.filtered, padded.expectations, padded.viterbi]
FUSED_KINDS = ["few symbols", "many symbols", "poisson", "gaussian", "full", "mixed"]


class Compiler:
    """Keeps each kernel that is launched, and runs none."""

    def __init__(self, monkeypatch, capability):
        self.kernels = []
        utils = SimpleNamespace(
            load_binary=lambda *arguments: (1, 1, 0, 0, 1024),
            unload_module=lambda module: None,
            get_device_properties=lambda device: {"max_shared_mem": SHARED_BYTES},
        )
        driver = SimpleNamespace(
            get_current_device=lambda: capability,  # Triton keeps a target for each device.
            get_current_stream=lambda device: 0,
            get_current_target=lambda: GPUTarget("cuda", capability, 32),
            launcher_cls=lambda source, metadata: lambda *arguments: None,
            utils=utils,
        )
        triton.runtime.driver.set_active(driver)
        run = triton.JITFunction.run
        monkeypatch.setattr(
            triton.JITFunction, "run", lambda *given, **named: self.kernels.append(run(*given, **named))
        )
        monkeypatch.setattr(toolchain, "IS_INTERPRETED", True)  # The tensors are then the processor's.
        # No kernel fills in its results, and some are used as indices.
        monkeypatch.setattr(torch.Tensor, "new_empty", torch.Tensor.new_zeros)

    def check(self, folder):
        """Each kernel fits the device, and does no arithmetic in less than float64."""
        assert self.kernels
        for kernel in set(self.kernels):
            assert resources(kernel, folder)["REG"] * 32 * kernel.metadata.num_warps <= REGISTERS_IN_A_BLOCK
            assert not re.search(r"\b(add|sub|mul|fma|div|ex2|lg2|max|mma)\.\S*f32", kernel.asm["ptx"])
            assert not re.search(r"\b(atom|red)\.", kernel.asm["ptx"])

    def named(self, name):
        return next(kernel for kernel in self.kernels if kernel.name == name)


def resources(kernel, folder):
    """What `cuobjdump` says of a thread's registers and stack."""
    path = folder / "kernel.cubin"
    path.write_bytes(kernel.asm["cubin"])
    command = [triton.knobs.nvidia.cuobjdump.path, "--dump-resource-usage", path]
    report = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return {name: int(number) for name, number in re.findall(r"(REG|STACK):(\d+)", report)}


def padded_batch(states, dtype=torch.float32, per_step=False):
    transitions = torch.zeros((2, 4, states, states) if per_step else (states, states), dtype=dtype)
    return torch.zeros(2, 4, states, dtype=dtype), transitions, torch.tensor([4, 1])


def inference_for(kind, states, labels=None):
    hmm = random_hmm(kind, states, np.random.default_rng(0))
    return hmm.prepare(hmm.sample([4], seed=0).values, labels=labels, device="cuda").infer()


def test_with_few_states_a_thread_keeps_its_sequence_in_registers(monkeypatch, tmp_path):
    compiler = Compiler(monkeypatch, 90)
    inference_for("gaussian", 4).expectations()
    compiler.check(tmp_path)
    assert {kernel.name for kernel in compiler.kernels} == {"_copy_to_slots", "forward", "backward"}
    assert compiler.named("forward").metadata.shared == 0
    assert resources(compiler.named("forward"), tmp_path)["STACK"] == 0


@pytest.mark.parametrize(("capability", "states"), [(90, 50), (80, 9)])
def test_with_many_states_a_step_is_a_matrix_instruction(capability, states, monkeypatch, tmp_path):
    compiler = Compiler(monkeypatch, capability)
    padded.expectations(*padded_batch(states))
    padded.viterbi(*padded_batch(states))
    compiler.check(tmp_path)
    for name in ("forward", "backward"):
        assert re.search(r"mma\.sync\S*\.f64", compiler.named(name).asm["ptx"])


@pytest.mark.parametrize(("states", "per_step"), [(3, False), (9, True)])
def test_padded_queries_never_read_a_value_or_leave_the_device(states, per_step, monkeypatch):
    """Tensors on PyTorch's "meta" device have no values, and do not mix with the processor's."""

    def check_arguments(*arguments):
        for argument in arguments:
            if isinstance(argument, tuple):
                check_arguments(*argument)
            if isinstance(argument, torch.Tensor):
                assert argument.is_meta
                assert argument.is_contiguous()

    monkeypatch.setattr(toolchain, "IS_INTERPRETED", True)
    monkeypatch.setattr(passes, "launch", check_arguments)
    monkeypatch.setattr(pieces, "piece_steps", lambda capacities, tile: 2)
    scores, transitions, lengths = (tensor.to("meta") for tensor in padded_batch(states, per_step=per_step))
    for query in PADDED_QUERIES:
        query(scores, transitions.mT, lengths)


def test_a_device_that_cannot_be_used_is_refused(monkeypatch):
    toolchain.require_usable.cache_clear()
    with pytest.raises(ss.SepsetError, match="CUDA devices, and not cpu"):
        padded.log_partition(*padded_batch(3))
    monkeypatch.setattr(torch.version, "cuda", "13.0")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "current_device", lambda: 0)
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda device: "Tesla T4")
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device: (7, 5))
    with pytest.raises(ss.SepsetError, match=r"Tesla T4 has compute capability 7\.5"):
        toolchain.current_gpu()


@pytest.mark.parametrize("capability", [90, 80] if EVERY_KERNEL else [80])
@pytest.mark.parametrize("states", [1, 4, 5, 16, 20, 64, 100, 256] if EVERY_KERNEL else [2])
def test_every_query_on_every_tile(capability, states, monkeypatch, tmp_path):
    compiler = Compiler(monkeypatch, capability)
    monkeypatch.setattr(pieces, "piece_steps", lambda capacities, tile: 2)
    padded.expectations(*padded_batch(states, torch.float64, per_step=True))
    if EVERY_KERNEL:
        for query in PADDED_QUERIES:
            query(*padded_batch(states))
            query(*padded_batch(states, torch.float64, per_step=True))
    compiler.check(tmp_path)


@pytest.mark.parametrize("capability", [90, 80] if EVERY_KERNEL else [90])
@pytest.mark.parametrize("states", [2, 9] if EVERY_KERNEL else [2])
@pytest.mark.parametrize("kind", FUSED_KINDS if EVERY_KERNEL else ["mixed"])
def test_every_emission(capability, states, kind, monkeypatch, tmp_path):
    compiler = Compiler(monkeypatch, capability)
    inference = inference_for(kind, states, labels=ss.Sequences([[0, None, None, 1]]))
    inference.expectations()
    if EVERY_KERNEL:
        inference.viterbi()
    compiler.check(tmp_path)
