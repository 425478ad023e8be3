"""What callers pass in: ids, histories, rules and settings, good and bad."""

from datetime import UTC, datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest

import quadwalk as qw
from quadwalk.kernels.sparse import Sparse
from quadwalk.methods import METHODS


@pytest.fixture(scope="module")
def model(data):
    return qw.fit(data, "cwqg")


def test_ids_are_text(make_data):
    model = qw.fit(make_data([("7", "1"), ("007", "2"), ("8", "1"), ("8", "2")]), "rp3beta")
    for seven in (
        7,
        7.0,
        "7",
        np.int64(7),
        [7, "7"],
        np.array([7]),
        pl.Series([7]),
        pd.Series([7]),
    ):
        assert model.recommend(seven)["user", "item"].rows() == [("7", "2")]
    assert model.recommend("007")["item"].to_list() == ["1"]
    assert "title" not in model.recommend().columns


def test_the_name_of_a_file_is_not_taken_for_an_unknown_id(model):
    for rule in ("only", "exclude"):
        with pytest.raises(qw.QuadwalkError, match="pass a Path"):
            model.recommend("9", **{rule: "sold-out.txt"})
        with pytest.raises(qw.QuadwalkError, match="pass a Path"):
            model.audience("5", **{rule: "opted-out.txt"})


def test_a_filter_by_user_that_names_no_known_user_is_pointed_out(model, caplog):
    model.recommend("9", exclude={"9": ["5"], "nobody": ["5"]})
    assert not caplog.text
    model.recommend("9", exclude={"nobody": ["5"]})
    assert "none of the users in `exclude`" in caplog.text


@pytest.mark.parametrize("method", METHODS)
def test_no_list_holds_the_fees_on_orders(method):
    fees = ["POSTAGE", "Next Day Carriage", "Shipping & handling", "Bank Charges", "运费"]
    goods = ["Postage stamp album", "Baby carriage", "Coffee", "Delivery", "Discount rack", "Mug"]
    items = pl.DataFrame({"item": fees + goods, "title": fees + goods})
    lines = [{"user": n, "item": i} for n in range(9) for i in fees + goods[n % 3 :: 2]]
    orders = pl.DataFrame(lines).with_columns(basket="user")
    model = qw.fit(qw.read(orders, items), method)
    assert set(model.recommend_for([], 20)["item"]) == set(goods)
    assert set(model.together("Mug", 20)["item"]) == set(goods[:-1])
    assert len(qw.fit(qw.read(lines, items), method).recommend_for([], 20)) == len(items)


def test_lists_come_in_the_order_asked(model):
    assert model.recommend(["9", "x", "10"], 1)["user"].to_list() == ["9", "x", "10"]


def test_every_form_of_history_gives_one_list(model, tmp_path):
    expected = model.recommend_for({"5": 4, "9": 1})
    table = pl.DataFrame({"item": [5, 9], "rating": [4, 1]})
    table.write_csv(tmp_path / "history.csv")
    for history in (
        [(5, 4), (9, 1)],
        [{"item": 5, "rating": "4"}, {"item": 9, "rating": 1, "time": datetime.now(UTC)}],
        iter(table.to_dicts()),
        table,
        table.to_pandas(),
        tmp_path / "history.csv",
    ):
        assert model.recommend_for(history).equals(expected)
    assert not model.recommend_for({"5": 1, "9": 4}).equals(expected)


@pytest.mark.parametrize("times", [(), ("time",)])
def test_a_newer_rating_replaces_a_stored_one(make_data, times):
    rows = [("u", "a", 5, *[1e9] * len(times)), ("u", "b", 2, *[1e9] * len(times))]
    model = qw.fit(make_data(rows, "rating", *times), "cwqg")
    assert model.history("u", history={"a": 1})["item", "rating"].rows() == [("a", 1), ("b", 2)]


def test_unknown_items_are_reported_and_left_out(model, caplog):
    assert model.recommend_for(["5", "typo"]).equals(model.recommend_for(["5"]))
    assert model.recommend("1", only=["gone"]).is_empty()
    assert "'typo'" in caplog.text and "'gone'" in caplog.text


