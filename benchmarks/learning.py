"""Learning Bayesian networks, beside pyAgrum."""

import math
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

import sepset as ss
from benchmarks.harness import ALONE, compared, data_file, duration, in_fresh_process, timed


def wrong_edges(found: Any, truth: Any) -> int:
    """Those missing, extra or turned, between the two equivalence classes."""
    classes = []
    for net in (found, truth):
        either = set(net.undirected_edges())
        classes.append({frozenset(edge): "either" if edge in either else edge for edge in net.edges})
    return sum(classes[0].get(pair) != classes[1].get(pair) for pair in classes[0].keys() | classes[1].keys())


def _bic(table: pl.DataFrame, edges: Any) -> tuple[Any, float]:
    net = ss.BayesNet.fit(table, edges, smoothing=0)
    assert net.report is not None
    return net, net.report.log_likelihood - math.log(len(table)) / 2 * net.free_parameters


def structure(name: str, rows: int) -> str:
    """pyAgrum's time leaves out reading its data; ours has the table's encoding and the tables too."""
    truth = ss.load(data_file(f"bayesnet/{name}.bif"))
    table = truth.sample(rows, seed=0)
    ours = timed(partial(ss.BayesNet.fit, table))
    if ALONE:
        return duration(ours.seconds)
    import pyagrum

    with tempfile.TemporaryDirectory() as folder:
        table.write_csv(path := f"{folder}/rows.csv")
        learners = [pyagrum.BNLearner(path) for _ in range(4)]
    for learner, threads in zip(learners, (1, 1, 2, 2), strict=True):
        learner.useGreedyHillClimbing().useScoreBIC().useNoPrior().setNumberOfThreads(threads)
    peer = min((timed(learner.learnDAG, 0, 1) for learner in learners), key=lambda timing: timing.seconds)
    (mine, my_score), (theirs, their_score) = (
        _bic(table, edges)
        for edges in (ours.answer.edges, [tuple(map(learners[0].nameFromId, arc)) for arc in peer.answer.arcs()])
    )
    assert my_score >= their_score - 1e-6
    wrong = f"{wrong_edges(mine, truth)} wrong edges against {wrong_edges(theirs, truth)}"
    return f"{compared(ours, {'pyAgrum': peer})}; {wrong}; BIC {my_score - their_score:,.0f} higher"


def em() -> str:
    path, rng = data_file("bayesnet/alarm.bif"), np.random.default_rng(0)
    net = ss.load(path)
    table = pl.DataFrame(
        [column.set(pl.Series(rng.random(10_000) < 0.2), None) for column in net.sample(10_000, seed=0)]
    )
    ours = timed(partial(net.refit, table, smoothing=0, max_iter=1, tol=None))
    if ALONE:
        return duration(ours.seconds)
    import pyagrum

    start = pyagrum.loadBN(str(path))
    with tempfile.TemporaryDirectory() as folder:
        table.write_csv(f"{folder}/rows.csv", null_value="?")
        learner = pyagrum.BNLearner(f"{folder}/rows.csv", start, ["?"])
    learner.useEMWithRateCriterion(1e-12, 0.0).EMsetMaxIter(1).useNoPrior()
    peer = timed(partial(learner.learnParameters, start, False), 0, 1)
    done = learner.EMnbrIterations()
    for name in ("HISTORY", "CVP", "HYPOVOLEMIA"):
        np.testing.assert_allclose(
            net.refit(table, smoothing=0, max_iter=done, tol=None).cpts[name].table,
            peer.answer.cpt(name).toarray(),
            atol=5e-3,
        )
    return compared(ours, {"pyAgrum": peer._replace(seconds=peer.seconds / done)})


def million() -> str:
    truth = ss.load(data_file("bayesnet/alarm.bif"))
    with tempfile.TemporaryDirectory() as folder:
        truth.sample(1_000_000, seed=0).cast(pl.Categorical).write_parquet(path := Path(folder) / "rows.parquet")
        code = f"""
            from sepset.cli.main import app
            start = time.perf_counter()
            app(["fit", "bayesnet", {str(path)!r}, "-o", {f"{folder}/net.json"!r}], standalone_mode=False)
            print(time.perf_counter() - start)"""
        peak, printed = in_fresh_process(code)
        wrong = wrong_edges(ss.load(f"{folder}/net.json"), truth)
    return f"{duration(float(printed.split()[-1]))}; peak {peak:.0f} MB; {wrong} wrong edges"


ROWS: dict[str, Callable[[], str]] = {
    **{
        f"structure search, {rows:,} rows of {name}": partial(structure, name, rows)
        for name, rows in (("alarm", 100_000), ("alarm", 5000), ("child", 5000), ("insurance", 5000))
    },
    "EM iteration, 10,000 rows of alarm with 20% blanks": em,
    "fit bayesnet on a million rows of alarm, from Parquet": million,
}
