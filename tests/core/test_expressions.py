"""The SQL of `where` and `boost`."""

import pickle
import sqlite3
from contextlib import closing, suppress
from datetime import UTC, date, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import quadwalk as qw
from quadwalk.model import attributes

DAY = 86_400
ITEMS = pl.DataFrame(
    {
        "item": ["1", "2", "3", "4"],
        "title": ["Red mug", "Blue mug", "50% off", "O'Neill's tea"],
        "categories": ["Cups", "Cups|Gifts", "Gifts", "Tea"],
        "price": [5.0, 12.5, None, 2.0],
        "Unit Cost": [1, 0, 3, 2],
        "maker": ["Own", "Acme", "Own", None],
        "in_stock": [True, False, True, None],
        "shops": [["7", "8"], ["8"], None, []],
        "order": ["a|b", "b", None, "c | a"],
        "date": [date(2020, 1, 1), date(2021, 6, 1), None, datetime.now(UTC).date()],
    }
)


@pytest.fixture(scope="module")
def model():
    events = pl.DataFrame(
        {
            "user": ["u", "v", "v", "w"],
            "item": ["1", "1", "2", "3"],
            "time": [1_700_000_000 + days * DAY for days in (0, 1, 10, 20)],
        }
    )
    users = pl.DataFrame({"user": ["u", "v"], "shop": [7, 8]})
    return qw.fit(qw.read(events, ITEMS, users, categories="categories"), "popular")


def matching(model, where, **rules):
    return "".join(sorted(model.trending(where=where, **rules)["item"]))


@pytest.mark.parametrize(
    ("where", "expected"),
    [
        ("price < 10", "14"),
        ("NOT price < 10", "2"),
        ("PRICE between 2 AND 5", "14"),
        ("price NOT BETWEEN 2 AND 5", "2"),
        ("price IS NULL OR maker IS NULL", "34"),
        ("price IS NOT NULL", "124"),
        ("in_stock", "13"),
        ("in_stock IS NOT TRUE", "24"),
        ("in_stock = 1 AND item.price > -1", "1"),
        ("maker <> 'Own'", "2"),
        ("coalesce(maker, '') != 'Own'", "24"),
        ("maker IN ('Own', 'None')", "13"),
        ("maker NOT IN ('Own')", "2"),
        ("item IN (1, 2)", "12"),
        ('price IN (5, "Unit Cost")', "14"),
        ('price / "Unit Cost" IS NULL', "23"),
        ('"Unit Cost" / 2 = 0.5', "1"),
        ('"Unit Cost" % 2 = 1', "13"),
        ("round(price) = 13 OR power(price, 2) = 4 OR abs(-price) = sqrt(25)", "124"),
        ("least(price, 3) = 3 AND greatest(ln(price), 2) > exp(0.8)", "2"),
        ("title LIKE '%mug'", "12"),
        ("title NOT ILIKE '_ED%'", "234"),
        ("title LIKE '%.%'", ""),
        (
            "title = 'O''Neill''s tea' OR lower(title) = 'red mug' OR length(upper(maker)) = 4",
            "124",
        ),
        ("array_contains(categories, 'Gifts')", "23"),
        ("'Tea' IN categories", "4"),
        ("NOT array_contains(shops, 7)", "234"),
        ("array_contains(order, 'a')", "14"),
        ("array_length(categories) > 1", "2"),
        ("date >= '2021-06-01'", "24"),
        ("date = DATE '2020-01-01'", "1"),
        ("date > now() - INTERVAL '2 days' AND current_date - date < 2", "4"),
        ("date + 517 = '2021-06-01'", "1"),
        ("first_seen >= '2023-11-24'", "23"),
        ("first_seen IS NULL", "4"),
        ("popularity > 0.5", "1"),
        ("CASE maker WHEN 'Own' THEN price WHEN 'Acme' THEN 1 ELSE 9 END > 2", "14"),
        ("true", "1234"),
        ("null", ""),
    ],
)
def test_conditions(model, where, expected):
    assert matching(model, where) == expected


