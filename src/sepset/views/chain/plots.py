"""A chain's state diagram, coloured by class; and a forecast's lines."""

from typing import TYPE_CHECKING, Any

import numpy as np

from sepset.core.errors import InputError
from sepset.models.chain.model import MarkovChain
from sepset.models.chain.results import ChainForecast
from sepset.views.colours import colours, tint
from sepset.views.drawing import Drawing, markup

if TYPE_CHECKING:
    from sepset.views.figures import Plot

_STATES = 40
_MOVES = 80
_LABELLED = 60
_LINES = 10


def plot(subject: object, data: Any) -> "Drawing | Plot":
    if isinstance(subject, MarkovChain):
        return diagram(subject)
    if isinstance(subject, ChainForecast):
        return _forecast(subject)
    raise InputError("this result has no plot; plot the chain itself")


def diagram(chain: MarkovChain) -> Drawing:
    """Of a large chain, the states most visited in its first steps, and the likeliest moves among them."""
    inner, size = chain._chain, len(chain.states)
    law, visits = np.full(size, 1 / size) if chain.initial is None else chain.initial, np.zeros(size)
    for _ in range(20):
        law, visits = law @ chain.transitions, visits + law
    shown = np.sort(np.argsort(-visits, kind="stable")[:_STATES])
    if chain.initial is not None:  # Graphviz lays out from the first node on, so the likeliest start goes left.
        shown = shown[np.argsort(-chain.initial[shown], kind="stable")]
    moves = inner.rows[shown][:, shown].tocoo()
    kept = np.sort(np.argsort(-moves.data, kind="stable")[:_MOVES])
    captions = ["Each colour is a class. Dashed: transient. Double ring: absorbing."] * (not chain.is_irreducible)
    if size > _STATES or moves.nnz > _MOVES:
        captions.append(f"Shown: {len(shown)} of {size:,} states and {len(kept)} of {inner.rows.nnz:,} moves.")
    drawing = Drawing("<br/>".join(captions), rankdir="LR", fontsize="11")
    classes, which = np.unique(inner.classes.of[shown], return_inverse=True)
    palette, sizes = colours(len(classes)), np.bincount(inner.classes.of)
    for node, (state, group) in enumerate(zip(shown.tolist(), which.tolist(), strict=True)):
        closed = inner.recurrent[state]
        look = {
            "style": "filled" if closed else "filled,dashed",
            "peripheries": 1 + int(closed and sizes[classes[group]] == 1),
        }
        drawing.node(
            node,
            markup(chain.states[state]),
            fillcolor=tint(palette[group]),
            color=palette[group],
            penwidth=1.6,
            **look,
        )
    for source, target, p in zip(
        moves.row[kept].tolist(), moves.col[kept].tolist(), moves.data[kept].tolist(), strict=True
    ):
        label = "" if len(kept) > _LABELLED else f"{p:.2g}" if p < 0.995 or p == 1 else "≈1"
        drawing.edge(source, target, label, penwidth=f"{0.5 + 2 * p:.2f}")
    return drawing


def _forecast(forecast: ChainForecast) -> "Plot":
    from matplotlib.ticker import MaxNLocator

    from sepset.views.figures import Plot, label, steps_ahead, style

    laws = np.vstack([forecast.now, forecast.probabilities])
    shown = np.sort(np.argsort(-laws.max(axis=0), kind="stable")[:_LINES])
    with style():
        figure = Plot(8, 4.2)
        panel = figure.subplots()
        for state, colour in zip(shown, colours(len(shown)), strict=True):
            panel.plot(
                laws[:, state], color=colour, marker="o" if len(laws) <= 40 else None, markersize=4, clip_on=False
            )
        some = f", for {_LINES} of {len(forecast.states):,} states" if len(shown) < len(forecast.states) else ""
        panel.set(
            xlabel=steps_ahead(forecast.notes),
            ylabel="probability",
            ylim=(0, None),
            title="Where the chain will be" + some,
        )
        panel.xaxis.set_major_locator(MaxNLocator(integer=True))
        figure.legend(panel.lines, [label(forecast.states[state]) for state in shown], loc="outside right center")
    return figure
