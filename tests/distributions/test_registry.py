"""Kinds are found by name, and each declares all that a fit, a file and the command need."""

import inspect
import subprocess
import sys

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


def test_loading_a_model_imports_only_its_own_kind(tmp_path):
    ss.save(ss.HMM([1], [[1]], ss.Gaussian([0], 1)), tmp_path / "m.json")
    code = "import sys, sepset; sepset.load(sys.argv[1]); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code, tmp_path / "m.json"], text=True).split()
    numeric_kinds = set(kind_modules().values()) - {ss.Categorical.__module__}
    assert numeric_kinds & set(modules) == {ss.Gaussian.__module__}
    assert not {"scipy.special", "scipy.stats"} & set(modules)


@pytest.mark.parametrize(
    ("emissions", "words"),
    [
        ("{rates=[1]}", "missing key `kind` - at `emissions`"),
        ('{kind="poison", rates=[1]}', "did you mean 'poisson'.* at `emissions.kind`"),
        ('{kind="poisson"}', "missing key `rates` - at `emissions`"),
        ('{kind="poisson", rate=[1]}', "did you mean 'rates'.* at `emissions`"),
        ('{kind="poisson", rates=[1], states=["a"]}', "`states` belongs at the top"),
        ('{kind="independent", parts=[{kind="poisson", rates=1}]}', r"at `emissions.parts\[0\].rates`"),
    ],
)
def test_a_mistake_in_a_stored_emission_is_named_with_its_place(emissions, words, tmp_path):
    (tmp_path / "m.toml").write_text(f'kind="hmm"\ninitial=[1]\ntransitions=[[1]]\nemissions={emissions}')
    with pytest.raises(ss.InputError, match=words):
        ss.load(tmp_path / "m.toml")
