"""The request models of the query routes."""

import json
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from quadwalk.model.arguments import named_values
from quadwalk.service import limits
from quadwalk.service.api.fields import CategoryNames, History, Id, Ids, K, StrictModel, max_length

_MAX_NAMES = 100  # in `params`, `at_most` or `attributes`

_Value = str | bool | int | float | None


def _mapping(given: Any) -> Any:
    """A URL gives NAME=VALUE once for each name, or one JSON object."""
    if not (isinstance(given, list) and all(isinstance(entry, str) for entry in given)):
        return given
    if len(given) == 1 and given[0].startswith("{"):
        try:
            return json.loads(given[0])
        except RecursionError:
            raise ValueError("nested too deeply") from None
    return named_values(given)


def _by_name(value: Any, documented: Any) -> Any:
    return Annotated[
        dict[str, value],
        Field(max_length=_MAX_NAMES),
        BeforeValidator(_mapping, json_schema_input_type=dict[str, documented] | list[str]),
    ]


Values: Any = _by_name(Any, _Value | list[_Value])  # the library checks them
Limits: Any = _by_name(Annotated[int, Field(ge=1)], int)
Items = Annotated[list[Id], Field(min_length=1), max_length(limits.K)]


class SharedRules(StrictModel):
    """The rules that apply to a list of users as they do to a list of items."""

    only: Ids | None = Field(None, description="Only these ids.")
    exclude: Ids | None = Field(None, description="None of these ids.")
    where: str | None = Field(
        None, description="A SQL condition on attributes, such as `price < most`."
    )
    boost: str | None = Field(
        None, description="A SQL expression that multiplies scores, such as `1 + margin`."
    )
    params: Values | None = Field(
        None, description="Values for the names in `where` and `boost`. In a URL, `params=most=20`."
    )
    at_most: Limits | None = Field(
        None, description="How many may share a value of an attribute. In a URL, `at_most=brand=2`."
    )
    owned: Literal["exclude", "allow", "only"] | None = Field(
        None, description="What the user has bought or rated. The default is set at the fit."
    )
    offset: int = Field(0, ge=0, le=limits.K, description="How many of the best to skip.")
    reasons: bool = Field(False, description="Give each entry a reason in a few words.")


class RuleParams(SharedRules):
    k: K = 10
    categories: CategoryNames | None = Field(None, description="Only items in any of these.")
    viewing: Annotated[list[Id], max_length(limits.HISTORY)] | None = Field(
        None, description="The items on the current page, which stay out of the list."
    )
    details: bool = Field(False, description="Give each item's categories.")
    preview: bool = Field(
        False, description="Keep this list out of live results. Leave it off on a real site."
    )


class PersonalParams(RuleParams):
    calibration: float = Field(
        0, ge=0, le=1, description="How far to move toward the user's category mix."
    )


class UserParams(StrictModel):
    user: Id | None = Field(None, description="Who is looking, if they are known.")


class UserBody(UserParams):
    history: History | None = Field(
        None,
        description="Items oldest first, ratings by item, or events. With `user`, they are added "
        "to that user's history for this request only.",
    )


class VisitorBody(UserBody):
    attributes: Values | None = Field(
        None, description="What is known of the visitor, under the names of the users file."
    )


class ListBody(PersonalParams, VisitorBody):
    pass


class RankBody(ListBody):
    candidates: Items = Field(description="The items to put in order.")
    k: K = Field(limits.K, description="By default, all the candidates.")


class PlaceParams(RuleParams, UserParams):
    pass


class TrendingBody(RuleParams, VisitorBody):
    pass


class PlaceBody(TrendingBody):
    items: Items = Field(description="The items on the page or in the cart.")


class AudienceParams(SharedRules):
    k: int = Field(10, ge=1, le=limits.IDS, description="How many users.")
    offset: int = Field(0, ge=0, description="How many of the best to skip.")


class AudienceBody(AudienceParams):
    items: Items = Field(description="The items of the campaign.")


class ExplanationParams(PersonalParams):
    item: Id = Field(description="The item whose score to explain.")


class ExplanationBody(ExplanationParams, VisitorBody):
    pass


class PredictionParams(StrictModel):
    item: Items = Field(description="An item to predict a rating for; repeat it for several.")


class PredictionBody(UserBody):
    items: Items = Field(description="The items to predict ratings for.")
