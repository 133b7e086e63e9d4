"""Inference on a padded batch of tensors that are on a GPU already, as a neural network's are.

Each function queues its work on PyTorch's current stream. None copies to or from the host, and none waits, so none can
check a tensor's values. None records anything for autograd. They take:

- `scores`: (sequences, steps, K), of any floating type and any strides. Whatever ends a sequence belongs in its last.
- `transitions`: (K, K), from row to column; or (sequences, steps, K, K), for the transition *into* each step, in which
  step 0 is never read.
- `lengths`: (sequences,) integers from 0 to `steps`. What stands past a length is never read, and may be NaN.
- `start`: (K,), added to the scores of each first step; or None.

The arithmetic is float64 whatever the types, and -inf forbids. A sequence with no possible path has log Z = -inf, and
marginals of 0. An empty one has log Z = 0.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from sepset.core.errors import InputError
from sepset.engines.trellis.gpu import passes
from sepset.engines.trellis.gpu.pieces import Chains, cut
from sepset.engines.trellis.gpu.terms import given_scores
from sepset.engines.trellis.gpu.tiles import tile_for
from sepset.engines.trellis.gpu.toolchain import require_usable


class Gradients(NamedTuple):
    """The gradient of sum_n weight_n log Z_n, which is the weighted expected count of whatever has a score."""

    log_partition: Tensor  # (sequences,), float64, without the weights
    scores: Tensor  # with the shape and type of the scores, and 0 past each length
    transitions: Tensor  # with the shape and type of the transitions
    start: Tensor  # (K,), float64


class BestPaths(NamedTuple):
    """Among equally good states the lowest wins, unless a sequence is so long that it is cut into pieces."""

    states: Tensor  # (sequences, steps), int64, with -1 past each length
    scores: Tensor  # (sequences,), float64


def log_partition(scores: Tensor, transitions: Tensor, lengths: Tensor, start: Tensor | None = None) -> Tensor:
    """log Z of each sequence, in float64."""
    return passes.log_partition(_trellis(scores, transitions, lengths, start))


def filtered(scores: Tensor, transitions: Tensor, lengths: Tensor, start: Tensor | None = None) -> Tensor:
    """log P(y_t = k | the steps up to t), in float64 and the shape of the scores. Past a length it may be anything."""
    return passes.filtered(_trellis(scores, transitions, lengths, start)).log_probabilities.view(scores.shape)


def expectations(
    scores: Tensor, transitions: Tensor, lengths: Tensor, start: Tensor | None = None, weights: Tensor | None = None
) -> Gradients:
    """Expected counts, with each sequence counted by its entry of `weights`, which may have either sign."""
    trellis = _trellis(scores, transitions, lengths, start)
    if weights is not None:
        _check(weights, "weights", [scores.shape[:1]], scores)
        weights = weights.detach().to(torch.float64)
    gamma = scores.new_zeros(scores.shape)
    if transitions.ndim == 4:
        xi = transitions.new_zeros(transitions.shape)
        sums = passes.forward_backward(trellis, weights, gamma=gamma, xi=xi)
        return Gradients(sums.log_partition, gamma, xi, sums.first)
    sums = passes.forward_backward(trellis, weights, gamma=gamma, sums_pairs=True)
    assert sums.pairs is not None
    return Gradients(sums.log_partition, gamma, sums.pairs.to(transitions.dtype), sums.first)


def viterbi(scores: Tensor, transitions: Tensor, lengths: Tensor, start: Tensor | None = None) -> BestPaths:
    """The best path through each sequence."""
    trellis = _trellis(scores, transitions, lengths, start)
    states = torch.full(scores.shape[:2], -1, dtype=torch.int64, device=scores.device)
    return BestPaths(states, passes.viterbi(trellis, states))


def _trellis(scores: Tensor, transitions: Tensor, lengths: Tensor, start: Tensor | None) -> passes.GpuTrellis:
    """A kernel trusts the shapes that it is given, so they are checked here."""
    require_usable(scores.device)
    if scores.ndim != 3 or scores.shape[2] == 0 or not scores.is_floating_point():
        raise InputError(f"the scores must be floats of shape (sequences, steps, states), not {tuple(scores.shape)}")
    n_sequences, n_steps, states = scores.shape
    _check(transitions, "transitions", [(states, states), (n_sequences, n_steps, states, states)], scores)
    if not transitions.is_floating_point():
        raise InputError(f"the transitions must be floats, not {transitions.dtype}")
    _check(lengths, "lengths", [(n_sequences,)], scores)
    if start is None:
        start = scores.new_zeros(states, dtype=torch.float64)
    _check(start, "start scores", [(states,)], scores)

    transitions = transitions.detach().contiguous()
    if transitions.ndim == 4:
        transitions = transitions.flatten(0, 1)
    pieces = cut(Chains.padded(lengths, n_steps), tile_for(states, in_logs=transitions.ndim == 3))
    terms = (given_scores(scores.detach().contiguous()),)
    return passes.GpuTrellis(pieces, start.detach().to(torch.float64), transitions, terms)


def _check(tensor: Tensor, name: str, shapes: list[tuple[int, ...]], scores: Tensor) -> None:
    if tensor.device != scores.device:
        raise InputError(f"the {name} are on {tensor.device}, but the scores are on {scores.device}")
    if tensor.shape not in shapes:
        wanted = " or ".join(str(tuple(shape)) for shape in shapes)
        raise InputError(f"the {name} have shape {tuple(tensor.shape)}, and must have {wanted}")
