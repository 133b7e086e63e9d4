"""The tables of a dynamic network as one vector of cells, with their counts and their prior.

Each family that is a CPT has a table, which counts the steps at which it applies. A shared or last variable counts once
for each sequence.

The first slice sees one case for each sequence, and so may see a single one. By default each of its rows has, as its
prior, a few imagined cases that are spread as the same family is over all the steps:

    P(x_0 = k | parents j) = (n_jk + s P_all(k | j)) / (n_j + s)

So few sequences leave it near the long-run distribution, many overrule that, and no state is ever impossible.
"""

import numpy as np

from sepset.core.arrays import Bools, Floats, Ints
from sepset.core.names import Name
from sepset.models.bayesnet.cpt import CPT
from sepset.models.bayesnet.learning import backoff, results
from sepset.models.bayesnet.learning.layout import TableLayout, joined
from sepset.models.bayesnet.learning.priors import TablePrior
from sepset.models.dynamic.engine import Expectations, Observations
from sepset.models.dynamic.numeric.panel import Panel
from sepset.models.dynamic.slices import Family, Role, Slices, earlier
from sepset.models.factored.variables import Variables


class SliceTables:
    """The CPTs of a network in a `TableLayout`, whose variables are the families and then their parents.

    The parents are there for their names and states alone. Their own tables have no counts and no prior.
    """

    def __init__(self, slices: Slices) -> None:
        self.slices = slices
        self.places = [place for place, family in enumerate(slices.families) if isinstance(family.node, CPT)]
        self.families = [slices.families[place] for place in self.places]

        numbers: dict[Name, int] = {}
        members: list[int] = []
        for family in self.families:
            name = family.node.name
            numbers[f"{name}[t={family.start}]" if family.role is Role.FIRST else name] = len(members)
            members.append(family.variable)
        parents = []
        for family in self.families:
            titles = [earlier(slices.variables.names[parent.variable], parent.lag) for parent in family.parents]
            for title, parent in zip(titles, family.parents, strict=True):
                if title not in numbers:
                    numbers[title] = len(members)
                    members.append(parent.variable)
            parents.append([numbers[title] for title in titles])
        parents += [[] for _ in members[len(parents) :]]

        known = slices.variables
        by_title = zip(numbers, (known.names[variable] for variable in members), strict=True)
        bins = {title: known.bins[name] for title, name in by_title if name in known.bins}
        variables = Variables(list(numbers), [known.states[variable] for variable in members], bins=bins)
        self.layout = TableLayout(variables, parents)

    def cells(self, tables: list[Floats]) -> Floats:
        """An array for each family, end to end, and then zeros."""
        cells = np.zeros(self.layout.sizes.sum())
        given = joined(tables)
        cells[: len(given)] = given
        return cells

    def marks(self, is_chosen: list[bool], others: bool) -> Bools:
        """A mark for each variable of the layout, from one for each family."""
        return np.array(is_chosen + [others] * (len(self.layout.sizes) - len(is_chosen)))

    def probabilities(self, slices: Slices) -> Floats:
        """The tables of a network with this graph."""
        return self.cells([family.node.table for family in slices.families if isinstance(family.node, CPT)])

    def expected_counts(self, expectations: Expectations) -> Floats:
        """Each table's counts, from an E-step."""
        return self.cells([np.asarray(expectations.statistics[place]) for place in self.places])

    def observed_counts(self, data: Observations) -> Floats:
        """Each table's counts, over the steps at which its family has no blank."""
        panel = Panel(self.slices, data)
        return self.cells([self._count(number, data, panel.rows_of(family)) for number, family in self._numbered])

    @property
    def _numbered(self) -> list[tuple[int, Family]]:
        return list(enumerate(self.families))

    def _count(self, number: int, data: Observations, steps: Ints) -> Floats:
        family = self.families[number]
        shape = self.layout.shapes[number]
        cells = np.zeros(len(steps), np.int64)
        weights = data.step_weights[steps]
        for (variable, lag), states in zip([*family.parents, (family.variable, 0)], shape, strict=True):
            codes = data.codes[steps - lag, variable]
            weights = np.where(codes < 0, 0.0, weights)
            cells = cells * states + np.maximum(codes, 0)
        return np.bincount(cells, weights, self.layout.sizes[number]).astype(float).reshape(shape)

    def prior(self, data: Observations, counts: Floats, smoothing: float | None, prior_size: float | None) -> Floats:
        """The imagined cases in each cell, given the `observed_counts`."""
        imagined = TablePrior.chosen(self.layout, smoothing, prior_size).imagined_cases(self.layout, counts)
        by_family = self.layout.split(imagined)[: len(self.families)]
        if smoothing is None and prior_size is None:
            for number, family in self._numbered:
                if family.role is Role.FIRST and not family.start:
                    by_family[number] = self._prior_from_all_steps(number, data)
        return self.cells(by_family)

    def _prior_from_all_steps(self, number: int, data: Observations) -> Floats:
        variables = self.layout.variables
        counts = self._count(number, data, np.arange(len(data.codes)))
        states = counts.shape[-1]
        if not counts.any():  # The family has a hidden member.
            return np.full(counts.shape, 1 / states)
        members = [*self.layout.parents[number], number]
        is_binned = np.array([variables.names[member] in variables.bins for member in members])
        pooled = counts + backoff.imagined_cases(counts, is_binned)
        return np.asarray(states * pooled / pooled.sum(axis=-1, keepdims=True))

    def nodes(self, probabilities: Floats, counts: Floats | None = None) -> dict[int, CPT]:
        """The CPTs with these cells, by their places among all the families."""
        tables = self.layout.split(probabilities.copy())
        cases = None if counts is None else self.layout.split(counts.copy())
        nodes = {}
        for number, family in self._numbered:
            old = family.node
            assert isinstance(old, CPT)
            tables[number].flags.writeable = False
            if cases is not None:
                cases[number].flags.writeable = False
            own_cases = None if cases is None else cases[number]
            nodes[self.places[number]] = CPT.of_checked(
                old.name, old.states, tables[number], old.parents, old.label, old.bins, counts=own_cases
            )
        return nodes

    def notes_on_unseen_rows(self, counts: Floats, is_frozen: Bools) -> list[str]:
        """The parent combinations that the data does not show. Those of the first slice lean on the other steps."""
        is_excused = is_frozen | self.marks([family.role is Role.FIRST for family in self.families], others=True)
        seen = counts + self.layout.cells_of(is_excused)
        return results.notes_on_unseen_rows(self.layout, np.zeros(len(seen)), seen)
