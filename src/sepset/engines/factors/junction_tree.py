"""Building the junction tree from an elimination order.

There is one clique for each variable that is eliminated. It holds that variable and its *separator*: the variable's
neighbours at the time. The parent of a clique is the clique of whichever variable of its separator is eliminated
first. The parent holds the whole separator, which gives the tree the running intersection property. A last clique,
the *root*, eliminates nothing. Its separator is the variables that the query keeps, and it is the parent of every
clique that has no other.

Each factor is assigned to the clique of the first of its variables to be eliminated. The *operands* of a clique are
its factors and the messages from its children. Multiplying them, and summing or maximising out the clique's variable,
gives its *message* to its parent, which is a table over the separator.

For f(A, B) g(B, C) h(C), in the order A, B, C:

    clique   eliminates   separator   operands           message
    0        A            B           f                  m0(B) = sum over A of f(A, B)
    1        B            C           g, m0              m1(C) = sum over B of g(B, C) m0(B)
    2        C                        h, m1              m2    = sum over C of h(C) m1(C)
    root                              m2                 Z

Textbooks go on to merge each clique that is not maximal into a neighbour. Here they are left apart, as the *buckets*
of bucket elimination are. A factor is then multiplied in where the table is smallest, and best states, draws and
marginal MAP need only one variable at a time.

Dechter, R. (1999). Bucket elimination: a unifying framework for reasoning. Artificial Intelligence 113, 41-85.
"""

from typing import NamedTuple

import numpy as np

from sepset.core.arrays import Bools, Floats, Ints
from sepset.core.jit import allocating_kernel, inline, subroutine
from sepset.core.jit.interpreting import interpretable
from sepset.engines.factors.graph import Scopes
from sepset.engines.factors.ordering import ABSENT, MAX

NO_VARIABLE = -1  # what the root eliminates
_STEPS_PER_OPERAND = 50  # besides one for each cell of its clique
_UNASSIGNED = -1  # the clique of a factor that is not active


class JunctionTree(NamedTuple):
    """C cliques in the order of elimination, so that each comes before its parent, and the root is last.

    Operand f, for f < F, is factor f. Operand F + c is the message from clique c.
    """

    eliminated: Ints  # (C,): each clique's variable
    cardinalities: Ints  # (C,): of that variable; 1 for the root
    maximise: Bools  # (C,): whether that variable is maximised out, and not summed out
    first_separator: Ints  # (C + 1,): where each clique's part of `separators` starts
    separators: Ints  # variables, in the order of elimination. The last of each changes fastest in the message.
    first_operand: Ints  # (C + 1,): where each clique's part of `operands` starts
    operands: Ints
    first_stride: Ints  # for each entry of `operands`, where its part of `strides` starts
    # An operand's stride along the clique's variable, and then along each variable of the separator; 0 for a variable
    # that the operand lacks.
    strides: Ints
    first_cell: Ints  # (C + 1,): where each clique's message starts, when all lie end to end
    max_incoming_cells: int  # the most cells that the messages into one clique have between them


def estimated_steps(tree: JunctionTree) -> float:
    """Return about how many turns of a loop one pass over the tree takes, to tell whether it is worth compiling."""
    cells = np.diff(tree.first_cell) * tree.cardinalities.astype(float)
    return float((cells + _STEPS_PER_OPERAND) @ (np.diff(tree.first_operand) + 2))


@interpretable(lambda scopes, active, roles, order, first, neighbours, kept: 50 * (len(roles) + len(neighbours)))
@allocating_kernel
def build_junction_tree(
    scopes: Scopes, active: Bools, roles: Ints, order: Ints, first_neighbour: Ints, neighbours: Ints, kept: Ints
) -> tuple[JunctionTree, Floats]:
    """Return the tree for the `active` factors, and the number of cells in each clique.

    `order`, `first_neighbour` and `neighbours` are those of an `EliminationOrder`. `kept` has the variables of the
    root's table.
    """
    root = len(order)
    eliminated = np.full(root + 1, NO_VARIABLE)
    cardinalities = np.ones(root + 1, np.int64)
    maximise = np.zeros(root + 1, np.bool_)
    # A variable's rank is its clique's number. Those that are kept come after them, and the absent last of all.
    ranks = np.full(len(roles), len(roles))
    for clique in range(root):
        variable = order[clique]
        eliminated[clique] = variable
        cardinalities[clique] = scopes.cardinalities[variable]
        maximise[clique] = roles[variable] == MAX
        ranks[variable] = clique
    for axis in range(len(kept)):
        ranks[kept[axis]] = root + axis

    first_separator, separators = _sorted_separators(first_neighbour, neighbours, kept, ranks)
    homes = _assign_operands(scopes, active, first_separator, separators, ranks)
    first_operand, operands = _group_by_clique(homes, root + 1)

    first_cell = np.zeros(root + 2, np.int64)
    clique_cells = np.empty(root + 1)
    first_stride = np.empty(len(operands), np.int64)
    stride_count = 0
    max_incoming_cells = 0
    for clique in range(root + 1):
        message_cells = 1
        for i in range(first_separator[clique], first_separator[clique + 1]):
            message_cells *= scopes.cardinalities[separators[i]]
        first_cell[clique + 1] = first_cell[clique] + message_cells
        clique_cells[clique] = message_cells * cardinalities[clique]

        incoming_cells = 0
        for k in range(first_operand[clique], first_operand[clique + 1]):
            first_stride[k] = stride_count
            stride_count += 1 + first_separator[clique + 1] - first_separator[clique]
            child = operands[k] - len(active)
            if child >= 0:
                incoming_cells += first_cell[child + 1] - first_cell[child]
        max_incoming_cells = max(max_incoming_cells, incoming_cells)

    tree = JunctionTree(
        eliminated,
        cardinalities,
        maximise,
        first_separator,
        separators,
        first_operand,
        operands,
        first_stride,
        np.zeros(stride_count, np.int64),
        first_cell,
        max_incoming_cells,
    )
    _fill_strides(tree, scopes, roles, np.zeros(len(roles), np.int64))
    return tree, clique_cells


