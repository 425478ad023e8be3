"""The whole graph, as methods are fitted on it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

import numpy as np
import polars as pl
import xxhash

from quadwalk.data import Data
from quadwalk.graph.catalogue import Catalogue, RatingScale, number_categories
from quadwalk.graph.events import Events, Histories, details_of
from quadwalk.kernels.sparse import Sparse
from quadwalk.kernels.threads import in_parallel, spans

T = TypeVar("T")

_DOUBT = 5  # an item's mean rating counts this many average ratings beside its own


@dataclass(frozen=True)
class Graph:
    events: Events
    categories: Sparse  # items by categories
    user_hashes: np.ndarray  # samples are drawn by these, so one new user reshuffles nobody
    item_hashes: np.ndarray
    repeats: bool = False

    @staticmethod
    def of(data: Data, repeats: bool = False) -> "Graph":
        users, items = (data.codes[name].to_numpy() for name in ("user", "item"))
        events = Events.sort(users, items, details_of(data.codes), len(data.users))
        user_hashes, item_hashes = (
            np.fromiter(map(xxhash.xxh3_64_intdigest, ids.cast(pl.Binary)), np.uint64, len(ids))
            for ids in (data.users, data.items["item"])
        )
        return Graph(events, number_categories(data.items)[1], user_hashes, item_hashes, repeats)

    @property
    def size(self) -> int:
        """The number of items."""
        return self.categories.height

    def histories(self, users: np.ndarray) -> Histories:
        return self.events.take(users).histories(self.size)

    def each_block(self, work: Callable[[Histories], T]) -> Iterator[T]:
        """Apply `work` to everyone's histories, a block of users at a time."""
        return in_parallel(
            lambda span: work(self.events.between(*span).histories(self.size)),
            spans(self.events.height, 4096),
        )

    @cached_property
    def links(self) -> Sparse:
        """Users by items, 1 for each edge."""
        return Sparse.stack(self.each_block(lambda block: block.links.weighted(1)))

    @cached_property
    def weights(self) -> Sparse:
        """Users by items, r(u,i) for each edge."""
        weigh = self.catalogue.weights
        blocks = self.each_block(lambda block: weigh(block).values)
        return self.links._replace(values=np.concatenate(list(blocks)))

    @cached_property
    def catalogue(self) -> Catalogue:
        ratings, times = self.events.rating, self.events.time
        if len(ratings):
            ratings = np.concatenate(list(self.each_block(lambda block: block.rating)))
        scale, lift = RatingScale.of(ratings), np.zeros(self.size, np.float32)
        if scale:
            rated = self.links._replace(values=ratings - scale.mean).where(~np.isnan(ratings))
            lift[:] = rated.column_sums() / (rated.column_counts() + _DOUBT)
        return Catalogue(
            degree=self.links.column_counts(),
            lift=lift,
            categories=self.categories,
            users=int(np.count_nonzero(self.links.lengths)),
            scale=scale,
            now=float(times.max()) if len(times) and times.min() < times.max() else None,
            repeats=self.repeats,
        )
