"""A fit from scratch: run EM from several starts on a sample of the data, then finish the best on all of it.

The best is not simply the likeliest. A state that sits on one repeated value owes its likelihood to the floor under
its variance, so any start that did not collapse beats all that did. The search has three stages.

1. Plain starts, from guesses at each step's state.
2. If those all collapsed, starts that were first fitted with the repeated values blanked out.
3. Split and merge moves from the best so far, unless most starts agree on it and it wastes no state.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import NamedTuple

import numpy as np

from sepset.core.arrays import Ints, offsets_of
from sepset.learning.stopping import Stopping
from sepset.models.hmm import split_merge
from sepset.models.hmm.baum_welch import Learner, Run
from sepset.models.hmm.collapse import cells_collapsed_on, collapsed_states
from sepset.models.hmm.counting import loosened, start_from_states
from sepset.models.hmm.observations import Observations
from sepset.models.hmm.parameters import Parameters
from sepset.models.hmm.starts import guesses, in_turn
from sepset.models.hmm.training import Observed

_TRIAL = Stopping(max_iter=150, tol=1e-6)
_TRIAL_STEPS = 100_000
_STRETCHES = 64
_MOST_HELD = 10_000_000  # steps that may serve as the sample, where a smaller one misses a column
_STEERING_ROUNDS = 2
_FINISHED = 3  # peaks that may be run to the end, in the hope of one that does not collapse
_LASTING_STAY = 0.8  # the chance of staying put, from which a state on one value is a regime, such as "off"


class Found(NamedTuple):
    """The outcome of a search. The run's history is on all the data."""

    run: Run
    reached: int  # how many of the plain starts came to its peak
    twins: tuple[int, int] | None  # two states that the data cannot tell apart


class _Trial(NamedTuple):
    start: Parameters
    run: Run
    collapsed: list[tuple[int, int | None]]  # each state and column
    merit: float  # the objective, less a price for each collapsed state

    @property
    def collapse_lasts(self) -> bool:
        """Whether states collapsed, and each of them is a regime that the series stays in."""
        stays = self.run.parameters.transitions.diagonal()
        return bool(self.collapsed) and all(stays[state] >= _LASTING_STAY for state, _ in self.collapsed)


class _Finished(NamedTuple):
    collapsed: bool
    run: Run  # on all the data
    trial: _Trial


def search(
    data: Observed, blank: Parameters, learner: Learner, restarts: int, rng: np.random.Generator, stage: str = ""
) -> Found:
    """The best of `restarts` starts and of the moves that follow from them."""
    sample = _sample(data, blank)
    stopping = Stopping(
        min(_TRIAL.max_iter, learner.stopping.max_iter), max(_TRIAL.tol or 0, learner.stopping.tol or 0)
    )
    trials = _Trials(sample, blank, replace(learner, stopping=stopping), rng, stage)
    for number, states in enumerate(islice(_assignments(sample, blank, rng), restarts), 1):
        trials.add(start_from_states(sample, states, blank, learner.settings), f"start {number} of {restarts}")
    plain = list(trials.done)
    further = restarts // 2
    trials.steer_clear(further)
    if trials.states_are_interchangeable and further:
        trials.split_and_merge(further)

    on_all_data = len(sample.x) == data.lengths.sum()
    finished = []
    for trial in trials.peaks()[:_FINISHED]:
        # What the sample never showed must stay possible in the rest.
        start = trial.start if on_all_data else loosened(trial.run.parameters, blank, 1e-3)
        run = learner.run(data, start, f"{stage}best start")
        finished.append(_Finished(bool(trials.collapsed(run)), run, trial))
        if trial.collapsed or not finished[-1].collapsed:
            break
    collapsed, run, trial = min(finished, key=lambda each: (each.collapsed, -each.run.history[-1]))
    reached = sum(trials.same_peak(each, trial) for each in plain)
    # A sample has less power to tell states apart than all the data has.
    twins = trials.twins(trial) if on_all_data and not collapsed else None
    return Found(run, reached, twins)


