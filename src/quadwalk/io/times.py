"""Times as seconds since 1970, from timestamps, serial numbers and the usual date spellings."""

import re
from contextlib import suppress
from datetime import UTC, datetime

import polars as pl

from quadwalk.data.dataset import converted
from quadwalk.io.numbers import as_whole, extremes, read_numbers
from quadwalk.io.options import ReadOptions, mention
from quadwalk.io.table import Column

_DAY = 86_400
_SERIAL_1970, _SERIAL_2100 = 25_569, 73_051  # spreadsheets count days from the end of 1899

# Tried on a whole column at once, as they are quick.
_ISO = [
    "%Y-%m-%d",
    *(
        f"%Y-%m-%d{joint}%H:%M:%S{fraction}{zone}"
        for joint in " T"
        for fraction in ("", "%.f")
        for zone in ("", "Z", " UTC", "%#z", " %#z")
    ),
]
# Dates with spaces for their punctuation: those that can mean one thing, and those that depend.
_SURE = ["%Y %m %d", "%Y%m%d", "%d %b %Y", "%b %d %Y", "%Y %b %d", "%d %b %y", "%b %d %y"]
_ORDERS = {
    "day-first": ["%d %m %Y", "%d %m %y"],
    "month-first": ["%m %d %Y", "%m %d %y"],
    "year-first": ["%y %m %d"],
}
_ZONES = {"z": 0, "utc": 0, "gmt": 0, "bst": 1, "cet": 1, "cest": 2, "jst": 9, "edt": -4}
_ZONES |= {"est": -5, "cdt": -5, "cst": -6, "mdt": -6, "mst": -7, "pdt": -7, "pst": -8}
_CLOCK = (
    r"(?<hour>[01]?[0-9]|2[0-3]):(?<minute>[0-5][0-9])(?::(?<second>[0-5][0-9](?:[.,][0-9]+)?))?"
    rf" ?(?:(?<half>[ap])\.?m\.?)? ?(?<zone>{'|'.join(_ZONES)})?"
    r" ?(?:(?<sign>[+-])(?<hours>[01]?[0-9]):?(?<minutes>[0-5][0-9])?)?"
)
_NOISE = re.compile(r"\b(?:mon|tue|wed|thu|fri|sat|sun|at\b)[a-z]*|(?<=\d)(?:st|nd|rd|th|t)\b")
_NOT_A_TIME = f"is not a date or a time; to ignore the column, give 'none' for {mention('time')}"


def read_times(column: Column, options: ReadOptions) -> pl.Series:
    """Seconds since 1970, null where a row has no time. Small numbers only order the events."""
    cells = column.cells
    if cells.dtype in (pl.Datetime, pl.Date):
        return _seconds(cells)
    if cells.dtype == pl.Duration:
        return cells.dt.total_microseconds() / 1e6
    if not cells.dtype.is_numeric():
        column.require_plain()
        sample = Column(cells.drop_nulls().head(100), column.table).text().drop_nulls()
        if sample.str.contains(r"^[+-]?[\d ,]*(\.[\d]*)?([eE][+-]?\d+)?$").sum() * 2 < len(sample):
            iso = _from_iso(cells, sample[0])
            return _from_spellings(column, options) if iso is None else iso
    return _from_numbers(column, read_numbers(as_whole(column), options))


def is_date(time: float) -> bool:
    """Whether a time counts seconds since 1970, and does not merely order events."""
    return 1e8 < time < 1e11


def read_clocks(column: Column) -> pl.Series:
    """Seconds since midnight, from a column of times of day."""
    text = column.text().str.to_lowercase()
    seconds = _clock_seconds(text)
    column.refuse(seconds.is_null() & text.is_not_null(), "is not a time of day")
    return seconds


def _seconds(moments: pl.Series) -> pl.Series:
    return moments.dt.epoch("us") / 1e6


def _from_numbers(column: Column, numbers: pl.Series) -> pl.Series:
    low, high = extremes(numbers)
    if max(-low, high) > 1e19:
        column.refuse(numbers.abs() > 1e19, _NOT_A_TIME)
    if low >= _SERIAL_1970 and high < _SERIAL_2100:
        return ((numbers - _SERIAL_1970) * _DAY).round()
    for scale, layout in ((1e4, "%Y%m%d"), (1e10, "%Y%m%d%H%M%S")):
        if low >= 1900 * scale and high < 2100 * scale:
            digits = numbers.cast(pl.Int64).cast(pl.String)
            moments = digits.str.to_datetime(layout, strict=False)
            if moments.null_count() == numbers.null_count():
                return _seconds(moments)
    if high < 1e11:
        return numbers
    # Milli-, micro- or nanoseconds, value by value, as merged logs mix them.
    value = pl.lit(numbers)
    unit = pl.when(value >= 1e17).then(1e9).when(value >= 1e14).then(1e6)
    return pl.select(value / unit.when(value >= 1e11).then(1e3).otherwise(1.0)).to_series()


