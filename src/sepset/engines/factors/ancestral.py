"""Drawing from a Bayesian network, parents first. Factor v is the table of variable v, which is its last axis."""

import numpy as np

from sepset.core.arrays import Floats, Ints
from sepset.core.jit import allocating_kernel
from sepset.engines.factors.graph import FactorGraph, FactorTables, Scopes
from sepset.engines.weights import pick


@allocating_kernel
def _draw(
    scopes: Scopes, tables: FactorTables, order: Ints, fixed: Ints, uniforms: Floats, out: Ints, log_weights: Floats
) -> None:
    weights = np.empty(max(scopes.cardinalities))
    for step in range(len(order)):
        variable, cardinality = order[step], scopes.cardinalities[order[step]]
        for row in range(len(out)):
            place = scopes.offsets[variable]
            for i in range(scopes.first[variable], scopes.first[variable + 1] - 1):
                place += scopes.strides[i] * out[row, scopes.variables[i]]
            if fixed[variable] >= 0:
                log_weights[row] += tables.logs[place + fixed[variable]]
            else:
                for x in range(cardinality):
                    weights[x] = tables.values[place + x]
                out[row, variable] = pick(weights[:cardinality], False, uniforms[row, step])


def draw(graph: FactorGraph, order: Ints, fixed: Ints, count: int, rng: np.random.Generator) -> tuple[Ints, Floats]:
    """(count, V) states, with those of `fixed` held where it is not -1, and each row's log P(held | parents).

    A variable left out of `order` is not drawn, and adds no weight: it has been intervened on, or does not matter.
    """
    drawn, log_weights = np.tile(np.maximum(fixed, 0), (count, 1)), np.zeros(count)
    for start in range(0, count, step := 30_000 // len(fixed) + 1):
        rows = slice(start, start + step)
        _draw(*graph, order, fixed, rng.random((len(drawn[rows]), len(order))), drawn[rows], log_weights[rows])
    return drawn, log_weights
