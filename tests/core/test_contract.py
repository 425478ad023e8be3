"""The list contract, which every method must keep."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import quadwalk as qw
from quadwalk.generated import generate

USERS = ["1", "2", "17", "300", "599"]


def same(left, right):
    assert_frame_equal(left, right, check_exact=True)


def in_category(model, name):
    return set(model.items.filter(pl.col("categories").list.contains(name))["item"])


def assert_sound(lists, model, k, eligible=None, repeats=False):
    """Each user has `k` distinct eligible items, or all there are, ranked by finite scores."""
    eligible = set(model.items["item"]) if eligible is None else eligible
    assert lists["score"].is_finite().all()
    by_user = lists.partition_by("user", as_dict=True)
    seen = dict(model.events.group_by("user").agg("item").iter_rows())
    for user in model.users:
        own = by_user.get((user,), lists.clear())
        allowed = eligible if repeats else eligible - set(seen[user])
        assert set(own["item"]) <= allowed
        assert own["item"].n_unique() == len(own) == min(k, len(allowed))
        assert own["rank"].to_list() == list(range(1, len(own) + 1))
        assert own["score"].is_sorted(descending=True)


@pytest.mark.parametrize("k", [1, 10, 140, 10**12])
def test_lists_are_full_distinct_and_unseen(model, k):
    lists = model.recommend(k=k)
    assert lists.columns == ["user", "rank", "item", "score", "source", "title"]
    assert_sound(lists, model, k)


def test_row_order_does_not_matter(model, tables):
    events, items = (table.sample(fraction=1, shuffle=True, seed=2) for table in tables)
    same(qw.fit(qw.read(events, items), model.method).recommend(), model.recommend())


@pytest.mark.parametrize("threads", ["1", "5"])
def test_thread_count_does_not_matter(model, data, threads, monkeypatch):
    expected = model.recommend()
    monkeypatch.setenv("QUADWALK_THREADS", threads)
    same(model.recommend(), expected)
    same(qw.fit(data, model.method).recommend(), expected)


@pytest.mark.parametrize("rules", [{}, {"calibration": 0.6, "reasons": True}, {"viewing": ["3"]}])
def test_batch_and_single_agree(model, rules):
    batch = model.recommend(**rules)
    for user in USERS:
        expected = batch.filter(user=user)
        same(model.recommend([user], **rules), expected)
        same(model.recommend_for(None, user=user, **rules), expected.drop("user"))


def test_a_loaded_model_answers_as_the_fitted_one(model, tmp_path):
    model.save(tmp_path / "model.qw")
    loaded = qw.load(tmp_path / "model.qw")
    for ask in (
        lambda m: m.recommend(k=20),
        lambda m: m.recommend(USERS, calibration=0.5, reasons=True, categories="Drama"),
        lambda m: m.recommend_for({"5": 4, "9": 1}),
        lambda m: m.predict([("1", "2"), ("nobody", "2")]),
        lambda m: m.similar("5"),
        lambda m: m.together(["5", "9"], user="1", reasons=True),
        lambda m: m.trending(where="first_seen > '2000-01-01'", boost="1 + popularity"),
        lambda m: m.audience("5"),
        lambda m: m.profile("1"),
        lambda m: m.explain("1", "5"),
        lambda m: m.info(),
        lambda m: m.items,
        lambda m: m.events,
    ):
        same(ask(loaded), ask(model))


def test_a_short_list_starts_a_longer_one(model, data):
    if model.method == "cwqg":
        model = qw.fit(data, "cwqg", top_categories=0)
    longest = model.recommend(k=150)
    for k in (1, 7, 125):
        same(model.recommend(k=k), longest.filter(pl.col("rank") <= k))


def test_ties_go_by_id(model):
    lists = model.recommend(k=150)
    same(lists.sort("user", -pl.col("score"), "item"), lists)


def test_twin_items_come_in_order_of_id(method, make_data):
    rows = [(f"u{user}", item) for user in range(4) for item in ("seed", "9", "10", "b", "B")]
    lists = qw.fit(make_data([*rows, ("new", "seed")]), method).recommend("new")
    assert lists["item"].to_list() == ["10", "9", "B", "b"]


@pytest.mark.parametrize(
    "rules",
    [
        {"k": 3},
        {"categories": ["Drama", "Horror"]},
        {"only": [str(item) for item in range(1, 150, 9)]},
        {"exclude": [str(item) for item in range(1, 150, 2)]},
        {"calibration": 0.8},
    ],
)
def test_scores_depend_on_neither_length_nor_rules(model, rules):
    lists, everything = model.recommend(**rules).drop("rank"), model.recommend(k=150).drop("rank")
    found = lists.select("user", "item").join(everything, ["user", "item"], maintain_order="left")
    same(lists, found)


@pytest.mark.parametrize("calibration", [0, 0.7])
def test_filters_combine_and_a_narrow_one_still_fills_the_list(model, calibration):
    names = in_category(model, "Comedy") | in_category(model, "Crime")
    allowed, excluded = [*sorted(names)[2:], "1", "2"], sorted(names)[:6]
    lists = model.recommend(
        k=8, categories=["Comedy", "Crime"], only=allowed, exclude=excluded, calibration=calibration
    )
    assert_sound(lists, model, 8, names & set(allowed) - set(excluded))


def test_nothing_eligible_gives_an_empty_table(model):
    empty = model.recommend("1", reasons=True).clear()
    same(model.recommend(USERS, only=[], reasons=True, calibration=0.5), empty)
    same(model.recommend([], reasons=True, calibration=0.5), empty)


def test_an_unknown_user_gets_popular_items_under_the_same_rules(model, data):
    counts = data.events["item"].value_counts().sort("count", "item", descending=[True, False])
    top = counts["item"].to_list()
    lists = model.recommend(["1", "stranger", "2"], exclude=top[:2]).filter(user="stranger")
    assert lists["item"].to_list() == top[2:12]
    assert set(lists["source"]) == {"popular"}
    dramas = [item for item in top if item in in_category(model, "Drama")]
    assert model.recommend_for([], 5, categories="Drama")["item"].to_list() == dramas[:5]


def test_the_fallback_fills_a_list_without_seen_items(method, make_data):
    rows = [("loner", "x"), ("loner", "a"), ("u", "b"), ("v", "b"), ("v", "c"), ("w", "d")]
    lists = qw.fit(make_data(rows), method).recommend("loner", exclude="d")
    assert lists["item"].to_list() == ["b", "c"]
    assert set(lists["source"]) == {"popular"} or method == "quad"  # which weighs popularity itself


def test_repeats_let_seen_items_in(data, method):
    model = qw.fit(data, method, repeats=True)
    assert_sound(model.recommend(k=150), model, 150, repeats=True)
    lists = model.recommend("1", reasons=True)
    for item, score in lists.select("item", "score").iter_rows():
        assert model.explain("1", item)["contribution"].sum() == pytest.approx(score, 1e-3, 1e-4)


def test_calibration_brings_the_mix_toward_the_history(model):
    shares = model.items.with_columns(share=1 / pl.col("categories").list.len())
    shares = shares.explode("categories")

    def mix(rows):
        summed = rows.join(shares, "item").group_by("user", "categories").agg(pl.sum("share"))
        return summed.with_columns(pl.col("share") / pl.sum("share").over("user"))

    def divergence(calibration):
        listed = mix(model.recommend(calibration=calibration))
        both = mix(model.events).join(listed, ["user", "categories"], "left").fill_null(0)
        wanted, got = both["share"], 0.99 * both["share_right"] + 0.01 * both["share"]
        return (wanted * (wanted / got).log()).sum()

    assert divergence(0) > divergence(0.5) > divergence(1)
    same(model.recommend(calibration=0), model.recommend())


def test_a_visitor_gets_the_list_of_a_stored_user_with_that_history(model, data):
    for user in USERS:
        events = data.events.filter(user=user).drop("user").sample(fraction=1, shuffle=True, seed=3)
        expected = model.recommend(user).drop("user")
        same(model.recommend_for(events), expected)
        same(model.recommend_for(events.to_dicts()), expected)
        if events["time"].is_unique().all():
            ratings = dict(events.sort("time").select("item", "rating").iter_rows())
            same(model.recommend_for(ratings), expected)


def test_a_visitor_equals_a_stored_user_on_plain_interactions(data, method):
    events = data.events.select("user", "item")
    model = qw.fit(qw.Data.from_tables(events), method)
    for user in USERS:
        history = events.filter(user=user)["item"].to_list()
        same(model.recommend_for(history), model.recommend(user).drop("user"))


def test_newer_events_add_to_a_stored_history(model, data):
    first, second = model.recommend("1", 2)["item"]
    stored = data.events.filter(user="1").drop("user").to_dicts()
    together = model.recommend_for([first], 150, user="1")
    same(together, model.recommend_for([*stored, first], 150))
    assert first not in together["item"] and second in together["item"]


def test_the_current_page_shapes_the_list_and_stays_out_of_it(model):
    plain = model.recommend("1", 150)
    page = plain["item"][0]
    lists = model.recommend("1", 150, viewing=iter([page]))
    assert set(lists["item"]) == set(plain["item"]) - {page}
    assert (lists["score"] != plain["score"][1:]).any() == (model.method != "popular")


def test_candidates_are_ranked_as_in_the_whole_list(model):
    everything = model.recommend("2", 150)
    candidates = everything["item"].gather([100, 3, 40, 0]).to_list()
    ranked = model.rank("2", [*candidates, model.history("2")["item"][0], "no such item"])
    same(ranked.drop("rank"), everything.gather([0, 3, 40, 100]).drop("user", "rank"))
    assert len(model.rank("2", model.items["item"], owned="allow")) == 150


@pytest.mark.parametrize("user", ["1", "300", "stranger"])
def test_parts_sum_to_the_score(model, user):
    for item, score in model.recommend(user, 150).gather_every(9)["item", "score"].iter_rows():
        parts = model.explain(user, item)
        assert parts["contribution"].sum() == pytest.approx(score, 1e-3, 1e-5)
        assert parts["contribution"].is_sorted(descending=True)


def test_reasons_name_a_true_cause_and_change_nothing_else(model):
    lists = model.recommend(USERS, 4, reasons=True)
    same(lists.drop("reason"), model.recommend(USERS, 4))
    particular = lists.filter(~pl.col("reason").str.starts_with("popular"))
    assert len(particular) > len(lists) / 2 or model.method == "popular"
    for user, item, reason in particular["user", "item", "reason"].iter_rows():
        own = pl.col("kind").is_in(["item", "category"]) & (pl.col("contribution") > 0)
        disliked = pl.col("detail").str.contains("rated [12]")
        causes = model.explain(user, item).filter(own, ~disliked)
        names = causes.select(pl.coalesce("title", "name")).to_series()
        assert any(f"like {name}, " in reason or reason == f"more in {name}" for name in names)


def test_similar_items_obey_the_filters(model):
    similar = model.similar("5", 1000)
    assert sorted(similar["item"]) == sorted(set(model.items["item"]) - {"5"})
    assert similar["score"].is_sorted(descending=True)
    same(model.similar(5, 4), similar.head(4))
    dramas = similar.filter(pl.col("item").is_in(in_category(model, "Drama")))
    narrow = model.similar("5", 3, categories="Drama", exclude=dramas["item"][0])
    same(narrow.drop("rank"), dramas.slice(1, 3).drop("rank"))


PLACES = {
    "user": lambda m, k, **rules: m.recommend_for(None, k, user="17", **rules),
    "stranger": lambda m, k, **rules: m.recommend_for(None, k, user="nobody", **rules),
    "similar": lambda m, k, **rules: m.similar(["5", "9"], k, user="17", **rules),
    "together": lambda m, k, **rules: m.together(["5", "9"], k, user="17", **rules),
    "trending": lambda m, k, **rules: m.trending(k, user="17", **rules),
}
RULES = {
    "where": "price < most AND NOT array_contains(categories, 'Horror')",
    "params": {"most": 30},
    "boost": "CASE WHEN maker = 'm3' THEN 4 ELSE 1 END",
    "at_most": {"maker": 1, "categories": 4},
}


@pytest.fixture(scope="module")
def shop(described, method):
    """Without quotas, so that a short list is the start of a longer one."""
    return qw.fit(described, method, **{"top_categories": 0} if method == "cwqg" else {})


@pytest.fixture(params=list(PLACES))
def place(request, shop):
    return partial(PLACES[request.param], shop)


def unranked(lists):
    return lists.drop("rank")


def capped(lists, model, at_most):
    """The rows that a greedy pass keeps."""
    attributes = {row["item"]: row for row in model.items.iter_rows(named=True)}
    counts, keep = Counter(), []
    for item in lists["item"]:
        cells = {name: attributes[item][name] for name in at_most}
        lists_of = {name: v if isinstance(v, list) else [v] for name, v in cells.items()}
        groups = {(name, v) for name, values in lists_of.items() for v in values if v is not None}
        keep.append(all(counts[group] < at_most[group[0]] for group in groups))
        counts.update(groups if keep[-1] else ())
    return lists.filter(keep)


def test_every_place_lists_all_that_is_eligible_in_order(place, shop):
    everything = place(1000, reasons=True)
    assert everything.columns == ["rank", "item", "score", "source", "title", "reason"]
    assert everything["item"].is_unique().all() and everything["score"].is_finite().all()
    assert everything["score"].is_sorted(descending=True)
    missing = set(shop.items["item"]) - set(everything["item"])
    assert missing <= {"5", "9", *shop.history("17")["item"]}
    same(place(7), everything.head(7).drop("reason"))


def test_where_filters_and_changes_no_score(place, shop):
    cheap = shop.items.filter(pl.col("price") < 5, ~pl.col("categories").list.contains("Horror"))
    expected = place(1000).filter(pl.col("item").is_in(cheap["item"].implode()))
    found = place(10, where=RULES["where"], params={"most": 5})
    same(unranked(found), unranked(expected.head(10)))
    assert place(10, where="price < 0", at_most={"maker": 1}, reasons=True).is_empty()


def test_a_boost_multiplies_scores_and_lifts_an_item_from_the_far_end(place):
    plain = place(1000)
    same(place(1000, boost="1"), plain)
    scored = plain.filter(pl.col("score") > 0)
    if scored.is_empty():  # `popular` has nothing to say of an item's neighbours but the fallback
        scored = plain
    last, score = scored["item", "score"].row(-1)
    boosted = place(1000, boost="CASE WHEN item = chosen THEN 1e9 END", params={"chosen": last})
    assert boosted["score"].is_sorted(descending=True)
    assert set(boosted["item"]) == set(plain["item"])
    assert boosted["item"].index_of(last) < max(plain["item"].index_of(last), 1)
    if score > 0:
        assert boosted.filter(item=last)["score"].item() == pytest.approx(score * 1e9, 1e-5)
    same(place(3, boost="CASE WHEN item = :it THEN 1e9 END", params={"it": last}), boosted.head(3))


@pytest.mark.parametrize("factor", ["0", "-3"])
def test_a_boost_of_zero_or_less_demotes_without_removing(place, factor):
    plain = place(1000)
    first = plain["item"][0]
    boosted = place(1000, boost=f"CASE WHEN item = '{first}' THEN {factor} ELSE 1 END")
    assert boosted["item"].index_of(first) >= (plain["score"] > 1e-15).sum() - 1
    assert boosted["score"].is_finite().all() and len(boosted) == len(plain)


@pytest.mark.parametrize(
    "at_most", [{"maker": 1}, {"categories": 1}, {"maker": 2, "shops": 3}, {"price": 1}]
)
@pytest.mark.parametrize("k", [3, 12, 1000])
def test_caps_take_the_best_items_that_fit(place, shop, at_most, k):
    expected = capped(place(1000), shop, at_most).head(k)
    same(unranked(place(k, at_most=at_most)), unranked(expected))


@pytest.mark.parametrize("rules", [{}, RULES])
def test_pages_make_up_the_list(place, rules):
    same(pl.concat(place(6, offset=at, **rules) for at in range(0, 24, 6)), place(24, **rules))
    assert place(5, offset=10**12, **rules).is_empty()


def test_capped_pages_do_not_repeat_in_a_large_catalogue():
    events, items = generate(users=300, items=6000, events=9000)
    model = qw.fit(qw.read(events, items.with_columns(maker=pl.col("item").cast(int) % 90)))
    rules = {"at_most": {"maker": 4}, "boost": "1 + maker % 3"}
    pages = pl.concat(
        model.recommend(["1", "2"], 60, offset=at, **rules) for at in range(0, 360, 60)
    )
    assert pages["user", "item"].n_unique() == 2 * 360
    whole = model.recommend(["1", "2"], 360, **rules)
    assert set(pages["user", "item"].rows()) == set(whole["user", "item"].rows())


@pytest.mark.parametrize("rules", [{}, {"calibration": 0.7}, {"at_most": {"categories": 60}}])
def test_pages_neither_repeat_nor_skip_under_quotas_or_calibration(model, rules):
    pages = [model.recommend(["1", "2"], 40, offset=at, **rules) for at in range(0, 160, 40)]
    same(pages[0], model.recommend(["1", "2"], 40, **rules))
    found, whole = pl.concat(pages), model.recommend(["1", "2"], 160, **rules)
    assert sorted(found["user", "item"].rows()) == sorted(whole["user", "item"].rows())
    assert sorted(found["user", "rank"].rows()) == whole["user", "rank"].rows()


def test_owned_items_are_excluded_allowed_or_all_there_is(place, shop):
    allowed = place(1000, owned="allow")
    own = set(allowed["item"]) - set(place(1000, owned="exclude")["item"])
    assert own in (
        set(shop.history("17")["item"]) - {"5", "9"},
        set(shop.history("17")["item"]),
        set(),
    )
    same(unranked(place(1000, owned="only")), unranked(allowed.filter(pl.col("item").is_in(own))))
    same(place(10, owned="exclude"), place(10))


@pytest.mark.parametrize(
    "rules",
    [
        RULES,
        RULES | {"offset": 5, "calibration": 0.5, "reasons": True},
        {"owned": "only", "at_most": {"maker": 1}},
        {"where": "array_contains(shops, user.shop)", "boost": "1 + (price < user.age)"},
    ],
)
def test_batch_and_single_agree_under_rules(shop, rules):
    users = [*USERS, "601", "stranger"]
    each = [
        shop.recommend_for(user=u, **rules).select(pl.lit(u).alias("user"), pl.all()) for u in users
    ]
    same(shop.recommend(users, **rules), pl.concat(each))


@pytest.mark.parametrize("rule", ["exclude", "only"])
@pytest.mark.parametrize("more", [{}, {"at_most": {"categories": 2}}, {"calibration": 0.5}])
def test_a_table_with_users_applies_user_by_user(model, rule, more):
    last_week = pl.concat([model.recommend(USERS[:2], 120), model.recommend(USERS[2:4], 5)])
    by_user = {user: last_week.filter(user=user)["item"].to_list() for user in USERS}
    expected = pl.concat(model.recommend(u, **{rule: by_user[u]}, **more) for u in USERS)
    same(model.recommend(USERS, **{rule: last_week}, **more), expected)
    same(model.recommend(USERS, **{rule: by_user}, **more), expected)
    own = model.similar("5", user="2", **{rule: last_week})
    same(own, model.similar("5", user="2", **{rule: by_user["2"]}))


@pytest.mark.parametrize("user", ["1", "601", "stranger"])
def test_parts_sum_to_the_score_under_rules(shop, user):
    rules = {"boost": "price / 10", "viewing": "3", "owned": "allow"}
    lists = shop.recommend(user, 150, **rules).gather_every(13)
    for item, score in lists["item", "score"].iter_rows():
        parts = shop.explain(user, item, **rules)
        assert parts["contribution"].sum() == pytest.approx(score, 1e-3, 1e-5)
    assert "boost" in shop.explain(user, "1", **rules)["kind"]


@pytest.mark.parametrize("columns", [["rating", "time"], []])
def test_a_table_of_visitors_gets_the_list_of_each(model, data, columns):
    events = data.events.filter(pl.col("user").is_in(USERS)).select("user", "item", *columns)
    # These ids are those of other stored users, whose histories must stay out of it.
    events = events.with_columns((pl.col("user").cast(int) + 1).cast(str)).reverse()
    events = pl.concat([events, pl.DataFrame({"user": ["lost"], "item": ["?"]})], how="diagonal")
    lists = model.recommend(histories=events, reasons=True)
    for (user,), own in events.group_by("user"):
        expected = model.recommend_for(own.drop("user"), reasons=True)
        same(lists.filter(user=user).drop("user"), expected)
    assert (
        lists["user"].unique(maintain_order=True).equals(events["user"].unique(maintain_order=True))
    )


def test_an_audience_holds_every_user_who_lacks_the_item_and_obeys_the_rules(shop):
    everyone = shop.audience("5", 10**12, reasons=True)
    assert everyone.columns == ["rank", "user", "score", "source", "reason"]
    owners = set(shop.events.filter(item="5")["user"])
    assert sorted(everyone["user"]) == sorted(set(shop.users) - owners)
    same(everyone, everyone.sort(-pl.col("score"), "user"))
    everyone = everyone.drop("reason")
    same(shop.audience("5", 7, offset=4), everyone.slice(4, 7))
    assert set(shop.audience("5", 1000, owned="only")["user"]) == owners

    joined = everyone.join(shop.user_attributes, on="user", maintain_order="left")
    young = joined.filter(pl.col("age") < 36)["user"]
    found = shop.audience("5", 9, where="age < page.price + 0.5", exclude=young[0])
    assert found["user"].to_list() == young[1:10].to_list()
    first_of_each = joined.unique("shop", keep="first", maintain_order=True)["user"]
    assert shop.audience("5", 9, at_most={"shop": 1})["user"].equals(first_of_each)
    assert shop.audience("5", 1, boost="CASE WHEN age = 20 THEN 1e9 END", only=young).join(
        shop.user_attributes, on="user"
    )["age"].to_list() == [20]


def test_a_visitor_with_a_users_attributes_gets_their_list(shop):
    assert "601" in shop.recommend(k=1)["user"]
    attributes = shop.user_attributes.filter(user="601").drop("user").row(0, named=True)
    expected = shop.recommend("601").drop("user")
    same(shop.recommend_for(attributes=attributes), expected)
    same(shop.recommend_for(attributes={n: str(v) for n, v in attributes.items()}), expected)
    same(shop.recommend_for(user="601", attributes={"age": attributes["age"]}), expected)


def test_a_profile_is_shares_largest_first(model):
    shares = model.profile("1")["share"]
    assert shares.sum() == pytest.approx(1) and shares.is_sorted(descending=True)


def test_predictions_keep_their_order_and_label_fallbacks(model, data):
    pairs = [("2", "7"), ("x", "7"), ("2", "y"), ("x", "y"), ("1", "8"), ("2", "7")]
    predicted = model.predict(pairs)
    assert predicted["user", "item"].rows() == pairs
    own = model.method
    labels = [own, "item-average", "user-average", "average", own, own]
    assert predicted["source"].to_list() == labels
    ratings = data.events["rating"]
    assert predicted["rating"].is_between(ratings.min(), ratings.max()).all()
    assert predicted["rating"][2] == pytest.approx(data.events.filter(user="2")["rating"].mean())
    assert predicted["rating"][3] == pytest.approx(ratings.mean())
    same(pl.concat(model.predict([pair]) for pair in pairs), predicted)


def test_threads_share_a_model(model):
    def ask(user):
        lists = model.recommend(user, calibration=int(user) % 2 / 2, reasons=True)
        return lists.rows(), model.similar(lists["item"][0]).rows()

    users = model.users.head(120).to_list()
    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(ask, users)) == list(map(ask, users))


def test_hidden_items_stay_out_until_shown_again(model):
    dramas = in_category(model, "Drama")
    hidden = [*sorted(dramas)[:3], *model.recommend("stranger", 3)["item"]]
    hiding = model.with_hidden([*hidden, "no such item"])
    for rules in ({}, {"categories": "Drama"}, {"only": dramas}):
        users = [*USERS, "stranger"]
        same(hiding.recommend(users, **rules), model.recommend(users, exclude=hidden, **rules))
    same(hiding.similar("5", 150), model.similar("5", 150, exclude=hidden))
    same(hiding.with_hidden([]).recommend(USERS), model.recommend(USERS))


def test_added_items_can_be_asked_for_at_once(model, tmp_path):
    new = {"item": ["new", "5"], "title": ["New", "Renamed"], "categories": ["Drama|Opera", ""]}
    grown = model.with_items(pl.DataFrame(new))
    assert not model.has_item("new")
    renamed = pl.when(item="5").then(pl.lit("Renamed")).otherwise("title")
    same(grown.items.head(150), model.items.with_columns(title=renamed))
    assert grown.recommend("1", categories="Opera")["title"].to_list() == ["New"]
    assert len(grown.similar("new")) == len(grown.recommend_for(["new"], calibration=0.5)) == 10
    assert np.isfinite(grown.predict([("1", "new")])["rating"][0])
    assert len(grown.explain("1", "new"))
    grown.save(tmp_path / "grown.qw")
    same(qw.load(tmp_path / "grown.qw").recommend(k=151), grown.recommend(k=151))


def test_an_update_equals_a_fit_on_everything(model, tables):
    events, items = tables
    late = (pl.col("time") > events["time"].median()) | (pl.col("user") == events["user"][0])
    early = qw.fit(qw.read(events.filter(~late), items.head(100)), model.method)
    updated = early.update(events.filter(late), items.tail(50))
    same(updated.items, model.items)
    same(updated.recommend(), model.recommend())
    same(updated.info(), model.info())


def test_a_forgotten_user_leaves_no_trace(model, data, tmp_path):
    own = data.events.head(2).with_columns(user=pl.lit("leaver"), item=pl.Series(["1", "secret"]))
    with_them = model.update(own)
    assert with_them.has_user("leaver") and with_them.has_item("secret")
    with_them.update(forget="leaver").save(tmp_path / "without.qw")
    same(qw.load(tmp_path / "without.qw").recommend(), model.recommend())
    saved = (tmp_path / "without.qw").read_bytes()
    assert b"leaver" not in saved and b"secret" not in saved


DEGENERATE = {
    "one event": [("u", "a")],
    "one user": [("u", item) for item in "abc"],
    "one item": [(user, "a") for user in "uvw"],
    "everyone has everything": [(user, item) for user in "uvw" for item in "abc"],
    "nothing in common": [("u", "a"), ("v", "b"), ("w", "c")],
    "one pair many times": [("u", "a")] * 30 + [("v", "b")],
    "twenty rows": [(f"u{row % 6}", "abcdefg"[row * row % 7]) for row in range(20)],
}


@pytest.mark.parametrize("categories", [None, {"a": "X", "b": "XY", "untouched": "Y", "bare": ""}])
@pytest.mark.parametrize("details", [(), ("rating", "time")])
@pytest.mark.parametrize("case", DEGENERATE)
def test_degenerate_data(method, make_data, case, details, categories, tmp_path):
    rows = [(*pair, *[3] * len(details)) for pair in DEGENERATE[case]]
    qw.fit(make_data(rows, *details, categories=categories), method).save(tmp_path / "tiny.qw")
    model = qw.load(tmp_path / "tiny.qw")
    assert_sound(model.recommend(k=3, reasons=True), model, 3)
    assert_sound(model.recommend(k=2, calibration=1), model, 2)
    assert len(model.similar("a", 100)) == len(model.items) - 1
    assert len(model.together("a", 100, reasons=True)) == len(model.items) - 1
    assert len(model.trending(100, reasons=True, at_most={"item": 1})) == len(model.items)
    assert len(model.audience("a", 100, owned="allow", reasons=True)) == len(model.users)
    assert model.explain(model.users[0], "a")["contribution"].is_finite().all()
    assert model.profile(model.users[0])["share"].is_finite().all()
    if details:
        assert model.predict([(model.users[0], "a")])["rating"].to_list() == [3]


@pytest.mark.parametrize(("stretch", "shift"), [(1e-4, -1e-4), (1, -9), (2e8, 0)])
def test_any_rating_scale_works(model, data, stretch, shift):
    events = data.events.with_columns(pl.col("rating") * stretch + shift)
    scaled = qw.fit(qw.Data.from_tables(events, data.items), model.method)
    lists = scaled.recommend()
    assert_sound(lists, scaled, 10)
    assert len(lists.join(model.recommend(), ["user", "item"])) > 0.7 * len(lists)
    pairs = lists["user", "item"].head(200)
    restored = (scaled.predict(pairs)["rating"] - shift) / stretch
    assert (restored - model.predict(pairs)["rating"]).abs().mean() < 0.05


def test_refunds_views_and_unrated_events(method, make_data):
    others = [(user, item, None, 1, 1, "purchase") for user in "vw" for item in "abcdef"]
    own = [
        ("u", "a", None, 1, 1, "purchase"),
        ("u", "b", None, 1, 2, "purchase"),
        ("u", "b", None, 2, -2, "purchase"),
        ("u", "c", None, 1, 1, "view"),
        ("u", "d", None, 1, 1, "cart"),
        ("u", "e", 4, 1, 1, "purchase"),
        ("refunded", "a", None, 1, -1, "purchase"),
    ]
    model = qw.fit(make_data(own + others, "rating", "time", "quantity", "type"), method)
    assert sorted(model.recommend("u")["item"]) == ["b", "c", "d", "f"]
    assert set(model.recommend("refunded")["source"]) == {"popular"}
