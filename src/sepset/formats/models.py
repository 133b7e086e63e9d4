"""`load` and `save`: a model to and from the format that its file's extension names."""

from typing import Any

from sepset.core.errors import InputError
from sepset.formats import files
from sepset.formats.files import FilePath
from sepset.formats.stored import document

EXTENSIONS = (".json", ".toml")
_MATRICES = (".csv", ".tsv", ".txt", ".xlsx", ".xls")


def check_extension(path: FilePath) -> str:
    """The extension of a model file. A standard stream carries JSON."""
    found = ".json" if str(path) == "-" else files.extension(path)
    if found not in EXTENSIONS:
        raise InputError(f"{path}: a model file's name must end in {' or '.join(EXTENSIONS)}, with .gz if gzipped")
    return found


def load(path: FilePath, *, orientation: str | None = None, encoding: str | None = None) -> Any:
    """The model in a file. Loading runs no code.

    A spreadsheet's matrix is a Markov chain; `orientation="columns"` says that its columns are the "from" states.
    """
    if files.extension(path) in _MATRICES:
        from sepset.formats.matrix import read_matrix
        from sepset.formats.tables.reader import Reading
        from sepset.models.chain.model import MarkovChain

        with files.about(path):
            return MarkovChain(*read_matrix(path, Reading(encoding)), orientation=orientation or "rows")
    found = check_extension(path)
    with files.about(path):
        if orientation is not None:
            raise InputError("an orientation is for a matrix from a spreadsheet; a model file has its own key for it")
        return document.parse(files.read_text(path, encoding), found == ".toml")


def save(model: Any, path: FilePath) -> None:
    """Write a model, whole or not at all. It loads back bit for bit."""
    if getattr(model, "kind", None) not in document.KINDS or not hasattr(model, "report"):
        raise InputError(f"save takes a model and then a path, and a {type(model).__name__} is not a model")
    data = document.render(model, check_extension(path) == ".toml")
    with files.writing(path) as stream:
        stream.write(data)
