"""Around a run of EM: checking the request, naming the states, and reporting on the result."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import count as whole_numbers
from itertools import islice

import numpy as np

from sepset.core import names
from sepset.core.arrays import Array, Bools
from sepset.core.checks import whole_number
from sepset.core.errors import InputError
from sepset.core.names import Name
from sepset.core.report import FitReport
from sepset.core.sequences import SEVERAL, Sequences, Source, spacing_notes
from sepset.distributions.base import Emission, FitSettings
from sepset.distributions.choice import EmissionChoice, default_kind
from sepset.models.hmm.baum_welch import Run, log_prior
from sepset.models.hmm.counting import count
from sepset.models.hmm.observations import as_columns
from sepset.models.hmm.parameters import Parameters
from sepset.models.hmm.training import Observed

MAX_STATES = 4096
_TELLING = 8  # rows, over which even steps are no chance
_UNUSED = 1e-6  # expected steps


def check_state_count(states: int) -> int:
    if states > MAX_STATES:
        raise InputError(f"{states:,} states are too many; the limit is {MAX_STATES:,}")
    return states


def check_frozen(freeze: str | Iterable[str], emissions: Emission) -> frozenset[str]:
    choices = ("initial", "transitions", "emissions", *emissions.parameters)
    given = [freeze] if isinstance(freeze, str) else freeze
    return frozenset(names.choose(name, choices, "parameter to freeze") for name in given)


def check_shape(data: Sequences, bare: bool, choice: EmissionChoice) -> None:
    """Refuse no data, and a `bare` array whose rows are more likely sequences than steps."""
    values = as_columns(data)
    if not values.size:
        raise InputError("there is no data to learn from")
    if not bare or data.columns is not None or values.shape[1] == 1 or not isinstance(choice, str | None):
        return
    if values.shape[1] > len(values):
        raise InputError(f"the data has shape {values.shape}: more columns than steps. {SEVERAL}")
    if choice == "categorical" or (choice is None and all(default_kind(c) == "categorical" for c in values.T)):
        raise InputError(f"the symbols have shape {values.shape}. {SEVERAL}; if they are columns, Sequences([x])")


def column_names(source: Source | None, count: int) -> tuple[Name, ...]:
    """Those of the modelled columns."""
    if source is not None:
        return source.columns[:count]
    return ("value",) if count == 1 else tuple(f"value_{d + 1}" for d in range(count))


def state_names(states: int | Iterable[Name] | None, labels: list[Name] | None) -> tuple[Name, ...]:
    """From what was asked for, and the labels that occur."""
    if isinstance(states, Iterable) and not isinstance(states, str):
        listed = list(states)
        return names.check_names(
            listed, check_state_count(whole_number(len(listed), "the number of states", 1)), "state"
        )
    size = None if states is None else check_state_count(whole_number(states, "states", 1))
    found = tuple(range(size or 2) if labels is None else _with_unlabelled(labels, size))
    check_state_count(len(found))
    return found


def _with_unlabelled(seen: list[Name], size: int | None) -> Sequence[Name]:
    if size is None:
        if not seen:
            raise InputError("every label is blank; give the number of states")
        return seen
    if len(seen) > size:
        raise InputError(f"the labels name {len(seen):,} states ({names.listed(seen)}), but states is {size}")
    if set(seen) <= set(range(size)):
        return range(size)
    return [
        *seen,
        *islice((n for n in whole_numbers() if n not in seen and str(n) not in seen), size - len(seen)),
    ]


def by_counting(observed: Observed, blank: Parameters, settings: FitSettings) -> Run:
    """The run of no iterations that fully labelled data needs."""
    parameters, sums = count(observed.tally, blank, settings)
    log_likelihood = observed.log_likelihood(parameters)
    history = (log_likelihood + log_prior(parameters, settings.smoothing),)
    usage = sums.first + sums.pairs.sum(axis=0), sums.pairs.sum(axis=1)
    return Run(parameters, log_likelihood, history, True, "every step is labelled, so counting is exact", *usage)


def row_counters(data: Sequences) -> list[Name]:
    """The named columns whose whole numbers only rise or fall in even steps, as years and row numbers do."""
    if data.columns is None or len(data.steps) <= _TELLING:
        return []
    return [name for name, column in zip(data.columns, as_columns(data).T, strict=True) if _counts_rows(column)]


def _counts_rows(column: Array) -> bool:
    first = column[:_TELLING].tolist()
    if not all(isinstance(value, int | float) and value % 1 == 0 for value in first):
        return False
    step = first[1] - first[0]
    if not step or np.ptp(np.diff(first)):
        return False
    return bool((column == first[0] + step * np.arange(len(column))).all())


def counter_notes(source: Source | None, observed: Observed) -> Iterator[str]:
    first = observed.take(np.arange(min(observed.lengths.sum(), 1000)), np.zeros(1, np.int64))
    for name, column in zip(source.columns if source else (), first.x.T[: first.columns], strict=False):
        if len(column) > _TELLING and _counts_rows(column):
            yield f"column {name!r} only counts the rows, yet was modelled as data; leave it out"


def report(
    run: Run,
    start: Parameters,
    source: Source | None,
    observed: Observed,
    settings: FitSettings,
    states: Sequence[Name],
    more: Iterable[str] = (),
    returned: Parameters | None = None,
) -> FitReport:
    """Raises if the data is impossible. `start` has the zeros that were given, and `returned` is the model that the
    user gets, if that is not the run's own."""
    if not run.log_likelihood > -np.inf:
        observed.raise_impossible(run.parameters)
    size, counts = run.parameters.emissions.n_columns, observed.counts
    may_leave = start.transitions.diagonal() < 1
    notes = list(_notes(run, source.columns[:size] if source else range(size), settings, states, may_leave))
    if counts.lost:
        notes.append(
            f"at {names.counted(counts.lost, 'step')} a covariate or a lag is unknown, so the value counts as blank"
        )
    if counts.carried:
        notes.append(
            f"{names.counted(counts.carried, 'blank')} among the covariates; transitions take the value before"
        )
    return FitReport(
        log_likelihood=run.log_likelihood if returned is None else observed.log_likelihood(returned),
        objective=run.history[-1],
        history=run.history,
        iterations=len(run.history) - 1,
        converged=run.converged,
        reason=run.reason,
        steps=counts.filled,
        notes=(*notes, *more, *spacing_notes(source)),
        maximum_log_likelihood=run.log_likelihood,
    )