@allocating_kernel
def _sorted_separators(first_neighbour: Ints, neighbours: Ints, kept: Ints, ranks: Ints) -> tuple[Ints, Ints]:
    """Return `first_separator` and `separators`: each clique's neighbours by rank, and then `kept` for the root."""
    root = len(first_neighbour) - 1
    first_separator = np.empty(root + 2, np.int64)
    separators = np.empty(len(neighbours) + len(kept), np.int64)
    for clique in range(root):
        start = first_neighbour[clique]
        first_separator[clique] = start
        for i in range(start, first_neighbour[clique + 1]):  # An insertion sort, as separators are short.
            j = i
            while j > start and ranks[separators[j - 1]] > ranks[neighbours[i]]:
                separators[j] = separators[j - 1]
                j -= 1
            separators[j] = neighbours[i]
    for axis in range(len(kept)):
        separators[len(neighbours) + axis] = kept[axis]
    first_separator[root] = len(neighbours)
    first_separator[root + 1] = len(separators)
    return first_separator, separators


@inline
def _first_clique(variables: Ints, start: int, stop: int, ranks: Ints, root: int) -> int:
    """Return the clique of the first of `variables[start:stop]` to be eliminated, or the root if none is."""
    clique = root
    for i in range(start, stop):
        clique = min(clique, ranks[variables[i]])
    return clique


@allocating_kernel
def _assign_operands(scopes: Scopes, active: Bools, first_separator: Ints, separators: Ints, ranks: Ints) -> Ints:
    """Return the clique that each factor is assigned to, and then the parent of each clique but the root."""
    factor_count = len(active)
    root = len(first_separator) - 2
    homes = np.full(factor_count + root, _UNASSIGNED)
    for factor in range(factor_count):
        if active[factor]:
            homes[factor] = _first_clique(scopes.variables, scopes.first[factor], scopes.first[factor + 1], ranks, root)
    for clique in range(root):
        parent = _first_clique(separators, first_separator[clique], first_separator[clique + 1], ranks, root)
        homes[factor_count + clique] = parent
    return homes


@allocating_kernel
def _group_by_clique(homes: Ints, clique_count: int) -> tuple[Ints, Ints]:
    """Return `first_operand` and `operands`, by a counting sort of the operands on their cliques."""
    first_operand = np.zeros(clique_count + 1, np.int64)
    for clique in homes:
        if clique != _UNASSIGNED:
            first_operand[clique + 1] += 1
    for clique in range(clique_count):
        first_operand[clique + 1] += first_operand[clique]
    operands = np.empty(first_operand[-1], np.int64)
    next_free = first_operand.copy()
    for operand in range(len(homes)):
        clique = homes[operand]
        if clique != _UNASSIGNED:
            operands[next_free[clique]] = operand
            next_free[clique] += 1
    return first_operand, operands


@subroutine
def _fill_strides(tree: JunctionTree, scopes: Scopes, roles: Ints, axis_of: Ints) -> None:
    """Fill `tree.strides`, which starts as zeros. `axis_of` is scratch, with an entry for each variable."""
    for clique in range(len(tree.eliminated)):
        if tree.eliminated[clique] != NO_VARIABLE:
            axis_of[tree.eliminated[clique]] = 0
        for i in range(tree.first_separator[clique], tree.first_separator[clique + 1]):
            axis_of[tree.separators[i]] = 1 + i - tree.first_separator[clique]

        for k in range(tree.first_operand[clique], tree.first_operand[clique + 1]):
            operand = tree.operands[k]
            start = tree.first_stride[k]
            if operand < len(scopes.offsets):
                for i in range(scopes.first[operand], scopes.first[operand + 1]):
                    variable = scopes.variables[i]
                    if roles[variable] != ABSENT:
                        tree.strides[start + axis_of[variable]] = scopes.strides[i]
            else:
                child = operand - len(scopes.offsets)
                stride = 1
                for i in range(tree.first_separator[child + 1] - 1, tree.first_separator[child] - 1, -1):
                    variable = tree.separators[i]
                    tree.strides[start + axis_of[variable]] = stride
                    stride *= scopes.cardinalities[variable]


def separator_lists(tree: JunctionTree) -> list[list[int]]:
    """Return each clique's separator as a list of variables."""
    return [separator.tolist() for separator in np.split(tree.separators, tree.first_separator[1:-1])]


def operand_lists(tree: JunctionTree) -> list[list[int]]:
    """Return each clique's operands as a list."""
    return [operands.tolist() for operands in np.split(tree.operands, tree.first_operand[1:-1])]


def maximal_cliques(tree: JunctionTree) -> list[list[int]]:
    """Return the variables of each clique, the root apart, that is not just the separator of one of its children."""
    variables = tree.eliminated[:-1].tolist()
    separators = separator_lists(tree)[:-1]
    separator_of = dict(zip(variables, separators, strict=True))
    inside_a_child = set()
    for separator in separators:
        if not separator or separator[0] not in separator_of:
            continue  # The parent is the root.
        parent_variable = separator[0]
        if len(separator) == 1 + len(separator_of[parent_variable]):
            inside_a_child.add(parent_variable)
    return [[variable, *separator_of[variable]] for variable in variables if variable not in inside_a_child]
