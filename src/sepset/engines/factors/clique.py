"""The arithmetic on one clique of a junction tree, which the collect and distribute passes share.

A clique's table, the product of its operands, is never stored. It is computed one *block* at a time, for one state
of the eliminated variable. A block spans the last axes of the separator, as many as fit in the nearest cache.

    open_clique         lists the place, in each operand, of each cell of a block. This is done once for a clique.
    move_to_block       sets the states of the separator's other axes, which only shifts where each operand starts.
    multiply_operands   computes the block.
    add_to_operand      sums the block down to the variables of one operand.

Here `k` counts a clique's operands from 0.
"""

import math
from typing import NamedTuple

import numpy as np

from sepset.core.arrays import Array, Bools, Floats, Ints
from sepset.core.jit import allocating_kernel, inline, subroutine
from sepset.engines.factors.graph import FactorTables, Scopes, factor_entry
from sepset.engines.factors.junction_tree import JunctionTree

# The stages of a pass at one clique, as bit flags. Threads may share the computing, and one thread does the rest.
PREPARE = 1
COMPUTE = 2
FINISH = 4
ALL_STAGES = PREPARE | COMPUTE | FINISH

_BLOCK_CELLS = 1024
_MAX_PLACES = 1 << 15  # listed for all of a clique's operands together, unless there are more operands than that

# How an operand's entries lie along a block.
_CONSTANT = 0  # It has none of the block's variables.
_CONTIGUOUS = 1  # They are in the block's own order.
_SCATTERED = 2


class Messages(NamedTuple):
    """What one query has worked out so far. The message of a clique is exp(log scale) times its part of `values`."""

    assignment: Ints  # (V,): the state of each absent variable, and 0 for the rest
    values: Floats  # laid out by the tree's `first_cell`. The largest of each message is 1.
    log_scales: Floats  # (C,)
    depths: Floats  # (C,): -log of the least value that is not 0
    stored_in_logs: Bools  # (C,): whether the message's part of `values` holds logs
    worked_in_logs: Bools  # (C,): whether the clique adds logs, in place of multiplying


class BlockCursor(NamedTuple):
    """One thread's scratch space for going through the blocks of a clique."""

    origins: Ints  # where each operand starts, given the evidence
    starts: Ints  # where each operand starts for the present block
    patterns: Ints  # for each operand: _CONSTANT, _CONTIGUOUS or _SCATTERED
    places: Array  # uint32: for each operand in turn, how far each cell of a block is from its start
    product: Floats  # the present block
    sums: Floats  # another block, for summing in logs


@allocating_kernel
def new_cursor(tree: JunctionTree, start: int, stop: int) -> BlockCursor:
    """Allocate a cursor that is large enough for the cliques from `start` up to `stop`."""
    max_operands = 1
    for clique in range(start, stop):
        max_operands = max(max_operands, tree.first_operand[clique + 1] - tree.first_operand[clique])
    by_operand = np.empty((3, max_operands), np.int64)
    blocks = np.empty((2, _BLOCK_CELLS))
    place_count = max(min(_MAX_PLACES, max_operands * _BLOCK_CELLS), max_operands)
    return BlockCursor(
        origins=by_operand[0],
        starts=by_operand[1],
        patterns=by_operand[2],
        places=np.empty(place_count, np.uint32),
        product=blocks[0],
        sums=blocks[1],
    )


@inline
def message_size(tree: JunctionTree, clique: int) -> int:
    """Return the number of cells in a clique's message."""
    return int(tree.first_cell[clique + 1] - tree.first_cell[clique])


@inline
def _list_places(cardinalities: Ints, separator: Ints, outer_axes: int, strides: Ints, places: Array) -> int:
    """Fill one operand's `places` from its `strides` along the separator, and return their pattern."""
    places[0] = 0
    filled = 1
    constant = True
    contiguous = True
    for axis in range(len(separator) - 1, outer_axes - 1, -1):
        constant = constant and strides[axis] == 0
        contiguous = contiguous and strides[axis] == filled
        cardinality = cardinalities[separator[axis]]
        for state in range(1, cardinality):
            repeat = places[state * filled :]
            shift = np.uint32(state * strides[axis])
            for i in range(filled):
                repeat[i] = places[i] + shift
        filled *= cardinality
    if constant:
        return _CONSTANT
    return _CONTIGUOUS if contiguous else _SCATTERED


