"""`similar`, `together` and `viewing`, on a generated shop whose structure is known."""

import numpy as np
import polars as pl
import pytest

import quadwalk as qw
from quadwalk.data.interactions import Events
from quadwalk.kernels.cooccurrence import Chance, RowSample, excess_cooccurrence
from quadwalk.kernels.sparse import Sparse, offsets
from quadwalk.methods.quad.related.baskets import baskets_of

DAY, START = 86_400, 1_700_000_000
AISLES, SHELF = 30, 6
STAPLES = {"milk", "bananas"}


def aisle(item):
    return item.split("-")[0]


def generate_orders(customers=500, orders=10, seed=0):
    """Customers keep to three aisles, and most orders hold staples.

    An order has one item of an aisle, and often the item on the same place of the paired aisle:
    `a0-3` goes with `b0-3`. So alternatives never share a basket, and companions do.
    """
    random, rows = np.random.default_rng(seed), []
    for user in range(customers):
        own = random.choice(AISLES, 3, replace=False)
        for order, day in enumerate(np.sort(random.choice(300, orders, replace=False))):
            name = f"{random.choice(own)}-{random.integers(SHELF)}"
            lines = [f"a{name}", *[f"b{name}"] * (random.random() < 0.4)]
            lines += [staple for staple in sorted(STAPLES) if random.random() < 0.7]
            rows += [
                (f"u{user}", item, START + day * DAY + 60 * minute, f"{user}/{order}")
                for minute, item in enumerate(lines)
            ]
    return pl.DataFrame(rows, ["user", "item", "time", "basket"], orient="row")


@pytest.fixture(scope="module")
def orders():
    return generate_orders()


@pytest.fixture(scope="module")
def grocer(orders):
    items = orders.select(pl.col("item").unique().sort())
    items = items.with_columns(categories=pl.col("item").str.split("-").list.first())
    return qw.fit(qw.read(orders, items), repeats=True)


SOME = [f"a{number}-{number % SHELF}" for number in range(AISLES)]


def test_alternatives_are_of_the_same_kind(grocer):
    for item in SOME:
        assert {aisle(other) for other in grocer.similar(item, SHELF - 1)["item"]} == {aisle(item)}


def test_best_sellers_are_no_alternatives_even_without_categories(orders):
    model = qw.fit(qw.read(orders))
    listed = [(item, other) for item in SOME for other in model.similar(item, 5)["item"]]
    assert not STAPLES & {other for _, other in listed}
    assert np.mean([aisle(item)[1:] == aisle(other)[1:] for item, other in listed]) > 0.9


def test_several_items_each_bring_their_alternatives_and_are_cited(grocer):
    listed = grocer.similar(["a1-0", "a2-0"], 2 * SHELF - 2, reasons=True)
    assert sorted(map(aisle, listed["item"])) == ["a1"] * (SHELF - 1) + ["a2"] * (SHELF - 1)
    for item, reason in listed["item", "reason"].rows():
        assert f"{aisle(item)}-0" in reason


def test_an_added_item_has_and_is_an_alternative_and_borrows_companions(grocer):
    grown = grocer.with_items([{"item": "new", "categories": ["a4"]}])
    listed = grown.similar("new", SHELF, reasons=True)
    assert set(map(aisle, listed["item"])) == {"a4"}
    assert set(listed["reason"]) == {"like new: also in a4"}
    assert "new" in grown.similar("a4-0", 10)["item"]
    companions = grown.together("new", 3, reasons=True)
    assert set(map(aisle, companions["item"])) == {"b4"}
    assert set(companions["reason"]) == {"often bought with items like new"}


def test_a_narrow_filter_reaches_the_least_popular_member_of_a_large_category(orders):
    unsold = pl.DataFrame({"item": [f"x{number:03}" for number in range(300)], "categories": "x"})
    model = qw.fit(qw.read(orders.head(2000))).with_items(unsold)
    everything = model.similar("x000", 299)
    assert everything["item"].str.starts_with("x").all()
    narrow = model.similar("x000", 1, only=["milk", "x299"])
    assert narrow["item", "score"].rows() == everything["item", "score"].tail(1).rows()


def test_a_sequel_is_found_by_its_title(orders):
    titles = {"a0-0": "Winter Harbour", "a9-0": "Winter Harbour 2", "a5-0": "Desert Road"}
    model = qw.fit(qw.read(orders, pl.DataFrame({"item": list(titles), "title": titles.values()})))
    first = model.similar("a0-0", 1, reasons=True)
    assert first["item", "reason"].row(0) == ("a9-0", "described like Winter Harbour")


def as_guests(orders):
    return orders.with_columns(user=pl.when(pl.col("user") == "u0").then("user")).drop("time")


@pytest.mark.parametrize("change", [lambda o: o, lambda o: o.drop("basket"), as_guests])
def test_companions_come_from_baskets_or_times_and_are_not_staples(orders, change):
    model = qw.fit(qw.read(change(orders)))
    for item in SOME:
        first = model.together(item, 1, reasons=True)
        assert first["item", "reason"].row(0) == (f"b{item[1:]}", f"often bought with {item}")
    assert set(model.together(SOME[:3], 3)["item"]) == {f"b{item[1:]}" for item in SOME[:3]}


