"""The one way out for a list of items that a site will show."""

import time
from typing import Any

import polars as pl
from fastapi import Response
from pydantic import Field

from quadwalk.service.api.responses import UnknownItems, table_response
from quadwalk.service.attribution import Place
from quadwalk.service.registry import UserContext
from quadwalk.service.store.results import Impression


class ServedList(UnknownItems):
    """The fields beside a list's `items`."""

    id: str | None = Field(
        description="An event that gives this as `recommendation` counts for the list. "
        "A preview has none."
    )
    model: str = Field(description="`champion`, or `challenger` in a trial.")


def list_response(
    context: UserContext, place: Place, table: pl.DataFrame, is_preview: bool, **more: Any
) -> Response:
    """`{"items": the table's rows, "id", "model", **more}`. The table has an `item` column."""
    shown = Impression(time.time(), context.role, place, context.trial_user)
    items = table.get_column("item").to_list()
    list_id = None if is_preview else context.recorder.record(shown, items)
    return table_response("items", table, id=list_id, model=context.role, **more)
