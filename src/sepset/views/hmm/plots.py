"""A series coloured by state, with the state probabilities under it; or a model's own parameters."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from sepset.core.arrays import Array, Floats, Ints
from sepset.core.errors import InputError
from sepset.core.names import Name
from sepset.distributions.base import Emission
from sepset.distributions.categorical import Categorical
from sepset.distributions.marginal import Marginal
from sepset.models.hmm.model import HMM
from sepset.models.hmm.observations import as_columns
from sepset.models.hmm.results import Path
from sepset.views.colours import colours
from sepset.views.figures import Plot, heat_map, label, style

_PANELS = 6
_NAMED = 20  # the most states in a legend, symbols on an axis, or sequences marked
_DOTS = 20_000
_BINS = 1500
_LINE_STYLES = ("-", "--", ":", "-.")


def plot(subject: Any, data: Any) -> Plot:
    with style():
        if not isinstance(subject, HMM | Path):
            from sepset.views.hmm import analyses

            return analyses.plot(subject)
        if isinstance(subject, Path):
            return _series(subject)
        return _parameters(subject) if data is None else _series(subject.decode(data))


def _by_column(model: HMM) -> list[tuple[int, Name, Emission, int]]:
    """Each column's index and name, its emission, and its index within that."""
    found = model.emissions.leaves(range(len(model.columns)))
    columns = [(int(d), model.columns[int(d)], part, own) for part, each in found for own, d in enumerate(each)]
    return sorted(columns, key=lambda column: column[0])


def _finish(figure: Plot, model: HMM, title: str) -> Plot:
    if len(model.columns) > _PANELS:
        title += f" (the first {_PANELS} of {len(model.columns)} columns)"
    figure.suptitle(title, x=0.01, ha="left", fontweight="bold")
    if len(model.states) <= _NAMED:
        handles = [Patch(color=colour) for colour in colours(len(model.states))]
        figure.legend(handles, [label(state) for state in model.states], title="state", loc="outside right center")
    return figure


