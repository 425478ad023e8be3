"""Simulated new items, from which the blend learns what content alone is worth.

In some batches a part of the catalogue passes for new: only nominations of new items can bring
it, and it keeps only the signals that need none of its events. The parts take turns, so that
every item is met as new, and no table has to be built again.
"""

from itertools import cycle
from typing import NamedTuple

import numpy as np

from quadwalk.graph import Graph
from quadwalk.methods.quad.pipeline import Pipeline
from quadwalk.methods.quad.routes import NewItems
from quadwalk.methods.quad.routes.content import ContentRoute
from quadwalk.methods.quad.sampling import hash_fraction, latest_dates

_PARTS = 4  # fewer leave a simulated item fewer neighbours with events than a real one has
# The share of batches in which simulated items compete with the rest. Real untouched items compete
# in the others and are seldom hit, so the more of those a catalogue has, the lower new items rank.
_MIXED = 1 / 3
# Shares of batches that are repeated with new items alone, at these shares of untouched items.
# More orders new items better by their text or vectors, and slows the fit.
_UNTOUCHED, _ONLY_NEW = (0.05, 0.2), (0.1, 0.5)
# With this share of the latest events on real new items, dates show how those fare.
_LATEST, _ENOUGH_REAL = 0.04, 0.005


class Simulation(NamedTuple):
    pipelines: list[Pipeline]  # one for each part of the catalogue
    mixed: float
    only_new: float

    def assign(self, batches: list[int]) -> tuple[dict[int, int], dict[int, int]]:
        """The batches with simulated items among the rest, and those to repeat with them alone.

        Each comes with its part of the catalogue.
        """
        mixed, only_new = (_evenly(batches, share) for share in (self.mixed, self.only_new))
        return (
            dict(zip(mixed, cycle(range(_PARTS)), strict=False)),
            dict(zip(only_new, cycle(reversed(range(_PARTS))), strict=False)),
        )


def simulate_new_items(pipeline: Pipeline, graph: Graph, holdout: str) -> Simulation:
    if NewItems.name not in pipeline.routes:
        return Simulation([], 0, 0)
    parts, touched = (
        (hash_fraction(graph.item_hashes) * _PARTS).astype(int),
        pipeline.catalogue.degree > 0,
    )
    only_new = float(np.interp(np.mean(graph.catalogue.degree == 0), _UNTOUCHED, _ONLY_NEW))
    return Simulation(
        [pipeline.simulating(touched & (parts == part)) for part in range(_PARTS)],
        0 if "date" in holdout and _share_on_new(graph) >= _ENOUGH_REAL else _MIXED,
        only_new * any(isinstance(route, ContentRoute) for route in pipeline.routes.values()),
    )


def _share_on_new(graph: Graph) -> float:
    """The share of the latest events that are on items with none before."""
    events = graph.events
    (date,) = latest_dates(events.time, [_LATEST])
    before = np.bincount(events.item[events.time < date], minlength=graph.size)
    return float(np.mean(before[events.item[events.time >= date]] == 0))


def _evenly(batches: list[int], share: float) -> list[int]:
    return [each for n, each in enumerate(batches) if int((n + 1) * share) > int(n * share)]
