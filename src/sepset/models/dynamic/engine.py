"""The questions that a `DynamicNet` asks of its engine, in integers and arrays.

Per-step arrays have a row for each step, with the sequences end to end. A shared or last variable has a row for each
step too. Where evidence is impossible, every question but `log_likelihoods` raises `ImpossibleRow`, with the first
step at which it became so.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple, Protocol, Self, TypeAlias

import numpy as np

from sepset.core.arrays import Array, Bools, Floats, Ints, offsets_of
from sepset.core.sequences.weights import total_steps

if TYPE_CHECKING:
    from sepset.models.dynamic.slices import Slices


class Observations(NamedTuple):
    """Encoded sequences. A shared or last variable has its value, if that is known, in every row of its sequence."""

    codes: Array  # (steps, V) int16: each variable's state; -1 for a blank, and for a numeric variable
    numbers: Floats  # (steps, N): a column for each of `Slices.numeric`; NaN for a blank
    lengths: Ints  # (sequences,). Some may be 0.
    weights: Floats | None = None  # (sequences,)

    @property
    def offsets(self) -> Ints:
        """Where each sequence starts, and then the number of steps."""
        return offsets_of(self.lengths)

    @property
    def step_weights(self) -> Floats:
        """(steps,): the weight of each step's sequence."""
        if self.weights is None:
            return np.ones(len(self.codes))
        return np.repeat(self.weights.astype(float), self.lengths)

    def column(self, slices: "Slices", variable: int) -> Floats:
        """(steps,): a variable's number, or the number of its state; NaN for a blank."""
        if not slices.variables.states[variable]:
            return self.numbers[:, slices.numeric.index(variable)]
        codes = self.codes[:, variable]
        return np.where(codes < 0, np.nan, codes)

    def has_value(self, slices: "Slices") -> Bools:
        """(steps,): whether any variable of the repeating slice is observed."""
        numeric = [column for column, variable in enumerate(slices.numeric) if variable in slices.in_slice]
        has_state = (self.codes[:, slices.in_slice.start : slices.in_slice.stop] >= 0).any(axis=1)
        return np.asarray(has_state | ~np.isnan(self.numbers[:, numeric]).all(axis=1))

    def filled_steps(self, slices: "Slices") -> float:
        """How many steps have a value, each counted as often as its sequence."""
        return total_steps(np.diff(offsets_of(self.has_value(slices))[self.offsets]), self.weights)

    def copied(self) -> Self:
        """With cells of its own."""
        return self._replace(codes=self.codes.copy(), numbers=self.numbers.copy())

    def blank(self, steps: int) -> Self:
        """One sequence of so many steps, with these columns and nothing observed."""
        codes = np.full((steps, self.codes.shape[1]), -1, np.int16)
        return type(self)(codes, np.full((steps, self.numbers.shape[1]), np.nan), np.array([steps]))


class Mixture(NamedTuple):
    """At each step, a mixture of C Gaussians: three arrays of shape (steps, C)."""

    weights: Floats
    means: Floats
    variances: Floats

    def moments(self) -> "Moments":
        """With its mean and variance at each step."""
        origins = self.means[:, :1]  # Taking one mean away first is exact, so a constant has a variance of exactly 0.
        distances = self.means - origins
        centres = (self.weights * distances).sum(axis=1, keepdims=True)
        variances = (self.weights * (self.variances + (distances - centres) ** 2)).sum(axis=1)
        return Moments((origins + centres)[:, 0], variances, self)


class Moments(NamedTuple):
    """A numeric variable's distribution at each step. It is Gaussian unless it has a `mixture`."""

    means: Floats  # (steps,)
    variances: Floats  # (steps,); 0 where it was observed
    mixture: Mixture | None = None

    def as_mixture(self) -> Mixture:
        """Its mixture, or else its one Gaussian as a mixture."""
        if self.mixture is not None:
            return self.mixture
        return Mixture(np.ones((len(self.means), 1)), self.means[:, None], self.variances[:, None])


Distribution: TypeAlias = Floats | Moments  # A discrete variable's is (steps, states).


class Estimates(NamedTuple):
    """What a pass over some sequences found."""

    distributions: dict[int, Distribution]  # of each variable that was wanted
    log_likelihoods: Floats  # (sequences,), without the weights
    # After `filter` on one sequence: all that the engine needs to go on from its last step. It can be pickled.
    belief: object = None
    error: float = 0.0  # If they were simulated, the standard error of a mean, in standard deviations of its variable.


class Assignment(NamedTuple):
    """The likeliest values of all the blanks together."""

    filled: Observations
    log_scores: Floats  # (sequences,): the log of the joint probability or density


class Statistics(NamedTuple):
    """The expected statistics of a `Linear` node with C regressions and P numeric parents.

    They are of z = (1, numeric parents - origin, an indicator of each shifting state but the first, its residual).
    """

    origin: Floats  # (P,)
    sums: Floats  # (C, Z, Z): the weighted sum of E[z z'] over the steps


class Cases(NamedTuple):
    """What stands in for the statistics of a `Softmax`: its steps, with every completion of their blanks."""

    values: Floats  # (cases, parents + 1), with its own state last
    weights: Floats


class Expectations(NamedTuple):
    """An E-step. Each sequence counts as many times as its weight."""

    log_likelihoods: Floats  # (sequences,), without the weights
    # For each of `Slices.families`, over the steps at which it applies. A CPT's are counts in the shape of its table.
    statistics: list[Floats | Statistics | Cases | None]


class Engine(Protocol):
    """Inference in one network, in time linear in the steps. What it cannot answer, it refuses with an `InputError`.

    A `start` is the `belief` of an earlier `filter`. With one, the data is one sequence that goes on from there, and
    its log-likelihood is given what went before.
    """

    def log_likelihoods(self, data: Observations) -> Floats:
        """That of each sequence; -inf where it is impossible."""

    def filter(self, data: Observations, wanted: Sequence[int], start: object = None) -> Estimates:
        """Each wanted variable at each step, given the steps up to it."""

    def smooth(self, data: Observations, wanted: Sequence[int], start: object = None) -> Estimates:
        """Each wanted variable at each step, given its whole sequence."""

    def forecast(self, data: Observations, wanted: Sequence[int], start: object = None) -> Estimates:
        """What `filter` gives, for the steps to come of one sequence. Where that has no closed form, this simulates."""

    def decode(self, data: Observations) -> Assignment:
        """The joint maximum over all the blanks."""

    def expectations(self, data: Observations) -> Expectations:
        """The expected statistics of every family."""

    def sample(self, lengths: Ints, rng: np.random.Generator) -> Observations:
        """Sequences of these lengths, with no blank."""
