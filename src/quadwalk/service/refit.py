"""Making the next model to serve: the served one, or a replaced file, brought up to date.

The log keeps what was posted, so whichever model arrives, what it lacks can be added to it.
"""

import os
import shutil
import time
from pathlib import Path

import polars as pl

from quadwalk.data.identity import CLOCK_TOLERANCE
from quadwalk.errors import QuadwalkError
from quadwalk.io.atomic import sync
from quadwalk.model import Model, load
from quadwalk.model.changes import apply_posted
from quadwalk.model.state import State
from quadwalk.service.changes import Replaced, lacking
from quadwalk.service.folder import file_digest, signature
from quadwalk.service.served import warm_up
from quadwalk.service.sources import Source, can_serve, source_of
from quadwalk.service.store import Store
from quadwalk.service.store.database import ModelVersion

TAG = "event_log"


def refit(store: Store, role: str, retention_seconds: float | None = None) -> str | None:
    """Refit a served model with the log. Returns a note on what was done."""
    state = store.local.state()
    version = state.models[role]
    model = load(store.folder.copy(version.digest))
    if not model._state.has_events:
        return None  # fitted on Spark: the log's events stay beside it
    model, counts = _updated(model, store, version.position, state.head)
    _publish(store, role, model, state.head, version, warm=True)
    if retention_seconds is not None:
        # An entry must outlast the span in which a real repeat could be taken for it.
        store.write(lambda log: log.prune(time.time() - max(retention_seconds, CLOCK_TOLERANCE)))
    return f"Refitted the {role} with {_in_words(state.head, counts)}"


def reload(store: Store, role: str, path: Path, warm: bool = True) -> str | None:
    """Serve the user's file, with whatever it lacks of the log."""
    seen, version = signature(path), store.local.state().models.get(role)
    if not path.is_file():
        raise QuadwalkError(f"{path}: there is no such model file")
    # A copy, as the user may overwrite the file. Each name is mapped once and never replaced.
    incoming = store.folder.models / f"incoming-{time.time_ns()}.qw"
    shutil.copyfile(path, incoming)
    digest, served = file_digest(incoming), None
    if version and can_serve(store, role):
        if not source_of(store, role) and store.has_seen_file(digest):
            store.local.set_host_value(role, Source(seen, digest))
            return None  # a new host must not take the others back to a file that they have had
        served = load(store.folder.copy(version.digest))._state
    try:
        model = load(incoming)
    except QuadwalkError as error:
        raise QuadwalkError(str(error).replace(str(incoming), str(path))) from None

    if not served or served.record.forgotten != model._state.record.forgotten:
        _copy_erasures(model._state, served, store)
    state, tag = store.local.state(), model.tags.get(TAG, {})
    included = tag["position"] if tag.get("name") == store.reader.name else 0
    counts: dict[str, int] = {}
    note, position = f"Loaded {path}", 0  # a model from Spark takes in none of the log
    if model._state.has_events:
        replaced = Replaced(served, version.position if version else 0)
        model, counts = _updated(model, store, included, state.head, replaced)
        position = max(state.head, included)
    published = _publish(store, role, model, position, version, warm)
    store.remember_file(digest)
    store.local.set_host_value(role, Source(seen, digest if counts else published))
    if counts:
        note += f", and refitted it with {_in_words(position, counts)}"
    if included < state.pruned:
        note += f". The log is pruned up to position {state.pruned:,}, and could add nothing older"
    return note


def _copy_erasures(state: State, served: State | None, store: Store) -> None:
    """Repeat in the log the erasures that were made in the model, as by `Model.update`."""
    if not state.record.forgotten:
        return
    log, is_counter = store.reader, state.reading.get("time_unit") == "counter"
    users = [*log.users(), *(served.users.ids if served else ())]
    times = state.record.erased_at(pl.Series(users, dtype=pl.String))
    erased = {user: at for user, at in zip(users, times, strict=True) if at is not None}
    logged = log.erasure_times(map(log.digest, erased))
    for user, at in erased.items():
        if at > logged.get(log.digest(user), -1):
            store.writer.forget_until(user, time.time() if is_counter else at)
    store.pull()
    store.local.checkpoint()


def _updated(
    model: Model, store: Store, included: int, head: int, replaced: Replaced | None = None
) -> tuple[Model, dict[str, int]]:
    changes, counts = lacking(model._state, store.reader, included, head, replaced)
    return Model(apply_posted(model._state, changes)) if counts else model, counts


def _publish(
    store: Store, role: str, model: Model, position: int, replaces: ModelVersion | None, warm: bool
) -> str:
    """Returns the digest. Only the last step changes what is served, so a crash is harmless."""
    draft = store.folder.models / "next.qw"
    model.with_tags(**{TAG: {"name": store.reader.name, "position": position}}).save(draft)
    copy = store.folder.copy(digest := file_digest(draft))
    if not copy.exists():
        draft.replace(copy)
    if os.name == "posix":  # elsewhere a folder cannot be opened
        sync(copy.parent)
    if warm:  # proves that it answers, and compiles here what the workers will need
        warm_up(load(copy))
    store.publish(role, digest, position, replaces)
    return digest


def _in_words(position: int, counts: dict[str, int]) -> str:
    details = "; ".join(f"{name}: {count:,}" for name, count in counts.items()) or "no change"
    return f"the log up to position {position:,} ({details})"
