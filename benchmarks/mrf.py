"""Graph cuts beside PyMaxflow, and the UAI 2014 instances beside their published answers and toulbar2."""

import math
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.testing import assert_allclose

import sepset as ss
from benchmarks.harness import ALONE, DATA, compared, data_file, duration, in_fresh_process, timed
from sepset.core.arrays import Array, Bools, Floats, Ints
from sepset.core.names import Name
from sepset.models.factored.results import Marginals

# The instances that a junction tree solves, with the published log10 of the exact maximum where there is one.
NARROW = {
    "Alchemy_11": 583.6918,
    "CSP_11": None,
    "CSP_12": -1.3704,
    "DBN_11": 57.9628,
    "DBN_14": 151.1554,
    "Grids_11": 168.4606,
    "Grids_12": 302.1929,
    "ObjectDetection_11": -104.8209,
    "ObjectDetection_13": None,
    "Pedigree_11": -28.5524,
    "Pedigree_12": -23.4480,
    "Promedus_11": -9.3046,
    "Promedus_24": -6.1023,
    "Promedus_26": -7.7951,
    "Promedus_34": -3.7605,
    "Segmentation_11": -24.3365,
    "Segmentation_12": -10.5245,
    "linkage_21": None,
    "map/Segmentation_13": -21.6534,
}
WIDE = ("Grids_15", "linkage_16", "map/Grids_19", "map/Promedas_61", "map/Segmentation_17")

_MAX_MEMORY = 8e9
_FLIP_PROBABILITY = 0.2
_LOG_10 = math.log(10)


def noisy_image(name: str) -> tuple[Bools, Floats]:
    """Return a black and white image, and each pixel's log likelihoods after a fifth of the pixels are flipped."""
    from matplotlib.image import imread

    image = imread(data_file(f"images/{name}.png"))
    grey = image if image.ndim == 2 else image[:, :, 0]
    clean = grey > 0.5
    noisy = clean ^ (np.random.default_rng(0).random(clean.shape) < _FLIP_PROBABILITY)
    return clean, np.log(np.where(noisy[:, :, None] == [0, 1], 1 - _FLIP_PROBABILITY, _FLIP_PROBABILITY))


def cleaned(log_unary: Floats) -> Array:
    """Return the best labels under a Potts prior."""
    return ss.MRF.potts(log_unary, 1.0).most_probable(method="graphcut").array


def _cleaned_by_pymaxflow(log_unary: Floats) -> Array:
    import maxflow

    height, width, _ = log_unary.shape
    graph = maxflow.Graph[float](height * width, 2 * height * width)
    nodes = graph.add_grid_nodes((height, width))
    right_and_down = np.array([[0, 0, 0], [0, 0, 1], [0, 1, 0]])
    graph.add_grid_edges(nodes, 1.0, right_and_down, symmetric=True)
    graph.add_grid_tedges(nodes, -log_unary[:, :, 1], -log_unary[:, :, 0])
    graph.maxflow()
    labels: Array = graph.get_grid_segments(nodes).astype(int)
    return labels


def graph_cut() -> str:
    """Time one graph cut beside the peer's, and check that both reach the same score."""
    _, log_unary = noisy_image("camera")
    ours = timed(partial(cleaned, log_unary))
    if ALONE:
        return duration(ours.seconds)
    peer = timed(partial(_cleaned_by_pymaxflow, log_unary))
    both_labels = np.stack([ours.answer.reshape(-1), peer.answer.reshape(-1)])
    our_score, peer_score = ss.MRF.potts(log_unary, 1.0).factor_graph.log_scores(both_labels)
    assert_allclose(our_score, peer_score, rtol=1e-12)
    return compared(ours, {"PyMaxflow": peer})


def images() -> str:
    """Measure the memory of a graph cut, and how much of an image it restores."""
    peak, _ = in_fresh_process("from benchmarks.mrf import *\ncleaned(noisy_image('camera')[1])")
    clean, log_unary = noisy_image("horse")
    accuracy = (cleaned(log_unary) == clean).mean()
    return f"peak {peak:.0f} MB at 512 x 512; the horse comes back {accuracy:.2%} right"


class _UAIInstance(NamedTuple):
    """One problem of the competition. Its evidence and its published answers lie beside `path`."""

    field: ss.MRF
    evidence: dict[Name, Name]
    path: Path
    has_marginals: bool  # Those of the MAP track have only a best assignment published.

    def published(self, task: str) -> Floats:
        """Return the numbers in the published result for "PR", "MAR" or "MAP"."""
        _, *numbers = Path(f"{self.path}.{task}").read_text().split()
        return np.array(numbers, float)

    def log_score(self, states: Ints) -> float:
        """Return the log weight of one assignment."""
        return float(self.field.factor_graph.log_scores(states[None])[0])

    def errors(self, posterior: Marginals) -> tuple[float, float]:
        """Return the error in log10 Z, and the largest error in a marginal."""
        assert posterior.log_partition is not None
        log_z_error = abs(posterior.log_partition / _LOG_10 - self.published("PR")[0])
        # A result file has the number of variables, and then each one's number of states and its marginal.
        numbers: list[float] = [len(posterior)]
        for marginal in posterior.values():
            numbers += [len(marginal), *marginal.values()]
        return log_z_error, np.abs(np.array(numbers) - self.published("MAR")).max()


