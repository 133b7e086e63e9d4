"""Encoding one step of a stream, in about a microsecond. `observations.encode` would take many times that."""

import math
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any, cast

import numpy as np

from sepset.core import names
from sepset.core.errors import BadValue, InputError
from sepset.core.frames import find_column
from sepset.core.names import Name
from sepset.distributions.base import ANY_NUMBER, Emission
from sepset.models.hmm.observations import as_covariates

_REMEMBERED = 4096  # distinct rows whose encoding is kept
_NUMBERS = (float, int, np.integer)
_SINGLE_CELLS = (str, float, int, np.generic)
_ROWS = (list, tuple)


class StepEncoder:
    """Numbers in their column's plain range pass as they are, and the codes of the other columns are remembered."""

    def __init__(
        self, emissions: Emission, columns: tuple[Name, ...], covariates: tuple[Name, ...], skip_unknown: bool
    ) -> None:
        self._emissions = emissions
        self._names = (*columns, *covariates)
        self._skip_unknown = skip_unknown
        self._plain_ranges = dict.fromkeys(range(len(columns), len(self._names)), ANY_NUMBER)
        for part, positions in emissions.leaves(range(len(columns))):
            if part.plain_range is not None:
                self._plain_ranges |= dict.fromkeys(positions, part.plain_range)
        self._coded_positions = [position for position in range(len(self._names)) if position not in self._plain_ranges]
        self._remembered: dict[tuple[Hashable, ...], list[float]] = {}

    def encode(self, value: object, step: int) -> Sequence[float]:
        """A number for each column and covariate, with NaN for a blank. `step` is for a message."""
        row = self._cells(value)
        if not self._are_plain(row):
            return self._encode_fully(row, step)
        if self._coded_positions:
            key = tuple([row[position] for position in self._coded_positions])
            try:
                codes = self._remembered.get(key)
            except TypeError:  # A cell that cannot be hashed is refused below.
                codes = None
            if codes is None:
                return self._encode_and_remember(row, key, step)
            for position, code in zip(self._coded_positions, codes, strict=True):
                row[position] = code
        return row

    def _cells(self, value: object) -> list[Any]:
        """The cells of a value, a row, or a dict by column."""
        if isinstance(value, _SINGLE_CELLS):
            row: list[Any] = [value]
        elif isinstance(value, _ROWS):
            row = list(value)
        elif names.is_missing(value):
            return [None] * len(self._names)
        elif hasattr(value, "keys"):
            by_name = cast("Mapping[Name, object]", value)
            return [by_name[self._key_for(name, by_name)] for name in self._names]
        elif isinstance(value, np.ndarray):
            row = list(value.tolist())
        else:
            row = list(cast("Iterable[Any]", value))
        if len(row) != len(self._names):
            raise InputError(f"a step has a value for each of {names.listed(self._names)}, and this one has {len(row)}")
        return row

    @staticmethod
    def _key_for(name: Name, row: Mapping[Name, object]) -> Name:
        return name if name in row else find_column(name, list(row.keys()))

    def _are_plain(self, row: list[Any]) -> bool:
        """Whether each cell that has a plain range is within it, or blank. Such a blank becomes NaN."""
        for position, (low, high) in self._plain_ranges.items():
            cell = row[position]
            if cell is None:
                row[position] = math.nan
            elif not isinstance(cell, _NUMBERS) or cell < low or cell > high:
                return False
        return True

    def _encode_and_remember(self, row: list[Any], key: tuple[Hashable, ...], step: int) -> list[float]:
        encoded = self._encode_fully(row, step)
        if len(self._remembered) < _REMEMBERED:
            self._remembered[key] = [encoded[position] for position in self._coded_positions]
        return encoded

    def _encode_fully(self, row: list[Any], step: int) -> list[float]:
        if not all(isinstance(cell, Hashable) for cell in row):
            raise InputError("a filter takes one step at a time")
        values = np.array([row], object)
        modelled = self._emissions.n_columns
        try:
            x = self._emissions.encode(values[:, :modelled], self._skip_unknown)
            covariates = as_covariates(values, modelled)
        except BadValue as error:
            raise InputError(f"step {step}, column {self._names[error.column or 0]!r}: {error.cause}") from None
        return [*x[0], *covariates[0]]
