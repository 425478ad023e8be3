"""Histories for a request: what is stored of a user, with whatever the caller adds."""

import math
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from quadwalk.data.interactions import BLANKS, NO_LABEL, Events, Histories, details_of
from quadwalk.data.schema import DETAILS, EVENT_COLUMNS, EVENT_TYPES, LARGEST_TIME
from quadwalk.data.vocabulary import UNKNOWN
from quadwalk.errors import QuadwalkError
from quadwalk.io import as_id, read_events, read_history
from quadwalk.kernels.sparse import offsets
from quadwalk.model.arguments import few, is_table
from quadwalk.model.state import State
from quadwalk.model.updating import usual_options
from quadwalk.progress import log

_TYPES = {name: code for code, name in enumerate(EVENT_TYPES)}
_LARGEST = {name: spec.limit for name, spec in EVENT_COLUMNS.items() if spec.limit}
_LEFT_OUT = "Left out of the history, as the model does not know them"


class Visit(NamedTuple):
    """Events given with a request, on known items."""

    items: np.ndarray
    details: dict[str, np.ndarray]


def parse_visit(state: State, history: Any = None, viewing: Sequence[str] = ()) -> Visit | None:
    """Take ratings by item, items or records oldest first, or a table; then a page's items."""
    records = _records(history) + [{"item": item, "type": "view"} for item in viewing]
    if not records:
        return None
    given = [record.get("item") for record in records]
    if None in given:
        raise QuadwalkError("every event of a history needs an item")
    ids, named = state.items.normalise(given), set().union(*records)
    details = {name: _column(records, name) for name in DETAILS if name in named}
    if "basket" in named:
        details["basket"] = _basket_codes([record.get("basket") for record in records])
    details["time"] = _dated(details.get("time"), len(ids), state.latest)

    items = state.items.find(ids)
    if unknown_ids := state.items.unknown(ids):
        log.warning(f"{_LEFT_OUT}: {few(unknown_ids)}")
        known = items != UNKNOWN
        items, details = items[known], {name: column[known] for name, column in details.items()}
    return Visit(items, details)


def read_visitors(state: State, source: Any) -> tuple[pl.Series, Events]:
    """The visitors of a table, in its order, and their events as `parse_visit` would take them."""
    table = read_events(source, usual=usual_options(state.reading))
    if "basket" in table:  # a guest's basket is a visitor too
        table = table.with_columns(pl.coalesce("user", "basket"), pl.col("basket").rank("dense"))
    if "time" in table:
        time = pl.col("time").fill_null(-LARGEST_TIME)
    else:
        time = state.latest + _time_step(state.latest) * pl.int_range(1, pl.len() + 1).over("user")
    visitors = table["user"].unique(maintain_order=True)
    codes = table.drop("id", strict=False).with_columns(
        time=time,
        user=pl.col("user").cast(pl.Enum(visitors)).to_physical(),
        item=pl.col("item").cast(pl.Enum(state.items.ids), strict=False).to_physical(),
    )
    if codes["item"].has_nulls():
        unknown_ids = table["item"].filter(codes["item"].is_null()).unique(maintain_order=True)
        log.warning(f"{_LEFT_OUT}: {few(unknown_ids.to_list())}")
        codes = codes.drop_nulls("item")
    users, items = (codes[name].cast(pl.UInt32).to_numpy() for name in ("user", "item"))
    return visitors, Events.sort(users, items, details_of(codes), len(visitors))


def _records(history: Any) -> list[Mapping[str, Any]]:
    if history is None:
        return []
    if isinstance(history, Mapping):
        return [{"item": item, "rating": rating} for item, rating in history.items()]
    if is_table(history):
        table = read_history(history)
        if "time" in table.columns:  # in a table, as in a fit, an event with no time is the oldest
            table = table.with_columns(table["time"].fill_null(-LARGEST_TIME))
        return list(table.iter_rows(named=True))
    if isinstance(history, str | bytes) or not hasattr(history, "__iter__"):
        return [{"item": history}]
    return [_record(entry) for entry in history]


