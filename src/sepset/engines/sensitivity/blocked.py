"""The pass back from the root of a tree of any size, a block of a clique at a time. It follows `factors.collect`.

For a clique with the eliminated variable x and the separator s, and for each side W,

    dW / d operand(y) = sum over the (x, s) that agree with y of dW / d message(s) times the other operands at (x, s)

The gradient in each message is scaled so that its largest value is 1. The guard against underflow is that of the
collect pass, with this gradient as one more operand.
"""

import math
from typing import NamedTuple

import numpy as np

from sepset.core.arrays import Array, Bools, Floats, Ints
from sepset.core.jit import allocating_kernel, inline, subroutine
from sepset.core.jit.interpreting import interpretable
from sepset.engines.factors.clique import (
    COMPUTE,
    PREPARE,
    BlockCursor,
    Messages,
    message_size,
    move_to_block,
    new_cursor,
    open_clique,
    operand_start,
)
from sepset.engines.factors.collect import MAX_DEPTH
from sepset.engines.factors.graph import FactorTables, Scopes
from sepset.engines.factors.junction_tree import NO_VARIABLE, JunctionTree, estimated_steps
from sepset.engines.sensitivity.arithmetic import (
    SIDES,
    add_to_gradients,
    convert,
    extremes,
    gradients_in_constant,
    log_of_sum,
    nothing,
    over,
)


class Gradients(NamedTuple):
    """The gradients of both sides in each of N operands: the factors, and then perhaps the messages.

    The gradient in an operand is exp(its log scale) times its part of `values`, up to a factor that both sides share.
    """

    first: Ints  # (N + 1,): where each operand's part of `values` starts
    values: Floats  # (2, entries)
    log_scales: Floats  # (2, N)
    in_logs: Bools  # (N,): whether its part of `values` holds logs
    reached: Bools  # (N,): whether it bears on the root's variable. If not, the rest means nothing.


