"""`python -m benchmarks [SUITE [WORD]]` runs all suites, one, or the rows of one whose names hold a word."""

import os
import platform
import subprocess
import sys
from importlib import import_module

SUITES = (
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
_DROPPED = ("OPENBLAS_", "PYTHONDONTWRITEBYTECODE")


def main(suite: str | None = None, word: str = "") -> None:
    if suite is None:
        print(f"{platform.platform(terse=True)}, {platform.machine()}, {os.cpu_count()} cores")
    if suite is not None and suite not in SUITES:
        sys.exit(f"the suites are {', '.join(SUITES)}")
    if suite is not None and os.environ.get("SEPSET_BENCHMARK"):
        from benchmarks.harness import run_rows

        run_rows(import_module(f"benchmarks.{suite}").ROWS, word)
        return
    # A process for each suite, so that one peer's idle threads cannot slow the next.
    settings = {name: value for name, value in os.environ.items() if not name.startswith(_DROPPED)}
    for name in SUITES if suite is None else [suite]:
        print(f"\n{name}", flush=True)
        command = [sys.executable, "-m", "benchmarks", name, word]
        subprocess.run(command, env=settings | {"SEPSET_BENCHMARK": "1"}, check=True)


if __name__ == "__main__":  # Dask's workers import this module.
    main(*sys.argv[1:3])
