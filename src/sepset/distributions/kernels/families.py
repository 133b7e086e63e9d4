"""Log densities that take a cell at a time. `table` is (columns, states, numbers), and each kernel names the numbers.

A number that depends only on the state is worked out beforehand, and one that depends only on the cell, once.
"""

import math

from sepset.core.arrays import Floats, Ints
from sepset.core.jit import inline, kernel
from sepset.core.jit.lanes import LANES, load, spread, store, where

_STIRLING = 1e4  # From here, the first term that `_log_beta` leaves out is under 3e-15.


@inline
def _clear(out: Floats, t: int) -> None:
    for k in range(out.shape[1]):
        store(0.0, out, t, k)


@kernel
def gamma(x: Floats, table: Floats, out: Floats) -> None:
    """c - a (x / m - 1 - log(x / m)) - log x, or z at 0; from (m, log m, a, c, z)."""
    for t in range(len(x)):
        _clear(out, t)
        for d in range(len(table)):
            own = table[d]
            for lane in range(LANES):
                value = x[t, d, lane]
                if value > 0:
                    log = math.log(value)
                    for k in range(len(own)):
                        out[t, k, lane] += own[k, 3] - own[k, 2] * (value / own[k, 0] - 1 - (log - own[k, 1])) - log
                elif value == 0:
                    for k in range(len(own)):
                        out[t, k, lane] += own[k, 4]


@kernel
def student(x: Floats, table: Floats, out: Floats) -> None:
    """c - (v + 1) / 2 log(1 + ((x - m) / s)^2 / v); from (m, s, v, c)."""
    for t in range(len(x)):
        _clear(out, t)
        for d in range(len(table)):
            own = table[d]
            for lane in range(LANES):
                value = x[t, d, lane]
                if not math.isnan(value):
                    for k in range(len(own)):
                        z, dof = (value - own[k, 0]) / own[k, 1], own[k, 2]
                        out[t, k, lane] += own[k, 3] - (dof + 1) / 2 * math.log1p(z * z / dof)


@kernel
def von_mises(x: Floats, table: Floats, out: Floats) -> None:
    """c + a (cos(x - m) - 1); from (cos m, sin m, a, c)."""
    for t in range(len(x)):
        _clear(out, t)
        for d in range(len(table)):
            own = table[d]
            for lane in range(LANES):
                value = x[t, d, lane]
                if not math.isnan(value):
                    cos, sin = math.cos(value), math.sin(value)
                    for k in range(len(own)):
                        out[t, k, lane] += own[k, 3] + own[k, 2] * (own[k, 0] * cos + own[k, 1] * sin - 1)


@kernel
def bernoulli(x: Floats, table: Floats, out: Floats) -> None:
    """From (log(1 - p), log p)."""
    for t in range(len(x)):
        for k in range(out.shape[1]):
            total = spread(0.0)
            for d in range(len(table)):
                values = load(x, t, d)
                total += where(values == 1.0, table[d, k, 1], where(values == 0.0, table[d, k, 0], 0.0))
            store(total, out, t, k)


@inline
def _log_beta(a: float, b: float) -> float:
    small, large = min(a, b), max(a, b)
    if large < _STIRLING:
        return math.lgamma(small) + math.lgamma(large) - math.lgamma(small + large)
    # The two large log-gammas would cancel, so their difference is taken from Stirling's series.
    total = small + large
    rise = (large - 0.5) * math.log1p(small / large) + small * (math.log(total) - 1) + (1 / total - 1 / large) / 12
    return math.lgamma(small) - rise


@kernel
def negative_binomial(x: Floats, table: Floats, out: Floats) -> None:
    """c + b x - log B(r, x + 1) - log(x + r); from (r, b, c)."""
    for t in range(len(x)):
        _clear(out, t)
        for d in range(len(table)):
            own = table[d]
            for lane in range(LANES):
                count = x[t, d, lane]
                if not math.isnan(count):
                    for k in range(len(own)):
                        ways = -_log_beta(own[k, 0], count + 1) - math.log(count + own[k, 0])
                        out[t, k, lane] += ways + own[k, 2] + own[k, 1] * count


@kernel
def regression(x: Floats, inputs: Ints, slopes: Floats, table: Floats, out: Floats) -> None:
    """c - (x - a - slopes . z)^2 / 2v, where z is the columns `inputs`; from a (states, 3) table of (a, v, c)."""
    for t in range(len(x)):
        for k in range(len(table)):
            change = spread(0.0)
            for p in range(len(inputs)):
                change += load(x, t, inputs[p]) * slopes[k, p]
            residuals = load(x, t, 0) - (change + table[k, 0])
            scores = residuals * residuals / table[k, 1] * -0.5 + table[k, 2]
            store(where(scores == scores, scores, 0.0), out, t, k)
