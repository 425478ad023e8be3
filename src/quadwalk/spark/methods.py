"""The methods that run on Spark, and which of their tables go to shards."""

from collections.abc import Callable
from typing import Any

import numpy as np

from quadwalk.kernels.sparse import Sparse
from quadwalk.methods import Popular, Rp3beta
from quadwalk.methods.base import Recommender, Tables
from quadwalk.spark.graph import SpreadGraph
from quadwalk.spark.shards import Shards


def _popular(graph: SpreadGraph, settings: Any, capacity: int) -> Popular:
    return Popular.fit(graph, settings)


def _rp3beta(graph: SpreadGraph, settings: Any, capacity: int) -> Rp3beta:
    degree = graph.catalogue.degree

    def walk(links: Sparse, sources: np.ndarray) -> Tables:
        holders = links.where(sources[links.indices]).transposed()
        return Rp3beta.walk(links, holders, degree, settings)

    shards = Shards(graph, lambda part: part.links, capacity)
    return Rp3beta(settings, graph.catalogue, shards.build(walk))


FITS: dict[str, Callable[[SpreadGraph, Any, int], Recommender[Any]]] = {
    Rp3beta.name: _rp3beta,
    Popular.name: _popular,
}
