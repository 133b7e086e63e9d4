"""`python -m benchmarks [SUITE [WORD]]` runs all suites, one, or the rows of one whose names hold a word.

A suite is a module with `ROWS`: for each row's name, a function that measures it and returns the text to print. One
whose rows are drawn from a seed has a function `run` instead; see `models/`.
"""

import os
import platform
import subprocess
import sys
from importlib import import_module

SUITES = (
    "everyday",
    "calls",
    "commands",
    "cliffs",
    "hmm",
    "analysis",
    "walk",
    "bayesnet",
    "learning",
    "crf",
    "mrf",
    "cluster",
    "gpu",
    "explorer",
    "startup",
    "growth",
)
# Settings that hold BLAS to an older processor, or Python from keeping bytecode, are dropped for both sides.
_DROPPED_SETTINGS = ("OPENBLAS_", "PYTHONDONTWRITEBYTECODE")
_IN_OWN_PROCESS = "SEPSET_BENCHMARK"  # This is set in the process that runs one suite.


def _run_here(suite: str, word: str) -> None:
    from benchmarks.harness import run_rows

    module = import_module(f"benchmarks.{suite}")
    if hasattr(module, "ROWS"):
        run_rows(module.ROWS, word)
    else:
        module.run(word)


def _run_in_own_process(suite: str, word: str) -> None:
    """Each suite has a process, so that one peer's idle threads cannot slow the next."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith(_DROPPED_SETTINGS)}
    environment[_IN_OWN_PROCESS] = "1"
    print(f"\n{suite}", flush=True)
    subprocess.run([sys.executable, "-m", "benchmarks", suite, word], env=environment, check=True)


def main(suite: str | None = None, word: str = "") -> None:
    """Run every suite, or the rows of one whose names hold `word`."""
    if suite is None:
        print(f"{platform.platform(terse=True)}, {platform.machine()}, {os.cpu_count()} cores")
        for name in SUITES:
            _run_in_own_process(name, word)
    elif suite not in SUITES:
        sys.exit(f"the suites are {', '.join(SUITES)}")
    elif os.environ.get(_IN_OWN_PROCESS):
        _run_here(suite, word)
    else:
        _run_in_own_process(suite, word)


if __name__ == "__main__":  # Dask's workers import this module.
    main(*sys.argv[1:3])
