"""Model files that are typed by hand, broken, or interrupted as they are written."""

import re

import pytest
from each_kind import made

import sepset as ss
from sepset.formats import files

TYPED = """kind = "hmm"
initial = ["1/3", "2/3"]
transitions = [[1, 0], [0.5, 0.5]]
emissions = {kind = "poisson", rates = [1, 2]}
"""


def test_fractions_and_integer_names(tmp_path):
    (tmp_path / "m.toml").write_text(TYPED + 'states = [7, "7"]')
    ss.save(ss.load(tmp_path / "m.toml"), tmp_path / "m.json")
    model = ss.load(tmp_path / "m.json")
    assert (model.initial.tolist(), model.states) == ([1 / 3, 2 / 3], (7, "7"))


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("m.toml", TYPED.replace('"1/3"', "1/3"), "line 2.*fraction in quotes"),
        ("m.toml", TYPED.replace("1/3", "1/0"), r"initial\[0\] is '1/0'"),
        ("m.toml", TYPED.replace("[1, 0]", "[1]"), "row 0 has 1 entries and row 1 has 2"),
        ("m.toml", TYPED.replace("rates", "rate"), "unknown key 'rate' .did you mean 'rates'"),
        ("m.toml", TYPED.replace("hmm", "hm"), "did you mean 'hmm'"),
        ("m.toml", TYPED + "format = 99", "newer sepset"),
        ("m.json", '{"kind": "hmm",\n"initial": [1,,', "line 2"),
        ("m.json", '{"kind": "hmm", "init', "truncated"),
        ("m.json", "[" * 100_000, "nested too deeply"),
        ("m.json", "[1]", "not a sepset model"),
        ("m.pkl", "x", "must end in"),
    ],
    ids=range(11),
)
def test_a_broken_file_is_named(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(ss.InputError, match=f"{name}.*{message}"):
        ss.load(tmp_path / name)


def test_a_failed_write_leaves_the_earlier_file_whole(tmp_path):
    (tmp_path / "out").write_text("earlier")
    with pytest.raises(ss.InputError, match="No space"), files.writing(tmp_path / "out") as stream:
        stream.write(b"half")
        raise OSError(28, "No space left on device")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("hmm-gamma", r'"shapes": .*\]', '"shapes": null', "shapes is None"),
        ("hmm-gamma", r'"shapes": .*\]', '"shapes": 1e308', "limit is 1e300"),
        ("hmm-covariates", r'"covariates": \[0\]', f'"covariates": [{10**30}]', "covariate"),
        ("crf", r'"weights": \[[^,]+', '"weights": [1e308', "limit is 1e200"),
        ("hmm-fitted", '"states": 2', '"states": 5', "no entry"),
        ("segmenter-hmm", r"1\.0", "1e308", "larger than any"),
    ],
)
def test_parts_that_do_not_fit_together(tmp_path, name, old, new, message):
    path = tmp_path / "m.json"
    ss.save(made(name), path)
    path.write_text(re.sub(old, new, path.read_text("utf-8")), "utf-8")
    with pytest.raises(ss.InputError, match=message):
        ss.load(path)


def test_a_name_that_is_too_long_is_refused_in_words(tmp_path):
    path = tmp_path / ("x" * 300 + ".bif")
    with pytest.raises(ss.InputError, match="cannot be read"):
        ss.load(path)
    with pytest.raises(ss.InputError, match="cannot be written"):
        ss.save(ss.BayesNet([ss.CPT("a", ["x", "y"], [0.5, 0.5])]), path)


@pytest.mark.parametrize("name", ["m.json", "m.toml"])
def test_half_of_a_character_is_refused(name, tmp_path):
    with pytest.raises(ss.InputError, match=r"'.ud83d' in a name"):
        ss.save(ss.MarkovChain([[1.0]], ["cut \ud83d"]), tmp_path / name)
    assert not any(tmp_path.iterdir())
