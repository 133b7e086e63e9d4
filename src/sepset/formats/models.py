"""`load` and `save`: a model to and from the format that its file's extension names.

There are three sorts of file. Our own, JSON or TOML, hold any kind of model; see `stored/document.py`. The formats of
other programs are listed in `sepset.kinds`, with the kinds that each can hold. And a spreadsheet's matrix is read as
a Markov chain. A model that CRFsuite trained has no usual extension, and is known by its first bytes.
"""

from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from sepset import kinds
from sepset.core.errors import InputError
from sepset.core.names import listed
from sepset.formats import files, foreign
from sepset.formats.files import FilePath
from sepset.formats.stored import document
from sepset.kinds import FileFormat

if TYPE_CHECKING:
    from sepset.models.bayesnet.model import BayesNet
    from sepset.models.mrf.model import MRF

_NATIVE_EXTENSIONS = (".json", ".toml")
_DIAGRAM_EXPORTER = "sepset.formats.networks.diagram_export:export"
_CRFSUITE_EXTENSION = ".crfsuite"  # the usual one
_CRFSUITE_READER = "sepset.formats.text.crfsuite_model:read"
DRAWINGS = (".dot", ".gv")  # Graphviz's, which hold a graph alone
MATRICES = (".csv", ".tsv", ".txt", ".xlsx", ".xls")


def _foreign_format(extension: str) -> FileFormat | None:
    for file_format in kinds.FILE_FORMATS:
        if extension in file_format.extensions:
            return file_format
    return None


_module_named = cache(kinds.resolve)


def check_extension(path: FilePath, kind: str | None = None) -> str:
    """The extension of a file that can hold a model of this kind, or of some kind. A standard stream carries JSON."""
    if str(path) == "-":
        return ".json"
    file_formats = kinds.FILE_FORMATS if kind is None else kinds.named(kind).file_formats
    choices = [*_NATIVE_EXTENSIONS, *(extension for each in file_formats for extension in each.extensions)]
    if kind is None or kinds.named(kind).outline is not None:
        choices += DRAWINGS
    extension = files.extension(path)
    if extension not in choices:
        message = f"the name of this model's file must end in one of {', '.join(choices)}; .gz may follow"
        if _foreign_format(extension):
            message = f"a {extension} file cannot hold a model of the kind {kind!r}, so {message}"
        raise InputError(f"{path}: {message}")
    return extension


def load(path: FilePath, *, orientation: str | None = None, encoding: str | None = None) -> Any:
    """The model in a file. Loading runs no code.

    A spreadsheet's matrix is a Markov chain, in continuous time if its diagonal is negative. `orientation="columns"`
    says that its columns are the "from" states. `encoding` names the text encoding, where it cannot be told.

    A model file of CRFsuite's may have any name.
    """
    extension = files.extension(path)
    file_format = _foreign_format(extension)
    if file_format is not None or extension in _NATIVE_EXTENSIONS:
        return _read(path, file_format, extension, orientation, encoding)
    is_stream = files.is_standard_stream(path)
    if not is_stream and foreign.is_crfsuite_model(files.head(path)):
        return _read(path, None, extension, orientation, encoding)
    if extension in DRAWINGS:
        raise InputError(f"{path}: a DOT file holds a graph and no probabilities, so no model can be read from it")
    if extension in MATRICES:
        from sepset.formats.matrix import read_chain
        from sepset.formats.tables.reader import Reading

        return read_chain(path, orientation, Reading(encoding))

    with files.about(path):
        files.refuse_foreign(path)
        if extension == _CRFSUITE_EXTENSION and files.read_bytes(path):
            raise InputError("this is no CRFsuite model, or its first bytes are damaged or cut short")
        if not is_stream and not Path(path).exists():
            files.read_bytes(path)  # Any name may be a CRFsuite model's, so what is wrong is that there is no file.
    return _read(path, None, check_extension(path), orientation, encoding)


