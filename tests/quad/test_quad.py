"""What the default method promises beyond the list contract."""

import logging

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import quadwalk as qw
from quadwalk.methods.quad.truncation import MAX_HISTORY

ROW = pl.int_range(pl.len())


def same(one, other):
    assert_frame_equal(one, other, check_exact=True)


def test_info_shows_the_routes_their_weights_and_the_score_beside_popular(model, facts):
    routes, holdout = facts(model, "routes"), facts(model, "hold-out")
    assert {"users", "time", "categories", "popularity"} <= set(routes)
    assert sum(map(float, routes.values())) == pytest.approx(1, abs=0.01)
    assert holdout["weights"] == "learned"
    assert float(holdout["ndcg@10 of quad"]) > float(holdout["ndcg@10 of popular"]) > 0


def test_routes_follow_the_data(tables, facts):
    plain = qw.fit(qw.read(tables[0].head(300)["user", "item"]))
    assert facts(plain, "hold-out")["kind"] == "random"
    assert not {"time", "similar sessions", "categories", "habits"} & set(facts(plain, "routes"))
    fewer = qw.fit(qw.read(tables[0].head(300), tables[1]), without="categories")
    assert {"time", "categories"} & set(facts(fewer, "routes")) == {"time"}


def test_twenty_rows_get_sound_fixed_weights_and_a_note(facts, caplog):
    tastes = {"1": "abc", "2": "abd", "3": "acd", "4": "ab", "5": "xyz", "6": "xyw", "7": "xzw"}
    events = pl.DataFrame({"user": list(tastes), "item": list(map(list, tastes.values()))})
    with caplog.at_level(logging.INFO, "quadwalk"):
        model = qw.fit(qw.read(events.explode("item")))
    assert "fixed weights" in caplog.text and facts(model, "hold-out")["weights"] == "fixed"
    assert set(model.recommend("4", k=2)["item"]) == {"c", "d"}
    assert model.recommend("5", k=1)["item"].to_list() == ["w"]


@pytest.mark.parametrize("dropped", [[], ["rating", "time"]], ids=["timed", "plain"])
def test_it_beats_popular_on_events_that_it_never_saw(tables, dropped):
    events, items = tables
    last = pl.col("time").rank("ordinal", descending=True).over("user") == 1
    data, truth = qw.read(events.filter(~last).drop(dropped), items), events.filter(last)
    ours, popular = (
        len(qw.fit(data, method).recommend().join(truth, on=["user", "item"]))
        for method in ("quad", "popular")
    )
    assert ours > 1.5 * popular > 0


@pytest.mark.parametrize("holdout", ["random", "last"])
def test_a_refit_is_identical_at_another_thread_count(tables, holdout, monkeypatch):
    models = []
    for threads in "13":
        monkeypatch.setenv("QUADWALK_THREADS", threads)
        models.append(qw.fit(qw.read(*tables), holdout=holdout))
    same(*(model.recommend() for model in models))
    same(*(model.predict(tables[0].head(500)) for model in models))


def test_a_dislike_leads_elsewhere_than_a_like(model):
    def listed(history):
        return model.recommend_for(history)["item"].to_list()

    for item, other in model.recommend_for(None)["item"].to_numpy().reshape(5, 2):
        assert listed({item: 1}) != listed({item: 5})
        assert listed({item: 1, other: 5}) != listed({item: 5, other: 1})


def test_untouched_items_are_reached_through_narrow_categories():
    random, shelves, size = np.random.default_rng(0), 60, 10
    ids = np.arange(shelves * size)
    items = pl.DataFrame({"item": ids, "categories": [f"shelf {n // size}" for n in ids]})
    # Each user keeps to one shelf, whose first item nobody has had.
    rows = [
        (user, user % shelves * size + place)
        for user in range(900)
        for place in random.permutation(np.arange(1, size))[:6]
    ]
    model = qw.fit(qw.read(pl.DataFrame(rows, ["user", "item"], orient="row"), items))
    lists = model.recommend(k=5).cast({"user": int, "item": int})
    reached = lists.filter(pl.col("item") == pl.col("user") % shelves * size)
    assert len(reached) > 0.9 * 900 and "popular" not in reached["source"]
    assert "10" in model.similar(11, size - 1)["item"]
    assert set(model.similar(10, size - 1)["item"]) == set(map(str, range(11, 20)))


def test_more_calibration_means_less_miscalibration(model):
    flags = model.items.explode("categories").with_columns(share=1 / pl.len().over("item"))
    shares = flags.pivot("categories", index="item", values="share").fill_null(0)

    def mixes(pairs):
        joined = pairs["user", "item"].join(shares, on="item").drop("item")
        return joined.group_by("user").mean().sort("user").drop("user").to_numpy()

    def divergence(calibration):
        wanted, given = mixes(model.events), mixes(model.recommend(calibration=calibration))
        return (wanted * np.log((wanted + 1e-12) / (0.99 * given + 0.01 * wanted + 1e-12))).sum()

    none, some, most = map(divergence, (0, 0.5, 1))
    assert none > some > most and most < none / 2


