"""Files that make.py wrote in format 2 still open whole."""

from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import quadwalk as qw

QUAD = ["quad-ratings", "quad-orders", "spark-sessions"]


def fixture(name, suffix=".qw"):
    return Path(__file__).with_name(f"{name}-format-2{suffix}")


@pytest.mark.parametrize("name", [*QUAD, "cwqg"])
def test_a_model_gives_the_lists_that_it_gave(name, assert_lists_as_then):
    assert_lists_as_then(qw.load(fixture(name)), fixture(name))


def test_the_models_have_learned_weights_for_all_eighteen_routes():
    models = [qw.load(fixture(name)) for name in QUAD]
    assert {model.info().filter(name="weights")["value"].item() for model in models} == {"learned"}
    assert (
        len({route for model in models for route in model._state.recommender.layout["routes"]})
        == 18
    )


def test_events_and_attributes_are_all_there():
    model = qw.load(fixture("quad-ratings"))
    assert (len(model.events), len(model.users), len(model.items)) == (5000, 525, 140)
    assert model.user_attributes.columns == ["user", "age", "country"]
    assert model.items.filter(item="31")["price"].item() == 1.5
    assert model.items["picture"].dtype.size == 4
    then = pl.read_csv(fixture("quad-ratings", ".histories.csv"))
    now = model.events.cast(dict(then.schema)).filter(pl.col("user") <= 5)
    assert_frame_equal(now, then, check_row_order=False)


def test_removals_are_remembered():
    model = qw.load(fixture("quad-orders"))
    assert model.events["basket"].count() == model.events["id"].count() == len(model.events)
    again = [
        {"user": "7", "item": "1", "time": 1_700_000_000, "id": "forgotten"},
        {"user": "8", "item": "1", "time": 1_700_000_000, "id": "merged"},
        {"user": "1", "item": "1", "time": 1_700_000_000, "id": "e0"},
    ]
    added = model.update(again).events.join(model.events, on="id", how="anti")
    assert added.select("user", "id").rows() == [("9", "merged")]
