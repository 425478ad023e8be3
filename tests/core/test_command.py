"""The command, called in this process."""

import io
import shlex
import sys
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import quadwalk as qw
from quadwalk import cli
from quadwalk.methods import DEFAULT_METHOD, METHODS


@pytest.fixture
def quadwalk(tables, data, tmp_path, monkeypatch, capsys):
    """Run a line in a folder that holds the data and m.qw; give its output and its notes."""
    monkeypatch.chdir(tmp_path)
    tables[0].write_csv("ratings.csv")
    tables[1].write_csv("movies.csv")
    qw.fit(data, "cwqg").save("m.qw")

    def run(line, status=0):
        capsys.readouterr()
        assert cli.run(shlex.split(line)) == status, capsys.readouterr().err
        return capsys.readouterr()

    return run


@pytest.fixture
def terminal(quadwalk, monkeypatch):
    monkeypatch.setenv("COLUMNS", "200")

    def run(line):
        monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
        return quadwalk(line)

    return run


def test_fit_saves_what_the_library_fits(quadwalk, data):
    out, notes = quadwalk("fit ratings.csv --items movies.csv -o new.qw")
    assert out == "" and f"Fitted {DEFAULT_METHOD}" in notes
    assert qw.load("new.qw").recommend().equals(qw.fit(data).recommend())
    quadwalk("fit ratings.csv --method rp3beta --set beta=0 --set alpha=1 --repeats -o new.qw")
    expected = qw.fit(qw.read("ratings.csv"), "rp3beta", beta=0, alpha=1, repeats=True)
    assert qw.load("new.qw").recommend().equals(expected.recommend())


@pytest.mark.parametrize(
    ("line", "ask"),
    [
        ("recommend m.qw --all -k 3", lambda m: m.recommend(k=3)),
        ("recommend m.qw --user 2 --user 1", lambda m: m.recommend([2, 1])),
        ("recommend m.qw --user 2 1 --reasons", lambda m: m.recommend([2, 1], reasons=True)),
        ("recommend m.qw --history '5=4, 9'", lambda m: m.recommend_for({5: 4, 9: None})),
        ("recommend m.qw --user 1 --history 5", lambda m: m.recommend_for([5], user=1)),
        ("recommend m.qw --user 1 --viewing 5,9", lambda m: m.recommend(1, viewing=[5, 9])),
        ("recommend m.qw --viewing 5", lambda m: m.recommend_for([], viewing=[5])),
        ("recommend m.qw --user 1 --calibration .5", lambda m: m.recommend(1, calibration=0.5)),
        ("recommend m.qw --all --only stock.txt", lambda m: m.recommend(only=[5, 9, 12])),
        (
            "recommend m.qw --user 1 --candidates " + ",".join(map(str, range(1, 30))),
            lambda m: m.recommend(1, 30, only=range(1, 30)),
        ),
        (
            "recommend m.qw --all --category Drama --category Crime --exclude 1,2 --exclude 3",
            lambda m: m.recommend(categories=["Drama", "Crime"], exclude=[1, 2, 3]),
        ),
        ("predict m.qw ratings.csv", lambda m: m.predict("ratings.csv")),
        ("similar m.qw 5 -k 4 --category Drama", lambda m: m.similar(5, 4, categories="Drama")),
        ("profile m.qw 1", lambda m: m.profile(1)),
        ("explain m.qw 1 5", lambda m: m.explain(1, 5)),
        ("info m.qw", lambda m: m.info()),
    ],
)
def test_pipes_and_files_get_what_the_library_gives(quadwalk, line, ask):
    Path("stock.txt").write_text("5\n9\n12\n")
    expected = ask(qw.load("m.qw"))
    piped = quadwalk(line).out
    assert_frame_equal(pl.read_csv(io.StringIO(piped), schema=expected.schema), expected)
    for name in ("out.csv", "out.parquet", "out.jsonl"):
        assert quadwalk(f"{line} -o {name}").out == ""
    assert Path("out.csv").read_text().lstrip("\ufeff") == piped
    assert_frame_equal(pl.read_parquet("out.parquet"), expected)
    assert_frame_equal(pl.read_ndjson("out.jsonl", schema=expected.schema), expected)


