"""A document as a file of its own: plain text, a web page, Markdown or LaTeX. Users' names stay text in each."""

import html
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

from rich.cells import cell_len

from sepset.core.names import printable
from sepset.views.document import Block, Document, Heading, Table, html_block
from sepset.views.formula import Formula, latex_number, latex_text

_PAGE_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; max-width: 62em; margin: 2em auto; padding: 0 1em; color: #1c2430 }
h1, h2, p { overflow-wrap: anywhere } h1 { font-size: 1.5em; line-height: 1.25 }
h2 { font-size: 1.25em; margin: 1.8em 0 .4em; border-bottom: 1px solid #ccd3dc }
.formula { font: 1.1em/1.6 Cambria, Georgia, serif; padding-left: 3em; text-indent: -1em }
figure { margin: .8em 0 1.2em } figcaption { font-weight: 600; overflow-wrap: anywhere }
.table { overflow-x: auto; background: linear-gradient(to left, #fff, #fff) right / 1em 100% no-repeat local,
  linear-gradient(to left, #1c243055, #fff0) right 1px top / .7em 100% no-repeat scroll }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th { border-bottom: 1px solid #1c2430; vertical-align: bottom } td, th { padding: .15em .7em }
td[style*=right], .table:not(.wraps) td { white-space: nowrap }
tbody tr:nth-child(even) { background: #1c24300d }
@media (max-width: 30em) {
  body { margin: 1em auto; padding: 0 .75em } .formula { font-size: 1em; padding-left: 1.5em }
  table { font-size: .875em } td, th { padding: .15em .4em }
}"""

_LONGEST_UNBROKEN_CELL = 24  # characters; a table with a longer one breaks its lines to fit the screen

_MARKDOWN_SYNTAX = re.compile(
    r"""
      [\\`*_\[\]<>|$&~\#@]      # emphasis, code, links, HTML, tables, formulas and mentions
    | :(?=//) | (?<=www)\.      # what would turn an address into a link
    | ^[-+=](?!\d)              # a list item or an underline, but not a number's sign
    """,
    re.VERBOSE,
)
_NUMBERED_ITEM = re.compile(r"^(\d+)([.)] )")

_CJK = re.compile("[\u2e80-\u9fff\uac00-\ud7af\uf900-\ufaff\uff00-\uffef]")
_BEYOND_LATIN = re.compile("[^\x00-\xff\u2013\u2014\u2018\u2019\u201c\u201d\u20ac]")  # Dashes, quotes and € are not.
_MOST_LATEX_ROWS = 40  # in one piece of a table, which no page break falls in
_MOST_LATEX_WIDTH = 150  # characters in one piece, which is shrunk to the page's width of about 110
_COLUMN_GAP = 3  # characters


def plain_text(document: Document) -> str:
    """The text that a terminal would show."""
    return document.text() + "\n"


def page(document: Document, subject: str = "") -> str:
    """A whole HTML page, which loads nothing else. Its title is its `subject`, if it has one, and its first heading."""
    headings = [block for block in document.blocks if isinstance(block, Heading)]
    title = headings[0].text if headings else "The working"
    if subject:
        title = f"{subject}: {title}"
    head = (
        '<meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">'
        f"<title>{_escaped(title)}</title><style>{_PAGE_STYLE}</style>"
    )
    body = "\n".join(_page_block(block, is_first=not place) for place, block in enumerate(document.blocks))
    return f'<!doctype html>\n<html lang="en"><head>{head}</head><body><main>\n{body}\n</main></body></html>\n'


def _escaped(text: str) -> str:
    return html.escape(printable(text))


def _page_block(block: Block, *, is_first: bool) -> str:
    match block:
        case Heading():
            tag = "h1" if is_first else "h2"
            return f"<{tag}>{_escaped(block.text)}</{tag}>"
        case Formula():
            equations = block.html().replace(",  ", ",&emsp;")
            return f'<p class="formula">{equations}</p>'
        case Table():
            # A table that is wider than the screen scrolls by itself, under a title that stays.
            caption = f"<figcaption>{_escaped(block.title)}</figcaption>" if block.title else ""
            table = html_block(replace(block, title=""))
            longest = max((len(cell) for row in block.cells()[1:] for cell in row), default=0)
            classes = "table wraps" if longest > _LONGEST_UNBROKEN_CELL else "table"
            return f'<figure>{caption}<div class="{classes}">{table}</div></figure>'
    return html_block(block)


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
        r"\usepackage{amsmath,graphicx}",
        r"\usepackage[margin=2cm]{geometry}",
        *_latex_fonts(body),
        r"\tracinglostchars=3  % A letter that the font lacks is an error, and not a gap in a name.",
        r"\parindent=0pt \parskip=6pt \raggedright",
        r"\newcommand{\fitted}[1]{\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{#1}}",
    ]
    return "\n".join([*preamble, r"\begin{document}", body, r"\end{document}", ""])


def _latex_fonts(body: str) -> list[str]:
    """The preamble's lines for fonts that have the letters of the user's names."""
    if not _BEYOND_LATIN.search(body):
        return [r"\ifdefined\pdftexversion \usepackage[T1]{fontenc}\usepackage{lmodern} \fi"]
    lines = [r"\usepackage{fontspec}  % Compile with xelatex."]
    if _CJK.search(body):
        lines.append(r"\usepackage[scheme=plain,space=true]{ctex}")
    if _BEYOND_LATIN.search(_CJK.sub("", body)):
        lines.append(r"\IfFontExistsTF{DejaVu Serif}{\setmainfont{DejaVu Serif}[Scale=0.85]}{}")
    return lines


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


def _latex_table(table: Table) -> str:
    """A table under its title. One that a page cannot hold is set in pieces, each with the header and first column."""
    texts = table.cells()
    header, *body = (
        list(map(_latex_cell, values, cells)) for values, cells in zip([table.header, *table.rows], texts, strict=True)
    )
    numeric = table.numeric()
    pieces = []
    for columns in _column_groups(texts):
        alignments = "".join("r" if numeric[column] else "l" for column in columns)
        for first in range(0, max(len(body), 1), _MOST_LATEX_ROWS):
            lines = [rf"\fitted{{\small\begin{{tabular}}{{{alignments}}}", _latex_row(header, columns) + r" \hline"]
            lines += [_latex_row(row, columns) for row in body[first : first + _MOST_LATEX_ROWS]]
            pieces.append("\n".join([*lines, r"\end{tabular}}\par\medskip"]))
    if table.title:
        pieces.insert(0, rf"\textbf{{{latex_text(printable(table.title))}}}\par\nopagebreak")
    return "\n".join(pieces)


def _latex_cell(value: object, text: str) -> str:
    if text and isinstance(value, float):
        return f"${latex_number(text)}$"
    return latex_text(text)


def _latex_row(cells: list[str], columns: list[int]) -> str:
    return " & ".join(cells[column] for column in columns) + r" \\"


def _column_groups(cells: list[list[str]]) -> Iterator[list[int]]:
    """The columns of each piece of a table: the first, which has the rows' names, and as many more as fit."""
    widths = [max(map(cell_len, column)) + _COLUMN_GAP for column in zip(*cells, strict=True)]
    group = [0]
    for column in range(1, len(widths)):
        width = sum(widths[member] for member in group) + widths[column]
        if len(group) > 1 and width > _MOST_LATEX_WIDTH:
            yield group
            group = [0]
        group.append(column)
    yield group
