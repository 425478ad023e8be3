import numpy as np
import pytest

from quadwalk.evaluation import Comparison, Scores, Split, compare, summaries
from quadwalk.evaluation.configs import MethodConfig
from quadwalk.evaluation.metrics import Ratio
from quadwalk.evaluation.splits import Unscored


@pytest.fixture
def comparing(make_data):
    """A comparison of quad and popular, from each user's NDCG."""
    split = Split.of(make_data("1 a;2 b"), make_data("1 b"))

    def make(ours, theirs, repeats=0):
        users = np.arange(len(ours))
        scores = {
            MethodConfig.of(name): [Scores({"ndcg": Ratio(users, np.array(each), users >= 0)}, 1)]
            for name, each in [("quad", ours), ("popular", theirs)]
        }
        return Comparison("", scores, Unscored(0, 0, repeats), "ndcg", split, dict.fromkeys(scores))

    return make


@pytest.mark.parametrize(
    "ours, theirs, expected",
    [
        ([0.2, 0.4] * 20, [0.1, 0.3] * 20, "beat best sellers: they score 50% higher"),
        ([0.2, 0.4] * 20, [0.1, 0.2] * 20, "95% confidence between +100% and +100%, from 40 users"),
        ([0.1, 0.1] * 20, [0.1, 0.3] * 20, "lose to best sellers: they score 50% lower"),
        ([0.1, 0.3] * 20, [0.0, 0.0] * 20, "beat best sellers: they score 0.200 against 0"),
        ([0.1, 0.9] * 20, [0.8, 0.1] * 20, "It is unclear whether"),
        ([0.1, 0.9] * 20, [0.1, 0.9] * 20, "score the same as best sellers"),
        ([0.9], [0.1], "too few"),
    ],
)
def test_the_headline_says_who_wins_by_how_much_and_how_surely(comparing, ours, theirs, expected):
    assert expected in summaries.headline(comparing(ours, theirs))


@pytest.mark.parametrize("ours", [[1.0, 1.0], [1.0] * 5 + [0.0] * 95])
def test_a_few_users_are_never_enough_for_better(comparing, ours):
    comparison = comparing(ours, [0.0] * len(ours))
    assert comparison.table()["gain_low"][0] > 0
    (accuracy, *_) = summaries.text_tables(comparison).values()
    assert accuracy["vs popular"].to_list() == ["unclear", ""]
    assert "too few" in summaries.headline(comparison)
    assert "firmer answer" in summaries.advice(comparison)[0]


def test_many_repeats_bring_advice(comparing):
    scores = [0.2, 0.4] * 20, [0.1, 0.3] * 20
    assert summaries.advice(comparing(*scores)) == []
    assert "--repeats" in summaries.advice(comparing(*scores, repeats=5))[0]


def test_the_best_row_of_a_sweep_is_the_best_over_all_folds(films):
    comparison = compare(films, "rp3beta", sweep={"beta": [0, 0.1, 0.2, 1]}, folds=3)
    (accuracy, *_) = summaries.text_tables(comparison).values()
    marked = accuracy["Method"].str.ends_with("(best)").arg_true().to_list()
    assert marked == [comparison.table().filter(method="rp3beta")["liked_ndcg"].arg_max()]
