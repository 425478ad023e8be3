"""On a real cluster, against the same work on one machine."""

from contextlib import suppress
from datetime import datetime
from pathlib import Path

import numpy as np
import polars as pl
import psutil
import pytest
from polars.testing import assert_frame_equal
from scipy.sparse import csr_array

import quadwalk as qw
from quadwalk.generated import generate
from quadwalk.methods import Quad
from quadwalk.methods.quad import context
from quadwalk.methods.quad.pipeline import Pipeline

pytestmark = pytest.mark.filterwarnings("ignore:PySpark does not yet fully support pandas")


def matrix(table):
    return csr_array((table.values, table.indices, table.indptr), (table.height, table.width))


def local(lists):
    return pl.DataFrame(lists.toArrow()).sort("user", "rank")


def method_of(model):
    return model._state.recommender


def assert_same_catalogue(ours, theirs):
    assert_frame_equal(ours.items, theirs.items)
    ours, theirs = method_of(ours).catalogue, method_of(theirs).catalogue
    assert (ours.users, ours.now, ours.repeats) == (theirs.users, theirs.now, theirs.repeats)
    assert ours.scale == (theirs.scale and pytest.approx(theirs.scale))
    np.testing.assert_array_equal(ours.degree, theirs.degree)
    np.testing.assert_allclose(ours.item_bias, theirs.item_bias, atol=1e-6)


def assert_same_table(ours, theirs):
    """But for rounding, which may also decide a tie for a row's last place."""
    np.testing.assert_array_equal(ours.indptr, theirs.indptr)
    np.testing.assert_allclose(ours.values, theirs.values, rtol=1e-4)
    assert abs(matrix(ours) - matrix(theirs)).sum() < 1e-3 * theirs.values.sum()


@pytest.fixture(scope="module")
def walked(qs, spread, films):
    events, items = films
    settings = {"alpha": 0.5, "neighbours": 50}
    ours = qs.fit(spread(events), spread(items), "rp3beta", **settings)
    return ours, qw.fit(qw.read(events, items), "rp3beta", **settings)


def test_the_cluster_has_two_workers(spark):
    assert spark.sparkContext.master.startswith("spark://127.0.0.1:")
    assert (
        len(spark.sparkContext._jsc.sc().statusTracker().getExecutorInfos()) == 3
    )  # with the driver


def test_rp3beta_has_one_machines_table_to_the_bit(walked):
    assert_same_catalogue(*walked)
    for ours, theirs in zip(*(method_of(m).tables["neighbours"] for m in walked), strict=True):
        np.testing.assert_array_equal(ours, theirs)


def test_a_bestseller_too_large_for_a_task_is_estimated_and_other_rows_stay_exact(qs, spread):
    events = generate(users=20_000, items=600, events=80_000)[0].select("user", "item")
    events = pl.concat(
        [events, events.unique("user").with_columns(item=pl.lit("0"))], how="vertical_relaxed"
    )
    models = (
        qs.fit(spread(events), None, "rp3beta", shard_events=90_000),
        qw.fit(qw.read(events), "rp3beta"),
    )
    ours, theirs = (matrix(method_of(model).tables["neighbours"]).toarray() for model in models)
    np.testing.assert_array_equal(ours[1:], theirs[1:])
    assert 0 < np.abs(ours[0] - theirs[0]).sum() < 0.15 * theirs[0].sum()


def test_rp3beta_has_one_machines_lists(qs, spread, films, walked):
    ours, theirs = walked
    assert_frame_equal(local(qs.recommend(ours, spread(films[0]), k=20)), theirs.recommend(k=20))


def test_the_model_is_ordinary_but_stores_no_users(walked, tmp_path):
    walked[0].save(tmp_path / "model.qw")
    model, history = qw.load(tmp_path / "model.qw"), {"1": 5, "2": 3}
    assert_frame_equal(model.recommend_for(history), walked[1].recommend_for(history))
    assert model.users.is_empty()
    assert model.events.is_empty()
    with pytest.raises(qw.QuadwalkError, match="fitted on Spark, so it cannot list for everyone"):
        model.recommend()
    with pytest.raises(qw.QuadwalkError, match="fitted on Spark, so it cannot be updated"):
        model.update([("1", "2")])


@pytest.fixture(scope="module")
def learned(qs, spread):
    """quad without each user's last event, from a driver that holds under half of the users."""
    events, items = generate(users=12_000, items=800, events=120_000)
    is_last = pl.col("time").rank("ordinal").over("user") == pl.len().over("user")
    is_last &= pl.len().over("user") > 1
    past, future = events.filter(~is_last), events.filter(is_last)
    ours = qs.fit(spread(past), items, sample_events=50_000)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(context, "_USERS_READ", len(past))  # as shards read all of an item's users
        return ours, qw.fit(qw.read(past, items)), past, future


