"""Values are matched to a user's rows by their pandas index, and results go back on it."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_index_equal

import sepset as ss
from sepset.sklearn import NaiveBayesClassifier

DAYS = pd.date_range("2024-03-28", periods=6, name="day")
VALUES = [0.0, 0.5, 9, 10, 0.25, 9.5]
LABELS = list("llhhlh")
HMM = ss.HMM([0.5, 0.5], [[0.5, 0.5], [0.5, 0.5]], ss.Gaussian([0, 10], 1), ["l", "h"])
INDEXES = {
    "days": DAYS,
    "zone": DAYS.tz_localize("Europe/Paris"),
    "seconds": DAYS.as_unit("s").rename(None),
    "periods": DAYS.to_period("D"),
    "text": pd.Index(list("uvwxyz"), name="state"),
    "numbers": pd.RangeIndex(10, 16),
    "two levels": pd.MultiIndex.from_product([["p", "q"], DAYS[:3]], names=["who", "day"]),
}


@pytest.mark.parametrize("name", INDEXES)
def test_results_are_on_the_datas_index(name):
    index = INDEXES[name]
    series = pd.Series(VALUES, index)
    crf = ss.CRF.from_weights(["l", "h"], {("x", "h"): 1, ("one", "l"): 5})
    by_function = ss.CRF.from_functions(["l", "h"], [(lambda y, x, i: (y == "h") == (x.iloc[i] > 5), 1)])
    frame = series.to_frame("x").assign(one=1)
    for result in (HMM.decode(series), HMM.decode(frame[["x"]]), crf.decode(frame), by_function.decode(series)):
        assert_index_equal(result.to_frame("pandas").index, index)
        assert result.to_frame("pandas")["state"].tolist() == LABELS
        assert result.to_frame()["state"].to_list() == LABELS
        assert result.to_frame().width == result.to_frame("pyarrow").num_columns == index.nlevels + 2
    assert_index_equal(HMM.check(series).to_frame("pandas").index, index)
    assert len(HMM.decode(series).segments()) == 4
    assert "Stays" in str(HMM.decode(series))

    net = ss.BayesNet([ss.CPT("v", ["l", "h"], [0.25, 0.75])])
    filled = net.fill(pd.DataFrame({"v": [None, *LABELS[1:]]}, index))
    assert_index_equal(filled.index, index)
    assert filled["v"].tolist() == ["h", *LABELS[1:]]


def test_other_libraries_take_the_index_as_a_column():
    index = INDEXES["zone"]
    assert HMM.decode(pd.Series(VALUES, index)).to_frame()["day"].to_list() == index.to_pydatetime().tolist()
    assert HMM.decode(pd.Series(VALUES)).to_frame().columns == ["step", "state"]


def test_sorted_rows_several_sequences_and_lags():
    table = pd.DataFrame({"x": VALUES, "who": list("pppqqq"), "t": [0, 1, 2] * 2}, DAYS).iloc[[4, 0, 5, 2, 1, 3]]
    path = HMM.decode(ss.Sequences.from_table(table, by="who", order="t"))
    assert path.to_frame("pandas")["state"].sort_index().tolist() == LABELS
    stays = path.segments("pandas")
    assert stays["first"].tolist() == DAYS[[0, 2, 3, 4, 5]].tolist()
    assert stays["last"].tolist() == DAYS[[1, 2, 3, 4, 5]].tolist()

    series = pd.Series(VALUES, DAYS)
    assert HMM.decode(ss.Sequences([series[4:], series[:4]])).to_frame("pandas")["state"][DAYS].tolist() == LABELS
    lagged = ss.HMM([1], [[1]], ss.Regression([0], [[0.5]], 1, lags=1))
    residuals = lagged.check(series).to_frame("pandas")["residual_value"]
    assert_allclose(residuals[DAYS[:3]], [np.nan, 0.5, 8.75], rtol=1e-3)

    by_level = table.set_index(["who", "t"])
    fitted = ss.HMM.fit(ss.Sequences.from_table(table, by="who", order="t"), restarts=1)
    assert_index_equal(fitted.decode(by_level).to_frame("pandas").index, by_level.index)


def test_a_forecast_goes_on_from_the_dates():
    weekdays = pd.bdate_range("2024-01-05", periods=8)
    with_no_frequency = pd.DatetimeIndex(weekdays[:6].tolist())
    assert HMM.forecast(pd.Series(VALUES, with_no_frequency), 2).to_frame("pandas").index.equals(weekdays[6:])
    months = pd.period_range("2024-01", periods=8, freq="M")
    chain = ss.MarkovChain.fit(LABELS)
    assert chain.forecast(pd.Series(LABELS, months[:6]), 2).to_frame("pandas").index.equals(months[6:])
    uneven = DAYS + pd.to_timedelta([0, 0, 3, 3, 9, 20], "D")
    assert HMM.forecast(pd.Series(VALUES, uneven), 2).to_frame().columns[0] == "step"


@pytest.mark.parametrize("index", [DAYS, pd.RangeIndex(6), INDEXES["two levels"]], ids=["dates", "default", "levels"])
def test_labels_and_weights_are_matched_by_index(index):
    x = pd.Series(VALUES, index)
    shuffle = [3, 0, 5, 1, 4, 2]
    labels = pd.Series(LABELS, index).iloc[shuffle]
    assert HMM.log_joint(x, labels) == HMM.log_joint(VALUES, LABELS)
    assert HMM.log_joint(ss.Sequences([x, x]), ss.Sequences([labels, LABELS])) == 2 * HMM.log_joint(VALUES, LABELS)
    assert_allclose(ss.HMM.fit(x, labels=labels).emissions.means, [9.5, 0.25])
    assert_allclose(ss.CRF.fit(x.to_frame("x"), labels).transitions, ss.CRF.fit({"x": VALUES}, LABELS).transitions)

    table = pd.DataFrame({"v": LABELS}, index)
    weights = pd.Series([1, 1, 3, 3, 1, 3], index).iloc[shuffle]
    assert_allclose(ss.BayesNet.fit(table, [], weights=weights, smoothing=0).cpts["v"].table, [0.75, 0.25])


def test_an_index_that_cannot_be_matched_is_refused():
    x = pd.Series(VALUES, DAYS)
    with pytest.raises(ss.InputError, match="index of the labels lacks the data's Timestamp"):
        HMM.log_joint(x, pd.Series(LABELS, DAYS.shift(1)))
    with pytest.raises(ss.InputError, match="repeats Timestamp"):
        HMM.log_joint(x, pd.Series(LABELS, DAYS[[0, 0, 1, 2, 3, 4]]))
    with pytest.raises(ss.InputError, match="rows are shuffled, and the labels have pandas's default index"):
        HMM.log_joint(pd.Series(VALUES)[::-1], pd.Series(LABELS))
    assert HMM.log_joint(x, pd.Series(LABELS)) == HMM.log_joint(VALUES, LABELS)


def test_sequences_and_their_classes_are_matched_by_name():
    data = ss.Sequences([[0, 1, 0.5], [9, 10, 11]], names=["ann", "bob"])
    labels = ss.Sequences(["hhh", "lll"], names=["bob", "ann"])
    assert HMM.log_joint(data, labels) == HMM.log_joint(data, list("lllhhh"))
    for classes in (pd.Series({"bob": "h", "ann": "l"}), {"bob": "h", "ann": "l"}):
        assert_array_equal(ss.HMMClassifier.fit(data, classes, 1).predict(data), ["l", "h"])


def test_an_estimator_matches_its_classes_to_its_rows():
    X = pd.DataFrame({"v": LABELS}, DAYS)
    assert NaiveBayesClassifier().fit(X, X["v"][::-1]).predict(X).tolist() == LABELS