def _series(path: Path) -> Plot:
    model, data = path.model, path.data
    if not len(path.indices):
        raise InputError("there are no steps to plot")
    x = model.emissions.encode(as_columns(data)[:, : len(model.columns)], skip_unknown=True)
    dated = len(data) == 1 and data.times is not None
    times = data.times if dated and data.times is not None else np.arange(len(x))
    columns, palette = _by_column(model)[:_PANELS], np.array(colours(len(model.states)))
    figure = Plot(10, 2.1 + (2.8 if len(columns) == 1 else 1.5 * len(columns)))
    ratios = [2.0 if len(columns) == 1 else 1.1] * len(columns) + [1]
    axes = figure.subplots(len(columns) + 1, sharex=True, height_ratios=ratios)
    for panel, (d, name, emission, _) in zip(axes, columns, strict=False):
        if isinstance(emission, Categorical) and len(x) > _BINS and len(emission.symbols) <= len(_LINE_STYLES) * 2:
            _shares(panel, times, x[:, d], emission, path.indices, palette)
            panel.set_ylabel(f"share of each {label(name)}")
            continue
        _dots(
            panel,
            times,
            x[:, d],
            palette[path.indices[:: len(x) // _DOTS + 1]],
            not isinstance(emission, Categorical),
        )
        panel.set_ylabel(label(name))
        if isinstance(emission, Categorical) and len(emission.symbols) <= _NAMED:
            panel.set_yticks(range(len(emission.symbols)), [label(symbol) for symbol in emission.symbols])
    starts = _bins(len(x), _BINS)
    gamma = _means(model.smooth(data, unknown="missing").steps, starts)
    edges, heights = _edges(times, starts), np.vstack([gamma, gamma[-1:]]).T
    axes[-1].stackplot(edges, heights, colors=palette, step="post", linewidth=0)
    axes[-1].set(ylim=(0, 1), ylabel="P(state | data)", xlim=(edges[0], edges[-1]))
    axes[-1].set_xlabel(
        label(data.time_name) if dated else "step" if len(data) == 1 else "step, sequence after sequence"
    )
    if 1 < len(data) <= _NAMED:
        for panel in axes:
            panel.vlines(data.offsets[1:-1] - 0.5, 0, 1, "black", linewidth=0.8, transform=panel.get_xaxis_transform())
        middles = (data.offsets[:-1] + data.offsets[1:] - 1) / 2
        axes[0].secondary_xaxis("top").set_ticks(middles, [label(name, 100 // len(data)) for name in data.names])
    return _finish(
        figure,
        model,
        {"viterbi": "The likeliest path", "drawn": "A path drawn at random"}.get(
            path.method, "The likeliest state at each step"
        ),
    )


def _bins(steps: int, most: int) -> Ints:
    return np.arange(min(steps, most)) * steps // min(steps, most)


def _means(values: Floats, starts: Ints) -> Floats:
    return np.asarray(np.add.reduceat(values, starts) / np.diff(starts, append=len(values))[:, None])


def _edges(times: Array, starts: Ints) -> Array:
    """The left edge of each bin, and the right edge of the last: half way between steps."""
    times = times.astype("datetime64[us]" if times.dtype.kind == "M" else float)
    half = np.diff(times) / 2 if len(times) > 1 else np.ones(1, (times - times).dtype)
    return np.append(times[starts] - half[np.maximum(starts - 1, 0)], times[-1] + half[-1])


def _dots(panel: Axes, times: Array, values: Floats, dot_colours: Array, joined: bool) -> None:
    stride = len(values) // _DOTS + 1
    if joined and len(values) <= _BINS:
        panel.plot(times, values, color="#c4c4c4", linewidth=0.8, zorder=1)
    size = float(np.clip(6000 / len(values), 3, 24))
    panel.scatter(times[::stride], values[::stride], size, dot_colours, linewidths=0, rasterized=len(values) > _BINS)
    if stride > 1:
        panel.set_title(f"one step in {stride:,}", fontsize=9)


def _shares(panel: Axes, times: Array, codes: Floats, emission: Categorical, path: Ints, palette: Array) -> None:
    """Too many symbols to see one by one: their shares in windows, over the path's colours."""
    starts, fine = _bins(len(codes), min(100, len(codes) // 100)), _bins(len(codes), _BINS)
    edges = _edges(times, starts)
    for code in range(len(emission.symbols)):
        share = _means((codes == code)[:, None].astype(float), starts)[:, 0]
        grey = ("#111111", "#777777")[code // 4]
        panel.plot(edges[:-1] + np.diff(edges) / 2, share, _LINE_STYLES[code % 4], color=grey, linewidth=1.1)
    panel.legend(panel.lines, map(label, emission.symbols), ncols=8, loc="lower right", bbox_to_anchor=(1, 0.97))
    held = np.column_stack([np.add.reduceat(path == k, fine, dtype=int) for k in range(len(palette))]).argmax(axis=1)
    for state in np.unique(held):
        height = np.append(held, held[-1]) == state
        across = panel.get_xaxis_transform()
        panel.fill_between(
            _edges(times, fine),
            0,
            height,
            step="post",
            color=palette[state],
            alpha=0.3,
            lw=0,
            transform=across,
        )


def _parameters(model: HMM) -> Plot:
    columns, count = _by_column(model)[:_PANELS], len(model.states)
    figure = Plot(11, max(4.0, 1.7 * len(columns)))
    grid = figure.add_gridspec(len(columns), 2, width_ratios=[1, 1.4])
    heat_map(
        figure.add_subplot(grid[:, 0], box_aspect=1),
        model.transitions,
        model.states,
        model.states,
        "transitions, from row to column",
    )
    for row, (_, name, emission, d) in enumerate(columns):
        panel = figure.add_subplot(grid[row, 1])
        if isinstance(emission, Categorical):
            heat_map(panel, emission.table, model.states, emission.symbols, f"P({label(name)} | state)")
        elif type(emission).marginals is not Emission.marginals:
            _densities(panel, emission.marginals(np.zeros((1, emission.width)))[d], count)
            panel.set_xlabel(
                label(name) + ", with its covariates and lags at 0" * (emission.width > emission.n_columns)
            )
        else:
            panel.set_axis_off()
    return _finish(figure, model, "Hidden Markov model")


def _densities(panel: Axes, law: Marginal, count: int) -> None:
    # Points at each state's own quantiles too, or a narrow state would fall between them.
    values = np.linspace(*law.span(0.002), 300)
    if law.origin is None:
        values = np.append(values, law.law.ppf(np.linspace(0.002, 0.998, 60).reshape(-1, 1, 1, 1)))
    values = np.unique(np.rint(values) if law.discrete else values)
    heights = np.nan_to_num(law.density(values), posinf=np.nan)
    for density, colour in zip(heights.T, colours(count), strict=True):
        panel.plot(
            values, density, color=colour, marker="o" if law.discrete and len(values) < 40 else None, markersize=3
        )
        panel.fill_between(values, density, color=colour, alpha=0.2, linewidth=0)
    panel.set_ylabel("probability" if law.discrete else "density")
    panel.set_ylim(0, 1.05 * min(np.nanmax(heights), 3 * np.nanquantile(heights.max(axis=1), 0.9)))
