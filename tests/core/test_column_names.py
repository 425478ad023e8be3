"""Columns whose names are odd, or spelt otherwise in a later table."""

import polars as pl
import pytest

import quadwalk as qw

EVENTS = {"user": ["a", "a", "b", "c"], "item": ["1", "2", "2", "3"]}
ITEMS, USERS = {"item": ["1", "2", "3"]}, {"user": ["a", "b", "c"]}
WRITERS = {"csv": "write_csv", "parquet": "write_parquet", "jsonl": "write_ndjson"}


@pytest.mark.parametrize("form", ["frame", "dict", *WRITERS])
def test_names_that_polars_takes_for_patterns_get_their_number(tmp_path, form):
    def table(columns, start=0.5):
        values = [start + row for row in range(len(next(iter(columns.values()))))]
        columns = {**columns, "^x$": values, "*": values}
        if form not in WRITERS:
            return columns if form == "dict" else pl.DataFrame(columns)
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}.{form}"
        getattr(pl.DataFrame(columns), WRITERS[form])(path)
        return path

    data = qw.read(table(EVENTS), items=table(ITEMS), users=table(USERS))
    qw.fit(data, "popular").save(tmp_path / "shop.qw")
    model = qw.load(tmp_path / "shop.qw")
    assert model.recommend_for([], where='"* (3)" > 2')["item"].to_list() == ["3"]
    model = model.update(table(EVENTS), items=table(ITEMS, 10.5), users=table(USERS, 10.5))
    model = model.with_items(table({"item": ["2"]}, 99.5))
    assert model.items["^x$ (2)"].to_list() == [10.5, 99.5, 12.5]
    assert model.audience("3", where='"* (3)" > 11')["user"].to_list() == ["b"]


def test_a_later_table_may_spell_a_column_otherwise():
    items, users = {**ITEMS, "In Stock": [True] * 3}, {**USERS, "Store": ["York"] * 3}
    model = qw.fit(qw.read(EVENTS, items=items, users=users), "popular")
    model = model.update(
        items=[{"item": "1", "in stock": False}], users=[{"user": "a", "store": "Leeds"}]
    )
    model = model.with_items([{"item": "2", "in_stock": False}])
    assert model.recommend_for([], where='"In Stock"')["item"].to_list() == ["3"]
    assert model.audience("3", where="Store = 'York'")["user"].to_list() == ["b"]


def test_a_rule_may_write_an_underscore_for_a_space():
    model = qw.fit(qw.read(EVENTS, items={**ITEMS, "In Stock": [False, False, True]}), "popular")
    assert model.recommend_for([], where="in_stock")["item"].to_list() == ["3"]


def test_an_audience_warns_if_it_knows_none_of_the_excluded(caplog):
    qw.fit(qw.read(EVENTS), "popular").audience("3", exclude=["a@example.org"])
    assert "knows none of the users" in caplog.text
