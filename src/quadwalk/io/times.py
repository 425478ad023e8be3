"""Times as seconds since 1970, from timestamps, serial numbers and the usual date spellings."""

import re
from contextlib import suppress
from datetime import UTC, datetime

import polars as pl

from quadwalk.data.dataset import converted
from quadwalk.errors import QuadwalkError
from quadwalk.io.numbers import as_whole, extremes, read_numbers
from quadwalk.io.options import ReadOptions, mention
from quadwalk.io.table import Column

DAY = 86_400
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
_UNAMBIGUOUS = ["%Y %m %d", "%Y%m%d", "%d %b %Y", "%b %d %Y", "%Y %b %d", "%d %b %y", "%b %d %y"]
DATE_ORDERS = {
    "day-first": ["%d %m %Y", "%d %m %y"],
    "month-first": ["%m %d %Y", "%m %d %y"],
    "year-first": ["%y %m %d"],
}
_ZONES = {"z": 0, "utc": 0, "gmt": 0, "bst": 1, "cet": 1, "cest": 2, "jst": 9, "edt": -4}
_ZONES |= {"est": -5, "cdt": -5, "mdt": -6, "mst": -7, "pdt": -7, "pst": -8, "kst": 9, "eet": 2}
_ZONES |= {"eest": 3, "aest": 10, "aedt": 11, "sgt": 8, "hkt": 8, "msk": 3}
_AMBIGUOUS_ZONES = {"cst": "China or America", "ist": "India, Ireland or Israel"}
_CLOCK = (
    r"(?<hour>[01]?[0-9]|2[0-3]):(?<minute>[0-5][0-9])(?::(?<second>[0-5][0-9](?:[.,][0-9]+)?))?"
    rf" ?(?:(?<half>[ap])\.?m\.?)? ?(?<zone>{'|'.join(_ZONES | _AMBIGUOUS_ZONES)})?"
    r" ?(?:(?<sign>[+-])(?<hours>[01]?[0-9]):?(?<minutes>[0-5][0-9])?)?"
)
_NOISE = re.compile(r"\b(?:mon|tue|wed|thu|fri|sat|sun|at\b)[a-z]*|(?<=\d)(?:st|nd|rd|th|t)\b")
_NUMBER = r"^[+-]?(\d+([\s,.]\d{3})*|\d+,\d+)?(\.\d*)?([eE][+-]?\d+)?$"
_NOT_A_TIME = f"is not a date or a time; to ignore the column, give 'none' for {mention('time')}"


def read_times(column: Column, options: ReadOptions, clock: Column | None = None) -> pl.Series:
    """Seconds since 1970, null where a row has no time. Small numbers only order the events.

    `clock` has the times of day, where `column` has only the dates.
    """
    if options.time_unit == "counter":
        return read_numbers(column, options)
    seconds, is_local = _parse(column, options)
    if clock is not None:
        text = clock.text().str.to_lowercase()
        since_midnight, is_local = _clock_seconds(clock, text, options)
        clock.refuse(since_midnight.is_null() & text.is_not_null(), "is not a time of day")
        seconds += since_midnight.fill_null(0)
    if options.timezone is None or is_local is False:
        return seconds
    return pl.select(
        pl.when(is_local).then(_in_zone(seconds, options.timezone)).otherwise(seconds)
    ).to_series()


def _parse(column: Column, options: ReadOptions) -> tuple[pl.Series, pl.Series | bool]:
    """The times, with local ones taken for UTC, and which are local: those that name no zone."""
    cells = column.cells
    if cells.dtype in (pl.Datetime, pl.Date):
        return _seconds(cells), not getattr(cells.dtype, "time_zone", None)
    if cells.dtype == pl.Duration:
        return cells.dt.total_microseconds() / 1e6, False
    if not cells.dtype.is_numeric():
        column.require_plain()
        sample = Column(cells.drop_nulls().head(100), column.table).text().drop_nulls()
        if sample.str.contains(_NUMBER).sum() * 2 < len(sample):
            return _from_iso(cells, sample[0]) or _from_spellings(column, options)
    return _from_numbers(column, read_numbers(as_whole(column), options))


