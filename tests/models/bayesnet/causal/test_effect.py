"""Effects, against simulations whose truth is known, exact sums, and the published figure for NHEFS."""

import numpy as np
import polars as pl
import pytest
from pytest import approx
from scipy.special import expit

import sepset as ss

DOOR = [("u", "t"), ("u", "y"), ("t", "m"), ("m", "y")]


def coin(rng, probabilities):
    return (rng.random(len(probabilities)) < probabilities).astype(int)


def variables_of(rows):
    return ss.BayesNet.fit(rows, [], bins=3, columns=list(rows))


def estimate(rows, net=None, **keywords):
    """The effect of t on y. Unless a graph is given, all other columns are confounders."""
    if "edges" not in keywords:
        keywords["confounders"] = [name for name in rows if name not in ("t", "y")]
    return (net or variables_of(rows)).effect("t", "y", rows, **keywords)


def plain(size=2000):
    rng = np.random.default_rng(0)
    z, noise = rng.normal(size=(2, size))
    t = coin(rng, expit(z))
    return {"z": z, "t": t, "y": t + z**2 + noise}


# Each of these draws rows in which the effect is 1, and gives the keywords of the question.


def curved(rng, z, w, noise):
    t = coin(rng, expit(z**2 - 1))
    return {"z": z, "t": t, "y": t + 2 * z**2 + noise}, {}


def stepped(rng, z, w, noise):
    t = coin(rng, 0.2 + 0.6 * (z > 0.3))
    return {"z": z, "t": t, "y": t + 4 * (z > 0.3) + noise}, {}


def parity(rng, z, w, noise):
    a, b, c = rng.integers(2, size=(3, len(z)))
    t = coin(rng, 0.2 + 0.6 * (a ^ b ^ c))
    return {"a": a, "b": b, "c": c, "t": t, "y": 2 * t * a + 3 * (a ^ b ^ c) + noise}, {}


def parity_and_a_number(rng, z, w, noise):
    rows, _ = parity(rng, z, w, noise)
    return rows | {"z": z, "y": rows["y"] + z}, {}


def product_of_numbers(rng, z, w, noise):
    t = coin(rng, expit(z * w))
    return {"z": z, "w": w, "t": t, "y": t * z**2 + 2 * z * w + noise}, {}


def three_levels(rng, z, w, noise):
    t = np.argmax(np.outer([0, 1, -1], z) + rng.gumbel(size=(3, len(z))), axis=0)
    return {"z": z, "t": t, "y": t * (0.5 + z) + z**2 + noise}, {"values": (0, 2)}


def slope(rng, z, w, noise):
    t = z**2 + w
    return {"z": z, "t": t, "y": t * (1 + z) + 2 * z**2 + noise}, {}


def two_doses(rng, z, w, noise):
    t = z + w
    return {"z": z, "t": t, "y": t**2 + np.sin(t) - t * np.sin(1) + 2 * z + noise}, {"values": (0, 1)}


def blanks_that_follow_the_outcome(rng, z, w, noise):
    t = coin(rng, expit(z))
    y = t * (1 + z) + z + noise
    return {"z": np.where(coin(rng, expit(y / 2 - 1)), np.nan, z), "t": t, "y": y}, {}


def blank_outcomes(rng, z, w, noise):
    t = coin(rng, expit(z))
    return {"z": z, "t": t, "y": np.where(coin(rng, expit(z - 1)), np.nan, t * (1 + 2 * z) + noise)}, {}


def survey(rng, z, w, noise):
    chance = 0.2 + 0.7 * expit(2 * z)
    kept = coin(rng, chance) > 0
    t = coin(rng, expit(z))
    rows = {"z": z[kept], "t": t[kept], "y": (t * (1 + 2 * z) + noise)[kept]}
    return rows, {"weights": 1 / chance[kept], "weights_are": "survey"}


def numbered_hospitals(rng, z, w, noise):
    hospital = rng.integers(60, size=len(z))
    t = coin(rng, expit(0.7 * w[hospital]))
    return {"hospital": 1000 + 7 * hospital, "z": z, "t": t, "y": t + 3 * w[hospital] + z + noise}, {}


def front_door(rng, z, w, noise):
    t = z + w
    m = t + rng.normal(size=len(z))
    return {"t": t, "m": m, "y": m + 3 * z + noise}, {"edges": DOOR, "hidden": "u"}


