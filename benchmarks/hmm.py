"""Baum-Welch and Viterbi, beside hmmlearn, deeptime and dynamax."""

import gzip
import logging
import time
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np
from numpy.testing import assert_allclose

import sepset as ss
from benchmarks.harness import ALONE, Timing, compared, data_file, duration, in_fresh_process, timed
from sepset.core.shards import PartitionedTable

ITERATIONS = 10
logging.getLogger("hmmlearn").setLevel(logging.ERROR)

Case = tuple[ss.HMM, ss.Sequences]


def _sticky_hmm(states: int, rng: np.random.Generator, emissions: Callable[[], ss.Emission]) -> ss.HMM:
    transitions = 0.7 * np.eye(states) + 0.3 * rng.dirichlet(np.ones(states), states)
    return ss.HMM(np.full(states, 1 / states), transitions, emissions())


@cache
def gaussian(states: int, columns: int, sequences: int, steps: int) -> Case:
    """A start for EM, and data from a model near it."""
    rng = np.random.default_rng(0)
    means = rng.normal(size=(states, columns)) * 2
    truth = _sticky_hmm(states, rng, lambda: ss.Gaussian(means, 1.0))
    start = _sticky_hmm(states, rng, lambda: ss.Gaussian(means + rng.normal(size=means.shape) / 2, 1.5))
    return start, truth.sample([steps] * sequences, seed=0).values


@cache
def categorical(states: int, symbols: int, sequences: int, steps: int) -> Case:
    """A start for EM, and data from another model."""
    rng = np.random.default_rng(0)

    def emissions() -> ss.Emission:
        return ss.Categorical(rng.dirichlet(np.ones(symbols), states))

    truth = _sticky_hmm(states, rng, emissions)
    start = _sticky_hmm(states, rng, emissions)
    return start, truth.sample([steps] * sequences, seed=0).values


def genome() -> Case:
    """One sequence of 4.9 million letters."""
    fasta = gzip.decompress(data_file("series/NC_008253.fna.gz").read_bytes())
    _, _, lines = fasta.partition(b"\n")
    letters = np.frombuffer(lines.replace(b"\n", b""), np.uint8)
    _, codes = np.unique(letters, return_inverse=True)
    table = np.random.default_rng(0).dirichlet(np.full(4, 20), 4)
    return ss.HMM(np.full(4, 0.25), 0.96 * np.eye(4) + 0.01, ss.Categorical(table)), ss.Sequences([codes])


def left_to_right(states: int = 20, sequences: int = 200, steps: int = 2000) -> Case:
    transitions = 0.99 * np.eye(states) + 0.01 * np.eye(states, k=1)
    transitions[-1, -1] = 1
    initial = np.eye(states)[0]
    means = 3.0 * np.arange(states)
    data = ss.HMM(initial, transitions, ss.Gaussian(means, 1.0)).sample([steps] * sequences, seed=0).values
    return ss.HMM(initial, transitions, ss.Gaussian(means + 0.5, 1.5)), data


def as_hmmlearn(model: ss.HMM, implementation: str) -> Any:
    """The same model, set to run `ITERATIONS` plain iterations."""
    from hmmlearn import hmm

    emissions = model.emissions
    count = len(model.states)
    common = {"n_iter": ITERATIONS, "tol": -np.inf, "init_params": "", "implementation": implementation}
    if isinstance(emissions, ss.Gaussian):
        is_diagonal = emissions.covariance == "diagonal"
        peer = hmm.GaussianHMM(count, "diag" if is_diagonal else "full", covars_prior=0, covars_weight=0, **common)
        peer.means_ = emissions.means.reshape(count, -1).copy()
        peer.covars_ = emissions.variances.reshape(count, -1) if is_diagonal else emissions.covariances
        peer.n_features = emissions.n_columns
    elif isinstance(emissions, ss.GaussianMixture):
        is_diagonal = emissions.covariance == "diagonal"
        peer = hmm.GMMHMM(
            count, emissions.weights.shape[1], covariance_type="diag" if is_diagonal else "full", **common
        )
        peer.weights_ = emissions.weights
        peer.means_ = emissions.means
        peer.covars_ = emissions.variances if is_diagonal else emissions.covariances
    elif isinstance(emissions, ss.Poisson):
        peer = hmm.PoissonHMM(count, **common)
        peer.lambdas_ = emissions.rates.reshape(count, -1)
    else:
        assert isinstance(emissions, ss.Categorical)
        peer = hmm.CategoricalHMM(count, n_features=len(emissions.symbols), **common)
        peer.emissionprob_ = emissions.table.copy()
    peer.startprob_ = model.initial.copy()
    peer.transmat_ = model.transitions.copy()
    return peer


def as_deeptime(model: ss.HMM) -> Any:
    """The same model, which must emit symbols or one Gaussian column."""
    from deeptime.markov import hmm

    emissions = model.emissions
    if isinstance(emissions, ss.Gaussian):
        spreads = np.sqrt(emissions.variances)
        output = hmm.GaussianOutputModel(len(model.states), emissions.means.copy(), spreads, ignore_outliers=False)
    else:
        assert isinstance(emissions, ss.Categorical)
        output = hmm.DiscreteOutputModel(emissions.table.copy())
    return hmm.HiddenMarkovModel(model.transitions.copy(), output, model.initial.copy())


def fit_by_deeptime(start: object, sequences: list[Any]) -> Any:
    """The log-likelihood before each of `ITERATIONS` plain iterations. Its fit always ends with a pass of Viterbi."""
    from deeptime.markov.hmm import MaximumLikelihoodHMM

    estimator = MaximumLikelihoodHMM(start, lagtime=1, reversible=False, accuracy=-np.inf, maxit=ITERATIONS)
    return estimator.fit(sequences).fetch_model().likelihoods


