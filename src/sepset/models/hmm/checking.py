"""Whether a model fits its data.

A step's pseudo-residual is the normal quantile of P(X <= x | the steps before it). If the model is right, those of a
column are independent and standard normal. A value that has a probability of its own, such as a count, gets a random
point within it, which keeps that exactly true.
"""

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from sepset.core.arrays import Floats
from sepset.core.frames import make_frame
from sepset.core.sequences import Sequences
from sepset.models.hmm.observations import Observations
from sepset.models.hmm.results import Path
from sepset.models.shown import Shown

if TYPE_CHECKING:
    from sepset.models.hmm.model import HMM

_LAGS = 20


def residuals(model: "HMM", observed: Observations, filtered: Floats, rng: np.random.Generator) -> Floats:
    """(steps, columns), with NaN for blanks."""
    from scipy.special import ndtri

    predicted, found = observed.predicted(model.parameters, filtered), np.empty((len(filtered), observed.columns))
    for start in range(0, len(found), step := 1_000_000 // observed.states + 1):
        x, weights = observed.x[start : start + step], predicted[start : start + step]
        for d, law in enumerate(model.emissions.marginals(x)):
            below, at, above = ((weights * tail).sum(axis=1) for tail in law.tails(x[:, d]))
            below, above = below + (part := rng.random(len(x)) * at), above + at - part
            # Each side is worked from its own tail. One that underflows reads as 37.5.
            z = ndtri(np.minimum(below, above).clip(1e-308, 0.5)) * np.where(below < above, 1, -1)
            found[start : start + step, d] = np.where(np.isnan(x[:, d]), np.nan, z)
    return found


@dataclass(frozen=True, eq=False)
class Check(Shown):
    kind = "hmm"

    path: Path = field(repr=False)
    log_likelihood: float
    shares: Floats  # (K,): each state's expected share of the steps
    residuals: Sequences = field(repr=False)  # steps x columns

    @property
    def mean_stays(self) -> Floats:
        """Of each state on the likeliest path; NaN if it is never there."""
        first, last = self.path.runs()
        steps, stays = (np.bincount(self.path.indices[first], by, len(self.shares)) for by in (last - first + 1, None))
        return np.where(stays > 0, steps / np.maximum(stays, 1), np.nan)

    @cached_property
    def _correlations(self) -> tuple[Floats, Floats]:
        z, lengths = self.residuals.steps, self.residuals.lengths
        filled, owner = ~np.isnan(z), np.repeat(np.arange(len(lengths)), lengths)[:, None]
        z = np.where(filled, z - np.nansum(z, axis=0) / np.maximum(filled.sum(axis=0), 1), 0)
        variances = np.maximum((z**2).sum(axis=0) / np.maximum(filled.sum(axis=0), 1), 1e-300)
        sums, pairs = np.zeros((2, int(np.clip(lengths.max() // 4, 1, _LAGS)), z.shape[1]))
        for lag in range(1, len(sums) + 1):
            both = filled[lag:] & filled[:-lag] & (owner[lag:] == owner[:-lag])
            sums[lag - 1], pairs[lag - 1] = (z[lag:] * z[:-lag] * both).sum(axis=0), both.sum(axis=0)
        return sums / np.maximum(pairs, 1) / variances, pairs

    @property
    def autocorrelations(self) -> Floats:
        """Of the residuals within sequences, at lags 1, 2, ...: (lags, columns)."""
        return self._correlations[0]

    def tests(self) -> dict[str, Any]:
        """For each column, the residuals' mean and spread; and p-values for their being normal (Jarque and Bera) and
        having no autocorrelation (Box and Pierce). A small one says that the model has missed something."""
        from scipy.special import chdtrc

        rows, (correlations, pairs) = [], self._correlations
        for column, statistic in zip(self.residuals.steps.T, (pairs * correlations**2).sum(axis=0), strict=True):
            z = column[~np.isnan(column)]
            if len(z) < 3 or not z.std():
                rows.append([np.nan] * 4)
                continue
            u = (z - z.mean()) / z.std()
            shape = len(z) / 6 * ((u**3).mean() ** 2 + ((u**4).mean() - 3) ** 2 / 4)
            rows.append([z.mean(), z.std(), chdtrc(2, shape), chdtrc(len(pairs), statistic)])
        measures = zip(("mean", "sd", "p_normal", "p_independent"), np.array(rows).T, strict=True)
        return {"column": list(map(str, self.path.model.columns)), **dict(measures)}

    def columns(self) -> dict[str, Floats]:
        return {f"residual_{name}": z for name, z in zip(self.path.model.columns, self.residuals.values.T, strict=True)}

    def to_frame(self, kind: str = "polars") -> Any:
        """One row a step, in the source table's row order when there is one."""
        return make_frame(self.residuals.index_columns() | self.columns(), kind)
