"""Finding items and categories by words, whatever their case, accents and order."""

from collections.abc import Collection
from functools import cached_property

import polars as pl

from quadwalk.model.state import State

_MOST_WORDS = 20  # of a query; each takes a pass over the matches so far
# Apostrophes, and letters that Unicode does not split into a plain letter and an accent.
_PLAIN = {"'": "", "\u2019": "", "ß": "ss", "æ": "ae", "œ": "oe", "ø": "o", "ł": "l", "đ": "d"}


class SearchIndex:
    """Each table is built at its first search. `name` and `text` are as `_folded` gives them."""

    def __init__(self, state: State) -> None:
        self._state = state

    def items(self, query: str, k: int, without: Collection[str]) -> pl.DataFrame:
        """item, title, categories: those with every word in their title, id or categories."""
        kept = self._items.filter(~pl.col("item").is_in(without)) if without else self._items
        return _closest(kept, "item", query, k).select("item", "title", "categories")

    def categories(self, query: str, k: int) -> pl.DataFrame:
        """category, and how many items it has"""
        return _closest(self._categories, "category", query, k).select("category", items="weight")

    @cached_property
    def _items(self) -> pl.DataFrame:
        parts = "title", "item", pl.col("categories").list.join(" ")
        return self._state.item_table.select(
            "item",
            "title",
            "categories",
            # Without a year or a remark in brackets, which people seldom type.
            name=_folded(pl.col("title").fill_null("").str.replace_all(r"\(.*?\)", "")),
            text=_folded(pl.concat_str(parts, separator=" ", ignore_nulls=True)),
            weight=pl.Series(self._state.recommender.catalogue.degree),
        )

    @cached_property
    def _categories(self) -> pl.DataFrame:
        name, sizes = _folded(pl.col("category")), pl.Series(self._state.members.lengths)
        table = self._state.category_sources.select("category", name=name, text=name, weight=sizes)
        return table.filter(pl.col("weight") > 0)


def _folded(text: pl.Expr) -> pl.Expr:
    """Lower-case words without accents or punctuation, with one space before and after each."""
    plain = text.str.normalize("NFKD").str.to_lowercase()
    plain = plain.str.replace_all(r"\p{M}", "").str.replace_many(_PLAIN)
    return (" " + plain + " ").str.replace_all(r"[^\p{L}\p{N}]+", " ")


def _closest(table: pl.DataFrame, key: str, query: str, k: int) -> pl.DataFrame:
    """An exact key first, then a whole name, then whole words, and then the heaviest."""
    typed = pl.select(_folded(pl.lit(query))).item().split()
    words = list(dict.fromkeys(typed))[:_MOST_WORDS]
    name, text, is_exact = pl.col("name"), pl.col("text"), pl.col(key) == query
    for word in words:
        table = table.filter(text.str.contains(word, literal=True))
    if query.strip() and not words:
        table = table.filter(pl.col(key).str.contains(query, literal=True))

    def hits(column: pl.Expr, pattern: str) -> pl.Expr:
        found = (column.str.contains(pattern.format(word), literal=True) for word in words)
        return pl.sum_horizontal(is_exact, *found)

    is_whole = name.str.split(" ").list.set_difference(["", *words]).list.len() == 0
    order = [is_exact, is_whole & (name != " "), hits(name, " {} "), hits(text, " {} ")]
    order += [hits(name, " {}"), hits(text, " {}"), pl.col("weight")]
    return table.sort(order, descending=True, maintain_order=True).head(k)
