"""What `HMM.fit` does: for each number of states, pick the learner and run it; then keep the best by BIC."""

import hashlib
import math
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from sepset.core import checks, interrupts, names
from sepset.core.arrays import Ints
from sepset.core.errors import InputError
from sepset.core.names import Name, counted
from sepset.core.report import Callback, FitReport
from sepset.core.shards import Stretches
from sepset.core.stopping import Stopping
from sepset.models.hmm import learning
from sepset.models.hmm.baum_welch import Journal, Learner, Run
from sepset.models.hmm.emissions.choice import Choice, EmissionChoice
from sepset.models.hmm.parameters import Chart, Parameters
from sepset.models.hmm.restarts import loosened, search
from sepset.models.hmm.results import Candidate, Selection
from sepset.models.hmm.shape import Shape
from sepset.models.hmm.training import Observed, Survey, Training


class Fitted(NamedTuple):
    parameters: Parameters
    states: tuple[Name, ...]
    report: FitReport
    candidate: Candidate


@contextmanager
def journalled(journal: Journal | None, data: Training, *options: Any) -> Iterator[None]:
    if journal is None:
        yield
        return
    if not isinstance(journal, Journal):
        raise InputError("checkpoint takes a Checkpoint, as in checkpoint=ss.Checkpoint('fit.json')")
    with np.printoptions(threshold=sys.maxsize, precision=17):
        journal.open(hashlib.sha256(data.digest() + repr(options).encode()).hexdigest())
    finished = False
    try:
        with interrupts.raised():
            yield
        finished = True
    finally:
        journal.close(finished)


@dataclass(frozen=True)
class Fitter:
    shape: Shape
    smoothing: float
    restarts: int
    stopping: Stopping
    seed: int | None
    callback: Callback = field(repr=False)
    journal: Journal | None = field(repr=False)
    device: str = field(repr=False)

    def training(self, x: Any, labels: Any = None) -> Training:
        data = Training(self.shape.arranged(Stretches.of(x, labels)), self.device)
        if not data.steps:
            raise InputError("there is no data to learn from")
        return data

    def choose(
        self, data: Training, survey: Survey, states: Any, held_out: Any = None, stage: str = ""
    ) -> tuple[Fitted, Selection]:
        if isinstance(states, range) and (data.labelled or not len(states) or min(states[0], states[-1]) < 1):
            raise InputError("a range of states must rise, from 1 or more, and takes no labels")
        counts = [learning.check_state_count(count) for count in states] if isinstance(states, range) else [states]
        fits = [
            self._fit(data, survey, count, held_out, stage + f"{count} states, " * (len(counts) > 1))
            for count in counts
        ]
        if len(fits) > 1 and not fits[0].parameters.emissions.estimates():
            raise InputError("to choose by BIC, the emission needs an `estimates` method, which counts its parameters")
        # A state that sits on one value owes its likelihood to the floor under its variance.
        best = min(fits, key=lambda fit: (fit.candidate.collapsed, fit.candidate.bic))
        return best, Selection(tuple(fit.candidate for fit in fits), len(best.states))

    def _fit(self, data: Training, survey: Survey, asked: Any, held_out: Any, stage: str) -> Fitted:
        states = learning.state_names(asked, labels := data.label_names())
        if not labels and data.steps < len(states):
            raise InputError(f"{counted(len(states), 'state')} cannot be learned from {counted(data.steps, 'step')}")
        observed = data.observe(blank := data.blank(survey, len(states)), states)
        learner = Learner(observed.settings(self.smoothing), self.stopping, self.callback, self.journal)
        run, reached = self._learn(observed, blank, learner, stage)
        notes = learning.scratch_notes(data.source, observed, states, self.shape.pattern is None)
        report, check = learning.report(run, data.source, observed, learner.settings, states, notes), None
        if isinstance(held_out, float):
            kept = observed.leading(_leading(data.lengths, held_out))
            partial = self._learn(kept, blank, learner, f"{stage}holding out, ")[0].parameters
            check = observed.log_likelihood(partial) - kept.log_likelihood(partial)
        elif held_out is not None:
            other = Training(Stretches.of(held_out, None, data.source), self.device)
            check = other.observe(blank, states, skip_unknown=True).log_likelihood(run.parameters)
        size, collapsed = Chart(blank).size, bool(run.parameters.emissions.collapsed(learner.settings))
        aic, bic = (cost * size - 2 * run.log_likelihood for cost in (2, math.log(max(observed.filled_steps, 1))))
        outcome = reached, self.restarts * bool(reached), run.converged, collapsed, check
        return Fitted(
            run.parameters, states, report, Candidate(len(states), run.log_likelihood, size, aic, bic, *outcome)
        )

    def _learn(self, observed: Observed, blank: Parameters, learner: Learner, stage: str) -> tuple[Run, int]:
        """The run, and how many starts reached its peak; 0 if it needed none."""
        if observed.counts.labelled < observed.lengths.sum():
            run, reached = search(observed, blank, learner, self.restarts, checks.generator(self.seed), stage)
            sortable = not observed.counts.labelled and self.shape.pattern is None
            return learning.in_stable_order(run) if sortable else run, reached
        run = learning.by_counting(observed, blank, learner.settings)
        if not blank.emissions.closed_form or blank.effects or blank.stationary:
            return learner.run(observed, loosened(run.parameters, blank, 1e-3)), 0
        hidden_cells = self.shape.choice.covariance != "diagonal" and observed.counts.with_blanks
        return learner.run(observed, run.parameters) if hidden_cells else run, 0


def fitter_for(
    *,
    emissions: EmissionChoice = None,
    covariance: str = "diagonal",
    components: int | None = None,
    covariates: Any = (),
    lags: int = 0,
    transition_covariates: Any = (),
    pattern: Any = None,
    initial: str = "free",
    smoothing: float = 0.0,
    restarts: int = 10,
    max_iter: int = 1000,
    tol: float | None = 1e-8,
    seed: int | None = 0,
    callback: Callback = None,
    checkpoint: Journal | None = None,
    device: str = "cpu",
) -> Fitter:
    """From a user's keywords, checked."""
    parts = None if components is None else learning.check_state_count(checks.whole_number(components, "components", 1))
    choice = Choice(emissions, covariance, parts, checks.whole_number(lags, "lags"))
    inputs = (tuple(names.one_or_many(each)) for each in (covariates, transition_covariates))
    shape = Shape(
        choice, pattern, names.choose(initial, ("free", "stationary"), "initial law") == "stationary", *inputs
    )
    starts, stopping = checks.whole_number(restarts, "restarts", 1), Stopping.checked(max_iter, tol)
    return Fitter(
        shape, checks.non_negative(smoothing, "smoothing"), starts, stopping, seed, callback, checkpoint, device
    )


def _leading(lengths: Ints, share: float) -> Ints:
    """How many steps of each sequence to learn from. Of ten sequences or more, whole ones are held
    out, evenly spaced; of fewer, the end of each."""
    if not 0 < share < 1:
        raise InputError(f"held_out is {share}; give data, or a share between 0 and 1")
    kept: Ints = np.ceil(lengths * (1 - share)).astype(np.int64)
    if len(lengths) >= max(10, 1 / share):
        kept = lengths * (np.diff(np.floor(np.arange(len(lengths) + 1) * share + 1e-9)) == 0)
    return kept
