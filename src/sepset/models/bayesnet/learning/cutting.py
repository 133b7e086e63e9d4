"""Choosing the bins of numeric columns together with the graph.

Equal bins serve no table well. In a small one they have more cells than the rows can pay for, so every edge is lost;
in a large one they blur a threshold. So the graph and the cuts are improved in turn, under the one score of
`engines.structure.cuts`. An edge that pays only at other cuts is tried together with them.

Once the graph is found, `doubtful.py` judges the edges that the score leaves in doubt, and `refining.py` splits the
bins further where that predicts better.
"""

import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from sepset.core.arrays import Bools, Floats, Ints
from sepset.core.names import Name
from sepset.core.report import Callback, Progress
from sepset.engines.structure import cuts
from sepset.engines.structure.cuts import Cutter, Family, families_of, family_of
from sepset.engines.structure.rules import GraphRules
from sepset.engines.structure.scores import Criterion, FamilyScorer
from sepset.learning.journal import Journal
from sepset.models.bayesnet.learning import refining
from sepset.models.bayesnet.learning.cases import Cases
from sepset.models.bayesnet.learning.columns import EQUAL_BINS, ColumnNumbers, TableVariables
from sepset.models.bayesnet.learning.constraints import fixed_arcs, make_rules
from sepset.models.bayesnet.learning.doubtful import DECIMALS, PRICE_OF_SEARCH, Arc, EdgeJudge, possible_edges
from sepset.models.bayesnet.learning.priors import binned_variables
from sepset.models.bayesnet.learning.recipe import CLASSIFIERS, Recipe
from sepset.models.bayesnet.learning.shards import TrainingTable
from sepset.models.bayesnet.learning.structure import StructureSearch
from sepset.models.factored.bins import Bins
from sepset.models.factored.variables import Variables

_MOST_RANKS = 16_000  # places at which a column may be cut, so that a rank fits where a state does
_SAMPLED_CELLS = 1_000_000  # Cuts are chosen on this many cells, within the following numbers of rows.
_FEWEST_SAMPLED_ROWS = 10_000
_MOST_SAMPLED_ROWS = 100_000
_ROWS_PER_CELL = 25  # that a table needs, roughly, for BIC to keep its edges
_ROUNDS = 4  # of improving the graph and the cuts in turn
_RESTARTS = 4  # of hill climbing, in each round
_PARTNERS = 4  # that are tried for a new edge at each column


