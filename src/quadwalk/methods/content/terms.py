"""Titles and descriptions as TF-IDF vectors, with no dictionary or stop words of any language."""

import html

import numpy as np
import polars as pl

from quadwalk.graph import hashes_of
from quadwalk.kernels.product import product
from quadwalk.kernels.sparse import Sparse, offsets
from quadwalk.kernels.threads import spans
from quadwalk.methods.walk import inverse_power

# These scripts put no spaces between words, so each character is a token.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}ー\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_TOKEN = rf"[{_UNSPACED}]\p{{M}}*|[\p{{L}}\p{{N}}\p{{M}}--[{_UNSPACED}]]+"
_ACCENTS = r"[\x{300}-\x{36f}]"
_TAG, _ENTITY = r"</?[a-zA-Z][^<>]*>", r"&#?\w+;"

_MAX_CHARACTERS = 2000  # read of each column: the start of a long text says what it is about
_MAX_TERMS = 48  # kept for an item: more add little, and slow every list
_STEM = 5  # leading characters that stand for all forms of a word
_PAIR_WEIGHT = 0.5  # of two adjacent tokens: more favours shared phrases over shared topics
_COLUMN_WEIGHTS = {"title": 1.0, "description": 0.5}
_BLOCK_ITEMS = 20_000  # tokenised at a time, which bounds memory


def has_text(attributes: pl.DataFrame) -> bool:
    return any(name in attributes and attributes[name].count() for name in _COLUMN_WEIGHTS)


def plain_text(texts: pl.Series) -> pl.Series:
    """Without the HTML that shops' exports carry."""
    texts = texts.fill_null("").str.replace_all(_TAG, " ").str.head(_MAX_CHARACTERS)
    entities = texts.str.extract_all(_ENTITY).explode().drop_nulls().unique()
    meanings = {each: html.unescape(each) for each in entities}
    return texts.str.replace_many(meanings) if meanings else texts


def count_terms(attributes: pl.DataFrame, known: np.ndarray) -> tuple[np.ndarray, Sparse]:
    """The hashes of the `known` terms and then of new ones, and (n_items, n_terms) frequencies."""
    blocks = [_frequencies(attributes[a:b]) for a, b in spans(len(attributes), _BLOCK_ITEMS)]
    found = pl.concat(block["term"] for block, _ in blocks)
    terms = pl.concat([pl.Series("term", known), found.unique().sort()]).unique(maintain_order=True)
    columns = found.replace_strict(terms, np.arange(len(terms)), return_dtype=pl.UInt32)
    return terms.to_numpy(writable=True), Sparse(
        offsets(np.concatenate([lengths for _, lengths in blocks])),
        columns.cast(pl.UInt32).to_numpy(writable=True),
        np.concatenate([block["weight"].to_numpy() for block, _ in blocks], dtype=np.float32),
        len(terms),
    )


def inverse_frequency(items_with_term: np.ndarray, n_items: int) -> np.ndarray:
    return np.log((n_items + 1) / (items_with_term + 0.5)).astype(np.float32)


def tf_idf(frequencies: Sparse, idf: np.ndarray) -> Sparse:
    """Each item's weightiest terms, in rows of unit norm."""
    kept = product(Sparse.identity(frequencies.height), frequencies, _MAX_TERMS, weights=idf)
    return kept.scaled(inverse_power(kept.weighted(kept.values**2).row_sums(), 0.5))


def _frequencies(attributes: pl.DataFrame) -> tuple[pl.DataFrame, np.ndarray]:
    """A table of term hashes and weights in order of item, and how many each item has."""
    found = pl.concat(
        _terms(attributes[name]).with_columns(pl.col("weight") * weight)
        for name, weight in _COLUMN_WEIGHTS.items()
    )
    # The root lets a repeated term count for more, but not in proportion.
    found = found.group_by("row", "term").agg((pl.col("weight") ** 2).sum().sqrt())
    distinct = found["term"].unique()
    hashed = pl.col("term").replace_strict(distinct, hashes_of(distinct)).cast(pl.UInt64)
    found = found.with_columns(hashed).sort("row", "term")
    return found.drop("row"), np.bincount(found["row"].to_numpy(), minlength=len(attributes))


def _terms(texts: pl.Series) -> pl.DataFrame:
    """row, term, weight: each token, its stem, and each pair of adjacent stems."""
    folded = plain_text(texts).str.normalize("NFKD").str.replace_all(_ACCENTS, "")
    tokens = folded.str.normalize("NFC").str.to_lowercase().str.extract_all(_TOKEN)
    table = tokens.to_frame("token").with_row_index("row").explode("token").drop_nulls()
    row, token = pl.col("row"), pl.col("token")
    stem = token.str.head(_STEM)
    pair = pl.when(row == row.shift(-1)).then(stem + " " + stem.shift(-1))
    kinds = (token, 1.0), (stem + "-", 1.0), (pair, _PAIR_WEIGHT)
    return pl.concat(
        table.select(row, term=term, weight=pl.lit(weight, pl.Float64)) for term, weight in kinds
    ).drop_nulls()
