"""Candidate generation: the routes fill a pool of fixed size for each user."""

from collections.abc import Iterable
from itertools import accumulate

from pydantic import Field

from quadwalk.kernels.lanes import LANES
from quadwalk.kernels.pools import Pool, nominate
from quadwalk.kernels.selection import accumulator_for
from quadwalk.methods.base import Settings
from quadwalk.methods.quad.routes import Route
from quadwalk.methods.quad.starts import Query


class PoolConstants(Settings):
    # A larger pool misses fewer good items, and a list takes longer in proportion.
    size: int = Field(default=192, ge=2 * LANES, le=4096, multiple_of=LANES)
    basket_size: int = Field(
        default=288, ge=2 * LANES, le=4096, multiple_of=LANES
    )  # a basket holds more


def generate_candidates(routes: Iterable[Route], query: Query, size: int) -> Pool:
    """Each nomination takes its share of the pool, and any room that those before it left."""
    pool, accumulator = Pool.empty(query.links.height, size), accumulator_for(query.links.width)
    nominations = [each for route in routes for each in route.nominate(query)]
    shares = list(accumulate(each.weight for each in nominations))
    for (start, table, _, budget), share in zip(nominations, shares, strict=True):
        filled = round(size * share / shares[-1])
        nominate(start, table, query.excluded, filled, float(budget), accumulator, pool)
    pool.sizes[~query.usable] = 0
    return pool
