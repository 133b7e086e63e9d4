"""What a default fit makes of the peak that EM reaches, and how it chooses among peaks."""

import re

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from pytest import approx

import sepset as ss

MARKET = ss.HMM("stationary", [[0.97, 0.03], [0.06, 0.94]], ss.Gaussian([0.01, -0.015], [0.034**2, 0.065**2]))
STICKY = [[0.95, 0.05], [0.05, 0.95]]


def notes(model):
    return " ".join(model.report.notes)


def calm_then_wild():
    wild = np.arange(600) // 100 % 2
    return np.random.default_rng(0).normal(size=600) * (1 + 3 * wild), wild


@pytest.mark.parametrize("labelled", [False, True])
def test_h14_new_data_may_start_in_any_state(labelled, tmp_path):
    x, wild = calm_then_wild()
    labels = wild if labelled else None
    ss.save(ss.HMM.fit(x, 2, labels=labels), tmp_path / "m.toml")
    model, free = ss.load(tmp_path / "m.toml"), ss.HMM.fit(x, 2, labels=labels, initial="free")
    assert model.filter([-9.0, 2.0])[0, 1] > 0.999
    assert_allclose(model.initial, [3 / 4, 1 / 4], atol=0.01)
    assert free.initial.tolist() == [1, 0]
    assert model.report.maximum_log_likelihood == free.report.log_likelihood == free.report.maximum_log_likelihood
    assert model.selection == free.selection
    assert model.report.log_likelihood == approx(model.log_joint(x, wild) if labelled else model.log_likelihood(x))
    if not labelled:
        assert model.refit(x).initial.tolist() == [1, 0]


def test_many_sequences_outweigh_the_imagined_one_and_a_pattern_keeps_its_zeros():
    data = ss.HMM([1, 0], [[0.9, 0.1], [0, 1]], ss.Gaussian([0, 6], 1)).sample([30] * 99, seed=0)
    assert ss.HMM.fit(data.values, 2).initial[1] == approx(data.states.values.mean() / 100, rel=0.02)
    assert ss.HMM.fit(data.values, 2, pattern="left-to-right").initial.tolist() == [1, 0]


def test_held_out_data_and_classes_are_not_judged_by_their_first_step():
    x, _ = calm_then_wild()
    assert ss.HMM.fit(x, 2, held_out=[-12.0, 3.0]).selection.candidates[0].held_out > -15
    classifier = ss.HMMClassifier.fit(ss.Sequences([x, 2 * x[::-1] + 5]), ["a", "b"], smoothing=0)
    assert classifier.predict(ss.Sequences([[-14.0, *x[100:110]]])).tolist() == ["a"]


@pytest.mark.parametrize("seed", range(3))
def test_h15_holidays_do_not_become_a_state(public, seed):
    returns = 100 * np.diff(np.log(pl.read_csv(public("series/EuStockMarkets.csv"))["DAX"].to_numpy()))
    model = ss.HMM.fit(returns, range(2, 5) if seed == 0 else 3, seed=seed)
    assert model.report.maximum_log_likelihood == approx(-2490.57, abs=0.005)
    assert_allclose(np.sqrt(model.emissions.variances), [0.62, 0.88, 1.66], atol=0.005)
    assert not any(candidate.collapsed for candidate in model.selection.candidates)


@pytest.mark.parametrize("emissions", ["gaussian", "student-t"])
@pytest.mark.parametrize("seed", range(3))
def test_scattered_repeats_do_not_become_a_state(emissions, seed):
    truth = ss.HMM("stationary", 0.97 * np.eye(3) + 0.01, ss.Gaussian([0, 0, 0], [0.5**2, 1.2**2, 3**2]))
    x = truth.sample(1500, seed=seed).values
    x[np.random.default_rng(seed).random(1500) < 0.04] = 0
    model = ss.HMM.fit(x, 3, emissions=emissions)
    assert "collapsed" not in notes(model)
    assert_allclose(np.sqrt(model.emissions.moments().variances[:, 0]), [0.5, 1.2, 3], rtol=0.3)


def test_starts_steer_clear_when_all_collapse():
    rescued = 0
    for seed in (1, 3, 6):
        x = MARKET.sample(1500, seed=seed).values
        x[np.random.default_rng(seed + 100).random(1500) < 0.15] = 0
        seen = []
        model = ss.HMM.fit(x, 3, callback=seen.append)
        steered = any("clear of a repeated value" in progress.stage for progress in seen)
        rescued += steered and "collapsed" not in notes(model)
    assert rescued


