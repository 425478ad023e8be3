"""What requests may hold. A name that is not declared here is refused, never ignored."""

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

_CLOSED = ConfigDict(extra="forbid", allow_inf_nan=False)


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


def _at_most(count: int) -> Any:
    return Field(max_length=count, fail_fast=True)


Text = Annotated[str, StringConstraints(min_length=1, max_length=limits.TEXT)]
Id = Annotated[Text, BeforeValidator(_id, json_schema_input_type=Text | int)]
Ids = Annotated[list[Id], _at_most(limits.IDS)]
Names = Annotated[list[Text], _at_most(limits.CATEGORIES)]
Amount = Annotated[float, Field(strict=True, ge=-LARGEST, le=LARGEST)]
Time = Annotated[
    float,
    Field(strict=True, ge=-1e11, description="Seconds since 1970, or ISO 8601 (UTC if no zone)."),
    BeforeValidator(_seconds, json_schema_input_type=float | datetime),
    AfterValidator(_not_ahead),
]
K = Annotated[int, Field(ge=1, le=limits.K, description="How many items.")]


@with_config(_CLOSED)
class Interaction(TypedDict):
    item: Id
    rating: NotRequired[Amount | None]
    time: NotRequired[Time | None]
    type: NotRequired[Literal["purchase", "cart", "view"] | None]
    quantity: NotRequired[Amount | None]


@with_config(_CLOSED)
class Event(Interaction):
    user: Id
    id: NotRequired[
        Annotated[Text, BeforeValidator(_text, json_schema_input_type=Text | int)] | None
    ]


@with_config(_CLOSED)
class Item(TypedDict):
    item: Id
    title: NotRequired[Text | None]
    categories: NotRequired[
        Annotated[Names, BeforeValidator(_split, json_schema_input_type=Names | str)] | None
    ]


History = Annotated[
    list[Interaction],
    _at_most(limits.HISTORY),
    BeforeValidator(
        _records, json_schema_input_type=list[Id | Interaction] | dict[str, Amount | None]
    ),
]


class Closed(BaseModel):
    model_config = _CLOSED | ConfigDict(frozen=True)


class Filters(Closed):
    k: K = 10
    categories: Names | None = Field(None, description="Only items in any of these.")
    only: Ids | None = Field(None, description="Only these items: an allow-list, or candidates.")
    exclude: Ids | None = Field(None, description="None of these items.")
    details: bool = Field(False, description="Give each item's categories.")


class Rules(Filters):
    viewing: Annotated[list[Id], _at_most(limits.HISTORY)] | None = Field(
        None, description="The items on the current page: they shape the list and stay out of it."
    )
    calibration: float = Field(0, ge=0, le=1, description="Pull toward the user's category mix.")
    reasons: bool = Field(False, description="Give each item a reason in a few words.")


class Who(Closed):
    user: Id | None = None
    history: History | None = Field(
        None,
        description="Items oldest first, ratings by item, or events. With `user`, they are added "
        "to that user's history for this request only.",
    )


class ListQuestion(Rules, Who):
    pass


class Reason(Closed):
    item: Id
    k: K = 10


class ReasonQuestion(Reason, Who):
    pass


class Rating(Closed):
    item: Annotated[list[Id], _at_most(limits.K)] = Field(min_length=1)


class RatingQuestion(Who):
    items: Annotated[list[Id], _at_most(limits.K)] = Field(min_length=1)


class Search(Closed):
    q: str = Field("", max_length=limits.TEXT, description="Part of an id or a title.")
    k: K = 10


class Events(Closed):
    events: Annotated[list[Event], _at_most(limits.BATCH)]


class Items(Closed):
    items: Annotated[list[Item], _at_most(limits.BATCH)]


class Stock(Closed):
    hide: Ids = []
    show: Ids = []


FIELD_NAMES = {*ListQuestion.model_fields, *Event.__annotations__, *Item.__annotations__}
