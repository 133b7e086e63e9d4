"""The fits, scores and tests of families that have numbers, against least squares and SciPy on the rows."""

import itertools

import networkx as nx
import numpy as np
import pytest
from pytest import approx
from scipy import optimize, special, stats

from sepset.core.jit.interpreting import interpreted
from sepset.engines.structure import climbing, families
from sepset.engines.structure.climbing import climb
from sepset.engines.structure.numeric import moments
from sepset.engines.structure.numeric.discriminant import discriminant
from sepset.engines.structure.numeric.gram import Gram, find_gaussian_gains
from sepset.engines.structure.numeric.independence import MixedTest
from sepset.engines.structure.numeric.linear import fit_linear
from sepset.engines.structure.numeric.logit import LogitCases, information
from sepset.engines.structure.numeric.rows import MixedRows
from sepset.engines.structure.numeric.scores import MixedScorer
from sepset.engines.structure.numeric.softmax import fit_softmax
from sepset.engines.structure.rules import GraphRules, parents_of

CARDINALITIES = np.array([2, 0, 3, 0, 0, 2, 0])


def mixed(seed=0, count=600):
    rng = np.random.default_rng(seed)
    a = rng.integers(2, size=count)
    x = rng.normal(size=count) + a
    b = (np.outer(x, [0, 1, -1]) + rng.gumbel(size=(count, 3))).argmax(axis=1)
    y = x * (2 * a - 1) + rng.normal(size=count) * (1 + a)
    z = b + y + rng.normal(size=count)
    columns = [a, x, b, y, z, rng.integers(2, size=count), rng.normal(size=count)]
    return columns, rng.uniform(0.5, 2, count)


def gaussian(seed=0, size=9, count=400):
    rng = np.random.default_rng(seed)
    slopes = np.tril(rng.normal(size=(size, size)) * (rng.random((size, size)) < 0.35), -1)
    values = np.linalg.solve(np.eye(size) - slopes, rng.normal(size=(size, count)))
    return MixedRows(list(values), np.zeros(size, int), np.ones(count))


def regression(terms, response, weights):
    """The log-likelihood, the coefficients and the variance."""
    design = np.column_stack([np.ones(len(response)), *terms])
    coefficients = np.linalg.lstsq(design * weights[:, None] ** 0.5, response * weights**0.5)[0]
    variance = np.average((response - design @ coefficients) ** 2, weights=weights)
    return weights @ stats.norm.logpdf(response, design @ coefficients, variance**0.5), coefficients, variance


def plain_score(rows, child, parents):
    numeric, discrete = rows.split(parents)
    numbers = [rows.column(v) for v in numeric]
    indicators = [rows.column(v) == s for v in discrete for s in range(1, rows.cardinalities[v])]
    shifted = regression(numbers + indicators, rows.column(child), rows.weights)[0]
    shifted -= rows.penalty * (len(numbers) + len(indicators) + 2)
    separate = 0.0
    for states in itertools.product(*(range(rows.cardinalities[v]) for v in discrete)):
        own = np.ones(len(rows.weights), bool)
        for v, state in zip(discrete, states, strict=True):
            own &= rows.column(v) == state
        separate += regression([each[own] for each in numbers], rows.column(child)[own], rows.weights[own])[0]
        separate -= rows.penalty * (len(numbers) + 2)
    return max(shifted, separate)


def toggled(parents, variable):
    return tuple(sorted(set(parents) ^ {variable}))


