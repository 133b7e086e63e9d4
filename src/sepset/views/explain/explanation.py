"""`explain` and its result."""

from importlib import import_module
from typing import Any

from sepset.core import names
from sepset.core.errors import InputError
from sepset.formats import files
from sepset.views import typeset
from sepset.views.document import Document

FORMATS = {".txt": "text", ".md": "markdown", ".tex": "latex", ".html": "html"}
_MODULES = {"hmm": "hmm", "chain": "chain", "pagerank": "pagerank", "bayesnet": "bayesnet", "mrf": "mrf"}
_MODULES |= dict.fromkeys(("crf", "tagger", "segmenter"), "crf")


def format_of(path: files.FilePath) -> str:
    if (found := FORMATS.get(files.extension(path))) is None:
        raise InputError(f"{path}: an explanation's name must end in one of {', '.join(FORMATS)}")
    return found


class Explanation(Document):
    """It prints as text, and shows in a notebook."""

    def __repr__(self) -> str:
        return self.text()

    def _repr_html_(self) -> str:
        return self.html()

    def markdown(self) -> str:
        return typeset.markdown(self)

    def latex(self) -> str:
        """A whole document."""
        return typeset.latex(self)

    def render(self, form: str) -> str:
        """As "text", "markdown", "latex" or a page of "html"."""
        ways = {
            "text": lambda _: self.text() + "\n",
            "markdown": typeset.markdown,
            "latex": typeset.latex,
            "html": typeset.page,
        }
        return str(ways[names.choose(form, list(ways), "format")](self))

    def save(self, path: files.FilePath) -> None:
        """By extension: .txt, .md, .tex or .html."""
        text = self.render(format_of(path))
        with files.writing(path) as stream:
            stream.write(text.encode())


def explain(model: Any, data: Any = None, **options: Any) -> Explanation:
    """How a model's answers come about, to six significant digits.

    `data` is a sequence for an HMM or a CRF, a sentence for a tagger or a segmenter, a path for a chain, and evidence
    for a network or a field. The options are, for a chain, `steps` and `start`; for a `LinkGraph`, `damping` and
    `personalization`; and for a network or a field, `variable`, and `between` with `given`.
    """
    import inspect

    kind = "pagerank" if hasattr(model, "link_matrix") else getattr(model, "kind", None)
    if kind not in _MODULES or not (kind == "pagerank" or hasattr(model, "report") or hasattr(model, "labels")):
        raise InputError(
            "explain takes an HMM, a chain, a link graph, a network, a field, a CRF or a tagger, not a "
            f"{type(model).__name__}"
        )
    blocks = import_module(f"{__package__}.{_MODULES[kind]}").explain
    known = list(inspect.signature(blocks).parameters)[2:]
    if strays := [name for name in options if name not in known]:
        raise InputError(f"explaining a {kind} takes no {strays[0]!r}; its options are {names.listed(known) or 'none'}")
    return Explanation().extend(blocks(model, data, **options))
