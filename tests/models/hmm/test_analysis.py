"""Choosing, checking and using a model."""

import gzip
import itertools
import pickle

import numpy as np
import polars as pl
import pytest
from hmm_cases import random_hmm
from numpy.testing import assert_allclose
from pytest import approx
from scipy import stats

import sepset as ss

STICKY = [[0.9, 0.1], [0.2, 0.8]]


@pytest.mark.parametrize(
    ("states", "loss", "rates"), [(2, 342.31827, [15.472, 26.125]), (3, 329.46028, [13.146, 19.721, 29.714])]
)
def test_the_stationary_earthquake_fits(public, states, loss, rates):
    counts = np.array(public("series/earthquakes.txt").read_text().split(), int)
    model = ss.HMM.fit(counts, states, emissions="poisson", initial="stationary")
    assert model.report.log_likelihood == approx(-loss, abs=2e-5) and model.emissions.rates == approx(rates, abs=3e-3)
    assert model.initial @ model.transitions == approx(model.initial)


def test_the_federal_funds_fit_and_statas_probabilities(public):
    rates, stata = (
        np.loadtxt(public("series/fedfunds.txt")),
        pl.read_csv(public("series/fedfunds-stata-predictions.csv")),
    )
    model = ss.HMM.fit(rates, 2, covariance="shared", initial="stationary", tol=1e-12)
    assert model.report.log_likelihood == approx(-508.63592, abs=1e-5)
    assert [*model.emissions.means, model.emissions.variances[0] ** 0.5] == approx(
        [3.70877, 9.556793, 2.107562], abs=1e-4
    )
    assert model.transitions[:, 0] == approx([0.9820939, 0.0503587], abs=1e-5)
    for prefix, ours in ("p", model.predicted), ("f", model.filter), ("sm", model.smooth):
        assert_allclose(ours(rates), stata[f"const_{prefix}1", f"const_{prefix}2"].to_numpy(), atol=1e-4)


def test_intervals_cover_and_are_the_textbooks_for_one_state():
    truth, covered = ss.HMM("stationary", STICKY, ss.Gaussian([0, 3], [1, 2])), []
    true = [*truth.transitions.flat, *truth.emissions.means, *truth.emissions.variances]
    for seed in range(100):
        x = truth.sample(500, seed=seed).values
        covered.append(
            [row.low < value < row.high for row, value in zip(truth.refit(x).intervals(x).rows, true, strict=True)]
        )
    assert np.mean(covered) == approx(0.95, abs=0.025) and np.mean(covered, axis=0).min() >= 0.88
    for scale, shift in (1e-8, 0), (1e8, 0), (1, 1e6):
        found = ss.HMM.fit(y := x * scale + shift, 1).intervals(y)
        assert [found["means"][0].error, found["variances"][0].error] == approx(
            [y.std() / 500**0.5, y.var() / 250**0.5], rel=5e-3
        )


def test_boundaries_and_twin_states_are_marked():
    x = ss.HMM([1, 0], [[0.98, 0.02], [0, 1]], ss.Poisson([0, 9])).sample(200, seed=1).values
    found = ss.HMM.fit(x, 2, emissions="poisson").intervals(x)
    assert [row.status for row in found.rows] == ["boundary"] * 2 + [""] * 2 + ["boundary"] * 3 + [""]
    assert found["rates"][1].error == approx(np.sqrt(x[x > 0].mean() / (x > 0).sum()), rel=0.01)
    twins = ss.HMM([0.5, 0.5], STICKY, ss.Poisson([x.mean()] * 2)).intervals(x)
    assert all(row.status for row in twins["transitions"]) and "boundary" in str(found)


