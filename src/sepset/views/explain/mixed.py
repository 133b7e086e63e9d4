"""A query on a network with numbers, worked through: by conditioning a Gaussian, or as a mixture over states.

Koller, D. and Friedman, N. (2009). Probabilistic Graphical Models: Principles and Techniques, section 7.1.2. MIT Press.
"""

import math
from collections.abc import Mapping, Sequence
from itertools import product

import numpy as np

from sepset.core.checks import MAX_MEMORY
from sepset.core.errors import InputError, TooLarge
from sepset.core.names import Name, counted, listed
from sepset.models.bayesnet.cpt import CPT
from sepset.models.bayesnet.model import BayesNet
from sepset.models.bayesnet.regressions import Linear, Softmax
from sepset.models.factored.evidence import Evidence
from sepset.models.factored.mixed_results import MixedJoint
from sepset.views.bayesnet.equations import equation
from sepset.views.bayesnet.noisy import short_term
from sepset.views.document import Heading, matrix_table, number, rows_table
from sepset.views.explain import gaussian
from sepset.views.explain.bayes_rule import bayes_rule, weighed
from sepset.views.explain.gaussian import Gaussian
from sepset.views.explain.influence import influence_of_findings
from sepset.views.explain.nodes import given_tables
from sepset.views.explain.parts import CELLS, Blocks, formula, terms
from sepset.views.factored import numbers
from sepset.views.factored.summary import given_clause, trust

_MOST_WORKED_NUMBERS = 6  # whose moments are each worked out
_MOST_FINDINGS = 200  # whose covariance matrix is worked with


def factorisation(net: BayesNet) -> Blocks:
    """Each node's part of the density, and its free parameters."""
    nodes = [net.nodes[name] for name in net.names_at(net.dag.order)]
    yield Heading(f"A Bayesian network with {counted(len(nodes), 'variable')}")
    yield formula("p(x) = Π_v p(x_v | parents(v))")
    forms = [_table_in_words(node) if isinstance(node, CPT) else equation(node) for node in nodes]
    yield rows_table("", ["node", "free parameters"], [forms, [node.free_parameters for node in nodes]])
    yield f"In all there are {counted(net.free_parameters, 'free parameter')}."
    is_given_above = [isinstance(node, Linear) and not node.given and not node.shifts for node in nodes]
    yield from given_tables(
        net.variables, [node for node, above in zip(nodes, is_given_above, strict=True) if not above]
    )


def query(net: BayesNet, asked: int, findings: Mapping[Name, object], known: Evidence) -> Blocks:
    """One posterior, with its working where it has a short one. `known` is the findings, resolved."""
    name = net.variables.names[asked]
    answer = net.marginals([name], findings)
    yield Heading(f"The posterior of {name}{given_clause(answer)}")
    yield from trust(answer)
    if answer.exact and asked not in known.known:
        unknown_states = _unknown_states(net, asked, known)
        if net.variables.states[asked]:
            yield from _discrete_posterior(net, name, findings, known)
        elif unknown_states:
            yield from _mixture(net, name, unknown_states, findings)
        elif _is_gaussian(net, known):
            yield from _conditioning(net, name, findings, known)

    if net.variables.states[asked]:
        yield matrix_table("", [name], net.variables[name], answer.vector(name)[None])
    else:
        yield numbers.table("", [str(name)], [answer[name]])
    yield from influence_of_findings(net, findings, name)


def _is_gaussian(net: BayesNet, known: Evidence) -> bool:
    """Whether the findings are values, of which the states say nothing of an unknown number but through its node."""
    if known.ranges or known.likelihoods or len(known.numbers) > _MOST_FINDINGS:
        return False
    return all(known.known.issuperset(net.dag.parents[variable]) for variable in known.observed)


def _unknown_states(net: BayesNet, asked: int, known: Evidence) -> tuple[Name, ...]:
    """The discrete variables that bear on a question, and are not observed."""
    bearing = net.dag.ancestors([asked, *known.informed]) - known.known
    return net.names_at([variable for variable in sorted(bearing) if net.variables.states[variable]])


