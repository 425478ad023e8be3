"""Lists that are right under default settings, on generated shops and films."""

import logging

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import quadwalk as qw

ROW, TIME = pl.int_range(pl.len()), pl.col("time")
YEAR_2099 = 4_070_908_800


def known(future, past):
    return future.join(past, on="user", how="semi")


@pytest.mark.parametrize(("returning", "customers"), [(0.05, 20_000), (0.3, 5000), (0.8, 3000)])
def test_the_default_holdout_is_about_the_best(shop, ndcg, returning, customers):
    past, future = shop(returning, customers)
    data, future = qw.read(past), known(future, past)
    auto, *others = (ndcg(qw.fit(data, holdout=kind), future) for kind in ("auto", "date", "last"))
    assert auto > 0.97 * max(others)


@pytest.mark.parametrize("timed", [True, False])
@pytest.mark.parametrize("customers", [100, 400])
def test_with_no_personal_signal_lists_are_as_good_as_popular(customers, timed):
    random, lines = np.random.default_rng(customers), 12 * customers
    chances = 1 / (np.arange(600) ** 0.8 + 5)
    order = np.arange(lines) // 4
    events = pl.DataFrame(
        {
            "user": random.integers(0, customers, lines)[order],
            "item": random.choice(600, lines, p=chances / chances.sum()),
            "time": 1_700_000_000 + random.integers(0, 30_000_000, lines)[order],
        }
    )
    data = qw.read(events if timed else events.drop("time"))
    ours, popular = (
        chances[qw.fit(data, method).recommend()["item"].cast(int)].sum()
        for method in ("quad", "popular")
    )
    assert ours > 0.98 * popular


def test_a_stranger_gets_what_sells_now(shop, ndcg):
    past, future = shop(0.3)
    data, future = qw.read(past), future.join(past, on="user", how="anti")
    model = qw.fit(data)
    assert ndcg(model, future) > 1.15 * ndcg(qw.fit(data, "popular"), future)
    listed = model.recommend("stranger")
    assert set(listed["source"]) == {"popular"} and listed["score"].is_between(0, 1).all()


def test_guests_teach_without_becoming_customers():
    guests = [(None, item, order) for order in range(20) for item in ("tea", "mug")]
    rows = [("ann", "tea", 90), ("bob", "ink", 91), ("bob", "pen", 91), *guests]
    model = qw.fit(qw.read(pl.DataFrame(rows, ["user", "item", "basket"], orient="row")))
    assert model.users.to_list() == ["ann", "bob"]
    assert model.recommend("ann", k=1)["item"].to_list() == ["mug"]


def test_a_dislike_pushes_its_neighbours_away(model):
    places = {"before": 0, 1: 0, 5: 0}
    for user in model.users[:60]:
        history = dict(model.history(user).head(8).reverse()["item", "rating"].rows())
        item = model.recommend_for(history, k=5)["item"][-1]
        near = set(model.similar(item)["item"])
        for rating in places:
            more = {} if rating == "before" else {item: rating}
            places[rating] += len(
                near & set(model.recommend_for(history | more, exclude=item)["item"])
            )
    assert places[1] < 0.8 * places["before"] < places["before"] < places[5]


def test_a_hated_category_is_no_taste(model):
    genre = model.items.filter(pl.col("categories").list.len() == 1).explode("categories")
    horror, comedy = (genre.filter(categories=name)["item"][0] for name in ("Horror", "Comedy"))
    assert model.profile(history={horror: 1, comedy: 5}).rows() == [("Comedy", 1)]
    calibrated = model.recommend_for({horror: 1, comedy: 5}, calibration=1)
    assert not calibrated["item"].is_in(genre.filter(categories="Horror")["item"].implode()).any()


def test_the_default_aims_at_high_ratings(tables, model):
    def mean_rating(fitted):
        return model.predict(fitted.recommend(model.users[:200])["user", "item"])["rating"].mean()

    assert mean_rating(model) > mean_rating(qw.fit(qw.read(*tables), aim="any"))


