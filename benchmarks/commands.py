"""Every verb from the shell, on a tiny, a middling and a large input. Each time includes starting Python."""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from benchmarks.harness import duration, timed
from benchmarks.models import SIZES, families, generator


def run(word: str) -> None:
    """Run the commands of the family that a word names, or of all. They run in order, as one may use another's file."""
    for family, commands in families("commands", word):
        for size in SIZES:
            with tempfile.TemporaryDirectory() as folder:
                for arguments in commands(size, generator(family, size, "commands"), Path(folder)):
                    command = [sys.executable, "-m", "sepset", *arguments.split()]
                    call = partial(subprocess.run, command, cwd=folder, check=True, capture_output=True)
                    print(f"  {size}: sepset {arguments:72} {duration(timed(call, budget=0).seconds)}", flush=True)
