"""What all Matplotlib plots share. No global setting is touched, and pyplot is never imported."""

import io
from collections.abc import Sequence
from contextlib import AbstractContextManager
from functools import cache
from typing import Any

import matplotlib
import numpy as np
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from sepset.core.arrays import Floats
from sepset.core.names import printable

_MOST_TICKS = 30
_MOST_WRITTEN = 10
# Fonts with Chinese, Japanese and Korean glyphs, as Linux, macOS and Windows name them.
_WIDE_FONTS = (
    *("Noto Sans CJK SC", "Noto Sans CJK JP", "Noto Sans SC", "Source Han Sans SC", "WenQuanYi Micro Hei"),
    *(
        "WenQuanYi Zen Hei",
        "PingFang SC",
        "Hiragino Sans GB",
        "Arial Unicode MS",
        "Microsoft YaHei",
        "SimHei",
    ),
)


@cache
def _settings() -> Any:
    installed = set(font_manager.get_font_names())
    return {
        "font.family": ["DejaVu Sans", *(name for name in _WIDE_FONTS if name in installed)],
        "font.size": 10,
        "text.parse_math": False,  # A name with two dollar signs is not a formula.
        "text.usetex": False,
        "axes.formatter.use_mathtext": False,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.titlelocation": "left",
        "legend.frameon": False,
        "date.converter": "concise",
    }


def style() -> AbstractContextManager[None]:
    """The settings under which every plot is built."""
    return matplotlib.rc_context(_settings())


class Plot(Figure):
    """A figure that shows in a notebook with no backend chosen."""

    def __init__(self, width: float, height: float) -> None:
        super().__init__((width, height), dpi=130, layout="constrained")

    def draw(self, renderer: Any) -> None:
        with style():  # Tick labels are made only now.
            super().draw(renderer)

    def _repr_png_(self) -> bytes:
        self.savefig(buffer := io.BytesIO(), format="png")
        return buffer.getvalue()


def label(name: object, most: int = 28) -> str:
    """A name, cut to fit."""
    text = printable(name)
    return text if len(text) <= most else text[: most - 1] + "…"


def name_axes(panel: Axes, rows: Sequence[object], columns: Sequence[object], title: str) -> None:
    """Name a matrix's rows and columns, where they fit."""
    panel.set_title(title)
    if len(rows) <= _MOST_TICKS:
        panel.set_yticks(range(len(rows)), [label(name, 16) for name in rows])
    if len(columns) <= _MOST_TICKS:
        names = [label(name, 16) for name in columns]
        panel.set_xticks(range(len(columns)), names, rotation=90 if sum(map(len, names)) > 30 else 0)


def heat_map(panel: Axes, shares: Floats, rows: Sequence[object], columns: Sequence[object], title: str) -> None:
    """Numbers from 0 to 1 as shades. Where they fit, the names and the numbers are written too."""
    image = panel.imshow(shares, cmap="Blues", vmin=0, vmax=max(shares.max(), 1e-9), aspect="auto")
    name_axes(panel, rows, columns, title)
    if max(shares.shape) > _MOST_WRITTEN:
        panel.figure.colorbar(image, ax=panel)
        return
    for (i, j), share in np.ndenumerate(shares):
        text = "0" if share == 0 else "<.01" if share < 0.005 else f"{share:.2f}"
        shade = "white" if share > 0.6 * shares.max() else "black"
        panel.text(j, i, text, ha="center", va="center", color=shade, fontsize=9)


def steps_ahead(notes: Sequence[str]) -> str:
    """The label of a forecast's horizontal axis, with the forecast's notes under it."""
    return "\n".join(["steps ahead", *(f"({label(note, 120)})" for note in notes)])
