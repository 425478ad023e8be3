"""What kind of data this is, which decides the starts, the routes and the hold-out."""

from typing import NamedTuple

import numpy as np

from quadwalk.graph import Graph
from quadwalk.methods.quad.odd_times import OddTimes
from quadwalk.methods.quad.sampling import hash_fraction
from quadwalk.methods.quad.truncation import truncate

_SAMPLE_EVENTS = 2_000_000  # enough to tell the traits
_BASKET_SIZE = 4  # mean items at one time, above which their order says little
# Times count if they order this share of the histories. A shop may see few customers twice.
_MIN_ORDERED = 0.02
_MIN_REPEATED = 0.02  # of the events; with fewer, a second blend for repeats is not worth its time
_MIN_DATED = 0.15  # of their items; with fewer, a hold-out in time would speak for too few


class Traits(NamedTuple):
    timed: bool  # times put histories in order
    graded: bool  # there are ratings, or strengths that differ
    baskets: bool  # many items come at one time
    dislike: float | None = None  # ratings up to this lead nowhere; None if any rating is the aim
    odd_times: OddTimes = OddTimes()
    personal: bool = True  # whether histories foretold the hold-out better than popularity did
    views: bool = True  # some events are views or carts, which leave an item eligible
    repeated: bool = False  # users often have an item again
    rated: float = 0  # the share of edges that have a rating

    @property
    def sequential(self) -> bool:
        return self.timed and not self.baskets

    @staticmethod
    def of(graph: Graph, aim: str = "any", odd_times: OddTimes | None = None) -> "Traits":
        fractions = hash_fraction(graph.user_hashes)
        share = max(_SAMPLE_EVENTS / len(graph.events.item), fractions.min())
        histories = graph.histories(np.flatnonzero(fractions <= share))
        links, entries, steps = truncate(histories, timed=True)
        dated = links.weighted(steps).where(np.isfinite(histories.time[entries]))
        distinct_times = dated.values[dated.indptr[1:][dated.lengths > 0] - 1] + 1
        several = links.lengths > 1  # only these have an order, and a lone event needs no time
        timed = np.sum(distinct_times > 1) > _MIN_ORDERED * np.sum(several)
        timed &= dated.lengths[several].sum() > _MIN_DATED * links.lengths[several].sum()
        scale = graph.catalogue.scale
        graded = bool(scale and scale.spread)
        return Traits(
            timed=bool(timed),
            graded=graded or bool((links.values != 1).any()),
            baskets=bool(timed and len(dated.values) > _BASKET_SIZE * distinct_times.sum()),
            dislike=scale.dislike if scale and graded and aim == "liked" else None,
            views=bool(graph.summed(lambda part: np.count_nonzero(part.events.type))),
            repeated=len(histories.time) < (1 - _MIN_REPEATED) * len(histories.events.item),
            rated=round(float(np.isfinite(histories.rating).mean()), 2),
            odd_times=odd_times or OddTimes(),
        )
