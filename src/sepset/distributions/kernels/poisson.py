"""Independent Poisson counts: log p = sum_d x_d log rate_d - rate_d - log x_d!. Rates are (K, D)."""

import math

import numpy as np

from sepset.core.arrays import Floats
from sepset.core.jit import kernel
from sepset.core.jit.lanes import LANES, load, store, where

_LOG_FACTORIALS = np.array([math.lgamma(count + 1) for count in range(1024)])


@kernel
def score(x: Floats, rates: Floats, log_rates: Floats, out: Floats) -> None:
    states, columns = rates.shape
    for t in range(len(x)):
        for lane in range(LANES):
            common = 0.0
            for d in range(columns):
                count = x[t, d, lane]
                if count > 1:
                    common -= _LOG_FACTORIALS[int(count)] if count < 1024 else math.lgamma(count + 1)
            out[t, 0, lane] = common
        shared = load(out, t, 0)
        for k in range(states):
            total = shared
            for d in range(columns):
                counts = load(x, t, d)
                # At rate 0, a count of 0 is certain: 0 * -inf must not be formed.
                term = where(counts > 0.0, counts * log_rates[k, d], 0.0) - rates[k, d]
                total += where(counts == counts, term, 0.0)
            store(total, out, t, k)
