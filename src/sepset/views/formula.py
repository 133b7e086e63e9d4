"""A formula, written once in a linear notation and set as plain text, HTML or LaTeX.

`_x`, `^x`, `_{...}` and `^{...}` are subscripts and superscripts, and each `#` takes the next value. A value is a
number or a user's text, and is never read as notation.
"""

import html
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from sepset.core.names import printable

_SCRIPT = re.compile(r"([_^])(?:\{([^}]*)\}|(.))")
_SMALL = {
    "_": dict(zip("0123456789+-=()ijkmnpt", "₀₁₂₃₄₅₆₇₈₉₊₋₌₍₎ᵢⱼₖₘₙₚₜ", strict=True)),
    "^": dict(zip("0123456789+-()kmnT", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁽⁾ᵏᵐⁿᵀ", strict=True)),
}
_GREEK = "alpha beta gamma delta xi psi pi lambda mu sigma tau phi Lambda sum prod"
_SIGNS = "times cdot approx propto rightarrow leftarrow perp neq dots partial"
_SYMBOLS = dict(zip("αβγδξψπλμστφΛΣΠ×·≈∝→←⊥≠…∂", f"{_GREEK} {_SIGNS}".split(), strict=True))
_SPECIAL = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
_SPECIAL |= {"<": r"\textless{}", ">": r"\textgreater{}", "`": r"\textasciigrave{}", "-": "-{}", "'": "'{}"}
_SPECIAL |= {mark: "\\" + mark for mark in "&%$#_{}"} | {mark: f"{{{mark}}}" for mark in "[]*"}
_AS_TEXT = str.maketrans(_SPECIAL | {mark: rf"\ensuremath{{\{name}}}" for mark, name in _SYMBOLS.items()})
_AS_MATHS = str.maketrans({mark: f"\\{name} " for mark, name in _SYMBOLS.items()} | {"|": r"\mid "})


def latex_text(text: str) -> str:
    return text.translate(_AS_TEXT)


@dataclass(frozen=True)
class Formula:
    notation: str
    values: Sequence[tuple[str, bool]] = ()  # each as text, and whether it is a number

    def _filled(self, notation: str, spell: Callable[[str, bool], str]) -> str:
        first, *rest = notation.split("#")
        return first + "".join(spell(*value) + part for value, part in zip(self.values, rest, strict=True))

    def text(self) -> str:
        def small(match: re.Match[str]) -> str:
            script, table = match[2] or match[3], _SMALL[match[1]]
            if all(mark in table for mark in script):
                return "".join(map(table.__getitem__, script))
            return match[1] + (script if len(script) == 1 else f"({script})")

        return self._filled(_SCRIPT.sub(small, self.notation), lambda text, _: text)

    def html(self) -> str:
        tags = {"_": "sub", "^": "sup"}
        marked = _SCRIPT.sub(
            lambda m: f"<{tags[m[1]]}>{m[2] or m[3]}</{tags[m[1]]}>", html.escape(self.notation, False)
        )
        return self._filled(marked, lambda text, _: html.escape(printable(text)))

    def latex(self) -> str:
        def spell(text: str, is_number: bool) -> str:
            if not is_number:
                return rf"\text{{{latex_text(text)}}}"
            return re.sub(r"e\+?(-?)0*(\d+)$", r"\\cdot 10^{\1\2}", text).replace("inf", r"\infty")

        words = re.sub(r"[A-Za-z]{3,}", r"\\operatorname{\g<0>}", self.notation).replace(",  ", r",\quad ")
        return self._filled(words.translate(_AS_MATHS), spell)
