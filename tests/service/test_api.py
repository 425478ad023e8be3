import socket
from select import select
from urllib.parse import quote

import pytest

from quadwalk.service import limits


def same(rows, table):
    assert len(rows) == len(table) > 0
    for row, expected in zip(rows, table.to_dicts(), strict=True):
        for name, value in expected.items():
            assert row[name] == (pytest.approx(value) if isinstance(value, float) else value)


@pytest.mark.parametrize(
    "rules",
    [
        {},
        {"k": 3, "reasons": True},
        {"categories": ["Comedy", "Crime"]},
        {"only": [str(item) for item in range(2, 60)], "exclude": ["5", "6"]},
        {"viewing": ["7"]},
        {"calibration": 0.8},
    ],
)
def test_lists_are_the_librarys(server, model, rules):
    expected = model.recommend(["3"], **rules).drop("user")
    same(server.about("3", "recommendations", **rules)["items"], expected)
    same(server.post("recommendations", user=3, **rules)["items"], expected)


@pytest.mark.parametrize(
    "history",
    [["4", 9], {"4": 5, "9": 1}, [{"item": "4", "type": "view"}, {"item": "9", "time": 1.7e9}]],
)
def test_a_posted_history_gets_the_librarys_list(server, model, history):
    same(server.post("recommendations", history=history)["items"], model.recommend_for(history))


def test_the_other_questions_get_the_librarys_answers(server, model):
    best = server.about("3", "recommendations")["items"][0]
    item = best["item"]
    same(server.get("items/4/similar", k=5)["items"], model.similar("4", 5))
    same(server.about("3", "profile")["categories"], model.profile("3"))
    same(server.post("profile", history=["4"])["categories"], model.profile(history=["4"]))
    same(server.about("3", "history")["items"], model.history("3"))
    predicted = model.predict([("3", item)]).drop("user")
    same(server.about("3", "predictions", item=item)["items"], predicted)
    same(server.post("predictions", user="3", items=[item])["items"], predicted)
    explained = server.about("3", "explanation", item=item)
    same(explained["parts"], model.explain("3", item))
    assert explained["score"] == pytest.approx(best["score"], abs=1e-4)
    assert server.get("model")["method"] == model.method


def test_an_unknown_user_gets_popular_items_but_has_no_profile(server):
    items = server.about("stranger", "recommendations")["items"]
    assert [entry["source"] for entry in items] == ["popular"] * 10
    assert server.http.get("/v1/users/stranger/profile").json()["field"] == "user"


def test_unknown_items_are_reported_in_the_response_and_not_the_log(server):
    answer = server.post("recommendations", history=["4", "no-such"], viewing=["nor-this"])
    assert answer["unknown_items"] == ["no-such", "nor-this"]
    assert "no-such" not in server.log.read_text()


def test_any_id_works_in_a_url(server, model, odd_ids):
    for name in odd_ids:
        same(server.about(name, "recommendations")["items"], model.recommend([name]).drop("user"))
        same(server.get(f"items/{quote(name, safe='')}/similar")["items"], model.similar(name))
    assert server.get("users/a/b/profile") == server.about("a/b", "profile")


def test_search_puts_the_closest_first(server, model):
    assert server.get("users", q="12", k=2)["users"] == ["12", "120"]
    title = model.items["title"][-1]
    assert server.get("items", q=title.upper())["items"][0]["title"] == title


def event(**fields):
    return {"events": [{"user": "careless", "item": "2"}, {"user": "u", "item": "2", **fields}]}


@pytest.mark.parametrize(
    ("path", "body", "field"),
    [
        ("users/3/recommendations?k=0", None, "k"),
        (f"users/3/recommendations?k={limits.K + 1}", None, "k"),
        ("users/3/recommendations?calibration=nan", None, "calibration"),
        ("users/3/recommendations?exlcude=4", None, "exlcude"),
        ("users/3/recommendations?categories=Comdey", None, "categories"),
        ("users/%20/recommendations", None, "user"),
        ("users/3/explanation?item=no-such", None, "item"),
        ("items/no-such/similar", None, "item"),
        ("recommendations", {"history": ["2"] * (limits.HISTORY + 1)}, "history"),
        ("recommendations", {"history": {"2": "good"}}, "history[0].rating"),
        ("recommendations", {"only": ["2"] * (limits.IDS + 1)}, "only"),
        ("recommendations", [], "body"),
        ("events", event(item=None), "events[1].item"),
        ("events", event(user="x" * (limits.TEXT + 1)), "events[1].user"),
        ("events", event(rating=1e30), "events[1].rating"),
        ("events", event(time=1.7e12), "events[1].time"),
        ("events", event(time="03/04/2024"), "events[1].time"),
        ("events", event(type="like"), "events[1].type"),
        ("events", {"events": [{"id": 1, "user": "u", "item": i} for i in "23"]}, "events[1].id"),
        ("hidden", {"hide": ["2"], "show": ["2"]}, "show"),
    ],
)
def test_bad_input_names_the_field(server, path, body, field):
    response = server.http.request("GET" if body is None else "POST", f"/v1/{path}", json=body)
    assert response.status_code in (404, 422)
    assert response.json()["field"] == field
    assert server.history("careless") is None


@pytest.mark.parametrize(
    ("content", "status"),
    [
        (b'{"events": [', 400),
        (b"\xff\xfe\xfd", 400),
        (b"[" * 100_000, 400),
        (b'{"events": [{"user": "\\ud800", "item": "2"}]}', 422),
        (b'{"events": [], "\\ud800": 1}', 422),
        (b'{"events": [{"user": "u", "item": "2", "rating": NaN}]}', 422),
        (b" " * (limits.BODY + 1), 413),
    ],
    ids=["cut", "binary", "deep", "surrogate", "surrogate-name", "nan", "large"],
)
def test_a_malformed_body_is_refused(server, content, status):
    for sent in (content, iter([content])):  # with a stated length, and in chunks
        headers = {"Content-Type": "application/json"}
        response = server.http.post("/v1/events", content=sent, headers=headers)
        assert response.status_code == status
        assert response.json()["field"]


def test_headers_without_end_are_refused(server):
    with socket.create_connection(("127.0.0.1", server.http.base_url.port), 30) as connection:
        connection.sendall(b"GET /healthz HTTP/1.1\r\nCookie: ")
        for _ in range(100):
            if not select([connection], [], [], 0.1)[0]:
                connection.sendall(b"x" * (limits.HEAD // 2))
        assert connection.recv(100).startswith(b"HTTP/1.1 400")


def test_metrics_count_every_workers_requests_and_hold_no_ids(server):
    series = 'quadwalk_requests_total{route="/v1/users/{user}/recommendations",status="2xx"}'
    before = server.metric(series)
    for _ in range(20):
        server.listed("private-name")
    assert server.metric(series) == before + 20
    assert "private-name" not in server.http.get("/metrics").text
