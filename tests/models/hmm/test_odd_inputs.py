"""The rarer options of an HMM, its filter and its classifier, and what they refuse."""

import json

import numpy as np
import polars as pl
import pytest
from pytest import approx

import sepset as ss

STICKY = [[0.9, 0.1], [0.2, 0.8]]
SYMBOLS = ss.HMM([0.5, 0.5], STICKY, ss.Categorical([[1, 0, 0], [0.3, 0.7, 0]], "abc"))
NUMBERS = ss.HMM([0.5, 0.5], STICKY, ss.Gaussian([0, 4], [1, 1]))
PAIRS = ss.HMM([0.5, 0.5], STICKY, ss.Gaussian([[0, 0], [4, 4]], np.ones((2, 2))))
LAGGED = ss.HMM([0.5, 0.5], STICKY, ss.Regression([0, 4], [0.5, 0.1], [1, 1], lags=1))
EFFECTS = ss.TransitionEffects([[[0], [1]], [[-1], [0]]])
DRIVEN = ss.HMM([0.5, 0.5], STICKY, NUMBERS.emissions, effects=EFFECTS)
CLASSIFIER = ss.HMMClassifier({"p": SYMBOLS, "q": SYMBOLS})
X = NUMBERS.sample(120, seed=0).values
STATES = NUMBERS.sample(120, seed=0).states
Z = np.random.default_rng(1).normal(size=120)
XZ = np.column_stack([X, Z])
TWO = ss.Sequences(["ab", "ba"])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ss.HMM([1], [[1]], [[0.5, 0.5]]), "emissions must be"),
        (lambda: ss.HMM([1], [[1]], ss.Poisson([1]), source=ss.Source(("a", "b"))), "2 columns named, but .* 1"),
        (
            lambda: ss.HMM("stationary", STICKY, NUMBERS.emissions, effects=EFFECTS),
            "initial distribution that is given",
        ),
        (lambda: ss.HMM.from_hmmlearn(NUMBERS), "takes a fitted GaussianHMM"),
        (lambda: SYMBOLS.best_paths(TWO, 2), "one sequence at a time"),
        (lambda: SYMBOLS.forecast(ss.Sequences([])), "no sequence to forecast"),
        (lambda: NUMBERS.check([]), "no data to check"),
        (lambda: NUMBERS.refit([]), "no data to learn from"),
        (lambda: NUMBERS.refit(X, checkpoint="fit.json"), "takes a Checkpoint"),
        (lambda: NUMBERS.intervals(X, 95), "level is 95"),
        (lambda: NUMBERS.forecast(X).interval(95), "an interval takes a level"),
        (lambda: NUMBERS.to_bayesnet(3), "only an HMM with categorical"),
        (lambda: NUMBERS.sample(2, covariates=[1, 2]), "has no covariates"),
        (lambda: NUMBERS.smooth(pl.DataFrame({"a": X, "b": Z})), r"has the columns \['a', 'b'\]"),
        (lambda: NUMBERS.stream().update([[1.0]]), "one step at a time"),
        (lambda: SYMBOLS.stream().update([["a"]]), "one step at a time"),
        (lambda: PAIRS.stream().update(iter([1, 2, 3])), "this one has 3"),
        (lambda: LAGGED.forecast([1.0, 2.0, None]), "needs its last 1 value"),
        (lambda: DRIVEN.smooth(X), "and then 1 covariate"),
        (lambda: DRIVEN.forecast(), "needs the covariates"),
        (lambda: DRIVEN.sample(3, covariates=[1, 2]), r"shape \(2, 1\), and the model needs 3 rows"),
        (lambda: DRIVEN.sample(2, covariates=[1, "wet"]), "'wet'.*code a group as 0 or 1"),
        (lambda: ss.HMM.fit(ss.Sequences([[], []])), "no data to learn from"),
        (lambda: ss.HMM.fit(X, range(3)), "a range of states must rise"),
        (lambda: ss.HMM.fit(X, labels=[None] * 120), "every label is blank"),
        (lambda: ss.HMM.fit(X, held_out=1.5), "held_out is 1.5"),
        (lambda: ss.HMM.fit(X, pattern=[[1, 1], [0, 0]]), "with a transition in each row"),
        (lambda: ss.HMM.fit(X, pattern="left-to-right", initial="stationary"), "lead from each state to all"),
        (lambda: ss.HMM.fit(XZ, covariates=[0]), "must be the last columns"),
        (lambda: ss.HMM.fit(XZ, covariates=[0, 1]), "leaves none to model"),
        (lambda: ss.HMM.fit(XZ * [1, 0], covariates=[1]), "never varies"),
        (lambda: ss.HMM.fit(np.array([list("ab"), list("ba"), list("aa")])), r"the symbols have shape \(3, 2\)"),
        (lambda: ss.HMMClassifier.fit(TWO, ["p", None]), "sequence 1 has no class"),
        (lambda: ss.HMMClassifier.fit(TWO, ["p", "q", "p"]), "2 sequences, and classes for 3"),
        (lambda: CLASSIFIER.evaluate(TWO, [None, None]), "no true class"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(ss.InputError, match=message):
        call()


def test_impossible_data_is_blamed_on_its_label_or_its_sequence():
    with pytest.raises(ss.ImpossibleEvidence, match="agree with its label"):
        SYMBOLS.refit("ab", labels=[0, 0])
    with pytest.raises(ss.ImpossibleEvidence, match="every class gives sequence 1"):
        CLASSIFIER.predict(ss.Sequences(["ab", "ac"]))


def test_a_classifier_built_by_hand_shows_itself_and_has_no_plot():
    assert repr(CLASSIFIER) == "<HMMClassifier: 2 classes>"
    assert "0.5" in str(CLASSIFIER)
    with pytest.raises(ss.InputError, match="a classifier has no plot"):
        ss.plot(CLASSIFIER)


def test_without_effects_the_transitions_are_the_same_at_any_covariates():
    assert NUMBERS.transitions_at([3]) == approx(np.array(STICKY))


def test_an_empty_sequence_changes_no_path():
    with_empty = ss.Sequences(["ab", "", "ba"])
    assert SYMBOLS.sample_paths(with_empty, seed=0)[0].states.lengths.tolist() == [2, 0, 2]
    assert SYMBOLS.decode(with_empty).log_score == approx(SYMBOLS.decode(TWO).log_score)
    assert [path.log_score for path in SYMBOLS.best_paths([], 3)] == [0]


def test_a_share_of_many_sequences_is_held_out_whole():
    sequences = np.split(X, 20)
    model = ss.HMM.fit(ss.Sequences(sequences), range(1, 2), held_out=0.25)
    held = np.concatenate(sequences[3::4])
    kept = np.setdiff1d(X, held)
    by_hand = ss.HMM([1], [[1]], ss.Gaussian([kept.mean()], [kept.var()])).log_likelihood(held)
    assert f"Held-out log-likelihood {by_hand:.4f}" in str(model)


def test_states_may_come_from_a_generator():
    assert ss.HMM.fit(X, (name for name in ["low", "high"]), restarts=1).states == ("low", "high")


def test_a_selection_and_a_check_become_frames():
    model = ss.HMM.fit(X, range(1, 3), restarts=1)
    assert model.selection.to_frame()["states"].to_list() == [1, 2]
    assert len(model.check(X).to_frame()) == 120
    assert "residual" in str(model.check(X[:2])).lower()


def test_a_stationary_start_follows_a_pattern():
    cycle = np.eye(3) + np.roll(np.eye(3), 1, axis=1)
    model = ss.HMM.fit(X, 3, pattern=cycle, initial="stationary", restarts=1, max_iter=5)
    assert not model.transitions[cycle == 0].any()
    assert model.initial @ model.transitions == approx(model.initial)


def test_frozen_transitions_stay_with_covariates_or_a_stationary_start():
    driven = DRIVEN.refit(XZ, freeze="transitions")
    assert driven.transitions_at([2]) == approx(DRIVEN.transitions_at([2]))
    stationary = ss.HMM("stationary", STICKY, NUMBERS.emissions).refit(X, freeze="transitions")
    assert stationary.initial == approx([2 / 3, 1 / 3])
    assert stationary.emissions.means[0] != 0


def test_smoothing_with_covariates_adds_transitions_at_the_centre():
    """With a covariate of 0 or 1 the model is saturated, so each matrix is the shares of its own counts."""
    z = (Z > 0).astype(float)
    counts = np.zeros((2, 2, 2))
    np.add.at(counts, (z[1:].astype(int), STATES[:-1].astype(int), STATES[1:].astype(int)), 1)
    counts[0] += 3
    model = DRIVEN.refit(np.column_stack([X, z]), labels=STATES, smoothing=3, tol=1e-13)
    for value in (0, 1):
        assert model.transitions_at([value]) == approx(counts[value] / counts[value].sum(axis=1)[:, None], abs=1e-5)


def test_a_blank_covariate_is_noted():
    data = XZ.copy()
    data[5, 1] = np.nan
    assert any("1 blank among the covariates" in note for note in DRIVEN.refit(data, max_iter=2).report.notes)


def test_blank_labels_are_no_labels():
    assert NUMBERS.refit(X, labels=[None] * 120).transitions == approx(NUMBERS.refit(X).transitions)


def test_a_labelled_fit_with_blanks_under_a_full_covariance_reaches_the_maximum():
    data = np.column_stack([X, X + Z])
    data[:40, 1] = np.nan
    model = ss.HMM.fit(data, labels=["s"] * 120, covariance="full", tol=1e-13)
    line = np.polyfit(data[40:, 0], data[40:, 1], 1)  # Anderson's estimate for a monotone pattern of blanks
    assert model.emissions.means[0] == approx([X.mean(), np.polyval(line, X.mean())], abs=1e-5)


def test_a_filter_keys_a_row_by_the_column_that_split_the_table():
    model = ss.HMM([0.5, 0.5], STICKY, NUMBERS.emissions, source=ss.Source(("x",), by=("who",)))
    tracker = model.stream()
    for who, x in [("ann", 0.1), ("bob", 4.0), ("ann", 3.0)]:
        step = tracker.update({"who": who, "x": x})
    assert step.probabilities == approx(NUMBERS.filter([0.1, 3.0])[-1])
    assert tracker.update({"x": 1.0}).number == 0


def test_a_damaged_checkpoint_is_refused(tmp_path):
    def interrupt(progress):
        if progress.iteration >= 2:
            raise KeyboardInterrupt

    path = tmp_path / "fit.json"
    with pytest.raises(KeyboardInterrupt):
        NUMBERS.refit(X, checkpoint=ss.Checkpoint(path), callback=interrupt)
    path.write_text(json.dumps(json.loads(path.read_text()) | {"runs": [1]}))
    with pytest.raises(ss.InputError, match="checkpoint is damaged"):
        NUMBERS.refit(X, checkpoint=ss.Checkpoint(path))


def test_intervals_of_too_many_parameters_are_refused():
    model = ss.HMM(np.full(21, 1 / 21), np.full((21, 21), 1 / 21), ss.Gaussian(np.arange(21), np.ones(21)))
    with pytest.raises(ss.TooLarge, match="400"):
        model.intervals(X)


def test_a_long_left_to_right_fit_searches_on_whole_sequences():
    means = np.tile(np.repeat([0.0, 6.0], 50), 2100)
    x = np.random.default_rng(0).normal(means)
    model = ss.HMM.fit(ss.Sequences(x, [100] * 2100), pattern="left-to-right", restarts=1)
    assert model.emissions.means == approx([0, 6], abs=0.02)
    assert model.transitions[0, 1] == approx(1 / 50, rel=0.01)


def test_a_bad_value_between_the_surveyed_steps_is_refused():
    x = np.tile([1.0, 2.0, 3.0], 40_000)
    x[7] = 1e200
    with pytest.raises(ss.InputError, match="too large to square"):
        ss.HMM.fit(x)


def test_a_checkpoint_is_of_its_labels_too(tmp_path):
    def interrupt(progress):
        if progress.iteration >= 2:
            raise KeyboardInterrupt

    checkpoint = ss.Checkpoint(tmp_path / "fit.json")
    with pytest.raises(KeyboardInterrupt):
        NUMBERS.refit(X, labels=[0] + [None] * 119, checkpoint=checkpoint, callback=interrupt)
    with pytest.raises(ss.InputError, match="of other data or options"):
        NUMBERS.refit(X, labels=[1] + [None] * 119, checkpoint=checkpoint)


def test_a_forecast_needs_covariates_if_all_so_far_are_blank():
    with pytest.raises(ss.InputError, match="needs the covariates"):
        DRIVEN.forecast(np.array([[1.0, np.nan]]))
