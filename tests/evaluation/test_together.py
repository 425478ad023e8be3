from collections import Counter
from io import StringIO

import numpy as np
import polars as pl
import pytest

import quadwalk as qw
from quadwalk.cli import run
from quadwalk.evaluation import Holdout, compare
from quadwalk.evaluation.together import basket_split, co_occurrence_lists


@pytest.fixture(scope="module")
def orders():
    """Generated orders, each of two to four items from one of ten kits; a third are guests'."""
    rng = np.random.default_rng(0)
    rows = [
        (f"c{rng.integers(60)}" if order % 3 else None, f"kit{kit}-{part}", order, f"o{order}")
        for order, kit in enumerate(rng.integers(10, size=600))
        for part in rng.choice(5, rng.integers(2, 5), replace=False)
    ]
    table = pl.DataFrame(rows, ["user", "item", "time", "basket"], orient="row")
    return table.with_columns(pl.col("user").max().over("basket"), pl.col("time") * 3600 + 1.7e9)


def carts_of(split):
    links, items = split.histories.links, split.train.items["item"]
    table = pl.DataFrame([split.user_ids.gather(links.rows), items.gather(links.indices)])
    return {name: set(cart) for name, cart in table.group_by("user").agg("item").rows()}


@pytest.mark.parametrize("options", [{}, {"last": 1}, {"split": "random"}], ids=str)
def test_a_hidden_basket_is_divided_into_a_cart_and_the_rest(orders, options):
    ((_, split),) = Holdout(**options).splits(qw.Data.from_tables(orders), together=True)
    trained = set(split.train.events["basket"])
    for name, cart in carts_of(split).items():
        order, rest = name.split()[0], set(split.test.filter(user=name)["item"])
        assert order not in trained
        assert cart and rest and not cart & rest
        assert cart | rest == set(orders.filter(basket=order)["item"])


def test_the_baseline_ranks_by_plain_counts(orders):
    ((_, split),) = Holdout().splits(qw.Data.from_tables(orders), together=True)
    baskets = [set(items) for items in split.train.events.group_by("basket").agg("item")["item"]]
    lists = co_occurrence_lists(split, 6)
    for name, cart in carts_of(split).items():
        counts = Counter()
        for basket in baskets:
            counts.update(dict.fromkeys(basket - cart, len(basket & cart)))
        listed = lists.filter(user=name).sort("rank")["item"]
        assert [counts[item] for item in listed] == sorted(counts.values(), reverse=True)[:6]
        assert not cart & set(listed)


def test_the_lists_scored_are_those_of_together(orders):
    comparison = compare(qw.Data.from_tables(orders), together=True)
    split, listed = comparison.first_split, next(iter(comparison.lists.values()))
    model = qw.fit(split.train)
    for name, cart in carts_of(split).items():
        expected = model.together(sorted(cart))["item"]
        assert listed.filter(user=name)["item"].to_list() == expected.to_list()


def test_events_at_one_time_are_a_basket(make_data):
    test = make_data("1 a 5;1 b 5;1 c 6;2 a 5;2 new 5", ["time"])
    split = basket_split(make_data("1 a;1 b;1 c"), test)
    assert (len(split.user_ids), len(split.test), split.unscored.cold_items) == (1, 1, 1)


def test_the_command_and_the_library_score_together_beside_counts(orders, tmp_path, capfd):
    orders.write_parquet(path := tmp_path / "orders.parquet")
    report = tmp_path / "report.html"
    assert run(["evaluate", str(path), "--together", "-k", "4", "--report", str(report)]) == 0
    table = pl.read_csv(StringIO(capfd.readouterr().out))
    expected = qw.evaluate(qw.read(path), together=True, k=4)
    assert table["method"].to_list() == ["quad", "co-occurrence"]
    assert table["ndcg"].to_list() == pytest.approx(expected["ndcg"].to_list())
    assert table["recall"].to_list() == [1, 1]
    assert "plain co-occurrence counts" in report.read_text("utf-8")


@pytest.mark.parametrize(
    "columns, options, message",
    [
        (["user", "item"], {}, "needs baskets or times"),
        (["user", "item", "time"], {"calibration": 0.5}, "takes no --repeats or --calibration"),
    ],
)
def test_what_cannot_be_scored_is_named(orders, columns, options, message):
    data = qw.Data.from_tables(orders.drop_nulls().select(columns))
    with pytest.raises(qw.QuadwalkError, match=message):
        qw.evaluate(data, together=True, **options)
