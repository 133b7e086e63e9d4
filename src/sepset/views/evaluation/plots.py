"""Which labels are taken for which."""

from typing import Any

import numpy as np

from sepset.models.evaluation import Evaluation
from sepset.views.figures import Plot, name_axes, style

_LABELS = 30


def plot(found: Evaluation, data: Any) -> Plot:
    totals = found.confusion.sum(axis=1)
    shown = np.sort(np.argsort(-totals, kind="stable")[:_LABELS])
    counts, labels = found.confusion[np.ix_(shown, shown)], [found.labels[k] for k in shown]
    shares = counts / np.maximum(totals[shown, None], 1)
    with style():
        figure = Plot(max(5.5, 2.5 + 0.42 * len(shown)), max(4.5, 1.5 + 0.36 * len(shown)))
        panel = figure.subplots()
        # On a square-root scale, a confusion of a few percent still shows.
        panel.imshow(np.sqrt(shares), cmap="Blues", vmin=0, vmax=1, aspect="auto")
        some = f"; the {_LABELS} commonest labels" if len(found.labels) > _LABELS else ""
        name_axes(panel, labels, labels, f"Accuracy {found.accuracy:.2%}{some}")
        panel.set(xlabel="predicted", ylabel="true")
        for i, j in np.argwhere(counts).tolist():
            panel.text(
                j,
                i,
                counts[i, j],
                ha="center",
                va="center",
                fontsize=8,
                color="white" if shares[i, j] > 0.4 else "black",
            )
    return figure
