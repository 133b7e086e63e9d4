import numpy as np
import pandas as pd
import polars as pl
import pytest

import sepset as ss

QUARTERS = [(year, quarter) for year in range(2001, 2016) for quarter in (1, 2, 3, 4)]
MONTHS = np.arange("2001-01", "2006-01", dtype="datetime64[M]").astype("datetime64[D]")
DAYS = np.arange("2024-01-01", "2024-04-01", dtype="datetime64[D]")
TRADING_DAYS = DAYS[np.is_busday(DAYS, holidays=["2024-01-15", "2024-02-19", "2024-03-29"])]
WEEKS = [day.isocalendar() for day in np.arange("2019-10-07", "2022-03-01", 7, dtype="datetime64[D]").tolist()]

EVEN = {
    "2001Q1": [f"{year}Q{quarter}" for year, quarter in QUARTERS],
    "Q1 2001": [f"Q{quarter} {year}" for year, quarter in QUARTERS],
    "2001.1": [year + quarter / 10 for year, quarter in QUARTERS],
    "2001.25": [year + (quarter - 1) / 4 for year, quarter in QUARTERS],
    "20011": [10 * year + quarter for year, quarter in QUARTERS],
    "first days of quarters": MONTHS[::3],
    "last days of months": MONTHS - 1,
    "200101": [int(str(day)[:7].replace("-", "")) for day in MONTHS],
    "20240101": [int(str(day).replace("-", "")) for day in DAYS],
    "trading days": TRADING_DAYS,
    "2020-W53": [f"{week.year}-W{week.week:02}" for week in WEEKS],
    "rounded stamps": np.round(np.arange(60) / 30, 3),
}
UNEVEN = {
    "visits": np.cumsum(np.random.default_rng(0).exponential(1, 60)).round(3),
    "dates of visits": DAYS[0] + np.cumsum(np.random.default_rng(0).integers(1, 60, 60)),
    "a missing quarter": [f"{year}Q{quarter}" for year, quarter in QUARTERS if (year, quarter) != (2005, 1)],
    "a missing month of days": np.delete(DAYS, slice(20, 50)),
    "summers only": [day for day in MONTHS.tolist() if day.month in (6, 7, 8)],
}
SAYING = "a step is a row and not a length of time"


def series(times):
    rng = np.random.default_rng(0)
    level = np.arange(len(times)) // 5 % 2
    return pl.DataFrame({"when": times, "x": 5 * level + rng.normal(size=len(times)), "phase": np.take([*"ab"], level)})


@pytest.mark.parametrize("name", [*EVEN, *UNEVEN])
@pytest.mark.parametrize(("kind", "column"), [("chain", "phase"), ("hmm", "x")])
def test_the_command_says_so_just_where_times_are_uneven(name, kind, column, sepset):
    series((EVEN | UNEVEN)[name]).write_csv("data.csv")
    fit = sepset(f"fit {kind} data.csv --order when -c {column} -o m.json")
    assert fit.status == 0
    assert (SAYING in fit.out) == (SAYING in sepset("show m.json").out) == (name in UNEVEN)
    assert (SAYING in sepset("forecast m.json data.csv").err) == (name in UNEVEN)
    assert ("gap" in fit.err) == (name in ("a missing month of days", "summers only"))


@pytest.mark.parametrize(("model", "column"), [(ss.MarkovChain, "phase"), (ss.HMM, "x")])
def test_a_forecast_says_so_of_the_training_data_or_of_its_own(model, column):
    even, uneven = (ss.Sequences.from_table(series(times), column, order="when") for times in (DAYS, UNEVEN["visits"]))
    assert SAYING in str(model.fit(uneven).forecast())
    assert SAYING in str(model.fit(even).forecast(uneven))
    assert SAYING not in str(model.fit(even).forecast(even))


def test_gaps_that_were_filled_are_even():
    data = ss.Sequences.from_table(series(UNEVEN["a missing quarter"]), "x", order="when", step=0.25)
    assert len(data.steps) == 60 and SAYING not in str(ss.HMM.fit(data))


