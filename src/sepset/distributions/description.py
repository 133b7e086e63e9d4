"""How an emission shows its parameters: as plain tables, which a view then lays out."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from sepset.core.arrays import Floats
from sepset.core.names import Name


class SummaryContext(NamedTuple):
    """What a model knows, and its emission needs in order to describe itself."""

    states: Sequence[Name]
    columns: Sequence[Name]  # those that this emission reads
    covariates: Sequence[Name]  # all of the model's
    # Takes probabilities or rates, and gives them with 0 for what EM left of those that the data did not support.
    without_residue: Callable[[Floats], Floats]


class ParameterTable(NamedTuple):
    """A matrix of numbers, with named rows and columns."""

    title: str
    rows: Sequence[Name]
    columns: Sequence[Name]
    values: Floats
    holds_probabilities: bool = False  # These are printed to four decimals.