@pytest.mark.parametrize("states", [2, 3])
def test_selection_finds_the_true_number(states):
    truth = ss.HMM("stationary", 0.85 * np.eye(states) + 0.15 / states, ss.Gaussian(3.0 * np.arange(states), 1))
    for seed in range(3):
        model = ss.HMM.fit(truth.sample(600, seed=seed).values, range(1, 5), restarts=3, held_out=0.3)
        own = model.selection.candidates[states - 1]
        assert len(model.states) == states and own.parameters == states**2 + 2 * states - 1
        assert own.bic == approx(own.parameters * np.log(600) - 2 * model.report.maximum_log_likelihood)
        assert own.held_out > model.selection.candidates[states - 2].held_out
    assert own.reached > 1 and ss.plot(model.selection)._repr_png_() and "kept" in str(model)


@pytest.fixture(scope="module")
def driven():
    """Covariates move both the transitions and a mean, which has a lag too."""
    effects = ss.TransitionEffects([[[0], [1.5]], [[-1], [0]]], centre=[10], covariates=[1])
    parts = [ss.Regression([0, 4], [[2, 0.5], [-1, 0.1]], [0.25, 1], lags=1), ss.Poisson([1, 3])]
    model = ss.HMM(
        [0.5, 0.5], STICKY, ss.Independent(parts), effects=effects, source=ss.Source(("y", "n", "dose", "heat"))
    )
    inputs = np.random.default_rng(0).normal([0, 10], size=(6000, 2))
    return model, model.sample([300] * 20, seed=0, covariates=inputs).values


def test_covariates_and_lags_match_enumeration(driven):
    model, data = driven
    x, weights = data[0][:6].astype(float), {}
    x[3, 0], x[2, 3] = np.nan, np.nan
    heat = np.where(np.isnan(x[:, 3]), np.roll(x[:, 3], 1), x[:, 3])
    moves = np.array(STICKY) * np.exp(np.array([[0, 1.5], [-1, 0]]) * (heat[:, None, None] - 10))
    moves /= moves.sum(axis=2, keepdims=True)
    for path in itertools.product([0, 1], repeat=6):
        z = np.array(path)
        means = (
            np.array([0, 4])[z]
            + np.array([2, -1])[z] * x[:, 2]
            + np.array([0.5, 0.1])[z] * np.append(np.nan, x[:-1, 0])
        )
        emitted = (
            np.nanprod(stats.norm.pdf(x[:, 0], means, np.array([0.5, 1])[z]))
            * stats.poisson.pmf(x[:, 1], 1 + 2 * z).prod()
        )
        weights[path] = 0.5 * emitted * moves[np.arange(1, 6), z[:-1], z[1:]].prod()
    total, ranked = sum(weights.values()), sorted(weights, key=weights.get, reverse=True)
    gamma = sum(np.eye(2)[list(path)] * weight for path, weight in weights.items()) / total
    assert model.log_likelihood(x) == approx(np.log(total))
    assert_allclose(model.smooth(x), gamma)
    assert_allclose(np.exp(model.log_forward(x) + model.log_backward(x)) / total, gamma)
    assert_allclose(model.pair_marginals(x).sum(axis=2), gamma[:-1])
    assert [tuple(path.states) for path in model.best_paths(x, 5)] == ranked[:5] and tuple(
        model.decode(x).states
    ) == ranked[0]
    drawn = model.sample_paths(x, 3000, seed=0)
    assert drawn[0].log_score == approx(np.log(weights[tuple(drawn[0].states)]))
    assert_allclose(np.mean([path.states for path in drawn], axis=0), gamma[:, 1], atol=0.03)


