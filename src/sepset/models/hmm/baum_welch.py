"""Baum-Welch: EM for a hidden Markov model.

The E-step is the forward-backward algorithm. It gives gamma_t(i) = P(z_t = i | x) and xi_t(i, j) = P(z_t = i,
z_{t+1} = j | x), and sums them over the data. The M-step reads only those sums:

    pi(i)      is in proportion to the sum over sequences of gamma_0(i)
    A(i, j)    is in proportion to the sum over steps of xi_t(i, j)
    emissions  maximise sum_t sum_k gamma_t(k) log p(x_t | k)

An iteration costs O(steps K^2), and never lowers the objective. The loop that repeats the two is `sepset.learning.em`.
"""

from typing import NamedTuple, TypeAlias

import numpy as np

from sepset.core.arrays import Floats
from sepset.core.errors import InputError
from sepset.core.sequences.weights import weighted_sum
from sepset.distributions.base import FitSettings
from sepset.distributions.sharing import reestimated
from sepset.engines.trellis import infer
from sepset.learning.em import Run
from sepset.learning.problem import EMProblem, Snapshot
from sepset.models.hmm.coordinates import WorkingCoordinates
from sepset.models.hmm.dataset import DataSet
from sepset.models.hmm.inference import trellis_of
from sepset.models.hmm.mixing import NaturalMixing
from sepset.models.hmm.observations import Observations
from sepset.models.hmm.parameters import Parameters
from sepset.models.hmm.transitions.dense import TransitionCounts


class ExpectedCounts(NamedTuple):
    """The sufficient statistics of an HMM. Those of two shards add up."""

    transitions: TransitionCounts
    emissions: Floats  # as the emission's `statistics` gives them


HMMRun: TypeAlias = Run[Parameters, ExpectedCounts]


def e_step(observations: Observations, parameters: Parameters) -> tuple[float, ExpectedCounts]:
    """The log-likelihood of one shard of data, and its expected counts."""
    observations.keep_blocks()
    trellis = trellis_of(observations, parameters)
    expected = infer(trellis, observations.device).expectations(observations.weights)
    transition_counts = parameters.chain.counts_on(expected, observations.transition_inputs)
    return weighted_sum(expected.log_partition, observations.weights), ExpectedCounts(
        transition_counts, expected.statistics
    )


def m_step(parameters: Parameters, counts: ExpectedCounts, settings: FitSettings) -> Parameters:
    """New parameters from the counts of all the data. The hidden chain and the emissions share none."""
    transitions = parameters.chain.reestimate(counts.transitions, settings)
    emissions = parameters.emissions
    if "emissions" not in settings.frozen:
        emissions = reestimated(emissions, counts.emissions, settings)
    return Parameters(transitions, emissions)


class BaumWelch(EMProblem[Parameters, ExpectedCounts]):
    """The two steps on one data set, with what else the EM driver needs."""

    unit = "step"

    def __init__(self, data: DataSet, settings: FitSettings) -> None:
        self.data = data
        self.settings = settings
        self.size = data.step_counts.filled

    def e_step(self, parameters: Parameters) -> tuple[float, ExpectedCounts]:
        return self.data.sum(e_step, parameters)

    def m_step(self, parameters: Parameters, statistics: ExpectedCounts) -> Parameters:
        return m_step(parameters, statistics, self.settings)

    def log_likelihood(self, parameters: Parameters) -> float:
        return self.data.log_likelihood(parameters)

    def log_prior(self, parameters: Parameters) -> float:
        smoothing = self.settings.smoothing
        return parameters.chain.log_prior(smoothing) + parameters.emissions.log_prior(smoothing)

    def coordinates(self, parameters: Parameters) -> WorkingCoordinates | None:
        if not parameters.emissions.estimates() or parameters.emissions.collapsed(self.settings):
            return None
        return _ClearOfCollapse(parameters, self.settings)

    def mixing(self, start: Parameters) -> NaturalMixing | None:
        if not start.chain.is_timed:
            return None
        return NaturalMixing(start, self.settings)

    def snapshot(self, parameters: Parameters, statistics: ExpectedCounts | None) -> Snapshot:
        if not parameters.emissions.estimates():
            raise InputError(f"{type(parameters.emissions).__name__} has no `estimates` method, which checkpoints need")
        snapshot = {name: values for name, (values, _) in parameters.estimates().items()}
        if statistics is not None:
            snapshot |= zip(_COUNT_NAMES, (*statistics.transitions, statistics.emissions), strict=True)
        return snapshot

    def restore(self, start: Parameters, snapshot: Snapshot) -> tuple[Parameters, ExpectedCounts | None]:
        parameters = start.replaced({name: snapshot[name] for name in start.estimates()})
        if _COUNT_NAMES[0] not in snapshot:
            return parameters, None
        first, pairs, extra, of_emissions = (np.asarray(snapshot[name]) for name in _COUNT_NAMES)
        return parameters, ExpectedCounts(TransitionCounts(first, pairs, extra), of_emissions)


_COUNT_NAMES = ("first counts", "pair counts", "extra counts", "emission counts")


class _ClearOfCollapse(WorkingCoordinates):
    """The likelihood is unbounded where a variance vanishes, so a leap that lands there would always be kept."""

    def __init__(self, centre: Parameters, settings: FitSettings) -> None:
        super().__init__(centre, settings.frozen, settings.shared)
        self._settings = settings

    def unpack(self, vector: Floats) -> Parameters | None:
        parameters = super().unpack(vector)
        if parameters is None or parameters.emissions.collapsed(self._settings):
            return None
        return parameters
