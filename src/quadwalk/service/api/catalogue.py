"""Looking up what the service holds."""

import asyncio
from typing import Annotated

import polars as pl
import polars.selectors as cs
from fastapi import Query, Response

from quadwalk.service.api import responses
from quadwalk.service.api.dependencies import Registry, new_router, unknown_among
from quadwalk.service.api.requests import Lookup, Search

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
        rating_scale=model.rating_scale,
        item_attributes=model.item_attributes.select(~cs.array()).columns,
        user_attributes=model.user_attributes.select(~cs.array()).columns,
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
    """Items with every word of `q` in their title, id or categories, closest first."""
    model, served = registry.model(), registry.champion
    found = await asyncio.to_thread(served.search.items, search.q, search.k, served.deleted)
    return responses.table_response("items", responses.specific_first(model, found))


@router.get("/categories", response_model=responses.FoundCategories)
async def find_categories(search: Annotated[Search, Query()], registry: Registry) -> Response:
    """Categories with every word of `q`, closest first and then largest."""
    registry.model()  # takes in posted items
    found = await asyncio.to_thread(registry.champion.search.categories, search.q, search.k)
    return responses.table_response("categories", found)


@router.get("/attributes", response_model=responses.DescribedItems)
async def attributes(lookup: Annotated[Lookup, Query()], registry: Registry) -> Response:
    """These items with what `where` and `boost` can read of them."""
    model, summary = registry.model(), list(responses.ItemSummary.model_fields)
    wanted = set(lookup.item) - registry.champion.deleted
    table = model.item_attributes.filter(pl.col("item").is_in(wanted))
    table = table.select(*summary, attributes=pl.struct(~cs.by_name(summary) & ~cs.array()))
    unknown = unknown_among(model, lookup.item)
    return responses.table_response(
        "items", responses.specific_first(model, table), unknown_items=unknown
    )


@router.get("/users")
async def find_users(
    search: Annotated[Search, Query()], registry: Registry
) -> responses.FoundUsers:
    """Users whose id holds `q`, closest first."""
    stored = registry.model().users
    position, most = registry.champion.version.position, 2 * search.k + _SPARE
    recent = await registry.off_loop(lambda log: log.users(position))
    everyone = pl.concat([stored, pl.Series("user", recent, pl.String)]).to_frame()
    found = await asyncio.to_thread(_closest_users, everyone, search.q, most)
    names = found["user"].unique(maintain_order=True).to_list()
    erased = set(registry.erased_among(names)).difference(recent)
    kept = [name for name in names if name not in erased]
    return responses.FoundUsers(users=kept[: search.k])


def _closest_users(table: pl.DataFrame, query: str, k: int) -> pl.DataFrame:
    text, part = pl.col("user").str.to_lowercase(), query.lower()
    order = [pl.col("user") != query, ~text.str.starts_with(part), text.str.len_chars(), text]
    return table.lazy().filter(text.str.contains(part, literal=True)).sort(order).head(k).collect()
