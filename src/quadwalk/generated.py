"""A generated film catalogue and its ratings, the same for the same seed, at any size.

Films come in series, and series in niches of a category. A user drifts through a few niches,
picks films by popularity, and often goes on to the sequel.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import polars as pl

from quadwalk.errors import QuadwalkError

_NOUNS = {
    "Action": "Pursuit Convoy Standoff Getaway Strike Barricade Ambush",
    "Adventure": "Voyage Compass Summit Island Expedition Atlas Lagoon",
    "Animation": "Teapot Penguin Balloon Hedgehog Kite Acorn Puddle",
    "Comedy": "Picnic Mix-Up Reunion Holiday Blunder Banquet Prank",
    "Crime": "Heist Ledger Syndicate Verdict Vault Ransom Racket",
    "Documentary": "Glacier Reef Archive Migration Canopy Delta Workshop",
    "Drama": "Inheritance Harvest Promise Orchard Homecoming Winter Debt",
    "Fantasy": "Dragon Crown Spell Kingdom Amulet Griffin Tower",
    "Horror": "Cellar Crypt Haunting Scarecrow Attic Marsh Howl",
    "Mystery": "Cipher Alibi Riddle Footprint Keyhole Telegram Clue",
    "Romance": "Waltz Letter Serenade Bouquet Balcony Courtship Locket",
    "Sci-Fi": "Orbit Signal Nebula Android Colony Comet Wormhole",
}
_ADJECTIVES = (
    "Amber Borrowed Broken Copper Crooked Distant Eleventh Endless Faded Forgotten Frozen Gilded "
    "Hidden Hollow Marble Midnight Narrow Northern Paper Quiet Restless Scarlet Sunken Velvet "
    "Wandering"
)
_AGES = dict(zip(_NOUNS, (25, 20, 12, 30, 50, 65, 55, 16, 22, 60, 40, 35), strict=True))  # of fans
_AGE_SPREAD = 4
_SEQUELS = ["", " II", " III", " IV"]
_NICHE_SERIES = 40  # about this many series share a niche
_TASTES = 3  # niches that each user passes through
_WANDERING = 0.2  # the share of picks made outside them
_CARRY_ON = 0.6  # the chance of going on to a film's sequel
_START, _SPAN = 1_672_531_200, 2 * 365 * 86_400  # two years from 1 January 2023
_BLOCK_EVENTS = 1_000_000


class _Films(NamedTuple):
    """Films in order of niche and series, which their ids do not give away."""

    ids: np.ndarray
    series: np.ndarray
    part: np.ndarray  # the place in its series, from 0
    niche: np.ndarray
    appeal: np.ndarray  # running sum of popularity, from 0 to 1
    quality: np.ndarray

    def pick(self, niches: np.ndarray, anywhere: np.ndarray, draws: np.ndarray) -> np.ndarray:
        """A film by popularity for each uniform draw: from its niche, or else from `anywhere`."""
        edges = self.appeal[np.searchsorted(self.niche, np.arange(self.niche[-1] + 2))]
        low, high = np.where(anywhere, 0, edges[niches]), np.where(anywhere, 1, edges[niches + 1])
        return np.searchsorted(self.appeal[1:-1], low + draws * (high - low), "right")


def generate(
    users: int = 1000, items: int = 500, events: int = 30_000, seed: int = 0
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Events (user, item, rating, time) and items (item, title, categories), with ids from "1".

    There are exactly `events` rows, no two for the same user and item. Times are Unix seconds.
    """
    return pl.concat(generate_events(users, items, events, seed)), generate_items(items, seed)


def generate_items(items: int, seed: int = 0) -> pl.DataFrame:
    films, rng = _films(items, seed), np.random.default_rng([seed, 1])
    names, adjectives = pl.Series(list(_NOUNS)), pl.Series(_ADJECTIVES.split())
    nouns = pl.Series(" ".join(_NOUNS.values()).split())
    choices, main = len(nouns) // len(names), films.niche % len(names)
    # A category's series count through its nouns and the adjectives, whose numbers are coprime.
    turn = pl.DataFrame({"series": films.series, "main": main}).select(
        pl.col("series").rank("dense").over("main") - 1
    )["series"]
    lap = turn // (choices * len(adjectives))
    second = (main + rng.choice([0, 0, 1, 3, 5], items)[films.series]) % len(names)
    table = pl.select(
        item=pl.Series(films.ids),
        title=pl.concat_str(
            pl.lit("The "),
            adjectives.gather((turn + 7 * pl.Series(main)) % len(adjectives)) + " ",
            nouns.gather(pl.Series(main) * choices + turn % choices),
            pl.Series(_SEQUELS).gather(films.part),
            pl.when(lap > 0).then(pl.format(" (remake {})", lap)).otherwise(pl.lit("")),
        ),
        categories=pl.concat_list(names.gather(main), names.gather(second))
        .list.unique(maintain_order=True)
        .list.join("|"),
    )
    return table.sort("item").cast({"item": pl.String})


