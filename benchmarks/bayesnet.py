"""Exact inference in Bayesian networks, beside pyAgrum."""

import os
import statistics
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np
import polars as pl
from numpy.testing import assert_allclose

import sepset as ss
from benchmarks.harness import ALONE, DATA, Timing, compared, data_file, duration, in_fresh_process, timed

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
_RATIOS: list[float] = []


def path_of(name: str) -> Any:
    return data_file(f"bayesnet/{name}.bif" + ".gz" * (not (DATA / f"bayesnet/{name}.bif").exists()))


@cache
def network(name: str) -> Any:
    return ss.load(path_of(name))


def half_the_leaves(net: ss.BayesNet) -> dict[Any, Any]:
    parents, case = {parent for parent, _ in net.edges}, net.sample(1, seed=0).row(0, named=True)
    return {name: case[name] for name in [name for name in net.variables if name not in parents][::2]}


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


def _fastest(run: Callable[[Any, int], Any], budget: float) -> dict[str, Timing]:
    """Of pyAgrum's two engines, each on one thread and on all."""
    import pyagrum

    engines, threads = (pyagrum.LazyPropagation, pyagrum.ShaferShenoyInference), {1, os.cpu_count() or 1}
    timings = [timed(partial(run, engine, count), budget, least=1) for engine in engines for count in threads]
    return {"pyAgrum": min(timings, key=lambda timing: timing.seconds)}


def all_marginals(name: str) -> str:
    """Each side plans afresh in every call."""
    net, evidence = network(name), half_the_leaves(network(name))

    def ask(fresh: bool) -> Any:
        if fresh:
            vars(net).pop("_junction", None)
        post = net.marginals(evidence=evidence)
        return [post.vector(variable) for variable in net.variables]

    ours, again = (timed(partial(ask, fresh), 0.5, least=3) for fresh in (True, False))
    reused = f"; with the plan kept, {duration(again.seconds)}"
    if ALONE:
        return f"{duration(ours.seconds)}{reused}; {net.cost(evidence).cells:.2g} cells"
    model = twin(net)

    def ask_peer(engine_class: Any, threads: int) -> Any:
        engine = engine_class(model)
        engine.setNumberOfThreads(threads)
        engine.setEvidence(evidence)
        engine.makeInference()
        return engine, [engine.posterior(variable) for variable in net.variables]

    peers = _fastest(ask_peer, 0.3)
    expected = [law.toarray() for law in peers["pyAgrum"].answer[1]]
    assert_allclose(np.concatenate(ours.answer), np.concatenate(expected), atol=1e-10)
    _RATIOS.append(peers["pyAgrum"].seconds / ours.seconds)
    return compared(ours, peers) + reused


def geometric_mean() -> str:
    return (
        f"{statistics.geometric_mean(_RATIOS):6.1f}x  over {len(_RATIOS)} networks"
        if _RATIOS
        else "no ratio was measured"
    )


def with_blanks(table: pl.DataFrame, share: float) -> pl.DataFrame:
    rng = np.random.default_rng(0)
    return pl.DataFrame([column.set(pl.Series(rng.random(len(column)) < share), None) for column in table])


def many_rows(name: str, target: str, rows: int = 10_000) -> str:
    net = network(name)
    table = with_blanks(net.sample(rows, seed=0).drop(target), 0.3)

    def ask() -> Any:
        vars(net).pop("_junction", None)
        return net.predict_proba(table, target)

    ours = timed(ask)
    if ALONE:
        return duration(ours.seconds)
    model, cases = twin(net), [{key: cell for key, cell in row.items() if cell is not None} for row in table.to_dicts()]

    def loop(count: int, engine_class: Any, threads: int) -> Any:
        engine, laws = engine_class(model), []
        engine.setNumberOfThreads(threads)
        engine.addTarget(target)
        for case in cases[:count]:
            engine.setEvidence(case)
            laws.append(engine.posterior(target).toarray())
        return engine_class, threads, np.array(laws)

    setting = _fastest(partial(loop, 100), 0.1)["pyAgrum"].answer[:2]
    peer = timed(partial(loop, rows, *setting), 0, least=1)
    assert_allclose(ours.answer, peer.answer[2], atol=1e-10)
    return compared(ours, {"pyAgrum": peer})


def munin() -> str:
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
