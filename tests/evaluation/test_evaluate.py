import sys
from dataclasses import replace
from io import StringIO

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import quadwalk as qw
from quadwalk.cli import run
from quadwalk.evaluation import compare, runner
from quadwalk.generated import generate
from quadwalk.methods import DEFAULT_METHOD, METHODS


@pytest.fixture
def fits(monkeypatch):
    """The arguments of each fit that an evaluation makes."""
    made = []

    def fit(data, method, **settings):
        made.append((data, method, settings))
        return qw.fit(data, method, **settings)

    monkeypatch.setattr(runner, "fit", fit)
    return made


@pytest.fixture
def folder(tmp_path, monkeypatch):
    for name, table in zip(["ratings.csv", "movies.csv"], generate(150, 120, 3000), strict=True):
        table.write_csv(tmp_path / name)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def test_every_method_is_measured_with_intervals(films):
    table = qw.evaluate(films, list(METHODS))
    assert sorted(table["method"]) == sorted(METHODS)
    # One new user gives no interval.
    assert table.drop("^new_.*_(low|high)$").null_count().sum_horizontal().item() == 0
    for name in ("ndcg", "precision", "recall", "novelty", "miscalibration", "mae", "rmse"):
        assert table.select(pl.col(name).is_between(f"{name}_low", f"{name}_high").all()).item()
    assert table["gain"].to_list() == pytest.approx(list(table["ndcg"] - table["ndcg"][-1]))


def test_popular_is_always_there_once(films):
    assert qw.evaluate(films, "rp3beta")["method"].to_list() == ["rp3beta", "popular"]
    assert qw.evaluate(films, ["popular", "cwqg"])["method"].to_list() == ["cwqg", "popular"]
    assert qw.evaluate(films)["method"][0] == DEFAULT_METHOD


def test_no_hidden_event_reaches_a_fit(films, fits):
    hidden = compare(films, "rp3beta", split="random").first_split.test
    assert len(fits) == 2
    assert all(data.events.join(hidden, on=["user", "item"]).is_empty() for data, *_ in fits)


@pytest.mark.parametrize(
    "method, name, values, fitted",
    [
        ("cwqg", "blend", [0, 1], 2),
        ("cwqg", "restarts", [2, 600], 1),
        ("cwqg", "top_categories", [0, 5], 1),
        ("tgpr", "blend", [0, 0.5, 1], 1),
        ("rp3beta", "calibration", [0.2, 0.9], 1),
        ("rp3beta", "k", [3, 20], 1),
    ],
)
def test_a_sweep_equals_separate_runs_with_fewer_fits(films, fits, method, name, values, fitted):
    swept = qw.evaluate(films, method, sweep={name: values}).filter(method=method)
    assert [made[1] for made in fits].count(method) == fitted
    assert swept[name].to_list() == values
    assert swept["ndcg"].is_unique().all()
    for row, value in zip(swept.iter_slices(1), values, strict=True):
        alone = qw.evaluate(films, method, settings={name: value}).head(1)
        assert_frame_equal(row.select(alone.columns), alone)


@pytest.mark.parametrize(
    "options, expected",
    [
        ({}, "auto"),
        ({"last": 1}, "auto"),
        ({"split": "random"}, "random"),
        ({"folds": 2}, "random"),
        ({"split": "random", "settings": {"holdout": "last"}}, "last"),
    ],
)
def test_quad_tunes_itself_at_random_under_random_splits(films, fits, options, expected):
    qw.evaluate(films, "quad", **options)
    assert {settings["holdout"] for _, method, settings in fits if method == "quad"} == {expected}


def test_a_setting_goes_to_the_methods_that_have_it(films):
    table = qw.evaluate(films, ["cwqg", "rp3beta"], sweep={"alpha": ["0.5", "1"]})
    expected = [("cwqg", None), ("rp3beta", 0.5), ("rp3beta", 1.0), ("popular", None)]
    assert table.select("method", "alpha").rows() == expected


def test_calibration_lowers_miscalibration_and_leaves_the_baseline_plain(films):
    plain, calibrated = (qw.evaluate(films, "rp3beta", calibration=weight) for weight in (0, 0.9))
    assert calibrated["miscalibration"][0] < plain["miscalibration"][0] / 2
    assert calibrated["miscalibration"][1] == plain["miscalibration"][1]


def test_repeats_are_scored_when_asked(make_data):
    data = make_data("1 a 1;2 a 1;3 b 1;1 a 2;2 a 2;3 a 2", ["time"])
    without, with_them = (qw.evaluate(data, "popular", k=1, repeats=on) for on in (False, True))
    assert without.select("users", "repeated_pairs", "precision").row(0) == (1, 2, 1)
    assert with_them.select("users", "repeated_pairs", "precision").row(0) == (3, 0, 1)


def test_plain_interactions_get_no_rating_errors(films):
    plain = replace(films, codes=films.codes.select("user", "item"))
    assert "mae" not in qw.evaluate(plain, "rp3beta", folds=2).columns


