"""Changes to live data. Each is on disk before its reply, and counts on every worker at once."""

import re
from collections.abc import Sequence

from fastapi import HTTPException, Request

from quadwalk.service.api import responses
from quadwalk.service.api.dependencies import PathId, Registry, new_router, unknown_among
from quadwalk.service.api.errors import ApiError
from quadwalk.service.api.requests import Event, Events, Items, Stock

router = new_router("mutations")

# Forgetting the user "42/history" would look like success and erase nothing.
_MISTAKEN = re.compile(
    rb"^/v1/users/.+/(|history|profile|recommendations|explanation|predictions)$"
)


@router.post("/events")
async def add_events(body: Events, registry: Registry) -> responses.Logged:
    """Log events, all or none. Give each an `id` of its own, and a retry counts once."""
    _check_ids(body.events)
    counts = await registry.write(lambda log: log.add_events(body.events))
    return responses.Logged(
        accepted=counts["accepted"],
        duplicates=counts["duplicates"],
        forgotten=counts["forgotten"],
        unknown_items=unknown_among(registry.model(), (event["item"] for event in body.events)),
    )


def _check_ids(events: Sequence[Event]) -> None:
    """An order's number as the id of all its lines would silently lose all but the first."""
    first: dict[str, Event] = {}
    for place, event in enumerate(events):
        if (name := event.get("id")) is not None and first.setdefault(name, event) != event:
            raise ApiError(
                422, f"events[{place}].id", "another event has this id; each needs its own"
            )


@router.post("/items")
async def add_items(body: Items, registry: Registry) -> responses.Added:
    """Add items, or change known ones."""
    given = {item["item"] for item in body.items}
    added = len(unknown_among(registry.model(), given))
    await registry.write(lambda log: log.add_items(body.items))
    return responses.Added(added=added, known=len(given) - added)


@router.post("/hidden")
async def change_stock(body: Stock, registry: Registry) -> responses.UnknownItems:
    """Keep items out of every list, as when out of stock, or show them again."""
    if both := set(body.hide) & set(body.show):
        raise ApiError(422, "show", f"{min(both)!r} is to be hidden as well")
    await registry.write(lambda log: log.change_stock(body.hide, body.show))
    return responses.UnknownItems(
        unknown_items=unknown_among(registry.model(), body.hide + body.show)
    )


@router.delete("/users/{user:id}", status_code=204)
async def forget(user: PathId, registry: Registry, request: Request) -> None:
    """Erase a user's history and log rows now, and their influence at the next refit."""
    if _MISTAKEN.search(request.scope["raw_path"]):
        reason = "to forget a user, delete /v1/users/ID; write a slash within an id as %2F"
        raise HTTPException(405, reason, {"Allow": "GET"})
    await registry.write(lambda log: log.forget(user))


@router.post("/refit", status_code=202)
async def refit(registry: Registry) -> dict[str, str]:
    """Refit the model with the log, in the background. /v1/model shows how it goes."""
    if not len(registry.model().users):
        reason = "this model stores no events, as it was fitted on Spark, so it cannot be refitted"
        raise ApiError(409, None, f"{reason}; fit it there again and replace the file")
    await registry.write(lambda log: log.set(refit_wanted=1))
    return {"status": "refit requested"}
