"""One table of a random field, which is also called a potential."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import overload

import numpy as np
from numpy.typing import ArrayLike

from sepset.core import names
from sepset.core.arrays import Floats, frozen, log_of
from sepset.core.axes import Axis, Labelled
from sepset.core.errors import InputError
from sepset.core.immutable import Immutable
from sepset.core.labels import labelled
from sepset.core.names import Name
from sepset.core.objects import as_doubles
from sepset.models.factored.model import FactorModel

LARGEST_LOG = 1e100  # so that no sum of logs overflows


def check_logs(logs: Floats, given: Floats, what: str) -> Floats:
    """Return `logs`, read-only, if each is finite or -inf. A wrong one is quoted from the table as it was `given`."""
    all_finite = -LARGEST_LOG <= logs.min(initial=0) <= logs.max(initial=0) <= LARGEST_LOG
    if not all_finite:
        wrong = ~((np.abs(logs) <= LARGEST_LOG) | (logs == -np.inf))
        if wrong.any():
            place = np.argwhere(wrong)[0].tolist()
            raise InputError(
                f"{what} holds {given[tuple(place)]:g} at {place}; a weight must be finite and not negative"
            )
    return frozen(logs)


class Factor(Immutable):
    """A weight for each combination of the states of its `variables`, in a table with an axis for each of them.

    Give one of `values`, `log_values` and `energies`, where a value is exp(-energy). Zeros are allowed. `in_logs` says
    whether it was given in one of the last two forms.

    In a labelled table, such as a crosstab, an axis that is named after a variable is that variable's. The labels are
    kept in `axes`, and an `MRF` puts them in the order of its states.
    """

    axes: tuple[Axis, ...] | None = None

    def __init__(
        self,
        variables: Name | Iterable[Name],
        values: ArrayLike | None = None,
        *,
        log_values: ArrayLike | None = None,
        energies: ArrayLike | None = None,
    ) -> None:
        scope = names.one_or_many(variables)
        self.variables = names.check_names(scope, len(scope), "variable")
        forms = [form for form in (values, log_values, energies) if form is not None]
        if len(forms) != 1:
            raise InputError(f"{self} takes one of values, log_values and energies")
        # A combination that labelled input leaves out has no weight. Its log or its energy must be spelt out.
        given = labelled(forms[0], str(self), absent=None if values is None else 0.0)
        if given is None:
            table = as_doubles(forms[0], str(self))
        else:
            cells, self.axes = given.over(self.variables)
            table = as_doubles(cells, str(self))

        if values is not None:
            self.values = frozen(table)
            with np.errstate(invalid="ignore"):  # A negative value is refused just below.
                logs = log_of(table)
        elif energies is not None:
            logs = 0 - table  # Negating would turn an energy of 0 into -0.
        else:
            logs = table
        self.log_values = check_logs(np.asarray(logs), table, str(self))
        self.in_logs = values is None
        if table.ndim != len(scope):
            raise InputError(f"{self} has shape {table.shape}; it needs an axis for each variable")
        if not (self.log_values > -np.inf).any():
            raise InputError(f"{self} is all zeros, so no assignment has any weight")

    def __str__(self) -> str:
        return f"the factor over {names.listed(self.variables) or 'no variable'}"

    def __repr__(self) -> str:
        return f"<Factor over {names.listed(self.variables)}>"

    def for_states(self, states: Sequence[Sequence[Name]]) -> "Factor":
        """Return this factor with its labelled axes in the order of `states`, which has those of each variable."""
        if self.axes is None:
            return self
        table = Labelled(self.log_values if self.in_logs else self.values, self.axes)
        for axis, variable in enumerate(self.variables):
            table = table.arranged(axis, states[axis], f"in {self}, the labels for {variable!r}")
        if self.in_logs:
            return Factor(self.variables, log_values=table.cells)
        return Factor(self.variables, table.cells)

    @cached_property
    def values(self) -> Floats:
        """The weights. One that is too large for a double is infinite here, though its log is exact."""
        with np.errstate(over="ignore"):
            return frozen(np.asarray(np.exp(self.log_values)))


class LazyFactors(Sequence[Factor]):
    """The factors of a model's factor graph, each made only when it is asked for."""

    def __init__(self, model: FactorModel) -> None:
        self._model = model

    def __len__(self) -> int:
        return len(self._model.factor_graph.scopes.offsets)

    @overload
    def __getitem__(self, index: int) -> Factor: ...

    @overload
    def __getitem__(self, index: slice) -> list[Factor]: ...

    def __getitem__(self, index: int | slice) -> Factor | list[Factor]:
        numbers = range(len(self))
        if isinstance(index, slice):
            return [self._make(number) for number in numbers[index]]
        return self._make(numbers[index])

    def _make(self, number: int) -> Factor:
        graph = self._model.factor_graph
        return Factor(self._model.names_at(graph.scopes.of(number).tolist()), log_values=graph.log_table(number))
