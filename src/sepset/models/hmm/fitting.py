"""What `HMM.fit` does: for each number of states, pick the learner and run it; then keep the best by BIC."""

import hashlib
import math
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from sepset.core import checks, interrupts, names
from sepset.core.arrays import Ints
from sepset.core.errors import InputError
from sepset.core.frames import find_column
from sepset.core.names import Name, counted
from sepset.core.report import Callback, FitReport
from sepset.core.sequences import Sequences, Source, as_sequences
from sepset.core.shards import Stretches
from sepset.distributions.choice import Choice, EmissionChoice
from sepset.learning.stopping import Stopping
from sepset.models.hmm import finishing, learning, ordering
from sepset.models.hmm.baum_welch import Journal, Learner, Run
from sepset.models.hmm.counting import loosened
from sepset.models.hmm.parameters import Chart, Parameters
from sepset.models.hmm.restarts import Found, search
from sepset.models.hmm.results import Candidate, Selection
from sepset.models.hmm.shape import Shape
from sepset.models.hmm.training import Observed, Survey, Training

MAX_LAGS = 1000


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
    initial: str
    sort_by: str | None
    smoothing: float
    restarts: int
    stopping: Stopping
    seed: int | None
    callback: Callback = field(repr=False)
    journal: Journal | None = field(repr=False)
    device: str = field(repr=False)

    def without_row_counters(self, table: Sequences, notes: list[str]) -> Sequences:
        """A whole table, less the columns that only number its rows, unless the user's options speak of them."""
        kinds = self.shape.choice.kinds
        if table.columns is None or not isinstance(kinds, str | Mapping | None):
            return table
        named = [*self.shape.covariates, *self.shape.transition_covariates]
        named += kinds if isinstance(kinds, Mapping) else []
        wanted = {find_column(name, table.columns) for name in named}
        counters = [name for name in learning.row_counters(table) if name not in wanted]
        if not counters or len(counters) == self.shape.modelled(table.columns):
            return table
        notes.append(f"left out {names.listed(counters)} (a row counter); to model it, name it in `emissions`")
        return as_sequences(table, Source(tuple(name for name in table.columns if name not in counters)))

    def training(self, x: Any, labels: Any = None) -> Training:
        data = Training(self.shape.arranged(Stretches.of(x, labels)), self.device)
        if not data.steps:
            raise InputError("there is no data to learn from")
        if (lags := self.shape.choice.lags) >= data.lengths.max():
            longest = counted(int(data.lengths.max()), "step")
            raise InputError(
                f"with {counted(lags, 'lag')} no step is left to learn from: the longest sequence has {longest}"
            )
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
        found = self._learn(observed, blank, learner, stage)
        found, notes = self._named(found, observed, states, data.source)
        run = found.run
        notes += learning.counter_notes(data.source, observed)
        parameters = self._for_new_data(run, blank, observed)
        changed = None if parameters is run.parameters else parameters
        report = learning.report(run, blank, data.source, observed, learner.settings, states, notes, changed)

        held_out_score = None
        if isinstance(held_out, float):
            kept = observed.leading(_leading(data.lengths, held_out))
            partial = self._for_new_data(self._learn(kept, blank, learner, f"{stage}holding out, ").run, blank, kept)
            held_out_score = observed.log_likelihood(partial) - kept.log_likelihood(partial)
        elif held_out is not None:
            other = Training(Stretches.of(held_out, None, data.source), self.device)
            held_out_score = other.observe(blank, states, skip_unknown=True).log_likelihood(parameters)

        size = Chart(blank).size
        candidate = Candidate(
            states=len(states),
            log_likelihood=run.log_likelihood,
            parameters=size,
            aic=2 * size - 2 * run.log_likelihood,
            bic=math.log(max(observed.filled_steps, 1)) * size - 2 * run.log_likelihood,
            reached=found.reached,
            restarts=0 if _fully_labelled(observed) else self.restarts,
            converged=run.converged,
            collapsed=bool(run.parameters.emissions.collapsed(learner.settings)),
            held_out=held_out_score,
        )
        return Fitted(parameters, states, report, candidate)

    def _learn(self, observed: Observed, blank: Parameters, learner: Learner, stage: str) -> Found:
        if _fully_labelled(observed):
            return Found(self._from_labels(observed, blank, learner), reached=0, twins=None)
        found = search(observed, blank, learner, self.restarts, checks.generator(self.seed), stage)
        return found._replace(run=finishing.without_residue(found.run, observed, learner.settings))

    def _from_labels(self, observed: Observed, blank: Parameters, learner: Learner) -> Run:
        run = learning.by_counting(observed, blank, learner.settings)
        if not blank.emissions.closed_form or blank.effects or blank.stationary:
            run = learner.run(observed, loosened(run.parameters, blank, 1e-3))
            return finishing.without_residue(run, observed, learner.settings)
        hidden_cells = self.shape.choice.covariance != "diagonal" and observed.counts.with_blanks
        return learner.run(observed, run.parameters) if hidden_cells else run

    def _named(
        self, found: Found, observed: Observed, states: tuple[Name, ...], source: Source | None
    ) -> tuple[Found, list[str]]:
        """With the states in the order of their names, and what the report says of that."""
        notes = []
        numbers = np.arange(len(states))
        if observed.counts.labelled or self.shape.pattern is not None:
            if self.sort_by is not None:
                raise InputError("labels or a pattern fix the order of the states, so they cannot be sorted too")
        else:
            emissions = found.run.parameters.emissions
            order = ordering.order_of(found.run, learning.column_names(source, emissions.n_columns), self.sort_by)
            if (run := ordering.reordered(found.run, order.states)) is not None:
                found = found._replace(run=run)
                numbers = np.argsort(order.states)
                if states != tuple(range(len(states))) or self.sort_by or order.key == "spread":
                    notes.append(f"the states are sorted by {order.words}")
        if found.twins is not None:
            first, second = (states[number] for number in sorted(numbers[list(found.twins)]))
            notes.append(f"the data cannot tell states {first!r} and {second!r} apart; try fewer states")
        return found, notes

    def _for_new_data(self, run: Run, blank: Parameters, observed: Observed) -> Parameters:
        if self.initial != "blended":
            return run.parameters
        return finishing.with_blended_initial(run, blank, int(np.count_nonzero(observed.lengths)))