def without_frequency(start, frequency, **options):
    """A regular index that does not say so, as one read from a file does not."""
    return pd.DatetimeIndex(pd.date_range(start, periods=60, freq=frequency, **options), freq=None)


EVEN_INDEXES = {
    **{name: without_frequency("2020-01-01", name) for name in ("D", "B", "W", "MS", "ME", "QS", "QE")},
    "with its frequency": pd.date_range("2020-01-01", periods=60, freq="B"),
    "trading days": pd.DatetimeIndex(TRADING_DAYS),
    "newest first": without_frequency("2020-01-01", "B")[::-1],
    "hours across a clock change": without_frequency("2024-03-30", "h", tz="Europe/London"),
    "working days across a clock change": without_frequency("2024-03-01", "B", tz="Europe/London"),
}
UNEVEN_INDEXES = {
    "visits": pd.DatetimeIndex(UNEVEN["dates of visits"]),
    "visits in a time zone": pd.DatetimeIndex(UNEVEN["dates of visits"], tz="Asia/Tokyo", name="seen"),
    "a missing month": pd.DatetimeIndex(UNEVEN["a missing month of days"]),
    "a blank date": pd.DatetimeIndex([*DAYS[:30], None, *DAYS[31:]]),
}


@pytest.mark.parametrize("name", [*EVEN_INDEXES, *UNEVEN_INDEXES])
@pytest.mark.parametrize(("model", "column"), [(ss.MarkovChain, "phase"), (ss.HMM, "x")])
def test_a_pandas_index_is_judged_as_a_column_of_times_is(name, model, column):
    index = (EVEN_INDEXES | UNEVEN_INDEXES)[name]
    frame = series(range(len(index))).to_pandas().set_index(index)
    for data in (frame[column], frame[[column]]):
        fitted = model.fit(data)
        assert (SAYING in str(fitted.report)) == (name in UNEVEN_INDEXES)
        assert (SAYING in str(fitted.forecast(data))) == (name in UNEVEN_INDEXES)


@pytest.mark.parametrize(("model", "column"), [(ss.MarkovChain, "phase"), (ss.HMM, "x")])
def test_a_model_of_an_uneven_series_takes_data_in_any_form(model, column, sepset):
    table = series(UNEVEN["dates of visits"])
    dated = table.to_pandas().set_index("when")[column]
    ss.save(model.fit(dated), "m.json")
    fitted = ss.load("m.json")
    assert "'when'" in str(fitted.forecast())
    expected = pytest.approx(model.fit(dated.to_numpy()).log_likelihood(dated))
    for data in (dated, dated.to_numpy(), dated.to_frame(), dated.to_frame("other"), table.select(column)):
        assert fitted.log_likelihood(data) == expected
    table.select("when", column).write_csv("data.csv")
    assert sepset("score m.json data.csv --json").json["log_likelihood"] == expected


@pytest.mark.parametrize(("model", "column"), [(ss.MarkovChain, "phase"), (ss.HMM, "x")])
def test_dates_that_are_newest_first_are_read_in_time_order(model, column):
    dated = series(DAYS).to_pandas().set_index("when")[column][:-4]
    fitted = model.fit(dated)
    assert model.fit(dated[::-1]).transitions == pytest.approx(fitted.transitions)
    assert fitted.forecast(dated[::-1]).to_frame().equals(fitted.forecast(dated).to_frame())
    if model is ss.HMM:
        assert fitted.filter(dated[::-1]) == pytest.approx(fitted.filter(dated)[::-1])
    with pytest.raises(ss.InputError, match="newest first"):
        ss.Sequences([dated, dated[::-1]])


@pytest.mark.parametrize("times", [[0, np.inf, np.inf], ["0", "1e999", "2"]])
def test_an_infinite_time_is_refused(times):
    with pytest.raises(ss.InputError, match=r"row 1: column 't' .* infinite"):
        ss.Sequences.from_table({"t": times, "x": [1, 2, 3]}, order="t", step=1)