def test_liked_ndcg_leads_only_where_most_events_are_rated(films):
    few = pl.when(pl.col("item") % 5 == 0).then("rating")
    reviews = replace(films, codes=films.codes.with_columns(few))
    rated, mostly_unrated = (qw.evaluate(data, "rp3beta") for data in (films, reviews))
    assert rated.columns[2:4] == ["liked_ndcg", "ndcg"]
    assert mostly_unrated.columns[2:4] == ["ndcg", "liked_ndcg"]
    assert rated["liked_gain"][0] == pytest.approx(rated["liked_ndcg"][0] - rated["liked_ndcg"][1])


def test_new_users_and_new_items_are_scored_apart(make_data):
    categories = {"a": ["x"], "b": ["y"], "new-1": ["y"], "new-2": ["x"]}
    train = make_data("1 a;2 b;3 b", categories=categories)
    table = qw.evaluate(train, "quad", test=make_data("1 b;1 new-2;8 b;9 a"), k=1)
    assert table.select("ndcg", "users", "cold_users", "cold_items").row(0) == (1, 1, 2, 1)
    assert table["new_user_ndcg"][-1] == 0.5
    assert table["new_item_ndcg"][0] == 1


@pytest.mark.parametrize("taken", ["n0", "n9"])
def test_popular_scores_chance_on_new_items_whatever_their_ids(make_data, taken):
    new = {f"n{number}": [] for number in range(10)}
    train = make_data(";".join(f"{user} a" for user in range(500)) + ";x b", categories=new)
    test = make_data(";".join(f"{user} {taken}" for user in range(500)) + ";x a")
    table = qw.evaluate(train, "popular", test=test, k=1)
    assert table["new_item_ndcg"].item() == pytest.approx(0.1, abs=0.04)


def test_the_command_takes_the_users_attributes(folder, fits):
    (folder / "people.csv").write_text("user,age\n1,30\n2,41\n")
    assert run(["evaluate", "ratings.csv", "--users", "people.csv", "--methods", "rp3beta"]) == 0
    assert fits[0][0].user_attributes.columns == ["age"]
    assert run(["evaluate", "ratings.csv", "--users", "people.csv", "-o", "people.csv"]) == 1


def test_a_list_may_be_longer_than_the_catalogue(films):
    assert qw.evaluate(films, "popular", k=10**9)["recall"].item() == 1


@pytest.mark.parametrize(
    "options, message",
    [
        ({"methods": ["cwgq"]}, "nearest is 'cwqg'"),
        ({"methods": "cwqg", "sweep": {"blnd": [0]}}, "nearest is 'blend'"),
        ({"methods": "cwqg", "sweep": {"blend": [0, 2]}}, "blend=2"),
        ({"sweep": {"k": []}}, "list of values"),
        ({"sweep": {"k": 5}}, "list of values"),
        ({"sweep": {"k": range(1, 10**6)}}, "at most 1,000"),
        ({"folds": 2, "repeats": True}, "--repeats needs a date split"),
        ({"k": 0}, "k=0"),
        ({"calibration": 2}, "calibration=2"),
        ({"blend": 1}, "settings="),
        ({"report": "report.pdf"}, "must end in .html"),
        ({"report": "nowhere/report.html"}, "no folder"),
    ],
)
def test_errors_are_named_before_any_fit(films, fits, options, message):
    with pytest.raises(qw.QuadwalkError, match=message):
        qw.evaluate(films, **options)
    assert not fits


def test_a_pipe_gets_the_librarys_table(folder, films, capfd):
    arguments = "ratings.csv --items movies.csv --methods cwqg --sweep blend=0,1 --folds 2 -k 5"
    assert run(["evaluate", *arguments.split()]) == 0
    out, err = capfd.readouterr()
    expected = qw.evaluate(films, "cwqg", sweep={"blend": [0, 1]}, folds=2, k=5)
    assert_frame_equal(pl.read_csv(StringIO(out)), expected, check_dtypes=False)
    assert "scored 1" in err


def test_a_terminal_gets_readable_tables(folder, capfd, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    assert run(["evaluate", "ratings.csv", "--items", "movies.csv", "--methods", "rp3beta"]) == 0
    out = capfd.readouterr().out
    assert all(word in out for word in ("NDCG", "vs popular", "Miscalibration", "RMSE"))


def test_a_test_file_is_read_like_the_events(folder):
    (folder / "train.csv").write_text("who,what\n1,a\n2,a\n2,b\n3,c\n")
    (folder / "test.csv").write_text("who,what\n1,b\n9,a\n")
    arguments = "train.csv --test test.csv --user-column who --item-column what --methods rp3beta"
    assert run(["evaluate", *arguments.split(), "-o", "scores.parquet"]) == 0
    assert pl.read_parquet("scores.parquet").select("ndcg", "cold_users").row(0) == (1, 1)


@pytest.mark.parametrize("target", ["ratings.csv", "scores.txt", "nowhere/scores.csv"])
def test_a_bad_output_is_refused_before_the_work(folder, fits, capfd, target):
    before = (folder / "ratings.csv").read_bytes()
    assert run(["evaluate", "ratings.csv", "-o", target]) == 1
    assert target in capfd.readouterr().err
    assert not fits
    assert (folder / "ratings.csv").read_bytes() == before
