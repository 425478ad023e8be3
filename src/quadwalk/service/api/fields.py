"""The types of requests' fields. A field that is not declared is refused, never ignored."""

import time
from datetime import UTC, datetime
from typing import Annotated, Any, Literal, NotRequired

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StringConstraints,
    with_config,
)
from typing_extensions import TypedDict  # Pydantic needs this one before Python 3.12

from quadwalk.io import as_id
from quadwalk.io.numbers import LARGEST
from quadwalk.service import limits

STRICT = ConfigDict(extra="forbid", allow_inf_nan=False)


def _id(value: Any) -> Any:
    if isinstance(value, str):
        value.encode()  # refuses a lone surrogate, which would pass for any other
    return as_id(value) if type(value) in (str, int) else value


def _text(value: Any) -> Any:
    return str(value) if type(value) is int else value


def _seconds(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    try:
        moment = datetime.fromisoformat(value)
    except ValueError:
        raise ValueError("expected seconds since 1970 as a number, or an ISO 8601 date") from None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def _not_ahead(seconds: float) -> float:
    if seconds > time.time() + limits.CLOCK_SKEW:
        raise ValueError("this lies in the future; times are in seconds, not milliseconds")
    return seconds


def _records(history: Any) -> Any:
    if isinstance(history, dict):
        return [{"item": item, "rating": rating} for item, rating in history.items()]
    if isinstance(history, list):
        return [entry if isinstance(entry, dict) else {"item": entry} for entry in history]
    return history


def _split(categories: Any) -> Any:
    """As in a file, `|` separates categories."""
    names = [categories] if isinstance(categories, str) else categories
    if isinstance(names, list) and all(isinstance(name, str) for name in names):
        return [part.strip() for name in names for part in name.split("|") if part.strip()]
    return names


def max_length(count: int) -> Any:
    return Field(max_length=count, fail_fast=True)


Text = Annotated[str, StringConstraints(min_length=1, max_length=limits.TEXT)]
Id = Annotated[Text, BeforeValidator(_id, json_schema_input_type=Text | int)]
Ids = Annotated[list[Id], max_length(limits.IDS)]
CategoryNames = Annotated[list[Text], max_length(limits.CATEGORIES)]
Amount = Annotated[float, Field(strict=True, ge=-LARGEST, le=LARGEST)]
Time = Annotated[
    float,
    Field(strict=True, ge=-1e11, description="Seconds since 1970, or ISO 8601 (UTC if no zone)."),
    BeforeValidator(_seconds, json_schema_input_type=float | datetime),
    AfterValidator(_not_ahead),
]
EventId = Annotated[Text, BeforeValidator(_text, json_schema_input_type=Text | int)]
Categories = Annotated[
    CategoryNames, BeforeValidator(_split, json_schema_input_type=CategoryNames | str)
]
K = Annotated[int, Field(ge=1, le=limits.K, description="How many items.")]


@with_config(STRICT)
class Interaction(TypedDict):
    item: Id
    rating: NotRequired[Amount | None]
    time: NotRequired[Time | None]
    type: NotRequired[Literal["purchase", "cart", "view"] | None]
    quantity: NotRequired[Amount | None]


History = Annotated[
    list[Interaction],
    max_length(limits.HISTORY),
    BeforeValidator(
        _records, json_schema_input_type=list[Id | Interaction] | dict[str, Amount | None]
    ),
]


class StrictModel(BaseModel):
    model_config = STRICT | ConfigDict(frozen=True)
