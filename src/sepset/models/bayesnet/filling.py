"""Filling a table's blanks, each with its own likeliest state given the rest of its row."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from sepset.core import names
from sepset.core.arrays import Array, Bools, Floats
from sepset.core.errors import ImpossibleRow
from sepset.core.names import Name
from sepset.engines.factors.batch import RowBatch

if TYPE_CHECKING:
    from sepset.models.bayesnet.model import BayesNet


class Filling(NamedTuple):
    """For one variable, with an entry for every row."""

    variable: Name
    blank: Bools
    values: Array  # a state; or for a column cut into bins, the bin's median
    probabilities: Floats  # 1 where the cell was given


def fillings(net: "BayesNet", codes: Array, max_memory: float) -> Iterator[Filling]:
    """For each variable that has a blank in (rows, V) `codes`."""
    variables, first = net.variables, net.variables.first_state
    wanted, rows = np.flatnonzero((codes < 0).any(axis=0)).tolist(), np.flatnonzero((codes < 0).any(axis=1))
    states, chances = codes[:, wanted], np.ones((len(codes), len(wanted)))
    for at in range(0, len(rows), step := 10_000_000 // int(first[-1]) + 1):
        part = rows[at : at + step]
        found = RowBatch(net.factor_graph.scopes, codes[part], max_memory).run(net.factor_graph.tables, marginals=True)
        try:
            net.require_possible(found.logs, codes[part], max_memory)
        except ImpossibleRow as error:
            raise ImpossibleRow(int(part[error.step]), error.cause) from None
        for d, v in enumerate(wanted):
            laws = found.marginals[blank := codes[part, v] < 0, first[v] : first[v + 1]]
            states[part[blank], d] = laws.argmax(axis=1)
            chances[part[blank], d] = laws.max(axis=1) / laws.sum(axis=1) if laws.shape[1] > 1 else 1
    for d, v in enumerate(wanted):
        bins, chosen = variables.bins.get(name := variables.names[v]), states[:, d].astype(np.int64)
        values = names.decode(chosen, variables.states[v]) if bins is None else np.array(bins.medians)[chosen]
        yield Filling(name, codes[:, v] < 0, values, chances[:, d])
