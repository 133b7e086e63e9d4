"""A fit from scratch: for each number of states, find the best peak; then keep the best of those by BIC."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, NamedTuple, Self, TypeAlias, cast

import numpy as np

from sepset.core import checks, names
from sepset.core.allowance import compiling
from sepset.core.arrays import Floats, Ints
from sepset.core.errors import InputError
from sepset.core.names import Name, counted
from sepset.core.report import Callback, FitReport
from sepset.core.sequences import SequenceData, Source
from sepset.core.sequences.copies import Copies
from sepset.core.shards import PartitionedTable, ShardedSequences
from sepset.distributions.base import Sharing
from sepset.distributions.built_in import COVARIANCES
from sepset.distributions.choice import EmissionChoice, EmissionOptions
from sepset.distributions.sharing import SharedChoice, checked_sharing, equalised, shared_words
from sepset.learning.em import EM, Run
from sepset.learning.journal import Journal
from sepset.learning.stopping import Stopping
from sepset.models.hmm import naming
from sepset.models.hmm.baum_welch import BaumWelch, HMMRun
from sepset.models.hmm.dataset import DataSet
from sepset.models.hmm.fitting import finishing, ordering
from sepset.models.hmm.fitting.collapse import starved_states
from sepset.models.hmm.fitting.counting import estimate_from_labels, loosened
from sepset.models.hmm.fitting.form import ModelForm, checked_pattern
from sepset.models.hmm.fitting.report import report_on
from sepset.models.hmm.fitting.restarts import Peak, search
from sepset.models.hmm.fitting.screening import row_counter_notes
from sepset.models.hmm.fitting.survey import Survey, label_names
from sepset.models.hmm.fitting.wandering import wandering_notes
from sepset.models.hmm.observations import refuse_gpu
from sepset.models.hmm.parameters import Parameters
from sepset.models.hmm.results import Candidate, Selection
from sepset.models.hmm.transform import TransformChoice

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from sepset.models.allowed import Pattern
    from sepset.models.continuous.fitting.covariates import Covariates
    from sepset.models.hmm.fitting.durations import DurationForm

MAX_LAGS = 1000
_INITIAL_RULES = ("blended", "free", "stationary")
_MANY_SEQUENCES = 10  # from which whole ones are held out

StatesWanted: TypeAlias = int | Iterable[Name] | None  # a count, names, or a `range` of counts
HeldOut: TypeAlias = SequenceData | PartitionedTable | float | None  # other data, or a share of the training data


class FittedHMM(NamedTuple):
    """The result for one number of states."""

    parameters: Parameters
    states: tuple[Name, ...]
    report: FitReport
    candidate: Candidate
    sharing: Sharing


@dataclass(frozen=True)
class Fitter:
    """The options of `HMM.fit`, checked. Its `repr` has those that decide the result, and keys a checkpoint."""

    form: ModelForm
    durations: "DurationForm | None"  # which are added to the best model of that form
    blends_initial: bool
    sort_by: str | None
    smoothing: float
    restarts: int
    seed: int | None
    em: EM
    device: str = field(repr=False)

    @classmethod
    def checked(
        cls,
        *,
        emissions: EmissionChoice,
        covariance: str,
        components: int | None,
        shared: SharedChoice,
        transform: TransformChoice,
        covariates: Name | Iterable[Name],
        lags: int,
        transition_covariates: "Covariates",
        pattern: "Pattern | None",
        states: StatesWanted,
        time: str,
        exact: Name | Iterable[Name],
        misreadings: "Pattern | None",
        unit: str | None,
        durations: str | None,
        min_duration: int,
        max_duration: int | None,
        initial: object,
        sort_by: str | None,
        smoothing: float,
        restarts: int,
        max_iter: int,
        tol: float | None,
        seed: int | None,
        callback: Callback,
        checkpoint: Journal | None,
        device: str,
    ) -> Self:
        """From a user's keywords."""
        if components is not None:
            components = naming.check_state_count(checks.whole_number(components, "components", 1))
        lags = checks.whole_number(lags, "lags")
        if lags > MAX_LAGS:
            raise InputError(f"{lags:,} lags are too many; the limit is {MAX_LAGS:,}")
        is_timed = _is_timed(time, exact=exact, misreadings=misreadings, unit=unit)
        moved = dict(transition_covariates) if isinstance(transition_covariates, Mapping) else {}
        if not is_timed and any(transitions is not None for transitions in moved.values()):
            raise InputError('in steps, a covariate moves every transition; to choose some, give time="continuous"')
        held_initial = None
        if is_timed and not (isinstance(initial, str) and initial in _INITIAL_RULES):
            held_initial = initial
            initial = "free"
        initial = names.choose(str(initial), _INITIAL_RULES, "initial distribution")
        if sort_by is not None:
            sort_by = names.choose(sort_by, ordering.SORT_KEYS, "key to sort the states by")
        shared = shared_words(shared)
        if "covariances" in shared and covariance in COVARIANCES:
            covariance = "shared"
        form = ModelForm(
            shared=shared,
            transform=transform,
            emissions=EmissionOptions(emissions, covariance, components, lags),
            pattern=None if is_timed else checked_pattern(cast("ArrayLike | None", pattern)),
            stationary=initial == "stationary",
            covariates=tuple(names.one_or_many(covariates)),
            transition_covariates=tuple(names.one_or_many(transition_covariates)),
        )
        duration_form = None
        if durations is not None or min_duration != 1 or max_duration is not None:
            from sepset.models.hmm.fitting.durations import DurationForm  # Plain fits need not import it.

            duration_form = DurationForm.checked(durations, min_duration, max_duration, device)
            form = duration_form.plain_form(form)
        if is_timed:
            from sepset.models.hmm.fitting.continuous.form import ContinuousForm  # Fits in steps need not import it.

            if duration_form is not None:
                raise InputError("durations count steps, so a model in continuous time cannot have them")
            refuse_gpu(device)
            form = ContinuousForm.checked(form, states, pattern, exact, misreadings, moved, held_initial, unit)
        return cls(
            form=form,
            durations=duration_form,
            blends_initial=initial == "blended",
            sort_by=sort_by,
            smoothing=checks.non_negative(smoothing, "smoothing"),
            restarts=checks.whole_number(restarts, "restarts", 1),
            seed=seed,
            em=EM(Stopping.checked(max_iter, tol), callback, checkpoint),
            device=device,
        )

    def arrange(self, data: ShardedSequences) -> ShardedSequences:
        """The data with its covariates last. Refuses data that leaves nothing to learn from."""
        data = self.form.with_covariates_last(data)
        if not data.lengths.any():
            raise InputError("there is no data to learn from")
        lags = self.form.emissions.lags
        longest = int(data.lengths.max())
        if lags >= longest:
            raise InputError(
                f"with {counted(lags, 'lag')} no step is left to learn from: the longest sequence has "
                + counted(longest, "step")
            )
        return data

    def fit(
        self, data: ShardedSequences, survey: Survey, states: StatesWanted, held_out: HeldOut = None, stage: str = ""
    ) -> tuple[FittedHMM, Selection]:
        """The best fit to arranged data, and all that were tried. `stage` opens what a callback is told."""
        if survey.form is not self.form:  # The data has settled more of it.
            settled = replace(self, form=survey.form, restarts=survey.form.starts(self.restarts))
            return settled.fit(data, survey, states, held_out, stage)
        data = survey.as_modelled(data)
        if isinstance(states, range):
            fits = self._fit_each_count(data, survey, states, held_out, stage)
        else:
            fits = [self._fit_one(data, survey, states, held_out, stage)]
        # A state that sits on one value owes its likelihood to the floor under its variance.
        best = min(fits, key=lambda fit: (fit.candidate.collapsed, fit.candidate.bic))
        return best, Selection(tuple(fit.candidate for fit in fits), len(best.states))

    def _fit_each_count(
        self, data: ShardedSequences, survey: Survey, counts: range, held_out: HeldOut, stage: str
    ) -> list[FittedHMM]:
        if self.form.has_hidden_labels(labelled=data.labelled) or not counts or min(counts[0], counts[-1]) < 1:
            raise InputError("a range of states must rise, from 1 or more, and takes no labels")
        naming.check_state_count(max(counts[0], counts[-1]))
        if len(counts) == 1:
            return [self._fit_one(data, survey, counts[0], held_out, stage)]
        return [self._fit_one(data, survey, count, held_out, f"{stage}{count} states, ") for count in counts]

    def _fit_one(
        self, data: ShardedSequences, survey: Survey, wanted: StatesWanted, held_out: HeldOut, stage: str
    ) -> FittedHMM:
        labels = label_names(data)
        states = self.form.state_names(wanted, labels)
        steps = Copies(data.lengths, data.weights).steps
        if not labels and steps < len(states):
            raise InputError(f"{counted(len(states), 'state')} cannot be learned from {counted(steps, 'step')}")
        template = survey.template(len(states))
        columns = naming.column_names(data.source, template.emissions.n_columns)
        sharing = checked_sharing(self.form.shared, template.emissions, columns)
        template = template._replace(emissions=equalised(template.emissions, sharing))
        encoded = DataSet.encode(data, template, states, self.device)
        problem = BaumWelch(encoded, replace(encoded.fit_settings(self.smoothing, self.form.frozen), shared=sharing))

        peak = self._find_peak(problem, template, stage)
        full_template = self._full_template(template, peak)
        unsorted = self._for_new_data(peak.run, full_template, encoded)
        parameters, run_names, notes = self._sorted(unsorted, peak, encoded, states, data.source)
        notes += row_counter_notes(encoded, data.source)
        if survey.transformer is None and not labels and not template.chain.is_timed:
            notes += wandering_notes(encoded, template.emissions, columns)
        report = report_on(peak.run, problem, full_template, run_names, data.source, notes)
        if unsorted is not peak.run.parameters:
            report = replace(report, log_likelihood=encoded.log_likelihood(parameters))

        held_out_score = None
        if isinstance(held_out, float):
            held_out_score = self._score_on_share(problem, template, held_out, stage)
        elif held_out is not None:
            other = survey.as_modelled(ShardedSequences.of(held_out, None, data.source))
            other_encoded = DataSet.encode(other, template, states, self.device, skip_unknown=True)
            held_out_score = other_encoded.log_likelihood(parameters)
        candidate = self._candidate(peak, problem, report, held_out_score)
        return FittedHMM(parameters, states, report, candidate, sharing)

    def _find_peak(self, problem: BaumWelch, template: Parameters, stage: str) -> Peak:
        peak = self._find_plain_peak(problem, template, stage)
        if self.durations is None:
            return peak
        further_starts = 0 if _is_fully_labelled(problem.data) else self.restarts // 2
        with compiling():
            duration_search = self.durations.search(problem, template, self.em, stage)
            return duration_search.peak(peak, further_starts, checks.generator(self.seed))

    def _full_template(self, template: Parameters, peak: Peak) -> Parameters:
        """With any durations, whose table has the size that the search gave it."""
        return template if self.durations is None else self.durations.template(template, peak.run.parameters)

    def _find_plain_peak(self, problem: BaumWelch, template: Parameters, stage: str) -> Peak:
        if _is_fully_labelled(problem.data):
            return Peak(self._from_labels(problem, template))
        rng = checks.generator(self.seed)
        with compiling():
            peak = search(problem, template, self.em, self.restarts, rng, stage, self.form.guesses)
            return peak._replace(run=finishing.without_residue(peak.run, problem))

    def _from_labels(self, problem: BaumWelch, template: Parameters) -> HMMRun:
        """By counting; and then by EM, where the counts do not give the maximum at once."""
        parameters, counts = estimate_from_labels(problem.data, template, problem.settings)
        is_closed_form = template.emissions.closed_form and not problem.settings.shared
        if not is_closed_form or not template.chain.counting_is_exact:
            run = self.em.run(problem, loosened(parameters, template))
            return finishing.without_residue(run, problem)
        if self.form.emissions.covariance != "diagonal" and problem.data.step_counts.shards_with_blanks:
            return self.em.run(problem, parameters)  # Under a covariance, a blank cell is hidden as a state is.
        log_likelihood = problem.log_likelihood(parameters)
        history = (log_likelihood + problem.log_prior(parameters),)
        return Run(parameters, log_likelihood, history, True, "every step is labelled, so counting is exact", counts)

    def _for_new_data(self, run: HMMRun, template: Parameters, data: DataSet) -> Parameters:
        run = finishing.for_new_data(run, template, data)
        if not self.blends_initial:
            return run.parameters
        return finishing.with_blended_initial(run, template, data.sequences)

    def _sorted(
        self, parameters: Parameters, peak: Peak, data: DataSet, states: tuple[Name, ...], source: Source | None
    ) -> tuple[Parameters, list[Name], list[str]]:
        """The parameters with their states in the order of the names; the name that each state of the peak's run then
        has; and what the report says of them."""
        places = np.arange(len(states))
        notes = []
        if self.form.has_hidden_labels(labelled=data.step_counts.labelled > 0) or self.form.fixes_order:
            if self.sort_by is not None:
                raise InputError("labels or a pattern fix the order of the states, so they cannot be sorted too")
        else:
            order = ordering.order_of(
                peak.run, naming.column_names(source, parameters.emissions.n_columns), self.sort_by
            )
            order = order.around(parameters.chain.exact)
            reordered = None
            if parameters.chain.allows_order(order.states):
                reordered = parameters.in_order(order.states)
            elif self.sort_by is not None:
                raise InputError("the pattern fixes the order of the states, so they cannot be sorted too")
            if reordered is not None:
                parameters = reordered
                places = np.argsort(order.states)
                are_named = states != tuple(range(len(states)))
                if are_named or self.sort_by or order.key == "spread":
                    notes.append(f"the states are sorted by {order.words}")
        if peak.twins is not None:
            first, second = sorted(places[list(peak.twins)])
            notes.append(
                f"the data cannot tell states {states[first]!r} and {states[second]!r} apart; try fewer states"
            )
        return parameters, [states[place] for place in places], notes

    def _score_on_share(self, problem: BaumWelch, template: Parameters, share: float, stage: str) -> float:
        """Fit again without a share of the data, and give log P(that share | the rest)."""
        kept = problem.data.truncated(*_kept(problem.data, share))
        peak = self._find_peak(BaumWelch(kept, problem.settings), template, f"{stage}holding out, ")
        parameters = self._for_new_data(peak.run, self._full_template(template, peak), kept)
        return problem.log_likelihood(parameters) - kept.log_likelihood(parameters)

    def _candidate(self, peak: Peak, problem: BaumWelch, report: FitReport, held_out: float | None) -> Candidate:
        run = peak.run
        assert report.parameters is not None
        return Candidate(
            states=run.parameters.n_states,
            log_likelihood=run.log_likelihood,
            parameters=report.parameters,
            aic=report.aic,
            bic=report.bic,
            reached=peak.reached,
            restarts=0 if _is_fully_labelled(problem.data) else self.restarts,
            converged=run.converged,
            collapsed=bool(run.parameters.emissions.collapsed(problem.settings) or starved_states(run)),
            held_out=held_out,
        )


