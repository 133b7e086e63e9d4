"""How well a field's tables explain rows of states, and the slope of that in each log entry."""

import numpy as np

from sepset.core import names
from sepset.core.arrays import Floats, Ints
from sepset.core.errors import TooLarge
from sepset.core.threads import parallel_map
from sepset.engines.approximate.local import localise
from sepset.engines.approximate.pseudo import pseudo_loss
from sepset.engines.factors.graph import FactorGraph, FactorTables, Scopes, make_tables
from sepset.models.factored.evidence import Evidence
from sepset.models.factored.junction import Junction, Question

_CELLS = 3e7  # in all the junction trees of one evaluation; past it, the default is pseudo-likelihood
_NOTHING = Evidence({}, {}, {})


class Likelihood:
    """-log P(rows), with blanks summed over; or its pseudo-likelihood. `method` None picks by the cost."""

    def __init__(
        self, scopes: Scopes, size: int, rows: Ints, weights: Floats, method: str | None, max_memory: float
    ) -> None:
        self._scopes, self._rows, self._weights, self._max_memory = scopes, rows, weights, max_memory
        everything = np.ones(len(scopes.offsets), bool), np.ones(len(scopes.cardinalities), bool)
        blank = FactorGraph(scopes, FactorTables(*np.zeros((2, size)), *np.zeros((2, len(scopes.offsets)))))
        self.junction, self._local, whole = (
            Junction(blank, lambda *_: everything),
            localise(blank)[0],
            rows.min(axis=1) >= 0,
        )
        self._partial = [
            (Evidence({v: state for v, state in enumerate(row) if state >= 0}, {}, {}), weight)
            for row, weight in zip(rows[~whole].tolist(), weights[~whole].tolist(), strict=True)
        ]
        self.method = self._affordable() if method is None else names.choose(method, ("likelihood", "pseudo"), "method")
        self.counts = np.zeros(size)  # of each entry, in the rows with no blank
        for at in range(0, len(rows), step := 4_000_000 // (len(scopes.variables) + 1) + 1):
            chosen = at + np.flatnonzero(whole[at : at + step])
            self.counts += np.bincount(
                blank.places(rows[chosen]).reshape(-1), np.repeat(weights[chosen], len(scopes.offsets)), size
            )
        self.terms = 0  # of the pseudo-likelihood

    def _affordable(self) -> str:
        try:
            cells = self.junction.plan(Question(None), _NOTHING, self._max_memory)[0].cells.sum()
        except TooLarge:
            return "pseudo"
        return (
            "likelihood" if cells * (1 + len(self._partial) / 4) <= max(_CELLS, 8 * len(self._local.logs)) else "pseudo"
        )

    def __call__(self, logs: Floats, slopes: Floats) -> float:
        """Write the slopes, and return the loss."""
        slopes[:] = 0
        if self.method == "pseudo":
            return self._pseudo(logs, slopes)
        self.junction.graph = FactorGraph(self._scopes, make_tables(self._scopes, logs))
        loss, own = -float(np.sum(self.counts * logs)), np.empty(len(logs))
        for evidence, weight in [(_NOTHING, -self._weights.sum()), *self._partial]:
            run, own[:] = self.junction.run(Question(None), evidence, self._max_memory), 0
            run.marginals(own)
            loss, slopes[:] = loss - weight * run.log_z, slopes - weight * own
        slopes -= self.counts
        return float(loss)

    def _pseudo(self, logs: Floats, slopes: Floats) -> float:
        local, step = self._local._replace(logs=logs), -(-len(self._rows) // 8)

        def part(at: int) -> tuple[float, int, Floats]:
            own = np.zeros(len(logs))
            return *pseudo_loss(local, self._rows[at : at + step], self._weights[at : at + step], own), own

        parts = parallel_map(part, range(0, len(self._rows), step))
        for _, _, own in parts:
            slopes += own
        self.terms = sum(terms for _, terms, _ in parts)
        return float(sum(loss for loss, _, _ in parts))