def _read(
    path: FilePath, file_format: FileFormat | None, extension: str, orientation: str | None, encoding: str | None
) -> Any:
    """The model in a file that is no matrix."""
    with files.about(path):
        if orientation is not None:
            raise InputError("an orientation is for a matrix from a spreadsheet; a model file has its own key for it")
        data = files.read_bytes(path)
        if foreign.is_crfsuite_model(data):
            return kinds.resolve(_CRFSUITE_READER)(data, encoding)
        if file_format is None:
            return document.parse(files.decode_text(data, encoding), toml=extension == ".toml")
        return _module_named(file_format.module).read(data, encoding)


def save(model: object, path: FilePath, *, rename: bool = False) -> list[str]:
    """Write a model, whole or not at all. It loads back bit for bit, unless it is .dot, which has the graph alone.

    A name that another program's format cannot hold is an error, unless `rename` allows a new one. Each such change
    is returned, in words, with whatever else that format cannot hold.
    """
    kind = kinds.find(model)
    if kind is None or kind.schema is None:
        raise InputError(f"save takes a model and then a path, and a {type(model).__name__} is not a model")

    extension = check_extension(path, kind.name)
    try:
        content, changes = _rendered(model, kind, extension, rename=rename)
    except UnicodeEncodeError as error:
        raise InputError(
            f"the model has {error.object[error.start]!r} in a name or a word. That is half of a character, as text "
            "that was cut or decoded wrongly has, and no file can hold it; mend the data"
        ) from None
    with files.writing(path) as stream:
        stream.write(content)
    return changes


def _rendered(model: object, kind: kinds.Kind, extension: str, *, rename: bool) -> tuple[bytes, list[str]]:
    """A model's file, and in words what had to be changed or left out."""
    changes: list[str] = []
    file_format = _foreign_format(extension)
    if extension in DRAWINGS:
        from sepset.formats.networks import dot
        from sepset.models.outline import outline_of

        content = dot.write(outline_of(model)).encode()
        changes = ["DOT holds the graph alone, and cannot be loaded again; .json keeps the whole model"]
    elif file_format is None:
        content = document.render(model, toml=extension == ".toml")
    elif kind.exporter is not None:
        content, changes = kinds.resolve(kind.exporter)(model, rename=rename)
    elif kind.can(kinds.Ability.DECIDES):
        content, changes = kinds.resolve(_DIAGRAM_EXPORTER)(model, _module_named(file_format.module), rename=rename)
    else:
        content, changes = _export(cast("BayesNet | MRF", model), file_format, rename=rename)
    return content, changes


def _export(model: "BayesNet | MRF", file_format: FileFormat, *, rename: bool) -> tuple[bytes, list[str]]:
    """A model in another program's format, and in words what had to be changed or left out."""
    from sepset.formats.networks.naming import conform, lost_noisy_nodes

    module = _module_named(file_format.module)
    model.require_tables(module.NAME, "save it as .json or .toml")
    expanded = lost_noisy_nodes(getattr(model, "cpts", {}).values(), module)
    conforming, renamings = conform(model, module.NAME, module.VARIABLES, module.STATES, rename=rename)
    return module.write(conforming).encode(), renamings + expanded + _losses(model, module.NAME)


def _losses(model: "BayesNet | MRF", format_name: str) -> list[str]:
    """What another program's format cannot hold of a learned model."""
    from sepset.formats.networks.naming import lost_bins
    from sepset.models.bayesnet.learning.recipe import CLASSIFIERS

    losses = lost_bins(model.variables)
    learned = getattr(model, "learned", None)
    if learned is not None and learned.doubtful_cause(model.variables.names):
        if learned.recipe.method in CLASSIFIERS:
            doubt = "the arrows of this classifier are not causes"
        else:
            edges = [f"{first} -- {second}" for first, second in learned.undirected]
            doubt = f"the direction of these edges is unknown: {listed(edges)}"
        losses.append(
            f"{format_name} cannot record that {doubt}. That is lost, so an intervention (do) on the saved network "
            "will not be refused, and may be wrong; .json keeps it"
        )
    return losses