def _states_by_name(net: BayesNet, known: Evidence) -> dict[Name, int]:
    return {net.variables.names[variable]: state for variable, state in known.observed.items()}


def _discrete_posterior(net: BayesNet, name: Name, findings: Mapping[Name, object], known: Evidence) -> Blocks:
    """By its own softmax, if that is all that bears on it; or else by Bayes' rule."""
    asked = net.variables.position(name)
    node = net.nodes[name]
    has_known_parents = known.known.issuperset(net.dag.parents[asked])
    if isinstance(node, Softmax) and has_known_parents and asked not in net.dag.ancestors(list(known.informed)):
        yield from _softmax(net, node, known)
        return
    if _unknown_states(net, asked, known) == (name,) and known.numbers:
        first = int(np.argmax(net.marginals([name], findings).vector(name) > 0))
        yield from _given_states(net, {name: net.variables[name][first]}, findings)
    yield from bayes_rule(net, name, findings)


def _softmax(net: BayesNet, node: Softmax, known: Evidence) -> Blocks:
    intercepts, slopes = gaussian.linear_terms(node, _states_by_name(net, known))
    parents = [known.numbers[net.variables.position(parent)] for parent in node.slopes]
    scores = sum((slope * value for slope, value in zip(slopes, parents, strict=True)), start=intercepts)
    yield "All its parents are known. Each state has a score, and its probability is its share of the exponentials."
    if slopes:
        notation, values = terms([(slope[-1], value) for slope, value in zip(slopes, parents, strict=True)])
        yield formula(f"score(#) = # + {notation} = #", str(node.states[-1]), intercepts[-1], *values, scores[-1])
    yield matrix_table("", ["score"], node.states, scores[None])
    notation, values = terms([[score] for score in scores])
    share = math.exp(scores[-1] - np.logaddexp.reduce(scores))
    exponentials = notation.replace("#", "exp(#)")
    yield formula(f"P(#) = exp(#) / ({exponentials}) = #", str(node.states[-1]), scores[-1], *values, share)


def _given_states(
    net: BayesNet, states: Mapping[Name, Name], findings: Mapping[Name, object], name: Name | None = None
) -> Blocks:
    """With some states supposed: the density of the finding on a number, and the posterior of the number `name`."""
    supposed = {**findings, **states}
    known = net.resolve_evidence(supposed, None, None)
    if not _is_gaussian(net, known):
        return
    described = net.resolve_evidence(states, None, None).describe(net.variables)
    yield f"Suppose first that {described}."
    if name is not None:
        yield from _conditioning(net, name, supposed, known)
    else:
        yield from _prior_moments(net, list(known.numbers), known)

    # A state that follows from a number would change the density of that number.
    states_come_first = all(net.variables.states[variable] for variable in net.dag.ancestors(list(known.observed)))
    if len(known.numbers) == 1 and states_come_first:
        ((variable, value),) = known.numbers.items()
        (observed,), (mean,), ((variance,),) = _prior(net, [variable], known)
        if variance:
            given = Evidence(known.observed, {}, {}).describe(net.variables)
            yield gaussian.NORMAL_DENSITY
            yield gaussian.density(f"{observed}={number(value)} | {given}", value, mean, variance)


def _prior(net: BayesNet, wanted: Sequence[int], known: Evidence) -> Gaussian:
    """Some numbers before any is seen. With all its parents known, a state that is observed acts as one that is set."""
    states = Evidence({}, {}, known.observed)
    joint = net.queries.joint(list(wanted), states.arrays(len(net.variables)), MAX_MEMORY)
    return Gaussian.rounded(net.names_at(wanted), joint.means, joint.covariances)


def _prior_moments(net: BayesNet, wanted: Sequence[int], known: Evidence) -> Blocks:
    """The moments of some numbers; and of the numbers above them too, each from its equation, if they are few."""
    ancestors = net.dag.ancestors(list(wanted))
    bearing = [variable for variable in net.dag.order if variable in ancestors and not net.variables.states[variable]]
    are_few = len(bearing) <= _MOST_WORKED_NUMBERS
    prior = _prior(net, bearing if are_few else wanted, known)
    yield "Before any number is seen, they are jointly Gaussian. A node's moments follow from those of its parents."
    yield from gaussian.MOMENT_RULES
    if are_few:
        for name in prior.names:
            node = net.nodes[name]
            assert isinstance(node, Linear)
            yield from gaussian.node_moments(node, _states_by_name(net, known), prior)
    yield prior.table("Means m, and covariances C")


