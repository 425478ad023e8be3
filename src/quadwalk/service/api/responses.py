"""The response models of the mutation and catalogue routes, and what all responses share."""

import json
from typing import Any

import polars as pl
from fastapi import Response
from pydantic import BaseModel, Field


def table_response(name: str, table: pl.DataFrame, **more: Any) -> Response:
    """`{name: the table's rows, **more}`, written by Polars for speed."""
    rest = f",{json.dumps(more)[1:]}" if more else "}"
    return Response(f'{{"{name}":{table.write_json()}{rest}', media_type="application/json")


class ItemSummary(BaseModel):
    item: str
    title: str | None = None
    categories: list[str] | None = None


class UnknownItems(BaseModel):
    unknown_items: list[str] = Field(description="Given items that the model does not know yet.")


class Logged(UnknownItems):
    accepted: int = Field(description="Events that were logged.")
    duplicates: int = Field(description="Left out, as their ids have been logged before.")
    forgotten: int = Field(description="Left out, as they date from before their user's erasure.")
    deleted: int = Field(description="Left out, as their item has been deleted.")
    credited: int = Field(description="Accepted events that were credited to the list they cite.")


class Added(BaseModel):
    added: int = Field(description="Ids that are new.")
    known: int = Field(description="Ids that were known already.")


class Retracted(BaseModel):
    retracted: int = Field(description="Events that no longer count.")
    unknown_ids: list[str] = Field(description="Given ids that no remaining event has.")


class Merged(BaseModel):
    events: int = Field(description="Events that were moved.")


class FoundItems(BaseModel):
    items: list[ItemSummary]


class FoundUsers(BaseModel):
    users: list[str]


class Hidden(BaseModel):
    items: list[str]


class Fact(BaseModel):
    section: str
    name: str
    value: str


class ModelInfo(BaseModel):
    method: str = Field(description="The method that was fitted, such as `quad`.")
    users: int = Field(description="Users in the model.")
    items: int = Field(description="Items, including those posted since the last refit.")
    generation: int = Field(description="Goes up with each refit or replaced file.")
    position: int = Field(description="The log position that the model includes.")
    pending: int = Field(description="Logged changes that await a refit.")
    refitting: bool = Field(description="Whether a new model is wanted or on its way.")
    error: str | None = Field(description="Why the last refit or reload failed.")
    info: list[Fact] = Field(description="What `quadwalk info` shows.")
