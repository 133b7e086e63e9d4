"""Baum-Welch: EM for a hidden Markov model.

    initial(i)  ~ sum over sequences of gamma_0(i)
    A(i, j)     ~ sum over steps of xi_t(i, j)
    emissions     maximise sum_t sum_k gamma_t(k) log p(x_t | k)

The update reads only sums over the data. An iteration costs O(steps K^2), and never lowers the objective.

Where EM crawls, it leaps as in Varadhan and Roland's SQUAREM: along the parabola through its last three points, as far
as their gains say that it has left to go. One plain step follows, and the leap is kept only if that ends higher.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

import numpy as np

from sepset.core.arrays import Floats
from sepset.core.errors import InputError
from sepset.core.report import Callback, Progress
from sepset.distributions import tables
from sepset.distributions.base import FitSettings
from sepset.learning.stopping import Stopping
from sepset.models.hmm import effects, stationary
from sepset.models.hmm.observations import Sums
from sepset.models.hmm.parameters import Chart, Parameters

_PLAIN = 30  # iterations before the first leap


class Data(Protocol):
    """Steps in memory, on a card, or on a cluster."""

    @property
    def filled_steps(self) -> int: ...

    def expect(self, parameters: Parameters) -> Sums: ...

    def log_likelihood(self, parameters: Parameters) -> float: ...


@dataclass(frozen=True)
class Run:
    """Where one run of EM ended; or, with no `reason`, where it stands."""

    parameters: Parameters
    log_likelihood: float
    history: tuple[float, ...]
    converged: bool = False
    reason: str = ""
    occupancy: Floats | None = None  # (K,): the expected number of steps in each state, at the last E-step
    departures: Floats | None = None  # (K,): how many of those had a next step


@dataclass
class Journal:
    """The runs of one fit, in order. The fit is deterministic, so given its journal it can replay them and go on."""

    runs: list[Run] = field(default_factory=list)
    _started: int = 0

    def open(self, key: str) -> None:
        """A fit begins. `key` tells its data and options from any others."""
        self._started = 0

    def begin(self) -> Run | None:
        self._started += 1
        return self.runs[self._started - 1] if self._started <= len(self.runs) else None

    def note(self, run: Run) -> None:
        self.runs[self._started - 1 :] = [run]

    def close(self, finished: bool) -> None:
        """The fit has ended, or was interrupted."""


def maximise(parameters: Parameters, sums: Sums, settings: FitSettings) -> Parameters:
    """The M-step."""
    initial, transitions, emissions, slopes, is_stationary = parameters
    if "initial" not in settings.frozen and not is_stationary:
        initial = tables.from_counts(sums.first, initial, settings.smoothing)
    if "transitions" in settings.frozen:
        pass
    elif slopes is not None:
        transitions, slopes = effects.improved(transitions, slopes, sums.curvature, settings.reach, settings.smoothing)
    elif is_stationary:
        transitions = stationary.transitions_for(
            sums.first, sums.pairs + settings.smoothing * (transitions > 0), transitions
        )
        initial = stationary.law(transitions)
    else:
        transitions = tables.from_counts(sums.pairs, transitions, settings.smoothing)
    if "emissions" not in settings.frozen:
        emissions = emissions.reestimate(sums.statistics, settings)
    return Parameters(initial, transitions, emissions, slopes, is_stationary)


def log_prior(parameters: Parameters, smoothing: float) -> float:
    first = 0.0 if parameters.stationary else tables.log_prior(parameters.initial, smoothing)
    return first + tables.log_prior(parameters.transitions, smoothing) + parameters.emissions.log_prior(smoothing)


class _Point(NamedTuple):
    parameters: Parameters
    log_likelihood: float
    objective: float
    sums: Sums | None


@dataclass(frozen=True)
class Learner:
    settings: FitSettings
    stopping: Stopping
    callback: Callback = None
    journal: Journal | None = None

    def _visit(self, data: Data, parameters: Parameters, last: bool = False) -> _Point:
        sums = None if last else data.expect(parameters)
        log_likelihood = data.log_likelihood(parameters) if sums is None else sums.log_likelihood
        return _Point(parameters, log_likelihood, log_likelihood + log_prior(parameters, self.settings.smoothing), sums)

    def _step(self, data: Data, point: _Point, last: bool = False) -> _Point:
        assert point.sums is not None
        return self._visit(data, maximise(point.parameters, point.sums, self.settings), last)

    def _leap(self, data: Data, points: Sequence[_Point]) -> _Point | None:
        before, gain = np.diff([point.objective for point in points])
        if not 0.5 * before < gain or not points[-1].parameters.emissions.estimates():
            return None
        chart = Chart(points[-1].parameters, self.settings.frozen)
        start, middle, end = (chart.pack(point.parameters) for point in points)
        # A power of two, so that rounding in the gains seldom changes the course of a fit.
        length = 2.0 ** min(round(-math.log2(1 - math.sqrt(gain / before))) if gain < before else 5, 8)
        floored = set(chart.centre.emissions.collapsed(self.settings))
        while length >= 2 and np.isfinite(start + middle).all():
            working = start + 2 * length * (middle - start) + length**2 * (end - 2 * middle + start)
            working, length = np.where(chart.logged(), working.clip(end - 5, end + 5), working), length / 4
            try:
                landed = chart.unpack(working)
            except InputError:
                continue
            if floored or landed.emissions.collapsed(self.settings):
                return None
            if (point := self._visit(data, landed)).objective > -np.inf:
                point = self._step(data, point)
            if point.objective > points[-1].objective:
                return point
        return None

    def run(self, data: Data, parameters: Parameters, stage: str = "fitting") -> Run:
        """Iterate from `parameters`. If the data is impossible under them, the run ends at once, at -inf."""
        history, stopping = list[float](), self.stopping
        if self.journal is not None and (earlier := self.journal.begin()) is not None:
            if earlier.reason:
                return earlier
            parameters, history = earlier.parameters, list(earlier.history[:-1])
        points, sums = [self._visit(data, parameters, len(history) == stopping.max_iter)], None
        while True:
            point = points[-1]
            history.append(point.objective)
            run, sums = Run(point.parameters, point.log_likelihood, tuple(history)), point.sums or sums
            if (verdict := stopping.verdict(history, data.filled_steps)) is not None:
                usage = (None, None) if sums is None else (sums.first + sums.pairs.sum(axis=0), sums.pairs.sum(axis=1))
                run = Run(point.parameters, point.log_likelihood, run.history, *verdict, *usage)
            if self.journal is not None:
                self.journal.note(run)
            if self.callback is not None:
                self.callback(Progress(stage, len(history) - 1, point.objective))
            if verdict is not None:
                return run
            due = len(points) == 3 and len(history) > _PLAIN and len(history) % 4 == 0 and stopping.tol is not None
            leap = self._leap(data, points) if due else None
            points = [leap] if leap else [*points[-2:], self._step(data, point, len(history) == stopping.max_iter)]
