"""Numbers that are jointly Gaussian: how their moments follow from the nodes' equations, and a finding's density."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple, Self

import numpy as np

from sepset.core.arrays import Floats
from sepset.core.names import Name
from sepset.models.bayesnet.regressions import Linear, Softmax
from sepset.views.document import Log, Table, matrix_table
from sepset.views.explain.parts import Blocks, formula, terms
from sepset.views.formula import Formula

MOMENT_RULES = (
    formula("y = b + Σ_i a_i x_i + noise,  m(y) = b + Σ_i a_i m(x_i)"),
    formula("C(y, y) = Σ_{ij} a_i C(x_i, x_j) a_j + sd^2,  C(z, y) = Σ_i a_i C(z, x_i)"),
)
NORMAL_DENSITY = formula("N(x; m, C) = exp(-(x - m)^2 / (2 C)) / (2 π C)^{1/2}")

_ROUNDING = 1e-12  # A mean or a covariance this small, beside the standard deviations, is printed as 0.


class Gaussian(NamedTuple):
    """Some numbers by name, with their means and their covariance matrix."""

    names: list[Name]
    means: Floats
    covariance: Floats

    @classmethod
    def rounded(cls, names: Sequence[Name], means: Floats, covariance: Floats) -> Self:
        """With 0 for what is only rounding error."""
        sds = np.sqrt(covariance.diagonal())
        means = np.where(np.abs(means) < _ROUNDING * sds, 0.0, means)
        return cls(list(names), means, np.where(np.abs(covariance) < _ROUNDING * np.outer(sds, sds), 0.0, covariance))

    def of(self, names: Sequence[Name]) -> "Gaussian":
        """The marginal of some of the numbers."""
        places = [self.names.index(name) for name in names]
        return Gaussian(list(names), self.means[places], self.covariance[np.ix_(places, places)])

    def table(self, title: str) -> Table:
        """A row for each number."""
        return matrix_table(title, self.names, ["mean", *self.names], np.c_[self.means, self.covariance])

    def gain(self, count: int) -> Floats:
        """The regression of the first `count` numbers, x, on the rest, e: C_xe C_ee^-1."""
        sds = np.sqrt(self.covariance.diagonal()[count:])
        scales = np.where(sds > 0, sds, 1.0)  # On correlations, the solution does not depend on the units.
        correlation = self.covariance[count:, count:] / scales / scales[:, None]
        return np.asarray((self.covariance[:count, count:] / scales) @ np.linalg.pinv(correlation) / scales)


def linear_terms(node: Linear | Softmax, states: Mapping[Name, int]) -> tuple[Floats, list[Floats]]:
    """A node's intercept with its shifts added, and its slopes, at some states of its discrete parents."""
    given = tuple(states[parent] for parent in node.given)
    intercepts = node.intercept if isinstance(node, Linear) else node.intercepts
    shifts = [shift[states[parent]] for parent, shift in node.shifts.items()]
    return sum(shifts, start=intercepts[given]), [slope[given] for slope in node.slopes.values()]


def node_moments(node: Linear, states: Mapping[Name, int], joint: Gaussian) -> Blocks:
    """A node's equation at its parents' means; and their covariances through its slopes, with its own noise."""
    if not node.slopes:
        return
    name = str(node.name)
    intercept, slopes = linear_terms(node, states)
    noise = node.variance[tuple(states[parent] for parent in node.given)]
    parents, means, covariance = joint.of([*node.slopes, node.name])
    notation, values = terms(list(zip(slopes, means[:-1], strict=True)))
    yield formula(f"m(#) = # + {notation} = #", name, intercept, *values, means[-1])
    pairs = np.ndindex(len(slopes), len(slopes))
    notation, values = terms([(slopes[i], covariance[i, j], slopes[j]) for i, j in pairs])
    yield formula(f"C(#, #) = {notation} + # = #", name, name, *values, noise, covariance[-1, -1])
    notation, values = terms(list(zip(slopes, covariance[0, :-1], strict=True)))
    yield formula(f"C(#, #) = {notation} = #", str(parents[0]), name, *values, covariance[0, -1])


def density(event: str, value: float, mean: float, variance: float) -> Formula:
    """The normal density of one finding, whose variance is not 0."""
    log_density = -((value - mean) ** 2 / variance + math.log(2 * math.pi * variance)) / 2
    return formula("p(#) = N(#; #, #) = #", event, value, mean, variance, Log(log_density))
