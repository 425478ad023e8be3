"""A DataFrame's rows as canonical events, read on the executors by the ordinary reader."""

import operator
from collections.abc import Iterable, Iterator, Mapping
from functools import reduce
from typing import Any, NamedTuple

import polars as pl
import pyarrow as pa
from pyspark.sql import Column, DataFrame, functions, types

from quadwalk.data.dataset import Ids, without_repeats
from quadwalk.data.interactions import Events, details_of
from quadwalk.data.schema import DETAILS, EVENT_SCHEMA, LABELS
from quadwalk.errors import QuadwalkError
from quadwalk.io.columns import without_absent
from quadwalk.io.events import read_event_table
from quadwalk.io.options import ReadOptions
from quadwalk.io.roles import OPTIONAL_ROLES, event_columns
from quadwalk.io.sources.frames import from_arrow
from quadwalk.io.table import Table
from quadwalk.model.updating import usual_options
from quadwalk.spark.tasks import batches_of, frames, whole_groups

_ROWS_AT_ONCE = 500_000
# Stands before a guest's basket id, in the place of a user. It sorts after every user's id.
GUEST = "\U0010ffff"
_SPARK_TYPES: dict[pl.DataType, types.DataType] = {
    pl.Float32(): types.FloatType(),
    pl.Float64(): types.DoubleType(),
}
_TYPES = {name: _SPARK_TYPES.get(dtype, types.StringType()) for name, dtype in EVENT_SCHEMA.items()}


class Reading(NamedTuple):
    events: DataFrame  # ids as text, and the details that the source may have
    facts: dict[str, Any]  # the options, and the source's column for each role


def read_events(
    source: DataFrame,
    options: Mapping[str, Any],
    usual: Mapping[str, Any] | None = None,
    guests: bool = False,
) -> Reading:
    """`usual` are an earlier reading's options, whose column names apply where they fit.

    With `guests`, their events are kept, under GUEST and the basket's id.
    """
    if not isinstance(source, DataFrame):
        raise QuadwalkError(f"events must be a Spark DataFrame, not this {type(source).__name__}")
    if not hasattr(source, "_jdf"):
        raise QuadwalkError("this needs a classic Spark session; Spark Connect has no RDDs")
    head = _table(from_arrow(source.limit(100).toArrow()))
    given = ReadOptions.check({**(usual or {}), **options})
    given = without_absent(head, given, set(usual or ()) - set(options))
    columns = event_columns(head, given, ("user", "item"), OPTIONAL_ROLES)
    facts = {"options": given.model_dump(mode="json", exclude_none=True), "columns": columns}
    settings = ReadOptions.check(usual_options(facts))

    # Spark takes a dot in a name for a path, so the columns travel under the names of their roles.
    source = source.select(*(_column(name).alias(role) for role, name in columns.items()))
    extremes = _earliest_and_latest(source)
    if by_basket := _needs_whole_orders(source):
        key = functions.coalesce(*(source[name].cast("string") for name in ("basket", "item")))
        source = source.repartition(key).sortWithinPartitions("basket")
    # A refund is a negative quantity, and an event's value may be a rating.
    roles = {
        "user",
        *columns,
        *["quantity"] * ("type" in columns),
        *["rating"] * ("value" in columns),
    }
    schema = types.StructType([types.StructField(n, t) for n, t in _TYPES.items() if n in roles])

    def read(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        tables = frames(batches, _ROWS_AT_ONCE)
        for frame in whole_groups(tables, "basket") if by_basket else tables:
            rows = pl.concat([extremes, frame], how="vertical_relaxed") if len(extremes) else frame
            found = read_event_table(_table(rows.rename(columns)), settings)
            events = found.to_frame().slice(int(found.kept.head(len(extremes)).sum()))
            blanks = {name: pl.lit(None) for name in schema.names if name not in events.columns}
            events = events.with_columns(**blanks)
            if guests and "basket" in schema.names:
                guest = GUEST + pl.col("basket").cast(pl.String)
                events = events.with_columns(user=pl.coalesce("user", guest))
            yield from batches_of(events.drop_nulls("user"), schema)

    return Reading(source.mapInArrow(read, schema), facts)


def _table(frame: pl.DataFrame) -> Table:
    return Table(frame, "the events DataFrame", place=lambda _: "in one of its rows")


def _column(name: str) -> Column:
    return functions.col("`" + name.replace("`", "``") + "`")


def _needs_whole_orders(source: DataFrame) -> bool:
    """Whether some line has a blank that another line of its order may fill."""
    if "basket" not in source.columns:
        return False
    shared = {"user", "time", "clock", "type", "cancelled"}.intersection(source.columns)
    blanks = [
        functions.coalesce(source[n].cast("string") == "", functions.lit(True)) for n in shared
    ]
    has_blank = reduce(operator.or_, blanks, functions.lit(False))
    return not source.where(source["basket"].isNotNull() & has_blank).isEmpty()


def _earliest_and_latest(source: DataFrame) -> pl.DataFrame:
    """Two rows to read with every batch: a number's unit of time is told from the whole range."""
    kind = source.schema["time"].dataType if "time" in source.columns else None
    if not isinstance(kind, types.NumericType | types.StringType):
        return pl.DataFrame()
    time, row = source["time"].try_cast("double"), functions.struct("*")
    owners = [
        source[n].cast("string") for n in ("user", "visitor", "basket") if n in source.columns
    ]
    named = functions.coalesce(*owners).isNotNull() & source["item"].isNotNull()
    ends = functions.array(functions.min_by(row, time), functions.max_by(row, time))
    found = source.where(named & ~functions.isnan(time)).agg(ends.alias("ends"))
    return from_arrow(found.select(functions.inline("ends")).dropna("all").toArrow())


def _label_codes(labels: pl.Series) -> pl.Series:
    """Codes from 1 that hold for this table alone, which suffices as it has whole histories."""
    return labels.rank("dense").cast(pl.UInt32)


def numbered(frame: pl.DataFrame, items: pl.Series) -> tuple[pl.Series, Events]:
    """The users of canonical rows, ascending, and their events on any of `items`."""
    ids = Ids.of(frame["user"])
    users = ids.distinct.sort().alias("user")
    codes = frame.with_columns(
        *(pl.col(name).cast(kind) for name, kind in DETAILS.items() if name in frame.columns),
        *(_label_codes(frame[name]) for name in LABELS if name in frame.columns),
        user=ids.places_in(users),
        item=frame["item"].cast(pl.Enum(items), strict=False).to_physical().cast(pl.UInt32),
    ).drop_nulls("item")
    codes = without_repeats(codes) if "id" in codes else codes
    places = codes["user"].to_numpy(), codes["item"].to_numpy()
    return users, Events.sort(*places, details_of(codes), len(users))