class CutSearch:
    """The search for the cuts that `columns` leaves open, on a sample of a table's rows.

    `variables` are those of `columns`, in the order that graphs have them.
    """

    def __init__(self, table: TrainingTable, columns: TableVariables, variables: Variables, recipe: Recipe) -> None:
        numeric = columns.to_cut
        self._variables = variables
        self._numeric = numeric
        self._recipe = recipe
        self._columns = sorted(variables.positions(list(numeric)))
        self._target = None if recipe.target is None else variables.position(recipe.target)
        self._rank_starts = {name: _rank_starts(column) for name, column in numeric.items()}

        # With one bin for each rank, the ordinary encoding of a table gives the ranks.
        ranks = {name: _one_bin_each(numeric[name].values[starts]) for name, starts in self._rank_starts.items()}
        ranked = _with_ranks(variables, ranks)
        rows = int(np.clip(_SAMPLED_CELLS // len(variables), _FEWEST_SAMPLED_ROWS, _MOST_SAMPLED_ROWS))
        codes, weights, is_set = table.cases(ranked).sample(rows)
        # Were one heavy observation taken for many cases, it could pay for a bin of its own.
        weights = weights * table.evidence_per_weight(columns)
        set_rows = None if is_set is None else np.ascontiguousarray(is_set.T)
        self._cutter = Cutter(np.ascontiguousarray(codes.T), weights, ranked.cardinalities, self._columns, set_rows)

    def variables(self) -> Variables:
        """The variables, with the bins of the present cuts."""
        bins = {}
        for position in self._columns:
            name = self._variables.names[position]
            column = self._numeric[name]
            places = self._rank_starts[name][self._cutter.cuts[position]]
            bins[name] = column.bins(Bins.cuts_before(column.values, places))
        return self._variables.with_bins(bins)

    def choose_cuts(self, callback: Callback, journal: Journal | None) -> Bools | None:
        """Choose them. Returns the graph that they were chosen with, if that had to be searched for."""
        if self._recipe.edges is not None or self._recipe.method in CLASSIFIERS:
            # A classifier's columns are cut toward the target alone, whatever else they depend on.
            self._choose_for_graph(fixed_arcs(self._variables, self._recipe))
            return None
        return self._choose_with_graph(callback, journal)

    def edge_judge(self) -> EdgeJudge:
        """A judge of edges that reads these rows, and changes these cuts."""
        return EdgeJudge(self._cutter, self._columns, make_rules(self._variables, self._recipe), self._target)

    def settle_bins(self, arcs: Bools) -> None:
        """Give each column its final bins, for the final graph."""
        skeleton = arcs | arcs.T
        hidden = self._variables.positions(self._recipe.hidden_names)
        scored = []
        for column in self._columns:
            # The score says nothing of a column with no edge, and has no rows for a family with a hidden member.
            if skeleton[column].any() and not skeleton[column, hidden].any():
                scored.append(column)
            else:
                self._cutter.cut(column, self._cutter.equal_cuts(column, EQUAL_BINS))
        has_default_prior = self._recipe.smoothing is None and self._recipe.prior_size is None
        if has_default_prior:
            refining.refine(self._cutter, arcs, scored, binned_variables(self._variables))

    def _choose_for_graph(self, arcs: Bools) -> None:
        self._cut_equally(self._affordable_bins())
        for _ in range(_ROUNDS):
            if not self._recut(arcs):
                break

    def _choose_with_graph(self, callback: Callback, journal: Journal | None) -> Bools:
        rules = make_rules(self._variables, self._recipe)
        self._cut_equally(EQUAL_BINS)
        partners = self._likely_partners()
        self._cut_equally(self._affordable_bins())
        if self._target is not None:
            self._cut_toward(self._target)

        arcs = rules.required
        for number in range(_ROUNDS):
            if callback is not None:
                callback(Progress("bins", number, 0.0))
            climbed = self._climb(arcs, rules, journal)
            if number > 0 and (climbed == arcs).all():
                break
            self._recut(climbed)
            arcs = self._with_edges_at_new_cuts(climbed, rules, partners)
        return arcs

    # The cuts, given the graph.

    def _affordable_bins(self) -> int:
        """About as many as the rows can pay for in a table with two parents."""
        return int(np.clip(math.cbrt(self._cutter.weights.sum() / _ROWS_PER_CELL), 2, EQUAL_BINS))

    def _cut_equally(self, bins: int) -> None:
        for column in self._columns:
            self._cutter.cut(column, self._cutter.equal_cuts(column, bins))

    def _cut_toward(self, target: int) -> None:
        """Cut each column as if it were the target's only parent, where that gains more than noise would."""
        for column in self._columns:
            if column != target:
                best = self._cutter.best(column, [Family(target, (column,))])
                if best.score > PRICE_OF_SEARCH:
                    self._cutter.cut(column, best.cuts)

    def _recut(self, arcs: Bools) -> bool:
        """Give each column in turn its best cuts. Returns whether any changed."""
        cutter = self._cutter
        changed = False
        for column in self._columns:
            best = cutter.best(column, families_of(arcs, column)).cuts
            if not len(best):
                best = cutter.equal_cuts(column, 2)  # With one bin, it could never gain an edge.
            if not np.array_equal(best, cutter.cuts[column]):
                cutter.cut(column, best)
                changed = True
        return changed

    # The graph, given the cuts.

    def _climb(self, start: Bools, rules: GraphRules, journal: Journal | None) -> Bools:
        """A brief search by BIC, which is the score of the cuts, whatever method the final search has."""
        states = [range(count) for count in self._cutter.cardinalities.tolist()]
        variables = Variables(self._variables.names, states)
        recipe = replace(
            self._recipe, method="hill-climbing", score="bic", restarts=_RESTARTS, max_parents=rules.max_parents
        )
        is_set = None if self._cutter.is_set is None else self._cutter.is_set.T
        cases = Cases.of(self._cutter.codes.T, self._cutter.weights, is_set)
        rng = np.random.default_rng(recipe.seed)
        return StructureSearch(cases, variables, recipe, rng, journal=journal).best_graph(start)

    # Both together.

    def _likely_partners(self) -> dict[int, list[int]]:
        """For each column, the other variables, by how surely they depend on it; the target comes first."""
        cutter = self._cutter
        blank_as_state = np.ascontiguousarray(cutter.codes.T + 1)
        scorer = FamilyScorer(blank_as_state, cutter.weights, cutter.cardinalities + 1, Criterion())
        partners = {}
        for column in self._columns:
            _, gains, freedom = scorer(column, ())
            # How far the G statistic lies above its mean under independence, in proportion to its spread.
            surprise = (2 * gains - freedom) / np.sqrt(np.maximum(freedom, 1))
            if self._target is not None:
                surprise[self._target] = np.inf
            ranked = np.argsort(-surprise.round(DECIMALS), kind="stable").tolist()
            partners[column] = [other for other in ranked if other != column]
        return partners

    def _with_edges_at_new_cuts(self, arcs: Bools, rules: GraphRules, partners: Mapping[int, list[int]]) -> Bools:
        """At each column, add the edge that gains most once the column is cut for it, if any does."""
        arcs = arcs.copy()
        for column in self._columns:
            apart = [other for other in partners[column] if not arcs[other, column] and not arcs[column, other]]
            edges = list(possible_edges(arcs, rules, column, apart[:_PARTNERS]))
            if not edges:
                continue
            gains = self._gains_at_new_cuts(arcs, column, edges)
            if gains.max() > PRICE_OF_SEARCH:
                arcs[edges[int(gains.argmax())]] = True
                self._cutter.cut(column, self._cutter.best(column, families_of(arcs, column)).cuts)
        return arcs

    def _gains_at_new_cuts(self, arcs: Bools, column: int, edges: list[Arc]) -> Floats:
        """What each new edge at a column adds to the score, if the column is cut at its best before and after."""
        cutter = self._cutter
        candidates = cutter.grid(column)
        as_child, *as_parent = (cutter.bin_scores(column, candidates, family) for family in families_of(arcs, column))
        present = cuts.choose(candidates, [as_child, *as_parent]).score

        gains = np.zeros(len(edges))
        for number, (parent, child) in enumerate(edges):
            old = family_of(arcs, child)
            with_edge = cutter.bin_scores(column, candidates, Family(child, (*old.parents, parent)))
            if child == column:
                best = cuts.choose(candidates, [with_edge, *as_parent])
                gain = best.score - present
            else:
                best = cuts.choose(candidates, [with_edge, as_child, *as_parent])
                gain = best.score - present - cutter.score(old)
            if len(best.cuts):
                gains[number] = round(gain, DECIMALS)
        return gains


def _rank_starts(column: ColumnNumbers) -> Ints:
    """Which of a column's distinct values open a rank. Of very many, neighbours share one."""
    values = len(column.values)
    ranks = min(values, _MOST_RANKS)
    return np.arange(ranks) * values // ranks


def _one_bin_each(values: Floats) -> Bins:
    """Bins that start at these rising values."""
    return Bins(cuts=tuple(values[1:].tolist()), medians=tuple(values.tolist()))


def _with_ranks(variables: Variables, ranks: Mapping[Name, Bins]) -> Variables:
    """As `Variables.with_bins`, but the bins are named by number, as to spell thousands of cuts is slow."""
    numbered = [f"rank {rank}" for rank in range(max(len(bins.medians) for bins in ranks.values()))]
    states = [numbered[: len(ranks[name].medians)] if name in ranks else own for name, own in variables.items()]
    return Variables(variables.names, states, variables.labels, {**variables.bins, **ranks}, variables.missing)
