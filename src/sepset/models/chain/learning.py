"""Estimating a chain from its counted transitions.

With n(r, s) the number of times that symbol s follows the run r, and a the smoothing,

    P(s | r) = (n(r, s) + a) / sum over s' of (n(r, s') + a),

which for a = 0 is the maximum-likelihood estimate. At order 1 the runs are the symbols. `histories.py` says how runs
become states at a higher order.
"""

from typing import NamedTuple

import numpy as np

from sepset.core.arrays import Bools, Floats, Ints, offsets_of
from sepset.core.checks import check_memory
from sepset.core.errors import InputError
from sepset.core.names import Name, check_names
from sepset.core.sequences.weights import as_counts
from sepset.engines.graphs.rows import CompressedRows
from sepset.engines.walk.counting import count_ends
from sepset.engines.walk.estimates import RowShares, initial_distribution, shares_of_rows
from sepset.engines.walk.matrices import Matrix
from sepset.models.chain.coded import CodedSequences
from sepset.models.chain.counting import (
    CountingRules,
    SelectedTransitions,
    ShardTally,
    count_pairs,
    count_transitions,
    list_transitions,
    select_transitions,
    tally,
)
from sepset.models.chain.histories import NO_RUN, History, HistoryStates, SymbolRuns, as_states, find_runs, history_name

DENSE_STATES = 1000  # A chain that we build with more states is sparse.
NOTHING_TO_LEARN = "no step is followed by another, so there is no transition to learn from"


class ChainEstimate(NamedTuple):
    """The parameters of a fitted chain, and what its report says."""

    states: tuple[Name, ...]
    histories: list[History] | None  # None at order 1
    transitions: Matrix
    counts: Matrix  # of integers, unless the weights were not whole
    initial: Floats | None
    log_likelihood: float
    steps: float
    notes: list[str]
    parameters: int


def require_steps(lengths: Ints) -> None:
    """Refuse sequences that are all empty."""
    if not np.count_nonzero(lengths):
        raise InputError(NOTHING_TO_LEARN)


def estimate_in_memory(data: CodedSequences, rules: CountingRules, order: int, smoothing: float) -> ChainEstimate:
    """The chain that some sequences give. The commonest case is worked straight from the table of transitions."""
    plain = None
    if order == 1 and data.weights is None and data.is_complete and not rules.absorbing and rules.end is None:
        plain = _plain_dense(data, smoothing) if len(data.symbols) <= DENSE_STATES else _plain_sparse(data, smoothing)
    if plain is None:
        return estimate(tally(data, rules, order, mark_starts=order > 1), rules, order, smoothing)

    n_symbols = len(data.symbols)
    openings, closings = count_ends(data.codes, data.offsets, n_symbols)
    visits = None if rules.are_cases else plain.rows.departures + closings
    initial, of_openings = initial_distribution(openings, visits, smoothing, n_symbols)
    log_likelihood = plain.rows.log_likelihood + of_openings
    steps = len(data.codes)
    free = _free_parameters(n_symbols, n_symbols, initial)
    return ChainEstimate(data.symbols, None, plain.transitions, plain.counts, initial, log_likelihood, steps, [], free)


def _free_parameters(runs_followed: int, n_symbols: int, initial: Floats | None) -> int:
    """A distribution of the next symbol for each run that was seen to be followed, and one of the first symbol."""
    return (runs_followed + (initial is not None)) * (n_symbols - 1)


class _PlainEstimate(NamedTuple):
    """The estimate where every symbol is seen to be left, so that none absorbs and no row is empty."""

    transitions: Matrix
    counts: Matrix
    rows: RowShares


def _plain_dense(data: CodedSequences, smoothing: float) -> _PlainEstimate | None:
    counts = count_transitions(data)
    starts = np.arange(0, counts.size + 1, len(counts))
    rows = shares_of_rows(starts, counts.ravel(), counts.diagonal().copy(), smoothing)
    if rows is None:
        return None
    return _PlainEstimate(rows.shares.reshape(counts.shape), counts, rows)


