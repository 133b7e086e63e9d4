"""The mutual information of some targets with each of many candidates, in nats.

It is symmetric, so it is enough to know what each state of the target does to the candidates, and one propagation gives
that for all of them at once. A numeric target stands in at a few values, which for Gaussians is a single one.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import compress, product
from typing import TypeVar

import numpy as np

from sepset.core import names
from sepset.core.arrays import Floats, offsets_of
from sepset.core.checks import check_memory
from sepset.core.errors import InputError, TooLarge
from sepset.engines.information import densities, tables
from sepset.engines.mixed.answers import Mixture
from sepset.models.factored.information.asking import Asker
from sepset.models.factored.mixed_results import MixedMarginals
from sepset.models.factored.results import Answer, Marginals

_BYTES_PER_CELL = 80  # of the targets' states by the candidates' states, with the steps of the sum
_FEW_STATES = 40  # of all the variables together, in a model whose queries are all overhead
_SMALL_JOINT_COST = 3
_AnswerT = TypeVar("_AnswerT", bound=Answer)


@dataclass
class Measurements:
    """What has been found so far. A candidate that is independent of the targets has no entry."""

    nats: dict[int, float] = field(default_factory=dict)
    approximate: set[int] = field(default_factory=set)  # the candidates whose figure is not exact
    prior: Floats | None = None  # (K,): the posterior of discrete targets before any more is observed
    # For discrete targets and a discrete candidate, P(targets, candidate): (K, its states).
    joints: dict[int, Floats] = field(default_factory=dict)
    is_sampled: bool = False
    converged: bool = True

    def noting(self, answer: _AnswerT, candidates: Sequence[int]) -> _AnswerT:
        """Note how far to trust an answer that these candidates' figures rest on, and return it."""
        if not answer.exact:
            self.is_sampled = True
            self.approximate.update(candidates)
        self.converged = self.converged and answer.converged
        return answer


def measure(asker: Asker, targets: Sequence[int], candidates: Sequence[int]) -> Measurements:
    """The information of each candidate about the targets together, which are all discrete or all numeric."""
    found = Measurements()
    states = asker.model.variables.states
    discrete = [candidate for candidate in candidates if states[candidate]]
    numeric = [candidate for candidate in candidates if not states[candidate]]
    if all(states[target] for target in targets):
        _about_states(asker, targets, discrete, numeric, found)
    elif len(targets) == 1:
        for candidate in discrete:
            _of_states_about_number(asker, targets[0], candidate, found)
        if numeric:
            _of_numbers_about_number(asker, targets[0], numeric, found)
    else:
        _about_gaussians(asker, targets, candidates, found)
    return found


def _about_states(
    asker: Asker, targets: Sequence[int], discrete: Sequence[int], numeric: Sequence[int], found: Measurements
) -> None:
    if len(targets) == 1:
        answer = found.noting(asker.marginals(targets, {}), [*discrete, *numeric])
        prior = answer.vector(asker.model.variables.names[targets[0]])
    else:
        prior = found.noting(asker.joint(targets, {}), [*discrete, *numeric]).probabilities
    found.prior = prior.reshape(-1)
    (possible,) = found.prior.nonzero()
    if len(possible) == 1 or not (discrete or numeric):
        return

    sizes = asker.model.variables.cardinalities[list(discrete)]
    what = f"a table of {prior.size:,} states of the targets by those of the candidates"
    check_memory(_BYTES_PER_CELL * prior.size * float(sizes.sum()), what, asker.max_memory, "Name fewer of either")
    first_state = offsets_of(sizes)
    weights = found.prior[possible]
    cells = compress(product(*map(range, prior.shape)), found.prior.tolist())
    suppositions = [dict(zip(targets, cell, strict=True)) for cell in cells]
    if asker.model.is_mixed:
        conditionals = _by_target_state(asker, suppositions, weights, discrete, numeric, found)
    elif len(discrete) * _cost_of_a_joint(asker) < len(possible):
        conditionals = _by_candidate(asker, targets, discrete)[possible]
    else:
        try:
            conditionals = _by_target_state(asker, suppositions, weights, discrete, numeric, found)
        except TooLarge:  # One candidate brings in only its own ancestors, whose tree may be far smaller.
            conditionals = _by_candidate(asker, targets, discrete)[possible]
    if not discrete:
        return

    nats = tables.mutual_informations(weights, conditionals, first_state[:-1])
    found.nats.update(zip(discrete, nats.tolist(), strict=True))
    joint = np.zeros((prior.size, conditionals.shape[1]))
    joint[possible] = weights[:, None] * conditionals
    bounds = first_state.tolist()
    for place, candidate in enumerate(discrete):
        found.joints[candidate] = joint[:, bounds[place] : bounds[place + 1]]


def _cost_of_a_joint(asker: Asker) -> int:
    """That of a joint of two variables, in passes that give all the marginals. A small model's are listed."""
    variables = asker.model.variables
    return _SMALL_JOINT_COST if variables.first_state[-1] <= _FEW_STATES else 1


