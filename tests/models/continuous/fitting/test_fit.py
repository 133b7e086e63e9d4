"""Fits of rates, against closed forms, SciPy and each other."""

import pickle
from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from pytest import approx
from scipy.linalg import expm, logm
from visit_cases import PATTERN, RATES, STATES, log_likelihood_by_rows, patients, visits

import sepset as ss
from sepset.core.errors import CannotSolve, TooLarge

EFFECTS = {"dose": None, "arm": "well>ill"}


def fit(table, covariates=(), weights=None, **options):
    data = visits(table, *covariates, weights=weights)
    return ss.ContinuousChain.fit(data, PATTERN, "dead", covariates, states=STATES, **options)


def subjects(*rows, weights=None):
    """From a (states, times) for each subject."""
    table = {
        "id": [number for number, (states, _) in enumerate(rows) for _ in states],
        "state": [state for states, _ in rows for state in states],
        "years": [float(time) for _, times in rows for time in times],
    }
    return visits(table, ties="keep").with_weights(weights)


@pytest.fixture(scope="module")
def chain():
    return fit(patients(), EFFECTS)


def test_the_likelihood_is_scipys_with_blanks_and_changing_covariates(chain):
    expected = log_likelihood_by_rows(patients(), lambda row: chain.given({name: row[name] for name in EFFECTS}).rates)
    assert chain.report.log_likelihood == approx(expected, rel=1e-12)
    assert chain.log_likelihood(patients()) == approx(expected, rel=1e-12)
    assert chain.given({"dose": 2, "arm": "c"}).log_likelihood(patients()) == approx(expected, rel=1e-12)


def test_batches_of_bridges_add_up(chain, monkeypatch):
    whole = chain.log_likelihoods(patients())
    monkeypatch.setattr("sepset.models.continuous.fitting.objective._BATCH_CELLS", 500)
    assert_allclose(chain.log_likelihoods(patients()), whole)


def test_it_is_a_maximum_whose_curvature_gives_the_errors():
    table = patients(60)
    chain = fit(table, {"dose": "well>ill"})
    rows = [*chain.intervals()["rates"], *chain.intervals()["hazard_ratios"]]
    peak = np.log([row.estimate for row in rows])

    def value(point):
        def generator(row):
            rates = np.zeros((3, 3))
            rates[RATES > 0] = np.exp(point[:4])
            rates[0, 1] *= np.exp(point[4] * row["dose"])
            return rates - np.diag(rates.sum(axis=1))

        return log_likelihood_by_rows(table, generator)

    step = 1e-3
    changes = step * np.eye(5)
    top = value(peak)
    above, below = (np.array([value(peak + sign * change) for change in changes]) for sign in (1, -1))
    assert_allclose((above - below) / (2 * step), 0, atol=1e-4)
    bends = above + below - 2 * top
    hessian = np.diag(bends)
    for i, j in zip(*np.triu_indices(5, 1), strict=True):
        both = value(peak + changes[i] + changes[j]) + value(peak - changes[i] - changes[j]) - 2 * top
        hessian[i, j] = hessian[j, i] = (both - bends[i] - bends[j]) / 2
    errors = np.sqrt(np.diag(np.linalg.inv(-hessian / step**2)))
    assert_allclose([row.error / row.estimate for row in rows], errors, 1e-4)
    assert_allclose([row.high for row in rows], np.exp(peak + 1.959964 * errors), 1e-3)


def test_even_visits_give_the_logarithm_of_the_counted_matrix():
    counts = np.array([[80, 15, 5], [20, 60, 20], [10, 25, 65]])
    data = subjects(*(((r, s), (0, 2)) for r in range(3) for s in range(3)), weights=counts.ravel())
    assert_allclose(ss.ContinuousChain.fit(data).rates, logm(counts / 100) / 2, 1e-8)


@pytest.mark.parametrize("exact", [True, "all", ["a", "b"]])
def test_full_histories_give_jumps_over_time_at_risk(exact):
    data = subjects(("abab", (0, 1e6, 1e6 + 0.5, 3e6)), (["b", None, "a", "a"], (0, 0.1, 0.25, 1e6)))
    chain = ss.ContinuousChain.fit(data, exact=exact)
    expected = np.array([2 / (4e6 - 0.75), 2 / 0.75])
    assert_allclose([chain.rates[0, 1], chain.rates[1, 0]], expected, 1e-10)
    assert chain.log_likelihood(data) == approx(2 * np.log(expected).sum() - 4)
    assert_allclose([row.error for row in chain.intervals()["rates"]], expected / np.sqrt(2))


