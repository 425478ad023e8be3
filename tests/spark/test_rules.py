"""A shop's rules give the same lists on Spark as on one machine."""

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import quadwalk as qw
from quadwalk.generated import generate


@pytest.fixture(scope="module")
def shop():
    events, items = generate(users=60, items=80, events=900)
    number = pl.col("item").cast(int)
    items = items.with_columns(price=number % 40, maker=number % 7)
    users = events.select(pl.col("user").unique(), budget=20)
    return qw.fit(qw.read(events, items, users), "rp3beta"), events


def test_rules_apply_on_executors(qs, spread, shop):
    model, events = shop
    rules = {
        "where": "price < page.price + more",
        "params": {"more": 20},
        "viewing": "5",
        "boost": "1 + price / 10",
        "at_most": {"maker": 1},
        "owned": "allow",
        "offset": 2,
        "exclude": model.recommend(k=3),
    }
    lists = pl.DataFrame(qs.recommend(model, spread(events), k=4, **rules).toArrow())
    assert_frame_equal(lists.sort("user", "rank"), model.recommend(k=4, **rules))


def test_what_executors_cannot_know_is_refused(qs, spread, shop):
    model, events = shop[0], spread(shop[1])
    with pytest.raises(qw.QuadwalkError, match="need `users` to read their attributes"):
        qs.recommend(model, events, where="price < user.budget")
    with pytest.raises(qw.QuadwalkError, match="exclude: a Spark DataFrame"):
        qs.recommend(model, events, exclude=events)
