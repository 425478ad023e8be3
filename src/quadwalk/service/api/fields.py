"""The types of requests' fields. A field that is not declared is refused, never ignored."""

import time
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Annotated, Any, Literal, NotRequired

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

from quadwalk.data.schema import EVENT_COLUMNS, EVENT_TYPES, LARGEST_AMOUNT, ColumnSpec
from quadwalk.io import as_id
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
Amount = Annotated[float, Field(strict=True, ge=-LARGEST_AMOUNT, le=LARGEST_AMOUNT)]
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


LongText = Annotated[str, StringConstraints(max_length=limits.LONG_TEXT)]

_BY_KIND = {"id": Id, "number": Amount, "time": Time, "text": Text, "categories": Categories}
_BY_NAME = {"type": Literal[EVENT_TYPES], "id": EventId, "description": LongText}
_DESCRIPTIONS = {
    "user": "The user's id.",
    "item": "The item's id.",
    "rating": "On the scale of the model's data.",
    "time": "Seconds since 1970, or ISO 8601 (UTC if no zone). By default, now.",
    "quantity": "Units or plays; negative for a refund. By default 1.",
    "type": "By default a purchase.",
    "basket": "An order, invoice or session number. With one, a guest's event needs no user.",
    "id": "The event's own id, by which a retry counts once.",
    "title": "The item's name.",
    "categories": "They replace the item's categories.",
    "description": "Text about the item.",
}


def record_type(
    name: str, columns: Mapping[str, ColumnSpec], key: str, config: ConfigDict = STRICT, **more: Any
) -> Any:
    """A TypedDict of columns that data/schema.py declares. Only `key` is required."""
    fields: dict[str, Any] = {}
    for column, spec in columns.items():
        kind: Any = _BY_NAME.get(column) or _BY_KIND[spec.kind]
        about = Field(description=_DESCRIPTIONS.get(column))
        optional: Any = Annotated[kind | None, about]
        fields[column] = Annotated[kind, about] if column == key else NotRequired[optional]
    return with_config(config)(TypedDict(name, fields | more))  # type: ignore[operator]


_OF_HISTORY = {name: spec for name, spec in EVENT_COLUMNS.items() if name not in ("user", "id")}
if TYPE_CHECKING:
    Interaction = dict[str, Any]
else:
    Interaction = record_type("Interaction", _OF_HISTORY, "item")

History = Annotated[
    list[Interaction],
    max_length(limits.HISTORY),
    BeforeValidator(
        _records, json_schema_input_type=list[Id | Interaction] | dict[str, Amount | None]
    ),
]


class StrictModel(BaseModel):
    model_config = STRICT | ConfigDict(frozen=True)
