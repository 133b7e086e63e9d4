"""The CRF layer, with the calls and the state dict of pytorch-crf."""

# mypy: allow-untyped-calls

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from sepset.core.arrays import Ints
from sepset.core.errors import ImpossibleEvidence, InputError
from sepset.models.labelling.labels import LabelRules
from sepset.torch import derivatives
from sepset.torch.chains import (
    Chains,
    as_type,
    in_one_type,
    require_same_device,
    require_step_shape,
    require_tensor,
)
from sepset.torch.constraints import Forbidden, Tag, checked_labels, forbid, rules_of, scheme_among
from sepset.torch.functions import Paths, found_paths, scored_paths
from sepset.torch.steps import finite_or_zero

_REDUCTIONS = ("none", "sum", "mean", "token_mean")
_INITIAL_RANGE = 0.1


class Tagging(NamedTuple):
    """One way to tag a sequence."""

    tags: list[int]  # of the steps that the mask keeps
    log_probability: float


class CRF(nn.Module):
    """A linear-chain conditional random field, on top of a network that scores each tag at each step.

    Emissions have the shape (steps, sequences, num_tags), and tags and masks (steps, sequences). `batch_first` swaps
    the first two axes. A mask may be of any type, and keeps the steps that are not 0, wherever they are.

    Args:
        num_tags: The number of tags.
        batch_first: Whether the first axis is that of the sequences.
        labels: The name of each tag. If they follow BIO, BMES, BIOES or BILOU, what breaks that is forbidden.
        follow_scheme: False keeps the names from forbidding anything, as data in IOB1 needs.
        forbidden: Pairs of a tag and one that may not follow it, by number or by name.
        forbidden_first: Tags that may not start a sequence.
        forbidden_last: Tags that may not end one.

    Attributes:
        start_transitions: (num_tags,): the score of each first tag.
        end_transitions: (num_tags,): the score of each last tag.
        transitions: (num_tags, num_tags), from row to column. These three are the whole state dict.
        scheme: "BIO" or "BMES" if one is followed, else None.
    """

    def __init__(
        self,
        num_tags: int,
        batch_first: bool = False,
        *,
        labels: Sequence[str] | None = None,
        follow_scheme: bool = True,
        forbidden: Iterable[Sequence[Tag]] = (),
        forbidden_first: Iterable[Tag] = (),
        forbidden_last: Iterable[Tag] = (),
    ) -> None:
        if num_tags <= 0:
            raise InputError(f"invalid number of tags: {num_tags}")
        super().__init__()
        self.num_tags = num_tags
        self.batch_first = batch_first
        self.start_transitions = nn.Parameter(torch.empty(num_tags))
        self.end_transitions = nn.Parameter(torch.empty(num_tags))
        self.transitions = nn.Parameter(torch.empty(num_tags, num_tags))
        self.reset_parameters()

        self.labels = None if labels is None else checked_labels(labels, num_tags)
        scheme = scheme_among(self.labels) if self.labels and follow_scheme else None
        self.scheme = None if scheme is None else scheme.name
        rules = LabelRules.allowing_all(num_tags) if scheme is None else rules_of(scheme, self.labels or ())
        forbid(rules, self.labels, forbidden, forbidden_first, forbidden_last)
        self._forbidden = None if all(allowed.all() for allowed in rules) else Forbidden.by(rules)

    def reset_parameters(self) -> None:
        """Draw every parameter uniformly from -0.1 to 0.1."""
        nn.init.uniform_(self.start_transitions, -_INITIAL_RANGE, _INITIAL_RANGE)
        nn.init.uniform_(self.end_transitions, -_INITIAL_RANGE, _INITIAL_RANGE)
        nn.init.uniform_(self.transitions, -_INITIAL_RANGE, _INITIAL_RANGE)

    def extra_repr(self) -> str:
        if self.scheme is None:
            return f"num_tags={self.num_tags}"
        return f"num_tags={self.num_tags}, scheme={self.scheme}"

    def forward(self, emissions: Tensor, tags: Tensor, mask: Tensor | None = None, reduction: str = "sum") -> Tensor:
        """The log probability of the tags. The loss is minus that.

        A tag of -100 is unknown, and is summed over. Tags that are impossible give -inf, and no gradient.

        `reduction` is "none" for a value for each sequence, "sum", "mean" over the sequences, or "token_mean" over the
        steps that the mask keeps.
        """
        chains = self._chains(emissions, mask)
        tags = self._checked_tags(tags, emissions)
        if reduction not in _REDUCTIONS:
            raise InputError(f"invalid reduction: {reduction}; it must be one of {', '.join(_REDUCTIONS)}")
        if reduction == "none":
            return derivatives.totals(chains, tags)
        total = derivatives.sum_of_totals(chains, tags)
        if reduction == "sum":
            return total
        if reduction == "mean":
            return total / max(tags.shape[0], 1)
        return total / chains.kept().sum().clamp(min=1)

    @torch.compiler.disable(reason="it returns lists; viterbi returns tensors")
    def decode(self, emissions: Tensor, mask: Tensor | None = None) -> list[list[int]]:
        """The likeliest tags of each sequence, for the steps that the mask keeps."""
        chains = self._chains(emissions, mask)
        tags, scores = found_paths(chains, 1)
        _require_paths(scores)
        return _as_lists(tags.numpy(force=True)[:, 0])

    def viterbi(self, emissions: Tensor, mask: Tensor | None = None) -> Paths:
        """`decode` as tensors, which can be compiled: tags in the shape of the mask, and each sequence's score."""
        tags, scores = scored_paths(self._chains(emissions, mask), 1)
        return Paths(self._swapped(tags[:, 0]).contiguous(), scores[:, 0])

    @torch.compiler.disable(reason="it returns lists; sepset.torch.best_paths returns tensors")
    def best_paths(self, emissions: Tensor, count: int, mask: Tensor | None = None) -> list[list[Tagging]]:
        """The `count` likeliest taggings of each sequence, best first; fewer if there are no more."""
        with torch.no_grad():
            chains = _levelled(self._chains(emissions, mask))
            tags, scores = found_paths(chains, count)
            _require_paths(scores)
            of_best = derivatives.totals(chains, tags[:, 0])
            log_probabilities = (scores - scores[:, :1] + of_best[:, None]).tolist()
        taggings = []
        for paths, values in zip(tags.numpy(force=True), log_probabilities, strict=True):
            found = map(Tagging, _as_lists(paths), values)
            taggings.append([tagging for tagging in found if tagging.log_probability > -math.inf])
        return taggings

    def marginals(self, emissions: Tensor, mask: Tensor | None = None) -> Tensor:
        """The probability of each tag at each step, in the shape of the emissions. It is 0 under the mask."""
        return self._swapped(derivatives.marginals(self._chains(emissions, mask))).contiguous()

    def log_partition(self, emissions: Tensor, mask: Tensor | None = None) -> Tensor:
        """log Z of each sequence. A path's score less this is its log probability."""
        return derivatives.totals(self._chains(emissions, mask), None)

    def _chains(self, emissions: Tensor, mask: Tensor | None) -> Chains:
        require_tensor(emissions, "emissions")
        if emissions.dim() != 3:
            raise InputError(f"emissions must have dimension of 3, got {emissions.dim()}")
        if emissions.shape[2] != self.num_tags:
            raise InputError(f"expected last dimension of emissions is {self.num_tags}, got {emissions.shape[2]}")
        if mask is not None:
            require_step_shape(mask, "mask", emissions, "emissions")
            mask = self._swapped(mask)

        transitions: Tensor = self.transitions
        start: Tensor = self.start_transitions
        end: Tensor = self.end_transitions
        if self._forbidden is not None:
            transitions = _without(transitions, self._forbidden.transitions)
            start = _without(start, self._forbidden.start)
            end = _without(end, self._forbidden.end)
        return in_one_type(self._swapped(emissions), transitions, start, end, mask)

    def _checked_tags(self, tags: Tensor, emissions: Tensor) -> Tensor:
        require_step_shape(tags, "tags", emissions, "emissions")
        require_same_device(tags, "tags", emissions)
        if tags.is_floating_point() or tags.is_complex():
            raise InputError(f"the tags must be whole numbers, not {tags.dtype}; use tags.long()")
        return self._swapped(as_type(tags, torch.int64))

    def _swapped(self, tensor: Tensor) -> Tensor:
        """From the layer's order of axes to sequences first, or back."""
        return tensor if self.batch_first else tensor.transpose(0, 1)


