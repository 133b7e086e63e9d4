"""One contract for every kind of emission. A test class subclasses it, and gives a `case` fixture."""

import pickle
from collections.abc import Callable
from typing import NamedTuple

import naive
import numpy as np
import pytest
from hmm_cases import assert_kernels_match_plain_methods, with_blanks, with_random_chain
from numpy.testing import assert_allclose
from scipy import stats

import sepset as ss
from sepset.core.jit.lanes import LANES
from sepset.distributions.base import resolution


class EmissionCase(NamedTuple):
    random_emission: Callable  # (states, rng)
    scipy_log_density: Callable  # (emission, row, state), where the row is a list with None for blanks
    fit_options: dict
    angles: bool = False

    def random_hmm(self, states, rng):
        return with_random_chain(self.random_emission, states, rng)


def encoded(emission, data):
    return emission.encode(data.steps.reshape(len(data.steps), -1))


def nudged(values, link, move):
    """A parameter after a small move that keeps it in its range."""
    if link in ("real", "angle"):
        return values + move
    if link == "covariance":
        return values + np.tril(move) + np.tril(move, -1).swapaxes(-1, -2)
    scaled = values * np.exp(move)
    if link == "simplex":
        return scaled / scaled.sum(axis=-1, keepdims=True)
    return scaled / (scaled + 1 - values) if link == "probability" else scaled


