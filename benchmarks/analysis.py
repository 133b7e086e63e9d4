"""Full covariances and mixtures beside hmmlearn, a streamed step, and classifying speakers."""

import gzip
import itertools
import logging
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import sepset as ss
from benchmarks.harness import ALONE, compared, data_file, duration, timed

ITERATIONS = 10
logging.getLogger("hmmlearn").setLevel(logging.ERROR)


def _model(states: int, parts: int, columns: int, form: str, shift: float) -> ss.HMM:
    rng = np.random.default_rng(0)
    means, roots = (
        rng.normal(size=(states, parts, columns)) * 2 + shift,
        rng.normal(size=(states, parts, columns, columns)),
    )
    covariances = roots @ roots.swapaxes(2, 3) / columns + np.eye(columns)
    spreads = {"covariances": covariances} if form == "full" else {"variances": covariances.diagonal(axis1=2, axis2=3)}
    emissions: ss.Emission = ss.GaussianMixture(np.full((states, parts), 1 / parts), means, **spreads)
    if parts == 1:
        emissions = ss.Gaussian(means[:, 0], covariances=covariances[:, 0])
    return ss.HMM(np.full(states, 1 / states), 0.7 * np.eye(states) + 0.3 / states, emissions)


def _hmmlearn(model: ss.HMM, form: str) -> Any:
    from hmmlearn import hmm

    own: Any = model.emissions
    common = {
        "covariance_type": form,
        "n_iter": ITERATIONS,
        "tol": -np.inf,
        "init_params": "",
        "implementation": "scaling",
    }
    if isinstance(own, ss.Gaussian):
        peer = hmm.GaussianHMM(own.n_states, covars_prior=0, covars_weight=0, **common)
    else:
        peer = hmm.GMMHMM(own.n_states, own.weights.shape[1], **common)
        peer.weights_ = own.weights.copy()
        # It would run k-means for a start that it then does not use.
        peer.n_features, peer._init = own.n_columns, lambda *_: (peer._init_covar_priors(), peer._fix_priors_shape())
    peer.startprob_, peer.transmat_, peer.means_ = model.initial.copy(), model.transitions.copy(), own.means.copy()
    peer.covars_ = np.array(own.covariances if form == "full" else own.variances)
    return peer


def baum_welch(*shape: Any) -> str:
    """hmmlearn takes a mixture's variances about the old means, so only the first log-likelihood is the same there."""
    model, data = _model(*shape, 0.5), _model(*shape, 0.0).sample([500] * 100, seed=0).values  # type: ignore[call-arg]
    ours = timed(lambda: model.refit(data, max_iter=ITERATIONS, tol=None).report)
    if ALONE:
        return duration(ours.seconds / ITERATIONS)
    peer = timed(lambda: _hmmlearn(model, shape[3]).fit(data.steps, data.lengths), 0, 1)
    history, same = list(peer.answer.monitor_.history), ITERATIONS if shape[1] == 1 else 1
    np.testing.assert_allclose(ours.answer.history[:same], history[:same], rtol=1e-9)
    assert ours.answer.history[-2] >= history[-1] - 1e-4 * abs(history[-1])
    return compared(ours, {"hmmlearn": peer}, ITERATIONS)


def _a_step(live: Any, sample: Any) -> str:
    values = sample.values.tolist()
    return duration(timed(lambda: [live.update(value) for value in values][-1]).seconds / len(values))


def streamed(emissions: Callable[[], ss.Emission], lag: int) -> str:
    model = ss.HMM(np.full(4, 0.25), 0.8 * np.eye(4) + 0.05, emissions())
    return _a_step(model.stream(lag), model.sample(10_000, seed=0))


def streamed_with_a_covariate() -> str:
    rng = np.random.default_rng(0)
    effects, source = ss.TransitionEffects(rng.normal(size=(4, 4, 1))), ss.Source(("x", "z"))
    model = ss.HMM(
        np.full(4, 0.25), 0.8 * np.eye(4) + 0.05, ss.Gaussian(np.arange(4), 1), effects=effects, source=source
    )
    return _a_step(model.stream(), model.sample(10_000, seed=0, covariates=rng.normal(size=(10_000, 1))))


def _vowels(part: str) -> tuple[list[Any], Any]:
    text = gzip.decompress(data_file(f"series/JapaneseVowels_{part}.ts.gz").read_bytes()).decode()
    lines = [line.split(":") for line in text.splitlines() if line[:1] not in "@#"]
    return [np.array([cells.split(",") for cells in line[:-1]], float).T for line in lines], np.array(
        [line[-1] for line in lines]
    )


def speakers() -> str:
    (x, y), (test, answers) = _vowels("TRAIN"), _vowels("TEST")

    def fitted(rows: Any, states: int, covariance: str) -> ss.HMMClassifier:
        chosen = ss.Sequences([x[row] for row in rows])
        return ss.HMMClassifier.fit(chosen, y[rows], states, covariance=covariance, pattern="left-to-right", restarts=1)

    def validated(settings: tuple[int, str]) -> tuple[float, float]:
        folds = [np.arange(start, len(x), 10) for start in range(10)]
        found = [
            fitted(np.delete(np.arange(len(x)), rows), *settings).evaluate(
                ss.Sequences([x[row] for row in rows]), y[rows]
            )
            for rows in folds
        ]
        return round(float(np.mean([each.accuracy for each in found])), 9), -float(
            np.mean([each.log_loss for each in found])
        )

    best = max(itertools.product(range(1, 6), ("diagonal", "shared", "full")), key=validated)
    accuracy = fitted(np.arange(len(x)), *best).evaluate(ss.Sequences(test), answers).accuracy
    return f"{accuracy:.2%} of the test set, with {best[0]} states from left to right and {best[1]} covariances"


ROWS: dict[str, Callable[[], str]] = {
    "Baum-Welch, full covariance, 8 states, 8 columns, 100 x 500": partial(baum_welch, 8, 1, 8, "full"),
    "Baum-Welch, mixtures of 3, diagonal, 4 states, 4 columns, 100 x 500": partial(baum_welch, 4, 3, 4, "diag"),
    "Baum-Welch, mixtures of 3, full, 4 states, 4 columns, 100 x 500": partial(baum_welch, 4, 3, 4, "full"),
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
