"""The columns of events, items and users, each declared once.

Items and users may have any further columns. These are attributes, of one of `ATTRIBUTE_TYPES`,
and a value given later replaces the stored one.
"""

from typing import Any, Literal, NamedTuple

import polars as pl

EVENT_TYPES = ("purchase", "cart", "view")  # arrays hold a type as its place here
LARGEST_AMOUNT = 1e9  # of a rating or a quantity: walks multiply them in single precision
LARGEST_TIME = 1e19


class ColumnSpec(NamedTuple):
    """`merge` says how two rows become one: two events of a user on an item, or two descriptions.

    key: rows merge only if they agree on it. latest: the last value given stands. sum: values
    add up. per source: the latest stands, for each source column by itself. none: not merged.
    """

    kind: Literal["id", "number", "time", "choice", "text", "categories"]
    dtype: pl.DataType  # as users see it
    merge: Literal["key", "latest", "sum", "per source", "none"]
    default: Any = None  # for a row that does not say
    limit: float | None = None  # of a number, either way from zero


EVENT_COLUMNS = {
    "user": ColumnSpec("id", pl.String(), "key"),  # null for a guest, whose event has a basket
    "item": ColumnSpec("id", pl.String(), "key"),
    "rating": ColumnSpec("number", pl.Float32(), "latest", limit=LARGEST_AMOUNT),
    # Seconds since 1970, or any number that orders events. An event with none is the oldest.
    "time": ColumnSpec("time", pl.Float64(), "latest", limit=LARGEST_TIME),
    # Units or plays; negative for a refund.
    "quantity": ColumnSpec("number", pl.Float32(), "sum", default=1, limit=LARGEST_AMOUNT),
    "type": ColumnSpec("choice", pl.Enum(EVENT_TYPES), "none", default="purchase"),
    "basket": ColumnSpec("id", pl.String(), "none"),  # an order, invoice or session number
    "id": ColumnSpec("id", pl.String(), "none"),  # the event's own
}
ITEM_COLUMNS = {
    "item": ColumnSpec("id", pl.String(), "key"),
    "title": ColumnSpec("text", pl.String(), "latest"),
    "categories": ColumnSpec("categories", pl.List(pl.String), "per source", default=[]),
    "description": ColumnSpec("text", pl.String(), "latest"),  # left out if no item has one
}
USER_COLUMNS = {"user": ColumnSpec("id", pl.String(), "key")}

# An attribute may also be a vector: pl.Array(pl.Float32, n).
ATTRIBUTE_TYPES: dict[str, pl.DataType] = {
    "text": pl.String(),
    "texts": pl.List(pl.String),
    "integer": pl.Int64(),
    "number": pl.Float64(),
    "boolean": pl.Boolean(),
    "date": pl.Date(),
    "datetime": pl.Datetime("us"),  # in UTC
}

# Tables of events have `user` and `item`, and those of the other columns that some event has.
EVENT_SCHEMA = pl.Schema({name: spec.dtype for name, spec in EVENT_COLUMNS.items()})
EVENT_DEFAULTS = {n: spec.default for n, spec in EVENT_COLUMNS.items() if spec.default is not None}
# The values that methods weigh: rating, time, quantity and type.
DETAILS = {name: spec.dtype for name, spec in EVENT_COLUMNS.items() if spec.kind != "id"}
# The optional ids, basket and id. They are held as codes into a vocabulary, with 0 for none.
LABELS = tuple(n for n, spec in EVENT_COLUMNS.items() if (spec.kind, spec.merge) == ("id", "none"))
# The columns that every table of items starts with.
ITEM_SCHEMA = pl.Schema({n: ITEM_COLUMNS[n].dtype for n in ("item", "title", "categories")})
