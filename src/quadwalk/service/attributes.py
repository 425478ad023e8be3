"""Posted items and users as tables, with each attribute in the type that the model has for it."""

from collections.abc import Mapping, Sequence
from datetime import UTC, date, datetime
from functools import cache
from typing import Annotated, Any

import polars as pl
from pydantic import (
    AfterValidator,
    BeforeValidator,
    ConfigDict,
    Field,
    TypeAdapter,
    ValidationError,
)

from quadwalk.data.descriptions import DEFAULT_COLUMN, Descriptions
from quadwalk.data.schema import ATTRIBUTE_TYPES, ITEM_SCHEMA
from quadwalk.model.state import State
from quadwalk.service import limits

Record = Mapping[str, Any]

_Text = Annotated[str, Field(max_length=limits.LONG_TEXT)]
_Component = Annotated[float, Field(ge=-1e30, le=1e30)]  # within single precision
_VALUE_TYPES: dict[str, Any] = {
    "text": _Text,
    "texts": Annotated[
        list[_Text],
        Field(max_length=limits.VECTOR),
        BeforeValidator(lambda value: [value] if isinstance(value, str) else value),
    ],
    "integer": Annotated[int, Field(ge=-(2**63), lt=2**63)],
    "number": float,
    "boolean": bool,
    "date": date,
    "datetime": Annotated[
        datetime,
        Field(ge=datetime(2, 1, 1), le=datetime(9998, 1, 1)),
        AfterValidator(lambda at: at.astimezone(UTC).replace(tzinfo=None) if at.tzinfo else at),
    ],
}
_KINDS = {dtype: kind for kind, dtype in ATTRIBUTE_TYPES.items()}


class AttributeMisfit(Exception):
    def __init__(self, row: int, name: str, reason: str) -> None:
        self.row, self.name, self.reason = row, name, reason


def attribute_table(
    records: Sequence[Record], schema: Mapping[str, pl.DataType], strict: bool = False
) -> pl.DataFrame:
    """A value that does not fit its column raises if `strict`, and is otherwise left out.

    Values are checked when posted, but the model may have been replaced since.
    """
    columns = []
    for name in dict.fromkeys(name for record in records for name in record):
        values = [record.get(name) for record in records]
        dtype = _column_type(values, schema.get(name))
        adapter = _adapter(dtype)
        for row, value in enumerate(values):
            try:
                values[row] = None if value is None else adapter.validate_python(value)
            except ValidationError as error:
                if strict:
                    raise AttributeMisfit(row, name, error.errors()[0]["msg"]) from None
                values[row] = None
        columns.append(pl.Series(name, values, dtype))
    return pl.DataFrame(columns)


def item_descriptions(records: Sequence[Record], state: State) -> Descriptions:
    """Posted items. An attribute that the model took categories from changes those too."""
    if not records:
        return Descriptions.of()
    table = attribute_table(records, state.item_table.schema)
    table = pl.concat([ITEM_SCHEMA.to_frame(), table], how="diagonal")
    sources = {DEFAULT_COLUMN, *state.category_sources["column"].unique()} & set(table.columns)
    pairs = [
        (item, column, value)
        for column in sources
        for item, cell in table.select("item", pl.col(column).alias("cell"))
        .drop_nulls()
        .iter_rows()
        for value in _category_names(cell)
    ]
    schema = dict.fromkeys(("item", "column", "value"), pl.String)
    return Descriptions.from_pairs(
        table.drop("categories"), pl.DataFrame(pairs, schema, orient="row")
    )


def _category_names(cell: Any) -> list[str | None]:
    """A None says that there are none."""
    names = cell if isinstance(cell, list) else str(cell).split("|")
    return [name.strip() for name in map(str, names) if name.strip()] or [None]


def _column_type(values: list[Any], known: pl.DataType | None) -> pl.DataType:
    """The known type, widened for fractions; or else that of the first value."""
    first = next((value for value in values if value is not None), "")
    if known is None and isinstance(first, list) and first and isinstance(first[0], float):
        return pl.Array(pl.Float32, min(len(first), limits.VECTOR))
    kind = {bool: "boolean", int: "integer", float: "number", list: "texts"}.get(
        type(first), "text"
    )
    dtype = ATTRIBUTE_TYPES[kind] if known is None else known
    has_fractions = any(isinstance(value, float) for value in values)
    return pl.Float64() if dtype == pl.Int64 and has_fractions else dtype


@cache
def _adapter(dtype: pl.DataType) -> TypeAdapter[Any]:
    config = ConfigDict(allow_inf_nan=False, coerce_numbers_to_str=True)
    if isinstance(dtype, pl.Array):
        length = Field(min_length=dtype.size, max_length=dtype.size)
        return TypeAdapter(Annotated[list[_Component], length], config=config)
    return TypeAdapter(_VALUE_TYPES[_KINDS[dtype]], config=config)
