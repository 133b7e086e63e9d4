"""The stored form of an emission."""

import subprocess
import sys

import pytest

import sepset as ss
from sepset.distributions.kinds import kind_modules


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
