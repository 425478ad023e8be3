"""The lists for a site's other places: alternatives, bought together, and trending."""

from collections.abc import Callable
from typing import Literal

import numpy as np
import polars as pl

from quadwalk.data.interactions import Histories
from quadwalk.kernels.sparse import Sparse
from quadwalk.methods.base import Criteria
from quadwalk.model.lists import make_lists
from quadwalk.model.ranking import Ranking
from quadwalk.model.request import Request
from quadwalk.model.results import UserBlock, criteria_for, filters_for, list_columns, table_of
from quadwalk.model.rules import without
from quadwalk.model.state import State

ItemPlace = Literal["similar", "together", "trending"]

_RELATIONS = {
    "users": "people who had {source} also had it",
    "baskets": "often bought with {source}",
    "alternatives": "often bought with items like {source}",
    "category": "like {source}: also in {category}",
    "text": "described like {source}",
    "popular": "popular",
}


def place_table(
    state: State, place: ItemPlace, items: np.ndarray, user: UserBlock, request: Request
) -> pl.DataFrame:
    """One list about `items`, which are distinct numbers and stay out of it."""
    method = state.recommender

    def rank(history: Histories, k: int, criteria: Criteria) -> Sparse:
        if place == "together":
            return method.together(items, k, criteria, history if len(history.seen) else None)
        return method.similar(items, k, criteria) if len(items) else method.trending(k, criteria)

    criteria = criteria_for(state, user, request._replace(mask=without(request.mask, items)))
    personal = np.array([method.personal and place != "trending"])
    ranking = Ranking(method, rank, user.histories, criteria, request.boost, personal)
    lists = make_lists(ranking, request, filters_for(user, request))
    columns = list_columns(state, lists, request.offset)
    if request.reasons:
        found = lists.entries.indices[~lists.fallback]
        reasons = _reasons(state, place, items, found) if len(found) else []
        padding = ["popular"] * (len(lists.fallback) - len(found))  # the fallback comes last
        columns.append(pl.Series("reason", reasons + padding, pl.String))
    return table_of(columns)


def _reasons(state: State, place: ItemPlace, items: np.ndarray, found: np.ndarray) -> list[str]:
    method = state.recommender
    if place == "trending":
        return ["trending" if rising else "popular" for rising in method.is_rising(found)]
    explain: Callable = method.explain_similar if place == "similar" else method.explain_together
    return [
        _RELATIONS[kind].format(
            source=state.captions[source],
            category=state.categories.ids[int(category)] if category >= 0 else "",
        )
        for kind, source, category in explain(items, found)
    ]