def _from_iso(cells: pl.Series, first: str) -> pl.Series | None:
    """The times, if all are spelled in the same ISO 8601 form as the first."""
    if cells.dtype == pl.String and re.match(r"\d{4}-", first):
        for layout in _ISO:
            if pl.Series([first]).str.to_datetime(layout, strict=False)[0] is not None:
                parse = pl.first().str.to_datetime(layout, strict=False, cache=False)
                seconds = converted(cells, parse.dt.epoch("us") / 1e6)
                # A year of two digits would be taken for one of the first century.
                is_sound = seconds.count() == cells.count() and extremes(seconds)[0] > -1e10
                return seconds if is_sound else None
    return None


def _from_spellings(column: Column, options: ReadOptions) -> pl.Series:
    text = column.text().str.normalize("NFKC").str.to_lowercase()
    clock = rf"(?:^|[\st,]){_CLOCK}(?:\s|$)"
    dates = text.str.replace(clock, " ")
    clocks = text.str.extract(clock, 0).str.strip_chars_start(" \tt,")
    return _day_seconds(column, dates, options) + _clock_seconds(clocks).fill_null(0)


def _clock_seconds(clocks: pl.Series) -> pl.Series:
    def number(name: str) -> pl.Expr:
        return pl.col(name).str.replace(",", ".", literal=True).cast(pl.Float64)

    distinct = clocks.drop_nulls().unique()
    hour = (
        pl.when(pl.col("half").is_null())
        .then(number("hour"))
        .otherwise(number("hour") % 12 + 12 * (pl.col("half") == "p"))
    )
    ahead = pl.col("zone").replace_strict(_ZONES, default=0) * 60 + (
        number("hours").fill_null(0) * 60 + number("minutes").fill_null(0)
    ) * pl.when(pl.col("sign") == "-").then(-1).otherwise(1)
    parts = distinct.str.extract_groups(rf"^{_CLOCK}\s*$").struct.unnest()
    seconds = parts.select(
        (hour * 60 + number("minute") - ahead) * 60 + number("second").fill_null(0)
    ).to_series()
    return clocks.replace_strict(distinct, seconds, default=None, return_dtype=pl.Float64)


def _day_seconds(column: Column, dates: pl.Series, options: ReadOptions) -> pl.Series:
    """The start of each day. All dates of a column are read in one order, the only that fits."""
    spellings = dates.drop_nulls().unique(maintain_order=True)
    readings: dict[str, list[float]] = {
        order: [] for order in ([options.dates] if options.dates else _ORDERS)
    }
    for spelling in spellings:
        words = _words(spelling)
        sure = _midnight(words, _SURE)
        for order in list(readings):
            day = _midnight(words, _ORDERS[order]) if sure is None else sure
            if day is not None:
                readings[order].append(day)
            elif len(readings) > 1:
                del readings[order]
            else:
                is_date = any(_midnight(words, layouts) is not None for layouts in _ORDERS.values())
                cause = f"is not {order}, as the column's dates are" if is_date else _NOT_A_TIME
                column.refuse(dates == spelling, cause)
    days, *others = readings.values()
    if not others:  # one day's file, in a later update, may not tell
        column.table.settled["dates"] = next(iter(readings))
    for spelling, *meanings in zip(spellings, days, *others, strict=True):
        if len(set(meanings)) > 1:
            cause = f"could be {' or '.join(readings)}; say which with {mention('dates')}"
            column.refuse(dates == spelling, cause)
    return dates.replace_strict(spellings, days, default=None, return_dtype=pl.Float64)


def _words(date: str) -> str:
    """Spells "friday, 5th january 2024" as "5 jan 2024", and "2024年1月5日" as "2024 1 5"."""
    words = re.findall(r"\d+|[^\W\d_年月日년월일]+|:", _NOISE.sub(" ", date[:100]))
    return " ".join(word if word.isdigit() else word[:3] for word in words)


def _midnight(words: str, layouts: list[str]) -> float | None:
    for layout in layouts:
        if layout.count(" ") == words.count(" "):
            with suppress(ValueError):
                return datetime.strptime(words, layout).replace(tzinfo=UTC).timestamp()
    return None
