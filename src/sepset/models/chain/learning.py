"""Learning a chain by counting its moves, and what the counts say of their own uncertainty."""

from collections.abc import Sequence
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from sepset.core import names
from sepset.core.arrays import Array, Bools, Floats, Ints, distinct_rows, offsets_of
from sepset.core.checks import check_memory
from sepset.core.errors import BadValue, InputError
from sepset.core.names import Name, counted, listed
from sepset.core.sequences import SEVERAL, Sequences, refuse_nested
from sepset.core.shards import Stretch
from sepset.models.chain.histories import History, Runs, States, as_states, find_runs

DENSE_STATES = 1000  # A fitted chain with more is sparse.
MANY_SEQUENCES = 20  # From this many on, each is taken as a case, and its start as telling.


class Text(NamedTuple):
    """Sequences as numbers."""

    symbols: tuple[Name, ...]
    codes: Ints  # -1 where a step is missing
    offsets: Ints

    @property
    def linked(self) -> Bools:
        """Whether each step and the next are both seen, in one sequence."""
        linked = (self.codes[:-1] >= 0) & (self.codes[1:] >= 0)
        inner = self.offsets[(self.offsets > 0) & (self.offsets < len(self.codes))]
        linked[inner - 1] = False
        return linked

    @property
    def filled(self) -> Bools:
        return np.diff(self.offsets) > 0

    def ended(self, end: Name, stops: list[int]) -> "Text":
        """With `end` after each sequence that does not already close with it or with one of `stops`."""
        symbols = self.symbols if end in self.symbols else (*self.symbols, end)
        wanting = self.filled & ~np.isin(self.codes[self.offsets[1:] - 1], [*stops, symbols.index(end)])
        codes = np.insert(self.codes, self.offsets[1:][wanting], symbols.index(end))
        return Text(symbols, codes, offsets_of(np.diff(self.offsets) + wanting))

    def until(self, stops: list[int]) -> "Text":
        """Each sequence up to and with the first of its steps that is one of `stops`."""
        stops_so_far = offsets_of(np.isin(self.codes, stops))
        kept = stops_so_far[:-1] == np.repeat(stops_so_far[self.offsets[:-1]], np.diff(self.offsets))
        return Text(self.symbols, self.codes[kept], offsets_of(kept)[self.offsets])

    def marked(self) -> "Text":
        """With one more code, past those of the symbols, before each sequence."""
        codes = np.insert(self.codes, self.offsets[:-1], len(self.symbols))
        return Text(self.symbols, codes, offsets_of(np.diff(self.offsets) + 1))


def encode(data: Sequences, symbols: Sequence[Name] | None, skip_unknown: bool = False) -> Text:
    refuse_nested(data)
    steps: Array = data.steps
    if steps.ndim > 1 and steps.shape[1] != 1:
        found = f"the columns {list(data.columns)}" if data.columns else f"shape {steps.shape}. {SEVERAL}"
        raise InputError(f"a chain takes one column of states, but the data has {found}")
    try:
        if symbols is None:
            symbols, codes = names.factorize(steps.reshape(-1), "state")
        else:
            codes = names.encode(steps.reshape(-1), symbols, "state", skip_unknown)
    except BadValue as error:
        raise data.explain(error) from None
    return Text(tuple(symbols), codes, data.offsets)


def symbols_in(stretch: Stretch) -> set[Name]:
    return set(encode(stretch.data, None).symbols)


class Request(NamedTuple):
    """What to count."""

    symbols: tuple[Name, ...]
    order: int
    stops: list[int]  # the symbols that the user declares absorbing
    end: Name | None
    cases: bool  # whether the sequences are many, each a case followed from its start
    compact: bool  # whether the counts must be small enough to send between processes


class Tally(NamedTuple):
    """What counting needs of some sequences. Those of two shards add up."""

    texts: list[tuple[Text, Ints | None]]  # each with the times that the move out of each step was made; None for once
    opening: Ints  # how many sequences open with each symbol
    closing: Ints  # and close with each; last, with a blank
    steps: int
    blanks: int
    after_stops: int  # steps that were left out, as their case had been absorbed


def tally_stretch(stretch: Stretch, request: Request) -> Tally:
    text = encode(stretch.data, request.symbols)
    given_steps = len(text.codes)
    if request.cases and request.stops:
        text = text.until(request.stops)
    after_stops = given_steps - len(text.codes)
    given = text
    if request.end is not None:
        text = text.ended(request.end, request.stops)

    bins = len(text.symbols) + 1
    opening = np.bincount(text.codes[text.offsets[:-1][text.filled]] % bins, minlength=bins)[:-1]
    closing = np.bincount(given.codes[given.offsets[1:][given.filled] - 1] % bins, minlength=bins)
    blanks = int((text.codes < 0).sum())
    steps = len(text.codes) - blanks
    if request.order > 1:
        text = text.marked()
    counted_text = _compacted(text, request.order) if request.compact else (text, None)
    return Tally([counted_text], opening, closing, steps, blanks, after_stops)


