"""A document as a file of its own: plain text, a web page, Markdown or LaTeX. Users' names stay text in each."""

import re
from collections.abc import Iterable

from sepset.core.names import printable
from sepset.views.document import Block, Document, Heading, Table
from sepset.views.formula import Formula, latex_text

_PAGE_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; max-width: 62em; margin: 2em auto; padding: 0 1em; color: #1c2430 }
h4 { font-size: 1.25em; margin: 1.8em 0 .4em; border-bottom: 1px solid #ccd3dc }
table { border-collapse: collapse; margin: .8em 0 1.2em; font-variant-numeric: tabular-nums }
caption { font-weight: 600; white-space: nowrap } th { border-bottom: 1px solid #1c2430 } td, th { padding: .15em .7em }
tbody tr:nth-child(even) { background: #f3f5f8 }"""

_MARKDOWN_SYNTAX = re.compile(
    r"""
      [\\`*_\[\]<>|$&~\#@]      # emphasis, code, links, HTML, tables, formulas and mentions
    | :(?=//) | (?<=www)\.      # what would turn an address into a link
    | ^[-+=](?!\d)              # a list item or an underline, but not a number's sign
    """,
    re.VERBOSE,
)
_NUMBERED_ITEM = re.compile(r"^(\d+)([.)] )")

_CJK = re.compile("[\u2e80-\u9fff\uac00-\ud7af\uf900-\ufaff]")
_MOST_COLUMNS_IN_SMALL_TYPE = 8  # A wider LaTeX table is set smaller still, to fit the page.


def plain_text(document: Document) -> str:
    """The text that a terminal would show."""
    return document.text() + "\n"


def page(document: Document) -> str:
    """A whole HTML page, which loads nothing else."""
    head = f'<meta charset="utf-8"><title>The working</title><style>{_PAGE_STYLE}</style>'
    return f'<!doctype html>\n<html lang="en"><head>{head}</head><body>\n{document.html()}\n</body></html>\n'


def markdown(document: Document) -> str:
    """GitHub's flavour of Markdown."""
    return "\n\n".join(map(_markdown_block, document.blocks)) + "\n"


def _markdown_block(block: Block) -> str:
    match block:
        case Formula():
            return f"```math\n{block.latex()}\n```"
        case Table():
            return _markdown_table(block)
        case Heading():
            return f"## {_markdown_text(block.text)}"
    return _markdown_text(block.text)


def _markdown_text(text: str) -> str:
    """Text with a backslash before anything that Markdown would act on."""
    escaped = _MARKDOWN_SYNTAX.sub(r"\\\g<0>", printable(text))
    return _NUMBERED_ITEM.sub(r"\1\\\2", escaped)


def _markdown_row(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"


def _markdown_table(table: Table) -> str:
    header, *body = table.cells()
    lines = []
    if table.title:
        lines += [f"**{_markdown_text(table.title.strip())}**", ""]
    lines.append(_markdown_row(map(_markdown_text, header)))
    lines.append(_markdown_row("--:" if numeric else "---" for numeric in table.numeric()))
    lines += [_markdown_row(map(_markdown_text, row)) for row in body]
    return "\n".join(lines)


def latex(document: Document) -> str:
    """A whole LaTeX article."""
    body = "\n\n".join(map(_latex_block, document.blocks))
    preamble = [
        r"\documentclass{article}",
        r"\usepackage{amsmath,longtable}",
        r"\usepackage[margin=2cm]{geometry}",
        r"\parindent=0pt \parskip=6pt",
    ]
    if _CJK.search(body):
        preamble.append(r"\usepackage[scheme=plain]{ctex}  % Compile with xelatex.")
    return "\n".join([*preamble, r"\begin{document}", body, r"\end{document}", ""])


def _latex_block(block: Block) -> str:
    match block:
        case Formula():
            # It is set inline, so that a long one breaks across lines.
            return rf"\begin{{quote}}\raggedright $\displaystyle {block.latex()}$\end{{quote}}"
        case Table():
            return _latex_table(block)
        case Heading():
            return rf"\subsection*{{{latex_text(printable(block.text))}}}"
    return latex_text(printable(block.text))


def _latex_row(cells: Iterable[str]) -> str:
    return " & ".join(map(latex_text, cells)) + r" \\"


def _latex_table(table: Table) -> str:
    header, *body = table.cells()
    alignments = "".join("r" if numeric else "l" for numeric in table.numeric())
    size = r"\scriptsize" if len(header) > _MOST_COLUMNS_IN_SMALL_TYPE else r"\small"
    lines = []
    if table.title:
        lines.append(rf"\textbf{{{latex_text(printable(table.title))}}}\nopagebreak")
    lines.append(rf"{{{size}\begin{{longtable}}[l]{{{alignments}}}")
    lines.append(_latex_row(header) + r" \hline")
    lines += map(_latex_row, body)
    lines.append(r"\end{longtable}}")
    return "\n".join(lines)
