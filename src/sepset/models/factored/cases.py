"""Queries on a table of cases, in which each row is its own evidence."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from sepset.core import names
from sepset.core.arrays import Array, Floats, log_of
from sepset.core.checks import MAX_MEMORY
from sepset.core.errors import ImpossibleRow, TooLarge
from sepset.core.names import Name
from sepset.engines.factors import rows
from sepset.engines.factors.plan import Plan
from sepset.engines.factors.rows import FAINT, propagate_rows
from sepset.models.factored.evidence import Evidence
from sepset.models.factored.junction import Junction, Question
from sepset.models.factored.model import FactorModel


def row_evidence(row: Array) -> Evidence:
    return Evidence({v: state for v, state in enumerate(row.tolist()) if state >= 0}, {}, {})


def shared_plan(junction: Junction, question: Question, count: int, max_memory: float) -> Plan | None:
    """One plan for all rows, with nothing observed; None if that tree is too large to run in lanes."""
    try:
        plan = junction.plan(question, Evidence({}, {}, {}), max_memory, max(count / 8, 2))[0]
    except TooLarge:
        return None
    return plan if rows.fits(plan) else None


class CaseQueries(FactorModel):
    _in_lanes = False  # The vector lanes have no scaling, so they take only tables of probabilities.

    def log_joints(
        self, codes: Array, kept: Sequence[int], max_memory: float, junction: Junction | None = None
    ) -> Floats:
        """The log weight of each row with each state of `kept`, for (rows, V) codes that leave those blank.

        `junction` puts other tables in place of the model's own.
        """
        junction = junction or self.junction
        question = Question(np.flatnonzero((codes >= 0).any(axis=0)).tolist(), kept=kept)
        plan = shared_plan(junction, question, len(codes), max_memory) if self._in_lanes else None
        logs = np.full((len(codes), junction.graph.scopes.cardinalities[list(kept)].prod()), -np.inf)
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

    def log_likelihoods(self, table: Any, *, unknown: str = "error", max_memory: float = MAX_MEMORY) -> Floats:
        """log P of each row; -inf where it is impossible."""
        logs = self.log_joints(self.variables.encode(table, names.skips_unknown(unknown)), (), max_memory)[:, 0]
        return logs - self._log_normaliser(max_memory)

    def log_likelihood(self, table: Any, *, unknown: str = "error", max_memory: float = MAX_MEMORY) -> float:
        """`log_likelihoods`, summed. A column that weighed the rows in the fit weighs them here."""
        return self.total_log_likelihood(self.log_likelihoods(table, unknown=unknown, max_memory=max_memory), table)

    def _row_weights(self, table: Any) -> Floats | float:
        return 1.0

    def total_log_likelihood(self, logs: Floats, table: Any) -> float:
        weights = self._row_weights(table)
        return float((np.where(weights > 0, logs, 0) * weights).sum())

    def predict_proba(
        self, table: Any, variable: Name, *, unknown: str = "error", max_memory: float = MAX_MEMORY
    ) -> Floats:
        """P(variable | the rest of the row): (rows, states). The variable's own column is not used."""
        target = self.variables.position(variable)
        codes = self.variables.encode(table, names.skips_unknown(unknown), [target])
        logs = self.log_joints(codes, [target], max_memory)
        self.require_possible(largest := logs.max(axis=1), codes, max_memory)
        weights = np.exp(logs - largest[:, None])
        return np.asarray(weights / weights.sum(axis=1, keepdims=True))

    def predict(self, table: Any, variable: Name, *, unknown: str = "error", max_memory: float = MAX_MEMORY) -> Array:
        """The likeliest state of `variable` in each row."""
        best = self.predict_proba(table, variable, unknown=unknown, max_memory=max_memory).argmax(axis=1)
        return names.decode(best, self.variables[variable])

    def require_possible(self, logs: Floats, codes: Array, max_memory: float) -> None:
        if (logs == -np.inf).any():
            row = int(logs.argmin())
            raise ImpossibleRow(row, str(self._impossible(row_evidence(codes[row]), max_memory)))
