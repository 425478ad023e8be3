"""From data to the state of a fitted model."""

from collections.abc import Mapping
from typing import Any

from quadwalk.data import Data
from quadwalk.data.interactions import sorted_events
from quadwalk.errors import QuadwalkError
from quadwalk.graph import Graph
from quadwalk.methods import find_method
from quadwalk.model.state import State


def fitted_state(data: Data, method: str, repeats: bool, settings: Mapping[str, Any]) -> State:
    kind = find_method(method)
    checked = kind.settings_type.parse(settings)
    events, event_ids = sorted_events(data)
    graph = Graph.of(data, repeats, events)
    if not graph.catalogue.users:
        raise QuadwalkError("there are no events to fit on")
    return State.of(kind.fit(graph, checked), data, events, event_ids)