def _compacted(text: Text, order: int) -> tuple[Text, Ints]:
    """Each distinct run of `order` + 1 steps once, with a count on its last move."""
    last = np.flatnonzero(text.linked) + 1
    age = last - np.repeat(text.offsets[:-1], np.diff(text.offsets))[last]
    windows = np.column_stack(
        [np.where(age >= back, text.codes[np.maximum(last - back, 0)], -1) for back in range(order, -1, -1)]
    )
    chosen, kinds = distinct_rows(windows)
    times = np.zeros((len(chosen), order + 1), np.int64)
    times[:, -2] = np.bincount(kinds)
    offsets = np.arange(len(chosen) + 1) * (order + 1)
    return Text(text.symbols, windows[chosen].reshape(-1), offsets), times.reshape(-1)


class Learned(NamedTuple):
    symbols: tuple[Name, ...]
    histories: list[History] | None
    transitions: Any
    counts: Any
    initial: Floats | None
    log_likelihood: float
    steps: int
    notes: list[str]


def _joined(texts: list[tuple[Text, Any]]) -> tuple[Text, Array]:
    if texts[0][1] is None:
        return texts[0][0], np.broadcast_to(1, len(texts[0][0].codes))
    lengths = np.concatenate([np.diff(text.offsets) for text, _ in texts])
    text = Text(texts[0][0].symbols, np.concatenate([text.codes for text, _ in texts]), offsets_of(lengths))
    return text, np.concatenate([times for _, times in texts])


class Counted(NamedTuple):
    """The transitions that a chain is learned from."""

    text: Text
    times: Array
    linked: Bools
    absorbing: Bools
    steps: int
    notes: list[str]


def counted_transitions(seen: Tally, request: Request, smoothing: float) -> Counted:
    text, times = _joined(seen.texts)
    times = times[:-1]
    codes = text.codes
    count = len(text.symbols)
    linked = text.linked

    named = np.zeros(count + 1, bool)  # The last entry is for the mark that opens a sequence, and for a blank.
    named[request.stops] = True
    if request.end is not None:
        named[text.symbols.index(request.end)] = True
    from_named = named[codes[:-1]]
    dropped = int(times[linked & from_named & (codes[:-1] != codes[1:])].sum())
    linked &= ~from_named
    changes = linked & (codes[:-1] != codes[1:])
    exits = np.bincount(codes[:-1][changes], times[changes], count + 1)[:count]
    added_ends = seen.closing[:-1] * (request.end is not None)
    repeated = np.bincount(codes[:-1][linked & ~changes], minlength=count + 1)[:count] > 0
    ends_several = seen.closing[:-1] > 1
    inferred = ~named[:count] & (exits == added_ends) & (ends_several | (repeated & (smoothing == 0)))
    if request.end is not None and request.stops:
        inferred &= repeated & ends_several
    linked &= ~(changes & np.append(inferred, False)[codes[:-1]])
    absorbing = named[:count] | inferred
    unknown = ~((exits > 0) | repeated | absorbing)
    notes = _notes_on_steps(seen, dropped)
    notes += _notes(text.symbols, inferred, repeated, unknown, absorbing, seen.closing * (request.end is None))
    return Counted(text, times, linked, absorbing, seen.steps - int(added_ends[inferred].sum()), notes)


def learn(seen: Tally, request: Request, smoothing: float) -> Learned:
    text, times, linked, absorbing, steps, notes = counted_transitions(seen, request, smoothing)
    codes = text.codes
    count = len(text.symbols)
    from_mark = codes[:-1] == count
    if not (text.linked & ~from_mark).any():
        raise InputError("no step is followed by another, so there is no move to learn from")

    # A few sequences with no outcome are windows on a process that goes on, so their starts are steps like any other.
    own_starts = request.cases or bool(absorbing.any())
    if not own_starts:
        linked &= ~from_mark
    alphabet = count + 1 if request.order > 1 else count
    runs, ending = find_runs(codes, linked, alphabet, request.order, np.append(absorbing, False))
    linked &= ~from_mark & (times > 0)
    counts = _count_runs(codes, linked, times, ending, (len(runs.last), count))
    by_symbol = _rows(counts, runs, absorbing, smoothing)

    first = seen.opening + smoothing
    if not own_starts:
        departures = counts[:count].sum(axis=1) + seen.closing[:-1]
        first = first + departures / departures.sum()  # One imagined sequence starts where the chain spends its time.
    longest = counts
    if request.order > 1:
        longest = _count_runs(codes, linked, times, [np.max(ending, axis=0)], counts.shape)
    used = longest.tocoo()
    log_likelihood = float(used.data @ np.log(by_symbol[used.row, used.col])) if used.nnz else 0.0

    states = States(np.arange(count), np.arange(count), None)
    if request.order > 1:
        states = as_states(runs, counts.sum(axis=1), text.symbols)
    initial = None
    if first.any():
        initial = np.pad(first / first.sum(), (0, len(states.runs) - count))
        opened = np.flatnonzero(seen.opening)
        log_likelihood += float(seen.opening[opened] @ np.log(initial[opened]))
    transitions = _by_state(by_symbol, runs, states)
    state_counts = _by_state(counts, runs, states)
    return Learned(text.symbols, states.histories, transitions, state_counts, initial, log_likelihood, steps, notes)


