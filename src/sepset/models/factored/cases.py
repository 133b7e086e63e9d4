"""Queries on a table of cases, in which each row is its own evidence and a blank is unobserved."""

from collections.abc import Sequence

import numpy as np

from sepset.core import names
from sepset.core.arrays import Array, Floats, log_of
from sepset.core.checks import MAX_MEMORY
from sepset.core.errors import ImpossibleRow, TooLarge
from sepset.core.frames import TableLike
from sepset.core.names import Name
from sepset.engines.factors import rows
from sepset.engines.factors.plan import Plan
from sepset.models.factored.evidence import NO_EVIDENCE, Evidence
from sepset.models.factored.junction import JunctionTrees, Question
from sepset.models.factored.model import FactorModel


class CaseQueries(FactorModel):
    """A model that also answers for each row of a table.

    A column that names no variable is ignored. `unknown` says what a value that is no state of its variable counts
    as: an "error", or "missing".
    """

    _rows_run_in_lanes = False  # whether rows may go through the vector lanes, which take only tables of probabilities

    def log_likelihoods(self, table: TableLike, *, unknown: str = "error", max_memory: float = MAX_MEMORY) -> Floats:
        """Return log P(row) for each row, which is -inf where the row is impossible."""
        codes = self.variables.encode(table, names.skips_unknown(unknown))
        log_weights = self.log_joints(codes, (), max_memory)[:, 0]
        return log_weights - self._log_normaliser(max_memory)

    def log_likelihood(self, table: TableLike, *, unknown: str = "error", max_memory: float = MAX_MEMORY) -> float:
        """Return the sum of `log_likelihoods`. A column that weighed the rows in the fit weighs them here."""
        return self.total_log_likelihood(self.log_likelihoods(table, unknown=unknown, max_memory=max_memory), table)

    def predict_proba(
        self, table: TableLike, variable: Name, *, unknown: str = "error", max_memory: float = MAX_MEMORY
    ) -> Floats:
        """Return P(variable | the rest of the row): (rows, states). The variable's own column is not used."""
        target = self.variables.position(variable)
        codes = self.variables.encode(table, names.skips_unknown(unknown), [target])
        logs = self.log_joints(codes, [target], max_memory)
        largest = logs.max(axis=1)
        self.require_possible(largest, codes, max_memory)
        weights = np.exp(logs - largest[:, None])
        return np.asarray(weights / weights.sum(axis=1, keepdims=True))

    def predict(
        self, table: TableLike, variable: Name, *, unknown: str = "error", max_memory: float = MAX_MEMORY
    ) -> Array:
        """Return the likeliest state of `variable` in each row."""
        best = self.predict_proba(table, variable, unknown=unknown, max_memory=max_memory).argmax(axis=1)
        return names.decode(best, self.variables[variable])

    def log_joints(
        self, codes: Array, kept: Sequence[int], max_memory: float, junction: JunctionTrees | None = None
    ) -> Floats:
        """Return the log weight of each row together with each joint state of the `kept` variables.

        `codes` is (rows, V), with -1 for a blank, and leaves the kept variables blank. A `junction` puts other tables
        in place of the model's own.
        """
        if junction is None:
            junction = self.junction
        plan = _lane_plan(junction, codes, kept, max_memory) if self._rows_run_in_lanes else None
        if plan is None:
            joint_states = junction.graph.scopes.cardinalities[list(kept)].prod()
            logs = np.full((len(codes), joint_states), -np.inf)
        else:
            logs = log_of(rows.propagate_rows(junction.graph, plan, codes).roots)
        unanswered = np.flatnonzero(logs.max(axis=1) < np.log(rows.MIN_PROBABILITY))
        if len(unanswered):
            logs[unanswered] = _log_joints_one_by_one(junction, codes[unanswered], kept, max_memory)
        return logs

    def total_log_likelihood(self, logs: Floats, table: TableLike) -> float:
        """Return the weighted sum of the `logs` of a table's rows. A row of weight 0 may be impossible."""
        weights = self._row_weights(table)
        return float((np.where(weights > 0, logs, 0) * weights).sum())

    def require_possible(self, logs: Floats, codes: Array, max_memory: float) -> None:
        """Raise `ImpossibleRow`, with the findings that conflict, for the first row whose entry of `logs` is -inf."""
        if (logs == -np.inf).any():
            row = int(logs.argmin())
            raise ImpossibleRow(row, str(self._impossible(Evidence.from_row(codes[row]), max_memory)))

    def _row_weights(self, table: TableLike) -> Floats | float:
        """Return how many cases each row of a table stands for."""
        return 1.0


def _lane_plan(junction: JunctionTrees, codes: Array, kept: Sequence[int], max_memory: float) -> Plan | None:
    """Return one plan for all the rows, with nothing observed; None if its tree is too large to run in lanes."""
    ever_observed = np.flatnonzero((codes >= 0).any(axis=0)).tolist()
    uses = max(rows.plan_uses(len(codes)), 2)  # Over 1 keeps it apart, in the cache, from a plan for a single query.
    try:
        plan, _ = junction.plan(Question(ever_observed, kept=kept), NO_EVIDENCE, max_memory, uses)
    except TooLarge:
        return None
    return plan if rows.fits_in_lanes(plan) else None


def _log_joints_one_by_one(junction: JunctionTrees, codes: Array, kept: Sequence[int], max_memory: float) -> Floats:
    """Do the work of `log_joints` by a query for each distinct row."""
    distinct, distinct_of_row = np.unique(codes, axis=0, return_inverse=True)
    logs = np.empty((len(distinct), junction.graph.scopes.cardinalities[list(kept)].prod()))
    for index in np.lexsort((distinct >= 0).T):  # Rows with the same blanks come together, and share a plan.
        propagation = junction.run(Question(kept=kept), Evidence.from_row(distinct[index]), max_memory)
        logs[index] = propagation.log_table() + propagation.log_z
    return logs[distinct_of_row.reshape(-1)]
