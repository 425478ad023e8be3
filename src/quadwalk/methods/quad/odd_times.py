"""Times that cannot be when their events happened, and so count as unknown."""

import time
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from quadwalk.data.interactions import Histories
from quadwalk.graph import Graph
from quadwalk.methods.quad.sampling import known_times
from quadwalk.progress import log

_MAX_FUTURE_SHARE = 0.25  # with more, the data's own clock is simply not ours
_CLOCK_SLACK = 2 * 86_400  # seconds ahead that time zones and wrong clocks can explain
_EARLIEST_DATE = 1e8  # smaller times are counters, of which the clock says nothing
# A bulk load is one time with this share of the events, and this many times those of the times
# around it. Lower values would also take a day of sales for one.
_BULK_SHARE, _BULK_FACTOR = 0.02, 20
_BULK_EVENTS, _BULK_USERS = 100, 10  # at least, so that one large order is none
_AROUND = 10  # distinct times on each side


class OddTimes(NamedTuple):
    future: float | None = None  # this time and all later ones
    bulk: tuple[float, ...] = ()  # old history that was loaded under one timestamp

    @staticmethod
    def of(graph: Graph) -> "OddTimes":
        events = graph.events
        times, counts = np.unique(known_times(events.time), return_counts=True)
        if len(times) < 2:
            return OddTimes()
        ahead = times > time.time() + _CLOCK_SLACK
        median = times[np.searchsorted(counts.cumsum(), counts.sum() / 2)]
        is_odd = (
            median > _EARLIEST_DATE and 0 < counts[ahead].sum() <= _MAX_FUTURE_SHARE * counts.sum()
        )
        future = float(times[ahead][0]) if is_odd else None
        bulk = []
        for index in np.flatnonzero(counts >= max(_BULK_SHARE * counts.sum(), _BULK_EVENTS)):
            around = counts[max(index - _AROUND, 0) : index + _AROUND + 1]
            if len(around) > _AROUND and counts[index] > _BULK_FACTOR * np.median(around):
                users = np.searchsorted(
                    events.indptr, np.flatnonzero(events.time == times[index]), "right"
                )
                bulk += [float(times[index])] * (len(np.unique(users)) >= _BULK_USERS)
        return OddTimes(future, tuple(bulk))

    @property
    def any(self) -> bool:
        return self.future is not None or bool(self.bulk)

    def among(self, times: np.ndarray) -> np.ndarray:
        return np.isin(times, self.bulk) | (times >= (self.future or np.inf))

    def _unknown(self, times: np.ndarray) -> np.ndarray:
        return np.where(self.among(times), -np.inf, times)

    def cleared(self, histories: Histories) -> Histories:
        if not self.any:
            return histories
        events = histories.events._replace(time=self._unknown(histories.events.time))
        return histories._replace(time=self._unknown(histories.time), events=events)

    def cleared_graph(self, graph: Graph) -> Graph:
        if not self.any:
            return graph
        count = graph.summed(lambda part: np.count_nonzero(self.among(part.events.time)))
        causes = ["lie in the future"] * (self.future is not None)
        causes += ["are one timestamp, as in a bulk import"] * bool(self.bulk)
        log.warning(f"The times of {count:,} events count as unknown: they {' or '.join(causes)}.")
        return graph.changed(
            lambda part: replace(
                part, events=part.events._replace(time=self._unknown(part.events.time))
            )
        )
