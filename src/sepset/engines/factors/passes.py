"""The passes over a junction tree: collecting messages, spreading posteriors back, and choosing states.

    up_b(s)       = sum (or max) over x of the product of b's operands at (x, s)
    P(x, s)       = that product times P(s) / up_b(s)

The guard: every table is scaled to at most 1 and knows its least entry that is not 0. If the product of those is a
normal number, nothing in the bucket can underflow. Otherwise that bucket alone is worked in logs. Going back,
everything is a probability, so what underflows does not matter.
"""

import math

import numpy as np

from sepset.core.arrays import Floats, Ints
from sepset.core.jit import allocating_kernel, subroutine
from sepset.engines.factors.bucket import (
    BLOCK,
    PLACES,
    Cursor,
    State,
    add_product,
    move_to,
    multiply,
    open_bucket,
    start_of,
    total_of,
)
from sepset.engines.factors.graph import FactorTables, Scopes
from sepset.engines.factors.plan import Tree
from sepset.engines.weights import pick

BEFORE, WORK, AFTER = 1, 2, 4  # The stages of a bucket. Threads may share its work, in parts.
_DEEPEST = 660.0  # exp(-660) leaves room for a division by a sum of many cells.


@allocating_kernel
def _new_cursor(tree: Tree, start: int, stop: int) -> Cursor:
    count = 1
    for b in range(start, stop):
        count = max(count, tree.first_operand[b + 1] - tree.first_operand[b])
    rows, blocks = np.empty((3, count), np.int64), np.empty((2, BLOCK))
    return Cursor(
        rows[0], rows[1], rows[2], np.empty(max(min(PLACES, count * BLOCK), count), np.uint32), blocks[0], blocks[1]
    )


@subroutine
def _choose_arithmetic(tables: FactorTables, tree: Tree, state: State, b: int) -> None:
    operands, factors = tree.operands[tree.first_operand[b] : tree.first_operand[b + 1]], len(tables.shifts)
    depth = 0.0
    for operand in operands:
        depth += tables.depths[operand] if operand < factors else state.depths[operand - factors]
    state.worked_in_logs[b] = tree.maximise[b] or depth > _DEEPEST
    for operand in operands:
        child = operand - factors
        if child >= 0 and state.stored_in_logs[child] != state.worked_in_logs[b]:
            message = state.messages[tree.first_cell[child] : tree.first_cell[child + 1]]
            for i in range(len(message)):
                message[i] = math.log(message[i]) if state.worked_in_logs[b] else math.exp(message[i])
            state.stored_in_logs[child] = state.worked_in_logs[b]


@subroutine
def _rescale(tree: Tree, state: State, b: int) -> None:
    message, logs = state.messages[tree.first_cell[b] : tree.first_cell[b + 1]], state.worked_in_logs[b]
    zero, state.stored_in_logs[b] = -math.inf if logs else 0.0, logs
    largest, least = zero, math.inf
    if logs:
        for value in message:
            largest, least = max(largest, value), min(least, value if value > zero else math.inf)
    else:
        # Non-negative doubles sort as their bits do, and integer extremes are found many at a time.
        bits, high, low = message.view(np.uint64), np.uint64(0), np.uint64(2**64 - 1)
        for i in range(len(bits)):
            high, low = max(high, bits[i]), min(low, bits[i] - np.uint64(1))
        largest, least = np.uint64(high).view(np.float64), np.uint64(low + np.uint64(1)).view(np.float64)
    if largest == zero:
        state.scales[b], state.depths[b] = -math.inf, 0.0
        return
    state.scales[b] = largest if logs else math.log(largest)
    state.depths[b] = state.scales[b] - (least if logs else math.log(least))
    inverse = 1 / largest
    for i in range(len(message)):
        message[i] = message[i] - largest if logs else message[i] * inverse


