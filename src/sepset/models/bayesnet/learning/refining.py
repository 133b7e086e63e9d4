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
from sepset.engines.structure.rules import all_parents
from sepset.models.bayesnet.learning.backoff import imagined_cases
from sepset.models.bayesnet.learning.doubtful import DECIMALS

_LIMITS_ON_BINS = (MOST_BINS, 6, 4)  # tried in turn, until queries are cheap enough
_MOST_EQUAL_BINS = 12
_EQUAL_BINS_PER_CUBE_ROOT = 0.9  # of the number of rows, as a histogram's best number of bins grows
_CELLS_PER_ROW = 2  # the most that a table may grow to, beside the rows,
_CELLS_ALWAYS_ALLOWED = 1000  # though any may have this many
_MOST_TREE_CELLS = 2e6  # of the junction tree, which a query pays for once
_MOST_TREE_CELLS_WITH_BLANKS = 5e4  # as EM pays for it at every row


class _TriedCuts(NamedTuple):
    score: float
    cuts: Ints
    placed: int  # how many of the cuts were placed by BIC, and not at equal shares


def refine(cutter: Cutter, arcs: Bools, columns: Sequence[int], is_binned: Bools) -> None:
    """Change the cuts of these columns, as far as queries stay cheap. `is_binned` marks the numeric variables."""
    coarse = {column: cutter.cuts[column] for column in columns}
    has_blanks = bool((cutter.codes < 0).any())
    allowance = _MOST_TREE_CELLS_WITH_BLANKS if has_blanks else _MOST_TREE_CELLS
    budget = max(_junction_tree_cells(cutter, arcs), allowance)
    if budget == math.inf:
        return
    for most_bins in _LIMITS_ON_BINS:
        for column in columns:
            _refine_column(cutter, families_of(arcs, column), column, is_binned, most_bins)
        if _junction_tree_cells(cutter, arcs) <= budget:
            return
        for column, cuts in coarse.items():
            cutter.cut(column, cuts)


def _junction_tree_cells(cutter: Cutter, arcs: Bools) -> float:
    """The cost of a query with no evidence, at the present cuts; infinite if it would be refused."""
    size = len(arcs)
    scopes = make_scopes(cutter.cardinalities, [[*parents, child] for child, parents in enumerate(all_parents(arcs))])
    every_factor = np.ones(size, bool)
    roles = np.full(size, SUM)
    none_kept = np.zeros(0, np.int64)
    try:
        plan = make_plan(scopes, every_factor, roles, none_kept, MAX_MEMORY, 1.0)
    except TooLarge:
        return math.inf
    return float(plan.cells.sum())


def _refine_column(cutter: Cutter, families: list[Family], column: int, is_binned: Bools, most_bins: int) -> None:
    by_bic = cutter.cuts[column]
    rows = cutter.weights.sum()
    largest_table = max(cutter.cardinalities[[*family.parents, family.child]].prod(dtype=float) for family in families)
    growth = max(_CELLS_PER_ROW * rows, _CELLS_ALWAYS_ALLOWED) / largest_table
    most_bins = int(min(most_bins, growth * (len(by_bic) + 1)))
    equal_bins = min(most_bins, _MOST_EQUAL_BINS, int(_EQUAL_BINS_PER_CUBE_ROOT * math.cbrt(rows)))
    if equal_bins < 3:
        return

    def attempt(cuts: Ints, placed: int) -> _TriedCuts:
        cutter.cut(column, cuts)
        score = sum(_leave_one_out_score(cutter, family, is_binned) for family in families)
        # A cut that was placed to suit these very rows pays for saying which of them it follows.
        return _TriedCuts(round(score - placed * math.log(rows), DECIMALS), cuts, placed)

    finer = attempt(cutter.equal_cuts(column, equal_bins), placed=0)
    for cut in np.setdiff1d(by_bic, finer.cuts):
        # It takes the place of any equal cut within half a bin of it.
        distances = np.abs(cutter.shares_below(column, finer.cuts) - cutter.shares_below(column, cut[None]))
        kept = finer.cuts[(distances >= 0.5 / equal_bins) | np.isin(finer.cuts, by_bic)]
        if len(kept) + 2 > most_bins:
            continue
        with_cut = attempt(np.union1d(kept, [cut]), placed=finer.placed + 1)
        if with_cut.score > finer.score:
            finer = with_cut

    coarse = attempt(by_bic, placed=len(by_bic))
    if finer.score > coarse.score:
        cutter.cut(column, finer.cuts)


def _leave_one_out_score(cutter: Cutter, family: Family, is_binned: Bools) -> float:
    """How much better each row's child is predicted with its parents than without, from all the other rows."""
    if not family.parents:
        return 0.0
    members = [*family.parents, family.child]
    counts = cutter.counts(members)
    prior = imagined_cases(counts, is_binned[members])

    seen = counts > 0
    row_cases = np.broadcast_to(counts.sum(axis=-1, keepdims=True), counts.shape)[seen]
    row_prior = np.broadcast_to(prior.sum(axis=-1, keepdims=True), counts.shape)[seen]
    others_in_cell = np.maximum(counts[seen] - 1, 0)
    others_in_row = np.maximum(row_cases - 1, 0)
    given_parents = (others_in_cell + prior[seen]) / (others_in_row + row_prior)

    by_state = counts.reshape(-1, counts.shape[-1]).sum(axis=0)
    overall = np.broadcast_to(by_state / max(by_state.sum(), 1e-300), counts.shape)[seen]
    return float(counts[seen] @ np.log(given_parents / overall))