def front_door_with_a_covariate(rng, z, w, noise):
    t = coin(rng, expit(z + w))
    m = t + w + rng.normal(size=len(z))
    rows = {"t": t, "m": m, "w": w, "y": (1 + z) * m + 3 * z + w + noise}
    return rows, {"edges": [*DOOR, ("w", "t"), ("w", "m"), ("w", "y")], "hidden": "u"}


@pytest.mark.parametrize(
    "world",
    [
        curved,
        stepped,
        parity,
        parity_and_a_number,
        product_of_numbers,
        three_levels,
        slope,
        two_doses,
        blanks_that_follow_the_outcome,
        blank_outcomes,
        survey,
        numbered_hospitals,
        front_door,
        front_door_with_a_covariate,
    ],
)
def test_the_estimate_is_unbiased_and_its_interval_covers(world):
    rng = np.random.default_rng(0)
    samples = [world(rng, *rng.normal(size=(3, 1500))) for _ in range(60)]
    net = variables_of(samples[0][0])
    effects = [estimate(rows, net, resamples=300, **keywords) for rows, keywords in samples]
    estimates = np.array([effect.estimate for effect in effects])
    lows, highs = np.array([effect.interval for effect in effects]).T
    assert abs(estimates.mean() - 1) < 0.6 * estimates.std() < 0.1
    assert np.mean((lows < 1) & (highs > 1)) >= 0.85
    assert np.median(highs - lows) < 6 * estimates.std()


@pytest.mark.parametrize("numeric", ["bins", "gaussian"])
def test_quitting_smoking_adds_weight(public, numeric):
    rows = pl.read_csv(public("reference/nhefs.csv"))
    ends = ("qsmk", "wt82_71")
    edges = [ends, *((name, end) for name in rows.columns if name not in ends for end in ends)]
    net = ss.BayesNet.fit(rows, edges, numeric=numeric)
    effect = net.effect(*ends, data=rows)
    assert effect.estimate == approx(3.35, abs=0.1)
    assert effect.interval == approx((2.5, 4.2), abs=0.2)
    if numeric == "gaussian":
        assert net.effect(*ends).estimate == approx(3.3812, abs=1e-4)
    else:
        with pytest.raises(ss.InputError, match=r"never seen.*Give `data`"):
            net.effect(*ends)


@pytest.fixture(scope="module")
def clinic():
    rng = np.random.default_rng(0)
    return ss.BayesNet(
        [
            ss.CPT("u", ["old", "young"], [0.4, 0.6]),
            ss.CPT("t", ["high", "none", "low"], [[0.5, 0.2, 0.3], [0.1, 0.6, 0.3]], "u"),
            ss.CPT("m", ["yes", "no"], [[0.8, 0.2], [0.1, 0.9], [0.5, 0.5]], "t"),
            ss.CPT("y", ["better", "same", "worse"], rng.dirichlet([3, 3, 3], (2, 2)), ["u", "m"]),
        ]
    )


@pytest.mark.parametrize(("hidden", "method"), [((), "strata"), ("u", "front door")])
def test_the_exact_distribution_as_counts_gives_the_exact_effect(clinic, hidden, method):
    rows = clinic.joint(list("utmy")).to_frame()
    counts = np.rint(1e12 * rows["probability"].to_numpy())
    effect = clinic.effect("t", "y", rows, weights=counts, hidden=hidden)
    after = {value: clinic.marginals(["y"], do={"t": value})["y"] for value in ("none", "high", "low")}
    truths = [after[value][state] - after["none"][state] for value in ("high", "low") for state in after["none"]]
    assert effect.method == method
    assert effect.to_frame()["estimate"].to_list() == approx(truths, abs=1e-9)
    assert clinic.effect("t", "y").to_frame()["estimate"].to_list() == approx(truths, abs=1e-12)


def test_one_contrast_is_chosen_by_values_and_state(clinic):
    with pytest.raises(ss.InputError, match=r"6 contrasts.*`values`.*`state`"):
        _ = clinic.effect("t", "y").estimate
    effect = clinic.effect("t", "m", values=["low", "high"])
    assert (effect.estimate, effect.interval, effect.exact) == (approx(0.3), None, True)
    assert "P(m=yes)" in str(effect)
    table = clinic.cpts["y"].table
    among_old = clinic.effect("m", "y", state="worse", evidence={"u": "old"})
    assert among_old.estimate == approx(table[0, 0, 2] - table[0, 1, 2])


