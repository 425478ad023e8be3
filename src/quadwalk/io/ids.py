"""A column of ids as text, without the damage that exports and spreadsheets do to them."""

import re
from contextlib import suppress
from decimal import Decimal

import polars as pl

from quadwalk.data.dataset import Ids
from quadwalk.data.ids import as_id
from quadwalk.io.formulas import unescape
from quadwalk.io.table import BLANKS, Column

_EXPONENT = re.compile(r"[1-9](?:[.,]([0-9]{1,30}))?[eE]\+([0-9]{2})")
_GROUPED = re.compile(r"[1-9][0-9]{0,2}(?:[,\xa0\u202f][0-9]{3})+")
_FAILED = re.compile(r"#(?:REF!|VALUE!|DIV/0!|NAME\?|NUM!|ERROR!)")  # a formula that gave no id
# Every id that cleaning could change or refuse. The others never reach Python.
_UNUSUAL = r"""[^ -~]|^ | $|\.0+$|[eE]\+|'|^[=#]|,[0-9]{3}$"""


def read_id_column(column: Column) -> Ids:
    """A column's ids, with a null code where a row has none."""
    if column.cells.dtype in (pl.Binary, pl.Object):
        column = Column(_as_text(column.cells), column.table)
    column.require_plain()
    cells = column.cells
    if cells.dtype.is_float():
        cells = cells.fill_nan(None)
        exact = 2**53 if cells.dtype == pl.Float64 else 2**24
        column.refuse(cells.abs() > exact, "has lost digits as a float; keep ids as text")
        if (cells == cells.round()).all():
            cells = cells.cast(pl.Int64)
    ids = Ids.of(cells)
    if ids.labels.str.contains(r"^-?[0-9]+\.000$").all():  # decimals; alone, 1.000 may be 1000
        ids = ids.renamed(ids.labels.str.strip_suffix(".000"))
    unusual = (ids.labels.str.contains(_UNUSUAL) | ids.labels.is_in(BLANKS)).arg_true()
    if unusual.is_empty():
        return ids
    cleaned = []
    for place, label in zip(unusual, ids.labels.gather(unusual), strict=True):
        try:
            cleaned.append(_from_export(label) if column.table.is_text else as_id(label) or None)
        except ValueError as error:
            raise column.error((ids.codes == place).arg_true()[0], str(error)) from None
    return ids.renamed(ids.labels.clone().scatter(unusual, pl.Series(cleaned, dtype=pl.String)))


def _as_text(cells: pl.Series) -> pl.Series:
    """Objects as they print. Bytes as a UUID if all have its length, or else as UTF-8 or hex."""
    if cells.dtype == pl.Object:
        return pl.Series(cells.name, [None if v is None else as_id(v) for v in cells], pl.String)
    with suppress(pl.exceptions.PolarsError):
        text = cells.cast(pl.String)
        if not text.str.contains(r"\p{Cc}").any():
            return text
    digits = cells.bin.encode("hex")
    if (cells.bin.size() == 16).all():
        return digits.str.replace("(.{8})(.{4})(.{4})(.{4})", "$1-$2-$3-$4-")
    return digits


def _from_export(label: str) -> str | None:
    """An id from a text file or a sheet, without what spreadsheets do to ids."""
    text = as_id(unescape(label.strip()))
    if "\n" in text:
        raise ValueError("runs over several lines; is a quote left open?")
    if number := _EXPONENT.fullmatch(text):
        decimals, exponent = len(number[1] or ""), int(number[2])
        if decimals < exponent and exponent >= 11:  # where spreadsheets start to round
            raise ValueError(
                "was rounded by a spreadsheet; format the ids as text and export them again"
            )
        value = Decimal(text.replace(",", "."))
        return str(int(value)) if value == int(value) else text
    if _GROUPED.fullmatch(text) or text.isdecimal():  # also digits typed in full width
        return "".join(str(int(digit)) for digit in text if digit.isdecimal())
    return None if text in BLANKS or _FAILED.fullmatch(text) else text
