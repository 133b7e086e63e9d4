"""Full covariances and mixtures beside hmmlearn, a streamed step, and classifying speakers."""

import gzip
import itertools
import logging
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

import sepset as ss
from benchmarks.harness import ALONE, compared, data_file, duration, timed
from sepset.core.arrays import Array, Floats, Ints
from sepset.models.hmm.results import Sample
from sepset.models.hmm.streaming import Filter

ITERATIONS = 10
logging.getLogger("hmmlearn").setLevel(logging.ERROR)


class Shape(NamedTuple):
    """Of a model with Gaussian emissions. With one component, they are no mixture."""

    states: int
    components: int
    columns: int
    covariance: str  # "full" or "diag", as hmmlearn says


def _model(shape: Shape, shift: float) -> ss.HMM:
    states, components, columns, covariance = shape
    rng = np.random.default_rng(0)
    means = rng.normal(size=(states, components, columns)) * 2 + shift
    roots = rng.normal(size=(states, components, columns, columns))
    covariances = roots @ roots.swapaxes(2, 3) / columns + np.eye(columns)
    weights = np.full((states, components), 1 / components)
    emissions: ss.Emission
    if components == 1:
        emissions = ss.Gaussian(means[:, 0], covariances=covariances[:, 0])
    elif covariance == "full":
        emissions = ss.GaussianMixture(weights, means, covariances=covariances)
    else:
        emissions = ss.GaussianMixture(weights, means, variances=covariances.diagonal(axis1=2, axis2=3))
    return ss.HMM(np.full(states, 1 / states), 0.7 * np.eye(states) + 0.3 / states, emissions)


def _hmmlearn(model: ss.HMM, covariance: str) -> Any:
    from hmmlearn import hmm

    emissions = model.emissions
    assert isinstance(emissions, ss.Gaussian | ss.GaussianMixture)
    common = {
        "covariance_type": covariance,
        "n_iter": ITERATIONS,
        "tol": -np.inf,
        "init_params": "",
        "implementation": "scaling",
    }
    if isinstance(emissions, ss.Gaussian):
        peer = hmm.GaussianHMM(emissions.n_states, covars_prior=0, covars_weight=0, **common)
    else:
        peer = hmm.GMMHMM(emissions.n_states, emissions.weights.shape[1], **common)
        peer.weights_ = emissions.weights.copy()
        peer.n_features = emissions.n_columns
        # It would run k-means for a start that it then does not use.
        peer._init = lambda *_: (peer._init_covar_priors(), peer._fix_priors_shape())
    peer.startprob_ = model.initial.copy()
    peer.transmat_ = model.transitions.copy()
    peer.means_ = emissions.means.copy()
    peer.covars_ = np.array(emissions.covariances if covariance == "full" else emissions.variances)
    return peer


def baum_welch(shape: Shape) -> str:
    """hmmlearn takes a mixture's variances about the old means, so only the first log-likelihood is the same there."""
    model = _model(shape, shift=0.5)
    data = _model(shape, shift=0.0).sample([500] * 100, seed=0).values
    ours = timed(lambda: model.refit(data, max_iter=ITERATIONS, tol=None).report)
    if ALONE:
        return duration(ours.seconds / ITERATIONS)
    peer = timed(lambda: _hmmlearn(model, shape.covariance).fit(data.steps, data.lengths), budget=0, least=1)
    history = list(peer.answer.monitor_.history)
    same = ITERATIONS if shape.components == 1 else 1
    np.testing.assert_allclose(ours.answer.history[:same], history[:same], rtol=1e-9)
    assert ours.answer.history[-2] >= history[-1] - 1e-4 * abs(history[-1])
    return compared(ours, {"hmmlearn": peer}, ITERATIONS)


def _a_step(live: Filter, sample: Sample) -> str:
    values = sample.values.tolist()
    return duration(timed(lambda: [live.update(value) for value in values][-1]).seconds / len(values))


def streamed(emissions: Callable[[], ss.Emission], lag: int) -> str:
    model = ss.HMM(np.full(4, 0.25), 0.8 * np.eye(4) + 0.05, emissions())
    return _a_step(model.stream(lag), model.sample(10_000, seed=0))