def test_a_linear_network_gives_the_sum_over_paths():
    nodes = [ss.Linear("t", 1e6, variance=4), ss.Linear("m", 0, {"t": 2}), ss.Linear("y", 0, {"t": 1, "m": 3})]
    net = ss.BayesNet([*nodes, ss.Softmax("ill", ["no", "yes"], [0, 0], {"t": [0, 1]})])
    assert net.effect("t", "y").estimate == approx(7)
    assert net.effect("t", "y", values=(1, 3)).estimate == approx(14)
    assert net.effect("t", "ill", values=(0, 1)).estimate == approx(expit(1) - 0.5)
    with pytest.raises(ss.InputError, match="not a straight line"):
        net.effect("t", "ill")


def test_no_directed_path_is_exactly_no_effect(clinic):
    for data in (None, clinic.sample(50, seed=0)):
        effect = clinic.effect("y", "t", data)
        assert (effect.estimate, effect.interval, effect.exact) == (0, (0, 0), True)
        assert "no directed path" in str(effect).lower()


@pytest.mark.parametrize(("scale", "shift"), [(1e-8, 0), (1e8, 0), (1, 1e9)])
def test_units_do_not_matter(scale, shift):
    rows = plain()
    moved = {name: values if name == "t" else values * scale + shift for name, values in rows.items()}
    assert np.divide(estimate(moved).interval, scale) == approx(estimate(rows).interval, abs=1e-4)
    dose = rows["z"] + np.random.default_rng(1).normal(size=2000)
    assert estimate(moved | {"t": dose * scale + shift}).estimate == approx(
        estimate(rows | {"t": dose}).estimate, abs=1e-4
    )


def test_constant_and_repeated_columns_do_no_harm():
    rows = plain()
    more = rows | {"again": 2 * rows["z"] + 1, "one": np.ones(2000), "half": np.full(2000, 0.5)}
    assert estimate(more).estimate == approx(estimate(rows).estimate, abs=0.005)


def test_counts_are_repeated_rows():
    rows = plain(500)
    counts = np.random.default_rng(0).integers(3, size=500)
    rows["z"] = np.sign(rows["z"]).astype(int)
    counted = estimate(rows, weights=counts)
    repeated = estimate({name: values.repeat(counts) for name, values in rows.items()})
    assert (counted.estimate, *counted.interval) == approx((repeated.estimate, *repeated.interval))


def test_the_seed_moves_only_the_interval_and_the_level_widens_it():
    rows = plain()
    first, again, other = (estimate(rows, seed=seed) for seed in (1, 1, 2))
    assert first.interval == again.interval != other.interval
    assert first.estimate == other.estimate
    assert np.ptp(estimate(rows, level=0.5).interval) == approx(2 * 0.674 * first.standard_error, rel=0.1)


def test_more_rows_than_are_searched():
    rng = np.random.default_rng(0)
    rows, _ = curved(rng, *rng.normal(size=(3, 100_000)))
    assert estimate(rows, variables_of(plain())).estimate == approx(1, abs=0.03)


def test_an_event_that_was_never_seen_is_not_ruled_out():
    low, high = estimate({"t": [0, 1] * 10, "y": [0, 1] * 10}).interval
    assert (low, high) == (approx(1 - np.sqrt(2) * (1 - 0.05**0.1)), 1)


def test_blanks_are_counted_and_avoided_where_another_set_serves():
    rows = plain()
    rows["p"] = np.where(np.arange(2000) < 100, np.nan, rows["z"][::-1])
    assert "100 of 2,000 rows have a blank in 'p'. They were dropped" in str(estimate(rows, blanks="drop"))
    effect = estimate(rows, edges=[("z", "t"), ("z", "y"), ("p", "y"), ("t", "y")])
    assert (effect.rows, effect.adjusted_for) == (2000, ("z",))
    rows["y"] = np.where(rows["z"] > 0.5, np.nan, rows["y"])
    with pytest.raises(ss.InputError, match=r"'y' is blank in all of the \d+ cases with z from 0\.5"):
        estimate(rows)