def _by_target_state(
    asker: Asker,
    suppositions: Sequence[dict[int, int]],
    weights: Floats,
    discrete: Sequence[int],
    numeric: Sequence[int],
    found: Measurements,
) -> Floats:
    """P(discrete candidates' states | each of the suppositions). The numeric candidates are measured on the way."""
    variables = asker.model.variables
    is_asked = np.zeros(len(variables), bool)
    is_asked[list(discrete)] = True
    cells = is_asked.repeat(variables.cardinalities)
    asked = [*discrete, *numeric]
    # A number's own posterior tells whether it is an estimate.
    answers = [found.noting(asker.marginals(asked, supposed), discrete) for supposed in suppositions]
    for candidate in numeric:
        _integrate(found, candidate, weights, [_mixture(answer, candidate) for answer in answers], None)
    return np.array([answer.probabilities[cells] for answer in answers])


def _by_candidate(asker: Asker, targets: Sequence[int], candidates: Sequence[int]) -> Floats:
    """P(candidates' states | each state of the targets), by one propagation for each candidate."""
    parts = []
    for candidate in candidates:
        table = asker.joint([*targets, candidate], {}).probabilities
        rows = table.reshape(-1, table.shape[-1])
        totals = rows.sum(axis=1, keepdims=True)
        parts.append(rows / np.where(totals > 0, totals, 1.0))
    return np.concatenate(parts, axis=1)


def _of_states_about_number(asker: Asker, target: int, candidate: int, found: Measurements) -> None:
    """Here it is the candidate that has states to suppose."""
    shares = found.noting(asker.marginals([candidate], {}), [candidate]).vector(asker.model.variables.names[candidate])
    possible = np.flatnonzero(shares)
    answers = [found.noting(asker.marginals([target], {candidate: state}), [candidate]) for state in possible.tolist()]
    _integrate(found, candidate, shares[possible], [_mixture(answer, target) for answer in answers], None)
    found.nats[candidate] = min(found.nats[candidate], tables.entropy(shares))  # An integral may round to above it.


def _of_numbers_about_number(asker: Asker, target: int, candidates: Sequence[int], found: Measurements) -> None:
    before = found.noting(asker.marginals([target, *candidates], {}), ())
    prior = _mixture(before, target)
    if _posterior_variance(before, target) == 0:
        return
    others = list(candidates)
    if densities.is_gaussian(prior):
        others = _measure_gaussians(asker, before, [target], candidates, found)
    if not others:
        return
    values, weights = densities.representative_values(prior)
    answers = [found.noting(asker.marginals(others, {target: value}), others) for value in values.tolist()]
    found.approximate.update(others)
    for candidate in others:
        conditionals = [_mixture(answer, candidate) for answer in answers]
        _integrate(found, candidate, weights, conditionals, _mixture(before, candidate))


def _about_gaussians(asker: Asker, targets: Sequence[int], candidates: Sequence[int], found: Measurements) -> None:
    """Several targets, of which some are numbers. Only for Gaussians does one supposition stand for all."""
    states = asker.model.variables.states
    others = [variable for variable in (*targets, *candidates) if states[variable]]
    if not others:
        before = asker.marginals([*targets, *candidates], {})
        others = [target for target in targets if not densities.is_gaussian(_mixture(before, target))]
        others = others or _measure_gaussians(asker, before, targets, candidates, found)
    if others:
        raise InputError(
            "several targets must all have states, or else be jointly Gaussian with the candidates, which does not "
            f"hold for {names.listed(asker.model.names_at(others))}; ask about one target at a time"
        )


def _measure_gaussians(
    asker: Asker, before: Marginals, targets: Sequence[int], candidates: Sequence[int], found: Measurements
) -> list[int]:
    """Measure those candidates that are Gaussian with and without the targets, and return the others."""
    gaussians = [candidate for candidate in candidates if densities.is_gaussian(_mixture(before, candidate))]
    if not gaussians:
        return list(candidates)
    supposed = {target: before[asker.model.variables.names[target]].mean for target in targets}
    after = asker.marginals(gaussians, supposed)
    for candidate in gaussians:
        if densities.is_gaussian(_mixture(after, candidate)):
            variances = (_posterior_variance(answer, candidate) for answer in (before, after))
            found.nats[candidate] = densities.gaussian_information(*variances)
    return [candidate for candidate in candidates if candidate not in found.nats]


def _integrate(
    found: Measurements, candidate: int, weights: Floats, conditionals: Sequence[Mixture], marginal: Mixture | None
) -> None:
    found.nats[candidate] = densities.mutual_information(weights, conditionals, marginal)
    if not all(map(densities.is_exact, conditionals)):
        found.approximate.add(candidate)


def _mixture(answer: Marginals, variable: int) -> Mixture:
    assert isinstance(answer, MixedMarginals)
    return answer.numbers[variable]


def _posterior_variance(answer: Marginals, variable: int) -> float:
    return float(answer[answer.model.variables.names[variable]].variance)