def streamed_with_a_covariate() -> str:
    rng = np.random.default_rng(0)
    effects = ss.TransitionEffects(rng.normal(size=(4, 4, 1)))
    source = ss.Source(("x", "z"))
    model = ss.HMM(
        np.full(4, 0.25), 0.8 * np.eye(4) + 0.05, ss.Gaussian(np.arange(4), 1), effects=effects, source=source
    )
    return _a_step(model.stream(), model.sample(10_000, seed=0, covariates=rng.normal(size=(10_000, 1))))


def _vowels(part: str) -> tuple[list[Floats], Array]:
    """The utterances, and the speaker of each. A line has each column's values, and then the speaker."""
    text = gzip.decompress(data_file(f"series/JapaneseVowels_{part}.ts.gz").read_bytes()).decode()
    utterances = []
    speakers = []
    for line in text.splitlines():
        if line[:1] not in "@#":
            *columns, speaker = line.split(":")
            utterances.append(np.array([cells.split(",") for cells in columns], float).T)
            speakers.append(speaker)
    return utterances, np.array(speakers)


def speakers() -> str:
    x, y = _vowels("TRAIN")
    test_x, test_y = _vowels("TEST")
    everyone = np.arange(len(x))

    def fitted(rows: Ints, states: int, covariance: str) -> ss.HMMClassifier:
        chosen = ss.Sequences([x[row] for row in rows])
        return ss.HMMClassifier.fit(chosen, y[rows], states, covariance=covariance, pattern="left-to-right", restarts=1)

    def validated(settings: tuple[int, str]) -> tuple[float, float]:
        """Accuracy over ten folds; and to break ties, less the log loss."""
        results = []
        for fold in range(10):
            rows = everyone[fold::10]
            classifier = fitted(np.delete(everyone, rows), *settings)
            results.append(classifier.evaluate(ss.Sequences([x[row] for row in rows]), y[rows]))
        accuracy = float(np.mean([result.accuracy for result in results]))
        log_loss = float(np.mean([result.log_loss for result in results]))
        return round(accuracy, 9), -log_loss

    states, covariance = max(itertools.product(range(1, 6), ("diagonal", "shared", "full")), key=validated)
    accuracy = fitted(everyone, states, covariance).evaluate(ss.Sequences(test_x), test_y).accuracy
    return f"{accuracy:.2%} of the test set, with {states} states from left to right and {covariance} covariances"


ROWS: dict[str, Callable[[], str]] = {
    "Baum-Welch, full covariance, 8 states, 8 columns, 100 x 500": partial(baum_welch, Shape(8, 1, 8, "full")),
    "Baum-Welch, mixtures of 3, diagonal, 4 states, 4 columns, 100 x 500": partial(baum_welch, Shape(4, 3, 4, "diag")),
    "Baum-Welch, mixtures of 3, full, 4 states, 4 columns, 100 x 500": partial(baum_welch, Shape(4, 3, 4, "full")),
    "a streamed step, 4 states, Gaussian": partial(streamed, lambda: ss.Gaussian(np.arange(4), 1), 0),
    "a streamed step, 4 states, categorical": partial(streamed, lambda: ss.Categorical(0.6 * np.eye(4) + 0.1), 0),
    "a streamed step, 4 states, Gaussian, with a lag of 10": partial(
        streamed, lambda: ss.Gaussian(np.arange(4), 1), 10
    ),
    "a streamed step, 4 states, gamma": partial(streamed, lambda: ss.Gamma(np.arange(1, 5), 3), 0),
    "a streamed step, 4 states, gamma and von Mises columns": partial(
        streamed, lambda: ss.Independent([ss.Gamma(np.arange(1, 5), 3), ss.VonMises(np.arange(4), 2)]), 0
    ),
    "a streamed step, 4 states, Gaussian, with a transition covariate": streamed_with_a_covariate,
    "Japanese Vowels speakers, with settings by cross-validation": speakers,
}
