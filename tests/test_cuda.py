"""Numba chooses its simulator when it is first imported, so these run in processes of their own."""

import os
import subprocess
import sys
from pathlib import Path

from numba import cuda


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
