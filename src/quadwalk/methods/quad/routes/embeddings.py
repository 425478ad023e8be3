"""Through embeddings: from an item to those that an encoder or its own vectors place near it."""

from typing import ClassVar

import numpy as np
import polars as pl
from pydantic import Field

from quadwalk.errors import QuadwalkError
from quadwalk.kernels.dense import times_dense
from quadwalk.kernels.lanes import LANES
from quadwalk.kernels.pools import Pool
from quadwalk.kernels.sparse import Sparse
from quadwalk.methods.base import Shape, Tables
from quadwalk.methods.content.embeddings import (
    EncodedTexts,
    encode_items,
    find_projection,
    own_vectors,
    project,
    vector_columns,
)
from quadwalk.methods.content.encoder import NO_ENCODER
from quadwalk.methods.content.neighbours import BY_VECTORS, nearest_by_vectors, with_neighbours
from quadwalk.methods.content.terms import has_text
from quadwalk.methods.quad.context import FitContext
from quadwalk.methods.quad.routes.content import ContentConstants, ContentRoute
from quadwalk.methods.walk import ITEM_TABLE


class EmbeddingsConstants(ContentConstants):
    power: float = Field(default=3, gt=0)  # higher, as unrelated items have a fair cosine here
    encoder: str = NO_ENCODER
    columns: list[str] = Field(default_factory=list)  # of the catalogue's own vectors


class ThroughEmbeddings(ContentRoute):
    name = "embeddings"
    shapes: ClassVar = {
        "neighbours": ITEM_TABLE,
        # The others serve only to place new and changed items, and to spare a refit encoding.
        "vectors": Shape(np.float32, ("items", "axes")),
        "mean": Shape(np.float32, ("joined",)),
        "projection": Shape(np.float32, ("joined", "axes")),
        "hashes": Shape(np.uint64, ("items",), optional=True),
        "encoded": Shape(np.float16, ("items", "dimensions"), optional=True),
        "checksum": Shape(np.uint64, (1,), optional=True),
    }
    reuses = EncodedTexts._fields
    constants_type = EmbeddingsConstants

    @classmethod
    def suits(cls, context: FitContext, holdout: str) -> bool:
        attributes = context.catalogue.attributes
        if context.encoder != NO_ENCODER and not has_text(attributes):
            raise QuadwalkError(
                "the encoder has nothing to read: no item has a title or description"
            )
        return context.encoder != NO_ENCODER or bool(vector_columns(attributes))

    @classmethod
    def constants_for(cls, context: FitContext) -> EmbeddingsConstants:
        columns = vector_columns(context.catalogue.attributes)
        return EmbeddingsConstants(encoder=context.encoder, columns=columns)

    @classmethod
    def build(cls, context: FitContext, needed: Tables) -> Tables:
        constants, attributes = cls.constants_for(context), context.catalogue.attributes
        earlier = {name.removeprefix("earlier/"): table for name, table in needed.items()}
        texts, sources = _sources(attributes, constants, earlier)
        mean, projection = find_projection(sources)
        vectors = project(sources, mean, projection)
        table = nearest_by_vectors(vectors, np.arange(len(vectors), dtype=np.uint32))
        return texts | {
            "neighbours": table,
            "vectors": vectors,
            "mean": mean,
            "projection": projection,
        }

    def measure_profile(self, start: Sparse, pool: Pool, out: np.ndarray, signal: int) -> None:
        vectors = self.tables["vectors"]
        profiles = times_dense(start, vectors)
        for user, size in enumerate(pool.sizes.tolist()):
            out[user, signal, :size] = np.vecdot(vectors[pool.items[user, :size]], profiles[user])

    def with_items(self, changed: np.ndarray) -> Tables:
        """The projection stays as it is until the next fit."""
        tables = self.tables
        texts, sources = _sources(self.catalogue.attributes[changed], self.constants, tables)
        if texts and texts.pop("checksum") != tables["checksum"]:
            raise QuadwalkError(
                f"the encoder {self.constants.encoder!r} has changed since the fit; refit first"
            )
        rows = texts | {"vectors": project(sources, tables["mean"], tables["projection"])}
        moved = ~np.isclose(rows["vectors"], tables["vectors"][changed], atol=1e-4).all(axis=1)
        if not moved.any():
            return {}
        new = {name: tables[name].copy() for name in rows}
        for name, values in rows.items():
            new[name][changed] = values
        found = nearest_by_vectors(new["vectors"], changed[moved])
        return new | {
            "neighbours": with_neighbours(tables["neighbours"], changed[moved], found, BY_VECTORS)
        }

    def check(self) -> None:
        if self.tables["vectors"].shape[1] % LANES:
            raise ValueError("embeddings/vectors is out of shape")


def _sources(
    attributes: pl.DataFrame, constants: EmbeddingsConstants, earlier: Tables
) -> tuple[Tables, list[np.ndarray]]:
    """The encoder's tables, if there is one, and every kind of vector for these items."""
    own = [own_vectors(attributes[name]) for name in constants.columns]
    if constants.encoder == NO_ENCODER:
        return {}, own
    known = EncodedTexts.none()
    if all(name in earlier for name in known._fields):
        known = EncodedTexts(*(earlier[name] for name in known._fields))
    texts = encode_items(attributes, constants.encoder, known)
    return texts._asdict(), [texts.encoded, *own]
