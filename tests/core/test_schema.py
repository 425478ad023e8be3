"""Baskets, ids, guests and attributes, from reading through fitting, updating and saving."""

from datetime import date, datetime

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import quadwalk as qw
from quadwalk.graph import Graph

ORDERS = pl.DataFrame(
    [
        ("ann", "tea", "o1", "e1"),
        ("ann", "jam", "o1", None),
        ("bob", "tea", None, "e3"),
        (None, "tea", "o3", "e4"),
        (None, "pie", "o3", "e5"),
        (None, "jam", "o2", "e6"),
    ],
    ["user", "item", "basket", "id"],
    orient="row",
)
PRODUCTS = """sku,name,Description,brand,category,price,stock,launched,organic,zip
tea,Tea,Green leaves,Apple,Drinks,$2.50,3,2024-01-31,yes,01234
jam,Jam,,Acme,Apple,4,,2023-05-01,no,99999
pie,Pie,Baked daily,Acme,Bakery,1.25,7,,,
"""
PEOPLE = pl.DataFrame({"user": ["ann", "cy"], "age": [31, 58]})


@pytest.fixture
def shop(tmp_path):
    (tmp_path / "products.csv").write_text(PRODUCTS)
    return qw.read(ORDERS, items=tmp_path / "products.csv", users=PEOPLE)


@pytest.fixture
def reloaded(tmp_path):
    def reloaded(model):
        model.save(tmp_path / "model.qw")
        return qw.load(tmp_path / "model.qw")

    return reloaded


def categories(model):
    return dict(model.items.select("item", "categories").rows())


def test_baskets_and_ids_come_back_as_text(shop, reloaded):
    model = qw.fit(shop, "rp3beta")
    for holder in (shop, model, reloaded(model), reloaded(model).update()):
        assert_frame_equal(holder.events, ORDERS, check_row_order=False)
    assert qw.fit(qw.read(ORDERS.reverse()), "rp3beta").events.equals(model.events)


def test_a_guest_basket_teaches_but_is_no_user(shop, reloaded):
    graph, model = Graph.of(shop), reloaded(qw.fit(shop, "rp3beta"))
    assert (graph.n_users, graph.events.height, len(set(graph.user_hashes))) == (3, 5, 5)
    assert graph.events.basket.tolist() == [1, 1, 0, 2, 3, 3]
    assert set(model.users) == set(model.recommend()["user"]) == {"ann", "bob", "cy"}
    assert model.recommend("ann").select("item", "source").rows() == [("pie", "rp3beta")]
    assert model.info().filter(name="users")["value"].item() == "2"


def test_baskets_alone_make_a_model(reloaded):
    data = qw.read(ORDERS.drop("user"), user="none")
    model = reloaded(qw.fit(data, "rp3beta")).update()
    assert len(model.users) == 0 and model.recommend_for(["pie"])["item"][0] == "tea"


def test_every_column_of_the_items_keeps_its_type(shop, reloaded):
    assert shop.items.row(by_predicate=pl.col("item") == "tea", named=True) == {
        "item": "tea",
        "title": "Tea",
        "categories": ["Drinks", "brand: Apple"],
        "description": "Green leaves",
        "brand": "Apple",
        "category": "Drinks",
        "price": 2.5,
        "stock": 3,
        "launched": date(2024, 1, 31),
        "organic": True,
        "zip": "01234",
    }
    model = reloaded(qw.fit(shop, "cwqg"))
    for same in (model, model.update(), model.update(items=model.items)):
        assert_frame_equal(same.items, shop.items)
    assert_frame_equal(
        model._state.recommender.catalogue.attributes, shop.items.drop("item", "categories")
    )


def test_vectors_lists_and_moments_are_saved(reloaded):
    items = pl.DataFrame(
        {
            "item": ["jam", "tea"],
            "picture": [[0.5, 1.0], None],
            "sizes": [["S", "M"], []],
            "added": [datetime(2024, 1, 2, 3, 4), None],
        }
    )
    model = qw.fit(qw.read(ORDERS, items), "popular")
    assert model.items["picture"].to_list() == [[0.5, 1.0], None, None]
    assert_frame_equal(reloaded(model).update(items=items).items, model.items)


@pytest.mark.parametrize("change", ["update", "with_items"])
def test_new_descriptions_change_only_what_they_say(shop, reloaded, change):
    def changed(model, **columns):
        return reloaded(getattr(model, change)(items=pl.DataFrame(columns)))

    model = changed(
        qw.fit(shop, "cwqg"), item=["tea", "bun"], price=[3, 1], launched=[None, "2025-02-03"]
    )
    facts = model.items.with_columns(model._state.recommender.catalogue.attributes)
    assert facts.filter(item="tea")["title", "price"].row(0) == ("Tea", 3.0)
    assert facts.filter(item="bun")["launched"].item() == date(2025, 2, 3)

    model = changed(model, item=["pie"], brand=["Drinks"])
    assert categories(model)["pie"] == ["Bakery", "brand: Drinks"]
    assert categories(model)["tea"] == ["brand: Apple", "category: Drinks"]
    model = changed(model, item=["tea", "bun", "jam"], categories=[[], ["2.0", "Acme"], None])
    assert [categories(model)[item] for item in ("tea", "bun")] == [[], ["2.0", "Acme"]]
    assert set(model.recommend_for([], categories="Acme")["item"]) == {"bun", "jam"}


def test_a_brand_is_not_the_category_of_the_same_name(shop):
    model = qw.fit(shop, "cwqg")

    def listed(name):
        return set(model.recommend_for([], categories=name)["item"])

    assert (listed("brand: Apple"), listed("category: Apple")) == ({"tea"}, {"jam"})
    assert listed("Apple") == {"tea", "jam"}
    columns = Graph.of(shop).catalogue.category_columns
    assert columns == ("brand", "category", "category", "brand", "category")


def test_users_attributes_are_kept_changed_and_forgotten(shop, reloaded):
    assert Graph.of(shop).user_attributes["age"].to_list() == [31, None, 58]
    model = reloaded(qw.fit(shop, "rp3beta"))
    model = model.update(users=[{"user": "bob", "age": 20}, {"user": "di", "age": 7}], forget="ann")
    assert reloaded(model).user_attributes.rows() == [("bob", 20), ("cy", 58), ("di", 7)]
    assert model.history("cy").is_empty()


def test_an_unknown_event_type_is_refused():
    with pytest.raises(qw.QuadwalkError, match="'share' is no event's type"):
        qw.Data.from_tables(ORDERS.with_columns(type=pl.lit("share")))


def test_data_prints_in_a_few_lines(shop):
    assert repr(shop).splitlines()[0] == "quadwalk data: 6 events, 3 users, 3 items"
    assert len(repr(shop).splitlines()) == 4
