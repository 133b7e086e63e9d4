"""The kernels that score a text under the HMM of `generative.py`, whose docstring has the formulas."""

import math
from typing import NamedTuple

import numpy as np

from sepset.core.arrays import Array, Floats, Ints
from sepset.core.jit import inline, kernel
from sepset.core.jit.interpreting import interpretable

# The score of a lexicalised word in a plain state. It must be able to take a tag that it never had, or a scheme could
# leave it none.
_PLAIN_STATE_SCORE = -50.0


class TagEvidence(NamedTuple):
    """The counts of tags for each value of each view, as a sparse matrix whose rows are the values' codes.

    The views go from the coarsest to the finest. The last is the word itself, and word n has the code n + 1.
    """

    starts: Ints
    tags: Ints
    counts: Floats
    strengths: Floats  # for each view, the strength of the coarser distribution, as a count
    prior: Floats  # P(tag)


class HiddenStates(NamedTuple):
    """The states, of which the first K are plain."""

    of_tag: Ints  # (1 + lexicalised words, K): the state in which a word with this code takes each tag
    log_transitions: Floats  # over the states and then the edge


@inline
def _lexicalised_code(evidence: TagEvidence, states: HiddenStates, codes: Array) -> int:
    """The code of a word if it is lexicalised, and else 0."""
    code = int(codes[len(evidence.strengths) - 1])
    return code if code < len(states.of_tag) else 0


@inline
def _score_tags(evidence: TagEvidence, codes: Array, scores: Floats) -> None:
    """Write log P(tag | word) - log P(tag) to the first K scores, for a word with these codes."""
    prior = evidence.prior
    for tag in range(len(prior)):
        scores[tag] = prior[tag]
    for view in range(len(evidence.strengths)):
        first = evidence.starts[codes[view]]
        stop = evidence.starts[codes[view] + 1]
        if first == stop:
            continue
        total = evidence.strengths[view]
        for entry in range(first, stop):
            total += evidence.counts[entry]
        share = 1 / total
        for tag in range(len(prior)):
            scores[tag] *= evidence.strengths[view] * share
        for entry in range(first, stop):
            scores[evidence.tags[entry]] += evidence.counts[entry] * share
    for tag in range(len(prior)):
        scores[tag] = math.log(scores[tag] / prior[tag])


@interpretable(steps=lambda evidence, states, codes, offsets, scores: 10 * scores.size)
@kernel
def score_states(evidence: TagEvidence, states: HiddenStates, codes: Array, offsets: Ints, scores: Floats) -> None:
    """Fill `scores`, (steps, states), with the transitions from and to the edge added in."""
    tag_count = len(evidence.prior)
    for t in range(len(codes)):
        code = _lexicalised_code(evidence, states, codes[t])
        for state in range(scores.shape[1]):
            scores[t, state] = _PLAIN_STATE_SCORE if state < tag_count else -np.inf
        if code == 0:
            _score_tags(evidence, codes[t], scores[t])
        for state in states.of_tag[code]:
            if state >= tag_count:
                scores[t, state] = 0.0
    for sentence in range(len(offsets) - 1):
        if offsets[sentence] < offsets[sentence + 1]:
            for state in range(scores.shape[1]):
                scores[offsets[sentence], state] += states.log_transitions[-1, state]
                scores[offsets[sentence + 1] - 1, state] += states.log_transitions[state, -1]


@interpretable(steps=lambda evidence, states, codes, offsets, scores, transitions: 10 * scores.size + transitions.size)
@kernel
def score_tags(
    evidence: TagEvidence, states: HiddenStates, codes: Array, offsets: Ints, scores: Floats, transitions: Floats
) -> None:
    """Fill `scores`, (steps, K), and `transitions`, (steps, K, K), with one state for each tag at each step.

    A word's plain state is left out where it has its own for that tag, as no best path would pay the plain one's score.
    """
    tag_count = len(evidence.prior)
    log_transitions = states.log_transitions
    for sentence in range(len(offsets) - 1):
        first = offsets[sentence]
        stop = offsets[sentence + 1]
        previous = states.of_tag[0]
        for t in range(first, stop):
            code = _lexicalised_code(evidence, states, codes[t])
            current = states.of_tag[code]
            if code == 0:
                _score_tags(evidence, codes[t], scores[t])
            for tag in range(tag_count):
                if code > 0:
                    scores[t, tag] = _PLAIN_STATE_SCORE if current[tag] < tag_count else 0.0
                if t == first:
                    scores[t, tag] += log_transitions[-1, current[tag]]
                if t == stop - 1:
                    scores[t, tag] += log_transitions[current[tag], -1]
                from_tag = log_transitions[previous[tag]]
                for next_tag in range(tag_count):
                    transitions[t, tag, next_tag] = from_tag[np.uint64(current[next_tag])]
            previous = current
