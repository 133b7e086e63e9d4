"""Symbols 0 .. M - 1, held as floats. Tables are (M, K), so that one symbol's entries lie together."""

from sepset.core.arrays import Floats
from sepset.core.jit import kernel
from sepset.core.jit.lanes import LANES, lane_sum, load, spread, store, where

# Up to here, trying each symbol on all lanes at once beats looking lanes up one by one.
_FEW_SYMBOLS = 8
_ROWS_IN_CACHE = 64


@kernel
def score(x: Floats, log_table: Floats, out: Floats) -> None:
    """out[t, k] = log_table[x[t], k]."""
    symbols, states = log_table.shape
    for t in range(len(x)):
        if symbols <= _FEW_SYMBOLS:
            seen = load(x, t, 0)
            for k in range(states):
                value = spread(0.0)
                for symbol in range(symbols):
                    value = where(seen == symbol, log_table[symbol, k], value)
                store(value, out, t, k)
        else:
            for lane in range(LANES):
                blank = not x[t, 0, lane] >= 0
                row = log_table[0 if blank else int(x[t, 0, lane])]
                for k in range(states):
                    out[t, k, lane] = 0.0 if blank else row[k]


@kernel
def add_counts(x: Floats, weights: Floats, counts: Floats) -> None:
    """counts[x[t], k] += weights[t, k]."""
    symbols, states = counts.shape
    if symbols <= _FEW_SYMBOLS:
        for start in range(0, len(x), _ROWS_IN_CACHE):
            for symbol in range(symbols):
                for k in range(states):
                    total = spread(0.0)
                    for t in range(start, min(start + _ROWS_IN_CACHE, len(x))):
                        total += where(load(x, t, 0) == symbol, load(weights, t, k), 0.0)
                    counts[symbol, k] += lane_sum(total)
        return
    for t in range(len(x)):
        for lane in range(LANES):
            if x[t, 0, lane] >= 0:
                row = counts[int(x[t, 0, lane])]
                for k in range(states):
                    row[k] += weights[t, k, lane]
