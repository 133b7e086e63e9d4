"""A model's copies are as safe from change as the model is."""

import copy
import pickle

import numpy as np
import pytest
from scipy import sparse

import sepset as ss

MOVES = [[0.9, 0.1], [0.0, 1.0]]


def through_a_pickle(model):
    return pickle.loads(pickle.dumps(model, protocol=4))


every_way = pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy, through_a_pickle])


@every_way
@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_the_parameters_of_a_copied_hmm_are_read_only(duplicate, form):
    model = ss.HMM([0.5, 0.5], form(MOVES), ss.Gaussian([0, 1], 1.0))
    expected = model.log_likelihood([0.2, 0.9])
    twin = duplicate(model)
    entries = twin.transitions.data if sparse.issparse(twin.transitions) else twin.transitions
    for array in (twin.initial, entries, twin.emissions.means):
        with pytest.raises(ValueError, match="read-only"):
            array[0] = 7
    assert twin.log_likelihood([0.2, 0.9]) == expected


@every_way
def test_the_tables_of_other_copied_models_are_read_only(duplicate):
    crf = ss.CRF.from_weights(["a", "b"], {("x", "a"): 1.0})
    net = ss.BayesNet([ss.CPT("rain", ["no", "yes"], [0.8, 0.2])])
    assert not duplicate(crf).transitions.flags.writeable
    assert not duplicate(net).cpts["rain"].table.flags.writeable
