from datetime import date, timedelta

import numpy as np
import pytest

import sepset as ss


def test_both_constructors_agree():
    listed, flat = ss.Sequences([[1, 2, 3], [4]]), ss.Sequences([1, 2, 3, 4], lengths=[3, 1])
    assert [each.tolist() for each in listed] == [each.tolist() for each in flat] == [[1, 2, 3], [4]]
    with pytest.raises(ss.InputError, match="sum to 5"):
        ss.Sequences([1, 2, 3, 4], lengths=[3, 2])


def test_nan_among_strings_stays_missing():
    assert ss.HMM.fit(["a", np.nan, "b", "a"], 1).emissions.symbols == ("a", "b")


def test_a_skipped_date_is_a_missing_step_only_with_a_step_size():
    table = {"day": np.array([date(2024, 1, d) for d in (4, 1, 2)], "datetime64[D]"), "x": [40, 10, 20]}
    assert ss.Sequences.from_table(table, order="day")[0].tolist() == [10, 20, 40]
    spaced = ss.Sequences.from_table(table, order="day", step=timedelta(days=1))
    np.testing.assert_array_equal(spaced[0], [10, 20, np.nan, 40])
    assert spaced.values.tolist() == [40, 10, 20]


@pytest.mark.parametrize(
    "times",
    [
        ["10", "9", "100"],
        ["13/01/2024", "31/12/2023", "02/02/2024"],
        ["1/13/2024", "12/31/2023", "2/2/2024"],
        ["Jan 2, 2024", "Dec 31, 2023", "Feb 1, 2024"],
        ["2024-01-01T10:00:00+02:00", "2024-01-01T11:00:00+05:00", "2024-01-01T09:00:00Z"],
        ["week 10", "week 9", "week 11"],
        ["10:00 AM", "9:30 AM", "1:00 PM"],
    ],
)
def test_text_sorts_as_time(times):
    assert ss.Sequences.from_table({"t": times, "x": [1, 0, 2]}, order="t")[0].tolist() == [0, 1, 2]


@pytest.mark.parametrize(
    ("times", "message"),
    [
        (["01/02/2024", "02/01/2024"], "day, month and year cannot be told apart"),
        ([1, 1], "row 1: 't' is 1 both here and at row 0"),
        ([1, None], "row 1: column 't' is blank"),
        (["spring", "autumn"], "cannot set the order"),
    ],
)
def test_an_unclear_order_is_refused(times, message):
    with pytest.raises(ss.InputError, match=message):
        ss.Sequences.from_table({"t": times, "x": [0, 1]}, order="t")