def _conditioning(net: BayesNet, name: Name, findings: Mapping[Name, object], known: Evidence) -> Blocks:
    """The regression of the asked number on the observed ones, from the covariances before they are seen."""
    everyone = [net.variables.position(name), *known.numbers]
    yield from _prior_moments(net, everyone, known)
    if not known.numbers:
        return
    prior = _prior(net, everyone, known)
    posterior = net.marginals([name], findings)[name]
    (weights,) = prior.gain(1)
    values = np.array(list(known.numbers.values()))
    surprises = values - prior.means[1:]

    yield f"Here y is {name}. Each of the findings e moves its mean by a weight w times the surprise, e - m."
    yield formula("w = C_{ee}^{-1} C_{ey},  mean = m_y + w · (e - m_e),  variance = C_{yy} - w · C_{ey}")
    if len(weights) == 1 and prior.covariance[1, 1]:
        yield formula("w = # / # = #", prior.covariance[1, 0], prior.covariance[1, 1], weights[0])
    columns = [prior.names[1:], values, surprises, weights, weights * surprises]
    yield rows_table("", ["finding", "value", "surprise", "weight", "move"], columns)

    notation, factors = terms(list(zip(weights, surprises, strict=True)))
    yield formula(f"mean = # + {notation} = #", prior.means[0], *factors, posterior.mean)
    notation, factors = terms(list(zip(weights, prior.covariance[1:, 0], strict=True)))
    yield formula(f"variance = # - ({notation}) = #", prior.covariance[0, 0], *factors, posterior.variance)


def _mixture(net: BayesNet, name: Name, discrete: tuple[Name, ...], findings: Mapping[Name, object]) -> Blocks:
    """The number given each combination of the unknown states that bear on it."""
    yield f"It is a mixture, with a part for each combination s of the states of {listed(discrete)}."
    if math.prod(len(net.variables[variable]) for variable in discrete) > CELLS:
        return
    try:
        prior = net.joint([*discrete, name])
        joint = net.joint([*discrete, name], findings)
    except (InputError, TooLarge):  # The marginal may be within reach where the joint is not.
        return
    assert isinstance(prior, MixedJoint)
    assert isinstance(joint, MixedJoint)
    combinations = list(product(*(net.variables[variable] for variable in discrete)))
    labels = [", ".join(map(str, combination)) for combination in combinations]
    heading = ", ".join(map(str, discrete))
    weights = joint.probabilities.reshape(-1)
    means = joint.means.reshape(-1)
    variances = joint.covariances.reshape(-1)

    first = combinations[int(np.argmax(weights > 0))]
    yield from _given_states(net, dict(zip(discrete, first, strict=True)), findings, name)
    if findings and prior.exact and joint.log_evidence is not None:
        yield "Every part is found in the same way, and Bayes' rule gives their weights."
        yield from weighed(heading, labels, prior.probabilities.reshape(-1), weights, joint.log_evidence)
    yield rows_table("The parts", [heading, "weight, P", "mean, m", "variance, C"], [labels, weights, means, variances])

    mean = float(joint.mean[0])
    parts = np.flatnonzero(weights)
    yield formula("mean = Σ_s P_s m_s,  variance = Σ_s P_s (C_s + (m_s - mean)^2)")
    notation, factors = terms([(weights[part], means[part]) for part in parts])
    yield formula(f"mean = {notation} = #", *factors, mean)
    notation, factors = terms([(weights[part], variances[part], (means[part] - mean) ** 2) for part in parts])
    notation = notation.replace("# × # × #", "# × (# + #)")
    yield formula(f"variance = {notation} = #", *factors, float(joint.covariance[0, 0]))


def _table_in_words(cpt: CPT) -> str:
    return f"{short_term(cpt)}, a {'table' if cpt.noisy is None else cpt.noisy.title}"
