"""What every method knows of items in time: when each first came, and which are rising now."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from quadwalk.data.catalogue import Catalogue
from quadwalk.graph import Graph
from quadwalk.kernels.sparse import Sparse
from quadwalk.methods.criteria import Criteria, single

EARLIEST_DATE = 1e8  # smaller times are counters, of no known unit

_SAMPLE_EVENTS = 2_000_000  # whose times place the windows
# "Now" is the last week, but within these shares of the events. A shorter window is quicker to
# react, and sees more noise.
_WEEK, _MIN_SHARE, _MAX_SHARE = 7 * 86_400, 0.01, 0.1
_EARLIER_WINDOWS = 4  # as large as that one; they say what is usual
_PRIOR = 2  # users added to the usual count, so that a few sales of a rare item are no trend
_MIN_RISE = 2  # in standard deviations: a smaller rise counts as none
_HALF_LIFE_SHARE = 0.2  # of the events: how far back a user's activity counts half as much
_HEAD = 256  # items that a list tries first: usually enough, and quicker than all


@dataclass(frozen=True)
class Trends:
    """Without its tables, as on undated data, nothing rises and no time is known."""

    catalogue: Catalogue
    tables: Mapping[str, np.ndarray]
    popularity: np.ndarray  # (n_items,) from 0 to 1

    @cached_property
    def rise(self) -> np.ndarray:
        """(n_items,): 0, or a standard score above 1."""
        return self.tables.get("trends/rise", np.zeros(self.catalogue.size, np.float32))

    @cached_property
    def first_seen(self) -> np.ndarray:
        # Items added since the fit have a 0 in the table.
        return np.where(self.catalogue.degree, self.tables.get("trends/first seen", np.nan), np.nan)

    def recency(self, times: np.ndarray) -> np.ndarray:
        """1 for the present, falling by half-lives to 0 for the long past and for unknown times."""
        now, half_life = self.tables.get("trends/clock", (0, 0))
        if not half_life > 0:
            return np.zeros(len(times), np.float32)
        return np.exp2(np.clip((times - now) / half_life, -30, 0).astype(np.float32))

    def top_k(self, k: int, criteria: Criteria) -> Sparse:
        best = criteria.best(self._head, k)
        if criteria.is_settled(best, k, self._head.values[-1]):
            return best
        return criteria.best(self._row(np.flatnonzero(criteria.mask)), k)

    @cached_property
    def _scores(self) -> np.ndarray:
        """(n_items,): any rise is above 1, so popularity orders only the other items."""
        return (self.rise + self.popularity).astype(np.float32)

    @cached_property
    def _head(self) -> Sparse:
        n_items = self.catalogue.size
        return Criteria.allowing_all(n_items).best(self._row(np.arange(n_items)), _HEAD)

    def _row(self, items: np.ndarray) -> Sparse:
        return single(items, self.catalogue.size)._replace(values=self._scores[items])


@dataclass(frozen=True)
class _Counts:
    first: np.ndarray  # (n_items,): the earliest time, or infinity
    users: np.ndarray  # (n_windows, n_items), newest first

    def __add__(self, other: "_Counts") -> "_Counts":
        return _Counts(np.minimum(self.first, other.first), self.users + other.users)


def fit_trends(graph: Graph) -> dict[str, np.ndarray]:
    """The tables of `TREND_SHAPES`, or none if the events have no times."""
    times = _sampled_times(graph)
    if not len(times):
        return {}
    now = times[-1]
    last_week = np.mean(times > now - _WEEK) if now > EARLIEST_DATE else _MAX_SHARE
    shares = np.clip(last_week, _MIN_SHARE, _MAX_SHARE) * np.arange(1, _EARLIER_WINDOWS + 2)
    edges = [np.inf, *np.unique(np.quantile(times, 1 - shares, method="higher"))[::-1]]
    counts = graph.summed(lambda part: _count(part, edges))
    half_life = now - np.quantile(times, 1 - _HALF_LIFE_SHARE, method="lower")
    return {
        "trends/first seen": np.where(np.isfinite(counts.first), counts.first, np.nan),
        "trends/rise": _rise(counts.users[0], counts.users[1:].sum(axis=0)),
        "trends/clock": np.array([now, half_life or now - times[0]]),
    }


def _sampled_times(graph: Graph) -> np.ndarray:
    """Known times, ascending, of the same users however they are spread over a cluster."""
    share = _SAMPLE_EVENTS / max(graph.catalogue.degree.sum(), 1)

    def sample(part: Graph) -> list[np.ndarray]:
        times = part.events.time
        if len(times) and share < 1:
            times = times[(part.user_hashes / 2.0**64 < share).repeat(np.diff(part.events.indptr))]
        return [times[np.isfinite(times)]]

    return np.sort(np.concatenate(graph.summed(sample)))


def _count(graph: Graph, edges: list[float]) -> _Counts:
    """Users are counted, not events, so that no one person can start a trend."""
    events = graph.events
    first, users = np.full(graph.size, np.inf), np.zeros((len(edges) - 1, graph.size))
    if len(events.time):
        dated = slice(None) if events.time.min() > -np.inf else np.isfinite(events.time)
        np.minimum.at(first, events.item[dated], events.time[dated])
        events = events.where(events.time >= edges[-1])
        for window, (stop, start) in enumerate(pairwise(edges)):
            within = events.where((events.time >= start) & (events.time < stop))
            users[window] = within.histories(graph.size).links.column_counts()
    return _Counts(first, users)


def _rise(recent: np.ndarray, earlier: np.ndarray) -> np.ndarray:
    """(n_items,): each recent count's standard score against the item's usual share."""
    usual = earlier * recent.sum() / earlier.sum() if earlier.any() else recent
    rise = (recent - usual) / np.sqrt(usual + _PRIOR)
    return np.where(rise >= _MIN_RISE, rise, 0).astype(np.float32)
