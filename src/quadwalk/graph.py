"""The whole graph, as methods are fitted on it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import NamedTuple, Self, TypeVar

import numpy as np
import polars as pl
import xxhash

from quadwalk.data import Data
from quadwalk.data.catalogue import Catalogue, RatingScale, number_categories
from quadwalk.data.interactions import Events, Histories, details_of
from quadwalk.kernels.sparse import Sparse
from quadwalk.kernels.threads import in_parallel, spans

T = TypeVar("T")

_DOUBT = 5  # an item's mean rating counts this many average ratings beside its own


def hashes_of(ids: pl.Series) -> np.ndarray:
    return np.fromiter(map(xxhash.xxh3_64_intdigest, ids.cast(pl.Binary)), np.uint64, len(ids))


class Census(NamedTuple):
    """What a catalogue needs to know of the events."""

    degree: np.ndarray
    users: int
    scale: RatingScale | None
    raters: np.ndarray  # of each item
    excess: np.ndarray  # each item's ratings less the mean of all, summed
    first: float  # the times of the earliest event and the latest
    last: float


@dataclass(frozen=True)
class Graph:
    """On a cluster, `events` are a sample: only `census`, `summed` and `changed` reach everyone."""

    events: Events
    categories: Sparse  # items by categories
    user_hashes: np.ndarray  # samples are drawn by these, so one new user reshuffles nobody
    item_hashes: np.ndarray
    repeats: bool = False

    @staticmethod
    def of(data: Data, repeats: bool = False) -> "Graph":
        users, items = (data.codes[name].to_numpy() for name in ("user", "item"))
        events = Events.sort(users, items, details_of(data.codes), len(data.users))
        user_hashes, item_hashes = hashes_of(data.users), hashes_of(data.items["item"])
        return Graph(events, number_categories(data.items)[1], user_hashes, item_hashes, repeats)

    @property
    def size(self) -> int:
        """The number of items."""
        return self.categories.height

    def histories(self, users: np.ndarray) -> Histories:
        return self.events.take(users).histories(self.size)

    def where(self, keep: np.ndarray) -> Self:
        """The same users and items with only some of the events."""
        return replace(self, events=self.events.where(keep))

    def changed(self, change: Callable[["Graph"], "Graph"]) -> "Graph":
        """The graph after a change that treats each user's events by themselves."""
        return change(self)

    def summed(self, count: Callable[["Graph"], T]) -> T:
        """The result of `count`: a number or an array that adds up over users."""
        return count(self)

    def each_block(self, work: Callable[[Histories], T]) -> Iterator[T]:
        """Apply `work` to everyone's histories, a block of users at a time."""
        return in_parallel(
            lambda span: work(self.events.between(*span).histories(self.size)),
            spans(self.events.height, max(4096, self.size // 16)),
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
    def lengths(self) -> np.ndarray:
        """How many edges each user has."""
        return np.concatenate(list(self.each_block(lambda block: block.links.lengths)))

    def census(self) -> Census:
        scale, times = None, self.events.time
        if len(self.events.rating):
            scale = RatingScale.of(
                np.concatenate(list(self.each_block(lambda block: block.rating)))
            )

        def count(block: Histories) -> np.ndarray:
            counts = np.zeros((3, self.size))
            counts[0] = block.links.column_counts()
            if scale:
                rated = block.rated
                counts[1] = rated.column_counts()
                counts[2] = rated.column_sums() - scale.mean * counts[1]
            return counts

        degree, raters, excess = reduce(np.add, self.each_block(count))
        return Census(
            degree=degree.astype(np.int64),
            users=int(np.count_nonzero(self.lengths)),
            scale=scale,
            raters=raters,
            excess=excess,
            first=float(times.min(initial=np.inf)),
            last=float(times.max(initial=-np.inf)),
        )

    @cached_property
    def catalogue(self) -> Catalogue:
        census = self.census()
        return Catalogue(
            degree=census.degree,
            item_bias=(census.excess / (census.raters + _DOUBT)).astype(np.float32),
            categories=self.categories,
            users=census.users,
            scale=census.scale,
            now=census.last if census.first < census.last else None,
            repeats=self.repeats,
        )
