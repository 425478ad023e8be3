"""Lists as the tables that callers get."""

import numpy as np
import polars as pl

from quadwalk.data.interactions import Histories
from quadwalk.methods.base import Criteria
from quadwalk.model.lists import Lists, make_lists
from quadwalk.model.reasons import short_reasons
from quadwalk.model.rules import Request
from quadwalk.model.state import State

_RANKS = pl.int_range(1, 1001, eager=True).alias("rank")


def list_table(
    state: State, histories: Histories, request: Request, users: pl.Series | None = None
) -> pl.DataFrame:
    """A list for each history, led by its entry of `users` if they are given."""
    method = state.recommender
    viewing = tuple(state.items.numbers[item] for item in request.viewing if item in state.items)
    criteria = Criteria(request.mask, method.catalogue.excluded(histories), viewing=viewing)
    lists = make_lists(method, histories, request.k, criteria, request.calibration)
    columns = list_columns(state, lists)
    if users is not None and len(users) == 1:
        columns.insert(0, users.new_from_index(0, len(lists.fallback)))
    elif users is not None:
        columns.insert(0, users[pl.Series(lists.entries.rows)])
    if request.reasons:
        columns.append(short_reasons(state, histories, lists, criteria))
    return pl.DataFrame(columns)


def list_columns(state: State, lists: Lists) -> list[pl.Series]:
    """rank, item, score, source, and title if there are any."""
    entries, size = lists.entries, len(lists.fallback)
    # Making a column takes longer than ranking a short history, so cut from ready ones if we can.
    if entries.height == 1 and size <= len(_RANKS):
        ranks = _RANKS.slice(0, size)
    else:
        ranks = pl.Series("rank", entries.places + 1)
    if np.count_nonzero(lists.fallback):
        sources = state.sources[pl.Series(lists.fallback.astype(np.uint32))]
    else:
        sources = state.sources.new_from_index(0, size)
    ids, *titles = state.label(entries.indices)
    return [ranks, ids, pl.Series("score", entries.values), sources, *titles]
