"""Tables by source item: each task gets some items, and every history that holds one of them."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from operator import itemgetter

import numpy as np
from pyspark import RDD

from quadwalk.graph import Graph
from quadwalk.kernels.sparse import Sparse, offsets
from quadwalk.kernels.threads import spans
from quadwalk.methods.base import Tables
from quadwalk.spark.graph import BLOCK_EVENTS, SpreadGraph
from quadwalk.spark.tasks import fetched, slots, within_own_cores

Piece = tuple[np.ndarray, np.ndarray, np.ndarray]  # rows' lengths, items and values, packed small

_LEAST_EVENTS = 100_000  # fewer are not worth a task
_LONGEST = 10_000  # longer histories count as this long when shards are planned


@dataclass(frozen=True)
class Shards:
    graph: SpreadGraph
    rows_of: Callable[[Graph], Sparse]  # some users' histories as the tables need them
    capacity: int  # about how many entries of histories a task may hold

    def build(self, tables_of: Callable[[Sparse, np.ndarray], Tables]) -> Tables:
        """Whole tables, from a function of some histories and a mask of the items they serve."""
        homes, width = self._homes, self.graph.size

        def work(shard: int, arrived: Iterable[tuple[int, tuple[int, Piece]]]) -> Iterator[Tables]:
            pieces = sorted((piece for _, piece in within_own_cores(arrived)), key=itemgetter(0))
            rows = _unpacked([piece for _, piece in pieces], width)
            del pieces
            tables, own = tables_of(rows, homes == shard), np.flatnonzero(homes == shard)
            yield {name: table.take(own) for name, table in tables.items()}

        parts = fetched(self._shuffled.mapPartitionsWithIndex(work))
        places = np.argsort(np.argsort(homes, kind="stable"))
        return {
            name: Sparse.stack(part.pop(name) for part in parts).take(places)
            for name in list(parts[0])
        }

    @cached_property
    def _count(self) -> int:
        """One shard for each slot, as each further one needs copies; more where memory says so."""
        graph, rows_of = self.graph, self.rows_of
        events = int(graph.catalogue.degree.sum())
        count = min(slots(graph.others.context), events // _LEAST_EVENTS + 1)
        if events > self.capacity:
            lengths = np.arange(_LONGEST + 1)
            entries = graph.summed(lambda part: _entries_by_length(rows_of(part).lengths))
            while count < graph.size and entries @ (1 - (1 - 1 / count) ** lengths) > self.capacity:
                count *= 2
        return min(count, graph.size)

    @cached_property
    def _homes(self) -> np.ndarray:
        """Each item's shard. They are dealt out in order of popularity, to even out the work."""
        return (np.argsort(self.graph.catalogue.by_popularity) % self._count).astype(np.uint32)

    @cached_property
    def _shuffled(self) -> RDD[tuple[int, tuple[int, Piece]]]:
        """Spark keeps a shuffle's files, so every table after the first only reads them."""
        graph, homes, count = self.graph, self._homes, self._count

        def send(place: int, blocks: Iterable[Sparse]) -> Iterator[tuple[int, tuple[int, Piece]]]:
            for rows in blocks:
                touched = rows._replace(indices=homes[rows.indices], width=count).transposed()
                for shard, (start, stop) in enumerate(pairwise(touched.indptr)):
                    users = touched.indices[start:stop]
                    if len(users):
                        distinct = users[np.diff(users, prepend=-1) > 0]
                        yield shard, (place, _packed(rows.take(distinct)))

        own = self.rows_of(graph.sample)
        users = spans(own.height, BLOCK_EVENTS * own.height // (len(own.indices) + 1) + 1)
        sample = [own.take(np.arange(*span)) for span in users]
        blocks = graph.others.map(self.rows_of)
        blocks = blocks.union(blocks.context.parallelize(sample, len(sample)))
        return blocks.mapPartitionsWithIndex(send).partitionBy(count, int)


def _entries_by_length(lengths: np.ndarray) -> np.ndarray:
    return np.bincount(np.minimum(lengths, _LONGEST), lengths, _LONGEST + 1)


def _packed(rows: Sparse) -> Piece:
    halves = rows.values.astype(np.float16)
    return (
        rows.lengths.astype(np.uint32),
        rows.indices.astype(np.min_scalar_type(rows.width)),
        halves if np.array_equal(halves, rows.values) else rows.values,
    )


def _unpacked(pieces: list[Piece], width: int) -> Sparse:
    if not pieces:
        return Sparse.empty(0, width)
    lengths, items, values = (
        np.concatenate(column, dtype=dtype)
        for column, dtype in zip(
            zip(*pieces, strict=True), (np.int64, np.uint32, np.float32), strict=True
        )
    )
    return Sparse(offsets(lengths), items, values, width)
