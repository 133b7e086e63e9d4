"""Baum-Welch on a CUDA card, beside dynamax on the same card. It needs a build of JAX for CUDA."""

import os
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.testing import assert_allclose

import sepset as ss
from benchmarks.harness import Skipped, Timing, compared, timed
from benchmarks.hmm import ITERATIONS, by_dynamax, gaussian, resident

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # JAX would take three quarters of the card.


def _require_card() -> None:
    import jax

    try:
        ss.HMM([1], [[1]], ss.Gaussian([0], 1)).log_likelihood([0.0], device="cuda")
    except ss.SepsetError as error:
        raise Skipped(str(error).partition(";")[0]) from None
    if jax.default_backend() != "gpu":
        raise Skipped("this build of JAX does not use the card")


def _by_parallel_smoother(model: ss.HMM, data: ss.Sequences) -> Timing:
    """Only its emission scores and its smoother: less than an iteration."""
    import jax

    jax.config.update("jax_enable_x64", True)
    from dynamax.hidden_markov_model.parallel_inference import hmm_smoother

    emissions = model.emissions
    assert isinstance(emissions, ss.Gaussian)

    def smooth(x: Any) -> Any:
        scores = jax.scipy.stats.norm.logpdf(x, emissions.means.ravel(), np.sqrt(emissions.variances).ravel())
        return hmm_smoother(jax.numpy.asarray(model.initial), jax.numpy.asarray(model.transitions), scores)

    steps, compiled = jax.numpy.asarray(data.steps.reshape(-1, 1)), jax.jit(smooth)
    once = timed(lambda: float(jax.block_until_ready(compiled(steps)).marginal_loglik), least=3)
    return once._replace(seconds=once.seconds * ITERATIONS)


def baum_welch(states: int, columns: int, sequences: int, steps: int) -> str:
    _require_card()
    model, data = gaussian.__wrapped__(states, columns, sequences, steps)
    ours = resident(model, data, device="cuda")
    peer = (by_dynamax if sequences > 1 else _by_parallel_smoother)(model, data)
    assert_allclose(ours.answer[0], peer.answer, rtol=1e-7)
    return compared(ours, {"dynamax": peer}, ITERATIONS)


ROWS: dict[str, Callable[[], str]] = {
    "Baum-Welch, 4 states, 100,000 x 500": partial(baum_welch, 4, 1, 100_000, 500),
    "Baum-Welch, 16 states, 8 columns, 20,000 x 500": partial(baum_welch, 16, 8, 20_000, 500),
    "Baum-Welch, 64 states, 8 columns, 5,000 x 500": partial(baum_welch, 64, 8, 5000, 500),
    "Baum-Welch, 4 states, 1 x 5,000,000": partial(baum_welch, 4, 1, 1, 5_000_000),
}
