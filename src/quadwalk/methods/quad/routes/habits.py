"""Habits: how often and how lately the user has had the item itself."""

from collections.abc import Iterable
from functools import cached_property
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field

from quadwalk.kernels.events import PURCHASE
from quadwalk.kernels.pools import Pool
from quadwalk.kernels.sequences import newest_first
from quadwalk.kernels.signals import (
    match_entries,
)
from quadwalk.kernels.sparse import Sparse
from quadwalk.methods.base import Parts, Settings
from quadwalk.methods.quad.cleaning import has_refunds, not_refunded
from quadwalk.methods.quad.context import FitContext
from quadwalk.methods.quad.routes.base import (
    Nomination,
    Route,
)
from quadwalk.methods.quad.starts import Query

_MAX_STEPS = 1000  # older events count as this old
_MIN_WEIGHT = 1e-6  # smaller ones become 0, as subnormal floats are slow


class HabitsConstants(Settings):
    # For each step back. Several let the blend fit any curve of forgetting.
    decays: tuple[Annotated[float, Field(gt=0, le=1)], ...] = (0.3, 0.7, 0.9, 0.97, 0.99, 1.0)
    nominating_decay: float = Field(default=0.97, gt=0, le=1)
    # Shares of the pool, against the other routes': with repeats, and for viewed items alone.
    repeat_share: float = Field(default=30, gt=0)
    view_share: float = Field(default=4, gt=0)


class Habits(Route):
    name = "habits"
    constants_type = HabitsConstants
    priors: ClassVar = {"0.9": 1.0, "0.99": 1.0}

    @classmethod
    def suits(cls, context: FitContext, holdout: str) -> bool:
        return context.catalogue.repeats or context.traits.views or context.traits.repeated

    @cached_property
    def _decay(self) -> np.ndarray:
        """(_MAX_STEPS, n_decays + 1); the last column is for nominating."""
        rates = np.array([*self.constants.decays, self.constants.nominating_decay])
        weights = (rates ** np.arange(_MAX_STEPS)[:, None]).astype(np.float32)
        return weights * (weights >= _MIN_WEIGHT)

    @property
    def signals(self) -> list[str]:
        return [*(f"{decay:g}" for decay in self.constants.decays), "units", "views"]

    @property
    def _applies(self) -> bool:
        """Whether any of a user's own items can be a candidate."""
        return self.catalogue.repeats or self.traits.views

    def _counts(self, query: Query) -> tuple[Sparse, np.ndarray]:
        """The events, and their weights as (n_events, n_signals)."""
        if self.name in query.cache:
            return query.cache[self.name]
        events = query.histories.events
        if has_refunds(events):
            events = events.where(not_refunded(query.histories) & (events.quantity > 0))
        count = len(events.item)
        steps = np.zeros(count, np.int64)
        if self.traits.timed and len(events.time):
            order, ordered = newest_first(events.indptr, events.time)
            steps[order] = np.minimum(ordered, _MAX_STEPS - 1)
        weights = np.empty((count, len(self.constants.decays) + 2), np.float32)
        weights[:, :-1] = self._decay[steps]
        links = Sparse(events.indptr, events.item, weights[:, -2].copy(), self.catalogue.size)
        weights[:, -2] = events.quantity if len(events.quantity) else 1
        weights[:, -1] = events.type != PURCHASE if len(events.type) else 0
        query.cache[self.name] = links, weights
        return links, weights

    def nominate(self, query: Query) -> Iterable[Nomination]:
        constants = self.constants
        if self._applies:
            share = constants.repeat_share if self.catalogue.repeats else constants.view_share
            yield Nomination.of(self._counts(query)[0], share)

    def measure(self, query: Query, pool: Pool, out: np.ndarray, first: int) -> None:
        if self._applies:
            match_entries(*self._counts(query), pool, out, first)

    def explain(self, query: Query, items: np.ndarray, credit: np.ndarray, parts: Parts) -> None:
        itself = items[:, None] == query.histories.links.indices
        parts.by_item[:] += itself * credit.sum(axis=0)[:, None]