def _without(scores: Tensor, is_forbidden: Tensor) -> Tensor:
    # A plain copy to a GPU would wait for all that is queued there.
    return scores.masked_fill(is_forbidden.to(scores.device, non_blocking=True), -torch.inf)


def _levelled(chains: Chains) -> Chains:
    """In float64, with each step's largest score at 0, so that two paths' scores differ in their leading digits."""
    scores = chains.scores.double()
    scores = scores - finite_or_zero(scores.amax(2, keepdim=True))
    return in_one_type(scores, chains.transitions, chains.start, chains.end, chains.mask)


def _require_paths(scores: Tensor) -> None:
    """A list of tags cannot be NaN, so a sequence with no best path stops the call."""
    best_scores = scores.numpy(force=True)[:, 0]
    has_path = best_scores > -math.inf
    if np.count_nonzero(has_path) == len(has_path):
        return
    sequence = int(has_path.argmin())
    if math.isnan(best_scores[sequence]):
        raise InputError(f"sequence {sequence} has no best tags, as its emissions or the layer hold NaN or +inf")
    raise ImpossibleEvidence(f"sequence {sequence} has no possible tags: every path meets a score of -inf")


def _as_lists(paths: Ints) -> list[list[int]]:
    """Each row, without the steps that have no tag."""
    has_tag = paths >= 0
    if np.count_nonzero(has_tag) == has_tag.size:
        rows: list[list[int]] = paths.tolist()
        return rows
    tags = paths[has_tag].tolist()
    stops = has_tag.sum(axis=1).cumsum().tolist()
    return [tags[first:stop] for first, stop in zip([0, *stops], stops, strict=False)]
