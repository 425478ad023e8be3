"""The request models of the mutation and catalogue routes."""

from typing import Annotated, NotRequired

from pydantic import Field, with_config
from typing_extensions import TypedDict  # Pydantic needs this one before Python 3.12

from quadwalk.service import limits
from quadwalk.service.api.fields import (
    STRICT,
    Categories,
    EventId,
    Id,
    Ids,
    Interaction,
    K,
    StrictModel,
    Text,
    max_length,
)


@with_config(STRICT)
class Event(Interaction):
    user: Id
    id: NotRequired[EventId | None]


@with_config(STRICT)
class Item(TypedDict):
    item: Id
    title: NotRequired[Text | None]
    categories: NotRequired[Categories | None]


class Search(StrictModel):
    q: str = Field("", max_length=limits.TEXT, description="Part of an id or a title.")
    k: K = 10


class Events(StrictModel):
    events: Annotated[list[Event], max_length(limits.BATCH)]


class Items(StrictModel):
    items: Annotated[list[Item], max_length(limits.BATCH)]


class Stock(StrictModel):
    hide: Ids = Field([], description="Items to keep out of every list.")
    show: Ids = Field([], description="Hidden items to allow again.")