def test_full_histories_are_known_when_simulated_and_suspected_otherwise():
    histories = ss.ContinuousChain(RATES, STATES, "well").simulate(30, 0, subjects=2000)
    assert_allclose(ss.ContinuousChain.fit(histories, states=STATES).rates[RATES > 0], RATES[RATES > 0], 0.1)
    with pytest.raises(ss.InputError, match="changes at every row"):
        ss.ContinuousChain.fit(ss.Sequences.from_table(histories.to_frame(), by="subject", order="time"))


def test_a_large_study_with_two_arms_recovers_its_rates():
    rng = np.random.default_rng(0)
    arms = []
    for arm, factor in enumerate([1, 2]):
        times = np.cumsum(rng.gamma(3, 0.1, (1500, 8)), axis=1)
        sample = ss.ContinuousChain(factor * RATES, STATES, "well").sample(list(times), arm, exact="dead").to_frame()
        arms.append(sample.select("state", id=pl.col("subject") * 2 + arm, years="time", arm=arm))
    chain = fit(pl.concat(arms), ["arm"])
    assert chain.log_likelihood(pl.concat(arms)) == approx(chain.report.log_likelihood, rel=1e-12)
    intervals = chain.intervals(0.999)
    assert all(row.low < 2 < row.high for row in intervals["hazard_ratios"])
    assert all(row.low < rate < row.high for row, rate in zip(intervals["rates"], RATES[RATES > 0], strict=True))


def test_a_weight_is_so_many_copies():
    table = patients(60)
    copies = pl.concat(table.filter(pl.col("n") > k).with_columns(pl.col("id") + 1000 * k) for k in range(3))
    weighted, copied = fit(table, ["dose"], "n"), fit(copies, ["dose"])
    assert weighted.log_likelihood(table) == approx(copied.report.log_likelihood)
    assert_allclose(weighted.initial, copied.initial)
    assert_allclose(
        [row[4:8] for row in weighted.intervals().rows], [row[4:8] for row in copied.intervals().rows], 1e-5
    )
    assert_allclose(weighted.prevalence(table, [1, 3]).observed, copied.prevalence(copies, [1, 3]).observed)


@pytest.mark.parametrize("weight", [1e-9, 1e12])
def test_the_size_of_the_weights_does_not_matter(weight):
    chain = fit(patients().with_columns(n=weight), weights="n")
    assert_allclose(chain.rates, fit(patients()).rates, 1e-8)
    assert not any(row.status for row in chain.intervals().rows)


@pytest.mark.parametrize("factor", [1e-12, 1e9])
def test_units_do_not_matter(chain, factor):
    rescaled = fit(patients().with_columns(pl.col("years") * factor, (pl.col("dose") + 2000) / factor), EFFECTS)
    assert_allclose(rescaled.given({"dose": 2001 / factor}).rates * factor, chain.given({"dose": 1}).rates, 1e-6)
    assert not any(row.status for row in rescaled.intervals().rows)


def test_dates_count_in_the_named_unit():
    dates = [datetime(2020, 1, 1) + timedelta(days=365.25 * years) for years in patients()["years"]]
    dated = patients().with_columns(years=pl.Series(dates))
    plain = fit(patients())
    assert_allclose(fit(dated, unit="year").rates, plain.rates, 1e-8)
    in_days = fit(dated)
    assert in_days.unit == "days"
    assert_allclose(in_days.rates * 365.25, plain.rates, 1e-8)
    with pytest.raises(ss.InputError, match="no named unit"):
        plain.log_likelihood(dated)
    assert plain.log_likelihood(dated, unit="years") == approx(plain.report.log_likelihood)


@pytest.mark.parametrize(
    "pattern",
    [
        RATES,
        (RATES > 0).tolist(),
        ["well > ill > well", "well->dead, ill>dead"],
        [("well", "ill"), ("well", "dead"), ("ill", "well"), ("ill", "dead")],
        {"well": ["ill", "dead"], "ill": {"well": 1, "dead": 2}},
        np.array([("well", "ill"), ("well", "dead"), ("ill", "well"), ("ill", "dead")]),
        np.ones((3, 3)),
        None,
    ],
)
def test_each_form_of_a_pattern(pattern):
    chain = ss.ContinuousChain.fit(visits(patients()), pattern, "dead", states=STATES)
    assert_allclose(chain.rates, fit(patients()).rates)


