"""A network's `Linear` nodes, as the system that the Kalman filter takes.

Its variables are the numeric ones, and then a copy for each further step that an arc reaches back. After the first step
a shared variable copies itself. A last variable is in every slice, and is read only in the last. A regime is a *phase*,
which is the step's number until all nodes repeat, together with the regression that each node uses.
"""

import math
from collections.abc import Mapping
from functools import cached_property
from typing import NamedTuple

import numpy as np

from sepset.core.arrays import Bools, Floats, Ints, distinct_rows
from sepset.engines.kalman.system import Steps, System
from sepset.models.bayesnet.regressions import Linear
from sepset.models.dynamic.numeric.panel import Panel
from sepset.models.dynamic.slices import Family, Parent, Role, Slices

UNDECIDED = -1  # in place of a regression's number, where a discrete parent is blank
_FEW_KEYS = 1024


class _Phase(NamedTuple):
    """One phase's part of a `System`, with slopes of 1 for the copies and of 0 for the nodes."""

    order: Ints
    starts: Ints
    parents: Ints
    slopes: Floats
    edges: dict[Family, slice]  # where the slopes of each node that applies go


class Supposition(NamedTuple):
    """States that one node is to take for its discrete parents at some steps."""

    family: Family
    rows: Ints
    cases: Floats  # (rows, its parents or more)


class Switching(NamedTuple):
    """Which regression each node uses at each step of some data."""

    regimes: Ints  # (T,)
    phases: Ints  # (R,)
    ends: Bools  # (R,): whether a last variable counts there
    choices: dict[Family, Ints]  # (R,): the regression of each node that has discrete parents, or UNDECIDED
    shifted: dict[Family, tuple[Ints, Ints]]  # the steps at which a node is shifted, and (steps, parents) states
    undecided: Bools | None  # (T, numeric variables): the cells that the filter is to take as given


