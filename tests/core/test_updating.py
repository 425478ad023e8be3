"""How `update` reads new files and joins them to what a model holds."""

import sqlite3
from contextlib import closing
from pathlib import Path

import polars as pl
import pytest

import quadwalk as qw
from quadwalk.methods import METHODS

CANONICAL = pl.DataFrame({"user": ["NA"], "item": ["c"], "rating": [4.0], "time": [1.5]})


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def saved(name, text):
    Path(name).write_text(text)
    return name


def fitted(events, items=None, **options):
    qw.fit(qw.read(events, items, **options), "cwqg").save("model.qw")
    return qw.load("model.qw")


@pytest.mark.parametrize(
    ("head", "first", "second", "options"),
    [
        (
            "who;what;mark;when\n",
            "u;a;5;13/01/2024\nv;b;0;14/01/2024\n",
            "w;a;0;01/02/2024\nu;a;2;02/02/2024\n",
            {"user": "who", "item": "what", "rating": "mark", "time": "when"}
            | {"unrated": 0, "dates": "day-first"},
        ),
        ("", "a,u,5\nb,v,3\n", "a,w,1\nb,w,2\n", {"user": 2, "item": 1}),
        ("", "1,1,1\n1,2,2\n2,1,300\n", "3,1,2\n3,2,3\n", {}),
        (
            "customer,sku,date,time\n",
            "u,a,2024-01-01,10:00\nv,b,2024-01-02,11:00\n",
            "u,b,2024-01-03,12:30\n",
            {},
        ),
        ("customer,sku,description,category\n", "u,a,Apple,Fruit\n", "v,b,Bun,Bakery\n", {}),
        ("user,item,quantity\n", "u,a,2\nu,b,1\nv,a,1\n", "u,a,-2\n", {}),
    ],
)
def test_a_new_file_is_read_as_the_first_was(head, first, second, options):
    model = fitted(saved("first.csv", head + first), **options)
    updated = model.update(saved("second.csv", head + second))
    whole = fitted(saved("all.csv", head + first + second), **options)
    assert updated.events.equals(whole.events) and updated.items.equals(whole.items)
    assert updated.recommend().equals(whole.recommend())


@pytest.mark.parametrize("options", [{"user": "who", "item": "what"}, {"user": 2, "item": 1}])
def test_a_canonical_table_is_taken_whatever_the_first_columns_were(options):
    items = saved("items.csv", "kind,label,code\nFruit,Apple,a\n")
    events = saved("first.csv", "what,who\na,u\n")
    model = fitted(events, items, items_id=3, title=2, categories="1", **options)
    new = pl.DataFrame({"item": ["c"], "title": ["Cod"], "categories": [["Fish"]]})
    for given in (CANONICAL, qw.read(CANONICAL)):
        updated = model.update(given, new)
        assert updated.events.row(0) == CANONICAL.row(0)
        assert updated.items[:, :3].rows() == [("a", "Apple", ["Fruit"]), ("c", "Cod", ["Fish"])]


def test_a_stored_query_is_not_run_again():
    with closing(sqlite3.connect("shop.db")) as database:
        database.executescript("create table t (user, item); insert into t values ('u', 'a')")
    model = fitted("sqlite:///shop.db", query="select * from t")
    assert len(model.update(saved("new.csv", "user,item\nv,a\n")).events) == 2
    newer = model.update("sqlite:///shop.db", query="select 'w' as user, item from t")
    assert newer.users.to_list() == ["u", "w"]


def test_pairs_may_use_the_first_files_column_names():
    events = saved("first.csv", "what,who,rating\na,u,3\n")
    assert fitted(events, user="who", item="what").predict(events).row(0)[:3] == ("u", "a", 3)


def test_a_new_rating_with_no_time_is_the_latest(make_data):
    model = qw.fit(make_data([("u", "a", 5), ("u", "b", 4), ("v", "a", 5)], "rating"), "cwqg")
    updated = model.update(make_data([("u", "a", 1), ("u", "b", None)], "rating"))
    assert updated.history("u")["rating"].to_list() == [1, 4]
    assert updated.history("v")["rating"].to_list() == [5]


def test_a_new_items_table_replaces_only_what_it_has(make_data):
    model = qw.fit(make_data([("u", "a"), ("u", "b")], categories={"a": "X", "b": "Y"}), "cwqg")
    model = model.update(items=pl.DataFrame({"item": ["a", "c"], "title": ["Apple", "Cod"]}))
    model = model.update(items=pl.DataFrame({"item": ["a"], "categories": ["Z"]}))
    assert model.items.rows() == [("a", "Apple", ["Z"]), ("b", None, ["Y"]), ("c", "Cod", [])]


