"""A fit from scratch: run EM from several starts on a sample of the data, then finish the best on all of it."""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

import numpy as np

from sepset.core.arrays import Ints
from sepset.core.report import Callback
from sepset.core.stopping import Stopping
from sepset.models.hmm import tables
from sepset.models.hmm.baum_welch import Run, baum_welch
from sepset.models.hmm.counting import count
from sepset.models.hmm.emissions.base import Emission, FitSettings
from sepset.models.hmm.observations import Observations, Parameters
from sepset.models.hmm.starts import guesses

_TRIAL = Stopping(max_iter=150, tol=1e-6)
_TRIAL_STEPS = 100_000
_STRETCHES = 64


def search(
    observed: Observations,
    blank: Emission,
    settings: FitSettings,
    stopping: Stopping,
    restarts: int,
    rng: np.random.Generator,
    callback: Callback,
) -> Run:
    """The best run. Its history is that of its own start, on all the data."""
    trial = _sample(observed)
    brief = Stopping(min(_TRIAL.max_iter, stopping.max_iter), max(_TRIAL.tol or 0, stopping.tol or 0))
    best: tuple[float, Parameters, Run] | None = None
    for number, states in enumerate(islice(_assignments(trial, blank, rng), restarts), 1):
        start = _loosened(count(trial, states, blank, replace(settings, smoothing=0.0)), 0.1)
        run = baum_welch(trial, start, settings, brief, callback, f"start {number} of {restarts}")
        # A state that sits on one value gains likelihood from the floor alone, so it pays for its parameters.
        collapsed = {state for state, _ in run.parameters.emissions.collapsed(settings)}
        merit = run.history[-1] - 2 * math.log(len(trial.x) + 1) * len(collapsed)
        if best is None or merit > best[0] + 1e-4 * math.sqrt(len(trial.x)):
            best = merit, start, run
    assert best is not None
    # What the sample never showed must stay possible in the rest.
    start = best[1] if trial is observed else _loosened(best[2].parameters, 1e-3)
    return baum_welch(observed, start, settings, stopping, callback, "best start")


def _loosened(parameters: Parameters, share: float) -> Parameters:
    initial, transitions = (
        tables.loosened(parameters.initial, 0.9),
        tables.loosened(parameters.transitions, share),
    )
    return Parameters(initial, transitions, parameters.emissions.loosened())


def _sample(observed: Observations) -> Observations:
    """All the data if it is small; else stretches spread evenly over it, each a sequence of its own."""
    states, total = observed.states, len(observed.x)
    wanted = max(200 * states, min(_TRIAL_STEPS, 30_000_000 // states**2))
    if total <= 2 * wanted:
        return observed
    length = wanted // _STRETCHES
    steps = (np.linspace(0, total - length, _STRETCHES).astype(np.int64)[:, None] + np.arange(length)).ravel()
    if np.isnan(observed.x[steps]).all(axis=0).any():
        return observed
    opens = np.isin(steps, observed.layout.offsets)
    opens[::length] = True
    labels = None if observed.labels is None else observed.labels[steps]
    return Observations(observed.x[steps], np.diff(np.flatnonzero(opens), append=len(steps)), states, labels)


def _assignments(observed: Observations, blank: Emission, rng: np.random.Generator) -> Iterator[Ints]:
    """Guesses at each step's state that agree with the labels, if there are any."""
    labels, states = observed.labels, observed.states
    free = guesses(blank.coordinates(observed.x, rng), states, rng)
    if labels is None:
        yield from free
        return
    from scipy.optimize import linear_sum_assignment

    yield labels
    known = labels >= 0
    for guess in free:
        overlap = np.bincount(guess[known] * states + labels[known], minlength=states**2).reshape(states, states)
        yield np.where(known, labels, linear_sum_assignment(overlap, maximize=True)[1][guess])