def by_dynamax(model: ss.HMM, data: ss.Sequences) -> Timing:
    """Its EM step, compiled once. Its M-step has priors, so the answer compared is the first log-likelihood."""
    import jax

    jax.config.update("jax_enable_x64", True)
    from dynamax import hidden_markov_model as peers

    emissions = model.emissions
    count = len(model.states)
    given = {"initial_probs": model.initial, "transition_matrix": model.transitions}
    if isinstance(emissions, ss.Gaussian):
        peer = peers.DiagonalGaussianHMM(count, emissions.n_columns)
        given["emission_means"] = emissions.means.reshape(count, -1)
        given["emission_scale_diags"] = np.sqrt(emissions.variances).reshape(count, -1)
    else:
        assert isinstance(emissions, ss.Categorical)
        peer = peers.CategoricalHMM(count, 1, len(emissions.symbols))
        given["emission_probs"] = emissions.table[:, None, :]
    start, properties = peer.initialize(**{name: jax.numpy.asarray(value) for name, value in given.items()})
    batch = jax.numpy.asarray(data.steps.reshape(len(data), data.lengths[0], -1))
    state = peer.initialize_m_step_state(start, properties)

    def iterate(parameters: object, batch: object) -> Any:
        statistics, scores = jax.vmap(partial(peer.e_step, parameters))(batch, None)
        return peer.m_step(parameters, properties, statistics, state)[0], scores.sum()

    step = jax.jit(iterate)
    once = timed(lambda: float(jax.block_until_ready(step(start, batch))[1]), least=3)
    return once._replace(seconds=once.seconds * ITERATIONS)


def resident(model: ss.HMM, data: ss.Sequences | PartitionedTable, device: str = "cpu") -> Timing:
    """The time of `ITERATIONS` iterations, from the median gap between callbacks, so without placing the data."""
    moments = [time.perf_counter()]
    fit = model.refit(
        data, max_iter=ITERATIONS, tol=None, callback=lambda _: moments.append(time.perf_counter()), device=device
    )
    assert fit.report is not None
    an_iteration = float(np.median(np.diff(moments[1:])))
    return Timing(an_iteration * ITERATIONS, moments[1] - moments[0], fit.report.history)


def baum_welch(case: Callable[[], Case], implementation: str = "scaling", dynamax: bool = True) -> str:
    model, data = case()
    ours = timed(lambda: model.refit(data, max_iter=ITERATIONS, tol=None).report)
    if ALONE:
        return duration(ours.seconds / ITERATIONS)
    steps = data.steps.reshape(len(data.steps), -1)
    peers = {"hmmlearn": timed(lambda: as_hmmlearn(model, implementation).fit(steps, data.lengths), least=1)}
    assert_allclose(ours.answer.history[:-1], list(peers["hmmlearn"].answer.monitor_.history), rtol=1e-9)
    if dynamax and isinstance(model.emissions, ss.Gaussian) and model.emissions.n_columns == 1:
        peers["deeptime"] = timed(partial(fit_by_deeptime, as_deeptime(model), list(data)), least=1)
        assert_allclose(ours.answer.history[:-1], peers["deeptime"].answer, rtol=1e-9)
    if dynamax:
        peers["dynamax"] = by_dynamax(model, data)
        assert_allclose(ours.answer.history[0], peers["dynamax"].answer, rtol=1e-7)
    return compared(ours, peers, ITERATIONS)


def viterbi(case: Callable[[], Case]) -> str:
    model, data = case()
    ours = timed(lambda: model.decode(data))
    if ALONE:
        return duration(ours.seconds)
    peer = timed(partial(as_hmmlearn(model, "log").decode, data.steps.reshape(len(data.steps), -1), data.lengths))
    assert_allclose(ours.answer.log_score, peer.answer[0], rtol=1e-11)
    assert (ours.answer.indices == peer.answer[1]).mean() > 0.9999  # Paths that tie may differ.
    return compared(ours, {"hmmlearn": peer})


def genome_memory() -> str:
    peak, printed = in_fresh_process(f"""
        from sepset.cli.main import run
        start = time.perf_counter()
        try:
            run(["fit", "hmm", {str(data_file("series/NC_008253.fna.gz"))!r}, "--states", "4", "--json"])
        except SystemExit as end:
            assert not end.code
        print(time.perf_counter() - start)
    """)
    return f"peak {peak:.0f} MB; {duration(float(printed.split()[-1]))} for the whole default fit"


CASES: dict[str, Callable[[], Case]] = {
    "Gaussian, 4 states, 1,000 x 500": partial(gaussian, 4, 1, 1000, 500),
    "Gaussian, 12 states, 200 x 1,000": partial(gaussian, 12, 1, 200, 1000),
    "Gaussian, 16 states, 8 columns, 400 x 500": partial(gaussian, 16, 8, 400, 500),
    "categorical, 64 states, 100 x 500": partial(categorical, 64, 100, 100, 500),
    "categorical, 256 states, 64 x 200": partial(categorical, 256, 100, 64, 200),
}
ROWS: dict[str, Callable[[], str]] = {
    **{f"Baum-Welch, {name}": partial(baum_welch, case) for name, case in CASES.items()},
    "Baum-Welch, E. coli genome, 4 states": partial(baum_welch, genome, dynamax=False),
    "Baum-Welch, left to right, 20 states, 200 x 2,000": partial(baum_welch, left_to_right, "log", dynamax=False),
    **{f"Viterbi, {name}": partial(viterbi, case) for name, case in CASES.items()},
    "fit hmm on the E. coli genome, 4 states": genome_memory,
}