def _in_zone(seconds: pl.Series, zone: str) -> pl.Series:
    def convert(shift: int) -> pl.Series:
        moments = ((seconds + shift) * 1e6).round().cast(pl.Int64).cast(pl.Datetime("us"))
        return _seconds(
            moments.dt.replace_time_zone(zone, ambiguous="earliest", non_existent="null")
        )

    try:
        return convert(0).fill_null(convert(3600))  # in the hour that summer time skips
    except pl.exceptions.PolarsError:
        raise QuadwalkError(
            f"{mention('timezone')}: {zone!r} is no time zone; they are named like Asia/Shanghai"
        ) from None


def is_date(time: float) -> bool:
    """Whether a time counts seconds since 1970, and does not merely order events."""
    return 1e8 < time < 1e11


def _seconds(moments: pl.Series) -> pl.Series:
    return moments.dt.epoch("us") / 1e6


def _from_numbers(column: Column, numbers: pl.Series) -> tuple[pl.Series, bool]:
    low, high = extremes(numbers)
    if max(-low, high) > 1e19:
        column.refuse(numbers.abs() > 1e19, _NOT_A_TIME)
    if low >= _SERIAL_1970 and high < _SERIAL_2100:
        return ((numbers - _SERIAL_1970) * DAY).round(), True
    # 20240131, with minutes or seconds. With hours alone it could be a count of seconds.
    for scale in (1e4, 1e8, 1e10, *[1e6] * ("hour" in column.cells.name.lower())):
        if low >= 1900 * scale and high < 2100 * scale:
            digits = numbers.cast(pl.Int64).cast(pl.String).str.pad_end(14, "0")
            moments = digits.str.to_datetime("%Y%m%d%H%M%S", strict=False)
            if moments.null_count() == numbers.null_count():
                return _seconds(moments), True
    if high < 1e11:
        return numbers, False
    # Milli-, micro- or nanoseconds, value by value, as merged logs mix them.
    value = pl.lit(numbers)
    unit = pl.when(value >= 1e17).then(1e9).when(value >= 1e14).then(1e6)
    return pl.select(value / unit.when(value >= 1e11).then(1e3).otherwise(1.0)).to_series(), False


def _from_iso(cells: pl.Series, first: str) -> tuple[pl.Series, bool] | None:
    """The times, if all are spelled in the same ISO 8601 form as the first."""
    if cells.dtype == pl.String and re.match(r"\d{4}-", first):
        for form in _ISO:
            if pl.Series([first]).str.to_datetime(form, strict=False)[0] is not None:
                parse = pl.first().str.to_datetime(form, strict=False, cache=False)
                seconds = converted(cells, parse.dt.epoch("us") / 1e6)
                # A year of two digits would be taken for one of the first century.
                is_valid = seconds.count() == cells.count() and extremes(seconds)[0] > -1e10
                return (seconds, form.endswith(("%d", "%S", "%.f"))) if is_valid else None
    return None


def _from_spellings(column: Column, options: ReadOptions) -> tuple[pl.Series, pl.Series]:
    text = column.text().str.normalize("NFKC").str.to_lowercase()
    text = text.str.replace(r"^(\d{4}-\d\d-\d\d[ t]\d\d)$", "$1:00")  # an hour with no minutes
    clock = rf"(?:^|[\st,]){_CLOCK}(?:\s|$)"
    dates = text.str.replace(clock, " ")
    clocks = text.str.extract(clock, 0).str.strip_chars_start(" \tt,")
    since_midnight, is_local = _clock_seconds(column, clocks, options)
    return _day_seconds(column, dates, options) + since_midnight.fill_null(0), is_local


