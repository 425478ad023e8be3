"""A score's parts as a table, and the largest of them in a few words."""

import math

import numpy as np
import polars as pl

from quadwalk.data.interactions import Histories
from quadwalk.methods.base import Criteria, Parts
from quadwalk.model.lists import Lists, fallback_scores, is_personal
from quadwalk.model.state import State

Row = tuple[str, str, str | None, float, str]

_SCHEMA = {
    "kind": pl.String,
    "name": pl.String,
    "title": pl.String,
    "contribution": pl.Float64,
    "detail": pl.String,
}
_PARTS_AT_ONCE = 1 << 22


def explanation(
    state: State, history: Histories, item: int, k: int, criteria: Criteria | None = None
) -> pl.DataFrame:
    """Rows whose contributions sum to the item's score, largest first."""
    method, asked = state.recommender, np.array([item], np.uint32)
    personal = is_personal(method, history)
    rows = (
        _parts(state, history, asked, k, criteria or _plain(state, history)) if personal[0] else []
    )
    if not any(contribution for _, _, _, contribution, _ in rows):
        score = fallback_scores(method.catalogue, asked, personal).item()
        detail = f"fallback: {method.catalogue.degree[item]:,} users have it"
        rows.append(("popularity", "popularity", None, score, detail))
    rows.sort(key=lambda row: -row[3])
    table = pl.DataFrame(rows, _SCHEMA, orient="row")
    return table.drop("title") if state.titles is None else table


def _plain(state: State, history: Histories) -> Criteria:
    return Criteria(state.everything, state.recommender.catalogue.excluded(history))


def _parts(
    state: State, history: Histories, asked: np.ndarray, k: int, criteria: Criteria
) -> list[Row]:
    parts = state.recommender.explain(history, asked, criteria)
    on_items, on_categories = state.recommender.remarks(history, asked.item(), k)
    own = history.links.indices
    ids, *titles = (column.to_list() for column in state.label(own))
    rows: list[Row] = []
    for place, (item, part) in enumerate(zip(own.tolist(), parts.by_item[0].tolist(), strict=True)):
        if part or item in on_items:
            detail = "; ".join(filter(None, (_what_they_did(history, place), on_items.get(item))))
            rows.append(("item", ids[place], titles[0][place] if titles else None, part, detail))
    through = {category: part.item() for category, part in parts.by_category.items() if part[0]}
    for category in sorted(through.keys() | on_categories.keys()):
        part, detail = through.get(category, 0.0), on_categories.get(category, "")
        rows.append(("category", state.categories.ids[category], None, part, detail))
    return rows + [
        (name, name, None, part.item(), "") for name, part in parts.other.items() if part[0]
    ]


def _what_they_did(history: Histories, place: int) -> str:
    if not math.isnan(rating := history.rating.item(place)):
        return f"rated {rating:g}"
    return "had" if history.seen[place] else "looked at"


def short_reasons(
    state: State, histories: Histories, lists: Lists, criteria: Criteria | None = None
) -> pl.Series:
    """A few words for each entry of `lists`."""
    reasons = ["popular"] * len(lists.fallback)
    indptr, items = lists.entries.indptr, lists.entries.indices
    for row in range(histories.height):
        entries = indptr[row] + np.flatnonzero(~lists.fallback[indptr[row] : indptr[row + 1]])
        history = histories.row(row)
        own = criteria.for_rows(np.array([row])) if criteria else _plain(state, history)
        step = _PARTS_AT_ONCE // (len(history.seen) + 1) + 1
        for start in range(0, len(entries), step):
            some = entries[start : start + step]
            parts = state.recommender.explain(history, items[some], own)
            words = _largest(state, history, parts, items[some].tolist())
            for entry, reason in zip(some.tolist(), words, strict=True):
                reasons[entry] = reason
    return pl.Series("reason", reasons, pl.String)


def _largest(state: State, history: Histories, parts: Parts, items: list[int]) -> list[str]:
    """For each item, name the user's own item or category that did most for it."""
    own, categories = history.links.indices, list(parts.by_category)
    # The first column wins where nothing of the user's own spoke for the item.
    shares = np.column_stack([np.zeros(len(items)), parts.by_item, *parts.by_category.values()])
    if scale := state.recommender.catalogue.scale:
        # A disliked item persuades nobody, so it is named only where nothing else counted.
        shares[:, 1 + np.flatnonzero(history.rating < (scale.low + scale.high) / 2)] *= 1e-30

    def words(item: int, place: int) -> str:
        if place < 0:
            return "popular"
        if place >= len(own):
            return f"more in {state.categories.ids[categories[place - len(own)]]}"
        action, source = _what_they_did(history, place), own.item(place)
        if source == item:
            return f"one you {action} before"
        return f"like {state.captions[source]}, which you {action}"

    return list(map(words, items, (shares.argmax(axis=1) - 1).tolist()))
