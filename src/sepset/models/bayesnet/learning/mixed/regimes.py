"""The E-step on rows among which some are experiments: one `Completer` for each choice of variables that were set.

Each works on the network with the arrows into those variables cut. A category that was set has a factor of 1. A number
has a standard normal in place of its regression, whose density at the known value is then taken off again.
"""

import math
from typing import NamedTuple

import numpy as np

from sepset.core.arrays import Bools, Ints
from sepset.core.shards import add_all
from sepset.engines.factors.graph import Scopes
from sepset.engines.mixed.network import LinearNode
from sepset.engines.structure.experiments import regimes
from sepset.models.bayesnet.learning.cases import cells_of, without_tables
from sepset.models.bayesnet.learning.mixed.completing import Approximations, Completer, Expectations, Network
from sepset.models.bayesnet.learning.mixed.newton import Rows
from sepset.models.bayesnet.learning.mixed.table import MixedCases

_STANDARD_NORMAL = LinearNode((), (), (), (), np.zeros(1), np.zeros((1, 0)), (), np.ones(1))


class _Regime(NamedTuple):
    """The rows in which the same variables were set."""

    is_set: Bools  # (V,)
    rows: Ints
    completer: Completer
    log_density: float  # that the standard normals give to the set numbers


class ShardCompleter:
    """A `Completer` for a shard that may have experiments."""

    def __init__(self, cases: MixedCases, scopes: Scopes, start: Network, sample_size: int) -> None:
        self._scopes = scopes
        self._has_experiments = cases.is_set is not None and bool(len(cases.weights))
        if cases.is_set is None or not self._has_experiments:
            completer = Completer(cases, scopes, start, sample_size)
            self._regimes = [_Regime(np.zeros(0, bool), np.zeros(0, np.int64), completer, 0.0)]
            return
        numbers = [child for child, node in start.regressions.items() if isinstance(node, LinearNode)]
        self._is_number = np.isin(np.arange(cases.codes.shape[1]), numbers)
        self._regimes = []
        for is_set, rows in regimes(cases.is_set):
            part = cases.take(rows)._replace(is_set=None)
            values = part.numbers[:, [child for child in numbers if is_set[child]]]
            log_density = -float(part.weights @ (values**2 + math.log(2 * math.pi)).sum(axis=1)) / 2
            completer = Completer(part, scopes, self._cut(start, is_set), sample_size)
            self._regimes.append(_Regime(is_set, rows, completer, log_density))

    def approximations(self) -> Approximations:
        """As for a `Completer`."""
        return add_all(*(regime.completer.approximations() for regime in self._regimes))

    def sampling_error(self, network: Network) -> float:
        """As for a `Completer`."""
        return sum(regime.completer.sampling_error(self._cut(network, regime.is_set)) for regime in self._regimes)

    def expectations(self, network: Network) -> Expectations:
        """As for a `Completer`. A variable that was set adds nothing to the likelihood, or to its own counts."""
        if not self._has_experiments:
            return self._regimes[0].completer.expectations(network)
        log_likelihood = 0.0
        counts = np.zeros(len(network.tables.values))
        parts = []
        for regime in self._regimes:
            found = regime.completer.expectations(self._cut(network, regime.is_set))
            log_likelihood += found.log_likelihood - regime.log_density
            counts += np.where(cells_of(self._scopes, regime.is_set), 0.0, found.counts)
            values, weights, _ = found.rows
            parts.append((values, weights, np.broadcast_to(regime.is_set, values.shape)))
        rows = Rows(*map(np.concatenate, zip(*parts, strict=True)))
        # A category whose only regression was cut is still blank. Any state will do, as the row has no weight there.
        np.maximum(rows.values, 0.0, out=rows.values, where=~self._is_number)
        return Expectations(log_likelihood, counts, rows)

    def draws(self, network: Network, count: int, rng: np.random.Generator) -> tuple[MixedCases, Ints]:
        """As for a `Completer`."""
        if not self._has_experiments:
            return self._regimes[0].completer.draws(network, count, rng)
        parts = []
        sources = []
        for regime in self._regimes:
            drawn, of_regime = regime.completer.draws(self._cut(network, regime.is_set), count, rng)
            parts.append(drawn._replace(is_set=np.broadcast_to(regime.is_set, drawn.codes.shape)))
            sources.append(regime.rows[of_regime])
        return MixedCases.joined(parts), np.concatenate(sources)

    def _cut(self, network: Network, is_set: Bools) -> Network:
        if not is_set.any():
            return network
        regressions = {
            child: node for child, node in network.regressions.items() if self._is_number[child] or not is_set[child]
        }
        regressions.update(dict.fromkeys(np.flatnonzero(is_set & self._is_number).tolist(), _STANDARD_NORMAL))
        return Network(regressions, without_tables(self._scopes, network.tables, is_set))
