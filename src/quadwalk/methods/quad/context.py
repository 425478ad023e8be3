"""The graph as routes are built on it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from quadwalk.data.catalogue import Catalogue
from quadwalk.data.interactions import Events, Histories
from quadwalk.graph import Graph
from quadwalk.kernels.sparse import Sparse
from quadwalk.methods.base import Tables
from quadwalk.methods.quad.starts import Traits, scatter, trim
from quadwalk.progress import log

# A crawler has touched most of the catalogue, and many times as much as people do.
_CRAWLED_SHARE, _CRAWLER_FACTOR = 2 / 3, 10
# A flooder, such as a page in a reload loop, does the same with the events.
_FLOODED_SHARE, _FLOODER_FACTOR = 0.05, 50
_USER_COST = 25  # in a sample, a user takes as much room as at least this many events
_GLANCE = 2_000_000  # events that tell what kind of data this is
_BASKET = 4  # items at one time, on average
FRESH_SHARES = [0.04, 0.2]


def among(rows: np.ndarray, columns: np.ndarray, table: Sparse) -> np.ndarray:
    """Whether `table`, whose rows ascend, has each of these entries."""
    asked = rows * table.width + columns
    entries = np.append(table.rows * table.width + table.indices, np.iinfo(np.int64).max)
    return entries[np.searchsorted(entries, asked)] == asked


def standing(histories: Histories) -> np.ndarray:
    """For each event, whether refunds have left its user and item an edge."""
    events = histories.events
    return among(events.user.astype(np.int64), events.item, histories.links)


def has_refunds(events: Events) -> bool:
    return bool(len(events.quantity) and events.quantity.min() < 0)


def _without_refunded(graph: Graph) -> Graph:
    if not has_refunds(graph.events):
        return graph
    return graph.where(np.concatenate(list(graph.each_block(standing))))


def cleaned(graph: Graph) -> Graph:
    """The graph without refunded purchases and without robots, who would sway everyone."""
    graph = graph.changed(_without_refunded)
    lengths, touched = graph.lengths, np.count_nonzero(graph.catalogue.degree)
    longest = max(_CRAWLED_SHARE * touched, _CRAWLER_FACTOR * np.median(lengths[lengths > 0]))
    counts, events = np.diff(graph.events.indptr), count_events(graph)
    busiest = max(_FLOODED_SHARE * events, _FLOODER_FACTOR * np.median(counts[counts > 0]))

    def robots(part: Graph) -> np.ndarray:
        return (part.lengths > longest) | (np.diff(part.events.indptr) > busiest)

    found = graph.summed(lambda part: np.count_nonzero(robots(part)))
    if not found:
        return graph
    log.info(f"Not learning from {found:,} of the users: they are far too active to be people.")
    return graph.changed(
        lambda part: part.where((~robots(part)).repeat(np.diff(part.events.indptr)))
    )


def count_events(graph: Graph) -> int:
    return graph.summed(lambda part: len(part.events.item))


def traits_of(graph: Graph) -> Traits:
    lots = scatter(graph.user_hashes)
    histories = graph.histories(
        np.flatnonzero(lots <= max(_GLANCE / len(graph.events.item), lots.min()))
    )
    links, _, steps = trim(histories, timed=True)
    visits = steps[links.indptr[1:][links.lengths > 0] - 1] + 1
    # Times matter if most events have one, and they put a fair share of histories in some order.
    stamped = np.isfinite(histories.time).sum() > len(histories.time) / 2
    timed = stamped and np.sum(visits > 1) > np.sum(links.lengths > 1) / 4
    scale = graph.catalogue.scale
    return Traits(
        timed=bool(timed),
        graded=bool((links.values != 1).any() or (scale and scale.spread)),
        baskets=bool(timed and len(steps) > _BASKET * visits.sum()),
    )


def steps_of(graph: Graph, traits: Traits) -> Sparse:
    def stepped(histories: Histories) -> Sparse:
        links, _, steps = trim(histories, traits.timed)
        return links.weighted(steps)

    return Sparse.stack(graph.each_block(stepped))


@dataclass
class FitContext:
    """On a cluster, `steps` and `lots` are a sample's: `summed` and `by_item` reach everyone."""

    catalogue: Catalogue
    traits: Traits
    steps: Sparse  # users by items, trimmed, valued by step
    lots: np.ndarray  # a number in [0, 1) for each user, by which samples are drawn
    fresh: np.ndarray  # items by windows: the events in each of the latest FRESH_SHARES
    events: np.ndarray  # how many each item has
    browsed: bool  # whether any are views or carts, which leave an item open to be recommended
    earlier: Tables = field(default_factory=dict)  # dense tables built on nearly the same events

    @staticmethod
    def of(graph: Graph, traits: Traits) -> "FitContext":
        dates = latest_dates(graph.events.time, FRESH_SHARES) if traits.timed else []

        def count(part: Graph) -> np.ndarray:
            item, time = part.events.item, part.events.time
            windows = [item, *(item[time >= date] for date in dates)]
            return np.array([np.bincount(items, minlength=part.size) for items in windows])

        counts = graph.summed(count)
        return FitContext(
            graph.catalogue,
            traits,
            steps_of(graph, traits),
            scatter(graph.user_hashes),
            counts[1:].T,
            counts[0],
            bool(graph.events.type.any()),
        )

    def summed(self, count: Callable[["FitContext"], np.ndarray]) -> np.ndarray:
        """The result of `count`, which adds up over users."""
        return count(self)

    def by_item(self, build: Callable[["FitContext"], Tables]) -> Tables:
        """The result of `build`: tables whose row for an item comes from its `visits` alone."""
        return build(self)

    @cached_property
    def links(self) -> Sparse:
        return self.steps.weighted(1)

    @cached_property
    def visits(self) -> Sparse:
        """Items by users, valued by the item's place in the user's row."""
        return self.steps.placed().transposed()

    def sample(self, events: int) -> Sparse:
        """The rows of `steps` of as many users as hold about this many events."""
        share = events / max(len(self.steps.indices), _USER_COST * self.steps.height, 1)
        return self.steps.take(np.flatnonzero((self.lots < share) & (self.steps.lengths > 0)))

    def rows_for_popular(self, most: int) -> np.ndarray:
        """A dense table's row for each item: from 1 up for the most popular, 0 for the rest."""
        chosen = self.catalogue.by_popularity[: min(most, np.count_nonzero(self.catalogue.degree))]
        rows = np.zeros(self.catalogue.size, np.uint32)
        rows[chosen] = np.arange(1, len(chosen) + 1)
        return rows


def latest_dates(times: np.ndarray, shares: list[float]) -> list[float]:
    """The times from which on these shares of the events fall."""
    sample = times[:: 1 + len(times) // 4_000_000]
    return np.quantile(sample, 1 - np.array(shares), method="lower").tolist()


def renumbered(links: Sparse, rows: np.ndarray) -> Sparse:
    """`links` on the items that have a row, numbered by it."""
    moved = links._replace(indices=rows[links.indices], width=int(rows.max(initial=0)) + 1)
    return moved.where(moved.indices > 0)