def test_a_rate_that_is_not_needed_is_zero():
    chain = ss.ContinuousChain.fit(subjects(("aab", (0, 1, 2)), ("abb", (0, 2, 3))), "a>b,b>a")
    assert chain.rates[1, 0] == 0
    assert [row.status for row in chain.intervals()["rates"]] == ["", "boundary"]
    assert "a rate of 0 for b>a" in chain.report.notes[0]
    assert chain.refit(subjects(("aabba", (0, 1, 2, 3, 4)), ("bbaa", (0, 1, 2, 3)))).rates[1, 0] > 0.1


def test_rates_that_visits_cannot_time_are_said_to_be_so():
    forgetful = subjects(*((pair, (0, 1)) for pair in ("aa", "ab", "ba", "bb")), weights=[4, 6, 6, 4])
    assert "without bound for a>b, b>a" in ss.ContinuousChain.fit(forgetful).report.notes[-1]
    unseen = subjects(("aa", (0, 2)), ("ac", (0, 0.1)), ("aac", (0, 1, 2)))
    assert "without bound" in ss.ContinuousChain.fit(unseen, "a>b>c", states=list("abc")).report.notes[0]


@pytest.mark.parametrize("weight", [1, 1e6])
def test_a_ridge_is_not_identified(weight):
    """Only the sum of the two ways out shows, since the states between are never seen."""
    data = subjects(("aa", (0, 1)), ("ad", (0, 1)), weights=[70 * weight, 30 * weight])
    chain = ss.ContinuousChain.fit(data, "a>b>d,a>c>d,e>a", states=list("abcde"))
    rows = chain.intervals()
    assert {row.status for row in rows["rates"]} <= {"not identified", "boundary"}
    assert rows["rates"][-1].status == "not identified"
    assert rows["mean_stays"][0].estimate == approx(-1 / np.log(0.7), rel=1e-3)
    assert rows["mean_stays"][0].status == ""


def test_collinear_covariates_are_not_identified():
    chain = fit(patients().drop_nulls().with_columns(double=2 * pl.col("dose")), ["dose", "double"])
    assert {row.status for row in chain.intervals()["hazard_ratios"]} == {"not identified"}
    assert {row.status for row in chain.intervals()["rates"]} == {""}


def test_refit_holds_what_is_frozen(chain):
    again = chain.refit(patients(80, 1), freeze=["ill>dead", "arm"])
    fixed = [(row.state, row.covariate) for row in again.intervals().rows if row.status == "fixed"]
    assert fixed == [("ill", ""), ("well", "arm=b"), ("well", "arm=c")]
    assert again.rates[1, 2] == approx(chain.rates[1, 2], rel=1e-14)
    assert again.n_parameters == chain.n_parameters - 3
    assert again.report.log_likelihood > chain.log_likelihood(patients(80, 1))
    assert_allclose(chain.refit(patients(), freeze=["rates", "effects"]).rates, chain.rates)
    assert_allclose(
        ss.ContinuousChain(RATES, STATES).refit(visits(patients()), exact="dead").rates, fit(patients()).rates
    )


def test_a_forecasts_interval_is_that_of_its_one_rate():
    data = subjects(("ab", (0, 1)), ("ab", (0, 3)), ("aa", (0, 4)), weights=[20, 20, 10])
    forecast = ss.ContinuousChain.fit(data, exact="b").forecast(at=[0, 2], start="a", level=0.9)
    stays = np.exp(-2 / 3)
    margin = 1.644854 * (2 / 3) / (1 - stays) / np.sqrt(40)
    odds = stays / (1 - stays) * np.exp([-margin, margin])
    assert_allclose([forecast.low[1, 0], forecast.high[1, 0]], odds / (1 + odds), 1e-6)
    assert forecast.low[0].tolist() == forecast.high[0].tolist() == [1, 0]


def test_a_forecast_takes_the_subjects_own_covariates(chain):
    rows = {"years": [0, 1, 1.5], "state": ["ill", None, None], "dose": [1, -1, 0.5], "arm": ["b", None, None]}
    first, second, last = (chain.given({"dose": dose, "arm": "b"}).rates for dose in rows["dose"])
    expected = (expm(first) @ expm(second / 2) @ expm(3 * last))[1]
    assert_allclose(chain.forecast(rows, 3).probabilities[0], expected)
    assert "arm=a" in chain.forecast(at=3, covariates={"dose": 1}).notes[0]
    assert_allclose(chain.forecast(["well", "ill"], 3).probabilities[0], chain.distribution(3, "ill"))


