"""An array with labels along its axes, and the rules by which those are matched to a model's names.

Labels are compared as text, so that 7 and "7" are one name.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from sepset.core.arrays import Array
from sepset.core.errors import InputError
from sepset.core.names import Name, as_name, listed, name_index


class Axis(NamedTuple):
    """What labelled input says of one of its axes."""

    labels: tuple[Any, ...] | None = None  # None if the entries are known only by their positions
    name: object = None  # such as the variable that a crosstab's rows count
    is_default: bool = False  # whether it has no labels because pandas's default index stood there

    def order(self, names: Sequence[Name], what: str) -> list[int] | None:
        """For each of `names`, the position of its label; None if the axis is to stay as it is.

        `what` is the subject of a message, such as "the rows of transitions".
        """
        if self.labels is None:
            if self.is_default:
                _refuse_default_for_numbers(names, what)
            return None
        index = name_index(names)
        codes = [_code(label, index) for label in self.labels]
        if codes == list(range(len(names))):
            return None
        if sorted(codes) == list(range(len(names))):
            return sorted(range(len(codes)), key=codes.__getitem__)
        if self.only_counts:
            return None
        raise InputError(f"{what} must be {listed(names)}, in any order, but {_mismatch(self.labels, codes, names)}")

    @property
    def only_counts(self) -> bool:
        """Whether it has no labels but 0, 1, ... under no name, as a selection of a frame's rows may."""
        return self.labels is None or (self.name is None and self.labels == tuple(range(len(self.labels))))

    def names(self, what: str) -> tuple[Name, ...] | None:
        """The labels as the names of a model's states or the like; None if there are none."""
        if self.labels is None:
            return None
        return tuple(as_name(label, what) for label in self.labels)


def _code(label: object, index: Mapping[Any, int]) -> int:
    """The position of the name that a label spells; -1 if there is none. True may spell 1, "True" or "true"."""
    spellings = [label, str(label)]
    if isinstance(label, bool):
        spellings += [str(label).lower(), str(int(label))]
    return next((index[spelling] for spelling in spellings if spelling in index), -1)


def _mismatch(labels: Sequence[object], codes: Sequence[int], names: Sequence[Name]) -> str:
    """How some labels differ from the names that they should be, in words."""
    strangers = [label for label, code in zip(labels, codes, strict=True) if code < 0]
    if strangers:
        return f"the labels include {listed(strangers)}. To go by position, give the bare numbers"
    found = Counter(codes)
    lacking = [name for code, name in enumerate(names) if code not in found]
    if lacking:
        return f"the labels lack {listed(lacking)}"
    repeated, _ = found.most_common(1)[0]
    return f"{names[repeated]!r} is there more than once"


def _refuse_default_for_numbers(names: Sequence[Name], what: str) -> None:
    """pandas may give `Series({0: a, 1: b})` the default index too, so for names such as (1, 0) it has two readings."""
    if not all(isinstance(name, int) for name in names):
        return
    numbers = list(range(len(names)))
    if list(names) != numbers and set(names) == set(numbers):
        raise InputError(
            f"{what} are pandas's default 0, 1, ..., which may be positions or the names {listed(names)}; "
            "give the bare numbers to go by position, or a dict to go by name"
        )


class Labelled(NamedTuple):
    """Cells, which are not yet checked to be numbers, with an `Axis` for each of their axes."""

    cells: Array
    axes: tuple[Axis, ...]

    def arranged(self, axis: int, names: Sequence[Name], what: str) -> "Labelled":
        """With one axis in the order of `names`. `what` is as for `Axis.order`."""
        order = self.axes[axis].order(names, what)
        axes = list(self.axes)
        axes[axis] = Axis(tuple(names), axes[axis].name)
        cells = self.cells if order is None else np.take(self.cells, order, axis)
        return Labelled(cells, tuple(axes))

    def over(self, variables: Sequence[Name]) -> "Labelled":
        """With each axis that is named after one of `variables` in that one's place. The rest keep their order."""
        if len(variables) != len(self.axes):
            return self
        index = name_index(variables)
        places = [-1 if axis.name is None else _code(axis.name, index) for axis in self.axes]
        named = {place: number for number, place in enumerate(places) if place >= 0}
        others = (number for number in range(len(places)) if number not in named.values())
        order = [named[place] if place in named else next(others) for place in range(len(variables))]
        return Labelled(self.cells.transpose(order), tuple(self.axes[number] for number in order))
