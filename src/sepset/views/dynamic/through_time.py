"""Each variable of a dynamic network through time, a panel to each.

A number has its mean and a band, with a dot for each observation. A discrete variable has its states' probabilities,
stacked, under a strip that marks the steps at which it was observed. Of several sequences, the first is shown.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.patches import Patch
from matplotlib.ticker import FuncFormatter, MaxNLocator

from sepset.core.arrays import Array, Floats
from sepset.core.errors import InputError
from sepset.core.sequences import Sequences
from sepset.models.dynamic.checking import OneStepAhead
from sepset.models.dynamic.engine import Distribution, Moments, Observations
from sepset.models.dynamic.model import DynamicNet
from sepset.models.dynamic.results import Forecast, Path, Posteriors, interval_of
from sepset.views.colours import colours, tint
from sepset.views.figures import Plot, label, style

_MEAN, _AHEAD = colours(2)
_SEEN = "#222222"

_MOST_PANELS = 16
_MOST_STATES = 12  # that have a colour and a name; more are shown as a heat map
_MOST_COLUMNS = 1500  # of a panel of probabilities. Longer runs of steps are averaged.
_MOST_DOTS = 300  # More observations are drawn smaller.
_LEAST_HISTORY = 40  # steps before a forecast,
_HISTORY_PER_STEP = 4  # or so many for each step ahead
_LEVEL = 0.95
_HAS_STRIP = "observed"  # marks a panel that shows any observed state


class _Track(NamedTuple):
    """One variable at the steps that are shown."""

    probabilities: Floats | None  # (steps, states), for a discrete variable
    means: Floats  # (steps,), for a number
    bounds: Floats  # (steps, 2)

    @classmethod
    def of(cls, distribution: Distribution, rows: slice, level: float) -> "_Track":
        if not isinstance(distribution, Moments):
            return cls(distribution[rows], np.zeros(0), np.zeros((0, 2)))
        mixture = (
            None
            if distribution.mixture is None
            else type(distribution.mixture)(*(part[rows] for part in distribution.mixture))
        )
        shown = Moments(distribution.means[rows], distribution.variances[rows], mixture)
        return cls(None, shown.means, interval_of(shown, level))


def posteriors(result: Posteriors) -> Plot:
    """The filtered or smoothed distributions."""
    title = "Filtered: each step given those up to it" if result.method == "filter" else "Smoothed: given all the steps"
    return _first_sequence(result.model, result.distributions, result.observations, result.data, title)


def one_step_ahead(result: OneStepAhead) -> Plot:
    """The predictions, with what then came."""
    title = "Each step predicted from those before it"
    return _first_sequence(result.model, result.distributions, result.observations, result.data, title, result.level)


def path(result: Path) -> Plot:
    """The likeliest values."""
    distributions = certain_distributions(result.model, result.filled)
    return _first_sequence(result.model, distributions, result.observations, result.data, "The likeliest path")


def certain_distributions(model: DynamicNet, values: Observations) -> dict[int, Distribution]:
    """The values of the first sequence, as distributions with no doubt."""
    steps = int(values.lengths[0])
    distributions: dict[int, Distribution] = {}
    for variable, states in enumerate(model.variables.states):
        if states:
            distributions[variable] = (values.codes[:steps, variable, None] == np.arange(len(states))).astype(float)
        else:
            distributions[variable] = Moments(
                values.numbers[:steps, model.slices.numeric.index(variable)], np.zeros(steps)
            )
    return distributions


def forecast(result: Forecast) -> Plot:
    """The last of the past, smoothed, and then the steps ahead."""
    model, past = result.model, result.observations
    variables = _shown(model, result.distributions)
    seen = len(past.codes)
    rows = slice(max(seen - max(_LEAST_HISTORY, _HISTORY_PER_STEP * result.steps), 0), seen)
    history = model.engine.smooth(past, variables).distributions if seen else {}
    before = np.arange(rows.start, rows.stop) - seen + 1
    ahead = np.arange(1, result.steps + 1)
    with style():
        title = _with_count(
            f"Forecast, with {result.level:.0%} bands" if model.slices.numeric else "Forecast", result.distributions
        )
        figure, panels = _panels(len(variables), title)
        for panel, variable in zip(panels, variables, strict=True):
            if seen:
                track = _Track.of(history[variable], rows, result.level)
                _draw(panel, model, variable, before, track, past.column(model.slices, variable)[rows], _MEAN)
                panel.axvline(0.5, color=_SEEN, linewidth=1, linestyle="--")
            track = _Track.of(result.distributions[variable], slice(None), result.level)
            _draw(panel, model, variable, ahead, track, np.full(len(ahead), np.nan), _AHEAD)
            panel.set_xlim(min(before[:1].tolist() or [1]) - 0.5, result.steps + 0.5)
        axis = panels[-1].xaxis
        axis.set_major_locator(MaxNLocator(7, integer=True))
        future = result.future
        if future is not None:
            axis.set_major_formatter(FuncFormatter(lambda step, _: label(future.label(round(step)))))
        panels[-1].set_xlabel("steps ahead" if future is None else label(future.title))
    return figure


def _first_sequence(
    model: DynamicNet,
    distributions: Mapping[int, Distribution],
    seen: Observations,
    data: Sequences,
    title: str,
    level: float = _LEVEL,
) -> Plot:
    variables = _shown(model, distributions)
    rows = slice(0, int(seen.lengths[0]))
    if not rows.stop:
        raise InputError("the first sequence has no step to plot")
    if len(data) > 1:
        title += f"; sequence {label(data.names[0])}, the first of {len(data):,}"
    if any(
        isinstance(distributions[variable], Moments) and np.any(distributions[variable][1]) for variable in variables
    ):
        title += f"; {level:.0%} bands"
    with style():
        figure, panels = _panels(len(variables), _with_count(title, distributions))
        steps = np.arange(rows.stop)
        for panel, variable in zip(panels, variables, strict=True):
            track = _Track.of(distributions[variable], rows, level)
            _draw(panel, model, variable, steps, track, seen.column(model.slices, variable)[rows], _MEAN)
            panel.set_xlim(-0.5, rows.stop - 0.5)
        _mark_times(panels[-1], None if data.times is None else data.times[rows], data)
    return figure


def _shown(model: DynamicNet, distributions: Mapping[int, Distribution]) -> list[int]:
    """The variables that get a panel: those that change first."""
    if not distributions:
        raise InputError("there is no variable to plot")
    return sorted(distributions, key=lambda variable: variable not in model.slices.in_slice)[:_MOST_PANELS]


def _with_count(title: str, distributions: Mapping[int, Distribution]) -> str:
    return (
        title if len(distributions) <= _MOST_PANELS else f"{title}; {_MOST_PANELS} of {len(distributions):,} variables"
    )


def _panels(count: int, title: str) -> tuple[Plot, list[Axes]]:
    figure = Plot(10, 0.9 + count * (2.2 if count <= 2 else 1.45))
    figure.suptitle(title, x=0.01, ha="left", fontsize=11)
    return figure, list(figure.subplots(count, 1, sharex=True, squeeze=False)[:, 0])


def _mark_times(panel: Axes, times: Array | None, data: Sequences) -> None:
    """Label the axis, which counts steps, with their times if they have any."""
    panel.xaxis.set_major_locator(MaxNLocator(7, integer=True))
    panel.set_xlabel("step" if times is None else label(data.time_name))
    if times is None:
        return

    def time_of(step: float, _: object) -> str:
        if not 0 <= step < len(times):
            return ""
        time = times[round(step)]
        if times.dtype.kind == "M":
            return str(np.datetime_as_string(time, unit="auto")).replace("T", " ")
        return f"{time:.7g}" if times.dtype.kind == "f" else str(time)

    panel.xaxis.set_major_formatter(FuncFormatter(time_of))


def _draw(
    panel: Axes, model: DynamicNet, variable: int, steps: Array, track: _Track, seen: Floats, colour: str
) -> None:
    name = model.variables.names[variable]
    panel.set_title(label(model.variables.labels.get(name, name), 60), fontsize=10, pad=3)
    if track.probabilities is None:
        _draw_number(panel, steps, track, seen, colour)
    else:
        _draw_states(panel, model, variable, steps, track.probabilities, seen)


def _draw_number(panel: Axes, steps: Array, track: _Track, seen: Floats, colour: str) -> None:
    low, high = track.bounds.T
    if len(steps) == 1:
        panel.vlines(steps, low, high, color=tint(colour, 0.4), linewidth=6)
    panel.fill_between(steps, low, high, color=tint(colour, 0.3), linewidth=0)
    is_long = len(steps) > _MOST_DOTS
    panel.plot(
        steps, track.means, color=colour, linewidth=0.7 if is_long else 1.4, marker="o" if len(steps) == 1 else ""
    )
    panel.plot(steps, seen, ".", color=_SEEN, markersize=1 if is_long else 4, rasterized=is_long)


def _draw_states(panel: Axes, model: DynamicNet, variable: int, steps: Array, shares: Floats, seen: Floats) -> None:
    states = model.variables.states[variable]
    starts = np.unique(np.linspace(0, len(steps), _MOST_COLUMNS, endpoint=False).astype(int))
    sizes = np.diff([*starts, len(steps)])
    shares = np.add.reduceat(shares, starts) / sizes[:, None]
    edges = np.append(steps[starts], steps[-1] + 1) - 0.5
    if len(states) > _MOST_STATES:
        rows = np.arange(len(states) + 1) - 0.5
        panel.pcolormesh(edges, rows, shares.T, cmap="Blues", vmin=0, vmax=1, rasterized=True)
        panel.plot(steps, seen, ".", color=_SEEN, markersize=2)
        marked = np.linspace(0, len(states) - 1, 4).astype(int)
        panel.set_yticks(marked, [label(states[state], 14) for state in marked])
        return

    palette = _palette(len(states), is_ordered=model.variables.names[variable] in model.variables.bins)
    bottom = np.zeros(len(edges))
    for column, colour in zip(shares.T, palette, strict=True):
        top = bottom + np.append(column, column[-1])
        panel.fill_between(edges, bottom, top, step="post", color=colour, linewidth=0, antialiased=False)
        bottom = top
    _draw_observed_states(panel, edges, seen[starts], palette)
    panel.set_ylim(0, 1.2)
    panel.set_yticks([0, 0.5, 1, 1.13], ["0", "0.5", "", "seen" if panel.get_label() == _HAS_STRIP else ""])
    keys = [Patch(color=colour, label=label(state, 16)) for state, colour in zip(states, palette, strict=True)]
    spacing = {"labelspacing": 0.15, "handlelength": 1.0, "columnspacing": 0.8, "borderpad": 0}
    panel.legend(
        handles=keys[::-1], loc="center left", bbox_to_anchor=(1, 0.5), fontsize=8, ncols=1 + (len(keys) > 6), **spacing
    )


def _draw_observed_states(panel: Axes, edges: Floats, seen: Floats, palette: list[str]) -> None:
    """A strip above the probabilities, in the colour of each state that was observed."""
    is_seen = ~np.isnan(seen)
    if not is_seen.any():
        return
    strip = np.ones((1, len(seen), 3))
    strip[0, is_seen] = np.array([to_rgb(colour) for colour in palette])[seen[is_seen].astype(int)]
    panel.set_label(_HAS_STRIP)
    panel.pcolormesh(edges, [1.06, 1.2], strip, rasterized=True)


def _palette(count: int, *, is_ordered: bool) -> list[str]:
    """Bins go from light to dark."""
    if not is_ordered:
        return colours(count)
    return [tint("#08306b", share) for share in np.linspace(0.12, 1, count)]
