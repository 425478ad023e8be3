"""Changes to live data. Each is durable before its reply, and counts on every worker at once."""

import asyncio
import re
from collections import Counter
from collections.abc import Sequence
from functools import partial

import polars as pl
from fastapi import HTTPException, Request, Response

from quadwalk.model.state import State
from quadwalk.model.updating import as_spelt
from quadwalk.service import limits
from quadwalk.service.api import responses
from quadwalk.service.api.dependencies import PathId, Registry, new_router, unknown_among
from quadwalk.service.api.errors import ApiError, documented
from quadwalk.service.api.requests import Event, EventBatch, Items, Merge, Retraction, Stock, Users
from quadwalk.service.attributes import AttributeMisfit, attribute_table
from quadwalk.service.reconcile import unlogged_events
from quadwalk.service.registry import ModelRegistry
from quadwalk.service.store.writer import LogWriter

router = new_router("mutations", uses_store=True)

# Deleting the user "42/history" would look like success and erase nothing.
_MISTAKEN = re.compile(
    rb"^/v1/(users|items)/.+/"
    rb"(|history|profile|recommendations|explanation|predictions|similar|together|audience)$"
)
_NAME = re.compile(r"\w.{0,99}")  # Polars takes * and ^...$ for patterns
_ERASED = {"Quadwalk-Found": {"description": "`true` if anything was held of the user."}}
_LINGERS = "Erased, but another program's read of the log keeps the bytes on disk until it ends."


@router.post("/events")
async def add_events(body: EventBatch, registry: Registry) -> responses.Logged:
    """Log events, all or none. Give each an `id` of its own, and a retry counts once.

    The example sends none, as a logged event is learned from. A real one looks like this:

        {"events": [{"id": "order-881/1", "user": "196", "item": "242", "basket": "order-881"}]}
    """
    model, state = registry.model(), registry.champion.state
    _check_events(body.events, state.rating_scale)
    events = _not_erased(body.events, state)
    cited = {n: event.pop("recommendation", None) for n, event in enumerate(events)}
    earned = {n: registry.recorder.credit(cite, events[n]) for n, cite in cited.items() if cite}
    credits = {n: credit for n, credit in earned.items() if credit}
    counts = await registry.write(lambda log: log.add_events(events, credits))
    counts += Counter(forgotten=len(body.events) - len(events))
    return responses.Logged(
        **{name: counts[name] for name in responses.Logged.__annotations__},
        unknown_items=unknown_among(model, (event["item"] for event in body.events)),
    )


def _check_events(events: Sequence[Event], scale: tuple[float, float] | None) -> None:
    first: dict[str, Event] = {}
    for index, event in enumerate(events):
        name, rating = event.get("id"), event.get("rating")
        if event.get("user") is None and event.get("basket") is None:
            raise ApiError(
                422, f"events[{index}].user", "required, unless a guest's basket is given"
            )
        # An order's number as the id of all its lines would silently lose all but the first.
        if name is not None and first.setdefault(name, event) != event:
            reason = (
                "another event has this id; each needs its own, and an order's goes in `basket`"
            )
            raise ApiError(422, f"events[{index}].id", reason)
        if scale and rating is not None and not scale[0] - 1e-6 <= rating <= scale[1] + 1e-6:
            reason = (
                f"off the model's scale of {scale[0]:g} to {scale[1]:g}; a fit can state another"
            )
            raise ApiError(422, f"events[{index}].rating", reason)


def _not_erased(events: list[Event], state: State) -> list[Event]:
    """Without those dated before an erasure that was made in the model, and not in the log."""
    if not state.record.forgotten:
        return events
    users = pl.Series([event.get("user") for event in events], dtype=pl.String)
    return [
        event
        for event, erased in zip(events, state.record.erased_at(users), strict=True)
        if erased is None or event.get("time") is None or event["time"] >= int(erased)
    ]


@router.post("/retractions")
async def retract(body: Retraction, registry: Registry) -> responses.Retracted:
    """Take events back, by id or by when they were posted. Refits then unlearn them."""
    given = (body.ids is not None, body.since is not None, body.until is not None)
    if given not in ((True, False, False), (False, True, True)):
        raise ApiError(422, "body", "give either `ids`, or both `since` and `until`")
    if body.since is not None and body.until is not None:
        batches = await registry.write(
            partial(LogWriter.arrivals, since=body.since, until=body.until)
        )
        counts = [await registry.write(partial(LogWriter.retract, positions=b)) for b in batches]
        return responses.Retracted(retracted=sum(counts), unknown_ids=[])
    ids = list(dict.fromkeys(body.ids or ()))
    stored = await asyncio.to_thread(registry.champion.state.events_with_ids, ids)
    found = await registry.write(lambda log: log.retract_ids(ids, stored.to_dicts()))
    return responses.Retracted(retracted=len(found), unknown_ids=[i for i in ids if i not in found])


