"""A formula, written once in a linear notation and set as plain text, HTML or LaTeX.

`_x`, `^x`, `_{...}` and `^{...}` are subscripts and superscripts, and each `#` takes the next value. A value is a
number or a user's text, and is never read as notation.
"""

import html
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from sepset.core.names import printable

_SCRIPT = re.compile(r"(?P<sign>[_^])(?:\{(?P<several>[^}]*)\}|(?P<one>.))")
# The letters that Unicode has as subscripts and as superscripts.
_UNICODE_SCRIPTS = {
    "_": dict(zip("0123456789+-=()ijkmnpt", "₀₁₂₃₄₅₆₇₈₉₊₋₌₍₎ᵢⱼₖₘₙₚₜ", strict=True)),
    "^": dict(zip("0123456789+-()kmnT", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁽⁾ᵏᵐⁿᵀ", strict=True)),
}
_HTML_SCRIPTS = {"_": "sub", "^": "sup"}

_LATEX_SYMBOLS = {
    "α": r"\alpha",
    "β": r"\beta",
    "γ": r"\gamma",
    "δ": r"\delta",
    "ξ": r"\xi",
    "ψ": r"\psi",
    "Δ": r"\Delta",
    "≤": r"\leq",
    "≥": r"\geq",
    "π": r"\pi",
    "λ": r"\lambda",
    "μ": r"\mu",
    "σ": r"\sigma",
    "τ": r"\tau",
    "φ": r"\phi",
    "Λ": r"\Lambda",
    "Σ": r"\sum",
    "Π": r"\prod",
    "×": r"\times",
    "·": r"\cdot",
    "≈": r"\approx",
    "∝": r"\propto",
    "→": r"\rightarrow",
    "←": r"\leftarrow",
    "⊥": r"\perp",
    "≠": r"\neq",
    "…": r"\dots",
    "∂": r"\partial",
}
_TO_LATEX_TEXT = str.maketrans(
    {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "|": r"\textbar{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "`": r"\textasciigrave{}",
        **{mark: "\\" + mark for mark in "&%$#_{}"},
        "'": r"\textquotesingle{}",
        **{mark: mark + "{}" for mark in "-,"},  # Two in a row would be set as a dash, or a low quote.
        **{mark: "{" + mark + "}" for mark in "[]*"},  # After a row's \\, these would be read as its arguments.
        **{mark: rf"\ensuremath{{{command}}}" for mark, command in _LATEX_SYMBOLS.items()},
    }
)
_TO_LATEX_MATHS = str.maketrans({"|": r"\mid ", **{mark: f"{command} " for mark, command in _LATEX_SYMBOLS.items()}})
# A name's marks are set outside \text, in which the renderers of Markdown know none of LaTeX's commands.
_MARKS_IN_MATHS = {
    "\\": r"\backslash",
    "~": r"\sim",
    "^": r"\hat{}",
    "`": r"\grave{}",
    "'": r"\text{'}",  # Two in a row would be set as a double quote, and two hyphens as a dash.
    "-": r"\text{-}",
    **{mark: mark for mark in "|<>[]*"},
    **{mark: "\\" + mark for mark in "&%$#_{}"},
    **_LATEX_SYMBOLS,
}
_PIECE_OF_A_NAME = re.compile(f"[^{re.escape(''.join(_MARKS_IN_MATHS))}]+|.")
_FUNCTION_NAME = re.compile(r"[A-Za-z]{3,}")
_FRACTION = re.compile(r"(\d+)/(\d+)")
_SMALL_NUMBER = re.compile(r"\d[\d.]*e-\d+")
_EXPONENT = re.compile(r"e\+?(-?)0*(\d+)$")


def latex_text(text: str) -> str:
    """Text as LaTeX that prints just that text."""
    return text.translate(_TO_LATEX_TEXT)


def latex_number(text: str) -> str:
    """A printed number as LaTeX, for maths mode."""
    if "/" in text:
        return _FRACTION.sub(r"\\frac{\1}{\2}", text)
    return _EXPONENT.sub(r"\\cdot 10^{\1\2}", text).replace("inf", r"\infty")


class FormulaValue(NamedTuple):
    """What takes the place of one `#`."""

    text: str
    is_number: bool


@dataclass(frozen=True)
class Formula:
    """A line of notation, and a value for each `#` in it."""

    notation: str
    values: Sequence[FormulaValue] = ()

    def text(self) -> str:
        """The formula as plain text, with Unicode's small letters where it has them."""
        notation = _SCRIPT.sub(_unicode_script, self.notation)
        return _filled(notation, self._texts())

    def html(self) -> str:
        """The formula as HTML, with no script or style needed."""
        notation = _SCRIPT.sub(_html_script, html.escape(self.notation, quote=False))
        return _filled(notation, map(_html_value, self._texts()))

    def latex(self) -> str:
        """The formula as LaTeX, for maths mode. A comma and two spaces part one equation from the next."""
        notation = _FUNCTION_NAME.sub(r"\\operatorname{\g<0>}", self.notation)
        notation = notation.replace(",  ", r",\quad ").translate(_TO_LATEX_MATHS)
        values = map(_latex_value, self.values)
        # A power of ten is set as a product, of which only the first factor would seem to divide.
        return _filled(notation, map(_in_brackets, values, self._need_brackets("/e")))

    def _texts(self) -> Iterable[str]:
        return map(_in_brackets, (value.text for value in self.values), self._need_brackets("/"))

    def _need_brackets(self, compound_marks: str) -> Iterator[bool]:
        """For each value, whether it is a number of two parts in a division, or a negative one after an operator."""
        for value, (before, after) in zip(self.values, pairwise(self.notation.split("#")), strict=True):
            is_divided = before.endswith("/ ") or after.startswith(" /")
            follows_an_operator = before.endswith(("+ ", "- ", "× ", "/ "))
            is_compound = any(mark in value.text for mark in compound_marks)
            is_unclear = (is_compound and is_divided) or (value.text.startswith("-") and follows_an_operator)
            yield value.is_number and is_unclear


def _in_brackets(text: str, is_needed: bool) -> str:
    return f"({text})" if is_needed else text


def _filled(notation: str, values: Iterable[str]) -> str:
    """The notation with each `#` replaced by the next value."""
    first, *rest = notation.split("#")
    return first + "".join(value + following for value, following in zip(values, rest, strict=True))


def _unicode_script(match: re.Match[str]) -> str:
    sign = match["sign"]
    script = match["several"] or match["one"]
    small = _UNICODE_SCRIPTS[sign]
    if all(letter in small for letter in script):
        return "".join(small[letter] for letter in script)
    if len(script) == 1:
        return sign + script
    return f"{sign}({script})"


def _html_script(match: re.Match[str]) -> str:
    tag = _HTML_SCRIPTS[match["sign"]]
    script = match["several"] or match["one"]
    return f"<{tag}>{script}</{tag}>"


def _html_value(text: str) -> str:
    """A browser would break a line after the minus of an exponent, and leave 1.2e- to be read as 1.2."""
    return _SMALL_NUMBER.sub(r'<span style="white-space:nowrap">\g<0></span>', html.escape(printable(text)))


def _latex_value(value: FormulaValue) -> str:
    if value.is_number:
        return latex_number(value.text)
    return "".join(map(_latex_piece, _PIECE_OF_A_NAME.findall(value.text))) or r"\text{}"


def _latex_piece(piece: str) -> str:
    if piece in _MARKS_IN_MATHS:
        return f"{{{_MARKS_IN_MATHS[piece]}}}"
    return rf"\text{{{piece}}}"
