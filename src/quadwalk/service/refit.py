"""Making the next model to serve: the served one or a replaced file, with the log folded in.

The log keeps every event, so whichever model arrives, what it lacks can be added to it.
"""

import shutil
import time
from collections.abc import Iterable
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

import polars as pl

from quadwalk.data.dataset import DETAILS, ITEM_SCHEMA, PLAIN, TIDY_CATEGORIES, Data, stacked
from quadwalk.errors import QuadwalkError
from quadwalk.io.atomic import replacing, sync
from quadwalk.io.modelfile import locked
from quadwalk.model import Model, load
from quadwalk.service.folder import Folder, signature
from quadwalk.service.registry import logged_items, warm_up
from quadwalk.service.store.sqlite import EventLog, LogState

TAG = "event_log"

_EVENT_SCHEMA = pl.Schema(
    {"position": pl.Int64(), "user": pl.String(), "item": pl.String(), **DETAILS}
)
# Times are no part of this, as a shop's export and its posts seldom agree on them to the second.
_SAME_EVENT = ["user", "item", "rating", "type"]


class Changes(NamedTuple):
    """What a model lacks of the log, up to `position`."""

    events: pl.DataFrame
    items: pl.DataFrame
    forget: list[str]
    position: int

    @property
    def any(self) -> bool:
        return bool(len(self.events) or len(self.items) or self.forget)


class _Replaced(Exception):
    """Someone else has written the user's file meanwhile."""


def refit(folder: Folder) -> str | None:
    """Fold the log into the served model. Returns a note on what was done."""
    with closing(EventLog(folder.log)) as log:
        state = log.state()
        model = load(folder.copy(state.generation))
        if not len(model.users):
            return None  # fitted on Spark: the log's events stay beside it
        changes = Changes(
            _logged_events(log, state.position, state.head),
            _new_descriptions(model, logged_items(log, state.position), state.position),
            log.forgotten_among(model.users, state.position),
            state.head,
        )
        _serve_next(folder, log, model, changes, state.source, warm=True)
    return f"Refitted with {_in_words(changes)}"


def reload(folder: Folder, warm: bool = True) -> str | None:
    """Serve the user's file, with whatever it lacks of the log, unless it is served already."""
    with closing(EventLog(folder.log)) as log:
        state, source, served = log.state(), signature(folder.model), None
        with suppress(QuadwalkError):
            served = load(folder.copy(state.generation))
        if served and source == state.source:
            return None
        model = _load_copy(folder.model, folder.incoming)
        changes = _lacking(model, served, log, log.state())
        _serve_next(folder, log, model, changes, source, warm)
    if changes.any:
        return f"Loaded {folder.model}, and refitted it with {_in_words(changes)}"
    return f"Loaded {folder.model}"


def _load_copy(path: Path, copy: Path) -> Model:
    if not path.is_file():
        raise QuadwalkError(f"{path}: there is no such model file")
    with path.open("rb") as original, replacing(copy) as draft, draft.open("wb") as target:
        shutil.copyfileobj(original, target)
    try:
        return load(copy)
    except QuadwalkError as error:
        raise QuadwalkError(str(error).replace(str(copy), str(path))) from None


def _lacking(model: Model, served: Model | None, log: EventLog, state: LogState) -> Changes:
    tag = model.tags.get(TAG, {})
    included = tag["position"] if tag.get("name") == log.name else 0
    items = _new_descriptions(model, logged_items(log, included), state.position)
    if not len(model.users):  # fitted on Spark: all of the log stays beside it
        return Changes(_EVENT_SCHEMA.to_frame(), items.clear(), [], 0)

    events = _logged_events(log, 0, state.head)
    lacks = events["position"] > included
    if served and len(events):
        lacks &= ~_also_in(model, served, events, state.position)
    # A file may hold a forgotten user's old events again. Only what they posted since is kept.
    forget = log.forgotten_among(model.users, 0)
    events = events.filter(lacks | events["user"].is_in(forget))
    return Changes(events, items, forget, max(state.head, included))


