"""Choosing the bins of numeric columns together with the graph.

Equal bins serve no table well. In a small one they have more cells than the rows can pay for, so every edge is lost;
in a large one they blur a threshold. So the graph and the cuts are improved in turn, under one score. An edge that
pays only at other cuts is tried together with them. Once the graph is settled, `refining.py` splits the bins further
where that predicts better.
"""

import copy
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import permutations

import numpy as np

from sepset.core.arrays import Bools, Floats, Ints
from sepset.core.names import Name
from sepset.core.report import Callback, Progress
from sepset.engines.structure import cuts
from sepset.engines.structure.cuts import Choice, Cutter, Family, families_of
from sepset.engines.structure.rules import Rules, parents_of
from sepset.engines.structure.scores import Criterion, Scorer
from sepset.models.bayesnet.dag import DAG
from sepset.models.bayesnet.learning import refining, structure
from sepset.models.bayesnet.learning.cases import Cases
from sepset.models.bayesnet.learning.columns import EQUAL_BINS, Numbers
from sepset.models.bayesnet.learning.recipe import CLASSIFIERS, Recipe
from sepset.models.bayesnet.learning.shards import Table
from sepset.models.factored.bins import Bins
from sepset.models.factored.variables import Variables

_RANKS = 16_000  # the most places at which a column may be cut
_SAMPLED_CELLS = 1_000_000  # Cuts are chosen on this many cells, within the following numbers of rows.
_SAMPLED_ROWS = (10_000, 100_000)
_ROUNDS = 4
_PARTNERS = 4  # that are tried for a new edge at each column
_PRICE_OF_SEARCH = 2.0  # in log-likelihood: an edge that picks its own cuts would gain about this much by chance

Edge = tuple[int, int]


