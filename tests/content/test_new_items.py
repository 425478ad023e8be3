"""Items with no events, in the catalogue at the fit or added after it."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import quadwalk as qw
from quadwalk.generated import generate
from quadwalk.kernels.pools import Pool
from quadwalk.kernels.sparse import Sparse


def test_new_items_are_ordered_by_their_titles_alone(model, new_books, topics):
    for user in range(12):
        assert topics(model.recommend(f"u{user}", 4, only=new_books)) == {str(user % 6)}


def test_they_enter_open_lists_ahead_of_other_topics(model, new_books):
    listed = model.recommend_for([f"2-{number}" for number in range(30)])
    assert len(listed.filter(pl.col("item").is_in(new_books))) == 4
    assert listed["item"].str.starts_with("2-").all()


def test_an_added_item_is_found_at_once_and_after_saving(model, topics, tmp_path):
    added = model.with_items(pl.DataFrame({"item": ["new"], "title": ["Sourdough bread baking"]}))
    added.save(tmp_path / "model.qw")
    history = [f"2-{number}" for number in range(33)]
    for each in (added, qw.load(tmp_path / "model.qw")):
        assert topics(each.similar("new", 5)) == {"2"}
        (reason,) = each.recommend_for(history, reasons=True).filter(item="new")["reason"]
        assert "bread" in reason or "baking" in reason
    assert "new" not in added.recommend("u0", 30)["item"]


def test_items_added_one_by_one_find_each_other_by_a_new_word(model):
    for item in ("first", "second"):
        model = model.with_items(pl.DataFrame({"item": [item], "title": [f"Origami {item}"]}))
    assert model.similar("first", 1)["item"].item() == "second"


def test_a_changed_title_moves_an_item_and_another_change_does_not(model, topics):
    moved = model.with_items(pl.DataFrame({"item": ["0-39"], "title": ["galaxy orbit"]}))
    assert topics(moved.similar("0-39", 5)) == {"3"}
    priced = model.with_items(pl.DataFrame({"item": ["0-39"], "price": [3.5]}))
    assert_frame_equal(priced.recommend(k=40), model.recommend(k=40))


def test_the_parts_of_a_new_items_score_sum_to_it(model, new_books):
    item, score = model.recommend("u1", 1, only=new_books).select("item", "score").row(0)
    parts = model.explain("u1", item)
    assert parts["contribution"].sum() == pytest.approx(score, rel=1e-3)
    assert "item" in parts["kind"]


@pytest.fixture(scope="module")
def films():
    events, items = generate(users=800, items=400, events=16_000, seed=3)
    return qw.fit(qw.read(events, items)), items


def test_a_new_sequel_reaches_those_who_loved_the_film_and_not_those_who_did_not(films):
    model, items = films
    sequels = items.with_columns(first="item", title=pl.col("title") + " II")
    sequels = sequels.filter(~pl.col("title").str.contains(" I[IV]* II$"))
    for row in sequels.join(items, on="title", how="anti").sort("item").head(10).iter_slices(1):
        added = model.with_items(row.select("title", "categories", item=pl.lit("new")))
        first = row["first"].item()
        loved = added.recommend_for({first: 5}, reasons=True).filter(item="new")
        assert loved["reason"].item() == f"like {row['title'].item()[:-3]}, which you rated 5"
        assert "new" not in added.recommend_for({first: 1})["item"]


@pytest.mark.parametrize("timed", [False, True])
def test_a_simulated_new_item_is_measured_as_a_real_one_is(timed):
    """Whatever is no content signal must be 0 for an item without events."""
    events, items = generate(users=400, items=200, events=6000)
    events = events.filter(pl.col("item") != "1").drop(*["time"] * (not timed))
    model = qw.fit(qw.read(events, items))
    pipeline, size = model._state.recommender.pipeline, len(items)
    histories = model._state.events.between(0, 1).histories(size)
    query, new = pipeline.prepare(histories, Sparse.empty(1, size)), pipeline.catalogue.degree == 0
    pool = Pool.of(np.flatnonzero(new))
    real, simulated = (
        each.signals.measure(query, pool)[0, :, : new.sum()]
        for each in (pipeline, pipeline.simulating(new))
    )
    np.testing.assert_array_equal(real, simulated)
