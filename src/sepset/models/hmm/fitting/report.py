"""What a fit of an HMM says about itself."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from sepset.core.arrays import Bools
from sepset.core.names import Name, counted, listed
from sepset.core.report import FitReport
from sepset.core.sequences import Source, spacing_notes
from sepset.distributions.base import FitSettings
from sepset.models.hmm.baum_welch import BaumWelch, HMMRun
from sepset.models.hmm.coordinates import WorkingCoordinates
from sepset.models.hmm.dataset import StepCounts
from sepset.models.hmm.fitting.collapse import starved_states
from sepset.models.hmm.fitting.finishing import counts_as_seen
from sepset.models.hmm.parameters import Parameters

_UNUSED = 1e-6  # expected steps
_ALL_BUT_CERTAIN = 1 - 1e-6  # A state that is never left stays with this probability, however its row was rounded.
_MOST_NOTES = 10  # of one sort


def report_on(
    run: HMMRun,
    problem: BaumWelch,
    start: Parameters,
    states: Sequence[Name],
    source: Source | None,
    more_notes: Iterable[str] = (),
) -> FitReport:
    """Raises if the data is impossible. `start` has the zeros that were given, and `states` name those of the run."""
    if not run.log_likelihood > -np.inf:
        problem.data.raise_impossible(run.parameters)
    chain = run.parameters.chain
    modelled = run.parameters.emissions.n_columns
    columns = range(modelled) if source is None else source.columns[:modelled]
    notes = (
        *_constant_column_notes(problem.settings, columns),
        *_unlearned_notes(run, start, problem.settings, states),
        *_duration_notes(run, problem, states),
        *chain.notes(states, problem.settings),
        *_abridged(_collapse_notes(run, problem, states, columns)),
        *_blank_notes(problem.data.step_counts),
        *more_notes,
        *(() if chain.is_timed else spacing_notes(source)),
    )
    return FitReport(
        log_likelihood=run.log_likelihood,
        objective=run.objective,
        history=run.history,
        iterations=len(run.history) - 1,
        converged=run.converged,
        reason=run.reason,
        steps=problem.data.step_counts.filled,
        notes=notes,
        parameters=WorkingCoordinates(start, problem.settings.frozen, problem.settings.shared).size,
    )


def _constant_column_notes(settings: FitSettings, columns: Sequence[Name]) -> Iterator[str]:
    for position, name in enumerate(columns):
        if settings.resolution[position] == 0:
            yield f"column {name!r} is constant, so it says nothing about the states"


def _unlearned_notes(run: HMMRun, start: Parameters, settings: FitSettings, states: Sequence[Name]) -> Iterator[str]:
    if run.statistics is None:
        return
    counts = run.statistics.transitions
    is_unused = counts.occupancy < _UNUSED
    yield from _notes_on(is_unused, states, "is unused: no step is in it, so its parameters were not learned")
    if "transitions" in settings.frozen:
        return

    has_next_step = (counts.departures >= _UNUSED) | (start.chain.is_timed & (start.chain.stays == 1))
    yield from _notes_on(
        ~is_unused & ~has_next_step, states, "has no step after it, so its transitions were not learned"
    )
    if run.parameters.chain.stays.max() < _ALL_BUT_CERTAIN:
        return
    links, probabilities = run.parameters.chain.moves()
    ways_out = np.bincount(links.sources, (probabilities > 0) & (links.targets != links.sources))
    absorbs = (ways_out == 0) & (run.parameters.chain.stays >= _ALL_BUT_CERTAIN)
    could_be_left = start.chain.stays < 1
    is_never_left = absorbs & has_next_step & could_be_left
    yield from _notes_on(is_never_left, states, "is never left in this data, so the model has no way out of it")


def _duration_notes(run: HMMRun, problem: BaumWelch, states: Sequence[Name]) -> Iterator[str]:
    if run.statistics is None or "durations" in problem.settings.frozen:
        return
    remarks = list(run.parameters.chain.remarks(counts_as_seen(run, problem.data)))
    for state, remark in remarks[:_MOST_NOTES]:
        yield f"in state {states[state]!r}, {remark}"
    if len(remarks) > _MOST_NOTES:
        yield f"there are {len(remarks) - _MOST_NOTES:,} more such notes on durations"


def _notes_on(applies: Bools, states: Sequence[Name], remark: str) -> Iterator[str]:
    """A remark about each state that it applies to; or about many of them at once."""
    named = [states[state] for state in applies.nonzero()[0].tolist()]
    if len(named) > _MOST_NOTES:
        yield f"each of {len(named):,} states ({listed(named)}) {remark}"
        return
    for name in named:
        yield f"state {name!r} {remark}"


def _abridged(notes: Iterable[str]) -> list[str]:
    """The first of some notes on collapsed states, and how many more there are."""
    every = list(notes)
    if len(every) <= _MOST_NOTES + 1:
        return every
    return [*every[:_MOST_NOTES], f"there are {len(every) - _MOST_NOTES:,} more such collapses"]


def _collapse_notes(run: HMMRun, problem: BaumWelch, states: Sequence[Name], columns: Sequence[Name]) -> Iterator[str]:
    settings = problem.settings
    if run.statistics is None or "emissions" in settings.frozen:
        return
    occupancy = run.statistics.transitions.occupancy
    at_the_floor = run.parameters.emissions.collapsed(settings)
    for state, column in at_the_floor:
        if occupancy[state] < _UNUSED:
            continue
        where = "a line or plane of its columns" if column is None else f"one value of column {columns[column]!r}"
        yield (
            f"state {states[state]!r} collapsed onto {where} (about {occupancy[state]:,.0f} of the steps), so its "
            "variance is held at a floor. Look for an outlier or repeated values, or try fewer states"
        )
    already_named = {state for state, _ in at_the_floor}
    for state, _ in starved_states(run):
        if state not in already_named:
            yield (
                f"state {states[state]!r} holds only about {counted(round(occupancy[state]), 'step')}, too few to "
                "learn it from. Look for an outlier, or try fewer states"
            )


def _blank_notes(counts: StepCounts) -> Iterator[str]:
    if counts.lost:
        yield f"at {counted(counts.lost, 'step')} a covariate or a lag is unknown, so the value counts as blank"
    if counts.carried:
        yield f"{counted(counts.carried, 'blank')} among the covariates; transitions take the value before"