class Cutting:
    """The search for the cuts of the columns in `numbers`, on a sample of a table's rows."""

    def __init__(self, table: Table, variables: Variables, numbers: Mapping[Name, Numbers], recipe: Recipe) -> None:
        self._variables = variables
        self._numbers = numbers
        self._recipe = recipe
        self._columns = sorted(variables.positions(list(numbers)))
        self._target = None if recipe.target is None else variables.position(recipe.target)
        self._firsts = {name: _first_of_each_rank(own) for name, own in numbers.items()}
        ranked = variables.with_bins({name: _ranks(numbers[name].values[own]) for name, own in self._firsts.items()})
        rows = int(np.clip(_SAMPLED_CELLS // len(variables), *_SAMPLED_ROWS))
        sample = table.cases(ranked, table.columns_of(ranked), False).sample(rows)
        scale = table.evidence_per_weight() if any(each.is_measurement for each in numbers.values()) else 1.0
        self._cutter = Cutter(np.ascontiguousarray(sample.codes.T), sample.weights * scale, ranked.cardinalities, self._columns)

    def variables(self) -> Variables:
        """With the present cuts."""
        bins = {}
        for column in self._columns:
            name = self._variables.names[column]
            values, weights, _ = self._numbers[name]
            places = self._firsts[name][self._cutter.cuts[column]]
            bins[name] = Bins.fit(values, weights, Bins.cuts_before(values, places))
        return self._variables.with_bins(bins)

    def choose_cuts(self, callback: Callback) -> Bools | None:
        """Returns the graph that they were chosen with, if that was searched for."""
        if self._recipe.edges is not None or self._recipe.method in CLASSIFIERS:
            # A classifier's columns are cut toward the target alone, whatever else they depend on.
            arcs = structure.fixed_arcs(self._variables, self._recipe)
            self._cut_equally(self._first_bins())
            for _ in range(_ROUNDS):
                if not self._recut(arcs):
                    break
            return None

        rules = structure.make_rules(self._variables, self._recipe)
        self._cut_equally(EQUAL_BINS)
        partners = self._likely_partners()
        self._cut_equally(self._first_bins())
        self._cut_toward_target()
        arcs = rules.required
        for number in range(_ROUNDS):
            if callback is not None:
                callback(Progress("bins", number, 0.0))
            before = arcs
            arcs = self._climb(arcs, rules)
            if number and (arcs == before).all():
                break
            self._recut(arcs)
            arcs = self._with_edges_at_new_cuts(arcs, rules, partners)
        return arcs

    def weak_edges(self, arcs: Bools) -> Bools:
        """The edges that cuts chosen on these very rows could have let in by chance."""
        cutter = self._cutter
        margin = 2 * cutter.penalty
        required = structure.make_rules(self._variables, self._recipe).required
        weak = np.zeros_like(arcs)
        for parent, child in np.argwhere(arcs & ~required).tolist():
            ends = [end for end in (parent, child) if end in self._columns]
            if not ends:
                continue
            without = arcs.copy()
            without[parent, child] = False
            gain = cutter.score(Family(child, parents_of(arcs, child)))
            gain -= cutter.score(Family(child, parents_of(without, child)))
            if gain > margin * sum(len(cutter.cuts[end]) for end in ends):
                continue
            weak[parent, child] = all(self._edge_alone(without, end, (parent, child)).score <= margin for end in ends)
        return weak

    def finish(self, arcs: Bools) -> Bools:
        """Settle the bins for the graph that was found, and return it with any edges that they call for."""
        arcs = self._with_doubtful_edges(arcs)
        joined = arcs | arcs.T
        hidden = self._variables.positions([name for name, _ in self._recipe.hidden])
        scored = []
        for column in self._columns:
            if joined[column].any() and not joined[column, hidden].any():
                scored.append(column)
            else:
                self._cutter.cut(column, self._cutter.equal_cuts(column, EQUAL_BINS))
        binned = np.array([name in self._variables.bins for name in self._variables.names])
        if self._recipe.smoothing is None and self._recipe.prior_size is None:
            refining.refine(self._cutter, arcs, scored, binned)
        return arcs

    def finish_resample(self, firm: Bools, weak: Bools, arcs: Bools, rng: np.random.Generator) -> Bools:
        """A resample's graph, with the edges that rest on chosen cuts judged on rows that are each counted once."""
        other = copy.copy(self)
        other._cutter = self._cutter.subsampled(rng)
        if self._recipe.method != "hill-climbing":
            return arcs
        either_way = weak | weak.T
        if self._target is not None:
            either_way[self._columns, self._target] = True
            either_way = (either_way | either_way.T) & ~(firm | firm.T)
        return other._with_doubtful_edges(arcs & ~either_way, np.argwhere(either_way).tolist())

    # Cuts, given the graph.

    def _first_bins(self) -> int:
        """About as many as the rows can pay for in a table with two parents."""
        return int(np.clip(math.cbrt(self._cutter.weights.sum() / 25), 2, EQUAL_BINS))

    def _cut_equally(self, bins: int) -> None:
        for column in self._columns:
            self._cutter.cut(column, self._cutter.equal_cuts(column, bins))

    def _cut_toward_target(self) -> None:
        if self._target is None:
            return
        for column in self._columns:
            if column != self._target:
                best = self._cutter.best(column, [Family(self._target, (column,))])
                if best.score > _PRICE_OF_SEARCH:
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

    def _climb(self, start: Bools, rules: Rules) -> Bools:
        states = [range(count) for count in self._cutter.cardinalities.tolist()]
        brief = replace(self._recipe, method="hill-climbing", score="bic", restarts=4, max_parents=rules.max_parents)
        cases = Cases.of(self._cutter.codes.T, self._cutter.weights)
        rng = np.random.default_rng(self._recipe.seed)
        return structure.Search(cases, Variables(self._variables.names, states), brief, rng, None).best(start)

    # Both together.

    def _likely_partners(self) -> dict[int, list[int]]:
        """For each column, the other variables, by how surely they depend on it. A blank counts as a state."""
        cutter = self._cutter
        scorer = Scorer(np.ascontiguousarray(cutter.codes.T + 1), cutter.weights, cutter.cardinalities + 1, Criterion())
        partners = {}
        for column in self._columns:
            _, gains, freedom = scorer(column, ())
            surprise = (2 * gains - freedom) / np.sqrt(np.maximum(freedom, 1))
            if self._target is not None:
                surprise[self._target] = np.inf
            ranked = np.argsort(-surprise.round(6), kind="stable").tolist()
            partners[column] = [other for other in ranked if other != column]
        return partners

    def _with_edges_at_new_cuts(self, arcs: Bools, rules: Rules, partners: Mapping[int, list[int]]) -> Bools:
        """At each column, add the edge that gains most once the column is cut for it, if any does."""
        arcs = arcs.copy()
        for column in self._columns:
            apart = [other for other in partners[column] if not arcs[other, column] and not arcs[column, other]]
            edges = list(_possible_edges(arcs, rules, column, apart[:_PARTNERS]))
            gains = self._gains_at_new_cuts(arcs, column, edges)
            if edges and gains.max() > _PRICE_OF_SEARCH:
                arcs[edges[int(gains.argmax())]] = True
                self._cutter.cut(column, self._cutter.best(column, families_of(arcs, column)).cuts)
        return arcs

    def _gains_at_new_cuts(self, arcs: Bools, column: int, edges: list[Edge]) -> Floats:
        cutter = self._cutter
        candidates = cutter.grid(column)
        own, *of_children = (cutter.bin_scores(column, candidates, family) for family in families_of(arcs, column))
        present = cuts.choose(candidates, [own, *of_children]).score
        gains = np.zeros(len(edges))
        for number, (parent, child) in enumerate(edges):
            old = Family(child, parents_of(arcs, child))
            new = cutter.bin_scores(column, candidates, Family(child, (*old.parents, parent)))
            if child == column:
                choice = cuts.choose(candidates, [new, *of_children])
                gain = choice.score - present
            else:
                choice = cuts.choose(candidates, [new, own, *of_children])
                gain = choice.score - present - cutter.score(old)
            if len(choice.cuts):
                gains[number] = round(gain, 6)
        return gains

    def _with_doubtful_edges(self, arcs: Bools, also: Sequence[Sequence[int]] = ()) -> Bools:
        """BIC charges an edge for every bin that a column has for other reasons, and so drops some real ones.

        In two places that does harm. Two parents of one child with no edge between them are declared independent,
        which also turns their arrows into causes. And a column with no edge to the target may be left out of its
        prediction. There an edge is judged alone, at cuts of its own.
        """
        if self._recipe.edges is not None or self._recipe.method != "hill-climbing":
            return arcs
        rules = structure.make_rules(self._variables, self._recipe)
        spouses = {pair for child in range(len(arcs)) for pair in permutations(parents_of(arcs, child), 2)}
        pairs = set(spouses)
        if self._target is not None:
            pairs |= {(column, self._target) for column in self._columns if column != self._target}
        pairs |= {(first, second) for first, second in also}
        arcs = arcs.copy()
        for column, other in sorted(pair for pair in pairs if pair[0] in self._columns):
            edges = _possible_edges(arcs, rules, column, [other])
            choices = {edge: self._edge_alone(arcs, column, edge) for edge in edges}
            best = max(choices, key=lambda edge: round(choices[edge].score, 6), default=None)
            price = 0.0 if (column, other) in spouses else _PRICE_OF_SEARCH
            if best is not None and choices[best].score > price and len(choices[best].cuts):
                arcs[best] = True
                self._cutter.cut(column, np.union1d(self._cutter.cuts[column], choices[best].cuts))
        return arcs

    def _edge_alone(self, arcs: Bools, column: int, edge: Edge) -> Choice:
        """The best cuts for a new edge's own family, and what the edge gains there.

        Its first parameter has BIC's price. The others have half of it, as rows lean on the table with fewer parents.
        """
        lenient = self._cutter.with_penalty(self._cutter.penalty / 2)
        parent, child = edge
        old = Family(child, parents_of(arcs, child))
        new = lenient.best(column, [Family(child, (*old.parents, parent))])
        before = lenient.best(column, [old]).score if child == column else lenient.score(old)
        return Choice(new.cuts, new.score - before - lenient.penalty)


def _possible_edges(arcs: Bools, rules: Rules, variable: int, others: list[int]) -> Iterator[Edge]:
    """The new edges between a variable and some others that break no rule and close no cycle."""
    apart = [other for other in others if not arcs[other, variable] and not arcs[variable, other]]
    if not apart:
        return
    graph = DAG(structure.all_parents(arcs), range(len(arcs)))
    above = graph.ancestors([variable])
    below = graph.descendants([variable])
    has_room = arcs.sum(axis=0) < rules.max_parents
    for other in apart:
        if rules.allowed[other, variable] and has_room[variable] and other not in below:
            yield other, variable
        if rules.allowed[variable, other] and has_room[other] and other not in above:
            yield variable, other


def _first_of_each_rank(numbers: Numbers) -> Ints:
    """Which of a column's distinct values open a rank. Of very many, neighbours share one."""
    count = len(numbers.values)
    return np.arange(min(count, _RANKS)) * count // min(count, _RANKS)


def _ranks(firsts: Floats) -> Bins:
    """Bins that each hold one rank."""
    return Bins(tuple(firsts[1:].tolist()), tuple(firsts.tolist()))
