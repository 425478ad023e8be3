"""Numbers, with either decimal mark and with or without grouped thousands."""

from typing import cast

import polars as pl

from quadwalk.data.dataset import converted
from quadwalk.data.schema import LARGEST_AMOUNT
from quadwalk.io.options import ReadOptions, mention
from quadwalk.io.table import Column

LARGEST = LARGEST_AMOUNT
YES = ["1", "1.0", "true", "t", "yes", "y", "x", "是"]
NO = ["0", "0.0", "false", "f", "no", "n", "否"]

_MARKS = {"point": (".", ","), "comma": (",", ".")}  # the decimal mark, and the grouping one
_TWO_WAYS = (
    f"can be read in two ways; give the decimal mark, point or comma, as {mention('decimal')}"
)


def read_ratings(column: Column, options: ReadOptions) -> pl.Series:
    """Null where a row has none. Yes and no, as for a thumb up or down, are 1 and 0."""
    if column.cells.dtype == pl.String:
        first = Column(column.cells.drop_nulls().head(20), column.table).text().str.to_lowercase()
        if first.is_in(["true", "false", "yes", "no"]).any():
            words = column.text().str.to_lowercase()
            column.refuse(~words.is_in(YES + NO), "is neither yes nor no")
            column = Column(words.is_in(YES), column.table)
    ratings = _read_amounts(column, options)
    if options.unrated is None:
        return ratings
    unrated = ratings.cast(pl.Float32) == pl.Series([options.unrated], dtype=pl.Float32)
    return ratings.set(unrated.fill_null(False), None)


def read_quantities(column: Column, options: ReadOptions) -> pl.Series:
    """Unlike ratings, these reach the thousands: among whole numbers, 1.200 may be 1200."""
    column = as_whole(column)
    if column.cells.dtype == pl.String and column.table.is_text and not options.decimal:
        text = column.text()
        dotted = text.str.contains(r"^-?[1-9]\d{0,2}\.\d{3}$")
        whole = text.str.contains(r"^-?\d{1,3}$")
        if whole.any() and (dotted | whole).all():
            column.refuse(dotted, _TWO_WAYS)
    return _read_amounts(column, options)


def as_whole(column: Column) -> Column:
    """The column as integers if it holds nothing else, which is twice as quick as floats."""
    if column.cells.dtype != pl.String:
        return column
    whole = converted(column.cells, pl.first().cast(pl.Int64, strict=False))
    return Column(whole, column.table) if whole.count() == column.cells.count() else column


def _read_amounts(column: Column, options: ReadOptions) -> pl.Series:
    """Ratings or quantities, null where a row has none."""
    values = read_numbers(column, options)
    if max(map(abs, extremes(values))) > LARGEST:
        column.refuse(values.is_infinite(), "is not a finite number")
        column.refuse(values.abs() > LARGEST, f"is beyond the limit of {LARGEST:,.0f} either way")
    return values


def extremes(values: pl.Series) -> tuple[float, float]:
    """The least and the greatest value, or zeros if there is none."""
    return cast(float, values.min() or 0), cast(float, values.max() or 0)


def read_numbers(column: Column, options: ReadOptions) -> pl.Series:
    """The column as floats, null where a row has no value."""
    cells = column.cells
    if cells.dtype.is_integer() or cells.dtype == pl.Boolean:
        return cells.cast(pl.Float64)
    if cells.dtype.is_numeric():
        return _without_nan(cells.cast(pl.Float64))
    if cells.dtype == pl.String and options.decimal != "comma":
        values = converted(cells, pl.first().cast(pl.Float64, strict=False))
        if values.null_count() == cells.null_count():
            return _without_nan(values)
    text = column.text().str.normalize("NFKC").str.replace("\N{MINUS SIGN}", "-", literal=True)
    text = text.str.replace(r"^\((.+)\)$|^(.+)-$", "-$1$2")  # as accountants write a minus
    marks = [options.decimal] if options.decimal else list(_MARKS)
    readings = sorted((_parse(text, *_MARKS[mark]) for mark in marks), key=pl.Series.null_count)
    best, other = readings[0], readings[-1]
    column.refuse(best.is_null() & text.is_not_null(), "is not a number")
    if other.null_count() == best.null_count():
        column.refuse(best != other, _TWO_WAYS)
    return _without_nan(best)


def _parse(text: pl.Series, decimal: str, grouping: str) -> pl.Series:
    groups = f"[{grouping} '\N{RIGHT SINGLE QUOTATION MARK}]"
    grouped = text.str.contains(rf"^[+-]?[1-9]\d{{0,2}}({groups}\d{{3}})+([{decimal}]\d*)?$")
    bare = text.str.replace_all(groups, "").zip_with(grouped, text)
    bare = bare.set(bare.str.contains(grouping, literal=True).fill_null(False), None)
    return bare.str.replace(decimal, ".", literal=True).cast(pl.Float64, strict=False)


def _without_nan(values: pl.Series) -> pl.Series:
    return values.fill_nan(None) if values.is_nan().any() else values
