"""Models with sparse transitions, against the same models on the dense back ends."""

import pickle
import tracemalloc

import hmm_cases
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import sepset as ss
from sepset.core.errors import TooLarge
from sepset.models.hmm import narrowing
from sepset.models.hmm.transitions import dense

STATES = 40


@pytest.fixture(params=[True, False], ids=["on links", "as a matrix"])
def back_end(request, monkeypatch):
    """Sparse models take this back end, whichever is faster. Dense ones never take the links."""
    monkeypatch.setattr(dense, "links_may_pay", lambda matrix: False)
    monkeypatch.setattr(dense, "links_pay", lambda links, batch: request.param)


@pytest.fixture
def on_links(monkeypatch):
    monkeypatch.setattr(dense, "links_pay", lambda links, batch: True)


def band(states, rng):
    """Each state may stay or move to a neighbour, and the first may go anywhere."""
    matrix = sparse.diags_array([rng.uniform(0.5, 1, states - abs(k)) for k in (-1, 0, 1)], offsets=(-1, 0, 1))
    matrix = matrix + sparse.csr_array((np.full(states, 0.5 / states), np.arange(states), [0] + [states] * states))
    return sparse.csr_array(matrix / matrix.sum(axis=1)[:, None])


def twins(initial=None, emissions=None, states=STATES):
    """A sparse model, the same as a dense one, and some sequences from them."""
    matrix = band(states, np.random.default_rng(0))
    initial = np.full(states, 1 / states) if initial is None else initial
    emissions = emissions or ss.Gaussian(2.0 * np.arange(states), 1.0)
    model = ss.HMM(initial, matrix, emissions)
    return model, ss.HMM(initial, matrix.toarray(), emissions), model.sample([1700, 1, 300] + [60] * 30, seed=1).values


def assert_same_model(found, wanted, atol=1e-12):
    assert sparse.issparse(found.transitions)
    assert_allclose(found.transitions.toarray(), wanted.transitions, atol=atol)
    assert_allclose(found.initial, wanted.initial, atol=atol)
    for name, (values, _) in wanted.emissions.estimates().items():
        assert_allclose(found.emissions.estimates()[name][0], values, atol=atol)
    assert found.report.notes == wanted.report.notes


def test_every_query_matches_the_dense_model(back_end):
    model, plain, data = twins()
    assert_allclose(model.log_likelihoods(data), plain.log_likelihoods(data), rtol=1e-12)
    for verb in ("filter", "predicted", "smooth", "log_forward", "log_backward", "pair_marginals"):
        assert_allclose(getattr(model, verb)(data).steps, getattr(plain, verb)(data).steps, rtol=1e-8, atol=1e-100)

    def paths(hmm):
        return [
            hmm.decode(data),
            hmm.decode(data, "posterior"),
            *hmm.best_paths(data[0], 3),
            *hmm.sample_paths(data, 2, 0),
        ]

    for found, wanted in zip(paths(model), paths(plain), strict=True):
        assert (found.indices == wanted.indices).all()
        assert_allclose(found.log_score, wanted.log_score, rtol=1e-12)
    best = model.decode(data)
    assert_allclose(best.probabilities(), plain.smooth(data).steps[np.arange(len(best.indices)), best.indices])
    assert_allclose(model.log_joint(data, best.states), best.log_score, rtol=1e-12)
    assert (model.sample(99, seed=2).states == plain.sample(99, seed=2).states).all()
    assert_allclose(model.forecast(data[0], 4).probabilities, plain.forecast(data[0], 4).probabilities, atol=1e-300)
    assert_allclose(model.check(data).residuals.steps, plain.check(data).residuals.steps, atol=1e-8)
    assert_allclose(model.check(data).shares, plain.check(data).shares)


def test_a_stream_matches_the_dense_model_and_is_saved(back_end, tmp_path):
    model, plain, data = twins()
    live = model.stream(lag=3)
    wanted = plain.stream(lag=3)
    for number, value in enumerate(data[2][:20]):
        step = live.update(value)
        other = wanted.update(value)
        assert_allclose([step.surprise, *step.probabilities], [other.surprise, *other.probabilities])
        if number == 9:
            ss.save(live, tmp_path / "live.json")
            live = ss.load(tmp_path / "live.json")
    assert_allclose(live.pending(), wanted.pending())


