import shlex

from quadwalk.cli import run
from quadwalk.methods import METHODS


def test_the_demo_shows_its_tour_and_leaves_no_files(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    assert run(["demo"]) == 0
    out, err = capfd.readouterr()
    assert all(words in out for words in ("The latest", "reason", "Why The", "NDCG", *METHODS))
    added = out[out.index("With The") :]
    assert added.count(added[len("With ") : added.index(" added")]) >= 2  # the new film is listed
    assert "Two new users" in added
    assert "Generated" in err
    assert not list(tmp_path.iterdir())


def test_the_commands_that_it_suggests_work(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    assert run(["demo", "-o", "my films"]) == 0
    lines = capfd.readouterr().err.splitlines()
    recommend, evaluate, serve = [shlex.split(line)[1:] for line in lines if line.startswith("  q")]
    assert run(recommend) == 0
    assert len(capfd.readouterr().out.splitlines()) == 11
    assert run(evaluate) == 0
    assert (tmp_path / "report.html").is_file()
    assert serve == ["serve", recommend[1]]


def test_it_overwrites_nothing(tmp_path, capfd):
    (tmp_path / "movies.csv").write_text("mine")
    assert run(["demo", "-o", str(tmp_path)]) == 1
    assert "exists already" in capfd.readouterr().err
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
