"""A chain's state diagram, coloured by class; and a forecast's lines."""

from typing import TYPE_CHECKING

import numpy as np

from sepset.core.arrays import Floats, Ints
from sepset.core.errors import InputError
from sepset.models.chain.attribution import Attribution
from sepset.models.chain.model import MarkovChain
from sepset.models.chain.results import ChainForecast, RemovalEffects
from sepset.views.chain import credit
from sepset.views.chain.diagram import Weighting, state_diagram
from sepset.views.colours import colours
from sepset.views.drawing import Drawing

if TYPE_CHECKING:
    from sepset.views.figures import Plot

_SMALL = 0.001  # A smaller probability is written with an exponent.
_ROUNDS_TO_ONE = 0.995  # at two digits
_MOST_LINES = 10
_MOST_MARKERS = 40  # on a line


def plot(subject: object, data: object) -> "Drawing | Plot":
    """The picture of a chain or of a result. None uses `data`."""
    if isinstance(subject, MarkovChain):
        return diagram(subject)
    if isinstance(subject, ChainForecast):
        return _forecast_plot(subject)
    if isinstance(subject, Attribution):
        return credit.attribution_plot(subject)
    if isinstance(subject, RemovalEffects):
        return credit.effects_plot(subject)
    raise InputError("this result has no plot; plot the chain itself")


def diagram(chain: MarkovChain) -> Drawing:
    """The state diagram. Of a large chain, the states most visited at first, and their likeliest transitions."""
    return state_diagram(chain, Weighting(chain.structure.rows, _probability_label, 1.0, "probabilities"))


def _probability_label(probability: float) -> str:
    """Two digits, or one of a small probability; and "1" only for a certainty."""
    if _ROUNDS_TO_ONE <= probability != 1:
        return "≈1"
    if _SMALL <= probability < 0.01:
        return f"{probability:.3f}"
    if probability < _SMALL:
        return f"{probability:.0e}".replace("e-0", "e-")
    return f"{probability:.2g}"


def likeliest_lines(distributions: Floats) -> tuple[Ints, str]:
    """The states that a forecast's plot has lines for, which are those that get likeliest; and its title."""
    count = distributions.shape[1]
    states = np.sort(np.argsort(-distributions.max(axis=0), kind="stable")[:_MOST_LINES])
    title = "Where the chain will be"
    if len(states) < count:
        title += f", for {_MOST_LINES} of {count:,} states"
    return states, title


def _forecast_plot(forecast: ChainForecast) -> "Plot":
    """A line for each of the states that get likeliest."""
    from sepset.views.figures import Plot, label, mark_steps_ahead, style

    distributions = np.vstack([forecast.now, forecast.probabilities])
    states, title = likeliest_lines(distributions)
    marker = "o" if len(distributions) <= _MOST_MARKERS else None

    with style():
        figure = Plot(8, 4.2)
        panel = figure.subplots()
        for state, colour in zip(states, colours(len(states)), strict=True):
            panel.plot(distributions[:, state], color=colour, marker=marker, markersize=4, clip_on=False)
        panel.set(ylabel="probability", ylim=(0, None), title=title)
        mark_steps_ahead(panel, forecast.future, forecast.notes)
        figure.legend(panel.lines, [label(forecast.states[state]) for state in states], loc="outside right center")
    return figure
