"""Splitting `quad`'s scores into parts that sum to them."""

import numpy as np

from quadwalk.data.interactions import Histories
from quadwalk.kernels.lists import contributions
from quadwalk.kernels.pools import Pool
from quadwalk.methods.base import Criteria, Parts, Tables, single
from quadwalk.methods.quad.related.alternatives import TEXT_TABLES
from quadwalk.methods.quad.routes.base import add
from quadwalk.methods.quad.scoring import Scored, Scorer
from quadwalk.methods.quad.signals import HISTORY_ROWS
from quadwalk.methods.quad.starts import Query

_CLOSE_TABLES = "related/neighbours", *TEXT_TABLES
_OF_EVENTS = "popularity", "recency", "mean rating"
_MIN_RISE = -5  # of the logit; below it the parts would dwarf the score that they sum to


def attribute(scorer: Scorer, history: Histories, items: np.ndarray, criteria: Criteria) -> Parts:
    """Credit each signal for lifting an item above a typical candidate that nothing leads to."""
    parts = Parts(np.zeros((len(items), len(history.links.indices))))
    query = scorer.prepare(history, criteria)
    if len(query.unusable):
        return parts
    first = scorer.first(query)
    scored = _scored(scorer, query, first, items)
    extractor, scores = scorer.pipeline.signals, scored.scores[0, : len(items)]
    signals = scored.signals[0, :, : len(items)]
    logits = scorer.blend.attribute(signals, _reference(scorer, first)) * (not len(query.blank))
    rises = {name: logits[rows] for name, rows in extractor.rows.items()}
    for name, values in scored.adjustments.items():
        rises[name] = np.vstack([rises[name], values[:, : len(items)]])
    # The same rule carries the parts through the softmax: score = baseline * exp(rise).
    rise = np.vstack(list(rises.values())).sum(axis=0).clip(_MIN_RISE, None)
    slopes = scores * np.divide(-np.expm1(-rise), rise, out=np.ones_like(rise), where=rise != 0)
    credited = np.zeros(len(items))
    for name, own in rises.items():
        if own.any():
            extractor.routes[name].explain(query, items, own * slopes, parts)
            credited += own.sum(axis=0) * slopes
    add(parts.other, "popularity" if len(query.blank) else "baseline", scores - credited)
    # What the blend makes of a new item's lack of events is no popularity.
    if (new := scorer.pipeline.catalogue.degree[items] == 0).any():
        for name in [name for name in _OF_EVENTS if name in parts.other]:
            add(parts.other, "new item", parts.other[name] * new)
            parts.other[name] = parts.other[name] * ~new
    return parts


def related_to(tables: Tables, sources: np.ndarray, items: np.ndarray) -> np.ndarray | None:
    """(n_items, n_sources) bool: whether either is among the other's close neighbours.

    An item that nearly everyone has adds to nearly every score, but is close to few items.
    """
    present = [tables[name] for name in _CLOSE_TABLES if name in tables]
    if not present:
        return None
    related, width = items[:, None] == sources, present[0].width
    for table in present:
        related |= contributions(single(sources, width), table, items) > 0
        related |= contributions(single(items, width), table, sources).T > 0
    return related


def _scored(scorer: Scorer, query: Query, first: Scored, items: np.ndarray) -> Scored:
    """`items` as one user's pool, each with the score that it has in a list."""
    matches = (items[:, None] == first.pool.items) & first.pool.filled
    pooled, positions = matches.any(axis=1), matches.argmax(axis=1)
    pool = Pool.of(items)
    if pooled.all():
        adjustments = {name: values[:, positions] for name, values in first.adjustments.items()}
        signals, scores = first.signals[:, :, positions], first.scores[:, positions]
        return Scored(pool, signals, adjustments, first.normalisers, scores)
    scored = scorer.further(query, first, pool)
    scored.scores[0, np.flatnonzero(pooled)] = first.scores[0, positions[pooled]]
    return scored


def _reference(scorer: Scorer, first: Scored) -> np.ndarray:
    """(n_signals, 1): the pool's mean for the history's and dense routes' signals, else 0."""
    extractor, signals = scorer.pipeline.signals, first.signals[0, :, : max(first.pool.sizes[0], 1)]
    reference = np.zeros((len(signals), 1))
    dense = [extractor.rows[name] for name, route in extractor.routes.items() if route.dense]
    for rows in (HISTORY_ROWS, *dense):
        reference[rows, 0] = signals[rows].mean(axis=1)
    return reference
