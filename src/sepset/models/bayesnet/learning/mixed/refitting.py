"""`refit` and `update` for a network with regressions. Each node keeps its kind and its form."""

import math
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from sepset.core.arrays import Floats
from sepset.core.errors import InputError
from sepset.core.names import Name, listed
from sepset.core.roles.doubts import looks_like_sentinel
from sepset.engines.mixed.network import LinearNode, TableNode
from sepset.learning.em import EM
from sepset.learning.journal import journalled
from sepset.models.bayesnet.cpt import CPT
from sepset.models.bayesnet.learning.layout import joined
from sepset.models.bayesnet.learning.mixed import doubts, families, naming, newton, results, starts
from sepset.models.bayesnet.learning.mixed.newton import Prior, Regression
from sepset.models.bayesnet.learning.mixed.parameters import (
    LearnedNodes,
    counted_tables,
    fitted_at_once,
    run_em,
    with_some_variance,
)
from sepset.models.bayesnet.learning.mixed.problem import MixedProblem, NodeParameters, TablePart, table_layout
from sepset.models.bayesnet.learning.mixed.table import MixedCases, MixedTable
from sepset.models.bayesnet.learning.priors import TablePrior
from sepset.models.bayesnet.learning.recipe import Refitted
from sepset.models.bayesnet.learning.results import NetworkFit
from sepset.models.bayesnet.learning.shards import TrainingTable
from sepset.models.bayesnet.learning.tables import TableParameters
from sepset.models.bayesnet.regressions import Linear, Softmax

if TYPE_CHECKING:
    from sepset.models.bayesnet.model import BayesNet


def refit(net: "BayesNet", data: TrainingTable, options: Refitted, em: EM, *, skip_unknown: bool) -> NetworkFit:
    """New nodes for `net`."""
    variables = net.variables
    table = MixedTable.read(data, variables, variables.match_columns(data.names), skip_unknown=skip_unknown)
    table = _with_known_units(table, net)
    doubts.refuse_extreme_scales(table)
    _refuse_new_sentinels(table, net)
    doubts.refuse_large_families(table, net.dag.parents)
    relearner = _Relearner(net, table, options)
    start = (relearner.tables_now.probabilities, [_described(node) for node in relearner.regressions_now.values()])
    with journalled(em.journal, partial(data.digest, variables), options, variables, net.edges, start):
        learned = relearner.update(em) if options.is_update else relearner.refit(em)
    if learned.log_likelihood == -math.inf:
        data.raise_at_impossible_row(net)

    if options.is_update:
        table = _with_earlier_ranges(table, net)
    nodes, notes = results.named_nodes(table, learned)
    nodes.update({name: net.nodes[name] for name in options.frozen})
    if relearner.is_hidden.any():
        notes.insert(0, f"with no values, and so hidden: {listed(net.names_at(np.flatnonzero(relearner.is_hidden)))}")
    report = results.fit_report(learned, data.total_weight, [*notes, *relearner.notes])
    return NetworkFit([nodes[name] for name in variables.names], net.learned, report)


def _refuse_new_sentinels(table: MixedTable, net: "BayesNet") -> None:
    """Refuse a likely mark for a blank that lies outside the range on which the network was fitted."""
    trusted = []
    for v, name in enumerate(net.variables.names):
        node = net.nodes[name]
        seen = node.seen_range if isinstance(node, Linear) else None
        marks = filter(looks_like_sentinel, (table.scales.lows[v], table.scales.highs[v]))
        if seen is None or all(seen[0] <= mark <= seen[1] for mark in marks):
            trusted.append(v)
    advice = "If it is one, blank those cells; if it was measured, fit afresh with the column named as `continuous`"
    doubts.refuse_sentinels(table, trusted, advice)


