"""The hidden Markov model: P(x, z) = initial(z_0) prod_t A(z_{t-1}, z_t) prod_t p(x_t | z_t)."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from sepset.core import checks, names
from sepset.core.arrays import Floats, Ints
from sepset.core.errors import InputError
from sepset.core.frames import in_order, labelled_matrix
from sepset.core.immutable import Immutable
from sepset.core.names import Name, counted
from sepset.core.report import Callback, FitReport
from sepset.core.sequences import Sequences, Source, as_given, as_sequences
from sepset.core.shards import Spread, Stretches
from sepset.distributions.base import Emission
from sepset.learning.stopping import Stopping
from sepset.models.hmm import finishing, fitting, learning, recursions, simulation
from sepset.models.hmm.baum_welch import Journal, Learner
from sepset.models.hmm.effects import TransitionEffects
from sepset.models.hmm.observations import Observations, observations_on
from sepset.models.hmm.parameters import Parameters
from sepset.models.hmm.results import Path, Sample, Selection
from sepset.models.hmm.training import Training
from sepset.models.shown import Shown

if TYPE_CHECKING:
    from sepset.models.bayesnet.model import BayesNet
    from sepset.models.hmm.checking import Check
    from sepset.models.hmm.forecasting import Forecast
    from sepset.models.hmm.intervals import Intervals
    from sepset.models.hmm.streaming import Filter


class HMM(Immutable, Shown):
    """A Markov chain over K hidden states, each with a law for what is seen.

    `initial` is (K,), a state, a dict, or "stationary". `transitions` is (K, K), with a row for each "from" state;
    `effects` make them depend on covariates, which follow the modelled columns in the data. Data is one sequence (a
    list, an array, a string or a table) or a `Sequences`, and per-step results come back in the same form. None and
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
        effects: TransitionEffects | None = None,
        source: Source | None = None,
        report: FitReport | None = None,
        selection: Selection | None = None,
    ) -> None:
        if not isinstance(emissions, Emission):
            raise InputError("emissions must be a Categorical, a Gaussian, a Poisson or another Emission")
        transitions, labels = labelled_matrix(transitions, given := None if states is None else list(states))
        states = given or labels
        transitions = checks.as_numbers(transitions, "transitions", [2])
        self.is_stationary = isinstance(initial, str) and initial == "stationary"
        if self.is_stationary:
            from sepset.models.chain.model import MarkovChain

            initial = MarkovChain(transitions, states).stationary()
        elif isinstance(initial, str | int | dict):
            known = names.check_names(states, len(transitions), "state")
            index = partial(names.position, index=names.name_index(known), names=known, what="state")
            initial = checks.as_law(initial, index, len(known), "initial")
        initial = checks.as_numbers(in_order(initial, states or ()), "initial", [1])
        count = learning.check_state_count(len(initial))
        if transitions.shape != (count, count) or emissions.n_states != count:
            raise InputError(
                f"initial has {counted(count, 'state')}, so transitions must be {count} x {count} and the emissions "
                f"must have {count}; they have shape {transitions.shape} and {emissions.n_states}"
            )
        if effects is not None and (effects.slopes.shape[:2] != (count, count) or self.is_stationary):
            raise InputError(f"effects need slopes for {count} x {count} transitions, and an initial law that is given")
        self.states = names.check_names(states, count, "state")
        self.initial = checks.as_distributions(initial, "initial")
        self.transitions = checks.as_distributions(transitions, "transitions", lambda i: f", row {self.states[i]!r},")
        self.emissions, self.effects, self.source, self.report, self.selection = (
            emissions,
            effects,
            source,
            report,
            selection,
        )
        self.parameters = Parameters(self.initial, self.transitions, emissions, effects, self.is_stationary)
        size, inputs = emissions.n_columns, self.parameters.n_covariates
        if source is not None and len(source.columns) != size + inputs:
            raise InputError(f"{counted(len(source.columns), 'column')} named, but the model takes {size + inputs}")
        self.columns = learning.column_names(source, size)
        self.covariates = source.columns[size:] if source else tuple(f"covariate_{c + 1}" for c in range(inputs))

    @classmethod
    def of(
        cls,
        parameters: Parameters,
        states: Any,
        source: Source | None = None,
        report: FitReport | None = None,
        selection: Selection | None = None,
    ) -> Self:
        initial = "stationary" if parameters.stationary else parameters.initial
        extras: dict[str, Any] = {"source": source, "report": report, "selection": selection}
        return cls(initial, parameters.transitions, parameters.emissions, states, effects=parameters.effects, **extras)

    @classmethod
    def from_hmmlearn(cls, model: Any) -> Self:
        """The same model as a fitted GaussianHMM, GMMHMM, CategoricalHMM or PoissonHMM."""
        from sepset.models.hmm.converting import emissions_of

        emissions = emissions_of(model)
        return cls(model.startprob_, model.transmat_, emissions)

    def __repr__(self) -> str:
        return f"<HMM: {counted(len(self.states), 'state')}, {type(self.emissions).__name__} emissions>"

    def transitions_at(self, covariates: Any) -> Floats:
        """The matrix for a move into a step with these covariates: a row, or a dict by name."""
        row = np.reshape(in_order(covariates, self.covariates), (1, -1))
        if self.effects is None:
            return self.transitions
        offsets = self.effects.offsets(simulation.given_covariates(self, row, 1), np.zeros(1, np.int64))
        return np.asarray(np.exp(self.effects.log_moves(self.transitions, offsets)[0]))

    def _observe(self, x: Any, unknown: str, labels: Any = None, device: str = "cpu") -> tuple[Sequences, Observations]:
        data = as_sequences(x, self.source)
        with data.explaining():
            pinned = None if labels is None else names.encode(data.align(labels, "labels"), self.states, "label")
        return data, observations_on(device).encode(data, self.parameters, names.skips_unknown(unknown), pinned)

    def _possible(self, log_z: Floats, data: Sequences, observed: Observations) -> None:
        if not (log_z > -np.inf).all():
            observed.raise_impossible(self.parameters, data)

    def _check_size(self, data: Sequences, cells: int, what: str) -> None:
        size = f"{what} for {counted(len(data.steps), 'step')} and {counted(len(self.states), 'state')}"
        checks.check_memory(8 * cells * len(data.steps), size, checks.MAX_RESULT, "Ask for part of the data at a time")

    # Scores.

    def log_likelihoods(self, x: Any, *, unknown: str = "error", device: str = "cpu") -> Floats:
        """log P(x) of each sequence; -inf where it is impossible."""
        return self._observe(x, unknown, None, device)[1].trellis(self.parameters).log_partition()

    def log_likelihood(self, x: Any, *, unknown: str = "error", device: str = "cpu") -> float:
        """log P(x), summed over sequences."""
        return float(self.log_likelihoods(x, unknown=unknown, device=device).sum())

    def log_joint(self, x: Any, states: Any, *, unknown: str = "error") -> float:
        """log P(x, the given path). A step whose state is None is summed over."""
        return float(self._observe(x, unknown, states)[1].trellis(self.parameters).log_partition().sum())

    # Step by step: each result is steps x states.

    def log_forward(self, x: Any, *, unknown: str = "error") -> Any:
        """log alpha_t(k) = log P(x_0..x_t, z_t = k)."""
        data, observed = self._observe(x, unknown)
        self._check_size(data, 2 * len(self.states), "alpha")
        return as_given(x, data, recursions.log_forward(observed, self.parameters))

    def log_backward(self, x: Any, *, unknown: str = "error") -> Any:
        """log beta_t(k) = log P(x_{t+1}.. | z_t = k)."""
        data, observed = self._observe(x, unknown)
        self._check_size(data, 3 * len(self.states), "beta")
        return as_given(x, data, recursions.log_backward(observed, self.parameters))

    def filter(self, x: Any, *, unknown: str = "error") -> Any:
        """P(z_t = k | x_0..x_t)."""
        data, observed = self._observe(x, unknown)
        return as_given(x, data, self._filtered(data, observed))

    def _filtered(self, data: Sequences, observed: Observations) -> Floats:
        self._check_size(data, len(self.states), "filtered probabilities")
        laws, gains = observed.trellis(self.parameters).log_filter()
        self._possible(gains, data, observed)
        return np.exp(laws, out=laws)

    def predicted(self, x: Any, *, unknown: str = "error") -> Any:
        """P(z_t = k | x_0..x_{t-1})."""
        data, observed = self._observe(x, unknown)
        return as_given(x, data, observed.predicted(self.parameters, self._filtered(data, observed)))

    def smooth(self, x: Any, *, unknown: str = "error", device: str = "cpu") -> Any:
        """gamma_t(k) = P(z_t = k | all of x)."""
        data, observed = self._observe(x, unknown, None, device)
        self._check_size(data, len(self.states), "state probabilities")
        gamma, log_z = observed.trellis(self.parameters).marginals()
        self._possible(log_z, data, observed)
        return as_given(x, data, gamma)

    def pair_marginals(self, x: Any, *, unknown: str = "error") -> Any:
        """xi_t(i, j) = P(z_t = i, z_{t+1} = j | all of x): (steps - 1, K, K) for each sequence."""
        data, observed = self._observe(x, unknown)
        self._check_size(data, len(self.states) * (len(self.states) + 4), "pair marginals")
        xi, log_z = observed.trellis(self.parameters).pair_marginals()
        self._possible(log_z, data, observed)
        return (
            Sequences(xi, np.maximum(data.lengths - 1, 0), names=data.names)
            if isinstance(x, Sequences) or len(data) > 1
            else xi
        )

    def decode(self, x: Any, method: str = "viterbi", *, unknown: str = "error", device: str = "cpu") -> Path:
        """The likeliest path ("viterbi"), or the likeliest state at each step ("posterior").

        The second may join states that the model never joins; `path.possible` then is False.
        """
        names.choose(method, ("viterbi", "posterior"), "method")
        data, observed = self._observe(x, unknown, None, device)
        trellis = observed.trellis(self.parameters)
        indices, scores = trellis.best_path() if method == "viterbi" else trellis.likeliest_states()
        self._possible(scores, data, observed)
        if method == "posterior":
            scores = observed.pinned(indices).trellis(self.parameters).log_partition()
        return self._path(x, data, indices, float(scores.sum()), method, unknown, device)

    def _path(
        self, x: Any, data: Sequences, indices: Ints, score: float, method: str, unknown: str, device: str = "cpu"
    ) -> Path:
        later = partial(self.log_likelihood, data, unknown=unknown, device=device)
        return Path(as_given(x, data, names.decode(indices, self.states)), score, method, self, data, indices, later)

    def best_paths(self, x: Any, count: int, *, unknown: str = "error") -> list[Path]:
        """The `count` likeliest paths through one sequence, best first; fewer if there are no more."""
        data, observed = self._observe(x, unknown)
        if len(data) != 1:
            raise InputError("best_paths takes one sequence at a time")
        paths, scores = observed.lattice(self.parameters).best_paths(checks.whole_number(count, "count", 1))
        self._possible(scores[0], data, observed)
        pairs = zip(paths, scores[:, 0].tolist(), strict=True)
        return [self._path(x, data, path, score, "viterbi", unknown) for path, score in pairs if score > -np.inf]

    def sample_paths(self, x: Any, count: int = 1, seed: int | None = None, *, unknown: str = "error") -> list[Path]:
        """`count` paths drawn from P(path | x)."""
        data, observed = self._observe(x, unknown)
        lattice = observed.lattice(self.parameters)
        paths, log_z = lattice.draw(checks.whole_number(count, "count", 1), checks.generator(seed))
        self._possible(log_z, data, observed)
        return [self._path(x, data, path, float(lattice.score(path).sum()), "drawn", unknown) for path in paths]

    def sample(self, steps: int | Sequence[int], seed: int | None = None, *, covariates: Any = None) -> Sample:
        """Simulate one sequence of `steps` steps, or one for each length in a list. A model with `covariates` needs a
        row of them for each step, and they come back as the last columns."""
        lengths, rng = checks.sample_lengths(steps, 3 * self.emissions.width + 2), checks.generator(seed)
        inputs = simulation.given_covariates(self, covariates, int(lengths.sum()))
        path = simulation.draw_states(self, lengths, inputs, rng)
        values = self.emissions.decode(simulation.draw_values(self.emissions, path, lengths, inputs, rng))
        values = np.hstack([values, inputs]) if self.covariates else values
        parts = values[:, 0] if values.shape[1] == 1 else values, names.decode(path, self.states)
        drawn, states = (Sequences(part, lengths) if isinstance(steps, Iterable) else part for part in parts)
        return Sample(drawn, states, self.source or Source((*self.columns, *self.covariates)))

    # Checking it, and using it.

    def check(self, x: Any, seed: int | None = 0, *, unknown: str = "error") -> "Check":
        """Pseudo-residuals and their tests, and each state's share of the time and mean stay."""
        from sepset.models.hmm.checking import Check, residuals

        data, observed = self._observe(x, unknown)
        if not len(data.steps):
            raise InputError("there is no data to check")
        found, sums = (
            residuals(self, observed, self._filtered(data, observed), checks.generator(seed)),
            observed.expect(self.parameters),
        )
        shares = (sums.first + sums.pairs.sum(axis=0)) / len(found)
        return Check(self.decode(data, unknown=unknown), sums.log_likelihood, shares, data.like(found, self.columns))

    def intervals(
        self, x: Any, level: float = 0.95, *, labels: Any = None, freeze: Any = (), unknown: str = "error"
    ) -> "Intervals":
        """Standard errors and confidence intervals. Give the data, `labels` and `freeze` that the fit had."""
        from sepset.models.hmm.intervals import intervals

        data, observed = self._observe(x, unknown, labels)
        self._possible(observed.trellis(self.parameters).log_partition(), data, observed)
        return intervals(self, observed, level, learning.check_frozen(freeze, self.emissions))

    def forecast(
        self,
        x: Any = None,
        steps: int = 10,
        *,
        level: float = 0.95,
        covariates: Any = None,
        seed: int | None = 0,
        unknown: str = "error",
    ) -> "Forecast":
        """The law of the next steps of one sequence. Their `covariates`, unless given, stay at their last values."""
        from sepset.models.hmm.forecasting import forecast

        data, observed = self._observe([] if x is None else x, unknown)
        if len(data) != 1:
            raise InputError(f"forecast takes one sequence at a time, and there are {len(data):,}")
        now = self._filtered(data, observed)[-1] if len(data.steps) else None
        return forecast(self, data, observed, now, checks.whole_number(steps, "steps", 1), level, covariates, seed)

    def stream(self, lag: int = 0, *, unknown: str = "error") -> "Filter":
        """A filter that takes one step at a time. With a `lag`, it also smooths the step that many before."""
        from sepset.models.hmm.streaming import Filter

        return Filter(self, lag, unknown)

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
        held_out: Any = None,
        **options: Any,
    ) -> Self:
        """Learn a model: by counting if every step has a label, else by Baum-Welch from `restarts` starts.

        `states` is a count, names, or a `range` of counts, of which the best by BIC is kept; by default, the labels'
        names, or 2. `held_out` is other data, or a share of this, to score each count on. The options:

        - `emissions`: a kind, or one for each column as a list or a dict. By default numbers are "gaussian" and text
          is "categorical". `covariance` is "diagonal", "full" or "shared". `components` makes a mixture.
        - `covariates` and `lags` move Gaussian means, and `transition_covariates` the transitions.
        - `pattern`: "left-to-right", or a matrix with 0 for each move that is ruled out.
        - `initial`: "blended" counts one more sequence, which starts where the chain spends its time, so that new
          data may start in any state. "free" is the textbook maximum, and "stationary" follows the transitions.
        - `sort_by`: "mean" or "spread", lowest first. By default, whichever does more to separate the states.
        - `smoothing` is added to every count in a probability table.
        - `restarts`, `max_iter`, `tol` (the least gain in log-likelihood a step), `seed`, `callback`, `checkpoint`.
        - `device`: "cpu" or "cuda".
        """
        fitter = fitting.fitter_for(**options)
        states = list(states) if isinstance(states, Iterator) else states
        notes: list[str] = []
        if not isinstance(x, Spread):
            bare = not isinstance(x, Sequences)
            x = as_sequences(x)
            learning.check_shape(x, bare, options.get("emissions"))
            if bare:
                x = fitter.without_row_counters(x, notes)
        data = fitter.training(x, labels)
        with fitting.journalled(fitter.journal, data, states, isinstance(held_out, float) and held_out, fitter):
            fitted, selection = fitter.choose(data, data.survey(fitter.shape), states, held_out)
        report = replace(fitted.report, notes=(*notes, *fitted.report.notes))
        return cls.of(fitted.parameters, fitted.states, data.source, report, selection)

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
        checkpoint: Journal | None = None,
        device: str = "cpu",
    ) -> Self:
        """Baum-Welch from this model. States keep their order and names, and zeros stay zero.

        `freeze` holds any of "initial", "transitions" and "emissions", or an emission's own parameters, such
        as "means". With `tol=None`, exactly `max_iter` plain iterations are run.
        """
        stopping, frozen = (
            Stopping.checked(max_iter, tol),
            learning.check_frozen(freeze, self.emissions),
        )
        if not (data := Training(Stretches.of(x, labels, self.source), device)).steps:
            raise InputError("there is no data to learn from")
        observed = data.observe(self.parameters, self.states, names.skips_unknown(unknown))
        settings = observed.settings(checks.non_negative(smoothing, "smoothing"), frozen)
        with fitting.journalled(checkpoint, data, self.parameters.estimates(), settings, stopping):
            run = Learner(settings, stopping, callback, checkpoint).run(observed, self.parameters)
        run = finishing.without_residue(run, observed, settings)
        report = learning.report(run, self.parameters, data.source, observed, settings, self.states)
        return self.of(run.parameters, self.states, data.source or self.source, report)
