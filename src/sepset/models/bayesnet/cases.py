"""Queries on a table of cases, in which each row is its own evidence."""

from collections.abc import Sequence

import numpy as np

from sepset.core.arrays import Array, Floats, Ints, log_of
from sepset.core.errors import TooLarge
from sepset.engines.factors import rows
from sepset.engines.factors.plan import Plan
from sepset.engines.factors.rows import FAINT, propagate_rows
from sepset.models.factored.evidence import Evidence
from sepset.models.factored.junction import Junction, Question


def row_evidence(row: Array) -> Evidence:
    return Evidence({v: state for v, state in enumerate(row.tolist()) if state >= 0}, {}, {})


def shared_plan(junction: Junction, question: Question, count: int, max_memory: float) -> Plan | None:
    """One plan for all rows, with nothing observed; None if that tree is too large to run in lanes."""
    try:
        plan = junction.plan(question, Evidence({}, {}, {}), max_memory, max(count / 8, 2))[0]
    except TooLarge:
        return None
    return plan if rows.fits(plan) else None


def log_joints(junction: Junction, codes: Array, kept: Sequence[int], max_memory: float) -> Floats:
    """log P(the states of `kept`, the row) for (rows, V) codes that leave `kept` blank: (rows, states)."""
    seen: Ints = np.flatnonzero((codes >= 0).any(axis=0))
    plan = shared_plan(junction, Question(seen.tolist(), kept=kept), len(codes), max_memory)
    logs = np.full((len(codes), junction.graph.scopes.cards[list(kept)].prod()), -np.inf)
    if plan is not None:
        logs = log_of(propagate_rows(junction.graph, plan, codes).roots)
    (again,) = np.nonzero(logs.max(axis=1) < np.log(FAINT))
    distinct, which = np.unique(codes[again], axis=0, return_inverse=True)
    redone = np.empty((len(distinct), logs.shape[1]))
    for index in np.lexsort((distinct >= 0).T):  # Rows with the same blanks share a plan.
        run = junction.run(Question(kept=kept), row_evidence(distinct[index]), max_memory)
        redone[index] = run.log_table() + run.log_z
    logs[again] = redone[which.reshape(-1)]
    return logs