@interpretable(lambda scopes, tables, tree, *_: 3 * estimated_steps(tree))
@allocating_kernel
def pass_back(
    scopes: Scopes,
    tables: FactorTables,
    tree: JunctionTree,
    messages: Messages,
    gradients: Gradients,
    start: int,
    stop: int,
    stages: int,
    part: int,
    parts: int,
) -> None:
    """Find the gradients in the operands of the cliques from `stop` - 1 down to `start`.

    Threads share a clique by the states of its variable, which every operand has, so no two add to one cell.
    """
    cursor = new_cursor(tree, start, stop)
    before = np.empty(len(cursor.places))
    for clique in range(stop - 1, start - 1, -1):
        if not gradients.reached[len(tables.shifts) + clique]:
            continue
        if stages & PREPARE:
            _choose_arithmetic(tables, tree, messages, gradients, clique)
            _open_operands(tables, tree, messages, gradients, clique)
        if stages & COMPUTE:
            size, outer_axes = open_clique(scopes, tree, messages, clique, cursor)
            states = tree.cardinalities[clique]
            for block in range(message_size(tree, clique) // size):
                move_to_block(scopes, tree, clique, block, outer_axes, cursor)
                for state in range(states * part // parts, states * (part + 1) // parts):
                    _pass_block_back(tables, tree, messages, gradients, clique, block, state, size, cursor, before)


@subroutine
def _choose_arithmetic(
    tables: FactorTables, tree: JunctionTree, messages: Messages, gradients: Gradients, clique: int
) -> None:
    """Scale the gradient in a clique's message, decide whether the clique is worked in logs, and convert it to suit."""
    factor_count = len(tables.shifts)
    own = factor_count + clique
    came_in_logs = gradients.in_logs[own]
    depth = 0.0
    for side in range(SIDES):
        gradient = gradients.values[side, gradients.first[own] : gradients.first[own + 1]]
        largest, least = extremes(gradient, came_in_logs)
        if least < math.inf:
            for i in range(len(gradient)):
                gradient[i] = over(gradient[i], largest, came_in_logs)
            log_largest = largest if came_in_logs else math.log(largest)
            gradients.log_scales[side, own] += log_largest
            depth = max(depth, log_largest - (least if came_in_logs else math.log(least)))
    for k in range(tree.first_operand[clique], tree.first_operand[clique + 1]):
        operand = tree.operands[k]
        depth += tables.depths[operand] if operand < factor_count else messages.depths[operand - factor_count]

    in_logs = depth > MAX_DEPTH
    messages.worked_in_logs[clique] = in_logs
    for side in range(SIDES):
        convert(gradients.values[side, gradients.first[own] : gradients.first[own + 1]], came_in_logs, in_logs)


@subroutine
def _open_operands(
    tables: FactorTables, tree: JunctionTree, messages: Messages, gradients: Gradients, clique: int
) -> None:
    """Put a clique's operands into its arithmetic, and start their gradients at 0."""
    factor_count = len(tables.shifts)
    in_logs = messages.worked_in_logs[clique]
    for k in range(tree.first_operand[clique], tree.first_operand[clique + 1]):
        operand = tree.operands[k]
        child = operand - factor_count
        if child >= 0:
            message = messages.values[tree.first_cell[child] : tree.first_cell[child + 1]]
            convert(message, messages.stored_in_logs[child], in_logs)
            messages.stored_in_logs[child] = in_logs
        # An operand of the root that lacks its variable scales both sides alike.
        is_root = tree.eliminated[clique] == NO_VARIABLE
        gradients.reached[operand] = not is_root or tree.strides[tree.first_stride[k] + 1] != 0
        gradients.in_logs[operand] = in_logs
        for side in range(SIDES):
            gradients.values[side, gradients.first[operand] : gradients.first[operand + 1]] = nothing(in_logs)
        # Only the ratio of the sides matters. Keeping one scale at 0 spares the other from gathering rounding errors.
        own_scales = gradients.log_scales[:, factor_count + clique]
        gradients.log_scales[0, operand] = own_scales[0] - own_scales[1]
        gradients.log_scales[1, operand] = 0.0


@subroutine
def _pass_block_back(
    tables: FactorTables,
    tree: JunctionTree,
    messages: Messages,
    gradients: Gradients,
    clique: int,
    block: int,
    state: int,
    size: int,
    cursor: BlockCursor,
    before: Floats,
) -> None:
    """Add the present block's part of each operand's gradient, with the eliminated variable in `state`."""
    factor_count = len(tables.shifts)
    operands = tree.operands[tree.first_operand[clique] : tree.first_operand[clique + 1]]
    in_logs = messages.worked_in_logs[clique]
    factor_entries = tables.logs if in_logs else tables.values
    zero = nothing(in_logs)

    own_start = gradients.first[factor_count + clique] + block * size
    own_holds = gradients.values[0, own_start:]
    own_fails = gradients.values[1, own_start:]
    later_holds = cursor.product[:size]
    later_fails = cursor.sums[:size]
    has_weight = False
    for i in range(size):
        later_holds[i] = own_holds[i]
        later_fails[i] = own_fails[i]
        has_weight |= (own_holds[i] > zero) | (own_fails[i] > zero)
    if not has_weight:
        return

    before[:size] = 0.0 if in_logs else 1.0
    for k in range(len(operands) - 1):
        entries = factor_entries if operands[k] < factor_count else messages.values
        source = entries[operand_start(tree, clique, k, state, cursor) :]
        _multiply_in(source, cursor.places[k * size :], before[k * size :], before[(k + 1) * size :], size, in_logs)

    for k in range(len(operands) - 1, -1, -1):
        start = operand_start(tree, clique, k, state, cursor)
        source = factor_entries[start:] if operands[k] < factor_count else messages.values[start:]
        if operands[k] >= factor_count:
            start += gradients.first[factor_count]
        holds = gradients.values[0, start:]
        fails = gradients.values[1, start:]
        places = cursor.places[k * size :]
        if in_logs:
            _add_in_logs(source, places, before[k * size :], later_holds, holds)
            _add_in_logs(source, places, before[k * size :], later_fails, fails)
        elif places[size - 1] == 0:
            to_holds, to_fails = gradients_in_constant(source[0], before[k * size :], later_holds, later_fails)
            holds[0] += to_holds
            fails[0] += to_fails
        else:
            add_to_gradients(source, places, before[k * size :], later_holds, later_fails, holds, fails)


@inline
def _multiply_in(source: Floats, places: Array, product: Floats, out: Floats, size: int, in_logs: bool) -> None:
    if in_logs:
        for i in range(size):
            out[i] = product[i] + source[places[i]]
    elif places[size - 1] == 0:
        value = source[0]
        for i in range(size):
            out[i] = product[i] * value
    else:
        for i in range(size):
            out[i] = product[i] * source[places[i]]


@inline
def _add_in_logs(source: Floats, places: Array, before: Floats, after: Floats, out: Floats) -> None:
    for i in range(len(after)):
        out[places[i]] = log_of_sum(out[places[i]], before[i] + after[i])
        after[i] += source[places[i]]
