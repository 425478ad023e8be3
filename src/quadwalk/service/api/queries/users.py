"""Routes that show what the model makes of a user. Each can be posted too, with a history."""

from typing import Annotated

import numpy as np
import polars as pl
from fastapi import Query, Request, Response

from quadwalk.data.schema import EVENT_TYPES
from quadwalk.errors import QuadwalkError
from quadwalk.service.api.dependencies import PathId, Registry, new_router, parse_query, query_docs
from quadwalk.service.api.errors import ApiError, documented
from quadwalk.service.api.queries import responses
from quadwalk.service.api.queries.calls import (
    ask,
    require_any,
    rules_of,
    unknown_items,
    visitor_of,
    with_categories,
)
from quadwalk.service.api.queries.requests import (
    ExplanationBody,
    ExplanationParams,
    PredictionBody,
    PredictionParams,
    UserBody,
)
from quadwalk.service.api.responses import table_response
from quadwalk.service.registry import ModelRegistry, UserContext

router = new_router("queries")

_NO_USER = documented({404: "Nothing is known of the user."})
_NO_ITEM = documented({404: "The model does not know the item."})
_NO_RATINGS = documented({409: "The model was fitted without ratings."})


@router.get("/users/{user:id}/history", response_model=responses.UserHistory, responses=_NO_USER)
async def history(user: PathId, registry: Registry) -> Response:
    """The user's items, newest first."""
    return _history(_known_user(registry, user))


@router.post("/history", response_model=responses.UserHistory)
async def history_for(body: UserBody, registry: Registry) -> Response:
    """A posted history as the model sees it."""
    return _history(registry.context(body.user, body.history))


@router.get("/users/{user:id}/profile", response_model=responses.Profile, responses=_NO_USER)
async def profile(user: PathId, registry: Registry) -> Response:
    """The user's categories and their shares, largest first."""
    return _profile(_known_user(registry, user))


@router.post("/profile", response_model=responses.Profile)
async def profile_for(body: UserBody, registry: Registry) -> Response:
    """The categories of a posted history."""
    return _profile(registry.context(body.user, body.history))


@router.get(
    "/users/{user:id}/explanation",
    response_model=responses.Explanation,
    responses=_NO_ITEM,
    openapi_extra=query_docs(ExplanationParams),
)
async def explain(user: PathId, request: Request, registry: Registry) -> Response:
    """The parts that sum to an item's score in the user's list, under that list's rules."""
    return _explanation(registry.context(user), parse_query(ExplanationParams, request))


@router.post("/explanation", response_model=responses.Explanation, responses=_NO_ITEM)
async def explain_for(body: ExplanationBody, registry: Registry) -> Response:
    """The parts that sum to an item's score for a posted history."""
    return _explanation(registry.context(body.user, body.history), body)


@router.get(
    "/users/{user:id}/predictions", response_model=responses.Predictions, responses=_NO_RATINGS
)
async def predict(
    user: PathId, params: Annotated[PredictionParams, Query()], registry: Registry
) -> Response:
    """The rating that the user would give each item."""
    return _predictions(registry.context(user), params.item)


@router.post("/predictions", response_model=responses.Predictions, responses=_NO_RATINGS)
async def predict_for(body: PredictionBody, registry: Registry) -> Response:
    """The rating that someone with a posted history would give each item."""
    return _predictions(registry.context(body.user, body.history), body.items)


def _known_user(registry: ModelRegistry, user: str) -> UserContext:
    context = registry.context(user)
    if not context.is_known:
        raise ApiError(404, "user", f"unknown user {user!r}")
    return context


def _history(context: UserContext) -> Response:
    model, added = context.model, context.history or []
    events = model._known_history(context.user, added).events
    carted = events.item[np.flatnonzero(events.type == EVENT_TYPES.index("cart"))]
    in_cart = pl.col("item").is_in(model.items["item"].gather(carted).implode())
    unseen = pl.when(in_cart).then(pl.lit("cart")).otherwise(pl.lit("view"))
    table = with_categories(model, model.history(context.user, history=added))
    table = table.with_columns(type=pl.when("seen").then(pl.lit("purchase")).otherwise(unseen))
    return table_response(
        "items", table, known=context.is_known, unknown_items=unknown_items(context)
    )


def _profile(context: UserContext) -> Response:
    table = context.model.profile(context.user, history=context.history or [])
    return table_response("categories", table, unknown_items=unknown_items(context))


def _explanation(context: UserContext, params: ExplanationParams) -> Response:
    model, item = context.model, params.item
    require_any(model, [item])
    keywords = visitor_of(context, params) | rules_of(params)
    parts = ask(model.explain, item=item, k=params.k, **keywords)
    score = parts["contribution"].sum()
    return table_response(
        "parts", parts, item=item, score=score, unknown_items=unknown_items(context)
    )


def _predictions(context: UserContext, items: list[str]) -> Response:
    try:
        pairs = [(context.user, item) for item in items]
        table = context.model.predict(pairs, history=context.history)
    except QuadwalkError as error:  # fitted without ratings
        raise ApiError(409, None, str(error)) from None
    return table_response("items", table.drop("user"), unknown_items=unknown_items(context, items))
