"""A field on the pixels of an image."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from sepset.core import checks, names
from sepset.core.arrays import Array, Floats, Ints
from sepset.core.errors import InputError
from sepset.core.names import Name
from sepset.engines.approximate.cuts import Pairwise
from sepset.engines.factors.graph import FactorGraph, make_tables, pairwise_scopes
from sepset.models.factored.variables import Variables, check_states
from sepset.models.mrf.factor import as_table, check_logs
from sepset.models.mrf.model import ArrayField


class _Same(Sequence[Sequence[Name]]):
    def __init__(self, states: Sequence[Name], count: int) -> None:
        self._states, self._count = states, count

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, index: Any) -> Any:
        range(self._count)[index]
        return self._states


class AlikeVariables(Variables):
    """Variables 0, 1, ... that share their states, laid out in an array of `shape`. An index into it names one too."""

    def __init__(self, shape: tuple[int, ...], states: Sequence[Name]) -> None:
        size = int(np.prod(shape))
        super().__init__(range(size), _Same(states, size))
        self.shape = shape

    @cached_property
    def cardinalities(self) -> Ints:
        return np.full(len(self), len(self.states[0]))

    def find(self, name: Any) -> int | None:
        name = (
            tuple(int(part) if part.strip().isdecimal() else -1 for part in name.split(":"))
            if isinstance(name, str)
            else name
        )
        index = name if isinstance(name, tuple) else (name,)
        shape = self.shape if len(index) > 1 else (len(self),)
        fits = len(index) == len(shape) and all(
            isinstance(i, int | np.integer) and 0 <= i < n for i, n in zip(index, shape, strict=True)
        )
        return int(np.ravel_multi_index(index, shape)) if fits else None

    def positions(self, given: Any) -> list[int]:
        return super().positions([given] if isinstance(given, tuple) and len(self.shape) > 1 else given)


class Grid(ArrayField):
    """See `MRF.grid`. Answers have `array`, in the shape of the image."""

    def __init__(self, log_unary: Any, log_pairwise: Any, states: Iterable[Name] | None = None) -> None:
        unary, pairwise = as_table(log_unary, "log_unary"), as_table(log_pairwise, "log_pairwise")
        if unary.ndim != 3 or not unary.size or pairwise.shape != unary.shape[2:] * 2:
            raise InputError(
                f"log_unary must be height x width x labels, and log_pairwise labels x labels, "
                f"not {unary.shape} and {pairwise.shape}"
            )
        self.log_unary, self.log_pairwise = (
            check_logs(unary, unary, "log_unary"),
            check_logs(pairwise, pairwise, "log_pairwise"),
        )
        if unary.min() == -np.inf and (dead := unary.max(axis=2) == -np.inf).any():
            raise InputError(
                f"log_unary is all zeros at pixel {np.argwhere(dead)[0].tolist()}, so no assignment has any weight"
            )
        if pairwise.max() == -np.inf:
            raise InputError("log_pairwise is all zeros, so no assignment has any weight")
        labels = check_states("the grid", names.check_names(states, unary.shape[2], "state"))
        super().__init__(AlikeVariables(unary.shape[:2], labels), None)

    def __repr__(self) -> str:
        return "<MRF: a grid of {} x {} with {} labels>".format(*self.log_unary.shape)

    def _ends(self) -> tuple[Array, Array]:
        pixels = np.arange(len(self.variables), dtype=np.uint32).reshape(self.log_unary.shape[:2])
        return np.append(pixels[:, :-1], pixels[:-1]), np.append(pixels[:, 1:], pixels[1:])

    def pairwise_field(self) -> Pairwise:
        count = len(self.log_pairwise)
        shared = np.zeros(1, np.int64), np.array([[count, 1]]), self.log_pairwise.reshape(-1).copy()
        return Pairwise._make([self.log_unary.reshape(-1, count).copy(), *self._ends(), *shared])

    @cached_property
    def factor_graph(self) -> FactorGraph:  # type: ignore[override]
        scopes = pairwise_scopes(
            len(self.variables), len(self.log_pairwise), np.column_stack(self._ends()), shared=True
        )
        logs = np.append(self.log_unary, self.log_pairwise if len(self.variables) > 1 else [])
        return FactorGraph(scopes, make_tables(scopes, logs))

    def edge_positions(self) -> list[tuple[int, int]]:
        return sorted(zip(*(each.tolist() for each in self._ends()), strict=True))


def ising(field: Any, coupling: float) -> Grid:
    spins: Floats = np.array([-1.0, 1.0])
    pairwise = checks.as_numbers(coupling, "coupling", [0]) * np.outer(spins, spins)
    return Grid(checks.as_numbers(field, "field", [2])[:, :, None] * spins, pairwise, (-1, 1))


def potts(log_unary: Any, strength: float) -> Grid:
    if (unary := as_table(log_unary, "log_unary")).ndim != 3:
        raise InputError(f"log_unary must be height x width x labels, but its shape is {unary.shape}")
    return Grid(unary, checks.as_numbers(strength, "strength", [0]) * (np.eye(unary.shape[-1]) - 1))
