"""Markov chains beside deeptime, QuantEcon and SciPy, and PageRank beside igraph and NetworKit.

A chain keeps what it has worked out about its classes and its stationary distribution, so those rows build it anew in
each call, and so does the peer.
"""

import random
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import igraph
import networkit
import numpy as np
import quantecon
from deeptime.markov.msm import MarkovStateModel
from deeptime.markov.tools import analysis, estimation
from scipy import sparse
from scipy.sparse.linalg import spsolve

import sepset as ss
from benchmarks.models import Call, Size, Sweep, are_close
from sepset.core.arrays import Array, Floats, Ints
from sepset.engines.walk.matrices import Matrix

_STATES = {"tiny": (3, 9), "middling": (100, 300), "large": (800, 1200)}
_SPARSE_STATES = {"tiny": (20, 50), "middling": (2000, 5000), "large": (200_000, 400_000)}
_SYMBOLS = {"tiny": (3, 9), "middling": (10, 50), "large": (10, 200)}
_STEPS = {"tiny": (50, 200), "middling": (100_000, 300_000), "large": (3_000_000, 5_000_000)}
_NODES = {"tiny": (10, 40), "middling": (2000, 5000), "large": (50_000, 100_000)}
_PERSONALIZATIONS = {"tiny": 20, "middling": 100, "large": 16}


def _draw(rng: np.random.Generator, bounds: tuple[int, int]) -> int:
    return int(rng.integers(*bounds))


def _dense(rng: np.random.Generator, states: int, stay: float = 0.0) -> Floats:
    return np.asarray(stay * np.eye(states) + (1 - stay) * rng.dirichlet(np.ones(states), states))


def _with_absorbing_states(matrix: Floats, count: int) -> Floats:
    """The matrix with its first states made absorbing."""
    result = matrix.copy()
    result[:count] = np.eye(count, len(matrix))
    return result


def _band(rng: np.random.Generator, states: int) -> sparse.csr_array:
    """A walk with hops of up to two and no drift."""
    sources = np.arange(states)
    targets = np.concatenate([np.clip(sources + hop, 0, states - 1) for hop in (-2, -1, 1, 2)])
    long_share = rng.uniform(0.1, 0.4, states)
    weights = np.concatenate([long_share, 0.5 - long_share, 0.5 - long_share, long_share])
    return sparse.csr_array((weights, (np.tile(sources, 4), targets)), (states, states))


def _path(rng: np.random.Generator, symbols: int, steps: int) -> Array:
    """A path that shows every symbol, from a chain that is more or less sticky."""
    path = ss.MarkovChain(_dense(rng, symbols, rng.uniform(0, 0.9))).sample(steps, seed=_draw(rng, (0, 2**31)))
    path[:symbols] = np.arange(symbols)
    return path


def _same_length(ours: Array, theirs: Array) -> bool:
    """Each side draws its own random numbers, so only the sizes of two samples can agree."""
    return np.size(ours) == np.size(theirs)


# Fitting, scoring and sampling


def _fit_by_deeptime(paths: Array | list[Array]) -> Any:
    return estimation.transition_matrix(estimation.count_matrix(paths, 1, sparse_return=False))


def _fit_call(name: str, data: Callable[[], Any], peer: Callable[[], Any]) -> Call:
    def fit() -> Any:
        return ss.MarkovChain.fit(data()).transitions

    return Call(f"MarkovChain.fit, {name}", fit, {"deeptime": peer})


