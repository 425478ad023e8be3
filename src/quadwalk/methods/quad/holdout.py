"""Holding out part of the events the way the future will come."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from quadwalk.data.interactions import Events
from quadwalk.graph import Graph
from quadwalk.kernels.sequences import newest_first
from quadwalk.kernels.sparse import Sparse, gather_rows
from quadwalk.methods.quad.sampling import hash_fraction, latest_dates
from quadwalk.methods.quad.traits import Traits

USUAL_USERS, USUAL_LENGTH = 8000, 25
# Users to learn from, over all splits. What sells changes with the date, so that takes more.
_ENOUGH = {"random": 7000, "last": 7000, "date": 12_000}
_MAX_SPLITS = {"random": 6, "last": 3, "date": 5}
_RANDOM_SHARE, _DATE_SHARE, _MOST_LAST = 0.15, 0.04, 5
_RETURNING_SHARE = 0.3
_MAX_SIMULATED, _ENOUGH_NEW = 0.1, 0.005
_NARROW_CATEGORY = 100  # members; a wider one says too little to lift an item into a list


class Split(NamedTuple):
    """Some users' events up to a point, and those that came true after it."""

    before: Events
    after: Events
    fractions: np.ndarray  # a number in [0, 1) for each of the users


class Fold(NamedTuple):
    graph: Graph  # what is left to build routes on: nothing that any cut has to foresee
    splits: list[Split]


def choose_holdout(graph: Graph, traits: Traits) -> str:
    """By date if the latest events speak for the users at large, else each user's last ones."""
    if not traits.timed:
        return "random"
    events = graph.events
    (date,) = latest_dates(events.time, [_DATE_SHARE])
    starts = events.indptr[:-1][np.diff(events.indptr) > 0]
    first, last = (pick.reduceat(events.time, starts) for pick in (np.minimum, np.maximum))
    return "date" if np.mean((first < date) & (last >= date)) >= _RETURNING_SHARE else "last"


def folds(graph: Graph, holdout: str) -> Iterator[Fold]:
    """One round on large data; on small data several, each holding out other events."""
    events, lengths = graph.events, np.diff(graph.events.indptr)
    eligible = lengths > 1
    if not eligible.any():
        return
    # A short history has little to hold out, so it takes more of them to learn as much. A long one
    # gives more only at random: the other splits take just its end.
    need = np.clip(
        USUAL_LENGTH / np.median(lengths[eligible]), 0.5 if holdout == "random" else 1, 3
    )
    wanted = USUAL_USERS * need
    users = np.flatnonzero(eligible & (hash_fraction(graph.user_hashes) < wanted / eligible.sum()))
    sample, places = events.take(users), gather_rows(events.indptr, users)[1]
    fractions, known = (
        hash_fraction(~graph.user_hashes[users]),
        ~_simulated_new_items(graph, holdout),
    )
    enough, most = _ENOUGH[holdout] * min(need, 1), _MAX_SPLITS[holdout]
    count = int(np.clip(round(enough / len(users)), 1, most))

    def fold_of(left: Graph, splits: list[tuple[np.ndarray, np.ndarray]]) -> Iterator[Fold]:
        if not known.all():
            left = left.changed(lambda part: part.where(known[part.events.item]))
        if len(left.events.item):
            yield Fold(
                left,
                [
                    Split(sample.where(before & known[sample.item]), sample.where(after), fractions)
                    for before, after in splits
                ],
            )

    kept = np.ones(len(events.item), np.bool_)
    if holdout == "random":
        numbers = _splits_at_random(graph, users, sample)
        for number in range(count):
            kept[places] = numbers != number
            yield from fold_of(graph.where(kept), [(numbers != number, numbers == number)])
        return
    if holdout == "date":
        dates = latest_dates(events.time, [_DATE_SHARE * (number + 1) for number in range(count)])
        numbers = np.sum([sample.time < date for date in dates], axis=0)
        left = graph.changed(lambda part: part.where(part.events.time < dates[-1]))
    else:
        numbers = _splits_from_the_end(sample)
        kept[places] = numbers >= count
        left = graph.where(kept)
    # Cuts in time share one build of the routes, on what came before them all.
    yield from fold_of(left, [(numbers > number, numbers == number) for number in range(count)])


def _simulated_new_items(graph: Graph, holdout: str) -> np.ndarray:
    """Items that play untouched ones, so that the blend learns what categories alone are worth."""
    categories, events = graph.categories, graph.events
    narrow = categories.column_counts()[categories.indices] <= _NARROW_CATEGORY
    telling = categories.weighted(narrow).row_sums() > 0
    share = np.sum(telling & (graph.catalogue.degree == 0)) / max(telling.sum(), 1)
    if holdout == "date" and share:
        (date,) = latest_dates(events.time, [_DATE_SHARE])
        before = np.bincount(events.item[events.time < date], minlength=graph.size)
        if np.mean(before[events.item[events.time >= date]] == 0) >= _ENOUGH_NEW:
            share = 0  # real newcomers teach it better
    return telling & (hash_fraction(graph.item_hashes) < min(share, _MAX_SIMULATED))


def _splits_at_random(graph: Graph, users: np.ndarray, sample: Events) -> np.ndarray:
    """A number for each event; without repeats, the same for all of a user's events on an item."""
    pairs = graph.user_hashes[users][sample.user] ^ graph.item_hashes[sample.item]
    if graph.repeats:
        pairs += (np.arange(len(pairs)) - sample.indptr[sample.user]).astype(np.uint64)
    return (hash_fraction(pairs) / _RANDOM_SHARE).astype(np.int64)


def _splits_from_the_end(events: Events) -> np.ndarray:
    """0 for each user's last few events, 1 for the few before them, and so on."""
    rows = Sparse.ones(events.indptr, events.item, 0)
    few = np.clip(rows.lengths // 8, 1, _MOST_LAST).repeat(rows.lengths)
    numbers = np.empty(len(events.item), np.int64)
    numbers[newest_first(events.indptr, events.time)[0]] = rows.places // few
    return numbers
