"""The first steps of a dynamic network's filter with their numbers put in, read off the network that they unroll to.

Discrete variables are predicted by a sum over their parents, and updated by Bayes' rule. Numeric ones go through the
Kalman filter. See Russell, S. and Norvig, P. (2020). Artificial Intelligence: A Modern Approach, 4th edition, sections
14.2.1 and 14.4. Pearson.
"""

import math
from collections.abc import Sequence

import numpy as np

from sepset.core.arrays import Array, Bools, log_of
from sepset.core.names import Name
from sepset.models.bayesnet.model import BayesNet
from sepset.models.bayesnet.regressions import Linear
from sepset.models.dynamic.engine import Observations
from sepset.models.dynamic.model import DynamicNet
from sepset.models.dynamic.unrolling import name_at
from sepset.models.factored.mixed_results import MixedJoint
from sepset.views.document import Heading, matrix_table, rows_table
from sepset.views.explain import arithmetic, exact, gaussian
from sepset.views.explain.gaussian import Gaussian
from sepset.views.explain.messages import joint_with_evidence
from sepset.views.explain.parts import CELLS, Blocks, formula, logs, terms

_MOST_WORKED_VARIABLES = 3  # at each step


class UnrolledSteps:
    """Some first steps as one network, with what was seen at each."""

    def __init__(self, model: DynamicNet, seen: Observations, fractions: bool) -> None:
        self._model = model
        self._fractions = fractions
        self.net = model.unroll(len(seen.codes))
        if not self.net.is_mixed:
            self.net = self.net.with_small_tables("the working", "ask `filter`")
        self._findings = [self._findings_at(seen, step) for step in range(len(seen.codes))]

    def _findings_at(self, seen: Observations, step: int) -> dict[Name, object]:
        """A last variable is left out, as it follows from the end of the whole sequence."""
        slices = self._model.slices
        findings: dict[Name, object] = {}
        for variable in range(slices.in_slice.stop):
            if seen.codes[step, variable] >= 0:
                findings[self.name(variable, step)] = slices.variables.states[variable][seen.codes[step, variable]]
        for variable, value in zip(slices.numeric, seen.numbers[step].tolist(), strict=True):
            if variable < slices.in_slice.stop and not math.isnan(value):
                findings[self.name(variable, step)] = value
        return findings

    def name(self, variable: int, step: int) -> Name:
        """What the network calls a variable at a step."""
        return name_at(self._model.slices, variable, step)

    def before(self, step: int) -> dict[Name, object]:
        """What was seen before a step. A shared variable's value is known from the start."""
        in_slice = {self.name(variable, 0) for variable in self._model.slices.in_slice}
        findings = {name: value for name, value in self._findings[0].items() if name not in in_slice}
        for earlier in self._findings[:step]:
            findings |= earlier
        return findings

    def _new_at(self, step: int) -> dict[Name, object]:
        past = self.before(step)
        return {name: value for name, value in self._findings[step].items() if name not in past}

    def joint(self, names: Sequence[Name], step: int) -> Array:
        """P(these discrete variables, what was seen before a step), as logarithms or fractions."""
        evidence = self.net.resolve_evidence(self.before(step), None, None)
        return joint_with_evidence(self.net, evidence, self.net.variables.positions(list(names)), self._fractions)

    def posterior(self, names: Sequence[Name], step: int) -> Array:
        """The same, given what was seen."""
        joint = self.joint(names, step)
        return np.asarray(arithmetic.over(joint, arithmetic.total(joint.reshape(-1))))

    def worked_step(self, step: int, variables: Sequence[int]) -> Blocks:
        """One step's prediction and update, for those of some variables that were not seen at it."""
        past = self.before(step)
        new = self._new_at(step)
        hidden = [self.name(variable, step) for variable in variables if self.name(variable, step) not in new]
        if not hidden:
            return
        described = self.net.resolve_evidence(new, None, None).describe(self.net.variables)
        yield Heading(f"Step {step}, with e: {described}" if new else f"Step {step}, at which nothing is seen")
        if self.net.is_mixed:
            if not step:
                yield from (*gaussian.MOMENT_RULES, gaussian.NORMAL_DENSITY)
            yield from _kalman_step(self.net, hidden, past, new)
            return
        for name in hidden[:_MOST_WORKED_VARIABLES]:
            yield from self._predict(name, step)
            if new:
                yield from self._update(name, step, "predicted", "filtered")

    def smoothed_start(self, variables: Sequence[int]) -> Blocks:
        """How what is seen at step 1 revises the first of some variables that was not seen at step 0."""
        past = self.before(1)
        new = self._new_at(1)
        hidden = [variable for variable in variables if self.name(variable, 0) not in past]
        if not hidden or not new:
            return
        name = self.name(hidden[0], 0)
        yield Heading("Smoothing step 0, with the e of step 1")
        yield "The filtered belief about step 0 is updated in the same way. Each later step revises it again."
        if self.net.is_mixed:
            before = _moments(self.net, [name, *new], past)
            yield before.table("Means m, and covariances C, before e is seen")
            yield from _kalman_update(before, new, _moments(self.net, [name], past | new))
            return
        following = self.name(hidden[0], 1)
        if following != name and following not in new:
            yield from self._backward_message(name, following)
        yield from self._update(name, 1, "filtered", "smoothed")

    def _backward_message(self, name: Name, following: Name) -> Blocks:
        """The chance of what step 1 saw, given a state at step 0, as a sum over the same variable's next state."""
        before = self.joint([name, following], 1)
        after = self.joint([name, following], 2)
        state = int(np.argmax(self._is_possible(arithmetic.total(before, axis=1))))
        total = arithmetic.total(before[state])
        products = [
            logs(arithmetic.over(both, total), arithmetic.over(with_e, both))
            for both, with_e in zip(before[state], after[state], strict=True)
            if self._is_possible(both)
        ]
        notation, values = terms(products)
        given = f"{name}={self.net.variables[name][state]}"
        result = logs(arithmetic.over(arithmetic.total(after[state]), total))
        yield formula("P(e | state, past) = Σ_{#} P(# | state, past) P(e | #, state, past)", *[str(following)] * 3)
        yield formula(f"P(e | #, past) = {notation} = #", given, *values, *result)

    def _is_possible(self, probabilities: Array) -> Bools:
        return np.asarray(probabilities != (0 if self._fractions else -np.inf))

    def _predict(self, name: Name, step: int) -> Blocks:
        cpt = self.net.cpts[name]
        if not cpt.parents or math.prod(cpt.shape[:-1]) > CELLS:
            return
        first_column = cpt.table[..., 0].reshape(-1)
        given_parents = exact.rationals(first_column, cpt.term) if self._fractions else log_of(first_column)
        of_parents = self.posterior(cpt.parents, step).reshape(-1)
        notation, values = terms([logs(*pair) for pair in zip(given_parents, of_parents, strict=True)])
        predicted = logs(self.posterior([name], step)[0])
        parents = ", ".join(map(str, cpt.parents))
        first_state = f"{name}={cpt.states[0]}"
        yield formula(
            f"P(# | past) = Σ_{{#}} P(# | #) P(# | past) = {notation} = #",
            first_state,
            parents,
            first_state,
            parents,
            parents,
            *values,
            *predicted,
        )

    def _update(self, name: Name, step: int, stage: str, next_stage: str) -> Blocks:
        """Bayes' rule, from one stage of the belief about a variable to the next, with what a step saw."""
        states = list(map(str, self.net.variables[name]))
        before = self.joint([name], step)
        after = self.joint([name], step + 1)
        predicted = arithmetic.over(before, arithmetic.total(before))
        products = arithmetic.over(after, arithmetic.total(before))
        divisor = arithmetic.total(products)
        likelihoods = [
            logs(arithmetic.over(product, prior))[0] if self._is_possible(prior) else None
            for product, prior in zip(products, predicted, strict=True)
        ]
        filtered = arithmetic.over(products, divisor)
        header = [name, stage, "P(e | state, past)", "product", next_stage]
        yield rows_table("", header, [states, logs(*predicted), likelihoods, logs(*products), logs(*filtered)])
        notation, values = terms([logs(product) for product in products])
        yield formula(f"P(e | past) = {notation} = #", *values, *logs(divisor))
        yield formula("P(# | e, past) = # / # = #", f"{name}={states[0]}", *logs(products[0], divisor, filtered[0]))


