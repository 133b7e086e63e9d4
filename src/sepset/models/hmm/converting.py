"""The emission of a fitted hmmlearn model. Its classes are known by their names, so hmmlearn is not imported."""

from typing import TYPE_CHECKING

import numpy as np

from sepset.core.arrays import Floats
from sepset.core.errors import InputError
from sepset.distributions.base import Emission
from sepset.distributions.kinds.categorical import Categorical
from sepset.distributions.kinds.gaussian import Gaussian
from sepset.distributions.kinds.mixture import GaussianMixture
from sepset.distributions.kinds.poisson import Poisson

if TYPE_CHECKING:
    from hmmlearn.base import BaseHMM

_INDEPENDENT_COLUMNS = ("diag", "spherical")  # hmmlearn's covariance types


def emissions_of(model: "BaseHMM") -> Emission:
    """The same emission as a fitted GaussianHMM, GMMHMM, CategoricalHMM or PoissonHMM has, or a subclass of one."""
    if hasattr(model, "transmat_"):
        for ancestor in type(model).__mro__:
            if ancestor.__name__ in _CONVERTERS:
                return _CONVERTERS[ancestor.__name__](model)
    raise InputError("from_hmmlearn takes a fitted GaussianHMM, GMMHMM, CategoricalHMM or PoissonHMM")


def _categorical(model: "BaseHMM") -> Emission:
    return Categorical(model.emissionprob_)


def _poisson(model: "BaseHMM") -> Emission:
    return Poisson(model.lambdas_)


def _gaussian(model: "BaseHMM") -> Emission:
    means = np.asarray(model.means_)
    # The public `covars_` is expanded to full matrices, and wrongly so when they are spherical.
    covars = np.asarray(model._covars_)
    if model.covariance_type in _INDEPENDENT_COLUMNS:
        return Gaussian(means, variances=_for_each_column(covars, means))
    return Gaussian(means, covariances=covars)


def _mixture(model: "BaseHMM") -> Emission:
    means = np.asarray(model.means_)
    covars = np.asarray(model.covars_)
    if model.covariance_type in _INDEPENDENT_COLUMNS:
        return GaussianMixture(model.weights_, means, variances=_for_each_column(covars, means))
    if model.covariance_type == "tied":  # There, it is the components of each state that share a covariance.
        covars = np.repeat(covars[:, None], means.shape[1], axis=1)
    return GaussianMixture(model.weights_, means, covariances=covars)


def _for_each_column(variances: Floats, means: Floats) -> Floats:
    """Variances in the shape of the means. A spherical one is repeated for each column."""
    return np.broadcast_to(variances.reshape(*means.shape[:-1], -1), means.shape)


_CONVERTERS = {"CategoricalHMM": _categorical, "PoissonHMM": _poisson, "GaussianHMM": _gaussian, "GMMHMM": _mixture}
