"""`python -m sepset`."""

from sepset.cli.main import run

run()
