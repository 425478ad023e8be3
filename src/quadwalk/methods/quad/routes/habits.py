"""Habits: how often and how lately the user has had the item itself."""

from collections.abc import Iterable
from typing import ClassVar

import numpy as np

from quadwalk.kernels.events import PURCHASE
from quadwalk.kernels.pools import Pool
from quadwalk.kernels.sequences import newest_first
from quadwalk.kernels.signals import on_themselves
from quadwalk.kernels.sparse import Sparse
from quadwalk.methods.base import Parts
from quadwalk.methods.quad.context import FitContext, has_refunds, standing
from quadwalk.methods.quad.routes.base import Nomination, Route
from quadwalk.methods.quad.starts import Query

_DECAYS = np.array([0.3, 0.7, 0.9, 0.97, 0.99, 1.0])
_FADED = (_DECAYS ** np.arange(1000)[:, None]).astype(np.float32)
_FADED[_FADED < 1e-6] = 0
_NOMINATING = 3


class Habits(Route):
    name = "habits"
    trust: ClassVar = {"0.9": 1.0, "0.99": 1.0}

    @classmethod
    def suits(cls, context: FitContext, holdout: str) -> bool:
        return context.catalogue.repeats or context.browsed

    @property
    def signals(self) -> list[str]:
        return [*(f"{decay:g}" for decay in _DECAYS), "units", "looks"]

    def _counts(self, query: Query) -> tuple[Sparse, np.ndarray]:
        """The events, and each one's weight under every decay."""
        if self.name in query.found:
            return query.found[self.name]
        events = query.histories.events
        if has_refunds(events):
            events = events.where(standing(query.histories) & (events.quantity > 0))
        count = len(events.item)
        steps = np.zeros(count, np.int64)
        if self.traits.timed and len(events.time):
            order, ordered = newest_first(events.indptr, events.time)
            steps[order] = np.minimum(ordered, len(_FADED) - 1)
        weights = np.empty((count, len(self.signals)), np.float32)
        weights[:, :-2] = _FADED[steps]
        weights[:, -2] = events.quantity if len(events.quantity) else 1
        weights[:, -1] = events.type != PURCHASE if len(events.type) else 0
        links = Sparse(
            events.indptr, events.item, weights[:, _NOMINATING].copy(), self.catalogue.size
        )
        query.found[self.name] = links, weights
        return links, weights

    def nominate(self, query: Query) -> Iterable[Nomination]:
        yield Nomination.of(self._counts(query)[0], 30 if self.catalogue.repeats else 4)

    def measure(self, query: Query, pool: Pool, out: np.ndarray, first: int) -> None:
        on_themselves(*self._counts(query), pool, out, first)

    def explain(self, query: Query, items: np.ndarray, credit: np.ndarray, parts: Parts) -> None:
        itself = items[:, None] == query.histories.links.indices
        parts.by_item[:] += itself * credit.sum(axis=0)[:, None]
