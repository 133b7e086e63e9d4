"""The arithmetic of one bucket, a block of its separator at a time. The clique's own table is never stored.

The last axes of the separator make a block. Each operand's places within a block are listed once; the block then
moves over the other axes and the own variable, which only shifts where each operand starts.
"""

import math
from typing import NamedTuple

import numpy as np

from sepset.core.arrays import Array, Bools, Floats, Ints
from sepset.core.jit import inline, subroutine
from sepset.engines.factors.graph import FactorTables, Scopes
from sepset.engines.factors.plan import Tree

BLOCK = 1024  # cells
PLACES = 1 << 15  # for all operands together, unless one axis needs more
_CONSTANT, _CONTIGUOUS, _SCATTERED = range(3)


class State(NamedTuple):
    """What a query has worked out so far. A message is exp(scale) times its entries."""

    assignment: Ints  # (V,): the state of each absent variable; 0 for the rest
    messages: Floats
    scales: Floats  # (B,)
    depths: Floats  # (B,): -log of the least entry that is not 0
    stored_in_logs: Bools  # (B,): the message
    worked_in_logs: Bools  # (B,): the bucket


class Cursor(NamedTuple):
    """Scratch for one bucket, with a row for each operand."""

    origins: Ints  # where each operand starts, given the evidence
    starts: Ints  # and for the present block
    patterns: Ints
    places: Array  # uint32, a block for each operand in turn
    product: Floats
    sums: Floats


@subroutine
def open_bucket(scopes: Scopes, tree: Tree, state: State, b: int, cursor: Cursor) -> tuple[int, int]:
    """List each operand's places. Returns the size of a block, and how many axes lie outside it."""
    axes, first = tree.axes[tree.first_axis[b] : tree.first_axis[b + 1]], tree.first_operand[b]
    count, size, outer = tree.first_operand[b + 1] - first, 1, len(axes)
    while outer and size * scopes.cardinalities[axes[outer - 1]] <= min(BLOCK, PLACES // max(count, 1)):
        size, outer = size * scopes.cardinalities[axes[outer - 1]], outer - 1
    for k in range(count):
        operand, places, strides = (
            tree.operands[first + k],
            cursor.places[k * size :],
            tree.strides[tree.first_stride[first + k] + 1 :],
        )
        if operand < len(scopes.offsets):
            cursor.origins[k] = scopes.offsets[operand]
            for i in range(scopes.first[operand], scopes.first[operand + 1]):
                cursor.origins[k] += scopes.strides[i] * state.assignment[scopes.variables[i]]
        else:
            cursor.origins[k] = tree.first_cell[operand - len(scopes.offsets)]
        places[0], filled, constant, contiguous = 0, 1, True, True
        for axis in range(len(axes) - 1, outer - 1, -1):
            constant, contiguous = constant and strides[axis] == 0, contiguous and strides[axis] == filled
            for value in range(1, scopes.cardinalities[axes[axis]]):
                copy, shift = places[value * filled :], np.uint32(value * strides[axis])
                for i in range(filled):
                    copy[i] = places[i] + shift
            filled *= scopes.cardinalities[axes[axis]]
        cursor.patterns[k] = _CONSTANT if constant else _CONTIGUOUS if contiguous else _SCATTERED
    return size, outer


@subroutine
def move_to(scopes: Scopes, tree: Tree, b: int, block: int, outer: int, cursor: Cursor) -> None:
    first = tree.first_operand[b]
    for k in range(tree.first_operand[b + 1] - first):
        cursor.starts[k] = cursor.origins[k]
    for axis in range(outer - 1, -1, -1):
        block, value = divmod(block, scopes.cardinalities[tree.axes[tree.first_axis[b] + axis]])
        for k in range(tree.first_operand[b + 1] - first):
            cursor.starts[k] += value * tree.strides[tree.first_stride[first + k] + 1 + axis]


@inline
def start_of(tree: Tree, b: int, k: int, x: int, cursor: Cursor) -> int:
    """Where operand k's part of the present block starts, with the own variable at x."""
    return int(cursor.starts[k] + x * tree.strides[tree.first_stride[tree.first_operand[b] + k]])


@subroutine
def multiply(tables: FactorTables, tree: Tree, state: State, b: int, x: int, size: int, cursor: Cursor) -> bool:
    """`cursor.product` = the product of the operands, or the sum of their logs. False if it is plainly all zeros."""
    first, logs, product = tree.first_operand[b], state.worked_in_logs[b], cursor.product
    factors, count = tables.logs if logs else tables.values, tree.first_operand[b + 1] - first
    common = 0.0 if logs else 1.0
    for k in range(count):
        if cursor.patterns[k] == _CONSTANT:
            value = (factors if tree.operands[first + k] < len(tables.shifts) else state.messages)[
                start_of(tree, b, k, x, cursor)
            ]
            common = common + value if logs else common * value
    if common == (-math.inf if logs else 0.0):
        return False
    for i in range(size):
        product[i] = common
    for k in range(count):
        source = (factors if tree.operands[first + k] < len(tables.shifts) else state.messages)[
            start_of(tree, b, k, x, cursor) :
        ]
        places = cursor.places[k * size :]
        if cursor.patterns[k] == _CONSTANT:
            continue
        if logs:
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
def total_of(values: Floats, size: int) -> float:
    a = b = c = d = 0.0
    for i in range(size // 4):
        a, b, c, d = a + values[4 * i], b + values[4 * i + 1], c + values[4 * i + 2], d + values[4 * i + 3]
    for i in range(size - size % 4, size):
        a += values[i]
    return (a + b) + (c + d)


@subroutine
def add_product(k: int, size: int, total: float, cursor: Cursor, out: Floats) -> None:
    """Sum `cursor.product`, whose total is given, into a table laid out as operand k is."""
    product, places = cursor.product, cursor.places[k * size :]
    if cursor.patterns[k] == _CONSTANT:
        out[0] += total
    elif cursor.patterns[k] == _CONTIGUOUS:
        for i in range(size):
            out[i] += product[i]
    else:
        for i in range(size):
            out[places[i]] += product[i]
