"""Markov random fields, beside PyMaxflow for graph cuts, pyAgrum for exact sums and toulbar2 for the best states."""

import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter

import sepset as ss
from benchmarks.models import Call, Size, Sweep
from sepset.core.arrays import Array, Floats, Ints
from sepset.core.threads import on_one_thread

if TYPE_CHECKING:
    from pyagrum import MarkovRandomField

_SIDES = {"tiny": (4, 9), "middling": (40, 80), "large": (250, 400)}  # of an image, from and up to
_NARROW_SHAPES = {"tiny": (2, 3), "middling": (6, 14), "large": (9, 40)}  # of a grid for the junction tree, about
_ROWS = {"tiny": 10, "middling": 200, "large": 500}
_SWEEPS = 10  # of belief propagation or mean field
_EXPANSION_TOLERANCE = 0.01  # as a share of the score. Two local maxima may differ by about so much.


class _Image(NamedTuple):
    """The arrays of contrast-sensitive segmentation."""

    log_unary: Floats
    down: Floats
    right: Floats

    def __str__(self) -> str:
        return "{} x {} x {}".format(*self.log_unary.shape)

    def field(self) -> ss.MRF:
        return ss.MRF.potts(self.log_unary, (self.down, self.right))

    def as_graph(self) -> "_Graph":
        height, width, label_count = self.log_unary.shape
        pixels = np.arange(height * width).reshape(height, width)
        edges = np.column_stack([np.append(pixels[:-1], pixels[:, :-1]), np.append(pixels[1:], pixels[:, 1:])])
        return _Graph(self.log_unary.reshape(-1, label_count), edges, np.append(self.down, self.right))


class _Graph(NamedTuple):
    """The arrays of a Potts model on any graph."""

    log_unary: Floats
    edges: Ints
    strengths: Floats

    def __str__(self) -> str:
        return "{} variables x {}".format(*self.log_unary.shape) + f", {len(self.edges)} edges"

    def field(self) -> ss.MRF:
        return ss.MRF.pairwise(self.log_unary, self.edges, strength=self.strengths)

    def score(self, labels: Array) -> float:
        labels = labels.reshape(-1).astype(np.int64)
        differ = labels[self.edges[:, 0]] != labels[self.edges[:, 1]]
        return float(self.log_unary[np.arange(len(labels)), labels].sum() - self.strengths[differ].sum())

    def scores_as_well(self, ours: Array, theirs: Array, tolerance: float = 1e-10) -> bool:
        return self.score(ours) >= self.score(theirs) - tolerance * abs(self.score(theirs))


def _image(
    rng: np.random.Generator, height: int, width: int, labels: int, noise: float = 0.6, strength: float = 2.0
) -> _Image:
    """Draw blobs of a few grey levels, add noise, and weaken the edges across which the grey changes."""
    smooth = gaussian_filter(rng.normal(size=(height, width)), max(height / 40, 1))
    levels = np.digitize(smooth, np.quantile(smooth, np.arange(1, labels) / labels))
    grey = levels + rng.normal(0, noise, levels.shape)
    down, right = (np.diff(grey, axis=axis) ** 2 for axis in (0, 1))
    spread = 2 * down.mean()
    log_unary = -((grey[:, :, None] - np.arange(labels)) ** 2)
    return _Image(log_unary, strength * np.exp(-down / spread), strength * np.exp(-right / spread))


def _random_graph(rng: np.random.Generator, size: int, labels: int) -> _Graph:
    tails = rng.integers(size, size=3 * size)
    heads = (tails + rng.integers(1, size, len(tails))) % size
    return _Graph(rng.normal(size=(size, labels)), np.column_stack([tails, heads]), rng.uniform(0, 0.5, len(tails)))


def _best_labels(arrays: _Image | _Graph, method: str) -> Array:
    return arrays.field().most_probable(method=method).array


# PyMaxflow.


def _grid_cut(image: _Image) -> Any:
    import maxflow

    height, width, _ = image.log_unary.shape
    graph = maxflow.Graph[float](height * width, image.down.size + image.right.size)
    nodes = graph.add_grid_nodes((height, width))
    downward = np.array([[0, 0, 0], [0, 0, 0], [0, 1, 0]])
    graph.add_grid_edges(nodes, np.pad(image.down, ((0, 1), (0, 0))), downward, symmetric=True)
    graph.add_grid_edges(nodes, np.pad(image.right, ((0, 0), (0, 1))), downward.T, symmetric=True)
    graph.add_grid_tedges(nodes, -image.log_unary[:, :, 1], -image.log_unary[:, :, 0])
    graph.maxflow()
    return graph.get_grid_segments(nodes)