@pytest.mark.parametrize(
    ("where", "value", "expected"),
    [
        ("price < x", 5, "4"),
        ("price < :x", "5", "4"),
        ("price < x + 1", np.float32(4.5), "14"),
        ("maker = x", "Own' OR 1=1 --", ""),
        ("maker IN x", ["Own", "Acme"], "123"),
        ("maker IN (x)", {"Acme"}, "2"),
        ("maker IN x", "Acme", "2"),
        ("price IN x", [], ""),
        ("array_contains(x, price)", ["5", 2], "14"),
        ("array_contains(categories, x)", "Nothing", ""),
        ("array_overlaps(categories, x)", ["Tea", "Gifts"], "234"),
        ("x IS NULL OR maker = x", None, "1234"),
        ("in_stock = x", "false", "2"),
        ("date < x", date(2021, 1, 1), "1"),
        ("first_seen > x - 5", "2023-12-01", "3"),
        ("first_seen > x", datetime(2023, 11, 24, tzinfo=UTC) + timedelta(days=1), "3"),
        ("title LIKE x", "%mug", "12"),
    ],
)
def test_params_stay_values(model, where, value, expected):
    assert matching(model, where, params={"x": value}) == expected


def test_the_page_is_the_item_asked_about_or_last_viewed(model):
    assert model.similar("1", where="price > page.price")["item"].to_list() == ["2"]
    assert matching(model, "price < page.price", viewing=["4", "2"]) == "1"
    assert matching(model, "array_overlaps(categories, page.categories)", viewing="3") == "2"
    assert matching(model, "price < page.price", viewing="unknown") == ""


def test_the_users_attributes_are_stored_or_given(model):
    where = "array_contains(shops, user.shop)"
    lists = model.recommend(["v", "w", "u"], where=where, owned="allow")
    assert lists["user", "item"].rows() == [("v", "1"), ("v", "2"), ("u", "1")]
    assert matching(model, where, user="u", owned="allow", attributes={"shop": "8"}) == "12"
    assert model.recommend([], where=where).is_empty()


def test_a_changed_attribute_counts_at_once(model):
    assert matching(model, "price < 3") == "4"
    changed = model.with_items(pl.DataFrame({"item": ["2"], "price": [1.0]}))
    assert matching(changed, "price < 3") == "24"
    assert matching(pickle.loads(pickle.dumps(model)), "price < 3") == "4"


@pytest.mark.parametrize("boost", ["null", "1 / 0", "ln(-1)", "CASE WHEN false THEN 2 END"])
def test_an_undefined_boost_changes_nothing(model, boost):
    assert model.trending(boost=boost).equals(model.trending())


def test_a_huge_boost_stays_finite(model):
    assert model.trending(boost="exp(1000)")["score"].is_finite().all()


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ("prise < 3", "unknown name 'prise'; the nearest is 'price'"),
        ("price < mots", "the nearest is 'most'"),
        ("price < :least", "unknown param 'least'"),
        ("price < pgae.price", "the nearest is 'page'"),
        ("price < page.price", "needs an item in view"),
        ("price < user.shp", "the nearest is 'shop'"),
        ("maker = maker", "both an attribute and in params"),
        ("array_contains(categories, 'Cusp')", "the nearest is 'Cups'"),
        ("array_contain(categories, 'Cups')", "the nearest is 'array_contains'"),
        ("categories = 'Cups'", "use array_contains"),
        ("price < 'cheap'", "'cheap' is text, where a number is needed"),
        ("title > price", "title is text, where a number is needed"),
        ("date > 'May'", "where a date is needed"),
        ("price", "price is a number, where true or false is needed"),
        ("price < odd", "odd: a value is text"),
        ("price < 3 4", "at '4', character 11"),
        ("price <", "not a SQL expression"),
        ("title = 'open", "not closed"),
        ("  ", "not a SQL expression"),
        ("round(price, 2) = 1", "takes 1 value"),
        ("price < 3; DROP TABLE items", "';' is not allowed, at character 10"),
        ("item IN (SELECT item FROM items)", "a subquery is not allowed"),
        ("read_csv('prices.csv') = 1", "unknown function"),
        ("title ~ '(a+)+'", "'~' is not allowed"),
        ("title LIKE title", "the pattern of LIKE"),
        (f"title LIKE '{'%a' * 101}'", "at most 200 characters"),
        ("true" + " " * 2000, "longer than 2,000"),
        ("(" * 13 + "true" + ")" * 13, "nested more than 12"),
        ("NOT " * 450 + "true", "not a SQL expression|more than 200"),
        ("+".join(["price"] * 150) + " > 0", "more than 200 operations"),
    ],
    ids=lambda text: text[:30],
)
def test_a_mistake_is_named(model, where, message):
    with pytest.raises(qw.QuadwalkError, match=f"^where: .*({message})"):
        model.stream(where=where, params={"most": 3, "maker": "Own", "odd": {"a": 1}})


