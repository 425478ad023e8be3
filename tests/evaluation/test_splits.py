import re
from dataclasses import replace

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from quadwalk import Data, QuadwalkError
from quadwalk.evaluation import Holdout, Split

SHOP = ["time", "type", "quantity"]


def make_splits(data, repeats=False, **options):
    return [split for _, split in Holdout.parse(options).splits(data, repeats=repeats)]


def pairs(table):
    return sorted(user + item for user, item in table.select("user", "item").rows())


def test_the_default_is_by_date_where_times_differ(films):
    timeless = replace(films, codes=films.codes.drop("time"))
    one_moment = replace(films, codes=films.codes.with_columns(time=5.0))
    chosen = [Holdout().kind(data) for data in (films, timeless, one_moment)]
    assert chosen == ["date", "random", "random"]


def test_a_date_split_trains_on_the_past_alone(films):
    (split,) = make_splits(films, share=0.25)
    hidden = films.events.join(split.test, on=["user", "item"])
    assert split.train.codes["time"].max() < hidden["time"].min()
    assert len(split.train.codes) == 2250


def test_equal_times_stay_on_one_side_and_undated_events_are_oldest(make_data):
    (split,) = make_splits(make_data("1 a 1;2 b 1;3 c -;1 b 2;1 c 2;2 a 2;2 c 2", ["time"]))
    assert pairs(split.train.events) == ["1a", "2b", "3c"]


def test_since_hides_from_the_start_of_a_day(make_data):
    data = make_data("1 a 1704067199;2 b 1704067199;1 b 1704067200", ["time"])
    assert pairs(make_splits(data, since="2024-01-01")[0].test) == ["1b"]


def test_cold_users_cold_items_and_repeats_are_counted(make_data):
    train, test = make_data("1 a;2 b;2 c"), make_data("1 a;1 b;1 new;2 new;8 a;8 b;9 newer")
    split = Split.of(train, test)
    assert (pairs(split.test), split.unscored) == (["1b"], (2, 2, 1))
    assert pairs(Split.of(train, test, repeats=True).test) == ["1a", "1b"]
    assert pairs(Split.of(train, test, new_items=True).test) == ["1b", "1new", "2new"]


def test_lists_leave_out_cold_items_as_scoring_does(make_data):
    train, test = make_data("1 a;2 b", categories={"new": ["x"]}), make_data("1 b")
    assert Split.of(train, test).eligible.to_list() == ["a", "b"]
    assert Split.of(train, test, new_items=True).eligible is None


def test_views_and_refunded_purchases_are_not_hits(make_data):
    train = make_data(
        "1 a 1 purchase 1;1 e 1 view 1;" + ";".join(f"2 {i} 1 purchase 1" for i in "bcd"), SHOP
    )
    test = make_data(
        "1 a 2 purchase -1;1 b 2 view 1;1 c 2 purchase 2;1 c 3 purchase -2;"
        "1 d 2 purchase 1;1 d 3 purchase 1;1 e 3 purchase 1",
        SHOP,
    )
    assert pairs(Split.of(train, test).test) == ["1d", "1e"]


def test_views_are_hits_where_nothing_is_ever_bought(make_data):
    data = make_data("1 a 1 view;2 b 1 view;1 b 2 view", ["time", "type"])
    assert pairs(make_splits(data)[0].test) == pairs(make_splits(data, last=1)[0].test) == ["1b"]


def test_a_user_whose_purchases_were_all_refunded_is_cold(make_data):
    train = make_data("1 a 1;1 a -1;2 a 1;3 b 1", ["quantity"])
    assert Split.of(train, make_data("1 b;2 b")).unscored.cold_users == 1


def test_the_latest_hidden_rating_is_the_one_to_predict(make_data):
    test = make_data("1 b 2 9;1 b 5 8", ["rating", "time"])
    assert Split.of(make_data("1 a;2 b"), test).test["rating"].to_list() == [2]


def test_last_hides_whole_baskets_and_leaves_everyone_something(make_data):
    data = make_data("1 a 1;1 b 2;1 c 2;2 b 7;2 c 7;3 a 1;3 b 3;3 c 4", ["time"])
    assert pairs(make_splits(data, last=1)[0].test) == ["1b", "1c", "3c"]
    assert pairs(make_splits(data, last=2)[0].test) == ["1b", "1c", "3b", "3c"]