def _is_timed(time: str, *, exact: Name | Iterable[Name], misreadings: object, unit: str | None) -> bool:
    """Whether a fit is in continuous time. If not, the options that need that are refused."""
    if names.choose(time, ("discrete", "continuous"), "kind of time") == "continuous":
        return True
    if names.one_or_many(exact) or misreadings is not None or unit is not None:
        raise InputError('`exact`, `misreadings` and `unit` need time="continuous", or --continuous')
    return False


def _is_fully_labelled(data: DataSet) -> bool:
    return data.step_counts.labelled == data.steps


def _kept(data: DataSet, share: float) -> tuple[Ints, Floats | None]:
    """How many steps of each sequence to learn from, and its weight, so as to hold out a share of the data.

    Of many sequences, whole ones are held out, evenly spaced; of few, the end of each.
    """
    if not 0 < share < 1:
        raise InputError(f"held_out is {share}; give data, or a share between 0 and 1")
    copies = data.copies
    if copies.counts.sum() < max(_MANY_SEQUENCES, 1 / share):
        return np.asarray(np.ceil(data.lengths * (1 - share)), np.int64), data.weights
    left = copies.left_after_holding_out(share)
    weights = None if data.weights is None else data.weights * left / np.maximum(copies.counts, 1)
    return np.where(left > 0, data.lengths, 0), weights
