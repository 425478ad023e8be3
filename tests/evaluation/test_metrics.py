"""Each measure against a hand calculation on one small case."""

from math import log, log2, sqrt

import numpy as np
import polars as pl
import pytest

from quadwalk.evaluation import Scores, Split, measure
from quadwalk.evaluation.intervals import gain, interval, relative_gain
from quadwalk.evaluation.metrics import Ratio

CATEGORIES = {"a": ["x"], "b": ["x", "y"], "c": ["y"], "d": ["x"], "e": ["y"], "f": [], "g": []}


@pytest.fixture
def split(make_data):
    train = make_data("1 a;1 b;2 a;3 a;3 c;3 d;4 c;4 e;4 f", categories=CATEGORIES)
    return Split.of(train, make_data("1 c 5;1 d 3;1 e 1;2 b 4", ["rating"]))


def lists(**by_user):
    rows = [
        (user[1:], rank, item)
        for user, items in by_user.items()
        for rank, item in enumerate(items, 1)
    ]
    return pl.DataFrame(rows, ["user", "rank", "item"], orient="row")


def kl(*pairs):
    return sum(p * log(p / (0.99 * q + 0.01 * p)) for p, q in pairs)


@pytest.mark.parametrize(
    "name, expected",
    [
        ("precision", 3 / 4),
        ("recall", 3 / 4),
        ("user_recall", (2 / 3 + 1) / 2),
        ("ndcg", (1 + 1 / log2(3)) / 2),
        ("coverage", 3 / 7),
        ("novelty", (log2(4 / 2) + log2(4 / 1) + log2(4 / 2) + log2(4 / 1)) / 4),
        ("miscalibration", (kl((0.75, 0.5), (0.25, 0.5)) + kl((1, 0.25))) / 2),
        ("mae", (1 + 0 + 3 + 0.5) / 4),
        ("listed_mae", (1 + 0 + 0.5) / 3),
        ("rmse", sqrt((1 + 0 + 9 + 0.25) / 4)),
    ],
)
def test_measure(split, name, expected):
    scores = measure(split, lists(u1="cde", u2="cbd", u3="be"), 2, pl.Series([4.0, 3, 4, 3.5]))
    assert scores.values[name] == pytest.approx(expected, rel=1e-6)


def test_liked_ndcg_counts_the_top_of_the_scale_for_users_who_liked_something(make_data):
    train = make_data("1 a 0;2 a 10;3 b 5;3 c 5;3 d 5", ["rating"])
    split = Split.of(train, make_data("1 b 6.5;1 c 7;1 d -;2 b 1", ["rating"]))
    values = measure(split, lists(u1="bcd", u2="bcd"), 3).values
    assert (values["liked_ndcg"], values["ndcg"]) == pytest.approx((1 / log2(3), 1))


def test_a_disliked_category_is_not_missed_from_a_list(make_data):
    train = make_data("1 a 5;1 c 1;2 d 5;2 e 4", ["rating"], CATEGORIES)
    split = Split.of(train, make_data("1 d"))
    assert measure(split, lists(u1="d"), 1).values["miscalibration"] == pytest.approx(0, abs=1e-6)


def test_a_perfect_list_is_as_long_as_the_hidden_items_allow(split):
    ndcg = measure(split, lists(u1="cfd", u2="bcd"), 5).ratios["ndcg"].numerator
    assert ndcg == pytest.approx([(1 + 1 / 2) / (1 + 1 / log2(3) + 1 / 2), 1])


def test_a_user_without_a_list_scores_zero_and_an_item_counts_once(split):
    values = measure(split, lists(u1="cc"), 2).values
    assert (values["precision"], values["recall"]) == (1 / 4, 1 / 4)
    assert values["miscalibration"] == pytest.approx((kl((0.75, 0), (0.25, 1)) + log(100)) / 2)


def test_what_the_data_cannot_give_is_left_out(make_data):
    split = Split.of(make_data("1 a;2 b"), make_data("1 b"))
    assert (
        not {"miscalibration", "mae", "liked_ndcg"} & measure(split, lists(u1="b"), 1).values.keys()
    )


def scores(name, numerator, denominator=None):
    users = np.arange(len(numerator))
    denominator = np.ones(len(users)) if denominator is None else denominator
    return Scores({name: Ratio(users, np.array(numerator, float), denominator)}, 1.0)


def test_a_mean_gets_students_interval():
    margin = 3.182446 * sqrt(5 / 3) / 2
    found = interval([scores("novelty", [5, 6, 7, 8])], "novelty")
    assert found == pytest.approx((6.5, 6.5 - margin, 6.5 + margin))


def test_the_same_users_in_more_folds_give_no_more_confidence():
    fold = scores("novelty", [5, 6, 7, 8])
    assert interval([fold] * 5, "novelty") == pytest.approx(interval([fold], "novelty"))


def test_no_hits_is_not_certainty():
    value, low, high = interval([scores("ndcg", [0] * 20)], "ndcg")
    assert (value, low) == (0, 0)
    assert high == pytest.approx(2.093024**2 / (20 + 2.093024**2))


def test_one_user_gives_no_interval():
    assert interval([scores("ndcg", [0.5])], "ndcg") == (0.5, None, None)


def test_the_interval_of_a_relative_gain_allows_for_the_baselines_error():
    rng, held = np.random.default_rng(0), 0
    for _ in range(500):
        theirs = rng.binomial(1, 0.1, 400) / 2
        ours = theirs + rng.uniform(0, 0.4, 400)
        _, low, high = relative_gain([scores("ndcg", ours)], [scores("ndcg", theirs)], "ndcg")
        held += low <= 4 <= high
    assert 460 <= held <= 490


def test_a_gain_compares_each_user_with_themselves():
    ours, theirs = scores("ndcg", [0.2, 0.9, 0.5]), scores("ndcg", [0.1, 0.8, 0.4])
    assert gain([ours], [theirs], "ndcg") == pytest.approx((0.1, 0.1, 0.1))


@pytest.mark.parametrize("name, truth", [("recall", 0.1), ("rmse", sqrt(0.1))])
def test_intervals_hold_the_truth_about_95_times_in_100(name, truth):
    rng, held = np.random.default_rng(0), 0
    for _ in range(500):
        relevant = rng.geometric(0.2, 200)
        hits = rng.binomial(relevant, rng.beta(1, 9, 200))
        _, low, high = interval([scores(name, hits, relevant)], name)
        held += low <= truth <= high
    assert 460 <= held <= 490
