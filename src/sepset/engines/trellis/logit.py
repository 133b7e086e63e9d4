"""Transitions that follow some inputs z_t, by a multinomial logit in each row:

    p_t(i, j) is in proportion to exp(intercepts[i, j] + slopes[i, j] . z_t), and sums to 1 over j

A back end can make such matrices as it goes. In place of xi for each step it gives the sums that a learner needs.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from sepset.core.arrays import Floats, Ints
from sepset.core.checks import MAX_RESULT, check_memory
from sepset.core.jit import allocating_kernel, inline, kernel
from sepset.core.jit.interpreting import interpretable
from sepset.engines.trellis.log_steps import normalise

# The products of two targets cost K^3 a step, and all else K^2. So they are summed only up to so many states.
MOST_STATES_WITH_PRODUCTS = 5

_SLOTS_FOR_A_ROW = 8  # in the hash table of distinct inputs, so that few rows collide
_GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)  # 2^64 / phi, the multiplier of Fibonacci hashing
_HALF_A_WORD = np.uint64(32)


class LogitSums(NamedTuple):
    """Sums over the steps, with u = (1, z_t), and with n(i) = sum_j xi_t(i, j) the departures from state i.

    The last axis has the M entries of the upper triangle of u u', row by row. So it starts with u itself.
    """

    observed: Floats  # (K, K, M): of xi_t(i, j) u, and then zeros
    fitted: Floats  # (K, K, M): of n(i) p_t(i, j) u u'
    products: Floats  # (K, `target_pairs`, M): of n(i) p_t(i, j) p_t(i, l) u u', for each j < l in turn

    @classmethod
    def split(cls, joined: Floats) -> Self:
        """From the one array that `Expectations.pairs` is, in which they follow one another along axis 1."""
        states = len(joined)
        return cls(joined[:, :states], joined[:, states : 2 * states], joined[:, 2 * states :])


def target_pairs(states: int) -> int:
    """How many pairs of targets have their products summed: all, or none."""
    return states * (states - 1) // 2 if states <= MOST_STATES_WITH_PRODUCTS else 0


@dataclass(frozen=True)
class Logit:
    """How the matrices move. Their intercepts are a trellis's `transitions`, and each row needs one above -inf."""

    slopes: Floats  # (K, K, C)
    inputs: Floats  # (steps, C), C-ordered and finite: for the transition into each step

    def log_matrices(self, intercepts: Floats) -> Floats:
        """log p_t: (steps, K, K). Cost: K^2 exponentials a step."""
        check_memory(32 * len(self.inputs) * intercepts.size, "a transition matrix for each step", MAX_RESULT)
        log_matrices = np.empty((len(self.inputs), *intercepts.shape))
        _log_softmax_rows(intercepts, self.slopes, self.inputs, log_matrices)
        return log_matrices

    def sums(self, log_matrices: Floats, xi: Floats) -> Floats:
        """The `LogitSums` as one array, given `log_matrices` and xi, both (steps, K, K)."""
        states = len(self.slopes)
        u = np.column_stack([np.ones(len(self.inputs)), self.inputs])
        first, second = np.triu_indices(u.shape[1])
        probabilities = np.exp(log_matrices)
        fitted = xi.sum(axis=2, keepdims=True) * probabilities
        terms = [xi, fitted]
        if target_pairs(states):
            targets, other_targets = np.triu_indices(states, 1)
            terms.append(fitted[:, :, targets] * probabilities[:, :, other_targets])
        sums = np.tensordot(np.concatenate(terms, axis=2), u[:, first] * u[:, second], axes=(0, 0))
        sums[:, :states, u.shape[1] :] = 0
        return sums

    def distinct(self, most: int) -> tuple[Self, Ints] | None:
        """With each distinct row of inputs once, and each step's index among those; None if there are over `most`."""
        index = np.empty(len(self.inputs), np.int64)
        slots = 1 << int(_SLOTS_FOR_A_ROW * most).bit_length()
        first_steps = _number_rows(self.inputs.view(np.uint64), most, slots, index)
        if len(first_steps) > most:
            return None
        return replace(self, inputs=self.inputs[first_steps]), index


@interpretable(steps=lambda intercepts, slopes, inputs, out: out.size * (5 + inputs.shape[1]))
@kernel
def _log_softmax_rows(intercepts: Floats, slopes: Floats, inputs: Floats, out: Floats) -> None:
    """out[t, i] = log softmax_j(intercepts[i, j] + slopes[i, j] . inputs[t])."""
    steps, states, _ = out.shape
    for t in range(steps):
        for i in range(states):
            for j in range(states):
                effect = 0.0
                for c in range(inputs.shape[1]):
                    effect += slopes[i, j, c] * inputs[t, c]
                out[t, i, j] = intercepts[i, j] + effect
            normalise(out[t, i])


@allocating_kernel
def _number_rows(words: Ints, most: int, slots: int, index: Ints) -> Ints:
    """Fill `index` with a number for each distinct row of `words`, and return where each first occurs.

    It gives up at row number `most`. `slots`, a power of two, is the size of its hash table.
    """
    first_steps = np.empty(most + 1, np.int64)
    number_in_slot = np.full(slots, -1)
    last_slot = np.uint64(slots - 1)
    count = 0
    for t in range(len(words)):
        slot = _hash(words, t) & last_slot
        while number_in_slot[slot] >= 0 and not _are_equal(words, t, first_steps[number_in_slot[slot]]):
            slot = (slot + np.uint64(1)) & last_slot
        if number_in_slot[slot] < 0:
            number_in_slot[slot] = count
            first_steps[count] = t
            count += 1
            if count > most:
                break
        index[t] = number_in_slot[slot]
    return first_steps[:count]


@inline
def _hash(words: Ints, row: int) -> np.uint64:
    """Small whole numbers differ only in a float's high bits, so those are folded into the low ones."""
    mixed = np.uint64(0)
    for column in range(words.shape[1]):
        mixed ^= words[row, column]
        mixed = (mixed ^ (mixed >> _HALF_A_WORD)) * _GOLDEN_RATIO
    return mixed >> _HALF_A_WORD


@inline
def _are_equal(words: Ints, row: int, other_row: int) -> bool:
    differences = np.uint64(0)
    for column in range(words.shape[1]):
        differences |= words[row, column] ^ words[other_row, column]
    return bool(differences == 0)
