"""Baum-Welch: EM for a hidden Markov model.

    initial(i)  ~ sum over sequences of gamma_0(i)
    A(i, j)     ~ sum over steps of xi_t(i, j)
    emissions     maximise sum_t sum_k gamma_t(k) log p(x_t | k)

The update reads only sums over the data. An iteration costs O(steps K^2), and never lowers the objective.
"""

from dataclasses import dataclass

from sepset.core.arrays import Floats
from sepset.core.report import Callback, Progress
from sepset.core.stopping import Stopping
from sepset.engines.trellis import Expectations
from sepset.models.hmm import tables
from sepset.models.hmm.emissions.base import FitSettings
from sepset.models.hmm.observations import Observations, Parameters


@dataclass(frozen=True)
class Run:
    """Where one run of EM ended."""

    parameters: Parameters
    log_likelihood: float
    history: tuple[float, ...]
    converged: bool
    reason: str
    occupancy: Floats | None  # (K,): the expected number of steps in each state, at the last E-step
    departures: Floats | None  # (K,): how many of those had a next step


def expect(observed: Observations, parameters: Parameters) -> Expectations:
    """The E-step."""
    emissions = parameters.emissions

    def add(index: int, gamma: Floats, total: Floats) -> None:
        emissions.add_block(observed.block(index), gamma, total)

    return observed.trellis(parameters).expectations(emissions.statistics_shape(), add)


def maximise(parameters: Parameters, sums: Expectations, settings: FitSettings) -> Parameters:
    """The M-step."""
    initial, transitions, emissions = parameters
    if "initial" not in settings.frozen:
        initial = tables.from_counts(sums.first, initial, settings.smoothing)
    if "transitions" not in settings.frozen:
        transitions = tables.from_counts(sums.pairs, transitions, settings.smoothing)
    if "emissions" not in settings.frozen:
        emissions = emissions.reestimate(sums.statistics, settings)
    return Parameters(initial, transitions, emissions)


def log_prior(parameters: Parameters, smoothing: float) -> float:
    chain = tables.log_prior(parameters.initial, smoothing) + tables.log_prior(parameters.transitions, smoothing)
    return chain + parameters.emissions.log_prior(smoothing)


def baum_welch(
    observed: Observations,
    parameters: Parameters,
    settings: FitSettings,
    stopping: Stopping,
    callback: Callback = None,
    stage: str = "fitting",
) -> Run:
    """Iterate from `parameters`. If the data is impossible under them, the run ends at once, at -inf."""
    observed.keep_blocks()
    history: list[float] = []
    sums: Expectations | None = None
    while True:
        if len(history) == stopping.max_iter:
            log_likelihood = float(observed.trellis(parameters).log_partition().sum())
        else:
            sums = expect(observed, parameters)
            log_likelihood = float(sums.log_z.sum())
        history.append(log_likelihood + log_prior(parameters, settings.smoothing))
        if callback is not None:
            callback(Progress(stage, len(history) - 1, history[-1]))
        if (verdict := stopping.verdict(history, observed.filled_steps)) is not None or sums is None:
            break
        parameters = maximise(parameters, sums, settings)
    assert verdict is not None
    usage = (None, None) if sums is None else (sums.first + sums.pairs.sum(axis=0), sums.pairs.sum(axis=1))
    return Run(parameters, log_likelihood, tuple(history), *verdict, *usage)
