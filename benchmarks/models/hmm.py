"""`HMM`, `HMMClassifier` and `Filter`, beside hmmlearn and deeptime.

deeptime has only symbols and one Gaussian column, checks no input and does not guard against underflow. hmmlearn scales
where it can, which is its faster setting.
"""

import logging
import math
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

import sepset as ss
from benchmarks.hmm import as_deeptime, as_hmmlearn, fit_by_deeptime
from benchmarks.models import Call, Size, Sweep
from sepset.core.arrays import Array
from sepset.models.hmm.results import Path as HMMPath
from sepset.models.hmm.results import Sample

logging.getLogger("hmmlearn").setLevel(logging.ERROR)

Peers: TypeAlias = dict[str, Callable[[], Any]]

# The least and the most of each count.
_STATES = {"tiny": (2, 4), "middling": (6, 20), "large": (24, 48)}
_STEPS = {"tiny": (10, 40), "middling": (500, 2000), "large": (20_000, 40_000)}
_FIT_STATES = {"tiny": (2, 2), "middling": (3, 4), "large": (4, 6)}
_FIT_STEPS = {"tiny": (80, 200), "middling": (1000, 2500), "large": (10_000, 20_000)}
_KINDS = ("Gaussian", "categorical", "Poisson", "3 Gaussian columns", "full covariance", "mixture")
_ITERATIONS = 10
_RESTARTS = 10  # as in our default fit


def _draw(rng: np.random.Generator, bounds: tuple[int, int]) -> int:
    """A count, evenly on a logarithmic scale."""
    low, high = bounds
    return min(int(low * ((high + 1) / low) ** rng.random()), high)


def _emissions(kind: str, states: int, rng: np.random.Generator) -> ss.Emission:
    centres = 2.0 * np.arange(states) + rng.normal(size=states) / 4
    if kind == "Gaussian":
        return ss.Gaussian(centres, rng.uniform(0.5, 1.5, states))
    if kind == "categorical":
        return ss.Categorical(rng.dirichlet(np.ones(_draw(rng, (4, 26))), states))
    if kind == "Poisson":
        return ss.Poisson(1 + 3 * np.abs(centres))
    if kind == "mixture":
        means = centres[:, None, None] + rng.normal(size=(states, 2, 1))
        return ss.GaussianMixture(np.full((states, 2), 0.5), means, np.ones_like(means))
    means = 2 * rng.normal(size=(states, 3))
    if kind == "3 Gaussian columns":
        return ss.Gaussian(means, rng.uniform(0.5, 1.5, means.shape))
    factors = rng.normal(size=(states, 3, 3)) / 2
    return ss.Gaussian(means, covariances=factors @ factors.transpose(0, 2, 1) + np.eye(3))


def _model(kind: str, states: int, rng: np.random.Generator, leaving: float = 0.2) -> ss.HMM:
    transitions = (1 - leaving) * np.eye(states) + leaving * rng.dirichlet(np.ones(states), states)
    return ss.HMM(rng.dirichlet(np.ones(states)), transitions, _emissions(kind, states, rng))


def _sample(model: ss.HMM, steps: int | list[int], rng: np.random.Generator) -> Any:
    return model.sample(steps, seed=int(rng.integers(1 << 30))).values


def _as_columns(x: Array) -> Any:
    return x.reshape(len(x), -1)


def _same_path(ours: HMMPath, theirs: Array) -> bool:
    """Paths that tie may differ."""
    return bool((ours.indices == theirs).mean() > 0.9)


def _same_length(ours: Sample, theirs: tuple[Array, Array]) -> bool:
    """For draws, which differ."""
    return len(ours.values) == len(theirs[0])


def _no_worse(ours: ss.HMM, theirs: float) -> bool:
    """For fits from different starts. Our default gives up a little likelihood at each sequence's first step."""
    assert ours.report is not None
    return ours.report.log_likelihood > theirs - 3 - 1e-3 * abs(theirs)


# Queries