@subroutine
def open_clique(
    scopes: Scopes, tree: JunctionTree, messages: Messages, clique: int, cursor: BlockCursor
) -> tuple[int, int]:
    """Set up the cursor for a clique. Return the cells in a block, and how many of the separator's axes it omits."""
    separator = tree.separators[tree.first_separator[clique] : tree.first_separator[clique + 1]]
    first = tree.first_operand[clique]
    operand_count = tree.first_operand[clique + 1] - first
    factor_count = len(scopes.offsets)

    max_size = min(_BLOCK_CELLS, _MAX_PLACES // max(operand_count, 1))
    size = 1
    outer_axes = len(separator)
    while outer_axes and size * scopes.cardinalities[separator[outer_axes - 1]] <= max_size:
        outer_axes -= 1
        size *= scopes.cardinalities[separator[outer_axes]]

    for k in range(operand_count):
        operand = tree.operands[first + k]
        if operand < factor_count:
            cursor.origins[k] = factor_entry(scopes, operand, messages.assignment)
        else:
            cursor.origins[k] = tree.first_cell[operand - factor_count]
        strides = tree.strides[tree.first_stride[first + k] + 1 :]
        places = cursor.places[k * size :]
        cursor.patterns[k] = _list_places(scopes.cardinalities, separator, outer_axes, strides, places)
    return size, outer_axes


@subroutine
def move_to_block(
    scopes: Scopes, tree: JunctionTree, clique: int, block: int, outer_axes: int, cursor: BlockCursor
) -> None:
    """Point the cursor at a block, whose number has the states of the outer axes as its digits."""
    first = tree.first_operand[clique]
    operand_count = tree.first_operand[clique + 1] - first
    for k in range(operand_count):
        cursor.starts[k] = cursor.origins[k]
    for axis in range(outer_axes - 1, -1, -1):
        variable = tree.separators[tree.first_separator[clique] + axis]
        block, state = divmod(block, scopes.cardinalities[variable])
        for k in range(operand_count):
            cursor.starts[k] += state * tree.strides[tree.first_stride[first + k] + 1 + axis]


@inline
def operand_start(tree: JunctionTree, clique: int, k: int, state: int, cursor: BlockCursor) -> int:
    """Return where operand k's part of the present block starts, with the eliminated variable in `state`."""
    stride = tree.strides[tree.first_stride[tree.first_operand[clique] + k]]
    return int(cursor.starts[k] + state * stride)


@subroutine
def multiply_operands(
    tables: FactorTables,
    tree: JunctionTree,
    messages: Messages,
    clique: int,
    state: int,
    size: int,
    cursor: BlockCursor,
) -> bool:
    """Compute the present block into `cursor.product`, with the eliminated variable in `state`.

    That is the product of the operands, or the sum of their logs. Return False, with nothing computed, if a constant
    operand makes the whole block zero.
    """
    first = tree.first_operand[clique]
    operand_count = tree.first_operand[clique + 1] - first
    factor_count = len(tables.shifts)
    in_logs = messages.worked_in_logs[clique]
    factor_entries = tables.logs if in_logs else tables.values
    product = cursor.product

    constant = 0.0 if in_logs else 1.0
    for k in range(operand_count):
        if cursor.patterns[k] == _CONSTANT:
            entries = factor_entries if tree.operands[first + k] < factor_count else messages.values
            value = entries[operand_start(tree, clique, k, state, cursor)]
            constant = constant + value if in_logs else constant * value
    zero = -math.inf if in_logs else 0.0
    if constant == zero:
        return False

    for i in range(size):
        product[i] = constant
    for k in range(operand_count):
        if cursor.patterns[k] == _CONSTANT:
            continue
        entries = factor_entries if tree.operands[first + k] < factor_count else messages.values
        source = entries[operand_start(tree, clique, k, state, cursor) :]
        places = cursor.places[k * size :]
        if in_logs:
            for i in range(size):
                product[i] += source[places[i]]
        elif cursor.patterns[k] == _CONTIGUOUS:
            for i in range(size):
                product[i] *= source[i]
        else:
            for i in range(size):
                product[i] *= source[places[i]]
    return True


@inline
def block_total(values: Floats, size: int) -> float:
    """Return the sum of the first `size` values. Four running totals let the processor overlap the additions."""
    total0 = total1 = total2 = total3 = 0.0
    for i in range(size // 4):
        total0 += values[4 * i]
        total1 += values[4 * i + 1]
        total2 += values[4 * i + 2]
        total3 += values[4 * i + 3]
    for i in range(size - size % 4, size):
        total0 += values[i]
    return (total0 + total1) + (total2 + total3)


@subroutine
def add_to_operand(k: int, size: int, total: float, cursor: BlockCursor, out: Floats) -> None:
    """Add `cursor.product`, whose sum is `total`, into a table that is laid out as operand k is from its start."""
    product = cursor.product
    places = cursor.places[k * size :]
    if cursor.patterns[k] == _CONSTANT:
        out[0] += total
    elif cursor.patterns[k] == _CONTIGUOUS:
        for i in range(size):
            out[i] += product[i]
    else:
        for i in range(size):
            out[places[i]] += product[i]
