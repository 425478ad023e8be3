"""The response models of the mutation and catalogue routes, and what all responses share."""

import json
from typing import Any

import polars as pl
from fastapi import Response
from pydantic import BaseModel, Field

from quadwalk.model import Model


def table_response(name: str, table: pl.DataFrame, **more: Any) -> Response:
    """`{name: the table's rows, **more}`, written by Polars for speed."""
    rest = f",{json.dumps(more)[1:]}" if more else "}"
    return Response(f'{{"{name}":{table.write_json()}{rest}', media_type="application/json")


def specific_first(model: Model, table: pl.DataFrame) -> pl.DataFrame:
    """Orders each row's categories by their number of items. Codes, such as a maker's, go last."""
    state = model._state
    sizes, sources = state.members.lengths, state.category_sources

    def breadth(category: str) -> tuple[bool, int]:
        number = state.categories.numbers[category]
        _, column, value = sources.row(number)
        return value.removeprefix(f"{column} ").isdigit(), sizes[number]

    rows = table["categories"].to_list()
    keys = {name: breadth(name) for name in set().union(*rows)}
    ordered = [sorted(row, key=keys.__getitem__) for row in rows]
    return table.with_columns(categories=pl.Series(ordered, dtype=pl.List(pl.String)))


class ItemSummary(BaseModel):
    item: str = Field(description="The item's id.")
    title: str | None = Field(None, description="Its title, if items have any.")
    categories: list[str] | None = Field(
        None, description="The most specific first. A list gives them if `details` is asked for."
    )


class DescribedItem(ItemSummary):
    attributes: dict[str, Any] = Field(description="By name. Vectors are left out.")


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
    items: list[ItemSummary] = Field(description="Closest first.")


class DescribedItems(UnknownItems):
    items: list[DescribedItem] = Field(description="In no particular order.")


class CategorySize(BaseModel):
    category: str = Field(description="Its name, as the rule `categories` takes it.")
    items: int = Field(description="How many items it has.")


class FoundCategories(BaseModel):
    categories: list[CategorySize] = Field(description="Closest first.")


class FoundUsers(BaseModel):
    users: list[str] = Field(description="Their ids, closest first.")


class Hidden(BaseModel):
    items: list[str] = Field(description="Their ids.")


class Fact(BaseModel):
    section: str = Field(description="The group that it belongs to.")
    name: str = Field(description="What it tells.")
    value: str = Field(description="As text.")


class ModelInfo(BaseModel):
    method: str = Field(description="The method that was fitted, such as `quad`.")
    users: int = Field(description="Users in the model.")
    items: int = Field(description="Items, including those posted since the last refit.")
    rating_scale: tuple[float, float] | None = Field(description="The lowest and highest rating.")
    item_attributes: list[str] = Field(description="The names that rules on items can use.")
    user_attributes: list[str] = Field(description="The names that rules on users can use.")
    generation: int = Field(description="Goes up with each refit or replaced file.")
    position: int = Field(description="The log position that the model includes.")
    pending: int = Field(description="Logged changes that await a refit.")
    refitting: bool = Field(description="Whether a new model is wanted or on its way.")
    error: str | None = Field(description="Why the last refit or reload failed.")
    info: list[Fact] = Field(description="What `quadwalk info` shows.")
