"""For each cell of each clique of a small junction tree, the place of each operand's entry there.

With these listed, multiplying an operand into a clique is one loop, whatever their variables. Within a clique, the
eliminated variable changes slowest. Both `rows` and `listing` work in this way.
"""

import numpy as np

from sepset.core.arrays import Array, Ints
from sepset.core.jit import allocating_kernel, subroutine
from sepset.core.jit.interpreting import interpretable
from sepset.engines.factors.graph import Scopes
from sepset.engines.factors.junction_tree import JunctionTree, estimated_steps


@interpretable(lambda scopes, tree: estimated_steps(tree))
@allocating_kernel
def list_places(scopes: Scopes, tree: JunctionTree) -> tuple[Ints, Array]:
    """Return where each entry of the tree's `operands` has its part of the places, and those uint32 places.

    A factor's places are among the entries of all the tables, with every absent variable in its first state. A
    message's are among the cells of all the messages.
    """
    first_place = np.zeros(len(tree.operands) + 1, np.int64)
    for clique in range(len(tree.eliminated)):
        cells = (tree.first_cell[clique + 1] - tree.first_cell[clique]) * tree.cardinalities[clique]
        for k in range(tree.first_operand[clique], tree.first_operand[clique + 1]):
            first_place[k + 1] = first_place[k] + cells
    places = np.empty(first_place[-1], np.uint32)
    _fill_places(scopes, tree, first_place, places)
    return first_place, places


@subroutine
def _fill_places(scopes: Scopes, tree: JunctionTree, first_place: Ints, all_places: Array) -> None:
    factor_count = len(scopes.offsets)
    for clique in range(len(tree.eliminated)):
        separator = tree.separators[tree.first_separator[clique] : tree.first_separator[clique + 1]]
        for k in range(tree.first_operand[clique], tree.first_operand[clique + 1]):
            operand = tree.operands[k]
            places = all_places[first_place[k] :]
            places[0] = scopes.offsets[operand] if operand < factor_count else tree.first_cell[operand - factor_count]
            filled = 1
            for axis in range(len(separator), -1, -1):  # Axis 0 is the eliminated variable.
                cardinality = scopes.cardinalities[separator[axis - 1]] if axis else tree.cardinalities[clique]
                for state in range(1, cardinality):
                    repeat = places[state * filled :]
                    shift = state * tree.strides[tree.first_stride[k] + axis]
                    for i in range(filled):
                        repeat[i] = places[i] + shift
                filled *= cardinality
