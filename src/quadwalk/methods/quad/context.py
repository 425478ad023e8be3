"""The training data in the forms that routes build their tables from."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import polars as pl

from quadwalk.data.catalogue import Catalogue
from quadwalk.data.interactions import Histories
from quadwalk.graph import Graph
from quadwalk.kernels.sparse import Sparse
from quadwalk.methods.base import Tables
from quadwalk.methods.content.encoder import NO_ENCODER
from quadwalk.methods.quad.sampling import hash_fraction, latest_dates
from quadwalk.methods.quad.traits import Traits
from quadwalk.methods.quad.truncation import truncate

# Trends are measured over these latest shares of the events: one quick to react, one steady.
WINDOWS = {"short": 0.04, "long": 0.2}
_USERS_READ = 3000  # of an item, to find its neighbours. More cost time, and hardly change them
_USER_COST = 25  # in a sample, a user takes at least as much memory as this many events


def steps_of(graph: Graph, traits: Traits) -> Sparse:
    """(n_users, n_items): truncated histories, each entry valued by its step."""

    def stepped(histories: Histories) -> Sparse:
        links, _, steps = truncate(histories, traits.timed)
        return links.weighted(steps)

    return Sparse.stack(graph.each_block(stepped))


@dataclass
class FitContext:
    """On Spark, `steps` is a sample of the users: only `summed` and `by_item` reach them all."""

    catalogue: Catalogue
    traits: Traits
    steps: Sparse  # as `steps_of` gives
    fractions: np.ndarray  # (n_users,): hash fractions, by which samples are drawn
    counts: np.ndarray  # (n_items,): events
    recent_counts: dict[str, np.ndarray]  # the same in each of WINDOWS, if the data is timed
    user_attributes: pl.DataFrame = field(default_factory=pl.DataFrame)  # as in `Graph`
    encoder: str = NO_ENCODER

    @staticmethod
    def of(graph: Graph, traits: Traits) -> "FitContext":
        dates = latest_dates(graph.events.time, [*WINDOWS.values()]) if traits.timed else []

        def count(part: Graph) -> np.ndarray:
            item, time = part.events.item, part.events.time
            windows = [item, *(item[time >= date] for date in dates)]
            return np.array([np.bincount(items, minlength=part.size) for items in windows])

        counts, *recent = graph.summed(count)
        return FitContext(
            graph.catalogue,
            traits,
            steps_of(graph, traits),
            hash_fraction(graph.user_hashes),
            counts,
            dict(zip(WINDOWS, recent, strict=False)),
            user_attributes=graph.user_attributes,
        )

    def summed(self, count: Callable[["FitContext"], np.ndarray]) -> np.ndarray:
        """The result of `count`, which adds up over users."""
        return count(self)

    def by_item(self, build: Callable[["FitContext"], Tables]) -> Tables:
        """The result of `build`: tables whose row for an item needs only its `occurrences`."""
        tables, shares = build(self), self._shares_read
        return tables if shares is None else {n: t.scaled(1 / shares) for n, t in tables.items()}

    @cached_property
    def links(self) -> Sparse:
        """(n_users, n_items): 1 for each entry of `steps`."""
        return self.steps.weighted(1)

    @cached_property
    def occurrences(self) -> Sparse:
        """(n_items, n_users), valued by the item's position in the user's row.

        A best seller has only a sample of its users, which `by_item` makes up for.
        """
        steps, shares = self.steps.with_positions(), self._shares_read
        if shares is not None:
            steps = steps.where(
                self.fractions.astype(np.float32).repeat(steps.lengths) <= shares[steps.indices]
            )
        return steps.transposed()

    @cached_property
    def _shares_read(self) -> np.ndarray | None:
        """(n_items,): of each item's users. None if all are read."""
        degree = self.catalogue.degree
        if degree.max(initial=0) <= _USERS_READ:
            return None
        return (_USERS_READ / np.maximum(degree, _USERS_READ)).astype(np.float32)

    def sample(self, events: int) -> Sparse:
        """The rows of `steps` of as many users as hold about this many events."""
        share = events / max(len(self.steps.indices), _USER_COST * self.steps.height, 1)
        return self.steps.take(np.flatnonzero((self.fractions < share) & (self.steps.lengths > 0)))

    def rows_for_popular(self, most: int) -> np.ndarray:
        """(n_items,): rows of a dense table, from 1 for the most popular items; 0 for the rest."""
        chosen = self.catalogue.by_popularity[: min(most, np.count_nonzero(self.catalogue.degree))]
        rows = np.zeros(self.catalogue.size, np.uint32)
        rows[chosen] = np.arange(1, len(chosen) + 1)
        return rows
