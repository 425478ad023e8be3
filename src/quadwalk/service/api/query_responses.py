"""The response models of the query routes. They document the model's tables, sent as they are."""

from pydantic import BaseModel, Field

from quadwalk.service.api.lists import ServedList
from quadwalk.service.api.responses import ItemSummary, UnknownItems


class ListEntry(ItemSummary):
    rank: int
    score: float
    source: str = Field(description="The method, or `popular` where a fallback filled the place.")
    reason: str | None = None


class HistoryEntry(ItemSummary):
    rating: float | None
    time: float | None
    seen: bool = Field(description="Bought or rated, and not merely viewed or put in a cart.")


class CategoryShare(BaseModel):
    category: str
    share: float


class ExplanationPart(BaseModel):
    kind: str = Field(description="`item`, `category`, or another signal such as `popularity`.")
    name: str
    title: str | None = None
    contribution: float
    detail: str


class PredictedRating(BaseModel):
    item: str
    rating: float
    source: str


class Recommendations(ServedList):
    items: list[ListEntry]


class UserHistory(UnknownItems):
    items: list[HistoryEntry]


class Profile(UnknownItems):
    categories: list[CategoryShare]


class Explanation(UnknownItems):
    item: str
    score: float
    parts: list[ExplanationPart] = Field(description="Their contributions sum to the score.")


class Predictions(UnknownItems):
    items: list[PredictedRating]
