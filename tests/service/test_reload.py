import multiprocessing
import sqlite3
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from itertools import count
from pathlib import Path

import psutil
import pytest

import quadwalk as qw
from quadwalk.service import jobs, scheduler


@pytest.fixture(scope="module")
def site(launch, tables):
    return launch(
        qw.fit(qw.read(*tables), "rp3beta"), "--workers", "2", "--refit-every", "0"
    ).ready()


@contextmanager
def traffic(site, name):
    """Meanwhile, post events and check each at once. Yields the users that they were posted for."""
    users, over = [], threading.Event()

    def visit():
        for number in count():
            site.post("events", events=[{"user": (user := f"{name}-{number}"), "item": "4"}])
            users.append(user)
            assert site.history(user) == ["4"]
            assert len(site.listed(user)) == 10
            if over.wait(0.02):
                return

    with ThreadPoolExecutor(1) as pool:
        visiting = pool.submit(visit)
        try:
            yield users
        finally:
            over.set()
        visiting.result()


def test_new_models_drop_no_request_and_lose_or_double_no_event(site, tables, tmp_path):
    qw.fit(qw.read(*tables), "popular").save(tmp_path / "other.qw")
    site.forget("7")
    site.post("hidden", hide=["9"])
    with traffic(site, "during") as users:
        site.refit()
        assert not qw.load(site.model).has_user("7")
        site.model.write_bytes((tmp_path / "other.qw").read_bytes())  # in place, as `cp` does
        site.wait_for(lambda info: info["method"] == "popular")
    site.refit()
    assert site.get("model")["pending"] == 0
    assert site.history("7") is None
    assert site.listed("stranger", only="9") == []
    stored = qw.load(site.model).events["user"]
    assert sorted(stored.filter(stored.str.starts_with("during"))) == sorted(users)
    assert len(list(site.folder.glob("models/*"))) == 1


def test_a_broken_file_leaves_the_old_model_serving(site):
    before, sound = site.listed("3"), site.model.read_bytes()
    site.model.write_bytes(sound[: len(sound) // 2])
    site.wait_for(lambda info: info["error"] and site.listed("3") == before)
    assert f"{site.model}: the model is truncated" in site.log.read_text()
    assert site.metric('quadwalk_swaps_total{kind="reload",outcome="failed"}') == 1
    assert site.metric("quadwalk_refit_failing") == 1
    site.model.write_bytes(sound)
    site.wait_for(lambda info: not info["error"])


def test_a_failed_refit_leaves_the_old_model_serving(site, wait):
    site.post("events", events=[{"user": "patient", "item": "4"}])
    before, workers = site.listed("patient"), set(site.children)
    site.post("refit")
    (refitter,) = wait(lambda: set(site.children) - workers, "the refit's process")
    refitter.kill()
    site.wait_for(lambda info: info["error"])
    assert "The refit failed" in site.log.read_text()
    assert site.metric('quadwalk_swaps_total{kind="refit",outcome="failed"}') == 1
    assert site.listed("patient") == before


def test_a_model_that_stores_no_users_serves_events_but_refuses_refits(site, tables):
    state = qw.fit(qw.read(*tables), "rp3beta")._state
    site.post("events", events=[{"user": "loyal", "item": "4"}])
    qw.Model(state.without_users()).save(site.model)
    site.wait_for(lambda info: info["users"] == 0)
    assert site.about("loyal", "recommendations")["items"][0]["source"] == "rp3beta"
    response = site.http.post("/v1/refit")
    assert response.status_code == 409
    assert "Spark" in response.json()["detail"]

    qw.fit(qw.read(*tables), "rp3beta").save(site.model)
    site.wait_for(lambda info: info["users"] > 0)
    assert qw.load(site.model).has_user("loyal")


def test_a_life_from_warming_up_through_a_scheduled_refit_to_sudden_death(launch, model, wait):
    site = launch(model, "--workers", "1", "--refit-every", "0.01").connect()
    assert site.http.get("/healthz").status_code == 200
    assert site.http.get("/readyz").status_code == 503
    site.post("events", events=[{"user": "punctual", "item": "4"}])  # it waits for the warm-up
    site.wait_for(lambda info: info["pending"] == 0)
    assert qw.load(site.model).has_user("punctual")

    children = site.children
    site.process.kill()

    def lives(process):
        try:
            return process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    wait(lambda: not any(map(lives, children)), "the workers to follow their parent")


def test_kill_9_loses_no_acknowledged_event():
    script = Path(__file__).parents[2] / "benchmarks" / "durability.py"
    done = subprocess.run([sys.executable, script, "--rounds", "2"], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_a_refit_that_cannot_start_is_reported_and_the_next_one_runs(open_site, model, monkeypatch):
    def refuse(_):
        raise OSError("Cannot allocate memory")

    site = open_site(qw.fit(qw.read(model.events), "popular"))
    with monkeypatch.context() as patch:
        patch.setattr(scheduler, "run_job", jobs.run_job)
        patch.setattr(multiprocessing.get_context("spawn").Process, "start", refuse)
        site.post("refit")
        assert "Cannot allocate memory" in site.settle().get("model")["error"]
    site.refit()


@pytest.mark.skipif(sys.platform != "linux", reason="limits another process's file size")
def test_a_worker_that_dies_on_a_full_disk_comes_back_and_says_so(site, wait):
    import resource

    before, parent = site.listed("3"), psutil.Process(site.process.pid)
    usual, workers = (
        parent.rlimit(resource.RLIMIT_FSIZE),
        [c for c in site.children if "spawn_main" in str(c.cmdline())],
    )
    # Room for notes, but for no new file of metrics. New workers inherit the limit.
    parent.rlimit(resource.RLIMIT_FSIZE, (30_000, usual[1]))
    try:
        for worker in workers:
            worker.kill()
        wait(lambda: site.log.read_text().count("A worker ended") == 2, "the notes")
        assert site.listed("3") == before
    finally:
        for process in (parent, *site.children):
            process.rlimit(resource.RLIMIT_FSIZE, usual)


def test_erased_bytes_leave_the_disk_when_a_reader_lets_go(site, wait):
    def traces():
        return subprocess.run(["grep", "-rqF", "ada@example.org", site.folder]).returncode == 0

    site.post("events", events=[{"user": "ada@example.org", "item": "2"}])
    with closing(sqlite3.connect(site.folder / "log.sqlite", isolation_level=None)) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT * FROM entries").fetchall()
        assert site.http.delete("/v1/users/ada@example.org").status_code == 202
        assert traces() and site.history("ada@example.org") is None
        assert site.post("events", events=[{"user": "u", "item": "2"}])["accepted"] == 1
        reader.execute("COMMIT")
        wait(lambda: not traces(), "the checkpoint", 30)
