"""Lengths of time, written as a spreadsheet shows them."""

import polars as pl

_NANOSECONDS = 10**9  # in a second
_TICKS_PER_SECOND = {"ms": 10**3, "us": 10**6, "ns": _NANOSECONDS}


def as_text(durations: pl.Series) -> pl.Series:
    """Each as hours, minutes and seconds, such as 30:00:00 or -00:00:01.5, with every digit kept."""
    assert isinstance(durations.dtype, pl.Duration)
    ticks_per_second = _TICKS_PER_SECOND[durations.dtype.time_unit]
    ticks = pl.first().to_physical()
    seconds = ticks.abs() // ticks_per_second
    nanoseconds = ticks.abs() % ticks_per_second * (_NANOSECONDS // ticks_per_second)

    sign = pl.when(ticks < 0).then(pl.lit("-")).otherwise(pl.lit(""))
    clock = [_padded(seconds // 3600, 2), _padded(seconds // 60 % 60, 2), _padded(seconds % 60, 2)]
    fraction = ("." + _padded(nanoseconds, 9)).str.replace(r"\.?0*$", "")
    text = pl.concat_str(sign, pl.concat_str(clock, separator=":"), fraction)
    return durations.to_frame().select(text).to_series().alias(durations.name)


def _padded(number: pl.Expr, digits: int) -> pl.Expr:
    return number.cast(pl.String).str.zfill(digits)
