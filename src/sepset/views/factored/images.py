"""An answer on a grid, as an image beside what each pixel alone would say and the pixels that are observed."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap

from sepset.core.arrays import Array
from sepset.core.names import counted
from sepset.models.factored.evidence import Evidence
from sepset.models.factored.results import Answer, Assignment, Marginals
from sepset.models.mrf.model import Grid
from sepset.views.colours import colours
from sepset.views.factored.summary import answered
from sepset.views.figures import Plot, label, style

_MAX_COLOURED_LABELS = 8  # Two labels, or more than these, are shades of grey.
_UNASKED_COLOUR = "#fdf3d0"  # of a pixel that was not asked for. No label is so pale a yellow.
_WIDTH = 10  # inches, for all the panels
_MIN_HEIGHT, _MAX_HEIGHT = 1.5, 9  # inches, of a panel
_TITLE_HEIGHT = 0.5  # inches
_UNOBSERVED_COLOUR = "#c9d6e8"  # on which both black and white show
_MAX_MARKED = 10_000  # observed pixels. More make shapes that can be seen without marks.
_MAX_LARGE_MARKS = 100
_LARGE_MARK, _SMALL_MARK = 25, 4  # square points
_RIM_COLOUR = "#d62728"


def plot_grid(grid: Grid, evidence: Evidence, answer: Answer | None) -> Plot:
    """Draw each pixel's best label by its own table; the answer, if it makes an image; and the observed pixels."""
    height, width, label_count = grid.log_unary.shape
    images = {"Each pixel alone": grid.log_unary.argmax(axis=2)} | _images_of(answer, grid)
    if evidence.observed:
        observed = np.ma.masked_less(evidence.fixed(height * width), 0)
        images[f"Evidence: {counted(len(evidence.observed), 'pixel')}"] = observed.reshape(height, width)
    palette = ListedColormap(colours(label_count)) if 2 < label_count <= _MAX_COLOURED_LABELS else "gray"
    panel_height = float(np.clip(_WIDTH / max(len(images), 2) * height / width, _MIN_HEIGHT, _MAX_HEIGHT))
    with style():
        figure = Plot(_WIDTH, panel_height + _TITLE_HEIGHT)
        panels = figure.subplots(1, len(images), squeeze=False)[0]
        for panel, (title, image) in zip(panels, images.items(), strict=True):
            panel.imshow(image, cmap=palette, vmin=0, vmax=label_count - 1, interpolation="nearest")
            panel.set(title=title, xticks=[], yticks=[], facecolor=_UNASKED_COLOUR)
            panel.spines[:].set_visible(True)
        if evidence.observed:
            _mark_observed(panels[-1], evidence, width)
    return figure


def _mark_observed(panel: Axes, evidence: Evidence, width: int) -> None:
    """Put a dot in its label's colour on each observed pixel, which alone may be too small to see."""
    panel.set(facecolor=_UNOBSERVED_COLOUR)
    if len(evidence.observed) > _MAX_MARKED:
        return
    (image,) = panel.images
    size = _LARGE_MARK if len(evidence.observed) <= _MAX_LARGE_MARKS else _SMALL_MARK
    rows, columns = np.divmod(list(evidence.observed), width)
    faces = image.to_rgba(np.array(list(evidence.observed.values())))
    # All the rims go under all the dots, so that a row of dots is one stroke with one outline.
    panel.scatter(columns, rows, size, _RIM_COLOUR, linewidths=2, clip_on=False, zorder=3)
    panel.scatter(columns, rows, size, faces, linewidths=0, clip_on=False, zorder=4)


def _images_of(answer: Answer | None, grid: Grid) -> dict[str, Array]:
    """Return the image of an answer by its title, or nothing. The pixels that it is not about are masked."""
    if not isinstance(answer, Assignment | Marginals):
        return {}
    labels = grid.variables.states[0]
    if isinstance(answer, Assignment):
        title = "The likeliest labels" if answer.exact else "The best labels found"
        values: Array = answer.indices
    elif len(labels) == 2:
        title = f"P({label(labels[1])})"
        values = answer.probabilities[1::2]
    else:
        title = "Each pixel's likeliest label"
        values = answer.probabilities.reshape(-1, len(labels)).argmax(axis=1)
    image = np.ma.masked_array(values, mask=~answered(answer))
    return {title: image.reshape(grid.variables.shape)}
