"""From a table's columns to variables: which to leave out, which to cut into bins, and what states the rest have."""

from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

import numpy as np

from sepset.core import names
from sepset.core.arrays import Array, Floats
from sepset.core.errors import BadValue, InputError
from sepset.core.frames import Frame, as_vector, find_column
from sepset.core.names import Name, listed
from sepset.models.bayesnet.learning.recipe import CLASSIFIERS, Recipe
from sepset.models.factored.bins import Bins
from sepset.models.factored.variables import MAX_STATES, Variables, as_number, as_numbers, check_states, is_marked

FEW_NUMBERS = 12  # A column with no more whole numbers than this keeps them as its states.
EQUAL_BINS = 5  # for a column about whose cuts the score says nothing
_COUNTS = ("freq", "frequency", "count")
_TELLING = 8  # With fewer rows, values that never recur say nothing.


class Numbers(NamedTuple):
    """A numeric column's distinct values, rising, and the weight of each."""

    values: Floats
    weights: Floats
    is_measurement: bool = False


class Tally(NamedTuple):
    """All that the choice for one column rests on."""

    values: list[Any]  # distinct, and none blank
    rows: Array  # how many hold each
    weights: Floats
    declared: list[Any] | None  # the states that the column's type lists
    counter: bool  # whether the values only number the rows

    def thinned(self) -> "Tally":
        """Small enough to send. Of very many numbers, each run stands as its last; of names, some are enough to tell
        that they are no states."""
        if len(self.values) <= MAX_STATES:
            return self
        numbers = as_numbers(self.values)
        order, strays = np.argsort(numbers)[: np.isfinite(numbers).sum()], np.flatnonzero(~np.isfinite(numbers))
        starts = np.arange(0, len(order), len(order) // MAX_STATES + 1)
        kept = np.append(order[np.append(starts[1:], len(order))[: len(starts)] - 1], strays[: MAX_STATES + 1])
        rows, weights = (
            np.append(np.add.reduceat(each[order], starts) if len(order) else [], each[strays[: MAX_STATES + 1]])
            for each in self[1:3]
        )
        return Tally([self.values[index] for index in kept.tolist()], rows, weights, self.declared, self.counter)


def is_measurement(numbers: Floats, rows: float) -> bool:
    """Whether a column's distinct numbers are each one row's own, so that no row can be a count of like cases."""
    if len(numbers) <= max(30, min(rows / 2, 10_000)):
        return False
    gaps = np.diff(np.sort(numbers))
    return bool(np.isclose(gaps, np.median(gaps), rtol=1e-6, atol=0).mean() < 0.75)


def merged(parts: list[Tally]) -> Tally:
    if len(parts) == 1:
        return parts[0]
    values, which = names.distinct_values(
        np.array([None, *(value for part in parts for value in part.values)], object)[1:]
    )
    rows, weights = (
        np.bincount(which, np.concatenate([part[d] for part in parts]), len(values)).astype(float) for d in (1, 2)
    )
    return Tally(
        values, rows, weights, parts[0].declared, all(part.counter for part in parts) and len(values) == len(which)
    )


class BadCell(InputError):
    """A column's value is wrong, wherever it stands. The arguments are the column, the value and the cause."""


def row_weights(frame: Frame, given: Any) -> Floats:
    """From a column's name, a number for each row, or None."""
    if given is None:
        return np.ones(frame.height)
    values = frame[given] if isinstance(given, str | int) else as_vector(given)
    if values.shape != (frame.height,):
        raise InputError(f"there are {names.counted(frame.height, 'row')}, and the weights have shape {values.shape}")
    weights = values.astype(float) if values.dtype.kind in "biuf" else np.array([*map(as_number, values)], float)
    if (wrong := ~np.isfinite(weights) | (weights < 0)).any():
        raise BadValue(int(wrong.argmax()), f"the weight is {values[wrong.argmax()]}; it must be a number from 0 up")
    return weights


def tally(frame: Frame, name: Name, weights: Floats, marks: Collection[Any]) -> Tally:
    values, which = frame.factorized(name)
    places = which.astype(np.intp) + 1
    rows = np.bincount(places if weights.all() else places[weights > 0], minlength=len(values) + 1)[1:]
    mass = rows.astype(float) if (weights == 1).all() else np.bincount(places, weights, len(values) + 1)[1:]
    kept = np.flatnonzero((rows > 0) & ~is_marked(values, marks))
    declared = frame.categories(name)
    declared = declared and [
        each for each, blank in zip(declared, is_marked(declared, marks), strict=True) if not blank
    ]
    values = [values[index] for index in kept.tolist()]
    once = len(values) == rows[kept].sum() >= _TELLING and all(isinstance(value, int | float) for value in values)
    return Tally(
        values, rows[kept], mass[kept].astype(float), declared, once and (np.diff(np.sort(values)) == 1).mean() > 0.9
    )


def named_in(recipe: Recipe) -> set[Name]:
    """Every variable that the user has named."""
    groups = [*(recipe.edges or ()), *recipe.required, *recipe.tiers, recipe.columns or ()]
    given = {name for group in groups for name in group} | {name for name, _ in (*recipe.states, *recipe.column_bins)}
    return given | ({recipe.target} if recipe.target is not None else set())


def chosen_columns(columns: list[Name], recipe: Recipe) -> list[Name]:
    weights = None if recipe.weights is None else find_column(recipe.weights, columns)
    wanted = (*(recipe.columns or columns), *([] if recipe.target is None else [recipe.target]))
    return [name for name in dict.fromkeys(find_column(name, columns) for name in wanted) if name != weights]


def make_variables(
    tallies: dict[Name, Tally], recipe: Recipe, notes: list[str]
) -> tuple[Variables, dict[Name, Numbers]]:
    """The table's variables in its own order, and then the hidden ones; and the columns whose cuts are still to be
    chosen, which have equal bins for now."""
    columns, hidden = list(tallies), dict(recipe.hidden)
    if both := hidden.keys() & tallies.keys():
        raise InputError(f"{listed(list(both))} cannot be hidden, as the table has such a column")
    named = {find_column(name, columns) for name in named_in(recipe) - hidden.keys()}
    given, cutting = ({find_column(n, columns): v for n, v in pairs} for pairs in (recipe.states, recipe.column_bins))
    states: dict[Name, tuple[Name, ...]] = {}
    bins = {}
    to_cut = {}
    left_out = []
    for name, own in tallies.items():
        wanted = cutting.get(name, recipe.bins)
        declared, numbers = given.get(name, own.declared or None), None
        if declared is None and wanted != 0:
            numbers = _as_numbers(name, own, name in cutting, name == recipe.target)
        if declared is None and name not in named and (reason := next(_reasons(name, own, numbers), None)):
            left_out.append(f"{name!r} ({reason})")
        elif numbers is not None and not len(numbers) and wanted == ():
            bins[name] = Bins((), (0.0,))
            states[name] = bins[name].states
        elif numbers is not None and len(numbers):
            distinct, which = np.unique(numbers, return_inverse=True)
            column = Numbers(distinct, np.bincount(which, own.weights).astype(float), is_measurement(distinct, own.rows.sum()))
            bins[name] = Bins.fit(*column[:2], EQUAL_BINS if wanted is None else wanted)
            if wanted is None and len(distinct) > 2:
                to_cut[name] = column
            states[name] = bins[name].states
        else:
            states[name] = check_states(name, _seen(name, own) if declared is None else declared)
    if len(states) + len(hidden) <= (recipe.method in CLASSIFIERS):
        raise InputError(f"no column is left to learn from: {', '.join(left_out) or 'the table has none'}")
    notes += [f"left out {', '.join(left_out)}; name a column in `columns` to keep it"] * bool(left_out)
    notes += [f"cut into bins: {listed(list(bins))}"] * bool(bins)
    if marked := [name for name, own in states.items() if name not in given and {"?", "NA", "N/A"} & set(own)]:
        notes.append(f"in {listed(marked)}, a usual mark for a blank is a state; if it is none, name it as missing")
    if recipe.weights is None and (counts := [name for name in states if str(name).lower() in _COUNTS]):
        notes.append(f"{counts[0]!r} is a variable; if it says how many cases each row stands for, give it as weights")
    states |= {name: tuple(range(count)) for name, count in hidden.items()}
    return Variables(list(states), list(states.values()), bins=bins, missing=recipe.missing), to_cut


def _seen(name: Name, own: Tally) -> list[Name]:
    try:
        values = sorted(own.values) if all(isinstance(value, float) for value in own.values) else own.values
        if any(isinstance(value, float) and value % 1 > 0 for value in values):  # Numbers that are not to be binned.
            return [str(value).removesuffix(".0") for value in values]
        return names.factorize(np.fromiter(own.values, object, len(own.values)), "state")[0]
    except BadValue as error:
        raise BadCell(name, own.values[error.step], error.cause) from None


def _as_numbers(name: Name, own: Tally, forced: bool, is_target: bool) -> Floats | None:
    """The values of a column that is to be cut into bins; else None."""
    numbers = as_numbers(own.values)
    valid = np.isfinite(numbers)
    whole = bool((numbers[valid] % 1 == 0).all())
    if not forced:
        typed = [value for value in own.values if isinstance(value, str)]
        measured = any(isinstance(value, float) and value % 1 > 0 for value in own.values)  # It can be no state.
        if not measured and (own.rows[valid].sum() < 0.9 * own.rows.sum() or not valid.any()):
            return None
        few = len(valid) <= FEW_NUMBERS and not (own.rows.sum() >= _TELLING and len(valid) > 0.9 * own.rows.sum())
        if (whole or len(typed) == len(valid)) and (few or is_target):
            return None
        if whole and (names.ID_NAME.search(str(name)) or any(len(text) > 1 and text[0] == "0" for text in typed)):
            return None
    if not valid.all():
        stray = int(valid.argmin())
        cause = f"{own.values[stray]!r} is not a finite number; mend it, or name it as a mark for a blank"
        raise BadCell(name, own.values[stray], cause)
    return numbers


def _reasons(name: Name, own: Tally, numbers: Floats | None) -> Iterator[str]:
    distinct, filled = len(own.values), own.rows.sum()
    if not distinct:
        yield "empty"
    elif numbers is not None:
        if own.counter:
            yield "a row counter"
    elif hasattr(own.values[0], "isoformat"):
        yield "dates"
    elif distinct > 1000 or distinct > max(20, filled / 3) or (filled >= _TELLING and distinct > 0.9 * filled):
        yield f"identifiers or free text: {distinct:,} values in {filled:,.0f} rows"
