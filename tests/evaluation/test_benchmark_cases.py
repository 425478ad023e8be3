"""The benchmark's protocols keep their test rows out of training and validation."""

from importlib import import_module
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal


@pytest.fixture
def cases(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")
    return import_module("cases")


@pytest.fixture
def events(films):
    month = pl.col("time") // (30 * 86_400)
    return films.events.with_columns(basket=pl.format("{} in {}", "user", month))


def test_no_test_pair_is_in_training_or_validation(cases, events):
    for name, recipe in cases.CASES.items():
        outer = recipe.protocol(events, cases.TEST_SEED)
        inner = recipe.protocol(outer.train, cases.VALIDATION_SEED)
        assert len(outer.test) and len(inner.test), name
        owner = "basket" if recipe.together else "user"
        for seen, test in [(outer.train, outer.test), (inner.train, inner.test)]:
            assert seen.join(test, left_on=[owner, "item"], right_on=["user", "item"]).is_empty()
        for seen in filter(lambda table: table is not None, [inner.test, outer.visits]):
            assert seen.join(outer.test, on=["user", "item"]).is_empty(), name


def test_row_order_changes_no_case(cases, events):
    for recipe in cases.CASES.values():
        tests = (recipe.protocol(rows, 0).test for rows in (events, events.reverse()))
        assert_frame_equal(*tests, check_row_order=False)
