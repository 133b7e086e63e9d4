"""HMMs with few transitions, beside hmmlearn in its faster setting. It takes only a dense matrix.

A model here is *given dense* if we get that same matrix, and have to find its zeros. No peer can hold the largest
models, so those rows have none.
"""

import logging
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

import sepset as ss
from benchmarks.hmm import as_hmmlearn
from benchmarks.models import Call, Size, Sweep
from sepset.core.arrays import Ints
from sepset.models.hmm.results import Path as Decoded

logging.getLogger("hmmlearn").setLevel(logging.ERROR)

# The least and the most of each count.
_STATES = {"tiny": (4, 12), "middling": (60, 150), "large": (300, 500)}
_STEPS = {"tiny": (10, 40), "middling": (300, 1000), "large": (1500, 2500)}
_PATTERNS = ("banded", "left-to-right", "scattered", "banded with a hub")
_ITERATIONS = 3
_MOST_PAIR_CELLS = 10_000_000


def _draw(rng: np.random.Generator, bounds: tuple[int, int]) -> int:
    return int(rng.integers(bounds[0], bounds[1] + 1))


def _matrix(pattern: str, states: int, rng: np.random.Generator, reach: int = 1) -> sparse.csr_array:
    """Each state has about 2 `reach` + 1 transitions."""
    offsets = np.arange(2 * reach + 1) - (0 if pattern == "left-to-right" else reach)
    sources = np.repeat(np.arange(states), len(offsets))
    targets = (sources + np.tile(offsets, states)).clip(0, states - 1)
    weights = rng.uniform(0.5, 1.0, len(sources))
    if pattern == "scattered":
        targets = rng.integers(states, size=len(sources))
    elif pattern == "left-to-right":
        weights[sources == targets] *= 10
    elif pattern == "banded with a hub":  # Every state may go back to the first.
        sources = np.append(sources, np.arange(states))
        targets = np.append(targets, np.zeros(states, int))
        weights = np.append(weights, np.full(states, 0.01))
    matrix = sparse.csr_array((weights, (sources, targets)), (states, states))
    return sparse.csr_array(matrix / matrix.sum(axis=1)[:, None])


def _model(pattern: str, kind: str, states: int, rng: np.random.Generator, reach: int = 1) -> ss.HMM:
    emissions: ss.Emission = ss.Gaussian(np.arange(states) + rng.normal(size=states), rng.uniform(1, 2, states))
    if kind == "categorical":
        emissions = ss.Categorical(rng.dirichlet(np.ones(_draw(rng, (4, 26))), states))
    initial: Any = 0 if pattern == "left-to-right" else np.full(states, 1 / states)
    return ss.HMM(initial, _matrix(pattern, states, rng, reach), emissions)


def _given_dense(model: ss.HMM) -> ss.HMM:
    return ss.HMM(model.initial, model.transitions.toarray(), model.emissions)


def _sample(model: ss.HMM, steps: int | list[int], rng: np.random.Generator) -> Any:
    return model.sample(steps, seed=int(rng.integers(1 << 30))).values


def _same_path(ours: Decoded, theirs: Ints) -> bool:
    """Paths that tie may differ."""
    return bool((ours.indices == theirs).mean() > 0.9)


def _queries(model: ss.HMM, dense: ss.HMM, data: ss.Sequences, shape: str) -> Iterator[Call]:
    """The three everyday verbs."""
    peer = as_hmmlearn(dense, "scaling")
    given = (data.steps[:, None], data.lengths)
    x = data[0] if len(data) == 1 else data

    def smoothed() -> Any:
        gamma = model.smooth(x)
        return gamma if len(data) == 1 else gamma.steps

    yield Call(
        f"HMM.log_likelihood, {shape}", partial(model.log_likelihood, x), {"hmmlearn": partial(peer.score, *given)}
    )
    yield Call(
        f"HMM.decode, {shape}", partial(model.decode, x), {"hmmlearn": partial(peer.predict, *given)}, _same_path
    )
    yield Call(f"HMM.smooth, {shape}", smoothed, {"hmmlearn": partial(peer.predict_proba, *given)})


