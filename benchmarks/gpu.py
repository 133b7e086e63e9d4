"""Baum-Welch on a GPU, beside dynamax on the same GPU. It needs a build of JAX for CUDA."""

import os
from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.testing import assert_allclose
from numpy.typing import ArrayLike

import sepset as ss
from benchmarks.harness import Skipped, Timing, compared, timed
from benchmarks.hmm import ITERATIONS, by_dynamax, gaussian, resident

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # JAX would take three quarters of the memory.


def _require_gpu() -> None:
    """Skip the row unless both programs can use a GPU."""
    import jax

    try:
        ss.HMM([1], [[1]], ss.Gaussian([0], 1)).log_likelihood([0.0], device="cuda")
    except ss.SepsetError as error:
        raise Skipped(str(error).partition(";")[0]) from None
    if jax.default_backend() != "gpu":
        raise Skipped("this build of JAX does not use the GPU")


def _by_parallel_smoother(model: ss.HMM, data: ss.Sequences) -> Timing:
    """The time of dynamax's parallel scan on one long sequence.

    It covers only the emission scores and the smoother, which is less than an iteration.
    """
    import jax

    jax.config.update("jax_enable_x64", True)
    from dynamax.hidden_markov_model.parallel_inference import hmm_smoother

    emissions = model.emissions
    assert isinstance(emissions, ss.Gaussian)

    means = emissions.means.ravel()
    deviations = np.sqrt(emissions.variances).ravel()

    def smooth(x: ArrayLike) -> object:
        scores = jax.scipy.stats.norm.logpdf(x, means, deviations)
        return hmm_smoother(jax.numpy.asarray(model.initial), jax.numpy.asarray(model.transitions), scores)

    steps = jax.numpy.asarray(data.steps.reshape(-1, 1))
    compiled = jax.jit(smooth)

    def log_likelihood() -> float:
        posterior = jax.block_until_ready(compiled(steps))
        return float(posterior.marginal_loglik)

    once = timed(log_likelihood, least=3)
    return once._replace(seconds=once.seconds * ITERATIONS)


def baum_welch(states: int, columns: int, sequences: int, steps: int) -> str:
    """Time both programs on Gaussian data of this shape, and check that they reach the same likelihood."""
    _require_gpu()
    model, data = gaussian.__wrapped__(states, columns, sequences, steps)  # uncached, as the data is large
    ours = resident(model, data, device="cuda")
    time_peer = by_dynamax if sequences > 1 else _by_parallel_smoother
    peer = time_peer(model, data)
    assert_allclose(ours.answer[0], peer.answer, rtol=1e-7)
    return compared(ours, {"dynamax": peer}, ITERATIONS)


ROWS: dict[str, Callable[[], str]] = {
    "Baum-Welch, 4 states, 100,000 x 500": partial(baum_welch, 4, 1, 100_000, 500),
    "Baum-Welch, 16 states, 8 columns, 20,000 x 500": partial(baum_welch, 16, 8, 20_000, 500),
    "Baum-Welch, 64 states, 8 columns, 5,000 x 500": partial(baum_welch, 64, 8, 5000, 500),
    "Baum-Welch, 4 states, 1 x 5,000,000": partial(baum_welch, 4, 1, 1, 5_000_000),
}
