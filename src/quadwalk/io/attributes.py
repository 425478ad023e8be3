"""The further columns of items and users, each with the type that its values show."""

from collections.abc import Collection
from contextlib import suppress

import polars as pl

from quadwalk.data.attributes import stored_form
from quadwalk.errors import QuadwalkError
from quadwalk.io.numbers import read_numbers
from quadwalk.io.options import ReadOptions
from quadwalk.io.table import Column, Table
from quadwalk.io.times import read_times

_BOOLEANS = {"true": True, "false": False, "yes": True, "no": False}
_CODE = r"^0\d|^\+\d|^\d{16,}$"  # postcodes, phone numbers and barcodes stay text
_CURRENCY = r"^\p{Sc}\s*|\s*\p{Sc}$"
_DAY = 86_400


def read_attributes(
    table: Table, names: list[str], options: ReadOptions, reserved: Collection[str]
) -> list[pl.Series]:
    """The columns under their own names. One with a `reserved` name gets a suffix."""
    columns, taken = [], {*reserved, *names}
    for name in names:
        values = _typed(table.column(name), options) if table.is_text else table.frame[name]
        if name in reserved:
            while name in taken:
                name += "_2"
        columns.append(stored_form(values).alias(name))
    return columns


def one_row_each(table: pl.DataFrame, key: str) -> pl.DataFrame:
    """Where several rows have one id, the least value stands, whatever their order."""
    table = table.drop_nulls(key)
    if table[key].n_unique() == len(table):
        return table
    return table.group_by(key, maintain_order=True).agg(
        pl.col(name).drop_nulls().sort().first() for name in table.columns if name != key
    )


def _typed(column: Column, options: ReadOptions) -> pl.Series:
    """Text as booleans, numbers or dates, if every value is one."""
    if column.cells.dtype != pl.String:
        return column.cells
    text = column.labels()
    if not text.count() or text.str.len_bytes().gt(40).any():
        return text
    if (lower := text.str.to_lowercase()).is_in(list(_BOOLEANS)).all():
        return lower.replace_strict(_BOOLEANS, default=None)
    if not text.str.contains(r"\d").all():
        return text
    # What reading these columns settles does not hold for the events.
    scratch = Table(text.to_frame(), column.table.name, is_text=True)
    if not text.str.contains(_CODE).any():
        bare = text.str.replace(_CURRENCY, "")
        if (whole := bare.cast(pl.Int64, strict=False)).count() == text.count():
            return whole
        with suppress(QuadwalkError):
            return read_numbers(Column(bare, scratch), options)
    if text.str.contains(r"\w+[-/. ]\w+[-/., ]+\d").all():
        with suppress(QuadwalkError):
            seconds = read_times(Column(text, scratch), options)
            moments = (seconds * 1e6).round().cast(pl.Int64).cast(pl.Datetime("us"))
            return moments.dt.date() if (seconds % _DAY == 0).all() else moments
    return text