def test_with_repeats_a_habit_comes_first(facts):
    random = np.random.default_rng(0)
    staples = random.integers(0, 200, 400)
    rows = [
        (user, item, week)
        for user, staple in enumerate(staples)
        for week in range(8)
        for item in (staple, random.integers(0, 200))
    ]
    data = qw.read(pl.DataFrame(rows, ["user", "item", "time"], orient="row"))
    model = qw.fit(data, repeats=True)
    first = model.recommend(range(400), k=1)["item"].cast(int).to_numpy()
    assert "habits" in facts(model, "routes") and np.mean(first == staples) > 0.95


def test_a_crawler_changes_nobodys_list(tables, model):
    events, items = tables
    crawl = items.select(user=pl.lit("bot"), item="item", rating=5, time=events["time"].max() + ROW)
    crawled = qw.fit(qw.read(pl.concat([events, crawl], how="vertical_relaxed"), items))
    same(crawled.recommend(model.users), model.recommend())


@pytest.mark.parametrize("timed", [True, False])
def test_a_page_reloaded_without_end_changes_nobodys_list(tables, model, timed):
    events, items = tables
    time = events["time"].max() + ROW if timed else None
    loop = events.with_columns(user=pl.lit("bot"), item=pl.lit("1"), time=time)
    looped = qw.fit(qw.read(pl.concat([events, loop], how="vertical_relaxed"), items))
    same(looped.recommend(model.users), model.recommend())


@pytest.mark.parametrize("dropped", [[], ["time"]], ids=["timed", "untimed"])
def test_a_history_past_the_cap_stays_out_of_its_list(dropped):
    long = MAX_HISTORY + 50
    rows = [(0, item, item) for item in range(long)]
    rows += [(1 + item // 20, item, item) for item in range(3 * long)]
    events = pl.DataFrame(rows, ["user", "item", "time"], orient="row").drop(dropped)
    model = qw.fit(qw.read(events))
    listed = model.recommend(0, k=300)
    assert listed["item"].n_unique() == 300 and listed["item"].cast(int).min() >= long
    same(model.recommend_for(events.filter(user=0), k=300), listed.drop("user"))
    parts = model.explain(0, listed["item"][0])["contribution"]
    assert parts.sum() == pytest.approx(listed["score"][0], rel=1e-3)


ODD = {
    "one user": {"user": pl.lit("only")},
    "one item": {"item": pl.lit("1")},
    "two items": {"item": ROW % 2 + 1},
    "one time": {"time": 1_700_000_000},
    "two times": {"time": ROW % 2},
    "some times missing": {"time": pl.when(ROW % 3 > 0).then("time")},
    "most times missing": {"time": pl.when(ROW % 20 == 0).then("time")},
    "only views": {"type": pl.lit("view"), "rating": pl.lit(None, float)},
    "huge baskets": {"user": ROW % 12, "item": ROW * 7 % 3001 + 1, "time": ROW % 36},
    "constant ratings": {"rating": 4},
    "one rating": {"rating": pl.when(ROW == 0).then(5)},
    "huge quantities": {"quantity": 10 ** (ROW % 10), "rating": pl.lit(None, float)},
    "mostly refunds": {"quantity": 1 - ROW % 3 * 2, "rating": pl.lit(None, float)},
}


@pytest.mark.parametrize("case", ODD)
def test_odd_data_gives_full_lists_that_are_explained(tables, case):
    events = tables[0].head(10_000).with_columns(**ODD[case])
    model = qw.fit(
        qw.read(events, tables[1].vstack(tables[1].with_columns(item="new " + pl.col("item"))))
    )
    lists = model.recommend()
    assert len(lists.unique(["user", "item"])) == 10 * len(model.users)
    assert lists["score"].is_finite().all()
    user, item, score = lists["user", "item", "score"].row(0)
    assert model.explain(user, item)["contribution"].sum() == pytest.approx(score, 1e-3, 1e-6)
    assert "nan" not in model.info()["value"]


def test_a_history_of_dislikes_gets_popular_items(model):
    popular = model.recommend_for(None, k=100)["item"]
    assert model.recommend_for({"7": 1})["item"].is_in(popular.implode()).all()
    assert set(model.recommend_for({"7": 1, "8": 5})["source"]) == {"quad"}
    best = model.recommend_for({"7": 1}, k=1)
    parts = model.explain(None, best["item"][0], history={"7": 1})
    assert parts["contribution"].sum() == pytest.approx(best["score"][0])
