"""Encoded sequences, as a family reads them: each parent's column, moved down by its lag."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from sepset.core.arrays import Array, Bools, Floats, Ints, offsets_of
from sepset.models.dynamic.engine import Observations
from sepset.models.dynamic.slices import Family, Parent, Role, Slices


class History(NamedTuple):
    """The last rows of the steps that went before, as far back as an arc reaches."""

    steps: int  # how many there were in all
    codes: Array
    numbers: Floats


class Panel:
    """T steps. With a `history`, they are one sequence that goes on from it."""

    def __init__(self, slices: Slices, data: Observations, history: History | None = None) -> None:
        self.slices = slices
        self.data = data
        self.history = history
        self.offsets = offsets_of(data.lengths)
        self.ages = np.arange(len(data.numbers))  # how many steps of its sequence precede each step
        if len(data.lengths) > 1:
            self.ages -= np.repeat(self.offsets[:-1], data.lengths)
        if history is not None:
            self.ages += history.steps

    def __len__(self) -> int:
        return len(self.ages)

    @cached_property
    def ends(self) -> Bools:
        """Whether each step is the last of its sequence."""
        ends = np.zeros(len(self), bool)
        ends[self.offsets[1:][self.data.lengths > 0] - 1] = True
        return ends

    @cached_property
    def last_steps(self) -> Ints:
        """For each step, the last of its sequence."""
        return np.repeat(self.offsets[1:] - 1, self.data.lengths)

    @cached_property
    def weights(self) -> Floats:
        """That of each step's sequence."""
        return self.data.step_weights

    def with_numbers(self, numbers: Floats) -> "Panel":
        return Panel(self.slices, self.data._replace(numbers=numbers), self.history)

    def column(self, variable: int, lag: int = 0) -> Floats:
        """A variable's value or state `lag` steps before each step, or NaN. It means nothing before the first step."""
        column = self.data.column(self.slices, variable)
        if not lag:
            return column
        before = np.full(lag, np.nan)
        if self.history is not None:
            _, codes, numbers = self.history
            known = Observations(codes, numbers, np.array([len(codes)])).column(self.slices, variable)
            before = np.concatenate([before, known])[-lag:]
        return np.concatenate([before, column])[: len(self)]

    def cases(self, parents: tuple[Parent, ...], rows: Ints) -> Floats:
        """(rows, parents): the cases that a node's arrays take, at steps that have all those parents."""
        cases = np.empty((len(parents), len(rows)))
        for place, (variable, lag) in enumerate(parents):
            if lag and self.history is None:  # This spares a copy of the column.
                cases[place] = self.column(variable)[rows - lag]
            else:
                cases[place] = self.column(variable, lag)[rows]
        return cases.T

    def rows_of(self, family: Family) -> Ints:
        """The steps at which a family is a term of the joint distribution."""
        if family.role is Role.SHARED:
            return np.flatnonzero(self.ages == 0)
        if family.role is Role.LAST:
            return np.flatnonzero(self.ends)
        applies = self.ages >= family.start
        if family.stop is not None:
            applies &= self.ages < family.stop
        return np.flatnonzero(applies)

    def by_sequence(self, by_step: Floats) -> Floats:
        """The sum over each sequence."""
        lengths = self.data.lengths
        if len(lengths) == 1:
            return np.add.reduce(by_step, keepdims=True)
        sums = np.zeros(len(lengths))
        if len(by_step):
            sums[lengths > 0] = np.add.reduceat(by_step, self.offsets[:-1][lengths > 0])
        return sums

    def as_history(self) -> History:
        """What a panel that goes on from this one sequence needs."""
        reach = self.slices.order
        codes = self.data.codes[-reach:].copy()
        numbers = self.data.numbers[-reach:].copy()
        if self.history is None:
            return History(len(self), codes, numbers)
        codes = np.concatenate([self.history.codes, codes])[-reach:]
        numbers = np.concatenate([self.history.numbers, numbers])[-reach:]
        return History(self.history.steps + len(self), codes, numbers)
