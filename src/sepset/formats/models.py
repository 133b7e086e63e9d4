"""`load` and `save`: a model to and from the format that its file's extension names."""

from typing import Any

from sepset.core.errors import InputError
from sepset.formats import files
from sepset.formats.files import FilePath
from sepset.formats.stored import document

EXTENSIONS = (".json", ".toml")


def check_extension(path: FilePath) -> str:
    """The extension of a model file. A standard stream carries JSON."""
    found = ".json" if str(path) == "-" else files.extension(path)
    if found not in EXTENSIONS:
        raise InputError(f"{path}: a model file's name must end in {' or '.join(EXTENSIONS)}, with .gz if gzipped")
    return found


def load(path: FilePath, *, encoding: str | None = None) -> Any:
    """The model in a file. Loading runs no code."""
    found = check_extension(path)
    with files.about(path):
        return document.parse(files.read_text(path, encoding), found == ".toml")


def save(model: Any, path: FilePath) -> None:
    """Write a model, whole or not at all. It loads back bit for bit."""
    if getattr(model, "kind", None) not in document.KINDS or not hasattr(model, "report"):
        raise InputError(f"save takes a model and then a path, and a {type(model).__name__} is not a model")
    data = document.render(model, check_extension(path) == ".toml")
    with files.writing(path) as stream:
        stream.write(data)
