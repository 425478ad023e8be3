"""The typed values of an expression, and the conversions between their types."""

import math
from collections.abc import Callable, Iterable, Mapping
from datetime import UTC, date, datetime
from decimal import Decimal
from numbers import Real
from typing import Any, Literal, NamedTuple

import numpy as np
import polars as pl

from quadwalk.data.ids import as_id
from quadwalk.errors import QuadwalkError

MAX_VALUES = 50_000  # in one list of `params`

Kind = Literal["number", "text", "boolean", "time", "list", "null"]
Constant = bool | int | float | str | datetime | tuple[Any, ...] | None

# Numbers are floats, so nothing overflows and 1 / 2 is 0.5. Times are microseconds since 1970.
DTYPES: dict[Kind, Any] = {
    "number": pl.Float64,
    "text": pl.String,
    "boolean": pl.Boolean,
    "time": pl.Float64,
    "list": pl.List(pl.String),
    "null": pl.Null,
}
_DESCRIPTIONS = {
    "number": "a number",
    "boolean": "true or false",
    "time": "a date",
    "list": "a list",
}
_CONSTANT_KINDS: dict[type, Kind] = {
    bool: "boolean",
    int: "number",
    float: "number",
    str: "text",
    datetime: "time",
    tuple: "list",
    type(None): "null",
}
_BOOLEANS = {"true": True, "false": False, "1": True, "0": False}


def constant_of(value: Any, nested: bool = False) -> Constant:
    """A value from `params` or from a table's cell, in plain form."""
    if isinstance(value, np.generic):
        value = value.astype("M8[us]").item() if value.dtype.kind == "M" else value.item()
    if isinstance(value, int) and value.bit_length() > 1000:
        raise QuadwalkError("the number is too large")
    if value is None or isinstance(value, bool | int):
        return value
    if isinstance(value, str):
        return value.encode(errors="replace").decode()  # Polars refuses a lone surrogate
    if isinstance(value, Real | Decimal):
        return None if math.isnan(value) else float(value)
    if isinstance(value, date):
        return datetime.fromisoformat(value.isoformat()) if value == value else None
    if nested or isinstance(value, Mapping | bytes) or not isinstance(value, Iterable):
        raise QuadwalkError(
            "a value is text, a number, true or false, a date, or a list of those, "
            f"not a {type(value).__name__}"
        )
    if len(values := list(value)) > MAX_VALUES:
        raise QuadwalkError(f"a list holds at most {MAX_VALUES:,} values")
    return tuple(constant_of(each, nested=True) for each in values)


def _microseconds(value: Any) -> float:
    if isinstance(value, int | float):
        return value * 1e6
    moment = datetime.fromisoformat(value) if isinstance(value, str) else value
    return float(round(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() * 1e6))


_CONVERSIONS: dict[Kind, Callable[[Any], Any]] = {
    "number": float,
    "text": lambda value: value if isinstance(value, str) else as_id(value),
    "boolean": lambda value: _BOOLEANS[as_id(value).lower()],
    "time": _microseconds,
}


class Term(NamedTuple):
    """A part of an expression: a column's worth of values, or one constant."""

    kind: Kind
    source: object  # its text is the SQL, which is written out only for a message
    expression: pl.Expr | None = None
    constant: Constant = None

    @staticmethod
    def of_constant(value: Constant, source: object) -> "Term":
        return Term(_CONSTANT_KINDS[type(value)], source, constant=value)

    @staticmethod
    def of_column(column: pl.Series) -> "Term":
        dtype, values = column.dtype, pl.lit(column)
        if dtype == pl.Array:
            raise QuadwalkError(f"{column.name} holds vectors, which a rule cannot use")
        if dtype.is_temporal():
            return Term("time", column.name, values.dt.epoch("us").cast(pl.Float64))
        if dtype.is_numeric():
            return Term("number", column.name, values.cast(pl.Float64))
        kind: Kind = "list" if dtype == pl.List else "boolean" if dtype == pl.Boolean else "text"
        return Term(kind, column.name, values)

    @property
    def sql(self) -> str:
        return str(self.source)[:80]

    @property
    def is_constant(self) -> bool:
        return self.expression is None

    @property
    def members(self) -> list["Term"]:
        """The values of a constant list; any other constant is a list of one."""
        values = self.constant if isinstance(self.constant, tuple) else (self.constant,)
        return [Term.of_constant(value, self.source) for value in values]

    def value_as(self, kind: Kind) -> Any:
        """A constant takes the type that it meets, as values from a URL or a command are text."""
        if self.constant is None:
            return None
        if self.kind != "list":
            try:
                return _CONVERSIONS[kind](self.constant)
            except (KeyError, TypeError, ValueError, OverflowError):
                pass
        raise self.mismatch(kind)

    def as_kind(self, kind: Kind) -> pl.Expr:
        if self.expression is None:
            return pl.lit(self.value_as(kind), DTYPES[kind])
        if self.kind == kind:
            return self.expression
        if self.kind == "null" or (self.kind, kind) == ("boolean", "number"):
            return self.expression.cast(DTYPES[kind])
        if (self.kind, kind) == ("text", "list"):  # as a CSV file holds a list
            return self.expression.str.replace_all(r"\s*\|\s*", "|").str.split("|")
        raise self.mismatch(kind)

    def mismatch(self, wanted: Kind) -> QuadwalkError:
        have, need = (_DESCRIPTIONS.get(kind, kind) for kind in (self.kind, wanted))
        if self.is_constant and self.kind == "text" and self.sql[:1] != "'":
            have = f"the text {str(self.constant)[:60]!r}"
        hint = "; use array_contains(list, value)" if "list" in (self.kind, wanted) else ""
        return QuadwalkError(f"{self.sql} is {have}, where {need} is needed{hint}")


def common_kind(terms: Iterable[Term]) -> Kind:
    """The type in which terms meet: a column's if there is one, and text only as a last resort."""
    known = [term for term in terms if term.kind != "null"]
    order = ["time", "number", "boolean", "text", "list"]
    first = min(known, key=lambda term: (term.is_constant, order.index(term.kind)), default=None)
    if first is not None and first.kind == "list":
        raise first.mismatch("text")
    return "number" if first is None else first.kind
