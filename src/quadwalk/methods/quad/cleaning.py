"""Leaving out of the fit what would mislead it: refunded purchases and bots."""

import numpy as np

from quadwalk.data.interactions import Events, Histories
from quadwalk.graph import Graph
from quadwalk.progress import log

# A crawler has this share of the catalogue, and this many times the median user's items.
# Lower values would catch smaller bots, and also a shop's best customers.
_CRAWLER_SHARE, _CRAWLER_FACTOR = 2 / 3, 10
# A loop, such as a page that reloads for ever, has the same of the events.
_LOOP_SHARE, _LOOP_FACTOR = 0.05, 50


def cleaned(graph: Graph) -> Graph:
    return _without_bots(graph.changed(_without_refunded))


def count_events(graph: Graph) -> int:
    return graph.summed(lambda part: len(part.events.item))


def has_refunds(events: Events) -> bool:
    return bool(len(events.quantity) and events.quantity.min() < 0)


def not_refunded(histories: Histories) -> np.ndarray:
    """(n_events,) bool: whether refunds have left the event's user and item an edge."""
    return histories.links.contains(histories.events.user, histories.events.item)


def _without_refunded(graph: Graph) -> Graph:
    if not has_refunds(graph.events):
        return graph
    return graph.where(np.concatenate(list(graph.each_block(not_refunded))))


def _without_bots(graph: Graph) -> Graph:
    lengths, touched = graph.lengths, np.count_nonzero(graph.catalogue.degree)
    max_items = max(_CRAWLER_SHARE * touched, _CRAWLER_FACTOR * np.median(lengths[lengths > 0]))
    counts = np.diff(graph.events.indptr)
    max_events = max(
        _LOOP_SHARE * count_events(graph), _LOOP_FACTOR * np.median(counts[counts > 0])
    )

    def bots(part: Graph) -> np.ndarray:
        return (part.lengths > max_items) | (np.diff(part.events.indptr) > max_events)

    found = graph.summed(lambda part: np.count_nonzero(bots(part)))
    if not found:
        return graph
    log.info(f"Not learning from {found:,} of the users: they are far too active to be people.")
    return graph.changed(lambda part: part.where((~bots(part)).repeat(np.diff(part.events.indptr))))
