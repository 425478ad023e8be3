"""The request models of the query routes."""

from typing import Annotated

from pydantic import Field

from quadwalk.service import limits
from quadwalk.service.api.fields import CategoryNames, History, Id, Ids, K, StrictModel, max_length


class FilterParams(StrictModel):
    k: K = 10
    categories: CategoryNames | None = Field(None, description="Only items in any of these.")
    only: Ids | None = Field(None, description="Only these items: an allow-list, or candidates.")
    exclude: Ids | None = Field(None, description="None of these items.")
    details: bool = Field(False, description="Give each item's categories.")


class RuleParams(FilterParams):
    viewing: Annotated[list[Id], max_length(limits.HISTORY)] | None = Field(
        None, description="The items on the current page: they shape the list and stay out of it."
    )
    calibration: float = Field(
        0, ge=0, le=1, description="How far to move toward the user's category mix."
    )
    reasons: bool = Field(False, description="Give each item a reason in a few words.")


class UserBody(StrictModel):
    user: Id | None = None
    history: History | None = Field(
        None,
        description="Items oldest first, ratings by item, or events. With `user`, they are added "
        "to that user's history for this request only.",
    )


class ListBody(RuleParams, UserBody):
    pass


class ExplanationParams(StrictModel):
    item: Id
    k: K = 10


class ExplanationBody(ExplanationParams, UserBody):
    pass


class PredictionParams(StrictModel):
    item: Annotated[list[Id], max_length(limits.K)] = Field(min_length=1)


class PredictionBody(UserBody):
    items: Annotated[list[Id], max_length(limits.K)] = Field(min_length=1)