@pytest.mark.parametrize("initial", [None, "stationary"])
@pytest.mark.parametrize("options", [{"tol": None, "max_iter": 3, "smoothing": 0.1}, {"max_iter": 7}])
def test_refitting_matches_the_dense_model(back_end, initial, options):
    model, plain, data = twins(initial)
    assert_same_model(model.refit(data, **options), plain.refit(data, **options), atol=1e-5 if initial else 1e-12)


@pytest.mark.parametrize("labelled", [False, True])
@pytest.mark.parametrize("categorical", [False, True])
def test_a_sparse_pattern_gives_the_fit_of_a_dense_one(back_end, labelled, categorical):
    emissions = ss.Categorical(0.9 * np.eye(6) + 0.1 / 6) if categorical else None
    model, plain, _ = twins(emissions=emissions, states=6)
    data, path = model.sample([200] * 5, seed=0)
    options = {"labels": path if labelled else None, "restarts": 2, "emissions": "categorical" if categorical else None}
    found = ss.HMM.fit(data, 6, pattern=model.transitions > 0, **options)
    wanted = ss.HMM.fit(data, 6, pattern=plain.transitions > 0, **options)
    assert_allclose(found.report.log_likelihood, wanted.report.log_likelihood, rtol=1e-7)
    assert found.selection.candidates[0].parameters == wanted.selection.candidates[0].parameters
    assert sparse.issparse(found.transitions)
    assert_allclose(found.transitions.toarray(), wanted.transitions, atol=2e-3)


def test_intervals_are_those_of_the_links():
    model, plain, data = twins(states=4)
    found = model.intervals(data[0], freeze=["initial", "emissions"])["transitions"]
    wanted = [row for row in plain.intervals(data[0], freeze=["initial", "emissions"]).rows if row.estimate]
    assert [row[:3] for row in found] == [row[:3] for row in wanted]
    assert_allclose([row.error for row in found], [row.error for row in wanted], rtol=1e-3)


def test_zeros_in_a_dense_matrix_are_found():
    model, plain, data = twins(states=300)
    assert plain.prepare(data).trellis().links is not None
    assert plain.prepare(data[0]).trellis().links is not None
    found = plain.refit(data, max_iter=2, tol=None)
    assert isinstance(found.transitions, np.ndarray)
    assert_same_model(model.refit(data, max_iter=2, tol=None), found)


LEFT_TO_RIGHT = sparse.csr_array([[0.5, 0.5], [0, 1]])


def test_a_state_that_underflows_can_come_back(on_links):
    model = ss.HMM([1, 0], LEFT_TO_RIGHT, ss.Categorical([[0.5, 0.5], [1, 0]]))
    x = [0] * 600 + [1]
    assert_allclose(model.log_likelihood(x), -832.469763852494, rtol=1e-13)
    assert not model.decode(x).states.any()
    assert_allclose(model.smooth(x)[:, 0], 1)


def test_far_outliers_and_long_odds(on_links):
    rare = sparse.csr_array([[0.9, 0.1], [0, 1]])
    model = ss.HMM([1, 0], rare, ss.Categorical([[0.99, 0.01], [0.01, 0.99]]))
    x = [0] + [1] * 200 + [0] * 400
    assert_allclose([model.log_likelihood(x), model.smooth(x)[-1, 0]], [-988.279396839498, 0.998866213152], rtol=1e-11)
    model = ss.HMM([1, 0], rare, ss.Gaussian([0, 40], 1))
    assert_allclose(model.log_likelihood([0, 40, 0, 0]), -803.991835679792, rtol=1e-13)
    model = ss.HMM([0.5, 0.5], sparse.csr_array([[0.9, 0.1], [0.1, 0.9]]), ss.Gaussian([0, 3], 1))
    x = [0, 10_000, 0]
    assert_allclose([model.log_likelihood(x), model.smooth(x)[-1, 0]], [-49970012.3645472, 0.909106637591], rtol=1e-11)


