"""Estimating a chain from its counted transitions.

With n(r, s) the number of times that symbol s follows the run r, and a the smoothing,

    P(s | r) = (n(r, s) + a) / sum over s' of (n(r, s') + a),

which for a = 0 is the maximum-likelihood estimate. At order 1 the runs are the symbols. `histories.py` says how runs
become states at a higher order.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from sepset.core.arrays import Bools, Floats, Ints
from sepset.core.checks import check_memory
from sepset.core.errors import InputError
from sepset.core.names import Name
from sepset.engines.walk.matrices import Matrix
from sepset.models.chain.counting import CountingRules, SelectedTransitions, ShardTally, count_pairs, select_transitions
from sepset.models.chain.histories import NO_RUN, History, HistoryStates, SymbolRuns, as_states, find_runs, history_name

DENSE_STATES = 1000  # A chain that we build with more states is sparse.
NOTHING_TO_LEARN = "no step is followed by another, so there is no transition to learn from"


class ChainEstimate(NamedTuple):
    """The parameters of a fitted chain, and what its report says."""

    states: list[Name]
    histories: list[History] | None  # None at order 1
    transitions: Matrix
    counts: Matrix
    initial: Floats | None
    log_likelihood: float
    steps: int
    notes: list[str]


def estimate(total: ShardTally, rules: CountingRules, order: int, smoothing: float) -> ChainEstimate:
    """The chain that the tally of all the data gives."""
    data = select_transitions(total, rules, smoothed=smoothing > 0)
    if not data.any_seen:
        raise InputError(NOTHING_TO_LEARN)
    symbols = data.sequences.symbols

    # A few sequences with no outcome are windows on a process that goes on, so their starts are steps like any other.
    starts_are_special = rules.are_cases or bool(data.absorbing.any())
    runs, counts, longest_run_counts = _count_runs(data, order, starts_are_special=starts_are_special)
    next_symbol = _next_symbol_probabilities(counts, runs, data.absorbing, smoothing)

    if order == 1:
        states = HistoryStates(np.arange(len(symbols)), np.arange(len(symbols)), histories=None)
    else:
        states = as_states(runs, counts.sum(axis=1), symbols)

    initial_weights = total.openings + smoothing
    if not starts_are_special:
        # One imagined sequence starts where the chain spends its time, so that new data may open in any symbol.
        visits = counts[: len(symbols)].sum(axis=1) + total.closings[:-1]
        initial_weights = initial_weights + visits / visits.sum()
    initial = None
    if initial_weights.any():
        initial = np.pad(initial_weights / initial_weights.sum(), (0, len(states.run_of_state) - len(symbols)))

    return ChainEstimate(
        states=list(symbols if states.histories is None else map(history_name, states.histories)),
        histories=states.histories,
        transitions=_between_states(next_symbol, runs, states),
        counts=_between_states(counts, runs, states),
        initial=initial,
        log_likelihood=_log_likelihood(longest_run_counts, next_symbol, total.openings, initial),
        steps=data.steps,
        notes=data.notes,
    )


class _RunCounts(NamedTuple):
    """How often each symbol follows each run. Both tables are (runs, symbols)."""

    runs: SymbolRuns
    every_run: sparse.csr_array  # with a transition counted for each run that ends where it starts
    longest_run: sparse.csr_array  # with it counted only for the longest, which is the state that the chain is in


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

    def count_after(runs_at_steps: list[Ints]) -> sparse.csr_array:
        sources = []
        steps = []
        for run_at_step in runs_at_steps:
            steps.append(np.flatnonzero(made & (run_at_step[:-1] != NO_RUN)))
            sources.append(run_at_step[steps[-1]])
        all_steps = np.concatenate(steps)
        shape = (runs.size, n_symbols)
        return count_pairs(np.concatenate(sources), codes[all_steps + 1], data.multiplicities[all_steps], shape)

    every_run = count_after(runs_by_length)
    if order == 1:
        return _RunCounts(runs, every_run, every_run)
    longest_at_step = np.max(runs_by_length, axis=0)  # Longer runs have higher numbers.
    return _RunCounts(runs, every_run, count_after([longest_at_step]))


def _next_symbol_probabilities(
    counts: sparse.csr_array, runs: SymbolRuns, absorbing: Bools, smoothing: float
) -> sparse.csr_array:
    """(runs, symbols): P(next symbol | run).

    A run that was never followed takes the counts of its longest suffix that was, or else the overall counts of next
    symbols. An absorbing symbol is followed by itself.
    """
    n_runs, n_symbols = counts.shape
    # Each run takes one row of this pool: a row of counts, or the overall counts, or a row of the identity.
    overall = sparse.csr_array(counts[:n_symbols].sum(axis=0)[None, :])
    pool = sparse.vstack([counts, overall, sparse.eye_array(n_symbols)], format="csr")
    overall_row = n_runs
    first_identity_row = n_runs + 1

    chosen_rows = _longest_followed_suffixes(counts, runs)
    chosen_rows[chosen_rows == NO_RUN] = overall_row
    absorbing_symbols = np.flatnonzero(absorbing)
    chosen_rows[absorbing_symbols] = first_identity_row + absorbing_symbols

    entries = n_runs * n_symbols if smoothing else np.diff(pool.indptr)[chosen_rows].sum(dtype=float)
    check_memory(64 * entries, f"a chain of {n_runs:,} states with {entries:,.0f} possible transitions")
    weights = pool[chosen_rows]
    if smoothing:
        added = np.where(chosen_rows < first_identity_row, smoothing, 0.0)
        weights = sparse.csr_array(weights.toarray() + added[:, None])

    totals = weights.sum(axis=1)
    if not totals.all():
        raise InputError("every transition starts in an absorbing state, so there is nothing to learn from")
    weights.data = weights.data / np.repeat(totals, np.diff(weights.indptr))
    return weights


def _longest_followed_suffixes(counts: sparse.csr_array, runs: SymbolRuns) -> Ints:
    """For each run, itself or its longest suffix that was ever followed by a symbol; `NO_RUN` if none was."""
    settled = np.append(np.diff(counts.indptr) > 0, True)  # The last entry is for `NO_RUN`.
    suffixes = np.arange(runs.size)
    while not settled[suffixes].all():
        suffixes = np.where(settled[suffixes], suffixes, runs.suffix[suffixes])
    return suffixes


def _log_likelihood(
    counts: sparse.csr_array, next_symbol: sparse.csr_array, openings: Ints, initial: Floats | None
) -> float:
    """The log-likelihood of the counted transitions and openings."""
    log_likelihood = 0.0
    entries = counts.tocoo()
    if entries.nnz:
        log_likelihood += float(entries.data @ np.log(next_symbol[entries.row, entries.col]))
    if initial is not None:
        opened = np.flatnonzero(openings)
        log_likelihood += float(openings[opened] @ np.log(initial[opened]))
    return log_likelihood


def _between_states(by_symbol: sparse.csr_array, runs: SymbolRuns, states: HistoryStates) -> Matrix:
    """A (runs, symbols) matrix as (states, states)."""
    size = len(states.run_of_state)
    entries = by_symbol[states.run_of_state].tocoo()
    next_runs = runs.successors(states.run_of_state[entries.row], entries.col)
    matrix = sparse.csr_array((entries.data, (entries.row, states.state_of_run[next_runs])), (size, size))
    if size <= DENSE_STATES:
        return matrix.toarray()
    return matrix
