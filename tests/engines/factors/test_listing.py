"""Small queries by a listing, held to enumeration; and the guard that leaves the rest to the full engine."""

import pickle

import numpy as np
import pytest
from factor_cases import binary, log_joint, possible_fields, random_network, summed
from numpy.testing import assert_allclose, assert_array_equal
from pytest import approx

import sepset as ss
from sepset.core.jit.interpreting import interpreted
from sepset.engines.factors import listing
from sepset.models.factored import listings
from sepset.models.factored.evidence import NO_EVIDENCE


def test_a_kept_listing_serves_other_states_and_is_not_taken_for_other_variables():
    rng = np.random.default_rng(0)
    for _ in range(10):
        net = random_network(rng, 6)
        for _ in range(40):
            evidence = {v: int(rng.choice(net.variables[v])) for v in rng.permutation(6)[:2].tolist()}
            wanted = rng.permutation(6)[:1].tolist()
            logs = log_joint(net, evidence)
            log_z, marginals = net.listings.posteriors(
                net.variables.positions(wanted), net.resolve_evidence(evidence, None, None)
            )
            assert log_z == approx(float(summed(logs, [])), abs=1e-12)
            if log_z > -np.inf:
                assert_allclose(marginals[net.variables.span(wanted[0]).cells], np.exp(summed(logs, wanted) - log_z))


def test_fields_are_listed_too():
    for field, evidence, logs in possible_fields(0, 10):
        log_z, _ = field.listings.posteriors(None, field.resolve_evidence(evidence, None, None))
        assert log_z == approx(float(summed(logs, [])), abs=1e-12)


@pytest.mark.parametrize("findings", [2, 5, 30])
def test_evidence_that_could_underflow_is_left_to_the_full_engine(findings):
    net = ss.BayesNet([binary("x", 0.5), *(binary(i, [1e-100, 2e-100], ["x"]) for i in range(findings))])
    evidence = {i: net.variables[i][1] for i in range(findings)}
    found = net.listings.posteriors([0], net.resolve_evidence(evidence, None, None))
    assert (found is None) == (findings > 2)
    assert net.marginals("x", evidence).vector("x")[0] == approx(1 / (1 + 2**findings), rel=1e-9)


def test_a_field_whose_messages_would_overflow_is_left_to_the_full_engine():
    chain = ss.MRF.ising(np.zeros((1, 1200)), 0.0)
    assert chain.listings.posteriors((), NO_EVIDENCE) is None
    assert chain.log_partition() == approx(1200 * np.log(2))


def test_few_listings_are_kept_and_a_model_pickles_with_them(monkeypatch):
    monkeypatch.setattr(listings, "_MAX_KEPT_BYTES", 5000)
    net = random_network(np.random.default_rng(1), 12, zeros=0)
    answers = [net.marginals(v).vector(v) for v in range(12)]
    assert len(net.listings._kept) < 6
    assert_array_equal(pickle.loads(pickle.dumps(net)).marginals(11).vector(11), answers[11])


def test_uncompiled_kernels_give_the_same_bits(monkeypatch):
    def answers():
        rng = np.random.default_rng(2)
        nets = [random_network(rng, 7, zeros=0.2) for _ in range(10)]
        return [net.marginals(likelihoods={3: rng.random(len(net.variables[3]))}).probabilities for net in nets]

    compiled = answers()
    monkeypatch.setattr(listing, "_plan", interpreted(listing._plan))
    monkeypatch.setattr(listings, "run_listing", interpreted(listing.run_listing))
    assert_array_equal(np.concatenate(answers()), np.concatenate(compiled))
