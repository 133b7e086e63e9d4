"""A fitted hmmlearn model's parameters. hmmlearn itself is not imported."""

from typing import Any

import numpy as np

from sepset.core.errors import InputError
from sepset.distributions.base import Emission
from sepset.distributions.categorical import Categorical
from sepset.distributions.kinds.gaussian import Gaussian
from sepset.distributions.kinds.mixture import GaussianMixture
from sepset.distributions.kinds.poisson import Poisson


def emissions_of(peer: Any) -> Emission:
    kinds = {kind.__name__ for kind in type(peer).__mro__}
    if not kinds & {"GaussianHMM", "GMMHMM", "CategoricalHMM", "PoissonHMM"} or not hasattr(peer, "transmat_"):
        raise InputError("from_hmmlearn takes a fitted GaussianHMM, GMMHMM, CategoricalHMM or PoissonHMM")
    if "CategoricalHMM" in kinds:
        return Categorical(peer.emissionprob_)
    if "PoissonHMM" in kinds:
        return Poisson(peer.lambdas_)
    means, form = np.asarray(peer.means_), peer.covariance_type
    # A GaussianHMM's `covars_` is expanded to full matrices, and wrongly so when spherical.
    spreads = np.asarray(peer._covars_ if "GaussianHMM" in kinds else peer.covars_)
    if form in ("diag", "spherical"):
        given = {"variances": np.broadcast_to(spreads.reshape(*means.shape[:-1], -1), means.shape)}
    else:
        shared = form == "tied" and "GMMHMM" in kinds  # There, by the components of each state.
        given = {"covariances": np.repeat(spreads[:, None], means.shape[1], axis=1) if shared else spreads}
    return Gaussian(means, **given) if "GaussianHMM" in kinds else GaussianMixture(peer.weights_, means, **given)
