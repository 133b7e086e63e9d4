"""An answer on a grid, as an image beside what each pixel alone would say."""

import numpy as np
from matplotlib.colors import ListedColormap

from sepset.models.factored.results import Answer, Assignment, Marginals
from sepset.models.mrf.grid import Grid
from sepset.views.colours import colours
from sepset.views.figures import Plot, label, style


def plot(answer: Answer, grid: Grid) -> Plot:
    height, width, count = grid.log_unary.shape
    images = {"Each pixel alone": grid.log_unary.argmax(axis=2)}
    if isinstance(answer, Assignment):
        images["The likeliest labels" if answer.exact else "The best labels found"] = answer.indices.reshape(
            height, width
        )
    elif isinstance(answer, Marginals) and count == 2:
        images[f"P({label(grid.variables.states[0][1])})"] = answer.array[:, :, 1]
    elif isinstance(answer, Marginals):
        images["Each pixel's likeliest label"] = answer.array.argmax(axis=2)
    palette = ListedColormap(colours(count)) if 2 < count <= 8 else "gray"
    with style():
        figure = Plot(10, float(np.clip(5 * height / width, 1.5, 9)) + 0.5)
        for panel, (title, image) in zip(
            figure.subplots(1, len(images), squeeze=False)[0], images.items(), strict=True
        ):
            panel.imshow(image, cmap=palette, vmin=0, vmax=count - 1, interpolation="nearest")
            panel.set(title=title, xticks=[], yticks=[])
            panel.spines[:].set_visible(True)
    return figure