def _also_in(model: Model, served: Model, logged: pl.DataFrame, position: int) -> pl.Series:
    """Which logged events `model` holds, as one fitted on the shop's own export would.

    It holds as many of a kind as it has beyond those that `served` had from outside the log.
    """

    def count(holder: Model, name: str) -> pl.DataFrame:
        events = holder.events.join(logged, on="user", how="semi")
        return _completed([events]).group_by(_SAME_EVENT).len(name).cast({name: pl.Int64})

    table = logged
    for counts in (count(model, "new"), count(served, "old")):
        table = table.join(counts, _SAME_EVENT, "left", nulls_equal=True, maintain_order="left")
    folded = (pl.col("position") <= position).sum().over(_SAME_EVENT)
    outside = (pl.col("old").fill_null(0) - folded).clip(0)
    turn = pl.int_range(pl.len()).over(_SAME_EVENT)
    return table.select(turn < pl.col("new").fill_null(0) - outside).to_series()


def _logged_events(log: EventLog, after: int, until: int) -> pl.DataFrame:
    blocks = log.events(after, until)
    return _completed(pl.DataFrame(rows, _EVENT_SCHEMA, orient="row") for rows in blocks)


def _completed(tables: Iterable[pl.DataFrame]) -> pl.DataFrame:
    return stacked([_EVENT_SCHEMA.to_frame(), *tables])


def _new_descriptions(model: Model, logged: pl.DataFrame, served_at: int) -> pl.DataFrame:
    """Logged items that `model` lacks or describes otherwise. Old posts only fill its blanks."""
    known = model.items.with_columns(
        categories=pl.when(pl.col("categories").list.len() > 0).then("categories")
    )
    recent = pl.col("position") > served_at
    merged = logged.join(known, on="item", how="left", suffix="_held").select(
        "item",
        *(
            pl.coalesce(pl.when(recent).then(name), f"{name}_held", name).alias(name)
            for name in ("title", "categories")
        ),
    )
    merged = merged.with_columns(TIDY_CATEGORIES)
    return merged.join(model.items, on=ITEM_SCHEMA.names(), how="anti", nulls_equal=True)


def _updated(model: Model, changes: Changes) -> Model:
    events, forget = changes.events, changes.forget
    if events["user"].is_in(forget).any():  # they have come back: their new events must stay
        model, forget = model.update(forget=forget), []
    used = [name for name in DETAILS if events[name].ne_missing(PLAIN.get(name)).any()]
    return model.update(
        Data.from_tables(events.select("user", "item", *used)) if len(events) else None,
        changes.items if len(changes.items) else None,
        forget=forget,
    )


def _serve_next(
    folder: Folder,
    log: EventLog,
    model: Model,
    changes: Changes,
    source: str | None,
    warm: bool,
) -> None:
    """The last step alone changes what is served, so a crash before it changes nothing."""
    generation = log.state().generation + 1
    copy = folder.copy(generation)
    model = _updated(model, changes) if changes.any else model
    model.with_tags(**{TAG: {"name": log.name, "position": changes.position}}).save(copy)
    if warm:  # proves that it answers, and compiles here what the workers will need
        warm_up(load(copy))
    if changes.any:
        with suppress(_Replaced):  # that file is adopted next, and the log folded into it
            source = _publish(copy, folder.model, source)
    with log.transaction():
        head = max(log.state().head, changes.position)  # a log restored from a backup is behind
        log.set(generation=generation, position=changes.position, head=head)
        log.set(source=source, swapped=time.time())
    log.scrub()


def _publish(copy: Path, path: Path, expected: str | None) -> str:
    """Put `copy` in the place of the user's file, if that is still as expected."""
    if not path.is_file():
        raise _Replaced
    with locked(path), replacing(path) as draft:
        shutil.copyfile(copy, draft)
        sync(draft)  # now, so that the check comes right before the rename: `mv` takes no lock
        written = signature(draft)
        if signature(path) != expected:
            raise _Replaced
    return written


def _in_words(changes: Changes) -> str:
    return (
        f"the log up to position {changes.position:,} (events: {len(changes.events):,}; "
        f"items: {len(changes.items):,}; users forgotten: {len(changes.forget):,})"
    )
