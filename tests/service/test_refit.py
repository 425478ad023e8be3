"""Which events a new model ends up with, whatever file arrives."""

import shutil
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import polars as pl
import psutil
import pytest

import quadwalk as qw
from quadwalk.generated import generate
from quadwalk.io import modelfile
from quadwalk.service import refit
from quadwalk.service.store.reader import LogReader

EVENTS, ITEMS = generate(users=30, items=40, events=300)
EVENTS = EVENTS.select("user", "item", "time")
AGAIN = EVENTS.row(0, named=True) | {"time": 1.75e9}  # a stored user buys the same thing again
POSTED = [AGAIN, *({"user": "new", "item": item, "time": 1.75e9} for item in "56")]
OFFLINE = [{"user": "in-store", "item": "7", "time": 1_750_000_000}]


def fitted(events=EVENTS, items=ITEMS, method="rp3beta", **options):
    return qw.fit(qw.read(events, items, **options), method)


@pytest.fixture
def site(open_site):
    return open_site(fitted())


def pairs(*sources):
    rows = (s.to_dicts() if isinstance(s, pl.DataFrame) else s for s in sources)
    return sorted((row["user"] or "", row["item"]) for some in rows for row in some)


def test_a_refit_includes_each_event_once_and_records_its_position(open_site, store_url):
    site = open_site(fitted(), store_url)
    for events in (POSTED[:2], POSTED[2:], []):
        site.post("events", events=events)
        site.refit()
    for model in (site.served(), qw.load(site.path)):
        assert pairs(model.events) == pairs(EVENTS, POSTED)
        assert model.tags["event_log"] == {"name": site.store.reader.name, "position": 3}
        assert model.events.columns == ["user", "item", "time"]


def test_a_refit_keeps_every_column_as_posted(open_site, store_url):
    site = open_site(fitted(), store_url)
    event = {"user": "NA", "item": "007", "rating": 0.0, "time": 1.75e9 + 0.25, "quantity": 2.0}
    event |= {"type": "cart", "basket": "order 1", "id": "a\0é"}
    site.post("events", events=[event])
    site.refit()
    assert site.served().events.filter(user="NA").to_dicts() == [event]
    assert site.post("events", events=[event])["duplicates"] == 1


def test_a_guests_order_counts_once_and_can_be_retracted(site):
    order = [{"item": item, "basket": "g1", "time": 1.75e9} for item in "34"]
    site.post("events", events=order)
    exported = pl.DataFrame(order, schema_overrides={"time": pl.Int64})
    site.replace_file(fitted(pl.concat([EVENTS, exported], how="diagonal_relaxed")))
    assert site.served().events["user"].null_count() == 2
    site.post("retractions", since=0, until=time.time())
    site.refit()
    assert pairs(site.served().events) == pairs(EVENTS)


@pytest.mark.parametrize("refitted", [False, True])
@pytest.mark.parametrize("dated", [False, True])
@pytest.mark.parametrize("exported", [0, 2])
def test_a_file_fitted_elsewhere_neither_loses_nor_doubles_events(
    open_site, refitted, dated, exported
):
    columns = ["user", "item", *["time"] * dated]
    site = open_site(fitted(EVENTS.select(columns)))
    site.post("events", events=POSTED)
    if refitted:
        site.refit()
    # The shop's export holds some of the posted events, at the times of its own clock.
    rows = [event | {"time": 1_749_999_990} for event in POSTED[:exported]]
    for _ in range(2):
        table = pl.DataFrame([*EVENTS.to_dicts(), *rows]).select(columns)
        site.replace_file(fitted(table, method="popular"))
        assert site.served().method == "popular"
        assert pairs(site.served().events) == pairs(EVENTS, POSTED)


def test_a_posted_refund_outlives_an_export_with_only_the_purchase(site):
    purchase = {"user": "new", "item": "5", "time": 1_750_000_000}
    site.post("events", events=[purchase, purchase | {"quantity": -1, "time": 1_750_000_050}])
    site.replace_file(fitted(pl.DataFrame([*EVENTS.to_dicts(), purchase])))
    assert site.history("new") == []


def test_a_log_restored_from_a_backup_goes_on_from_the_models_position(site):
    tag = {"name": site.store.reader.name, "position": 50}
    site.replace_file(qw.load(site.path).with_tags(event_log=tag))
    site.post("events", events=POSTED)
    site.refit()
    assert pairs(site.served().events) == pairs(EVENTS, POSTED)
    assert site.served().tags["event_log"]["position"] == 53