def test_impossible_data_names_its_step(on_links):
    model = ss.HMM([1, 0], LEFT_TO_RIGHT, ss.Categorical([[1, 0], [1, 0]]))
    x = [0, 1, 0]
    assert model.log_likelihood(x) == -np.inf
    for verb in (
        model.decode,
        model.smooth,
        model.filter,
        model.sample_paths,
        model.forecast,
        model.check,
        model.refit,
    ):
        with pytest.raises(ss.ImpossibleEvidence, match="1"):
            verb(x)


@pytest.mark.parametrize("form", ["csr", "csc", "coo", "lil", "dok", "dia", "bsr"])
@pytest.mark.parametrize("kind", [sparse.csr_array, sparse.csr_matrix])
def test_any_sparse_format_is_taken_and_copied(form, kind):
    given = kind(np.array([[0.25, 0.75], [0, 1]], np.float32)).asformat(form)
    model = ss.HMM([1, 0], given, ss.Poisson([1, 2]))
    given *= 2
    assert model.transitions.toarray().tolist() == [[0.25, 0.75], [0, 1]]
    with pytest.raises(ValueError, match="read-only"):
        model.transitions.data[0] = 1


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([[0.5, 0.5], [0, 0]], "row 'b', sums to 0"),
        ([[1.5, -0.5], [0, 1]], "from 'a' to 'b' is -0.5"),
        ([[0.5, 0], [0.5, 1]], "looks transposed"),
        ([[np.nan, 1], [0, 1]], "must be finite"),
        ([[1, 0, 0], [0, 1, 0]], "square"),
        (np.eye(3), "must be 2 x 2"),
    ],
)
def test_a_wrong_matrix_is_named(rows, message):
    with pytest.raises(ss.InputError, match=message):
        ss.HMM([1, 0], sparse.csr_array(rows), ss.Poisson([1, 2]), ["a", "b"])


def test_a_wrong_pattern_is_named():
    x = np.random.default_rng(0).normal(size=(50, 2))
    with pytest.raises(ss.InputError, match="with a transition in each row"):
        ss.HMM.fit(x, 2, pattern=sparse.csr_array([[1, 1], [0, 0]]))
    with pytest.raises(ss.InputError, match="give a dense pattern"):
        ss.HMM.fit(x, 2, pattern=LEFT_TO_RIGHT, transition_covariates=1)


@pytest.mark.parametrize("suffix", ["json", "toml"])
def test_it_is_saved_and_pickled_as_sparse(tmp_path, suffix):
    model, _, data = twins("stationary")
    wanted = model.log_likelihood(data)
    ss.save(model, tmp_path / f"model.{suffix}")
    for copy in (ss.load(tmp_path / f"model.{suffix}"), pickle.loads(pickle.dumps(model))):
        assert (copy.transitions != model.transitions).nnz == 0
        assert copy.is_stationary
        assert copy.log_likelihood(data) == wanted


def test_many_states_need_no_table_of_steps_or_of_pairs():
    states, steps = 5000, 2500
    model = ss.HMM(0, band(states, np.random.default_rng(0)), ss.Gaussian(np.arange(states) / 2, 1.0))
    x, path = model.sample(steps, seed=0)
    verbs = [
        model.log_likelihood,
        model.sample_paths,
        model.forecast,
        model.check,
        lambda x: model.decode(x).probabilities(),
        lambda x: model.decode(x, "posterior"),
        lambda x: model.best_paths(x, 2),
        lambda x: model.refit(x, max_iter=1),
        lambda x: model.stream(2).update(x[0]),
        lambda x: ss.HMM.fit(x, states, pattern=model.transitions, labels=path[: len(x)]),
    ]
    for verb in verbs:
        verb(x[:40])  # Compiling takes memory too.
        tracemalloc.start()
        verb(x)
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        assert peak < 8 * states * steps / 3
    assert "from" in str(model)
    assert "likeliest of 5,000 states" in str(model.forecast(x, 1))


