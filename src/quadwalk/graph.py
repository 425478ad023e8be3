"""The whole graph, as methods are fitted on it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from typing import NamedTuple, Self, TypeVar

import numpy as np
import polars as pl
import xxhash

from quadwalk.data import Data
from quadwalk.data.catalogue import Catalogue, RatingScale, item_attributes, number_categories
from quadwalk.data.descriptions import category_sources
from quadwalk.data.interactions import Events, Histories, guest_baskets, sorted_events
from quadwalk.kernels.sparse import Sparse
from quadwalk.kernels.threads import in_parallel, spans

T = TypeVar("T")

# An item's mean rating counts this many average ratings beside its own. More steadies the mean of
# a rarely rated item, and hides more of a real difference.
_BIAS_DAMPING = 5
_GUEST_SEED = 1  # so that basket 7 does not share the hash of user 7


def hashes_of(ids: pl.Series, seed: int = 0) -> np.ndarray:
    hashes = (xxhash.xxh3_64_intdigest(text, seed) for text in ids.cast(pl.Binary))
    return np.fromiter(hashes, np.uint64, len(ids))


def row_hashes(users: pl.Series, guest_baskets: pl.Series) -> np.ndarray:
    return np.concatenate([hashes_of(users), hashes_of(guest_baskets, _GUEST_SEED)])


class EventStatistics(NamedTuple):
    """What a catalogue needs to know of the events."""

    degree: np.ndarray
    users: int  # rows with an edge
    guests: int  # those that are guest baskets
    scale: RatingScale | None
    raters: np.ndarray  # of each item
    excess: np.ndarray  # each item's ratings less the mean of all, summed
    first: float  # the times of the earliest event and the latest
    last: float


@dataclass(frozen=True)
class Graph:
    """A row of `events` is a named user or, after those, one basket of a guest.

    On a cluster, `events` are a sample: only `statistics`, `summed` and `changed` reach everyone.
    """

    events: Events
    categories: Sparse  # items by categories
    user_hashes: np.ndarray  # samples are drawn by these, so one new user reshuffles nobody
    item_hashes: np.ndarray
    repeats: bool = False
    n_guests: int = 0
    user_attributes: pl.DataFrame = field(default_factory=pl.DataFrame)  # n_users rows, if any
    item_attributes: pl.DataFrame = field(default_factory=pl.DataFrame)
    category_columns: tuple[str, ...] = ()
    rating_range: tuple[float, float] | None = None  # the lowest and highest, if they were stated

    @staticmethod
    def of(data: Data, repeats: bool = False, events: Events | None = None) -> "Graph":
        """`events` are those of `data`, if they are sorted already."""
        guests = guest_baskets(data.codes)
        baskets = data.labels["basket"].gather(guests) if len(guests) else data.users.clear()
        return Graph(
            events=sorted_events(data)[0] if events is None else events,
            categories=number_categories(data.items)[1],
            user_hashes=row_hashes(data.users, baskets),
            item_hashes=hashes_of(data.items["item"]),
            repeats=repeats,
            n_guests=len(guests),
            user_attributes=data.user_attributes,
            item_attributes=item_attributes(data.items),
            category_columns=tuple(category_sources(data.items, data.category_sources)["column"]),
            rating_range=data.reading.get("options", {}).get("rating_scale"),
        )

    @property
    def n_users(self) -> int:
        """How many rows are named users."""
        return self.events.height - self.n_guests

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

    def statistics(self) -> EventStatistics:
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
        return EventStatistics(
            degree=degree.astype(np.int64),
            users=int(np.count_nonzero(self.lengths)),
            guests=int(np.count_nonzero(self.lengths[self.n_users :])),
            scale=scale,
            raters=raters,
            excess=excess,
            first=float(times.min(initial=np.inf)),
            last=float(times.max(initial=-np.inf)),
        )

    @cached_property
    def catalogue(self) -> Catalogue:
        statistics = self.statistics()
        scale = statistics.scale
        if scale and self.rating_range:
            scale = scale._replace(low=self.rating_range[0], high=self.rating_range[1])
        return Catalogue(
            degree=statistics.degree,
            item_bias=(statistics.excess / (statistics.raters + _BIAS_DAMPING)).astype(np.float32),
            categories=self.categories,
            users=statistics.users,
            scale=scale,
            now=statistics.last if statistics.first < statistics.last else None,
            repeats=self.repeats,
            guests=statistics.guests,
            attributes=self.item_attributes,
            category_columns=self.category_columns,
        )
