"""Paths of symbols: their probability, what may follow them, and drawing them."""

from typing import NamedTuple

import numpy as np

from sepset.core.arrays import Floats, Ints, log_of, offsets_of
from sepset.core.checks import check_memory
from sepset.core.errors import ImpossibleEvidence, InputError
from sepset.engines.walk.likelihood import forward_over_possible_states
from sepset.engines.walk.sampling import sample_paths
from sepset.models.chain.coded import MISSING, CodedSequences
from sepset.models.chain.process import SymbolProcess


def log_likelihoods(process: SymbolProcess, log_initial: Floats | None, paths: CodedSequences) -> Floats:
    """log P of each path. `log_initial` is over the symbols; with None, it is given the first step that is seen."""
    if process.order == 1 and len(paths.codes) >= 2 and paths.codes.min() != MISSING:
        return _log_likelihoods_by_lookup(process, log_initial, paths)
    if log_initial is None:
        paths = paths.from_first_seen()
        log_initial = np.zeros(process.n_symbols)
    totals, _ = _forward(process, log_initial, paths.codes, paths.offsets)
    return totals


def _log_likelihoods_by_lookup(process: SymbolProcess, log_initial: Floats | None, paths: CodedSequences) -> Floats:
    """Where every state is seen, each step is one entry of the matrix."""
    codes = paths.codes
    not_empty = paths.lengths > 0
    first_steps = paths.offsets[:-1][not_empty]
    log_terms = np.append(0.0, log_of(process.structure.matrix[codes[:-1], codes[1:]]))
    log_terms[first_steps] = 0.0 if log_initial is None else log_initial[codes[first_steps]]
    totals = np.zeros(len(not_empty))
    totals[not_empty] = np.add.reduceat(log_terms, first_steps)
    return totals


def _forward(process: SymbolProcess, log_initial: Floats, codes: Ints, offsets: Ints) -> tuple[Floats, Floats]:
    """log P of each path, and log P(the last path, its final state) for each state."""
    rows = process.structure.rows
    last_log_alpha = np.full(process.structure.size, -np.inf)
    totals = forward_over_possible_states(
        rows.indptr.astype(np.int64),
        rows.indices.astype(np.int64),
        np.log(rows.data),
        process.symbol_of,
        log_initial,
        codes.copy(),  # A read-only array would have the kernel compiled a second time.
        offsets,
        last_log_alpha,
    )
    return totals, last_log_alpha


class PathEnding(NamedTuple):
    """As much of the end of a path as its final state depends on."""

    known: list[int]  # steps in a row, none missing, which settle a state
    rest: Ints  # the steps after them
    is_whole_path: bool


def ending_of(path: CodedSequences, order: int) -> PathEnding:
    """From the last `order` steps in a row that are all seen. If there are not so many, from the first that are."""
    codes = path.codes
    seen = codes != MISSING
    if len(path.offsets) != 2 or not seen.any():
        raise InputError("a forecast goes on from one path, with at least one step that is not missing")
    seen_so_far = offsets_of(seen)
    full_windows = np.flatnonzero(seen_so_far[order:] - seen_so_far[:-order] == order)
    if len(full_windows):
        start = int(full_windows[-1])
        stop = start + order
    else:
        start = int(seen.argmax())
        stop = start + int(np.append(seen[start:], False).argmin())
    return PathEnding(codes[start:stop].tolist(), codes[stop:], is_whole_path=start == 0)


def distribution_after(process: SymbolProcess, state: int, codes: Ints) -> Floats:
    """P(the state at the end | a first state, and then these steps)."""
    log_initial = np.full(process.structure.size, -np.inf)
    log_initial[state] = 0.0
    # The first step is left missing, which lets the path open in any state, and not only in a single symbol.
    path = np.append(MISSING, codes)
    _, log_alpha = _forward(process, log_initial, path, np.array([0, len(path)]))
    if log_alpha.max() == -np.inf:
        raise ImpossibleEvidence("the chain gives this path probability zero, so nothing can follow it")
    weights = np.exp(log_alpha - log_alpha.max())
    return np.asarray(weights / weights.sum())


def symbol_distributions(process: SymbolProcess, start: Floats, steps: int) -> Floats:
    """(steps + 1, symbols): the distribution of the symbol at the start, and after each step."""
    check_memory(8 * steps * process.n_symbols, f"a forecast of {steps:,} steps")
    matrix = process.structure.matrix
    distributions = np.empty((steps + 1, process.n_symbols))
    by_state = start
    for row in distributions:
        row[:] = np.bincount(process.symbol_of, by_state, process.n_symbols) / by_state.sum()
        by_state = by_state @ matrix
    return distributions


def sample_symbols(process: SymbolProcess, start: Floats, lengths: Ints, rng: np.random.Generator) -> Ints:
    """Paths of the given lengths, end to end."""
    rows = process.structure.rows
    states = sample_paths(start, rows.indptr.astype(np.int64), rows.indices.astype(np.int64), rows.data, lengths, rng)
    return process.symbol_of[states]
