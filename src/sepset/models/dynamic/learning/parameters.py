"""Learning the parameters of a given graph.

With no blank, the tables are counted. Otherwise this is EM, whose E-step is exact inference on each whole sequence, so
a value that is seen long after a blank still bears on it. An iteration is linear in the steps.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple, cast

import numpy as np

from sepset.core.arrays import Floats
from sepset.core.names import counted, listed
from sepset.core.report import FitReport
from sepset.core.sequences.weights import total_steps, weighted_sum
from sepset.core.shards import InMemory
from sepset.engines.mixed.network import LinearNode
from sepset.learning.em import EM
from sepset.learning.stopping import Stopping
from sepset.models.bayesnet.cpt import CPT
from sepset.models.bayesnet.learning.cases import CaseCounter
from sepset.models.bayesnet.learning.priors import one_case_a_row
from sepset.models.bayesnet.learning.recipe import Refitted
from sepset.models.bayesnet.learning.tables import LearnedTables, TableParameters, TablesProblem, count_once, run_em
from sepset.models.dynamic.choosing import engine_for
from sepset.models.dynamic.engine import Engine, Observations
from sepset.models.dynamic.learning import anchors
from sepset.models.dynamic.learning.numbers import NumbersProblem
from sepset.models.dynamic.learning.tables import SliceTables
from sepset.models.dynamic.numeric.freezing import Freeze, frozen_parts
from sepset.models.dynamic.numeric.panel import Panel
from sepset.models.dynamic.numeric.scoring import NoClosedForm
from sepset.models.dynamic.slices import Family, Parent, Role, Slices

_TRIAL = Stopping(40, 1e-5)  # for each of several starts
_TRIAL_WITH_NUMBERS = Stopping(20, 1e-5)  # Its steps are corrected, and go further.
_NO_CLOSED_FORM = (
    "the blanks cannot be summed over exactly through time, so each node was fitted from pairs of steps, and the "
    "log-likelihood counts a node only where it and its parents were seen"
)


class SliceFit(NamedTuple):
    """Learned nodes, and how the learning went."""

    slices: Slices
    report: FitReport
    is_exact: bool = True  # whether the network can sum over the blanks that its data had


def blank_cells(slices: Slices, data: Observations) -> list[int]:
    """For each variable, the steps at which it has no value."""
    blanks: list[int] = np.count_nonzero(data.codes < 0, axis=0).tolist()
    for position, variable in enumerate(slices.numeric):
        blanks[variable] = int(np.isnan(data.numbers[:, position]).sum())
    return blanks


class _SliceTablesProblem(TablesProblem):
    """The tables of a dynamic network and the sequences to learn them from."""

    unit = "step"

    def __init__(self, start: Slices, data: Observations, options: Refitted, is_frozen: Sequence[bool]) -> None:
        self.tables = tables = SliceTables(start)
        self.observed_counts = tables.observed_counts(data)
        self.is_frozen = tables.marks([is_frozen[place] for place in tables.places], others=True)
        imagined = tables.prior(data, self.observed_counts, options.smoothing, options.prior_size)
        is_free = (tables.probabilities(start) > 0) & ~tables.layout.cells_of(self.is_frozen)
        size = total_steps(data.lengths, data.weights)
        super().__init__(
            tables.layout, InMemory(cast("CaseCounter", None)), size, np.where(is_free, imagined, 0.0), self.is_frozen
        )
        self._start = start
        self._data = data

    def e_step(self, parameters: TableParameters) -> tuple[float, Floats]:
        """The log-likelihood, and the expected count of every cell."""
        expectations = self._engine(parameters).expectations(self._data)
        return weighted_sum(expectations.log_likelihoods, self._data.weights), self.tables.expected_counts(expectations)

    def log_likelihood(self, parameters: TableParameters) -> float:
        """log P of the sequences, with their blanks summed over."""
        return weighted_sum(self._engine(parameters).log_likelihoods(self._data), self._data.weights)

    def _engine(self, parameters: TableParameters) -> Engine:
        return engine_for(self._start.with_nodes(self.tables.nodes(parameters.probabilities)))

    def slices_of(self, learned: LearnedTables) -> Slices:
        """The network with the tables that were learned. A frozen node is the very one that it started with."""
        nodes = self.tables.nodes(learned.probabilities, learned.counts)
        for place, is_frozen in zip(self.tables.places, self.is_frozen.tolist(), strict=False):
            if is_frozen:
                del nodes[place]
        return self._start.with_nodes(nodes)


def counted_once(slices: Slices, data: Observations) -> Slices:
    """With each table as the steps have it at which its family has no blank: a start for EM."""
    if not any(isinstance(family.node, CPT) for family in slices.families):
        return slices
    tables = SliceTables(slices)
    counts = tables.observed_counts(data) + one_case_a_row(tables.layout)
    return slices.with_nodes(tables.nodes(tables.layout.normalised(counts, counts)))


def learn_parameters(
    starts: Sequence[Slices], data: Observations, options: Refitted, em: EM, freeze: Freeze | None = None
) -> SliceFit:
    """The parameters, from the best of some starts that have one graph.

    `freeze` is a refit's. With None, the regressions were fitted to this data, and stand if it has no blank.
    """
    start = starts[0]
    blanks = blank_cells(start, data)
    if not start.is_tabular:
        if freeze is None and not any(blanks):
            return _with_fitted_regressions(start, data, options, "no cell is blank, so no iteration is needed")
        try:
            return _learn_with_numbers(starts, data, options, em, freeze)
        except NoClosedForm:
            if freeze is not None or len(data.codes) in blanks:
                raise
        fit = _with_fitted_regressions(start, data, options, "the nodes were fitted to pairs of steps")
        return fit._replace(report=replace(fit.report, notes=(_NO_CLOSED_FORM, *fit.report.notes)), is_exact=False)

    is_frozen = [frozen.is_whole for frozen in frozen_parts(start, freeze or ())]
    problem = _SliceTablesProblem(start, data, options, is_frozen)
    parameters = [TableParameters(problem.tables.probabilities(each)) for each in starts]
    if any(blanks):
        learned = run_em(em, problem, em.best_start(problem, parameters, _TRIAL))
    else:
        learned = count_once(em, problem, parameters[0], problem.observed_counts)
    notes = [
        *_notes_on_blanks(start, blanks, data),
        *problem.tables.notes_on_unseen_rows(learned.counts, problem.is_frozen),
    ]
    slices = problem.slices_of(learned)
    report = FitReport(
        log_likelihood=learned.log_likelihood,
        objective=learned.history[-1],
        history=learned.history,
        iterations=len(learned.history) - 1,
        converged=learned.converged,
        reason=learned.reason,
        steps=data.filled_steps(slices),
        notes=tuple(notes),
        parameters=sum(
            family.node.free_parameters
            for family, is_held in zip(slices.families, is_frozen, strict=True)
            if not is_held
        ),
    )
    return SliceFit(slices, report)


def _with_fitted_regressions(slices: Slices, data: Observations, options: Refitted, reason: str) -> SliceFit:
    """The regressions as they stand, and counted tables. Each node is scored where its family has no blank."""
    log_likelihood = 0.0
    notes = []
    if any(isinstance(family.node, CPT) for family in slices.families):
        problem = _SliceTablesProblem(slices, data, options, [False] * len(slices.families))
        start = TableParameters(problem.tables.probabilities(slices))
        learned = count_once(EM(_TRIAL), problem, start, problem.observed_counts)
        slices = problem.slices_of(learned)
        log_likelihood = learned.log_likelihood
        notes = problem.tables.notes_on_unseen_rows(learned.counts, problem.is_frozen)
    panel = Panel(slices, data).with_numbers(np.asfortranarray(data.numbers))  # Each is read once for every child.
    for family in slices.families:
        if not isinstance(family.node, CPT):
            log_likelihood += _log_likelihood_where_seen(family, panel)
    report = FitReport(
        log_likelihood=log_likelihood,
        objective=log_likelihood,
        history=(log_likelihood,),
        iterations=0,
        converged=True,
        reason=reason,
        steps=data.filled_steps(slices),
        notes=tuple(notes),
        parameters=sum(family.node.free_parameters for family in slices.families),
    )
    return SliceFit(slices, report)


def _log_likelihood_where_seen(family: Family, panel: Panel) -> float:
    steps = panel.rows_of(family)
    cases = panel.cases((*family.parents, Parent(family.variable, 0)), steps)
    is_complete = ~np.isnan(cases).any(axis=1)
    if not is_complete.all():
        cases = cases[is_complete]
    node = family.arrays()
    if isinstance(node, LinearNode):
        logs = node.log_densities(cases[:, -1], cases)
    else:
        logs = node.log_probabilities(cases)[np.arange(len(cases)), cases[:, -1].astype(np.int64)]
    return float(panel.weights[steps[is_complete]] @ logs)


class _Trial(NamedTuple):
    problem: NumbersProblem
    start: Slices
    anchors: list[anchors.Anchor]


def _trial(
    start: Slices, data: Observations, options: Refitted, em: EM, freeze: Freeze | None, hidden: Sequence[int]
) -> _Trial:
    """With the scale of each hidden number fixed, unless the user asks for the textbook's iterations."""
    frozen = frozen_parts(start, () if freeze is None else freeze)
    anchored = []
    if freeze is None:
        anchored = anchors.anchors_of(start, hidden)
        start = anchors.in_anchors_units(start, anchored)
        for place in _seen_first_regressions(start, data):
            frozen[place] = frozen[place]._replace(is_whole=True)
    elif em.stopping.tol is not None:
        anchored = anchors.anchors_of_refit(start, hidden, frozen)
    return _Trial(NumbersProblem(start, data, anchors.held(frozen, anchored), options), start, anchored)