def _fully_labelled(observed: Observed) -> bool:
    return bool(observed.counts.labelled == observed.lengths.sum())


def fitter_for(
    *,
    emissions: EmissionChoice = None,
    covariance: str = "diagonal",
    components: int | None = None,
    covariates: Any = (),
    lags: int = 0,
    transition_covariates: Any = (),
    pattern: Any = None,
    initial: str = "blended",
    sort_by: str | None = None,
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
    if checks.whole_number(lags, "lags") > MAX_LAGS:
        raise InputError(f"{lags:,} lags are too many; the limit is {MAX_LAGS:,}")
    names.choose(initial, ("blended", "free", "stationary"), "initial distribution")
    shape = Shape(
        choice=Choice(emissions, covariance, parts, int(lags)),
        pattern=pattern,
        stationary=initial == "stationary",
        covariates=tuple(names.one_or_many(covariates)),
        transition_covariates=tuple(names.one_or_many(transition_covariates)),
    )
    return Fitter(
        shape=shape,
        initial=initial,
        sort_by=None if sort_by is None else names.choose(sort_by, ordering.SORT_KEYS, "key to sort the states by"),
        smoothing=checks.non_negative(smoothing, "smoothing"),
        restarts=checks.whole_number(restarts, "restarts", 1),
        stopping=Stopping.checked(max_iter, tol),
        seed=seed,
        callback=callback,
        journal=checkpoint,
        device=device,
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