def _notes(
    run: Run, columns: Sequence[Name], settings: FitSettings, states: Sequence[Name], may_leave: Bools
) -> Iterator[str]:
    for column in np.flatnonzero(settings.resolution[: len(columns)] == 0).tolist():
        yield f"column {columns[column]!r} is constant, so it says nothing about the states"
    if run.occupancy is None or run.departures is None:
        return
    unused = run.occupancy < _UNUSED
    for state in np.flatnonzero(unused).tolist():
        yield f"state {states[state]!r} is unused: no step is in it, so its parameters were not learned"
    if "transitions" not in settings.frozen:
        for state in np.flatnonzero(~unused & (run.departures < _UNUSED)).tolist():
            yield f"state {states[state]!r} has no step after it, so its transitions were not learned"
        kept = np.count_nonzero(run.parameters.transitions, axis=1) == 1
        never_left = kept & (run.parameters.transitions.diagonal() > 0) & (run.departures >= _UNUSED)
        for state in np.flatnonzero(never_left & may_leave).tolist():
            yield f"state {states[state]!r} is never left in this data, so the model has no way out of it"
    if not settings.frozen & {"emissions", "variances", "covariances"}:
        for k, d in run.parameters.emissions.collapsed(settings):
            where = "a line or plane of its columns" if d is None else f"one value of column {columns[d]!r}"
            if not unused[k]:
                yield (
                    f"state {states[k]!r} collapsed onto {where} (about {run.occupancy[k]:,.0f} of the steps), so its "
                    "variance is held at a floor. Look for an outlier or repeated values, or try fewer states"
                )
