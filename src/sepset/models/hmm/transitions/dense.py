"""An initial distribution pi and one transition matrix A, each free. Their M-step is counting:

pi(i)   is in proportion to the sum over sequences of gamma_0(i)
A(i, j) is in proportion to the sum over steps of xi_t(i, j)
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar, NamedTuple, Self

import numpy as np

from sepset.core.arrays import Array, Bools, Floats, Ints, frozen, log_of
from sepset.core.immutable import KeepsCaches
from sepset.core.names import Name
from sepset.core.sequences import Sequences
from sepset.distributions import tables
from sepset.distributions.base import Emission, FitSettings, Link
from sepset.engines.trellis import Expectations, Links, StepScores, TransitionForms, Trellis
from sepset.engines.trellis.sparse.choosing import links_may_pay, links_pay
from sepset.engines.walk.sampling import PathSampler
from sepset.models.hmm.effects import TransitionEffects

if TYPE_CHECKING:
    from sepset.engines.walk.matrices import Matrix
    from sepset.models.hmm.durations.public import Durations

_FEW_STATES = 100  # for which a dense product is over before SciPy has begun a sparse one


class TransitionCounts(NamedTuple):
    """The sufficient statistics of the hidden chain. Those of two shards add up."""

    first: Floats  # (K,): the expected number of sequences that start in each state
    pairs: Floats  # (K, K): the expected number of each transition; or (L,), as `sparse.py` has them
    extra: Floats = np.zeros(0)  # whatever else a kind of transitions needs

    @property
    def occupancy(self) -> Floats:
        """(K,): the expected number of steps in each state."""
        arrivals = self.extra[0] if self.pairs.ndim == 1 else self.pairs.sum(axis=0)
        return np.asarray(self.first + arrivals)

    @property
    def departures(self) -> Floats:
        """(K,): how many of those steps have a next one."""
        return np.asarray(self.extra[1] if self.pairs.ndim == 1 else self.pairs.sum(axis=1))


@dataclass(frozen=True, eq=False)
class Transitions(KeepsCaches):
    """With no names and no checks. Zeros stay zero through every re-estimation.

    A kind that varies from step to step reads *inputs*: an array with a row for each step, and here with no columns.
    """

    initial: Floats  # (K,)
    matrix: Floats  # (K, K), from row to column
    # The links that were last found in the matrix. A fit's successive models share the list, and mostly the links.
    _found_links: list[Links] = field(default_factory=list, kw_only=True, repr=False)

    counting_is_exact: ClassVar[bool] = True  # whether normalised counts are the best estimates
    is_timed: ClassVar[bool] = False  # whether it runs in continuous time, and so reads the rows' times

    @property
    def rates(self) -> Floats | None:
        """The generator Q, in continuous time."""
        return None

    @property
    def time_unit(self) -> str | None:
        """That in which the rates count the time between dates."""
        return None

    @property
    def exact(self) -> Bools:
        """(K,): the states whose entry is recorded when it happens. They emit nothing but their names."""
        return np.zeros(len(self.initial), bool)

    @property
    def reading_column(self) -> int | None:
        """The column whose symbols are the states' own names, in a model of misclassification."""
        return None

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

    def durations_for(self, states: tuple[Name, ...]) -> "Durations | None":
        """How long these states last, if the matrix does not decide that."""
        return None

    # The matrix, and tables that are shaped like it.

    @property
    def stored_links(self) -> Links | None:
        """The links at which `matrix` has its entries, if it is not (K, K)."""
        return None

    @property
    def has_pattern(self) -> bool:
        """Whether any transition is ruled out."""
        return not self.matrix.all()

    @property
    def stays(self) -> Floats:
        """(K,): the probability that each state follows itself."""
        return self.matrix.diagonal()

    @property
    def matrix_a_step(self) -> Floats:
        """Shaped like `matrix`: where one step leads, on average."""
        return self.matrix

    def moves(self) -> tuple[Links, Floats]:
        """Links that take in every possible transition, and the probability of each."""
        is_possible = self.matrix > 0
        for links in self._found_links:
            probabilities = links.values_in(self.matrix)
            if np.count_nonzero(is_possible) == np.count_nonzero(probabilities):
                return links, probabilities
        links = Links.of_mask(is_possible)
        return links, links.values_in(self.matrix)

    def ends(self) -> tuple[Ints, Ints]:
        """The source and the target of each entry, in shapes that broadcast to that of `matrix`."""
        states = np.arange(len(self.initial))
        return states[:, None], states

    def as_matrix(self, table: Floats) -> "Matrix":
        """A table as the (K, K) matrix that a user sees."""
        return table

    def dense_matrix(self) -> Floats:
        """The matrix as a (K, K) array. Refuses more states than a dense model may have."""
        return self.matrix

    def shown_matrix(self) -> "Matrix":
        """What a model gives as its `transitions`."""
        return self.as_matrix(self.matrix)

    def row_sums(self, table: Floats) -> Floats:
        """The sum of each row of a table, in a shape that divides it."""
        return tables.row_sums(table)

    def row_maxima(self, table: Floats) -> Floats:
        """The largest entry of each row of a table, in a shape that divides it."""
        return tables.row_maxima(table)

    def is_irreducible(self, table: Floats) -> bool:
        """Whether the entries of a table that are not 0 lead from each state to every other."""
        if self.stored_links is None and table.all():
            return True
        from scipy.sparse.csgraph import connected_components

        classes, _ = connected_components(self.as_matrix(table) > 0, connection="strong")
        return bool(classes == 1)

    # Scores.

    def inputs(self, covariates: Floats, first_steps: Ints) -> Floats:
        """What `log_matrices` reads of a model's (steps, covariates), given where its sequences start."""
        return np.zeros((len(covariates), 0))

    def emitted(self, values: Array, modelled: int, labels: Ints | None) -> Array:
        """A user's (steps, columns) values, with blanks for any cells that are meant for the chain alone."""
        return values

    def inputs_of(self, data: Sequences, x: Floats, covariates: Floats, labels: Ints | None, first: Ints) -> Floats:
        """`inputs`, for a kind that reads more of the data than its covariates. `x` is its encoded values."""
        return self.inputs(covariates, first)

    def entries(self, inputs: Floats) -> Ints | None:
        """The exact state that each step with no value enters, or -1; None if there can be no such step."""
        return None

    def given_emission(self, distributions: Floats, inputs: Floats | None = None) -> Floats:
        """(steps, K) distributions, given that each step is in a state that emits; NaN for a step that is not."""
        return distributions

    def step_inputs(self, covariates: Sequence[float], previous: Floats) -> Floats:
        """`inputs` for one step of a stream, given those of the step before."""
        return previous

    def log_matrices(self, inputs: Floats) -> Floats:
        """log A: (K, K) if all steps share it, or else (steps, K, K) for the transition into each step."""
        return log_of(self.dense_matrix())

    @cached_property
    def on_links(self) -> tuple[Links, TransitionForms] | None:
        """The links with log A at each; None if there are too many of them for the sparse back end ever to pay."""
        if self.stored_links is None and not links_may_pay(self.matrix):
            return None
        links, probabilities = self.moves()
        self._found_links[:] = [links]
        return links, TransitionForms(log_of(probabilities))

    def trellis(self, scores: StepScores, inputs: Floats) -> Trellis:
        """This chain under the given scores. It has links if the sparse back end is the faster on their batch."""
        if self.on_links is not None:
            links, forms = self.on_links
            if links_pay(links, scores.batch):
                return Trellis(self._log_initial, forms.scores, scores, links=links, forms=forms)
        start, forms = self._dense_logs
        return Trellis(start, forms.scores, scores, forms=forms)

    @cached_property
    def _log_initial(self) -> Floats:
        return log_of(self.initial)

    @cached_property
    def _dense_logs(self) -> tuple[Floats, TransitionForms]:
        """log pi; and log A, with what the back ends have made of it."""
        return log_of(self.initial), TransitionForms(log_of(self.dense_matrix()))

    def matrix_at(self, covariates: Floats) -> "Matrix":
        """The (K, K) matrix for the transition into a step with these covariates."""
        return self._for_products

    @cached_property
    def _for_products(self) -> "Matrix":
        return self.dense_matrix() if len(self.initial) <= _FEW_STATES else self.as_matrix(self.matrix)

    def moved_on(self, distributions: Floats, inputs: Floats) -> Floats:
        """Each of (steps, K) distributions, times the matrix into a step with its row of `inputs`."""
        if self.n_inputs:
            return np.asarray(np.einsum("ti,tij->tj", distributions, np.exp(self.log_matrices(inputs))))
        return np.asarray(distributions @ self._for_products)

    @property
    def over_phases(self) -> "Transitions":
        """The Markov chain on all that the next step hangs on. Each state is an equal run of its *phases*."""
        return self

    def last_phases(self, make_trellis: Callable[[], Trellis]) -> Floats | None:
        """The filtered distribution of the phase at a trellis's last step; None if the phases are the states."""
        return None

    def predicted_states(self, make_trellis: Callable[[], Trellis]) -> Floats | None:
        """P(state at t | the steps before t): (steps, K); None if `moved_on` gives that from the filtered states."""
        return None

    def sample(self, lengths: Ints, covariates: Floats, rng: np.random.Generator) -> Ints:
        """A path of states for each length, end to end."""
        return self._sampler.sample(self.initial, lengths, rng)

    @cached_property
    def _sampler(self) -> PathSampler:
        links, probabilities = self.moves()
        return PathSampler(links.first_link, links.targets, probabilities)

    # Learning.

    def counts(self, expected: Expectations) -> TransitionCounts:
        """The statistics in an E-step's result."""
        pairs = expected.pairs
        if self.on_links is not None and pairs.ndim == 1:
            links, _ = self.on_links
            pairs = links.matrix_of(pairs, 0.0)
        return TransitionCounts(expected.first, pairs)

    def counts_on(self, expected: Expectations, inputs: Floats) -> TransitionCounts:
        """`counts`, for a kind that needs the steps' inputs too."""
        return self.counts(expected)

    def move_counts(self, counts: TransitionCounts) -> Floats:
        """About how often each of the matrix's moves was made."""
        return counts.pairs

    def restrained(self, near: "Transitions", settings: FitSettings) -> Self:
        """Brought within safe reach of `near`, where a step of a fit has gone too far."""
        return self

    def start_emissions(self, loosened: Emission, template: Emission) -> Emission:
        """Those for a start of EM, from some that have no parameter at 0."""
        return loosened

    def notes(self, states: Sequence[Name], settings: FitSettings) -> Iterable[str]:
        """What a report should say of estimates that lie on a boundary."""
        return ()

    def counts_of(self, first: Floats, sources: Ints, targets: Ints, weights: Floats | None = None) -> TransitionCounts:
        """The statistics of transitions that are known, given how many sequences start in each state."""
        states = len(first)
        pairs = np.bincount(sources * states + targets, weights, states**2)
        return TransitionCounts(first, pairs.reshape(states, states).astype(float))

    def reestimate(self, counts: TransitionCounts, settings: FitSettings) -> Self:
        """The M-step."""
        initial = self.initial
        if "initial" not in settings.frozen:
            initial = tables.from_counts(counts.first, initial, settings.smoothing)
        matrix = self.matrix
        if "transitions" not in settings.frozen:
            matrix = tables.from_counts(counts.pairs, matrix, settings.smoothing, self.row_sums)
        return replace(self, initial=initial, matrix=matrix)

    def with_room_for(self, counts: TransitionCounts) -> Self:
        """A larger chain to go on from, if EM's counts press against a limit that no user set; or else itself."""
        return self

    def for_new_data(self, start: "Transitions", counts: TransitionCounts) -> Self:
        """EM's estimate from `start`, changed if it would rule out what is merely new; or else itself."""
        return self

    def remarks(self, counts: TransitionCounts) -> Iterable[tuple[int, str]]:
        """What a report should say of EM's estimate, each with the state that it is about."""
        return ()

    def finished(self) -> Self:
        """A copy for a model to keep: read-only, and sharing nothing that a fit changes."""
        return replace(self, initial=frozen(self.initial.copy()), matrix=frozen(self.matrix.copy()), _found_links=[])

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

    def offset_of(self, name: str, index: tuple[int, ...]) -> float | None:
        """What to add to an entry of a parameter to give the number that users know; None if it has no meaning."""
        return 0.0

    def entry_in_words(
        self, name: str, index: tuple[int, ...], states: Sequence[Name], covariates: Sequence[Name]
    ) -> tuple[Name, str] | None:
        """For a parameter that is this kind's own: the state of one entry, and what tells it from the others."""
        return None

    def replaced(self, values: Mapping[str, Floats]) -> Self:
        """With new values for those of `estimates` that are named. Other names are ignored."""
        return replace(self, initial=values.get("initial", self.initial), matrix=values.get("transitions", self.matrix))

    def allows_order(self, order: Ints) -> bool:
        """Whether a fit may put the states in this order, and still have the pattern that was asked for."""
        return True

    def in_order(self, order: Ints) -> Self:
        """With the states in this order."""
        return replace(self, initial=self.initial[order], matrix=self.matrix[np.ix_(order, order)])


def by_state(probabilities: Floats, states: int) -> Floats:
    """Probabilities of the phases, along the last axis, summed for each of so many states."""
    if probabilities.shape[-1] == states:
        return probabilities
    return np.asarray(probabilities.reshape(*probabilities.shape[:-1], states, -1).sum(axis=-1))
