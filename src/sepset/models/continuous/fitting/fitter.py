"""From a user's data and options to the rates of greatest likelihood, their errors and a report."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from sepset.core import names
from sepset.core.arrays import Bools, Floats
from sepset.core.errors import InputError, TooLarge
from sepset.core.frames import find_column
from sepset.core.gaps import unit_of
from sepset.core.names import Name, counted, listed
from sepset.core.report import FitReport
from sepset.core.sequences import Sequences, Source, refuse_sentinels
from sepset.core.shards import SequenceShard, ShardedSequences, Shards
from sepset.engines.rates.pattern import RatePattern
from sepset.models.allowed import Exact, Pattern, allowed_transitions, among_rates, exact_states, rates_moved_by
from sepset.models.continuous.fitting import notes
from sepset.models.continuous.fitting.covariates import Covariate, Covariates, survey, term_scales
from sepset.models.continuous.fitting.estimate import Estimate
from sepset.models.continuous.fitting.scoring import Regression
from sepset.models.continuous.fitting.search import LARGEST_ERROR, MOST_RESTARTS, Limits, Search
from sepset.models.continuous.fitting.tally import Tally, crude_rates, tally
from sepset.models.continuous.fitting.visits import Layout, Visits, read_visits, states_in

MOST_STATES = 200
MOST_PARAMETERS = 1000


class Fitted(NamedTuple):
    """The arguments of a fitted `ContinuousChain`."""

    rates: Floats
    states: tuple[Name, ...]
    initial: Floats
    source: Source | None
    report: FitReport
    estimate: Estimate


def fit(
    given: object,
    pattern: Pattern | None,
    exact: Exact | None,
    covariates: Covariates,
    *,
    states: Iterable[Name] | None,
    categories: Name | Iterable[Name],
    unit: str | None,
    limits: Limits,
) -> Fitted:
    """What `ContinuousChain.fit` describes."""
    data = ShardedSequences.of(given)
    if not data.lengths.any():
        raise InputError("there is no data to learn from")
    unit = data.shards.gather(_unit_of, unit)[0]
    chosen = _chosen_rates(covariates, data.source)
    category_names = [find_column(name, list(chosen)) for name in names.one_or_many(categories)]
    _refuse_marks_for_blanks(given, [name for name in chosen if name not in category_names])
    surveyed = tuple(survey(data.shards, name, category_names) for name in chosen)
    layout = Layout(_states(data, states, list(chosen)), surveyed, unit)

    visits, total = _read(data, layout)
    is_exact = exact_states(exact, layout.states)
    if pattern is None:
        rate_pattern = RatePattern.of(_changes_seen(total, is_exact), is_exact)
        remarks = notes.on_default_pattern(rate_pattern, layout.states)
    else:
        allowed = allowed_transitions(pattern, layout.states)
        # The likelihood has no term for a way out of these, and any rate but 0 would bring the dead back in a forecast.
        is_end = is_exact & total.changes.any(axis=0) & (total.times == 0) & allowed.any(axis=1)
        allowed[is_end] = False
        rate_pattern = RatePattern.of(allowed, is_exact)
        remarks = notes.on_ends(is_end, layout.states)
        if not rate_pattern.size:
            raise InputError("the pattern has no rate out of any state that subjects are followed in")
    if total.looks_like_histories and not is_exact.all():
        if pattern is None:
            raise InputError(f"{notes.LIKE_HISTORIES}. If they are visits, give a pattern")
        remarks.append(notes.LIKE_HISTORIES)
    acts = _acting(surveyed, chosen, rate_pattern, layout.states)

    start = np.zeros((1 + len(acts), rate_pattern.size))
    start[0] = np.log(crude_rates(total, rate_pattern))
    free = np.vstack([np.ones(rate_pattern.size, bool), acts])
    return _learn(
        data,
        visits,
        total,
        Regression(layout, rate_pattern, start),
        acts,
        free,
        limits._replace(restarts=MOST_RESTARTS),
        remarks,
    )


def _refuse_marks_for_blanks(given: object, numeric_covariates: Sequence[Name]) -> None:
    """An age of 999 would pull its hazard ratio to 1."""
    if isinstance(given, Sequences) and given.columns is not None:
        refuse_sentinels(given, [place for place, name in enumerate(given.columns) if name in numeric_covariates])


def refit(
    given: object,
    model: Regression,
    estimate: Estimate | None,
    source: Source | None,
    freeze: str | Iterable[str],
    limits: Limits,
) -> Fitted:
    """What `ContinuousChain.refit` describes."""
    data = ShardedSequences.of(given, source=source)
    layout = model.layout
    _refuse_marks_for_blanks(given, [covariate.name for covariate in layout.covariates if not covariate.levels])
    visits, total = _read(data, layout)
    pattern = model.pattern
    acts = np.zeros((0, pattern.size), bool) if estimate is None else estimate.acts
    free = np.vstack([np.ones(pattern.size, bool), acts]) & ~_frozen(freeze, layout, pattern)

    # In logarithms nothing pulls a parameter back from a boundary, so one that ended there starts afresh.
    start = model.coefficients.copy()
    if estimate is not None:
        errors = estimate.errors() * np.append(1.0, term_scales(layout.covariates))[:, None]
        is_lost = (errors > estimate.largest_error).any(axis=0) | np.isinf(start[0])
        afresh = np.zeros_like(start)
        afresh[0] = np.log(crude_rates(total, pattern))
        start = np.where(free & is_lost, afresh, start)
    return _learn(data, visits, total, Regression(layout, pattern, start), acts, free, limits, [])


def _learn(
    data: ShardedSequences,
    visits: Shards[Visits],
    total: Tally,
    start: Regression,
    acts: Bools,
    free: Bools,
    limits: Limits,
    remarks: list[str],
) -> Fitted:
    layout, pattern, _ = start
    if free.size > MOST_PARAMETERS:
        raise TooLarge(
            f"{counted(pattern.size, 'rate')}, each with {counted(len(acts), 'effect')}, make {free.size:,} "
            f"parameters, and the limit is {MOST_PARAMETERS:,}; allow fewer transitions, or fewer covariates"
        )
    scales = np.append(1.0, term_scales(layout.covariates))[:, None]
    one_case = 1.0 if data.weights is None else float(np.clip(1.0, data.weights.min(), data.weights.max()))
    search = Search(visits, pattern, total, scales, one_case, limits)
    peak = search.best_climb(start.coefficients * scales, free)

    coefficients = peak.point / scales
    estimate = Estimate(
        pattern,
        layout.unit,
        layout.covariates,
        effects=coefficients[1:],
        acts=acts,
        error_factor=search.error_factor(peak, free) / np.repeat(scales, pattern.size)[:, None],
        largest_error=LARGEST_ERROR / math.sqrt(one_case),
        usual_gap=total.usual_gap,
    )
    rates = np.exp(coefficients[0])
    iterations = len(peak.history) - 1
    reason = f"Newton's method had nothing left to gain after {counted(iterations, 'step')}"
    if not peak.converged:
        reason = f"the likelihood was still rising after {counted(iterations, 'step')}"
    report = FitReport(
        log_likelihood=peak.derivatives.value,
        objective=peak.derivatives.value,
        history=peak.history,
        iterations=iterations,
        converged=peak.converged,
        reason=reason,
        steps=total.rows,
        notes=(*remarks, *notes.on_data(total), *notes.on_parameters(estimate, rates, layout.states)),
        parameters=estimate.n_parameters,
    )
    source = None if data.source is None or not data.source.names_columns else replace(data.source, uneven_times=None)
    initial = total.openings / total.openings.sum()
    return Fitted(pattern.generator(rates), layout.states, initial, source, report, estimate)


def _unit_of(shard: SequenceShard, unit: str | None) -> str | None:
    return unit_of(shard.data, unit)


def _read(data: ShardedSequences, layout: Layout) -> tuple[Shards[Visits], Tally]:
    if len(layout.states) > MOST_STATES:
        raise TooLarge(f"there are {len(layout.states):,} states, and rates are fitted for up to {MOST_STATES}")
    visits = data.shards.map(read_visits, layout)
    total = visits.sum(tally)
    if not total.times.any():
        raise InputError("no subject has a known state at two different times, so there is nothing to learn rates from")
    return visits, total


def _states(data: ShardedSequences, given: Iterable[Name] | None, covariates: Sequence[Name]) -> tuple[Name, ...]:
    if given is None:
        return tuple(names.sorted_names(data.shards.sum(states_in, covariates)))
    states = names.one_or_many(given)
    if len(states) < 2:
        raise InputError(f"states is {given!r}; a chain's states are seen, so list them by name, or leave that out")
    return names.check_names(states, len(states), "state")


def _chosen_rates(covariates: Covariates, source: Source | None) -> dict[Name, Pattern | None]:
    """Each covariate by the data's own name for it, with the transitions that it acts on, or None for all."""
    asked = dict(covariates) if isinstance(covariates, Mapping) else dict.fromkeys(names.one_or_many(covariates))
    if not asked:
        return {}
    columns = () if source is None else source.columns
    try:
        return {find_column(name, columns): transitions for name, transitions in asked.items()}
    except InputError:
        raise InputError(
            f"the covariates {listed(list(asked))} must be among the data's columns, which are "
            f"{listed(columns) or 'not named'}; list them after the state's, as in Sequences.from_table(table, "
            '["state", "age"], ...)'
        ) from None


