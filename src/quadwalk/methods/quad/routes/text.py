"""Through text: from an item to those whose title and description share its words."""

from typing import ClassVar

import numpy as np

from quadwalk.kernels.pools import Pool
from quadwalk.kernels.profiles import profile_dots
from quadwalk.kernels.sparse import Sparse
from quadwalk.methods.base import Shape, Tables
from quadwalk.methods.content.neighbours import (
    BY_TERMS,
    nearest_by_terms,
    with_neighbours,
)
from quadwalk.methods.content.terms import (
    count_terms,
    has_text,
    inverse_frequency,
    text_hashes,
    tf_idf,
)
from quadwalk.methods.quad.context import FitContext
from quadwalk.methods.quad.routes.content import ContentRoute
from quadwalk.methods.walk import ITEM_TABLE


class ThroughText(ContentRoute):
    name = "text"
    shapes: ClassVar = {
        "neighbours": ITEM_TABLE,
        # The others serve only to place new and changed items.
        "hashes": Shape(np.uint64, ("items",)),
        "terms": Shape(np.uint64, ("terms",)),
        "idf": Shape(np.float32, ("terms",)),
        "vectors": Shape(Sparse, ("items", "terms")),
    }

    @classmethod
    def suits(cls, context: FitContext, holdout: str) -> bool:
        return has_text(context.catalogue.attributes)

    @classmethod
    def build(cls, context: FitContext, needed: Tables) -> Tables:
        attributes = context.catalogue.attributes
        terms, counts = count_terms(attributes, np.empty(0, np.uint64))
        idf = inverse_frequency(counts.column_counts(), counts.height)
        vectors = tf_idf(counts, idf)
        return {
            "neighbours": nearest_by_terms(vectors, np.arange(counts.height, dtype=np.uint32)),
            "hashes": text_hashes(attributes),
            "terms": terms,
            "idf": idf,
            "vectors": vectors,
        }

    def measure_profile(self, start: Sparse, pool: Pool, out: np.ndarray, signal: int) -> None:
        profile_dots(start, self.tables["vectors"], self.tables["vectors"], pool, out, signal)

    def with_items(self, changed: np.ndarray) -> Tables:
        """Known terms keep their weights until the next fit."""
        tables, attributes = self.tables, self.catalogue.attributes
        hashes = tables["hashes"].copy()
        hashes[changed] = text_hashes(attributes[changed])
        items = np.flatnonzero(hashes != tables["hashes"]).astype(np.uint32)
        if not len(items):
            return {}
        terms, counts = count_terms(attributes[items], tables["terms"])
        idf = inverse_frequency(counts.column_counts(), len(attributes))
        idf[: len(tables["idf"])] = tables["idf"]
        vectors = tables["vectors"].with_rows(items, tf_idf(counts, idf))
        table = with_neighbours(
            tables["neighbours"], items, nearest_by_terms(vectors, items), BY_TERMS
        )
        return {
            "neighbours": table,
            "hashes": hashes,
            "terms": terms,
            "idf": idf,
            "vectors": vectors,
        }