def test_last_hides_what_leads_up_to_a_purchase_and_what_follows_it(make_data):
    data = make_data(
        "1 a 1 purchase 1;1 d 2 view 1;1 b 3 view 1;1 b 4 cart 1;1 b 5 purchase 1;1 d 6 view 1;"
        "1 c 7 purchase 1;1 c 8 purchase -1;2 b 9 purchase 1",
        SHOP,
    )
    (split,) = make_splits(data, last=1)
    assert (pairs(split.train.events), pairs(split.test)) == (["1a", "1d", "2b"], ["1b"])


def test_last_means_the_last_new_item_unless_repeats_count(make_data):
    data = make_data("1 a 1;1 b 2;1 a 3;2 b 1", ["time"])
    assert pairs(make_splits(data, last=1)[0].test) == ["1b"]
    assert pairs(make_splits(data, repeats=True, last=1)[0].test) == ["1a"]


def test_folds_hide_each_pair_once_with_all_its_events(films):
    again = films.codes.with_columns(pl.col("time") + 1)
    folds = make_splits(replace(films, codes=pl.concat([films.codes, again])), folds=3)
    hidden = [films.codes.join(f.train.codes, on=["user", "item"], how="anti") for f in folds]
    assert [len(fold.train.codes) for fold in folds] == [4000] * 3
    assert_frame_equal(pl.concat(hidden), films.codes, check_row_order=False)


@pytest.mark.parametrize("split", ["date", "last", "random", "folds"])
def test_row_order_changes_nothing(films, split):
    shuffled = replace(films, codes=films.codes.sample(fraction=1, shuffle=True, seed=0))
    assert_frame_equal(
        make_splits(films, split=split)[0].test, make_splits(shuffled, split=split)[0].test
    )


LINES = st.tuples(
    st.sampled_from(["1", "2", "3", None]),
    st.sampled_from("abcdefgh"),
    st.sampled_from([1.0, 2.0, 3.0, 4.0, 5.0]),
    st.sampled_from(["purchase", "purchase", "view"]),
    st.sampled_from(["x", "y", "z", None]),
).filter(lambda line: line[0] or line[4])


@settings(max_examples=25)
@given(st.lists(LINES, min_size=20, max_size=40), st.booleans())
@pytest.mark.parametrize(
    "options",
    [{}, {"split": "date"}, {"last": 1}, {"split": "last", "share": 0.3}, {"folds": 2}],
    ids=str,
)
def test_no_split_cuts_a_basket(options, lines, has_baskets):
    events = pl.DataFrame(lines, ["user", "item", "time", "type", "basket"], orient="row")
    events = events.cast({"user": str, "basket": str})
    if not has_baskets:
        events = events.with_columns(basket=pl.lit(None, str)).drop_nulls("user")
    data = Data.from_tables(events)

    def sizes(data):
        basket = pl.col("basket") if "basket" in data.codes else pl.lit(None)
        key = pl.coalesce(basket, pl.col("time").cast(str)).alias("key")
        return set(data.events.group_by("user", key).len().rows())

    try:
        splits = make_splits(data, **options)
    except QuadwalkError as error:
        assert re.search("nothing hidden|hides (no|every) event|different times", str(error))
    else:
        assert all(sizes(split.train) < sizes(data) for split in splits)


def test_a_basket_that_spans_the_date_is_hidden_whole(make_data):
    data = make_data(
        "1 a 1 w;2 b 1 x;2 c 1 x;1 b 1704067199 y;1 c 1704067201 y", ["time", "basket"]
    )
    assert pairs(make_splits(data, since="2024-01-01")[0].test) == ["1b", "1c"]


def test_events_dated_in_the_future_are_not_taken_for_the_latest(films):
    is_odd = pl.int_range(pl.len()) % 100 == 0
    data = replace(films, codes=films.codes.with_columns(pl.col("time") + is_odd * 1e10))
    for options in {"split": "date"}, {"last": 1}:
        (split,) = make_splits(data, **options)
        assert (split.train.codes["time"] > 1e10).sum() == 30