def _clock_seconds(
    column: Column, clocks: pl.Series, options: ReadOptions
) -> tuple[pl.Series, pl.Series]:
    """Seconds since midnight, less any offset from UTC, and which times have no offset."""

    def number(name: str) -> pl.Expr:
        return pl.col(name).str.replace(",", ".", literal=True).cast(pl.Float64)

    distinct = clocks.drop_nulls().unique()
    parts = distinct.str.extract_groups(rf"^{_CLOCK}\s*$").struct.unnest()
    zones = _ZONES | ({"cst": -6} if "cdt" in parts["zone"] else {})  # only America has both
    is_local = parts["sign"].is_null() & ~parts["zone"].is_in(list(zones)).fill_null(False)
    for zone, places in _AMBIGUOUS_ZONES.items() if options.timezone is None else ():
        column.refuse(
            clocks.is_in(distinct.filter(is_local & (parts["zone"] == zone)).implode()),
            f"could be in {places}; name the zone, such as Asia/Shanghai, "
            f"with {mention('timezone')}",
        )
    hour = (
        pl.when(pl.col("half").is_null())
        .then(number("hour"))
        .otherwise(number("hour") % 12 + 12 * (pl.col("half") == "p"))
    )
    ahead = pl.col("zone").replace_strict(zones, default=0) * 60 + (
        number("hours").fill_null(0) * 60 + number("minutes").fill_null(0)
    ) * pl.when(pl.col("sign") == "-").then(-1).otherwise(1)
    seconds = parts.select(
        (hour * 60 + number("minute") - ahead) * 60 + number("second").fill_null(0)
    ).to_series()
    return (
        clocks.replace_strict(distinct, seconds, default=None, return_dtype=pl.Float64),
        ~clocks.is_in(distinct.filter(~is_local).implode()).fill_null(False),
    )


def _day_seconds(column: Column, dates: pl.Series, options: ReadOptions) -> pl.Series:
    """The start of each day. All dates of a column are read in one order, the only that fits."""
    spellings = dates.drop_nulls().unique(maintain_order=True)
    readings: dict[str, list[float]] = {
        order: [] for order in ([options.dates] if options.dates else DATE_ORDERS)
    }
    for spelling in spellings:
        words = _words(spelling)
        fixed = _midnight(words, _UNAMBIGUOUS)
        for order in list(readings):
            day = _midnight(words, DATE_ORDERS[order]) if fixed is None else fixed
            if day is not None:
                readings[order].append(day)
            elif len(readings) > 1:
                del readings[order]
            else:
                is_date = any(
                    _midnight(words, formats) is not None for formats in DATE_ORDERS.values()
                )
                cause = f"is not {order}, as the column's dates are" if is_date else _NOT_A_TIME
                column.refuse(dates == spelling, cause)
    days, *others = readings.values()
    if not others:  # one day's file, in a later update, may not tell
        column.table.inferred["dates"] = next(iter(readings))
    for spelling, *meanings in zip(spellings, days, *others, strict=True):
        if len(set(meanings)) > 1:
            cause = f"could be {' or '.join(readings)}; say which with {mention('dates')}"
            column.refuse(dates == spelling, cause)
    return dates.replace_strict(spellings, days, default=None, return_dtype=pl.Float64)


def _words(date: str) -> str:
    """Spells "friday, 5th january 2024" as "5 jan 2024", and "2024年1月5日" as "2024 1 5"."""
    words = re.findall(r"\d+|[^\W\d_年月日년월일]+|:", _NOISE.sub(" ", date[:100]))
    return " ".join(word if word.isdigit() else word[:3] for word in words)


def _midnight(words: str, formats: list[str]) -> float | None:
    for form in formats:
        if form.count(" ") == words.count(" "):
            with suppress(ValueError):
                return datetime.strptime(words, form).replace(tzinfo=UTC).timestamp()
    return None
