"""What sells now: popularity that fades with a half-life chosen on the latest events."""

import numpy as np

from quadwalk.data.interactions import Events
from quadwalk.graph import Graph
from quadwalk.methods.base import Shape, Tables
from quadwalk.methods.quad.sampling import hash_fraction, latest_dates

DEMAND_SHAPES = {"demand": Shape(np.float32, ("items",), optional=True)}
# Half-lives to try, each as the share of the events that it spans, so in any unit of time.
_SHARES = [0.3, 0.1, 0.03, 0.01]
_DATES = [0.03, 0.06, 0.09, 0.12, 0.15]  # shares of the events from which on they are tried
_SAMPLE_EVENTS = 500_000  # enough to choose by
_TOP = 20  # items whose later sales judge a half-life
_MIN_HITS = 30  # with fewer, the choice would be noise
_MIN_GAIN = 1.03  # over all-time counts, which are the steadier
_ALL_TIME_WEIGHT = 1e-3  # orders the items that nobody has had of late


def demand_table(graph: Graph) -> Tables:
    """Each item's share of recent users; no table where all-time counts do as well."""
    if graph.catalogue.now is None or (share := _best_share(graph)) is None:
        return {}
    now, (date,) = graph.catalogue.now, latest_dates(graph.events.time, [share])

    def count(part: Graph) -> np.ndarray:
        """Faded users of each item, then faded users in all."""
        events = _latest_of_pairs(part.events)
        weights = _faded(events.time, now, date)
        users = np.maximum.reduceat(weights, events.indptr[:-1][np.diff(events.indptr) > 0])
        return np.append(np.bincount(events.item, weights, part.size), users.sum())

    counts = graph.summed(count)
    demand = (1 - _ALL_TIME_WEIGHT) * counts[:-1] / counts[-1]
    return {"demand": (demand + _ALL_TIME_WEIGHT * graph.catalogue.popularity).astype(np.float32)}


def _best_share(graph: Graph) -> float | None:
    """The half-life whose best sellers did best with the users who came next."""
    sampled = hash_fraction(graph.user_hashes) < _SAMPLE_EVENTS / len(graph.events.item)
    events = _latest_of_pairs(graph.events.take(np.flatnonzero(sampled)))
    if not len(events.item):
        return None
    lengths = np.diff(events.indptr)
    arrivals = np.minimum.reduceat(events.time, events.indptr[:-1][lengths > 0])
    arrivals = arrivals.repeat(lengths[lengths > 0])
    dates = latest_dates(events.time, _DATES)
    hits = np.zeros((2, len(_SHARES) + 1))  # by new users, and by all
    for start, stop in zip(dates, [np.inf, *dates], strict=False):
        known, later = events.time < start, (events.time >= start) & (events.time < stop)
        items, times = events.item[known], events.time[known]
        sold = [
            np.bincount(events.item[rows], minlength=graph.size)
            for rows in (later & (arrivals >= start), later)
        ]
        now = times.max(initial=-np.inf)
        if not np.isfinite(now):
            continue
        fadings = [None, *(_faded(times, now, date) for date in latest_dates(times, _SHARES))]
        for column, weights in enumerate(fadings):
            counts = np.bincount(items, weights, graph.size)
            top = np.argpartition(-counts, min(_TOP, graph.size - 1))[:_TOP]
            hits[:, column] += [each[top].sum() for each in sold]
    scores = hits[0] if hits[0].max() >= _MIN_HITS else hits[1]
    best = int(scores.argmax())
    if scores[best] < max(_MIN_HITS, _MIN_GAIN * scores[0]) or not best:
        return None
    return _SHARES[best - 1]


def _latest_of_pairs(events: Events) -> Events:
    """One event for each user and item, so that a bulk buyer counts once."""
    latest = np.ones(len(events.item), np.bool_)
    latest[:-1] = events.item[:-1] != events.item[1:]
    latest[events.indptr[1:][np.diff(events.indptr) > 0] - 1] = True
    return events if latest.all() else events.where(latest)


def _faded(times: np.ndarray, now: float, date: float) -> np.ndarray:
    """Weights of 1 at `now` and a half at `date`."""
    if date >= now:
        return (times >= now).astype(np.float32)
    return np.exp2(np.maximum((times - now) / (now - date), -60).astype(np.float32))
