"""A CRF's transition weights, beside how its training went."""

from typing import Any

import numpy as np
from matplotlib.ticker import LogFormatter

from sepset.core.errors import InputError
from sepset.views.colours import colours
from sepset.views.crf.summary import weights_of
from sepset.views.figures import Plot, name_axes, style


def plot(model: object, data: Any) -> Plot:
    if (crf := weights_of(model)) is None:
        raise InputError("only a CRF with weights has a plot; `evaluate` draws any model's confusions")
    history = crf.report is not None and len(crf.report.history) > 1
    with style():
        figure = Plot(11 if history else 6, 5)
        panels = figure.subplots(1, 1 + history, squeeze=False)[0]
        weights = np.ma.masked_invalid(crf.transitions)
        reach = float(np.abs(weights.filled(0)).max()) or 1.0
        panels[0].set_facecolor("#bbbbbb")
        figure.colorbar(panels[0].imshow(weights, cmap="RdBu", vmin=-reach, vmax=reach), ax=panels[0], shrink=0.8)
        name_axes(
            panels[0], crf.labels, crf.labels, "Transition weights" + " (grey: forbidden)" * bool(weights.mask.any())
        )
        if history and crf.report is not None:
            curves = {"objective": crf.report.history, "held-out loss": np.negative(crf.report.held_out)}
            for (name, values), colour in zip(curves.items(), colours(2), strict=True):
                panels[1].semilogy(values, color=colour, label=name if len(values) else None)
            panels[1].set(xlabel="iteration", title="Training")
            panels[1].legend()
            panels[1].yaxis.set_major_formatter("{x:,g}")  # The usual labels of a log scale are formulas.
            panels[1].yaxis.set_minor_formatter(LogFormatter(minor_thresholds=(2, 0.5)))
    return figure
