"""From a DataFrame of events to an ordinary model that stores none of them."""

from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import replace
from numbers import Integral
from typing import Any

import polars as pl
from pyspark import StorageLevel
from pyspark.sql import DataFrame, functions

from quadwalk.data import Data
from quadwalk.data.descriptions import Descriptions
from quadwalk.data.interactions import sorted_events
from quadwalk.data.ratings import accepted_range
from quadwalk.errors import QuadwalkError
from quadwalk.graph import Graph
from quadwalk.io.reading import read_descriptions, read_users
from quadwalk.io.sources.frames import from_arrow
from quadwalk.io.table import counted, listing
from quadwalk.methods import DEFAULT_METHOD, Quad, find_method
from quadwalk.model import Model
from quadwalk.model.state import State
from quadwalk.progress import log
from quadwalk.spark.graph import SpreadGraph, blocks_of
from quadwalk.spark.methods import FITS
from quadwalk.spark.reading import read_events
from quadwalk.spark.tasks import plain_errors

_LEAST_EVENTS = 10_000


def fit(
    events: DataFrame,
    items: Any = None,
    method: str = DEFAULT_METHOD,
    *,
    users: Any = None,
    repeats: bool = False,
    reading: Mapping[str, Any] | None = None,
    sample_events: int = 10_000_000,
    shard_events: int = 100_000_000,
    **settings: Any,
) -> Model:
    """Fit a method on the executors.

    `items` and `users` are DataFrames, or whatever `quadwalk.read` takes. Both go to the driver.
    `reading` holds the options of `quadwalk.read`. The driver gets a sample of users with about
    `sample_events` events, and one task gets histories with about `shard_events` at most.
    """
    checked, options = find_method(method).settings_type.parse(settings), dict(reading or {})
    if method not in FITS:
        raise QuadwalkError(f"{method} runs on one machine only; Spark fits {', '.join(FITS)}")
    for name, size in (("sample_events", sample_events), ("shard_events", shard_events)):
        if not isinstance(size, Integral) or size < _LEAST_EVENTS:
            raise QuadwalkError(
                f"{name} must be a whole number from {_LEAST_EVENTS:,}, not {size!r}"
            )

    with plain_errors(), ExitStack() as cleanup:
        rows, facts = read_events(events, options, guests=True)
        columns = facts["columns"]
        named = options | {role: columns[role] for role in ("user", "item") if role in columns}
        described = None if items is None else read_descriptions(_local(items), **named)
        people = None if users is None else read_users(_local(users), **named)
        cleanup.callback(rows.persist().unpersist)
        counts = from_arrow(rows.groupBy("item").count().toArrow())
        total = int(counts["count"].sum())
        _report(total, events.count() - total, columns)
        items_only = replace(_without_users(counts["item"], described), reading=facts)
        rated = _without_strays(rows, facts["options"].get("rating_scale"))
        blocks = blocks_of(rated, total, items_only.items["item"]).persist(
            StorageLevel.MEMORY_AND_DISK
        )
        cleanup.callback(blocks.unpersist)

        empty = Graph.of(items_only, bool(repeats))
        graph = SpreadGraph.over(
            blocks, sample_events / total * (method == Quad.name), empty, people
        )
        if not graph.catalogue.users:
            raise QuadwalkError("there are no events to fit on")
        if method == Quad.name and not len(graph.events.item):
            raise QuadwalkError("histories this long leave the sample empty; raise sample_events")
        rows.unpersist()
        fitted = FITS[method](graph, checked, shard_events)

    if people is not None:  # the names of attributes, which a request may give
        items_only = replace(items_only, user_attributes=people.drop("user").clear())
    return Model(State.of(fitted, items_only, *sorted_events(items_only)))


def _local(table: Any) -> Any:
    return table.toArrow() if isinstance(table, DataFrame) else table


def _without_strays(rows: DataFrame, stated: tuple[float, float] | None) -> DataFrame:
    if "rating" not in rows.columns:
        return rows
    low, high = accepted_range(from_arrow(rows.groupBy("rating").count().toArrow()), stated)
    rating = functions.col("rating")
    return rows.withColumn("rating", functions.when(rating.between(low, high), rating))


def _report(events: int, skipped: int, columns: dict[str, str]) -> None:
    if not events:
        raise QuadwalkError(f"the events DataFrame: no events among its {counted(skipped, 'row')}")
    log.info(f"Read the events DataFrame: {counted(events, 'event')}")
    log.info("  " + "; ".join(f"{role} from {name!r}" for role, name in columns.items()))
    if skipped:
        log.info(f"  skipped {counted(skipped, 'row')} with no user, no item or nothing bought")


def _without_users(touched: pl.Series, described: Descriptions | None) -> Data:
    """The items of the events and of the items table, numbered as on one machine."""
    if described is not None and not touched.is_in(described.table["item"].implode()).any():
        theirs, ours = (
            listing(ids.sort().head(3).to_list()) for ids in (described.table["item"], touched)
        )
        raise QuadwalkError(
            f"no id in the items table ({theirs}) is an item of the events ({ours})"
        )
    data = Data.from_tables(touched.to_frame("item").with_columns(user=pl.lit("")), described)
    return replace(data, users=data.users.clear(), codes=data.codes.clear())