def _other_verbs(states: int, steps: int, rng: np.random.Generator) -> Iterator[Call]:
    shape = f"banded, {states} states x {steps:,} steps"
    model = _model("banded", "categorical", states, rng)
    dense = _given_dense(model)
    peer = as_hmmlearn(dense, "scaling")
    x, path = model.sample(steps, seed=0)
    column = x[:, None]

    def last_filtered() -> Any:
        return peer.predict_proba(column)[-1]

    def refitted() -> Any:
        report = model.refit(x, max_iter=_ITERATIONS, tol=None).report
        assert report is not None
        return report.history[:-1]

    def refitted_by_peer() -> Any:
        return list(as_hmmlearn(dense, "scaling").set_params(n_iter=_ITERATIONS).fit(column).monitor_.history)

    def built() -> float:
        return ss.HMM(model.initial, model.transitions, model.emissions).log_likelihood(x)

    yield Call(f"HMM.filter, {shape}", lambda: model.filter(x)[-1], {"hmmlearn": last_filtered})
    ahead = {"hmmlearn": lambda: last_filtered() @ peer.transmat_}
    yield Call(f"HMM.forecast, {shape}", lambda: model.forecast(x).probabilities[0], ahead)
    likeliest = {"hmmlearn": lambda: peer.decode(column, algorithm="map")[1]}
    yield Call(f"HMM.decode by posterior, {shape}", partial(model.decode, x, "posterior"), likeliest, _same_path)
    draws = {"hmmlearn": lambda: len(peer.sample(steps)[0])}
    yield Call(f"HMM.sample, {shape}", lambda: len(model.sample(steps).values), draws)
    yield Call(f"HMM.refit, {shape}", refitted, {"hmmlearn": refitted_by_peer})
    # hmmlearn checks a model at its first use, so the two are compared up to there.
    first_use = {"hmmlearn": lambda: as_hmmlearn(dense, "scaling").score(column)}
    yield Call(f"HMM(...) and a first score, {shape}", built, first_use)

    for verb in (model.log_likelihoods, model.predicted, model.log_forward, model.log_backward, model.sample_paths):
        yield Call(f"HMM.{verb.__name__}, {shape}", partial(verb, x))
    yield Call(f"HMM.check, {shape}", partial(model.check, x))
    yield Call(f"HMM.log_joint, {shape}", partial(model.log_joint, x, path))
    yield Call(f"HMM.best_paths, {shape}", partial(model.best_paths, x, 3))
    yield Call(f"Path.probabilities, {shape}", model.decode(x).probabilities)
    few = x[: _MOST_PAIR_CELLS // states**2]
    yield Call(f"HMM.pair_marginals, banded, {states} states x {len(few)} steps", partial(model.pair_marginals, few))
    for lag in (0, 5):
        live = model.stream(lag)
        for value in x[:lag]:  # It looks back only once it has so many steps.
            live.update(value)
        yield Call(f"Filter.update with a lag of {lag}, banded, {states} states", partial(live.update, 0))
    fit = partial(ss.HMM.fit, x, states, pattern=model.transitions, emissions="categorical")
    yield Call(f"HMM.fit to labels, {shape}", partial(fit, labels=path))
    yield Call(f"HMM.fit, 2 starts of 10 iterations, {shape}", partial(fit, restarts=2, max_iter=10))


def calls(size: Size, rng: np.random.Generator) -> Iterator[Call]:
    """The everyday verbs on each pattern and on a batch, and then every other verb on a band."""
    for pattern in _PATTERNS:
        states = _draw(rng, _STATES[size])
        steps = _draw(rng, _STEPS[size])
        kind = "categorical" if pattern in ("left-to-right", "scattered") else "Gaussian"
        model = _model(pattern, kind, states, rng, reach=_draw(rng, (1, 3)))
        shape = f"{pattern}, {kind}, {states} states x {steps:,} steps"
        yield from _queries(model, _given_dense(model), _sample(model, [steps], rng), shape)

    states = _draw(rng, _STATES[size])
    count = _draw(rng, (8, 40))
    dense = _given_dense(_model("banded", "Gaussian", states, rng))
    data = _sample(dense, [_draw(rng, (2, 4 + 2 * _STEPS[size][1] // count)) for _ in range(count)], rng)
    yield from _queries(dense, dense, data, f"banded, given dense, {states} states x {count} sequences")
    states = _draw(rng, _STATES[size])
    yield from _other_verbs(states, max(_draw(rng, _STEPS[size]), states), rng)


def everyday(rng: np.random.Generator) -> Iterator[Call]:
    """A band of 200 to 400 states on over 2,048 steps; and 100,000 states, beside a tenth as many ten times over."""
    for kind, states in (("Gaussian", 200), ("categorical", _draw(rng, (201, 400)))):
        steps = _draw(rng, (2049, 4000))
        reach = _draw(rng, (1, 2))
        dense = _given_dense(_model("banded", kind, states, rng, reach))
        shape = f"a band of {2 * reach + 1}, given dense, {kind}, {states} states x {steps:,} steps"
        yield from _queries(dense, dense, _sample(dense, [steps], rng), shape)

    huge, smaller = (_model("banded", "Gaussian", states, rng) for states in (100_000, 10_000))
    x = _sample(huge, 1000, rng)
    longer = _sample(smaller, 10_000, rng)
    for verb in ("log_likelihood", "decode"):
        name = f"HMM.{verb}, a band of 3, 100,000 states x 1,000 steps, beside 10,000 x 10,000"
        yield Call(name, partial(getattr(huge, verb), x), plain=partial(getattr(smaller, verb), longer))


def commands(size: Size, rng: np.random.Generator, folder: Path) -> Iterator[str]:
    """Each verb of the command that takes a sparse model."""
    steps = _draw(rng, _STEPS[size])
    states = 20_000 if size == "large" else _draw(rng, _STATES[size])
    model = _model("banded", "Gaussian", states, rng)
    ss.save(model, folder / "sparse.json")
    np.savetxt(folder / "series.csv", _sample(model, steps, rng), header="value", comments="")
    yield "show sparse.json"
    for verb in ("score", "decode", "forecast", "evaluate"):
        yield f"{verb} sparse.json series.csv"
    yield f"sample sparse.json --steps {steps}"


def sweeps(rng: np.random.Generator) -> Iterator[Sweep]:
    """Across the choice of back end, the length of a segment, and the limit on dense models."""

    def job(verb: str, model: ss.HMM, lengths: list[int]) -> Callable[[], Any]:
        return partial(getattr(model, verb), _sample(model, lengths, rng))

    def by_steps(verb: str, steps: int) -> Callable[[], Any]:
        return job(verb, _given_dense(_model("banded", "Gaussian", 300, rng)), [steps])

    def by_states(verb: str, pattern: str, states: int) -> Callable[[], Any]:
        return job(verb, _model(pattern, "Gaussian", states, rng), [500])

    def by_reach(verb: str, reach: int) -> Callable[[], Any]:
        return job(verb, _given_dense(_model("banded", "Gaussian", 128, rng, reach)), [1000])

    def by_sequences(verb: str, count: int) -> Callable[[], Any]:
        return job(verb, _given_dense(_model("left-to-right", "Gaussian", 48, rng)), [200] * count)

    for verb in ("log_likelihood", "decode", "smooth"):
        lengths = [100, 218, 219, 225, 450, 1000, 2048, 2049, 8000, 20_000]
        yield Sweep(f"HMM.{verb}, a band of 300 states, by steps", lengths, partial(by_steps, verb))
        for pattern in ("banded", "scattered", "banded with a hub"):
            counts = [16, 19, 20, 32, 48, 64, 128, 256, 1024, 4096, 4097, 10_000]
            yield Sweep(f"HMM.{verb}, {pattern}, by states", counts, partial(by_states, verb, pattern))
        reaches = [1, 2, 4, 8, 12, 16, 17, 20, 32]
        yield Sweep(f"HMM.{verb}, 128 states, by a band's reach", reaches, partial(by_reach, verb), lambda r: r + 3)
        counts = [1, 2, 4, 8, 16, 17, 32, 128]
        yield Sweep(f"HMM.{verb}, 48 states left to right, by sequences", counts, partial(by_sequences, verb))
