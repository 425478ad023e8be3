"""The routes for a site's places give what the library gives."""

import json

import polars as pl
import pytest

import quadwalk as qw

RULES = {
    "where": "price < most AND maker IN makers",
    "boost": "CASE WHEN maker = 'm1' THEN 3 END",
    "params": {"most": 30, "makers": ["m1", "m2", "m3", "m4"]},
    "at_most": {"maker": 2},
    "owned": "allow",
    "offset": 2,
    "k": 4,
    "reasons": True,
}
IN_URL = RULES | {
    "params": ["most=30", *(f"makers=m{number}" for number in range(1, 5))],
    "at_most": "maker=2",
}


@pytest.fixture(scope="module")
def shop(tables):
    events, items = tables
    number = pl.int_range(pl.len())
    items = items.with_columns(price=number * 7 % 40, maker=pl.format("m{}", number % 6))
    users = events.select(pl.col("user").unique().sort()).with_columns(age=18 + number % 50)
    return qw.fit(qw.read(events, items, users, categories="categories"))


@pytest.fixture(scope="module")
def site(launch, shop):
    return launch(shop, "--workers", "1", "--refit-every", "0").ready()


def same(entries, table):
    assert len(table) and entries == json.loads(table.write_json())


def test_every_place_takes_the_rules_in_a_url_or_a_body(site, shop):
    for path, posted, body, expected in (
        ("users/2/recommendations", "recommendations", {}, shop.recommend_for(user=2, **RULES)),
        ("items/5/similar", "similar", {"items": [5]}, shop.similar(5, user=2, **RULES)),
        ("items/5/together", "together", {"items": [5]}, shop.together(5, user=2, **RULES)),
        ("trending", "trending", {}, shop.trending(user=2, **RULES)),
    ):
        user = {} if path.startswith("users") else {"user": 2}
        same(site.get(path, **IN_URL, **user)["items"], expected)
        as_json = {name: json.dumps(RULES[name]) for name in ("params", "at_most")}
        same(site.get(path, **RULES | as_json, **user)["items"], expected)
        same(site.post(posted, user=2, **RULES, **body)["items"], expected)


def test_a_cart_and_candidates_name_their_unknown_items(site, shop):
    answer = site.post("together", items=["5", "gone", "9"])
    same(answer["items"], shop.together(["5", "9"]))
    assert answer["unknown_items"] == ["gone"]
    candidates = [*shop.items["item"][:30], "gone"]
    answer = site.post("rank", user="2", candidates=candidates, owned="allow")
    same(answer["items"], shop.rank("2", candidates, owned="allow"))
    assert len(answer["items"]) == 30 and answer["unknown_items"] == ["gone"]


def test_an_explanation_shows_the_boost(site, shop):
    best = site.about("2", "recommendations", boost="1 + price")["items"][0]
    answer = site.about("2", "explanation", item=best["item"], boost="1 + price")
    assert answer["score"] == pytest.approx(best["score"], 1e-3)
    assert "boost" in [part["kind"] for part in answer["parts"]]


def test_a_visitors_attributes_reach_the_model(site, shop):
    rules = {"attributes": {"age": 20}, "where": "price < user.age"}
    same(site.post("recommendations", **rules)["items"], shop.recommend_for(**rules))


def test_posted_attributes_count_at_once_and_those_of_a_request_come_first(site, shop):
    site.post("users", users=[{"user": "newcomer", "age": 9, "shoe size": 31}])
    where = "price < user.age"
    expected = shop.recommend_for(attributes={"age": 9}, where=where)
    same(site.about("newcomer", "recommendations", where=where)["items"], expected)
    answer = site.post("recommendations", user="newcomer", attributes={"age": 3}, where=where)
    same(answer["items"], shop.recommend_for(attributes={"age": 3}, where=where))


def test_an_audience_leaves_out_erased_users(site, shop):
    rules = {"k": 5, "where": "age > 30", "reasons": True}
    expected = shop.audience("5", **rules)
    same(site.get("items/5/audience", **rules)["users"], expected)
    site.forget(leaver := expected["user"][1])
    answer = site.post("audience", items=["5"], **rules)
    same(answer["users"], shop.audience("5", exclude=leaver, **rules))


@pytest.mark.parametrize(
    ("path", "body", "status", "field", "words"),
    [
        ("trending", {"where": "prise < 3"}, 422, "where", "the nearest is 'price'"),
        ("trending", {"boost": "title"}, 422, "boost", "a number is needed"),
        ("trending", {"at_most": {"makr": 2}}, 422, "at_most", "the nearest is 'maker'"),
        ("trending", {"at_most": {"maker": 0}}, 422, "at_most.maker", "greater than"),
        ("trending", {"params": ["most"]}, 422, "params", "NAME=VALUE"),
        ("trending", {"categories": ["Dram"]}, 422, "categories", "'Drama'"),
        ("trending", {"owned": "yes"}, 422, "owned", "'exclude'"),
        ("recommendations", {"attributes": {"aeg": 3}}, 422, "attributes", "the nearest is 'age'"),
        ("together", {"items": ["gone"]}, 404, "item", "unknown item 'gone'"),
        ("together", {"items": []}, 422, "items", "at least 1"),
        ("audience", {"items": ["5"], "where": "price > 3"}, 422, "where", "unknown name"),
    ],
)
def test_an_error_names_its_field(site, path, body, status, field, words):
    response = site.http.post(f"/v1/{path}", json=body)
    assert (response.status_code, response.json()["field"]) == (status, field)
    assert words in response.json()["detail"]
