"""The request models of the mutation and catalogue routes."""

from typing import TYPE_CHECKING, Annotated, Any, NotRequired

from pydantic import Field

from quadwalk.data.schema import EVENT_COLUMNS, ITEM_COLUMNS, USER_COLUMNS
from quadwalk.service import limits
from quadwalk.service.api.fields import (
    STRICT,
    EventId,
    Id,
    Ids,
    K,
    StrictModel,
    Time,
    max_length,
    record_type,
)

_CITATION = Field(description="The `id` of the served list that led to this event.")
_WITH_ATTRIBUTES = STRICT | {"extra": "allow"}

if TYPE_CHECKING:
    Event = dict[str, Any]
    Item = dict[str, Any]
    User = dict[str, Any]
else:
    Event = record_type(
        "Event", EVENT_COLUMNS, "item", recommendation=NotRequired[Annotated[str | None, _CITATION]]
    )
    Item = record_type("Item", ITEM_COLUMNS, "item", _WITH_ATTRIBUTES)
    User = record_type("User", USER_COLUMNS, "user", _WITH_ATTRIBUTES)


class Search(StrictModel):
    q: str = Field("", max_length=limits.TEXT, description="What to look for.")
    k: K = Field(10, description="How many matches.")


class Lookup(StrictModel):
    item: Ids = Field(description="An item's id; repeat it for several.")


class EventBatch(StrictModel):
    events: Annotated[list[Event], max_length(limits.BATCH)] = Field(
        description="They are logged in this order."
    )


class Items(StrictModel):
    items: Annotated[list[Item], max_length(limits.BATCH)] = Field(
        description="Any further field is an attribute, such as `price`. "
        "What is left out or null stays as it was.",
    )


class Users(StrictModel):
    users: Annotated[list[User], max_length(limits.BATCH)] = Field(
        description="Any field beside `user` is an attribute, such as `country`."
    )


class Stock(StrictModel):
    hide: Ids = Field([], description="Items to keep out of every list.")
    show: Ids = Field([], description="Hidden items to allow again.")


class Retraction(StrictModel):
    """Either `ids`, or both ends of a span of arrival."""

    ids: Annotated[list[EventId], max_length(limits.BATCH)] | None = Field(
        None, description="The events' own ids."
    )
    since: Time | None = Field(None, description="Events that were posted at or after this time,")
    until: Time | None = Field(None, description="and before this one, whatever their own times.")


class Merge(StrictModel):
    user: Id = Field(description="The id whose events move.")
    into: Id = Field(description="The user who gets them.")
