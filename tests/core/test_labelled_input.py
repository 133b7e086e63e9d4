"""pandas labels decide the order, wherever they are the model's own names."""

import pandas as pd
import pytest
from numpy.testing import assert_allclose

import sepset as ss

DISTRIBUTION = pd.Series({"yes": 0.2, "no": 0.8})
MATRIX = pd.DataFrame({"yes": [0.9, 0.3], "no": [0.1, 0.7]}, index=["yes", "no"])
STATES = ["no", "yes"]


def test_chains_and_hmms():
    assert_allclose(ss.MarkovChain(MATRIX, STATES).distribution(1, start=DISTRIBUTION), [0.58, 0.42])
    hmm = ss.HMM(DISTRIBUTION, MATRIX, ss.Categorical(MATRIX.reset_index(drop=True), STATES), STATES)
    assert_allclose(
        [hmm.initial, *hmm.transitions, hmm.emissions.table[0]], [[0.8, 0.2], [0.7, 0.3], [0.1, 0.9], [0.1, 0.9]]
    )


def test_networks():
    rain = ss.CPT("rain", STATES, DISTRIBUTION)
    net = ss.BayesNet([rain, ss.CPT("wet", STATES, MATRIX.loc[STATES], "rain")])
    assert_allclose(
        net.marginals(likelihoods={"rain": DISTRIBUTION}).vector("wet"),
        [(0.64 * 0.7 + 0.004) / 0.68, (0.192 + 0.036) / 0.68],
    )
    with pytest.raises(ss.InputError, match="rows of the table of 'wet' must be 'no', 'yes'"):
        ss.BayesNet([rain, ss.CPT("wet", STATES, MATRIX, "rain")])


def test_noisy_or_never_takes_yes_for_off():
    assert_allclose(ss.CPT.noisy_or("wet", ["yes", "no"], {"rain": 0.9}).table, [[0, 1], [0.9, 0.1]])
    with pytest.raises(ss.InputError, match="first state of 'rain' is 'yes'"):
        ss.BayesNet([ss.CPT("rain", ["yes", "no"], DISTRIBUTION), ss.CPT.noisy_or("wet", STATES, {"rain": 0.9})])