def test_what_needs_a_dense_matrix_is_refused():
    model = ss.HMM(0, sparse.eye_array(5000), ss.Categorical(np.full((5000, 2), 0.5)))
    for verb in (
        lambda: model.to_bayesnet(2),
        lambda: ss.explain(model, [0, 1]),
        lambda: model.pair_marginals([0] * 99),
    ):
        with pytest.raises(TooLarge):
            verb()
    with pytest.raises(ss.InputError, match="unless the transitions are a sparse matrix"):
        ss.HMM.fit([0.0, 1.0], 5000)


def test_a_report_names_many_unused_states_at_once():
    model, _, _ = twins(states=300)
    notes = model.refit([0.0, 1.0, 2.0, 1.5], max_iter=1, freeze="emissions").report.notes
    assert len(notes) < 10
    assert notes[0].startswith("each of 29") and "is unused" in notes[0]


def test_a_fit_goes_on_from_its_checkpoint(tmp_path):
    model, _, data = twins()

    def stop(progress):
        if progress.iteration == 4:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        model.refit(data, max_iter=8, callback=stop, checkpoint=ss.Checkpoint(tmp_path / "fit.json", 0))
    resumed = model.refit(data, max_iter=8, checkpoint=ss.Checkpoint(tmp_path / "fit.json", 0))
    assert (resumed.transitions != model.refit(data, max_iter=8).transitions).nnz == 0


@pytest.mark.parametrize("kind", ["gaussian", "binomial", "mixture", "mixed"])
def test_states_with_no_weight_change_no_residual_or_interval(kind, monkeypatch):
    states = 601
    centres = np.arange(states, dtype=float)
    pairs = np.stack([centres + 1, centres], axis=1)[:, :, None]
    emissions = {
        "gaussian": ss.Gaussian(centres, 1),
        "binomial": ss.Binomial(probabilities=np.linspace(0.1, 0.9, states), trials=20),
        "mixture": ss.GaussianMixture(np.full((states, 2), 0.5), pairs, np.ones_like(pairs)),
        "mixed": ss.Independent([ss.Poisson(centres + 1), ss.Categorical(np.full((states, 2), 0.5), "ab")]),
    }[kind]
    onward = sparse.eye_array(states) + sparse.eye_array(states, k=1) + sparse.eye_array(states, k=1 - states)
    model = ss.HMM(300, onward / 2, emissions)
    x = model.sample(50, seed=0).values
    found = model.check(x).residuals.steps, model.forecast(x).interval()
    monkeypatch.setattr(narrowing, "_FEWEST_STATES", states + 1)
    assert_allclose(found[0], model.check(x).residuals.steps, atol=1e-12)
    assert_allclose(found[1], model.forecast(x).interval())


def test_a_band_is_learned_from_scratch():
    states = 30
    pattern = sparse.diags_array([1.0, 1.0, 1.0], offsets=[-1, 0, 1], shape=(states, states))
    truth = ss.HMM(
        np.full(states, 1 / states), pattern / pattern.sum(axis=1)[:, None], ss.Gaussian(np.arange(states), 0.2)
    )
    data = truth.sample([100] * 60, seed=0).values
    fitted = ss.HMM.fit(data, states, pattern=pattern, restarts=4, max_iter=100)
    assert fitted.log_likelihood(data) > truth.log_likelihood(data) - 100


@pytest.mark.parametrize("kind", hmm_cases.KINDS)
def test_every_kind_of_emission_can_be_narrowed(kind):
    model = hmm_cases.random_hmm(kind, 6, np.random.default_rng(0))
    x = model.prepare(model.sample(7, seed=0).values).observations.x
    narrow = model.emissions.in_order(np.array([1, 4]))
    assert narrow.n_states == 2
    assert_allclose(narrow.log_density(x), model.emissions.log_density(x)[:, [1, 4]])


def test_a_small_model_is_explained_as_its_dense_twin_is():
    model, plain, _ = twins(emissions=ss.Categorical([[0.5, 0.5], [0.1, 0.9], [0.8, 0.2]]), states=3)
    assert str(ss.explain(model, [0, 1, 1])) == str(ss.explain(plain, [0, 1, 1]))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_a_stay_too_long_for_a_double_prints_in_silence(form):
    model = ss.HMM([1, 0], form([[1, 1e-310], [0.5, 0.5]]), ss.Gaussian([0, 1], 1.0))
    assert "never left" in str(model)
