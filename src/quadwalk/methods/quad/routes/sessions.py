"""Through similar sessions: where others had the user's latest items together, what came next."""

from collections.abc import Iterable
from functools import cached_property
from typing import ClassVar

import numpy as np

from quadwalk.kernels.pools import Pool
from quadwalk.kernels.selection import accumulator_for
from quadwalk.kernels.sequences import like_sessions
from quadwalk.kernels.signals import on_themselves
from quadwalk.kernels.sparse import Sparse
from quadwalk.kernels.threads import scratch
from quadwalk.methods.base import Shape, Tables
from quadwalk.methods.quad.context import FitContext
from quadwalk.methods.quad.routes.base import Nomination, Route
from quadwalk.methods.quad.starts import LONGEST, Query

MOST_EVENTS, MOST_VISITS, NEAREST = 5_000_000, 1500, 64
_FADING = (0.8 ** np.arange(21)).astype(np.float32)
_CLOSENESS = (0.13 + 0.87 * 0.92 ** np.arange(LONGEST)).astype(np.float32)


class SimilarSessions(Route):
    name = "similar sessions"
    shapes: ClassVar = {
        "sessions": Shape(Sparse, ("sessions", "items"), optional=True),
        "visits": Shape(Sparse, ("items", "sessions"), optional=True),
    }
    trust: ClassVar = {"after": 0.3}

    @classmethod
    def suits(cls, context: FitContext, holdout: str) -> bool:
        return context.traits.sequential

    @classmethod
    def build(cls, context: FitContext, tables: Tables) -> Tables:
        sample = context.sample(MOST_EVENTS)
        visits = sample.placed().transposed()
        return {"sessions": sample, "visits": visits.where(visits.places < MOST_VISITS)}

    @cached_property
    def _rarity(self) -> np.ndarray:
        return ((self.catalogue.degree + 5.0) ** -0.3).astype(np.float32)

    @property
    def signals(self) -> list[str]:
        return ["after", "just after", "before", "just before", "near"]

    def _nearby(self, query: Query) -> tuple[Sparse, np.ndarray]:
        if self.name not in query.found:
            recent, sessions = query.start("recent"), self.tables["sessions"]
            start = recent._replace(values=recent.values * self._rarity[recent.indices])
            room = start.height * NEAREST * 2 * len(_FADING)
            near = Sparse(
                np.zeros(start.height + 1, np.int64),
                scratch("near", room, np.uint32),
                scratch("nearness", room, np.float32),
                start.width,
            )
            weights = scratch("near weights", 5 * room, np.float32).reshape(room, 5)
            anchors, accumulator = (
                scratch("anchors", sessions.height, np.float32),
                accumulator_for(sessions.height),
            )
            like_sessions(
                start,
                self.tables["visits"],
                sessions,
                _CLOSENESS,
                _FADING,
                NEAREST,
                anchors,
                accumulator,
                near,
                weights,
            )
            query.found[self.name] = near, weights
        return query.found[self.name]

    def nominate(self, query: Query) -> Iterable[Nomination]:
        yield Nomination.of(self._nearby(query)[0], 4)

    def measure(self, query: Query, pool: Pool, out: np.ndarray, first: int) -> None:
        on_themselves(*self._nearby(query), pool, out, first)

    def check(self) -> None:
        sessions, visits = self.tables["sessions"], self.tables["visits"]
        steps, places, lengths = sessions.values, visits.values, sessions.lengths
        strides = np.diff(steps, prepend=0)[sessions.places > 0]
        inside = (places >= 0) & (places < np.minimum(lengths, LONGEST)[visits.indices])
        if not (inside.all() and ((strides == 0) | (strides == 1)).all()):
            raise ValueError("sessions are out of order")
