"""Histories for a request: what is stored of a user, with whatever the caller adds."""

import math
from collections.abc import Mapping
from datetime import UTC, datetime
from os import PathLike
from typing import Any, NamedTuple

import numpy as np

from quadwalk.errors import QuadwalkError
from quadwalk.graph import Events, Histories
from quadwalk.graph.events import BLANKS, details_of
from quadwalk.io import as_id, read_history
from quadwalk.kernels.sparse import offsets
from quadwalk.model.names import UNKNOWN, as_ids, few
from quadwalk.model.state import State
from quadwalk.progress import log

_TYPES = {"purchase": 0, "cart": 1, "view": 2}
_LARGEST = {"rating": 1e9, "quantity": 1e9, "time": 1e19}


class Visit(NamedTuple):
    """Events given with a request, on known items."""

    items: np.ndarray
    details: dict[str, np.ndarray]


def parse_visit(state: State, history: Any = None, viewing: Any = None) -> Visit | None:
    """Take ratings by item, items or records oldest first, or a table; then a page's items."""
    if history is None and viewing is None:
        return None
    ids, details = _columns(() if history is None else history)
    if viewing is not None:
        page, views = _columns([{"item": item, "type": "view"} for item in as_ids(viewing)])
        ids += page
        details = {name: np.concatenate([details[name], views[name]]) for name in BLANKS}

    # Events with no time are the newest, in the order given.
    times, undated = details["time"], np.isnan(details["time"])
    latest = times[~undated].max(initial=state.recommender.catalogue.now or 0.0)
    times[undated] = latest + max(1.0, math.ulp(latest)) * np.arange(1, undated.sum() + 1)

    items = state.items.find(ids)
    known = items != UNKNOWN
    if not known.all():
        strangers = [ids[place] for place in np.flatnonzero(~known)]
        log.warning(f"Left out of the history, as the model does not know them: {few(strangers)}")
    return Visit(items[known], {name: column[known] for name, column in details.items()})


def _columns(history: Any) -> tuple[list[str], dict[str, np.ndarray]]:
    blanks = BLANKS | {"time": np.float64(np.nan)}
    if isinstance(history, PathLike) or hasattr(history, "columns"):
        table = read_history(history)
        absent = {name: np.full(len(table), blank) for name, blank in blanks.items()}
        return table["item"].to_list(), absent | {n: c.copy() for n, c in details_of(table).items()}
    if isinstance(history, Mapping):
        records = [{"item": item, "rating": rating} for item, rating in history.items()]
    else:
        entries = history if isinstance(history, list | tuple) else as_ids(history)
        records = [entry if isinstance(entry, Mapping) else {"item": entry} for entry in entries]
    if any(record.get("item") is None for record in records):
        raise QuadwalkError("every event of a history needs an item")
    details = {
        name: np.array([_detail(record, name, blank) for record in records], blank.dtype)
        for name, blank in blanks.items()
    }
    return [as_id(record["item"]) for record in records], details


def _detail(record: Mapping[str, Any], name: str, blank: np.generic) -> Any:
    value = record.get(name)
    if value is None or value != value:
        return blank
    if isinstance(value, datetime):
        value = value.replace(tzinfo=value.tzinfo or UTC).timestamp()
    try:
        if name == "type":
            return _TYPES[value]
        if abs(float(value)) <= _LARGEST[name]:
            return float(value)
    except (KeyError, TypeError, ValueError, OverflowError):
        pass
    wanted = ", ".join(_TYPES) if name == "type" else f"a number within ±{_LARGEST[name]:g}"
    raise QuadwalkError(f"item {record['item']!r} has {name} {value!r}; expected {wanted}")


def histories_for(state: State, users: np.ndarray, visit: Visit | None = None) -> Histories:
    """A history for each numbered user, empty for an unknown one, each followed by `visit`."""
    known = users != UNKNOWN
    events = state.events.take(users[known])
    if not known.all():
        events = events._replace(indptr=events.indptr[offsets(known)])
    if visit is not None:
        count, stored = len(users), events.details
        visitors = np.arange(count, dtype=np.uint32).repeat(len(visit.items))
        details = {
            name: np.concatenate(
                [stored.get(name, np.full(len(events.item), blank)), *[visit.details[name]] * count]
            )
            for name, blank in BLANKS.items()
        }
        items = np.concatenate([events.item, *[visit.items] * count])
        events = Events.sort(np.concatenate([events.user, visitors]), items, details, count)
    return events.histories(len(state.items))
