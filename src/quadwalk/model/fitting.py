"""From data to the state of a fitted model."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import polars as pl

from quadwalk.data import Data
from quadwalk.data.interactions import sorted_events
from quadwalk.errors import QuadwalkError
from quadwalk.graph import Graph
from quadwalk.io.times import is_date
from quadwalk.methods import find_method
from quadwalk.methods.base import Recommender
from quadwalk.model.forks import refuse_forked_child
from quadwalk.model.state import State


def time_unit(data: Data) -> str | None:
    """ "date" for seconds since 1970, "counter" for numbers that only order events, or None."""
    if "time" not in data.codes or not data.codes["time"].count():
        return None
    known = data.reading.get("time_unit") or data.reading.get("options", {}).get("time_unit")
    return known or ("date" if is_date(data.codes.select(pl.median("time")).item()) else "counter")


def fitted_state(data: Data, method: str, repeats: bool, settings: Mapping[str, Any]) -> State:
    kind = find_method(method)
    return _fitted(data, repeats, partial(kind.fit, settings=kind.settings_type.parse(settings)))


def refitted_state(data: Data, previous: Recommender[Any]) -> State:
    return _fitted(data, previous.catalogue.repeats, partial(previous.refit, previous=previous))


def _fitted(data: Data, repeats: bool, fit: Callable[[Graph], Recommender[Any]]) -> State:
    refuse_forked_child()
    events, event_ids = sorted_events(data)
    graph = Graph.of(data, repeats, events)
    if not graph.catalogue.users:
        raise QuadwalkError("there are no events to fit on")
    data = replace(data, reading={**data.reading, "time_unit": time_unit(data)})
    return State.of(fit(graph), data, events, event_ids)