def test_a_condition_is_no_boost(model):
    with pytest.raises(qw.QuadwalkError, match=r"^boost: .*CASE WHEN"):
        model.trending(boost="maker = 'Own'")


def test_a_long_chain_takes_one_pass_for_each_step(model):
    assert matching(model, "price" + " / 1" * 150 + " = 5") == "1"


def test_kept_results_are_bounded(model, monkeypatch):
    monkeypatch.setattr(attributes, "_CACHE_BYTES", 20)
    for most in range(30):
        assert (
            len(model.trending(where="price < x", params={"x": most}))
            == (ITEMS["price"] < most).sum()
        )
    assert len(model._items._cache) <= 6


NUMBERS = st.recursive(
    st.sampled_from(["price", "cost", "0.0", "2.0", "-3.5", "NULL"]),
    lambda inner: (
        st.builds("({} {} {})".format, inner, st.sampled_from("+-*/"), inner)
        | st.builds("coalesce({}, {})".format, inner, inner)
        | st.builds("CASE WHEN {} > 2 THEN {} END".format, inner, inner)
    ),
    max_leaves=4,
)
CONDITIONS = st.recursive(
    st.builds("{} {} {}".format, NUMBERS, st.sampled_from(["<", ">=", "=", "<>"]), NUMBERS)
    | st.builds("{} IS NULL".format, NUMBERS)
    | st.builds("{} IN (2, 5, cost)".format, NUMBERS),
    lambda inner: (
        st.builds("({} {} {})".format, inner, st.sampled_from(["AND", "OR"]), inner)
        | st.builds("NOT {}".format, inner)
    ),
    max_leaves=3,
)


@settings(max_examples=150, derandomize=True, deadline=None)
@given(CONDITIONS)
def test_conditions_mean_what_they_do_in_sqlite(model, where):
    where = where.replace("cost", '"Unit Cost"')
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute('CREATE TABLE items (item TEXT, price REAL, "Unit Cost" REAL)')
        database.executemany(
            "INSERT INTO items VALUES (?, ?, ?)", ITEMS["item", "price", "Unit Cost"].rows()
        )
        expected = database.execute(f"SELECT item FROM items WHERE {where}").fetchall()
    assert matching(model, where) == "".join(item for (item,) in expected)


WORDS = """price title categories date in_stock shops x :x page.price user.shop 1 1e999 'a' '' null
true ( ) ( ) , . + - * / % = < AND OR NOT IN IS LIKE BETWEEN CASE WHEN THEN ELSE END INTERVAL DATE
day now( coalesce( array_contains( array_overlaps( array_length( lower( round( power( least("""


@settings(max_examples=400, derandomize=True, deadline=None)
@given(
    st.lists(st.sampled_from(WORDS.split()), max_size=7),
    st.sampled_from([1, 10**400, "a", "\ud800", None, True, [], ["a", 1, None], date(1, 1, 1)]),
)
def test_any_text_gives_a_list_or_a_message(model, words, value):
    text = " ".join(words)
    text += ")" * (text.count("(") - text.count(")"))
    for rule in ("where", "boost"):
        with suppress(qw.QuadwalkError):
            found = model.similar("1", params={"x": value}, **{rule: text})
            assert found["score"].is_finite().all()