def _plain_sparse(data: CodedSequences, smoothing: float) -> _PlainEstimate | None:
    if smoothing:
        return None
    counts = list_transitions(data)
    table = counts.to_scipy()
    rows = shares_of_rows(counts.starts, table.data, table.diagonal(), smoothing)
    if rows is None:
        return None
    return _PlainEstimate(
        CompressedRows(counts.starts.copy(), counts.targets.copy(), rows.shares).to_scipy(), table, rows
    )


def estimate(total: ShardTally, rules: CountingRules, order: int, smoothing: float) -> ChainEstimate:
    """The chain that the tally of all the data gives."""
    data = select_transitions(total, rules, smoothed=smoothing > 0)
    if not data.any_seen:
        raise InputError(NOTHING_TO_LEARN)
    symbols = data.sequences.symbols

    # A few sequences with no outcome are windows on a process that goes on, so their starts are steps like any other.
    starts_are_special = rules.are_cases or bool(data.absorbing.any())
    runs, counts, longest_run_counts, places = _count_runs(data, order, starts_are_special=starts_are_special)
    departures = counts.row_sums()
    next_symbol = _next_symbol_probabilities(counts, runs, data.absorbing, smoothing)

    if order == 1:
        states = HistoryStates(np.arange(len(symbols)), np.arange(len(symbols)), histories=None)
    else:
        states = as_states(runs, places, symbols)
    state_names = symbols
    if states.histories is not None:
        state_names = check_names(map(history_name, states.histories), len(states.histories), "state")

    visits = None if starts_are_special else departures[: len(symbols)] + total.closings[:-1]
    initial, of_openings = initial_distribution(total.openings, visits, smoothing, len(states.run_of_state))
    log_likelihood = _log_likelihood_of_runs(longest_run_counts, next_symbol, len(symbols))

    return ChainEstimate(
        states=state_names,
        histories=states.histories,
        transitions=_between_states(next_symbol, runs, states),
        counts=_between_states(counts, runs, states).astype(as_counts(counts.weights).dtype),
        initial=initial,
        log_likelihood=log_likelihood + of_openings,
        steps=data.steps,
        notes=data.notes,
        parameters=_free_parameters(int(np.count_nonzero(longest_run_counts.lengths)), len(symbols), initial),
    )


class _RunCounts(NamedTuple):
    """How often each symbol follows each run. Both tables are (runs, symbols)."""

    runs: SymbolRuns
    every_run: CompressedRows  # with a transition counted for each run that ends where it starts
    longest_run: CompressedRows  # with it counted only for the longest, which is the state that the chain is in
    places: Ints  # (runs,): at how many steps each is followed, whatever their weights


def _count_runs(data: SelectedTransitions, order: int, *, starts_are_special: bool) -> _RunCounts:
    codes = data.sequences.codes
    n_symbols = len(data.sequences.symbols)
    between_symbols = data.counted & (codes[:-1] != n_symbols)  # and not out of a start mark
    within_runs = data.counted if starts_are_special else between_symbols
    absorbing = data.absorbing
    if order > 1:
        absorbing = np.append(absorbing, False)  # for the start mark
    runs, runs_by_length = find_runs(codes, within_runs, order, absorbing)
    made = between_symbols & (data.multiplicities > 0)

    def followed(runs_at_steps: list[Ints]) -> tuple[Ints, Ints]:
        """Each run that is followed, and the step at which it is."""
        sources = []
        steps = []
        for run_at_step in runs_at_steps:
            steps.append((made & (run_at_step[:-1] != NO_RUN)).nonzero()[0])
            sources.append(run_at_step[steps[-1]])
        return np.concatenate(sources), np.concatenate(steps)

    def count_after(sources: Ints, steps: Ints) -> CompressedRows:
        return count_pairs(sources, codes[steps + 1], data.multiplicities[steps], (runs.size, n_symbols))

    sources, steps = followed(runs_by_length)
    every_run = count_after(sources, steps)
    places = np.bincount(sources, minlength=runs.size)
    if order == 1:
        return _RunCounts(runs, every_run, every_run, places)
    longest_at_step = np.max(runs_by_length, axis=0)  # Longer runs have higher numbers.
    return _RunCounts(runs, every_run, count_after(*followed([longest_at_step])), places)


