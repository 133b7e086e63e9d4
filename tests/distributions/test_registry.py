"""Kinds are found by name, and each declares all that a fit, a file and the command need."""

import inspect

import numpy as np
import pytest

import sepset as ss
from sepset.distributions.kinds import kind_modules
from sepset.distributions.registry import kind_class, kind_named


@pytest.mark.parametrize("kind", kind_modules())
def test_a_kind_is_public_and_stores_the_arguments_of_its_constructor(kind):
    emission_class = kind_class(kind)
    assert getattr(ss, emission_class.__name__) is emission_class
    assert set(emission_class.stored_keys) == set(inspect.signature(emission_class).parameters)
    for spelling in (kind, kind.upper(), kind.replace("-", "_"), *emission_class.spellings):
        assert kind_named(spelling) == kind


def test_the_commands_help_names_every_kind(sepset):
    text = "".join(sepset("fit hmm --help").out.split())
    assert all(kind in text for kind in kind_modules())


@pytest.mark.parametrize(
    ("emissions", "words"),
    [
        ("poison", "did you mean 'poisson'"),
        ("poisson:3", "takes nothing after its name"),
        ("regression", "needs covariates or lags"),
    ],
)
def test_a_kind_that_cannot_be_fitted_is_refused(emissions, words):
    with pytest.raises(ss.InputError, match=words):
        ss.HMM.fit([1, 2, 3, 4], 2, emissions=emissions)


def test_a_gaussian_column_with_lags_is_a_regression():
    x = np.random.default_rng(0).normal(size=50)
    by_name, by_default = (ss.HMM.fit(x, 1, lags=1, emissions=kind) for kind in ("regression", None))
    assert repr(by_name.emissions) == repr(by_default.emissions)
