"""The state diagram of a chain in continuous time, with its rates; and a forecast's curves."""

from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from sepset.core import names
from sepset.core.errors import InputError
from sepset.models.continuous import evolution
from sepset.models.continuous.fitting.prevalence import Prevalence
from sepset.models.continuous.model import ContinuousChain
from sepset.models.continuous.results import ContinuousForecast, Histories
from sepset.views.chain.diagram import Weighting, state_diagram
from sepset.views.chain.plots import likeliest_lines
from sepset.views.colours import colours
from sepset.views.continuous.fitted import prevalence_plot
from sepset.views.drawing import Drawing

if TYPE_CHECKING:
    from sepset.core.sequences import SequenceData
    from sepset.core.shards import PartitionedTable
    from sepset.views.figures import Plot

_POINTS_ON_A_CURVE = 241
_MOST_LINES = 10
_MOST_MARKERS = 40  # on a line
_MOST_SUBJECTS = 30
_MOST_ROWS = 2000  # of one subject


def plot(subject: object, data: "SequenceData | PartitionedTable | None") -> "Drawing | Plot":
    """The picture of a chain, a forecast or a sample. A chain with data shows its prevalence."""
    if isinstance(subject, ContinuousChain):
        return diagram(subject) if data is None else prevalence_plot(subject.prevalence(data))
    if isinstance(subject, Prevalence):
        return prevalence_plot(subject)
    if isinstance(subject, ContinuousForecast):
        return _forecast_plot(subject)
    if isinstance(subject, Histories):
        return _histories_plot(subject)
    raise InputError("this result has no plot; plot the chain itself")


def diagram(chain: ContinuousChain) -> Drawing:
    """The state diagram. Of a large chain, the states that the first jumps visit most, and their fastest rates."""
    rates = chain.generator.between.to_scipy()
    return state_diagram(chain.jump_chain(), Weighting(rates, "{:.3g}".format, rates.data.max(initial=0.0), "rates"))


def _forecast_plot(forecast: ContinuousForecast) -> "Plot":
    """A curve for each of the states that get likeliest, with a dot at each time that was asked for."""
    from sepset.views.figures import Plot, label, style

    times = np.linspace(0, forecast.times.max(initial=0.0), _POINTS_ON_A_CURVE)
    curves = evolution.distributions(forecast.generator, forecast.now, times)
    states, title = likeliest_lines(curves)

    with style():
        figure = Plot(8, 4.2)
        panel = figure.subplots()
        lines = []
        for state, colour in zip(states, colours(len(states)), strict=True):
            lines += panel.plot(times, curves[:, state], color=colour, clip_on=False)
            if len(forecast.times) <= _MOST_MARKERS:
                panel.plot(forecast.times, forecast.probabilities[:, state], "o", color=colour, ms=4, clip_on=False)
                if forecast.low is not None and forecast.high is not None:
                    panel.vlines(forecast.times, forecast.low[:, state], forecast.high[:, state], colour, clip_on=False)
        panel.set(
            xlabel=f"{forecast.unit or 'time'} ahead", ylabel="probability", xlim=(0, None), ylim=(0, None), title=title
        )
        figure.legend(lines, [label(forecast.states[state]) for state in states], loc="outside right center")
    return figure


def _histories_plot(histories: Histories) -> "Plot":
    """A line for each of the first subjects, coloured by state: a bar for each stay, or a dot for each visit."""
    from matplotlib.patches import Patch

    from sepset.views.figures import Plot, label, style

    assert histories.times is not None
    count = min(len(histories), _MOST_SUBJECTS)
    spans = [slice(start, min(stop, start + _MOST_ROWS)) for start, stop in pairwise(histories.offsets[: count + 1])]
    paths = [names.encode(histories.steps[span], histories.states, "state") for span in spans]
    shown = np.unique(np.concatenate(paths))
    palette = np.array(colours(len(shown)), object)
    title = "Simulated histories" if histories.is_complete else "Simulated visits"
    if count < len(histories):
        title += f", of {count} of {len(histories):,} subjects"
    if histories.lengths[:count].max() > _MOST_ROWS:
        title += f", to row {_MOST_ROWS:,}"

    with style():
        figure = Plot(8, 1.6 + 0.16 * count)
        panel = figure.subplots()
        for subject, (span, path) in enumerate(zip(spans, paths, strict=True)):
            times = histories.times[span]
            inks = list(palette[shown.searchsorted(path)])
            if histories.is_complete:
                panel.hlines(np.full(len(path) - 1, subject), times[:-1], times[1:], colors=inks[:-1], linewidth=5)
                panel.scatter(times[-1:], [subject], s=30, c=inks[-1:], zorder=3)
            else:
                panel.hlines(subject, times[0], times[-1], colors="#cccccc", linewidth=0.8)
                panel.scatter(times, np.full(len(path), subject), s=24, c=inks, zorder=3)
        panel.set(xlabel=label(histories.time_name), ylabel=label(histories.subject_name), title=title)
        panel.set(ylim=(count, -1), yticks=range(0, count, 5))
        if len(shown) <= _MOST_LINES:
            keys = [Patch(color=colour) for colour in palette]
            figure.legend(keys, [label(histories.states[state]) for state in shown], loc="outside right center")
    return figure
