"""Joining a new table of events to the stored ones, so that each event counts once."""

import polars as pl

from quadwalk.data.dataset import Data, stacked
from quadwalk.data.identity import CLOCK_TOLERANCE, fingerprint, indistinct, match_events
from quadwalk.data.record import UpdateRecord
from quadwalk.data.schema import LABELS
from quadwalk.io.table import counted
from quadwalk.model.fitting import time_unit
from quadwalk.model.state import State
from quadwalk.progress import log

# Seconds by which two exports may differ. They share a clock, so only rounding sets them apart.
_EXPORT_TOLERANCE = 5.0


def reconciled(state: State, stored: pl.DataFrame, data: Data) -> tuple[pl.DataFrame, UpdateRecord]:
    """The stored events with those of `data` that are new, and the record that now holds."""
    record, new = state.record, data.events
    _check_times(state, data)
    mark = fingerprint(new.filter(indistinct(new)))
    is_erased = record.is_erased(new)  # by the id as given: an erasure marks former ids too
    new = new.with_columns(user=record.current_ids(new["user"]))
    is_withdrawn = record.is_withdrawn(new) & ~is_erased
    new = new.filter(~is_erased & ~is_withdrawn)

    tolerance = CLOCK_TOLERANCE if record.has_posts else _EXPORT_TOLERANCE
    rows = match_events(
        stored, new, 0 if state.reading.get("time_unit") == "counter" else tolerance
    )
    stored = _completed_by(stored, new, rows)
    new = new.filter(rows.is_null())
    stored, is_known = _match_undated(
        state, stored, new, rows.drop_nulls(), mark in record.fingerprints
    )
    had, new = rows.count() + int(is_known.sum()), new.filter(~is_known)

    log.info(f"Added {counted(len(new), 'event')}; the model already had {had:,}")
    for marks, why in (
        (is_erased, "of forgotten users"),
        (is_withdrawn, "retracted or on deleted items"),
    ):
        if marks.any():
            log.info(f"  left out {int(marks.sum()):,} {why}")
    joined = stacked([_without_replaced_ratings(stored, new), new])
    return joined, record.changed(fingerprints=record.fingerprints | {mark})


def _check_times(state: State, data: Data) -> None:
    before, now = state.reading.get("time_unit"), time_unit(data)
    if before and not now:
        log.warning("The new events have no times, so they count as older than the stored ones")
    elif before and before != now:
        log.warning(f"The stored times are {before}s, but the new ones look like {now}s")


def _completed_by(stored: pl.DataFrame, new: pl.DataFrame, rows: pl.Series) -> pl.DataFrame:
    """A known event takes any user, id or basket that it lacked; one known by id, corrections."""
    if not rows.count():
        return stored
    stored = stacked([stored, new.clear()])
    given, rows = new.filter(rows.is_not_null()), rows.drop_nulls()
    held = stored[rows]
    values = [
        held[name].fill_null(given[name]) for name in ("user", "time", *LABELS) if name in given
    ]
    if "id" in given:
        by_id = held["id"].is_not_null() & given["id"].is_not_null()
        amounts = [name for name in ("rating", "quantity") if name in given]
        values += [given[n].zip_with(by_id & given[n].is_not_null(), held[n]) for n in amounts]
    return stored.with_columns(_replaced(stored[column.name], rows, column) for column in values)


def _replaced(column: pl.Series, rows: pl.Series, values: pl.Series) -> pl.Series:
    if column.gather(rows).equals(values):
        return column
    return column.clone().scatter(rows, values)


def _match_undated(
    state: State, stored: pl.DataFrame, new: pl.DataFrame, taken: pl.Series, is_same_file: bool
) -> tuple[pl.DataFrame, pl.Series]:
    """Which new rows with no time are known. One like a stored row may well be a real repeat."""
    is_known = indistinct(new) & is_same_file
    is_undated = ~is_known & (new["time"].is_null() if "time" in new else True)
    if not is_undated.any():
        return stored, is_known
    places, free = (
        is_undated.arg_true(),
        pl.repeat(True, len(stored), eager=True).scatter(taken, False),
    )

    held = stored.filter(free & indistinct(stored))
    is_matched = match_events(held, new[places], undated=True).is_not_null()
    is_cumulative = is_matched.sum() == len(held)  # it repeats all that is stored
    if not is_cumulative:  # but to repeat a rating is to say nothing new
        is_matched &= new[places]["rating"].is_not_null() if "rating" in new else False
    is_known, places = is_known.scatter(places.filter(is_matched), True), places.filter(~is_matched)

    if (
        state.record.has_posts
        and "time" in stored
        and "time" not in state.reading.get("columns", {})
    ):
        # Exports have no times, so the dated events are posts. Each gives way to its export.
        posts = (free & stored["time"].is_not_null()).arg_true()
        rows = match_events(stored[posts], new[places], undated=True)
        is_known = is_known.scatter(places.filter(rows.is_not_null()), True)
        stored = stored.with_columns(
            stored["time"].clone().scatter(posts.gather(rows.drop_nulls()), None)
        )
    return stored, is_known


def _without_replaced_ratings(stored: pl.DataFrame, new: pl.DataFrame) -> pl.DataFrame:
    """No time says that new undated ratings are the latest, so those they replace are cleared."""
    if "rating" not in stored or "rating" not in new:
        return stored
    rated = new.filter(pl.col("rating").is_not_null())
    undated = rated.filter(pl.col("time").is_null()) if "time" in new else rated
    if undated.is_empty():
        return stored
    pair = pl.struct("user", "item")
    replaced = pair.is_in(undated.select(pair).to_series().implode())
    return stored.with_columns(pl.when(~replaced).then("rating"))