def test_guests_train_and_are_never_scored(make_data):
    lines = "1 a 1 w;- b 1 x;- c 1 x;1 b 2 y;- a 3 z;- d 3 z"
    data = make_data(lines, ["time", "basket"])
    (by_date,), (last,) = make_splits(data, share=0.5), make_splits(data, last=1)
    assert pairs(by_date.test) == pairs(last.test) == ["1b"]
    assert by_date.unscored == (0, 0, 0)
    assert [split.train.codes["user"].null_count() for split in (by_date, last)] == [2, 4]


def test_random_splits_keep_guests_in_training(films):
    guest = pl.col("user").str.ends_with("1")
    events = films.events.with_columns(
        basket=pl.when(guest).then("user"), user=pl.when(~guest).then("user")
    )
    (split,) = make_splits(Data.from_tables(events), split="random")
    assert split.train.codes["user"].null_count() == events["user"].null_count() > 0


def test_a_random_split_ignores_where_ids_sort(films):
    """An item with no events moves every other item's index."""
    items = pl.concat([films.items.head(1).with_columns(item=pl.lit("!")), films.items])
    shifted = Data.from_tables(films.events, items)
    assert_frame_equal(*(make_splits(data, split="random")[0].test for data in (films, shifted)))


def test_a_share_of_each_users_items_can_be_hidden(make_data):
    data = make_data("1 a 1;1 b 2;1 c 3;1 d 4;2 d 5;2 c 6;2 a 7;3 b 8", ["time"])
    assert pairs(make_splits(data, split="last", share=0.4)[0].test) == ["1c", "1d", "2a"]


def test_the_default_splits_each_user_where_few_span_one_date(films):
    apart = pl.col("time").rank("ordinal") + pl.col("user").cast(float) * len(films.codes)
    data = replace(films, codes=films.codes.with_columns(time=apart))
    ((description, split),) = Holdout().splits(data)
    assert "latest 20% of each user's items, as a split by date would score only" in description
    assert len(split.user_ids) > 0.9 * len(films.users)
    assert "the events from" in next(Holdout().splits(films))[0]


def test_new_users_and_new_items_get_test_sets_of_their_own(make_data):
    train = make_data("1 a;2 b", categories={"new": ["x"], "unsold": ["x"]})
    parts = Split.of(train, make_data("1 b;1 new;9 a;9 new")).cold_start
    users, items = parts["new_user_ndcg"], parts["new_item_ndcg"]
    assert (pairs(users.test), users.eligible.to_list()) == (["9a"], ["a", "b"])
    assert (pairs(items.test), items.eligible.to_list()) == (["1new"], ["new", "unsold"])


def test_the_seed_changes_a_random_split(films):
    first, second = (make_splits(films, split="random", seed=seed)[0].test for seed in (0, 1))
    assert pairs(first) != pairs(second)


@pytest.mark.parametrize(
    "options, message",
    [
        ({"split": "weekly"}, "split=weekly"),
        ({"share": 1}, "share=1"),
        ({"folds": 1}, "folds=1"),
        ({"split": "date", "folds": 3}, "--folds does not go with the date split"),
        ({"last": 2, "share": 0.1}, "--share does not go"),
        ({"since": "2024-01-01", "share": 0.1}, "not both"),
        ({"since": "2100-01-01"}, "hides no event"),
        ({"since": "1999-01-01"}, "hides every event"),
        ({"since": "soon"}, "since=soon"),
        ({"split": "test"}, "needs --test"),
    ],
)
def test_bad_options_are_named(films, options, message):
    with pytest.raises(QuadwalkError, match=message):
        make_splits(films, **options)


def test_splits_that_cannot_work_say_why(make_data):
    with pytest.raises(QuadwalkError, match="needs events at different times"):
        make_splits(make_data("1 a;1 b"), split="date")
    with pytest.raises(QuadwalkError, match="no training events"):
        make_splits(make_data("1 a 1;2 a 2", ["time"]))
    with pytest.raises(QuadwalkError, match="try --repeats"):
        make_splits(make_data("1 a 1;1 a 2", ["time"]))
