"""A page of headings, sentences and tables, kept apart from how it is printed. All its text is plain."""

import html
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from rich.cells import cell_len

from sepset.core.names import printable
from sepset.views.formula import Formula

GAP = "…"


def number(value: float) -> str:
    """Six significant digits."""
    return f"{value:.0f}" if 1e6 <= abs(value) < 1e9 else f"{value + 0.0:.6g}"


def probability(value: float) -> str:
    """Four decimals. Only an exact 0 prints as 0, and only an exact 1 as 1."""
    return number(value) if value in (0, 1) else f"{value:.1e}" if value < 0.001 else f"{value:.4f}"


class Log(float):
    """A logarithm that prints as the number that it stands for, even where a double cannot hold that."""

    def __str__(self) -> str:
        if not 700 < abs(self) < math.inf:
            return number(math.exp(self))
        exponent, fraction = divmod(self / math.log(10) + 2e-7, 1)
        return f"{10 ** (fraction - 2e-7):.6g}e{exponent:+.0f}"


class Probability(float):
    """A number that a table prints as a probability."""


def probabilities(values: Iterable[float]) -> list[Probability]:
    return [Probability(value) for value in values]


def cell_text(value: object) -> str:
    if isinstance(value, float) and not isinstance(value, Log):
        return "" if np.isnan(value) else (probability if isinstance(value, Probability) else number)(value)
    return "" if value is None else printable(value)


def ends(count: int, most: int) -> list[int | None]:
    """All of range(count), or `most` from its two ends with None between."""
    return list(range(count)) if count <= most else [*range(most - most // 3), None, *range(count - most // 3, count)]


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Paragraph:
    text: str


@dataclass(frozen=True)
class Table:
    title: str
    header: Sequence[object]
    rows: Sequence[Sequence[object]]

    def cells(self) -> list[list[str]]:
        """The header and the rows, as text."""
        return [[cell_text(value) for value in row] for row in (self.header, *self.rows)]

    def numeric(self) -> list[bool]:
        """For each column, whether it is set flush right."""
        return [
            d > 0 and any(isinstance(row[d], int | float | np.number) for row in self.rows)
            for d in range(len(self.header))
        ]


def matrix_table(
    title: str,
    rows: Sequence[object],
    columns: Sequence[object],
    values: Any,
    kind: type[float] = float,
) -> Table:
    """A matrix with named rows and columns. Of a large one, the corners."""
    shown_rows, shown_columns = ends(len(rows), 30), ends(len(columns), 12)
    if None in shown_rows or None in shown_columns:
        title += f" (part of {len(rows):,} x {len(columns):,})"
    body = [
        [
            GAP if i is None else rows[i],
            *(GAP if i is None or j is None else kind(values[i, j]) for j in shown_columns),
        ]
        for i in shown_rows
    ]
    return Table(title, ["", *(GAP if j is None else columns[j] for j in shown_columns)], body)


def rows_table(title: str, header: Sequence[object], columns: Sequence[Any], most: int = 30) -> Table:
    """A table given by its columns. Of a long one, the two ends."""
    shown = ends(len(columns[0]), most)
    if None in shown:
        title += f" ({most} of {len(columns[0]):,} rows)"
    return Table(title, header, [[GAP if i is None else column[i] for column in columns] for i in shown])


Block = Heading | Paragraph | Formula | Table


@dataclass
class Document:
    blocks: list[Block] = field(default_factory=list)

    def add(self, *blocks: Block | str) -> Self:
        return self.extend(blocks)

    def extend(self, blocks: Iterable[Block | str]) -> Self:
        self.blocks += [Paragraph(block) if isinstance(block, str) else block for block in blocks]
        return self

    def lines(self) -> list[tuple[str, bool]]:
        """Each line for a terminal, and whether it is bold."""
        lines: list[tuple[str, bool]] = []
        for before, block in zip([None, *self.blocks], self.blocks, strict=False):
            if before is not None and (not isinstance(block, Paragraph | Formula) or isinstance(before, Table)):
                lines.append(("", False))
            if isinstance(block, Table):
                lines += [(printable(block.title).strip(), True)] if block.title else []
                lines += [(line, False) for line in _aligned(block)]
            elif isinstance(block, Formula):
                lines.append((f"  {block.text()}", False))
            else:
                lines.append((printable(block.text), isinstance(block, Heading)))
        return lines

    def text(self) -> str:
        return "\n".join(line for line, _ in self.lines())

    def html(self) -> str:
        return '<div class="sepset tex2jax_ignore mathjax_ignore">\n' + "\n".join(map(_html, self.blocks)) + "\n</div>"


def _aligned(table: Table) -> list[str]:
    cells, right = table.cells(), table.numeric()
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]

    def padded(text: str, width: int, flush_right: bool) -> str:
        gap = " " * (width - cell_len(text))  # A Chinese character is two columns wide.
        return gap + text if flush_right else text + gap

    return [("  " + "  ".join(map(padded, row, widths, right))).rstrip() for row in cells if any(row)]


def _html(block: Block) -> str:
    if isinstance(block, Formula):
        return f'<p style="font-family:Cambria,Georgia,serif;font-size:1.1em;margin-left:2em">{block.html()}</p>'
    if not isinstance(block, Table):
        tag = "h4" if isinstance(block, Heading) else "p"
        return f"<{tag}>{html.escape(printable(block.text))}</{tag}>"
    sides = ["right" if numeric else "left" for numeric in block.numeric()]

    def row(cells: list[str], tag: str) -> str:
        parts = (
            f'<{tag} style="text-align:{side}">{html.escape(printable(cell))}</{tag}>'
            for cell, side in zip(cells, sides, strict=True)
        )
        return f"<tr>{''.join(parts)}</tr>"

    header, *body = block.cells()
    caption = f'<caption style="text-align:left;caption-side:top">{html.escape(printable(block.title))}</caption>'
    rows = "".join(row(cells, "td") for cells in body)
    return f"<table>{caption}<thead>{row(header, 'th')}</thead><tbody>{rows}</tbody></table>"
