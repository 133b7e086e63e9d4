"""What learning hands back to `BayesNet`: the CPTs, and a report that says what the data did not show."""

from collections.abc import Container, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from sepset.core.arrays import Floats, frozen
from sepset.core.names import Name, counted, listed
from sepset.core.report import FitReport
from sepset.core.sequences.weights import whole_if_possible
from sepset.models.bayesnet.cpt import CPT, LEAST_EXPECTED_CASES
from sepset.models.bayesnet.learning.layout import TableLayout
from sepset.models.bayesnet.learning.priors import TablePrior
from sepset.models.bayesnet.learning.recipe import Learned
from sepset.models.bayesnet.learning.tables import LearnedTables
from sepset.models.bayesnet.regressions import Node
from sepset.models.bayesnet.typed.heading import Heading
from sepset.models.bayesnet.typed.tables import labels_of_row

_VARIABLES_NAMED = 8  # the most whose unseen rows a report spells out
_ROWS_NAMED = 3  # for each of them
_NEVER_SEEN = "parent combinations were never seen"


class NetworkFit(NamedTuple):
    """All that a learned network is built from."""

    cpts: Sequence[Node]
    learned: Learned | None
    report: FitReport

    def counted_report(self, frozen_names: Container[Name] = ()) -> FitReport:
        """The report, with the number of parameters in the nodes that were learned."""
        free = sum(node.free_parameters for node in self.cpts if node.name not in frozen_names)
        return replace(self.report, parameters=free)


def learned_cpts(
    layout: TableLayout, tables: LearnedTables, prior: TablePrior, imagined: Floats, observed_counts: Floats
) -> list[CPT]:
    """Each variable's CPT, with the real and imagined cases behind it, so that an update can add to them."""
    variables = layout.variables
    all_counts = tables.counts + prior.earlier_counts
    all_observed = observed_counts + prior.earlier_observed
    probabilities = layout.split(frozen(tables.probabilities.copy()))
    counts = layout.split(frozen(all_counts))
    experience = layout.split_rows(frozen(layout.row_sums(all_counts + imagined)))
    # Where a family had no blank, the two kinds of count differ only by rounding, and one is enough.
    differs = np.abs(all_observed - all_counts) > 1e-9 * all_counts
    keeps_observed = (np.logical_or.reduceat(differs, layout.scopes.offsets) & prior.backs_off).tolist()
    observed = layout.split(frozen(all_observed)) if any(keeps_observed) else []

    cpts = []
    for v, name in enumerate(variables.names):
        cpt = CPT.of_checked(
            name,
            tuple(variables.states[v]),
            probabilities[v],
            tuple(variables.names[parent] for parent in layout.parents[v]),
            label=variables.labels.get(name),
            bins=variables.bins.get(name),
            experience=experience[v],
            counts=counts[v],
            observed_counts=observed[v] if keeps_observed[v] else None,
            backs_off=bool(prior.backs_off[v]),
        )
        cpts.append(cpt)
    return cpts


def fit_report(tables: LearnedTables, rows: float, notes: Sequence[str]) -> FitReport:
    """The report of a fit to so many rows, each counted as often as its weight."""
    return FitReport(
        log_likelihood=tables.log_likelihood,
        objective=tables.history[-1],
        history=tables.history,
        iterations=len(tables.history) - 1,
        converged=tables.converged,
        reason=tables.reason,
        steps=whole_if_possible(rows),
        notes=tuple(notes),
    )


def notes_on_blanks(cells: float, rows: float) -> list[str]:
    """That so many cells were blank, in so many rows; nothing if none was."""
    if not cells:
        return []
    blanks = f"{counted(round(cells), 'blank cell')} in {counted(round(rows), 'row')}"
    return [f"{blanks} were summed over; every row counts"]


def notes_on_unseen_rows(layout: TableLayout, observed_counts: Floats, expected_counts: Floats) -> list[str]:
    """The parent combinations that no row shows, and that the blanks do not stand in for."""
    are_unseen = (layout.row_sums(observed_counts) == 0) & (layout.row_sums(expected_counts) < LEAST_EXPECTED_CASES)
    unseen_rows = are_unseen.nonzero()[0]
    if not len(unseen_rows):
        return []
    bounds = pairwise(unseen_rows.searchsorted(layout.first_row).tolist())
    notes: list[str] = []
    others = []
    for v, (name, (start, stop)) in enumerate(zip(layout.variables.names, bounds, strict=True)):
        if not layout.parents[v] or start == stop:
            continue
        if len(notes) >= _VARIABLES_NAMED:
            others.append(name)
            continue
        unseen = unseen_rows[start:stop] - layout.first_row[v]
        parts = [_describe_row(layout, v, row) for row in unseen[:_ROWS_NAMED].tolist()]
        if len(unseen) > _ROWS_NAMED:
            parts.append(f"and {len(unseen) - _ROWS_NAMED:,} more")
        notes.append(f"for {name!r}, these {_NEVER_SEEN}: {'; '.join(parts)}")
    if others:
        notes.append(f"some {_NEVER_SEEN} for {listed(others)} too")
    return notes


def is_on_unseen_rows(note: str) -> bool:
    """Whether a note is one of those."""
    return _NEVER_SEEN in note


def _describe_row(layout: TableLayout, child: int, row: int) -> str:
    """Such as "rain=yes, sprinkler=on"."""
    variables = layout.variables
    parents = layout.parents[child]
    heading = Heading(variables.names[child], [variables.names[parent] for parent in parents])
    return heading.condition(labels_of_row([variables.states[parent] for parent in parents], row))
