"""Items as dense vectors: an encoder's for their text, and any that the catalogue brings."""

from typing import NamedTuple

import numpy as np
import polars as pl

from quadwalk.kernels.dense import column_products
from quadwalk.kernels.lanes import LANES
from quadwalk.kernels.threads import spans
from quadwalk.methods.content.encoder import load_encoder
from quadwalk.methods.content.neighbours import unit_vectors
from quadwalk.methods.content.terms import plain_text, text_hashes
from quadwalk.progress import log

_MAX_DIMENSIONS = 256  # kept of the joined vectors: more cost memory and add little
# Added to each axis's variance before whitening, in units of their mean. Less whitens more,
# which favours what sets an item apart over its broad topic.
_SHRINKAGE = 3.0
_SAMPLE_ITEMS = 50_000  # enough to find the axes
_BLOCK_ITEMS = 20_000


class EncodedTexts(NamedTuple):
    hashes: np.ndarray  # (n_items,) uint64, of each item's text
    encoded: np.ndarray  # (n_items, n_dimensions) float16; zeros for an item with no text
    checksum: np.ndarray  # (1,) uint64, of the encoder

    @staticmethod
    def none() -> "EncodedTexts":
        nothing = np.zeros((0, 0), np.float16)
        return EncodedTexts(np.empty(0, np.uint64), nothing, np.zeros(1, np.uint64))


def encode_items(attributes: pl.DataFrame, name: str, earlier: EncodedTexts) -> EncodedTexts:
    """Encode each distinct text that is not among the `earlier` ones, which may be other items'."""
    title, description = (plain_text(attributes[column]) for column in ("title", "description"))
    table = pl.DataFrame(
        {"hash": text_hashes(attributes), "text": (title + "\n" + description).str.strip_chars()}
    )
    described = table.with_row_index("item").filter(pl.col("text") != "")
    distinct = described.unique("hash", maintain_order=True)
    missing = distinct.filter(~pl.col("hash").is_in(pl.Series(earlier.hashes).implode()))
    hashes, vectors, checksum = earlier
    if len(missing):
        encoder = load_encoder(name, checksum.item())
        if encoder.checksum != checksum.item():
            hashes, missing = hashes[:0], distinct
        log.info(f"Encoding {len(missing):,} texts with {name}.")
        new = encoder.encode(missing["text"].to_list())
        vectors = np.concatenate([vectors, new]) if len(hashes) else new
        hashes = np.append(hashes, missing["hash"].to_numpy())
        checksum = np.array([encoder.checksum], np.uint64)
    order = np.argsort(hashes)
    rows = order[np.searchsorted(hashes, described["hash"].to_numpy(), sorter=order)]
    encoded = np.zeros((len(table), vectors.shape[1]), np.float16)
    encoded[described["item"].to_numpy()] = vectors[rows]
    return EncodedTexts(table["hash"].to_numpy(writable=True), encoded, checksum)


def vector_columns(attributes: pl.DataFrame) -> list[str]:
    return [column.name for column in attributes if column.dtype == pl.Array and column.count()]


def own_vectors(column: pl.Series) -> np.ndarray:
    """(n_items, n_dimensions), with zeros for what is missing."""
    return np.nan_to_num(column.to_numpy(), posinf=0, neginf=0)


def find_projection(sources: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """The mean of the joined `sources`, and a matrix that takes them to their leading axes."""
    given = np.flatnonzero(np.any([source.any(axis=1) for source in sources], axis=0))
    sample = given[:: 1 + len(given) // _SAMPLE_ITEMS]
    parts = [unit_vectors(source[sample].astype(float)) for source in sources]
    mean = np.concatenate([part.sum(axis=0) / max(part.any(axis=1).sum(), 1) for part in parts])
    variances, axes = np.linalg.eigh(column_products(_joined(sources, sample, mean)))
    scales = (variances.clip(0) + _SHRINKAGE * variances.mean() + 1e-9) ** -0.5
    projection = (axes * scales)[:, ::-1][:, :_MAX_DIMENSIONS]
    projection = np.pad(projection, [(0, 0), (0, -projection.shape[1] % LANES)])
    return mean.astype(np.float32), projection.astype(np.float32)


def project(sources: list[np.ndarray], mean: np.ndarray, projection: np.ndarray) -> np.ndarray:
    """(n_items, n_axes) float32, of unit norm, or zeros for an item that no source describes."""
    blocks = (np.arange(*span) for span in spans(len(sources[0]), _BLOCK_ITEMS))
    return np.concatenate([unit_vectors(_joined(sources, b, mean) @ projection) for b in blocks])


def _joined(sources: list[np.ndarray], items: np.ndarray, mean: np.ndarray) -> np.ndarray:
    """The items' unit vectors side by side, less `mean`. A missing vector stays zero."""
    parts = [unit_vectors(source[items].astype(float)) for source in sources]
    given = np.hstack([part.any(axis=1, keepdims=True).repeat(part.shape[1], 1) for part in parts])
    return ((np.hstack(parts) - mean) * given).astype(np.float32)
