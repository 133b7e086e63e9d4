"""The types that pandas saves to Parquet, in one file and in a folder."""

import datetime
import os
from decimal import Decimal

import pytest

from sepset.dask.parquet import find_parts
from sepset.formats.tables import parquet

pd = pytest.importorskip("pandas")
pytest.importorskip("pyarrow")


@pytest.fixture(params=["file", "folder"])
def read_back(request, tmp_path):
    def through_parquet(values):
        path = tmp_path / "part.parquet"
        pd.DataFrame({"v": values}).to_parquet(path)
        if request.param == "file":
            return parquet.read(path.read_bytes(), None).frame["v"].to_list()
        (part,), columns = find_parts(tmp_path)
        return part.read(columns)["v"].to_list()

    return through_parquet


def periods(frequency):
    return pd.PeriodIndex.from_ordinals([*range(-9, 9), 600], freq=frequency).insert(0, pd.NaT)


@pytest.mark.parametrize("frequency", ["Y", "Y-JUN", "Q", "Q-MAR", "M", "3M"])
def test_a_long_period_is_as_pandas_writes_it(read_back, frequency):
    blank, *found = read_back(periods(frequency))
    assert blank is None
    assert list(map(str, found)) == list(map(str, periods(frequency)[1:]))


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("frequency", ["W", "W-MON", "W-WED", "W-SAT", "B", "D", "h", "15min", "s", "ms", "us"])
def test_a_short_period_is_its_start(read_back, frequency):
    _, *found = read_back(periods(frequency))
    assert list(map(pd.Timestamp, found)) == list(periods(frequency)[1:].start_time)


@pytest.mark.parametrize("closed", ["left", "right", "both", "neither"])
def test_intervals(read_back, closed):
    intervals = pd.arrays.IntervalArray.from_tuples([(0, 1.5), None, (1.5, 45)], closed=closed)
    assert read_back(intervals) == [str(intervals[0]), None, str(intervals[2])]


def test_intervals_of_times(read_back):
    assert read_back(pd.interval_range(pd.Timestamp("2020"), periods=1)) == [
        "(2020-01-01 00:00:00, 2020-01-02 00:00:00]"
    ]


def test_durations_set_the_order_and_are_written_as_hours(sepset):
    pd.DataFrame({"t": pd.to_timedelta(["30h", "-1.5s", "10s"]), "x": [1.5, 2.5, 4]}).to_parquet("t.parquet")
    assert sepset("fit hmm t.parquet -k 1 --order t -o m.json").status == 0
    _, *lines = sepset("decode m.json t.parquet").out.split()
    assert [line.partition(",")[0] for line in lines] == ["30:00:00", "-00:00:01.5", "00:00:10"]


@pytest.mark.parametrize("zone", ["Asia/Tokyo", "+05:30", "-03:30", "+02:00"])
def test_times_keep_their_own_clock(read_back, zone):
    (found,) = read_back(pd.date_range("2020-01-01 09:00", periods=1, tz=zone))
    assert found.replace(tzinfo=None) == datetime.datetime(2020, 1, 1, 9)
    assert "POLARS_IGNORE_TIMEZONE_PARSE_ERROR" not in os.environ


def test_decimals_booleans_and_categories(read_back):
    assert read_back([Decimal("1.10"), None]) == [1.1, None]
    assert read_back([Decimal(2**53 + 1)]) == [2**53 + 1]
    assert read_back([Decimal(10**20 + 1)]) == [str(10**20 + 1)]
    assert read_back([True, None, False]) == [True, None, False]
    assert read_back(pd.Categorical(["1.10", "007", None])) == ["1.10", "007", None]


def test_months_date_the_rows_of_a_command(sepset):
    months = pd.period_range("2019-11", periods=4, freq="M")
    pd.DataFrame({"p": months, "x": [1.5, 2.5, 2, 4]}).to_parquet("t.parquet")
    assert sepset("fit hmm t.parquet -k 1 -o m.json").status == 0
    assert "\n2020-01,2.0," in sepset("decode m.json t.parquet").out
