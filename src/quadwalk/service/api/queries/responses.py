"""The response models of the query routes. They document the model's tables, sent as they are."""

from pydantic import BaseModel, Field

from quadwalk.service.api.lists import ServedList
from quadwalk.service.api.responses import ItemSummary, UnknownItems


class Ranked(BaseModel):
    rank: int = Field(description="The place in the whole list, from 1.")
    score: float = Field(description="Higher is better. It includes any boost.")
    source: str = Field(description="The method, or `popular` where a fallback filled the place.")
    reason: str | None = Field(None, description="In a few words, if `reasons` was asked for.")


class ListEntry(Ranked, ItemSummary):
    pass


class AudienceEntry(Ranked):
    user: str = Field(description="The user's id.")


class HistoryEntry(ItemSummary):
    rating: float | None = Field(description="The latest rating.")
    time: float | None = Field(description="Of the latest event, in seconds since 1970.")
    seen: bool = Field(description="Bought or rated, and not merely viewed or put in a cart.")
    type: str = Field(description="`purchase` if seen, or else `cart` if it was in one, or `view`.")


class CategoryShare(BaseModel):
    category: str = Field(description="The category's name.")
    share: float = Field(description="Its share of the user's items, from 0 to 1.")


class ExplanationPart(BaseModel):
    kind: str = Field(description="`item`, `category`, `boost`, or a signal such as `popularity`.")
    name: str = Field(description="The item's id, or the name of the category or signal.")
    title: str | None = Field(None, description="The item's title.")
    contribution: float = Field(description="What it adds to the score, or takes from it.")
    detail: str = Field(description="Such as the user's rating of the item.")


class PredictedRating(BaseModel):
    item: str = Field(description="The item's id.")
    rating: float = Field(description="Within the range of the model's ratings.")
    source: str = Field(description="The method, or an average if the user or item is unknown.")


class Recommendations(ServedList):
    items: list[ListEntry] = Field(description="Best first.")


class AudienceList(UnknownItems):
    users: list[AudienceEntry] = Field(description="Likeliest first.")


class UserHistory(UnknownItems):
    items: list[HistoryEntry] = Field(description="Newest first.")
    known: bool = Field(description="False for a user or visitor of whom nothing is known.")


class Profile(UnknownItems):
    categories: list[CategoryShare] = Field(description="Largest first.")


class Explanation(UnknownItems):
    item: str = Field(description="The item's id.")
    score: float = Field(description="Its score in the user's list.")
    parts: list[ExplanationPart] = Field(description="Their contributions sum to the score.")


class Predictions(UnknownItems):
    items: list[PredictedRating] = Field(description="In the order asked.")
