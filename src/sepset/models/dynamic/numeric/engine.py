"""The engine for a network that has numbers.

Given the data, the joint distribution falls into two independent parts. The Kalman filter takes the `Linear` nodes
whose discrete parents are known. The discrete engine takes the tables, and the other nodes as `scoring.py` says.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from sepset.core.arrays import Floats, Ints
from sepset.core.errors import TooLarge
from sepset.engines.kalman.drawing import Plan
from sepset.engines.kalman.system import Belief
from sepset.engines.mixed.network import LinearNode
from sepset.models.dynamic.discrete import DiscreteEngine
from sepset.models.dynamic.engine import (
    Assignment,
    Cases,
    Distribution,
    Estimates,
    Expectations,
    Mixture,
    Moments,
    Observations,
    Statistics,
)
from sepset.models.dynamic.numeric import sampling
from sepset.models.dynamic.numeric.gaussian import GaussianPart
from sepset.models.dynamic.numeric.panel import History, Panel
from sepset.models.dynamic.numeric.paths import Paths
from sepset.models.dynamic.numeric.scoring import NoClosedForm, Score, scores_of
from sepset.models.dynamic.numeric.state_space import StateSpace
from sepset.models.dynamic.numeric.statistics import statistics_of
from sepset.models.dynamic.slices import Role, Slices


class NumericBelief(NamedTuple):
    """Where a sequence stands."""

    history: History | None = None
    gaussian: Belief | None = None
    discrete: object = None


class NumericEngine:
    """The `Engine` for a network with a `Linear` or a `Softmax` node."""

    def __init__(self, slices: Slices) -> None:
        self._slices = slices
        self._space = StateSpace(slices)
        self._discrete = DiscreteEngine(slices) if len(slices.numeric) < len(slices.variables) else None

    def log_likelihoods(self, data: Observations) -> Floats:
        gaussian = self._gaussian(data)
        if self._discrete is None:
            return gaussian.log_likelihoods()
        factors = [score.factor() for score in scores_of(gaussian)]
        return gaussian.log_likelihoods() + self._discrete.log_likelihoods(data, factors)

    def filter(self, data: Observations, wanted: Sequence[int], start: object = None) -> Estimates:
        return self._estimates(data, wanted, start, is_filter=True)

    def smooth(self, data: Observations, wanted: Sequence[int], start: object = None) -> Estimates:
        return self._estimates(data, wanted, start, is_filter=False)

    def _estimates(self, data: Observations, wanted: Sequence[int], start: object, is_filter: bool) -> Estimates:
        reached = _reached(start)
        gaussian = self._gaussian(data, reached)
        scores = [] if self._discrete is None else scores_of(gaussian, may_end_anywhere=is_filter)
        states = self._slices.variables.states
        numbers = [variable for variable in wanted if not states[variable]]
        found = gaussian.filter(numbers) if is_filter else gaussian.smooth(numbers)
        distributions: dict[int, Distribution] = dict(found.distributions)
        log_likelihoods = found.log_likelihoods
        discrete_belief = None
        if self._discrete is not None:
            run = self._discrete.filter_with if is_filter else self._discrete.smooth_with
            factors = [score.factor() for score in scores]
            estimates, posteriors = run(data, factors, [v for v in wanted if states[v]], reached.discrete)
            distributions |= estimates.distributions
            log_likelihoods = log_likelihoods + estimates.log_likelihoods
            discrete_belief = estimates.belief
            for score, posterior in zip(scores, posteriors, strict=True):
                distribution = distributions.get(score.family.variable)
                if isinstance(distribution, Moments) and score.is_blank[:, -1].any():
                    distributions[score.family.variable] = _with_mixtures(
                        distribution, score, posterior, gaussian, is_filter
                    )
        belief = NumericBelief(gaussian.panel.as_history(), found.belief, discrete_belief) if is_filter else None
        return Estimates({variable: distributions[variable] for variable in wanted}, log_likelihoods, belief)

    def forecast(self, data: Observations, wanted: Sequence[int], start: object = None) -> Estimates:
        try:
            return self.filter(data, wanted, start)
        except (NoClosedForm, TooLarge) as error:
            if self._discrete is None:
                raise
            is_too_wide = isinstance(error, TooLarge)
        reached = _reached(start)
        paths = Paths(self._space, Panel(self._slices, data, reached.history))
        if reached.gaussian is not None:
            paths.start_from(reached.gaussian, self._discrete.draw_past(reached.discrete, paths.count, paths.rng))
        estimates = paths.run(wanted)
        if is_too_wide or paths.informs_tables:
            return estimates
        tabular = [variable for variable in wanted if variable not in self._slices.numeric]
        return estimates._replace(
            distributions=estimates.distributions | self._discrete.filter(data, tabular, reached.discrete).distributions
        )

    def decode(self, data: Observations) -> Assignment:
        """A blank number that nothing depends on has no say in the likeliest states. It takes its mean given them."""
        gaussian = self._gaussian(data)
        scores = [] if self._discrete is None else scores_of(gaussian)
        numbers, log_scores = gaussian.decode()
        if self._discrete is None:
            return Assignment(data._replace(numbers=numbers), log_scores)

        states, discrete_scores = self._discrete.decode(data, [score.factor() for score in scores])
        filled = Panel(self._slices, states._replace(numbers=numbers))
        for score in scores:
            if isinstance(score.node, LinearNode):
                rows = score.rows[score.is_blank[:, -1]]
                column = numbers[:, self._space.column_of(score.family)]
                column[rows] = score.node.predictors(filled.cases(score.family.parents, rows))
                if score.family.role is Role.LAST:
                    column[:] = column[filled.last_steps]
        return Assignment(filled.data, log_scores + discrete_scores)

    def expectations(self, data: Observations) -> Expectations:
        gaussian = self._gaussian(data)
        scores = [] if self._discrete is None else scores_of(gaussian)
        log_likelihoods, of_linear = gaussian.expectations()
        families = self._slices.families
        if self._discrete is None:
            return Expectations(log_likelihoods, [of_linear[family] for family in families])

        of_tables, posteriors = self._discrete.expectations_with(data, [score.factor() for score in scores])
        statistics = dict(zip(families, of_tables.statistics, strict=True)) | of_linear
        for score, posterior in zip(scores, posteriors, strict=True):
            weights = posterior.reshape(len(data.codes), -1)[score.rows[score.scored]]
            if isinstance(score.node, LinearNode):
                statistics[score.family] = _with_scored(of_linear[score.family], score, score.node, weights)
            else:
                cases = np.concatenate([cases.copy() for cases in score.completions(score.scored)])
                weights = weights.T.ravel()
                statistics[score.family] = Cases(cases[weights > 0], weights[weights > 0])
        return Expectations(log_likelihoods + of_tables.log_likelihoods, list(statistics.values()))

    def sample(self, lengths: Ints, rng: np.random.Generator) -> Observations:
        return sampling.sample(self._slices, self._plan, lengths, rng)

    @cached_property
    def _plan(self) -> Plan:
        return sampling.plan_of(self._slices)

    def _gaussian(self, data: Observations, reached: NumericBelief | None = None) -> GaussianPart:
        history, belief, _ = reached or NumericBelief()
        return GaussianPart(self._space, Panel(self._slices, data, history), belief)


def _reached(start: object) -> NumericBelief:
    return start if isinstance(start, NumericBelief) else NumericBelief()


def _with_scored(decided: Statistics, score: Score, node: LinearNode, weights: Floats) -> Statistics:
    """Add the statistics of the scored steps, which have these (steps, cells) weights."""
    origin: Floats | None = decided.origin
    if not decided.sums.any():
        numbers = score.cases[score.scored][:, node.numeric_parents]
        origin = numbers.mean(axis=0) if len(numbers) else decided.origin
    total = decided
    for cases, own in zip(score.completions(score.scored), weights.T, strict=True):
        part = statistics_of(node, cases, cases[:, -1], own, origin)
        total = Statistics(part.origin, total.sums + part.sums)
    return total


def _with_mixtures(
    distribution: Moments, score: Score, posterior: Floats, gaussian: GaussianPart, is_filter: bool
) -> Moments:
    """A variable's distributions, with a component for each cell where both it and a discrete parent are blank."""
    assert isinstance(score.node, LinearNode)
    blanks = np.flatnonzero(score.is_blank[:, -1])
    rows = score.rows[blanks]
    weights = posterior.reshape(len(posterior), -1)[rows]
    means = np.empty(weights.shape)
    variances = np.empty(weights.shape)
    has_blank_numbers = score.is_blank[blanks][:, score.node.numeric_parents].any()
    for cell, cases in enumerate(score.completions(blanks)):
        if has_blank_numbers:
            supposed = gaussian.supposing(score.family, rows, cases)
            variable = score.family.variable
            component = (supposed.filter if is_filter else supposed.smooth)([variable]).distributions[variable]
            means[:, cell] = component.means[rows]
            variances[:, cell] = component.variances[rows]
        else:
            means[:, cell] = score.node.predictors(cases)
            variances[:, cell] = score.node.variances[score.node.configurations(cases)]

    before = distribution.as_mixture()
    width = max(before.weights.shape[1], weights.shape[1])
    mixture = Mixture(*(np.pad(part, [(0, 0), (0, width - part.shape[1])]) for part in before))
    for whole, part in zip(mixture, (weights, means, variances), strict=True):
        whole[rows] = np.pad(part, [(0, 0), (0, width - part.shape[1])])
    if score.family.role is Role.LAST and not is_filter:
        mixture = Mixture(*(part[gaussian.panel.last_steps] for part in mixture))
    return mixture.moments()
