"""The distribute pass of the junction tree algorithm: posteriors from the root back to the leaves.

Take a clique with the eliminated variable x and the separator s, whose parent has found the posterior P(s). Then

    ratio(s) = P(s) / message(s)
    P(x, s)  = ratio(s) times the product of the clique's operands at (x, s)

where the message is the one that the clique sent in the collect pass. This is the belief update of the Hugin
architecture. Summing P(x, s) gives the marginal of x, the marginal of each of the clique's factors, and the posterior
of each child's separator.

Each ratio is written over the message that it was made from, so the pass uses the messages up. Everything that it
sums is a probability, so what underflows does not matter.

Jensen, F. V., Lauritzen, S. L. and Olesen, K. G. (1990). Bayesian updating in causal probabilistic networks by local
computations. Computational Statistics Quarterly 4, 269-282.
"""

import math
from typing import NamedTuple

import numpy as np

from sepset.core.arrays import Floats, Ints
from sepset.core.jit import allocating_kernel, inline, subroutine
from sepset.core.jit.interpreting import interpretable
from sepset.engines.factors.clique import (
    COMPUTE,
    FINISH,
    PREPARE,
    BlockCursor,
    Messages,
    add_to_operand,
    block_total,
    message_size,
    move_to_block,
    multiply_operands,
    new_cursor,
    open_clique,
    operand_start,
)
from sepset.engines.factors.graph import FactorTables, Scopes
from sepset.engines.factors.junction_tree import NO_VARIABLE, JunctionTree, estimated_steps


class PosteriorSums(NamedTuple):
    """The tables that a clique's posterior is summed into."""

    separators: Floats  # scratch: P(s) for each child of the present clique, end to end
    first_state: Ints  # (V + 1,): where each variable's part of `marginals` starts
    marginals: Floats
    counts: Floats  # the marginal of each factor, laid out as the tables are. If it is shorter, it is of the last ones.


@interpretable(lambda scopes, tables, tree, *_: estimated_steps(tree))
@allocating_kernel
def distribute(
    scopes: Scopes,
    tables: FactorTables,
    tree: JunctionTree,
    messages: Messages,
    separators: Floats,
    first_state: Ints,
    marginals: Floats,
    counts: Floats,
    start: int,
    stop: int,
    stages: int,
    part: int,
    parts: int,
) -> None:
    """Add the posteriors of the cliques from `stop` - 1 down to `start` into the arrays of a `PosteriorSums`.

    It follows `collect`, on a tree with no kept variable. One thread passes ALL_STAGES and part 0 of 1. Several share
    a clique by the states of its variable, which every table that is summed into has, so no two add to one cell.
    """
    sums = PosteriorSums(separators, first_state, marginals, counts)
    cursor = new_cursor(tree, start, stop)
    shifts = np.empty(len(cursor.starts), np.int64)
    factor_count = len(tables.shifts)
    for clique in range(stop - 1, start - 1, -1):
        cells_used = _lay_out_children(tree, clique, factor_count, shifts)
        if stages & PREPARE:
            if tree.eliminated[clique] == NO_VARIABLE:
                cursor.product[0] = 1.0  # The root's separator is empty, so its posterior is the one number 1.
                store_ratio(tree, messages, clique, cursor.product)
            for i in range(cells_used):
                separators[i] = 0.0
        if stages & COMPUTE:
            _sum_posterior(scopes, tables, tree, messages, clique, part, parts, cursor, shifts, sums)
        if stages & FINISH:
            _pass_to_children(tree, messages, clique, factor_count, shifts, separators)


@inline
def _lay_out_children(tree: JunctionTree, clique: int, factor_count: int, shifts: Ints) -> int:
    """Give each child's separator a stretch of the scratch array, and return the cells that they take in all.

    If operand k is a message, `shifts[k]` becomes what to add to the index of one of its cells to get that of the
    same cell in the scratch array.
    """
    first = tree.first_operand[clique]
    cells_used = 0
    for k in range(tree.first_operand[clique + 1] - first):
        child = tree.operands[first + k] - factor_count
        if child >= 0:
            shifts[k] = cells_used - tree.first_cell[child]
            cells_used += message_size(tree, child)
    return cells_used


