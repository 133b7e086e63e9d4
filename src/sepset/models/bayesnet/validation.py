"""How well a network predicts one column: as it stands, or learned afresh in each fold of a cross-validation.

A fold is made by weights. The rows that are held out get none, so every fold's network sees the same columns and
states. In a table of counts, each row's cases are dealt among the folds.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from sepset.core import checks, names
from sepset.core.arrays import Array, Bools, Floats, Ints, distinct_rows
from sepset.core.checks import MAX_MEMORY
from sepset.core.errors import BadValue, InputError
from sepset.core.frames import Frame, TableLike
from sepset.core.names import Name
from sepset.core.report import Callback, Progress
from sepset.models.bayesnet.learning import fitting, refitting
from sepset.models.bayesnet.learning.cases import by_name
from sepset.models.bayesnet.learning.experiments import Marks, earlier_column
from sepset.models.bayesnet.learning.recipe import Binning, Recipe, Refitted
from sepset.models.bayesnet.learning.results import NetworkFit
from sepset.models.bayesnet.learning.shards import weights_column
from sepset.models.bayesnet.learning.tallies import row_weights
from sepset.models.bayesnet.learning.weighting import WeightedShape, is_measurement, must_split_rows
from sepset.models.bayesnet.predicting import NUMBER_COLUMNS, PredictedColumn, predict_column, stands_for_numbers
from sepset.models.evaluation import Predictions
from sepset.models.factored.number_columns import encode_cases, read_numbers
from sepset.models.factored.variables import as_numbers
from sepset.models.numeric_predictions import NumericEvaluation

if TYPE_CHECKING:
    from sepset.models.bayesnet.model import BayesNet

FOLDS = 10

# The relative difference from a fit's own log-likelihood, within which a table is taken for the one it learned from.
_SAME_OF_TABLES = 1e-9
_SAME_OF_NUMBERS = 1e-6  # A fit works in standard units, and a column far from 0 loses digits on its way back.
_SAME_OF_ESTIMATES = 1e-3


class Validation:
    """A network, and a table with the true values of the `target` that it is to predict."""

    def __init__(self, net: "BayesNet", table: TableLike, target: Name | None, unknown: str) -> None:
        variables = net.variables
        self._net = net
        self._table = table
        self._frame = Frame(table)
        self._unknown = unknown
        if target is None and net.learned is not None:
            target = net.learned.recipe.target
        if target is None:
            raise InputError(f"name the `target` to predict: one of {names.listed(variables.names)}")

        self._position = variables.position(target)
        self._target = variables.names[self._position]
        skip_unknown = names.skips_unknown(unknown)
        if net.is_mixed:
            self._cases: Array = encode_cases(variables, self._frame, skip_unknown)
            self._is_blank = np.isnan(self._cases)
        else:
            self._cases = variables.encode(self._frame, skip_unknown)
            self._is_blank = self._cases < 0
        # A number, or a state's number; NaN for a blank.
        self._true = np.where(self._is_blank[:, self._position], np.nan, self._cases[:, self._position].astype(float))
        self._experiments = earlier_column(net.learned, net.refitted, self._frame.names)
        self._is_experiment: Bools = np.zeros(len(self._true), bool)
        if self._experiments is not None:
            self._is_experiment = np.asarray(Marks(self._experiments, {}).is_set(self._frame, variables).any(axis=1))
            if self._is_experiment.all():
                raise InputError("every row is an experiment, and predictions are scored only on rows that are not")
            self._true[self._is_experiment] = np.nan
        if np.isnan(self._true).all():
            raise InputError(f"the table has no value of {self._target!r} to compare with")
        self._weights = row_weights(self._frame, weights_column(net.learned, self._frame.names))
        if not self._weights[~np.isnan(self._true)].any():
            raise InputError(f"every row with a value of {self._target!r} has weight 0")

    def default_folds(self) -> int:
        """`FOLDS` where the network can be learned again from this table; else 0."""
        if self._was_updated() or not self._is_last_training_table():
            return 0
        return FOLDS

    def as_it_stands(self) -> Predictions | NumericEvaluation:
        """The predictions of the network itself."""
        predicted = predict_column(self._net, self._table, self._position, self._unknown, MAX_MEMORY)
        notes = []
        if self._net.report is not None:
            if self._is_last_training_table():
                doubt = "the network learned from these very rows, so the scores flatter it"
            else:
                doubt = "if the network learned from any of these rows, the scores flatter it"
            notes.append(f"this is not cross-validated: {doubt}")
        return self._evaluation(predicted, 0, notes)

    def cross_validated(
        self, folds: int, seed: int | None, build: Callable[[NetworkFit], "BayesNet"], callback: Callback
    ) -> Predictions | NumericEvaluation:
        """Each row's prediction by a network that was learned without it. `build` makes a network of learned tables."""
        if self._was_updated():
            raise InputError(
                "an updated network cannot be cross-validated, as the rows that it learned first are not at hand. "
                "Fit on all the rows together, or evaluate on other rows with folds=0"
            )
        last_fit = self._net.refitted or (self._net.learned and self._net.learned.recipe)
        if last_fit and last_fit.masked:
            raise InputError(
                "the masks of this network's experiments are not at hand, so it cannot be cross-validated. "
                "Fit with a column of `experiments`, or evaluate on other rows with folds=0"
            )
        rng = checks.generator(seed)
        rows = len(self._true)
        cases = max(rows, int(self._weights.sum()))
        folds = min(checks.whole_number(folds, "folds", 2), cases)
        checks.check_memory(16 * folds * rows, f"{folds:,} folds")  # Two arrays of doubles say who is in which.

        probabilities = np.zeros((rows, len(self._net.variables[self._target])))
        numbers = np.zeros((rows, NUMBER_COLUMNS if stands_for_numbers(self._net, self._target) else 0))
        draws = np.full(rows, np.inf)
        for fold, shares in enumerate(self._shares_in_folds(folds, rng).T):
            if callback is not None:
                callback(Progress(f"fold {fold + 1} of {folds}", 0, 0.0))
            held_out = np.flatnonzero(shares)
            if len(held_out):
                predicted = self._predict_rows(build(self._relearn(self._weights * (1 - shares))), held_out)
                probabilities[held_out] += shares[held_out, None] * predicted.probabilities
                numbers[held_out] += shares[held_out, None] * predicted.numbers
                draws[held_out] = np.minimum(draws[held_out], predicted.draws)
        return self._evaluation(PredictedColumn(probabilities, numbers, draws), folds, self._notes_on_what_is_kept())

    def _evaluation(self, predicted: PredictedColumn, folds: int, doubts: list[str]) -> Predictions | NumericEvaluation:
        variables = self._net.variables
        notes = (*doubts, *predicted.notes())
        if self._is_experiment.any():
            notes += (f"{names.counted(int(self._is_experiment.sum()), 'row')} of experiments were not scored",)
        states = variables[self._target]
        if not states:
            return self._evaluate_numbers(predicted, self._true, folds, notes)
        true = _as_codes(self._true)
        classes = Predictions.of(states, true, predicted.probabilities, self._weights, self._target, folds)
        numbers = None
        if self._target in variables.bins:
            column = variables.match_columns(self._frame.names)[self._position]
            values = read_numbers(self._frame, column, variables.missing, may_be_unknown=True)
            values = np.where(self._is_experiment, np.nan, values)
            if self._weights[~np.isnan(values)].any():  # The column may have the bins' names instead.
                numbers = self._evaluate_numbers(predicted, values, folds, notes)
        return replace(classes, notes=notes, numbers=numbers)

    def _evaluate_numbers(
        self, predicted: PredictedColumn, true: Floats, folds: int, notes: tuple[str, ...]
    ) -> NumericEvaluation:
        weights = self._weights * ~np.isnan(true)
        return NumericEvaluation(self._target, folds, predicted.as_numbers(self._target), true.copy(), weights, notes)

    def _predict_rows(self, model: "BayesNet", rows: Ints) -> PredictedColumn:
        target = model.variables.position(self._target)
        try:
            return predict_column(model, self._frame.take(rows), target, self._unknown, MAX_MEMORY)
        except BadValue as error:
            raise type(error)(int(rows[error.step]), error.cause) from None

    # How the network was learned.

    def _was_updated(self) -> bool:
        return self._net.refitted is not None and self._net.refitted.is_update

    def _is_last_training_table(self) -> bool:
        """Whether this table has the size and the log-likelihood that the network's last fit reported."""
        report = self._net.report
        if report is None:
            return False
        sizes = [self._weights.sum(), len(self._weights)]  # Some stored reports count each row once.
        if not np.isclose(report.steps, sizes, rtol=_SAME_OF_TABLES).any():
            return False
        if self._is_experiment.any():  # The fit's log-likelihood left out what was set, and so cannot be compared.
            return True
        has_weight = self._weights > 0
        if self._net.is_mixed:
            log_likelihoods, tolerance = self._mixed_log_likelihoods(has_weight)
        else:
            log_likelihoods = self._net.log_likelihoods(self._table, unknown="missing")[has_weight]
            tolerance = _SAME_OF_TABLES
        weights = self._weights[has_weight]
        # Log densities may be of either sign, and sum to nearly 0.
        size = np.abs(log_likelihoods) @ weights
        return bool(
            np.isfinite(size) and abs(log_likelihoods @ weights - report.log_likelihood) <= tolerance * (size + 1)
        )

    def _mixed_log_likelihoods(self, rows: Bools) -> tuple[Floats, float]:
        """Those of some rows, with no word of any draws, and how nearly a fit to them would have found the same."""
        from sepset.models.bayesnet.learning.mixed.completing import MOST_CANDIDATES

        found = self._net.rows.posteriors(self._cases[rows], [], MAX_MEMORY)
        log_combinations = self._is_blank @ np.log(np.maximum(self._net.variables.cardinalities, 1))
        is_estimated = np.isfinite(found.draws).any() or log_combinations.max() > np.log(MOST_CANDIDATES)
        return found.logs, _SAME_OF_ESTIMATES if is_estimated else _SAME_OF_NUMBERS

    def _relearn(self, weights: Floats) -> NetworkFit:
        """Repeat the network's last fit or refit with other weights. One that had neither gets a plain refit."""
        net = self._net
        if net.learned is not None and not net.learned.edited and net.refitted is None:
            recipe = self._recipe_for_fold(net.learned.recipe, weights)
            return fitting.fit(self._table, recipe, weights, experiments=self._experiments)
        options = net.refitted or Refitted(tol=Recipe.tol)
        return refitting.refit(net, self._table, options, weights, skip_unknown=True, experiments=self._experiments)

    def _recipe_for_fold(self, recipe: Recipe, weights: Floats) -> Recipe:
        """A recipe that gives the network's own variables and states.

        The graph and the bins are found anew, or the held-out rows would have shaped them. Only the target keeps its
        bins, which are what is predicted.
        """
        variables = self._net.variables
        columns = tuple(name for name in variables.names if name not in recipe.hidden_names)
        states = tuple((name, tuple(variables[name])) for name in columns if not stands_for_numbers(self._net, name))

        binnings: dict[Name, Binning] = dict.fromkeys(variables.bins, recipe.bins)
        for name, binning in recipe.column_bins:
            binnings[name] = binning
        has_values = np.asarray(~self._is_blank[weights > 0].all(axis=0))
        for name, bins in variables.bins.items():
            if not has_values[variables.position(name)]:
                if name == self._target:
                    raise InputError(f"{name!r} has too few values to cross-validate; use folds=0")
                binnings[name] = ()  # With no cuts it has one bin, and the fold does without it.
            elif name == self._target:
                binnings[name] = bins.cuts
        recipe = replace(recipe, columns=columns, states=states, experiments=self._experiments)
        resamples = recipe.bootstrap if recipe.average else 0
        return replace(recipe, column_bins=tuple(binnings.items()), continuous=variables.numeric, bootstrap=resamples)

    def _notes_on_what_is_kept(self) -> list[str]:
        """What the folds of a refitted network take over from an earlier fit."""
        net = self._net
        is_edited = net.learned is not None and net.learned.edited
        if net.refitted is None and not is_edited:
            return []
        frozen = () if net.refitted is None else net.refitted.frozen
        kept = []
        if net.learned is not None and net.learned.recipe.searches:
            kept.append("the graph")
        if net.variables.bins:
            kept.append("the bins")
        if any(net.cpts[name].experience is not None for name in net.cpts if name in frozen):
            kept.append("the frozen tables")
        if not kept:
            return []
        action = "refits the edited network" if net.refitted is None else "repeats the refit"
        return [
            f"each fold {action}, and keeps {' and '.join(kept)} of an earlier fit: "
            "if that learned from any of these rows, the scores flatter the network"
        ]

    # Dealing the rows.

    def _shares_in_folds(self, folds: int, rng: np.random.Generator) -> Floats:
        """The share of each row's weight that each fold holds out: (rows, folds)."""
        # Draws are made with the rows sorted by what they hold, so that the table's own order changes nothing.
        cases = self._cases[:, by_name(self._net.variables.names)]
        if self._net.is_mixed:
            order = np.lexsort(cases.T)
        else:
            _, ranks = distinct_rows(cases)
            order = np.argsort(ranks, kind="stable")
        fold_of_row = _stratified_folds(self._strata(order, folds), order, folds, rng)
        shares = (fold_of_row[:, None] == np.arange(folds)).astype(float)
        if self._is_table_of_counts():
            counts = np.maximum(self._weights, 1).astype(np.int64)[order]
            shares[order] = rng.multinomial(counts, np.full(folds, 1 / folds)) / counts[:, None]
        return np.asarray(shares)

    def _strata(self, order: Ints, folds: int) -> Ints:
        """Each row's class; or for a number, its place among runs of near values, each with a row for every fold."""
        if self._net.variables[self._target]:
            return _as_codes(self._true)
        strata = np.empty(len(order), np.int64)
        strata[order[np.argsort(self._true[order], kind="stable")]] = np.arange(len(order)) // folds
        return strata

    def _is_table_of_counts(self) -> bool:
        """Whether each row is a cell of a contingency table, and its weight the number of cases in that cell.

        Such a row must be split among the folds: held out whole, its cell would never be seen. A row that is one
        heavily weighted observation must not be, or the network would be tested on what it has memorised.
        """
        weights = self._weights
        if weights.max() <= 1 or (weights % 1 != 0).any():
            return False
        rows = int(np.count_nonzero(weights))
        variables = self._net.variables
        cells = 1
        has_measurement = False
        for v, column in variables.match_columns(self._frame.names).items():
            values, codes = self._frame.factorized(column)
            cells *= len(values) + int(codes.min() < 0)  # A blank is one more value.
            if stands_for_numbers(self._net, variables.names[v]):
                numbers = as_numbers(values)
                has_measurement |= is_measurement(numbers[np.isfinite(numbers)], rows)
        return must_split_rows(WeightedShape(rows, cells, has_measurement))


def _as_codes(states: Floats) -> Ints:
    """Numbers of states as integers, with -1 for a blank."""
    return np.where(np.isnan(states), -1, states).astype(np.int64)


def _stratified_folds(true: Ints, order: Ints, folds: int, rng: np.random.Generator) -> Ints:
    """Each row's fold, with every class spread evenly over the folds."""
    shuffled = order[rng.permutation(len(true))]
    by_class = shuffled[np.argsort(true[shuffled], kind="stable")]
    fold_of_row = np.empty(len(true), np.int64)
    fold_of_row[by_class] = np.arange(len(true)) % folds
    return fold_of_row
