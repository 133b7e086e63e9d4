"""The parser of cells, and the recogniser of times."""

from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from babel.dates import format_date
from babel.numbers import format_currency, format_decimal

from sepset.core.cells import as_amount, as_lone_amount
from sepset.core.times import recognised


@pytest.mark.parametrize("locale", ["en_US", "de_DE", "fr_FR", "de_CH", "en_IN", "sv_SE", "ru_RU", "pt_BR", "ja_JP"])
def test_numbers_as_each_country_writes_them(locale):
    decimal = format_decimal(1.5, locale=locale)[1]
    for value in np.random.default_rng(0).normal(size=50) * 10.0 ** (np.arange(50) % 9):
        value = round(float(value), 2)
        assert as_amount(format_decimal(value, locale=locale), decimal) == (value, "")
        assert as_amount(format_currency(value, "EUR", locale=locale).replace("EUR", "€"), decimal) == (value, "€")


@pytest.mark.parametrize(
    ("cell", "amount"),
    [
        ("1.9 K", (1.9, "K")),
        ("12kg", (12, "kg")),
        ("3 m3/s", (3, "m3/s")),
        ("20.5 °C", (20.5, "°C")),
        ("(3)", (-3, "")),
        ("12.50-", (-12.5, "")),
        ("-1.5e-3", (-0.0015, "")),
        ("30:00:00", (108_000, "::")),
        ("1,5", (1.5, "")),
        *((cell, None) for cell in ("2-", "1,234", "1.2.3", "25-34", "<0.5", "2001Q1", "--3", "e5", "1_000", "")),
    ],
)
def test_a_cell_keeps_its_value_and_its_unit(cell, amount):
    assert as_lone_amount(cell) == amount


DAYS = [date(2023, 11, 20) + timedelta(9 * step) for step in range(45)]


@pytest.mark.parametrize("width", ["short", "medium", "long", "full"])
@pytest.mark.parametrize(
    "locale",
    ["en_US", "en_GB", "de", "fr", "es", "pt", "it", "nl", "pl", "ru", "tr", "sv", "fi", "hu", "zh", "ja", "ko"],
)
def test_dates_as_each_language_writes_them(locale, width):
    text = pl.Series([format_date(day, width, locale) for day in DAYS])
    assert recognised(text).astype("datetime64[D]").tolist() == DAYS


@pytest.mark.parametrize(
    ("cell", "moment"),
    [
        ("2024-01-31 24:00", "2024-02-01T00:00"),
        ("1/31/2024 12:05 AM", "2024-01-31T00:05"),
        ("31.01.2024 13:00 - 31.01.2024 14:00", "2024-01-31T13:00"),
        ("2024-01-31T13:00:00.25-03:30", "2024-01-31T16:30:00.25"),
        ("20240131:1300", "2024-01-31T13:00"),
        ("Wed, 31 Jan 2024 13:00:00 GMT", "2024-01-31T13:00"),
        ("31JAN2024:13:00:00", "2024-01-31T13:00"),
    ],
)
def test_times_of_day(cell, moment):
    assert recognised(pl.Series([cell]))[0] == np.datetime64(moment)


@pytest.mark.parametrize(
    "cells",
    [["stage 1", "stage 2"], ["10-19", "20-29"], ["1.2.3", "1.10.4"], ["lot 7 2020", "lot 8 2020"], ["May", "June"]],
)
def test_other_text_is_no_time(cells):
    assert recognised(pl.Series(cells)) is None