def _grid_cut_by_edges(image: _Image) -> Any:
    import maxflow

    height, width, _ = image.log_unary.shape
    graph = maxflow.Graph[float](height * width, image.down.size + image.right.size)
    nodes = graph.add_grid_nodes((height, width))
    graph.add_edges(nodes[:-1].ravel(), nodes[1:].ravel(), image.down.ravel(), image.down.ravel())
    graph.add_edges(nodes[:, :-1].ravel(), nodes[:, 1:].ravel(), image.right.ravel(), image.right.ravel())
    graph.add_grid_tedges(nodes, image.log_unary[:, :, 0], image.log_unary[:, :, 1])
    graph.maxflow()
    return graph.get_grid_segments(nodes)


def _cut(excess: Floats, edges: Ints, capacities: Floats) -> Any:
    import maxflow

    graph = maxflow.Graph[float](len(excess), len(edges))
    nodes = graph.add_nodes(len(excess))
    graph.add_edges(edges[:, 0], edges[:, 1], capacities, capacities)
    graph.add_grid_tedges(nodes, excess, 0)
    graph.maxflow()
    return graph.get_grid_segments(nodes)


def _graph_cut(graph: _Graph) -> Any:
    return _cut(graph.log_unary[:, 0] - graph.log_unary[:, 1], graph.edges, graph.strengths)


def _graph_expansion(graph: _Graph) -> Array:
    """PyMaxflow's own alpha-expansion takes only a shared table, so this builds each cut with NumPy."""
    size, label_count = graph.log_unary.shape
    tails, heads = graph.edges.T
    labels: Array = graph.log_unary.argmax(axis=1)
    alpha = 0
    idle_moves = 0
    while idle_moves < label_count:
        neither_on = graph.strengths * (labels[tails] != labels[heads])
        head_on = graph.strengths * (labels[tails] != alpha)
        tail_on = graph.strengths * (labels[heads] != alpha)
        capacities = (head_on + tail_on - neither_on) / 2
        excess = graph.log_unary[np.arange(size), labels] - graph.log_unary[:, alpha]
        excess += np.bincount(tails, tail_on - neither_on - capacities, size)
        excess += np.bincount(heads, head_on - neither_on - capacities, size)
        expanded = np.where(_cut(excess, graph.edges, capacities), alpha, labels)
        idle_moves = idle_moves + 1 if np.array_equal(expanded, labels) else 0
        labels = expanded
        alpha = (alpha + 1) % label_count
    return labels


def _cut_of_image(image: _Image, note: str = "") -> Call:
    graph = image.as_graph()
    peers = {"PyMaxflow": partial(_grid_cut, image), "PyMaxflow by edges": partial(_grid_cut_by_edges, image)}
    name = f"graph cut from arrays, {image}{note}"
    return Call(name, partial(_best_labels, image, "graphcut"), peers, graph.scores_as_well)


def _expansions_of_image(image: _Image) -> Iterator[Call]:
    from maxflow.fastmin import aexpansion_grid

    graph = image.as_graph()
    yield Call(
        f"expansion from arrays, {image}",
        partial(_best_labels, image, "expansion"),
        {"PyMaxflow": partial(_graph_expansion, graph)},
        partial(graph.scores_as_well, tolerance=_EXPANSION_TOLERANCE),
    )
    evenly = graph._replace(strengths=np.ones(len(graph.edges)))
    yield Call(
        f"expansion from arrays, one strength, {image}",
        lambda: ss.MRF.potts(image.log_unary, 1.0).most_probable(method="expansion").array,
        {"PyMaxflow": partial(aexpansion_grid, -image.log_unary, 1 - np.eye(image.log_unary.shape[2]))},
        partial(evenly.scores_as_well, tolerance=_EXPANSION_TOLERANCE),
    )