def test_a_reload_reads_only_what_the_file_lacks(site, monkeypatch):
    site.post("events", events=[{"user": f"u{n}", "item": "5"} for n in range(200)])
    site.refit()
    site.post("events", events=POSTED[1:])
    query, rows = type(site.store.local).query, []

    def counting(db, sql, *values):
        found = query(db, sql, *values)
        rows.extend(found if "FROM entries" in sql else ())
        return found

    monkeypatch.setattr(type(site.store.local), "query", counting)
    site.path.touch()
    refit.reload(site.store, "champion", site.path)
    assert site.served().has_user("new")
    assert 2 <= len(rows) < 10


def test_retention_prunes_old_entries_that_the_model_holds(open_site, store_url, monkeypatch):
    site = open_site(fitted(), store_url, retention_seconds=3600)
    old = [{"user": f"early-{n}", "item": "5"} for n in range(1500)]
    site.post("events", events=old)
    later = time.time() + 7200
    monkeypatch.setattr(time, "time", lambda: later)
    site.post("events", events=POSTED)
    site.store.write(lambda log: log.prune(time.time()))  # nothing is in the model yet
    assert site.history("early-0") == ["5"]
    site.refit()
    for db in (site.store.local, site.store.primary):
        assert sorted(LogReader(db).users()) == sorted({event["user"] for event in POSTED})
        assert db.value("SELECT count(*) FROM entries") < len(old)
    site.refit()
    assert pairs(site.served().events) == pairs(EVENTS, POSTED, old)


def test_an_update_made_during_a_refit_is_kept(site, monkeypatch):
    site.post("events", events=POSTED)
    updates = [lambda: qw.load(site.path).update(pl.DataFrame(OFFLINE)).save(site.path)]
    monkeypatch.setattr(refit, "warm_up", lambda _: updates and updates.pop()())
    site.refit()
    assert qw.load(site.path).has_user("in-store")
    assert pairs(site.settle().served().events) == pairs(EVENTS, POSTED, OFFLINE)


def test_a_refit_waits_for_an_update_that_holds_the_file(site, monkeypatch):
    site.post("events", events=POSTED)
    waiting = threading.Event()
    monkeypatch.setattr(modelfile.log, "info", lambda note, *_: "Waiting" in note and waiting.set())
    with ThreadPoolExecutor(1) as pool:
        with modelfile.locked(site.path):
            refitting = pool.submit(site.refit)
            assert waiting.wait(60)
            qw.load(site.path).update(pl.DataFrame(OFFLINE)).save(site.path)
        refitting.result()
    assert pairs(site.settle().served().events) == pairs(EVENTS, POSTED, OFFLINE)


def test_a_refit_does_not_bring_back_a_file_that_was_moved_away(site):
    site.post("events", events=POSTED)
    site.path.unlink()
    site.post("refit")
    assert "no such model file" in site.settle().get("model")["error"]
    assert pairs(site.served().events) == pairs(EVENTS, POSTED) and not site.path.exists()


def test_posted_items_survive_refits_and_new_files(open_site, store_url):
    def described(item):
        return site.served().items.filter(item=item).select("title", "categories").row(0)

    site = open_site(fitted(), store_url)
    title, categories = described("2")
    items = [{"item": "new", "categories": ["b, c", "a"]}, {"item": "2", "title": "Two"}]
    site.post("items", items=items)
    site.refit()
    assert (described("new"), described("2")) == ((None, ["a", "b, c"]), ("Two", categories))
    site.replace_file(fitted())  # the newer file has its say on the items that it describes
    assert (described("new"), described("2")) == ((None, ["a", "b, c"]), (title, categories))


def test_the_options_that_the_first_files_needed_do_not_touch_posts(open_site):
    events = EVENTS.rename({"user": "who"}).with_columns(stars=1 + pl.int_range(pl.len()) % 5)
    items = ITEMS.rename({"item": "code", "title": "label", "categories": "shelf"})
    names = {"user": "who", "rating": "stars", "items_id": "code", "title": "label"}
    site = open_site(fitted(events, items, "popular", categories="shelf", unrated=0, **names))
    site.post("items", items=[{"item": "new", "title": "New", "categories": ["a"]}])
    site.post("events", events=[{"user": "u", "item": "new", "rating": 2}])
    site.refit()
    assert site.served().history("u").select("title", "rating").rows() == [("New", 2)]


