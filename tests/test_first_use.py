"""What a newcomer tries, or gets wrong."""

from importlib.metadata import version
from pathlib import Path

from quadwalk.cli import run


def test_it_names_its_version(capsys):
    assert run(["--version"]) == 0
    assert capsys.readouterr().out == f"quadwalk {version('quadwalk')}\n"


def test_fit_replaces_a_model_but_no_other_file(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("orders.csv").write_text("user,item\n1,a\n2,b\n")
    Path("products.csv").write_text("mine")
    Path("broken.qw").write_text("half a model")
    fit = ["fit", "orders.csv", "--method", "popular", "-o"]
    assert run([*fit, "products.csv"]) == 1
    assert "is no model" in capsys.readouterr().err
    assert Path("products.csv").read_text() == "mine"
    assert [run([*fit, name]) for name in ("model.bin", "model.bin", "broken.qw")] == [0, 0, 0]