def test_new_attributes_leave_the_categories_alone(make_data):
    model = qw.fit(make_data([("u", "a")], categories={"a": "X"}), "cwqg")
    for change in (model.with_items, lambda items: model.update(items=items)):
        flags = change([{"item": "a", "in stock": True, "on sale": True}])
        assert flags.items.row(0) == ("a", None, ["X"], True, True)
        assert change([{"item": "a", "brand": "Acme"}]).items["categories"][0].to_list() == [
            "Acme",
            "X",
        ]


def test_a_new_price_or_title_shows_at_once():
    items = [{"item": "a", "title": "Ale", "price": 9}, {"item": "b", "title": "Bun", "price": 1}]
    model = qw.fit(qw.read([("u", "a"), ("v", "b")], items), "popular")
    assert model.recommend_for([], where="price < 5")["title"].to_list() == ["Bun"]
    model = model.with_items(
        [{"item": "a", "title": "Ale II", "price": 2}, {"item": "b", "price": 7}]
    )
    assert model.recommend_for([], where="price < 5")["title"].to_list() == ["Ale II"]


def test_text_in_a_column_of_numbers_is_refused_at_once_and_named_in_an_update(caplog):
    model = qw.fit(qw.read([("u", "a")], [{"item": "a", "pages": 2}]), "popular")
    odd = [{"item": "b", "pages": "3"}, {"item": "c", "pages": "many"}]
    with pytest.raises(qw.QuadwalkError, match="'pages' holds Int64 values, but got 'many'"):
        model.with_items(odd)
    assert model.update(items=odd).items["pages"].to_list() == ["2", "3", "many"]
    assert "got 'many', so it is text" in caplog.text


@pytest.mark.parametrize("stray", [45, 1e9, -99])
def test_a_stray_rating_is_named_and_sets_no_scale(tables, stray, caplog):
    events, row = tables[0].head(300), {"user": "1", "item": "new", "time": 1_700_000_000}
    model = qw.fit(qw.read(events), "cwqg")
    updated = model.update([row | {"rating": stray}])
    assert f"off the scale of 1 to 5 ({stray:g})" in caplog.text
    assert updated.predict(events).equals(model.update([row]).predict(events))
    assert qw.read([*events.to_dicts(), row | {"rating": stray}]).events["rating"].null_count() == 1


@pytest.mark.parametrize("ratings", [[5] * 500 + [1], [1] * 500 + [5], [n**2 for n in range(99)]])
def test_rare_ratings_near_the_rest_are_no_strays(ratings):
    rows = [{"user": n, "item": "a", "rating": rating} for n, rating in enumerate(ratings)]
    assert not qw.read(rows).events["rating"].has_nulls()


def test_a_stated_scale_is_kept_and_enforced():
    def rated(*ratings):
        return [{"user": n, "item": f"i{r}", "rating": r} for n, r in enumerate(ratings)]

    model = fitted(rated(3, 4), rating_scale=(1, 5))
    assert model.rating_scale == model._state.recommender.catalogue.scale[:2] == (1, 5)
    assert model.update(rated(6)).events["rating"].max() == 4
    assert model.update(rated(6), rating_scale=(1, 10)).update().events["rating"].max() == 6
    with pytest.raises(qw.QuadwalkError, match="4 of the ratings are off the scale of 1 to 5"):
        model.update(rated(6, 7, 8, 9))


def test_an_updates_counters_are_not_read_as_dates():
    model = fitted(saved("first.csv", "user,item,time\nu,a,1\nu,b,29999\n"))
    updated = model.update(saved("new.csv", "user,item,time\nu,c,30000\n"))
    assert updated.events["time"].to_list() == [1, 29999, 30000]


def test_settings_repeats_and_hidden_items_are_kept(data):
    model = qw.fit(data, "rp3beta", beta=1, repeats=True).with_hidden(["1", "2"])
    assert model.update().recommend(k=150).equals(model.recommend(k=150))


@pytest.mark.parametrize("method", [name for name, kind in METHODS.items() if kind.list_settings])
def test_list_settings_change_without_a_refit(data, method):
    model, others = qw.fit(data, method), {"restarts": 2, "top_categories": 1, "blend": 0.1}
    for name in METHODS[method].list_settings:
        changed = model.with_settings(**{name: others[name]})
        refitted = qw.fit(data, method, **{name: others[name]})
        assert changed.recommend().equals(refitted.recommend())
        assert changed.predict(data.events).equals(refitted.predict(data.events))
        assert not changed.recommend().equals(model.recommend())


@pytest.mark.parametrize(
    "change, message",
    [({"blend": 1}, "blend of cwqg needs a new fit"), ({"restart": 1}, "restarts")],
)
def test_other_settings_cannot_change_without_one(data, change, message):
    with pytest.raises(qw.QuadwalkError, match=message):
        qw.fit(data, "cwqg").with_settings(**change)
