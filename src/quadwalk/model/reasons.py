"""A score's parts as a table, and the largest of them in a few words."""

import math

import numpy as np
import polars as pl

from quadwalk.data.interactions import Histories
from quadwalk.data.schema import EVENT_TYPES
from quadwalk.methods.base import Criteria, Parts
from quadwalk.model.ranking import Lists, fallback_scores, is_personal
from quadwalk.model.state import State

Row = tuple[str, str, str | None, float, str]

_SCHEMA = {
    "kind": pl.String,
    "name": pl.String,
    "title": pl.String,
    "contribution": pl.Float64,
    "detail": pl.String,
}
_PARTS_AT_ONCE = 1 << 22  # bounds the memory for a long list's reasons
# An item shares its credit with the rest of the history, so it is named if its part is at least
# this share of a category's or of popularity's. The lower, the more reasons name an item.
_ITEM_SHARE = 0.1
_COMMON_POWER, _FEW_USERS = 3, 100  # a higher power names best sellers less, even where apt
_RUNNER_UP = 0.5  # of a disliked item's part, from which on a liked one is a cause in its own right
_GENERAL = "popularity", "recency", "mean rating"


def explanation(
    state: State, history: Histories, item: int, k: int, criteria: Criteria
) -> pl.DataFrame:
    """Rows whose contributions sum to the item's score, largest first."""
    method, asked = state.recommender, np.array([item], np.uint32)
    personal = is_personal(method, history, criteria)
    rows = _parts(state, history, asked, k, criteria) if personal[0] else []
    if not any(contribution for _, _, _, contribution, _ in rows):
        score = fallback_scores(method, asked, personal).item()
        detail = f"fallback: {method.catalogue.degree[item]:,} users have it"
        rows.append(("popularity", "popularity", None, score, detail))
    rows.sort(key=lambda row: -row[3])
    table = pl.DataFrame(rows, _SCHEMA, orient="row")
    return table.drop("title") if state.titles is None else table


def _parts(
    state: State, history: Histories, asked: np.ndarray, k: int, criteria: Criteria
) -> list[Row]:
    parts = state.recommender.explain(history, asked, criteria)
    on_items, on_categories = state.recommender.remarks(history, asked.item(), k)
    own = history.links.indices
    ids, *titles = (column.to_list() for column in state.label(own))
    rows: list[Row] = []
    for position, (item, part) in enumerate(
        zip(own.tolist(), parts.by_item[0].tolist(), strict=True)
    ):
        if part or item in on_items:
            detail = "; ".join(
                filter(None, (_what_they_did(history, position), on_items.get(item)))
            )
            rows.append(
                ("item", ids[position], titles[0][position] if titles else None, part, detail)
            )
    through = {category: part.item() for category, part in parts.by_category.items() if part[0]}
    for category in sorted(through.keys() | on_categories.keys()):
        part, detail = through.get(category, 0.0), on_categories.get(category, "")
        rows.append(("category", state.categories.ids[category], None, part, detail))
    for name, part in parts.by_attribute.items():
        rows += [("attribute", name, None, part.item(), "")] * bool(part[0])
    return rows + [
        (name, name, None, part.item(), "") for name, part in parts.other.items() if part[0]
    ]


def _what_they_did(history: Histories, position: int) -> str:
    if not math.isnan(rating := history.rating.item(position)):
        return f"rated {rating:g}"
    if history.seen[position]:
        return "had"
    types = history.events.type[history.events.item == history.links.indices[position]]
    return "put in a cart" if EVENT_TYPES.index("cart") in types else "looked at"


def short_reasons(
    state: State, histories: Histories, lists: Lists, criteria: Criteria
) -> pl.Series:
    """A few words for each entry of `lists`."""
    reasons = ["popular"] * len(lists.fallback)
    indptr, items = lists.entries.indptr, lists.entries.indices
    for row in range(histories.height):
        entries = indptr[row] + np.flatnonzero(~lists.fallback[indptr[row] : indptr[row + 1]])
        history = histories.row(row)
        own = criteria.for_rows(np.array([row]))
        step = _PARTS_AT_ONCE // (len(history.seen) + 1) + 1
        for start in range(0, len(entries), step):
            some = entries[start : start + step]
            parts = state.recommender.explain(history, items[some], own)
            words = _largest(state, history, parts, items[some].tolist())
            for entry, reason in zip(some.tolist(), words, strict=True):
                reasons[entry] = reason
    return pl.Series("reason", reasons, pl.String)


def _largest(state: State, history: Histories, parts: Parts, items: list[int]) -> list[str]:
    """For each item: the user's own item that sets it apart, a category, or plain popularity."""
    own, nothing = history.links.indices, np.zeros(len(items))
    by_item = parts.by_item if parts.related is None else parts.by_item * parts.related
    catalogue = state.recommender.catalogue
    # The more users have an item, the less it sets anything apart. In tiny data all have many.
    common = catalogue.degree[own] / (catalogue.users + _FEW_USERS)
    by_item = by_item * np.where(np.equal.outer(items, own), 1, (1 - common) ** _COMMON_POWER)
    if scale := catalogue.scale:
        # A low rating persuades nobody, and a lesser cause must not stand in for it.
        low = history.rating < min((scale.low + scale.high) / 2, scale.like)
        bar = _RUNNER_UP * by_item[:, low].max(axis=1, initial=0, keepdims=True)
        by_item = by_item * (~low & (by_item >= bar))
    causes = {
        "popular": np.maximum(sum((parts.other.get(name, 0) for name in _GENERAL), nothing), 0),
        "popular with users like you": sum(parts.by_attribute.values(), nothing),
        **{f"more in {state.categories.ids[c]}": part for c, part in parts.by_category.items()},
    }
    sizes, words = np.column_stack([*causes.values(), by_item / _ITEM_SHARE]), list(causes)

    def reason(item: int, column: int) -> str:
        if column < len(words):
            return words[column]
        position = column - len(words)
        action, source = _what_they_did(history, position), own.item(position)
        if source == item:
            return f"one you {action} before"
        return f"like {state.captions[source]}, which you {action}"

    return list(map(reason, items, sizes.argmax(axis=1).tolist()))
