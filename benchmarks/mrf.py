"""Graph cuts beside PyMaxflow, and the UAI 2014 instances beside their published answers and toulbar2."""

import math
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.testing import assert_allclose

import sepset as ss
from benchmarks.harness import ALONE, DATA, compared, data_file, duration, in_fresh_process, timed

# The published log10 of the exact maximum, where there is one.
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
_MEMORY = 8e9


def noisy_image(name: str) -> tuple[Any, Any]:
    """A black and white image, and its log weights after a fifth of the pixels are flipped."""
    from matplotlib.image import imread

    image = imread(data_file(f"images/{name}.png"))
    clean = (image if image.ndim == 2 else image[:, :, 0]) > 0.5
    noisy = clean ^ (np.random.default_rng(0).random(clean.shape) < 0.2)
    return clean, np.log(np.where(noisy[:, :, None] == [0, 1], 0.8, 0.2))


def cleaned(unary: Any) -> Any:
    return ss.MRF.potts(unary, 1.0).most_probable(method="graphcut").array


def graph_cut() -> str:
    unary = noisy_image("camera")[1]
    ours = timed(partial(cleaned, unary))
    if ALONE:
        return duration(ours.seconds)
    import maxflow

    def by_peer() -> Any:
        graph = maxflow.Graph[float](unary.size // 2, unary.size)
        nodes = graph.add_grid_nodes(unary.shape[:2])
        graph.add_grid_edges(nodes, 1.0, np.array([[0, 0, 0], [0, 0, 1], [0, 1, 0]]), symmetric=True)
        graph.add_grid_tedges(nodes, -unary[:, :, 1], -unary[:, :, 0])
        graph.maxflow()
        return graph.get_grid_segments(nodes).astype(int)

    peer = timed(by_peer)
    scores = ss.MRF.potts(unary, 1.0).factor_graph.log_scores(
        np.stack([ours.answer.reshape(-1), peer.answer.reshape(-1)])
    )
    assert_allclose(scores[0], scores[1], rtol=1e-12)
    return compared(ours, {"PyMaxflow": peer})


def images() -> str:
    peak, _ = in_fresh_process("from benchmarks.mrf import *\ncleaned(noisy_image('camera')[1])")
    clean, unary = noisy_image("horse")
    return f"peak {peak:.0f} MB at 512 x 512; the horse comes back {(cleaned(unary) == clean).mean():.2%} right"


def _instance(name: str) -> tuple[Any, Any, Path]:
    path = DATA / f"uai/{name}.uai"
    field = ss.load(path if path.exists() else data_file(f"uai/{name}.uai.gz"))
    return field, ss.load_evidence(f"{path}.evid", field), path


def _published(path: Path, task: str) -> Any:
    return np.array(Path(f"{path}.{task}").read_text().split()[1:], float)


def _errors(post: Any, path: Path) -> tuple[float, float]:
    """In log10 Z, and the largest in a marginal."""
    laws = np.concatenate([[len(post)], *([len(law), *law.values()] for law in post.values())])
    return abs(post.log_partition / math.log(10) - _published(path, "PR")[0]), np.abs(
        laws - _published(path, "MAR")
    ).max()


def narrow() -> str:
    worst, start = np.zeros(3), time.perf_counter()
    for name, maximum in NARROW.items():
        field, evidence, path = _instance(name)
        if not name.startswith("map/"):
            worst[:2] = np.maximum(worst[:2], _errors(field.marginals(evidence=evidence, max_memory=_MEMORY), path))
        if maximum is not None:
            worst[2] = max(worst[2], abs(field.most_probable(evidence=evidence).log_score / math.log(10) - maximum))
    assert (worst < [6e-4, 1e-5, 1e-4]).all(), worst  # The published figures have six digits.
    errors = f"log10 Z {worst[0]:.0e}, a marginal {worst[1]:.0e}, log10 of the maximum {worst[2]:.0e}"
    return f"{duration(time.perf_counter() - start)} for all {len(NARROW)}; largest differences: {errors}"


def _toulbar2(path: Path, field: Any, seconds: float) -> float:
    """Its better score by branch and bound and by neighbourhood search, each given the time rounded up."""
    best, source = -math.inf, str(path if path.exists() else f"{path}.gz")
    for search in ("", ", vns=0"):
        code = (
            f"import pytoulbar2\nproblem = pytoulbar2.CFN(resolution=7{search})\nproblem.Read({source!r})\n"
            f"found = problem.Solve(timeLimit={math.ceil(seconds)})\nprint('FOUND', *(found[0] if found else []))"
        )
        try:
            printed = subprocess.run(
                [sys.executable, "-c", code], capture_output=True, text=True, timeout=seconds + 20
            ).stdout
        except subprocess.TimeoutExpired:
            continue
        if len(states := np.array(printed.partition("FOUND")[2].split()[: len(field.variables)], np.int64)):
            assert all(states[int(v)] == state for v, state in ss.load_evidence(f"{path}.evid", field).items())
            best = max(best, float(field.factor_graph.log_scores(states[None])[0]))
    return best


def wide(name: str) -> str:
    field, evidence, path = _instance(name)
    ss.MRF.ising(np.eye(30), -0.5).most_probable(method="search", moves=1, max_memory=1e6)  # Compile first.
    found = timed(partial(field.most_probable, evidence=evidence, method="search"), 0, least=1)
    published = field.factor_graph.log_scores(_published(path, "MAP")[None, 1:].astype(np.int64))[0]
    scores = {"ours": found.answer.log_score, "published": published} | (
        {} if ALONE else {"toulbar2": _toulbar2(path, field, found.seconds)}
    )
    line = ", ".join(f"{who} {score / math.log(10):.4f}" for who, score in scores.items())
    line = f"log10 score: {line}; in {duration(found.seconds)}{', proved best' if found.answer.exact else ''}"
    if name.startswith("map/"):
        return line
    try:
        post = field.marginals(evidence=evidence, max_memory=_MEMORY)
    except ss.TooLarge:
        post = field.marginals(evidence=evidence, method="bp")
    return "{}; {} errors: log10 Z {:.0e}, a marginal {:.0e}".format(
        line, "exact" if post.exact else "bp", *_errors(post, path)
    )


ROWS: dict[str, Callable[[], str]] = {
    "graph cut, 512 x 512, from the array to labels": graph_cut,
    "noisy images": images,
    "UAI instances of width 24 or less, exactly": narrow,
    **{f"UAI {name}": partial(wide, name) for name in WIDE},
}
