"""Numba chooses its simulator when it is first imported, so these run in processes of their own."""

import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from numba import boolean, cuda, float64, int64


def run(*arguments, **settings):
    return subprocess.run([sys.executable, "-m", *arguments], env=os.environ | settings, capture_output=True, text=True)


def test_the_kernels():
    checks = Path(__file__).with_name("cuda_checks.py")
    done = run("pytest", "-q", checks, NUMBA_ENABLE_CUDASIM="0" if cuda.is_available() else "1")
    assert done.returncode == 0, done.stdout


def test_asking_for_a_card_that_is_not_there(examples):
    done = run("sepset", "fit", "hmm", examples / "nile.csv", "--device", "cuda", CUDA_VISIBLE_DEVICES="")
    assert (done.returncode, done.stdout) == (2, "")
    assert "no CUDA device" in done.stderr


def test_every_kernel_compiles_for_a_card(monkeypatch):
    """The simulator runs Python, and would let through what the compiler refuses."""
    dispatcher = pytest.importorskip("numba.cuda.dispatcher")
    if not pytest.importorskip("numba.cuda.cudadrv.nvvm").is_available():
        pytest.skip("NVIDIA's compiler is absent")
    monkeypatch.setattr(dispatcher, "get_current_device", lambda: SimpleNamespace(compute_capability=(9, 0)))
    from sepset.distributions import gpu_kernels as densities
    from sepset.engines.trellis.gpu import passes

    v, m, cube, iv, im = float64[::1], float64[:, ::1], float64[:, :, ::1], int64[::1], int64[:, ::1]
    for kernel, signature in {
        passes.forward: (im, v, m, m, m, m, m, cube, boolean),
        passes.join: (im, cube, m, m, boolean),
        passes.backward(16): (im, m, m, m, m, m, m, cube),
        passes.backtrace: (im, m, m, m, iv, cube),
        passes.add_rows: (m, m),
        passes.pin: (iv, m),
        densities.score_diagonal: (m, iv, m, m, m, m),
        densities.score_full: (m, iv, m, cube, v, m),
        densities.score_symbols: (m, iv, m, m),
        densities.score_counts: (m, iv, m, m, m),
        densities.sum_moments: (m, iv, m, m, m),
        densities.sum_scatter: (m, iv, m, m, m),
        densities.sum_symbols: (m, iv, m, m),
    }.items():
        assert ".entry" in cuda.compile_ptx(kernel.py_func, signature, cc=(9, 0))[0]