def test_it_stops_where_nobody_can_be_compared_and_says_where():
    rng = np.random.default_rng(0)
    z, w, y = rng.normal(size=(3, 2000))
    g = rng.integers(3, size=2000)
    fair = rng.integers(2, size=2000)
    rows = {"z": z, "w": w, "g": g, "t": fair, "y": y}
    for t, words in [
        (fair * (g > 0), r"t=1 never occurs among the \d+ cases with g=0"),
        (fair * (z < 1.2), r"z from 1\.(19|2)"),
        (fair * ((g > 0) | (z < 0)), "with g=0, z from"),
        ((z + w > 0).astype(int), "mostly have [zw] from"),
        (z + z**2, "all but fixed"),
        (z * (g > 0), "never varies.*g=0"),
        ((np.arange(2000) < 2).astype(int), "2 cases with t=1"),
    ]:
        with pytest.raises(ss.InputError, match=f"no overlap.*{words}"):
            estimate(rows | {"t": t})
    with pytest.raises(ss.InputError, match="never reaches 9"):
        estimate(rows | {"t": z + y}, values=(0, 9))
    with pytest.raises(ss.InputError, match="never comes near"):
        estimate(rows | {"t": z + 0.2 * y}, values=(-1, 1))

    assert estimate(rows | {"t": fair * (g > 0)}, evidence={"g": {1, 2}}).rows == (g > 0).sum()
    assert estimate(rows | {"t": fair * (z < 1.2)}, evidence={"z": ss.Between(None, 1)}).rows == (z <= 1).sum()


def test_a_rare_stratum_with_one_arm_is_bridged():
    rng = np.random.default_rng(0)
    g = np.append(rng.integers(2, size=1996), [2] * 4)
    t = coin(rng, np.array([0.3, 0.7, 0])[g])
    assert estimate({"g": g, "t": t, "y": t + 2 * g + 0.1 * rng.normal(size=2000)}).estimate == approx(1, abs=0.02)


@pytest.mark.parametrize(
    ("keywords", "words"),
    [
        ({"adjust": []}, "leaves the path t <- u -> y open"),
        ({"adjust": ["u", "m"]}, "'m' is on a causal path"),
        ({"evidence": {"m": "yes"}}, "cannot be on 'm'"),
        ({"hidden": "y"}, "'y' is hidden"),
        ({"values": ["low"]}, "two settings"),
        ({"values": ["low", "LOW"]}, "twice"),
        ({"edges": [("x", "t")]}, "named as `hidden`"),
        ({"confounders": "u", "hidden": "luck"}, "does not say what it causes"),
        ({"weights_are": "survey"}, "there are none"),
        ({"weights_are": "sampling"}, "'counts', 'survey'"),
        ({"level": 95}, "between 0 and 1"),
        ({"data": None, "adjust": "u"}, "is for an estimate from `data`"),
        ({"data": {"t": ["low"]}}, "no values of 'y'"),
    ],
)
def test_mistakes_are_refused(clinic, keywords, words):
    with pytest.raises(ss.InputError, match=words):
        clinic.effect("t", "y", **{"data": clinic.sample(200, seed=0)} | keywords)


def test_experiments_on_the_treatment_are_used_and_those_on_a_mediator_are_not():
    rng = np.random.default_rng(0)
    u, *noise = rng.normal(size=(3, 3000))
    marks = rng.choice(["", "t", "m"], 3000)
    t = coin(rng, np.where(marks == "t", 0.5, expit(u)))
    m = np.where(marks == "m", 0, t) + 0.3 * noise[0]
    rows = {"u": u, "t": t, "m": m, "y": m + 0.3 * u + 0.3 * noise[1], "set": marks}
    net = ss.BayesNet.fit(rows, DOOR, experiments="set", bins=2)
    for hidden, used in [((), marks != "m"), ("u", marks == "t")]:
        effect = net.effect("t", "y", rows, hidden=hidden)
        assert (effect.estimate, effect.rows) == (approx(1, abs=0.1), used.sum())
        assert f"Left out {(~used).sum():,} rows" in str(effect)


def test_a_typed_graph_may_name_a_column_that_the_network_lacks():
    rows = plain()
    assert estimate(rows, variables_of({"t": rows["t"], "y": rows["y"]})).interval == estimate(rows).interval