def test_a_linear_fit_is_least_squares_in_the_form_that_scores_better():
    columns, weights = mixed()
    a, x, b, y, z = columns[:5]
    rows = MixedRows(columns, CARDINALITIES, weights)

    shifted = fit_linear(rows, 4, [2, 3])
    log_likelihood, coefficients, variance = regression([y, b == 1, b == 2], z, weights)
    assert shifted.is_shifted and shifted.parameters == 5
    assert [*shifted.intercepts, *shifted.slopes[0], *shifted.shifts[0][1:]] == approx(coefficients)
    assert (shifted.log_likelihood, shifted.variances[0]) == approx((log_likelihood, variance))

    separate = fit_linear(rows, 3, [0, 1])
    assert not separate.is_shifted
    for state in 0, 1:
        _, coefficients, variance = regression([x[a == state]], y[a == state], weights[a == state])
        assert [separate.intercepts[state], *separate.slopes[state]] == approx(coefficients)
        assert separate.variances[state] == approx(variance)


def test_nearly_collinear_parents_keep_their_own_slopes():
    x, other, noise = np.random.default_rng(0).normal(size=(3, 500))
    near = x + 1e-7 * other
    rows = MixedRows([x, near, 2 * x - 3 * near + 1e-11 * noise], np.zeros(3, int), np.ones(500))
    assert fit_linear(rows, 2, [0, 1]).slopes[0] == approx([2, -3], abs=1e-4)


def test_a_softmax_is_the_likeliest():
    columns, weights = mixed()
    a, x, b = columns[:3]
    design = np.column_stack([np.ones(len(x)), x, a])

    def loss(flat):
        logits = np.insert(design @ flat.reshape(3, 2), 0, 0, axis=1)
        return -weights @ special.log_softmax(logits, axis=1)[np.arange(len(b)), b]

    best = optimize.minimize(loss, np.zeros(6))
    fit = fit_softmax(MixedRows(columns, CARDINALITIES, weights), 2, [0, 1])
    assert fit.is_shifted and fit.log_likelihood == approx(-best.fun)
    found = np.stack([fit.intercepts[0], fit.slopes[0, 0], fit.shifts[0][1]])
    assert found[:, 1:] == approx(best.x.reshape(3, 2), abs=1e-3)


@pytest.mark.parametrize("parents", [(), (1,), (0,), (0, 1), (0, 2, 4), (1, 2, 4, 6), (0, 1, 2, 4, 6)])
@pytest.mark.parametrize("is_pooled", [True, False])
def test_every_gain_of_a_numeric_child_is_exact(parents, is_pooled, monkeypatch):
    if not is_pooled:
        monkeypatch.setattr(moments, "_ROWS_PER_PATTERN", 10**6)
    columns, weights = mixed(count=3000 if len(parents) > 4 else 600)
    rows = MixedRows(columns, CARDINALITIES, weights)
    score, gains = MixedScorer(rows, rows.penalty)(3, parents)
    assert score == approx(plain_score(rows, 3, parents))
    for v in 0, 1, 2, 4, 5, 6:
        assert score + gains[v] == approx(plain_score(rows, 3, toggled(parents, v)))


@pytest.mark.parametrize("rows_per_pattern", [1, 10**6])
def test_the_moments_of_more_numbers_than_lanes_are_the_sums_of_their_products(rows_per_pattern, monkeypatch):
    monkeypatch.setattr(moments, "_ROWS_PER_PATTERN", rows_per_pattern)
    rng = np.random.default_rng(0)
    group, other = rng.integers(3, size=(2, 200))
    rows = MixedRows([*rng.normal(size=(20, 200)), group, other], np.array([0] * 20 + [3, 3]), rng.random(200))
    members = [19, 2, 7, 16, 0, 11]
    by_state, with_numbers = moments.MomentSummer(rows)(members, [0], 3)

    numbers = np.vstack([np.ones(200), rows.numbers])
    terms = np.vstack([np.ones(200), rows.numbers[members]])
    for j in range(3):
        weights = rows.weights * (group == j)
        assert with_numbers[j, :-1, :21] == approx(terms * weights @ numbers.T)
        assert with_numbers[j, -1, :21] == approx(numbers**2 @ weights)
        assert by_state[j, 3 + 1, :28] == approx((terms * weights * (other == 1) @ terms.T)[np.tril_indices(7)])


