"""The migration of model files from format 1. No other module knows that format.

A `quad` model that holds its events is fitted again, and so gains what today's `quad` has. One
from Spark holds none: its tables are renamed, and what format 1 left to the code is written
into its layout. The other methods keep their tables, and gain those of trends.
"""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from quadwalk.data.descriptions import DEFAULT_COLUMN
from quadwalk.data.record import UpdateRecord
from quadwalk.graph import Graph
from quadwalk.io.times import is_date
from quadwalk.methods.trends import fit_trends
from quadwalk.model.fitting import fitted_state
from quadwalk.model.state import State
from quadwalk.model.tables import decode_table, encode_table
from quadwalk.progress import log

Json = dict[str, Any]
Arrays = dict[str, np.ndarray]

_COLUMNS = {
    "users": {"user": "text"},
    "items": {"item": "text", "title": "text", "categories": "texts"},
    "categories": {"category": "text", "column": "text", "value": "text"},
}
_QUAD_TABLES = {
    "users": "users/neighbours",
    "next": "time/next",
    "around": "time/around",
    "holders": "similar users/item_users",
    "holdings": "similar users/user_items",
    "sessions": "similar sessions/sessions",
    "visits": "similar sessions/occurrences",
    "ridge": "ridge/weights",
    "ridge_rows": "ridge/rows",
    "factors": "factors/factors",
    "factor_rows": "factors/rows",
    "rarity": "categories/idf",
    "company": "categories/of neighbours",
    "leaders": "popularity/top",
    "rating_imprint": "ratings/implicit",
    **{name: f"blend/{name}" for name in ("scales", "weights", "biases", "outputs")},
    **{f"rating_{n}": f"ratings/{n}" for n in ("item_mean", "item_variance", "priors", "scale")},
}
# Each column of `demand` and `standing` is now a table. Without times, the last are absent.
_TRENDS = ["short trend", "long trend"]
_DEMAND = ["market share", "size", *_TRENDS]
_POPULARITY = ["users", "history length", "outflow", "inflow", "factor norm", "rating"]
_POPULARITY += [*_TRENDS, "lateness", "repeat rate"]

# The constants that format 1 was scored with.
_STARTS = {"max_history": 600, "latest": 0.3, "recent": 0.8, "lately": 0.96, "min_weight": 0.04}
_STARTS |= {"bias_shrinkage": 3, "max_strength": 8, "rarity_power": 0.4, "max_deviation": 4}
_POOL = {"size": 192, "basket_size": 288}
_DECAYS = [0.3, 0.7, 0.9, 0.97, 0.99, 1]
_ROUTES: dict[str, dict[str, Any]] = {
    "habits": {"decays": _DECAYS, "nominating_decay": 0.97, "repeat_share": 30, "view_share": 4},
    "time": {"budget": 5000, "shares": [5, 4], "basket_shares": [1, 2], "hop_sources": 30},
    "similar sessions": {"neighbours": 64, "radius": 20, "decay": 0.8, "share": 4}
    | {"match_decay": 0.92, "match_floor": 0.13, "earlier_weight": 0.3}
    | {"rarity_power": 0.3, "rarity_prior": 5},
    "users": {"budget": 5000, "share": 5},
    "similar users": {"neighbours": 80, "share": 5},
    "categories": {"budget": 5000, "profile_size": 20, "members": 100, "popularity_power": 0.2}
    | {"share": 1.5, "untouched_share": 0.5},
    "factors": {"damping": 0.35, "bands": [16, 4]},
    "ridge": {},
    "popularity": {"basket_share": 5, "timed_share": 2, "share": 0.5},
}