def test_covariates_and_lags_are_learned(driven, tmp_path):
    truth, data = driven
    table = pl.DataFrame(data.steps, schema=["y", "n", "dose", "heat"]).with_columns(
        who=np.arange(6000) // 300, t=np.arange(6000)
    )
    shuffled = ss.Sequences.from_table(
        table.sample(fraction=1, shuffle=True, seed=0), ["heat", "y", "dose", "n"], by="who", order="t"
    )
    fitted = ss.HMM.fit(
        shuffled, emissions={"n": "poisson"}, covariates="dose", lags=1, transition_covariates="heat", restarts=3
    )
    ss.save(fitted, tmp_path / "m.toml")
    model = ss.load(tmp_path / "m.toml")
    assert (
        np.diff(model.report.history).min() > -1e-8 and model.report.converged and model.selection == fitted.selection
    )
    assert model.log_likelihood(table) == approx(
        model.report.log_likelihood
    ) and model.report.log_likelihood > truth.log_likelihood(data)
    assert_allclose(model.emissions.parts[0].slopes, truth.emissions.parts[0].slopes, atol=0.05)
    assert_allclose(model.transitions_at({"heat": 11, "dose": 0}), truth.transitions_at([0, 11]), atol=0.04)
    assert "lag 1" in str(model) and min(model.check(table).tests()["p_independent"]) > 0.001
    assert all(
        row.low < true < row.high for row, true in zip(model.intervals(table, 0.999)["effects"], (1.5, -1), strict=True)
    )


@pytest.mark.parametrize("shift", [0, 1e7])
def test_one_state_is_least_squares_and_its_forecast_the_recursion(shift):
    y = ss.HMM([1], [[1]], ss.Regression([1], [[0.6, 0.2]], [1], lags=2)).sample(300, seed=0).values
    model = ss.HMM.fit(y + shift, 1, lags=2)
    (c, a, b), (squares,) = np.linalg.lstsq(np.column_stack([y[2:] ** 0, y[1:-1], y[:-2]]), y[2:])[:2]
    assert [*model.emissions.slopes[0], *model.emissions.variances] == approx([a, b, squares / 298], rel=1e-6)
    forecast, first = model.forecast(y + shift, 2), c + a * y[-1] + b * y[-2]
    assert (
        forecast.means["value"] - shift == approx([first, c + a * first + b * y[-1]], abs=0.04) and not forecast.exact
    )
    assert np.diff(forecast.interval())[:, 0] == approx(
        3.92 * np.sqrt(squares / 298 * np.array([1, 1 + a * a])), rel=0.02
    )


@pytest.mark.parametrize("pattern", ["left-to-right", [[1, 1, 0], [0, 1, 1], [1, 0, 1]]])
def test_a_pattern_holds(pattern):
    moves = np.array([[0.9, 0.1, 0], [0, 0.9, 0.1], [0, 0, 1] if pattern == "left-to-right" else [0.1, 0, 0.9]])
    truth = ss.HMM([1, 0, 0], moves, ss.Gaussian([3, -3, 0], 1))
    model = ss.HMM.fit(x := truth.sample([40] * 30, seed=0).values, 3, pattern=pattern)
    assert ((model.transitions > 0) == (moves > 0)).all() and model.report.log_likelihood > truth.log_likelihood(x)


@pytest.mark.parametrize("name", ["f.json", "f.toml", "pickle"])
def test_a_lagged_filter_is_the_smoother_and_resumes(driven, name, tmp_path):
    model, data = driven
    x, live = data[0][:9], model.stream(lag=2)
    for t, row in enumerate(x):
        with pytest.raises(ss.InputError, match=f"step {t}, column 'n'"):
            live.update([0.0, 0.5, 0.0, 0.0])
        step, _ = live.update(dict(zip(model.source.columns, row, strict=True))), live.update(data[1][t], "other")
        assert step.surprise == approx(model.log_likelihood(x[:t]) - model.log_likelihood(x[: t + 1]))
        assert step.lagged is None if t < 2 else step.lagged == approx(model.smooth(x[: t + 1])[-3])
        if name != "pickle":
            ss.save(live, tmp_path / name)
        live = pickle.loads(pickle.dumps(live)) if name == "pickle" else ss.load(tmp_path / name)
    assert_allclose(live.pending(), model.smooth(x)[-2:])


def test_a_blank_covariate_in_a_stream_takes_the_value_before(driven):
    model, data = driven
    rows, live = data[0][:8].tolist(), model.stream()
    rows[0][3], rows[3][3], rows[4][3], rows[6][2] = None, None, np.nan, None
    for row in rows:
        live.update(row)
    assert live.log_likelihood == approx(model.log_likelihood(np.array(rows, float)))


