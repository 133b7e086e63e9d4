"""A forecast's fan, a check's residuals, and the criteria for the number of states."""

from typing import Any

import numpy as np
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from sepset.core.errors import InputError
from sepset.models.hmm.checking import Check
from sepset.models.hmm.forecasting import Forecast
from sepset.models.hmm.observations import as_columns
from sepset.models.hmm.results import Selection
from sepset.views.colours import colours
from sepset.views.figures import Plot, label, steps_ahead

_PANELS = 4
_DOTS = 5000
_NAMED = 12
_INK = "#33415c"


def plot(subject: Any) -> Plot:
    if isinstance(subject, Forecast):
        return _fan(subject)
    if isinstance(subject, Check):
        return _residuals(subject)
    if isinstance(subject, Selection):
        return _criteria(subject)
    raise InputError("this result has no plot; print it, or take its `to_frame()`")


def _stack(panel: Any, laws: Any, names: Any, title: str, past: int = 0) -> None:
    edges = np.arange(len(laws) + 1) + 0.5 - past
    areas = panel.stackplot(edges, np.vstack([laws, laws[-1:]]).T, colors=colours(len(names)), step="post", linewidth=0)
    panel.set(ylim=(0, 1), ylabel=f"P({title})")
    if len(names) <= _NAMED:
        panel.legend(areas, map(label, names), loc="center left", bbox_to_anchor=(1, 0.5))


def _fan(forecast: Forecast) -> Plot:
    model, ahead = forecast.model, np.arange(1, len(forecast.probabilities) + 1)
    columns = model.columns[:_PANELS]
    figure = Plot(9, 1.9 + (3 if len(columns) == 1 else 1.9 * len(columns)))
    axes = figure.subplots(len(columns) + 1, sharex=True, height_ratios=[2.0] * len(columns) + [1])
    for d, (panel, name) in enumerate(zip(axes, columns, strict=False)):
        if name in forecast.symbols:
            _stack(
                panel, np.column_stack([*forecast.symbols[name].values()]), list(forecast.symbols[name]), label(name)
            )
            continue
        past: Any = (
            as_columns(forecast.data)[-max(3 * len(ahead), 30) :, d].astype(float) if len(forecast.data.steps) else []
        )
        panel.plot(np.arange(1 - len(past), 1), past, ".-", color="#777777", linewidth=1)
        for level, shade in zip(
            sorted({forecast.level, 0.8, 0.5}, reverse=True), ("#d9e6f2", "#aac7e2", "#76a4cf"), strict=False
        ):
            low, high = forecast.interval(name, level).T
            edges = np.append(ahead - 0.5, len(ahead) + 0.5)
            panel.stairs(high, edges, baseline=low, fill=True, color=shade, label=f"{100 * level:g}%")
        panel.plot(ahead, forecast.means[name], ".-", color=_INK, label="mean")
        panel.set_ylabel(label(name))
        panel.use_sticky_edges = False
        panel.legend(loc="center left", bbox_to_anchor=(1, 0.5))
    before = model.smooth(forecast.data, unknown="missing").steps[-max(3 * len(ahead), 30) :]
    _stack(axes[-1], np.vstack([before, forecast.probabilities]), model.states, "state", len(before))
    axes[-1].axvline(0.5, color="white")
    axes[-1].set_xlabel(steps_ahead(forecast.notes))
    axes[-1].xaxis.set_major_locator(MaxNLocator(integer=True))
    axes[0].set_title("Forecast", fontweight="bold")
    return figure


def _residuals(check: Check) -> Plot:
    from scipy.special import ndtri

    columns = check.path.model.columns[:_PANELS]
    figure = Plot(11, 0.5 + 2.7 * len(columns))
    for d, (series, quantiles, lags) in enumerate(
        figure.subplots(len(columns), 3, width_ratios=[1.7, 1, 1.2], squeeze=False)
    ):
        z = check.residuals.steps[:, d]
        shown, ranked = np.arange(0, len(z), len(z) // _DOTS + 1), np.sort(z[~np.isnan(z)])
        palette = np.array(colours(len(check.shares)))[check.path.indices[shown]]
        series.scatter(shown, z[shown], float(np.clip(3000 / len(z), 3, 16)), palette, linewidths=0)
        series.hlines([-1.96, 1.96], 0, len(z), "#999999", "dashed", linewidth=1)
        series.set(xlabel="step", ylabel=f"residual of {label(columns[d], 18)}", title="Coloured by state" * (not d))
        if not d and len(states := check.path.model.states) <= _NAMED:
            keys = [Patch(color=colour) for colour in colours(len(states))]
            figure.legend(keys, map(label, states), loc="outside lower left", ncols=len(states))
        normal = ndtri((np.arange(len(ranked)) + 0.5) / max(len(ranked), 1))
        kept = (np.abs(normal) > 2.8) | (np.arange(len(ranked)) % (len(ranked) // _DOTS + 1) == 0)
        quantiles.axline((0, 0), slope=1, color="#999999", linewidth=1)
        quantiles.scatter(normal[kept], ranked[kept], 10, _INK, linewidths=0, zorder=3)
        quantiles.set(xlabel="normal quantile", title="Against the normal law" * (not d))
        correlations, band = check.autocorrelations[:, d], 1.96 / np.sqrt(max(len(ranked), 1))
        lags.axhspan(-band, band, color="#e4e4e4")
        lags.bar(np.arange(1, len(correlations) + 1), correlations, 0.5, color=_INK)
        lags.set(xlabel="lag", title="Autocorrelation, and its 95% band" * (not d))
        lags.set_ylim(-(reach := 1.15 * max(np.abs(correlations).max(), 1.5 * band)), reach)
        lags.xaxis.set_major_locator(MaxNLocator(integer=True))
    return figure


def _criteria(selection: Selection) -> Plot:
    columns, figure = selection.columns(), Plot(6, 3.8)
    panel = figure.subplots()
    for name, colour in zip(("aic", "bic"), colours(2), strict=True):
        panel.plot(columns["states"], columns[name], "o-", color=colour, label=name.upper())
    panel.axvline(selection.chosen, color="#999999", linestyle="--", linewidth=1)
    panel.set(xlabel="states", xticks=columns["states"], title=f"Lower is better; {selection.chosen} states were kept")
    panel.legend()
    return figure