def _one_sequence(model: ss.HMM, x: Array, shape: str, *, with_deeptime: bool = False) -> Iterator[Call]:
    """The three everyday verbs."""
    peer = as_hmmlearn(model, "scaling")
    columns = _as_columns(x)
    scores: Peers = {"hmmlearn": partial(peer.score, columns)}
    paths: Peers = {"hmmlearn": partial(peer.predict, columns)}
    if with_deeptime:
        import deeptime.markov.hmm

        other = as_deeptime(model)
        scores["deeptime"] = partial(other.compute_observation_likelihood, x)
        densities = other.output_model.to_state_probability_trajectory
        matrix = other.transition_model.transition_matrix
        paths["deeptime"] = lambda: deeptime.markov.hmm.viterbi(matrix, densities(x), other.initial_distribution)
    yield Call(f"HMM.log_likelihood, {shape}", partial(model.log_likelihood, x), scores)
    yield Call(f"HMM.decode, {shape}", partial(model.decode, x), paths, _same_path)
    yield Call(f"HMM.smooth, {shape}", partial(model.smooth, x), {"hmmlearn": partial(peer.predict_proba, columns)})


def _forms_of_input(states: int, steps: int, rng: np.random.Generator) -> Iterator[Call]:
    """The peer takes only a matrix of numbers, so its user has to make one."""
    shape = f"{states} states x {steps:,} steps"
    model = _model("Gaussian", states, rng)
    peer = as_hmmlearn(model, "scaling")
    x = _sample(model, steps, rng)
    forms = {"a list": x.tolist(), "a series": pd.Series(x, pd.date_range("2000", periods=steps, freq="h"))}
    for form, given in forms.items():
        peers: Peers = {"hmmlearn": partial(lambda values: peer.score(np.asarray(values)[:, None]), given)}
        yield Call(f"HMM.log_likelihood of {form}, {shape}", partial(model.log_likelihood, given), peers)
    frame = pd.DataFrame({"x": x})
    peers = {"hmmlearn": partial(peer.score, frame)}
    yield Call(f"HMM.log_likelihood of a frame, {shape}", partial(model.log_likelihood, frame), peers)

    letters = ss.Categorical(rng.dirichlet(np.ones(4), states), "ACGT")
    named = ss.HMM(model.initial, model.transitions, letters, [f"state {k}" for k in range(states)])
    coded = as_hmmlearn(named, "scaling")
    codes = {letter: code for code, letter in enumerate("ACGT")}
    text = "".join(_sample(named, steps, rng))
    for form, symbols in {"a string": text, "a list of strings": list(text)}.items():
        peers = {"hmmlearn": lambda: coded.predict(np.array([codes[letter] for letter in text])[:, None])}
        yield Call(f"HMM.decode of {form}, {shape}", partial(named.decode, symbols), peers, _same_path)