@router.post("/merges")
async def merge(body: Merge, registry: Registry) -> responses.Merged:
    """Move an id's events so far to another user, as when a visitor logs in."""
    if body.user == body.into:
        raise ApiError(422, "into", "this is the same user")
    served = registry.champion
    stored = []
    if body.user in served.state.users:
        stored = await registry.off_loop(lambda log: unlogged_events(served.state, log, body.user))
    position = served.version.position
    moved = await registry.write(lambda log: log.merge(body.user, body.into, stored, position))
    return responses.Merged(events=moved)


@router.post("/items")
async def add_items(body: Items, registry: Registry) -> responses.Added:
    """Add items, or change their titles, categories and attributes. This counts at once.

    The example sends none, as an added item stays. A real one looks like this:

        {"items": [{"item": "sku-9", "title": "Green tea", "categories": ["Tea"], "price": 3.5}]}
    """
    model = registry.model()
    _check_attributes("items", body.items, model.items.schema)
    deleted = await registry.write(lambda log: log.add_items(body.items))
    given = {item["item"] for item in body.items} - deleted
    added = len(unknown_among(model, given))
    return responses.Added(added=added, known=len(given) - added)


@router.post("/users")
async def add_users(body: Users, registry: Registry) -> responses.Added:
    """Set users' attributes. A user needs none, and no registering.

    The example sends none. A real one looks like this:

        {"users": [{"user": "196", "country": "FR"}]}
    """
    _check_attributes("users", body.users, registry.model().user_attributes.schema)
    given = {user["user"] for user in body.users}
    known = sum(registry.context(user).is_known for user in given)
    await registry.write(lambda log: log.add_users(body.users))
    return responses.Added(added=len(given) - known, known=known)


def _check_attributes(field: str, records: list[Event], schema: pl.Schema) -> None:
    names = {name for record in records for name in record} - set(schema)
    if len(names) > limits.ATTRIBUTES:
        raise ApiError(422, field, f"more than {limits.ATTRIBUTES} new attributes")
    if odd := [name for name in names if not _NAME.fullmatch(name) or not name.isprintable()]:
        raise ApiError(422, field, f"{min(odd)[:50]!a} cannot be an attribute's name")
    try:
        attribute_table(records, schema, strict=True)
    except AttributeMisfit as misfit:
        raise ApiError(422, f"{field}[{misfit.row}].{misfit.name}", misfit.reason) from None


@router.post("/hidden")
async def change_stock(body: Stock, registry: Registry) -> responses.UnknownItems:
    """Keep items out of every list, as when out of stock, or show them again."""
    if both := set(body.hide) & set(body.show):
        raise ApiError(422, "show", f"{min(both)!r} is to be hidden as well")
    await registry.write(lambda log: log.change_stock(body.hide, body.show))
    return responses.UnknownItems(
        unknown_items=unknown_among(registry.model(), body.hide + body.show)
    )


@router.delete("/items/{item:id}", status_code=204)
async def delete_item(item: PathId, registry: Registry, request: Request) -> None:
    """Delete an item for good: from lists now, and with its events at the next refit."""
    _check_path(request)
    await registry.write(lambda log: log.delete_item(item))


@router.delete(
    "/users/{user:id}",
    status_code=204,
    responses={204: {"headers": _ERASED}, 202: {"description": _LINGERS, "headers": _ERASED}},
    response_class=Response,
)
async def forget(user: PathId, registry: Registry, request: Request) -> Response:
    """Erase a user's history and attributes now, and their influence at the next refit."""
    _check_path(request)
    was_found = await _erase(user, registry)
    # An id may be given as its file spelt it, such as 17,850.
    if not was_found and (cleaned := as_spelt([user], pl.Series([], dtype=pl.String))[0]) != user:
        was_found = await _erase(cleaned, registry)
    found = {"Quadwalk-Found": str(was_found).lower()}
    return Response(status_code=204 if await registry.checkpoint() else 202, headers=found)


async def _erase(user: str, registry: ModelRegistry) -> bool:
    """Returns whether the model or the log held anything of the user."""
    was_stored = user in registry.champion.state.users and not registry.erased_among([user])
    stored = registry.champion.stored_events(user)
    latest = stored.select(pl.col("time").max()).item() if "time" in stored else None
    return await registry.write(lambda log: log.forget(user, latest or 0)) or was_stored


def _check_path(request: Request) -> None:
    if _MISTAKEN.search(request.scope["raw_path"]):
        reason = "delete /v1/users/ID or /v1/items/ID; write a slash within an id as %2F"
        raise HTTPException(405, reason, {"Allow": "GET"})


@router.post("/refit", status_code=202, responses=documented({409: "The model stores no events."}))
async def refit(registry: Registry) -> dict[str, str]:
    """Refit the model with the log, in the background. /v1/model shows how it goes."""
    if not any(served.state.has_events for served in registry.served.values()):
        reason = "this model stores no events, as it was fitted on Spark, so it cannot be refitted"
        raise ApiError(409, None, f"{reason}; fit it there again and replace the file")
    await registry.write(LogWriter.request_refit)
    return {"status": "refit requested"}
