"""From a DataFrame of events to an ordinary model that stores none of them."""

from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import replace
from numbers import Integral
from typing import Any

import polars as pl
from pyspark import StorageLevel
from pyspark.sql import DataFrame

from quadwalk.data import Data
from quadwalk.data.descriptions import Descriptions
from quadwalk.data.interactions import sorted_events
from quadwalk.errors import QuadwalkError
from quadwalk.graph import Graph
from quadwalk.io.reading import read_descriptions
from quadwalk.io.sources.frames import from_arrow
from quadwalk.io.table import counted, listing
from quadwalk.methods import DEFAULT_METHOD, Quad, find_method
from quadwalk.model import Model
from quadwalk.model.state import State
from quadwalk.progress import log
from quadwalk.spark.graph import SpreadGraph, blocks_of
from quadwalk.spark.methods import FITS
from quadwalk.spark.reading import read_events
from quadwalk.spark.tasks import plain_faults

_LEAST_EVENTS = 10_000


def fit(
    events: DataFrame,
    items: Any = None,
    method: str = DEFAULT_METHOD,
    *,
    repeats: bool = False,
    reading: Mapping[str, Any] | None = None,
    sample_events: int = 10_000_000,
    shard_events: int = 100_000_000,
    **settings: Any,
) -> Model:
    """Fit a method on the executors. `items` is a DataFrame, or whatever `quadwalk.read` takes.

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

    with plain_faults(), ExitStack() as cleanup:
        rows, facts = read_events(events, options)
        columns = facts["columns"]
        described = None if items is None else _read_items(items, columns["item"], options)
        cleanup.callback(rows.persist().unpersist)
        counts = from_arrow(rows.groupBy("item").count().toArrow())
        total = int(counts["count"].sum())
        _report(total, events.count() - total, columns)
        nobody = _without_users(counts["item"], described)
        blocks = blocks_of(rows, total, nobody.items["item"]).persist(StorageLevel.MEMORY_AND_DISK)
        cleanup.callback(blocks.unpersist)

        empty = Graph.of(nobody, bool(repeats))
        graph = SpreadGraph.over(blocks, sample_events / total * (method == Quad.name), empty)
        if not graph.catalogue.users:
            raise QuadwalkError("there are no events to fit on")
        if method == Quad.name and not len(graph.events.item):
            raise QuadwalkError("histories this long leave the sample empty; raise sample_events")
        rows.unpersist()
        fitted = FITS[method](graph, checked, shard_events)

    return Model(State.of(fitted, replace(nobody, reading=facts), *sorted_events(nobody)))


def _read_items(items: Any, id_column: str, options: dict[str, Any]) -> Descriptions:
    source = items.toArrow() if isinstance(items, DataFrame) else items
    return read_descriptions(source, usual=None, **options | {"item": id_column})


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
