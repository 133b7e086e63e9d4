"""One family's node, fitted to complete rows in memory, in whichever form has the best BIC.

    a number                           a linear Gaussian
    a category with a numeric parent   a softmax
    any other category                 a table; or a softmax, if the table would be mostly empty and scores worse

A regression is *separate* if each combination of its discrete parents has its own, and *shifted* if each of them only
adds a term. The arithmetic is that of `engines.structure.numeric`, which the searches use too.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from sepset.core.arrays import Floats, Ints, distinct_rows
from sepset.engines.mixed.network import LinearNode, NodeArrays, SoftmaxNode, TableNode
from sepset.engines.structure.numeric.linear import LinearFit, fit_linear
from sepset.engines.structure.numeric.rows import MixedRows
from sepset.engines.structure.numeric.softmax import SoftmaxFit, fit_softmax
from sepset.models.bayesnet.learning.mixed.table import MixedCases
from sepset.models.bayesnet.sizes import MAX_CELLS

_CASES_PER_CELL = 5  # With fewer on average, a table is sparse.
_MOST_COEFFICIENTS_TRIED = 1000  # of a softmax in place of a table


class FittedFamily(NamedTuple):
    """A node in the units of the cases that it was fitted to, and how well it fits them."""

    node: NodeArrays
    log_likelihood: float
    score: float  # BIC


def as_rows(cases: MixedCases, cardinalities: Ints) -> MixedRows:
    """Cases that have no blank, as the engine takes them."""
    columns = [cases.codes[:, v] if states else cases.numbers[:, v] for v, states in enumerate(cardinalities.tolist())]
    return MixedRows(columns, cardinalities, cases.weights)


def rows_for_node(rows: MixedRows, cases: MixedCases, child: int) -> MixedRows:
    """`rows`, which are those of `cases`, without the experiments on a child.

    If there are no others, as in a sample of a table, they all serve to give its node a form and a start.
    """
    own = cases.for_node(child)
    return rows if own is cases or not len(own.weights) else as_rows(own, rows.cardinalities)


def coefficient_count(cardinalities: Ints, child: int, parents: Sequence[int]) -> int:
    """Those of a child's regression in the shifted form."""
    terms = 1 + sum(states - 1 if states else 1 for states in cardinalities[list(parents)].tolist())
    return terms * max(int(cardinalities[child]) - 1, 1)


def has_sparse_table(cardinalities: Ints, child: int, parents: Sequence[int], cases: float) -> bool:
    """Whether a category has too few cases for the table of its discrete parents, and a softmax is worth trying."""
    cells = math.prod(cardinalities[[*parents, child]].tolist())
    if len(parents) < 2 or cells * _CASES_PER_CELL <= cases:
        return False
    return coefficient_count(cardinalities, child, parents) <= _MOST_COEFFICIENTS_TRIED


def fit_family(rows: MixedRows, child: int, parents: Sequence[int], is_shifted: bool | None = None) -> FittedFamily:
    """The best node for a child. With `is_shifted`, a regression has that form. A table is the likeliest one."""
    numeric, _ = rows.split(parents)
    if rows.is_numeric[child] or numeric:
        return fit_regression(rows, child, parents, is_shifted)
    if has_sparse_table(rows.cardinalities, child, parents, rows.total):
        shifted = fit_regression(rows, child, parents, is_shifted=True)
        is_too_large = rows.combination_count([*parents, child]) > MAX_CELLS
        if is_too_large or shifted.score > _score_table(rows, child, parents)[1]:
            return shifted
    return FittedFamily(_likeliest_table(rows, child, parents), *_score_table(rows, child, parents))


def fit_regression(rows: MixedRows, child: int, parents: Sequence[int], is_shifted: bool | None) -> FittedFamily:
    """A linear Gaussian or a softmax, in the form asked for or else in the better."""
    if is_shifted is None and not rows.penalty:  # The weights come to one case or less, and pay for nothing.
        is_shifted = True
    fit: LinearFit | SoftmaxFit
    if rows.is_numeric[child]:
        fit = fit_linear(rows, child, parents, is_shifted)
    else:
        fit = fit_softmax(rows, child, parents, is_shifted)
    numeric, discrete = map(tuple, rows.split(parents))
    given, shifted_by = ((), discrete) if fit.is_shifted else (discrete, ())
    predictor = (given, _sizes(rows, given), numeric, shifted_by, fit.intercepts, fit.slopes, fit.shifts)
    node = LinearNode(*predictor, fit.variances) if isinstance(fit, LinearFit) else SoftmaxNode(*predictor)
    score = fit.log_likelihood - rows.penalty * fit.parameters
    return FittedFamily(_with_unseen_states_averaged(node, rows), fit.log_likelihood, score)


def _with_unseen_states_averaged(node: LinearNode | SoftmaxNode, rows: MixedRows) -> LinearNode | SoftmaxNode:
    """A parent's state that no row shows gets the mean of the others' terms, whichever of them comes first."""

    if not node.given and not node.shifted_by:
        return node

    def averaged(terms: Floats, parent: int, axis: int) -> Floats:
        cases = np.bincount(rows.column(parent), rows.weights, terms.shape[axis])
        if cases.all():
            return terms
        by_state = np.moveaxis(terms, axis, 0).copy()
        by_state[cases == 0] = np.average(by_state, axis=0, weights=cases)
        return np.moveaxis(by_state, 0, axis)

    shifts = tuple(averaged(shift, parent, 0) for parent, shift in zip(node.shifted_by, node.shifts, strict=True))
    intercepts = node.intercepts.reshape(node.sizes + node.intercepts.shape[1:])
    for axis, parent in enumerate(node.given):
        intercepts = averaged(intercepts, parent, axis)
    return replace(node, intercepts=intercepts.reshape(node.intercepts.shape), shifts=shifts)


def _sizes(rows: MixedRows, discrete: Sequence[int]) -> tuple[int, ...]:
    return tuple(int(rows.cardinalities[v]) for v in discrete)


def _score_table(rows: MixedRows, child: int, parents: Sequence[int]) -> tuple[float, float]:
    """The log-likelihood and the BIC of a table, from the cells that have cases: it may be too large to hold."""
    log_likelihood = _sum_of_n_log_n(rows, [*parents, child]) - _sum_of_n_log_n(rows, parents)
    parameters = rows.combination_count(parents) * (int(rows.cardinalities[child]) - 1)
    return log_likelihood, log_likelihood - rows.penalty * parameters


def _sum_of_n_log_n(rows: MixedRows, discrete: Sequence[int]) -> float:
    counts = np.array([rows.total])
    if discrete:
        if rows.combination_count(discrete) <= len(rows.weights):
            cells = rows.combinations(discrete)
        else:
            _, cells = distinct_rows(rows.codes[rows.places[list(discrete)]].T)
        counts = np.bincount(cells, rows.weights).astype(float)
    counts = counts[counts > 0]
    return float(counts @ np.log(counts))


def _likeliest_table(rows: MixedRows, child: int, parents: Sequence[int]) -> TableNode:
    """A combination with no case gets an even row."""
    family = [*parents, child]
    cells = np.bincount(rows.combinations(family), rows.weights, rows.combination_count(family))
    counts = cells.reshape(-1, rows.cardinalities[child]).astype(float)
    counts[~counts.any(axis=1)] = 1.0
    return TableNode(tuple(parents), _sizes(rows, parents), counts / counts.sum(axis=1, keepdims=True))
