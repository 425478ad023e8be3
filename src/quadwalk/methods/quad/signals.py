"""Signal extraction: every route measures every candidate."""

from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate

import numpy as np

from quadwalk.kernels.lanes import aligned
from quadwalk.kernels.pools import Pool
from quadwalk.kernels.starts import HISTORY_SIGNALS
from quadwalk.methods.quad.routes import Route
from quadwalk.methods.quad.starts import Query

HISTORY_ROWS = slice(len(HISTORY_SIGNALS))  # they describe the user, and precede the routes'


@dataclass(frozen=True)
class SignalExtractor:
    routes: dict[str, Route]
    simulated: np.ndarray | None = None  # (n_items,) bool: measured as if they had no events

    @cached_property
    def names(self) -> list[str]:
        """Each signal as "route/signal", in the order that `measure` writes them."""
        groups = {"history": HISTORY_SIGNALS} | {n: r.signals for n, r in self.routes.items()}
        return [f"{group}/{signal}" for group, signals in groups.items() for signal in signals]

    @cached_property
    def rows(self) -> dict[str, slice]:
        """Where each route's signals lie."""
        counts = [len(route.signals) for route in self.routes.values()]
        ends = list(accumulate(counts, initial=HISTORY_ROWS.stop))
        return dict(zip(self.routes, map(slice, ends, ends[1:]), strict=True))

    @cached_property
    def priors(self) -> np.ndarray:
        """(n_signals,): the fixed weights."""
        weights = [
            route.priors.get(name, 0) for route in self.routes.values() for name in route.signals
        ]
        return np.array([0] * HISTORY_ROWS.stop + weights, np.float32)

    @cached_property
    def _from_events(self) -> np.ndarray:
        """The rows of the signals that need events of the candidate."""
        routes = self.routes.values()
        needs = [name not in route.content_signals for route in routes for name in route.signals]
        return HISTORY_ROWS.stop + np.flatnonzero(needs)

    @cached_property
    def _measuring(self) -> list[tuple[Route, int]]:
        return [
            (route, self.rows[name].start) for name, route in self.routes.items() if route.signals
        ]

    @cached_property
    def _adjusting(self) -> list[Route]:
        return [route for route in self.routes.values() if route.defines("adjust")]

    def measure(self, query: Query, pool: Pool, only_new: bool = False) -> np.ndarray:
        """(n_users, n_signals, n_candidates). `only_new` says that all the candidates are new."""
        signals = aligned(len(pool.sizes), len(self.names), pool.items.shape[1])
        signals[:, HISTORY_ROWS] = query.summary[:, :, None]
        for route, first in self._measuring:
            if not only_new or route.content_signals:
                route.measure(query, pool, signals, first)
        if self.simulated is not None:
            known = (~self.simulated[pool.items]).astype(np.float32)
            for row in self._from_events:
                signals[:, row] *= known
        return signals

    def adjustments(self, query: Query, pool: Pool) -> dict[str, np.ndarray]:
        """By route, what is added to the logits: (n_users, n_candidates)."""
        return {
            route.name: values
            for route in self._adjusting
            if (values := route.adjust(query, pool)) is not None
        }
