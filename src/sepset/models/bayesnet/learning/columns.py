"""From a table's columns to variables: which to leave out, which are numbers, and what states the rest have."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, cast

import numpy as np

from sepset.core import names
from sepset.core.arrays import Floats
from sepset.core.errors import BadValue, InputError
from sepset.core.frames import find_column
from sepset.core.names import Name, listed
from sepset.core.roles.columns import Role, is_named_as_identifier, never_recur
from sepset.core.roles.doubts import FEW_NUMBERS, NO_WEIGHTS
from sepset.models.bayesnet.learning.recipe import CLASSIFIERS, Binning, Recipe
from sepset.models.bayesnet.learning.tallies import ColumnTally
from sepset.models.factored.bins import Bins
from sepset.models.factored.variables import Variables, as_numbers, check_states

EQUAL_BINS = 5  # for a column about whose cuts the score says nothing

_NEARLY_ALL = 0.9
_MOST_STATES = 1000  # of a column that the user has not named
_FEW_STATES = 20  # A column with no more values than this is not left out for having too many,
_ROWS_PER_STATE = 3  # and nor is one whose values recur this often.

_USUAL_BLANK_MARKS = {"?", "NA", "N/A"}


class ColumnNumbers(NamedTuple):
    """The numbers of a column that is cut into bins."""

    values: Floats  # distinct, and rising
    weights: Floats

    def bins(self, wanted: int | Sequence[float]) -> Bins:
        """So many bins of equal weight, or those with the given cuts."""
        return Bins.fit(self.values, self.weights, wanted)


class TableVariables(NamedTuple):
    """What a table's columns become."""

    variables: Variables  # in the table's order, and then the hidden ones; a number that is not binned has no states
    to_cut: dict[Name, ColumnNumbers]  # the columns whose cuts the score is to choose; they have equal bins until then
    notes: list[str]
    tallies: Mapping[Name, ColumnTally]  # of the columns that were considered


class BadColumnValue(InputError):
    """A value is wrong wherever it stands in a column. The arguments are the column, the value and the cause."""


def chosen_columns(columns: Sequence[Name], recipe: Recipe) -> list[Name]:
    """Those that the recipe names, or else all; with the target, and without the weights or the experiments."""
    is_weighted = recipe.weights is not None and (recipe.weights != NO_WEIGHTS or NO_WEIGHTS in columns)
    weights = find_column(str(recipe.weights), columns) if is_weighted else None
    wanted = list(recipe.columns or columns)
    if recipe.target is not None:
        wanted.append(recipe.target)
    chosen = dict.fromkeys(find_column(name, columns) for name in wanted)
    marks = None if recipe.experiments is None else find_column(recipe.experiments, columns)
    return [name for name in chosen if name not in (weights, marks)]


