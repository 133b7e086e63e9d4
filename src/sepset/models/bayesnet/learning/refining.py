"""Splitting a column's bins further, once the graph is settled.

BIC prices every cell as if it were learned alone, and so leaves a smooth trend as two or three steps. But under the
default prior a bin leans on its neighbours, and finer bins cost little. So each column is also tried with equal bins,
with and without the cuts that BIC chose, and keeps the set that best predicts each row from all the others. A real
threshold keeps its cut, and a trend gets its detail.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sepset.core.arrays import Bools, Ints
from sepset.core.checks import MAX_MEMORY
from sepset.core.errors import TooLarge
from sepset.engines.factors.graph import make_scopes
from sepset.engines.factors.ordering import SUM
from sepset.engines.factors.plan import make_plan
from sepset.engines.structure.cuts import MOST_BINS, Cutter, Family, families_of
from sepset.engines.structure.rules import parents_of
from sepset.models.bayesnet.learning.backoff import imagined_cases

_MOST_EQUAL_BINS = 12
_CELLS_A_ROW = 2  # the most that a table may grow to, beside the rows
_MOST_TREE_CELLS = 2e6  # of the junction tree, which a query pays for once
_MOST_TREE_CELLS_WITH_BLANKS = 5e4  # as EM pays for it at every row


class _Tried(NamedTuple):
    score: float
    cuts: Ints
    placed: int  # how many of the cuts were placed by BIC, and not at equal shares


def refine(cutter: Cutter, arcs: Bools, columns: Sequence[int], binned: Bools) -> None:
    """Change the cuts of these columns, as far as queries stay cheap. `binned` marks the variables that are numbers."""
    coarse = {column: cutter.cuts[column] for column in columns}
    has_blanks = bool((cutter.codes < 0).any())
    budget = max(_tree_cells(cutter, arcs), _MOST_TREE_CELLS_WITH_BLANKS if has_blanks else _MOST_TREE_CELLS)
    for most_bins in (MOST_BINS, 6, 4) if np.isfinite(budget) else ():
        for column in columns:
            _refine_column(cutter, families_of(arcs, column), column, binned, most_bins)
        if _tree_cells(cutter, arcs) <= budget:
            return
        for column, cuts in coarse.items():
            cutter.cut(column, cuts)


def _tree_cells(cutter: Cutter, arcs: Bools) -> float:
    size = len(arcs)
    scopes = make_scopes(cutter.cardinalities, [[*parents_of(arcs, child), child] for child in range(size)])
    try:
        plan = make_plan(scopes, np.ones(size, bool), np.full(size, SUM), np.zeros(0, np.int64), MAX_MEMORY, 1.0)
    except TooLarge:
        return np.inf
    return float(plan.cells.sum())


def _refine_column(cutter: Cutter, families: list[Family], column: int, binned: Bools, most_bins: int) -> None:
    chosen = cutter.cuts[column]
    rows = cutter.weights.sum()
    largest = max(cutter.cardinalities[[*family.parents, family.child]].prod(dtype=float) for family in families)
    affordable = max(_CELLS_A_ROW * rows, 1000) / largest * (len(chosen) + 1)
    most_bins = int(min(most_bins, affordable))
    equal_bins = min(most_bins, _MOST_EQUAL_BINS, int(0.9 * math.cbrt(rows)))
    if equal_bins < 3:
        return

    def tried(cuts: Ints, placed: int) -> _Tried:
        cutter.cut(column, cuts)
        score = sum(_left_out_score(cutter, family, binned) for family in families)
        # A cut that was placed to suit these very rows pays for saying which of them it follows.
        return _Tried(round(score - placed * math.log(rows), 6), cuts, placed)

    finer = tried(cutter.equal_cuts(column, equal_bins), 0)
    for cut in np.setdiff1d(chosen, finer.cuts):
        distances = np.abs(cutter.shares_below(column, finer.cuts) - cutter.shares_below(column, cut[None]))
        kept = finer.cuts[(distances >= 0.5 / equal_bins) | np.isin(finer.cuts, chosen)]
        if len(kept) + 2 <= most_bins:
            finer = max(finer, tried(np.union1d(kept, [cut]), finer.placed + 1), key=lambda each: each.score)
    best = max(tried(chosen, len(chosen)), finer, key=lambda each: each.score)
    cutter.cut(column, best.cuts)


def _left_out_score(cutter: Cutter, family: Family, binned: Bools) -> float:
    """How much better each row's child is predicted with its parents than without, from all the other rows."""
    if not family.parents:
        return 0.0
    members = [*family.parents, family.child]
    counts = cutter.counts(members)
    prior = imagined_cases(counts, binned[members])
    filled = counts > 0
    cases = np.broadcast_to(counts.sum(axis=-1, keepdims=True), counts.shape)[filled]
    imagined = np.broadcast_to(prior.sum(axis=-1, keepdims=True), counts.shape)[filled]
    given_parents = (np.maximum(counts[filled] - 1, 0) + prior[filled]) / (np.maximum(cases - 1, 0) + imagined)
    by_state = counts.reshape(-1, counts.shape[-1]).sum(axis=0)
    overall = np.broadcast_to(by_state / max(by_state.sum(), 1e-300), counts.shape)[filled]
    return float(counts[filled] @ np.log(given_parents / overall))
