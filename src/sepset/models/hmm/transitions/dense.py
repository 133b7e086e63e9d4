"""An initial distribution pi and one transition matrix A, each free. Their M-step is counting:

pi(i)   is in proportion to the sum over sequences of gamma_0(i)
A(i, j) is in proportion to the sum over steps of xi_t(i, j)
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, NamedTuple, Self

import numpy as np

from sepset.core.arrays import Bools, Floats, Ints, log_of, offsets_of
from sepset.distributions import tables
from sepset.distributions.base import FitSettings, Link
from sepset.engines.trellis import Expectations, StepScores, TransitionForms, Trellis
from sepset.engines.walk.sampling import sample_paths
from sepset.models.hmm.effects import TransitionEffects


class TransitionCounts(NamedTuple):
    """The sufficient statistics of the hidden chain. Those of two shards add up."""

    first: Floats  # (K,): the expected number of sequences that start in each state
    pairs: Floats  # (K, K): the expected number of each transition
    extra: Floats = np.zeros(0)  # whatever else a kind of transitions needs

    @property
    def occupancy(self) -> Floats:
        """(K,): the expected number of steps in each state."""
        return np.asarray(self.first + self.pairs.sum(axis=0))

    @property
    def departures(self) -> Floats:
        """(K,): how many of those steps have a next one."""
        return np.asarray(self.pairs.sum(axis=1))


@dataclass(frozen=True, eq=False)
class Transitions:
    """With no names and no checks. Zeros stay zero through every re-estimation.

    A kind that varies from step to step reads *inputs*: an array with a row for each step, and here with no columns.
    """

    initial: Floats  # (K,)
    matrix: Floats  # (K, K), from row to column

    counting_is_exact: ClassVar[bool] = True  # whether normalised counts are the best estimates

    @property
    def effects(self) -> TransitionEffects | None:
        """How covariates move the matrix, if they do."""
        return None

    @property
    def n_covariates(self) -> int:
        """How many of the model's covariates reach to the last one that is read here."""
        return 0

    @property
    def n_inputs(self) -> int:
        """The columns of `inputs`. With none, all steps share one matrix."""
        return 0

    # Scores.

    def inputs(self, covariates: Floats, first_steps: Ints) -> Floats:
        """What `log_matrices` reads of a model's (steps, covariates), given where its sequences start."""
        return np.zeros((len(covariates), 0))

    def step_inputs(self, covariates: Sequence[float], previous: Floats) -> Floats:
        """`inputs` for one step of a stream, given those of the step before."""
        return previous

    def log_matrices(self, inputs: Floats) -> Floats:
        """log A: (K, K) if all steps share it, or else (steps, K, K) for the transition into each step."""
        return log_of(self.matrix)

    def trellis(self, scores: StepScores, inputs: Floats) -> Trellis:
        """This chain under the given scores."""
        start, forms = self._kept_scores
        return Trellis(start, forms.scores, scores, forms=forms)

    @cached_property
    def _kept_scores(self) -> tuple[Floats, TransitionForms]:
        """log pi, and log A with what the back ends have made of it."""
        with np.errstate(divide="ignore"):
            return np.log(self.initial), TransitionForms(np.log(self.matrix))

    def matrix_at(self, covariates: Floats) -> Floats:
        """The (K, K) matrix for the transition into a step with these covariates."""
        return self.matrix

    def sample(self, lengths: Ints, covariates: Floats, rng: np.random.Generator) -> Ints:
        """A path of states for each length, end to end."""
        sources, targets = np.nonzero(self.matrix)
        row_starts = offsets_of(np.bincount(sources))
        return sample_paths(self.initial, row_starts, targets.copy(), self.matrix[sources, targets], lengths, rng)

    # Learning.

    def counts(self, expected: Expectations) -> TransitionCounts:
        """The statistics in an E-step's result."""
        return TransitionCounts(expected.first, expected.pairs)

    def reestimate(self, counts: TransitionCounts, settings: FitSettings) -> Self:
        """The M-step."""
        initial = self.initial
        if "initial" not in settings.frozen:
            initial = tables.from_counts(counts.first, initial, settings.smoothing)
        matrix = self.matrix
        if "transitions" not in settings.frozen:
            matrix = tables.from_counts(counts.pairs, matrix, settings.smoothing)
        return replace(self, initial=initial, matrix=matrix)

    def log_prior(self, smoothing: float) -> float:
        """The term that smoothing adds to EM's objective."""
        return tables.log_prior(self.initial, smoothing) + tables.log_prior(self.matrix, smoothing)

    # The free parameters.

    def estimates(self) -> dict[str, tuple[Floats, Link]]:
        """Each parameter by name, with where it lives."""
        return {"initial": (self.initial, "simplex"), "transitions": (self.matrix, "simplex")}

    def free_entries(self) -> dict[str, Bools]:
        """For any parameter whose link does not say which of its entries are free, those entries."""
        return {}

    def replaced(self, values: Mapping[str, Floats]) -> Self:
        """With new values for those of `estimates` that are named. Other names are ignored."""
        return replace(self, initial=values.get("initial", self.initial), matrix=values.get("transitions", self.matrix))

    def in_order(self, order: Ints) -> Self:
        """With the states in this order."""
        return replace(self, initial=self.initial[order], matrix=self.matrix[np.ix_(order, order)])
