"""Exact inference in Bayesian networks, beside pyAgrum."""

import os
import statistics
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.testing import assert_allclose

import sepset as ss
from benchmarks.harness import ALONE, DATA, Timing, compared, data_file, duration, in_fresh_process, timed
from sepset.core.arrays import Floats
from sepset.core.names import Name

NETWORKS = (
    "alarm",
    "hepar2",
    "win95pts",
    "pathfinder",
    "andes",
    "pigs",
    "diabetes",
    "mildew",
    "water",
    "barley",
    "munin",
)
_ROWS_TO_CHOOSE_A_SETTING = 100
_RATIOS: list[float] = []  # of pyAgrum's time to ours, for each network so far


class _PeerSetting(NamedTuple):
    """One way to run pyAgrum."""

    engine_class: type
    threads: int

    def engine(self, peer_network: object) -> Any:
        engine = self.engine_class(peer_network)
        engine.setNumberOfThreads(self.threads)
        return engine


def path_of(name: str) -> Path:
    """The file of a network from the bnlearn repository. The large ones are gzipped."""
    plain = f"bayesnet/{name}.bif"
    return data_file(plain if (DATA / plain).exists() else f"{plain}.gz")


@cache
def network(name: str) -> ss.BayesNet:
    """A network from the bnlearn repository, loaded once."""
    net: ss.BayesNet = ss.load(path_of(name))
    return net


def forget_plans(net: ss.BayesNet) -> None:
    """Drop what a network has kept of the plans of its questions."""
    vars(net).pop("junction", None)
    vars(net).pop("listings", None)


def half_the_leaves(net: ss.BayesNet) -> dict[Name, Name]:
    """Evidence on every other leaf. It comes from one draw, so that it is possible."""
    parents = {parent for parent, _ in net.edges}
    leaves = [name for name in net.variables if name not in parents]
    case = net.sample(1, seed=0).row(0, named=True)
    return {name: case[name] for name in leaves[::2]}


def with_blanks(table: pl.DataFrame, share: float) -> pl.DataFrame:
    """The table with this share of its cells blanked at random."""
    rng = np.random.default_rng(0)
    return pl.DataFrame([column.set(pl.Series(rng.random(len(column)) < share), None) for column in table])


def twin(net: ss.BayesNet) -> Any:
    """The same doubles in pyAgrum, whose own reader would round them to floats."""
    import pyagrum

    peer = pyagrum.BayesNet()
    for name, states in net.variables.items():
        peer.add(pyagrum.LabelizedVariable(name, name, list(states)))
    for name, cpt in net.cpts.items():
        for parent in reversed(cpt.parents):
            peer.addArc(parent, name)
        peer.cpt(name).fillWith(cpt.table.reshape(-1).tolist())
    return peer


def _fastest(run: Callable[[_PeerSetting], object], budget: float) -> tuple[_PeerSetting, Timing]:
    """The best of pyAgrum's two engines, each on one thread and on all."""
    import pyagrum

    timings = {}
    for engine_class in (pyagrum.LazyPropagation, pyagrum.ShaferShenoyInference):
        for threads in {1, os.cpu_count() or 1}:
            setting = _PeerSetting(engine_class, threads)
            timings[setting] = timed(partial(run, setting), budget, least=1)
    best = min(timings, key=lambda setting: timings[setting].seconds)
    return best, timings[best]


def all_marginals(name: str) -> str:
    """Every variable's posterior, given half the leaves. Each side plans afresh in every call."""
    net = network(name)
    evidence = half_the_leaves(net)

    def ask() -> list[Floats]:
        answer = net.marginals(evidence=evidence)
        return [answer.vector(variable) for variable in net.variables]

    def ask_afresh() -> list[Floats]:
        forget_plans(net)
        return ask()

    ours = timed(ask_afresh, 0.5, least=3)
    with_plan_kept = f"; with the plan kept, {duration(timed(ask, 0.5, least=3).seconds)}"
    if ALONE:
        return f"{duration(ours.seconds)}{with_plan_kept}; {net.cost(evidence).cells:.2g} cells"

    peer_network = twin(net)

    def ask_peer(setting: _PeerSetting) -> tuple[object, list[object]]:
        engine = setting.engine(peer_network)
        engine.setEvidence(evidence)
        engine.makeInference()
        # The posteriors belong to the engine, so that is kept alive with them.
        return engine, [engine.posterior(variable) for variable in net.variables]

    _, peer = _fastest(ask_peer, 0.3)
    _, posteriors = peer.answer
    expected = [posterior.toarray() for posterior in posteriors]
    assert_allclose(np.concatenate(ours.answer), np.concatenate(expected), atol=1e-10)
    _RATIOS.append(peer.seconds / ours.seconds)
    return compared(ours, {"pyAgrum": peer}) + with_plan_kept


def geometric_mean() -> str:
    """The mean ratio of the rows of `all_marginals` that have been run."""
    if not _RATIOS:
        return "no ratio was measured"
    return f"{statistics.geometric_mean(_RATIOS):6.1f}x  over {len(_RATIOS)} networks"


def many_rows(name: str, target: str, rows: int = 10_000) -> str:
    """One variable's posterior in each of many rows, of which 30% of the cells are blank."""
    net = network(name)
    table = with_blanks(net.sample(rows, seed=0).drop(target), 0.3)

    def ask_afresh() -> Floats:
        forget_plans(net)
        return net.predict_proba(table, target)

    ours = timed(ask_afresh)
    if ALONE:
        return duration(ours.seconds)

    peer_network = twin(net)
    cases = [{key: cell for key, cell in row.items() if cell is not None} for row in table.to_dicts()]

    def ask_peer(count: int, setting: _PeerSetting) -> Floats:
        engine = setting.engine(peer_network)
        engine.addTarget(target)
        posteriors = []
        for case in cases[:count]:
            engine.setEvidence(case)
            posteriors.append(engine.posterior(target).toarray())
        return np.array(posteriors)

    setting, _ = _fastest(partial(ask_peer, _ROWS_TO_CHOOSE_A_SETTING), 0.1)
    peer = timed(partial(ask_peer, rows, setting), 0, least=1)
    assert_allclose(ours.answer, peer.answer, atol=1e-10)
    return compared(ours, {"pyAgrum": peer})


def munin() -> str:
    """The time to read the largest network, and the memory to query it."""
    peak, printed = in_fresh_process(f"""
        ss.BayesNet, ss.load
        start = time.perf_counter()
        net = ss.load({str(path_of("munin"))!r})
        print(time.perf_counter() - start)
        net.marginals()
    """)
    return f"loads in {duration(float(printed))}; peak {peak:.0f} MB for all marginals with no evidence"


ROWS: dict[str, Callable[[], str]] = {
    **{f"all marginals, {name}": partial(all_marginals, name) for name in NETWORKS},
    "all marginals, geometric mean": geometric_mean,
    "10,000 rows, alarm": partial(many_rows, "alarm", "HYPOVOLEMIA"),
    "10,000 rows, hepar2": partial(many_rows, "hepar2", "Cirrhosis"),
    "munin, from its file": munin,
}