def make_variables(columns: Sequence[Name], tallies: Mapping[Name, ColumnTally], recipe: Recipe) -> TableVariables:
    """Decide for each column whether it is left out, kept as a number, cut into bins, or taken as states.

    One that has no tally is known to be a number.
    """
    if clashes := [name for name in recipe.hidden_names if name in columns]:
        raise InputError(f"{listed(clashes)} cannot be hidden, as the table has such a column")
    named = {find_column(name, columns) for name in recipe.named_columns()}
    given_states = {find_column(name, columns): states for name, states in recipe.states}
    given_bins = {find_column(name, columns): binning for name, binning in recipe.column_bins}
    continuous = {find_column(name, columns) for name in recipe.continuous}
    keeps_numbers = recipe.numeric == "gaussian"

    states: dict[Name, Sequence[Name]] = {}
    bins = {}
    to_cut = {}
    left_out = []
    for name in columns:
        if name not in tallies or name in continuous:
            states[name] = ()
            continue
        tally = tallies[name]
        declared = given_states.get(name, tally.declared or None)
        if declared is not None:
            states[name] = check_states(name, declared)
            continue
        if keeps_numbers and name not in given_bins:
            is_number = _is_gaussian(name, tally, is_class=name == recipe.target and recipe.method in CLASSIFIERS)
            reason = None if name in named else _reason_to_leave_out_of_gaussian(tally, is_number=is_number)
            if reason is not None:
                left_out.append(f"{name!r} ({reason})")
            elif not len(tally.values):
                raise InputError(
                    f"column {name!r} has no values; leave it out, or name it as `continuous` or in `states`"
                )
            else:
                states[name] = () if is_number else check_states(name, _seen_states(name, tally))
            continue

        binning = given_bins.get(name, recipe.bins)
        numbers = None
        if binning != 0:
            numbers = _numbers_to_bin(name, tally, is_forced=name in given_bins, is_target=name == recipe.target)
        reason = None if name in named else _reason_to_leave_out(tally, is_binned=numbers is not None)
        if reason is not None:
            left_out.append(f"{name!r} ({reason})")
        elif numbers is not None and (len(numbers) or binning == ()):
            column = _numeric_column(numbers, tally)
            bins[name] = _first_bins(column, binning)
            states[name] = bins[name].states
            if binning is None and len(column.values) > 2:
                to_cut[name] = column
        else:
            states[name] = check_states(name, _seen_states(name, tally))

    fewest = 2 if recipe.method in CLASSIFIERS else 1
    if len(states) + len(recipe.hidden) < fewest:
        if max((tally.filled_rows for tally in tallies.values()), default=0) == 1:
            raise InputError("one sample is too few to learn from: every column is constant")
        raise InputError(f"no column is left to learn from: {', '.join(left_out) or 'the table has none'}")

    notes = []
    if left_out:
        notes.append(f"left out {', '.join(left_out)}; name a column in `columns` to keep it")
    if bins:
        notes.append(f"cut into bins: {listed(list(bins))}")
    if keeps_numbers:
        notes += _notes_on_codes(states, tallies, settled=[*given_states, *given_bins])
    notes += _likely_mistakes(states, list(given_states))

    for name, count in recipe.hidden:
        states[name] = tuple(range(count))
    variables = Variables(list(states), list(states.values()), bins=bins, missing=recipe.missing)
    return TableVariables(variables, to_cut, notes, tallies)


def _numeric_column(numbers: Floats, tally: ColumnTally) -> ColumnNumbers:
    distinct, codes = np.unique(numbers, return_inverse=True)  # "1" and "1.0" are two values, and one number.
    weights = np.bincount(codes, tally.weights).astype(float)
    return ColumnNumbers(distinct, weights)


def _first_bins(column: ColumnNumbers, binning: Binning) -> Bins:
    if not len(column.values):  # As in a fold of a cross-validation. One bin takes any number, and tells nothing.
        return Bins(cuts=(), medians=(0.0,))
    return column.bins(EQUAL_BINS if binning is None else binning)


def _seen_states(name: Name, tally: ColumnTally) -> list[Name]:
    """A column's values as states, sorted."""
    values = tally.values
    types = set(map(type, values))
    if types == {str}:
        return sorted(map(str, values))
    if types == {int}:
        return names.sorted_names(cast("list[int]", values))
    if any(map(_is_fraction, values)):  # Numbers that are not to be binned are named as they print.
        floats = [value for value in values if isinstance(value, float)]
        in_order = sorted(floats) if len(floats) == len(values) else values
        return [str(value).removesuffix(".0") for value in in_order]
    try:
        return names.factorize(np.fromiter(values, object, len(values)), "state")[0]
    except BadValue as error:
        raise BadColumnValue(name, values[error.step], error.cause) from None


def _is_fraction(value: object) -> bool:
    return isinstance(value, float) and value % 1 > 0


def _numbers_to_bin(name: Name, tally: ColumnTally, *, is_forced: bool, is_target: bool) -> Floats | None:
    """The values of a column that is to be cut into bins, as numbers; None for any other column."""
    if not is_forced and all(isinstance(value, str) and value[:1].isalpha() for value in tally.values):
        return None
    numbers = as_numbers(tally.values)
    if not is_forced and not _looks_like_quantities(name, tally, numbers, is_target=is_target):
        return None
    is_number = np.isfinite(numbers)
    if not is_number.all():
        stray = tally.values[int(is_number.argmin())]
        raise BadColumnValue(
            name, stray, f"{stray!r} is not a finite number; mend it, or name it as a mark for a blank"
        )
    return numbers


