"""Looking up what the service holds."""

import asyncio
from typing import Annotated

import polars as pl
from fastapi import Query, Response

from quadwalk.service.api import answers
from quadwalk.service.api.questions import Search
from quadwalk.service.api.routing import Now, new_router

router = new_router("looking up")

_SPARE = 100  # further matches, to stand in for forgotten users


@router.get("/model")
async def model_info(live: Now) -> answers.ModelInfo:
    """What is being served, and how refits are going."""
    model, state = live.model(), live.log.state()
    return answers.ModelInfo(
        method=model.method,
        users=len(model.users),
        items=len(model.items),
        generation=live.generation,
        position=live.position,
        pending=state.head - live.position,
        refitting=bool(state.refitting or state.refit_wanted) or state.generation > live.generation,
        error=state.error,
        info=[answers.Fact(**fact) for fact in model.info().to_dicts()],
    )


@router.get("/hidden")
async def hidden(live: Now) -> answers.Hidden:
    """The items that are kept out of lists."""
    return answers.Hidden(items=live.log.hidden())


@router.get("/items", response_model=answers.FoundItems)
async def find_items(search: Annotated[Search, Query()], live: Now) -> Response:
    """Items whose title or id holds `q`, closest first."""
    text = pl.concat_str("title", "item", separator="\n", ignore_nulls=True)
    first = pl.col("item") == search.q
    found = await asyncio.to_thread(_closest, live.model().items, text, first, search.q, search.k)
    return answers.answer("items", found)


@router.get("/users")
async def find_users(search: Annotated[Search, Query()], live: Now) -> answers.FoundUsers:
    """Users whose id holds `q`, closest first."""
    position, most, user = live.position, search.k + _SPARE, pl.col("user")
    recent = live.log.users_like(search.q, position, most)
    everyone = pl.concat([live.model().users, pl.Series("user", recent, pl.String)]).to_frame()
    found = await asyncio.to_thread(_closest, everyone, user, user == search.q, search.q, most)
    glances = {name: live.log.glance(name, position) for name in found["user"]}
    kept = [name for name, seen in glances.items() if seen.has_events or not seen.is_forgotten]
    return answers.FoundUsers(users=kept[: search.k])


def _closest(table: pl.DataFrame, text: pl.Expr, first: pl.Expr, part: str, k: int) -> pl.DataFrame:
    text, part = text.str.to_lowercase(), part.lower()
    order = [~first, ~text.str.starts_with(part), text.str.len_chars(), text]
    return table.lazy().filter(text.str.contains(part, literal=True)).sort(order).head(k).collect()
