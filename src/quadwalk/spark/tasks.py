"""Running work on executors, and getting results and errors back."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import polars as pl
import pyarrow as pa
from py4j.protocol import Py4JJavaError
from pyspark import RDD, SparkContext, StorageLevel, TaskContext
from pyspark.errors import PySparkException
from pyspark.sql.pandas.types import to_arrow_schema
from pyspark.sql.types import StructType

from quadwalk.errors import QuadwalkError
from quadwalk.io.sources.frames import from_arrow

T = TypeVar("T")

_OUR_ERROR = re.compile(r"^\s*quadwalk\.errors\.\w+: (.+)$", re.MULTILINE)
_NOT_INSTALLED = "No module named 'quadwalk'"


def slots(context: SparkContext) -> int:
    """How many tasks the cluster runs at once."""
    cpus = float(context.getConf().get("spark.task.cpus", "1"))
    return max(int(context.defaultParallelism / cpus), 1)


def within_own_cores(work: Iterable[T]) -> Iterable[T]:
    """`work`, with kernels held to the cores that Spark gave this task, not the machine's."""
    if task := TaskContext.get():
        os.environ["QUADWALK_THREADS"] = str(max(int(task.cpus()), 1))
    return work


def fetched(results: RDD[T]) -> list[T]:
    """Like `collect`, but the driver's JVM holds one partition at a time."""
    results.persist(StorageLevel.MEMORY_AND_DISK)
    try:
        results.foreachPartition(lambda _: None)  # the iterator would compute them one by one
        return list(results.toLocalIterator(prefetchPartitions=True))
    finally:
        results.unpersist()


def frames(batches: Iterable[pa.RecordBatch], rows: int) -> Iterator[pl.DataFrame]:
    """Spark's small batches, joined into tables of about this many rows."""
    waiting: list[pa.RecordBatch] = []
    for batch in within_own_cores(batches):
        waiting.append(batch)
        if sum(map(len, waiting)) >= rows:
            yield from_arrow(pa.Table.from_batches(waiting)).rechunk()
            waiting = []
    if sum(map(len, waiting)):
        yield from_arrow(pa.Table.from_batches(waiting)).rechunk()


def whole_groups(tables: Iterable[pl.DataFrame], key: str) -> Iterator[pl.DataFrame]:
    """Tables that are sorted by `key`, cut again so that no value of it is in two."""
    waiting: list[pl.DataFrame] = []
    for table in tables:
        joined = pl.concat([*waiting, table])
        unfinished = joined.select((pl.col(key) == pl.col(key).last()).fill_null(False)).to_series()
        waiting = [joined.filter(unfinished)] if unfinished.any() else []
        if not unfinished.all():
            yield joined.filter(~unfinished)
    yield from waiting


def batches_of(frame: pl.DataFrame, schema: StructType) -> list[Any]:
    """A table in the Arrow types that Spark expects for `schema`."""
    return frame.select(schema.names).to_arrow().cast(to_arrow_schema(schema)).to_batches()


@contextmanager
def plain_errors() -> Iterator[None]:
    """Raise the user's errors as on one machine, without the two stack traces around them."""
    try:
        yield
    except (PySparkException, Py4JJavaError) as error:
        if match := _OUR_ERROR.search(report := str(error)):
            raise QuadwalkError(match[1]) from None
        if _NOT_INSTALLED in report:
            raise QuadwalkError(
                "the executors' Python lacks quadwalk; install it there, "
                "or point PYSPARK_PYTHON at an environment that has it"
            ) from None
        raise
