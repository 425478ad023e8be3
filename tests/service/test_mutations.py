"""Attributes, retraction, merging, deletion and erasure, on both stores."""

import shutil
import time

import polars as pl
import pytest

import quadwalk as qw
from quadwalk.cli import run
from quadwalk.generated import generate

EVENTS, ITEMS = generate(users=30, items=40, events=400)
EVENTS = EVENTS.with_columns(id=pl.format("row-{}", pl.int_range(pl.len())))
ITEMS = ITEMS.with_columns(price=pl.int_range(pl.len()), brand=pl.lit("Acme"))
USERS = pl.DataFrame(
    {"user": ["1", "2"], "email": ["one@example.org", "two@example.org"], "age": [30, 40]}
)
ADA = "ada@example.org"


@pytest.fixture(scope="module")
def fitted():
    return qw.fit(qw.read(EVENTS, ITEMS, USERS), "popular")


@pytest.fixture
def site(open_site, fitted, store_url):
    return open_site(fitted, store_url)


def context(site, user=None):
    return site.http.app_state["registry"].context(user)


def refusal(site, path, **body):
    response = site.http.post(f"/v1/{path}", json=body)
    assert response.status_code == 422
    return response.json()["field"]


def test_an_items_attributes_change_at_once_and_for_good(site):
    changed = {"item": "2", "price": 9.5, "brand": "Own", "description": "Strong", "vegan": True}
    site.post("items", items=[changed, {"item": "3", "categories": ["Sale"]}])
    site.post("items", items=[{"item": "2", "title": "Two", "price": None}])
    for step in (site.settle, site.refit):
        step()
        row = context(site).model.items.filter(item="2").row(0, named=True)
        assert row.items() >= (changed | {"title": "Two"}).items()
        assert site.listed("stranger", categories="Own") == ["2"]
        assert "2" not in site.listed("stranger", categories="Acme", k=40)
        assert site.listed("stranger", categories="Sale") == ["3"]
    assert (
        refusal(site, "items", items=[{"item": "2"}, {"item": "2", "price": "dear"}])
        == "items[1].price"
    )
    assert refusal(site, "items", items=[{"item": "2", "size": {"w": 1}}]) == "items[0].size"
    assert refusal(site, "items", items=[{"item": "2", "*": 1}]) == "items"


@pytest.mark.parametrize("value", [1.5, "a|b", ["a"], [0.5, 1.0]])
def test_no_attribute_that_is_accepted_can_stop_lists_or_refits(open_site, value):
    site = open_site(qw.fit(qw.read(EVENTS, ITEMS, USERS)))
    names = "user item rank score source popularity first_seen category column value cell index row"
    fields = dict.fromkeys([*names.split(), "Title", "categories_right", "a b.c", "page"], value)
    site.post("items", items=[fields | {"item": "2"}, fields | {"item": "new"}])
    site.post("users", users=[fields | {"user": "1"}, fields | {"user": "new"}])
    for step in (site.settle, site.refit):
        step()
        assert len(site.listed("1", where="price > 3", details=True, reasons=True)) == 10
        assert len(site.listed("new")) == 10


def test_a_users_attributes_reach_queries_and_refits_and_are_forgotten(site):
    assert site.post("users", users=[{"user": "new", "email": ADA}, {"user": 1, "age": 31}]) == {
        "added": 1,
        "known": 1,
    }
    site.post("users", users=[{"user": "new", "age": "25"}])
    assert context(site, "new").attributes == {"email": ADA, "age": 25}
    assert refusal(site, "users", users=[{"user": "new", "age": "old"}]) == "users[0].age"
    site.refit()
    stored = site.served().user_attributes.drop_nulls()
    assert {("new", ADA, 25), ("1", "one@example.org", 31)} < set(
        stored.select(USERS.columns).rows()
    )
    site.forget("new")
    site.forget("1")
    assert context(site, "new").attributes is None
    site.refit()
    assert site.files_with("two@example.org")
    assert site.files_with(ADA) == site.files_with("one@example.org") == []


def test_a_rating_off_the_scale_is_refused(site, fitted):
    low, high = fitted._state.rating_scale
    event = {"user": "u", "item": "2"}
    for rating in (high * 9, low - 0.5):
        assert refusal(site, "events", events=[event | {"rating": rating}]) == "events[0].rating"
    assert site.post("events", events=[event | {"rating": r} for r in (low, high)])["accepted"] == 2


