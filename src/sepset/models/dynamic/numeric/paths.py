"""A forecast by simulated paths, for when a number depends on discrete variables of the future, or a state on numbers.

Paths start from the exact distribution at the last step of the past. What is given of the future weighs them. At each
step a number is a mixture, over the paths, of its distribution given its parents, which has less noise than its draws.
"""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from sepset.core import checks
from sepset.core.arrays import Floats, Ints
from sepset.core.errors import BadValue
from sepset.engines.kalman.system import Belief
from sepset.engines.mixed.network import LinearNode, NodeArrays
from sepset.models.bayesnet.regressions import Softmax
from sepset.models.dynamic.engine import Distribution, Estimates, Mixture
from sepset.models.dynamic.numeric.panel import Panel
from sepset.models.dynamic.numeric.state_space import StateSpace
from sepset.models.dynamic.slices import Family, Parent, Role

_MOST_PATHS = 20_000
_FEWEST_PATHS = 2_000
_CELLS = 400_000  # steps x paths. An interval costs some hundred passes over them.
_FEWEST_EFFECTIVE = 100  # paths, below which the weights leave too little to go on


class Paths:
    """Simulated futures. The same question draws the same paths."""

    def __init__(self, space: StateSpace, ahead: Panel) -> None:
        self._space = space
        self._slices = slices = space.slices
        self._ahead = ahead
        self._given = np.column_stack([ahead.column(variable) for variable in range(len(slices.variables))])
        self._nodes = {family: family.arrays() for family in slices.families}
        self.count = min(max(_CELLS // len(ahead), _FEWEST_PATHS), _MOST_PATHS)
        self.rng = np.random.default_rng(0)
        self._values: dict[Parent, Floats] = {}
        self._log_weights = np.zeros(self.count)

    @property
    def informs_tables(self) -> bool:
        """Whether any number can bear on the discrete variables: by a softmax, or by being given below one."""
        families = self._slices.families
        if any(isinstance(family.node, Softmax) for family in families):
            return True
        children: list[list[int]] = [[] for _ in self._slices.variables]
        for family in families:
            for parent in family.parents:
                children[parent.variable].append(family.variable)
        reached = [variable for variable, states in enumerate(self._slices.variables.states) if states]
        numbers: set[int] = set()
        for variable in reached:  # The list grows as it is read.
            new = set(children[variable]).intersection(self._slices.numeric) - numbers
            numbers |= new
            reached += new
        return not np.isnan(self._given[:, sorted(numbers)]).all()

    def start_from(self, belief: Belief, states: Mapping[Parent, Ints]) -> None:
        """Draw the past from the two independent parts of what is known of it."""
        rank = belief.rank[0]
        numbers = belief.mean + self.rng.standard_normal((self.count, rank)) @ belief.factor[:rank]
        for (variable, lag), column in zip(self._space.carried, numbers.T, strict=True):
            self._values[Parent(variable, lag + 1)] = column
        self.start_from_states(states)

    def start_from_states(self, states: Mapping[Parent, Ints]) -> None:
        """Give each path its past states."""
        self._values |= {parent: codes.astype(float) for parent, codes in states.items()}

    def run(self, wanted: Sequence[int]) -> Estimates:
        """The distribution of each wanted variable at each step, given the rows up to it."""
        steps = len(self._ahead)
        states = self._slices.variables.states
        numbers = [variable for variable in wanted if not states[variable]]
        size = 8 * steps * self.count * (1 + 2 * len(numbers))
        checks.check_memory(size, f"{self.count:,} simulated paths of {steps:,} steps", checks.MAX_RESULT)
        weights = np.empty((steps, self.count))
        mixtures = {
            variable: Mixture(weights, np.empty(weights.shape), np.empty(weights.shape)) for variable in numbers
        }
        shares = {variable: np.empty((steps, len(states[variable]))) for variable in wanted if states[variable]}

        fewest = float(self.count)
        for t in range(steps):
            components = self._step(t)
            weights[t] = self._weights(t)
            fewest = min(fewest, 1 / (weights[t] @ weights[t]))
            for variable, mixture in mixtures.items():
                drawn = self._values[Parent(variable, 0)], 0.0
                mixture.means[t], mixture.variances[t] = components.get(variable, drawn)
            for variable, distribution in shares.items():
                totals = np.bincount(
                    self._values[Parent(variable, 0)].astype(np.int64), weights[t], distribution.shape[1]
                )
                distribution[t] = totals / totals.sum()  # Thousands of weights add up to 1 only roughly.
            reach = self._slices.order
            self._values = {Parent(v, lag + 1): values for (v, lag), values in self._values.items() if lag < reach}

        distributions: dict[int, Distribution] = {
            v: mixtures[v].moments() if v in mixtures else shares[v] for v in wanted
        }
        return Estimates(distributions, np.full(1, np.nan), error=1 / math.sqrt(fewest))

    def _step(self, t: int) -> dict[int, tuple[Floats, Floats]]:
        """Draw a step. Returns the conditional means and variances of the numbers that nothing given follows."""
        age = min(int(self._ahead.ages[t]), self._slices.order)
        families = self._slices.families_at(age)
        components: dict[int, tuple[Floats, Floats]] = {}
        for variable in self._slices.dag_at(age).order:
            family = families[variable]
            given = self._given[t, variable]
            if family.role is Role.SHARED and age:
                values = self._values[Parent(variable, 1)]
                if not math.isnan(given):
                    self._log_weights[~np.isclose(values, given, rtol=1e-9, atol=0.0)] = -np.inf
            elif math.isnan(given):
                values = self._draw(family, components)
            else:
                values = np.full(self.count, given)
                self._log_weights += _log_scores(self._nodes[family], values, self._cases(family))
                if family.parents:
                    components.clear()
            self._values[Parent(variable, 0)] = values
        return components

    def _cases(self, family: Family) -> Floats:
        columns = [self._values[parent] for parent in family.parents]
        return np.array(columns).reshape(len(columns), self.count).T

    def _draw(self, family: Family, components: dict[int, tuple[Floats, Floats]]) -> Floats:
        node = self._nodes[family]
        cases = self._cases(family)
        if isinstance(node, LinearNode):
            means = node.predictors(cases)
            variances = node.variances[node.configurations(cases)]
            components[family.variable] = means, variances
            return np.asarray(means + np.sqrt(variances) * self.rng.standard_normal(self.count))
        totals = np.exp(node.log_probabilities(cases)).cumsum(axis=1)
        quantiles = self.rng.random((self.count, 1)) * totals[:, -1:]
        return np.asarray((totals[:, :-1] <= quantiles).sum(axis=1), float)

    def _weights(self, t: int) -> Floats:
        largest = self._log_weights.max()
        if largest > -np.inf:
            weights = np.exp(self._log_weights - largest)
            weights /= weights.sum()
            if weights @ weights * _FEWEST_EFFECTIVE <= 1:
                return np.asarray(weights)
        raise BadValue(t, "this forecast must be simulated, and too few paths agree with what is given; give less")


def _log_scores(node: NodeArrays, values: Floats, cases: Floats) -> Floats:
    if isinstance(node, LinearNode):
        return node.log_densities(values, cases)
    return node.log_probabilities(cases)[:, int(values[0])]