def _fit_calls(rng: np.random.Generator, symbols: int, steps: int) -> Iterator[Call]:
    path = _path(rng, symbols, steps)
    shape = f"{symbols} states x {steps:,} steps"
    for dtype in ("int64", "int32", "uint8"):
        typed = path.astype(dtype)
        yield _fit_call(f"{shape}, {dtype}", typed.view, partial(_fit_by_deeptime, typed))
    pieces = np.array_split(path, steps // _draw(rng, (20, 1000)) + 2)
    yield _fit_call(f"{shape}, in {len(pieces):,}", partial(ss.Sequences, pieces), partial(_fit_by_deeptime, pieces))

    text = (path % 26 + ord("a")).astype(np.uint8).tobytes().decode()
    yield _fit_call(
        f"text of {steps:,} letters",
        lambda: text,
        lambda: _fit_by_deeptime(np.frombuffer(text.encode(), np.uint8) - ord("a")),
    )
    names = [f"page{symbol:03}" for symbol in range(symbols)]
    words = np.array(names)[path[: steps // 4 + symbols]]
    yield _fit_call(
        f"array of {len(words):,} words", words.view, lambda: _fit_by_deeptime(np.searchsorted(names, words))
    )
    listed = words.tolist()
    code_of = {name: code for code, name in enumerate(names)}
    yield _fit_call(
        f"list of {len(words):,} words",
        lambda: listed,
        lambda: _fit_by_deeptime(np.fromiter(map(code_of.__getitem__, listed), np.int32, len(listed))),
    )


def _sample_call(rng: np.random.Generator, states: int, steps: int, stay: float) -> Call:
    matrix = _dense(rng, states, stay)
    chain = ss.MarkovChain(matrix)
    peer = quantecon.MarkovChain(matrix)
    peers: dict[str, Callable[[], Any]] = {
        "QuantEcon": lambda: peer.simulate_indices(steps, init=0, random_state=np.random.default_rng(0)),
        "deeptime": partial(MarkovStateModel(matrix).simulate, steps, start=0, seed=0),
    }
    name = f"MarkovChain.sample, {states} states x {steps:,} steps, staying {stay:.0%}"
    return Call(name, partial(chain.sample, steps, 0, start=0), peers, _same_length)


def _path_calls(rng: np.random.Generator, symbols: int, steps: int) -> Iterator[Call]:
    yield from _fit_calls(rng, symbols, steps)
    yield _sample_call(rng, symbols, steps, rng.uniform(0, 0.9))
    path = _path(rng, symbols, steps)
    shape = f"{symbols} states x {steps:,} steps"
    matrix = _dense(rng, symbols)
    chain = ss.MarkovChain(matrix)

    def score_by_deeptime() -> Any:
        return estimation.log_likelihood(estimation.count_matrix(path, 1, sparse_return=False), matrix)

    yield Call(
        f"MarkovChain.log_likelihood, {shape}", partial(chain.log_likelihood, path), {"deeptime": score_by_deeptime}
    )
    cases = ss.Sequences(np.array_split(path, steps // 25))
    yield Call(f"MarkovChain.log_likelihoods, {shape}", partial(chain.log_likelihoods, cases))
    gappy = np.where(rng.random(steps) < 0.01, np.nan, path)[: steps // 10]
    yield Call(f"MarkovChain.log_likelihood, {len(gappy):,} steps with blanks", partial(chain.log_likelihood, gappy))
    yield Call(f"MarkovChain.forecast, {shape}", partial(chain.forecast, path, 20))
    yield Call(f"MarkovChain.test_order, {shape}", partial(ss.MarkovChain.test_order, path % 20))
    yield Call(f"MarkovChain.fit, cases with an end, {shape}", partial(ss.MarkovChain.fit, cases, 0, end="end"))
    yield Call(f"MarkovChain.intervals, {symbols} states", ss.MarkovChain.fit(path).intervals)

    few = path % 6
    yield Call(f"MarkovChain.fit, order 3, {steps:,} steps", partial(ss.MarkovChain.fit, few, order=3))
    third = ss.MarkovChain.fit(few, order=3)
    yield Call(f"MarkovChain.log_likelihood, order 3, {steps:,} steps", partial(third.log_likelihood, few))
    yield Call(f"MarkovChain.sample, order 3, {steps:,} steps", partial(third.sample, steps, 0))
    yield Call(f"MarkovChain.as_first_order, {len(third.states)} states", third.as_first_order)


# Questions about a matrix


def _stationary_call(name: str, matrix: Matrix) -> Call:
    peers = {"deeptime": partial(analysis.stationary_distribution, matrix, check_inputs=False)}
    if isinstance(matrix, np.ndarray) and len(matrix) < 500:
        peers["QuantEcon"] = partial(quantecon.gth_solve, matrix)
    return Call(f"MarkovChain.stationary, {name}", lambda: ss.MarkovChain(matrix).stationary(), peers)


# On a sparse matrix, deeptime takes many times longer over these two than one sparse solve does.


def _times_by_scipy(matrix: sparse.csr_array) -> Floats:
    size = matrix.shape[0] - 1
    return np.append(0, spsolve(sparse.eye_array(size, format="csr") - matrix[1:, 1:], np.ones(size)))


def _committor_by_scipy(matrix: sparse.csr_array) -> Floats:
    system = sparse.eye_array(matrix.shape[0] - 2, format="csr") - matrix[1:-1, 1:-1]
    return np.concatenate([[0], spsolve(system, matrix[1:-1, [-1]].toarray()), [1]])


def _structure_calls(name: str, matrix: Matrix) -> Iterator[Call]:
    def anew() -> ss.MarkovChain:
        return ss.MarkovChain(matrix)

    def peer() -> Any:
        return quantecon.MarkovChain(matrix)

    yield Call(f"MarkovChain, {name}", anew, {"QuantEcon": peer}, lambda ours, theirs: len(ours.states) == theirs.n)
    yield _stationary_call(name, matrix)
    yield Call(
        f"MarkovChain.classes, {name}",
        lambda: len(anew().classes()),
        {"QuantEcon": lambda: len(peer().communication_classes)},
    )
    yield Call(f"MarkovChain.is_ergodic, {name}", lambda: anew().is_ergodic, {"QuantEcon": lambda: peer().is_aperiodic})
    yield Call(
        f"MarkovChain.is_reversible, {name}",
        lambda: anew().is_reversible,
        {"deeptime": partial(analysis.is_reversible, matrix)},
    )
    chain = anew()
    last = matrix.shape[0] - 1
    is_dense = isinstance(matrix, np.ndarray)
    committor = partial(analysis.committor, matrix, [0], [last])
    yield Call(
        f"MarkovChain.hitting_times, {name}",
        partial(chain.hitting_times, 0),
        {"deeptime": partial(analysis.mfpt, matrix, 0)} if is_dense else {"SciPy": partial(_times_by_scipy, matrix)},
        partial(np.allclose, rtol=1e-4),
    )
    yield Call(
        f"MarkovChain.hitting_probabilities, {name}",
        partial(chain.hitting_probabilities, last, 0),
        {"deeptime": committor} if is_dense else {"SciPy": partial(_committor_by_scipy, matrix)},
        partial(np.allclose, rtol=1e-4, atol=1e-9),
    )

    def step_by_numpy() -> Any:
        vector = np.eye(1, last + 1)[0]
        for _ in range(30):
            vector = vector @ matrix
        return vector

    yield Call(f"MarkovChain.distribution, {name}", partial(chain.distribution, 30, 0), {"NumPy": step_by_numpy})
    yield Call(f"MarkovChain.first_passage, {name}", partial(chain.first_passage, 0, 30))
    yield Call(f"MarkovChain.return_times, {name}", lambda: anew().return_times())
    yield Call(f"MarkovChain.reversed, {name}", lambda: anew().reversed())


def _dense_calls(rng: np.random.Generator, states: int) -> Iterator[Call]:
    matrix = _dense(rng, states)
    name = f"{states} states"
    chain = ss.MarkovChain(matrix)
    yield from _structure_calls(name, matrix)
    steps = _draw(rng, (10, 100))
    peers = {"NumPy": partial(np.linalg.matrix_power, matrix, steps)}
    yield Call(f"MarkovChain.power, {name} x {steps} steps", partial(chain.power, steps), peers)
    yield Call(f"MarkovChain.first_positive_power, {name}", chain.first_positive_power)

    few = min(states, 300)  # Eigenvalues cost some thirty times what a solve does.
    general = _dense(rng, few)
    flows = general + general.T
    reversible = flows / flows.sum(axis=1, keepdims=True)
    for kind, given in (("", general), (", reversible", reversible)):
        yield Call(
            f"MarkovChain.eigenvalues, {few} states{kind}",
            partial(ss.MarkovChain(given).eigenvalues, 3),
            {"deeptime": partial(analysis.eigenvalues, given, 3, reversible=bool(kind))},
            lambda ours, theirs: are_close(np.abs(ours), np.abs(theirs)),
        )
    yield Call(f"MarkovChain.mixing, {few} states", ss.MarkovChain(general).mixing)

    ending = _with_absorbing_states(matrix, 2)
    absorbing = ss.MarkovChain(ending)
    yield Call(f"MarkovChain.absorption, {name}", absorbing.absorption)
    yield Call(f"MarkovChain.limit, {name}", partial(absorbing.limit, 2))
    yield Call(f"MarkovChain.expected_visits, {name}", absorbing.expected_visits)
    yield Call(
        f"MarkovChain.stationary_distributions, {name}",
        lambda: ss.MarkovChain(ending).stationary_distributions(),
        {"QuantEcon": lambda: quantecon.MarkovChain(ending).stationary_distributions},
    )


def _sparse_calls(rng: np.random.Generator, states: int) -> Iterator[Call]:
    matrix = _band(rng, states)
    yield from _structure_calls(f"band of {states:,}", sparse.csr_matrix(matrix))
    chain = ss.MarkovChain(matrix)
    yield Call(
        f"MarkovChain.power, band of {states:,}",
        partial(chain.power, 4),
        {"SciPy": partial(sparse.linalg.matrix_power, matrix, 4)},
        lambda ours, theirs: bool(abs(ours - theirs).max() < 1e-12),
    )
    ups = rng.uniform(0.2, 0.45, states)
    queue = ss.BirthDeath(ups)
    yield Call(f"BirthDeath, {states:,} states", partial(ss.BirthDeath, ups))
    yield Call(f"BirthDeath.stationary, {states:,} states", partial(queue.stationary, states))
    yield Call(f"BirthDeath.return_time, {states:,} states", queue.return_time)
    yield Call(f"BirthDeath.return_probability, {states:,} states", ss.BirthDeath(1 - ups).return_probability)
    yield Call(f"BirthDeath.truncated, {states:,} states", partial(queue.truncated, states))


# PageRank


def _edges(rng: np.random.Generator, nodes: int) -> tuple[Ints, Ints]:
    """Links out of every node, whose targets are more or less skewed."""
    n_links = int(nodes * rng.uniform(3, 10))
    sources = np.append(np.arange(nodes), rng.integers(nodes, size=n_links - nodes))
    targets = (nodes * rng.random(n_links) ** rng.uniform(1, 3)).astype(np.int64)
    return sources, targets


def _by_networkit(graph: networkit.Graph) -> Any:
    sinks = networkit.centrality.SinkHandling.DistributeSinks
    ranker = networkit.centrality.PageRank(graph, 0.85, 1e-10, distributeSinks=sinks)
    ranker.norm = networkit.centrality.Norm.L1_NORM
    return ranker.run().scores()


def _rank_calls(rng: np.random.Generator, nodes: int, count: int) -> Iterator[Call]:
    sources, targets = _edges(rng, nodes)
    name = f"{nodes:,} nodes, {len(sources):,} links"
    graph = ss.LinkGraph(sources, targets)

    def by_igraph() -> Any:
        return igraph.Graph(nodes, list(zip(sources.tolist(), targets.tolist(), strict=True)), directed=True)

    peer = by_igraph()
    other = networkit.Graph(nodes, directed=True)
    other.addEdges((sources, targets))
    yield Call(
        f"pagerank, {name}",
        lambda: ss.pagerank(graph).scores,
        {"igraph": peer.pagerank, "NetworKit": partial(_by_networkit, other)},
    )
    yield Call(
        f"pagerank from edge arrays, {name}",
        lambda: ss.pagerank(ss.LinkGraph(sources, targets)).scores,
        {"igraph": lambda: by_igraph().pagerank()},
    )
    yield Call(
        f"LinkGraph, {name}",
        partial(ss.LinkGraph, sources, targets),
        {"igraph": by_igraph},
        lambda ours, theirs: ours.n_edges == theirs.ecount(),
    )
    yield Call(
        f"pagerank of one node, {name}",
        lambda: ss.pagerank(graph, personalization=1).scores,
        {"igraph": partial(peer.personalized_pagerank, reset_vertices=[1])},
    )
    yield _many_call(rng, name, graph, peer, count)


def _many_call(rng: np.random.Generator, name: str, graph: ss.LinkGraph, peer: igraph.Graph, count: int) -> Call:
    seeds = [rng.choice(len(graph.nodes), rng.integers(1, 4), replace=False).tolist() for _ in range(count)]
    return Call(
        f"pageranks, {count:,} on {name}",
        lambda: ss.pageranks(graph, seeds).scores,
        {"igraph": lambda: [peer.personalized_pagerank(reset_vertices=each) for each in seeds]},
    )


# The suites


def calls(size: Size, rng: np.random.Generator) -> Iterator[Call]:
    """Every verb of chains and graphs."""
    yield from _dense_calls(rng, _draw(rng, _STATES[size]))
    yield from _sparse_calls(rng, _draw(rng, _SPARSE_STATES[size]))
    yield from _path_calls(rng, _draw(rng, _SYMBOLS[size]), _draw(rng, _STEPS[size]))
    yield from _rank_calls(rng, _draw(rng, _NODES[size]), _PERSONALIZATIONS[size])


def everyday(rng: np.random.Generator) -> Iterator[Call]:
    """Fitting and sampling millions of steps, PageRank of a small graph, and many personalisations."""
    yield from _fit_calls(rng, _draw(rng, (3, 50)), _draw(rng, (2_000_000, 5_000_000)))
    for states, stay in ((2, 0.95), (_draw(rng, (5, 50)), 0.0), (_draw(rng, (200, 1000)), 0.0)):
        yield _sample_call(rng, states, _draw(rng, (1_000_000, 2_000_000)), stay)
    yield from _rank_calls(rng, 300, 1000)

    random.seed(_draw(rng, (0, 2**31)))  # igraph's generators draw from this.
    shapes = {
        "a club of 34": igraph.Graph.Famous("Zachary"),
        "a sparse graph of 300": igraph.Graph.Erdos_Renyi(300, m=600, directed=True),
        "1,000 citing nodes": igraph.Graph.Barabasi(1000, 4, directed=True),
        "a small world of 1,500": igraph.Graph.Watts_Strogatz(1, 1500, 3, 0.05),
    }
    for name, peer in shapes.items():
        yield _many_call(rng, name, ss.LinkGraph(peer), peer, 1000)


def commands(size: Size, rng: np.random.Generator, folder: Path) -> Iterator[str]:
    """Fitting a chain to a file and using it, and ranking a list of links."""
    steps = _draw(rng, _STEPS[size]) // 2
    path = _path(rng, _draw(rng, _SYMBOLS[size]), steps)
    (folder / "path.csv").write_text("page\n" + "".join(f"p{state}\n" for state in path.tolist()))
    np.savetxt(folder / "links.txt", np.column_stack(_edges(rng, _draw(rng, _NODES[size]))), "%d")
    yield "fit chain path.csv -o chain.json"
    yield "show chain.json"
    yield "score chain.json path.csv"
    yield "forecast chain.json --start p0 --steps 5"
    yield f"sample chain.json --steps {steps} --seed 0 -o sample.csv"
    yield "rank links.txt"


def sweeps(rng: np.random.Generator) -> Iterator[Sweep]:
    """Across the sizes at which a solve, a product, a count or a ranking changes its way."""

    def hit(states: int) -> Callable[[], Any]:
        return partial(ss.MarkovChain(_dense(rng, states)).hitting_times, 0)

    def visit(states: int) -> Callable[[], Any]:
        return ss.MarkovChain(_with_absorbing_states(_dense(rng, states), 1)).expected_visits

    def power(states: int) -> Callable[[], Any]:
        return partial(ss.MarkovChain(_dense(rng, states)).power, 20)

    def advance(steps: int) -> Callable[[], Any]:
        return partial(ss.MarkovChain(_dense(rng, 140, 0.9)).distribution, steps, 0)

    def settle(states: int) -> Callable[[], Any]:
        matrix = _dense(rng, states)
        return lambda: ss.MarkovChain(matrix).stationary()

    def step(states: int) -> Callable[[], Any]:
        return partial(ss.MarkovChain(_dense(rng, states)).first_passage, 0, 100)

    def hit_on_grid(side: int) -> Callable[[], Any]:
        grid = igraph.Graph.Lattice([side, side], circular=False).get_adjacency_sparse()
        return partial(ss.MarkovChain(sparse.csr_array(grid / grid.sum(axis=1))).hitting_times, 0)

    def fit(symbols: int) -> Callable[[], Any]:
        return partial(ss.MarkovChain.fit, rng.integers(symbols, size=200_000))

    def rank(nodes: int) -> Callable[[], Any]:
        return partial(ss.pagerank, ss.LinkGraph(*rng.integers(nodes, size=(2, 6 * nodes))))

    def rank_many(count: int) -> Callable[[], Any]:
        return partial(ss.pageranks, ss.LinkGraph(*rng.integers(10_000, size=(2, 80_000))), range(count))

    yield Sweep("hitting times, by dense states", [31, 33, 100, 500, 751, 752], hit, lambda states: states**3)
    yield Sweep("expected visits, by dense states", [200, 229, 231, 300], visit, lambda states: states**3)
    yield Sweep("power, by dense states", [12, 13, 64, 65, 160, 161], power, lambda states: states**3)
    yield Sweep("distribution, by steps", [15, 30, 120, 250, 300, 500], advance, lambda steps: steps)
    yield Sweep("stationary, by dense states", [32, 33, 149, 150, 300], settle, lambda states: states**3)
    yield Sweep("first passage, by dense states", [40, 80, 81, 160], step, lambda states: states**2)
    yield Sweep("hitting times, by the side of a grid", [50, 100, 128, 130], hit_on_grid, lambda side: side**4)
    yield Sweep("fit, by symbols", [30, 31, 360, 361, 890, 900, 1000, 1001], fit)
    yield Sweep("pagerank, by nodes", [300, 1950, 2100, 10_000], rank)
    yield Sweep("pageranks, by personalisations", [1, 2, 3, 4, 8, 9, 16, 17], rank_many)