@pytest.mark.parametrize("is_discrete", [False, True])
@pytest.mark.parametrize("weight", [20_000, 2.5, 0.2])
def test_weights_that_may_be_a_surveys_must_be_declared(is_discrete, weight):
    rows = plain()
    if is_discrete:
        rows |= {"z": rows["z"] > 0, "y": rows["y"] > 1}
    weights = np.full(2000, weight)
    with pytest.raises(ss.InputError, match=r"`weights_are`.* to survey if each of the 2,000 rows"):
        estimate(rows, weights=weights)
    unweighted = estimate(rows)
    assert estimate(rows, weights=weights, weights_are="survey").interval == approx(unweighted.interval)
    counted = estimate(rows, weights=weights, weights_are="counts")
    assert f"count {2000 * weight:,.0f} cases" in str(counted)
    if is_discrete:  # A regression would take more terms with more cases.
        assert counted.standard_error == approx(unweighted.standard_error / np.sqrt(weight), rel=0.05)


def test_fractions_that_average_one_need_no_word_even_in_a_subgroup():
    rows = plain()
    weights = expit(rows["z"]) / expit(rows["z"]).mean()
    asked = {"weights": weights, "evidence": {"z": ss.Between(0, None)}}
    assert estimate(rows, **asked).interval == estimate(rows, **asked, weights_are="survey").interval


def test_whole_numbers_on_a_curve_stay_numbers_and_a_gap_names_a_label():
    rng = np.random.default_rng(0)
    age = rng.integers(20, 80, 4000)
    t = coin(rng, expit((age - 50) / 20))
    noise = rng.normal(size=4000)
    assert not estimate({"age": age, "t": t, "y": t + (age / 30) ** 2 + 3 * (age > 64) + noise}).notes
    visits = np.rint(np.exp(4 + 1.5 * rng.normal(size=4000)))
    assert not estimate({"visits": visits, "t": t, "y": t + np.sqrt(visits) * noise}).notes
    site = 100 + age // 3
    rows = {"site": site, "t": t * (site != 117), "y": rng.normal(size=200)[site] + noise}
    with pytest.raises(ss.InputError, match=r"t=1 never occurs among the \d+ cases with site=117"):
        estimate(rows)


def test_labels_with_too_few_cases_each_are_refused():
    rng = np.random.default_rng(0)
    family = np.arange(1200) // 2
    u = rng.normal(size=600)[family]
    t = coin(rng, expit(u))
    with pytest.raises(ss.InputError, match="600 columns"):
        estimate({"family": family, "t": t, "y": t + u + rng.normal(size=1200)})


@pytest.mark.parametrize(
    "states", [("unexposed", "exposed"), ("no drug", "drug"), ("non-smoker", "current"), ("sham", "active")]
)
def test_the_baseline_is_the_state_that_denies_the_treatment(states):
    rows = plain()
    assert estimate(rows | {"t": np.array(states)[rows["t"]]}).estimate == approx(estimate(rows).estimate)


def test_numbers_too_large_to_square_are_refused():
    rows = plain()
    with pytest.raises(ss.InputError, match="change its units"):
        estimate(rows | {"y": rows["y"] * 1e200}, variables_of(rows))


def test_a_noisy_or_of_thirty_causes():
    causes = [ss.CPT(f"c{number}", ["no", "yes"], [0.9, 0.1]) for number in range(30)]
    net = ss.BayesNet([*causes, ss.CPT.noisy_or("y", ["no", "yes"], {cause.name: 0.4 for cause in causes})])
    truth = 0.4 * 0.96**29
    assert net.effect("c0", "y").estimate == approx(truth)
    assert net.effect("c0", "y", net.sample(4000, seed=0)).estimate == approx(truth, abs=0.06)


def test_a_column_that_is_no_variable_may_hold_anything():
    rows = plain(200)
    frame = pl.DataFrame(rows).with_columns(visits=pl.Series([[1, 2]] * 200))
    net = variables_of(rows)
    assert net.effect("t", "y", frame, confounders="z").interval == estimate(rows, net).interval


@pytest.mark.parametrize("seed", [1, None])
def test_a_seed_changes_nothing_in_the_effect_of_tables(seed):
    cause = ss.CPT("drug", ["no", "yes"], [0.5, 0.5])
    net = ss.BayesNet([cause, ss.CPT("cured", ["no", "yes"], [[0.9, 0.1], [0.6, 0.4]], ["drug"])])
    assert net.effect("drug", "cured", seed=seed).estimate == pytest.approx(0.3)
