"""What kind of data this is, which decides the starts, the routes and the hold-out."""

from typing import NamedTuple

import numpy as np

from quadwalk.graph import Graph
from quadwalk.methods.quad.sampling import hash_fraction
from quadwalk.methods.quad.truncation import truncate

_SAMPLE_EVENTS = 2_000_000  # enough to tell the traits
_BASKET_SIZE = 4  # mean items at one time, above which their order says little


class Traits(NamedTuple):
    timed: bool  # times put the histories in order
    graded: bool  # there are ratings, or strengths that differ
    baskets: bool  # many items come at one time

    @property
    def sequential(self) -> bool:
        return self.timed and not self.baskets

    @staticmethod
    def of(graph: Graph) -> "Traits":
        fractions = hash_fraction(graph.user_hashes)
        share = max(_SAMPLE_EVENTS / len(graph.events.item), fractions.min())
        histories = graph.histories(np.flatnonzero(fractions <= share))
        links, _, steps = truncate(histories, timed=True)
        distinct_times = steps[links.indptr[1:][links.lengths > 0] - 1] + 1
        mostly_dated = np.isfinite(histories.time).sum() > len(histories.time) / 2
        timed = mostly_dated and np.sum(distinct_times > 1) > np.sum(links.lengths > 1) / 4
        scale = graph.catalogue.scale
        return Traits(
            timed=bool(timed),
            graded=bool((links.values != 1).any() or (scale and scale.spread)),
            baskets=bool(timed and len(steps) > _BASKET_SIZE * distinct_times.sum()),
        )
