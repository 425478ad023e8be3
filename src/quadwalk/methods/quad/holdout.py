"""Hiding part of the events the way the future will come."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from quadwalk.data.interactions import Events
from quadwalk.graph import Graph
from quadwalk.kernels.sparse import gather_rows
from quadwalk.methods.quad.cleaning import count_events
from quadwalk.methods.quad.sampling import hash_fraction, known_times, latest_dates
from quadwalk.methods.quad.splits import at_random, by_date, from_the_end, times_of
from quadwalk.methods.quad.traits import Traits

# Users to sample, if their histories are of the usual length. More cost time and add little.
USUAL_USERS, USUAL_LENGTH = 8000, 25
# Examples to aim for, over all splits. What sells changes with the date, so that takes more.
_EXAMPLES = {"random": 7000, "last": 7000, "date": 12_000}
_MAX_SPLITS = {"random": 6, "last": 3, "date": 5}  # more leave less to build the routes on
_DATE_SHARE = 0.04  # of the events in each split by date
# With fewer examples than the first, splits by date widen, up to a share; with fewer than the
# second even so, users' last baskets top them up. Those teach less, as they span all seasons.
_WIDEN_BELOW, _MIN_DATE_EXAMPLES, _MAX_DATE_SHARE = 1000, 400, 0.06
# Routes built just before a date teach the blend to trust them as it should. Past this many
# events in all, dates share a build.
_BUILD_EVENTS = 2_500_000
_SAME_VISIT = 1e-3  # of the data's span: events closer than this belong to one visit
_IN_VISIT = 0.2, 0.7  # shares of histories that end within a visit, over which `last` takes over
_RETURNING = 0.2, 0.4  # shares of users active after the date, over which dates take over


class HoldoutSplit(NamedTuple):
    """Some users' events up to a point, and those that came true after it."""

    before: Events
    after: Events
    fractions: np.ndarray  # (n_users,): hash fractions, by which batches are formed
    users: np.ndarray  # (n_users,): their rows in the graph


class Fold(NamedTuple):
    graph: Graph  # what is left to build routes on: nothing that any split has to foresee
    splits: list[HoldoutSplit]


class _Sample(NamedTuple):
    users: np.ndarray
    events: Events
    positions: np.ndarray  # (n_events,): where the events are in the graph's
    fractions: np.ndarray

    def split(self, before: np.ndarray, after: np.ndarray) -> HoldoutSplit:
        return HoldoutSplit(
            self.events.where(before), self.events.where(after), self.fractions, self.users
        )

    def splits_in_time(self, numbers: np.ndarray, count: int) -> list[HoldoutSplit]:
        return [self.split(numbers > number, numbers == number) for number in range(count)]


class HoldoutFolds(NamedTuple):
    kind: str  # "random", "last", "date" or "date and last"
    folds: list[Fold]  # one on large data, and else several


def hold_out(graph: Graph, traits: Traits, kind: str) -> HoldoutFolds:
    if _baskets_are_histories(graph):
        graph = graph.changed(_without_baskets)
    if kind == "random" or not traits.timed:
        kind, folds = "random", list(_random_folds(graph, traits))
    else:
        kind, folds = _in_time(graph, kind)
    return HoldoutFolds(kind, [fold for fold in folds if len(fold.graph.events.item)])


def _baskets_are_histories(graph: Graph) -> bool:
    """Whether no user has two baskets, as where sessions stand in for users."""
    events = graph.events
    if not len(events.basket) or not len(events.time):
        return False
    starts = events.indptr[:-1][np.diff(events.indptr) > 0]
    low, high = (pick.reduceat(events.basket, starts) for pick in (np.minimum, np.maximum))
    return bool((low == high).all())


def _without_baskets(graph: Graph) -> Graph:
    return replace(graph, events=graph.events._replace(basket=graph.events.basket[:0]))


def _sample(graph: Graph, eligible: np.ndarray, wanted: float) -> _Sample:
    share = wanted / max(int(eligible.sum()), 1)
    users = np.flatnonzero(eligible & (hash_fraction(graph.user_hashes) < share))
    positions = gather_rows(graph.events.indptr, users)[1]
    fractions = hash_fraction(~graph.user_hashes[users])
    return _Sample(users, graph.events.take(users), positions, fractions)


def _need(graph: Graph, eligible: np.ndarray, least: float) -> float:
    """How many times the usual users to sample: a short history has little to hide."""
    lengths = np.diff(graph.events.indptr)[eligible]
    return float(np.clip(USUAL_LENGTH / np.median(lengths), least, 3))


def _count(kind: str, users: float, need: float) -> int:
    return int(np.clip(round(_EXAMPLES[kind] * min(need, 1) / max(users, 1)), 1, _MAX_SPLITS[kind]))


def _random_folds(graph: Graph, traits: Traits) -> Iterator[Fold]:
    eligible = np.diff(graph.events.indptr) > 1
    eligible[graph.n_users :] = False
    if not eligible.any():
        return
    need = _need(graph, eligible, 0.5)  # only at random does a long history give more
    sample = _sample(graph, eligible, USUAL_USERS * need)
    hashes = graph.user_hashes[sample.users], graph.item_hashes
    numbers = at_random(sample.events, *hashes, traits.baskets, graph.repeats or traits.repeated)
    kept = np.ones(len(graph.events.item), np.bool_)
    for number in range(_count("random", len(sample.users), need)):
        kept[sample.positions] = known = numbers != number
        yield Fold(graph.where(kept), [sample.split(known, ~known)])


