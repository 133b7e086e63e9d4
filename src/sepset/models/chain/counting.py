"""Which transitions of the data a chain is learned from, and which symbols absorb.

Each shard of the data gives a `ShardTally`, and those add up. `select_transitions` then reads their sum, as only the
whole of the data can say that a symbol is never left. Both the fit and the test of order start from its result.

An array with an entry for each symbol may have one more at its end. The start mark and a missing step both land
there: one has the code after the last symbol's, and the other has -1.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from sepset.core import names
from sepset.core.arrays import Bools, Ints, distinct_rows, offsets_of
from sepset.core.names import Name, counted, listed
from sepset.core.shards import SequenceShard
from sepset.models.chain.coded import MISSING, CodedSequences, encode

MANY_SEQUENCES = 20  # From this many on, each is taken as a case, and its start as telling.


class CountingRules(NamedTuple):
    """What the user's options say about counting."""

    symbols: tuple[Name, ...]
    absorbing: list[int]  # the symbols that the user names as absorbing
    end: Name | None
    are_cases: bool  # whether the sequences are many, each a case that is followed from its start

    @classmethod
    def of(
        cls, symbols: tuple[Name, ...], lengths: Ints, absorbing: Name | Iterable[Name] | None, end: Name | None
    ) -> "CountingRules":
        """The rules for sequences of these lengths, with the user's names checked."""
        index = names.name_index(symbols)
        return cls(
            symbols=symbols,
            absorbing=[names.position(state, index, symbols, "state") for state in names.one_or_many(absorbing)],
            end=None if end is None else names.as_name(end, "state"),
            are_cases=int(np.count_nonzero(lengths)) >= MANY_SEQUENCES,
        )


class _WeightedSteps(NamedTuple):
    """Sequences, and how many times the transition out of each step was made."""

    sequences: CodedSequences
    multiplicities: Ints | None  # None where each was made once


class ShardTally(NamedTuple):
    """What counting needs of some sequences. Those of two shards add up, field by field."""

    parts: list[_WeightedSteps]
    openings: Ints  # (symbols,): how many sequences open with each
    closings: Ints  # (symbols + 1,): how many close with each, before the end state is put after them
    steps: int
    missing_steps: int
    steps_after_absorption: int  # which were left out


def symbols_in(shard: SequenceShard) -> set[Name]:
    """The symbols that one shard holds."""
    return set(encode(shard.data).symbols)


def tally_shard(shard: SequenceShard, rules: CountingRules, order: int) -> ShardTally:
    """The tally of one shard, which holds every one of its steps."""
    return tally(encode(shard.data, rules.symbols), rules, order)


def tally_shard_compactly(shard: SequenceShard, rules: CountingRules, order: int) -> ShardTally:
    """The tally of one shard, made small enough to send between processes."""
    whole = tally_shard(shard, rules, order)
    return whole._replace(parts=[_distinct_windows(whole.parts[0].sequences, order)])


def tally(given: CodedSequences, rules: CountingRules, order: int) -> ShardTally:
    """Cut each case at its absorption, add the end state and, above order 1, the start marks."""
    followed = given
    if rules.are_cases and rules.absorbing:
        followed = given.until_absorbed(rules.absorbing)
    sequences = followed
    if rules.end is not None:
        sequences = followed.with_end(rules.end, rules.absorbing)

    bins = len(sequences.symbols) + 1
    openings = np.bincount(followed.codes[followed.first_steps] % bins, minlength=bins)[:-1]
    closings = np.bincount(followed.codes[followed.last_steps] % bins, minlength=bins)
    missing_steps = int(np.count_nonzero(sequences.codes == MISSING))
    steps = len(sequences.codes) - missing_steps
    steps_after_absorption = len(given.codes) - len(followed.codes)

    if order > 1:
        sequences = sequences.with_start_marks()
    parts = [_WeightedSteps(sequences, None)]
    return ShardTally(parts, openings, closings, steps, missing_steps, steps_after_absorption)


def _distinct_windows(sequences: CodedSequences, order: int) -> _WeightedSteps:
    """Each distinct window of `order` + 1 steps once, as a sequence, with its count on its last transition."""
    last_steps = np.flatnonzero(sequences.transitions_seen()) + 1
    steps_before = last_steps - np.repeat(sequences.offsets[:-1], sequences.lengths)[last_steps]
    columns = []
    for back in range(order, -1, -1):
        codes = sequences.codes[np.maximum(last_steps - back, 0)]
        columns.append(np.where(steps_before >= back, codes, MISSING))
    windows = np.column_stack(columns)

    chosen, kinds = distinct_rows(windows)
    multiplicities = np.zeros((len(chosen), order + 1), np.int64)
    multiplicities[:, -2] = np.bincount(kinds)
    offsets = np.arange(len(chosen) + 1) * (order + 1)
    distinct = CodedSequences(sequences.symbols, windows[chosen].reshape(-1), offsets)
    return _WeightedSteps(distinct, multiplicities.reshape(-1))


class SelectedTransitions(NamedTuple):
    """The data as a chain learns from it. Transition t goes from step t to step t + 1."""

    sequences: CodedSequences
    multiplicities: Ints  # (steps - 1,): how many times each transition was made
    counted: Bools  # (steps - 1,): whether it counts. Those out of a start mark are among them.
    absorbing: Bools  # (symbols,)
    any_seen: bool  # whether any step follows another, counted or not
    steps: int
    notes: list[str]


