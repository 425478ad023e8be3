"""The one way out for a list of items that a site will show."""

from typing import Any, Literal

import polars as pl
from fastapi import Response

from quadwalk.service.api.responses import UnknownItems, table_response
from quadwalk.service.registry import UserContext

Place = Literal["recommendations", "similar", "together", "trending"]


class ServedList(UnknownItems):
    """The fields beside a list's `items`."""


def list_response(context: UserContext, place: Place, table: pl.DataFrame, **more: Any) -> Response:
    """`{"items": the table's rows, **more}`. The table has an `item` column."""
    return table_response("items", table, **more)
