"""A network of tables, linear Gaussians and softmax regressions, with variables and states by number.

A *case* is a row of V doubles: a numeric variable's value, a discrete one's state, or NaN where it is not known.
A node has one set of parameters for each of the C *configurations* of its `given` parents, which are counted with the
last parent changing fastest. Each parent in `shifted_by` adds a term of its own, and makes no configurations.

Lauritzen, S. L. and Wermuth, N. (1989). Graphical models for associations between variables, some of which are
qualitative and some quantitative. The Annals of Statistics, 17(1), 31-57.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np

from sepset.core.arrays import Bools, Floats, Ints, log_of
from sepset.engines.mixed.normal import log_normal_density


@dataclass(frozen=True, eq=False)
class _Configured:
    given: tuple[int, ...]  # G discrete parents
    sizes: tuple[int, ...]  # their numbers of states, whose product is C

    def configurations(self, cases: Floats) -> Ints:
        """The configuration of each of (rows, V) cases, in which the `given` parents must be known."""
        numbers = np.zeros(len(cases), np.int64)
        for parent, size in zip(self.given, self.sizes, strict=True):
            numbers = numbers * size + cases[:, parent].astype(np.int64)
        return numbers


@dataclass(frozen=True, eq=False)
class TableNode(_Configured):
    """A discrete variable of K states with discrete parents."""

    table: Floats  # (C, K)

    numeric_parents = ()
    shifted_by = ()

    def log_probabilities(self, cases: Floats) -> Floats:
        """log P(state | parents) for cases in which the parents are known: (rows, K)."""
        return log_of(self.table[self.configurations(cases)])


@dataclass(frozen=True, eq=False)
class _Regression(_Configured):
    numeric_parents: tuple[int, ...]  # P
    shifted_by: tuple[int, ...]  # S discrete parents
    intercepts: Floats  # (C,); for a softmax, (C, K)
    slopes: Floats  # (C, P); for a softmax, (C, P, K)
    shifts: tuple[Floats, ...]  # for each of S, (its states,); for a softmax, (its states, K)

    def predictors(self, cases: Floats) -> Floats:
        """Intercept + slopes . numeric parents + shifts, for cases with known parents: (rows,) or (rows, K)."""
        numbers = cases[:, self.numeric_parents]
        if self.given:
            configurations = self.configurations(cases)
            total = self.intercepts[configurations] + np.einsum("rp,rp...->r...", numbers, self.slopes[configurations])
        else:
            total = self.intercepts[0] + numbers @ self.slopes[0]
        for parent, shift in zip(self.shifted_by, self.shifts, strict=True):
            total += shift[cases[:, parent].astype(np.int64)]
        return np.asarray(total)


@dataclass(frozen=True, eq=False)
class LinearNode(_Regression):
    """A Gaussian variable whose mean is its `predictors`."""

    variances: Floats  # (C,), each 0 or more

    def log_densities(self, values: Floats, cases: Floats) -> Floats:
        """log p(value | parents) for (rows,) values, in cases with known parents."""
        variances = self.variances[self.configurations(cases)] if self.given else self.variances
        return log_normal_density(values, self.predictors(cases), variances)


@dataclass(frozen=True, eq=False)
class SoftmaxNode(_Regression):
    """A discrete variable of K states, whose probabilities are in proportion to the exponentials of `predictors`."""

    def log_probabilities(self, cases: Floats) -> Floats:
        """log P(state | parents) for cases in which the parents are known: (rows, K)."""
        logits = np.ascontiguousarray(self.predictors(cases).T)  # NumPy is slow to reduce along a short last axis.
        logits -= logits.max(axis=0)
        return np.ascontiguousarray((logits - np.log(np.exp(logits).sum(axis=0))).T)


NodeArrays: TypeAlias = TableNode | LinearNode | SoftmaxNode


@dataclass(frozen=True, eq=False)
class MixedNetwork:
    """The node of each of V variables."""

    nodes: Sequence[NodeArrays]
    cardinalities: Ints  # (V,): the number of states, which is 0 for a numeric variable
    parents: Sequence[Sequence[int]]  # of every sort
    order: Sequence[int]  # parents first
    sweep: Ints | None = None  # an order of elimination along the chains of its noisy nodes, if it has any
    helper_count: int = 0  # The last so many variables are the links of those chains, and are always summed out.

    @property
    def own_count(self) -> int:
        """The number of variables that are no helpers."""
        return len(self.nodes) - self.helper_count

    @cached_property
    def is_numeric(self) -> Bools:
        """Which variables are numbers: (V,)."""
        return np.asarray(self.cardinalities == 0)

    @cached_property
    def is_gaussian(self) -> bool:
        """Whether every variable is a number, so that they are jointly Gaussian."""
        return bool(self.is_numeric.all())
