"""Ids as text: one rule for a single value and for a column."""

import re
import unicodedata
from decimal import Decimal
from numbers import Integral, Real
from typing import Any

import polars as pl

from quadwalk.data.dataset import Ids
from quadwalk.errors import QuadwalkError
from quadwalk.io.formulas import unguard
from quadwalk.io.table import BLANKS, Column

_WHOLE = re.compile(r"(-?(?:0|[1-9][0-9]*))\.00?")
_EXPONENT = re.compile(r"[1-9](?:[.,]([0-9]{1,30}))?[eE]\+([0-9]{2})")
_GROUPED = re.compile(r"[1-9][0-9]{0,2}(?:[,\xa0\u202f][0-9]{3})+")
_FAILED = re.compile(r"#(?:REF!|VALUE!|DIV/0!|NAME\?|NUM!|ERROR!)")  # a formula that gave no id
# Every id that cleaning could change or refuse. The others never reach Python.
_UNUSUAL = r"""[^ -~]|^ | $|\.00?$|[eE]\+|'|^[=#]|,[0-9]{3}$"""


def as_id(value: Any) -> str:
    """One id as text: 196 is "196", 17850.0 is "17850", and "007" stays."""
    if isinstance(value, Integral):
        return str(value)
    if value is None or (isinstance(value, Real) and value != value):
        raise QuadwalkError(f"an id is missing: got {value}")
    if isinstance(value, Real) and float(value).is_integer():
        return str(int(float(value)))
    text = str(value)
    if not text.isascii():  # a lone surrogate, from undecodable arguments, is in no id
        text = unicodedata.normalize("NFC", text.encode(errors="replace").decode())
    text = text.replace("\0", "").replace("\ufeff", "").strip()
    whole = _WHOLE.fullmatch(text)
    return whole[1] if whole else text


def read_id_column(column: Column) -> Ids:
    """A column's ids, with a null code where a row has none."""
    column.require_plain()
    cells = column.cells
    if cells.dtype.is_float():
        cells = cells.fill_nan(None)
        exact = 2**53 if cells.dtype == pl.Float64 else 2**24
        column.refuse(cells.abs() > exact, "has lost digits as a float; keep ids as text")
        if (cells == cells.round()).all():
            cells = cells.cast(pl.Int64)
    ids = Ids.of(cells)
    unusual = (ids.labels.str.contains(_UNUSUAL) | ids.labels.is_in(BLANKS)).arg_true()
    if unusual.is_empty():
        return ids
    cleaned = []
    for place, label in zip(unusual, ids.labels.gather(unusual), strict=True):
        try:
            cleaned.append(_from_export(label) if column.table.is_text else as_id(label) or None)
        except ValueError as error:
            raise column.fault((ids.codes == place).arg_true()[0], str(error)) from None
    return ids.renamed(ids.labels.clone().scatter(unusual, pl.Series(cleaned, dtype=pl.String)))


def _from_export(label: str) -> str | None:
    """An id from a text file or a sheet, without what spreadsheets do to ids."""
    text = as_id(unguard(label.strip()))
    if "\n" in text:
        raise ValueError("runs over several lines; is a quote left open?")
    if number := _EXPONENT.fullmatch(text):
        decimals, exponent = len(number[1] or ""), int(number[2])
        if decimals < exponent and exponent >= 11:  # where spreadsheets start to round
            raise ValueError("was rounded by a spreadsheet; export the ids as text")
        value = Decimal(text.replace(",", "."))
        return str(int(value)) if value == int(value) else text
    if _GROUPED.fullmatch(text) or text.isdecimal():  # also digits typed in full width
        return "".join(str(int(digit)) for digit in text if digit.isdecimal())
    return None if text in BLANKS or _FAILED.fullmatch(text) else text
