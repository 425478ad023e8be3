"""Questions for the model. Each about a user can also be posted, with a history of its own."""

from collections.abc import Callable
from typing import Annotated, Any

import polars as pl
from fastapi import Query, Response

from quadwalk.errors import QuadwalkError, UnknownError
from quadwalk.model import Model
from quadwalk.service.api import answers
from quadwalk.service.api.answers import answer
from quadwalk.service.api.faults import Refusal
from quadwalk.service.api.questions import (
    Filters,
    ListQuestion,
    Rating,
    RatingQuestion,
    Reason,
    ReasonQuestion,
    Rules,
    Who,
)
from quadwalk.service.api.routing import Now, PathId, new_router, unknown_among
from quadwalk.service.live import Live, Visitor

router = new_router("asking")


@router.get("/users/{user:id}/recommendations", response_model=answers.Recommendations)
async def recommend(user: PathId, rules: Annotated[Rules, Query()], live: Now) -> Response:
    """A user's list, shaped by every event posted so far. An unknown user gets popular items."""
    return _list(live.visitor(user), rules)


@router.post("/recommendations", response_model=answers.Recommendations)
async def recommend_for(question: ListQuestion, live: Now) -> Response:
    """A list for a posted history. Nothing is stored."""
    return _list(_visitor(live, question), question)


@router.get("/items/{item:id}/similar", response_model=answers.Recommendations)
async def similar(item: PathId, filters: Annotated[Filters, Query()], live: Now) -> Response:
    """Items like this one."""
    model = live.model()
    _require_item(model, item)
    table = _filtered(model, filters, model.similar, item)
    return answer("items", table, unknown_items=unknown_among(model, filters.only or ()))


@router.get("/users/{user:id}/history", response_model=answers.History)
async def history(user: PathId, live: Now) -> Response:
    """The user's items, newest first."""
    return _history(_known(live, user))


@router.post("/history", response_model=answers.History)
async def history_for(question: Who, live: Now) -> Response:
    """A posted history as the model sees it."""
    return _history(_visitor(live, question))


@router.get("/users/{user:id}/profile", response_model=answers.Profile)
async def profile(user: PathId, live: Now) -> Response:
    """The user's categories and their shares, largest first."""
    return _profile(_known(live, user))


@router.post("/profile", response_model=answers.Profile)
async def profile_for(question: Who, live: Now) -> Response:
    """The categories of a posted history."""
    return _profile(_visitor(live, question))


@router.get("/users/{user:id}/explanation", response_model=answers.Explanation)
async def explain(user: PathId, question: Annotated[Reason, Query()], live: Now) -> Response:
    """The parts that sum to an item's score for the user."""
    return _explanation(live.visitor(user), question)


@router.post("/explanation", response_model=answers.Explanation)
async def explain_for(question: ReasonQuestion, live: Now) -> Response:
    """The parts that sum to an item's score for a posted history."""
    return _explanation(_visitor(live, question), question)


@router.get("/users/{user:id}/predictions", response_model=answers.Predictions)
async def predict(user: PathId, question: Annotated[Rating, Query()], live: Now) -> Response:
    """The rating that the user would give each item."""
    return _predictions(live.visitor(user), question.item)


@router.post("/predictions", response_model=answers.Predictions)
async def predict_for(question: RatingQuestion, live: Now) -> Response:
    """The rating that someone with a posted history would give each item."""
    return _predictions(_visitor(live, question), question.items)


def _visitor(live: Live, who: Who) -> Visitor:
    return live.visitor(who.user, who.history)


def _known(live: Live, user: str) -> Visitor:
    visitor = live.visitor(user)
    if not visitor.is_known:
        raise Refusal(404, "user", f"unknown user {user!r}")
    return visitor


def _require_item(model: Model, item: str) -> None:
    if not model.has_item(item):
        raise Refusal(404, "item", f"unknown item {item!r}")


def _unknown(visitor: Visitor, *more: list[str] | None) -> list[str]:
    given = [event["item"] for event in visitor.history or ()]
    return unknown_among(visitor.model, given + [item for items in more for item in items or ()])


def _with_categories(model: Model, table: pl.DataFrame) -> pl.DataFrame:
    described = model.items.select("item", "categories")
    return table.join(described, on="item", how="left", maintain_order="left")


def _filtered(
    model: Model, filters: Filters, ask: Callable[..., pl.DataFrame], subject: Any, **rules: Any
) -> pl.DataFrame:
    rules |= {"categories": filters.categories, "only": filters.only, "exclude": filters.exclude}
    try:
        table = ask(subject, filters.k, **rules)
    except UnknownError as error:
        raise Refusal(422, "categories", str(error)) from None
    return _with_categories(model, table) if filters.details else table


def _list(visitor: Visitor, rules: Rules) -> Response:
    model = visitor.model
    table = _filtered(
        model,
        rules,
        model.recommend_for,
        visitor.history,
        user=visitor.user,
        viewing=rules.viewing,
        calibration=rules.calibration,
        reasons=rules.reasons,
    )
    return answer("items", table, unknown_items=_unknown(visitor, rules.viewing, rules.only))


def _history(visitor: Visitor) -> Response:
    table = visitor.model.history(visitor.user, history=visitor.history or [])
    return answer("items", _with_categories(visitor.model, table), unknown_items=_unknown(visitor))


def _profile(visitor: Visitor) -> Response:
    table = visitor.model.profile(visitor.user, history=visitor.history or [])
    return answer("categories", table, unknown_items=_unknown(visitor))


def _explanation(visitor: Visitor, question: Reason) -> Response:
    model, item = visitor.model, question.item
    _require_item(model, item)
    parts = model.explain(visitor.user, item, history=visitor.history, k=question.k)
    score = parts["contribution"].sum()
    return answer("parts", parts, item=item, score=score, unknown_items=_unknown(visitor))


def _predictions(visitor: Visitor, items: list[str]) -> Response:
    try:
        pairs = [(visitor.user, item) for item in items]
        table = visitor.model.predict(pairs, history=visitor.history)
    except QuadwalkError as error:  # fitted without ratings
        raise Refusal(409, None, str(error)) from None
    return answer("items", table.drop("user"), unknown_items=_unknown(visitor, items))
