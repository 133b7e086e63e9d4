"""What a built-in kind of emission declares, so that fits, model files and the command can use it by name."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum, auto
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike

from sepset.core.arrays import Array, Floats
from sepset.distributions.backends import CompiledEmission
from sepset.distributions.base import Emission

COVARIANCES = ("diagonal", "full", "shared")


class StoredNumbers(Enum):
    """The shape of a key of a model file that holds numbers. They may be typed as fractions, such as "1/3"."""

    VECTOR = auto()
    MATRIX = auto()
    ARRAY = auto()  # a list, nested to any depth
    NUMBER_OR_ARRAY = auto()


@dataclass(frozen=True)
class StartRequest:
    """What a fit from scratch asks of a kind: the data of some columns, and the user's options."""

    n_states: int
    values: Array  # (steps, D), as the user gave them. Of long data, a sample with each column's extremes or symbols.
    argument: str | None = None  # what followed a colon in the kind's name
    covariance: str = "diagonal"  # one of COVARIANCES
    components: int | None = None
    lags: int = 0
    covariates: tuple[int, ...] = ()  # positions among the model's

    def for_each_state(self, by_column: ArrayLike) -> Floats:
        """One number, or one for each column, as a parameter that is alike in all states: (K,) or (K, D)."""
        n_columns = self.values.shape[1]
        shape = (self.n_states,) if n_columns == 1 else (self.n_states, n_columns)
        return np.full(shape, by_column, np.float64)


class BuiltInEmission(CompiledEmission):
    """A kind of emission that has a name. Its module in `kinds` is that name, with underscores for hyphens."""

    kind: ClassVar[str]  # the name in `emissions=`, on the command line and in model files
    spellings: ClassVar[tuple[str, ...]] = ()  # other names that a fit accepts
    argument_in_words: ClassVar[str | None] = None  # what may follow the name and a colon; None if nothing may

    # The keys of a model file, in order. They are the constructor's arguments, and may be left out where it has a
    # default. Each has the shape of its numbers, or else a type such as `list[int]`.
    stored_keys: ClassVar[Mapping[str, object]]

    joins_columns: ClassVar[bool] = True  # whether one emission takes all the columns of this kind, or each has one
    kind_with_inputs: ClassVar[str | None] = None  # what a column of this kind becomes, given covariates or lags
    kind_with_components: ClassVar[str | None] = None  # and what it becomes, given `components`

    @classmethod
    @abstractmethod
    def start(cls, request: StartRequest) -> Emission:
        """The emission that a fit first re-estimates from its guesses at the states. It is alike in all of them.

        It settles what EM does not learn, such as the symbols. Statistics are often taken about its parameters, so it
        should lie near the data.
        """
