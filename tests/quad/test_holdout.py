"""What is held out, and that the routes never see it."""

import numpy as np
import polars as pl
import pytest

import quadwalk as qw
from quadwalk.graph import Graph
from quadwalk.methods.quad.holdout import hold_out
from quadwalk.methods.quad.traits import Traits

TIME, ROW = pl.col("time"), pl.int_range(pl.len())
POSITION = TIME.rank("ordinal").over("user")
KINDS = ["auto", "random", "last", "date"]


def held_out(events, kind, repeats=False):
    graph = Graph.of(qw.read(events), repeats)
    return hold_out(graph, Traits.of(graph), kind)


def table(events):
    return pl.DataFrame({"user": events.user, "item": events.item, **events.details})


@pytest.mark.parametrize(
    ("time", "expected"),
    [
        pytest.param(pl.lit(None, pl.Int64), "random", id="no times"),
        pytest.param(pl.lit(1_700_000_000), "random", id="one time"),
        pytest.param(TIME.min().over("user"), "random", id="one time for each user"),
        pytest.param(pl.when(ROW % 10 == 0).then(TIME), "random", id="a few have times"),
        pytest.param(pl.col("user").cast(int) * 1000 + POSITION, "last", id="users come once"),
        pytest.param(POSITION / pl.len().over("user") * 99 - ROW % 7, "date", id="users return"),
    ],
)
def test_the_holdout_follows_the_times(tables, time, expected):
    assert held_out(tables[0].with_columns(time=time), "auto").kind == expected


def test_last_orders_top_up_the_dates_where_few_customers_return(shop):
    assert held_out(shop(returning=0.05, customers=3000)[0], "auto").kind == "date and last"
    assert held_out(shop(returning=0.8)[0], "auto").kind == "date"


@pytest.mark.parametrize("holdout", ["last", "date"])
def test_a_holdout_in_time_needs_times(tables, holdout):
    with pytest.raises(qw.QuadwalkError, match="needs times"):
        qw.fit(qw.read(tables[0].drop("time")), holdout=holdout)


@pytest.mark.parametrize("repeats", [False, True])
@pytest.mark.parametrize("kind", KINDS)
def test_no_held_out_event_reaches_a_folds_graph(tables, kind, repeats):
    events = tables[0]
    again = events.gather_every(5 if repeats else 100).with_columns(TIME + 86_400)
    numbered = pl.concat([events, again]).with_columns(quantity=ROW + 1)  # it names the event
    held = []
    for graph, splits in held_out(numbered, kind, repeats).folds:
        assert len(graph.events.item) > len(numbered) / 2
        for before, after, *_ in splits:
            assert len(after.item)
            assert not set(after.quantity) & {*graph.events.quantity, *before.quantity}
            held += after.quantity.tolist()
            pairs = table(before).join(table(after), on="user", suffix=" held")
            if kind != "random":
                assert (pairs["time"] <= pairs["time held"]).all()
            elif not repeats:
                assert (pairs["item"] != pairs["item held"]).all()
            if kind == "date":
                assert graph.events.time.max() < after.time.min()
    assert len(held) == len(set(held)) > 0


@pytest.mark.parametrize("marked", ["by id", "by id, over hours", "by time"])
@pytest.mark.parametrize("kind", KINDS)
def test_no_holdout_splits_a_basket(shop, kind, marked):
    orders = shop(returning=0.4)[0].with_columns(quantity=pl.col("basket").rank("dense"))
    if marked == "by time":
        orders = orders.drop("basket")
    elif marked == "by id, over hours":
        orders = orders.with_columns(TIME + 3600 * ROW.over("basket"))
    sizes = dict(orders["quantity"].value_counts().rows())
    for graph, splits in held_out(orders, kind).folds:
        for events in (graph.events, *(each for split in splits for each in split[:2])):
            baskets, counts = np.unique(events.quantity, return_counts=True)
            assert counts.tolist() == [sizes[basket] for basket in baskets]
        assert any(len(split.after.item) for split in splits)


def test_ties_in_a_stream_of_clicks_do_not_go_by_id(tables):
    clicks = tables[0].with_columns(time=pl.col("user").cast(int) * 1000 + POSITION // 4)
    before, after, *_ = held_out(clicks, "last").folds[0].splits[0]
    tied = table(before).join(table(after), on=["user", "time"], suffix=" held")
    assert (tied["item"] < tied["item held"]).mean() == pytest.approx(0.5, abs=0.08)
