"""Timing, peak memory, and printing a row."""

import os
import subprocess
import sys
import textwrap
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

DATA = Path(os.environ.get("SEPSET_DATA", Path(__file__).parents[2] / "shared" / "data"))
ALONE = bool(os.environ.get("SEPSET_NO_PEERS"))  # for tuning: time only our side


class Skipped(Exception):
    """A row lacks its public data file, or its hardware."""


class Timing(NamedTuple):
    seconds: float  # the least over the repeats
    first: float  # of the first call, which compiles or loads compiled code
    answer: Any


def data_file(name: str) -> Path:
    if not (DATA / name).exists():
        raise Skipped(f"{name} is not in the data folder")
    return DATA / name


def timed(call: Callable[[], Any], budget: float = 1.5, least: int = 2) -> Timing:
    """Call at least `least` times, and until `budget` seconds have passed after the first."""
    times: list[float] = []
    while len(times) < least or (sum(times[1:]) < budget and times[0] < 10 * budget):
        start = time.perf_counter()
        answer = call()
        times.append(time.perf_counter() - start)
    return Timing(min(times), times[0], answer)


def duration(seconds: float) -> str:
    scale, unit = (1, "s") if seconds >= 1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "us")
    return f"{seconds * scale:.3g} {unit}"


def compared(ours: Timing, peers: Mapping[str, Timing], per: int = 1) -> str:
    """Our time, each peer's, and the ratio to the fastest; all divided by `per`."""
    ratio = min(peer.seconds for peer in peers.values()) / ours.seconds
    others = ", ".join(f"{name} {duration(peer.seconds / per)}" for name, peer in peers.items())
    return f"{ratio:6.1f}x  sepset {duration(ours.seconds / per)} (first call {duration(ours.first)}); {others}"


def peak_memory() -> float:
    """Of this process, in MB. The kernel's own mark starts anew with a program; getrusage's is inherited."""
    return int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) * 1024 / 1e6


def in_fresh_process(code: str) -> tuple[float, str]:
    """The peak resident memory of `code` in MB, with Python and all imports, and what it printed."""
    report = "\nfrom benchmarks.harness import peak_memory\nprint(peak_memory())"
    script = "import time\nimport numpy as np\nimport sepset as ss\n" + textwrap.dedent(code) + report
    *printed, peak = subprocess.check_output([sys.executable, "-c", script], text=True).strip().split("\n")
    return float(peak), "\n".join(printed)


def run_rows(rows: Mapping[str, Callable[[], str]], word: str) -> None:
    width = max(map(len, rows))
    for name, row in rows.items():
        if word in name:
            try:
                result = row()
            except Skipped as reason:
                result = f"skipped: {reason}"
            print(f"  {name:{width}}  {result}", flush=True)