def test_prevalence_agrees_with_the_true_chain_whoever_drops_out():
    truth = ss.ContinuousChain(RATES, STATES, "well")
    rng = np.random.default_rng(0)
    data = truth.sample([np.arange(0, rng.uniform(1, 8), 0.2) for _ in range(4000)], 0, exact="dead")
    prevalence = truth.prevalence(data, [5, 0, 2], exact="dead")
    assert_allclose(prevalence.fitted, truth.distribution([5, 0, 2]), atol=1e-12)
    assert_allclose(prevalence.observed, prevalence.fitted, atol=0.025)
    assert prevalence.followed[1] == 4000


def test_a_likelihood_below_the_range_of_a_double():
    chain = ss.ContinuousChain({"a": {"b": 1.0}, "b": {"c": 2.0}})
    assert_allclose(
        chain.log_likelihoods(subjects(("aa", (0, 5e3)), ("bc", (0, 1e6))), exact="c"), [-5e3, np.log(2) - 2e6]
    )


def test_an_outlier_that_blocks_the_search_is_named():
    data = subjects(("ab", (0, 1)), ("aa", (0, 1)), ("aa", (0, 5000)), weights=[1e6, 1e6, 1])
    with pytest.raises(CannotSolve, match="subject 2, row 5"):
        ss.ContinuousChain.fit(data)


def test_files_and_pickles_keep_everything(chain, tmp_path):
    ss.save(chain, tmp_path / "chain.toml")
    for copy in (ss.load(tmp_path / "chain.toml"), pickle.loads(pickle.dumps(chain))):
        assert copy.intervals() == chain.intervals()
        assert copy.log_likelihood(patients()) == chain.log_likelihood(patients())


@pytest.mark.parametrize(
    ("states", "times", "options", "message"),
    [
        ("abda", (0, 1, 2, 3), {"exact": "d"}, "subject 1, row 6: a visit, in state 'a', comes after 'd' at row 5"),
        ("add", (0, 1, 2), {"exact": "d"}, "subject 1, row 5: a visit, in state 'd', comes after 'd'"),
        (["b", None, "a"], (0, 1, 2), {"pattern": "a>b>d"}, r"subject 1, row 5: .* from 'b' \(at row 3\) to 'a'"),
        ("ad", (0, 1), {"pattern": "a>b>d", "exact": True}, "subject 1, row 4: .* in one jump"),
        ("abd", (0, 1, 1), {}, "subject 1, row 5: two states at one time: 'd' here, and 'b' at row 4"),
        ("ab", (0, np.inf), {}, "row 4: column 'years' .* is infinite"),
        (
            "ab",
            (0, 1),
            {"pattern": [[0, -1, 0], [0, 0, 1], [0, 0, 0]]},
            "-1 from 'a' to 'b'; a rate cannot be negative",
        ),
        ("ab", (0, 1), {"pattern": "a>c"}, "unknown state 'c'"),
        ("ab", (0, 1), {"pattern": "a-b"}, "FROM>TO"),
        ("ab", (0, 1), {"pattern": np.ones((2, 2))}, "shape"),
        ("ab", (0, 1), {"exact": "death"}, "unknown exact state"),
        ("ab", (0, 1), {"unit": "fortnights"}, "unknown unit"),
        ("ab", (0, 1), {"covariates": "age"}, "must be among the data's columns"),
    ],
)
def test_mistakes_are_named(states, times, options, message):
    with pytest.raises(ss.InputError, match=message):
        ss.ContinuousChain.fit(subjects(("abd", (0, 1, 2)), (states, times)), **options)


def test_covariates_that_cannot_be_used(chain):
    with pytest.raises(ss.InputError, match=r"subject 3, row .*'dose' is blank"):
        fit(patients().with_columns(dose=pl.when(pl.col("id") != 3).then("dose")), ["dose"])
    with pytest.raises(ss.InputError, match="never differs"):
        fit(patients().with_columns(dose=1), ["dose"])
    with pytest.raises(ss.InputError, match="dead>well, which is not among"):
        fit(patients(), {"dose": "dead>well"})
    with pytest.raises(ss.InputError, match="unknown level of 'arm'"):
        chain.given({"arm": "z"})
    with pytest.raises(ss.InputError, match="needs the time of each row"):
        ss.ContinuousChain.fit(["a", "b"])


def test_too_many_parameters_are_refused():
    with pytest.raises(TooLarge, match="limit is 1,000"):
        ss.ContinuousChain.fit(subjects(((0, 1), (0, 1))), np.ones((40, 40)), states=range(40))
