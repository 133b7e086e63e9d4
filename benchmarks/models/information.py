"""The value of information, beside pyAgrum's mutual information, which takes a query for each candidate."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import sepset as ss
from benchmarks.models import Call, Size, Sweep
from benchmarks.models.networks import random_network

_VARIABLES = {"tiny": (5, 9), "middling": (30, 45), "large": (150, 200)}


def _diagram(net: ss.BayesNet, rng: np.random.Generator) -> ss.InfluenceDiagram:
    """A network with one decision, which is paid by its first variable."""
    payoffs = rng.normal(size=(len(net.variables["v0"]), 3))
    decision = ss.Decision("act", ["a", "b", "c"])
    return ss.InfluenceDiagram([*net.cpts.values(), decision, ss.Utility("gain", payoffs, ["v0", "act"])])


def _ours(net: ss.BayesNet) -> list[float]:
    values = net.value_of_information("v0")
    return [values[name] for name in net.variables if name != "v0"]


def _pyagrum(net: ss.BayesNet) -> Callable[[], list[float]]:
    import pyagrum

    with TemporaryDirectory() as folder:
        path = str(Path(folder) / "net.bif")
        ss.save(net, path)
        theirs = pyagrum.loadBN(path)

    others = [name for name in net.variables if name != "v0"]

    def with_one_engine() -> list[float]:
        engine = pyagrum.LazyPropagation(theirs)
        return [pyagrum.InformationTheory(engine, "v0", name).mutualInformationXY() for name in others]

    def with_an_engine_each() -> list[float]:
        queries = (pyagrum.InformationTheory(pyagrum.LazyPropagation(theirs), "v0", name) for name in others)
        return [query.mutualInformationXY() for query in queries]

    try:
        with_one_engine()
    except pyagrum.UndefinedElement:  # One engine is the faster way, but it fails on about half of these networks.
        return with_an_engine_each
    return with_one_engine


def _agree(ours: list[float], theirs: list[float]) -> bool:
    return bool(np.allclose(ours, theirs, atol=1e-5))  # pyAgrum reads a file's numbers in single precision.


def calls(size: Size, rng: np.random.Generator) -> Iterator[Call]:
    """Every variable as a candidate, for a target and for a decision."""
    count = int(rng.integers(*_VARIABLES[size]))
    net = random_network(rng, count)
    label = f"value_of_information, {count} variables"
    yield Call(f"BayesNet.{label}", partial(_ours, net), {"pyAgrum": _pyagrum(net)}, _agree)
    yield Call(f"InfluenceDiagram.{label}", _diagram(net, rng).value_of_information)


def commands(size: Size, rng: np.random.Generator, folder: Path) -> Iterator[str]:
    """Both verbs, and those that show a diagram."""
    net = random_network(rng, int(rng.integers(*_VARIABLES[size])))
    ss.save(net, folder / "signs.json")
    ss.save(_diagram(net, rng), folder / "choice.json")
    yield "value-of-information signs.json v0 -e v4=s1"
    yield "value-of-information choice.json"
    yield "solve choice.json"
    yield "show choice.json"
    yield "explain choice.json"


def sweeps(rng: np.random.Generator) -> Iterator[Sweep]:
    """The time follows the candidates, and not their square."""

    def ranking(count: int) -> Callable[[], object]:
        signs = [ss.CPT(f"s{i}", range(3), rng.dirichlet([2] * 3, 4), "cause") for i in range(count)]
        return partial(ss.BayesNet([ss.CPT("cause", range(4), [0.25] * 4), *signs]).value_of_information, "cause")

    yield Sweep("BayesNet.value_of_information, by candidates", [100, 1000, 10_000], ranking)
