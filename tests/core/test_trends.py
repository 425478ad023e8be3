"""What is rising, when items were first seen, and audiences, on generated events."""

import numpy as np
import polars as pl
import pytest

import quadwalk as qw

DAY, START, USERS = 86_400, 1_700_000_000, 400


def rows(users, item, day):
    columns = {"user": [f"u{n}" for n in users], "item": item, "time": START + day * DAY}
    return pl.DataFrame(columns).cast({"time": pl.Int64})


@pytest.fixture(scope="module")
def steady():
    """200 days in which nothing rises. Even users take even items, and odd users odd ones."""
    random = np.random.default_rng(0)
    users = random.integers(0, USERS, 8000)
    items = 2 * (40 * random.random(8000) ** 2).astype(int) + users % 2
    return rows(users, [f"i{item}" for item in items], random.integers(0, 200, 8000))


@pytest.fixture(scope="module", params=["quad", "rp3beta", "popular"])
def shop(request, steady):
    rising, faded = rows(range(25), "rising", 198), rows(range(300), "faded", 20)
    reloaded = rows([7] * 90, "reloaded", 199)
    return qw.fit(qw.read(pl.concat([steady, rising, faded, reloaded])), request.param)


def test_what_many_have_just_taken_up_is_trending(shop):
    listed = shop.trending(1000, reasons=True)
    assert listed["item", "reason"].row(0) == ("rising", "trending")
    assert set(listed.filter(pl.col("item").is_in(["faded", "reloaded"]))["reason"]) == {"popular"}
    assert listed["reason"].eq("trending").mean() < 0.1


def test_undated_events_have_no_trend_but_popularity(steady):
    model = qw.fit(qw.read(steady.drop("time")))
    listed = model.trending(reasons=True)
    assert listed["item"].equals(model.recommend_for(None)["item"])
    assert set(listed["reason"]) == {"popular"}


def test_a_filter_reaches_past_the_first_trending_items(steady):
    tail = rows(range(400), [f"t{number:03}" for number in range(400)], 5)
    model = qw.fit(qw.read(pl.concat([steady, tail])), "popular")
    narrow = model.trending(2, only=["t399", "i0"])
    whole = model.trending(1000).filter(pl.col("item").is_in(["t399", "i0"]))
    assert narrow["item", "score"].equals(whole["item", "score"]) and len(narrow) == 2


def test_first_seen_is_the_time_of_the_first_event(shop):
    state = shop.with_items([{"item": "unsold"}])._state
    times = state.recommender.first_seen[state.items.find(["rising", "faded", "unsold"])]
    np.testing.assert_array_equal(times, [START + 198 * DAY, START + 20 * DAY, np.nan])


@pytest.mark.parametrize("method", ["quad", "rp3beta"])
def test_an_audience_has_the_items_taste(steady, method):
    model = qw.fit(qw.read(steady), method)
    for item, parity in (("i30", 0), ("i31", 1)):
        users = model.audience(item, 50)["user"].str.slice(1).cast(int)
        assert (users % 2 == parity).mean() > 0.9


def test_an_audience_puts_the_active_before_the_lapsed_and_the_occasional(steady):
    items = ["i0", "i2", "i4", "i6"]
    three = [rows([901] * 4, items, 199), rows([902] * 4, items, 3), rows([903], "i0", 199)]
    listed = qw.fit(qw.read(pl.concat([steady, *three]))).audience("i30", 1000)
    scores = dict(listed["user", "score"].rows())
    assert scores["u901"] > max(scores["u902"], scores["u903"])