def test_unknown_users_and_items_get_a_note(quadwalk):
    out, notes = quadwalk("recommend m.qw --user 1 --user ghost")
    assert "ghost,1," in out and "popular" in notes and "'ghost'" in notes
    assert "'typo'" in quadwalk("recommend m.qw --history 5,typo").err
    assert "'ghost'" in quadwalk("explain m.qw ghost 5").err


def test_ids_may_hold_commas_and_equals_signs(quadwalk, make_data):
    rows = [("u", "a,b"), ("u", "x=1"), ("u", "c"), ("u", "d")]
    qw.fit(make_data(rows), "cwqg").save("odd.qw")
    out, notes = quadwalk("""recommend odd.qw --history '"a,b",x=1' --exclude c""")
    assert pl.read_csv(io.StringIO(out))["item"].to_list() == ["d"] and "Left out" not in notes


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("recomend", 2, "Did you mean 'recommend'"),
        ("fit ratings.csv", 2, "--output"),
        ("recommend m.qw --all -k many", 2, "-k"),
        ("fit absent.csv -o new.qw", 1, "absent.csv"),
        ("fit ratings.csv -o ratings.csv", 1, "its own input"),
        ("fit ratings.csv -o absent/new.qw", 1, "existing folder"),
        ("fit ratings.csv --method cwgq -o new.qw", 1, "nearest is 'cwqg'"),
        ("fit ratings.csv --method cwqg --set blend -o new.qw", 1, "NAME=VALUE"),
        ("fit ratings.csv --method cwqg --set blend=2 -o new.qw", 1, "blend=2"),
        ("recommend absent.qw --all", 1, "absent.qw"),
        ("recommend ratings.csv --all", 1, "not a quadwalk model"),
        ("recommend m.qw", 1, "for whom"),
        ("recommend m.qw 1", 1, "--user"),
        ("recommend m.qw --all --user 1", 1, "--all"),
        ("recommend m.qw --user 1 2 --history 5", 1, "one --user"),
        ("recommend m.qw --all -k 0", 1, "k must be"),
        ("recommend m.qw --all --category Dramma", 1, "nearest is 'Drama'"),
        ("recommend m.qw --all --only absent.txt", 1, "absent.txt"),
        ("recommend m.qw --all --calibration 2", 1, "between 0 and 1"),
        ("recommend m.qw --history 5=good", 1, "rating 'good'"),
        ("recommend m.qw --all -o m.qw", 1, ".csv"),
        ("similar m.qw ghost", 1, "unknown item 'ghost'"),
        ("profile m.qw ghost", 1, "unknown user 'ghost'"),
        ("update m.qw", 1, "nothing to do"),
        ("update absent.qw ratings.csv", 1, "absent.qw"),
        ("update m.qw absent.csv", 1, "absent.csv"),
    ],
)
def test_a_fault_is_one_line_and_changes_no_file(quadwalk, line, status, message):
    def files():
        return {path: path.read_bytes() for path in Path().iterdir() if path.suffix != ".lock"}

    before = files()
    out, notes = quadwalk(line, status)
    assert out == "" and notes.startswith("Error: ") and notes.count("\n") == 1
    assert message in notes and files() == before


def test_update_takes_several_known_ids_in_one_argument(quadwalk):
    quadwalk("update m.qw --forget 4,5 --delete-item 6,7")
    model = qw.load("m.qw")
    assert not any([*map(model.has_user, "45"), *map(model.has_item, "67")])


def test_update_adds_and_forgets_in_place(quadwalk):
    Path("today.csv").write_text("user,item,rating,time\nnew,fresh,5,1800000000\n")
    Path("fresh.csv").write_text("item,title,categories\nfresh,Fresh,Opera\n")
    notes = quadwalk("update m.qw today.csv --items fresh.csv --forget 1 --forget ghost").err
    model = qw.load("m.qw")
    assert model.profile("new").rows() == [("Opera", 1)]
    assert not model.has_user("1") and "'ghost'" in notes


