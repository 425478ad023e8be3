"""Which events a new model ends up with, whatever file arrives. No server is needed for this."""

import shutil
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import polars as pl
import psutil
import pytest

import quadwalk as qw
from quadwalk.cli import run
from quadwalk.generated import generate
from quadwalk.io import modelfile
from quadwalk.service import refit
from quadwalk.service.folder import Folder
from quadwalk.service.store.sqlite import EventLog

EVENTS, ITEMS = generate(users=30, items=40, events=300)
EVENTS = EVENTS.select("user", "item", "time")
AGAIN = EVENTS.row(0, named=True) | {"time": 1.75e9}  # a stored user buys the same thing again
POSTED = [AGAIN, {"user": "new", "item": "5", "time": 1.75e9}, {"user": "new", "item": "6"}]


class Site:
    def __init__(self, folder):
        self.folder = Folder(folder / "shop.qw")
        self.folder.copy(0).parent.mkdir(parents=True)
        self.log = EventLog(self.folder.log)

    def replace_file(self, events=EVENTS, items=ITEMS, method="rp3beta"):
        qw.fit(qw.read(events, items), method).save(self.folder.model)

    def reload(self):
        refit.reload(self.folder, warm=False)

    def refit(self):
        refit.refit(self.folder)

    @property
    def served(self):
        return qw.load(self.folder.copy(self.log.state().generation))


@pytest.fixture
def site(tmp_path):
    site = Site(tmp_path)
    site.replace_file()
    site.reload()
    yield site
    site.log.close()


def pairs(*sources):
    rows = (s.to_dicts() if isinstance(s, pl.DataFrame) else s for s in sources)
    return sorted((row["user"], row["item"]) for some in rows for row in some)


def test_a_refit_includes_each_event_once_and_records_its_position(site):
    site.log.add_events(POSTED[:2])
    site.refit()
    site.log.add_events(POSTED[2:])
    site.refit()
    site.refit()
    for model in (site.served, qw.load(site.folder.model)):
        assert pairs(model.events) == pairs(EVENTS, POSTED)
        assert model.tags["event_log"] == {"name": site.log.name, "position": 3}
        assert model.events.columns == ["user", "item", "time"]


def test_a_refit_keeps_every_detail_and_id_as_posted(site):
    event = {"user": "NA", "item": "007", "rating": 0.0, "time": 1.75e9 + 0.25, "quantity": 2.0}
    site.log.add_events([event | {"type": "cart"}])
    site.refit()
    assert site.served.events.filter(user="NA").to_dicts() == [event | {"type": "cart"}]


def test_an_event_id_outlives_the_refit(site):
    events = [POSTED[1] | {"id": "a"}]
    site.log.add_events(events)
    site.refit()
    assert site.log.add_events(events) == {"duplicates": 1}


@pytest.mark.parametrize("refitted", [False, True])
@pytest.mark.parametrize("exported", [0, 2, 3])
def test_a_file_fitted_elsewhere_neither_loses_nor_doubles_events(site, refitted, exported):
    site.log.add_events(POSTED)
    if refitted:
        site.refit()
    # The shop's export holds some of the posted events, at the times of its own clock.
    rows = [event | {"time": 1_749_999_990} for event in POSTED[:exported]]
    for _ in range(2):
        site.replace_file(pl.DataFrame([*EVENTS.to_dicts(), *rows]), method="popular")
        site.reload()
        assert site.served.method == "popular"
        assert pairs(site.served.events) == pairs(EVENTS, POSTED)


def test_a_log_restored_from_a_backup_goes_on_from_the_models_position(site):
    qw.load(site.folder.model).with_tags(event_log={"name": site.log.name, "position": 50}).save(
        site.folder.model
    )
    site.reload()
    site.log.add_events(POSTED)
    site.refit()
    assert pairs(site.served.events) == pairs(EVENTS, POSTED)
    assert site.served.tags["event_log"]["position"] == 53


def test_an_older_file_catches_up(site, tmp_path):
    site.log.add_events(POSTED[:1])
    site.refit()
    shutil.copy(site.folder.model, tmp_path / "backup.qw")
    site.log.add_events(POSTED[1:])
    site.refit()
    shutil.copy(tmp_path / "backup.qw", site.folder.model)
    site.reload()
    assert pairs(site.served.events) == pairs(EVENTS, POSTED)


def test_an_update_made_during_a_refit_is_kept(site, monkeypatch):
    path, offline = site.folder.model, [{"user": "in-store", "item": "7", "time": 1_750_000_000}]
    site.log.add_events(POSTED)
    with monkeypatch.context() as patch:
        update = lambda _: qw.load(path).update(pl.DataFrame(offline)).save(path)  # noqa: E731
        patch.setattr(refit, "warm_up", update)
        site.refit()
    assert qw.load(path).has_user("in-store")
    site.reload()
    assert pairs(site.served.events) == pairs(EVENTS, POSTED, offline)


@pytest.mark.parametrize("step", ["_publish", "time"])
def test_a_refit_cut_short_is_made_good(site, monkeypatch, step):
    site.log.add_events(POSTED)
    with monkeypatch.context() as patch:
        patch.setattr(refit, step, None)  # before the user's file is written, and after
        with pytest.raises((TypeError, AttributeError)):
            site.refit()
    assert pairs(site.served.events) == pairs(EVENTS)
    site.reload()
    site.refit()
    assert pairs(site.served.events) == pairs(EVENTS, POSTED)


