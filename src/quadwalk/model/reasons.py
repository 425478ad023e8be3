"""A score's parts as a table, and the largest of them in a few words."""

import numpy as np
import polars as pl

from quadwalk.graph import Histories
from quadwalk.methods.base import Parts
from quadwalk.model.lists import Lists, fallback_scores, is_personal
from quadwalk.model.state import State

_SCHEMA = {
    "kind": pl.String,
    "name": pl.String,
    "title": pl.String,
    "contribution": pl.Float64,
    "detail": pl.String,
}


def explanation(state: State, history: Histories, item: int, k: int) -> pl.DataFrame:
    """Rows whose contributions sum to the item's score, largest first."""
    method, asked = state.recommender, np.array([item], np.uint32)
    parts = method.explain(history, asked)
    on_items, on_categories = method.remarks(history, item, k)
    rows: list[tuple[str, str, str | None, float, str]] = []

    own = history.links.indices
    ids, *titles = (column.to_list() for column in state.label(own))
    for place, (number, part) in enumerate(
        zip(own.tolist(), parts.by_item[0].tolist(), strict=True)
    ):
        if part or number in on_items:
            detail = filter(None, (_what_they_did(history, place), on_items.get(number)))
            rows.append(
                ("item", ids[place], titles[0][place] if titles else None, part, "; ".join(detail))
            )
    by_category = {number: float(part[0]) for number, part in parts.by_category.items() if part[0]}
    for number in sorted(by_category.keys() | on_categories.keys()):
        part, detail = by_category.get(number, 0.0), on_categories.get(number, "")
        rows.append(("category", state.categories.ids[number], None, part, detail))
    rows += [
        (name, name, None, float(part[0]), "") for name, part in parts.other.items() if part[0]
    ]

    if not any(row[3] for row in rows):
        score = fallback_scores(method.catalogue, asked, is_personal(method, history))
        detail = f"fallback: {method.catalogue.degree[item]:,} users have it"
        rows.append(("popularity", "popularity", None, float(score[0]), detail))
    table = pl.DataFrame(rows, _SCHEMA, orient="row")
    table = table.sort("contribution", descending=True, maintain_order=True)
    return table.drop("title") if state.titles is None else table


def _what_they_did(history: Histories, place: int) -> str:
    if not np.isnan(rating := history.rating[place]):
        return f"rated {rating:g}"
    return "had" if history.seen[place] else "looked at"


def short_reasons(state: State, histories: Histories, lists: Lists) -> pl.Series:
    """A few words for each entry of `lists`."""
    reasons = ["popular"] * len(lists.fallback)
    indptr, items = lists.entries.indptr, lists.entries.indices
    for row in range(histories.height):
        entries = indptr[row] + np.flatnonzero(~lists.fallback[indptr[row] : indptr[row + 1]])
        if len(entries):
            history = histories.events.between(row, row + 1).histories(len(state.items))
            parts = state.recommender.explain(history, items[entries])
            for place, entry in enumerate(entries):
                reasons[entry] = _largest(state, history, parts, place, items[entry])
    return pl.Series("reason", reasons, pl.String)


def _largest(state: State, history: Histories, parts: Parts, row: int, item: int) -> str:
    """Name the item or category of the user's own that did most."""
    place = int(parts.by_item[row].argmax())
    through = {number: part[row] for number, part in parts.by_category.items()}
    category = max(through, key=through.__getitem__, default=None)
    if category is not None and through[category] > max(parts.by_item[row, place], 0):
        return f"more in {state.categories.ids[category]}"
    if parts.by_item[row, place] <= 0:
        return "popular"
    source = int(history.links.indices[place])
    action = _what_they_did(history, place)
    if source == item:
        return f"you {action} it before"
    name = (state.titles is not None and state.titles[source]) or state.items.ids[source]
    verb, _, stars = action.partition(" ") if action.startswith("rated") else (action, "", "")
    return f"you {verb} {name}" + (f" {stars}" if stars else "")