def test_without_baskets_or_times_companions_come_from_users(orders):
    listed = qw.fit(qw.read(orders["user", "item"])).together("a3-3", 5, reasons=True)
    assert "b3-3" in listed["item"] and listed["item"].str.contains("^[ab]3-").all()
    assert listed["reason"][0] == "people who had a3-3 also had it"


def with_pairs(orders, *pairs):
    """With 40 more orders of each (item, other, first day, details)."""
    rows = [
        {"user": f"{other}{n}", "item": name, "time": START + (day + n) * DAY, "basket": other}
        | details
        for item, other, day, details in pairs
        for n in range(40)
        for name in (item, other)
    ]
    return pl.concat([orders, pl.DataFrame(rows)], how="diagonal")


def test_recent_baskets_count_more(orders):
    events = with_pairs(orders, ("phone", "case 1", 0, {}), ("phone", "case 2", 260, {}))
    listed = qw.fit(qw.read(events)).together("phone", 2)
    assert listed["item"].to_list() == ["case 2", "case 1"]
    assert listed["score"][0] > 2 * listed["score"][1]


def test_what_was_only_viewed_was_not_bought_together(orders):
    events = with_pairs(orders, ("tv", "cable", 0, {}), ("tv", "other tv", 260, {"type": "view"}))
    listed = qw.fit(qw.read(events)).together("tv", 2, reasons=True)
    assert listed.filter(reason="often bought with tv")["item"].to_list() == ["cable"]


def test_a_customer_gets_their_own_choice_among_companions(orders):
    events = with_pairs(orders, ("pasta", "pesto", 200, {}), ("pasta", "ragu", 200, {}))
    model = qw.fit(qw.read(events), repeats=True)
    for sauce in ("pesto", "ragu"):
        assert model.together("pasta", 1, user=f"{sauce}7")["item"].item() == sauce


def test_viewing_shapes_the_list_of_a_long_history_and_is_cited(grocer):
    history = [f"a{number}-{place}" for number in range(10) for place in range(SHELF)] * 3
    usual = grocer.recommend_for(history)["item"]
    listed = grocer.recommend_for(history, viewing="a20-1", reasons=True)
    related = listed.filter(pl.col("item").str.contains("^[ab]20-"))
    assert len(related) >= 5 and not usual.str.contains("^[ab]20-").any()
    assert related["reason"].str.contains("a20-1").all()


def test_the_customer_still_matters_on_a_products_page(grocer):
    for own in ("a3", "a7"):
        history = [f"{own}-{place}" for place in range(SHELF)] * 3
        aisles = set(map(aisle, grocer.recommend_for(history, 16, viewing="a20-1")["item"]))
        assert aisles & {"a3", "a7", "a20"} == {own, "a20"}


def test_baskets_end_at_a_label_a_pause_or_another_user():
    users, items = np.array([0, 0, 0, 0, 0, 0, 1, 1, 1]), np.arange(9)
    minutes = np.array([0, 20, 40, 100, 100, 900, 40, -np.inf, -np.inf])
    details = {"time": START + 60 * minutes, "basket": np.uint32([0, 0, 0, 0, 5, 5, 5, 0, 0])}
    found = baskets_of(Events.sort(users, items, details, 2), 9).items
    baskets = sorted(row.tolist() for row in np.split(found.indices, found.indptr[1:-1]))
    assert baskets == [[0, 1, 2], [3], [4, 5], [6], [7], [8]]


@pytest.mark.parametrize("rate", [1.0, 0.5])
def test_excess_cooccurrence_follows_its_formula(rate):
    random = np.random.default_rng(1)
    held = random.random((40, 15)) < 0.3
    weights, fractions = random.uniform(0.5, 2, 40), random.random(40)
    shares, scale = random.uniform(0, 0.05, 15), random.uniform(0.5, 2, 15)
    rates = random.uniform(0, 0.2, 15)
    rows = Sparse.ones(offsets(held.sum(axis=1)), held.nonzero()[1].astype(np.uint32), 15)
    sample = RowSample(fractions, np.zeros(40), np.full(15, rate))
    chance = Chance(np.float32(shares), np.float32(rates), 0.5, recurring=True)
    found = excess_cooccurrence(
        rows, rows.transposed(), weights, chance, scale, sample, np.full(15, 4)
    )

    read = held.T * weights * (fractions < rate) / rate
    totals = read.sum(axis=1, keepdims=True)
    usual = np.maximum(np.outer(read @ (held.sum(axis=1) - 1), shares), totals * rates)
    means = totals / held.sum(axis=0)[:, None]
    expected = (read @ held - usual - 0.5 * np.sqrt(means * usual)) * scale
    expected *= 1 * (read > 0) @ held > 1
    np.fill_diagonal(expected, 0)
    best = -np.sort(-expected)[:, :4]
    np.testing.assert_allclose(found.values, best[best > 0], rtol=1e-3)
    np.testing.assert_allclose(found.values, expected[found.rows, found.indices], rtol=1e-3)
