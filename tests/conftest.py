"""Fixtures for every test: the command, the examples, and the public data."""

import io
import json
import os
import sys
from importlib.machinery import SOURCE_SUFFIXES, FileFinder, SourceFileLoader
from pathlib import Path
from typing import NamedTuple

import pytest

ROOT = Path(__file__).parents[1]
DATA = Path(os.environ.get("SEPSET_DATA", ROOT.parent / "shared" / "data"))


class _HelperFinder(FileFinder):
    """Finds the helpers in this folder. Without PyTorch, Python's own finder would take the folder `torch` for it."""

    def find_spec(self, name, target=None):
        return None if name == "torch" else super().find_spec(name, target)


_TESTS = str(ROOT / "tests")
sys.path_importer_cache[_TESTS] = _HelperFinder(_TESTS, (SourceFileLoader, SOURCE_SUFFIXES))


@pytest.fixture(scope="session")
def public():
    """The path of a public data file. The test is skipped where that is absent."""

    def find(name):
        if not (DATA / name).exists():
            pytest.skip(f"the public data file {name} is absent; set SEPSET_DATA to its folder")
        return DATA / name

    return find


@pytest.fixture(scope="session")
def examples():
    """The folder of example models and data."""
    return ROOT / "examples"


class Outcome(NamedTuple):
    """How a run of the command ended, and what it printed."""

    status: int
    out: str
    err: str

    @property
    def json(self):
        """What a successful run printed, parsed."""
        assert self.status == 0, self.err
        return json.loads(self.out)

    def refused(self, *words):
        """Assert exit status 2 and one message that holds all the words."""
        messages = [line for line in self.err.splitlines() if line.startswith("sepset: ")]
        assert (self.status, len(messages)) == (2, 1), self.err
        assert all(word in messages[0] for word in words), messages[0]


def _words(part):
    if isinstance(part, str):
        return part.split()
    if isinstance(part, list):
        return [str(item) for item in part]
    return [str(part)]


@pytest.fixture
def sepset(capsys, monkeypatch, tmp_path):
    """Run the command in an empty folder. Text is split at spaces; a path or a list's items are kept whole."""
    from sepset.cli.main import run

    monkeypatch.chdir(tmp_path)

    def call(*parts, stdin=""):
        arguments = [word for part in parts for word in _words(part)]
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin.encode())))
        with pytest.raises(SystemExit) as end:
            run(arguments)
        return Outcome(end.value.code or 0, *capsys.readouterr())

    return call


@pytest.fixture
def saved(tmp_path):
    """A function that writes some text to a file, byte for byte, and returns its path."""

    def save(text, name="file.csv"):
        (tmp_path / name).write_bytes(text.encode())
        return tmp_path / name

    return save
