"""`load` and `save`: a model to and from the format that its file's extension names."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from sepset.core.errors import InputError
from sepset.core.names import listed
from sepset.formats import files
from sepset.formats.files import FilePath
from sepset.formats.stored import document

if TYPE_CHECKING:
    from sepset.models.bayesnet.model import BayesNet
    from sepset.models.mrf.model import MRF

_OWN = (".json", ".toml")
_NETWORKS = {
    ".bif": "bif",
    ".xmlbif": "xmlbif",
    ".bifxml": "xmlbif",
    ".xml": "xmlbif",
    ".net": "hugin",
    ".xdsl": "xdsl",
    ".uai": "uai",
}
MATRICES = (".csv", ".tsv", ".txt", ".xlsx", ".xls")


def check_extension(path: FilePath, kind: str = "bayesnet") -> str:
    """The extension of a file that can hold a model of this kind. A standard stream carries JSON."""
    found = ".json" if str(path) == "-" else files.extension(path)
    choices = (*_OWN, *{"bayesnet": tuple(_NETWORKS), "mrf": (".uai",)}.get(kind, ()))
    if found not in choices:
        raise InputError(
            f"{path}: the name of this model's file must end in one of {', '.join(choices)}; .gz may follow"
        )
    return found


def _network_format(extension: str) -> Any:
    return import_module(f"sepset.formats.networks.{_NETWORKS[extension]}")


def load(path: FilePath, *, orientation: str | None = None, encoding: str | None = None) -> Any:
    """The model in a file. Loading runs no code.

    A spreadsheet's matrix is a Markov chain; `orientation="columns"` says that its columns are the "from" states.
    """
    if files.extension(path) in MATRICES:
        from sepset.formats.matrix import read_chain
        from sepset.formats.tables.reader import Reading

        return read_chain(path, orientation, Reading(encoding))
    found = check_extension(path)
    with files.about(path):
        if orientation is not None:
            raise InputError("an orientation is for a matrix from a spreadsheet; a model file has its own key for it")
        if found in _NETWORKS:
            return _network_format(found).read(files.read_bytes(path), encoding)
        return document.parse(files.read_text(path, encoding), found == ".toml")


def save(model: Any, path: FilePath, *, rename: bool = False) -> list[str]:
    """Write a model, whole or not at all. It loads back bit for bit.

    A name that another program's format cannot hold is an error, unless `rename` allows a new one. Each such change
    is returned, in words, with whatever else that format cannot hold.
    """
    if getattr(model, "kind", None) not in document.KINDS or not hasattr(model, "report"):
        raise InputError(f"save takes a model and then a path, and a {type(model).__name__} is not a model")
    changes: list[str] = []
    if (found := check_extension(path, model.kind)) in _NETWORKS:
        from sepset.formats.networks.naming import conform

        form = _network_format(found)
        losses = _losses(model, form.NAME)
        model, changes = conform(model, form.NAME, form.VARIABLES, form.STATES, rename)
        data = form.write(model).encode()
        changes += losses
    else:
        data = document.render(model, found == ".toml")
    with files.writing(path) as stream:
        stream.write(data)
    return changes


def _losses(model: "BayesNet | MRF", format_name: str) -> list[str]:
    """What another program's format cannot hold of a learned model."""
    from sepset.models.bayesnet.learning.recipe import CLASSIFIERS

    losses = [
        f"the bins of {name!r} are kept as names only, and no longer take numbers" for name in model.variables.bins
    ]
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