def test_quads_routes_are_built_on_everyone(learned):
    assert_same_catalogue(*learned[:2])
    ours, theirs = (method_of(model).tables for model in learned[:2])
    for name in ("users/neighbours", "time/next", "time/around"):
        assert_same_table(ours[name], theirs[name])
    sessions = "similar sessions/sessions"
    assert 0.35 < ours[sessions].height / theirs[sessions].height < 0.55  # the sample


def test_quad_is_within_two_percent_of_one_machine(qs, spread, learned):
    ours, theirs, past, future = learned

    def ndcg(lists):
        hits = lists.join(future.cast({"user": str, "item": str}), on=["user", "item"])
        return (1 / np.log2(hits["rank"] + 1)).sum() / len(future)

    assert ndcg(local(qs.recommend(ours, spread(past)))) > 0.98 * ndcg(theirs.recommend()) > 0.1


def test_a_shops_export_reads_as_on_one_machine(qs, spread, monkeypatch):
    """Float ids, guests, refunds, views, timestamps, a crawler, and purchases that repeat."""
    events, _ = generate(users=9000, items=400, events=50_000)
    crawler = pl.DataFrame({"user": "0", "item": events["item"].unique()})
    events = pl.concat([events, events[::7], crawler], how="diagonal_relaxed")
    turn = pl.int_range(pl.len())
    kinds = pl.when(turn % 11 == 0).then(pl.lit("refund")).when(turn % 5 == 0).then(pl.lit("view"))
    orders = events.select(
        pl.when(turn % 50 > 0).then(pl.col("user").cast(pl.Float64)).alias("Customer.ID"),
        pl.col("item").cast(pl.Int32).alias("thing"),
        pl.from_epoch(pl.col("time") + turn).dt.replace_time_zone("UTC").alias("Order Date"),
        kinds.otherwise(pl.lit("purchase")).alias("event_type"),
        (turn % 3 + 1).alias("Quantity"),
    )
    built_on, build = [], Pipeline.build

    def watched(data, *arguments, **keywords):
        built_on.append(data.counts.sum())
        return build(data, *arguments, **keywords)

    monkeypatch.setattr(Pipeline, "build", watched)
    monkeypatch.setattr(context, "_USERS_READ", len(orders))
    settings, reading = {"repeats": True, "holdout": "date"}, {"item": "thing"}
    ours = qs.fit(spread(orders), reading=reading, sample_events=30_000, **settings)
    *our_trials, our_final = built_on
    theirs = qw.fit(qw.read(orders, **reading), **settings)

    assert our_final == built_on[-1]
    # The sample is half of the events; the hold-out leaves everyone's, but for the latest few.
    assert our_trials and all(0.75 < trial / our_final < 0.97 for trial in our_trials)
    assert_same_catalogue(ours, theirs)
    assert_same_table(*(method_of(model).tables["time/next"] for model in (ours, theirs)))
    assert list(method_of(ours).facts["routes"]) == list(method_of(theirs).facts["routes"])
    assert_frame_equal(local(qs.recommend(theirs, spread(orders))), theirs.recommend())


