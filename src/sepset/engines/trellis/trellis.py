"""The problem that every back end solves.

A path y through a sequence of T steps, with one of K states at each, has the score

    start(y_0) + sum_t score_t(y_t) + sum_{t > 0} transition_t(y_{t-1}, y_t)

and the probability exp(score) / Z, where Z sums exp(score) over all K^T paths. Scores are logs, nothing need be
normalised, and -inf forbids. For an HMM they are log pi, log b and log A, and Z is the probability of the data. For a
CRF they are sums of weights, and Z is the partition function.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self, TypeVar

import numpy as np

from sepset.core.arrays import Floats, Ints
from sepset.core.checks import MAX_RESULT, check_memory
from sepset.engines.trellis.batch import SequenceBatch
from sepset.engines.trellis.forms import TransitionForms
from sepset.engines.trellis.links import Links
from sepset.engines.trellis.logit import Logit
from sepset.engines.trellis.scores import ArrayScores, StepScores
from sepset.engines.trellis.stays import LogDurations

_Form = TypeVar("_Form")


@dataclass(slots=True)
class Trellis:
    """The scores of a batch of sequences. Whatever ends a sequence belongs in the scores of its last step."""

    start: Floats  # (K,)
    transitions: Floats  # (K, K), from row to column; or (steps, K, K), for the transition into each step
    scores: StepScores
    links: Links | None = None  # If given, no other transition exists, and `transitions` is (L,): a score for each.
    forms: TransitionForms | None = None  # of the transitions, if the model keeps them
    index: Ints | None = None  # If given, `transitions` is (G, K, K), and this is each step's matrix: (steps,).
    logit: Logit | None = None  # If given, it makes each step's matrix, and `transitions` is its (K, K) intercepts.
    durations: LogDurations | None = None  # If given, the path is semi-Markov, as `stays.py` says.

    @classmethod
    def of_arrays(
        cls, batch: SequenceBatch, scores: Floats, transitions: Floats, forms: TransitionForms | None = None
    ) -> Self:
        """From scores of shape (steps, K or more), with the start scores already in those of each first step."""
        return cls(np.zeros(batch.states), transitions, ArrayScores(batch, scores), forms=forms)

    @property
    def batch(self) -> SequenceBatch:
        return self.scores.batch

    @property
    def has_shared_transitions(self) -> bool:
        """Whether one matrix serves every step."""
        return self.transitions.ndim <= 2 and self.logit is None

    def dense(self) -> Self:
        """With a (K, K) matrix in place of any links, and a matrix for each step in place of an index or a logit."""
        if self.links is not None:
            return replace(self, transitions=self.links.matrix_of(self.transitions, -np.inf), links=None)
        if self.logit is not None:
            return replace(self, transitions=self.logit.log_matrices(self.transitions), logit=None)
        if self.index is not None:
            check_memory(8 * len(self.index) * self.batch.states**2, "a transition matrix for each step", MAX_RESULT)
            return replace(self, transitions=self.transitions[self.index], index=None)
        return self

    def summed_pairs(self, xi: Floats) -> Floats:
        """`Expectations.pairs`, given xi for the transition into each step: (steps, K, K)."""
        if self.logit is not None:
            return self.logit.sums(self.logit.log_matrices(self.transitions), xi)
        if self.index is not None:
            cells = self.batch.states**2
            places = self.index[:, None] * cells + np.arange(cells)
            pairs = np.bincount(places.ravel(), xi.ravel(), self.transitions.size)
            return np.asarray(pairs, float).reshape(self.transitions.shape)
        return xi.sum(axis=0) if self.has_shared_transitions else xi

    def prepared(self, prepare: Callable[[Floats], _Form]) -> _Form:
        """`prepare(transitions)`: the form in which a back end reads them, which the model may have kept."""
        if self.forms is None or self.forms.scores is not self.transitions:
            return prepare(self.transitions)
        return self.forms.made_by(prepare)

    def pinned(self, states: Ints) -> Self:
        """With each step held to its entry of `states`, where that is not -1."""
        scores = self.scores.flat()
        is_pinned = states[:, None] >= 0
        is_other_state = states[:, None] != np.arange(scores.shape[1])
        return replace(self, scores=ArrayScores(self.batch, np.where(is_pinned & is_other_state, -np.inf, scores)))

    def path_scores(self, paths: Ints) -> Floats:
        """The scores of the given paths: from (count, steps) to (count, sequences)."""
        steps = np.arange(self.batch.steps)
        first_steps = self.batch.first_steps
        previous = np.roll(paths, 1, axis=1)
        if self.links is not None:
            by_step = np.append(self.transitions, -np.inf)[self.links.find(previous, paths)]
        elif self.has_shared_transitions:
            by_step = self.transitions[previous, paths]
        elif self.index is not None:
            by_step = self.transitions[self.index, previous, paths]
        else:
            by_step = self.dense().transitions[steps, previous, paths]
        by_step[:, first_steps] = self.start[paths[:, first_steps]]
        if self.durations is not None:
            begins, stay_scores = self.durations.scores_along(paths, self.batch)
            by_step = np.where(begins, by_step + stay_scores, 0.0)
        by_step += self.scores.flat()[steps, paths]
        return self.batch.totals(by_step)
