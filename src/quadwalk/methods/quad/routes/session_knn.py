"""Through similar sessions: where others had the user's latest items together, what came next."""

from collections.abc import Iterable
from functools import cached_property
from typing import ClassVar

import numpy as np
from pydantic import Field

from quadwalk.kernels.pools import Pool
from quadwalk.kernels.selection import accumulator_for
from quadwalk.kernels.sequences import similar_sessions
from quadwalk.kernels.signals import (
    match_entries,
)
from quadwalk.kernels.sparse import Sparse
from quadwalk.kernels.threads import scratch
from quadwalk.methods.base import Settings, Shape, Tables
from quadwalk.methods.quad.context import FitContext
from quadwalk.methods.quad.routes.base import (
    Nomination,
    Route,
)
from quadwalk.methods.quad.starts import Query
from quadwalk.methods.quad.truncation import MAX_HISTORY

_MAX_EVENTS = 5_000_000  # of stored sessions: accuracy against the model's size
_MAX_OCCURRENCES = 1500  # kept for each item: recall against a list's time


class SessionKnnConstants(Settings):
    neighbours: int = Field(default=64, ge=1, le=1000)  # more smooth the scores, and cost time
    radius: int = Field(
        default=20, ge=1, le=100
    )  # items read on each side of a match, and of the query
    decay: float = Field(
        default=0.8, gt=0, le=1
    )  # for each step from a match: lower favours the next item
    # A shared item counts less the further it lies from the match, down to a floor.
    match_decay: float = Field(default=0.92, gt=0, le=1)
    match_floor: float = Field(default=0.13, ge=0, le=1)
    rarity_power: float = 0.3  # how much more a rare shared item says than a popular one
    rarity_prior: float = Field(
        default=5, gt=0
    )  # users added to each item, against noise in rare ones
    earlier_weight: float = Field(default=0.3, ge=0)  # in nominating, of items before the match
    share: float = Field(default=4, gt=0)  # of the pool, against the other routes' shares


class SessionKnn(Route):
    name = "similar sessions"
    shapes: ClassVar = {
        "sessions": Shape(Sparse, ("sessions", "items")),
        "occurrences": Shape(Sparse, ("items", "sessions")),
    }
    constants_type = SessionKnnConstants
    priors: ClassVar = {"after": 0.3}

    @classmethod
    def suits(cls, context: FitContext, holdout: str) -> bool:
        return context.traits.sequential

    @classmethod
    def build(cls, context: FitContext, needed: Tables) -> Tables:
        sample = context.sample(_MAX_EVENTS)
        occurrences = sample.with_positions().transposed()
        kept = occurrences.positions < _MAX_OCCURRENCES
        return {"sessions": sample, "occurrences": occurrences.where(kept)}

    @cached_property
    def _rarity(self) -> np.ndarray:
        degree = self.catalogue.degree + self.constants.rarity_prior
        return (degree**-self.constants.rarity_power).astype(np.float32)

    @cached_property
    def _decays(self) -> tuple[np.ndarray, np.ndarray]:
        """By distance from the match: the weight of a shared item, and of a listed one."""
        constants, floor = self.constants, self.constants.match_floor
        closeness = floor + (1 - floor) * constants.match_decay ** np.arange(MAX_HISTORY)
        decay = constants.decay ** np.arange(constants.radius + 1)
        return closeness.astype(np.float32), decay.astype(np.float32)

    @property
    def signals(self) -> list[str]:
        return ["after", "just after", "before", "just before", "near"]

    def _nearby(self, query: Query) -> tuple[Sparse, np.ndarray]:
        """The items of each user's nearest sessions, and each one's weight in every signal."""
        if self.name in query.cache:
            return query.cache[self.name]
        recent, sessions, constants = query.start("recent"), self.tables["sessions"], self.constants
        start = recent.weighted(recent.values * self._rarity[recent.indices])
        room = start.height * constants.neighbours * (2 * constants.radius + 1)
        near = Sparse(
            np.zeros(start.height + 1, np.int64),
            scratch("session items", room, np.uint32),
            scratch("session scores", room, np.float32),
            start.width,
        )
        weights = scratch("session weights", 5 * room, np.float32).reshape(room, 5)
        similar_sessions(
            start,
            self.tables["occurrences"],
            sessions,
            *self._decays,
            constants.neighbours,
            constants.earlier_weight,
            scratch("anchors", sessions.height, np.float32),
            accumulator_for(sessions.height),
            near,
            weights,
        )
        query.cache[self.name] = near, weights
        return near, weights

    def nominate(self, query: Query) -> Iterable[Nomination]:
        yield Nomination.of(self._nearby(query)[0], self.constants.share)

    def measure(self, query: Query, pool: Pool, out: np.ndarray, first: int) -> None:
        match_entries(*self._nearby(query), pool, out, first)

    def check(self) -> None:
        sessions, occurrences = self.tables["sessions"], self.tables["occurrences"]
        strides = np.diff(sessions.values, prepend=0)[sessions.positions > 0]
        lengths = np.minimum(sessions.lengths, MAX_HISTORY)[occurrences.indices]
        inside = (occurrences.values >= 0) & (occurrences.values < lengths)
        if not (inside.all() and ((strides == 0) | (strides == 1)).all()):
            raise ValueError("sessions are out of order")