def test_a_stream_loses_no_faint_path():
    model = ss.HMM([1, 0], [[0.9, 0.1], [0, 1]], ss.Categorical([[0.99, 0.01, 0], [0.01, 0.99, 0]]))
    live = model.stream()
    last = [live.update(symbol) for symbol in [0] + [1] * 200 + [0] * 400][-1]
    with pytest.raises(ss.ImpossibleEvidence):
        live.update(2)
    assert (live.log_likelihood, last.probabilities[0]) == approx((-988.279396839498, 0.998866213152))


@pytest.mark.parametrize("stop", [1, 25, 70])
def test_an_interrupted_fit_goes_on(stop, tmp_path):
    x, path = random_hmm("gaussian", 2, np.random.default_rng(0)).sample(300, seed=0).values, tmp_path / "c.json"
    options, calls = {"states": range(2, 4), "restarts": 2, "max_iter": 25, "tol": None}, []
    whole = ss.HMM.fit(x, callback=calls.append, **options)
    countdown, later = iter(range(stop, -1, -1)), []

    def interrupt(_):
        if not next(countdown):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        ss.HMM.fit(x, callback=interrupt, checkpoint=ss.Checkpoint(path), **options)
    with pytest.raises(ss.InputError, match="other data or options"):
        ss.HMM.fit(x + 1, checkpoint=ss.Checkpoint(path), **options)
    resumed = ss.HMM.fit(x, callback=later.append, checkpoint=ss.Checkpoint(path), **options)
    assert (resumed.report, resumed.selection) == (whole.report, whole.selection)
    assert len(later) <= len(calls) - stop and not path.exists()


def test_leaps_reach_the_same_peak_sooner():
    truth = ss.HMM([0.5, 0.5], [[0.7, 0.3], [0.4, 0.6]], ss.Gaussian([0, 1.2], 1))
    x = truth.sample(3000, seed=0).values
    quick, plain = truth.refit(x, tol=1e-11), truth.refit(x, tol=None, max_iter=3000)
    assert (
        quick.report.log_likelihood == approx(plain.report.log_likelihood, abs=1e-4)
        and np.diff(quick.report.history).min() > 0
    )
    assert plain.report.history[3 * quick.report.iterations] < quick.report.log_likelihood


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        *(
            (kind, {"covariance_type": form})
            for kind in ("GaussianHMM", "GMMHMM")
            for form in ("diag", "spherical", "full", "tied")
        ),
        ("PoissonHMM", {}),
        ("CategoricalHMM", {}),
    ],
)
def test_a_model_of_hmmlearns_scores_the_same(kind, options):
    hmm = pytest.importorskip("hmmlearn.hmm")
    x = np.random.default_rng(0).poisson(9, (200, 1 if kind == "CategoricalHMM" else 3))
    peer = getattr(hmm, kind)(2, n_iter=2, random_state=0, **options, **({"n_mix": 2} if kind == "GMMHMM" else {})).fit(
        x
    )
    assert ss.HMM.from_hmmlearn(peer).log_likelihood(x) == approx(peer.score(x))


def vowels(path):
    lines = [
        line.split(":") for line in gzip.decompress(path.read_bytes()).decode().splitlines() if line[:1] not in "@#"
    ]
    steps = [np.array([column.split(",") for column in line[:-1]], float).T for line in lines]
    return ss.Sequences(steps), [line[-1] for line in lines]


def test_the_japanese_speakers_are_told_apart(public, tmp_path):
    """Ten-fold cross-validation on the training set chose the settings; `benchmarks.analysis` repeats that."""
    train, test = (vowels(public(f"series/JapaneseVowels_{part}.ts.gz")) for part in ("TRAIN", "TEST"))
    ss.save(
        ss.HMMClassifier.fit(*train, 2, covariance="full", pattern="left-to-right", restarts=1), tmp_path / "c.json"
    )
    assert ss.load(tmp_path / "c.json").evaluate(*test).accuracy >= 0.975
