"""From data to the state of a fitted model."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from quadwalk.data import Data
from quadwalk.data.interactions import sorted_events
from quadwalk.errors import QuadwalkError
from quadwalk.graph import Graph
from quadwalk.io.times import is_date
from quadwalk.methods import find_method
from quadwalk.methods.base import Recommender
from quadwalk.model.arguments import few
from quadwalk.model.forks import refuse_forked_child
from quadwalk.model.state import State
from quadwalk.progress import log


def time_unit(data: Data) -> str | None:
    """ "date" for seconds since 1970, "counter" for numbers that only order events, or None."""
    if "time" not in data.codes or not data.codes["time"].count():
        return None
    known = data.reading.get("time_unit") or data.reading.get("options", {}).get("time_unit")
    return known or ("date" if is_date(data.codes.select(pl.median("time")).item()) else "counter")


class SortedData(NamedTuple):
    """What a fit needs. It holds no reference to the unsorted events, which are as large."""

    without_events: Data
    graph: Graph
    event_ids: np.ndarray

    @staticmethod
    def of(data: Data, repeats: bool) -> "SortedData":
        refuse_forked_child()
        events, event_ids = sorted_events(data)
        graph = Graph.of(data, repeats, events)
        if not graph.catalogue.users:
            raise QuadwalkError("there are no events to fit on")
        reading = {**data.reading, "time_unit": time_unit(data)}
        return SortedData(
            replace(data, codes=data.codes.clear(), reading=reading), graph, event_ids
        )

    def state(self, method: Recommender[Any]) -> State:
        state = State.of(method, self.without_events, self.graph.events, self.event_ids)
        if state.fees:
            log.info(f"No list will hold these, as their titles name fees: {few(state.fees)}")
        return state


def fitted_state(data: Data, method: str, repeats: bool, settings: Mapping[str, Any]) -> State:
    kind = find_method(method)
    parsed, held = kind.settings_type.parse(settings), SortedData.of(data, repeats)
    return held.state(kind.fit(held.graph, parsed))


def refitted_state(data: Data, previous: Recommender[Any]) -> State:
    held = SortedData.of(data, previous.catalogue.repeats)
    return held.state(previous.refit(held.graph, previous))
