"""The hidden Markov model: P(x, z) = initial(z_0) prod_t A(z_{t-1}, z_t) prod_t p(x_t | z_t)."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from sepset.core import checks, names
from sepset.core.arrays import Floats, offsets_of
from sepset.core.errors import BadValue, InputError
from sepset.core.frames import in_order, labelled_matrix
from sepset.core.immutable import Immutable
from sepset.core.names import Name, counted
from sepset.core.report import Callback, FitReport
from sepset.core.sequences import Sequences, Source, as_given, as_sequences
from sepset.core.stopping import Stopping
from sepset.engines.walk.sampling import sample_paths
from sepset.models.hmm import learning, recursions
from sepset.models.hmm.baum_welch import baum_welch
from sepset.models.hmm.emissions.base import Emission, FitSettings, resolution
from sepset.models.hmm.emissions.choice import EmissionChoice, blank_emission
from sepset.models.hmm.observations import Observations, Parameters, as_columns
from sepset.models.hmm.restarts import search
from sepset.models.hmm.results import Path, Sample
from sepset.models.shown import Shown

if TYPE_CHECKING:
    from sepset.models.bayesnet.model import BayesNet


class HMM(Immutable, Shown):
    """A Markov chain over K hidden states, each with a law for what is seen.

    `initial` is (K,). `transitions` is (K, K), with a row for each "from" state. Data is one sequence (a list,
    an array, a string or a table) or a `Sequences`, and per-step results come back in the same form. None and
    NaN are missing; so is a symbol that the model does not know, with `unknown="missing"`.

    Every query costs O(steps K^2) time.
    """

    kind = "hmm"

    def __init__(
        self,
        initial: Any,
        transitions: Any,
        emissions: Emission,
        states: Iterable[Name] | None = None,
        *,
        source: Source | None = None,
        report: FitReport | None = None,
    ) -> None:
        if not isinstance(emissions, Emission):
            raise InputError("emissions must be a Categorical, a Gaussian, a Poisson or another Emission")
        transitions, labels = labelled_matrix(transitions, given := None if states is None else list(states))
        states = given or labels
        initial = checks.as_numbers(in_order(initial, states or ()), "initial", [1])
        transitions = checks.as_numbers(transitions, "transitions", [2])
        count = learning.check_state_count(len(initial))
        if transitions.shape != (count, count) or emissions.n_states != count:
            raise InputError(
                f"initial has {counted(count, 'state')}, so transitions must be {count} x {count} and the emissions "
                f"must have {count}; they have shape {transitions.shape} and {emissions.n_states}"
            )
        if source is not None and len(source.columns) != emissions.n_columns:
            raise InputError(
                f"{counted(len(source.columns), 'column')} named, but the emissions take {emissions.n_columns}"
            )
        self.states = names.check_names(states, count, "state")
        self.initial = checks.as_distributions(initial, "initial")
        self.transitions = checks.as_distributions(transitions, "transitions", lambda i: f", row {self.states[i]!r},")
        self.emissions, self.source, self.report = emissions, source, report
        self._parameters = Parameters(self.initial, self.transitions, emissions)

    def __repr__(self) -> str:
        return f"<HMM: {counted(len(self.states), 'state')}, {type(self.emissions).__name__} emissions>"

    @property
    def columns(self) -> tuple[Name, ...]:
        """The names of the data's columns; "value", or "value_1", "value_2", ... if they have none."""
        count = self.emissions.n_columns
        plain = ("value",) if count == 1 else tuple(f"value_{d + 1}" for d in range(count))
        return plain if self.source is None else self.source.columns

    def _observe(self, x: Any, unknown: str, labels: Any = None) -> tuple[Sequences, Observations]:
        data = as_sequences(x, self.source)
        skip = names.skips_unknown(unknown)
        pinned = None if labels is None else learning.states_and_labels(data, self.states, labels)[1]
        return data, Observations.encode(data, self.emissions, skip, pinned)

    def _possible(self, log_z: Floats, data: Sequences, observed: Observations) -> None:
        if not (log_z > -np.inf).all():
            observed.raise_impossible(self._parameters, data)

    def _check_size(self, data: Sequences, cells: int, what: str) -> None:
        size = f"{what} for {counted(len(data.steps), 'step')} and {counted(len(self.states), 'state')}"
        checks.check_memory(8 * cells * len(data.steps), size, checks.MAX_RESULT, "Ask for part of the data at a time")

    # Scores.

    def log_likelihoods(self, x: Any, *, unknown: str = "error") -> Floats:
        """log P(x) of each sequence; -inf where it is impossible."""
        return self._observe(x, unknown)[1].trellis(self._parameters).log_partition()

    def log_likelihood(self, x: Any, *, unknown: str = "error") -> float:
        """log P(x), summed over sequences."""
        return float(self.log_likelihoods(x, unknown=unknown).sum())

    def log_joint(self, x: Any, states: Any, *, unknown: str = "error") -> float:
        """log P(x, the given path). A step whose state is None is summed over."""
        return float(self._observe(x, unknown, states)[1].trellis(self._parameters).log_partition().sum())

    # Step by step: each result is steps x states.

    def log_forward(self, x: Any, *, unknown: str = "error") -> Any:
        """log alpha_t(k) = log P(x_0..x_t, z_t = k)."""
        data, observed = self._observe(x, unknown)
        self._check_size(data, 2 * len(self.states), "alpha")
        return as_given(x, data, recursions.log_forward(observed, self._parameters))

    def log_backward(self, x: Any, *, unknown: str = "error") -> Any:
        """log beta_t(k) = log P(x_{t+1}.. | z_t = k)."""
        data, observed = self._observe(x, unknown)
        self._check_size(data, 3 * len(self.states), "beta")
        return as_given(x, data, recursions.log_backward(observed, self._parameters))

    def filter(self, x: Any, *, unknown: str = "error") -> Any:
        """P(z_t = k | x_0..x_t)."""
        data, observed = self._observe(x, unknown)
        self._check_size(data, len(self.states), "filtered probabilities")
        laws, gains = observed.trellis(self._parameters).log_filter()
        self._possible(gains, data, observed)
        return as_given(x, data, np.exp(laws, out=laws))

    def smooth(self, x: Any, *, unknown: str = "error") -> Any:
        """gamma_t(k) = P(z_t = k | all of x)."""
        data, observed = self._observe(x, unknown)
        self._check_size(data, len(self.states), "state probabilities")
        gamma, log_z = observed.trellis(self._parameters).marginals()
        self._possible(log_z, data, observed)
        return as_given(x, data, gamma)

    def pair_marginals(self, x: Any, *, unknown: str = "error") -> Any:
        """xi_t(i, j) = P(z_t = i, z_{t+1} = j | all of x): (steps - 1, K, K) for each sequence."""
        data, observed = self._observe(x, unknown)
        self._check_size(data, len(self.states) * (len(self.states) + 4), "pair marginals")
        xi, log_z = observed.trellis(self._parameters).pair_marginals()
        self._possible(log_z, data, observed)
        return (
            Sequences(xi, np.maximum(data.lengths - 1, 0), names=data.names)
            if isinstance(x, Sequences) or len(data) > 1
            else xi
        )

    def decode(self, x: Any, method: str = "viterbi", *, unknown: str = "error") -> Path:
        """The likeliest path ("viterbi"), or the likeliest state at each step ("posterior").

        The second may join states that the model never joins; `path.possible` then is False.
        """
        names.choose(method, ("viterbi", "posterior"), "method")
        data, observed = self._observe(x, unknown)
        trellis = observed.trellis(self._parameters)
        indices, scores = trellis.best_path() if method == "viterbi" else trellis.likeliest_states()
        self._possible(scores, data, observed)
        if method == "posterior":
            pinned = Observations(observed.x, data.lengths, len(self.states), indices)
            scores = pinned.trellis(self._parameters).log_partition()
        states = as_given(x, data, names.decode(indices, self.states))
        later = partial(self.log_likelihood, data, unknown=unknown)
        return Path(states, float(scores.sum()), method, self, data, indices, later)

    def sample(self, steps: int | Sequence[int], seed: int | None = None) -> Sample:
        """Simulate one sequence of `steps` steps, or one for each length in a list."""
        many = isinstance(steps, Iterable)
        lengths = checks.sample_lengths(steps, 3 * self.emissions.n_columns + 2)
        rng, (rows, targets) = checks.generator(seed), np.nonzero(self.transitions)
        starts = offsets_of(np.bincount(rows))
        path = sample_paths(self.initial, starts, targets.copy(), self.transitions[rows, targets], lengths, rng)
        values = self.emissions.decode(self.emissions.sample(path, rng))
        parts = values[:, 0] if values.shape[1] == 1 else values, names.decode(path, self.states)
        drawn, states = (Sequences(part, lengths) if many else part for part in parts)
        return Sample(drawn, states, self.source or Source(self.columns))

    def to_bayesnet(self, steps: int) -> "BayesNet":
        """The model unrolled, with variables "state_0", "symbol_0", "state_1", ... Emissions must be categorical."""
        from sepset.models.hmm.unrolling import unroll

        return unroll(self, steps)

    # Learning.

    @classmethod
    def fit(
        cls,
        x: Any,
        states: int | Iterable[Name] | None = None,
        *,
        labels: Any = None,
        emissions: EmissionChoice = None,
        covariance: str = "diagonal",
        smoothing: float = 0.0,
        restarts: int = 10,
        max_iter: int = 1000,
        tol: float | None = 1e-8,
        seed: int | None = 0,
        callback: Callback = None,
    ) -> Self:
        """Learn a model: by counting if every step has a label, else by Baum-Welch from `restarts` starts.

        `states` is a count or names; by default, the labels' names, or 2. Without labels, states come back
        sorted by what they emit, lowest first. `emissions` is "gaussian", "poisson" or "categorical", or one of
        those for each column, as a list or a dict; by default numbers are Gaussian and text is categorical.
        `covariance` is "diagonal", "full" or "shared". `smoothing` is added to every count in a probability
        table. EM stops when an iteration gains under `tol` in log-likelihood for each step.
        """
        data = as_sequences(x)
        learning.check_shape(data, not isinstance(x, Sequences), emissions)
        stopping, restarts = (
            Stopping.checked(max_iter, tol),
            checks.whole_number(restarts, "restarts", 1),
        )
        state_names, pinned = learning.states_and_labels(data, states, labels)
        values = as_columns(data)
        if pinned is None and len(values) < len(state_names):
            raise InputError(
                f"{counted(len(state_names), 'state')} cannot be learned from {counted(len(values), 'step')}"
            )
        try:
            blank = blank_emission(
                emissions, covariance, len(state_names), values, data.columns or range(values.shape[1])
            )
        except BadValue as error:
            raise data.explain(error) from None
        observed = Observations.encode(data, blank, labels=pinned)
        settings = FitSettings(resolution(observed.x), smoothing=checks.non_negative(smoothing, "smoothing"))
        if pinned is not None and pinned.min() >= 0:
            run = learning.by_counting(observed, pinned, blank, settings)
            if covariance != "diagonal" and np.isnan(observed.x).any():  # Blank cells are hidden too.
                run = baum_welch(observed, run.parameters, settings, stopping, callback)
        else:
            run = search(observed, blank, settings, stopping, restarts, checks.generator(seed), callback)
            run = learning.in_stable_order(run) if pinned is None else run
        if not run.log_likelihood > -np.inf:
            observed.raise_impossible(run.parameters, data)
        notes = learning.scratch_notes(data, observed, state_names)
        report = learning.report(run, data, observed, settings, state_names, notes)
        return cls(*run.parameters, state_names, source=data.source, report=report)

    def refit(
        self,
        x: Any,
        *,
        labels: Any = None,
        freeze: str | Iterable[str] = (),
        smoothing: float = 0.0,
        max_iter: int = 1000,
        tol: float | None = 1e-8,
        unknown: str = "error",
        callback: Callback = None,
    ) -> Self:
        """Baum-Welch from this model. States keep their order and names, and zeros stay zero.

        `freeze` holds any of "initial", "transitions" and "emissions", or an emission's own parameters, such
        as "means". With `tol=None`, exactly `max_iter` iterations are run.
        """
        stopping, frozen = (
            Stopping.checked(max_iter, tol),
            learning.check_frozen(freeze, self.emissions),
        )
        data, observed = self._observe(x, unknown, labels)
        if not len(observed.x):
            raise InputError("there is no data to learn from")
        settings = FitSettings(resolution(observed.x), frozen, checks.non_negative(smoothing, "smoothing"))
        run = baum_welch(observed, self._parameters, settings, stopping, callback)
        if not run.log_likelihood > -np.inf:
            observed.raise_impossible(run.parameters, data)
        report = learning.report(run, data, observed, settings, self.states)
        return type(self)(*run.parameters, self.states, source=data.source or self.source, report=report)
