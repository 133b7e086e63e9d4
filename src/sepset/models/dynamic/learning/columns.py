"""From the columns of some sequences to variables, of which some are shared by all the steps of a sequence."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from sepset.core.errors import InputError
from sepset.core.frames import Frame, find_column
from sepset.core.names import Name, listed
from sepset.models.bayesnet.learning.columns import TableVariables
from sepset.models.bayesnet.learning.recipe import Edge, Recipe
from sepset.models.bayesnet.learning.shards import TrainingTable
from sepset.models.dynamic.learning.steps import Steps, WeightedTable
from sepset.models.dynamic.slices import earlier, split_lag
from sepset.models.factored.number_columns import read_numbers
from sepset.models.factored.variables import Variables


class SliceVariables(NamedTuple):
    """What the columns become."""

    variables: Variables  # A number has no states.
    shared: tuple[Name, ...]
    varying: tuple[Name, ...]
    to_cut: frozenset[Name]  # the columns whose cuts the score is to choose; they have equal bins until then

    @property
    def has_numbers(self) -> bool:
        """Whether any variable is Gaussian."""
        return not all(self.variables.states)

    def recipe_for(self, table: WeightedTable, recipe: Recipe) -> Recipe:
        """A recipe with which `BayesNet` makes these same variables of a table's columns, earlier steps included."""
        states = []
        bins = []
        numbers = []
        for column in table.columns:
            name, _ = split_lag(column)
            if name in self.variables.bins:
                bins.append((column, None if name in self.to_cut else self.variables.bins[name].cuts))
            elif self.variables[name]:
                states.append((column, tuple(self.variables[name])))
            else:
                numbers.append(column)
        return replace(
            recipe,
            columns=tuple(table.columns),
            states=tuple(states),
            bins=None,
            column_bins=tuple(bins),
            numeric="gaussian" if numbers else "bins",
            continuous=tuple(numbers),
            hidden=(),
            missing=(),
            weights=None,
        )


def with_exact_names(recipe: Recipe, columns: Sequence[Name]) -> Recipe:
    """The recipe with each end of an edge spelt as its column is. An edge that cannot be learned is refused."""
    known = [*columns, *recipe.hidden_names]
    for name in known:
        if split_lag(name)[1]:
            raise InputError(f"a variable cannot be named {name!r}, which stands for a parent in an earlier step")

    def exact(edges: Sequence[Edge]) -> tuple[Edge, ...]:
        spelt = []
        for parent, child in edges:
            name, lag = split_lag(parent)
            if split_lag(child)[1]:
                raise InputError(f"the edge {parent} -> {child} leads into the past; a child is in the present step")
            if lag > 1:
                raise InputError(f"`fit` looks one step back; for {parent!r}, build the network and `refit` it")
            spelt.append((earlier(find_column(name, known), lag), find_column(child, known)))
        return tuple(dict.fromkeys(spelt))

    edges = None if recipe.edges is None else exact(recipe.edges)
    return replace(recipe, edges=edges, required=exact(recipe.required), forbidden=exact(recipe.forbidden))


def make_variables(steps: Steps, recipe: Recipe, shared: Sequence[Name] | None) -> tuple[SliceVariables, list[str]]:
    """The variables, and notes on them. With no `shared`, a column is shared if it changes within no sequence."""
    if shared is not None:
        shared = [find_column(name, [*steps.columns, *recipe.hidden_names]) for name in shared]
    made = _of_table(steps.every_step(steps.columns), recipe)
    is_found = shared is None
    if shared is None:
        shared = _constant_columns(steps, [name for name in made.variables if name in steps.columns], recipe)
    amended = _with_measured_subjects(steps, recipe, made.variables, shared)
    if amended != recipe:
        made = _of_table(steps.every_step(steps.columns), amended)
    variables = made.variables
    _refuse_stray_cells(steps, variables)
    notes = list(made.notes)
    if is_found and shared:
        notes.append(f"constant within each sequence, and so shared by its steps: {listed(shared)}")

    shared = [name for name in variables if name in shared]
    varying = [name for name in variables if name not in shared]
    if not varying:
        raise InputError("no column changes within a sequence, so there is nothing dynamic to learn; fit a BayesNet")
    _refuse_edges_against_time(recipe, shared)
    return SliceVariables(variables, tuple(shared), tuple(varying), frozenset(made.to_cut)), notes


def _refuse_stray_cells(steps: Steps, variables: Variables) -> None:
    """Refuse what is no number in a column of numbers, while its place is still that of a step."""
    numeric = {name: steps.columns[name] for name in variables.numeric if name in steps.columns}
    if numeric:
        frame = Frame(numeric)
        for name in numeric:
            read_numbers(frame, name, (), may_be_unknown=False)


def _of_table(table: WeightedTable, recipe: Recipe) -> TableVariables:
    # A column that an edge names is never left out, in whichever step the edge has it.
    named = [(split_lag(parent)[0], child) for parent, child in (*(recipe.edges or ()), *recipe.required)]
    plain = replace(recipe, edges=None, required=tuple(named), weights=None)
    return TrainingTable(table.columns, table.weights).variables(plain)


def _with_measured_subjects(steps: Steps, recipe: Recipe, variables: Variables, shared: Sequence[Name]) -> Recipe:
    """With the shared numbers named as such whose values recur only because each subject has many steps."""
    given = {find_column(name, list(steps.columns)) for name, _ in (*recipe.states, *recipe.column_bins)}
    doubtful = [name for name in shared if name in steps.columns and name not in given and name not in variables.bins]
    doubtful = [name for name in doubtful if len(variables.get(name, ())) > 2]
    if not doubtful:
        return recipe
    of_subjects = Recipe(columns=tuple(doubtful), bins=recipe.bins, numeric=recipe.numeric)
    by_subject = _of_table(steps.subjects(doubtful), of_subjects).variables
    numbers = tuple(name for name in doubtful if not by_subject[name])
    binned = tuple((name, recipe.bins) for name in by_subject.bins)
    return replace(recipe, continuous=recipe.continuous + numbers, column_bins=recipe.column_bins + binned)


def _constant_columns(steps: Steps, names: Sequence[Name], recipe: Recipe) -> list[Name]:
    """Those that change within no sequence. One sequence cannot show what is shared."""
    if len(steps.lengths) < 2:
        return []
    lagged = {parent for parent, _ in (*(recipe.edges or ()), *recipe.required)}
    return [name for name in names if not len(steps.changes(name)) and earlier(name) not in lagged]


def _refuse_edges_against_time(recipe: Recipe, shared: Sequence[Name]) -> None:
    for parent, child in (*(recipe.edges or ()), *recipe.required):
        if child in shared and parent not in shared:
            raise InputError(
                f"{child!r} has one value for a whole sequence, so {parent!r}, which changes, cannot be its parent. "
                "Turn the edge round, or say with `shared` which variables are shared"
            )
        name, lag = split_lag(parent)
        if lag and name in shared:
            raise InputError(f"{name!r} is shared by all the steps, so there is no {parent!r}; name it plainly")
