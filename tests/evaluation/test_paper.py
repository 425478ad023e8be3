import hashlib
import shutil
import socket
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import polars as pl
import pooch
import pytest

from quadwalk import QuadwalkError
from quadwalk.cli import run
from quadwalk.evaluation import runner
from quadwalk.evaluation.paper import movielens
from quadwalk.evaluation.paper.claims import judge, verdict
from quadwalk.evaluation.paper.experiment import FIGURES, MEASURES, PAPER_METHODS, paper_config
from quadwalk.generated import generate

# From a separate dense reading of the paper: precision, recall and coverage at 20, then at 100.
REFERENCE = {
    ("popular", "walk"): (0.1827, 0.1327, 0.0585, 0.1091, 0.3918, 0.1867),
    ("bgpr", "walk"): (0.2553, 0.1866, 0.0900, 0.1341, 0.4830, 0.2398),
    ("in-bgpr", "walk"): (0.2556, 0.1863, 0.0883, 0.1328, 0.4779, 0.2384),
    ("tgpr", "walk"): (0.2342, 0.1707, 0.0744, 0.1265, 0.4553, 0.2055),
    ("cwqg", "walk"): (0.2956, 0.2162, 0.2554, 0.1448, 0.5222, 0.6172),
    ("cwqg", "rating"): (0.1794, 0.1309, 0.6369, 0.0882, 0.3181, 0.9090),
}


@pytest.fixture(scope="module")
def folds(shared_data):
    return movielens.read_folds(shared_data / "ml-100k")


@pytest.mark.parametrize("method, order", REFERENCE)
def test_the_reference_table_is_matched(folds, method, order):
    lengths = [paper_config(method, folds[0].catalogue.size, order=order, k=k) for k in (20, 100)]
    found = pl.DataFrame(
        {"k": config.ranking.k, **scores.values}
        for fold in folds
        for config, scores, _ in runner.run(lengths, fold)
    )
    means = found.group_by("k").mean().sort("k")
    figures = sum(means.select("precision", "recall", "coverage").rows(), ())
    for figure, expected, margin in zip(
        figures, REFERENCE[method, order], [0.002, 0.002, 0.01] * 2, strict=True
    ):
        assert figure == pytest.approx(expected, abs=margin)
    if method == "cwqg":
        assert means["mae"][0] == pytest.approx(0.8215, abs=0.002)


def test_quad_follows_the_protocol_of_random_folds_where_any_rating_is_a_hit():
    settings = paper_config("quad", 1682).settings
    assert (settings.holdout, settings.aim) == ("random", "any")


def test_the_folds_are_the_published_ones(folds, shared_data):
    for number, fold in enumerate(folds, 1):
        base = (shared_data / f"ml-100k/u{number}.base").read_text().splitlines()
        assert set(fold.train.events.select("user", "item").rows()) == {
            tuple(line.split()[:2]) for line in base
        }
        assert len(fold.test) == 20_000


@pytest.mark.parametrize(
    "measure, rival, expected",
    [
        ("precision", [0.20, 0.41, 0.60], "holds"),
        ("precision", [0.20, 0.55, 0.69], "tie"),
        ("precision", [0.30, 0.50, 0.70], "tie"),
        ("precision", [0.31, 0.51, 0.71], "does not hold"),
        ("mae", [0.31, 0.51, 0.71], "holds"),
    ],
)
def test_a_verdict_weighs_the_lead_against_the_paired_spread(measure, rival, expected):
    weak = [9.0] * 3 if measure == "mae" else [-9.0] * 3
    table = pl.DataFrame(
        {
            "blend": [0.0] * 3 + [0.5] * 3 + [1.0] * 3,
            "fold": [1, 2, 3] * 3,
            measure: [*weak, 0.3, 0.5, 0.7, *rival],
        }
    )
    assert verdict(table, "blend", 0.5, measure).select("verdict", "rival").row(0) == (
        expected,
        "blend=1.0",
    )


