"""The labels on an emission's parameters: states down the first axis, and the data's columns across."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypeAlias

from sepset.core.axes import Labelled
from sepset.core.errors import InputError
from sepset.core.labels import labelled
from sepset.core.names import Name, listed

Role: TypeAlias = Literal["state", "column", "component", "covariate"]  # what an axis runs over
Forms: TypeAlias = Sequence[tuple[Role, ...]]  # the roles of a parameter's axes, for each number that it may have

_BY_STATE: Forms = (("state",), ("state", "column"))


class ParameterLabels:
    """Takes the labels off one emission's parameters, and puts each in the order of the first that had labels.

    `found` has that order for each role. A parameter with no labels is taken to stand in it already.
    """

    def __init__(self) -> None:
        self.found: dict[Role, tuple[Name, ...]] = {}

    def bare(self, given: object, what: str, forms: Forms = _BY_STATE) -> Any:
        """One parameter with no labels."""
        table = labelled(given, what)
        if table is None:
            return given
        for roles in forms:
            if len(roles) == len(table.axes):
                for axis, role in enumerate(roles):
                    table = self._arranged(table, axis, role, what)
        return table.cells

    def _arranged(self, table: Labelled, axis: int, role: Role, what: str) -> Labelled:
        is_only_column = role != "state" and table.cells.shape[axis] == 1
        if (
            is_only_column
        ):  # Its title is more likely the parameter's than the data's, and there is no order to get wrong.
            return table
        if role in self.found:
            return table.arranged(axis, self.found[role], f"the {role}s of {what}")
        labels = table.axes[axis].names(role)
        if labels is not None and (role == "state" or not table.axes[axis].only_counts):
            self.found[role] = labels
        return table


def refuse_other_columns(labels: Mapping[int, Name], columns: Sequence[Name]) -> None:
    """Refuse data whose named columns are not where an emission's `labels`, which are by position, have them."""
    if list(columns) == list(range(len(columns))):
        return
    for position, column in enumerate(columns):
        if str(labels.get(position, column)) != str(column):
            raise InputError(
                f"the emissions are labelled {listed(list(labels.values()))}, and the data's columns are "
                f"{listed(columns)}; put the two in one order, under the same names"
            )
