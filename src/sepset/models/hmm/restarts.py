"""A fit from scratch: run EM from several starts on a sample of the data, then finish the best on all of it."""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

import numpy as np

from sepset.core.arrays import Ints, offsets_of
from sepset.core.stopping import Stopping
from sepset.models.hmm.baum_welch import Learner, Run
from sepset.models.hmm.counting import count
from sepset.models.hmm.observations import Observations
from sepset.models.hmm.parameters import Parameters
from sepset.models.hmm.starts import guesses, in_turn
from sepset.models.hmm.training import Observed

_TRIAL = Stopping(max_iter=150, tol=1e-6)
_TRIAL_STEPS = 100_000
_STRETCHES = 64
_MOST_HELD = 10_000_000  # steps that may serve as the sample, where a smaller one misses a column


def search(
    data: Observed, blank: Parameters, learner: Learner, restarts: int, rng: np.random.Generator, stage: str = ""
) -> tuple[Run, int]:
    """The best run, and how many of the starts reached its peak. Its history is on all the data."""
    trial, settings, stopping = _sample(data, blank), learner.settings, learner.stopping
    brief = replace(
        learner, stopping=Stopping(min(_TRIAL.max_iter, stopping.max_iter), max(_TRIAL.tol or 0, stopping.tol or 0))
    )
    best: tuple[float, Parameters, Run] | None = None
    merits = []
    for number, states in enumerate(islice(_assignments(trial, blank, rng), restarts), 1):
        start = loosened(count(trial.pinned(states).tally, blank, replace(settings, smoothing=0.0))[0], blank, 0.1)
        run = brief.run(trial, start, f"{stage}start {number} of {restarts}")
        # A state that sits on one value gains likelihood from the floor alone, so it pays for its parameters.
        collapsed = {state for state, _ in run.parameters.emissions.collapsed(settings)}
        merits.append(run.history[-1] - 2 * math.log(len(trial.x) + 1) * len(collapsed))
        if best is None or merits[-1] > best[0] + 1e-4 * math.sqrt(len(trial.x)):
            best = merits[-1], start, run
    assert best is not None
    # What the sample never showed must stay possible in the rest.
    start = best[1] if len(trial.x) == data.lengths.sum() else loosened(best[2].parameters, blank, 1e-3)
    reached = sum(merit >= best[0] - 0.05 - 2e-5 * len(trial.x) for merit in merits)
    return learner.run(data, start, f"{stage}best start"), reached


def loosened(parameters: Parameters, blank: Parameters, share: float) -> Parameters:
    """With no probability at 0 but those of `blank`."""
    initial = 0.1 * parameters.initial + 0.9 * blank.initial
    transitions = (1 - share) * parameters.transitions + share * blank.transitions
    return parameters._replace(initial=initial, emissions=parameters.emissions.loosened()).replaced(
        {"transitions": transitions}
    )


def _sample(data: Observed, blank: Parameters) -> Observations:
    """All the data if it is small; else stretches spread evenly over it, each a sequence of its own. Where not every
    state can come first, they are whole sequences."""
    states, total, offsets = len(blank.initial), int(data.lengths.sum()), offsets_of(data.lengths)
    wanted = max(200 * states, min(_TRIAL_STEPS, 30_000_000 // states**2))
    if total > 2 * wanted:
        firsts, lengths = (
            np.linspace(0, total - wanted // _STRETCHES, _STRETCHES).astype(np.int64),
            np.full(_STRETCHES, wanted // _STRETCHES),
        )
        if not blank.initial.all():
            chosen = np.flatnonzero(data.lengths)[:: total // wanted]
            firsts, lengths = offsets[chosen], data.lengths[chosen]
        opens = offsets_of(lengths)[:-1]
        trial = data.take(np.arange(lengths.sum()) + np.repeat(firsts - opens, lengths), opens)
        if not np.isnan(trial.x).all(axis=0).any() or total > _MOST_HELD:
            return trial
    return data.take(np.arange(total), np.zeros(1, np.int64))


def _assignments(observed: Observations, blank: Parameters, rng: np.random.Generator) -> Iterator[Ints]:
    """Guesses at each step's state that agree with the labels, if there are any."""
    labels, states, allowed = observed.labels, observed.states, blank.transitions > 0
    free = guesses(blank.emissions.coordinates(observed.x, rng), states, rng)
    if not allowed.all():
        free = (
            in_turn(free, observed.lengths, states, rng)
            if not np.tril(allowed, -1).any()
            else (rng.permutation(states)[guess] for guess in free)
        )
    if labels is None:
        yield from free
        return
    from scipy.optimize import linear_sum_assignment

    yield labels
    known = labels >= 0
    for guess in free:
        overlap = np.bincount(guess[known] * states + labels[known], minlength=states**2).reshape(states, states)
        yield np.where(known, labels, linear_sum_assignment(overlap, maximize=True)[1][guess])