def _in_time(graph: Graph, kind: str) -> tuple[str, list[Fold]]:
    """What came after some dates, and the last baskets of users who stopped before.

    Only dates show the blend what sells now. Last baskets show it how a visit goes on, and
    supply examples where few users return. `auto` moves between the two by degrees.
    """
    first, last = _first_and_last(graph)
    eligible = first < last
    if not eligible.any():
        return "last", []
    need = _need(graph, eligible, 1)
    wanted = USUAL_USERS * need
    within_visit = _within_visit(graph, _sample(graph, eligible, wanted).events)
    (date,) = latest_dates(graph.events.time, [_DATE_SHARE])
    returning = int(np.sum((first < date) & (last >= date)))
    # Near 1 where histories end within a visit and few users are still active, else near 0.
    auto = np.interp(within_visit, _IN_VISIT, [0, 1])
    auto *= np.interp(returning / eligible.sum(), _RETURNING, [1, 0])
    last_share = {"last": 1, "date": 0, "auto": float(auto)}[kind]

    dates = _dates(graph, min(returning, wanted), need, 1 - last_share)
    stopped = eligible & (last < min(dates, default=np.inf))
    sample = _sample(graph, eligible & ~stopped, wanted * (1 - last_share))
    splits = sample.splits_in_time(by_date(sample.events, dates), len(dates))
    examples = sum(map(_examples, splits))
    builds = int(np.clip(_BUILD_EVENTS // count_events(graph), 1, max(len(dates), 1)))
    groups = np.array_split(np.arange(len(dates)), builds)
    folds = [Fold(graph, [splits[number] for number in group]) for group in groups]
    kinds = ["date"] * (examples > 0)

    lacking = _MIN_DATE_EXAMPLES - examples if kind == "auto" else 0
    sample = _sample(graph, stopped, max(wanted * last_share, lacking))
    if len(sample.users):
        count = _count(
            "last", len(sample.users), need * max(last_share, lacking / _EXAMPLES["last"])
        )
        numbers = _last_numbers(graph, sample, within_visit)
        kept = np.ones(len(graph.events.item), np.bool_)
        kept[sample.positions] = numbers >= count
        folds[-1] = Fold(
            graph.where(kept), folds[-1].splits + sample.splits_in_time(numbers, count)
        )
        kinds.append("last")
    if dates:
        folds = [_before(fold, dates[group[-1]]) for fold, group in zip(folds, groups, strict=True)]
    return " and ".join(kinds) or kind, folds


def _before(fold: Fold, date: float) -> Fold:
    graph = fold.graph.changed(lambda part: part.where(times_of(part.events) < date))
    return Fold(graph, fold.splits)


def _first_and_last(graph: Graph) -> tuple[np.ndarray, np.ndarray]:
    """(n_rows,): the times of each named user's first event and last; NaN for the others."""
    events = graph.events
    active = np.flatnonzero(np.diff(events.indptr))
    ends = np.full((2, events.height), np.nan)
    for row, pick in zip(ends, (np.minimum, np.maximum), strict=True):
        row[active] = pick.reduceat(events.time, events.indptr[active])
    ends[:, graph.n_users :] = np.nan
    return ends[0], ends[1]


def _within_visit(graph: Graph, events: Events) -> float:
    """The share of these users whose last two times, or baskets, belong to one visit."""
    times = times_of(events)
    latest = np.maximum.reduceat(times, events.indptr[:-1])
    earlier = np.where(times < latest[events.user], times, -np.inf)
    gaps = latest - np.maximum.reduceat(earlier, events.indptr[:-1])
    low, high = np.quantile(known_times(graph.events.time), [0.02, 0.98])
    return float(np.mean(gaps < _SAME_VISIT * (high - low)))


def _dates(graph: Graph, returning: float, need: float, weight: float) -> list[float]:
    """Where each split by date starts, latest first, if the first would have `returning` users."""
    count = _count("date", returning, need)
    share = np.clip(
        _DATE_SHARE * _WIDEN_BELOW / max(count * returning, 1), _DATE_SHARE, _MAX_DATE_SHARE
    )
    shares = [share * (number + 1) for number in range(round(count * weight))]
    return sorted(set(latest_dates(graph.events.time, shares)), reverse=True)


def _last_numbers(graph: Graph, sample: _Sample, within_visit: float) -> np.ndarray:
    """In a stream of clicks or ratings, equal times are a coarse clock and no basket."""
    events = sample.events
    if len(events.basket) or within_visit < _IN_VISIT[1]:
        return from_the_end(events)
    pairs = graph.user_hashes[sample.users][events.user] ^ graph.item_hashes[events.item]
    return from_the_end(events, hash_fraction(pairs))


def _examples(split: HoldoutSplit) -> int:
    return int(np.sum((np.diff(split.before.indptr) > 0) & (np.diff(split.after.indptr) > 0)))
