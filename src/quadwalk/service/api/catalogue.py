"""Looking up what the service holds."""

import asyncio
from typing import Annotated

import polars as pl
from fastapi import Query, Response

from quadwalk.data.schema import ITEM_SCHEMA
from quadwalk.service.api import responses
from quadwalk.service.api.dependencies import Registry, new_router
from quadwalk.service.api.requests import Search

router = new_router("catalogue")

_SPARE = 100  # further matches, to replace forgotten users


@router.get("/model")
async def model_info(registry: Registry) -> responses.ModelInfo:
    """What is being served, and how refits are going."""
    served, state = registry.champion, registry.log.db.state()
    model = registry.model()
    is_behind = registry.versions != state.models
    return responses.ModelInfo(
        method=model.method,
        users=len(model.users),
        items=len(model.items),
        generation=served.version.generation,
        position=served.version.position,
        pending=max(state.head - served.version.position, 0),
        refitting=bool(state.refitting) or state.refits_wanted > state.refits_done or is_behind,
        error=registry.local.host_value("error") or state.error,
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
    items = registry.model().items.select(ITEM_SCHEMA.names())
    items = items.filter(~pl.col("item").is_in(registry.champion.deleted))
    found = await asyncio.to_thread(_closest, items, text, first, search.q, search.k)
    return responses.table_response("items", found)


@router.get("/users")
async def find_users(
    search: Annotated[Search, Query()], registry: Registry
) -> responses.FoundUsers:
    """Users whose id holds `q`, closest first."""
    stored, user = registry.model().users, pl.col("user")
    position, most = registry.champion.version.position, 2 * search.k + _SPARE
    recent = await registry.off_loop(lambda log: log.users(position))
    everyone = pl.concat([stored, pl.Series("user", recent, pl.String)]).to_frame()
    found = await asyncio.to_thread(_closest, everyone, user, user == search.q, search.q, most)
    names = found["user"].unique(maintain_order=True).to_list()
    erased = set(registry.erased_among(names)).difference(recent)
    kept = [name for name in names if name not in erased]
    return responses.FoundUsers(users=kept[: search.k])


def _closest(table: pl.DataFrame, text: pl.Expr, first: pl.Expr, part: str, k: int) -> pl.DataFrame:
    text, part = text.str.to_lowercase(), part.lower()
    order = [~first, ~text.str.starts_with(part), text.str.len_chars(), text]
    return table.lazy().filter(text.str.contains(part, literal=True)).sort(order).head(k).collect()
