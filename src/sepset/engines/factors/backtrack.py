"""Choosing states after the collect pass of the junction tree: the most probable assignment, or exact samples.

The cliques are visited from the root to the leaves. By the time that a clique is reached, every variable of its
separator s has a state. So the product of its operands at (x, s) is a vector over the states of its variable x. After
a max-product pass, its largest entry is the best state of x. After a sum-product pass, it is in proportion to
P(x | all the variables chosen so far), and x is drawn from it.
"""

import numpy as np

from sepset.core.arrays import Floats, Ints
from sepset.core.jit import allocating_kernel, inline
from sepset.core.jit.interpreting import interpretable
from sepset.engines.factors.clique import Messages
from sepset.engines.factors.graph import FactorTables, Scopes, factor_entry
from sepset.engines.factors.junction_tree import JunctionTree, estimated_steps
from sepset.engines.weights import argmax, pick


@interpretable(lambda scopes, tables, tree, *_: estimated_steps(tree))
@allocating_kernel
def choose_best_states(
    scopes: Scopes, tables: FactorTables, tree: JunctionTree, messages: Messages, assignment: Ints
) -> None:
    """Put the best state of each maximised variable into `assignment`, a copy of `messages.assignment`."""
    scratch = np.empty(max(tree.cardinalities))
    root = len(tree.eliminated) - 1
    for clique in range(root - 1, -1, -1):
        if not tree.maximise[clique]:
            break  # All the cliques before it are sums too.
        weights = scratch[: tree.cardinalities[clique]]
        _weigh_states(scopes, tables, tree, messages, clique, assignment, weights)
        assignment[tree.eliminated[clique]] = argmax(weights)


@interpretable(lambda scopes, tables, tree, messages, uniforms, assignments: 50 * uniforms.size)
@allocating_kernel
def draw_states(
    scopes: Scopes, tables: FactorTables, tree: JunctionTree, messages: Messages, uniforms: Floats, assignments: Ints
) -> None:
    """Complete each row of the (rows, V) `assignments` at random, from (rows, C) `uniforms`.

    Each row starts as a copy of `messages.assignment`.
    """
    scratch = np.empty(max(tree.cardinalities))
    root = len(tree.eliminated) - 1
    for clique in range(root - 1, -1, -1):
        weights = scratch[: tree.cardinalities[clique]]
        _draw_variable(scopes, tables, tree, messages, clique, uniforms, assignments, weights)


@inline
def _draw_variable(
    scopes: Scopes,
    tables: FactorTables,
    tree: JunctionTree,
    messages: Messages,
    clique: int,
    uniforms: Floats,
    assignments: Ints,
    weights: Floats,
) -> None:
    """Draw one clique's variable in every row. `weights` is scratch, with an entry for each of its states."""
    variable = tree.eliminated[clique]
    in_logs = messages.worked_in_logs[clique]
    for row in range(len(assignments)):
        _weigh_states(scopes, tables, tree, messages, clique, assignments[row], weights)
        assignments[row, variable] = pick(weights, in_logs, uniforms[row, clique])


@inline
def _weigh_states(
    scopes: Scopes,
    tables: FactorTables,
    tree: JunctionTree,
    messages: Messages,
    clique: int,
    assignment: Ints,
    weights: Floats,
) -> None:
    """Write the product of a clique's operands for each state of its variable; in logs if the clique works in logs.

    In `assignment`, the separator has its states and the clique's variable is still 0.
    """
    factor_count = len(tables.shifts)
    first_axis = tree.first_separator[clique]
    in_logs = messages.worked_in_logs[clique]
    for state in range(len(weights)):
        weights[state] = 0.0 if in_logs else 1.0
    for k in range(tree.first_operand[clique], tree.first_operand[clique + 1]):
        operand = tree.operands[k]
        strides = tree.strides[tree.first_stride[k] :]
        if operand < factor_count:
            entries = tables.logs if in_logs else tables.values
            place = factor_entry(scopes, operand, assignment)
        else:
            entries = messages.values
            place = tree.first_cell[operand - factor_count]
            for axis in range(tree.first_separator[clique + 1] - first_axis):
                place += strides[1 + axis] * assignment[tree.separators[first_axis + axis]]
        for state in range(len(weights)):
            value = entries[place + state * strides[0]]
            weights[state] = weights[state] + value if in_logs else weights[state] * value
