"""Judging single edges at numeric columns, where the score of the whole graph misleads.

It misleads both ways. BIC charges an edge for every bin that a column has for other reasons, and so drops some real
edges. And cuts that were chosen to suit these very rows flatter an edge, so that noise can get one. Here an edge is
judged alone, at the cuts that are best for its own family.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import permutations
from typing import TypeAlias

import numpy as np

from sepset.core.arrays import Bools
from sepset.engines.structure.cuts import Cutter, Family, ScoredCuts, family_of
from sepset.engines.structure.rules import GraphRules, all_parents, edges_of
from sepset.models.bayesnet.dag import DAG

PRICE_OF_SEARCH = 2.0  # in log-likelihood: an edge that picks its own cuts would gain about this much by chance
DECIMALS = 6  # Scores are compared at this precision, so that ties fall the same way whatever the rounding.

Arc: TypeAlias = tuple[int, int]  # the positions of a parent and its child


@dataclass(frozen=True)
class EdgeJudge:
    """Judges edges on the rows of `cutter`, in which the cuts of `columns` are open to choice."""

    cutter: Cutter
    columns: Sequence[int]
    rules: GraphRules
    target: int | None

    def weak_edges(self, arcs: Bools) -> Bools:
        """The edges that chosen cuts could have let in by chance.

        To be firm, an edge must gain the log of the number of rows beyond its price. That is the cost of saying which
        row a cut follows, and noise gains it in a few tables of ten thousand.
        """
        cutter = self.cutter
        margin = 2 * cutter.penalty
        weak = np.zeros_like(arcs)
        for parent, child in edges_of(arcs & ~self.rules.required):
            numeric_ends = [end for end in (parent, child) if end in self.columns]
            if not numeric_ends:
                continue
            without = arcs.copy()
            without[parent, child] = False
            # Most edges could pay that for each of their present cuts, and need no search.
            gain = cutter.score(family_of(arcs, child)) - cutter.score(family_of(without, child))
            if gain > margin * sum(len(cutter.cuts[end]) for end in numeric_ends):
                continue
            gains_alone = (self._gain_alone(without, end, (parent, child)).score for end in numeric_ends)
            weak[parent, child] = all(gain <= margin for gain in gains_alone)
        return weak

    def with_doubtful_edges(self, arcs: Bools, more_pairs: Collection[Arc] = ()) -> Bools:
        """The graph with each edge added that pays at cuts of its own. Those cuts join the column's.

        A missing edge does harm in two places, and only those and `more_pairs` are tried. Two parents of one child
        with no edge between them are declared independent, which also turns their arrows into causes. And a column
        with no edge to the target may be left out of its prediction.
        """
        spouses = {pair for parents in all_parents(arcs) for pair in permutations(parents, 2)}
        pairs = spouses.union(more_pairs)
        if self.target is not None:
            pairs.update((column, self.target) for column in self.columns if column != self.target)

        arcs = arcs.copy()
        for column, other in sorted(pairs):
            if column not in self.columns:
                continue
            edges = possible_edges(arcs, self.rules, column, [other])
            gains = {edge: self._gain_alone(arcs, column, edge) for edge in edges}
            if not gains:
                continue
            best = max(gains, key=lambda edge: round(gains[edge].score, DECIMALS))
            # A false edge between two parents only withholds a claim. Any other must beat what noise would gain.
            price = 0.0 if (column, other) in spouses else PRICE_OF_SEARCH
            if gains[best].score > price and len(gains[best].cuts):
                arcs[best] = True
                self.cutter.cut(column, np.union1d(self.cutter.cuts[column], gains[best].cuts))
        return arcs

    def amend_resample(self, firm: Bools, weak: Bools, arcs: Bools, rng: np.random.Generator) -> Bools:
        """A bootstrap resample's graph, with its doubtful edges settled. `firm` and `weak` are the fit's own edges.

        The resample was searched at cuts that were chosen on all the rows. So its word is not taken on an edge that
        may owe its place to them: one that is weak, or that joins a column to the target and is not firm. Each of
        those is judged afresh on a subsample, at the subsample's own cuts.
        """
        suspect = weak.copy()
        if self.target is not None:
            suspect[self.columns, self.target] = True
        suspect = (suspect | suspect.T) & ~(firm | firm.T)
        kept = arcs & (~suspect | self.rules.required)
        judge = replace(self, cutter=self.cutter.subsampled(rng))
        return judge.with_doubtful_edges(kept, edges_of(suspect))

    def _gain_alone(self, arcs: Bools, column: int, edge: Arc) -> ScoredCuts:
        """The best cuts of `column` for a new edge's own family, and what the edge gains there.

        Its first parameter has BIC's price. The others have half of it, as rows lean on the table with fewer parents.
        """
        lenient = self.cutter.with_penalty(self.cutter.penalty / 2)
        parent, child = edge
        old = family_of(arcs, child)
        with_edge = lenient.best(column, [Family(child, (*old.parents, parent))])
        without_edge = lenient.best(column, [old]).score if child == column else lenient.score(old)
        return ScoredCuts(with_edge.cuts, with_edge.score - without_edge - lenient.penalty)


def possible_edges(arcs: Bools, rules: GraphRules, variable: int, others: Sequence[int]) -> Iterator[Arc]:
    """The new edges between a variable and some others that break no rule and close no cycle."""
    apart = [other for other in others if not arcs[other, variable] and not arcs[variable, other]]
    if not apart:
        return
    graph = DAG(all_parents(arcs), range(len(arcs)))
    ancestors = graph.ancestors([variable])
    descendants = graph.descendants([variable])
    takes_a_parent = arcs.sum(axis=0) < rules.max_parents
    for other in apart:
        if rules.allowed[other, variable] and takes_a_parent[variable] and other not in descendants:
            yield other, variable
        if rules.allowed[variable, other] and takes_a_parent[other] and other not in ancestors:
            yield variable, other
