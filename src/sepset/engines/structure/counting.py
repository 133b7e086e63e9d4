"""Counting a family against every other variable, in one pass over the rows.

The states of all the variables are numbered end to end, and one more number stands for "any row". The result of a pass
has a count for each cell of the family's table and each of those numbers. Only states that are not their column's
commonest are counted, and the rest come by subtraction. There are two ways:

- A row lists its uncommon states, and its weight is added to the count of each.
- If weights are whole numbers, a double can hold several counts side by side, as the digits of one number in a base
  that is over the total weight. A row is then a few doubles, and is added to its cell in one vector operation.
"""

from typing import NamedTuple

import numpy as np

from sepset.core.arrays import Array, Floats, Ints, aligned, offsets_of
from sepset.core.jit import inline, kernel
from sepset.core.jit.interpreting import interpretable
from sepset.core.jit.lanes import LANES, load, store

_ROWS_PER_BLOCK = 512  # whose cells are worked out together, while they stay in the nearest cache
_ROWS_FOR_COMMONEST = 500  # A sample is enough, as a wrong guess at the commonest state only costs time.
_ROUNDING = 1e-11  # A count that comes by subtraction is 0 if it is under this share of the total.

_EXACT_BITS = 53  # of a whole number in a double
_FEWEST_PACKED_ROWS = 200
_MOST_PACKED_DOUBLES = 1 << 23  # for all the rows
_DOUBLES_PER_ENTRY = 3  # that are added in the time of one listed state
_ENTRIES_PER_ROW = 3  # what a listed row costs besides its states
_MOST_PACKED_CELLS = 512  # of a family, so that its sums stay in cache
_COPIES = 4  # of each cell's sum. Rows take turns, so that one need not wait for the sum of the row before.


class SparseCases(NamedTuple):
    """The rows by column, and again as each row's states that are not the commonest of their columns."""

    columns: Array  # (V, rows) int16
    weights: Floats
    first_entry: Ints  # (rows + 1,): where each row's part of `entries` starts
    entries: Array  # uint32: states, with those of all variables numbered end to end
    first_state: Ints  # (V + 1,): where each variable starts in that numbering
    commonest: Ints  # (V,)
    packed: Floats  # (groups, rows, LANES): each row's weight in the digit of each of its entries; or no groups
    packed_states: Ints  # the state that each digit counts. Digit d of double n is number n x digits + d.
    digit_bits: int


class CountingScratch(NamedTuple):
    """One thread's working space."""

    cells: Array  # uint32: the cell of each row of a block
    sums: Floats  # (cells x _COPIES, LANES): packed counts