def generate_users(events: pl.DataFrame, items: pl.DataFrame, seed: int = 0) -> pl.DataFrame:
    """user, age, country: for the users of `events`, then a twentieth as many with no events.

    Age goes with the category that a user rates most. The country says nothing.
    """
    rng, main = np.random.default_rng([seed, 3]), pl.col("categories").str.extract(r"^([^|]+)")
    counts = events.join(items, on="item").group_by("user", main).len()
    favourites = counts.sort("len", "categories").unique("user", keep="last")
    usual = favourites.sort(pl.col("user").cast(int))["categories"].replace_strict(_AGES).to_numpy()
    usual = np.append(usual, rng.choice(usual, len(usual) // 20))
    return pl.DataFrame(
        {
            "user": pl.int_range(1, len(usual) + 1, eager=True).cast(pl.String),
            "age": rng.normal(usual, _AGE_SPREAD).clip(8, None).astype(np.int64),
            "country": rng.choice(["Brazil", "Canada", "India", "Spain"], len(usual)),
        }
    )


def generate_events(users: int, items: int, events: int, seed: int = 0) -> Iterator[pl.DataFrame]:
    """The events of `generate`, about a million at a time, each user's together and in order."""
    if min(users, items) < 1 or not users <= events <= users * items:
        raise QuadwalkError("each generated user needs at least one event, and at most one an item")
    films, rng = _films(items, seed), np.random.default_rng([seed, 2])
    counts = _activity(users, items, events, rng)
    starts = np.unique((counts.cumsum() - 1) // _BLOCK_EVENTS, return_index=True)[1]
    for first, block in zip(starts, np.split(counts, starts[1:]), strict=True):
        yield _events(films, block, first, rng)


def _films(items: int, seed: int) -> _Films:
    rng = np.random.default_rng([seed, 0])
    lengths = rng.choice([1, 1, 1, 2, 3, len(_SEQUELS)], items)
    series = np.arange(items).repeat(lengths)[:items]
    part, count = np.arange(items) - np.searchsorted(series, series), series[-1] + 1
    niches = min(count, max(len(_NOUNS), count // _NICHE_SERIES))
    popularity = np.where(part, 0.2, 1) / (rng.permutation(count)[series] + 2)
    appeal = np.append(0, popularity.cumsum()) / popularity.sum()
    quality = rng.normal(0, 0.4, count)[series] + rng.normal(0, 0.2, items)
    ids = rng.permutation(items) + 1
    return _Films(ids, series, part, series * niches // count, appeal, quality)


def _activity(users: int, items: int, events: int, rng: np.random.Generator) -> np.ndarray:
    """Each user's number of events: long-tailed, but short of the whole catalogue if possible."""
    most = max(items // 3, min(items, -(-2 * events // users)))
    counts, keenness = np.ones(users, np.int64), rng.lognormal(0, 1, users)
    while missing := events - counts.sum():
        room = keenness * (counts < most)
        counts = np.minimum(counts + rng.multinomial(missing, room / room.sum()), most)
    return counts


def _events(
    films: _Films, counts: np.ndarray, first: int, rng: np.random.Generator
) -> pl.DataFrame:
    tastes = films.niche[np.searchsorted(films.appeal[1:-1], rng.random((len(counts), _TASTES)))]
    user, film = _histories(films, counts, tastes, rng)
    liked = (tastes[user] == films.niche[film, None]).any(axis=1)
    mood = rng.normal(2.9, 0.4, len(counts))[user] + rng.normal(0, 0.6, len(user))
    stars = np.rint(mood + 0.9 * liked + films.quality[film]).clip(1, 5)

    # A sequel follows soon; other gaps are stretched to fill the user's own period.
    gaps = rng.exponential(np.where(np.diff(film, prepend=-2) == 1, 0.05, 1))
    starts, elapsed = counts.cumsum() - counts, gaps.cumsum()
    elapsed -= (elapsed - gaps)[starts][user]
    progress = elapsed / (np.add.reduceat(gaps, starts) + rng.exponential(1, len(counts)))[user]
    joined = 0.7 * rng.random(len(counts))[user] ** 2
    seconds = (_SPAN * (joined + (1 - joined) * progress)).astype(np.int64)
    return pl.DataFrame(
        {
            "user": pl.Series(first + user + 1).cast(pl.String),
            "item": pl.Series(films.ids[film]).cast(pl.String),
            "rating": stars.astype(np.int64),
            "time": _START + seconds + np.arange(len(user)) - starts[user],  # never two at once
        }
    )


def _histories(
    films: _Films, counts: np.ndarray, tastes: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Each user's distinct films in order of watching, as a column of users and one of films."""
    size, missing, attempt = len(films.ids), counts, 0
    sequels = np.searchsorted(films.series, films.series, "right") - np.arange(size) - 1
    picks = pl.DataFrame(schema={"user": pl.Int64, "film": pl.Int64, "when": pl.Float64})
    finished = []
    while missing.any():
        # Repeats are dropped and drawn again, ever more widely as a user's niches run out.
        user = np.arange(len(counts)).repeat(missing * (attempt + 1))
        when = rng.random(len(user))
        taste = (when * _TASTES + rng.normal(0, 0.8, len(user))).clip(0, _TASTES - 1).astype(int)
        anywhere = rng.random(len(user)) < _WANDERING * (attempt + 1)
        film = films.pick(tastes[user, taste], anywhere, rng.random(len(user)))
        if _WANDERING * attempt >= 1:
            film = rng.integers(size, size=len(user))
        runs = np.minimum(rng.geometric(1 - _CARRY_ON, len(user)), sequels[film] + 1)
        step = np.arange(runs.sum()) - (runs.cumsum() - runs).repeat(runs)
        drawn = [user.repeat(runs), film.repeat(runs) + step, when.repeat(runs)]
        picks = (
            pl.concat([picks, pl.DataFrame(drawn, picks.schema)])
            .filter((pl.col("user") * size + pl.col("film")).is_first_distinct())
            .filter(pl.int_range(pl.len()).over("user") < pl.lit(pl.Series(counts)).gather("user"))
        )
        have = np.bincount(picks["user"], minlength=len(counts))
        missing, attempt = np.where(missing, counts - have, 0), attempt + 1
        unfinished = pl.Series(missing[picks["user"].to_numpy()] > 0)
        finished.append(picks.filter(~unfinished))
        picks = picks.filter(unfinished)
    ordered = pl.concat(finished).sort("user", "when", "film")
    return ordered["user"].to_numpy(), ordered["film"].to_numpy()
