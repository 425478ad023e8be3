"""Lists for the histories in a DataFrame, from a model file that each worker maps once."""

import atexit
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any, Unpack
from weakref import WeakKeyDictionary

import numpy as np
import pyarrow as pa
from pyspark import SparkContext, SparkFiles
from pyspark.sql import DataFrame
from pyspark.sql.types import StructType

from quadwalk.errors import QuadwalkError
from quadwalk.model import Model
from quadwalk.model.arguments import RuleError
from quadwalk.model.recipients import Recipients
from quadwalk.model.request import PersonalRules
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
    reading: Mapping[str, Any] | None = None,
    **rules: Unpack[PersonalRules],
) -> DataFrame:
    """A list for each user of `events`, from those events alone, as `Model.recommend` gives it.

    `reading` holds the options of `quadwalk.read`; those of the fit apply where they can.
    """
    if not isinstance(model, Model):
        raise QuadwalkError("recommend takes a model, from fit or from quadwalk.load")
    for name, value in rules.items():
        if isinstance(value, DataFrame):
            raise RuleError(name, "a Spark DataFrame is not taken here; collect it with toArrow()")
    state, request = model._state, model._request(k, rules, PersonalRules)
    if request.pending:
        raise QuadwalkError("on Spark, `where` and `boost` cannot read the user's attributes")
    with plain_errors():
        rows = read_events(events, reading or {}, usual_options(state.reading)).events
    name = _send(model, events.sparkSession.sparkContext)
    extras = ", title string" * (state.titles is not None) + ", reason string" * request.reasons
    schema = StructType.fromDDL(
        "user string, rank long, item string, score float, source string" + extras
    )

    assert isinstance(schema, StructType)

    def score(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for frame in whole_groups(frames(batches, _ROWS_AT_ONCE), "user"):
            mapped = _mapped(SparkFiles.get(name))
            ids, visitors = numbered(frame, mapped.state.items.ids)
            for lists in mapped.lists(ids, np.arange(len(ids)), request, visitors):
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
def _mapped(path: str) -> Recipients:
    return Recipients(load_state(Path(path)))