class StateSpace:
    """The layout of one network. N is the number of the system's variables, and K of those that are carried."""

    def __init__(self, slices: Slices) -> None:
        self.slices = slices
        self.parameters = {
            family: family.node.arrays(range(len(family.parents)))
            for family in slices.families
            if isinstance(family.node, Linear)
        }
        self.columns = {Parent(variable, 0): column for column, variable in enumerate(slices.numeric)}
        self.last_columns = [self.column_of(family) for family in self.parameters if family.role is Role.LAST]
        self._switched = [family for family, node in self.parameters.items() if node.given or node.shifted_by]

        read_later = {Parent(family.variable, 0) for family in self.parameters if family.role is Role.SHARED}
        for family in slices.families:  # What only a softmax reads is carried too, for a forecast to draw from.
            for variable, lag in family.parents:
                if not slices.variables.states[variable]:
                    read_later.update(Parent(variable, nearer) for nearer in range(lag))
        self.carried = sorted(read_later)
        for parent in self.carried:
            self.columns.setdefault(parent, len(self.columns))
        self._carried_places = {parent: place for place, parent in enumerate(self.carried)}
        self._carried_columns = np.array([self.columns[parent] for parent in self.carried], np.int64)
        self._phases = [self._phase(step) for step in range(slices.order + 1)]

    def column_of(self, family: Family) -> int:
        return self.columns[Parent(family.variable, 0)]

    def numeric_parents(self, family: Family) -> list[Parent]:
        return [family.parents[place] for place in self.parameters[family].numeric_parents]

    def discrete_parents(self, family: Family) -> tuple[Parent, ...]:
        """Those that are given and then those that shift it, which lead a node's parents."""
        node = self.parameters[family]
        return family.parents[: len(node.given) + len(node.shifted_by)]

    def place_of(self, parent: Parent) -> int:
        """A numeric parent's number in the system's equations."""
        if not parent.lag:
            return self.columns[parent]
        return len(self.columns) + self._carried_places[Parent(parent.variable, parent.lag - 1)]

    def _phase(self, step: int) -> _Phase:
        families = self.slices.families_at(step)
        in_order = [families[variable] for variable in self.slices.dag_at(step).order]
        equations: list[tuple[Parent, Family | None]] = [
            (Parent(family.variable, 0), None if family.role is Role.SHARED and step else family)
            for family in in_order
            if family in self.parameters
        ]
        equations += [(copy, None) for copy in self.carried if copy.lag]

        starts = [0]
        parents: list[int] = []
        slopes: list[float] = []
        edges = {}
        for child, family in equations:
            if family is not None:
                own = [self.place_of(parent) for parent in self.numeric_parents(family)]
                edges[family] = slice(len(parents), len(parents) + len(own))
                parents += own
                slopes += [0.0] * len(own)
            elif step:
                parents.append(self.place_of(Parent(child.variable, max(child.lag, 1))))
                slopes.append(1.0)
            starts.append(len(parents))
        order = np.array([self.columns[child] for child, _ in equations], np.int64)
        return _Phase(order, np.array(starts), np.array(parents, np.int64), np.array(slopes), edges)

    def rows_of(self, panel: Panel, family: Family) -> Ints:
        """The steps at which a node is one of the system's equations."""
        return np.arange(len(panel)) if family.role is Role.LAST else panel.rows_of(family)

    def switching(self, panel: Panel, supposition: Supposition | None = None) -> Switching:
        """The regimes that occur in some data."""
        phases = np.minimum(panel.ages, self.slices.order)
        if not (self._switched or self.last_columns):
            return Switching(phases, np.arange(len(self._phases)), np.zeros(len(self._phases), bool), {}, {}, None)

        keys = np.zeros((2 + len(self._switched), len(panel)), np.int64)
        keys[0] = phases
        if self.last_columns:
            keys[1] = panel.ends
        undecided = np.zeros(panel.data.numbers.shape, bool)
        shifted = {}
        for choices, family in zip(keys[2:], self._switched, strict=True):
            node = self.parameters[family]
            rows = self.rows_of(panel, family)
            cases = panel.cases(self.discrete_parents(family), rows)
            if supposition is not None and supposition.family is family:
                cases[np.searchsorted(rows, supposition.rows)] = supposition.cases[:, : cases.shape[1]]
            is_blank = np.isnan(cases).any(axis=1)
            if is_blank.any():
                choices[rows[is_blank]] = UNDECIDED
                undecided[rows[is_blank], self.column_of(family)] = True
                rows = rows[~is_blank]
                cases = cases[~is_blank]
            choices[rows] = node.configurations(cases)
            if node.shifted_by:
                shifted[family] = rows, cases[:, node.shifted_by].astype(np.int64)
        examples, regimes = _distinct(keys)
        by_family = dict(zip(self._switched, keys[2:, examples], strict=True))
        ends = keys[1, examples] > 0
        return Switching(regimes, phases[examples], ends, by_family, shifted, undecided if undecided.any() else None)

    def regimes_of(self, switching: Switching, family: Family) -> tuple[Ints, Ints]:
        """The regimes in which a node is a decided term of the joint distribution, and its regression in each."""
        counts = np.array([family in phase.edges for phase in self._phases])[switching.phases]
        if family.role is Role.LAST:
            counts &= switching.ends
        choices = switching.choices.get(family, np.zeros(len(counts), np.int64))
        regimes = np.flatnonzero(counts & (choices != UNDECIDED))
        return regimes, choices[regimes]

    def job(self, panel: Panel, switching: Switching) -> tuple[System, Steps]:
        """What the filter takes."""
        if self._switched or self.last_columns:
            system, intercepts = self._system(switching.phases, switching.choices)
        else:
            system, intercepts = self._unswitched
        values = self.readings(panel)
        intercept_rows = switching.regimes
        if switching.shifted or switching.undecided is not None:
            intercepts = intercepts[switching.regimes]
            intercept_rows = np.arange(len(panel))
            for family, (rows, states) in switching.shifted.items():
                for shift, column in zip(self.parameters[family].shifts, states.T, strict=True):
                    intercepts[rows, self.column_of(family)] += shift[column]
        if switching.undecided is not None:
            # A constant has no density, and its children read it as they would a reading.
            cells = np.nonzero(switching.undecided)
            intercepts[cells] = np.nan_to_num(values[cells])
            values = values.copy()
            values[cells] = np.nan
        return system, Steps(values, panel.ages == 0, switching.regimes, intercepts, intercept_rows)

    def readings(self, panel: Panel) -> Floats:
        """(T, N), with NaN for what is not read."""
        numbers = panel.data.numbers
        if len(self.columns) == numbers.shape[1] and not self.last_columns:
            return np.array(numbers, np.float64, order="C", copy=None if numbers.flags.writeable else True)
        values = np.full((len(panel), len(self.columns)), np.nan)
        values[:, : numbers.shape[1]] = numbers
        for column in self.last_columns:
            values[~panel.ends, column] = np.nan
        return values

    @cached_property
    def _unswitched(self) -> tuple[System, Floats]:
        return self._system(np.arange(len(self._phases)), {})

    def _system(self, phases: Ints, choices: Mapping[Family, Ints]) -> tuple[System, Floats]:
        """The system of R regimes, and its (R, N) intercepts. An undecided node is left at 0 throughout."""
        shape = (len(phases), len(self.columns))
        most_edges = max(len(phase.parents) for phase in self._phases)
        orders = np.empty(shape, np.int64)
        starts = np.empty((shape[0], shape[1] + 1), np.int64)
        parents = np.zeros((shape[0], most_edges), np.int64)
        slopes = np.zeros((shape[0], most_edges))
        variances = np.zeros(shape)
        intercepts = np.zeros(shape)
        for step, phase in enumerate(self._phases):
            regimes = np.flatnonzero(phases == step)
            orders[regimes] = phase.order
            starts[regimes] = phase.starts + most_edges * regimes[:, None]
            parents[regimes, : len(phase.parents)] = phase.parents
            slopes[regimes, : len(phase.slopes)] = phase.slopes
            for family, edges in phase.edges.items():
                decided = regimes
                choice: Ints | int = 0
                if family in choices:
                    decided = regimes[choices[family][regimes] != UNDECIDED]
                    choice = choices[family][decided]
                node = self.parameters[family]
                column = self.column_of(family)
                slopes[decided, edges] = node.slopes[choice]
                variances[decided, column] = node.variances[choice]
                intercepts[decided, column] = node.intercepts[choice]
        system = System(orders, starts, parents.ravel(), slopes.ravel(), np.sqrt(variances), self._carried_columns)
        return system, intercepts


def _distinct(keys: Ints) -> tuple[Ints, Ints]:
    """`distinct_rows` for (digits, T) keys. Where few keys are possible, a table of them all saves the sort."""
    sizes = keys.max(axis=1, initial=0) + 2
    if math.prod(sizes.tolist()) > max(keys.shape[1], _FEW_KEYS):
        return distinct_rows(keys.T)
    packed = np.zeros(keys.shape[1], np.int64)
    for digits, size in zip(keys, sizes, strict=True):
        packed *= size
        packed += digits + 1
    examples = np.full(sizes.prod(), -1)
    examples[packed] = np.arange(len(packed))
    occurs = examples >= 0
    return examples[occurs], (occurs.cumsum() - 1)[packed]
