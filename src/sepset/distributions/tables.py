"""Re-estimating probability tables from counts: the initial law, transitions and categorical emissions."""

import numpy as np

from sepset.core.arrays import Floats


def from_counts(counts: Floats, old: Floats, smoothing: float) -> Floats:
    """Each row of `counts` + `smoothing`, normalised. Zeros of `old` stay, and so does a row with no counts."""
    counts = counts + smoothing * (old > 0) if smoothing else counts
    totals = counts.sum(axis=-1, keepdims=True)
    table: Floats = np.divide(counts, totals, out=np.array(old), where=totals > 1e-300)
    return table


def log_prior(table: Floats, smoothing: float) -> float:
    """smoothing * sum log p over the entries that are not 0: the Dirichlet term that `from_counts` maximises."""
    return smoothing * float(np.log(table[table > 0]).sum()) if smoothing else 0.0


def loosened(table: Floats, share: float) -> Floats:
    """`table` with `share` of each row spread evenly."""
    return np.asarray((1 - share) * table + share / table.shape[-1])
