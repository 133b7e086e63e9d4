"""`explain` and its result. The working itself comes from the function that a model's entry in `sepset.kinds` names."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias

from numpy.typing import ArrayLike

from sepset import kinds
from sepset.core import names
from sepset.core.errors import InputError
from sepset.core.names import Name
from sepset.formats import files
from sepset.views import typeset
from sepset.views.document import Document

FORMATS = {".txt": "text", ".md": "markdown", ".tex": "latex", ".html": "html"}

_Names: TypeAlias = Name | Iterable[Name]
_Weights: TypeAlias = _Names | Mapping[Any, float] | ArrayLike


def format_of(path: files.FilePath) -> str:
    """The format that the extension of an explanation's file names."""
    extension = files.extension(path)
    if extension not in FORMATS:
        raise InputError(f"{path}: an explanation's name must end in one of {', '.join(FORMATS)}")
    return FORMATS[extension]


@dataclass(repr=False)
class Explanation(Document):
    """The working of a model's answers. It prints as text, and shows in a notebook."""

    subject: str = ""  # what is explained, such as the name of the model's file, for the title of a web page

    def __repr__(self) -> str:
        return self.text()

    def _repr_html_(self) -> str:
        return self.html()

    def markdown(self) -> str:
        """The working as Markdown, with its formulas in `math` blocks."""
        return typeset.markdown(self)

    def latex(self) -> str:
        """The working as a whole LaTeX document."""
        return typeset.latex(self)

    def render(self, form: str) -> str:
        """The working as "text", "markdown", "latex" or a page of "html"."""
        typesetters: dict[str, Callable[[Document], str]] = {
            "text": typeset.plain_text,
            "markdown": typeset.markdown,
            "latex": typeset.latex,
            "html": partial(typeset.page, subject=self.subject),
        }
        names.choose(form, list(typesetters), "format")
        return typesetters[form](self)

    def save(self, path: files.FilePath) -> None:
        """Write the working in the format that the extension names: .txt, .md, .tex or .html."""
        text = self.render(format_of(path))
        with files.writing(path) as stream:
            stream.write(text.encode())


def explain(
    model: object,
    data: object = None,
    *,
    path: Iterable[Name] | None = None,
    fractions: bool = False,
    unknown: str | None = None,
    steps: int | None = None,
    at: ArrayLike | None = None,
    start: _Weights | None = None,
    damping: float | None = None,
    personalization: _Weights | None = None,
    variable: Name | None = None,
    between: Iterable[_Names] | None = None,
    given: _Names | None = None,
    order: Iterable[Name] | None = None,
) -> Explanation:
    """How a model's answers come about, to six significant digits or in fractions.

    Each option is for some kinds of model only, and the others refuse it.

    Args:
        model: Any model, or a link graph.
        data: A sequence for an HMM, a classifier or a CRF, a sentence for a tagger or a segmenter, a path for a
            chain, a table for a dynamic network, and evidence for a network, a field or a diagram.
        path: For an HMM, a CRF, a tagger or a segmenter, a state or a label for each step. Its factors or its scores
            are shown, and its probability.
        fractions: Work in exact fractions. A model whose parameters are not simple fractions is refused.
        unknown: For an HMM, "missing" takes a symbol that the model does not know as a blank.
        steps: For a chain, the power of the transition matrix to show; 10 by default.
        at: For a chain in continuous time, the times whose transition matrices to show; 1 by default.
        start: For a chain, the first state or its distribution.
        damping: For a link graph, the chance of following a link.
        personalization: For a link graph, where the jumps land.
        variable: For a network or a field, the variable whose posterior is worked out.
        between: For a network or a field, two variables or lists of them, to show the paths between.
        given: What is known on those paths; by default, the evidence.
        order: For an influence diagram, its decisions, earliest first, if no path orders them.
    """
    kind = kinds.find(model, relatives=True)
    if kind is None or kind.explanation is None:
        raise InputError(f"explain takes a model, such as an HMM, a chain or a network, not a {type(model).__name__}")
    every_option = {
        "path": path,
        "fractions": fractions or None,
        "unknown": unknown,
        "steps": steps,
        "at": at,
        "start": start,
        "damping": damping,
        "personalization": personalization,
        "variable": variable,
        "between": between,
        "given": given,
        "order": order,
    }
    options = {name: value for name, value in every_option.items() if value is not None}

    working = kinds.resolve(kind.explanation)
    _model, _data, *accepted = inspect.signature(working).parameters
    for name in options:
        if name not in accepted:
            choices = names.listed(accepted) or "none"
            raise InputError(f"explaining this {kind.name} takes no {name!r}; its options are {choices}")
    return Explanation().extend(working(model, data, **options))
