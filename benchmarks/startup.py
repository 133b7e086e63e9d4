"""How long the command takes on a small job, with and without compiled code on disk; and to heed Ctrl-C."""

import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from benchmarks.harness import duration, timed

EXAMPLES = Path(__file__).parents[1] / "examples"
_COMMAND = [sys.executable, "-m", "sepset"]


def _run(line: str, **settings: str) -> None:
    subprocess.run([*_COMMAND, *line.split()], env=os.environ | settings, cwd=EXAMPLES, check=True, capture_output=True)


def command(line: str) -> str:
    with tempfile.TemporaryDirectory() as empty:
        _run(f"sample season.toml -n 500 --seed 0 -o {empty}/cases.csv")
        timing = timed(partial(_run, line.replace("cases.csv", f"{empty}/cases.csv"), NUMBA_CACHE_DIR=empty), least=4)
    return f"{duration(timing.seconds)}; the first time ever, {duration(timing.first)}"


def interrupted() -> str:
    """A long fit with nothing compiled, stopped while it imports, reads, compiles and iterates."""
    waits = []
    with tempfile.TemporaryDirectory() as empty:
        _run(f"sample boxes.toml -n 3000000 --seed 0 -o {empty}/long.csv")
        for moment in (0.4, 1, 2, 4, 7, 15):
            process = subprocess.Popen(
                [*_COMMAND, "fit", "hmm", f"{empty}/long.csv", "-c", "value", "--states", "30"],
                env=os.environ | {"NUMBA_CACHE_DIR": empty},
                stderr=subprocess.DEVNULL,
                preexec_fn=partial(signal.signal, signal.SIGINT, signal.SIG_DFL),
            )
            time.sleep(moment)
            start = time.perf_counter()
            process.send_signal(signal.SIGINT)
            assert process.wait() in (-signal.SIGINT, 130)
            waits.append(time.perf_counter() - start)
    return f"ends within {duration(max(waits))}, at the worst of {len(waits)} moments"


_LINES = ["--help", "fit hmm nile.csv", "show shop.toml", "rank four-pages.txt", "query season.toml -e Flu=yes"]
_LINES += ["fit bayesnet cases.csv", "fit tagger tagged.txt"]
ROWS: dict[str, Callable[[], str]] = {f"sepset {line}": partial(command, line) for line in _LINES}
ROWS["Ctrl-C"] = interrupted