@pytest.mark.parametrize("since", [[], [{"user": "1", "item": "9"}]])
def test_no_swap_brings_back_what_was_forgotten(site, since):
    site.log.add_events([{"user": "1", "item": "8"}])
    site.log.forget("1")
    site.log.add_events(since)
    expected = pairs(EVENTS.filter(pl.col("user") != "1"), since)
    site.refit()
    assert pairs(site.served.events) == expected
    site.replace_file()
    site.reload()
    assert pairs(site.served.events) == pairs(qw.load(site.folder.model).events) == expected


def test_forgetting_by_command_reaches_the_log(site):
    site.log.add_events([{"user": "1", "item": "8"}])
    assert run(["update", str(site.folder.model), "--forget", "1"]) == 0
    site.reload()
    assert not site.served.has_user("1")


def test_posted_items_survive_refits_and_swaps(site):
    def described(item):
        return site.served.items.filter(item=item).row(0)[1:]

    title, categories = described("2")
    site.log.add_items(
        [{"item": "new", "categories": ["b, c", "a"]}, {"item": "2", "title": "Two"}]
    )
    site.refit()
    assert (described("new"), described("2")) == ((None, ["a", "b, c"]), ("Two", categories))
    site.replace_file()
    site.reload()  # the newer file has its say on the items that it describes
    assert (described("new"), described("2")) == ((None, ["a", "b, c"]), (title, categories))


def test_the_options_that_the_first_files_needed_do_not_touch_posts(site):
    events = EVENTS.rename({"user": "who"}).with_columns(stars=3)
    items = ITEMS.rename({"item": "code", "title": "label", "categories": "shelf"})
    names = {"user": "who", "rating": "stars", "items_id": "code", "title": "label"}
    data = qw.read(events, items, categories="shelf", unrated=0, **names)
    qw.fit(data, "popular").save(site.folder.model)
    site.reload()
    site.log.add_items([{"item": "new", "title": "New", "categories": ["a"]}])
    site.log.add_events([{"user": "u", "item": "new", "rating": 2}])
    site.refit()
    assert site.served.history("u").select("title", "rating").rows() == [("New", 2)]


@pytest.mark.parametrize("file", ["shop.qw", "before-refit.qw"])
def test_a_log_of_format_1_opens_whole(tmp_path, file):
    fixtures, folder = Path(__file__).with_name("format-1"), Folder(tmp_path / "shop.qw")
    folder.path.mkdir()
    shutil.copy(fixtures / "log.sqlite", folder.log)
    shutil.copy(fixtures / file, folder.model)
    site = Site(tmp_path)
    site.reload()
    first = qw.load(fixtures / "before-refit.qw").events.filter(~pl.col("user").is_in(["2", "3"]))
    posted = [("early", "2"), ("early", "41"), ("early", "41"), ("late", "7")]
    assert pairs(site.served.events) == sorted(pairs(first) + posted)
    assert site.served.history("early").select("item", "rating").rows() == [("2", 4)]
    assert {"The Paper Kite", "The Tin Whistle"} < set(site.served.items["title"])
    assert site.log.hidden() == ["5"]
    assert site.log.add_events([{"id": "e1", "user": "early", "item": "2"}]) == {"duplicates": 1}
    assert site.log.add_events([{"user": "2", "item": "2", "time": 1.7e9}]) == {"forgotten": 1}


def test_no_mapped_file_is_replaced_as_windows_forbids_it(site, monkeypatch):
    replace = Path.replace

    def replace_unless_mapped(draft, target):
        assert str(target) not in {area.path for area in psutil.Process().memory_maps()}
        return replace(draft, target)

    site.replace_file(method="popular")
    monkeypatch.setattr(Path, "replace", replace_unless_mapped)
    for step in (site.reload, site.refit):
        site.log.add_events([{"user": step.__name__, "item": "5"}])
        step()
        assert site.served.has_user(step.__name__)


def test_a_newer_or_foreign_log_is_refused(tmp_path):
    EventLog(path := tmp_path / "log.sqlite").close()
    for pragma, message in (("user_version=2", "newer"), ("application_id=0", "not a quadwalk")):
        with closing(sqlite3.connect(path)) as database:
            database.execute(f"PRAGMA {pragma}")
        with pytest.raises(qw.QuadwalkError, match=message):
            EventLog(path)
    (other := tmp_path / "other").write_bytes(b"no database" * 100)
    with pytest.raises(qw.QuadwalkError, match="cannot be opened"):
        EventLog(other)


def test_a_refit_waits_for_an_update_that_holds_the_file(site, monkeypatch):
    path, offline = site.folder.model, [{"user": "in-store", "item": "7", "time": 1_750_000_000}]
    site.log.add_events(POSTED)
    waiting = threading.Event()
    monkeypatch.setattr(modelfile.log, "info", lambda note, *_: "Waiting" in note and waiting.set())
    with ThreadPoolExecutor(1) as pool:
        with modelfile.locked(path):
            refitting = pool.submit(site.refit)
            assert waiting.wait(60)
            qw.load(path).update(pl.DataFrame(offline)).save(path)
        refitting.result()
    site.reload()
    assert pairs(site.served.events) == pairs(EVENTS, POSTED, offline)


def test_a_refit_does_not_bring_back_a_file_that_was_moved_away(site):
    site.log.add_events(POSTED)
    site.folder.model.unlink()
    site.refit()
    assert pairs(site.served.events) == pairs(EVENTS, POSTED) and not site.folder.model.exists()
