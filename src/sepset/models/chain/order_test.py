"""The chi-square test of a chain's order.

For each run of `order` symbols there is a table of the symbol before it against the symbol after it. If the order is
enough, those are independent, and the sum of the tables' Pearson statistics is about chi-square. With thin counts it is
not: that test would reject a true order most of the time. The sum's exact mean and variance, given the tables' margins,
then set the scale and the degrees of freedom of the chi-square.

T. W. Anderson and L. A. Goodman, "Statistical inference about Markov chains", Annals of Mathematical Statistics 28(1),
1957, 89-110.
J. B. S. Haldane, "The mean and variance of chi-square, when used as a test of homogeneity, when expectations are
small", Biometrika 31, 1940, 346-355.
R. B. Dawson, "A simplified expression for the variance of the chi-square function on a contingency table", Biometrika
41, 1954, 280.
"""

from typing import NamedTuple

import numpy as np

from sepset.core.arrays import Bools, Floats, Ints
from sepset.models.chain.counting import SelectedTransitions, count_pairs
from sepset.models.chain.histories import NO_RUN, find_runs
from sepset.models.chain.results import OrderTest

# Cochran's rule: the chi-square distribution serves if four fifths of the expected counts are 5 or more.
_AMPLE_COUNT = 5
_AMPLE_SHARE = 0.8
_LEAST_TABLE_SIZE = 4  # The exact variance has no formula for fewer transitions, and they say next to nothing.
_NO_VARIANCE = 1e-9  # relative to the mean: the margins leave the statistic no freedom


class _TableMargin(NamedTuple):
    """The rows, or the columns, of all the tables. Either is called a line."""

    cell_totals: Floats  # for each cell, the total of its line
    n_lines: Floats  # for each table
    reciprocal_sums: Floats  # for each table, the sum over its lines of 1 / total


class _ContingencyTables(NamedTuple):
    """All the tables, as a list of their cells that are not 0."""

    observed: Floats  # for each cell
    table_of_cell: Ints
    sizes: Floats  # for each table, the sum of its cells
    rows: _TableMargin
    columns: _TableMargin


def test_order(data: SelectedTransitions, order: int) -> OrderTest:
    """Test `order` against one more."""
    from scipy.special import chdtrc

    tables = _tabulate(data, order)
    table_of_cell = tables.table_of_cell
    expected = tables.rows.cell_totals * tables.columns.cell_totals / tables.sizes[table_of_cell]
    # In this form of Pearson's statistic, a cell of 0 adds nothing.
    statistics = np.maximum(np.bincount(table_of_cell, tables.observed**2 / expected) - tables.sizes, 0)
    freedoms = (tables.rows.n_lines - 1) * (tables.columns.n_lines - 1)
    statistic = float(statistics.sum())
    degrees_of_freedom = int(freedoms.sum())

    informative = freedoms > 0
    all_cells = (tables.rows.n_lines * tables.columns.n_lines)[informative].sum()
    ample_cells = ((expected >= _AMPLE_COUNT) & informative[table_of_cell]).sum()
    thin = bool(ample_cells < _AMPLE_SHARE * all_cells)

    p_value = 1.0
    if thin:
        tested = informative & (tables.sizes >= _LEAST_TABLE_SIZE)
        mean, variance = _exact_moments(tables, tested)
        if variance > _NO_VARIANCE * mean:
            scale = variance / (2 * mean)  # The statistic over this has the mean and variance of a chi-square.
            p_value = float(chdtrc(mean / scale, statistics[tested].sum() / scale))
    elif degrees_of_freedom:
        p_value = float(chdtrc(degrees_of_freedom, statistic))
    return OrderTest(order, statistic, degrees_of_freedom, p_value, sparse=thin)


def _tabulate(data: SelectedTransitions, order: int) -> _ContingencyTables:
    """A row for each run of `order` + 1 symbols, in the table of its suffix, and a column for each next symbol."""
    codes = data.sequences.codes
    n_symbols = len(data.sequences.symbols)
    runs, runs_by_length = find_runs(codes, data.counted, order + 1, absorbing=np.zeros(n_symbols, bool))
    run_at_step = runs_by_length[-1]
    steps = np.flatnonzero(data.counted & (run_at_step[:-1] != NO_RUN) & (data.multiplicities > 0))
    counts = count_pairs(run_at_step[steps], codes[steps + 1], data.multiplicities[steps], (runs.size, n_symbols))

    observed = counts.weights
    sources = counts.sources
    _, table_of_cell = np.unique(runs.suffix[sources], return_inverse=True)
    return _ContingencyTables(
        observed=observed,
        table_of_cell=table_of_cell,
        sizes=np.bincount(table_of_cell, observed).astype(float),
        rows=_margin(sources, table_of_cell, observed),
        columns=_margin(table_of_cell * n_symbols + counts.targets, table_of_cell, observed),
    )


def _margin(line_keys: Ints, table_of_cell: Ints, observed: Floats) -> _TableMargin:
    """The margin whose lines are the cells that share a key."""
    _, first_cells, line_of_cell = np.unique(line_keys, return_index=True, return_inverse=True)
    totals = np.bincount(line_of_cell, observed).astype(float)
    table_of_line = table_of_cell[first_cells]
    return _TableMargin(
        cell_totals=totals[line_of_cell],
        n_lines=np.bincount(table_of_line).astype(float),
        reciprocal_sums=np.bincount(table_of_line, 1 / totals).astype(float),
    )


def _exact_moments(tables: _ContingencyTables, chosen: Bools) -> tuple[float, float]:
    """The mean and the variance of the sum of the chosen tables' statistics, over all tables with their margins.

    For a table of size n, and a margin with k lines, let

        u = (n (sum over lines of 1 / total) - k^2) / (n - 2),    e = (k - 1) (n - k) / (n - 1) - u.

    With a product over the two margins, the mean is n / (n - 1) prod (k - 1), and the variance is
    2 n / (n - 3) prod e + n^2 / (n - 1) prod u. A margin whose totals are all equal has u = 0.
    """
    n = tables.sizes[chosen]
    means = n / (n - 1)
    even_part = 2 * n / (n - 3)
    uneven_part = n**2 / (n - 1)
    for margin in (tables.rows, tables.columns):
        k = margin.n_lines[chosen]
        u = (n * margin.reciprocal_sums[chosen] - k**2) / (n - 2)
        e = (k - 1) * (n - k) / (n - 1) - u
        means = means * (k - 1)
        even_part = even_part * e
        uneven_part = uneven_part * u
    return float(means.sum()), float((even_part + uneven_part).sum())
