"""Which labels are taken for which, and whether probabilities come true as often as they say."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from sepset.models.evaluation import Evaluation, Predictions
from sepset.views.colours import colours
from sepset.views.figures import Plot, label, name_axes, style

_LABELS = 30


def plot(found: Evaluation, data: Any) -> Plot:
    totals = found.confusion.sum(axis=1)
    shown = np.sort(np.argsort(-totals, kind="stable")[:_LABELS])
    counts, labels = found.confusion[np.ix_(shown, shown)], [found.labels[k] for k in shown]
    shares = counts / np.maximum(totals[shown, None], 1)
    with style():
        width, height = max(5.5, 2.5 + 0.42 * len(shown)), max(4.5, 1.5 + 0.36 * len(shown))
        if isinstance(found, Predictions):
            figure = Plot(width + height * 0.9, height)
            beside, panel = figure.subplots(1, 2, width_ratios=[height, width - 1])
            _calibration(beside, found)
        else:
            panel = (figure := Plot(width, height)).subplots()
        # On a square-root scale, a confusion of a few percent still shows.
        panel.imshow(np.sqrt(shares), cmap="Blues", vmin=0, vmax=1, aspect="auto")
        some = f"; the {_LABELS} commonest labels" if len(found.labels) > _LABELS else ""
        spans = f" by word; F1 {found.overall.f1:.2%} on whole spans" if found.spans else ""
        name_axes(panel, labels, labels, f"Accuracy {found.accuracy:.2%}{spans}{some}")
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


def _calibration(panel: Axes, found: Predictions) -> None:
    said, right, rows = found.calibration()
    # Wilson's 95% interval, which stays inside 0 to 1.
    centre = (right * rows + 1.92) / (rows + 3.84)
    reach = 1.96 * np.sqrt(right * (1 - right) * rows + 0.96) / (rows + 3.84)
    panel.plot([0, 1], [0, 1], color="#999999", linewidth=1, linestyle="--")
    panel.vlines(said, centre - reach, centre + reach, color=colours(1)[0], alpha=0.35, linewidth=2)
    panel.scatter(said, right, 15 + 200 * rows / rows.sum(), color=colours(1)[0], zorder=3, clip_on=False)
    what = label(f"{found.target}={found.labels[1]}", 40) if len(found.labels) == 2 else "the likeliest label"
    panel.set(xlabel=f"probability given to {what}", ylabel="share that came true, with a 95% interval")
    panel.set(xlim=(0, 1), ylim=(0, 1))
    panel.set_title(f"Calibration; log loss {found.log_loss:.3f}")