def _other_verbs(states: int, steps: int, rng: np.random.Generator) -> Iterator[Call]:
    shape = f"{states} states x {steps:,} steps"
    model = _model("Gaussian", states, rng)
    peer = as_hmmlearn(model, "scaling")
    x, path = model.sample(steps, seed=0)
    columns = _as_columns(x)

    def last_filtered() -> Any:
        return peer.predict_proba(columns)[-1]

    def ahead() -> Any:
        return last_filtered() @ np.linalg.matrix_power(peer.transmat_, 10) @ peer.means_[:, 0]

    yield Call(f"HMM.filter, {shape}", lambda: model.filter(x)[-1], {"hmmlearn": last_filtered})
    yield Call(f"HMM.forecast, {shape}", lambda: model.forecast(x).means[model.columns[0]][-1], {"hmmlearn": ahead})
    likeliest: Peers = {"hmmlearn": lambda: peer.decode(columns, algorithm="map")[1]}
    yield Call(f"HMM.decode by posterior, {shape}", partial(model.decode, x, "posterior"), likeliest, _same_path)
    draws: Peers = {"deeptime": partial(as_deeptime(model).simulate, steps)}
    if steps < 5000:
        draws["hmmlearn"] = partial(peer.sample, steps)
    yield Call(f"HMM.sample, {shape}", partial(model.sample, steps), draws, _same_length)

    short = x[:2000]
    for verb in (model.log_likelihoods, model.predicted, model.log_forward):
        yield Call(f"HMM.{verb.__name__}, {shape}", partial(verb, x))
    yield Call(f"HMM.log_joint, {shape}", partial(model.log_joint, x, path))
    shape = f"{states} states x {len(short):,} steps"
    for verb in (model.log_backward, model.pair_marginals, model.sample_paths, model.check):
        yield Call(f"HMM.{verb.__name__}, {shape}", partial(verb, short))
    yield Call(f"HMM.best_paths, {shape}", partial(model.best_paths, short, 3))
    yield Call(f"Forecast.interval, {states} states", model.forecast(short).interval)
    for lag in (0, 5):
        stream = model.stream(lag)
        for value in x[:lag]:
            stream.update(value)
        yield Call(f"Filter.update with a lag of {lag}, {states} states", partial(stream.update, 0.5))
    yield Call(f"HMM.stream, {states} states", model.stream)

    gaussian = model.emissions
    assert isinstance(gaussian, ss.Gaussian)

    def built() -> ss.HMM:
        return ss.HMM(model.initial, model.transitions, ss.Gaussian(gaussian.means, gaussian.variances))

    # hmmlearn checks a model at its first use, so the two are compared up to there.
    first_use: Peers = {"hmmlearn": lambda: as_hmmlearn(model, "scaling").score(columns[:10])}
    yield Call(f"HMM(...) and a first score, {states} states", lambda: built().log_likelihood(x[:10]), first_use)
    yield Call(f"HMM.from_hmmlearn, {states} states", partial(ss.HMM.from_hmmlearn, peer))
    yield Call(f"HMM.to_bayesnet, {states} states", partial(_model("categorical", states, rng).to_bayesnet, 10))


