"""The command as a process of its own: start-up, signals, pipes and neighbours."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import quadwalk as qw
from quadwalk.io.modelfile import locked

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and pipes")

PIPES = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
REPORT_IMPORTS = "import atexit, sys; atexit.register(lambda: print(*sys.modules, file=sys.stderr))"


def start(line, prelude="", **options):
    program = f"{prelude}\nfrom quadwalk.cli import main; main()"
    return subprocess.Popen([sys.executable, "-c", program, *line.split()], **PIPES, **options)


@pytest.fixture
def folder(data, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = qw.fit(data, "rp3beta")
    model.recommend(k=150)  # leaves its kernels in the cache
    model.save("m.qw")
    for name in ("ann", "bob"):
        Path(f"{name}.csv").write_text(f"user,item,rating,time\n{name},5,4,1800000000\n")
    return tmp_path


@pytest.mark.parametrize("line", ["--help", "fit --help"])
def test_help_imports_nothing_heavy(line):
    out, imported = start(line, REPORT_IMPORTS).communicate()
    assert "Usage" in out and not {"numba", "polars", "numpy"} & set(imported.split())


def test_a_list_from_cached_kernels_does_not_load_the_compiler(folder):
    out, imported = start("recommend m.qw --user 1", REPORT_IMPORTS).communicate()
    assert len(out.splitlines()) == 11
    assert not {"Compiling", "scipy.linalg", "numba.np.arraymath"} & set(imported.split())


def test_closed_standard_output_is_an_error_only_if_the_result_goes_there(folder):
    closed = {"preexec_fn": lambda: os.close(1)}
    printing = start("recommend m.qw --user 1", **closed)
    assert printing.communicate()[1].startswith("Error: standard output is closed")
    writing = start("recommend m.qw --user 1 -o list.csv", **closed)
    assert writing.communicate()[1] == ""
    assert (printing.returncode, writing.returncode) == (1, 0)
    assert len(Path("list.csv").read_text().splitlines()) == 11


def test_closed_standard_error_keeps_notes_out_of_the_result(folder):
    process = start("recommend m.qw --user unknown", preexec_fn=lambda: os.close(2))
    assert len(process.communicate()[0].splitlines()) == 11
    assert process.returncode == 0


def test_a_closed_pipe_ends_quietly(folder):
    with start("recommend m.qw --all -k 150") as process:
        assert process.stdout.readline().startswith("user,rank")
        process.stdout.close()
        assert process.stderr.read() == ""


@pytest.mark.parametrize("line", ["update m.qw ann.csv", "recommend m.qw --all -o m.csv"])
@pytest.mark.parametrize(("sent", "status"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_a_signal_while_writing_loses_nothing(folder, line, sent, status):
    Path("m.csv").write_text("yesterday's lists")
    before = {path: path.read_bytes() for path in folder.glob("m.*")}
    process = start(line, f"import os; os.fsync = lambda _: os.kill(os.getpid(), {sent.value})")
    _, notes = process.communicate()
    assert process.returncode == status and "Traceback" not in notes
    assert {path: path.read_bytes() for path in folder.glob("m.*")} == before
    assert sent == signal.SIGKILL or not list(folder.glob(".*.tmp"))


def test_forgetting_reaches_what_a_killed_save_left(folder):
    Path("ann.csv").write_text("user,item\nann@example.org,5\n")
    start(
        "update m.qw ann.csv", "import os; os.fsync = lambda _: os.kill(os.getpid(), 9)"
    ).communicate()

    def holders():
        files = (path for path in folder.rglob("*") if path.is_file() and path.suffix != ".csv")
        return [path for path in files if b"ann@example.org" in path.read_bytes()]

    assert holders()
    assert "Updated" in start("update m.qw --forget ann@example.org").communicate()[1]
    assert not holders() and not list(folder.glob(".*.tmp*"))


@pytest.mark.parametrize("call", ["model.history('1')", "qw.load('m.qw')"])
def test_a_forked_child_is_told_what_to_do(folder, call):
    program = f"""
import multiprocessing, quadwalk as qw
model = qw.load("m.qw")
def ask():
    {call}
with multiprocessing.get_context("fork").Pool(1) as pool:
    pool.apply_async(ask).get(30)
"""
    notes = subprocess.run([sys.executable, "-c", program], **PIPES).stderr
    assert "QuadwalkError: this process was forked" in notes and '"spawn"' in notes


def test_the_command_retracts_deletes_and_merges(folder):
    Path("new.csv").write_text("user,item,id\nanon,5,e1\nanon,6,e2\nanon,7,e3\n")
    line = "update m.qw new.csv --retract e1 --delete-item 6 --merge anon=ann"
    notes = start(line).communicate()[1]
    assert all(said in notes for said in ("Added 3 events", "Retracted 1 event", "Merged 1 user"))
    assert qw.load("m.qw").history("ann")["item"].to_list() == ["7"]


def test_updates_at_once_take_turns(folder):
    with locked(folder / "m.qw"):
        updates = [start(f"update m.qw {name}.csv") for name in ("ann", "bob")]
        for update in updates:
            assert "Waiting" in update.stderr.readline()
    for update in updates:
        assert "Updated" in update.communicate()[1]
    model = qw.load("m.qw")
    assert model.has_user("ann") and model.has_user("bob")


def test_it_runs_where_no_cache_can_be_written(folder, data):
    """Files stand where the cache folders would go, which stops the superuser too."""
    package = folder / "site" / "quadwalk"
    shutil.copytree(Path(qw.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__"))
    blocked = package / "kernels" / "__pycache__"
    blocked.touch()
    homes = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"), str(blocked))
    qw.fit(data, "popular").save("m.qw")
    environment = os.environ | homes | {"PYTHONPATH": str(package.parent)}
    out, notes = start("recommend m.qw --user 1", env=environment).communicate()
    assert len(out.splitlines()) == 11 and notes.startswith("Compiling")


def test_the_run_that_compiles_fits_the_model_that_later_runs_do(folder, tables):
    for table, name in zip(tables, ["ratings.csv", "films.csv"], strict=True):
        table.write_csv(name)
    environment = os.environ | {"NUMBA_CACHE_DIR": str(folder / "cache")}
    for name, compiles in (("first.qw", True), ("later.qw", False)):
        line = f"fit ratings.csv --items films.csv --set holdout=random -o {name}"
        assert ("Compiling" in start(line, env=environment).communicate()[1]) == compiles
    first, later = qw.load("first.qw"), qw.load("later.qw")
    pairs = first.events.select("user", "item")
    assert first.recommend().equals(later.recommend())
    assert first.predict(pairs).equals(later.predict(pairs))