def _most_promising(trials: Sequence[_Trial], em: EM) -> _Trial:
    """By BIC after a brief run, as a discrete parent may switch a node in one start and only shift it in another."""
    brief = em.for_trials(_TRIAL_WITH_NUMBERS)
    scored = []
    for number, trial in enumerate(trials, 1):
        run = brief.run(trial.problem, trial.start, f"start {number} of {len(trials)}")
        size = sum(family.node.free_parameters for family in trial.start.families)
        score = run.objective - size * math.log(max(trial.problem.size, 1)) / 2
        scored.append((score, trial._replace(start=run.parameters)))
    return max(scored, key=lambda pair: pair[0])[1]


def _learn_with_numbers(
    starts: Sequence[Slices], data: Observations, options: Refitted, em: EM, freeze: Freeze | None
) -> SliceFit:
    blanks = blank_cells(starts[0], data)
    hidden = [variable for variable in starts[0].numeric if blanks[variable] == len(data.codes)]
    trials = [_trial(start, data, options, em, freeze, hidden) for start in starts]
    problem, start, anchored = trials[0] if len(trials) == 1 else _most_promising(trials, em)
    run = problem.solve(em, start)
    kept = _seen_first_regressions(start, data) if freeze is None else []

    slices = run.parameters
    expectations = run.statistics or problem.e_step(slices)[1]
    if problem.tables is not None:
        slices = slices.with_nodes(problem.tables.counted(slices, expectations))
    notes = [
        *_notes_on_blanks(slices, blanks, data),
        *anchors.notes_on(slices, anchored),
        *problem.notes(slices, expectations, is_refit=freeze is not None),
    ]
    report = FitReport(
        log_likelihood=run.log_likelihood,
        objective=run.objective,
        history=run.history,
        iterations=len(run.history) - 1,
        converged=run.converged,
        reason=run.reason,
        steps=data.filled_steps(slices),
        notes=tuple(notes),
        parameters=problem.free_parameters(expectations)
        + sum(slices.families[place].node.free_parameters for place in kept),
    )
    return SliceFit(slices, report)


def _seen_first_regressions(slices: Slices, data: Observations) -> list[int]:
    """The places of the first slice's regressions that have no hidden member.

    They lean on all the steps, and EM would undo that: if every sequence starts at 0, it would allow no other start.
    """
    blanks = blank_cells(slices, data)
    places = []
    for place, family in enumerate(slices.families):
        members = [family.variable, *(parent.variable for parent in family.parents)]
        is_seen = all(blanks[member] < len(data.codes) for member in members)
        if family.role is Role.FIRST and is_seen and not isinstance(family.node, CPT):
            places.append(place)
    return places


def _notes_on_blanks(slices: Slices, blanks: Sequence[int], data: Observations) -> list[str]:
    steps = len(data.codes)
    hidden = [name for name, count in zip(slices.variables.names, blanks, strict=True) if count == steps]
    cells = sum(blanks[variable] for variable in slices.in_slice if blanks[variable] < steps)
    notes = [f"with no values, and so hidden: {listed(hidden)}"] if hidden else []
    if cells:
        notes.append(f"summed over {counted(cells, 'blank cell')}; every step counts")
    return notes