def test_baskets_guests_ids_and_attributes_reach_the_method(qs, spread, monkeypatch):
    events, items = generate(users=1500, items=100, events=12_000)
    turn, user = pl.int_range(pl.len()), pl.col("user").cast(pl.Int64)
    events = events.with_columns(
        user=pl.when(user % 5 > 0).then("user"),
        basket=pl.format("{}-{}", user, turn // 4),
        id=pl.format("e{}", turn),
        rating=pl.when(turn == 7).then(45).otherwise("rating"),
    )
    events, items = pl.concat([events, events.head(50)]), items.with_columns(price=turn / 2)
    users = (
        events.select(pl.col("user").drop_nulls().unique()).head(900).with_columns(age=user % 60)
    )
    graphs, fit = [], Quad.fit.__func__

    def watched(cls, graph, *arguments, **settings):
        graphs.append(graph)
        return fit(cls, graph, *arguments, **settings)

    monkeypatch.setattr(Quad, "fit", classmethod(watched))
    ours = qs.fit(spread(events), spread(items), users=spread(users))
    theirs = qw.fit(qw.read(events, items, users))

    assert_same_catalogue(ours, theirs)
    our_graph, their_graph = graphs
    assert our_graph.n_guests == their_graph.n_guests > 0
    np.testing.assert_array_equal(our_graph.user_hashes, their_graph.user_hashes)
    np.testing.assert_array_equal(our_graph.events.item, their_graph.events.item)
    assert_frame_equal(our_graph.user_attributes, their_graph.user_attributes)
    plain = qw.fit(qw.read(events, items), "rp3beta")
    clean = events.filter(pl.col("rating") <= 5)
    assert local(qs.recommend(plain, spread(clean)))["user"].unique().sort().equals(plain.users)


def test_untimed_events_that_fit_in_the_sample_give_one_machines_model(qs, spread):
    events = generate(users=5000, items=200, events=25_000)[0].drop("time")
    ours, theirs = qs.fit(spread(events)), qw.fit(qw.read(events))
    history = {"1": 5, "7": 2}
    assert_frame_equal(ours.recommend_for(history), theirs.recommend_for(history))
    assert_frame_equal(
        *(model.predict([("new", "3")], history=history) for model in (ours, theirs))
    )


def test_an_orders_first_line_speaks_for_lines_in_other_partitions(qs, spread):
    lines = [("ann", "a", "o1"), (None, "b", "o1"), (None, "c", "o1"), (None, "c", "o2")]
    orders = pl.DataFrame([*lines, ("bob", "a", None)], ["user", "item", "basket"], orient="row")
    catalogue = method_of(qs.fit(spread(orders), method="popular")).catalogue
    assert (catalogue.users, catalogue.guests, catalogue.degree.tolist()) == (3, 1, [2, 1, 2])


def test_numeric_times_take_their_unit_from_the_whole_column(qs, spark):
    # Alone, the second partition's numbers would pass for a spreadsheet's dates.
    rows = [(" 1", "a", 5), ("2", "b", 9), ("1.0", "b", 40_000), ("2", "c", 50_000)]
    events = spark.createDataFrame(
        spark.sparkContext.parallelize(rows, 2), ["user", "item", "time"]
    )
    model = qs.fit(events, method="popular")
    assert method_of(model).catalogue.now == 50_000
    assert method_of(model).catalogue.users == 2
    assert model.recommend_for(None, k=1)["item"].to_list() == ["b"]


def test_rules_hidden_items_and_unknown_items(qs, spread, films, walked):
    model = walked[1].with_hidden(["3"])
    rules = {"categories": ["Drama", "Crime"], "exclude": ["4"], "viewing": ["5"], "reasons": True}
    when = datetime(2024, 1, 1)
    rows = [
        ("a", "1", when),
        ("a", "unheard of", when),
        ("b", "unheard of", when),
        ("1", "2", when),
    ]
    events = pl.DataFrame(rows, ["user", "item", "time"], orient="row")
    lists = local(qs.recommend(model, spread(events), k=600, **rules))
    for (user,), own in events.group_by("user"):
        expected = model.recommend_for(own.drop("user"), k=600, **rules)
        assert_frame_equal(lists.filter(user=user).drop("user"), expected)
    assert qs.recommend(model, spread(events.clear())).count() == 0


def test_a_model_is_sent_once_and_mapped_once_by_each_worker(qs, spark, spread, films, walked):
    events, model = spread(films[0].head(500)), walked[0].with_tags(fresh=True)
    before = set(spark.sparkContext.listFiles)
    for _ in range(3):
        qs.recommend(model, events).collect()
    (sent,) = set(spark.sparkContext.listFiles) - before

    def mappings(process):
        with suppress(psutil.Error):
            return sum(
                Path(area.path).name == Path(sent).name for area in process.memory_maps(False)
            )

    assert {mappings(process) or 0 for process in psutil.Process().children(True)} == {0, 1}


def test_a_user_is_never_split_between_tables(qs):
    tables = [pl.DataFrame({"user": list(users)}) for users in ("aab", "bb", "bcd", "e")]
    whole = qs.tasks.whole_groups(tables, "user")
    assert ["".join(table["user"]) for table in whole] == ["aa", "bbbbc", "d", "e"]


@pytest.mark.parametrize(
    ("table", "arguments", "cause"),
    [
        ({"user": [1], "item": [2]}, {"method": "cwqg"}, "cwqg runs on one machine only"),
        ({"user": [1], "item": [2]}, {"sample_events": 0}, "sample_events must be a whole number"),
        ({"user": [1], "item": [2]}, {"items": {"item": [7]}}, "no id in the items table"),
        ({"who": [1], "item": [2]}, {}, "found no user column"),
        ({"user": [1], "item": [2], "rating": ["good"]}, {}, "'good' in column 'rating' is not a"),
        ({"user": [""], "item": [2], "time": [1]}, {}, "no events"),
        ({"user": [1], "item": [2], "quantity": [-1]}, {}, "no events"),
    ],
)
def test_errors_are_one_line(qs, spread, table, arguments, cause):
    with pytest.raises(qw.QuadwalkError, match=cause) as error:
        qs.fit(spread(pl.DataFrame(table)), **arguments)
    assert "\n" not in str(error.value)


def test_a_local_table_is_refused(qs, films):
    with pytest.raises(qw.QuadwalkError, match="must be a Spark DataFrame"):
        qs.fit(films[0])
