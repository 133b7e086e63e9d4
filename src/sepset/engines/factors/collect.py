"""The collect pass of the junction tree algorithm: messages from the leaves to the root.

For a clique with the eliminated variable x and the separator s,

    message(s) = sum over x of the product of the clique's operands at (x, s)

with a maximum in place of the sum if x is maximised. The root's message is Z, or the table over the kept variables.
Each message is scaled so that its largest value is 1, and log Z is the sum of the logs of the scales.

The guard against underflow: every table, factor or message, is at most 1 and knows its least entry that is not 0. If
the product of those is a normal number, nothing in the clique can underflow. Otherwise that clique alone is worked
in logs.
"""

import math

import numpy as np

from sepset.core.arrays import Floats
from sepset.core.jit import allocating_kernel, inline, subroutine
from sepset.core.jit.interpreting import interpretable
from sepset.engines.factors.clique import (
    COMPUTE,
    FINISH,
    PREPARE,
    BlockCursor,
    Messages,
    message_size,
    move_to_block,
    multiply_operands,
    new_cursor,
    open_clique,
)
from sepset.engines.factors.graph import FactorTables, Scopes
from sepset.engines.factors.junction_tree import JunctionTree, estimated_steps

# The least normal number is about exp(-708). Stopping short of it allows for a division by a sum of many cells.
MAX_DEPTH = 660.0


@interpretable(lambda scopes, tables, tree, *_: estimated_steps(tree))
@allocating_kernel
def collect(
    scopes: Scopes,
    tables: FactorTables,
    tree: JunctionTree,
    messages: Messages,
    start: int,
    stop: int,
    stages: int,
    part: int,
    parts: int,
) -> None:
    """Compute the messages of the cliques from `start` up to `stop`.

    One thread passes ALL_STAGES and part 0 of 1. Several share a clique by its blocks, so that no two write one cell.
    """
    cursor = new_cursor(tree, start, stop)
    for clique in range(start, stop):
        if stages & PREPARE:
            _choose_arithmetic(tables, tree, messages, clique)
        if stages & COMPUTE:
            _compute_message(scopes, tables, tree, messages, clique, part, parts, cursor)
        if stages & FINISH:
            _rescale(tree, messages, clique)


@subroutine
def _choose_arithmetic(tables: FactorTables, tree: JunctionTree, messages: Messages, clique: int) -> None:
    """Decide whether a clique is worked in logs, and convert the messages from its children to match."""
    operands = tree.operands[tree.first_operand[clique] : tree.first_operand[clique + 1]]
    factor_count = len(tables.shifts)
    depth = 0.0
    for operand in operands:
        depth += tables.depths[operand] if operand < factor_count else messages.depths[operand - factor_count]
    # A maximum is always taken in logs, where it needs no exponential.
    in_logs = tree.maximise[clique] or depth > MAX_DEPTH
    messages.worked_in_logs[clique] = in_logs

    for operand in operands:
        child = operand - factor_count
        if child >= 0 and messages.stored_in_logs[child] != in_logs:
            message = messages.values[tree.first_cell[child] : tree.first_cell[child + 1]]
            for i in range(len(message)):
                message[i] = math.log(message[i]) if in_logs else math.exp(message[i])
            messages.stored_in_logs[child] = in_logs


