"""What a column's values show, where its name says too little."""

from contextlib import suppress
from dataclasses import replace

import polars as pl

from quadwalk.errors import QuadwalkError
from quadwalk.io.event_types import has_known_types
from quadwalk.io.numbers import NO, YES, extremes
from quadwalk.io.options import ReadOptions
from quadwalk.io.table import Column, Table
from quadwalk.io.times import DATE_ORDERS, DAY, is_date, read_times

_SAMPLE = 1_000  # values, from all over a column
_GROUPED_ROWS = 50_000  # first rows, in which the relation between two columns shows
_MOST_TIME_COLUMNS = 4  # that are compared with each other
_LARGEST_OFFSET = 14 * 3600  # seconds between a local date and a time in UTC
_DATE_TEXT = (
    r"^(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/. ](\d\d?|\p{L}{3,9})[-/. ](\d\d){1,2})($|[ T,])"
    r"|^\p{L}{3,9}\.? \d\d?\w*,? \d{4}|\d:\d\d:\d\d|^\d\d?:\d\d|^\d{4}年"
)


def sample(column: Column) -> pl.Series:
    """Some of the values as text; none if they are lists or bytes."""
    cells = column.cells.drop_nulls()
    if cells.dtype.is_nested() or cells.dtype in (pl.Object, pl.Binary, pl.Duration):
        return pl.Series(dtype=pl.String)
    return replace(column, cells=cells.gather_every(len(cells) // _SAMPLE + 1)).text().drop_nulls()


def sampled_numbers(column: Column) -> pl.Series:
    """Some of the values as numbers; none unless most are numbers."""
    text = sample(column)
    is_grouped = text.str.contains(r"^\d{1,3}(\D\d{3}){2,}$")
    text = text.str.replace_all(r"\D", "").zip_with(is_grouped, text)
    numbers = text.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False).drop_nulls()
    return numbers if len(numbers) * 2 >= len(text) else numbers.clear()


def is_empty(column: Column) -> bool:
    cells = column.cells
    return not cells.count() or (
        cells.dtype == pl.String and sample(column).is_empty() and not column.text().count()
    )


def could_be_ids(column: Column) -> bool:
    """An empty column could not, nor a flag such as "member"."""
    words = sample(column).str.to_lowercase()
    is_flag = len(words) > 0 and words.is_in(["true", "false", "yes", "no"]).all()
    return not is_flag and not is_empty(column)


def is_yes_or_no(column: Column) -> bool:
    text = sample(column).str.to_lowercase()
    return len(text) > 0 and text.is_in([*YES, *NO, "-1"]).all()


def is_clock(column: Column) -> bool:
    if column.cells.dtype.is_numeric():
        return False
    text = sample(column)
    return len(text) > 0 and text.str.contains(r"^\d\d?:\d\d").all()


def is_date_text(column: Column) -> bool:
    text = sample(column)
    return text.str.contains(_DATE_TEXT).sum() * 2 > len(text)


def are_row_numbers(column: Column) -> bool:
    """Whether these count the rows from 0 or 1, as they would again in the next export."""
    numbers = column.cells.cast(pl.Float64, strict=False) if len(sampled_numbers(column)) else None
    return numbers is not None and extremes(numbers)[0] <= 1


def determines(table: Table, cause: str, effect: str) -> bool:
    """Whether rows with one value of `cause` have one value of `effect`, blanks aside."""
    rows = table.frame.head(_GROUPED_ROWS).select(a=table.frame[cause][:_GROUPED_ROWS])
    rows = rows.with_columns(b=table.frame[effect][:_GROUPED_ROWS]).drop_nulls()
    if pl.Object in rows.dtypes:
        return False
    pairs = rows.filter(pl.all_horizontal(pl.col(pl.String) != "", True)).unique()
    return len(pairs) == pairs["a"].n_unique()


def repeats(table: Table, *names: str) -> bool:
    """Whether some rows share their values in these columns."""
    rows = table.frame.select(table.frame[name] for name in names).head(_GROUPED_ROWS).drop_nulls()
    return pl.Object not in rows.dtypes and bool(rows.is_duplicated().any())


def guess_role(column: Column) -> str | None:
    """What a column with no name holds."""
    if column.cells.dtype.is_temporal() or is_date_text(column):
        return "time"
    numbers = sampled_numbers(column)
    if numbers.is_empty():
        return "type" if has_known_types(sample(column)) else None
    middle = numbers.quantile(0.5) or 0.0
    high = extremes(pl.concat([numbers, column.cells.cast(pl.Float64, strict=False)]))[1]
    if middle > 1e7:
        return "time"
    # Counts have a long tail, or outgrow any scale of ratings.
    is_count = high > 100 or (extremes(numbers)[0] >= 1 and high > 5 and middle <= high / 4)
    return "quantity" if is_count else "rating"


def finest_time(
    table: Table, best: list[str], others: list[str], options: ReadOptions
) -> list[str]:
    """Of the columns `best` and `others`, the finest that agrees with all of `best`; or `best`."""
    if len(best) > _MOST_TIME_COLUMNS:
        return best
    rows = table.frame.gather_every(len(table.frame) // _SAMPLE + 1)
    readings = {name: _readings(Table(rows, "").column(name), options) for name in best + others}
    agreeing = [
        name
        for name, own in readings.items()
        if own and all(any(_agree(a, b) for a in own for b in readings[rival]) for rival in best)
    ]

    def rank(name: str) -> tuple[int, int, int]:
        times = readings[name][0]
        return times.null_count(), _resolution(times), len(readings[name])

    return [min(agreeing, key=rank)] if agreeing else best


def _readings(column: Column, options: ReadOptions) -> list[pl.Series]:
    """The column as dates: one reading, or one for each order of day and month that fits."""
    found = []
    for order in (options.dates, *DATE_ORDERS):
        with suppress(QuadwalkError):
            times = read_times(column, options.model_copy(update={"dates": order}))
            found += [times] if is_date(extremes(times)[1]) else []
            if order == options.dates:
                break
    return found


def _resolution(times: pl.Series) -> int:
    return next((step for step in (DAY, 3600, 60, 1) if (times % step == 0).all()), 0)


def _agree(first: pl.Series, second: pl.Series) -> bool:
    fine, coarse = sorted(map(_resolution, (first, second)))
    slack = 0 if fine == coarse else coarse + _LARGEST_OFFSET * (coarse == DAY)
    gaps = (first - second).abs()
    return gaps.count() > 0 and (gaps <= slack).all()
