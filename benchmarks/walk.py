"""PageRank beside igraph and NetworKit, and stationary laws beside QuantEcon."""

import gzip
import tempfile
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.testing import assert_allclose
from scipy import sparse

import sepset as ss
from benchmarks.harness import ALONE, compared, data_file, duration, in_fresh_process, timed

_FOLDER = tempfile.TemporaryDirectory()


def _saved(name: str, edges: Any) -> Path:
    """As plain text with nodes 0, 1, ... and no comments, which is all that igraph's fastest reader takes."""
    numbered = np.unique(edges, return_inverse=True)[1].reshape(-1, 2)
    pl.DataFrame(numbered).write_csv(path := Path(_FOLDER.name) / name, separator="\t", include_header=False)
    return path


@cache
def slashdot() -> Path:
    text = gzip.decompress(data_file("graphs/soc-Slashdot0902.txt.gz").read_bytes())
    return _saved("slashdot.txt", pl.read_csv(text, separator="\t", comment_prefix="#", has_header=False).to_numpy())


@cache
def rmat(edges: int = 10_000_000, scale: int = 20) -> Path:
    """Graph500's generator, with shuffled node numbers and no repeated edge."""
    rng, keys = np.random.default_rng(0), np.zeros(edges * 11 // 10, np.int64)
    for bit in range(scale):
        quadrant = np.searchsorted([0.57, 0.76, 0.95], rng.random(len(keys)))
        keys |= (quadrant >> 1) << (bit + scale) | (quadrant & 1) << bit
    keys = rng.permutation(np.unique(keys))[:edges]
    assert len(keys) == edges
    return _saved(f"rmat-{edges}.txt", rng.permutation(2**scale)[np.column_stack(np.divmod(keys, 2**scale))])


def _peers(path: Path) -> dict[str, tuple[Callable[[], Any], Callable[[Any], Any]]]:
    """For each peer, how it reads the file and how it ranks the graph."""
    import igraph
    import networkit

    def by_networkit(graph: Any) -> Any:
        sinks = networkit.centrality.SinkHandling.DistributeSinks
        ranker = networkit.centrality.PageRank(graph, 0.85, 1e-10, distributeSinks=sinks)
        ranker.norm = networkit.centrality.Norm.L1_NORM
        return ranker.run().scores()

    return {
        "igraph": (partial(igraph.Graph.Read_Edgelist, str(path)), lambda graph: graph.pagerank()),
        "NetworKit": (partial(networkit.graphio.EdgeListReader("\t", 0, directed=True).read, str(path)), by_networkit),
    }


def pagerank(case: Callable[[], Path], from_file: bool) -> str:
    def run(read: Callable[[], Any], rank: Callable[[Any], Any]) -> Any:
        return timed(lambda: rank(read()), least=1) if from_file else timed(partial(rank, read()))

    ss.pagerank(ss.read_edges(case()))
    ours = run(partial(ss.read_edges, case()), ss.pagerank)
    if ALONE:
        return f"{duration(ours.seconds)}, {ours.answer.iterations} sweeps"
    peers = {name: run(*calls) for name, calls in _peers(case()).items()}
    assert all(np.abs(ours.answer.scores - peer.answer).sum() < 1e-9 for peer in peers.values())
    return compared(ours, peers)


def ranking_memory() -> str:
    peak, _ = in_fresh_process(f"ss.pagerank(ss.read_edges({str(rmat())!r})).to_frame()")
    return f"peak {peak:.0f} MB"


def stationary(states: int = 2000) -> str:
    matrix = np.random.default_rng(0).dirichlet(np.ones(states), states)
    ours = timed(lambda: ss.MarkovChain(matrix).stationary())
    if ALONE:
        return duration(ours.seconds)
    import quantecon

    peer = timed(partial(quantecon.gth_solve, matrix))
    assert_allclose(ours.answer, peer.answer, rtol=1e-11)
    return compared(ours, {"QuantEcon": peer})


def sparse_chain(shape: str, states: int) -> Any:
    """Irreducible, not reversible, and with no closed form."""
    rng, here = np.random.default_rng(0), np.arange(states)
    side = round(states**0.5)
    hops: Any = {
        "band": (-2, -1, 1, 2),
        "torus": (-side, -1, 1, side),
        "random": (1, *rng.integers(states, size=(4, states))),
    }[shape]
    columns = np.concatenate(
        [np.clip(here + hop, 0, states - 1) if shape == "band" else (here + hop) % states for hop in hops]
    )
    weights = rng.dirichlet(np.full(len(hops), 50), states).T.reshape(-1)
    return sparse.csr_array((weights, (np.tile(here, len(hops)), columns)), (states, states))


def large_chain(shape: str, states: int = 1_000_000) -> str:
    peak, printed = in_fresh_process(f"""
        from benchmarks.walk import sparse_chain
        ss.MarkovChain(sparse_chain({shape!r}, 10_000)).stationary()
        matrix, start = sparse_chain({shape!r}, {states}), time.perf_counter()
        chain = ss.MarkovChain(matrix)
        assert len(chain.classes()) == 1
        law = chain.stationary()
        print(time.perf_counter() - start, np.abs(law @ matrix / law - 1).max())
    """)
    seconds, imbalance = map(float, printed.split())
    return f"{duration(seconds)}; peak {peak:.0f} MB; worst relative imbalance {imbalance:.0e}"


ROWS: dict[str, Callable[[], str]] = {
    "PageRank solve, Slashdot": partial(pagerank, slashdot, False),
    "PageRank solve, R-MAT, 10 million edges": partial(pagerank, rmat, False),
    "PageRank from the file, Slashdot": partial(pagerank, slashdot, True),
    "PageRank from the file, R-MAT": partial(pagerank, rmat, True),
    "memory to rank R-MAT from the file": ranking_memory,
    "stationary law, dense, 2,000 states": stationary,
    **{
        f"a million states, classified and solved: {shape}": partial(large_chain, shape)
        for shape in ("band", "random", "torus")
    },
}