def _batches(states: int, steps: int, rng: np.random.Generator) -> Iterator[Call]:
    model = _model("Gaussian", states, rng)
    peer = as_hmmlearn(model, "scaling")
    count = _draw(rng, (2, 15))
    lengths = [_draw(rng, (5, 5 + 4 * steps // count)) for _ in range(count)]
    data = _sample(model, lengths, rng)
    shape = f"{states} states x {count} sequences, {sum(lengths):,} steps"
    given = (_as_columns(data.steps), lengths)
    peers: Peers = {"hmmlearn": partial(peer.score, *given)}
    yield Call(f"HMM.log_likelihood, {shape}", partial(model.log_likelihood, data), peers)
    yield Call(
        f"HMM.decode, {shape}", partial(model.decode, data), {"hmmlearn": partial(peer.predict, *given)}, _same_path
    )
    peers = {"hmmlearn": partial(peer.predict_proba, *given)}
    yield Call(f"HMM.smooth, {shape}", lambda: model.smooth(data).steps, peers)

    models: dict[str | int, ss.HMM] = {name: _model("Gaussian", states, rng) for name in range(3)}
    classifier = ss.HMMClassifier(models)
    others = [as_hmmlearn(each, "scaling") for each in models.values()]

    def by_peer(sequences: list[Any]) -> Any:
        return np.array([[other.score(x[:, None]) for other in others] for x in sequences]).argmax(axis=1)

    classes = np.arange(count) % 3
    yield Call(f"HMMClassifier(...), {states} states", partial(ss.HMMClassifier, models))
    yield Call(
        f"HMMClassifier.predict, {shape}", partial(classifier.predict, data), {"hmmlearn": partial(by_peer, list(data))}
    )
    one = f"{states} states x {lengths[0]:,} steps"
    yield Call(
        f"HMMClassifier.predict, {one}", partial(classifier.predict, data[0]), {"hmmlearn": partial(by_peer, [data[0]])}
    )
    yield Call(f"HMMClassifier.predict_proba, {shape}", partial(classifier.predict_proba, data))
    yield Call(f"HMMClassifier.evaluate, {shape}", partial(classifier.evaluate, data, classes))


# Learning


def _refit(kind: str, states: int, steps: int, rng: np.random.Generator) -> Call:
    model = _model(kind, states, rng)
    x = _sample(model, steps, rng)

    def ours() -> Any:
        report = model.refit(x, max_iter=_ITERATIONS, tol=None).report
        assert report is not None
        return report.history[:-1]

    peers: Peers = {"hmmlearn": lambda: list(as_hmmlearn(model, "scaling").fit(_as_columns(x)).monitor_.history)}
    if kind in ("Gaussian", "categorical"):
        peers["deeptime"] = partial(fit_by_deeptime, as_deeptime(model), [x])
    return Call(f"HMM.refit, {_ITERATIONS} iterations, {kind}, {states} states x {steps:,} steps", ours, peers)


def _fit_by_hmmlearn(x: Array, states: int, restarts: int, lengths: list[int] | None = None) -> float:
    """The best log-likelihood from so many of its starts, each run to our default tolerance."""
    from hmmlearn.hmm import GaussianHMM

    best = -math.inf
    for seed in range(restarts):
        peer = GaussianHMM(states, n_iter=1000, tol=1e-8 * len(x), random_state=seed, implementation="scaling")
        best = max(best, peer.fit(_as_columns(x), lengths).monitor_.history[-1])
    return best


def _fits(size: Size, rng: np.random.Generator) -> Iterator[Call]:
    states = _draw(rng, _FIT_STATES[size])
    steps = _draw(rng, _FIT_STEPS[size])
    shape = f"{states} states x {steps:,} steps"
    for kind in ("Gaussian", "categorical", "full covariance"):
        yield _refit(kind, states, steps, rng)

    model = _model("Gaussian", states, rng, leaving=0.1)
    x, path = model.sample(steps, seed=0)
    yield Call(f"HMM.fit with labels, {shape}", partial(ss.HMM.fit, x, labels=path))
    yield Call(f"HMM.intervals, {shape}", partial(model.refit(x).intervals, x))
    for restarts in (1, _RESTARTS):
        peers: Peers = {}
        if size != "large":  # There it takes half a minute.
            peers["hmmlearn"] = partial(_fit_by_hmmlearn, x, states, restarts)
        yield Call(
            f"HMM.fit, {restarts} starts, {shape}", partial(ss.HMM.fit, x, states, restarts=restarts), peers, _no_worse
        )

    data = _sample(model, [steps // 4] * 8, rng)
    yield Call(f"HMMClassifier.fit, 2 classes, {shape}", partial(ss.HMMClassifier.fit, data, np.arange(8) % 2, states))


# The suites


def calls(size: Size, rng: np.random.Generator) -> Iterator[Call]:
    """Every verb, and the everyday ones with each kind of emission that a peer has."""
    import deeptime.markov.hmm  # noqa: F401  The limit reaches only the libraries that are loaded.
    import hmmlearn.hmm  # noqa: F401
    from threadpoolctl import threadpool_limits

    # On small inputs the peers are fastest with no threads, and on a busy machine by a thousand times.
    with threadpool_limits(None if size == "large" else 1):
        yield from _calls(size, rng)


def _calls(size: Size, rng: np.random.Generator) -> Iterator[Call]:
    def shape() -> tuple[int, int]:
        return _draw(rng, _STATES[size]), _draw(rng, _STEPS[size])

    for kind in _KINDS:
        states, steps = shape()
        model = _model(kind, states, rng)
        described = f"{kind}, {states} states x {steps:,} steps"
        with_deeptime = kind in ("Gaussian", "categorical")
        yield from _one_sequence(model, _sample(model, steps, rng), described, with_deeptime=with_deeptime)
    yield from _forms_of_input(*shape(), rng)
    yield from _other_verbs(*shape(), rng)
    yield from _batches(*shape(), rng)
    yield from _fits(size, rng)


def everyday(rng: np.random.Generator) -> Iterator[Call]:
    """One sequence, at the corners of 2 to 100 states and 10 to 1,000 steps, and at points between."""
    shapes = [(2, 10), (2, 1000), (100, 10), (100, 1000)]
    shapes += [(_draw(rng, (3, 99)), _draw(rng, (11, 999))) for _ in range(3)]
    for kind in ("Gaussian", "categorical"):
        for states, steps in shapes:
            model = _model(kind, states, rng)
            yield from _one_sequence(model, _sample(model, steps, rng), f"{kind}, {states} states x {steps:,} steps")


def commands(size: Size, rng: np.random.Generator, folder: Path) -> Iterator[str]:
    """Each verb of the command, on one column of numbers."""
    states = _draw(rng, _FIT_STATES[size])
    steps = _draw(rng, _FIT_STEPS[size])
    levels = _sample(_model("Gaussian", states, rng), steps, rng)
    pd.DataFrame({"level": levels}).to_csv(folder / "series.csv", index=False)
    yield f"fit hmm series.csv --states {states} --output hmm.json"
    yield "show hmm.json"
    for verb in ("score", "decode", "forecast"):
        yield f"{verb} hmm.json series.csv"
    yield f"sample hmm.json --steps {steps}"


def sweeps(rng: np.random.Generator) -> Iterator[Sweep]:
    """Across the choice of back end, the cutting of long sequences, and the widths of the vectors."""

    def job(verb: str, states: int, lengths: list[int], *, is_slow: bool = False) -> Callable[[], Any]:
        model = _model("Gaussian", states, rng, leaving=1e-4 if is_slow else 0.2)
        if is_slow:  # With states that look alike, the chain takes long to forget its start.
            model = ss.HMM(model.initial, model.transitions, ss.Gaussian(np.linspace(0, 0.1, states), 1.0))
        data = _sample(model, lengths, rng)
        if verb == "refit":
            return partial(model.refit, data, max_iter=2, tol=None)
        return partial(getattr(model, verb), data)

    def by_steps(verb: str, states: int, is_slow: bool, steps: int) -> Callable[[], Any]:
        return job(verb, states, [steps], is_slow=is_slow)

    def by_sequences(verb: str, states: int, count: int) -> Callable[[], Any]:
        return job(verb, states, [1000] * count)

    def by_longest(verb: str, longest: int) -> Callable[[], Any]:
        return job(verb, 12, [longest] + [50] * 400)

    def by_states(verb: str, states: int) -> Callable[[], Any]:
        return job(verb, states, [1000])

    lengths = [1000, 2048, 2049, 4096, 4097, 8000, 16_000, 32_000, 64_000, 140_000, 280_000]
    for verb in ("log_likelihood", "decode", "refit"):
        for states, is_slow in ((2, False), (6, False), (6, True), (14, False), (14, True), (60, True)):
            name = f"HMM.{verb}, {states} {'slow' if is_slow else 'fast'} states, by steps"
            yield Sweep(name, lengths[:-2] if states > 16 else lengths, partial(by_steps, verb, states, is_slow))
        for states in (3, 12, 40):
            counts = [1, 2, 3, 4, 6, 8, 12, 15, 16, 17, 24, 32, 64]
            yield Sweep(f"HMM.{verb}, {states} states, by sequences", counts, partial(by_sequences, verb, states))
        longest = [50, 500, 2000, 8000, 32_000, 128_000]
        name = f"HMM.{verb}, 400 short sequences, by the steps of one more"
        yield Sweep(name, longest, partial(by_longest, verb), lambda steps: steps + 20_000)
        counts = [2, 4, 5, 8, 9, 16, 17, 32, 33, 64, 65, 128]
        yield Sweep(f"HMM.{verb}, 1,000 steps, by states", counts, partial(by_states, verb), lambda k: (k + 16) ** 2)
