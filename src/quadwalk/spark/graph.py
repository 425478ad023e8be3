"""A graph whose users lie in blocks on the executors, but for a sample on the driver."""

import operator
import pickle
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

import numpy as np
import polars as pl
import pyarrow as pa
from pyspark import RDD
from pyspark.sql import DataFrame

from quadwalk.data.catalogue import RatingScale
from quadwalk.data.interactions import Events
from quadwalk.graph import EventStatistics, Graph, hashes_of, row_hashes
from quadwalk.kernels.sparse import Sparse, offsets
from quadwalk.spark.reading import GUEST, numbered
from quadwalk.spark.tasks import fetched, frames, slots, within_own_cores

T = TypeVar("T")

BLOCK_EVENTS = 500_000


class Block(NamedTuple):
    """Some whole histories: those of users, then those of guest baskets."""

    events: Events
    hashes: np.ndarray  # (n_rows,) uint64
    n_guests: int

    def take(self, rows: np.ndarray) -> "Block":
        n_guests = np.count_nonzero(rows >= len(self.hashes) - self.n_guests)
        return Block(self.events.take(rows), self.hashes[rows], int(n_guests))


def blocks_of(events: DataFrame, count: int, items: pl.Series) -> RDD[Block]:
    """Blocks in order of user id, so that sums over users round as they do on one machine."""
    context = events.sparkSession.sparkContext

    def pack(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for frame in frames(batches, count):
            users, sorted_events = numbered(frame, items)
            is_guest = users.str.starts_with(GUEST)
            baskets = users.filter(is_guest).str.strip_prefix(GUEST)
            block = Block(sorted_events, row_hashes(users.filter(~is_guest), baskets), len(baskets))
            yield pa.record_batch({"block": [pickle.dumps(block)]})

    ranges = events.repartitionByRange(max(count // BLOCK_EVENTS + 1, slots(context)), "user")
    return ranges.mapInArrow(pack, "block binary").rdd.map(lambda row: pickle.loads(row.block))


@dataclass(frozen=True)
class SpreadGraph(Graph):
    others: RDD[Graph] = field(kw_only=True)  # the users who are not in the sample

    @staticmethod
    def over(
        blocks: RDD[Block], share: float, items_only: Graph, users: pl.DataFrame | None
    ) -> "SpreadGraph":
        """With this share of the users as its sample, and their attributes from `users`.

        `items_only` is a graph with no users.
        """
        size, repeats = items_only.size, items_only.repeats

        def part(block: Block, sampled: bool) -> Block:
            # The low bits, as methods draw samples of their own by the high ones or a mixture.
            is_sampled = block.hashes.astype(np.uint32) < share * 2**32
            return block.take(np.flatnonzero(is_sampled == sampled))

        def graphs(some: Iterable[Block]) -> Iterator[Graph]:
            for events, hashes, n_guests in (part(b, False) for b in within_own_cores(some)):
                if len(hashes):
                    yield Graph(
                        events, Sparse.empty(size, 0), hashes, hashes[:0], repeats, n_guests
                    )

        sample = items_only
        if share:
            events, hashes, n_guests = _joined(fetched(blocks.map(lambda block: part(block, True))))
            sample = replace(items_only, events=events, user_hashes=hashes, n_guests=n_guests)
        if users is not None:
            sample = replace(sample, user_attributes=_attributes(sample, users))
        return SpreadGraph(**_parts(sample), others=blocks.mapPartitions(graphs))

    @cached_property
    def sample(self) -> Graph:
        return Graph(**_parts(self))

    def changed(self, change: Callable[[Graph], Graph]) -> "SpreadGraph":
        return replace(self, events=change(self.sample).events, others=self.others.map(change))

    def summed(self, count: Callable[[Graph], T]) -> T:
        return self._merged(count, operator.add)

    def statistics(self) -> EventStatistics:
        return self._merged(Graph.statistics, _combined)

    def _merged(self, work: Callable[[Graph], T], merge: Callable[[T, T], T]) -> T:
        def merge_any(one: T | None, other: T | None) -> T | None:
            return other if one is None else one if other is None else merge(one, other)

        own = work(self.sample)
        rest = self.others.map(work).treeAggregate(None, merge_any, merge_any, depth=4)
        return own if rest is None else merge(own, rest)


def _parts(graph: Graph) -> dict[str, Any]:
    return {part.name: getattr(graph, part.name) for part in fields(Graph)}


def _attributes(sample: Graph, users: pl.DataFrame) -> pl.DataFrame:
    """A row for each sampled user, found by the hash of their id."""
    wanted = pl.DataFrame({"user": sample.user_hashes[: sample.n_users]})
    hashed = users.with_columns(user=hashes_of(users["user"]))
    return wanted.join(hashed, on="user", how="left", maintain_order="left").drop("user")


def _joined(blocks: list[Block]) -> Block:
    parts, hashes, n_guests = zip(*blocks, strict=True)
    indptrs, *columns = zip(*parts, strict=True)
    indptr = offsets(np.concatenate([np.diff(indptr) for indptr in indptrs]))
    return Block(
        Events(indptr, *map(np.concatenate, columns)), np.concatenate(hashes), sum(n_guests)
    )


def _combined(one: EventStatistics, other: EventStatistics) -> EventStatistics:
    """The statistics of two sets of users together."""
    scale, excess = one.scale or other.scale, one.excess + other.excess
    if one.scale and other.scale:
        a, b, gap = one.scale, other.scale, other.scale.mean - one.scale.mean
        share = float(other.raters.sum() / (one.raters + other.raters).sum())
        variance = (1 - share) * a.spread**2 + share * b.spread**2 + share * (1 - share) * gap**2
        mean = a.mean + share * gap
        scale = RatingScale(min(a.low, b.low), max(a.high, b.high), mean, variance**0.5)
        excess = excess + one.raters * (a.mean - mean) + other.raters * (b.mean - mean)
    return EventStatistics(
        degree=one.degree + other.degree,
        users=one.users + other.users,
        guests=one.guests + other.guests,
        scale=scale,
        raters=one.raters + other.raters,
        excess=excess,
        first=min(one.first, other.first),
        last=max(one.last, other.last),
    )
