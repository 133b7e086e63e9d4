"""A number such as -999 that stands for a blank is refused in Python, as it is in a file."""

import numpy as np
import pandas as pd
import pytest

import sepset as ss

DOUBT = "stands far from the other values"
ROWS = 120


def readings(mark=None):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"ozone": rng.normal(40, 5, ROWS), "heat": rng.normal(20, 2, ROWS)})
    if mark is not None:
        table.loc[[7, 50, 51], "ozone"] = mark
    return table


FITS = {
    "a frame": lambda table: ss.HMM.fit(table, restarts=1),
    "an array": lambda table: ss.HMM.fit(table.to_numpy(), restarts=1),
    "sequences": lambda table: ss.HMM.fit(ss.Sequences(table.to_numpy(), [60, 60]), restarts=1),
    "a covariate": lambda table: ss.HMM.fit(table, covariates="ozone", restarts=1),
    "a refit": lambda table: ss.HMM.fit(readings(), restarts=1).refit(table),
    "a query": lambda table: ss.HMM.fit(readings(), restarts=1).decode(table),
    "a classifier": lambda table: ss.HMMClassifier.fit(ss.Sequences(table, [60, 60]), ["a", "b"], restarts=1),
    "a network": ss.BayesNet.fit,
    "equal bins": lambda table: ss.BayesNet.fit(table, bins=3),
    "a dynamic network": ss.DynamicNet.fit,
    "a Gaussian one": lambda table: ss.DynamicNet.fit(table, numeric="gaussian"),
    "a Kalman smoother": lambda table: ss.DynamicNet.fit(readings(), numeric="gaussian").smooth(table),
}


@pytest.mark.parametrize("name", FITS)
@pytest.mark.parametrize("mark", [-999, -99.9, 9999])
def test_a_mark_is_refused(name, mark):
    with pytest.raises(ss.InputError, match=f"{mark} {DOUBT}"):
        FITS[name](readings(mark))


@pytest.mark.parametrize("name", FITS)
def test_an_outlier_that_is_no_mark_is_taken(name):
    FITS[name](readings(-512.5))


def test_a_mark_may_be_declared_a_measurement(sepset):
    table = readings(-999)
    data = ss.Sequences([table]).as_measured()
    model = ss.HMM.fit(data, restarts=1)
    assert np.isfinite(model.log_likelihood(data))
    for numeric in ("bins", "gaussian"):
        for kind in (ss.BayesNet, ss.DynamicNet):
            kind.fit(table, numeric=numeric, missing="").log_likelihood(table)
            kind.fit(table, numeric=numeric, missing=-999)
    table.to_csv("t.csv", index=False)
    for kind in ("hmm", "bayesnet", "bayesnet --numeric gaussian", "dynamic"):
        assert sepset(f"fit {kind} t.csv -o m.json", ["--missing", ""]).status == 0
        assert sepset("score m.json t.csv", ["--missing", ""]).status == 0


def test_a_symbol_is_no_mark():
    table = pd.DataFrame({"code": np.random.default_rng(0).choice([1, 2, 3, 999], ROWS)})
    ss.HMM.fit(table, emissions="categorical", restarts=1).decode(table)


def test_a_covariate_of_rates():
    table = ss.ContinuousChain([[0, 1], [1, 0]], ["well", "ill"]).sample(range(4), seed=0, subjects=30, start="well")
    visits = pd.DataFrame({"id": table.sequence_of_step, "time": table.times, "state": table.steps})
    visits["age"] = np.where(visits["id"] == 3, 999, 40 + visits["id"])
    with pytest.raises(ss.InputError, match=f"column 'age': 999 {DOUBT}"):
        ss.ContinuousChain.fit(ss.Sequences.from_table(visits, by="id", order="time"), covariates="age")