def converted(header: Json, arrays: Arrays) -> tuple[Json, Arrays]:
    """The header and arrays in today's format, to be checked as any others are."""
    names = decode_table("categories", {"category": "text"}, arrays)
    columns = header["reading"].get("item_columns", header["reading"].get("columns", {}))
    sources = columns.get("categories") or []
    column = pl.lit(sources[0] if len(sources) == 1 else DEFAULT_COLUMN)
    arrays = arrays | encode_table(
        "categories", names.with_columns(column=column, value="category")
    )
    arrays |= {f"events.{name}": np.empty(0, np.uint32) for name in ("basket", "id")}
    record = UpdateRecord(has_posts="event_log" in header["tags"])  # the service left that tag
    arrays["text.record"] = np.frombuffer(record.model_dump_json().encode(), np.uint8)
    arrays["item_bias"] = arrays.pop("lift")
    header = header | {"columns": _COLUMNS, "labels": {}, "guests": 0, "layout": {}}
    if header["now"] is not None:
        unit = "date" if is_date(header["now"]) else "counter"
        header["reading"] = header["reading"] | {"time_unit": unit}
    return _converted_quad(header, arrays) if header["method"] == "quad" else (header, arrays)


def finished(state: State, path: Path) -> State:
    """The model to use for one that was converted and checked."""
    method = state.recommender
    if not state.has_events:
        return state
    if method.name != "quad":
        trends = fit_trends(Graph.of(state.to_data(), method.catalogue.repeats, state.events))
        return replace(state, recommender=replace(method, tables=method.tables | trends))
    log.warning(
        f"{path} is in format 1, so each load fits it again from its events. To do that only "
        f"once, run `quadwalk update {path} --refit`, or `load(path).save(path)` in Python."
    )
    settings = method.settings.model_dump(exclude={"aim"})  # which takes today's default
    fresh = fitted_state(state.to_data(), method.name, method.catalogue.repeats, settings)
    return replace(fresh, record=state.record, tags=state.tags)


def _converted_quad(header: Json, arrays: Arrays) -> tuple[Json, Arrays]:
    def renamed(name: str) -> str:
        table, dot, part = name.partition(".")
        return _QUAD_TABLES.get(table, table) + dot + part

    arrays = {renamed(name): array for name, array in arrays.items()}
    for table, route, names in (
        ("demand", "categories", _DEMAND),
        ("standing", "popularity", _POPULARITY),
    ):
        if table in arrays:
            columns = zip(names, arrays.pop(table).T, strict=False)
            arrays |= {f"{route}/{name}": np.ascontiguousarray(values) for name, values in columns}

    facts = header["facts"]
    traits = {name: bool(facts["histories"][name]) for name in ("timed", "graded", "baskets")}
    signals = _signals(traits, arrays)
    layout = {
        "traits": traits,
        "starts": _STARTS,
        "pool": _POOL,
        "routes": {route: _ROUTES[route] for route in facts["routes"]},
        "signals": [
            f"{group}/{n}" for group in ("history", *facts["routes"]) for n in signals[group]
        ],
    }
    widths = {renamed(name): width for name, width in header["widths"].items()}
    settings = header["settings"] | {"aim": "any"}  # what its blend learned
    return header | {"settings": settings, "widths": widths, "layout": layout}, arrays


def _signals(traits: dict[str, bool], arrays: Arrays) -> dict[str, list[str]]:
    """Each route's inputs to the blend, in the order of its weights."""
    starts = ["even", *["liked"] * traits["graded"]]
    starts += ["latest", "recent", "lately"] if traits["timed"] else ["rare"]
    extremes = ["largest", "squares"]
    by_table, by_category = [*starts, *extremes], [*starts, "covered", "strongest"]
    return {
        "history": ["length", "mainstream", "rating bias", "basket size"],
        "habits": [*(f"{decay:g}" for decay in _DECAYS), "units", "views"],
        "time": [f"{table} {signal}" for table in ("next", "around") for signal in by_table]
        + [f"hop {signal}" for signal in ("recent", *extremes)],
        "similar sessions": ["after", "just after", "before", "just before", "near"],
        "users": by_table,
        "similar users": ["close", "closest", "focused", *extremes],
        "categories": by_category
        + [f"neighbours {signal}" for signal in by_category]
        + [name for name in _DEMAND if f"categories/{name}" in arrays],
        "factors": [
            f"{b} {kind}" for kind in ("dot", "cosine") for b in ("broad", "middle", "fine")
        ],
        "ridge": by_table,
        "popularity": [name for name in _POPULARITY if f"popularity/{name}" in arrays],
    }
