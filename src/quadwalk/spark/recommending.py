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

from quadwalk.data.vocabulary import Vocabulary
from quadwalk.errors import QuadwalkError
from quadwalk.io.reading import read_users
from quadwalk.model import Model
from quadwalk.model.arguments import RuleError
from quadwalk.model.recipients import Recipients
from quadwalk.model.request import PersonalRules
from quadwalk.model.state import State
from quadwalk.model.storage import load_state, save_state
from quadwalk.model.updating import usual_options
from quadwalk.spark.reading import numbered, read_events
from quadwalk.spark.tasks import batches_of, frames, plain_errors, whole_groups

_ROWS_AT_ONCE = 500_000
_sent: WeakKeyDictionary[Model, tuple[str, str]] = WeakKeyDictionary()  # application, file name


def recommend(
    model: Model,
    events: DataFrame,
    k: int = 10,
    *,
    users: Any = None,
    reading: Mapping[str, Any] | None = None,
    **rules: Unpack[PersonalRules],
) -> DataFrame:
    """A list for each user of `events`, from those events alone, as `Model.recommend` gives it.

    `users` has attributes, as in `fit`. It goes to the driver, and its users get lists too.
    `reading` holds the options of `quadwalk.read`; those of the fit apply where they can.
    """
    if not isinstance(model, Model):
        raise QuadwalkError("recommend takes a model, from fit or from quadwalk.load")
    for name, value in rules.items():
        if isinstance(value, DataFrame):
            raise RuleError(name, "a Spark DataFrame is not taken here; collect it with toArrow()")
    usual, session = usual_options(model._state.reading), events.sparkSession
    with plain_errors():
        rows = read_events(events, reading or {}, usual).events
    if users is not None:
        source = users.toArrow() if isinstance(users, DataFrame) else users
        table = read_users(source, usual=usual, **(reading or {}))
        model = Model(_with_users(model._state, table))
        # A row with no item brings each of them to a task.
        ids = session.createDataFrame(table.select("user").to_arrow(), "user string")
        rows = rows.unionByName(ids, allowMissingColumns=True)
    state, request = model._state, model._request(k, rules, PersonalRules)
    if request.pending and users is None:
        raise QuadwalkError("on Spark, `where` and `boost` need `users` to read their attributes")
    name = _send(model, session.sparkContext, keep_users=users is not None)
    extras = ", title string" * (state.titles is not None) + ", reason string" * request.reasons
    schema = StructType.fromDDL(
        "user string, rank long, item string, score float, source string" + extras
    )

    assert isinstance(schema, StructType)

    def score(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for frame in whole_groups(frames(batches, _ROWS_AT_ONCE), "user"):
            mapped = _mapped(SparkFiles.get(name))
            ids, visitors = numbered(frame, mapped.state.items.ids)
            stored = mapped.state.users.find(ids.to_list())
            for lists in mapped.lists(ids, np.arange(len(ids)), request, visitors, stored):
                yield from batches_of(lists, schema)

    return rows.repartition("user").sortWithinPartitions("user").mapInArrow(score, schema)


def _with_users(state: State, users: pl.DataFrame) -> State:
    """The state with these users and their attributes, and no events, in place of its own."""
    bare = state.without_users()
    return replace(
        bare,
        users=Vocabulary(users["user"]),
        user_attributes=pl.DataFrame(users.get_columns()[1:]),
        events=bare.events._replace(indptr=np.zeros(len(users) + 1, np.int64)),
    )


def _send(model: Model, context: SparkContext, keep_users: bool) -> str:
    """Offer executors the model as a file. Returns the file's name."""
    application, name = _sent.get(model, ("", ""))
    if application != context.applicationId:
        # An executor fetches the file when it first needs it, which may be much later.
        folder = Path(tempfile.mkdtemp(prefix="quadwalk-"))
        atexit.register(shutil.rmtree, folder, ignore_errors=True)
        state, name = model._state, f"{folder.name}.qw"
        save_state(state if keep_users else state.without_users(), folder / name)
        context.addFile(str(folder / name))
        _sent[model] = context.applicationId, name
    return name


@lru_cache(maxsize=2)
def _mapped(path: str) -> Recipients:
    return Recipients(load_state(Path(path)))
