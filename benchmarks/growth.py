"""Time and peak memory at one and ten times the usual size. Each case makes its data, and returns the job."""

import tempfile
from collections.abc import Callable
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

import sepset as ss
from benchmarks.harness import duration, in_fresh_process
from benchmarks.hmm import gaussian

Job = Callable[[], Any]
_FOLDER = tempfile.TemporaryDirectory()
_RNG = np.random.default_rng(0)


def hmm_sequences(count: int) -> Job:
    model, data = gaussian(4, 1, count, 500)
    return partial(model.refit, data, max_iter=10, tol=None)


def hmm_length(steps: int) -> Job:
    model, data = gaussian(4, 1, 1, steps)
    return lambda: (model.refit(data, max_iter=10, tol=None), model.decode(data))


def csv_file(rows: int) -> Job:
    from sepset.cli.main import app

    who, t = np.divmod(_RNG.permutation(rows), 100)
    table = pl.DataFrame({"who": who, "t": t, "x": _RNG.normal(size=rows)}).with_columns(who=pl.format("p{}", "who"))
    table.write_csv(path := Path(_FOLDER.name) / "long.csv")
    ss.save(gaussian(4, 1, 1, 1)[0], model := path.with_name("model.json"))
    line = f"decode {model} {path} --by who --order t -o {path.with_name('out.csv')}"
    return partial(app, line.split(), standalone_mode=False)


def chain(events: int) -> Job:
    data = ss.Sequences(_RNG.integers(events // 100, size=events), [50] * (events // 50))
    return lambda: ss.MarkovChain.fit(data).stationary()


def pagerank(edges: int) -> Job:
    ends = (_RNG.random((2, edges)) ** 3 * edges / 10).astype(np.int64)
    return lambda: ss.pagerank(ss.LinkGraph(*ends))


def _ladder(size: int) -> ss.BayesNet:
    def cpt(v: int) -> ss.CPT:
        parents = [f"v{u}" for u in range(max(v - 2, 0), v)]
        return ss.CPT(f"v{v}", ["a", "b", "c"], _RNG.dirichlet([1, 1, 1], (3,) * len(parents)), parents)

    return ss.BayesNet(map(cpt, range(size)))


def network(size: int) -> Job:
    ss.save(_ladder(size), path := Path(_FOLDER.name) / "ladder.bif")
    return lambda: ss.load(path).marginals(evidence={f"v{v}": "a" for v in range(0, size, 7)})


def learned_network(rows: int) -> Job:
    net = _ladder(30)
    table = pl.DataFrame([column.set(pl.Series(_RNG.random(rows) < 0.1), None) for column in net.sample(rows, seed=0)])
    return partial(ss.BayesNet.fit, table, net.edges, max_iter=5, tol=None)


def grid(pixels: int) -> Job:
    unary = _RNG.normal(size=(256, pixels // 256, 2))
    return lambda: (
        ss.MRF.potts(unary, 0.5).most_probable(method="graphcut"),
        ss.MRF.potts(unary, 0.5).marginals(method="bp", max_iter=10, tol=0),
    )


def _text(words: int) -> tuple[list[list[str]], list[list[str]]]:
    numbers = _RNG.zipf(1.3, (words // 20, 20)).tolist()
    return [[f"w{n}" for n in row] for row in numbers], [[f"t{n % 12}" for n in row] for row in numbers]


def crf(words: int) -> Job:
    sentences, tags = _text(words)
    x = ss.Sequences([[[word, f"<{last}"] for last, word in pairwise(["", *each])] for each in sentences])
    return partial(ss.CRF.fit, x, ss.Sequences(tags), max_iter=20, tol=0)


def graph_crf(graphs: int) -> Job:
    sentences, tags = _text(20 * graphs)
    ring = [(n, (n + 1) % 20) for n in range(20)]
    data = [ss.FeatureGraph([[word] for word in each], ring) for each in sentences]
    return partial(ss.GraphCRF.fit, data, [[tag[-1] < "5" for tag in row] for row in tags], max_iter=5, tol=0)


def tagger(words: int) -> Job:
    sentences, tags = _text(words)
    return lambda: ss.Tagger.fit(sentences, tags, max_iter=10, tol=0).tag(sentences)


def segmenter(words: int) -> Job:
    numbers = _RNG.zipf(1.3, (words // 20, 20)).tolist()
    sentences = [["".join(chr(0x4E00 + n * k % 3000) for k in (1, 7, 31)[: 1 + n % 3]) for n in row] for row in numbers]
    return lambda: ss.Segmenter.fit(sentences, max_iter=10, tol=0).segment(list(map("".join, sentences)))


def tenfold(case: Callable[[int], Job], size: int) -> str:
    """Memory is the whole process's, so it holds the data and some 250 MB of imports."""
    found = []
    for scale in (1, 10):
        peak, printed = in_fresh_process(f"""
            from benchmarks.growth import {case.__name__} as case
            from benchmarks.harness import timed
            print(timed(case({size * scale}), 0.5).seconds)
        """)
        found.append((float(printed.split()[-1]), peak))
    (small, low), (large, high) = found
    return f"{large / small:6.1f}x  {duration(small)}, then {duration(large)}; peak {low:.0f} MB, then {high:.0f} MB"


ROWS: dict[str, Callable[[], str]] = {
    name.format(size): partial(tenfold, case, size)
    for name, case, size in [
        ("Baum-Welch, {:,} sequences", hmm_sequences, 1000),
        ("Baum-Welch and Viterbi, one sequence of {:,}", hmm_length, 500_000),
        ("decode, a shuffled CSV of {:,} rows", csv_file, 200_000),
        ("a chain and its stationary law, {:,} events", chain, 500_000),
        ("a graph and its PageRank, {:,} edges", pagerank, 1_000_000),
        ("a network from BIF and its marginals, {:,} variables", network, 1000),
        ("a network's tables by EM, {:,} rows", learned_network, 20_000),
        ("a grid's cut and beliefs, {:,} pixels", grid, 65_536),
        ("a CRF, {:,} steps", crf, 100_000),
        ("a graph CRF, {:,} graphs", graph_crf, 200),
        ("a tagger, {:,} words", tagger, 50_000),
        ("a segmenter, {:,} words", segmenter, 50_000),
    ]
}
