"""A discrete variable's posterior by Bayes' rule, for the networks in which elimination cannot be shown."""

from collections.abc import Mapping, Sequence

import numpy as np

from sepset.core.arrays import Floats, log_of
from sepset.core.names import Name
from sepset.models.bayesnet.model import BayesNet
from sepset.views.document import Log, rows_table
from sepset.views.explain.parts import Blocks, formula, logs, terms


def bayes_rule(net: BayesNet, name: Name, findings: Mapping[Name, object]) -> Blocks:
    """The prior of each state, the likelihood of the findings given it, and their product, normalised."""
    if not findings or name in findings:
        return
    prior = net.marginals([name])
    posterior = net.marginals([name], findings)
    if not (prior.exact and posterior.exact) or posterior.log_evidence is None:
        return
    states = list(map(str, net.variables[name]))
    yield from weighed(str(name), states, prior.vector(name), posterior.vector(name), posterior.log_evidence)


def weighed(heading: str, states: Sequence[str], prior: Floats, posterior: Floats, log_evidence: float) -> Blocks:
    """`bayes_rule`, for any states whose prior and posterior are known."""
    log_prior = log_of(prior)
    log_products = log_of(posterior) + log_evidence
    likelihoods = [
        Log(product - before) if before > -np.inf else None
        for product, before in zip(log_products.tolist(), log_prior.tolist(), strict=True)
    ]
    yield formula("P(s | e) = P(s) p(e | s) / p(e),  p(e) = Σ_s P(s) p(e | s)")
    yield "Here e is the findings, with all else summed or integrated out. If one is a number, p is a density."
    columns = [states, logs(*log_prior), likelihoods, logs(*log_products)]
    yield rows_table("", [heading, "P(s)", "p(e | s)", "product"], columns)
    notation, values = terms([logs(product) for product in log_products])
    yield formula(f"p(e) = {notation} = #", *values, Log(log_evidence))
    yield formula("P(# | e) = # / # = #", states[0], *logs(log_products[0], log_evidence), posterior[0])
