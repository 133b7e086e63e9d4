"""Anderson and Goodman's test of a chain's order.

For each run of `order` symbols there is a table of the symbol before it against the symbol after it. If the order is
enough, those are independent, and the sum of the tables' Pearson statistics is about chi-square. With thin counts it is
not: that test would reject a true order most of the time. The sum's exact mean and variance, given the tables' margins
(Haldane 1940, Dawson 1954), then set the scale and the degrees of freedom of the chi-square.
"""

from typing import NamedTuple

import numpy as np

from sepset.core.arrays import Bools, Floats, Ints
from sepset.models.chain.histories import find_runs
from sepset.models.chain.learning import Text, count_pairs
from sepset.models.chain.results import OrderTest

_AMPLE = 5  # an expected count


class _Margin(NamedTuple):
    """The rows, or the columns, of all the tables."""

    totals: Floats  # for each cell, the total of its row or column
    lines: Floats  # for each table, how many it has
    reciprocals: Floats  # for each table, the sum of 1 / total over them


def _margin(keys: Ints, table: Ints, counts: Floats) -> _Margin:
    _, first, line = np.unique(keys, return_index=True, return_inverse=True)
    totals = np.bincount(line, counts).astype(float)
    lines = np.bincount(table[first]).astype(float)
    return _Margin(totals[line], lines, np.bincount(table[first], 1 / totals).astype(float))


def test_order(text: Text, linked: Bools, order: int) -> OrderTest:
    from scipy.special import chdtrc

    codes = text.codes
    count = len(text.symbols)
    runs, ending = find_runs(codes, linked, count, order + 1, np.zeros(count, bool))
    steps = np.flatnonzero(linked & (ending[-1][:-1] >= 0))
    shape = (len(runs.last), count)
    cells = count_pairs(ending[-1][steps], codes[steps + 1], shape, np.ones(len(steps), np.int64)).tocoo()
    seen = cells.data.astype(float)

    table = np.unique(runs.suffix[cells.row], return_inverse=True)[1]
    sizes = np.bincount(table, seen).astype(float)
    rows = _margin(cells.row, table, seen)
    columns = _margin(table * count + cells.col, table, seen)
    expected = rows.totals * columns.totals / sizes[table]
    statistics = np.maximum(np.bincount(table, seen**2 / expected) - sizes, 0)
    freedoms = (rows.lines - 1) * (columns.lines - 1)
    statistic = float(statistics.sum())
    freedom = int(freedoms.sum())

    tested = freedoms > 0
    ample_cells = ((expected >= _AMPLE) & tested[table]).sum()
    thin = bool(ample_cells < 0.8 * (rows.lines * columns.lines)[tested].sum())
    if not thin:
        return OrderTest(order, statistic, freedom, float(chdtrc(freedom, statistic)) if freedom else 1.0, thin)

    tested &= sizes > 3  # The variance has no formula for fewer, and they say next to nothing.
    mean, variance = _exact_moments(sizes, rows, columns, tested)
    p_value = 1.0
    if variance > 1e-9 * mean:
        scale = variance / (2 * mean)
        p_value = float(chdtrc(mean / scale, statistics[tested].sum() / scale))
    return OrderTest(order, statistic, freedom, p_value, thin)


def _exact_moments(sizes: Floats, rows: _Margin, columns: _Margin, chosen: Bools) -> tuple[float, float]:
    """The mean and the variance of the sum of the chosen tables' statistics, over all tables with their margins."""
    n = sizes[chosen]
    means = n / (n - 1)
    even_part = 2 * n / (n - 3)
    uneven_part = n**2 / (n - 1)
    for margin in (rows, columns):
        lines = margin.lines[chosen]
        unevenness = (n * margin.reciprocals[chosen] - lines**2) / (n - 2)
        means = means * (lines - 1)
        even_part = even_part * ((lines - 1) * (n - lines) / (n - 1) - unevenness)
        uneven_part = uneven_part * unevenness
    return float(means.sum()), float((even_part + uneven_part).sum())
