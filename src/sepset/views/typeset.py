"""A document as Markdown, as LaTeX, or as a page of its own. Users' names stay text in each."""

import re

from sepset.core.names import printable
from sepset.views.document import Block, Document, Heading, Table
from sepset.views.formula import Formula, latex_text

_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; max-width: 62em; margin: 2em auto; padding: 0 1em; color: #1c2430 }
h4 { font-size: 1.25em; margin: 1.8em 0 .4em; border-bottom: 1px solid #ccd3dc }
table { border-collapse: collapse; margin: .8em 0 1.2em; font-variant-numeric: tabular-nums }
caption { font-weight: 600; white-space: nowrap } th { border-bottom: 1px solid #1c2430 } td, th { padding: .15em .7em }
tbody tr:nth-child(even) { background: #f3f5f8 }"""
_CJK = re.compile("[\u2e80-\u9fff\uac00-\ud7af\uf900-\ufaff]")


def page(document: Document) -> str:
    head = f'<meta charset="utf-8"><title>The working</title><style>{_STYLE}</style>'
    return f'<!doctype html>\n<html lang="en"><head>{head}</head><body>\n{document.html()}\n</body></html>\n'


def _escaped(text: str) -> str:
    plain = re.sub(r"[\\`*_\[\]<>|$&~#@]|:(?=//)|(?<=www)\.|^[-+=](?!\d)", r"\\\g<0>", printable(text))
    return re.sub(r"^(\d+)([.)] )", r"\1\\\2", plain)


def _markdown(block: Block) -> str:
    if isinstance(block, Formula):
        return f"```math\n{block.latex()}\n```"
    if not isinstance(block, Table):
        return "## " * isinstance(block, Heading) + _escaped(block.text)
    header, *body = ([_escaped(cell) for cell in row] for row in block.cells())
    rows = [header, ["--:" if right else "---" for right in block.numeric()], *body]
    title = f"**{_escaped(block.title.strip())}**\n\n" if block.title else ""
    return title + "\n".join(f"| {' | '.join(row)} |" for row in rows)


def markdown(document: Document) -> str:
    return "\n\n".join(map(_markdown, document.blocks)) + "\n"


def _latex(block: Block) -> str:
    if isinstance(block, Formula):  # Inline, so that a long one breaks across lines.
        return rf"\begin{{quote}}\raggedright $\displaystyle {block.latex()}$\end{{quote}}"
    if not isinstance(block, Table):
        text = latex_text(printable(block.text))
        return rf"\subsection*{{{text}}}" if isinstance(block, Heading) else text
    header, *body = (" & ".join(map(latex_text, row)) + r" \\" for row in block.cells())
    sides = "".join("r" if right else "l" for right in block.numeric())
    title = rf"\textbf{{{latex_text(printable(block.title))}}}\nopagebreak" + "\n" if block.title else ""
    size = r"\scriptsize" if len(sides) > 8 else r"\small"
    return "\n".join(
        [rf"{title}{{{size}\begin{{longtable}}[l]{{{sides}}}", header + r" \hline", *body, r"\end{longtable}}"]
    )


def latex(document: Document) -> str:
    body = "\n\n".join(map(_latex, document.blocks))
    packages = [r"\usepackage{amsmath,longtable}", r"\usepackage[margin=2cm]{geometry}", r"\parindent=0pt \parskip=6pt"]
    packages += [r"\usepackage[scheme=plain]{ctex}  % Compile with xelatex."] * bool(_CJK.search(body))
    return "\n".join([r"\documentclass{article}", *packages, r"\begin{document}", body, r"\end{document}", ""])
