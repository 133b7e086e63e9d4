"""Tables in other calendars, languages and layouts. Each is made here, so its right reading is known."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
import xlsxwriter

import sepset as ss

ROWS = 60
LEVELS = np.random.default_rng(0).normal(20, 2, ROWS).round(2).tolist()
FIT = "fit hmm --restarts 1"


def days(pattern="%Y-%m-%d", count=ROWS, hours=24):
    return [(datetime(2023, 1, 5) + timedelta(hours=hours * step)).strftime(pattern) for step in range(count)]


def draws(values):
    return np.random.default_rng(1).choice(values, ROWS).tolist()


def each(values, times):
    return np.repeat(values, times).tolist()


@pytest.fixture
def saved(tmp_path):
    def save(columns, end=""):
        path = tmp_path / "table.csv"
        path.write_text(pl.DataFrame(columns).write_csv() + end, encoding="utf-8")
        return path

    return save


@pytest.fixture
def workbook(tmp_path):
    def save(*sheets):
        path = tmp_path / "book.xlsx"
        with xlsxwriter.Workbook(path) as book:
            for rows in sheets:
                sheet = book.add_worksheet()
                for index, row in enumerate(rows):
                    sheet.write_row(index, 0, row)
        return path

    return save


def data_columns(path):
    return [column.name for column in ss.read_table(path).columns if column.role == "data"]


@pytest.mark.parametrize(
    "labels",
    [
        *map(days, ["%m/%d", "%d.%m.", "%Y-%j", "112/%m/%d", "%y%m%d"]),
        days("%d/%m/%Y %H.%M", hours=7),
        [f"FY{year}" for year in range(1960, 2020)],
        [f"令和{year}年{month}月" for year in range(1, 6) for month in range(1, 13)],
    ],
)
def test_labels_that_count_down_stop_and_can_be_sorted(sepset, saved, labels):
    forwards = sepset(FIT, saved({"when": labels, "level": LEVELS})).out
    backwards = saved({"when": labels[::-1], "level": LEVELS[::-1]})
    sepset(FIT, backwards).refused("--order when")
    assert sepset(FIT, backwards, "--order when").out == forwards
    with pytest.raises(ss.InputError, match="goes back in time"):
        ss.HMM.fit(pl.DataFrame({"when": labels[::-1], "level": LEVELS}), 2)


@pytest.mark.parametrize(
    ("dates", "shops"),
    [
        (each(days(count=3), 20), list(range(1, 21)) * 3),
        (each(days(count=20), 3), [101, 205, 307] * 20),
        (days(count=20) * 3, each([101, 205, 307], 20)),
        (sorted(np.random.default_rng(2).choice(days(count=300), ROWS, replace=False)), draws(range(4711, 4719))),
    ],
)
def test_numbered_subjects_are_no_hours_and_no_measurements(sepset, saved, dates, shops):
    sepset(FIT, saved({"date": dates, "tienda": shops, "level": LEVELS})).refused("--by tienda")


def test_hours_that_go_round_the_day_need_no_name(saved):
    table = {"date": each(days(count=15), 4), "Stunde": [0, 6, 12, 18] * 15, "level": LEVELS}
    assert data_columns(saved(table)) == ["level"]


def test_steps_that_start_again_are_questioned(sepset, saved):
    sepset(FIT, saved({"t": list(range(40)) * 3, "level": LEVELS * 2})).refused("--by")


@pytest.mark.parametrize("name", ["hour", "position", "weather_code"])
def test_a_name_does_not_remove_a_column(saved, name):
    assert data_columns(saved({"date": days(), name: draws(range(1, 7)), "level": LEVELS})) == [name, "level"]


def test_dates_alone_are_no_symbols(sepset, saved):
    sepset(FIT, saved({"date": days()})).refused("no column looks like data")


@pytest.mark.parametrize(
    ("cells", "mark"),
    [
        ([-9999.0, -8888.0, *LEVELS], "-9999"),
        ([6999.0] * 3 + LEVELS, "6999"),
        ([-999.5] * 3 + LEVELS, "-999.5"),
        ([0, -9999] * 10, "-9999"),
        ([1, 2, 99, 3, 4, 5] * 5, "99"),
    ],
)
@pytest.mark.parametrize("verb", [FIT, "fit bayesnet"])
def test_sentinels_of_other_kinds(sepset, saved, verb, cells, mark):
    sepset(verb, saved({"depth": cells})).refused(f"--missing {mark}")


def test_a_sentinel_that_is_measured_elsewhere_is_said_to_be(sepset, saved):
    path = saved({"cloud": [99, *draws(range(9))], "humidity": [99, *draws(range(70, 101))]})
    sepset(FIT, path).refused("--missing 99", "'humidity' too")


@pytest.mark.parametrize("cell", ["-9999", "offline"])
def test_a_stream_names_the_option_for_a_blank(sepset, saved, tmp_path, cell):
    model = tmp_path / "model.json"
    sepset(FIT, saved({"level": LEVELS}), "-o", model)
    path = saved({"level": [cell, "20.5"]})
    sepset("decode", model, path, "--stream").refused("line 2", f"--missing {cell}")


@pytest.mark.parametrize("cases", [[30, 10, 10, 30], [0.1, 0.2, 0.3, 0.4]])
def test_frequencies_in_any_language(sepset, saved, cases):
    sepset("fit bayesnet", saved({"a": list("ttff"), "b": list("tftf"), "Anteil": cases})).refused("--weights Anteil")


def test_one_term_makes_no_total(saved):
    assert len(ss.read_table(saved({"name": ["Ann", "Bob", "Cy", "Di"], "pets": [1, 0, 0, 1]}))) == 4


@pytest.mark.parametrize(("last", "rows"), [(sum(LEVELS), ROWS), (sum(LEVELS) + 1, ROWS + 1)])
def test_a_sum_with_no_label(saved, last, rows):
    assert len(ss.read_table(saved({"level": LEVELS}, f"{last:.2f}\n"))) == rows


def test_a_doubling_series_is_no_total(saved):
    assert len(ss.read_table(saved({"cells": [1] + [2**power for power in range(12)]}))) == 13


def test_a_ruled_line_ends_a_table_of_names(saved):
    assert len(ss.read_table(saved({"sky": draws(["sun", "rain"]), "level": LEVELS}, "-----\n"))) == ROWS


def test_a_total_away_from_the_left_edge(workbook):
    rows = [["date", "level"], *zip(days(), LEVELS, strict=True), ["Summe", sum(LEVELS)]]
    assert len(ss.read_table(workbook([[None, *row] for row in rows]))) == ROWS


@pytest.mark.parametrize("corner", [("date", None), (None, "date")])
def test_a_header_of_two_rows(workbook, corner):
    header = [[corner[0], "Bern", None, "Basel", None], [corner[1], "min", "max", "min", "max"]]
    table = ss.read_table(workbook(header + [[day, *[level] * 4] for day, level in zip(days(), LEVELS, strict=True)]))
    assert [column.name for column in table.columns] == ["date", "Bern min", "Bern max", "Basel min", "Basel max"]
    assert len(table) == ROWS


def test_a_long_sheet_of_notes_is_passed_over(workbook):
    notes = [
        [line] for day in days() for line in ("Notes:", f"On {day} the gauge was read by hand and not by the logger")
    ]
    assert data_columns(workbook(notes, [["level"], *zip(LEVELS)])) == ["level"]


def test_a_column_for_each_year(sepset, saved):
    years = {str(2000 + index): LEVELS[index::20] for index in range(20)}
    path = saved({"land": ["DE", "FR", "IT"], **years})
    sepset(FIT, path).refused("'2000' to '2019'", "--lines --header")
    assert "on 60 steps" in sepset(FIT, path, "--lines --header").out


def test_a_word_among_a_frames_numbers():
    frame = pl.DataFrame({"level": [*map(str, LEVELS), "offline"]})
    with pytest.raises(ss.InputError, match="'offline' among numbers"):
        ss.HMM.fit(frame, 2)
    ss.HMM.fit(frame, 2, emissions={"level": "categorical"}, restarts=1)


@pytest.mark.parametrize(("gap", "rows"), [([[]], ROWS), ([], ROWS + 2)])
def test_settings_under_the_header_need_an_empty_row(workbook, gap, rows):
    top = [["Name:", "light"], ["Rate:", 10], ["Bits:", 8], *gap]
    assert len(ss.read_table(workbook([*top, *zip(days(), LEVELS, strict=True)]))) == rows
