"""PageRank beside igraph and NetworKit, and stationary distributions beside deeptime and QuantEcon."""

import gzip
import tempfile
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.testing import assert_allclose
from scipy import sparse

import sepset as ss
from benchmarks.harness import ALONE, compared, data_file, duration, in_fresh_process, timed
from sepset.core.arrays import Array, Ints

_FOLDER = tempfile.TemporaryDirectory()
_RMAT_CUMULATIVE = [0.57, 0.76, 0.95]  # Graph500's probabilities of the four quadrants are 0.57, 0.19, 0.19 and 0.05.


def _saved(name: str, edges: Array) -> Path:
    """The edges as plain text with nodes 0, 1, ... and no comments, which is all that igraph's fastest reader takes."""
    _, numbered = np.unique(edges, return_inverse=True)
    path = Path(_FOLDER.name) / name
    pl.DataFrame(numbered.reshape(-1, 2)).write_csv(path, separator="\t", include_header=False)
    return path


@cache
def slashdot() -> Path:
    """SNAP's social network of Slashdot."""
    text = gzip.decompress(data_file("graphs/soc-Slashdot0902.txt.gz").read_bytes())
    edges = pl.read_csv(text, separator="\t", comment_prefix="#", has_header=False)
    return _saved("slashdot.txt", edges.to_numpy())