def _moments(net: BayesNet, names: Sequence[Name], findings: dict[Name, object]) -> Gaussian:
    joint = net.joint(names, findings)
    assert isinstance(joint, MixedJoint)
    return Gaussian.rounded(names, joint.mean, joint.covariance)


def _kalman_step(net: BayesNet, hidden: list[Name], past: dict[Name, object], new: dict[Name, object]) -> Blocks:
    """The predicted moments of the hidden numbers x and the readings e, the gain, and the filtered moments."""
    for name in [*hidden, *new][:_MOST_WORKED_VARIABLES]:
        node = net.nodes[name]
        assert isinstance(node, Linear)
        yield from gaussian.node_moments(node, {}, _moments(net, [*node.slopes, name], past))
    predicted = _moments(net, [*hidden, *new], past)
    yield predicted.table("Predicted means m, and covariances C")
    if not new:
        return
    filtered = _moments(net, hidden, past | new)
    yield from _kalman_update(predicted, new, filtered)
    if len(hidden) > 1:
        yield filtered.table("Filtered means, and covariances")
    if len(new) == 1 and predicted.covariance[-1, -1]:
        (reading,) = np.array(list(new.values()), float)
        yield gaussian.density("e | past", reading, predicted.means[-1], predicted.covariance[-1, -1])


def _kalman_update(before: Gaussian, new: dict[Name, object], after: Gaussian) -> Blocks:
    """From the hidden numbers and the `new` readings together, to the hidden ones given the readings."""
    count = len(after.names)
    _, means, covariance = before
    gain = before.gain(count)
    readings = np.array(list(new.values()), float)
    first = str(after.names[0])

    yield formula("K = C_{xe} C_{ee}^{-1},  mean = m_x + K (e - m_e),  covariance = C_{xx} - K C_{ex}")
    if len(new) == 1 and covariance[count, count]:
        yield formula("K(#) = # / # = #", first, covariance[0, count], covariance[count, count], gain[0, 0])
    if gain.size > 1:
        yield matrix_table("K, the Kalman gain", after.names, list(new), gain)
    notation, values = terms(list(zip(gain[0], readings, means[count:], strict=True)))
    notation = notation.replace("# × # × #", "# × (# - #)")
    yield formula(f"mean(#) = # + {notation} = #", first, means[0], *values, after.means[0])
    notation, values = terms(list(zip(gain[0], covariance[0, count:], strict=True)))
    yield formula(f"variance(#) = # - ({notation}) = #", first, covariance[0, 0], *values, after.covariance[0, 0])