def _looks_like_quantities(name: Name, tally: ColumnTally, numbers: Floats, *, is_target: bool) -> bool:
    """Whether a column holds amounts, and not states that happen to be written as numbers."""
    is_number = np.isfinite(numbers)
    rows = tally.filled_rows
    is_mostly_numbers = is_number.any() and tally.rows[is_number].sum() >= _NEARLY_ALL * rows
    if not is_mostly_numbers and not any(map(_is_fraction, tally.values)):  # A fraction can be no state.
        return False

    texts = [value for value in tally.values if isinstance(value, str)]
    are_whole = bool((numbers[is_number] % 1 == 0).all())
    could_be_states = are_whole or len(texts) == len(numbers)
    are_few = len(numbers) <= FEW_NUMBERS and not never_recur(len(numbers), rows)
    if could_be_states and (are_few or is_target):
        return False

    return not (are_whole and _are_written_as_codes(name, tally))


def _are_written_as_codes(name: Name, tally: ColumnTally) -> bool:
    """Whether whole numbers have leading zeros, or stand under the name of an identifier."""
    texts = [value for value in tally.values if isinstance(value, str)]
    has_leading_zero = any(len(text) > 1 and text[0] == "0" for text in texts)
    return has_leading_zero or is_named_as_identifier(name)


def _is_gaussian(name: Name, tally: ColumnTally, *, is_class: bool) -> bool:
    """Whether a column is a number to a Gaussian fit. A few values that recur are categories, in whatever units."""
    numbers = as_numbers(tally.values)
    is_number = np.isfinite(numbers)
    if not is_number.any() or tally.rows[is_number].sum() < _NEARLY_ALL * tally.filled_rows:
        return False
    cases = max(tally.filled_rows, tally.weights.sum())
    if len(numbers) <= 2 or len(numbers) <= min(FEW_NUMBERS, cases / _ROWS_PER_STATE):
        return False
    are_whole = bool((numbers[is_number] % 1 == 0).all())
    return not (are_whole and (is_class or _are_written_as_codes(name, tally)))


def _reason_to_leave_out_of_gaussian(tally: ColumnTally, *, is_number: bool) -> str | None:
    if tally.role is Role.CONSTANT:
        return str(tally.role.value)
    return _reason_to_leave_out(tally, is_binned=is_number)


def _reason_to_leave_out(tally: ColumnTally, *, is_binned: bool) -> str | None:
    """A role that is no variable's, or more names than a table of probabilities could be learned for."""
    if tally.role in (Role.EMPTY, Role.TIME, Role.COUNTER):
        return str(tally.role.value)
    distinct = len(tally.values)
    rows = tally.filled_rows
    are_too_many = distinct > _MOST_STATES or distinct > max(_FEW_STATES, rows / _ROWS_PER_STATE)
    if not is_binned and (are_too_many or tally.role is Role.IDENTIFIER):
        return f"identifiers or free text: {distinct:,} values in {rows:,.0f} rows"
    return None


def _notes_on_codes(
    states: Mapping[Name, Sequence[Name]], tallies: Mapping[Name, ColumnTally], settled: Sequence[Name]
) -> list[str]:
    """The categories that could have been numbers. With two values it makes no difference."""
    chosen = [name for name in states if len(states[name]) > 2 and name not in settled and not tallies[name].declared]
    codes = [name for name in chosen if np.isfinite(as_numbers(tallies[name].values)).all()]
    return [f"taken as categories: {listed(codes)}; name a column as `continuous` to keep it a number"] if codes else []


def _likely_mistakes(states: Mapping[Name, Sequence[Name]], given: Sequence[Name]) -> list[str]:
    """Notes on variables that may be other than the user meant. The states of `given` were named outright."""
    notes = []
    marked = [name for name in states if name not in given and _USUAL_BLANK_MARKS.intersection(states[name])]
    if marked:
        notes.append(f"in {listed(marked)}, a usual mark for a blank is a state; if it is none, name it as missing")
    return notes