@cache
def rmat(edges: int = 10_000_000, scale: int = 20) -> Path:
    """A graph on 2^scale nodes from Graph500's generator, with shuffled node numbers and no repeated edge."""
    rng = np.random.default_rng(0)
    # A key is a source and a target side by side. A tenth more are drawn, as some repeat.
    keys = np.zeros(edges * 11 // 10, np.int64)
    for bit in range(scale):
        quadrants = np.searchsorted(_RMAT_CUMULATIVE, rng.random(len(keys)))
        keys |= (quadrants >> 1) << (bit + scale)
        keys |= (quadrants & 1) << bit
    keys = rng.permutation(np.unique(keys))[:edges]
    assert len(keys) == edges
    pairs = np.column_stack(np.divmod(keys, 2**scale))
    shuffled = rng.permutation(2**scale)
    return _saved(f"rmat-{edges}.txt", shuffled[pairs])


class _Ranker(NamedTuple):
    """How one library reads the file, and how it ranks the graph that it read."""

    read: Callable[[], Any]
    rank: Callable[[Any], Any]


def _peers(path: Path) -> dict[str, _Ranker]:
    import igraph
    import networkit

    def rank_by_networkit(graph: networkit.Graph) -> Any:
        sinks = networkit.centrality.SinkHandling.DistributeSinks
        ranker = networkit.centrality.PageRank(graph, 0.85, 1e-10, distributeSinks=sinks)
        ranker.norm = networkit.centrality.Norm.L1_NORM
        return ranker.run().scores()

    networkit_reader = networkit.graphio.EdgeListReader("\t", 0, directed=True)
    return {
        "igraph": _Ranker(partial(igraph.Graph.Read_Edgelist, str(path)), lambda graph: graph.pagerank()),
        "NetworKit": _Ranker(partial(networkit_reader.read, str(path)), rank_by_networkit),
    }


def pagerank(case: Callable[[], Path], *, from_file: bool) -> str:
    """The time to rank a graph, with its reading or without."""

    def time_of(ranker: _Ranker) -> Any:
        if from_file:
            return timed(lambda: ranker.rank(ranker.read()), least=1)
        return timed(partial(ranker.rank, ranker.read()))

    ss.pagerank(ss.read_edges(case()))  # This loads the kernels.
    ours = time_of(_Ranker(partial(ss.read_edges, case()), ss.pagerank))
    if ALONE:
        return f"{duration(ours.seconds)}, {ours.answer.iterations} sweeps"
    peers = {name: time_of(ranker) for name, ranker in _peers(case()).items()}
    for peer in peers.values():
        assert np.abs(ours.answer.scores - peer.answer).sum() < 1e-9
    return compared(ours, peers)


def ranking_memory() -> str:
    """The peak of memory to read and rank the large graph."""
    peak, _ = in_fresh_process(f"ss.pagerank(ss.read_edges({str(rmat())!r})).to_frame()")
    return f"peak {peak:.0f} MB"


def stationary(states: int = 2000, coupling: float = 1.0) -> str:
    """The time to find the stationary distribution of a dense chain, whose halves may be joined only rarely.

    deeptime solves by subtraction, so its error is shown beside its time.
    """
    matrix = np.random.default_rng(0).dirichlet(np.ones(states), states)
    half = states // 2
    matrix[:half, half:] *= coupling
    matrix[half:, :half] *= coupling
    matrix /= matrix.sum(axis=1, keepdims=True)
    ours = timed(lambda: ss.MarkovChain(matrix).stationary())
    if ALONE:
        return duration(ours.seconds)
    import quantecon
    from deeptime.markov.tools.analysis import stationary_distribution

    exact = timed(partial(quantecon.gth_solve, matrix))
    assert_allclose(ours.answer, exact.answer, rtol=1e-11)
    quick = timed(partial(stationary_distribution, matrix, check_inputs=False))
    error = np.abs(quick.answer / exact.answer - 1).max()
    return f"{compared(ours, {'QuantEcon': exact, 'deeptime': quick})}, with a relative error of {error:.0e}"


def sparse_chain(shape: str, states: int) -> sparse.csr_array:
    """A "band", "torus" or "random" chain that is irreducible, is not reversible, and has no closed form."""
    rng = np.random.default_rng(0)
    random_hops = rng.integers(states, size=(4, states))
    sources = np.arange(states)
    targets: list[Ints]
    if shape == "band":
        targets = [np.clip(sources + hop, 0, states - 1) for hop in (-2, -1, 1, 2)]
    elif shape == "torus":
        side = round(states**0.5)
        targets = [(sources + hop) % states for hop in (-side, -1, 1, side)]
    else:
        targets = [(sources + hop) % states for hop in (1, *random_hops)]  # The hop of 1 makes it irreducible.
    weights = rng.dirichlet(np.full(len(targets), 50), states).T.reshape(-1)
    return sparse.csr_array((weights, (np.tile(sources, len(targets)), np.concatenate(targets))), (states, states))


def large_chain(shape: str, states: int = 1_000_000) -> str:
    """The time and memory to classify a sparse chain and find its stationary distribution."""
    peak, printed = in_fresh_process(f"""
        from benchmarks.walk import sparse_chain
        ss.MarkovChain(sparse_chain({shape!r}, 10_000)).stationary()
        matrix = sparse_chain({shape!r}, {states})
        start = time.perf_counter()
        chain = ss.MarkovChain(matrix)
        assert len(chain.classes()) == 1
        stationary = chain.stationary()
        print(time.perf_counter() - start, np.abs(stationary @ matrix / stationary - 1).max())
    """)
    seconds, imbalance = map(float, printed.split())
    return f"{duration(seconds)}; peak {peak:.0f} MB; worst relative imbalance {imbalance:.0e}"


ROWS: dict[str, Callable[[], str]] = {
    "PageRank solve, Slashdot": partial(pagerank, slashdot, from_file=False),
    "PageRank solve, R-MAT, 10 million edges": partial(pagerank, rmat, from_file=False),
    "PageRank from the file, Slashdot": partial(pagerank, slashdot, from_file=True),
    "PageRank from the file, R-MAT": partial(pagerank, rmat, from_file=True),
    "memory to rank R-MAT from the file": ranking_memory,
    "stationary distribution, dense, 2,000 states": stationary,
    "stationary distribution, dense, 2,000 states, rarely joined": partial(stationary, coupling=1e-13),
    "a million states, classified and solved: band": partial(large_chain, "band"),
    "a million states, classified and solved: random": partial(large_chain, "random"),
    "a million states, classified and solved: torus": partial(large_chain, "torus"),
}
