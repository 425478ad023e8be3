"""Several hosts on one PostgreSQL database, and moving or restoring a log."""

import shutil
import sqlite3
import subprocess
from contextlib import closing

import pytest

import quadwalk as qw
from quadwalk.generated import generate

DATA = qw.read(*generate(users=30, items=40, events=400))


@pytest.fixture(scope="module")
def first_model():
    return qw.fit(DATA, "popular")


def test_a_sqlite_log_moves_in_whole(open_site, first_model, postgres, tmp_path):
    site = open_site(first_model)
    served = site.about("u", "recommendations")
    clicked = {"id": "a", "user": "u", "item": served["items"][0]["item"], "type": "view"}
    site.post("events", events=[clicked | {"recommendation": served["id"]}])
    site.refit()
    site.post("events", events=[{"user": "u", "item": "new"}])
    site.post("items", items=[{"item": "new", "price": 2}])
    site.post("hidden", hide=["9"])
    site.forget("3")

    def answers(host):
        lists = [host.listed(user, k=40) for user in ("u", "3", "4")]
        return lists, host.history("u"), host.history("3"), host.get("model"), host.get("hidden")

    before, results = answers(site), site.get("results")
    site.stop()
    url = postgres.new_database()
    for path in (site.path, tmp_path / "absent.qw"):
        host = open_site(path, url)
        assert path != site.path or host.get("results") == results
        assert answers(host) == before
        assert host.post("events", events=[clicked])["duplicates"] == 1


def test_the_documented_backup_restores(open_site, first_model, store_url, postgres, tmp_path):
    site, path = open_site(first_model, store_url), tmp_path / "restored.qw"
    site.post("events", events=[{"user": "u", "item": "2"}])
    site.refit()
    site.post("events", events=[{"user": "u", "item": "3"}])
    if url := store_url and postgres.new_database():
        dump = subprocess.check_output(["pg_dump", "--schema", "quadwalk", store_url])
        subprocess.run(["psql", url], input=dump, check=True, capture_output=True)
    else:
        shutil.copy(site.path, path)
        (folder := tmp_path / "restored.qw.live").mkdir()
        with closing(sqlite3.connect(site.folder.log)) as log:
            log.execute("VACUUM INTO ?", [str(folder / "log.sqlite")])
    restored = open_site(path, url)
    restored.post("events", events=[{"user": "u", "item": "4"}])
    restored.refit()
    assert restored.served().events.filter(user="u")["item"].to_list() == ["2", "3", "4"]


def test_a_file_replaced_on_one_host_reaches_all_but_a_new_hosts_old_file_does_not(
    open_site, first_model, postgres, tmp_path
):
    url = postgres.new_database()
    first = open_site(first_model, url)
    original = first.path.read_bytes()
    first.replace_file(qw.fit(DATA, "rp3beta"))
    (late := tmp_path / "late.qw").write_bytes(original)
    second = open_site(late, url)
    assert second.get("model")["method"] == qw.load(late).method == "rp3beta"

    second.post("events", events=[{"user": "ada@example.org", "item": "2"}])
    late.write_bytes(original)  # but while it runs, this is a rollback
    second.settle()
    assert first.settle().get("model")["method"] == "popular"
    assert qw.load(first.path).has_user("ada@example.org")
    second.forget("ada@example.org")
    second.refit()
    assert first.settle().files_with("ada@example.org") == []


def test_another_host_takes_over_a_refit(open_site, first_model, postgres, tmp_path):
    url = postgres.new_database()
    dying, other = open_site(first_model, url), open_site(tmp_path / "absent.qw", url)
    dying.post("events", events=[{"user": "u", "item": "2"}])
    dying.post("refit")
    with dying.store.primary.refit_lock():
        dying.store.set_state(refitting=1)
        other.store.pull()
        other.scheduler._step()
        assert other.get("model")["generation"] == 1
    assert other.settle().served().has_user("u")


def test_a_host_with_a_folder_starts_while_the_database_is_down(
    open_site, first_model, postgres, tmp_path, wait
):
    first_model.save(other := tmp_path / "other.qw")
    site = open_site(first_model, postgres.new_database(), challenger=other, share=0.5)
    site.post("events", events=[{"user": "u", "item": "2"}])
    site.stop()
    postgres.crash()
    try:
        assert site.start().history("u") == ["2"]
        assert site.http.post("/v1/hidden", json={}).status_code == 503
        assert "quadwalk_log_pending 1.0" in site.http.get("/metrics").text
    finally:
        postgres.start()
    wait(lambda: site.http.post("/v1/hidden", json={}).status_code == 200, "a write")


def test_hosts_agree_on_a_trial_and_credit_each_others_lists(
    open_site, first_model, postgres, tmp_path
):
    url = postgres.new_database()
    first_model.save(other := tmp_path / "other.qw")
    first = open_site(qw.fit(DATA, "rp3beta"), url, challenger=other, share=0.5)
    second = open_site(tmp_path / "absent.qw", url)
    for user in map(str, range(30)):
        served = first.about(user, "recommendations")
        assert second.about(user, "recommendations")["model"] == served["model"]
    event = {"user": user, "item": served["items"][0]["item"], "recommendation": served["id"]}
    assert [host.post("events", events=[event])["credited"] for host in (second, first)] == [1, 0]
    first.get("results")  # which saves its counts
    assert sum(row["lists"] for row in second.get("results")["totals"]) == 60