@inline
def _compute_message(
    scopes: Scopes,
    tables: FactorTables,
    tree: JunctionTree,
    messages: Messages,
    clique: int,
    part: int,
    parts: int,
    cursor: BlockCursor,
) -> None:
    """Multiply a clique's operands and eliminate its variable, for one part of its blocks."""
    size, outer_axes = open_clique(scopes, tree, messages, clique, cursor)
    blocks = message_size(tree, clique) // size
    for block in range(blocks * part // parts, blocks * (part + 1) // parts):
        move_to_block(scopes, tree, clique, block, outer_axes, cursor)
        out = messages.values[tree.first_cell[clique] + block * size :]
        if not messages.worked_in_logs[clique]:
            _sum_out(tables, tree, messages, clique, size, cursor, out)
        else:
            _max_out(tables, tree, messages, clique, size, cursor, out)
            if not tree.maximise[clique]:
                _sum_out_in_logs(tables, tree, messages, clique, size, cursor, out)


@inline
def _sum_out(
    tables: FactorTables,
    tree: JunctionTree,
    messages: Messages,
    clique: int,
    size: int,
    cursor: BlockCursor,
    out: Floats,
) -> None:
    """Write the present block's sum over the eliminated variable."""
    product = cursor.product
    for i in range(size):
        out[i] = 0.0
    for state in range(tree.cardinalities[clique]):
        if multiply_operands(tables, tree, messages, clique, state, size, cursor):
            for i in range(size):
                out[i] += product[i]


@inline
def _max_out(
    tables: FactorTables,
    tree: JunctionTree,
    messages: Messages,
    clique: int,
    size: int,
    cursor: BlockCursor,
    out: Floats,
) -> None:
    """Write the present block's maximum over the eliminated variable, in logs."""
    product = cursor.product
    for i in range(size):
        out[i] = -math.inf
    for state in range(tree.cardinalities[clique]):
        if multiply_operands(tables, tree, messages, clique, state, size, cursor):
            for i in range(size):
                out[i] = max(out[i], product[i])


@inline
def _sum_out_in_logs(
    tables: FactorTables,
    tree: JunctionTree,
    messages: Messages,
    clique: int,
    size: int,
    cursor: BlockCursor,
    out: Floats,
) -> None:
    """Turn the maxima that `_max_out` left in `out` into the logs of the sums."""
    product = cursor.product
    sums = cursor.sums
    for i in range(size):
        sums[i] = 0.0
    for state in range(tree.cardinalities[clique]):
        if multiply_operands(tables, tree, messages, clique, state, size, cursor):
            for i in range(size):
                if product[i] > -math.inf:
                    sums[i] += math.exp(product[i] - out[i])
    for i in range(size):
        out[i] += math.log(sums[i])


@inline
def extremes_of_logs(logs: Floats) -> tuple[float, float]:
    """Return the largest log, and the least that is not -inf."""
    largest = -math.inf
    least = math.inf
    for value in logs:
        largest = max(largest, value)
        least = min(least, value if value > -math.inf else math.inf)
    return largest, least


@inline
def extremes_of_numbers(values: Floats) -> tuple[float, float]:
    """Return the largest value, and the least that is not 0.

    Non-negative doubles sort as their bits do, and the extremes of integers are found many at a time. Subtracting 1
    wraps a zero round to the largest integer, so that it is never the least.
    """
    bits = values.view(np.uint64)
    one = np.uint64(1)
    high = np.uint64(0)
    low = np.uint64(2**64 - 1)
    for i in range(len(bits)):
        high = max(high, bits[i])
        low = min(low, bits[i] - one)
    return np.uint64(high).view(np.float64), np.uint64(low + one).view(np.float64)


@subroutine
def _rescale(tree: JunctionTree, messages: Messages, clique: int) -> None:
    """Scale a clique's new message so that its largest value is 1, and record its scale and its depth."""
    message = messages.values[tree.first_cell[clique] : tree.first_cell[clique + 1]]
    messages.stored_in_logs[clique] = messages.worked_in_logs[clique]
    # These stand if the message is all zeros.
    messages.log_scales[clique] = -math.inf
    messages.depths[clique] = 0.0
    if messages.worked_in_logs[clique]:
        largest, least = extremes_of_logs(message)
        if largest != -math.inf:
            messages.log_scales[clique] = largest
            messages.depths[clique] = largest - least
            for i in range(len(message)):
                message[i] -= largest
    else:
        largest, least = extremes_of_numbers(message)
        if largest != 0.0:
            messages.log_scales[clique] = math.log(largest)
            messages.depths[clique] = messages.log_scales[clique] - math.log(least)
            inverse = 1 / largest
            for i in range(len(message)):
                message[i] *= inverse