def _wide_calls(size: Size, rng: np.random.Generator) -> Iterator[Call]:
    """Yield the constructors from arrays, and the approximate methods."""
    height, width = rng.integers(*_SIDES[size], 2).tolist()
    labels = int(rng.integers(3, 6))
    image = _image(rng, height, width, labels)
    pairs = _random_graph(rng, height * width // 4 + 2, 2)
    graph = _random_graph(rng, len(pairs.log_unary), labels)
    yield _cut_of_image(_image(rng, height, width, 2))
    yield Call(
        f"graph cut from arrays, {pairs}",
        partial(_best_labels, pairs, "graphcut"),
        {"PyMaxflow": partial(_graph_cut, pairs)},
        pairs.scores_as_well,
    )
    smaller = _image(rng, height // 2 + 1, width // 2 + 1, labels)
    yield from _expansions_of_image(smaller)

    tables = tuple(rng.normal(0, 0.3, (*part.shape, labels, labels)) for part in (image.down, image.right))
    yield Call(f"MRF.potts, {image}", image.field)
    yield Call(f"MRF.ising, {height} x {width}", partial(ss.MRF.ising, image.log_unary[:, :, 0], 0.5))
    yield Call(f"MRF.grid, a table an edge, {image}", partial(ss.MRF.grid, image.log_unary, tables))
    yield Call(f"MRF.pairwise, {graph}", graph.field)

    grid = image.field()
    seeds = {int(pixel): 0 for pixel in rng.choice(height * width, height, replace=False)}
    fields = {
        str(image): grid,
        f"a table an edge, {image}": ss.MRF.grid(image.log_unary, tables),
        str(graph): graph.field(),
    }
    for shape, field in fields.items():
        yield Call(f"{_SWEEPS} sweeps of bp, {shape}", partial(field.marginals, method="bp", max_iter=_SWEEPS))
    yield Call(f"the same with evidence, {image}", partial(grid.marginals, None, seeds, method="bp", max_iter=_SWEEPS))
    yield Call(f"log_partition by bp, {image}", partial(grid.log_partition, method="bp", max_iter=_SWEEPS))
    yield Call(f"markov_blanket, {image}", partial(grid.markov_blanket, 1))
    yield Call(f"separated, {image}", partial(grid.separated, 0, height * width - 1, [2, 3]))
    yield Call(f"edges, {image}", lambda: grid.edges)
    yield Call(f"str, {image}", partial(str, grid))

    grid = smaller.field()
    yield Call(f"mean field, {smaller}", partial(grid.marginals, method="meanfield", max_iter=_SWEEPS))
    yield Call(f"Gibbs marginals, {smaller}", partial(grid.marginals, method="gibbs", samples=_SWEEPS, chains=2))
    yield Call(f"mplp, {smaller}", partial(grid.most_probable, method="mplp", max_iter=_SWEEPS))
    yield Call(f"marginals to_frame, {smaller}", grid.marginals(method="bp", max_iter=1).to_frame)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "grid.json")
        ss.save(grid, path)
        yield Call(f"save JSON, {smaller}", partial(ss.save, grid, path))
        yield Call(f"load JSON, {smaller}", partial(ss.load, path))


# pyAgrum and toulbar2.


class _Tables(NamedTuple):
    """A field with named variables, as the lists from which each library builds its own."""

    variables: dict[Any, list[int]]
    scopes: list[list[str]]
    tables: list[Floats]

    def field(self) -> ss.MRF:
        return ss.MRF(self.variables, map(ss.Factor, self.scopes, self.tables))

    def pyagrum_field(self) -> "MarkovRandomField":
        import pyagrum

        field = pyagrum.MarkovRandomField()
        for name, states in self.variables.items():
            field.add(name, len(states))
        field.beginTopologyTransformation()
        for scope, table in zip(self.scopes, self.tables, strict=True):
            field.addFactor(scope[::-1]).fillWith(table.reshape(-1).tolist())  # Its first variable changes fastest.
        field.endTopologyTransformation()
        return field


def _narrow_field(size: Size, rng: np.random.Generator) -> _Tables:
    height, about_width = _NARROW_SHAPES[size]
    graph = _image(rng, height, about_width + int(rng.integers(about_width // 2)), 2).as_graph()
    variables = {f"v{number}": [0, 1] for number in range(len(graph.log_unary))}
    scopes = [[name] for name in variables] + [[f"v{tail}", f"v{head}"] for tail, head in graph.edges.tolist()]
    return _Tables(variables, scopes, [np.exp(rng.normal(-0.3, 0.7, [2] * len(scope))) for scope in scopes])


def _pyagrum_posteriors(
    field: "MarkovRandomField", targets: list[str], evidence: dict[Any, int]
) -> Callable[[], Floats]:
    """Return a query on an engine that is kept, as our plan is. Setting the evidence anew makes it work again."""
    import pyagrum

    engine = pyagrum.ShaferShenoyMRFInference(field)
    engine.setTargets(set(targets))
    engine.setEvidence(evidence)

    def query() -> Floats:
        for name, state in evidence.items():
            engine.chgEvidence(name, 1 - state)
            engine.chgEvidence(name, state)
        engine.makeInference()
        return np.array([engine.posterior(name).toarray() for name in targets])

    return query


def _pyagrum_joint(field: "MarkovRandomField", pair: list[str], evidence: dict[Any, int]) -> Floats:
    import pyagrum

    engine = pyagrum.ShaferShenoyMRFInference(field)
    engine.addJointTarget(set(pair))
    engine.setEvidence(evidence)
    return np.asarray(engine.jointPosterior(set(pair)).reorganize(pair[::-1]).toarray())


def _toulbar2_best(tables: _Tables) -> Array:
    import pytoulbar2

    problem = pytoulbar2.CFN(resolution=7)
    for name, states in tables.variables.items():
        problem.AddVariable(name, states)
    for scope, table in zip(tables.scopes, tables.tables, strict=True):
        problem.AddFunction(scope, (-np.log(table)).reshape(-1).tolist())
    return np.array(problem.Solve()[0])


def _narrow_calls(size: Size, rng: np.random.Generator) -> Iterator[Call]:
    """Yield the exact queries, and the rest of the verbs, on a field that is built from factors."""
    import pyagrum

    tables = _narrow_field(size, rng)
    field = tables.field()
    peer = tables.pyagrum_field()
    names = list(tables.variables)
    shape = f"{len(names)} variables"
    evidence = {names[1]: 1, names[-2]: 0}
    pair = [names[0], names[-1]]

    def same_size(ours: ss.MRF, theirs: "MarkovRandomField") -> bool:
        return bool(len(ours.variables) == theirs.size())

    yield Call(f"MRF from factors, {shape}", tables.field, {"pyAgrum": tables.pyagrum_field}, same_size)
    yield Call(
        f"all marginals, {shape}",
        lambda: field.marginals(evidence=evidence).array,
        {"pyAgrum": _pyagrum_posteriors(peer, names, evidence)},
    )
    yield Call(
        f"one marginal, {shape}",
        lambda: field.marginals(names[0], evidence).vector(names[0]),
        {"pyAgrum": _pyagrum_posteriors(peer, names[:1], evidence)},
    )
    yield Call(
        f"joint of two, {shape}",
        lambda: field.joint(pair, evidence).probabilities,
        {"pyAgrum": partial(_pyagrum_joint, peer, pair, evidence)},
    )
    # toulbar2 solves a problem only once, so both sides build theirs. It takes minutes on the large one.
    peers = {} if size == "large" else {"toulbar2": partial(_toulbar2_best, tables)}
    yield Call(f"build and most_probable, {shape}", lambda: tables.field().most_probable().indices, peers)
    yield Call(f"most_probable, {shape}", partial(field.most_probable, evidence=evidence))
    yield Call(f"most_probable by search, {shape}", partial(field.most_probable, method="search"))
    yield Call(f"most_probable by mini-buckets, {shape}", partial(field.most_probable, method="minibucket"))
    yield Call(f"log_partition, {shape}", field.log_partition)
    yield Call(f"log_partition by mini-buckets, {shape}", partial(field.log_partition, method="minibucket"))
    yield Call(f"log_evidence, {shape}", partial(field.log_evidence, evidence))
    yield Call(f"cost, {shape}", field.cost)
    yield Call(f"maximal_cliques, {shape}", field.maximal_cliques)
    yield Call(f"cliques, {shape}", lambda: list(field.cliques()))
    yield Call(f"open_path, {shape}", partial(field.open_path, *pair))

    row_count = _ROWS[size]
    rows = field.sample(row_count, 0)
    yield Call(f"sample {row_count}, {shape}", partial(field.sample, row_count, 0))
    yield Call(f"gibbs {row_count}, {shape}", partial(field.gibbs, row_count, 0, thin=2))
    yield Call(f"log_likelihood of {row_count}, {shape}", partial(field.log_likelihood, rows))
    yield Call(f"predict {row_count}, {shape}", partial(field.predict, rows, names[0]))
    for method in "likelihood", "pseudo":
        fit = partial(ss.MRF.fit, rows, field.edges, method=method, c2=1.0, max_iter=_SWEEPS)
        yield Call(f"fit by {method} on {row_count}, {shape}", fit)

    with tempfile.TemporaryDirectory() as folder:
        ours = str(Path(folder, "ours.uai"))
        theirs = str(Path(folder, "theirs.uai"))
        ss.save(field, ours, rename=True)
        saving = {"pyAgrum": partial(pyagrum.saveMRF, peer, theirs)}
        yield Call(
            f"save UAI, {shape}", partial(ss.save, field, ours, rename=True), saving, lambda *_: Path(theirs).exists()
        )
        loading = {"pyAgrum": partial(pyagrum.loadMRF, ours)}
        yield Call(f"load UAI, {shape}", partial(ss.load, ours), loading, same_size)


def calls(size: Size, rng: np.random.Generator) -> Iterator[Call]:
    """Every verb and constructor of a field."""
    yield from _wide_calls(size, rng)
    yield from _narrow_calls(size, rng)


def commands(size: Size, rng: np.random.Generator, folder: Path) -> Iterator[str]:
    """Every verb of the command that takes a field."""
    height, width = rng.integers(*_SIDES[size], 2).tolist()
    ss.save(_image(rng, height, width, 2).field(), folder / "grid.json")
    ss.save(_narrow_field(size, rng).field(), folder / "field.json")
    yield "show grid.json"
    yield "query grid.json --best --method graphcut -o best.MAP"
    yield f"query grid.json --method bp --max-iter {_SWEEPS} -o beliefs.csv"
    yield "query field.json -e v1=1"
    yield "query field.json --log-z"
    yield f"sample field.json -n {_ROWS[size]} --seed 0 -o rows.csv"
    yield "score field.json rows.csv"
    yield "convert field.json field.uai --rename"


def everyday(rng: np.random.Generator) -> Iterator[Call]:
    """Graph cuts with a strength for each edge, and belief propagation on a grid."""
    for noise, strength in (0.3, 0.5), (0.6, 2), (1, 5), (0.5, 15):
        yield _cut_of_image(_image(rng, 512, 512, 2, noise, strength), f", noise {noise}, strength {strength}")
    yield from _expansions_of_image(_image(rng, 256, 256, 4))

    image = _image(rng, 256, 256, 4)
    tables = {"Potts": np.eye(4) - 1, "any table": rng.normal(size=(4, 4))}
    fields = {name: ss.MRF.grid(image.log_unary, table) for name, table in tables.items()}
    for name, field in (fields | {"a strength an edge": image.field()}).items():
        propagate = partial(field.marginals, method="bp", max_iter=_SWEEPS, tol=0)
        yield Call(f"{_SWEEPS} sweeps of bp, {image}, {name}; plain is one thread", propagate, plain=_alone(propagate))


def _alone(call: Callable[[], Any]) -> Callable[[], Any]:
    def on_one() -> Any:
        with on_one_thread():
            return call()

    return on_one


def sweeps(rng: np.random.Generator) -> Iterator[Sweep]:
    """The blocks of a cut, the tasks of belief propagation, and how full its lanes are."""

    def cut(side: int) -> Callable[[], Any]:
        return partial(_best_labels, _image(rng, side, side, 2), "graphcut")

    def propagate(field: ss.MRF) -> Callable[[], Any]:
        return partial(field.marginals, method="bp", max_iter=_SWEEPS, tol=0)

    def on_a_grid(side: int) -> Callable[[], Any]:
        return propagate(_image(rng, side, side, 4).field())

    def by_labels(labels: int) -> Callable[[], Any]:
        return propagate(_image(rng, 64, 64, labels).field())

    def on_a_clique(size: int) -> Callable[[], Any]:
        edges = np.column_stack(np.triu_indices(size, 1))
        return propagate(ss.MRF.pairwise(rng.normal(size=(size, 2)), edges, strength=1 / size))

    def squared(size: int) -> float:
        return float(size * size)

    yield Sweep("graph cut, by the side of the image", [128, 181, 182, 256, 257, 362, 363], cut, squared)
    yield Sweep("bp, by the side of the image", [64, 90, 91, 127, 128, 129, 181], on_a_grid, squared)
    yield Sweep("bp on a Potts model, by its labels", [2, 3, 4, 8, 16, 32], by_labels)
    yield Sweep("bp on a complete graph, by its variables", [100, 200, 400, 600, 800], on_a_clique, squared)