@inline
def _sum_posterior(
    scopes: Scopes,
    tables: FactorTables,
    tree: JunctionTree,
    messages: Messages,
    clique: int,
    part: int,
    parts: int,
    cursor: BlockCursor,
    shifts: Ints,
    sums: PosteriorSums,
) -> None:
    """Compute P(x, s) a block at a time, for one part of the states of x, and add it into `sums`."""
    separators, first_state, marginals, counts = sums
    operands = tree.operands[tree.first_operand[clique] : tree.first_operand[clique + 1]]
    factor_count = len(tables.shifts)
    variable = tree.eliminated[clique]
    cardinality = tree.cardinalities[clique]
    in_logs = messages.worked_in_logs[clique]
    posterior = cursor.product
    first_counted = max(len(tables.values) - len(counts), 0)

    size, outer_axes = open_clique(scopes, tree, messages, clique, cursor)
    for block in range(message_size(tree, clique) // size):
        ratios = messages.values[tree.first_cell[clique] + block * size :]
        if not in_logs and block_total(ratios, size) == 0:
            continue
        move_to_block(scopes, tree, clique, block, outer_axes, cursor)
        for state in range(cardinality * part // parts, cardinality * (part + 1) // parts):
            if not multiply_operands(tables, tree, messages, clique, state, size, cursor):
                continue
            if in_logs:
                for i in range(size):
                    posterior[i] = math.exp(posterior[i] + ratios[i])
            else:
                for i in range(size):
                    posterior[i] *= ratios[i]
            total = block_total(posterior, size)
            if total == 0:
                continue

            if variable != NO_VARIABLE:
                marginals[first_state[variable] + state] += total
            for k in range(len(operands)):
                if operands[k] >= factor_count:
                    start = operand_start(tree, clique, k, state, cursor) + shifts[k]
                    add_to_operand(k, size, total, cursor, separators[start:])
                elif scopes.offsets[operands[k]] >= first_counted:
                    start = operand_start(tree, clique, k, state, cursor) - first_counted
                    add_to_operand(k, size, total, cursor, counts[start:])


@inline
def _pass_to_children(
    tree: JunctionTree, messages: Messages, clique: int, factor_count: int, shifts: Ints, separators: Floats
) -> None:
    """Give each child of a clique its ratio, from the posterior of its separator."""
    first = tree.first_operand[clique]
    for k in range(tree.first_operand[clique + 1] - first):
        child = tree.operands[first + k] - factor_count
        if child >= 0:
            store_ratio(tree, messages, child, separators[tree.first_cell[child] + shifts[k] :])


@subroutine
def store_ratio(tree: JunctionTree, messages: Messages, clique: int, posterior: Floats) -> None:
    """Replace a clique's message by P(s) / message(s), where 0 / 0 is 0; by its log if the clique works in logs."""
    message = messages.values[tree.first_cell[clique] : tree.first_cell[clique + 1]]
    log_scale = messages.log_scales[clique]
    stored_in_logs = messages.stored_in_logs[clique]
    worked_in_logs = messages.worked_in_logs[clique]
    if not stored_in_logs and not worked_in_logs:
        scale = math.exp(log_scale)
        for i in range(len(message)):
            message[i] = posterior[i] / (message[i] * scale) if posterior[i] > 0 else 0.0
        return
    for i in range(len(message)):
        log_value = message[i] if stored_in_logs else math.log(message[i])
        log_ratio = math.log(posterior[i]) - (log_scale + log_value) if posterior[i] > 0 else -math.inf
        message[i] = log_ratio if worked_in_logs else math.exp(log_ratio)
