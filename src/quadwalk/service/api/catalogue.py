"""Looking up what the service holds."""

import asyncio
from typing import Annotated

import polars as pl
from fastapi import Query, Response

from quadwalk.service.api import responses
from quadwalk.service.api.dependencies import Registry, new_router
from quadwalk.service.api.requests import Search

router = new_router("catalogue")

_SPARE = 100  # further matches, to stand in for forgotten users


@router.get("/model")
async def model_info(registry: Registry) -> responses.ModelInfo:
    """What is being served, and how refits are going."""
    model, state = registry.model(), registry.log.state()
    return responses.ModelInfo(
        method=model.method,
        users=len(model.users),
        items=len(model.items),
        generation=registry.generation,
        position=registry.position,
        pending=state.head - registry.position,
        refitting=bool(state.refitting or state.refit_wanted)
        or state.generation > registry.generation,
        error=state.error,
        info=[responses.Fact(**fact) for fact in model.info().to_dicts()],
    )


@router.get("/hidden")
async def hidden(registry: Registry) -> responses.Hidden:
    """The items that are kept out of lists."""
    return responses.Hidden(items=registry.log.hidden())


@router.get("/items", response_model=responses.FoundItems)
async def find_items(search: Annotated[Search, Query()], registry: Registry) -> Response:
    """Items whose title or id holds `q`, closest first."""
    text = pl.concat_str("title", "item", separator="\n", ignore_nulls=True)
    first = pl.col("item") == search.q
    found = await asyncio.to_thread(
        _closest, registry.model().items, text, first, search.q, search.k
    )
    return responses.table_response("items", found)


@router.get("/users")
async def find_users(
    search: Annotated[Search, Query()], registry: Registry
) -> responses.FoundUsers:
    """Users whose id holds `q`, closest first."""
    position, most, user = registry.position, search.k + _SPARE, pl.col("user")
    recent = registry.log.users_like(search.q, position, most)
    everyone = pl.concat([registry.model().users, pl.Series("user", recent, pl.String)]).to_frame()
    found = await asyncio.to_thread(_closest, everyone, user, user == search.q, search.q, most)
    statuss = {name: registry.log.user_status(name, position) for name in found["user"]}
    kept = [name for name, seen in statuss.items() if seen.has_events or not seen.is_forgotten]
    return responses.FoundUsers(users=kept[: search.k])


def _closest(table: pl.DataFrame, text: pl.Expr, first: pl.Expr, part: str, k: int) -> pl.DataFrame:
    text, part = text.str.to_lowercase(), part.lower()
    order = [~first, ~text.str.starts_with(part), text.str.len_chars(), text]
    return table.lazy().filter(text.str.contains(part, literal=True)).sort(order).head(k).collect()
