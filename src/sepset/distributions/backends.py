"""An emission's kernels, in the forms that the trellis's back ends call."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from sepset.core.arrays import Floats
from sepset.core.errors import InputError
from sepset.distributions.base import Emission
from sepset.distributions.categorical import Categorical
from sepset.distributions.kinds.gaussian import Gaussian
from sepset.distributions.kinds.poisson import Poisson

if TYPE_CHECKING:
    from sepset.engines.trellis.gpu.device import GpuDensity


class LaneKernels:
    """An emission on blocks of lanes: x is (rows, width, LANES), and scores and weights are (rows, K, LANES)."""

    def __init__(self, emission: Emission) -> None:
        self.score = emission.score_block
        self.add_statistics = emission.add_block


def lane_kernels(emission: Emission) -> LaneKernels:
    return LaneKernels(emission)


def check_data_for_gpu(emission: Emission, x: Floats) -> None:
    """Refuse encoded data that the emission's GPU kernels cannot score. Cost: one pass over it."""
    for part, columns in emission.leaves(range(emission.n_columns)):
        if getattr(part, "covariance", "diagonal") != "diagonal":
            blank = np.isnan(x[:, columns])
            if (blank.any(axis=1) != blank.all(axis=1)).any():
                raise InputError("the GPU cannot take a row that is partly blank under a full covariance; use the cpu")


def gpu_densities(emission: Emission) -> list["GpuDensity"]:
    """One for each plain emission in this one."""
    return [_density(*leaf) for leaf in emission.leaves(range(emission.n_columns))]


def _density(part: Any, columns: list[int]) -> "GpuDensity":
    """By exact type, as a subclass may score differently."""
    from sepset.distributions import gpu_kernels as densities
    from sepset.engines.trellis.gpu.device import GpuDensity

    cells = math.prod(part.statistics_shape())
    if type(part) is Categorical:
        return GpuDensity(columns, (densities.score_symbols, part._log_table), (densities.sum_symbols,), cells)
    if type(part) is Poisson:
        score = densities.score_counts, part._rates, part._log_rates
        return GpuDensity(columns, score, (densities.sum_moments, 0 * part._rates), cells)
    if type(part) is not Gaussian:
        raise InputError(
            f"the GPU runs Gaussian, Poisson and categorical emissions, and not {type(part).__name__}; use the cpu"
        )
    scorer, add = (
        (densities.score_diagonal, densities.sum_moments)
        if part.covariance == "diagonal"
        else (densities.score_full, densities.sum_scatter)
    )
    return GpuDensity(columns, (scorer, part._means, *part._whitened), (add, part._means), cells)