def test_a_terminal_gets_a_table_with_titles(terminal):
    out, notes = terminal("recommend m.qw --all")
    assert "───" in out and qw.load("m.qw").recommend("1")["title"][0] in out
    assert "first 500 rows" in notes and len(out.splitlines()) < 510


def test_a_terminal_gets_a_long_explanation_folded(terminal):
    model = qw.load("m.qw")
    user = model.events["user"].mode().min()
    item, score = model.recommend(user)["item", "score"].row(0)
    out, notes = terminal(f"explain m.qw {user} {item}")
    assert len(out.splitlines()) < 22 < len(model.explain(user, item))
    assert "more rows" in out and "quota" in out and f"{score:.4g}" in notes


def test_titles_cannot_steer_the_terminal(terminal):
    title = "[red]Sale[/] \x1b]0;owned\x07"
    qw.load("m.qw").with_items(pl.DataFrame({"item": ["x"], "title": [title]})).save("m.qw")
    out = terminal("recommend m.qw --user 1 --candidates x").out
    assert "[red]Sale[/]" in out and "\x1b]" not in out and "\x07" not in out


@pytest.mark.parametrize(
    "name", [command.callback.__name__ for command in cli.app.registered_commands]
)
def test_help_shows_an_example(quadwalk, name):
    assert f"quadwalk {name}" in quadwalk(f"{name} --help").out.partition("Example")[2]
    assert name in quadwalk("").out


def test_help_names_every_method(quadwalk):
    text = quadwalk("fit -h").out
    assert all(name in text for name in METHODS)


def test_every_place_takes_the_rules(quadwalk, described):
    model = qw.fit(described, "rp3beta")
    model.save("shop.qw")
    line = "--where 'price < most' --param most=30 --boost price --at-most maker=1,shops=3"
    line += " --owned allow --offset 2 --reasons -k 4 --user 17 -o out.parquet"
    rules = {"where": "price < 30", "boost": "price", "at_most": {"maker": 1, "shops": 3}}
    rules |= {"owned": "allow", "offset": 2, "reasons": True, "k": 4}
    for command, expected in {
        "recommend shop.qw": model.recommend("17", **rules),
        "recommend shop.qw --attribute age=30": model.recommend_for(user="17", **rules),
        "similar shop.qw 5 9": model.similar(["5", "9"], user="17", **rules),
        "together shop.qw 5,9": model.together(["5", "9"], user="17", **rules),
        "trending shop.qw": model.trending(user="17", **rules),
    }.items():
        quadwalk(f"{command} {line}")
        assert_frame_equal(pl.read_parquet("out.parquet"), expected)
    assert "\nboost,boost," in quadwalk("explain shop.qw 17 1 --boost price").out

    users = model.audience("5", 8, where="age > 30")["user"]
    Path("opted-out.txt").write_text("\n".join(users[:3]))
    quadwalk("audience shop.qw 5 -k 5 --where 'age > 30' --exclude opted-out.txt -o out.parquet")
    assert pl.read_parquet("out.parquet")["user"].equals(users[3:])


def test_last_weeks_lists_and_visitors_come_from_files(quadwalk, tables):
    model = qw.load("m.qw")
    quadwalk("recommend m.qw --user 1 2 -o last.csv")
    quadwalk("recommend m.qw --user 1 2 --exclude last.csv -o out.parquet")
    expected = model.recommend(["1", "2"], exclude=model.recommend(["1", "2"]))
    assert_frame_equal(pl.read_parquet("out.parquet"), expected)
    assert "lost.csv" in quadwalk("recommend m.qw --all --exclude lost.csv", 1).err

    tables[0].filter(pl.col("user").is_in(["1", "2"])).write_csv("visits.csv")
    quadwalk("recommend m.qw --histories visits.csv -o out.parquet")
    assert_frame_equal(pl.read_parquet("out.parquet"), model.recommend(["1", "2"]))
