"""Candidate generation: the routes fill a pool of fixed size for each user."""

from collections.abc import Iterable
from itertools import accumulate

import numpy as np
from pydantic import Field

from quadwalk.kernels.lanes import LANES
from quadwalk.kernels.pools import Pool, nominate
from quadwalk.kernels.selection import accumulator_for
from quadwalk.kernels.sparse import Sparse
from quadwalk.methods.base import Criteria, Settings
from quadwalk.methods.quad.routes.base import Nomination, Route
from quadwalk.methods.quad.starts import Query

# Past the pool, every eligible item is scored if they are this few, and else the best so many.
# Larger values make the far end of a list more exact, and slower.
_ALL_ELIGIBLE, _FURTHER = 4096, 1024


class PoolConstants(Settings):
    # A larger pool misses fewer good items, and a list takes longer in proportion.
    size: int = Field(default=192, ge=2 * LANES, le=4096, multiple_of=LANES)
    basket_size: int = Field(
        default=288, ge=2 * LANES, le=4096, multiple_of=LANES
    )  # a basket holds more


def generate_candidates(
    routes: Iterable[Route], query: Query, size: int, ordinary: np.ndarray
) -> Pool:
    """The pool, which depends on neither the length of the list nor any filter.

    `ordinary` multiplies the items' scores in all nominations but those of new items.
    """
    pool, ones = Pool.empty(query.links.height, size), _ones(query)
    _nominate(_nominations(routes, query), query, ordinary, size, pool, ones)
    pool.sizes[query.unusable] = 0
    return pool


def new_candidates(routes: Iterable[Route], query: Query, size: int) -> Pool:
    """Half a pool of new items alone, in which the blend learns to order them."""
    pool, of_content = (
        Pool.empty(query.links.height, size),
        (r for r in routes if r.content_signals),
    )
    nominations = [each for each in _nominations(of_content, query) if each.only_new]
    _nominate(nominations, query, _ones(query), size // 2, pool)
    return pool


def further_candidates(
    routes: Iterable[Route], query: Query, criteria: Criteria, k: int, ranks: Sparse
) -> Pool:
    """A second pool, of eligible items only, for lists that the first cannot fill.

    `ranks` is one row of every item, valued from 1.5 for the most popular down to 1.
    """
    users, size = query.links.height, further_size(criteria.mask, k)
    pool = Pool.empty(users, size)
    if np.count_nonzero(criteria.mask) <= size:
        eligible = np.flatnonzero(criteria.mask)
        pool.items[:, : len(eligible)], pool.sizes[:] = eligible, len(eligible)
        return pool
    scale = criteria.mask * (np.float32(1) if criteria.weights is None else criteria.weights)
    _nominate(_nominations(routes, query), query, scale, size // 2, pool)
    _nominate([Nomination.for_all(users, ranks, 1)], query, scale, size, pool)
    return pool


def further_size(mask: np.ndarray, k: int) -> int:
    eligible = int(np.count_nonzero(mask))
    size = eligible if eligible <= _ALL_ELIGIBLE else min(eligible, max(_FURTHER, 2 * k))
    return max(size + -size % LANES, LANES)


def _nominations(routes: Iterable[Route], query: Query) -> list[Nomination]:
    return [each for route in routes for each in route.nominate(query)]


def _nominate(
    nominations: list[Nomination],
    query: Query,
    scale: np.ndarray,
    size: int,
    pool: Pool,
    scale_of_new: np.ndarray | None = None,
) -> None:
    """Each nomination takes its share of `size`, and any room that those before it left."""
    scales = scale, scale if scale_of_new is None else scale_of_new
    shares = list(accumulate([each.weight for each in nominations]))
    calls = [
        (start, table, scales[only_new], round(size * share / shares[-1]), budget)
        for (start, table, _, budget, only_new), share in zip(nominations, shares, strict=True)
    ]
    nominate(calls, query.excluded, pool)


def _ones(query: Query) -> np.ndarray:
    return accumulator_for(query.links.width).ones[: query.links.width]