class EmissionContract:
    def test_queries_match_scipy_and_the_recursions_in_logs(self, case):
        rng = np.random.default_rng(0)
        hmm = case.random_hmm(3, rng)
        data = with_blanks(hmm.sample([1, 9, 4], seed=0).values, 0.2, rng)
        results = hmm.log_forward(data), hmm.log_backward(data), hmm.smooth(data), hmm.pair_marginals(data)
        start, transitions = np.log(hmm.initial), np.log(hmm.transitions)
        for steps, score, alpha, beta, gamma, xi in zip(data, hmm.log_likelihoods(data), *results, strict=True):
            rows = steps.reshape(len(steps), -1).tolist()
            scores = np.array([[case.scipy_log_density(hmm.emissions, row, k) for k in range(3)] for row in rows])
            log_z, _, true_gamma, true_xi = naive.recurse(start, transitions, scores)
            assert score == pytest.approx(log_z)
            assert_allclose(alpha, naive.log_alpha(start, transitions, scores))
            assert_allclose(beta, naive.log_beta(transitions, scores), atol=1e-12)
            assert_allclose(gamma, true_gamma)
            assert_allclose(xi, true_xi)

    @pytest.mark.parametrize("blanks", [0, 0.2])
    def test_lane_kernels_match_the_plain_methods(self, case, blanks):
        rng = np.random.default_rng(1)
        hmm = case.random_hmm(5, rng)
        data = with_blanks(hmm.sample([101 * LANES], seed=0).values, blanks, rng)
        assert_kernels_match_plain_methods(hmm.emissions, encoded(hmm.emissions, data))

    @pytest.mark.parametrize("blanks", [0, 0.2])
    def test_an_iteration_is_the_plain_methods_on_the_smoothed_states(self, case, blanks):
        rng = np.random.default_rng(1)
        hmm = case.random_hmm(5, rng)
        data = with_blanks(hmm.sample([101] * 16 + [7, 30], seed=0).values, blanks, rng)
        x = encoded(hmm.emissions, data)
        filled = ~np.isnan(x).all(axis=1)
        statistics = hmm.emissions.statistics(x[filled], hmm.smooth(data).steps[filled])
        expected = hmm.emissions.reestimate(statistics, ss.FitSettings(resolution(x))).estimates()
        for name, (values, _) in hmm.refit(data, max_iter=1, tol=None).emissions.estimates().items():
            assert_allclose(values, expected[name][0], rtol=1e-6, atol=1e-9)

    @pytest.mark.parametrize("smoothing", [0, 0.5])
    def test_em_never_lowers_its_objective(self, case, smoothing):
        rng = np.random.default_rng(2)
        for _ in range(5):
            states = int(rng.integers(1, 5))
            lengths = rng.integers(1, 40, rng.integers(1, 6)).tolist()
            data = with_blanks(case.random_hmm(2, rng).sample(lengths, seed=1).values, rng.choice([0, 0.3]), rng)
            history = (
                case.random_hmm(states, rng).refit(data, max_iter=30, tol=None, smoothing=smoothing).report.history
            )
            assert len(history) == 31
            assert np.diff(history).min() > -1e-6 * sum(lengths)

    def test_a_labelled_fit_ends_at_a_peak(self, case):
        values, states = case.random_hmm(2, np.random.default_rng(3)).sample([1500], seed=0)
        fitted = ss.HMM.fit(values, labels=states, initial="free", **case.fit_options)
        further = fitted.refit(values, labels=states, max_iter=20, tol=None)
        assert further.report.log_likelihood < fitted.report.log_likelihood + 0.01

    def test_a_default_fit_recovers_the_model_from_its_samples(self, case):
        rng = np.random.default_rng(3)
        truth = case.random_hmm(3, rng)
        train, test = (with_blanks(truth.sample([400] * 10, seed=seed).values, 0.05, rng) for seed in (0, 1))
        fitted = ss.HMM.fit(train, 3, smoothing=0.1, restarts=4, **case.fit_options)
        assert fitted.report.log_likelihood > truth.log_likelihood(train)
        assert fitted.log_likelihood(test, unknown="missing") > truth.log_likelihood(test) - 70

    @pytest.mark.parametrize("name", ["m.json", "m.toml", "m.json.gz", "pickle"])
    def test_a_model_comes_back_bit_for_bit(self, case, name, tmp_path):
        start = case.random_hmm(3, np.random.default_rng(4))
        data = start.sample(200, seed=0).values
        model = start.refit(data, max_iter=3)
        if name != "pickle":
            ss.save(model, tmp_path / name)
        back = pickle.loads(pickle.dumps(model)) if name == "pickle" else ss.load(tmp_path / name)
        assert (back.report, back.states, repr(back.emissions)) == (model.report, model.states, repr(model.emissions))
        assert back.log_forward(data).tobytes() == model.log_forward(data).tobytes()

    def test_em_ends_at_a_peak_whatever_is_frozen(self, case):
        truth = case.random_hmm(2, np.random.default_rng(6))
        data = truth.sample(600, seed=0).values
        for frozen in [(), *truth.emissions.parameters[:2]]:
            fitted = truth.refit(data, freeze=frozen, tol=1e-12)
            held = {"variances", "covariances"} if "variances" in frozen else {frozen}
            free = {"transitions": (fitted.transitions, "simplex")}
            for name, (values, link) in fitted.emissions.estimates().items():
                if name.rpartition(".")[2] in held:
                    assert (values == truth.emissions.estimates()[name][0]).all()
                else:
                    free[name] = values, link

            rng = np.random.default_rng(0)
            for _ in range(6):
                moves = {name: rng.normal(size=values.shape) * 1e-4 for name, (values, _) in free.items()}
                for sign in (1, -1):
                    moved = {name: nudged(*free[name], sign * move) for name, move in moves.items()}
                    transitions = moved.pop("transitions")
                    nearby = ss.HMM(fitted.initial, transitions, fitted.emissions.replaced(moved))
                    assert nearby.log_likelihood(data) < fitted.report.log_likelihood + 1e-7

    def test_residuals_are_normal_and_forecasts_cover(self, case):
        model = case.random_hmm(2, np.random.default_rng(7))
        drawn = model.sample([2] * 4000, seed=0).values
        for z in model.check(drawn).residuals.steps.T:
            assert stats.kstest(z, "norm").pvalue > 1e-4
        forecast, second = model.forecast(steps=2, level=0.8), drawn.steps[1::2].reshape(4000, -1)
        for name, column in zip(model.columns, second.T, strict=True):
            if name in forecast.symbols:
                assert {s: p[1] for s, p in forecast.symbols[name].items()} == pytest.approx(
                    {s: np.mean(column == s) for s in forecast.symbols[name]}, abs=0.03
                )
                continue
            (low, high), x = forecast.interval(name)[1], column.astype(float)
            if case.angles:
                x = (x - forecast.means[name][1] + np.pi) % (2 * np.pi) + forecast.means[name][1] - np.pi
            else:
                assert forecast.means[name][1] == pytest.approx(x.mean(), abs=4 * stats.sem(x))
            assert max(np.mean(x < low), np.mean(x > high)) < 0.12 and min(np.mean(x <= low), np.mean(x >= high)) > 0.08

    def test_a_stream_is_the_filter(self, case):
        model = case.random_hmm(3, rng := np.random.default_rng(8))
        x, live = with_blanks(model.sample([12], seed=0).values, 0.2, rng)[0], model.stream()
        assert_allclose([live.update(row).probabilities for row in x], model.filter(ss.Sequences([x]))[0])
        assert live.log_likelihood == pytest.approx(model.log_likelihood(x))

    def test_it_can_be_shown(self, case):
        model = case.random_hmm(2, np.random.default_rng(5))
        assert "Transitions" in str(model)
        assert "<table>" in model._repr_html_()
        data = model.sample([30, 10], seed=0).values
        assert "Forecast" in str(model.forecast(data[0]))
        for figure in (ss.plot(model), ss.plot(model, data)):
            assert figure._repr_png_().startswith(b"\x89PNG")
