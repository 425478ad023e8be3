"""Text and attributes on Spark."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import quadwalk as qw
from quadwalk.generated import generate, generate_users

pytestmark = pytest.mark.filterwarnings("ignore:PySpark does not yet fully support pandas")


@pytest.fixture(scope="module")
def tables():
    events, items = generate(users=1500, items=150, events=15_000)
    vectors = pl.Series(np.random.default_rng(0).random((len(items), 4)))
    items = items.with_columns(price=pl.col("item").cast(int) % 40, picture=vectors)
    return events, items, generate_users(events, items)


@pytest.fixture(scope="module")
def model(qs, spread, tables):
    return qs.fit(spread(tables[0]), tables[1], users=spread(tables[2]), sample_events=10_000)


def test_a_fit_learns_from_text_vectors_and_attributes(model, tables):
    ours, theirs = (each._state.recommender for each in (model, qw.fit(qw.read(*tables))))
    assert list(ours.layout["routes"]) == list(theirs.layout["routes"])
    for name in ("text/neighbours", "embeddings/neighbours"):
        np.testing.assert_array_equal(ours.tables[name].indices, theirs.tables[name].indices)
    young, old = (model.recommend_for(None, attributes={"age": age})["item"] for age in (10, 70))
    assert set(young) != set(old)


def test_lists_use_attributes_and_cover_users_without_events(qs, spread, tables):
    events, _, users = tables
    model, rule = qw.fit(qw.read(*tables)), {"where": "price < user.age"}
    some = pl.col("user").cast(int) > 1400
    lists = qs.recommend(
        model, spread(events.filter(some)), 3, users=spread(users.filter(some)), **rule
    )
    expected = model.recommend(users.filter(some)["user"], 3, **rule)
    assert_frame_equal(pl.DataFrame(lists.toArrow()).sort("user", "rank"), expected)
