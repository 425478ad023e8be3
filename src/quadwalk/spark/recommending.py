"""Lists for the histories in a DataFrame, from a model file that each worker maps once."""

import atexit
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any, Unpack
from weakref import WeakKeyDictionary

import numpy as np
import polars as pl
import pyarrow as pa
from pyspark import SparkContext, SparkFiles
from pyspark.sql import DataFrame
from pyspark.sql.types import StructType

from quadwalk.errors import QuadwalkError
from quadwalk.kernels.threads import in_parallel, spans
from quadwalk.model import Model
from quadwalk.model.results import list_table
from quadwalk.model.rules import Request, Rules
from quadwalk.model.state import State
from quadwalk.model.storage import load_state, save_state
from quadwalk.model.updating import usual_options
from quadwalk.model.visits import Visit, histories_for, parse_visit
from quadwalk.spark.reading import numbered, read_events
from quadwalk.spark.tasks import batches_of, frames, plain_faults

_ROWS_AT_ONCE = 500_000
_sent: WeakKeyDictionary[Model, tuple[str, str]] = WeakKeyDictionary()  # application, file name


def recommend(
    model: Model,
    events: DataFrame,
    k: int = 10,
    *,
    reading: Mapping[str, Any] | None = None,
    **rules: Unpack[Rules],
) -> DataFrame:
    """A list for each user of `events`, from those events alone, as `Model.recommend` gives it.

    `reading` holds the options of `quadwalk.read`; those of the fit apply where they can.
    """
    if not isinstance(model, Model):
        raise QuadwalkError("recommend takes a model, from fit or from quadwalk.load")
    state = model._state
    request = Request.of(state, k, rules)
    visit = parse_visit(state, viewing=request.viewing)
    with plain_faults():
        rows = read_events(events, reading or {}, usual_options(state.reading)).events
    name = _send(model, events.sparkSession.sparkContext)
    extras = ", title string" * (state.titles is not None) + ", reason string" * request.reasons
    schema = StructType.fromDDL(
        "user string, rank long, item string, score float, source string" + extras
    )

    assert isinstance(schema, StructType)

    def score(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for frame in _whole_users(frames(batches, _ROWS_AT_ONCE)):
            for lists in _lists(_mapped(SparkFiles.get(name)), frame, request, visit):
                yield from batches_of(lists, schema)

    return rows.repartition("user").sortWithinPartitions("user").mapInArrow(score, schema)


def _send(model: Model, context: SparkContext) -> str:
    """Offer executors the model, less its stored users, as a file. Returns the file's name."""
    application, name = _sent.get(model, ("", ""))
    if application != context.applicationId:
        # An executor fetches the file when it first needs it, which may be much later.
        folder = Path(tempfile.mkdtemp(prefix="quadwalk-"))
        atexit.register(shutil.rmtree, folder, ignore_errors=True)
        state, name = model._state, f"{folder.name}.qw"
        save_state(state.without_users(), folder / name)
        context.addFile(str(folder / name))
        _sent[model] = context.applicationId, name
    return name


@lru_cache(maxsize=2)
def _mapped(path: str) -> State:
    return load_state(Path(path))


def _whole_users(tables: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """Tables that are sorted by user, cut again so that no user is in two."""
    waiting: list[pl.DataFrame] = []
    for table in tables:
        joined = pl.concat([*waiting, table])
        unfinished = joined["user"] == joined["user"][-1]
        waiting = [joined.filter(unfinished)]
        if not unfinished.all():
            yield joined.filter(~unfinished)
    yield from waiting


def _lists(
    state: State, frame: pl.DataFrame, request: Request, visit: Visit | None
) -> Iterator[pl.DataFrame]:
    users, events = numbered(frame, state.items.ids)
    holding = replace(state, events=events)

    def block(span: tuple[int, int]) -> pl.DataFrame:
        histories = histories_for(holding, np.arange(*span), visit)
        return list_table(state, histories, request, users[slice(*span)])

    return in_parallel(block, spans(len(users), _ROWS_AT_ONCE // max(request.k, 1000) + 1))