@allocating_kernel
def collect(
    scopes: Scopes,
    tables: FactorTables,
    tree: Tree,
    state: State,
    start: int,
    stop: int,
    stages: int,
    part: int,
    parts: int,
) -> None:
    """Compute the messages of some buckets. A part of the work is a share of the blocks."""
    cursor = _new_cursor(tree, start, stop)
    product, sums = cursor.product, cursor.sums
    for b in range(start, stop):
        if stages & BEFORE:
            _choose_arithmetic(tables, tree, state, b)
        if stages & WORK:
            size, outer = open_bucket(scopes, tree, state, b, cursor)
            blocks, logs = (tree.first_cell[b + 1] - tree.first_cell[b]) // size, state.worked_in_logs[b]
            for block in range(blocks * part // parts, blocks * (part + 1) // parts):
                move_to(scopes, tree, b, block, outer, cursor)
                out = state.messages[tree.first_cell[b] + block * size :]
                for i in range(size):
                    out[i], sums[i] = -math.inf if logs else 0.0, 0.0
                for x in range(tree.cardinalities[b]):
                    if multiply(tables, tree, state, b, x, size, cursor):
                        for i in range(size):
                            out[i] = max(out[i], product[i]) if logs else out[i] + product[i]
                if logs and not tree.maximise[b]:
                    for x in range(tree.cardinalities[b]):
                        if multiply(tables, tree, state, b, x, size, cursor):
                            for i in range(size):
                                sums[i] += math.exp(product[i] - out[i]) if product[i] > -math.inf else 0.0
                    for i in range(size):
                        out[i] += math.log(sums[i])
        if stages & AFTER:
            _rescale(tree, state, b)


@subroutine
def _make_weights(tree: Tree, state: State, b: int, posterior: Floats) -> None:
    """Replace b's message by P(s) / up_b(s), in the arithmetic of b."""
    message, logs = state.messages[tree.first_cell[b] : tree.first_cell[b + 1]], state.stored_in_logs[b]
    if not (logs or state.worked_in_logs[b]):
        scale = math.exp(state.scales[b])
        for i in range(len(message)):
            message[i] = posterior[i] / (message[i] * scale) if posterior[i] > 0 else 0.0
        return
    for i in range(len(message)):
        up = state.scales[b] + (message[i] if logs else math.log(message[i]))
        weight = math.log(posterior[i]) - up if posterior[i] > 0 else -math.inf
        message[i] = weight if state.worked_in_logs[b] else math.exp(weight)


@allocating_kernel
def distribute(
    scopes: Scopes,
    tables: FactorTables,
    tree: Tree,
    state: State,
    spare: Floats,
    first_state: Ints,
    marginals: Floats,
    counts: Floats,
    start: int,
    stop: int,
    stages: int,
    part: int,
    parts: int,
) -> None:
    """After `collect`, with no variable kept: add up each variable's marginal and, unless `counts` is empty, each
    factor's. A part of the work is a share of the own variable's states, which every output has."""
    cursor, factors = _new_cursor(tree, start, stop), len(tables.shifts)
    product, shifts = cursor.product, np.empty(len(cursor.starts), np.int64)
    for b in range(stop - 1, start - 1, -1):
        operands, used = tree.operands[tree.first_operand[b] : tree.first_operand[b + 1]], 0
        for k in range(len(operands)):
            if operands[k] >= factors:
                shifts[k] = used - tree.first_cell[operands[k] - factors]  # from the message to its room in `spare`
                used = shifts[k] + tree.first_cell[operands[k] - factors + 1]
        if stages & BEFORE:
            if tree.own[b] < 0:
                product[0] = 1.0
                _make_weights(tree, state, b, product)
            for i in range(used):
                spare[i] = 0.0
        if stages & WORK:
            size, outer = open_bucket(scopes, tree, state, b, cursor)
            logs = state.worked_in_logs[b]
            for block in range((tree.first_cell[b + 1] - tree.first_cell[b]) // size):
                weights = state.messages[tree.first_cell[b] + block * size :]
                if not logs and total_of(weights, size) == 0:
                    continue
                move_to(scopes, tree, b, block, outer, cursor)
                for x in range(tree.cardinalities[b] * part // parts, tree.cardinalities[b] * (part + 1) // parts):
                    if not multiply(tables, tree, state, b, x, size, cursor):
                        continue
                    if logs:
                        for i in range(size):
                            product[i] = math.exp(product[i] + weights[i])
                    else:
                        for i in range(size):
                            product[i] *= weights[i]
                    total = total_of(product, size)
                    if total == 0:
                        continue
                    if tree.own[b] >= 0:
                        marginals[first_state[tree.own[b]] + x] += total
                    for k in range(len(operands)):
                        if operands[k] >= factors:
                            add_product(k, size, total, cursor, spare[start_of(tree, b, k, x, cursor) + shifts[k] :])
                        elif len(counts):
                            add_product(k, size, total, cursor, counts[start_of(tree, b, k, x, cursor) :])
        if stages & AFTER:
            for k in range(len(operands)):
                if operands[k] >= factors:
                    child = operands[k] - factors
                    _make_weights(tree, state, child, spare[tree.first_cell[child] + shifts[k] :])


@allocating_kernel
def choose(scopes: Scopes, tables: FactorTables, tree: Tree, state: State, uniforms: Floats, out: Ints) -> None:
    """After `collect`, fill in each row of `out`, which holds the evidence: the best state of each maximised
    variable if `uniforms` is empty, and else a draw of every variable, from (rows, B) uniform numbers."""
    weights, factors = np.empty(max(tree.cardinalities)), len(tables.shifts)
    for b in range(len(tree.own) - 2, -1, -1):
        if not (len(uniforms) or tree.maximise[b]):
            break
        axes, logs = tree.axes[tree.first_axis[b] : tree.first_axis[b + 1]], state.worked_in_logs[b]
        for row in range(len(out)):
            weights[: tree.cardinalities[b]] = 0.0 if logs else 1.0
            for k in range(tree.first_operand[b], tree.first_operand[b + 1]):
                operand, strides = tree.operands[k], tree.strides[tree.first_stride[k] :]
                if operand < factors:
                    source, place = tables.logs if logs else tables.values, scopes.offsets[operand]
                    for i in range(scopes.first[operand], scopes.first[operand + 1]):
                        place += scopes.strides[i] * out[row, scopes.variables[i]]  # The own variable is still 0.
                else:
                    source, place = state.messages, tree.first_cell[operand - factors]
                    for axis in range(len(axes)):
                        place += strides[1 + axis] * out[row, axes[axis]]
                for x in range(tree.cardinalities[b]):
                    value = source[place + x * strides[0]]
                    weights[x] = weights[x] + value if logs else weights[x] * value
            out[row, tree.own[b]] = pick(
                weights[: tree.cardinalities[b]], logs, uniforms[row, b] if len(uniforms) else -1.0
            )
