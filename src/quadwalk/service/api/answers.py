"""What responses hold. The model's tables are written out as they are; these describe them."""

import json
from typing import Any

import polars as pl
from fastapi import Response
from pydantic import BaseModel, Field


def answer(name: str, table: pl.DataFrame, **more: Any) -> Response:
    """`{name: the table's rows, **more}`, written by Polars for speed."""
    rest = f",{json.dumps(more)[1:]}" if more else "}"
    return Response(f'{{"{name}":{table.write_json()}{rest}', media_type="application/json")


class Described(BaseModel):
    item: str
    title: str | None = None
    categories: list[str] | None = None


class Entry(Described):
    rank: int
    score: float
    source: str = Field(description="The method, or `popular` where a fallback filled the place.")
    reason: str | None = None


class Touched(Described):
    rating: float | None
    time: float | None
    seen: bool = Field(description="Bought or rated, and not merely viewed or put in a cart.")


class Share(BaseModel):
    category: str
    share: float


class Part(BaseModel):
    kind: str = Field(description="`item`, `category`, or another signal such as `popularity`.")
    name: str
    title: str | None = None
    contribution: float
    detail: str


class Predicted(BaseModel):
    item: str
    rating: float
    source: str


class Reporting(BaseModel):
    unknown_items: list[str] = Field(description="Given items that the model does not know yet.")


class Recommendations(Reporting):
    items: list[Entry]


class History(Reporting):
    items: list[Touched]


class Profile(Reporting):
    categories: list[Share]


class Explanation(Reporting):
    item: str
    score: float
    parts: list[Part] = Field(description="Their contributions sum to the score.")


class Predictions(Reporting):
    items: list[Predicted]


class Logged(Reporting):
    accepted: int
    duplicates: int = Field(description="Left out, as their ids have been logged before.")
    forgotten: int = Field(description="Left out, as they date from before their user's erasure.")


class Added(BaseModel):
    added: int = Field(description="New items, which count at once.")
    known: int = Field(description="Known items, whose descriptions change at the next refit.")


class FoundItems(BaseModel):
    items: list[Described]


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