def test_a_lasting_regime_on_one_value_is_kept():
    regime = np.arange(900) // 30 % 3
    x = np.where(regime, 7 * regime + np.random.default_rng(0).normal(size=900), 0)
    assert (ss.HMM.fit(x, 3).decode(x).states == regime).all()


def test_split_and_merge_finds_what_the_starts_miss():
    found_by_moves = 0
    for seed in range(4):
        rng = np.random.default_rng(seed)
        shares = rng.dirichlet(np.full(10, 1.5))
        emissions = ss.Gaussian(3 * rng.normal(size=(10, 2)), rng.uniform(0.2, 2, (10, 2)) ** 2)
        truth = ss.HMM(shares, 0.9 * np.eye(10) + 0.1 * shares, emissions)
        x = truth.sample(5000, seed=seed).values
        model = ss.HMM.fit(x, 10)
        at_the_truth = model.report.maximum_log_likelihood > truth.refit(x).report.log_likelihood - 1
        found_by_moves += at_the_truth and model.selection.candidates[0].reached == 0
    assert found_by_moves


@pytest.mark.parametrize("emissions", [ss.Gaussian([0, 4], 1), ss.Poisson([2, 12])])
def test_states_that_the_data_cannot_tell_apart_are_named(emissions):
    x = ss.HMM("stationary", STICKY, emissions).sample(500, seed=0).values
    kind = type(emissions).__name__
    assert "apart" not in notes(ss.HMM.fit(x, 2, emissions=kind))
    model = ss.HMM.fit(x, ["a", "b", "c"], emissions=kind)
    means = dict(zip(model.states, model.emissions.moments().means[:, 0], strict=True))
    first, second = re.search(r"cannot tell states '(.)' and '(.)' apart", notes(model)).groups()
    assert abs(means[first] - means[second]) < np.ptp(list(means.values())) / 2


def test_h16_calm_has_the_smaller_spread_in_window_after_window():
    for window in MARKET.sample(20 * 500, seed=0).values.reshape(20, 500):
        model = ss.HMM.fit(window, ["calm", "wild"])
        assert model.emissions.variances[0] < model.emissions.variances[1]
        assert "sorted by the spread of 'value'" in notes(model)
    assert np.diff(ss.HMM.fit(window, 2, sort_by="mean").emissions.means) > 0


@pytest.mark.parametrize(
    ("emissions", "kind", "key"),
    [
        (ss.Gaussian([0, 6], [4, 1]), "gaussian", "mean"),
        (ss.StudentT([0.2, -0.5], [1, 3], 6), "student-t", "spread"),
        (ss.Gamma([11, 10], [60, 1.5]), "gamma", "spread"),
        (ss.Bernoulli([0.4, 0.99]), "bernoulli", "mean"),
        (ss.Gaussian([[0, 0], [-0.05, 4]], 1), "gaussian", "mean of 'value_2'"),
    ],
)
def test_states_are_sorted_by_what_separates_them(emissions, kind, key):
    values, states = ss.HMM("stationary", STICKY, emissions, ["first", "second"]).sample(2000, seed=0)
    model = ss.HMM.fit(values, ["first", "second"], emissions=kind)
    assert (model.decode(values).states == states).mean() > 0.85
    assert f"sorted by the {key}" in notes(model)


@pytest.mark.parametrize(
    ("x", "options", "message"),
    [
        ([1.0, 2, 3, 9], {"sort_by": "sprad"}, "did you mean 'spread'"),
        ([1.0, 2, 3, 9], {"sort_by": "mean", "pattern": "left-to-right"}, "cannot be sorted too"),
        (list("aabb"), {"sort_by": "mean"}, "cannot be sorted by mean"),
        ([1.0, 2, 3, 9], {"lags": 4}, "no step is left"),
    ],
)
def test_mistakes_are_named(x, options, message):
    with pytest.raises(ss.InputError, match=message):
        ss.HMM.fit(x, 2, **options)


def test_h17_states_that_are_never_left():
    rng = np.random.default_rng(0)
    model = ss.HMM.fit(ss.Sequences([rng.choice(list("ab"), 50), rng.choice(list("xy"), 70)]), 2)
    assert model.transitions.tolist() == [[1, 0], [0, 1]]
    assert (model.emissions.table > 0).tolist() == [[True, True, False, False], [False, False, True, True]]
    assert notes(model).count("is never left") == 2
    assert not re.search(r"\de[-+]\d\d", str(model).split("States")[1])
    with pytest.raises(ss.InputError, match="2 recurrent classes"):
        ss.MarkovChain(model.transitions).stationary()