def sparse_cases(codes: Array, weights: Floats, cardinalities: Ints) -> SparseCases:
    """Prepare (rows, V) int16 `codes` with no blank for counting."""
    first_state = offsets_of(cardinalities)
    commonest = _commonest_states(codes, first_state)
    lengths = (codes != commonest.astype(np.int16)).sum(axis=1, dtype=np.int16 if len(commonest) < 2**15 else int)
    # Rows of one length go together, so that the processor can predict the inner loop.
    order = np.argsort(lengths, kind="stable")
    order = order[weights[order] > 0]
    first_entry = offsets_of(lengths[order])
    weights = weights[order]

    is_counted = np.ones(first_state[-1] + 1, bool)
    is_counted[first_state[:-1] + commonest] = False
    packed_states = np.flatnonzero(is_counted)
    digit_bits = max(int(weights.sum()).bit_length(), 1)
    groups = _packed_groups(weights, int(first_entry[-1]), len(packed_states), digit_bits)
    cases = SparseCases(
        columns=np.ascontiguousarray(codes.take(order, axis=0).T),
        weights=weights,
        first_entry=first_entry,
        entries=np.empty(first_entry[-1] + 1, np.uint32),
        first_state=first_state,
        commonest=commonest,
        packed=aligned(groups * len(weights) * LANES).reshape(groups, len(weights), LANES),
        packed_states=packed_states,
        digit_bits=digit_bits,
    )
    cases.packed.fill(0.0)
    doubles, digits = np.divmod(np.cumsum(is_counted) - 1, max(_EXACT_BITS // digit_bits, 1))
    group_of_state, lane_of_state = np.divmod(doubles, LANES)
    _list_entries(cases, group_of_state, lane_of_state, np.exp2(digits * digit_bits))
    return cases


def _commonest_states(codes: Array, first_state: Ints) -> Ints:
    sample = codes[:: len(codes) // _ROWS_FOR_COMMONEST + 1] + first_state[:-1]
    counts = np.bincount(sample.reshape(-1), minlength=first_state[-1])
    variable_of_state = np.repeat(np.arange(codes.shape[1]), np.diff(first_state))
    by_falling_count = np.lexsort((-counts, variable_of_state))
    return np.asarray(by_falling_count[first_state[:-1]] - first_state[:-1])


def _packed_groups(weights: Floats, entry_count: int, digit_count: int, digit_bits: int) -> int:
    """How many groups of LANES doubles a packed row takes; 0 if the rows cannot be packed, or it would not pay."""
    rows = len(weights)
    if rows < _FEWEST_PACKED_ROWS or digit_bits > _EXACT_BITS or not has_whole_numbers(weights):
        return 0
    digits_per_group = _EXACT_BITS // digit_bits * LANES
    groups = (digit_count + digits_per_group - 1) // digits_per_group
    affordable = _DOUBLES_PER_ENTRY * (entry_count + _ENTRIES_PER_ROW * rows)
    return groups if groups * rows * LANES <= min(affordable, _MOST_PACKED_DOUBLES) else 0


def has_whole_numbers(weights: Floats) -> bool:
    """Whether every weight is a whole number."""
    return bool((weights == np.floor(weights)).all())


def new_scratch() -> CountingScratch:
    """Allocate the working space of `count_family`."""
    sums = aligned(_MOST_PACKED_CELLS * _COPIES * LANES).reshape(-1, LANES)
    return CountingScratch(np.empty(_ROWS_PER_BLOCK, np.uint32), sums)


def counting_steps(cases: SparseCases) -> int:
    """About how many turns of a loop one pass over the rows takes."""
    return len(cases.entries) + 5 * len(cases.weights)


@interpretable(lambda cases, *_: 2 * cases.columns.size)
@kernel
def _list_entries(cases: SparseCases, group_of_state: Ints, lane_of_state: Ints, digit_values: Floats) -> None:
    """Fill `entries`, and `packed` if it has any groups."""
    entry = 0
    for row in range(len(cases.weights)):
        for v in range(len(cases.commonest)):
            # To avoid a branch every cell is written, and a common one is then overwritten by the next.
            cases.entries[entry] = cases.first_state[v] + cases.columns[v, row]
            entry += cases.columns[v, row] != cases.commonest[v]
        if len(cases.packed):
            cases.entries[entry] = cases.first_state[-1]  # "any row", which the next row overwrites too
            for state in cases.entries[cases.first_entry[row] : entry + 1]:
                cases.packed[group_of_state[state], row, lane_of_state[state]] += (
                    cases.weights[row] * digit_values[state]
                )


@interpretable(lambda cases, *_: counting_steps(cases))
@kernel
def count_family(
    cases: SparseCases, family: Ints, rows: tuple[int, int], width: int, scratch: CountingScratch, counts: Floats
) -> None:
    """Write the counts of the `rows` from one up to another: (cells of the family's table, `width`), flat.

    `width` is the number of all states and 1, for a whole pass; or 1, for the family's own table alone.
    """
    start, stop = rows
    for i in range(len(counts)):
        counts[i] = 0.0
    cell_count = len(counts) // width
    if width > 1 and len(cases.packed) and cell_count <= _MOST_PACKED_CELLS:
        for group in range(len(cases.packed)):
            _add_packed_rows(cases, family, start, stop, group, cell_count, scratch)
            _unpack(cases, group, cell_count, width, scratch.sums, counts)
    else:
        _add_listed_rows(cases, family, start, stop, width, scratch.cells, counts)
    if width > 1:
        for cell in range(cell_count):
            _fill_commonest(cases, counts[cell * width : (cell + 1) * width])


@inline
def _find_cells(cases: SparseCases, family: Ints, top: int, size: int, cells: Array) -> None:
    """Write the cell of the family's table that each of `size` rows from `top` is in."""
    for i in range(size):
        cells[i] = 0
    for v in family:
        column = cases.columns[v, top:]
        cardinality = np.uint32(cases.first_state[v + 1] - cases.first_state[v])
        for i in range(size):
            cells[i] = cells[i] * cardinality + np.uint32(column[i])


@inline
def _add_listed_rows(
    cases: SparseCases, family: Ints, start: int, stop: int, width: int, cells: Array, counts: Floats
) -> None:
    """Indices are unsigned, which spares the test for a negative one."""
    for top in range(start, stop, _ROWS_PER_BLOCK):
        size = min(_ROWS_PER_BLOCK, stop - top)
        _find_cells(cases, family, top, size, cells)
        weights = cases.weights[top:]
        first_entry = cases.first_entry[top:]
        for i in range(size):
            base = np.uint64(cells[i]) * np.uint64(width)
            weight = weights[i]
            counts[base + np.uint64(width - 1)] += weight
            if width > 1:
                for entry in range(np.uint64(first_entry[i]), np.uint64(first_entry[i + 1])):
                    counts[base + cases.entries[entry]] += weight


@inline
def _add_packed_rows(
    cases: SparseCases, family: Ints, start: int, stop: int, group: int, cell_count: int, scratch: CountingScratch
) -> None:
    cells, sums = scratch
    for place in range(cell_count * _COPIES):
        store(0.0, sums, place)
    for top in range(start, stop, _ROWS_PER_BLOCK):
        size = min(_ROWS_PER_BLOCK, stop - top)
        _find_cells(cases, family, top, size, cells)
        for i in range(size):
            place = cells[i] * _COPIES + i % _COPIES
            store(load(sums, place) + load(cases.packed, group, top + i), sums, place)


@inline
def _unpack(cases: SparseCases, group: int, cell_count: int, width: int, sums: Floats, counts: Floats) -> None:
    """Write one group's digits into `counts`."""
    digits = _EXACT_BITS // cases.digit_bits
    mask = (1 << cases.digit_bits) - 1
    states = cases.packed_states[group * LANES * digits : (group + 1) * LANES * digits]
    for cell in range(cell_count):
        total = load(sums, cell * _COPIES)
        for copy in range(1, _COPIES):
            total += load(sums, cell * _COPIES + copy)
        store(total, sums, cell * _COPIES)
        of_cell = counts[cell * width :]
        for lane in range((len(states) + digits - 1) // digits):
            number = int(sums[cell * _COPIES, lane])
            for place in range(lane * digits, min((lane + 1) * digits, len(states))):
                of_cell[states[place]] = number & mask
                number >>= cases.digit_bits


@inline
def _fill_commonest(cases: SparseCases, counts: Floats) -> None:
    """Give each variable's commonest state what its others leave of one cell's total."""
    total = counts[-1]
    if total == 0:
        return
    for v in range(len(cases.commonest)):
        rest = total
        for state in range(np.uint64(cases.first_state[v]), np.uint64(cases.first_state[v + 1])):
            rest -= counts[state]
        counts[cases.first_state[v] + cases.commonest[v]] = rest if rest > _ROUNDING * total else 0.0