def _count_runs(codes: Ints, linked: Bools, times: Ints, ending: list[Ints], shape: tuple[int, int]) -> Any:
    """How often each symbol follows each run: (runs, symbols). `ending` has the runs that end at each step."""
    steps = [np.flatnonzero(linked & (runs[:-1] >= 0)) for runs in ending]
    sources = np.concatenate([runs[own] for runs, own in zip(ending, steps, strict=True)])
    all_steps = np.concatenate(steps)
    return count_pairs(sources, codes[all_steps + 1], shape, times[all_steps])


def _notes_on_steps(seen: Tally, dropped: int) -> list[str]:
    notes = []
    if seen.blanks:
        notes.append(
            f"{counted(seen.blanks, 'step')} missing; the moves into and out of a missing step were not counted"
        )
    if seen.after_stops:
        notes.append(f"{counted(seen.after_stops, 'step')} left out, as the sequence had reached an absorbing state")
    if dropped:
        notes.append(f"{counted(dropped, 'move')} out of the states named as absorbing left out")
    return notes


def count_pairs(rows: Ints, columns: Ints, shape: tuple[int, int], times: Ints) -> Any:
    if shape[0] * shape[1] <= len(rows):
        return sparse.csr_array(
            np.bincount(rows * shape[1] + columns, times, shape[0] * shape[1]).astype(np.int64).reshape(shape)
        )
    return sparse.csr_array((times, (rows, columns)), shape)


def _notes(
    symbols: Sequence[Name], inferred: Bools, repeated: Bools, unknown: Bools, absorbing: Bools, closing: Ints
) -> list[str]:
    def those(chosen: Bools) -> str:
        return listed([symbols[index] for index in np.flatnonzero(chosen).tolist()])

    notes = []
    if (inferred & ~repeated).any():
        notes.append(f"never left, and last in several sequences, so taken as absorbing: {those(inferred & ~repeated)}")
    if (inferred & repeated).any():
        notes.append(f"only ever followed by itself, so taken as absorbing: {those(inferred & repeated)}")
    if unknown.any():
        notes.append(f"never left, so given the overall frequencies of next states: {those(unknown)}")
    if absorbing.any() and (open_ended := int(closing[np.append(~absorbing, True)].sum())):
        notes.append(
            f"{open_ended:,} of {closing.sum():,} sequences stop outside an absorbing state, and count as unfinished. "
            "If stopping is an outcome, name it with --end"
        )
    return notes


def _rows(counts: Any, runs: Runs, absorbing: Bools, smoothing: float) -> Any:
    """P(next symbol | state). A run never followed takes the row of its suffix, and a symbol the overall one."""
    size, count = counts.shape
    donors, seen = np.arange(size), np.append(np.diff(counts.indptr) > 0, True)
    while not seen[donors].all():
        donors = np.where(seen[donors], donors, runs.suffix[donors])
    donors[donors < 0] = size
    donors[np.flatnonzero(absorbing)] = size + 1 + np.flatnonzero(absorbing)
    overall = sparse.csr_array(counts[:count].sum(axis=0)[None, :])
    pool = sparse.vstack([counts, overall, sparse.eye_array(count)], format="csr")
    entries = size * count if smoothing else np.diff(pool.indptr)[donors].sum(dtype=float)
    check_memory(64 * entries, f"a chain of {size:,} states with {entries:,.0f} possible moves")
    weights = pool[donors]
    if smoothing:
        weights = sparse.csr_array(weights.toarray() + smoothing * (donors <= size)[:, None])
    if not (totals := weights.sum(axis=1)).all():
        raise InputError("every move starts in an absorbing state, so there is nothing to learn from")
    weights.data = weights.data / np.repeat(totals, np.diff(weights.indptr))
    return weights


def _by_state(by_symbol: Any, runs: Runs, states: States) -> Any:
    """A (runs, symbols) matrix as (states, states)."""
    size = len(states.runs)
    entries = by_symbol[states.runs].tocoo()
    targets = states.of_run[runs.successors(states.runs[entries.row], entries.col)]
    matrix = sparse.csr_array((entries.data, (entries.row, targets)), (size, size))
    return matrix.toarray() if size <= DENSE_STATES else matrix


def wilson(counts: Array, totals: Array, level: float) -> tuple[Floats, Floats]:
    if not 0 < level < 1:
        raise InputError(f"level is {level!r}; it must be between 0 and 1, such as 0.95")
    z = NormalDist().inv_cdf((1 + level) / 2)
    centre, reach = counts + z * z / 2, z * np.sqrt(counts * (1 - counts / totals) + z * z / 4)
    low, high = (centre - reach) / (totals + z * z), (centre + reach) / (totals + z * z)
    return np.where(counts > 0, low, 0.0), np.where(counts < totals, high, 1.0)