def select_transitions(total: ShardTally, rules: CountingRules, *, smoothed: bool = False) -> SelectedTransitions:
    """Find the absorbing symbols, and leave out the transitions that they rule out."""
    sequences, multiplicities = _joined(total.parts)
    n_symbols = len(sequences.symbols)
    sources = sequences.codes[:-1]
    seen = sequences.transitions_seen()
    changes = seen & (sources != sequences.codes[1:])
    exits = np.bincount(sources[changes], multiplicities[changes], n_symbols + 1)[:n_symbols]
    repeats = np.bincount(sources[seen & ~changes], minlength=n_symbols + 1)[:n_symbols] > 0

    named = np.zeros(n_symbols, bool)
    named[rules.absorbing] = True
    added_ends = np.zeros(n_symbols, np.int64)  # how often the end state was put after each symbol
    if rules.end is not None:
        named[sequences.symbols.index(rules.end)] = True
        added_ends[~named] = total.closings[:-1][~named]

    never_left = ~named & (exits == added_ends)
    inferred = never_left & _look_like_outcomes(repeats, total.closings[:-1], rules, smoothed=smoothed)
    absorbing = named | inferred

    counted_transitions = seen.copy()
    if named.any():
        counted_transitions &= ~np.append(named, False)[sources]
        # A sequence that stops in an absorbing symbol does not go on to the end state.
        counted_transitions &= ~(changes & np.append(inferred, False)[sources])

    notes = _notes_on_steps(total, int(exits[named].sum()))
    notes += _notes_on_symbols(
        sequences.symbols,
        never_followed=inferred & ~repeats,
        only_repeated=inferred & repeats,
        unknown=(exits == 0) & ~repeats & ~absorbing,
    )
    if rules.end is None and absorbing.any():
        notes += _notes_on_unfinished(total.closings, absorbing)

    any_seen = bool(exits.any() or repeats.any())
    steps = total.steps - int(added_ends[inferred].sum())
    return SelectedTransitions(sequences, multiplicities, counted_transitions, absorbing, any_seen, steps, notes)


def _look_like_outcomes(repeats: Bools, closings: Ints, rules: CountingRules, *, smoothed: bool) -> Bools:
    """Which symbols absorb, if they are never left."""
    ends_several = closings > 1
    if rules.absorbing and rules.end is not None:
        # The user has listed the outcomes, and has said where a sequence goes that merely stops.
        return repeats & ends_several
    if smoothed:
        # Smoothing is there to allow what was not seen, and one sequence is too little to rule that out.
        return ends_several
    return repeats | ends_several


def _joined(parts: list[_WeightedSteps]) -> tuple[CodedSequences, Ints]:
    """The sequences of all the shards, and the multiplicity of each transition."""
    first = parts[0].sequences
    if parts[0].multiplicities is None:  # Data in memory is one shard.
        return first, np.broadcast_to(np.int64(1), len(first.codes))[:-1]
    codes = np.concatenate([part.sequences.codes for part in parts])
    lengths = np.concatenate([part.sequences.lengths for part in parts])
    multiplicities = np.concatenate([part.multiplicities for part in parts if part.multiplicities is not None])
    return CodedSequences(first.symbols, codes, offsets_of(lengths)), multiplicities[:-1]


def count_pairs(rows: Ints, columns: Ints, multiplicities: Ints, shape: tuple[int, int]) -> sparse.csr_array:
    """A table of how often each row occurs with each column."""
    cells = shape[0] * shape[1]
    if cells <= len(rows):  # Counting into a dense table needs no sort.
        table = np.bincount(rows * shape[1] + columns, multiplicities, cells)
        return sparse.csr_array(table.astype(np.int64).reshape(shape))
    return sparse.csr_array((multiplicities, (rows, columns)), shape)


def _notes_on_steps(total: ShardTally, exits_from_named: int) -> list[str]:
    notes = []
    if total.missing_steps:
        missing = counted(total.missing_steps, "step")
        notes.append(f"{missing} missing; the transitions into and out of a missing step were not counted")
    if total.steps_after_absorption:
        left_out = counted(total.steps_after_absorption, "step")
        notes.append(f"{left_out} left out, as the sequence had reached an absorbing state")
    if exits_from_named:
        notes.append(f"{counted(exits_from_named, 'transition')} out of the states named as absorbing left out")
    return notes


def _notes_on_symbols(
    symbols: Sequence[Name], *, never_followed: Bools, only_repeated: Bools, unknown: Bools
) -> list[str]:
    treatments = [
        (never_followed, "never left, and last in several sequences, so taken as absorbing"),
        (only_repeated, "only ever followed by itself, so taken as absorbing"),
        (unknown, "never left, so given the overall frequencies of next states"),
    ]
    notes = []
    for chosen, treatment in treatments:
        if chosen.any():
            chosen_symbols = [symbols[code] for code in np.flatnonzero(chosen).tolist()]
            notes.append(f"{treatment}: {listed(chosen_symbols)}")
    return notes


def _notes_on_unfinished(closings: Ints, absorbing: Bools) -> list[str]:
    unfinished = int(closings.sum() - closings[:-1][absorbing].sum())
    if not unfinished:
        return []
    return [
        f"{unfinished:,} of {closings.sum():,} sequences stop outside an absorbing state, and count as unfinished. "
        "If stopping is an outcome, name it with --end"
    ]
