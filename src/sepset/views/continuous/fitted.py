"""What a fit adds to a chain in continuous time: tables of intervals, and prevalence."""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from sepset.core.names import counted
from sepset.models.allowed import arrow
from sepset.models.continuous.fitting.forecasting import values_in_words
from sepset.models.continuous.fitting.intervals import RateInterval, RateIntervals
from sepset.models.continuous.fitting.prevalence import Prevalence
from sepset.models.continuous.model import ContinuousChain
from sepset.models.continuous.results import ContinuousForecast
from sepset.views import report
from sepset.views.colours import colours
from sepset.views.document import Block, Table, number, probabilities, rows_table

if TYPE_CHECKING:
    from sepset.views.figures import Plot

_MOST_ROWS = 120
_MOST_TIMES = 11
_MOST_PANELS = 12
_DIGITS = 4


def description(chain: ContinuousChain) -> Iterator[Block | str]:
    """How a fitted chain read its data, how many parameters it has, and its intervals."""
    if chain.estimate is None:
        return
    is_exact = chain.estimate.pattern.exact
    sentences = []
    if is_exact.all():
        sentences.append("The histories are fully observed.")
    elif is_exact.any():
        exact = [str(chain.states[state]) for state in np.flatnonzero(is_exact).tolist()]
        sentences.append(f"Entry into {' or '.join(exact)} is exactly timed.")
    if chain.unit is not None:
        sentences.append(f"Time is in {chain.unit}.")
    sentences += report.criteria(chain.report) or [f"It has {counted(chain.n_parameters, 'free parameter')}."]
    yield " ".join(sentences)
    yield from interval_tables(chain.intervals())
    if chain.baseline:
        yield f"All that follows is for {values_in_words(chain.baseline)}."


def chain_facts(chain: ContinuousChain) -> dict[str, Any]:
    """The intervals of a fitted chain, and its count of parameters, for JSON."""
    if chain.estimate is None:
        return {}
    return {"n_parameters": chain.n_parameters, **_interval_facts(chain.intervals())}


def _interval_facts(intervals: RateIntervals) -> dict[str, Any]:
    return {
        "level": intervals.level,
        "unit": intervals.unit,
        "baseline": {str(name): value for name, value in intervals.baseline.items()},
        "intervals": [row._asdict() for row in intervals.rows],
    }


def interval_tables(intervals: RateIntervals) -> Iterator[Table]:
    """One each for the rates, the hazard ratios and the mean stays."""
    coverage = f"with {100 * intervals.level:g}% intervals"
    subject = f" for {values_in_words(intervals.baseline)}" if intervals.baseline else ""
    per_unit = "" if intervals.unit is None else f" per {intervals.unit.removesuffix('s')}"
    in_unit = "" if intervals.unit is None else f" in {intervals.unit}"
    yield _table(f"Rates{per_unit}{subject}, {coverage}", "rate", intervals["rates"])
    if intervals["hazard_ratios"]:
        yield _table(f"Hazard ratios, {coverage}", "hazard ratio", intervals["hazard_ratios"])
    yield _table(f"Mean stays{in_unit}{subject}, {coverage}", "mean stay", intervals["mean_stays"])


def _table(title: str, what: str, rows: list[RateInterval]) -> Table:
    names = [str(row.state) if row.to is None else arrow(row.state, row.to) for row in rows]
    columns: list[Any] = [
        [f"{row.covariate} on {name}" if row.covariate else name for row, name in zip(rows, names, strict=True)]
    ]
    for end in ("estimate", "low", "high"):
        columns.append([float(f"{getattr(row, end):.{_DIGITS}g}") for row in rows])
    columns.append([row.status for row in rows])
    return rows_table(title, ["", what, "low", "high", ""], columns, _MOST_ROWS)


def forecast_intervals(forecast: ContinuousForecast) -> Iterator[Table]:
    """The ends of a forecast's intervals, if it has any."""
    if forecast.low is None or forecast.high is None:
        return
    times = [number(time) for time in forecast.times.tolist() for _ in forecast.states]
    states = list(map(str, forecast.states)) * len(forecast.times)
    ends = [probabilities(table.ravel()) for table in (forecast.probabilities, forecast.low, forecast.high)]
    title = f"With {100 * forecast.level:g}% intervals"
    yield rows_table(title, ["time", "state", "probability", "low", "high"], [times, states, *ends], _MOST_ROWS)


def prevalence_table(prevalence: Prevalence) -> Table:
    """Both shares of each state; of many times, some that are evenly spread."""
    rows = np.unique(np.linspace(0, len(prevalence.times) - 1, min(len(prevalence.times), _MOST_TIMES)).astype(int))
    header = ["time", "followed"]
    columns: list[Any] = [list(map(number, prevalence.times[rows].tolist())), prevalence.followed[rows]]
    for place, state in enumerate(prevalence.states[:_MOST_PANELS]):
        header += [f"{state}: seen", "fitted"]
        columns += [probabilities(prevalence.observed[rows, place]), probabilities(prevalence.fitted[rows, place])]
    return rows_table("Prevalence, by the time since the first visit", header, columns)


def prevalence_plot(prevalence: Prevalence) -> "Plot":
    """A panel for each state, or for the commonest of many."""
    from sepset.views.figures import Plot, label, style

    shown = np.sort(np.argsort(-prevalence.fitted.sum(axis=0), kind="stable")[:_MOST_PANELS])
    width = 2 if len(shown) == 4 else min(len(shown), 3)
    height = math.ceil(len(shown) / width)
    order = np.argsort(prevalence.times)
    times = prevalence.times[order]
    title = "Fitted and observed prevalence"
    if len(shown) < len(prevalence.states):
        title += f", of {len(shown)} of {len(prevalence.states):,} states"

    with style():
        figure = Plot(9, 1.2 + 2.3 * height)
        for place, (state, colour) in enumerate(zip(shown, colours(len(shown)), strict=True)):
            panel = figure.add_subplot(height, width, place + 1)
            panel.plot(times, prevalence.fitted[order, state], color=colour, linewidth=2.2, label="fitted")
            panel.plot(times, prevalence.observed[order, state], color="#333333", linewidth=1, label="observed")
            panel.set(title=label(prevalence.states[state]), ylim=(0, None), xmargin=0)
            if place == 0:
                panel.legend()
        figure.suptitle(title, x=0.01, ha="left")
        figure.supxlabel(f"{prevalence.unit or 'time'} since the first visit", fontsize=10)
        figure.supylabel("share of subjects", fontsize=10)
    return figure
