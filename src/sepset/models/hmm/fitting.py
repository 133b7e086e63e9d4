"""What `HMM.fit` does: for each number of states, pick the learner and run it; then keep the best by BIC."""

import hashlib
import math
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from sepset.core import checks, names
from sepset.core.arrays import Array, Ints, offsets_of
from sepset.core.errors import BadValue, InputError
from sepset.core.names import Name, counted
from sepset.core.report import Callback, FitReport
from sepset.core.sequences import Sequences, as_sequences
from sepset.core.stopping import Stopping
from sepset.models.hmm import learning
from sepset.models.hmm.baum_welch import Journal, Learner, Run
from sepset.models.hmm.emissions.choice import Choice, EmissionChoice
from sepset.models.hmm.observations import Observations, as_columns
from sepset.models.hmm.parameters import Chart, Parameters
from sepset.models.hmm.restarts import loosened, search
from sepset.models.hmm.results import Candidate, Selection
from sepset.models.hmm.shape import Shape


class Fitted(NamedTuple):
    parameters: Parameters
    states: tuple[Name, ...]
    report: FitReport
    candidate: Candidate


@contextmanager
def journalled(journal: Journal | None, data: Sequences, labels: Any, *options: Any) -> Iterator[None]:
    if journal is None:
        yield
        return
    if not isinstance(journal, Journal):
        raise InputError("checkpoint takes a Checkpoint, as in checkpoint=ss.Checkpoint('fit.json')")
    with np.printoptions(threshold=sys.maxsize, precision=17):
        digest = hashlib.sha256(data.lengths.tobytes() + repr(options).encode())
    for steps in (data.steps, *([] if labels is None else [data.align(labels, "labels")])):
        for part in np.array_split(steps, len(steps) // 1_000_000 + 1):
            digest.update(repr(part.tolist()).encode() if part.dtype == object else part.tobytes())
    journal.open(digest.hexdigest())
    finished = False
    try:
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

    def choose(
        self, data: Sequences, states: Any, labels: Any, held_out: Any, survey: Array | None = None, stage: str = ""
    ) -> tuple[Fitted, Selection]:
        """`survey` has the steps that settle the kind of model, if those are more than the data's."""
        if isinstance(states, range) and (labels is not None or not len(states) or min(states) < 1):
            raise InputError("a range of states must rise, from 1 or more, and takes no labels")
        counts = [learning.check_state_count(count) for count in states] if isinstance(states, range) else [states]
        fits = [
            self.fit(data, count, labels, held_out, survey, stage + f"{count} states, " * (len(counts) > 1))
            for count in counts
        ]
        if len(fits) > 1 and not fits[0].parameters.emissions.estimates():
            raise InputError("to choose by BIC, the emission needs an `estimates` method, which counts its parameters")
        # A state that sits on one value owes its likelihood to the floor under its variance.
        best = min(fits, key=lambda fit: (fit.candidate.collapsed, fit.candidate.bic))
        return best, Selection(tuple(fit.candidate for fit in fits), len(best.states))

    def fit(self, data: Sequences, states: Any, labels: Any, held_out: Any, survey: Array | None, stage: str) -> Fitted:
        state_names, pinned = learning.states_and_labels(data, states, labels)
        values = as_columns(data)
        if pinned is None and len(values) < len(state_names):
            raise InputError(
                f"{counted(len(state_names), 'state')} cannot be learned from {counted(len(values), 'step')}"
            )
        try:
            blank = self.shape.blank(
                len(state_names), values if survey is None else survey, data.columns or range(values.shape[1])
            )
        except BadValue as error:
            raise data.explain(error) from None
        observed = Observations.encode(data, blank, labels=pinned)
        learner = Learner(learning.settings_for(observed, self.smoothing), self.stopping, self.callback, self.journal)
        run, reached = self._learn(observed, blank, learner, stage)
        if not run.log_likelihood > -np.inf:
            observed.raise_impossible(run.parameters, data)
        check = None
        if isinstance(held_out, float):
            kept = observed.take(*_leading(data.lengths, held_out))
            partial = self._learn(kept, blank, learner, f"{stage}holding out, ")[0].parameters
            check = observed.log_likelihood(partial) - kept.log_likelihood(partial)
        elif held_out is not None:
            other = Observations.encode(as_sequences(held_out, data.source), blank, skip_unknown=True)
            check = other.log_likelihood(run.parameters)
        notes = learning.scratch_notes(data, observed, state_names, self.shape.pattern is None)
        report = learning.report(run, data, observed, learner.settings, state_names, notes)
        size, collapsed = Chart(blank).size, bool(run.parameters.emissions.collapsed(learner.settings))
        criteria = (cost * size - 2 * run.log_likelihood for cost in (2, math.log(max(observed.filled_steps, 1))))
        starts = reached, self.restarts * bool(reached)
        return Fitted(
            run.parameters,
            state_names,
            report,
            Candidate(
                len(state_names),
                run.log_likelihood,
                size,
                next(criteria),
                next(criteria),
                *starts,
                run.converged,
                collapsed,
                check,
            ),
        )

    def _learn(self, observed: Observations, blank: Parameters, learner: Learner, stage: str) -> tuple[Run, int]:
        """The run, and how many starts reached its peak; 0 if it needed none."""
        if observed.labels is None or observed.labels.min() < 0:
            run, reached = search(observed, blank, learner, self.restarts, checks.generator(self.seed), stage)
            return learning.in_stable_order(
                run
            ) if observed.labels is None and self.shape.pattern is None else run, reached
        run = learning.by_counting(observed, observed.labels, blank, learner.settings)
        if not blank.emissions.closed_form or blank.effects or blank.stationary:
            return learner.run(observed, loosened(run.parameters, blank, 1e-3)), 0
        hidden_cells = self.shape.choice.covariance != "diagonal" and np.isnan(observed.x).any()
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
) -> Fitter:
    """From a user's keywords, checked."""
    parts = None if components is None else learning.check_state_count(checks.whole_number(components, "components", 1))
    choice = Choice(emissions, covariance, parts, checks.whole_number(lags, "lags"))
    inputs = (tuple(names.one_or_many(each)) for each in (covariates, transition_covariates))
    shape = Shape(
        choice, pattern, names.choose(initial, ("free", "stationary"), "initial law") == "stationary", *inputs
    )
    starts, stopping = checks.whole_number(restarts, "restarts", 1), Stopping.checked(max_iter, tol)
    return Fitter(shape, checks.non_negative(smoothing, "smoothing"), starts, stopping, seed, callback, checkpoint)


def _leading(lengths: Ints, share: float) -> tuple[Ints, Ints]:
    """The steps to learn from, and where sequences open among them. Of ten sequences or more, whole ones are held
    out, evenly spaced; of fewer, the end of each."""
    if not 0 < share < 1:
        raise InputError(f"held_out is {share}; give data, or a share between 0 and 1")
    kept = np.ceil(lengths * (1 - share)).astype(np.int64)
    if len(lengths) >= max(10, 1 / share):
        kept = lengths * (np.diff(np.floor(np.arange(len(lengths) + 1) * share + 1e-9)) == 0)
    opens = offsets_of(kept)[:-1]
    return np.arange(kept.sum()) + np.repeat(offsets_of(lengths)[:-1] - opens, kept), opens[kept > 0]
