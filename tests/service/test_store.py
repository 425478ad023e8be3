"""The store's promises. Each test runs on SQLite and on PostgreSQL, unless it is about one."""

import random
import sqlite3
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import pytest

import quadwalk as qw
from quadwalk.service.folder import Folder
from quadwalk.service.store import Store, StoreError, prepare_store


@pytest.fixture
def connect(tmp_path):
    with ExitStack() as stack:

        def connect(url, host="a"):
            (folder := Folder(tmp_path / host)).models.mkdir(parents=True, exist_ok=True)
            prepare_store(folder, url)
            return stack.enter_context(closing(Store(folder, url)))

        yield connect


def logged(store):
    blocks = store.reader.entries(0, store.local.state().head)
    return [(e.kind, e.record["user"], e.record.get("item")) for block in blocks for e in block]


def on_disk(store, texts):
    """Searched by another process, as closing the files here would drop SQLite's locks."""
    command = ["grep", "-raoFh", "-f", "-", store.folder.path]
    found = subprocess.run(command, input="\n".join(texts), capture_output=True, text=True)
    assert found.returncode < 2, found.stderr
    return set(found.stdout.split())


def test_a_follower_misses_nothing_from_concurrent_writers(connect, store_url):
    hosts = [connect(store_url, f"host-{n}" if store_url else "a") for n in range(4)]
    follower, seen = hosts.pop(), []

    def write(number):
        for step in range(40):
            events = [
                {"user": f"{number}-{step}", "item": "1"},
                {"id": str(step), "user": "all", "item": "2"},
            ]
            hosts[number].write(lambda log, events=events: log.add_events(events))

    with ThreadPoolExecutor(3) as pool:
        writers, done = [pool.submit(write, number) for number in range(3)], False
        while not done:
            done = all(writer.done() for writer in writers)
            follower.pull()
            blocks = follower.reader.entries(len(seen), follower.local.state().head)
            seen += [entry.position for block in blocks for entry in block]
            time.sleep(0.005)
    assert seen == list(range(1, 3 * 40 + 40 + 1))


def test_a_failed_batch_leaves_nothing(connect, store_url):
    store = connect(store_url)
    with pytest.raises(AttributeError):  # after the events were inserted
        store.writer.add_events([{"user": "u", "item": "1"}], {0: "no credit"})
    store.write(lambda log: log.add_events([{"user": "v", "item": "1"}]))
    assert logged(store) == [("event", "v", "1")]


def test_no_byte_of_an_erased_user_stays_in_the_log(connect, store_url):
    store, chance = connect(store_url), random.Random(0)
    users = [f"{chance.getrandbits(40):x}@example.org" for _ in range(600)]
    erased = []
    for batch in range(30):
        events = [
            {"user": user, "item": "x" * chance.randrange(1, 90), "id": f"{user}/{batch}"}
            for user in chance.sample(users, 200)
        ]
        store.write(lambda log, events=events: log.add_events(events))
        store.write(lambda log: log.add_users([{"user": users[-1], "email": users[-1]}]))
        store.write(lambda log: log.merge(users[-2], users[-3], [], 0))
        for _ in range(10):
            erased.append(users.pop())
            store.write(lambda log: log.forget(erased[-1]))
    assert store.local.checkpoint()
    assert on_disk(store, users) == set(users)
    assert on_disk(store, erased) == set()


def test_a_replica_that_was_away_repeats_erasures_merges_and_retractions(connect, postgres):
    url = postgres.new_database()
    store, away = connect(url), connect(url, "b")
    events = [{"user": user, "item": user[0], "id": user[0]} for user in ("ann@x", "bob@x", "cy@x")]
    store.write(lambda log: log.add_events(events))
    away.pull()
    store.writer.forget("ann@x")
    store.writer.merge("bob@x", "ann@x", [], 0)
    store.writer.retract_ids(["c"])
    store.writer.change_stock(["7"], [])
    for host in (store, away, connect(url, "new")):
        host.pull()
        assert logged(host) == [("event", "ann@x", "b"), ("retraction", "cy@x", "c")]
        assert host.reader.hidden() == ["7"]
        assert host.local.checkpoint() and not on_disk(host, ["bob@x"])


def test_a_replica_follows_a_database_that_was_restored_from_a_backup(connect, postgres):
    store = connect(postgres.new_database())
    store.write(lambda log: log.add_events([{"user": user, "item": "1"} for user in "abc"]))
    store.primary.query("DELETE FROM entries WHERE position > 1")
    store.primary.set_state(head=1)
    store.write(lambda log: log.add_events([{"user": "d", "item": "1"}]))
    assert [user for _, user, _ in logged(store)] == ["a", "d"]


def test_only_one_host_holds_the_refit_lock_until_it_dies(connect, postgres, wait):
    url = postgres.new_database()
    first, second = connect(url), connect(url, "b")

    def is_free():
        with second.primary.refit_lock() as held:
            return held

    with first.primary.refit_lock() as held:
        assert held and not is_free()
        first.primary.close()
        wait(is_free, "the lock", 10)


def test_a_host_cannot_publish_over_a_model_that_it_has_not_seen(connect, store_url):
    store = connect(store_url)
    for digest in "ab":
        store.folder.copy(digest).write_text(digest)
    store.publish("champion", "a", 0, None)
    with pytest.raises(StoreError, match="another host"):
        store.publish("champion", "b", 0, None)
    assert store.local.state().models["champion"].digest == "a"


def test_two_logs_are_never_mixed(connect, postgres):
    url = postgres.new_database()
    connect(url)
    connect(None, "other").writer.add_events([{"user": "u", "item": "1"}])
    with pytest.raises(qw.QuadwalkError, match="holds another event log"):
        connect(url, "other")
    assert logged(connect(None, "other")) == [("event", "u", "1")]
    with pytest.raises(qw.QuadwalkError, match="has moved to PostgreSQL"):
        connect(None)


def test_a_newer_or_foreign_log_is_refused(connect, tmp_path):
    connect(None).close()
    for pragma, message in (("user_version=3", "newer"), ("application_id=0", "not a quadwalk")):
        with closing(sqlite3.connect(tmp_path / "a" / "log.sqlite")) as database:
            database.execute(f"PRAGMA {pragma}")
        with pytest.raises(qw.QuadwalkError, match=message):
            connect(None)
    (tmp_path / "a" / "log.sqlite").write_bytes(b"no database" * 100)
    with pytest.raises(qw.QuadwalkError, match="cannot be opened"):
        connect(None)


@pytest.mark.parametrize("password", ["wr0ng-word", "wr0ng@word", "wr0ng%word", "wr0ng/word"])
def test_no_error_repeats_the_password(postgres, tmp_path, password):
    url = postgres.new_database().replace("s3cret-word", password)
    command = [sys.executable, "-m", "quadwalk", "serve", "--port", "0", "--store", url]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    (line,) = done.stderr.splitlines()
    assert "PostgreSQL" in line and "wr0ng" not in line
