"""Holding out part of the events the way the future will come."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from quadwalk.graph import Events, Graph
from quadwalk.kernels.sequences import newest_first
from quadwalk.kernels.sparse import Sparse, gather_rows
from quadwalk.methods.quad.ground import latest_dates
from quadwalk.methods.quad.starts import Traits, scatter

MOST_USERS = 8000  # with histories of the usual length; more where they are short
_ENOUGH_USERS, _MOST_ROUNDS = 5000, 6
_RANDOM_SHARE, _DATE_SHARE, _MOST_LAST = 0.15, 0.04, 5
_RETURNING_SHARE = 0.3


class Round(NamedTuple):
    graph: Graph  # what is left to build on
    users: np.ndarray  # those who had something held out
    held: Events  # a row for each of them


def choose_holdout(graph: Graph, traits: Traits) -> str:
    """By date if the latest events speak for the users at large, else each user's last ones."""
    if not traits.timed:
        return "random"
    events = graph.events
    (date,) = latest_dates(events.time, [_DATE_SHARE])
    starts = events.indptr[:-1][np.diff(events.indptr) > 0]
    first, last = (pick.reduceat(events.time, starts) for pick in (np.minimum, np.maximum))
    return "date" if np.mean((first < date) & (last >= date)) >= _RETURNING_SHARE else "last"


def rounds(graph: Graph, holdout: str) -> Iterator[Round]:
    """One round on large data; on small data several, each holding out other events."""
    events, lots = graph.events, scatter(graph.user_hashes)
    lengths = np.diff(events.indptr)
    eligible = lengths > 1
    if not eligible.any():
        return
    # A short history has little to hold out, so it takes more of them to learn as much.
    wanted = MOST_USERS * np.clip(25 / np.median(lengths[eligible]), 1, 3)
    users = np.flatnonzero(eligible & (lots < wanted / eligible.sum()))
    sample, places = events.take(users), gather_rows(events.indptr, users)[1]
    count = int(np.clip(round(_ENOUGH_USERS / max(len(users), 1)), 1, _MOST_ROUNDS))

    for number in range(count):
        kept = np.ones(len(events.item), np.bool_)
        if holdout == "date":
            shares = [_DATE_SHARE * (number + 1), _DATE_SHARE * number]
            since, until = latest_dates(events.time, shares)
            kept = events.time < since
            held = (sample.time >= since) & (sample.time < (until if number else np.inf))
        elif holdout == "last":
            turn = _turns_from_the_end(sample)
            kept[places], held = turn > number, turn == number
        else:
            pairs = graph.user_hashes[users][sample.user] ^ graph.item_hashes[sample.item]
            if graph.repeats:
                pairs += (np.arange(len(pairs)) - sample.indptr[sample.user]).astype(np.uint64)
            held = (scatter(pairs) + number / count) % 1 < _RANDOM_SHARE
            kept[places] = ~held
        if kept.any() and held.any():
            yield Round(replace(graph, events=events.where(kept)), users, sample.where(held))


def _turns_from_the_end(events: Events) -> np.ndarray:
    """0 for each user's last few events, 1 for the few before them, and so on."""
    rows = Sparse.ones(events.indptr, events.item, 0)
    few = np.clip(rows.lengths // 8, 1, _MOST_LAST).repeat(rows.lengths)
    turns = np.empty(len(events.item), np.int64)
    turns[newest_first(events.indptr, events.time)[0]] = rows.places // few
    return turns