def _next_symbol_probabilities(
    counts: CompressedRows, runs: SymbolRuns, absorbing: Bools, smoothing: float
) -> CompressedRows:
    """(runs, symbols): P(next symbol | run).

    A run that was never followed takes the counts of its longest suffix that was, or else the overall counts of next
    symbols. An absorbing symbol is followed by itself.
    """
    n_runs = counts.n_rows
    n_symbols = len(absorbing)
    weights = counts
    if np.count_nonzero(absorbing) or np.count_nonzero(counts.lengths) < n_runs:
        weights = _with_every_row_filled(counts, runs, absorbing)
    if smoothing:
        _check_size(n_runs, n_runs * n_symbols)
        table = weights.to_dense(n_symbols) + smoothing
        absorbing_symbols = np.flatnonzero(absorbing)
        table[absorbing_symbols] = 0
        table[absorbing_symbols, absorbing_symbols] = 1
        weights = CompressedRows.of(table)

    totals = weights.row_sums()
    if np.count_nonzero(totals) < n_runs:
        raise InputError("every transition starts in an absorbing state, so there is nothing to learn from")
    return weights._replace(weights=weights.weights / totals.repeat(weights.lengths))


def _with_every_row_filled(counts: CompressedRows, runs: SymbolRuns, absorbing: Bools) -> CompressedRows:
    """Each run takes one row of a pool: a row of counts, or the overall counts, or a row of the identity."""
    n_symbols = len(absorbing)
    of_symbols = slice(counts.starts[n_symbols])
    overall = np.bincount(counts.targets[of_symbols], counts.weights[of_symbols], n_symbols)
    (followers,) = overall.nonzero()
    pool = CompressedRows(
        starts=offsets_of(np.concatenate([counts.lengths, [len(followers)], np.ones(n_symbols, np.int64)])),
        targets=np.concatenate([counts.targets, followers, np.arange(n_symbols)]),
        weights=np.concatenate([counts.weights, overall[followers], np.ones(n_symbols)]),
    )
    overall_row = counts.n_rows
    first_identity_row = overall_row + 1

    chosen_rows = _longest_followed_suffixes(counts, runs)
    chosen_rows[chosen_rows == NO_RUN] = overall_row
    absorbing_symbols = np.flatnonzero(absorbing)
    chosen_rows[absorbing_symbols] = first_identity_row + absorbing_symbols
    _check_size(counts.n_rows, pool.lengths[chosen_rows].sum(dtype=float))
    return pool.take(chosen_rows)


def _check_size(n_runs: int, entries: float) -> None:
    check_memory(64 * entries, f"a chain of {n_runs:,} states with {entries:,.0f} possible transitions")


def _longest_followed_suffixes(counts: CompressedRows, runs: SymbolRuns) -> Ints:
    """For each run, itself or its longest suffix that was ever followed by a symbol; `NO_RUN` if none was."""
    settled = np.append(counts.lengths > 0, True)  # The last entry is for `NO_RUN`.
    suffixes = np.arange(runs.size)
    while not settled[suffixes].all():
        suffixes = np.where(settled[suffixes], suffixes, runs.suffix[suffixes])
    return suffixes


def _log_likelihood_of_runs(counts: CompressedRows, next_symbol: CompressedRows, n_symbols: int) -> float:
    keys = next_symbol.sources * n_symbols + next_symbol.targets
    places = keys.searchsorted(counts.sources * n_symbols + counts.targets)
    return float((counts.weights * np.log(next_symbol.weights[places])).sum())


def _between_states(by_symbol: CompressedRows, runs: SymbolRuns, states: HistoryStates) -> Matrix:
    """A (runs, symbols) matrix as (states, states)."""
    size = len(states.run_of_state)
    matrix = by_symbol
    if states.histories is not None:
        entries = by_symbol.take(states.run_of_state)
        next_runs = runs.successors(states.run_of_state[entries.sources], entries.targets)
        matrix = entries._replace(targets=states.state_of_run[next_runs])
    return matrix.to_dense(size) if size <= DENSE_STATES else matrix.to_scipy().sorted_indices()
