import polars as pl
import pytest
from polars.testing import assert_frame_equal

import quadwalk as qw
from quadwalk import generated
from quadwalk.generated import generate, generate_events, generate_items


@pytest.mark.parametrize(
    "users, items, events", [(1, 1, 1), (5, 4, 20), (3, 200, 590), (40, 30, 40), (300, 150, 6000)]
)
def test_sizes_are_exact_and_pairs_distinct(users, items, events):
    rows, films = generate(users, items, events)
    assert rows.columns == ["user", "item", "rating", "time"]
    assert films.columns == ["item", "title", "categories"]
    assert len(rows) == rows.n_unique(["user", "item"]) == rows.n_unique(["user", "time"]) == events
    assert set(rows["user"]) == {str(number + 1) for number in range(users)}
    assert films["item"].to_list() == [str(number + 1) for number in range(items)]
    assert set(rows["item"]) <= set(films["item"])
    assert rows["rating"].is_between(1, 5).all()


@pytest.mark.parametrize("sizes", [(10, 10, 9), (2, 2, 5), (0, 5, 0)])
def test_impossible_sizes_are_refused(sizes):
    with pytest.raises(qw.QuadwalkError, match="at least one event"):
        generate(*sizes)


def test_the_seed_decides_everything():
    for first, again, other in zip(generate(), generate(), generate(seed=1), strict=True):
        assert_frame_equal(first, again)
        assert not first.equals(other)


def test_titles_are_distinct_in_a_large_catalogue():
    assert generate_items(20_000)["title"].is_unique().all()


@pytest.mark.parametrize("side", ["user", "item"])
def test_the_busiest_tenth_has_far_more_than_its_share(side):
    counts = generate()[0][side].value_counts(sort=True)["count"]
    assert counts.head(len(counts) // 10).sum() > 0.3 * counts.sum()


def test_a_film_is_often_followed_by_its_sequel():
    rows, films = generate()
    watched = rows.join(films, on="item").sort("user", "time")
    sequels = watched.with_columns(before=pl.col("title").shift().over("user")).filter(
        pl.col("title").str.ends_with(" II")
    )
    assert (sequels["title"] == sequels["before"] + " II").mean() > 0.4


def test_blocks_are_bounded_and_hold_whole_users(monkeypatch):
    monkeypatch.setattr(generated, "_BLOCK_EVENTS", 1000)
    blocks = list(generate_events(500, 300, 10_000))
    assert sum(map(len, blocks)) == 10_000
    assert max(map(len, blocks)) <= 1100
    assert sum(block["user"].n_unique() for block in blocks) == 500


def test_users_include_some_without_events_and_age_goes_with_taste():
    rows, films = generate()
    users = generated.generate_users(rows, films)
    assert_frame_equal(users, generated.generate_users(rows.reverse(), films))
    assert len(users.join(rows, on="user", how="anti")) == 50
    watched = rows.join(films, on="item").join(users, on="user")
    young, old = (
        watched.filter(pl.col("categories").str.starts_with(name))["age"].mean()
        for name in ("Animation", "Documentary")
    )
    assert young + 10 < old
