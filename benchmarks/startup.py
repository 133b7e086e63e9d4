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
_SMALL_JOBS = [
    "--help",
    "fit hmm nile.csv",
    "show shop.toml",
    "rank four-pages.txt",
    "query season.toml -e Flu=yes",
    "fit bayesnet cases.csv",
    "fit tagger tagged.txt",
    "fit segmenter segmented.txt",
    "decode tagger.crfsuite features.txt",
    "sensitivity pump.toml Bearing=worn -e Noise=loud",
    "solve pump-repair.toml",
    "query clinic.toml -e pressure=150",
    "effect clinic.toml smokes pressure",
    "fit bayesnet people.csv --numeric gaussian",
    "fit dynamic days.csv --by sequence --order step",
    "forecast level.json nile.csv --steps 5",
    "forecast illness.toml --at 1,5,10",
    "fit chain visits.csv --continuous --by subject --order time -c state",
    "fit hmm visits.csv --continuous --by subject --order time -c state",
    "fit hmm nile.csv --durations poisson",
    "decode stays.json nile.csv",
]
# What makes each file that is not among the examples.
_MAKERS = {
    "cases.csv": "sample season.toml -n 500 --seed 0",
    "people.csv": "sample clinic.toml -n 200 --seed 0",
    "days.csv": "sample umbrella.toml --steps 20 --sequences 5 --seed 0",
    "visits.csv": "sample illness.toml --at 0:5 --sequences 30 --seed 0",
    "level.json": "fit dynamic nile.csv -c volume --numeric gaussian",
    "stays.json": "fit hmm nile.csv --durations poisson",
}
_MOMENTS = (0.4, 1, 2, 4, 7, 15)  # seconds into a long fit: while it imports, reads, compiles and iterates


def _run(line: str, **settings: str) -> None:
    subprocess.run([*_COMMAND, *line.split()], env=os.environ | settings, cwd=EXAMPLES, check=True, capture_output=True)


def command(line: str) -> str:
    """The time of one command. Its cache of compiled code starts empty."""
    with tempfile.TemporaryDirectory() as folder:
        for name in _MAKERS.keys() & line.split():
            _run(f"{_MAKERS[name]} -o {folder}/{name}")
            line = line.replace(name, f"{folder}/{name}")
        job = partial(_run, line, NUMBA_CACHE_DIR=folder)
        timing = timed(job, least=4)
    return f"{duration(timing.seconds)}; the first time ever, {duration(timing.first)}"


def _seconds_to_end(data: str, cache: str, moment: float) -> float:
    """How long a fit takes to end, when Ctrl-C is pressed `moment` seconds into it."""
    process = subprocess.Popen(
        [*_COMMAND, "fit", "hmm", data, "-c", "value", "--states", "30"],
        env=os.environ | {"NUMBA_CACHE_DIR": cache},
        stderr=subprocess.DEVNULL,
        preexec_fn=partial(signal.signal, signal.SIGINT, signal.SIG_DFL),  # A background job would ignore it.
    )
    time.sleep(moment)
    start = time.perf_counter()
    process.send_signal(signal.SIGINT)
    status = process.wait()
    assert status in (-signal.SIGINT, 128 + signal.SIGINT)
    return time.perf_counter() - start


def interrupted() -> str:
    """The longest wait after Ctrl-C, in a long fit that starts with nothing compiled."""
    with tempfile.TemporaryDirectory() as folder:
        data = f"{folder}/long.csv"
        _run(f"sample boxes.toml -n 3000000 --seed 0 -o {data}")
        waits = [_seconds_to_end(data, folder, moment) for moment in _MOMENTS]
    return f"ends within {duration(max(waits))}, at the worst of {len(waits)} moments"


ROWS: dict[str, Callable[[], str]] = {f"sepset {line}": partial(command, line) for line in _SMALL_JOBS}
ROWS["Ctrl-C"] = interrupted
