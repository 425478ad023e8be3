"""The graph as routes are built on it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from quadwalk.graph import Catalogue, Events, Graph, Histories
from quadwalk.kernels.sparse import Sparse
from quadwalk.methods.base import Tables
from quadwalk.methods.quad.starts import Traits, scatter, trim
from quadwalk.progress import log

# A crawler has touched most of the catalogue, and many times as much as people do.
_CRAWLED_SHARE, _CRAWLER_FACTOR = 2 / 3, 10


def standing(histories: Histories) -> np.ndarray:
    """For each event, whether refunds have left its user and item an edge."""
    events, links = histories.events, histories.links
    pairs = events.user.astype(np.int64) * links.width + events.item
    edges = np.append(links.rows * links.width + links.indices, np.iinfo(np.int64).max)
    return edges[np.searchsorted(edges, pairs)] == pairs


def has_refunds(events: Events) -> bool:
    return bool(len(events.quantity) and events.quantity.min() < 0)


def _without_refunded(graph: Graph) -> Graph:
    if not has_refunds(graph.events):
        return graph
    return graph.where(np.concatenate(list(graph.each_block(standing))))


def cleaned(graph: Graph) -> Graph:
    """The graph without refunded purchases and without crawlers, who would sway everyone."""
    graph = graph.changed(_without_refunded)
    lengths, touched = graph.links.lengths, np.count_nonzero(graph.catalogue.degree)
    longest = max(_CRAWLED_SHARE * touched, _CRAWLER_FACTOR * np.median(lengths[lengths > 0]))
    crawlers = graph.summed(lambda part: np.count_nonzero(part.links.lengths > longest))
    if not crawlers:
        return graph
    log.info(f"Not learning from {crawlers:,} of the users: they touched nearly every item.")
    return graph.changed(
        lambda part: part.where((part.links.lengths <= longest).repeat(np.diff(part.events.indptr)))
    )


def traits_of(graph: Graph) -> Traits:
    def count(histories: Histories) -> tuple[int, ...]:
        links, time = histories.links, histories.time
        # Times matter where they put a user's items in some order.
        differs = time[links.indptr[:-1].repeat(links.lengths)] != time
        ordered = np.bincount(links.rows, differs & np.isfinite(time), links.height) > 0
        return int(ordered.sum()), int((links.lengths > 1).sum()), int((links.values != 1).sum())

    ordered, users, uneven = np.sum(list(graph.each_block(count)), axis=0)
    scale = graph.catalogue.scale
    stamped = np.isfinite(graph.events.time).sum()
    timed = ordered > users / 4 and stamped > len(graph.events.item) / 2
    return Traits(timed=bool(timed), graded=bool(uneven or (scale and scale.spread)))


def steps_of(graph: Graph, traits: Traits) -> Sparse:
    def stepped(histories: Histories) -> Sparse:
        links, _, steps = trim(histories, traits.timed)
        return links.weighted(steps)

    return Sparse.stack(graph.each_block(stepped))


@dataclass
class Ground:
    """On a cluster, `steps` and `lots` are a sample's: `summed` and `by_item` reach everyone."""

    catalogue: Catalogue
    traits: Traits
    steps: Sparse  # users by items, trimmed, valued by step
    lots: np.ndarray  # a number in [0, 1) for each user, by which samples are drawn
    fresh: np.ndarray  # items by windows: the events in each of the latest FRESH_SHARES
    events: np.ndarray  # how many each item has
    browsed: bool  # whether any are views or carts, which leave an item open to be recommended
    earlier: Tables = field(default_factory=dict)  # tables built on nearly the same events

    @staticmethod
    def of(graph: Graph, traits: Traits) -> "Ground":
        dates = latest_dates(graph.events.time, FRESH_SHARES) if traits.timed else []

        def count(part: Graph) -> np.ndarray:
            item, time = part.events.item, part.events.time
            windows = [item, *(item[time >= date] for date in dates)]
            return np.array([np.bincount(items, minlength=part.size) for items in windows])

        counts = graph.summed(count)
        return Ground(
            graph.catalogue,
            traits,
            steps_of(graph, traits),
            scatter(graph.user_hashes),
            counts[1:].T,
            counts[0],
            bool(graph.events.type.any()),
        )

    def summed(self, count: Callable[["Ground"], np.ndarray]) -> np.ndarray:
        """The result of `count`, which adds up over users."""
        return count(self)

    def by_item(self, build: Callable[["Ground"], Tables]) -> Tables:
        """The result of `build`: tables whose row for an item comes from its `visits` alone."""
        return build(self)

    @cached_property
    def links(self) -> Sparse:
        return self.steps.weighted(1)

    @cached_property
    def visits(self) -> Sparse:
        """Items by users, valued by the item's place in the user's row."""
        return self.steps.weighted(self.steps.places).transposed()

    def sample(self, events: int) -> Sparse:
        """The rows of `steps` of as many users as hold about this many events."""
        share = events / max(len(self.steps.indices), 1)
        return self.steps.take(np.flatnonzero((self.lots < share) & (self.steps.lengths > 0)))

    def rows_for_popular(self, most: int) -> np.ndarray:
        """A dense table's row for each item: from 1 up for the most popular, 0 for the rest."""
        chosen = self.catalogue.by_popularity[: min(most, np.count_nonzero(self.catalogue.degree))]
        rows = np.zeros(self.catalogue.size, np.uint32)
        rows[chosen] = np.arange(1, len(chosen) + 1)
        return rows


FRESH_SHARES = [0.04, 0.2]


def latest_dates(times: np.ndarray, shares: list[float]) -> list[float]:
    """The times from which on these shares of the events fall."""
    sample = times[:: 1 + len(times) // 4_000_000]
    return np.quantile(sample, 1 - np.array(shares), method="lower").tolist()


def renumbered(links: Sparse, rows: np.ndarray) -> Sparse:
    """`links` on the items that have a row, numbered by it."""
    moved = links._replace(indices=rows[links.indices], width=int(rows.max(initial=0)) + 1)
    return moved.where(moved.indices > 0)
