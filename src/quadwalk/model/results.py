"""A request's lists for a block of users, as the table that callers get."""

from typing import NamedTuple

import numpy as np
import polars as pl

from quadwalk.data.interactions import Histories
from quadwalk.kernels.sparse import Sparse
from quadwalk.methods.base import Criteria
from quadwalk.model.arguments import RuleError
from quadwalk.model.lists import UserFilters, make_lists
from quadwalk.model.ranking import Lists, Ranking
from quadwalk.model.reasons import short_reasons
from quadwalk.model.request import Owned, Request
from quadwalk.model.state import State

_RANKS = pl.int_range(1, 1001, eager=True).alias("rank")


class UserBlock(NamedTuple):
    """A block of users or visitors."""

    histories: Histories
    ids: pl.Series | list[str] | None  # None for a visitor with no id
    features: Sparse | None = None  # from their attributes


def list_table(state: State, block: UserBlock, request: Request) -> pl.DataFrame:
    """Personal lists: user if the ids are a column, `list_columns`, and reason if asked for."""
    method, histories = state.recommender, block.histories
    criteria = criteria_for(state, block, request)
    ranking = Ranking(method, method.rank, histories, criteria, request.boost)
    lists = make_lists(ranking, request, filters_for(block, request))
    columns = list_columns(state, lists, request.offset)
    if isinstance(users := block.ids, pl.Series):
        size, is_single = len(lists.fallback), len(users) == 1
        own = users.new_from_index(0, size) if is_single else users[pl.Series(lists.entries.rows)]
        columns.insert(0, own)
    if request.reasons:
        columns.append(short_reasons(state, histories, lists, criteria))
    return table_of(columns)


def table_of(columns: list[pl.Series]) -> pl.DataFrame:
    """As `pl.DataFrame(columns)`, in a third of the time."""
    return columns[0].to_frame().hstack(columns[1:], in_place=True)


def criteria_for(state: State, block: UserBlock, request: Request) -> Criteria:
    numbers, owned = state.items.numbers, request.owned
    return Criteria(
        mask=request.mask,
        excluded=excluded_as_owned(state, block.histories, owned),
        weights=request.boost.weights if request.boost else None,
        viewing=tuple([numbers[item] for item in request.viewing if item in numbers]),
        repeats=None if owned is None else owned != "exclude",
        user_features=block.features,
    )


def excluded_as_owned(state: State, histories: Histories, owned: Owned | None) -> Sparse:
    if owned == "exclude" or (owned is None and not state.recommender.catalogue.repeats):
        return histories.links.where(histories.seen)
    return Sparse.empty(histories.height, histories.links.width)


def filters_for(block: UserBlock, request: Request) -> UserFilters:
    histories = block.histories
    only = [histories.links.where(histories.seen)] if request.owned == "only" else []
    if request.only is None and request.exclude is None:
        return UserFilters(only)
    if block.ids is None:
        raise RuleError(
            "only" if request.only else "exclude",
            "a table with a user column applies user by user, so it needs a user; "
            "to apply it to anyone, pass its item column",
        )
    users = list(block.ids)
    only += [request.only.rows(users)] if request.only else []
    return UserFilters(only, request.exclude.rows(users) if request.exclude else None)


def list_columns(state: State, lists: Lists, offset: int) -> list[pl.Series]:
    """rank, item, score, source, and title if there are any."""
    entries, size = lists.entries, len(lists.fallback)
    # Making a column takes longer than ranking a short history, so slice ready ones if we can.
    if entries.height == 1 and offset + size <= len(_RANKS):
        ranks = _RANKS.slice(offset, size)
    else:
        ranks = pl.Series("rank", entries.positions + 1 + offset)
    if np.count_nonzero(lists.fallback):
        sources = state.sources[pl.Series(lists.fallback.astype(np.uint32))]
    else:
        sources = state.sources.new_from_index(0, size)
    ids, *titles = state.label(entries.indices)
    return [ranks, ids, pl.Series("score", entries.values), sources, *titles]
