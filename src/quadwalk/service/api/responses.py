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
    accepted: int
    duplicates: int = Field(description="Left out, as their ids have been logged before.")
    forgotten: int = Field(description="Left out, as they date from before their user's erasure.")


class Added(BaseModel):
    added: int = Field(description="New items, which count at once.")
    known: int = Field(description="Known items, whose descriptions change at the next refit.")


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
    method: str
    users: int
    items: int
    generation: int = Field(description="Goes up with each refit or replaced file.")
    position: int = Field(description="The log position that the model includes.")
    pending: int = Field(description="Logged changes that await a refit.")
    refitting: bool
    error: str | None = Field(description="Why the last refit or reload failed.")
    info: list[Fact]