def test_the_changes_of_a_category_follow_the_determinants_of_its_indicators():
    rng = np.random.default_rng(0)
    a, b, c = rng.integers([[4], [3], [5]], size=(3, 300))
    gram = Gram(MixedRows([a, b, np.maximum(a, c), b + rng.normal(size=300)], np.array([4, 3, 5, 0]), np.ones(300)))

    def log_determinant(variables):
        terms = gram.terms(variables)
        return np.linalg.slogdet(gram.covariance[np.ix_(terms, terms)])[1]

    def log_spread(parents):
        return log_determinant([*parents, 2]) - log_determinant(parents)

    log_spreads, gains = gram.changes(2, (0, 3))
    assert log_spreads[2] == approx(log_spread((0, 3)))
    for v in 0, 1, 3:
        assert gains[v] == approx(150 * (log_spreads[2] - log_spread(toggled((0, 3), v))))


@pytest.mark.parametrize(("states", "count", "size"), [(2, 3, 1), (2, 37, 1), (5, 64, 1), (4, 1100, 1), (3, 50, 1000)])
def test_a_logit_has_scipys_probabilities_and_the_curvature_of_its_formula(states, count, size):
    rng = np.random.default_rng(0)
    design = rng.normal(size=(6, count))
    codes = rng.integers(states, size=count)
    weights = rng.random(count)
    coefficients = size * rng.normal(size=(states - 1, 6))
    logit = LogitCases.of(design, codes, weights).at(coefficients)

    logs = special.log_softmax(np.vstack([np.zeros(count), coefficients @ design]), axis=0)
    later = np.exp(logs[1:])
    assert logit.log_likelihood == approx(weights @ logs[codes, np.arange(count)], rel=1e-12)
    assert logit.probabilities == approx(later, rel=1e-10)
    assert logit.residuals == approx((np.eye(states)[1:, codes] - later) * weights)
    cases = zip(weights, later.T, design.T, strict=True)
    curvature = sum(w * np.kron(np.diag(p) - np.outer(p, p), np.outer(x, x)) for w, p, x in cases)
    assert information(design, logit.probabilities, weights) == approx(curvature + 1e-3 * np.eye(len(curvature)))


@pytest.mark.parametrize("parents", [(), (2,), (0, 1, 5, 8)])
def test_one_factorisation_gives_every_gain(parents):
    rows = gaussian()
    gains = np.empty(10)
    covariance = MixedScorer(rows, rows.penalty).gram.covariance
    find_gaussian_gains(covariance, np.array([*parents, 4]), rows.total, rows.penalty, np.empty((6, 9)), gains)
    assert gains[-1] == approx(plain_score(rows, 4, parents))
    for v in set(range(9)) - {4}:
        assert gains[-1] + gains[v] == approx(plain_score(rows, 4, toggled(parents, v)))


def test_a_useless_number_does_not_win_an_edge_by_making_a_table_additive():
    rng = np.random.default_rng(0)
    causes = rng.integers(3, size=(3, 3000))
    child = causes.sum(axis=0) - 3 + rng.logistic(size=3000) > 0
    rows = MixedRows([*causes, rng.normal(size=3000), child], np.array([3, 3, 3, 0, 2]), np.ones(3000))
    scorer = MixedScorer(rows, rows.penalty)
    assert scorer(4, (0, 1, 2, 3)).score < scorer(4, (0, 1, 2)).score


def climbed(rows):
    size = len(rows.cardinalities)
    rules = GraphRules(np.zeros((size, size), bool), ~np.eye(size, dtype=bool), size)
    scorer = MixedScorer(rows, rows.penalty)
    return scorer, climb(scorer, rules, rules.required, 5, 4, np.random.default_rng(0), lambda *_: None)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("is_mixed", [False, True])