@dataclass
class _Trials:
    """Brief runs of EM on a sample of the data."""

    sample: Observations
    blank: Parameters
    learner: Learner
    rng: np.random.Generator
    stage: str
    done: list[_Trial] = field(default_factory=list)
    _twins: dict[int, tuple[int, int] | None] = field(default_factory=dict)  # by the identity of a trial

    @property
    def states_are_interchangeable(self) -> bool:
        """Whether there are several, and neither labels nor a pattern give them roles."""
        return self.sample.states > 1 and self.sample.labels is None and bool(self.blank.transitions.all())

    def collapsed(self, run: Run) -> list[tuple[int, int | None]]:
        return collapsed_states(self.sample, run.parameters, self.learner.settings)

    def add(self, start: Parameters, name: str) -> None:
        run = self.learner.run(self.sample, start, self.stage + name)
        collapsed = self.collapsed(run)
        price = 2 * math.log(len(self.sample.x) + 1) * len({state for state, _ in collapsed})
        self.done.append(_Trial(start, run, collapsed, run.history[-1] - price))

    def same_peak(self, first: _Trial, second: _Trial) -> bool:
        near = abs(first.merit - second.merit) <= 0.05 + 2e-5 * len(self.sample.x)
        return near and bool(first.collapsed) == bool(second.collapsed)

    def _likeliest(self, trials: list[_Trial]) -> _Trial:
        """A later trial must win by more than rounding could, so that the choice is the same in any units."""
        best = trials[0]
        for trial in trials[1:]:
            if trial.merit > best.merit + 1e-4 * math.sqrt(len(self.sample.x)):
                best = trial
        return best

    def best(self) -> _Trial:
        sound = [trial for trial in self.done if not trial.collapsed]
        if not sound:
            return self._likeliest(self.done)
        best = self._likeliest(sound)
        # A start that escaped only by wasting a state is no escape from a real regime on one value.
        regimes = [trial for trial in self.done if trial.merit > best.merit and trial.collapse_lasts]
        return self._likeliest(regimes) if regimes and self.twins(best) else best

    def peaks(self) -> list[_Trial]:
        """The best trial, and then one for each other peak at which no state collapsed, best first."""
        found = [self.best()]
        for trial in sorted(self.done, key=lambda trial: -trial.merit):
            if not trial.collapsed and not any(self.same_peak(trial, peak) for peak in found):
                found.append(trial)
        return found

    def steer_clear(self, count: int) -> None:
        """While every trial has collapsed, try starts that have never seen the values on which they did."""
        hidden = np.zeros(self.sample.x.shape, bool)
        for _ in range(_STEERING_ROUNDS):
            if not all(trial.collapsed for trial in self.done):
                return
            known = hidden.sum()
            for trial in self.done:
                hidden |= cells_collapsed_on(self.sample, trial.run.parameters, trial.collapsed)
            x = np.where(hidden, np.nan, self.sample.x)
            if hidden.sum() == known or np.isnan(x).all(axis=0).any():
                return
            rest = self.sample.with_values(x)
            for number, states in enumerate(islice(_assignments(rest, self.blank, self.rng), count), 1):
                name = f"start {number} of {count} clear of a repeated value"
                start = start_from_states(rest, states, self.blank, self.learner.settings)
                self.add(self.learner.run(rest, start, self.stage + name).parameters, name)

    def twins(self, trial: _Trial) -> tuple[int, int] | None:
        """The two most alike states, if merging them costs no more likelihood than chance would."""
        if not self.states_are_interchangeable or not trial.run.history[-1] > -np.inf:
            return None
        if id(trial) not in self._twins:
            moves = split_merge.Moves(self.sample, trial.run.parameters, self.blank, self.learner.settings)
            pair = moves.pairs[0]
            merged = self.learner.run(self.sample, moves.merged(*pair), self.stage + "merging two states")
            loss = trial.run.log_likelihood - merged.log_likelihood
            self._twins[id(trial)] = pair if loss < split_merge.chance_gain(self.blank) else None
        return self._twins[id(trial)]

    def split_and_merge(self, count: int) -> None:
        """Try `count` moves from the best trial, and again from any that beats it."""
        best = self.best()
        agreeing = sum(self.same_peak(trial, best) for trial in self.done)
        if not best.run.history[-1] > -np.inf or (2 * agreeing >= len(self.done) and not self.twins(best)):
            return
        for _ in range(self.sample.states):
            moves = split_merge.Moves(self.sample, best.run.parameters, self.blank, self.learner.settings)
            for start in moves.most_promising(count, self.rng):
                self.add(start, "splitting and merging")
                if not self.same_peak(self.best(), best):
                    break
            else:
                return
            best = self.best()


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
