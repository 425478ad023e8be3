"""The methods that run on Spark, and which of their tables go to shards."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from quadwalk.graph import Graph
from quadwalk.kernels.sparse import Sparse
from quadwalk.methods import Popular, Quad, Rp3beta
from quadwalk.methods.base import Recommender, Tables
from quadwalk.methods.quad.context import FitContext, steps_of
from quadwalk.methods.quad.traits import Traits
from quadwalk.methods.trends import fit_trends
from quadwalk.spark.graph import SpreadGraph
from quadwalk.spark.shards import Shards


def _popular(graph: SpreadGraph, settings: Any, capacity: int) -> Popular:
    return Popular.fit(graph, settings)


def _rp3beta(graph: SpreadGraph, settings: Any, capacity: int) -> Rp3beta:
    degree = graph.catalogue.degree

    def walk(links: Sparse, sources: np.ndarray) -> Tables:
        return Rp3beta.walk(links, links.where(sources).transposed(), degree, settings)

    shards = Shards(graph, lambda part: part.links, capacity)
    return Rp3beta(settings, graph.catalogue, shards.build(walk) | fit_trends(graph))


@dataclass
class _ShardedContext(FitContext):
    shards: Shards = field(kw_only=True)

    def summed(self, count: Callable[[FitContext], np.ndarray]) -> np.ndarray:
        bare, steps = self._bare(), self.shards.rows_of
        return self.shards.graph.summed(lambda part: count(replace(bare, steps=steps(part))))

    def by_item(self, build: Callable[[FitContext], Tables]) -> Tables:
        bare = self._bare()

        def on_shard(steps: Sparse, sources: np.ndarray) -> Tables:
            context = replace(bare, steps=steps)
            context.occurrences = steps.weighted(steps.positions).where(sources).transposed()
            return build(context)

        return self.shards.build(on_shard)

    def _bare(self) -> FitContext:
        """What executors need of this context: the items' side, with no users."""
        nobody = Sparse.empty(0, self.catalogue.size), self.fractions[:0]
        return FitContext(self.catalogue, self.traits, *nobody, self.counts, self.recent_counts)


def _quad(graph: SpreadGraph, settings: Any, capacity: int) -> Quad:
    def context_of(part: Graph, traits: Traits) -> FitContext:
        assert isinstance(part, SpreadGraph)
        shards = Shards(part, partial(steps_of, traits=traits), capacity)
        return _ShardedContext(**vars(FitContext.of(part, traits)), shards=shards)

    return Quad.fit(graph, settings, context_of)


FITS: dict[str, Callable[[SpreadGraph, Any, int], Recommender[Any]]] = {
    Quad.name: _quad,
    Rp3beta.name: _rp3beta,
    Popular.name: _popular,
}