def _record(entry: Any) -> Mapping[str, Any]:
    if isinstance(entry, tuple) and len(entry) == 2:
        return {"item": entry[0], "rating": entry[1]}
    return entry if hasattr(entry, "get") else {"item": entry}


def _column(records: list[Mapping[str, Any]], name: str) -> np.ndarray:
    blank = BLANKS[name]
    return np.array([_detail(record, name, blank) for record in records], blank.dtype)


def _basket_codes(baskets: list[Any]) -> np.ndarray:
    """Codes from 1, in the order of the ids as a fit numbers them."""
    ids = [None if basket is None or basket != basket else as_id(basket) for basket in baskets]
    codes = {basket: code for code, basket in enumerate(sorted(filter(None, set(ids))), 1)}
    return np.array([codes.get(basket or "", NO_LABEL) for basket in ids], np.uint32)


def _detail(record: Mapping[str, Any], name: str, blank: np.generic) -> Any:
    value: Any = record.get(name)
    try:
        if value is None or value != value:
            return blank
        if name == "type":
            return _TYPES[value]
        if name == "time" and isinstance(value, datetime):
            value = value.replace(tzinfo=value.tzinfo or UTC).timestamp()
        if abs(number := float(value)) <= _LARGEST[name]:
            return number
    except (KeyError, TypeError, ValueError, OverflowError):
        pass
    wanted = ", ".join(_TYPES) if name == "type" else f"a number within ±{_LARGEST[name]:g}"
    raise QuadwalkError(f"item {record['item']!r} has {name} {value!r}; expected {wanted}")


def _dated(times: np.ndarray | None, count: int, latest: float) -> np.ndarray:
    """Events with no time are the newest, in the order given."""
    if times is None:
        return latest + _time_step(latest) * np.arange(1.0, count + 1)
    if undated := [place for place, time in enumerate(times.tolist()) if time == -math.inf]:
        times[undated] = _dated(None, len(undated), times.max(initial=latest))
    return times


def _time_step(latest: float) -> float:
    return max(1.0, 2 * math.ulp(latest))


def histories_for(
    state: State, users: np.ndarray, visit: Visit | None = None, visitors: Events | None = None
) -> Histories:
    """A history for each numbered user, empty for an unknown one, each followed by `visit`.

    With `visitors`, the numbers are its rows.
    """
    held = state.events if visitors is None else visitors
    numbers, width = users.tolist(), state.recommender.catalogue.size
    if visit is not None and numbers == [UNKNOWN]:
        nobody = np.zeros(len(visit.items), np.uint32)
        return Events.sort(nobody, visit.items, visit.details, 1).histories(width)
    if UNKNOWN in numbers:
        known = users != UNKNOWN
        events = held.take(users[known])
        events = events._replace(indptr=events.indptr[offsets(known)])
    else:
        events = held.take(users)
    return (events if visit is None else _followed_by(events, visit)).histories(width)


def _followed_by(events: Events, visit: Visit) -> Events:
    count = events.height

    def joined(stored: np.ndarray, added: np.ndarray) -> np.ndarray:
        return np.concatenate([stored, *[added] * count])

    old, new = events.details, visit.details
    if "basket" in old and "basket" in new:  # the visit's baskets are not the stored ones
        codes = new["basket"]
        new = new | {"basket": np.where(codes == NO_LABEL, codes, codes + old["basket"].max())}
    details = {
        name: joined(
            old[name] if name in old else np.full(len(events.item), blank),
            new[name] if name in new else np.full(len(visit.items), blank),
        )
        for name, blank in BLANKS.items()
        if name in old or name in new
    }
    visitors = np.arange(count, dtype=np.uint32).repeat(len(visit.items))
    users = np.concatenate([events.user, visitors])
    return Events.sort(users, joined(events.item, visit.items), details, count)
