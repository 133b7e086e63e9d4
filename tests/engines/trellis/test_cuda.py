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


def test_asking_for_a_gpu_that_is_not_there(examples):
    done = run("sepset", "fit", "hmm", examples / "nile.csv", "--device", "cuda", CUDA_VISIBLE_DEVICES="")
    assert (done.returncode, done.stdout) == (2, "")
    assert "no CUDA device" in done.stderr


def test_every_kernel_compiles_for_a_gpu(monkeypatch):
    """The simulator runs Python, and would let through what the compiler refuses."""
    dispatcher = pytest.importorskip("numba.cuda.dispatcher")
    if not pytest.importorskip("numba.cuda.cudadrv.nvvm").is_available():
        pytest.skip("NVIDIA's compiler is absent")
    monkeypatch.setattr(dispatcher, "get_current_device", lambda: SimpleNamespace(compute_capability=(9, 0)))
    from sepset.distributions import gpu_kernels as densities
    from sepset.engines.trellis.gpu import backward, device, forward, joining, sums, viterbi

    v = float64[::1]
    m = float64[:, ::1]
    cube = float64[:, :, ::1]
    iv = int64[::1]
    im = int64[:, ::1]
    for kernel, signature in {
        forward.forward: (im, v, m, m, m, m, m, v, boolean),
        forward.transfer_matrices: (im, v, m, m, m, cube, boolean),
        joining.join_sums: (im, cube, m, m),
        joining.join_maxima: (im, cube, m, m),
        backward.backward_kernel(16): (im, m, m, m, m, m, m, cube),
        backward.apply_weights: (im, v, m, cube),
        viterbi.backtrace: (im, m, m, m, iv, v),
        sums.add_rows: (m, m),
        device.clear_scores: (m,),
        device.score_labels: (iv, m),
        densities.score_diagonal: (m, iv, m, m, m, m),
        densities.score_full: (m, iv, m, cube, v, m),
        densities.score_symbols: (m, iv, m, m),
        densities.score_counts: (m, iv, m, m, m),
        densities.sum_moments: (m, iv, m, m, m),
        densities.sum_scatter: (m, iv, m, m, m),
        densities.sum_symbols: (m, iv, m, m),
    }.items():
        assert ".entry" in cuda.compile_ptx(kernel.py_func, signature, cc=(9, 0))[0]
