"""Titles and descriptions as TF-IDF vectors, with no dictionary or stop words of any language."""

import html

import numpy as np
import polars as pl

from quadwalk.graph import hashes_of
from quadwalk.kernels.product import product
from quadwalk.kernels.sparse import Sparse, offsets
from quadwalk.kernels.threads import in_parallel, spans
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
_MIXER = np.uint64(0x9E3779B97F4A7C15)  # odd, so that it joins two hashes into a third
_BLOCK_ITEMS = 10_000  # tokenised at a time, which bounds memory


def has_text(attributes: pl.DataFrame) -> bool:
    return any(name in attributes and attributes[name].count() for name in _COLUMN_WEIGHTS)


def text_hashes(attributes: pl.DataFrame) -> np.ndarray:
    """(n_items,) uint64, which change with an item's text."""
    columns = (pl.col(name).fill_null("") for name in _COLUMN_WEIGHTS)
    return hashes_of(attributes.select(pl.concat_str(columns, separator="\0")).to_series())


def plain_text(texts: pl.Series) -> pl.Series:
    """Without the HTML that shops' exports carry."""
    texts = texts.fill_null("").str.replace_all(_TAG, " ").str.head(_MAX_CHARACTERS)
    entities = texts.str.extract_all(_ENTITY).explode().drop_nulls().unique()
    meanings = {each: html.unescape(each) for each in entities}
    return texts.str.replace_many(meanings) if meanings else texts


def count_terms(attributes: pl.DataFrame, known: np.ndarray) -> tuple[np.ndarray, Sparse]:
    """The hashes of the `known` terms and then of new ones, and (n_items, n_terms) frequencies."""
    jobs = spans(len(attributes), _BLOCK_ITEMS)
    blocks = list(in_parallel(lambda span: _frequencies(attributes[slice(*span)]), jobs))
    found = np.concatenate([known, *(hashes for hashes, _ in blocks)])
    terms, numbers = _numbered(found)
    starts = len(known) + offsets(np.array([len(hashes) for hashes, _ in blocks]))
    return terms, Sparse.stack(
        table._replace(indices=numbers[start:][table.indices], width=len(terms))
        for start, (_, table) in zip(starts, blocks, strict=False)
    )


def inverse_frequency(items_with_term: np.ndarray, n_items: int) -> np.ndarray:
    return np.log((n_items + 1) / (items_with_term + 0.5)).astype(np.float32)


def tf_idf(frequencies: Sparse, idf: np.ndarray) -> Sparse:
    """Each item's weightiest terms, in rows of unit norm."""
    kept = product(Sparse.identity(frequencies.height), frequencies, _MAX_TERMS, weights=idf)
    return kept.scaled(inverse_power(kept.weighted(kept.values**2).row_sums(), 0.5))


def _frequencies(attributes: pl.DataFrame) -> tuple[np.ndarray, Sparse]:
    """As `count_terms`, with numbers of its own for the terms."""
    found = [
        (rows, hashes, np.full(len(rows), (weight * column_weight) ** 2, np.float32))
        for name, column_weight in _COLUMN_WEIGHTS.items()
        for rows, hashes, weight in _terms(attributes[name])
    ]
    rows, hashes, squares = map(np.concatenate, zip(*found, strict=True))
    (terms, numbers), order = _numbered(hashes), np.argsort(rows, kind="stable")
    indptr = offsets(np.bincount(rows, minlength=len(attributes)))
    repeated = Sparse(indptr, numbers[order], squares[order], len(terms))
    summed = product(Sparse.identity(len(attributes)), repeated, _MAX_CHARACTERS)
    # The root lets a repeated term count for more, but not in proportion.
    return terms, summed.weighted(np.sqrt(summed.values))


def _terms(texts: pl.Series) -> list[tuple[np.ndarray, np.ndarray, float]]:
    """The rows, hashes and weight of: each token, its stem, and each pair of adjacent stems."""
    folded = plain_text(texts).str.normalize("NFKD").str.replace_all(_ACCENTS, "")
    tokens = folded.str.normalize("NFC").str.to_lowercase().str.extract_all(_TOKEN)
    table = tokens.to_frame("token").with_row_index("row").explode("token").drop_nulls()
    rows, distinct = table["row"].to_numpy(), table["token"].unique()
    numbers = table["token"].cast(pl.Enum(distinct)).to_physical().to_numpy()
    words, stems = hashes_of(distinct)[numbers], hashes_of(distinct.str.head(_STEM), 1)[numbers]
    adjacent = rows[:-1] == rows[1:]
    pairs = stems[:-1] * _MIXER + stems[1:]
    return [(rows, words, 1), (rows, stems, 1), (rows[1:][adjacent], pairs[adjacent], _PAIR_WEIGHT)]


def _numbered(hashes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct hashes in order of appearance, and the uint32 position of each among them."""
    table = pl.DataFrame({"hash": hashes}).with_row_index()
    first = table.select(pl.col("index").min().over("hash")).to_numpy()[:, 0]
    is_first = first == np.arange(len(hashes))
    return hashes[is_first], (is_first.cumsum() - 1).astype(np.uint32)[first]
