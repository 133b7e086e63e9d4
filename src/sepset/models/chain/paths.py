"""Paths of symbols: their probability, what may follow them, and drawing them."""

from typing import NamedTuple

import numpy as np

from sepset.core.arrays import Floats, Ints, offsets_of
from sepset.core.checks import check_memory
from sepset.core.errors import ImpossibleEvidence, InputError
from sepset.engines.walk.likelihood import forward_over_possible_states, score_seen_paths
from sepset.engines.walk.stepping import step_blocks
from sepset.models.chain.coded import MISSING, CodedSequences
from sepset.models.chain.counting import count_transitions
from sepset.models.chain.process import SymbolProcess
from sepset.models.chain.structure import ChainStructure

# Counting a path's transitions pays if it has this many steps, and a few more for each cell of the matrix.
_LEAST_COUNTED_STEPS = 10_000
_STEPS_PER_CELL = 4


def log_likelihoods(process: SymbolProcess, log_initial: Floats | None, paths: CodedSequences) -> Floats:
    """log P of each path. `log_initial` is over the symbols; with None, it is given the first step that is seen."""
    if log_initial is None:
        paths = paths if paths.is_complete else paths.from_first_seen()
        log_initial = np.zeros(process.n_symbols)
    if process.order == 1 and paths.is_complete:
        return _log_likelihoods_of_seen(process.structure, log_initial, paths)
    totals, _ = _forward(process, log_initial, paths.codes, paths.offsets)
    return totals


def _log_likelihoods_of_seen(chain: ChainStructure, log_initial: Floats, paths: CodedSequences) -> Floats:
    """Where every state is seen, each step is one entry of the matrix. Those of one long path are counted first."""
    is_long = len(paths.codes) > _LEAST_COUNTED_STEPS + _STEPS_PER_CELL * chain.size**2
    if not is_long or len(paths.offsets) > 2:
        totals = np.empty(len(paths.offsets) - 1)
        score_seen_paths(chain.outward, log_initial, paths.codes, paths.offsets, totals)
        return totals
    possible = count_transitions(paths)[chain.outward.sources, chain.outward.targets]
    if possible.sum() < len(paths.codes) - 1:
        return np.array([-np.inf])
    return np.array([log_initial[paths.codes[0]] + (possible * chain.log_weights).sum()])


def _forward(process: SymbolProcess, log_initial: Floats, codes: Ints, offsets: Ints) -> tuple[Floats, Floats]:
    """log P of each path, and log P(the last path, its final state) for each state."""
    rows = process.structure.outward
    last_log_alpha = np.full(process.structure.size, -np.inf)
    totals = forward_over_possible_states(
        rows.starts,
        rows.targets,
        process.structure.log_weights,
        process.symbol_of,
        log_initial,
        codes.astype(np.int64),  # A narrow or a read-only array would have the kernel compiled a second time.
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
    if path.is_complete and len(codes):
        return PathEnding(codes[-order:].tolist(), codes[:0], is_whole_path=len(codes) <= order)
    seen = codes != MISSING
    if not seen.any():
        raise InputError("a forecast goes on from a path with at least one step that is not missing")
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
    if not len(codes):
        return np.asarray(np.arange(process.structure.size) == state, np.float64)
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
    distributions = np.empty((steps + 1, process.n_symbols))
    distributions[0] = process.by_symbol(start)
    done = 1
    for block in step_blocks(process.structure.matrix, start, steps):
        distributions[done : done + len(block)] = process.by_symbol(block)
        done += len(block)
    distributions /= distributions.sum(axis=1, keepdims=True)
    return distributions


def default_start(chain: ChainStructure) -> Floats:
    """Where a sample starts if nothing says: the stationary distribution if the matrix is irreducible, or anywhere."""
    return chain.stationary if chain.is_irreducible else np.full(chain.size, 1 / chain.size)


def sample_symbols(process: SymbolProcess, start: Floats, lengths: Ints, rng: np.random.Generator) -> Ints:
    """Paths of the given lengths, end to end."""
    states = process.structure.sampler.sample(start, lengths, rng)
    return states if process.order == 1 else process.symbol_of[states]