def test_unknown_candidates_and_items_of_a_cart_are_named(model, caplog):
    assert model.rank("stranger", ["5", "gone"])["item"].to_list() == ["5"]
    assert model.together(["5", "typo"]).equals(model.together("5"))
    assert "'typo'" in caplog.text and "'gone'" in caplog.text


def test_a_prediction_needs_no_user_with_a_history(model):
    found = model.predict([(None, "7")], history={"5": 4})
    assert found["user"].to_list() == [None]
    assert found["rating"].equals(model.predict([("nobody", "7")], history={"5": 4})["rating"])


@pytest.mark.parametrize("names", [{}, {"user": "CustomerID", "item": "SKU"}, {"user": "who"}])
def test_a_file_of_lists_is_excluded_user_by_user(tables, names, tmp_path):
    events = tables[0].rename({"user": "who", "item": "StockCode"})
    model = qw.fit(qw.read(events, user="who"), "rp3beta")
    last_week = model.recommend(["1", "2"])
    last_week.rename(names).write_csv(tmp_path / "sent.csv")
    found = model.recommend(["1", "2", "3"], exclude=tmp_path / "sent.csv")
    assert found.join(last_week, ["user", "item"]).is_empty()
    assert found.filter(user="3").equals(model.recommend("3"))


def test_stored_and_given_attributes_reach_the_method(described, monkeypatch):
    class ByAge(METHODS["rp3beta"]):
        """Lists the one item whose number is the user's age."""

        def user_features(self, attributes):
            ages = attributes["age"].cast(pl.UInt32).to_numpy(writable=True)
            return Sparse.ones(np.arange(len(ages) + 1), ages, self.catalogue.size)

        def rank(self, histories, k, criteria):
            return criteria.user_features

    monkeypatch.setitem(METHODS, "rp3beta", ByAge)
    model = qw.fit(described, "rp3beta")
    items = model.items["item"]
    lists = model.recommend(["601", "stranger", "2"], 1)
    assert lists["item"].gather([0, 2]).to_list() == [items[19], items[20]]
    assert lists["source"].to_list() == ["rp3beta", "popular", "rp3beta"]
    assert model.recommend_for(k=1, attributes={"Age": "40"})["item"].item() == items[40]
    assert model.recommend_for(k=1, user="2", attributes={"shop": "s1"})["item"].item() == items[20]


def test_an_allow_list_may_be_a_file_or_a_table(model, tmp_path):
    (tmp_path / "stock.txt").write_text("5\n9\n12\n")
    table = pl.DataFrame({"item": [5, 9, 12]})
    for stock in (tmp_path / "stock.txt", table, table.to_pandas(), {5, 9, 12}):
        assert set(model.recommend("stranger", only=stock)["item"]) == {"5", "9", "12"}
        assert set(model.rank("stranger", stock)["item"]) == {"5", "9", "12"}


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda m: m.recommend("1", 0), "k must be"),
        (lambda m: m.recommend("1", 2.5), "k must be"),
        (lambda m: m.recommend("1", True), "k must be"),
        (lambda m: m.stream("1", calibration=1.5), "between 0 and 1"),
        (lambda m: m.recommend("1", calibration=float("nan")), "between 0 and 1"),
        (lambda m: m.recommend("1", categories="comdy"), "the nearest is 'Comedy'"),
        (lambda m: m.recommend("1", category="Comedy"), "the nearest is 'categories'"),
        (lambda m: m.similar("5", calibration=1), "unknown rule 'calibration'"),
        (lambda m: m.audience("5", categories="Drama"), "unknown rule 'categories'"),
        (lambda m: m.trending(were="true"), "the nearest is 'where'"),
        (lambda m: m.rank("1", ["5"], ownd="allow"), "the nearest is 'owned'"),
        (lambda m: m.explain("1", "5", bost="2"), "the nearest is 'boost'"),
        (lambda m: m.together([]), "at least one item"),
        (lambda m: m.recommend("1", offset=-1), "offset must be"),
        (lambda m: m.recommend("1", 1, offset=101), "offset: at most 100 pages"),
        (lambda m: m.recommend("1", owned=True), "owned: expected 'exclude'"),
        (lambda m: m.recommend("1", at_most={"categorys": 2}), "at_most: .* is 'categories'"),
        (lambda m: m.recommend("1", at_most={"categories": 0}), "at_most: categories must be"),
        (lambda m: m.recommend("1", at_most=2), "at_most: give a limit"),
        (lambda m: m.recommend("1", exclude={"5": 4}), "for its keys, pass a list"),
        (lambda m: m.similar("5", exclude=m.recommend("1")), "exclude: .* needs a user"),
        (lambda m: m.recommend("1", histories=m.events), "not both"),
        (lambda m: m.recommend_for(attributes={"age": 3}), "fit it with a users file"),
        (lambda m: m.similar("nothing"), "unknown item 'nothing'"),
        (lambda m: m.explain("1", "nothing"), "unknown item 'nothing'"),
        (lambda m: m.profile("nobody"), "unknown user 'nobody'"),
        (lambda m: m.recommend_for({"5": "good"}), "item '5' has rating 'good'"),
        (lambda m: m.recommend_for({"5": float("inf")}), "has rating inf"),
        (lambda m: m.recommend_for({"5": [1, 2]}), "has rating"),
        (lambda m: m.recommend_for([{"item": "5", "type": "wish"}]), "purchase, cart, view"),
        (lambda m: m.recommend_for([{"rating": 5}]), "needs an item"),
        (lambda m: m.with_tags(when=object()), "tags must be JSON"),
        (lambda m: m.update(forget=m.users), "no events"),
    ],
)
def test_a_bad_request_names_its_fault(model, ask, message):
    with pytest.raises(qw.QuadwalkError, match=message):
        ask(model)


