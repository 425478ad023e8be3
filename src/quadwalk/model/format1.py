"""The migration of model files from format 1. No other module knows that format."""

from typing import Any

import numpy as np
import polars as pl

from quadwalk.data.descriptions import DEFAULT_COLUMN
from quadwalk.model.tables import decode_table, encode_table

_COLUMNS = {
    "users": {"user": "text"},
    "items": {"item": "text", "title": "text", "categories": "texts"},
    "categories": {"category": "text", "column": "text", "value": "text"},
}


def converted(
    header: dict[str, Any], arrays: dict[str, np.ndarray]
) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """The header and arrays in today's format, to be checked as any others are."""
    names = decode_table("categories", {"category": "text"}, arrays)
    columns = header["reading"].get("item_columns", header["reading"].get("columns", {}))
    sources = columns.get("categories") or []
    column = sources[0] if len(sources) == 1 else DEFAULT_COLUMN
    arrays = dict(arrays)
    arrays |= encode_table(
        "categories", names.with_columns(column=pl.lit(column), value="category")
    )
    arrays |= {f"events.{name}": np.empty(0, np.uint32) for name in ("basket", "id")}
    arrays["item_bias"] = arrays.pop("lift")
    return header | {"columns": _COLUMNS, "labels": {}, "guests": 0}, arrays