def test_a_climb_ends_where_no_move_gains(seed, is_mixed):
    columns, weights = mixed(seed)
    scorer, arcs = climbed(MixedRows(columns, CARDINALITIES, weights) if is_mixed else gaussian(seed))
    assert nx.is_directed_acyclic_graph(nx.DiGraph(arcs)) and arcs.sum() >= 6
    for u, v in itertools.permutations(range(len(arcs)), 2):
        moved = arcs.copy()
        moved[u, v], moved[v, u] = not arcs[u, v], False
        change = sum(scorer(w, parents_of(moved, w)).score - scorer(w, parents_of(arcs, w)).score for w in (u, v))
        assert change < 1e-6 or not nx.is_directed_acyclic_graph(nx.DiGraph(moved))


@pytest.mark.parametrize("way", ["a full table", "uncompiled", "scored in Python"])
def test_a_climb_does_not_depend_on_how_it_is_run(way, monkeypatch):
    rows = gaussian()
    _, expected = climbed(rows)
    if way == "a full table":
        monkeypatch.setattr(families, "_ENTRIES_PER_VARIABLE", 1)
    elif way == "uncompiled":
        monkeypatch.setattr(climbing, "_climb", interpreted(climbing._climb))
    else:

        class Waiting(climbing.NumericSource):
            def __init__(self, *arguments):
                super().__init__(*arguments)
                self.families = self.families._replace(covariance=np.empty((0, 0)))

        monkeypatch.setattr(climbing, "NumericSource", Waiting)
    assert (climbed(rows)[1] == expected).all()


def test_the_test_of_a_partial_correlation_is_students():
    rows = gaussian(count=30)
    design = np.column_stack([np.ones(30), rows.numbers[1], rows.numbers[2]])
    left = rows.numbers - (design @ np.linalg.lstsq(design, rows.numbers.T)[0]).T
    correlations = np.corrcoef(left[[0, 3, 4]])[0, 1:]
    expected = 2 * stats.t.sf(np.abs(correlations) * np.sqrt(26 / (1 - correlations**2)), 26)
    assert MixedTest(MixedScorer(rows, 0.0)).p_values(0, (1, 2), np.array([3, 4])) == approx(expected, rel=1e-5)


def test_mixed_tests_keep_their_level():
    """Two softmaxes of one number, and two numbers whose slopes and variances change with a category."""
    p_values = []
    for seed in range(150):
        rng = np.random.default_rng(seed)
        group = rng.integers(2, size=400)
        x = rng.normal(size=400)
        first, second = 2 * x + rng.logistic(size=(2, 400)) > 1
        y, z = x * (2 * group - 1) + rng.normal(size=(2, 400)) * (1 + 3 * group)
        rows = MixedRows([group, x, first, second, y, z], np.array([2, 0, 2, 2, 0, 0]), np.ones(400))
        test = MixedTest(MixedScorer(rows, 0.0))
        p_values.append([*test.p_values(2, (1,), np.array([3, 4])), *test.p_values(4, (0, 1), np.array([2, 5]))])
        assert test.p_values(2, (), np.array([3]))[0] < 0.05
    for of_one_test in np.transpose(p_values):
        assert stats.kstest(of_one_test, "uniform").pvalue > 0.01


def test_a_softmax_starts_from_the_discriminant_with_a_tenth_of_the_spread_between_states_left_in():
    columns, weights = mixed()
    rows = MixedRows(columns, CARDINALITIES, weights)
    terms = rows.design([1, 3], [0])[1:]
    shares = np.bincount(columns[2], weights) / weights.sum()
    mean = np.average(terms, axis=1, weights=weights)
    offsets = np.array([np.average(terms, axis=1, weights=weights * (columns[2] == k)) - mean for k in range(3)])
    within = np.cov(terms, aweights=weights, bias=True) - 0.9 * (offsets.T * shares) @ offsets
    slopes = np.linalg.solve(within, offsets.T).T
    expected = np.column_stack([np.log(shares) - (slopes * (offsets / 2 + mean)).sum(axis=1), slopes])
    assert discriminant(Gram(rows), 2, [1, 3, 0]) == approx(expected[1:] - expected[0])
