"""Users' attributes, and items' prices and dates."""

from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import quadwalk as qw
from quadwalk.methods.content.attributes import one_hot, one_hot_columns
from quadwalk.methods.quad.routes import item_attributes


def test_a_user_known_by_attributes_alone_gets_what_such_users_choose(model, topics):
    lists = model.recommend(reasons=True)
    for user in range(900, 906):
        listed = lists.filter(user=f"u{user}")
        assert topics(listed) == {str(user % 6)}
        assert set(listed["reason"]) == {"popular with users like you"}
    item, score = listed.select("item", "score").row(0)
    parts = model.explain("u905", item)
    assert parts.select("kind", "name").row(0) == ("attribute", "club")
    assert parts["contribution"].sum() == pytest.approx(score, rel=1e-3)


def test_a_visitors_attributes_count_and_unknown_values_do_not(model, topics):
    assert topics(model.recommend_for(None, attributes={"club": " CLUB 4"})) == {"4"}
    unknown = model.recommend_for(None, attributes={"club": "chess", "age": "old"})
    assert_frame_equal(unknown, model.recommend_for(None))


def test_a_long_history_outweighs_attributes(model, topics):
    history = [f"1-{number}" for number in range(10)]
    assert topics(model.recommend_for(history, attributes={"club": "club 4"})) == {"1"}


def test_a_list_does_not_depend_on_who_else_is_asked_about(model):
    together = model.recommend(["stranger", "u3", "u903"], 60)
    alone = pl.concat(model.recommend(user, 60) for user in ("stranger", "u3", "u903"))
    assert_frame_equal(together, alone)


def test_a_rare_value_is_not_kept_in_the_method(library):
    events, books, readers = library
    model = qw.fit(qw.read(events, books, readers.with_columns(note=pl.col("user") + "@mail")))
    assert "@mail" not in str(model._state.recommender.layout)


def test_every_type_of_column_is_encoded_and_also_read_from_text():
    rows = pl.int_range(100, eager=True)
    table = pl.DataFrame(
        {
            "income": rows * 10.5,
            "member": rows < 30,
            "born": [date(1960, 1, 1) + timedelta(100 * row) for row in rows],
            "likes": [["tea", "Tea", "jam"] if row < 50 else ["rum"] for row in rows],
            "same": "x",
            "nothing": pl.Series([None] * 100, dtype=pl.Float64),
            "vector": np.ones((100, 2), np.float32),
        }
    )
    columns = one_hot_columns(table)
    assert list(columns) == ["income", "member", "born", "likes"]
    features = one_hot(table, columns)
    assert features.lengths.tolist() == [5] * 50 + [4] * 50
    as_text = table.with_columns(pl.col("income", "member", "born").cast(pl.String))
    np.testing.assert_array_equal(one_hot(as_text, columns).indices, features.indices)
    assert not len(one_hot(table.clear(3), columns).indices)


def generate_shop(values):
    """Each user buys items of about one rank among `values`. Every tenth item has no events."""
    random, size = np.random.default_rng(0), len(values)
    users = np.arange(1500).repeat(6)
    items = (random.random(1500)[users] * size + random.normal(0, 25, len(users))).astype(int)
    events = pl.DataFrame({"user": users, "item": items}).unique()
    sold = pl.col("item").is_between(0, size - 1) & (pl.col("item") % 10 != 0)
    return events.filter(sold), pl.DataFrame({"item": range(size), "value": values})


def mean_new_item(model, history):
    return model.recommend_for(history, 5, only=list(range(0, 400, 10)))["item"].cast(int).mean()


@pytest.mark.parametrize(
    "values",
    [1.02 ** np.arange(400), [date(2000, 1, 1) + timedelta(7 * week) for week in range(400)]],
    ids=["price", "date"],
)
def test_new_items_follow_the_prices_or_dates_of_a_history(values):
    model = qw.fit(qw.read(*generate_shop(values)))
    assert (
        mean_new_item(model, [51, 62, 73, 84]) < 130 < 270 < mean_new_item(model, [311, 332, 343])
    )


def test_a_signal_from_another_attribute_takes_one_expression(monkeypatch):
    monkeypatch.setattr(
        item_attributes, "_numbers", lambda table: table.select(pl.col("value").str.len_chars())
    )
    events, items = generate_shop(["x" * (1 + number) for number in range(400)])
    model = qw.fit(qw.read(events, items, categories="none"))
    assert mean_new_item(model, [51, 62, 73, 84]) < 130


def test_a_missing_price_does_no_harm():
    model = qw.fit(qw.read(*generate_shop(np.arange(400.0))))
    changed = model.with_items(pl.DataFrame({"item": ["10", "new"], "value": [5.0, None]}))
    assert changed.recommend_for([51, 62], 400)["score"].is_finite().all()
    assert mean_new_item(changed, [311, 332, 343]) > 270
