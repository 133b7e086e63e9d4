"""Folders of Parquet that cannot be used, and results that cannot be written. No cluster is needed."""

from pathlib import Path

import polars as pl
import pytest
from pytest import approx

import sepset as ss
from sepset.dask import Partitioned

FRAME = pl.DataFrame({"who": [1, 1, 2], "ball": ["red", "blue", "white"]})


@pytest.fixture
def model(examples, tmp_path, monkeypatch):
    """An HMM that knows no blue ball, beside a folder of its data."""
    monkeypatch.chdir(tmp_path)
    Path("data").mkdir()
    FRAME.write_parquet("data/a.parquet")
    return ss.load(examples / "boxes.toml")


def test_one_file_with_an_unknown_symbol(model):
    table = Partitioned("data/a.parquet", by="who")
    expected = model.log_likelihood(["red"]) + model.log_likelihood(["white"])
    assert table.score(model, unknown="missing") == approx(expected)
    assert repr(table) == "<Partitioned: 1 part>"


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda table, model: Partitioned(FRAME), "not a DataFrame"),
        (lambda table, model: table.score("boxes.toml"), "not by a str"),
        (lambda table, model: table.decode(model, "data/out"), "inside the data's folder"),
        (lambda table, model: table.decode(model, "out.csv"), "names a file"),
        (lambda table, model: ss.CRF.fit(table, ["A"]), "name the column of labels"),
        (lambda table, model: ss.Sequences.from_table(table), "Partitioned"),
    ],
)
def test_misuse(model, call, message):
    with pytest.raises(ss.InputError, match=message):
        call(Partitioned("data", by="who"), model)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda: FRAME.clear().write_parquet("data/a.parquet"), "holds no rows"),
        (lambda: Path("data/b.parquet").write_text("notes"), "b.parquet is no Parquet file"),
        (lambda: FRAME.with_columns(ball=1).write_parquet("data/b.parquet"), "b.parquet, column 'ball' holds"),
    ],
)
def test_a_spoilt_folder(model, spoil, message):
    spoil()
    with pytest.raises(ss.InputError, match=message):
        Partitioned("data")


def test_a_file_that_has_gone(model):
    table = Partitioned("data", by="who")
    Path("data/a.parquet").unlink()
    with pytest.raises(ss.InputError, match=r"a\.parquet cannot be read"):
        table.score(model)


def test_results_with_no_parent_folder(model):
    with pytest.raises(ss.InputError, match="cannot be written"):
        Partitioned("data", by="who").decode(model, "absent/out", unknown="missing")


def test_a_networks_bad_row_is_placed(model, examples):
    pl.DataFrame({"Flu": ["yes", "maybe"]}).write_parquet("data/a.parquet")
    with pytest.raises(ss.InputError, match=r"a\.parquet.*'maybe'"):
        Partitioned("data").score(ss.load(examples / "season.toml"))


def test_a_dask_frame_needs_a_client():
    import dask.dataframe as dd
    import pandas as pd

    with pytest.raises(ss.InputError, match="needs a client"):
        Partitioned(dd.from_pandas(pd.DataFrame({"x": [1.0]})))
