"""How long the command takes on a small job, with and without compiled code on disk."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

from benchmarks.harness import duration, timed

EXAMPLES = Path(__file__).parents[1] / "examples"


def _run(*arguments: str, **settings: str) -> None:
    command = [sys.executable, "-m", "sepset", *arguments]
    subprocess.run(command, env=os.environ | settings, cwd=EXAMPLES, check=True, capture_output=True)


def command(*arguments: str) -> str:
    with tempfile.TemporaryDirectory() as empty:
        timing = timed(partial(_run, *arguments, NUMBA_CACHE_DIR=empty), least=4)
    return f"{duration(timing.seconds)}; the first time ever, {duration(timing.first)}"


ROWS: dict[str, Callable[[], str]] = {
    f"sepset {line}": partial(command, *line.split()) for line in ["--help", "fit hmm nile.csv"]
}
