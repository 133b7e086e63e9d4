"""One table of a random field."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any

import numpy as np

from sepset.core import names
from sepset.core.arrays import Floats, frozen, log_of
from sepset.core.errors import InputError
from sepset.core.immutable import Immutable
from sepset.core.names import Name

LARGEST_LOG = 1e100


def as_table(given: Any, what: str) -> Floats:
    try:
        return np.array(given, np.float64, order="C")
    except (TypeError, ValueError, OverflowError):
        raise InputError(f"{what} must be numbers, in rows of equal length") from None


def check_logs(logs: Floats, given: Floats, what: str) -> Floats:
    """Logs may be -inf, but no other that is not a finite number. A wrong one is quoted from `given`."""
    if not (-LARGEST_LOG <= logs.min(initial=0) <= logs.max(initial=0) <= LARGEST_LOG):
        wrong = ~((np.abs(logs) <= LARGEST_LOG) | (logs == -np.inf))
        if wrong.any():
            place = np.argwhere(wrong)[0].tolist()
            raise InputError(
                f"{what} holds {given[tuple(place)]:g} at {place}; a weight must be finite and not negative"
            )
    return frozen(logs)


class Factor(Immutable):
    """A weight for each combination of its variables' states, with an axis for each variable.

    Give one of `values`, `log_values` and `energies`, where a value is exp(-energy). Zeros are allowed.
    """

    def __init__(
        self, variables: Name | Iterable[Name], values: Any = None, *, log_values: Any = None, energies: Any = None
    ) -> None:
        given = names.one_or_many(variables)
        self.variables = names.check_names(given, len(given), "variable")
        if sum(each is not None for each in (values, log_values, energies)) != 1:
            raise InputError(f"{self} takes one of values, log_values and energies")
        table = as_table(next(each for each in (values, log_values, energies) if each is not None), str(self))
        with np.errstate(invalid="ignore"):
            logs = log_of(table) if values is not None else table if energies is None else 0 - table
        self.log_values, self.in_logs = check_logs(np.asarray(logs), table, str(self)), values is None
        if table.ndim != len(given):
            raise InputError(f"{self} has shape {table.shape}; it needs an axis for each variable")
        if not (self.log_values > -np.inf).any():
            raise InputError(f"{self} is all zeros, so no assignment has any weight")
        if values is not None:
            self.values = frozen(table)

    def __str__(self) -> str:
        return f"the factor over {names.listed(self.variables) or 'no variable'}"

    def __repr__(self) -> str:
        return f"<Factor over {names.listed(self.variables)}>"

    @cached_property
    def values(self) -> Floats:
        with np.errstate(over="ignore"):
            return frozen(np.asarray(np.exp(self.log_values)))