def test_a_reason_never_stands_in_for_a_low_rating():
    rows = [(user, item, 4) for user in range(30) for item in ("Saw", "Saw II")]
    rows += [(user, item, 5) for user in range(29, 60) for item in ("Up", "Cars")]
    rows += [(60, "Cars", 1)]
    data = qw.read(pl.DataFrame(rows, ["user", "item", "rating"], orient="row"))
    for model in (qw.fit(data, aim="any"), qw.fit(data, "rp3beta")):
        listed = model.recommend_for({"Saw": 1, "Up": 5}, only=["Saw II"], reasons=True)
        assert listed["reason"].to_list() == ["popular"]


def test_what_everyone_buys_is_seldom_a_reason(shop):
    past = shop(0.8, customers=2000)[0]
    fuel = past.unique("basket", maintain_order=True).with_columns(item=pl.lit("fuel"))
    model = qw.fit(qw.read(pl.concat([past, fuel])))
    reasons = model.recommend(model.users[:100], reasons=True)["reason"]
    assert reasons.str.contains("fuel").mean() < 0.01 and reasons.str.contains("like").mean() > 0.3


@pytest.mark.parametrize(
    ("odd", "time"),
    [(ROW % 100 == 0, YEAR_2099 + ROW), (TIME.quantile(0.4) > TIME, 1_690_000_000)],
    ids=["in 2099", "a bulk import"],
)
def test_odd_times_count_as_missing(tables, odd, time, caplog):
    events, items = tables
    with caplog.at_level(logging.WARNING, "quadwalk"):
        wrong = qw.fit(
            qw.read(events.with_columns(time=pl.when(odd).then(time).otherwise(TIME)), items)
        )
    assert "count as unknown" in caplog.text
    missing = qw.fit(qw.read(events.with_columns(time=pl.when(~odd).then(TIME)), items))
    assert_frame_equal(wrong.recommend(), missing.recommend())


def test_undated_users_with_one_event_leave_the_times_in_use(tables, model, facts):
    events, items = tables
    lone = pl.concat([events, events]).with_columns(user=pl.format("lone {}", ROW), time=None)
    crowded = qw.fit(qw.read(pl.concat([events, lone], how="vertical_relaxed"), items))
    assert facts(crowded, "hold-out")["kind"] == facts(model, "hold-out")["kind"] == "date"


def test_one_event_less_leaves_other_lists_alone(tables, model):
    events, items = tables
    usual = model.recommend()
    lists = qw.fit(qw.read(events.slice(1), items)).recommend()
    assert len(lists.join(usual, on=["user", "item"])) > 0.98 * len(usual)


def test_items_past_the_pool_come_in_the_blends_order(model):
    whole = model.recommend("1", k=400)
    assert set(whole["source"]) == {"quad"} and whole["score"].is_sorted(descending=True)
    assert whole["score"].n_unique() > 0.95 * len(whole)
    far = whole.tail(100).gather_every(7)
    assert_frame_equal(
        model.rank("1", far["item"].reverse()).drop("rank"), far.drop("user", "rank")
    )
    parts = model.explain("1", far["item"][0])
    assert parts["contribution"].sum() == pytest.approx(far["score"][0], rel=1e-3)


def test_one_model_serves_new_items_and_repeats(shop):
    past = shop(0.8, customers=3000, items=200)[0]
    again = past.filter(TIME.quantile(0.5) < TIME).sample(fraction=0.3, seed=0)
    data = qw.read(pl.concat([past, again.with_columns(TIME + 60, basket=-pl.col("basket"))]))
    plain, repeating = qw.fit(data), qw.fit(data, repeats=True)
    users = plain.users[:300]
    assert_frame_equal(plain.recommend(users, owned="allow"), repeating.recommend(users))
    assert_frame_equal(repeating.recommend(users, owned="exclude"), plain.recommend(users))


@settings(max_examples=25)
@given(
    st.lists(st.text("abcdefgh12", min_size=1, max_size=3), min_size=6, max_size=15, unique=True),
    st.booleans(),
)
def test_tiny_data_keeps_every_pair(ids, timed):
    triples = list(zip(ids[::3], ids[1::3], ids[2::3], strict=False))
    rows = [(user, item, step) for user, *items in triples for step, item in enumerate(items)]
    events = pl.DataFrame(rows, ["user", "item", "time"], orient="row")
    model = qw.fit(qw.read(events if timed else events.drop("time")))
    for _, *pair in triples:
        for item, other in (pair, pair[::-1]):
            listed = model.recommend_for([item], k=2)
            assert listed["item"][0] == other and listed["score"][0] > listed["score"][1]