@pytest.mark.parametrize("file", ["shop.qw", "before-refit.qw"])
def test_a_log_of_format_1_opens_whole(open_site, store_url, tmp_path, file):
    fixtures, path = Path(__file__).with_name("format-1"), tmp_path / "shop.qw"
    (tmp_path / "shop.qw.live").mkdir()
    shutil.copy(fixtures / "log.sqlite", tmp_path / "shop.qw.live")
    shutil.copy(fixtures / file, path)
    site = open_site(path, store_url)
    first = qw.load(fixtures / "before-refit.qw").events.filter(~pl.col("user").is_in(["2", "3"]))
    posted = [("early", "2"), ("early", "41"), ("early", "41"), ("late", "7")]
    served = site.served()
    assert served._state.file_check.version == modelfile.FORMAT_VERSION  # no worker converts it
    assert pairs(served.events) == sorted(pairs(first) + posted)
    assert served.history("early").select("item", "rating").rows() == [("2", 4)]
    assert {"The Paper Kite", "The Tin Whistle"} < set(served.items["title"])
    assert site.get("hidden")["items"] == ["5"]
    retried = [
        {"id": "e1", "user": "early", "item": "2"},
        {"user": "2", "item": "2", "time": 1.7e9},
    ]
    reply = site.post("events", events=retried)
    assert (reply["accepted"], reply["duplicates"], reply["forgotten"]) == (0, 1, 1)


def test_a_log_of_format_2_opens_whole(open_site, store_url, tmp_path):
    fixtures, path = Path(__file__).with_name("format-2"), tmp_path / "shop.qw"
    (tmp_path / "shop.qw.live").mkdir()
    shutil.copy(fixtures / "log.sqlite", tmp_path / "shop.qw.live")
    assert qw.load(shutil.copy(fixtures / "shop.qw", path)).info().filter(value="learned").height
    site, stages = open_site(path, store_url), ["early", "late"]
    for _ in range(2):  # from the log, and then from the model
        assert [sorted(site.history(user)) for user in stages] == [["2", "7", "8"]] * 2
        assert site.history("2") is site.history("3") is None
        assert site.get("hidden")["items"] == ["5", "6"]
        site.refit()
    served = site.served()
    assert served.items.filter(price=2.5)["item"].to_list() == stages
    assert served.user_attributes.filter(country="FR")["user"].to_list() == stages
    assert served.events["basket"].drop_nulls().to_list() == ["early order", "late order"]
    assert not served.has_item("39") and not served.has_item("40")
    retried = [
        {"id": "late 0", "user": "late", "item": "2"},
        {"user": "3", "item": "2", "time": 1.7e9},
    ]
    reply = site.post("events", events=retried)
    assert (reply["accepted"], reply["duplicates"], reply["forgotten"]) == (0, 1, 1)
    if store_url:  # the restored model has reached the store, so another host can join
        assert open_site(tmp_path / "absent.qw", store_url).history("late") == site.history("late")
    totals = site.http.get("/metrics").text
    assert 'quadwalk_purchases_total{model="champion",place="recommendations"} 2.0' in totals


def test_a_post_with_no_time_that_an_export_has_just_brought_counts_once(open_site):
    bought = {"user": "u", "item": "a", "time": time.time() - 5}
    site = open_site(qw.fit(qw.read([bought, bought | {"user": "v", "item": "b"}]), "popular"))
    site.post("events", events=[{"user": "u", "item": "a"}])
    site.post("events", events=[{"user": "u", "item": "a", "quantity": -1}])
    assert not site.history("u")


def test_no_mapped_file_is_replaced_as_windows_forbids_it(site, monkeypatch):
    replace = Path.replace

    def replace_unless_mapped(draft, target):
        mapped = {area.path for area in psutil.Process().memory_maps()}
        assert mapped.isdisjoint([str(draft), str(target)])
        return replace(draft, target)

    monkeypatch.setattr(Path, "replace", replace_unless_mapped)
    site.post("events", events=POSTED[:1])
    site.replace_file(fitted(method="popular"))
    site.post("events", events=POSTED[1:])
    site.refit()
    assert pairs(qw.load(site.path).events) == pairs(EVENTS, POSTED)