def _changes_seen(total: Tally, is_exact: Bools) -> Bools:
    """The default pattern. Unless all states are exact, those that are stand for death, and are never left."""
    seen: Bools = (total.changes > 0) & ~np.eye(len(is_exact), dtype=bool)
    if not is_exact.all():
        seen[is_exact] = False
    if not seen.any():
        raise InputError("no subject ever moves to another state, so there is no rate to learn")
    return seen


def _acting(
    covariates: Sequence[Covariate], chosen: Mapping[Name, Pattern | None], pattern: RatePattern, states: Sequence[Name]
) -> Bools:
    """(terms, rates): where each term has an effect."""
    rows = []
    for covariate in covariates:
        rows += [rates_moved_by(covariate.name, chosen[covariate.name], pattern, states)] * len(covariate.terms)
    return np.array(rows, bool).reshape(-1, pattern.size)


def _frozen(freeze: str | Iterable[str], layout: Layout, pattern: RatePattern) -> Bools:
    """(1 + terms, rates): the parameters that `freeze` names."""
    owners = np.array([str(covariate.name) for covariate in layout.covariates for _ in covariate.terms], object)
    held = np.zeros((1 + len(owners), pattern.size), bool)
    for name in map(str, names.one_or_many(freeze)):
        if name in owners.tolist():
            held[1:][owners == name] = True
        elif ">" in name:
            held[0] |= among_rates(name, pattern, layout.states, "list to freeze")
        elif name == "rates":
            held[0] = True
        elif name == "effects":
            held[1:] = True
        else:
            choices = ["rates", "effects", *dict.fromkeys(owners), *notes.rate_names(pattern, layout.states)]
            raise InputError(names.unknown(name, choices, "parameter to freeze"))
    return held
