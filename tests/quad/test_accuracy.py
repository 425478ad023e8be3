"""Floors on public data, a few percent under what was measured."""

import polars as pl
import pytest

import quadwalk as qw

TIME = pl.col("time")


@pytest.fixture(scope="module")
def retail(shared_data):
    """Online Retail as published, guests and refunds included, cut at a date."""
    events = qw.read(shared_data / "online-retail" / "online_retail.csv.gz").events
    late = TIME.quantile(0.9) < TIME
    past = events.filter(~late)
    return (
        qw.fit(qw.read(past)),
        past,
        events.filter(late, pl.col("quantity") > 0).drop_nulls("user"),
    )


def test_new_items_for_a_shops_customers(retail, ndcg):
    model, past, future = retail
    future = future.join(past, on="user", how="semi").join(past, on=["user", "item"], how="anti")
    assert ndcg(model, future) > 0.12


def test_a_shops_next_orders(retail, ndcg):
    model, past, future = retail
    assert ndcg(model, future.join(past, on="user", how="semi"), owned="allow") > 0.385


def test_a_shops_first_time_customers(retail, ndcg):
    model, past, future = retail
    assert ndcg(model, future.join(past, on="user", how="anti")) > 0.1


@pytest.mark.parametrize(("aim", "lowest", "floor"), [("liked", 4, 0.485), ("any", 1, 0.56)])
def test_movielens(shared_data, ndcg, aim, lowest, floor):
    folder = shared_data / "ml-100k"
    past, future = (qw.read(folder / f"u1.{part}").events for part in ("base", "test"))
    model = qw.fit(qw.read(past.drop("time"), items=folder / "u.item"), aim=aim)
    assert ndcg(model, future.filter(pl.col("rating") >= lowest)) > floor