@pytest.mark.parametrize(
    ("method", "settings", "message"),
    [
        ("cwgq", {}, "the nearest is 'cwqg'"),
        ("cwqg", {"restart": 3}, "the nearest is 'restarts'"),
        ("cwqg", {"restarts": 0}, "restarts=0"),
        ("cwqg", {"blend": 1.1}, "blend=1.1"),
        ("cwqg", {"order": "best"}, "'walk' or 'rating'"),
        ("rp3beta", {"alpha": float("nan")}, "alpha=nan"),
        ("bgpr", {"restart": 1}, "restart=1"),
    ],
)
def test_a_bad_setting_names_its_fault(data, method, settings, message):
    with pytest.raises(qw.QuadwalkError, match=message):
        qw.fit(data, method, **settings)


def test_what_the_data_lacks_is_named(make_data):
    data = make_data([("u", "a"), ("v", "b")])
    with pytest.raises(qw.QuadwalkError, match="needs ratings"):
        qw.fit(data, "cwqg", order="rating")
    with pytest.raises(qw.QuadwalkError, match="without ratings"):
        qw.fit(data, "cwqg").predict([("u", "b")])
    with pytest.raises(qw.QuadwalkError, match="no categories"):
        qw.fit(data, "cwqg").recommend(categories="Drama")
    with pytest.raises(qw.QuadwalkError, match=r"quadwalk\.read"):
        qw.fit(data.events)


def test_a_bad_thread_count_is_refused(model, monkeypatch):
    monkeypatch.setenv("QUADWALK_THREADS", "0")
    with pytest.raises(qw.QuadwalkError, match="QUADWALK_THREADS"):
        model.recommend()


def test_changing_a_result_does_not_change_the_model(model):
    before = model.recommend("1").rows()
    tagged = model.with_tags(log={"position": 1})
    tagged.tags["log"]["position"] = 2
    model.recommend("1")[0, "rank"] = 99
    model.items[0, "title"] = "Changed"
    assert tagged.tags == {"log": {"position": 1}} and model.tags == {}
    assert model.recommend("1").rows() == before and "Changed" not in model.items["title"]


@pytest.mark.parametrize("rows", [[("1", "5")], [{"user": "1", "item": "5"}], [["5", "9"]]])
def test_rows_are_not_taken_for_ids(model, rows):
    for rule in ("exclude", "only"):
        with pytest.raises(qw.QuadwalkError, match="expected ids"):
            model.recommend("1", **{rule: rows})