def test_claims_are_judged_among_the_papers_methods_only():
    strength = {"cwqg": 0.5} | dict.fromkeys(PAPER_METHODS[1:], 0.1)
    figures = {
        name: pl.DataFrame(
            {"method": method, sweep.setting: value, "fold": fold}
            | dict.fromkeys(MEASURES, strength.get(method, 0.9))
            for method in sweep.methods
            for value in sweep.values
            for fold in (1, 2)
        )
        for name, sweep in FIGURES.items()
    }
    found = judge(figures).filter(claim="cwqg is best of the four", measure="precision")
    assert found["verdict"].item() == "holds"


@pytest.fixture
def archive(tmp_path, monkeypatch):
    """Generated ratings in the layout of MovieLens 100k, zipped, with an empty cache."""
    (folder := tmp_path / "site" / "ml-100k").mkdir(parents=True)
    events, items = generate(40, 150, 1200)
    events = events.sample(fraction=1, shuffle=True, seed=0)
    parts = {f"u{n}.test": part for n, part in enumerate(events.iter_slices(240), 1)}
    for name, rows in (parts | {"u.data": events}).items():
        rows.write_csv(folder / name, separator="\t", include_header=False)
    (folder / "u.genre").write_text("".join(f"genre{n}|{n}\n" for n in range(19)))
    flags = ["|".join("1" if n == on else "0" for n in range(19)) for on in range(19)]
    lines = [f"{item}|{title}||||{flags[int(item) % 19]}\n" for item, title, _ in items.rows()]
    (folder / "u.item").write_text("".join(lines))
    shutil.make_archive(folder, "zip", folder.parent, folder.name)
    packed = folder.with_suffix(".zip")
    monkeypatch.setattr(
        movielens, "CHECKSUM", f"md5:{hashlib.md5(packed.read_bytes()).hexdigest()}"
    )
    monkeypatch.setattr(pooch, "os_cache", lambda _: tmp_path / "cache")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    return packed


@pytest.fixture
def served(archive, monkeypatch):
    handler = partial(SimpleHTTPRequestHandler, directory=archive.parent)
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setattr(movielens, "URL", f"http://127.0.0.1:{server.server_port}/ml-100k.zip")
        yield archive
        server.shutdown()


def test_reproduce_downloads_and_writes_figures_and_claims(served, tmp_path, capfd):
    assert run(["reproduce", "-o", str(out := tmp_path / "paper")]) == 0
    assert "Claim: 600 restarts are best" in capfd.readouterr().out
    for name, sweep in FIGURES.items():
        assert (out / f"{name}.png").read_bytes().startswith(b"\x89PNG")
        assert len(pl.read_csv(out / f"{name}.csv")) == 5 * len(sweep.methods) * len(sweep.values)
    assert {"quad", *PAPER_METHODS} <= set(pl.read_csv(out / "figure8.csv")["method"])
    assert len(pl.read_csv(out / "claims.csv")) == 4 * len(MEASURES)


def test_the_archive_is_fetched_once(served):
    folder = movielens.download()
    served.unlink()
    assert movielens.download() == folder
    assert (folder / "u.data").is_file()


def test_an_altered_archive_is_refused_and_not_kept(served, tmp_path):
    served.write_bytes(served.read_bytes() + b"!")
    with pytest.raises(QuadwalkError, match="checksum"):
        movielens.download()
    assert not list((tmp_path / "cache").iterdir())


def test_offline_it_says_how_to_pass_a_folder(archive, monkeypatch):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        monkeypatch.setattr(movielens, "URL", f"http://127.0.0.1:{deaf.getsockname()[1]}/ml.zip")
        with pytest.raises(QuadwalkError, match="quadwalk reproduce ml-100k"):
            movielens.download()


def test_another_folder_is_refused(tmp_path, capfd):
    assert run(["reproduce", str(tmp_path), "-o", str(tmp_path / "paper")]) == 1
    assert "not a MovieLens 100k folder" in capfd.readouterr().err
    assert not list(tmp_path.iterdir())