def test_the_nile_never_leaves_its_low_state(sepset, examples):
    fit = sepset("fit hmm", examples / "nile.csv", "--states low,high -o m.json")
    for out in (fit.out, sepset("evaluate m.json", examples / "nile.csv").out):
        assert re.search(r"low +0\.\d+ +never left", out)
    assert sepset("fit hmm", examples / "nile.csv", "--initial free --sort-by spread --json").json["initial"] == [0, 1]


def test_clearing_residue_rules_out_no_new_order_of_known_symbols():
    cycle = ss.HMM([1, 0, 0], 0.9 * np.eye(3) + 0.1 * np.roll(np.eye(3), 1, 1), ss.Categorical(np.eye(3), "abc"))
    model = ss.HMM.fit(cycle.sample(300, seed=0).values, 3)
    assert np.count_nonzero(model.transitions) == 6
    assert model.log_likelihood(list("aacc")) > -np.inf
    assert not re.search(r"\de-\d\d", str(model).split("States")[1])


def test_a_frozen_or_typed_rare_transition_is_kept():
    rare = ss.HMM([0.5, 0.5], [[1 - 1e-12, 1e-12], [0.1, 0.9]], ss.Gaussian([0, 5], 1))
    held = rare.refit(rare.sample(200, seed=3).values, freeze="transitions")
    assert held.transitions[0, 1] == 1e-12 and "1.0e-12" in str(held)


def test_a_column_that_counts_the_rows_is_left_out_unless_it_is_named(examples):
    nile = pl.read_csv(examples / "nile.csv")
    model = ss.HMM.fit(nile, ["low", "high"])
    assert model.columns == ("volume",) and "left out 'year'" in notes(model)
    assert model.decode(nile).segments()["end"].to_list() == [27, 99]
    assert ss.HMM.fit(nile, emissions={"year": "gaussian"}).columns == ("year", "volume")
    trend = ss.HMM.fit(nile, covariates="year")
    assert trend.covariates == ("year",) and "stay at their last values" in str(trend.forecast(nile))


@pytest.mark.parametrize(("means", "sds"), [((70, 99), (15, 0.5)), ((50, 60), (10, 2)), ((10, 14), (4, 1))])
def test_two_clear_levels_are_named_by_their_means_whatever_their_spreads(means, sds):
    is_high = np.arange(1000) // 25 % 2
    x = np.random.default_rng(0).normal(np.take(means, is_high), np.take(sds, is_high))
    assert ss.HMM.fit(x, ["low", "high"]).emissions.means.tolist() == pytest.approx(means, rel=0.05)


def test_a_machine_that_is_often_off_keeps_its_off_state():
    level = np.arange(1500) // 25 % 3
    x = np.where(level, np.random.default_rng(0).normal(50 * level, 5), 0)
    model = ss.HMM.fit(x, ["off", "on"])
    assert ((model.decode(x).states == "off") == (level == 0)).all()


@pytest.mark.parametrize("seed", range(4))
def test_a_state_on_an_outlier_is_never_passed_off_as_a_regime(seed):
    x = np.random.default_rng(seed).normal(3.0 * (np.arange(1000) // 25 % 2))
    x[500] = 1000
    model = ss.HMM.fit(x, ["low", "high"])
    is_a_regime = model.smooth(x).sum(axis=0).min() > 100
    assert is_a_regime or any("outlier" in note for note in model.report.notes)
    assert model.selection.candidates[0].collapsed != is_a_regime


@pytest.mark.parametrize(
    ("emissions", "frozen"),
    [
        (ss.Gaussian([2, 6], 1e-4), "variances"),
        (ss.LogNormal([2, 6], 0.01), "sigmas"),
        (ss.StudentT([2, 6], 0.01, 5), "scales"),
    ],
)
def test_a_spread_that_the_user_froze_has_not_collapsed(emissions, frozen):
    start = ss.HMM([0.5, 0.5], [[0.9, 0.1], [0.1, 0.9]], emissions)
    fitted = start.refit(np.tile([2, 2, 3, 6, 6, 7], 30), freeze=frozen)
    assert not [note for note in fitted.report.notes if "collapsed" in note]
