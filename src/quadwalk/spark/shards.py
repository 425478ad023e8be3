"""Tables by source item: each task gets some items, and every history that holds one of them."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from operator import itemgetter
from typing import NamedTuple

import numpy as np
from pyspark import RDD

from quadwalk.graph import Graph
from quadwalk.kernels.sparse import Sparse, gather_rows, offsets
from quadwalk.kernels.threads import spans
from quadwalk.methods.base import Tables
from quadwalk.progress import log
from quadwalk.spark.graph import BLOCK_EVENTS, SpreadGraph
from quadwalk.spark.tasks import fetched, slots, within_own_cores

_LEAST_EVENTS = 100_000  # fewer are not worth a task
_LONGEST = 10_000  # longer histories count as this long when shards are planned


class _Piece(NamedTuple):
    """Histories on their way to a shard, in the smallest types that hold them."""

    lengths: np.ndarray
    items: np.ndarray
    values: np.ndarray
    serving: np.ndarray  # for each entry, whether the shard builds its item's row from this history


class _Plan(NamedTuple):
    shards: int
    homes: np.ndarray  # each item's shard
    shares: np.ndarray  # of each item's holders, how many its row is built from; nearly always all

    def cut(self, rows: Sparse, hashes: np.ndarray) -> Iterator[tuple[int, _Piece]]:
        """For each shard, the histories among `rows` that it needs."""
        wanted = (hashes / 2.0**64).repeat(rows.lengths) <= self.shares[rows.indices]
        homes = np.where(wanted, self.homes[rows.indices], self.shards).astype(np.uint32)
        senders = rows._replace(indices=homes, width=self.shards + 1).transposed()
        items = rows.indices.astype(np.min_scalar_type(rows.width))
        halves = rows.values.astype(np.float16)
        values = halves if np.array_equal(halves, rows.values) else rows.values
        for shard, (start, stop) in enumerate(pairwise(senders.indptr[:-1])):
            if start < stop:
                indptr, taken = gather_rows(rows.indptr, np.unique(senders.indices[start:stop]))
                lengths = np.diff(indptr).astype(np.uint32)
                yield shard, _Piece(lengths, items[taken], values[taken], homes[taken] == shard)


@dataclass(frozen=True)
class Shards:
    graph: SpreadGraph
    rows_of: Callable[[Graph], Sparse]  # some users' histories as the tables need them
    capacity: int  # about how many entries of histories a task may hold

    def build(self, tables_of: Callable[[Sparse, np.ndarray], Tables]) -> Tables:
        """Whole tables, from a function of some histories and a mask of their source entries."""
        (_, homes, shares), width = self._plan, self.graph.size

        def work(shard: int, arrived: Iterable[tuple[int, tuple[int, _Piece]]]) -> Iterator[Tables]:
            tables = tables_of(*_joined((piece for _, piece in within_own_cores(arrived)), width))
            own = np.flatnonzero(homes == shard)
            yield {name: table.take(own).scaled(1 / shares[own]) for name, table in tables.items()}

        parts = fetched(self._shuffled.mapPartitionsWithIndex(work))
        places = np.argsort(np.argsort(homes, kind="stable"))
        return {
            name: Sparse.stack(part.pop(name) for part in parts).take(places)
            for name in list(parts[0])
        }

    @cached_property
    def _plan(self) -> _Plan:
        """One shard for each slot, as each further one needs copies; more where memory says so."""
        graph, rows_of = self.graph, self.rows_of
        events, shares = int(graph.catalogue.degree.sum()), np.ones(graph.size)
        count = min(slots(graph.others.context), events // _LEAST_EVENTS + 1)
        if events > self.capacity:
            sizes = graph.summed(lambda part: _sizes(rows_of(part)))
            by_item, by_length = np.split(sizes, [graph.size])
            lengths = np.arange(len(by_length))
            while (
                count < graph.size and by_length @ (1 - (1 - 1 / count) ** lengths) > self.capacity
            ):
                count *= 2
            # A bestseller is in most histories, so no number of shards would make its own fit.
            shares = self.capacity / np.maximum(2 * by_item, self.capacity)
            log.info(
                f"Building in {count:,} shards; {np.count_nonzero(shares < 1):,} of the items "
                "have too many holders for one, and use a sample of them."
            )
        count = min(count, graph.size)
        # Dealt out in order of popularity, which evens out the work.
        return _Plan(count, np.argsort(graph.catalogue.by_popularity) % count, shares)

    @cached_property
    def _shuffled(self) -> RDD[tuple[int, tuple[int, _Piece]]]:
        """Spark keeps a shuffle's files, so every table after the first only reads them."""
        graph, plan, rows_of = self.graph, self._plan, self.rows_of

        def send(
            place: int, blocks: Iterable[tuple[Sparse, np.ndarray]]
        ) -> Iterator[tuple[int, tuple[int, _Piece]]]:
            return (
                (shard, (place, piece)) for block in blocks for shard, piece in plan.cut(*block)
            )

        own = rows_of(graph.sample)
        users = spans(own.height, BLOCK_EVENTS * own.height // (len(own.indices) + 1) + 1)
        sample = [(own.take(np.arange(*span)), graph.user_hashes[slice(*span)]) for span in users]
        blocks = graph.others.map(lambda part: (rows_of(part), part.user_hashes))
        blocks = blocks.union(blocks.context.parallelize(sample, len(sample)))
        return blocks.mapPartitionsWithIndex(send).partitionBy(plan.shards, int)


def _sizes(rows: Sparse) -> np.ndarray:
    """The entries in the histories that hold each item, then in those of each length."""
    lengths = rows.lengths
    by_item = np.bincount(rows.indices, lengths.repeat(lengths), rows.width)
    return np.append(by_item, np.bincount(np.minimum(lengths, _LONGEST), lengths, _LONGEST + 1))


def _joined(arrived: Iterable[tuple[int, _Piece]], width: int) -> tuple[Sparse, np.ndarray]:
    """The pieces in the order of their blocks, whatever order they came in."""
    pieces = [piece for _, piece in sorted(arrived, key=itemgetter(0))]
    columns: list[np.ndarray] = [
        np.concatenate([np.empty(0, dtype), *(piece[column] for piece in pieces)], dtype=dtype)
        for column, dtype in enumerate([np.int64, np.uint32, np.float32, np.bool_])
    ]
    lengths, items, values, serving = columns
    return Sparse(offsets(lengths), items, values, width), serving