class _Relearner:
    """A network in the standard units of a table, from which it is to learn."""

    def __init__(self, net: "BayesNet", table: MixedTable, options: Refitted) -> None:
        self._net = net
        self._table = table
        self._options = options
        self.notes: list[str] = []
        self.is_hidden = ~table.has_values()
        self.regressions_now = {
            child: naming.in_standard_units(node, child, table.scales)
            for child, node in enumerate(net.arrays.nodes)
            if not isinstance(node, TableNode)
        }
        self._is_frozen = np.zeros(len(net.variables), bool)
        self._is_frozen[net.variables.positions(options.frozen)] = True
        self._free = [child for child in self.regressions_now if not self._is_frozen[child]]
        self._layout = table_layout(net.variables, net.dag.parents, self.regressions_now)
        self._cpts = [
            net.cpts.get(name) or _even_table(name, states) for name, states in self._layout.variables.items()
        ]
        self.tables_now = TableParameters(joined([cpt.table for cpt in self._cpts]))

    def refit(self, em: EM) -> LearnedNodes:
        """Learn from the rows alone. Where some variable is hidden, the present nodes say what it means."""
        table = self._table
        sample = table.sample()
        self.notes += doubts.check_families(sample, self._net.dag.parents, self._free)
        rng = np.random.default_rng(0)
        filled = starts.guessed(sample.in_memory(), table.variables.cardinalities, self._net.dag.parents, rng)
        rows = families.as_rows(filled, table.variables.cardinalities)
        needs_em = sample.is_sample or table.shards.sum(MixedCases.has_blanks)

        regressions = dict(self.regressions_now)
        for child in self._free:
            node = regressions[child]
            if _has_both_forms(node) or not self.is_hidden.any():
                is_shifted = None if _has_both_forms(node) else not node.given
                own_rows = families.rows_for_node(rows, filled, child)
                fitted = families.fit_regression(own_rows, child, self._net.dag.parents[child], is_shifted).node
                assert not isinstance(fitted, TableNode)
                node = fitted
            regressions[child] = with_some_variance(node, needs_em)

        tables = self.tables_now
        if not self.is_hidden.any():
            counted = counted_tables(self._layout, filled, tables.probabilities > 0).probabilities
            tables = TableParameters(np.where(self._layout.cells_of(self._is_frozen), tables.probabilities, counted))
        start = NodeParameters(regressions, tables)
        part = self._table_part(TablePrior.chosen(self._layout, self._options.smoothing, self._options.prior_size))
        problem = MixedProblem(table, part, {child: Prior.vague(regressions[child]) for child in self._free}, start)
        return run_em(em, problem, start) if needs_em else fitted_at_once(em, problem, start)

    def update(self, em: EM) -> LearnedNodes:
        """Learn from the rows, on top of the cases behind each node."""
        regressions = dict(self.regressions_now)
        for child in self._free:
            if _has_both_forms(regressions[child]):
                name = self._net.variables.names[child]
                raise InputError(f"{name!r} has both `given` parents and `shifts`, and cannot be updated; freeze it")
            regressions[child] = with_some_variance(regressions[child], is_for_em=False)
        start = NodeParameters(regressions, self.tables_now)

        rows = self._options.prior_size
        if rows is None:
            priors = {child: self._experience(child, regressions[child]) for child in self._free}
            part = self._table_part(TablePrior.from_experience(self._cpts, self._options.frozen))
        else:
            part = self._table_part(TablePrior.from_tables(self._cpts, rows))
            priors = self._imagined_experience(part, start, rows)
        return run_em(em, MixedProblem(self._table, part, priors, start), start)

    def _table_part(self, prior: TablePrior) -> TablePart:
        stays = self._is_frozen.copy()
        stays[list(self.regressions_now)] = True
        return TablePart(self._table, self._layout, prior, stays, self.tables_now.probabilities > 0)

    def _experience(self, child: int, node: Regression) -> Prior:
        named = self._net.nodes[self._net.variables.names[child]]
        assert isinstance(named, Linear | Softmax)
        if named.experience is None or named.information is None:
            raise InputError(
                f"the node {named.name!r} was not learned, or has been edited since; "
                "say with prior_size how many rows it is worth"
            )
        matrices = naming.standard_information(node, named.information, self._table.scales)
        return Prior.around(node, named.experience.reshape(-1), matrices)

    def _imagined_experience(self, part: TablePart, start: NodeParameters, rows: float) -> dict[int, Prior]:
        """As if each node had been learned from so many rows, whose parents were spread as the new rows' are."""
        free = {child: start.regressions[child] for child in self._free}
        _, completions = MixedProblem(self._table, part, {}, start).e_step(start)
        priors = {}
        for (child, node), seen in zip(free.items(), completions.rows.sum(newton.all_statistics, free), strict=True):
            share = rows / len(seen.counts)
            of_one_row = seen.information.sum(axis=0) / (seen.counts.sum() or 1.0)
            matrices = Prior.vague(node).information + share * of_one_row
            priors[child] = Prior.around(node, np.full(len(seen.counts), share), matrices)
        return priors


def _has_both_forms(node: Regression) -> bool:
    return bool(node.given and node.shifted_by)


def _described(node: Regression) -> list[Floats]:
    """Its numbers, by which a checkpoint knows it."""
    return [newton.coefficients(node), *([node.variances] if isinstance(node, LinearNode) else [])]


def _even_table(name: Name, states: Sequence[Name]) -> CPT:
    """What stands among the tables for a variable that has a regression."""
    return CPT(name, states, np.full(len(states), 1 / len(states)), experience=1.0)


def _with_known_units(table: MixedTable, net: "BayesNet") -> MixedTable:
    """A column with one value or none has no scale of its own, and takes its node's. Its cells stay 0 or blank."""
    scales = table.scales.scales.copy()
    for v, node in enumerate(net.nodes.values()):
        if isinstance(node, Linear) and table.scales.lows[v] >= table.scales.highs[v]:
            width = 0.0 if node.seen_range is None else node.seen_range[1] - node.seen_range[0]
            scales[v] = width or math.sqrt(node.variance.max()) or 1.0
    return table._replace(scales=table.scales._replace(scales=scales))


def _with_earlier_ranges(table: MixedTable, net: "BayesNet") -> MixedTable:
    """The ranges of all the rows that the nodes have seen. One that was typed by hand has none, and gets none."""
    lows = table.scales.lows.copy()
    highs = table.scales.highs.copy()
    for v, node in enumerate(net.nodes.values()):
        if not isinstance(node, Linear):
            continue
        if node.seen_range is None:
            lows[v], highs[v] = math.inf, -math.inf
        else:
            lows[v] = min(lows[v], node.seen_range[0])
            highs[v] = max(highs[v], node.seen_range[1])
    return table._replace(scales=table.scales._replace(lows=lows, highs=highs))