def test_a_retracted_event_can_be_corrected_and_no_backup_brings_it_back(site, tmp_path):
    wrong = {"id": "e", "user": "u", "item": "2", "quantity": 100}
    site.post("events", events=[wrong])
    site.refit()
    shutil.copy(site.path, tmp_path / "backup.qw")
    user, item = EVENTS.filter(pl.struct("user", "item").is_unique()).select("user", "item").row(0)
    exported = EVENTS.filter(user=user, item=item)["id"].item()
    reply = site.post("retractions", ids=["e", exported, "none"])
    assert reply == {"retracted": 2, "unknown_ids": ["none"]}
    assert not site.history("u") and item not in site.history(user)
    assert site.post("retractions", ids=["e", exported])["retracted"] == 0
    site.post("events", events=[wrong | {"quantity": 2}])
    for step in (site.refit, lambda: site.replace_file(qw.load(tmp_path / "backup.qw"))):
        step()
        assert site.served().events.filter(user="u")["quantity"].to_list() == [2]
        assert exported not in site.served().events["id"]
    assert refusal(site, "retractions", since=0) == refusal(site, "retractions") == "body"


def test_a_span_retracts_by_arrival_whatever_the_events_own_times(site):
    site.post("events", events=[{"user": "u", "item": "2"}])
    since = time.time()
    site.post("events", events=[{"user": "u", "item": "3", "time": 1e9}])
    until = time.time()
    site.post("events", events=[{"user": "u", "item": "4", "time": since}])
    assert site.post("retractions", since=since, until=until)["retracted"] == 1
    assert sorted(site.history("u")) == ["2", "4"]


def test_forgetting_a_user_covers_the_ids_merged_into_them(site, fitted):
    site.post("events", events=[{"user": "cookie-17", "item": "2"}])
    assert site.post("merges", user="cookie-17", into="5") == {"events": 1}
    site.post("merges", user="5", into=ADA)
    assert set(site.history(ADA)) == {"2", *fitted.history("5")["item"]}
    assert site.history("5") is site.history("cookie-17") is None
    site.refit()
    site.forget(ADA)
    site.replace_file(fitted)
    assert not site.served().has_user("5")
    assert site.files_with(ADA) == site.files_with("cookie-17") == []


def test_a_deleted_item_never_comes_back(site, fitted):
    best = site.listed("stranger")[0]
    site.http.delete(f"/v1/items/{best}").raise_for_status()
    site.post("hidden", show=[best])
    assert site.post("items", items=[{"item": best}]) == {"added": 0, "known": 0}
    assert site.post("events", events=[{"user": "u", "item": best}])["deleted"] == 1
    for step in (site.settle, site.refit, lambda: site.replace_file(fitted)):
        step()
        assert best not in site.listed("stranger", k=40)
        assert best not in [entry["item"] for entry in site.get("items", q=best)["items"]]
    assert not site.served().has_item(best)


def test_an_erasure_says_whether_anyone_was_found(site):
    site.post("events", events=[{"user": ADA, "item": "2"}])
    found = [
        site.http.delete(f"/v1/users/{user}").headers["Quadwalk-Found"] for user in (ADA, 3, ADA, 3)
    ]
    assert found == ["true", "true", "false", "false"]


def test_an_id_may_be_given_as_its_file_spelt_it(site):
    site.post("events", events=[{"user": 17850, "item": "2"}])
    site.forget("17,850")
    assert site.history("17850") is None


def test_a_shop_whose_clock_is_ahead_does_not_bring_a_user_back(site):
    site.post("events", events=[{"user": ADA, "item": "2", "time": time.time() + 8 * 3600}])
    site.refit()
    site.forget(ADA)
    site.post("events", events=[{"user": ADA, "item": "3"}])
    site.refit()
    assert site.history(ADA) == ["3"]


@pytest.mark.parametrize("through", ["command", "link"])
def test_forgetting_in_the_file_reaches_the_log(open_site, fitted, tmp_path, store_url, through):
    fitted.save(path := tmp_path / "shop.qw")
    (link := tmp_path / "current.qw").symlink_to(path)
    site = open_site(link if through == "link" else path, store_url)
    site.post("events", events=[{"user": ADA, "item": "8"}])
    assert run(["update", str(path), "--forget", ADA, "--forget", "1"]) == 0
    assert site.settle().history(ADA) is None
    assert site.files_with(ADA) == []
    site.replace_file(fitted)
    assert site.history("1") is None and link.is_symlink()
