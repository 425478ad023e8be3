"""Between a query's request model and the library's call."""

from collections.abc import Callable
from typing import Any

import polars as pl
from pydantic import BaseModel

from quadwalk.errors import UnknownError
from quadwalk.model import Model
from quadwalk.model.arguments import RuleError
from quadwalk.model.request import PersonalRules
from quadwalk.service.api.dependencies import unknown_among
from quadwalk.service.api.errors import ApiError
from quadwalk.service.api.responses import specific_first
from quadwalk.service.registry import UserContext

_RULES = frozenset(PersonalRules.__annotations__)


def rules_of(params: BaseModel) -> dict[str, Any]:
    """The rules that the request gives. They have the library's names."""
    given = {name: getattr(params, name) for name in params.model_fields_set & _RULES}
    return {name: value for name, value in given.items() if value is not None}


def visitor_of(context: UserContext, params: BaseModel) -> dict[str, Any]:
    """The request's attributes lie over those posted for the user, and those over stored ones."""
    attributes = vars(params).get("attributes")
    if context.attributes:  # one that is new to the model counts from the next refit
        known = context.model.user_attributes.columns
        posted = {name: value for name, value in context.attributes.items() if name in known}
        attributes = posted | (attributes or {})
    return {"user": context.user, "history": context.history, "attributes": attributes or None}


def ask(call: Callable[..., pl.DataFrame], *arguments: Any, **keywords: Any) -> pl.DataFrame:
    """Call the model, naming the field at fault in any error."""
    try:
        return call(*arguments, **keywords)
    except RuleError as error:
        raise ApiError(422, *error.args) from None
    except UnknownError as error:  # items were checked before
        raise ApiError(422, "categories", str(error)) from None


def require_any(model: Model, items: list[str]) -> list[str]:
    if not any(map(model.has_item, items)):
        raise ApiError(404, "item", f"unknown item {items[0]!r}")
    return items


def unknown_items(context: UserContext, *more: list[str] | None) -> list[str]:
    """The items of the history and of `more` that the model does not know."""
    given = [event["item"] for event in context.history or ()]
    return unknown_among(context.model, given + [item for items in more for item in items or ()])


def with_categories(model: Model, table: pl.DataFrame) -> pl.DataFrame:
    described = model.items.select("item", "categories")
    joined = table.join(described, on="item", how="left", maintain_order="left")
    return specific_first(model, joined)