def _load(name: str) -> _UAIInstance:
    path = DATA / f"uai/{name}.uai"
    field = ss.load(path if path.exists() else data_file(f"uai/{name}.uai.gz"))
    evidence = ss.load_evidence(f"{path}.evid", field)
    return _UAIInstance(field, evidence, path, has_marginals=not name.startswith("map/"))


def narrow() -> str:
    """Solve every narrow instance exactly, and compare with the published answers."""
    start = time.perf_counter()
    worst_log_z = worst_marginal = worst_maximum = 0.0
    for name, maximum in NARROW.items():
        instance = _load(name)
        if instance.has_marginals:
            posterior = instance.field.marginals(evidence=instance.evidence, max_memory=_MAX_MEMORY)
            log_z_error, marginal_error = instance.errors(posterior)
            worst_log_z = np.maximum(worst_log_z, log_z_error)
            worst_marginal = np.maximum(worst_marginal, marginal_error)
        if maximum is not None:
            best = instance.field.most_probable(evidence=instance.evidence)
            worst_maximum = np.maximum(worst_maximum, abs(best.log_score / _LOG_10 - maximum))
    errors = f"log10 Z {worst_log_z:.0e}, a marginal {worst_marginal:.0e}, log10 of the maximum {worst_maximum:.0e}"
    # The published figures have six digits.
    assert worst_log_z < 6e-4 and worst_marginal < 1e-5 and worst_maximum < 1e-4, errors
    return f"{duration(time.perf_counter() - start)} for all {len(NARROW)}; largest differences: {errors}"


def _toulbar2_score(instance: _UAIInstance, seconds: float) -> float:
    """Return its better score by branch and bound and by neighbourhood search, each given the time rounded up."""
    source = str(instance.path) if instance.path.exists() else f"{instance.path}.gz"
    best = -math.inf
    for search_option in ("", ", vns=0"):
        script = (
            "import pytoulbar2\n"
            f"problem = pytoulbar2.CFN(resolution=7{search_option})\n"
            f"problem.Read({source!r})\n"
            f"solution = problem.Solve(timeLimit={math.ceil(seconds)})\n"
            "print('FOUND', *(solution[0] if solution else []))"
        )
        try:
            run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=seconds + 20)
        except subprocess.TimeoutExpired:
            continue
        _, _, solution = run.stdout.partition("FOUND")
        states = np.array(solution.split()[: len(instance.field.variables)], np.int64)
        if len(states):
            assert all(states[int(variable)] == state for variable, state in instance.evidence.items())
            best = max(best, instance.log_score(states))
    return best


def wide(name: str) -> str:
    """Search a wide instance for its best assignment, beside the published one and toulbar2's; and check marginals."""
    instance = _load(name)
    field = instance.field
    ss.MRF.ising(np.eye(30), -0.5).most_probable(method="search", moves=1, max_memory=1e6)  # This compiles it.
    search = timed(partial(field.most_probable, evidence=instance.evidence, method="search"), 0, least=1)
    published_states = instance.published("MAP")[1:].astype(np.int64)
    scores = {"ours": search.answer.log_score, "published": instance.log_score(published_states)}
    if not ALONE:
        scores["toulbar2"] = _toulbar2_score(instance, search.seconds)
    listed_scores = ", ".join(f"{solver} {score / _LOG_10:.4f}" for solver, score in scores.items())
    line = f"log10 score: {listed_scores}; in {duration(search.seconds)}"
    if search.answer.exact:
        line += ", proved best"
    if not instance.has_marginals:
        return line

    try:
        posterior = field.marginals(evidence=instance.evidence, max_memory=_MAX_MEMORY)
    except ss.TooLarge:
        posterior = field.marginals(evidence=instance.evidence, method="bp")
    log_z_error, marginal_error = instance.errors(posterior)
    method = "exact" if posterior.exact else "bp"
    return f"{line}; {method} errors: log10 Z {log_z_error:.0e}, a marginal {marginal_error:.0e}"


ROWS: dict[str, Callable[[], str]] = {
    "graph cut, 512 x 512, from the array to labels": graph_cut,
    "noisy images": images,
    "UAI instances of width 24 or less, exactly": narrow,
    **{f"UAI {name}": partial(wide, name) for name in WIDE},
}
