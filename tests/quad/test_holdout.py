"""What is held out, and that the routes never see it."""

import polars as pl
import pytest

import quadwalk as qw
from quadwalk.graph import Graph
from quadwalk.methods.quad.holdout import choose_holdout, folds
from quadwalk.methods.quad.traits import Traits

TIME, ROW = pl.col("time"), pl.int_range(pl.len())
PLACE = TIME.rank("ordinal").over("user")


def table(events):
    return pl.DataFrame({"user": events.user, "item": events.item, **events.details})


@pytest.mark.parametrize(
    ("time", "expected"),
    [
        pytest.param(pl.lit(None, pl.Int64), "random", id="no times"),
        pytest.param(pl.lit(1_700_000_000), "random", id="one time"),
        pytest.param(TIME.min().over("user"), "random", id="one time for each user"),
        pytest.param(pl.when(ROW % 10 == 0).then(TIME), "random", id="a few have times"),
        pytest.param(pl.col("user").cast(int) * 1000 + PLACE, "last", id="users come once"),
        pytest.param(PLACE / pl.len().over("user") * 99 - ROW % 7, "date", id="users return"),
    ],
)
def test_the_holdout_follows_the_times(tables, time, expected):
    graph = Graph.of(qw.read(tables[0].with_columns(time=time)))
    assert choose_holdout(graph, Traits.of(graph)) == expected


@pytest.mark.parametrize("holdout", ["last", "date"])
def test_a_holdout_in_time_needs_times(tables, holdout):
    with pytest.raises(qw.QuadwalkError, match="needs times"):
        qw.fit(qw.read(tables[0].drop("time")), holdout=holdout)


@pytest.mark.parametrize("repeats", [False, True])
@pytest.mark.parametrize("holdout", ["random", "last", "date"])
def test_no_held_out_event_reaches_a_folds_graph(tables, holdout, repeats):
    events, items = tables
    again = events.gather_every(5).with_columns(TIME + 86_400)
    numbered = pl.concat([events, again]).with_columns(rating=ROW)  # a rating names its event
    found = list(folds(Graph.of(qw.read(numbered, items), repeats), holdout))
    held = []
    for graph, splits in found:
        assert len(graph.events.item) > len(numbered) / 2
        for before, after, _ in splits:
            assert len(after.item)
            assert not set(after.rating) & {*graph.events.rating, *before.rating}
            held += after.rating.tolist()
            pairs = table(before).join(table(after), on="user", suffix=" held")
            if holdout != "random":
                assert (pairs["time"] <= pairs["time held"]).all()
            elif not repeats:
                assert (pairs["item"] != pairs["item held"]).all()
            if holdout == "date":
                assert graph.events.time.max() < after.time.min()
    assert len(held) == len(set(held)) > 0
