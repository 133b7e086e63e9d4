"""The weight of rows that have no blank. Nothing is summed over, so this needs no tree, and it is exact in logs."""

import numpy as np

from sepset.core.arrays import Array, Bools, Floats
from sepset.core.jit import kernel
from sepset.core.jit.interpreting import interpretable
from sepset.engines.factors.graph import FactorGraph, Scopes

NO_TARGET = -1


def weigh_complete_rows(graph: FactorGraph, codes: Array, target: int) -> tuple[Floats, Bools]:
    """Return the log weight of each row with each state of the `target`, and which rows were complete but for that.

    `codes` is (rows, V) int16 with -1 for a blank, and leaves the target blank. With NO_TARGET there is one log a row.
    The logs of the other rows mean nothing. Cost: O(rows x the variables of all factors).
    """
    scopes, tables = graph
    logs = np.empty((len(codes), 1 if target == NO_TARGET else scopes.cardinalities[target]))
    is_complete = np.empty(len(codes), bool)
    _weigh(scopes, tables.logs, tables.shifts, codes, target, logs, is_complete)
    return logs, is_complete


@interpretable(lambda scopes, entries, shifts, codes, *_: 2 * len(codes) * len(scopes.variables))
@kernel
def _weigh(
    scopes: Scopes, entries: Floats, shifts: Floats, codes: Array, target: int, logs: Floats, is_complete: Bools
) -> None:
    for row in range(len(codes)):
        states = codes[row]
        blanks = 0
        for variable in range(len(states)):
            blanks += states[variable] < 0
        is_complete[row] = blanks == (target != NO_TARGET)
        if not is_complete[row]:
            continue

        by_state = logs[row]
        for state in range(len(by_state)):
            by_state[state] = 0.0
        without_target = 0.0
        for factor in range(len(shifts)):
            place = scopes.offsets[factor]
            target_stride = 0
            for i in range(np.uint64(scopes.first[factor]), np.uint64(scopes.first[factor + 1])):
                if scopes.variables[i] == target:
                    target_stride = scopes.strides[i]
                else:
                    place += scopes.strides[i] * states[np.uint64(scopes.variables[i])]
            without_target += shifts[factor]
            if target_stride:
                for state in range(len(by_state)):
                    by_state[state] += entries[place + state * target_stride]
            else:
                without_target += entries[np.uint64(place)]
        for state in range(len(by_state)):
            by_state[state] += without_target
