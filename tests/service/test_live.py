import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

EVERY_WORKER = range(8)


def test_events_shape_the_very_next_list(server, model):
    history = []
    for item in ("4", "9", "23", "31"):
        history.append({"item": item, "rating": 5, "time": 1.74e9 + len(history)})
        server.post("events", events=[history[-1] | {"user": "newcomer"}])
        expected = model.recommend_for(history)["item"].to_list()
        assert all(server.listed("newcomer") == expected for _ in EVERY_WORKER)


def test_a_stored_users_purchase_leaves_their_list(server):
    before, best = server.history("50"), server.listed("50")[0]
    server.post("events", events=[{"user": 50, "item": best}])
    assert best not in server.listed("50")
    assert server.history("50") == [best, *before]


def test_events_keep_their_order_and_the_latest_rating_stands(server):
    ratings = [("4", 5), ("9", 3), ("4", 1)]
    server.post("events", events=[{"user": "fickle", "item": i, "rating": r} for i, r in ratings])
    history = server.about("fickle", "history")["items"]
    assert [(entry["item"], entry["rating"]) for entry in history] == [("4", 1), ("9", 3)]


def test_retries_count_once_even_when_they_race(server):
    events = [{"id": "order-1/1", "user": "impatient", "item": "4"}]
    with ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(lambda _: server.post("events", events=events), range(8)))
    assert sum(answer["accepted"] for answer in answers) == 1
    assert sum(answer["duplicates"] for answer in answers) == 7


def test_hidden_items_leave_every_list_and_come_back(server):
    before, alike = server.listed("8"), server.get("items/4/similar")["items"][0]["item"]
    hidden = sorted({before[0], alike, server.listed("stranger")[0]})
    server.post("hidden", hide=hidden)
    try:
        assert server.get("hidden")["items"] == hidden
        for _ in EVERY_WORKER:
            similar = [entry["item"] for entry in server.get("items/4/similar")["items"]]
            for found in (server.listed("8"), server.listed("stranger"), similar):
                assert len(found) == 10
                assert not set(found) & set(hidden)
        assert server.listed("8", only=hidden) == []
        kinds = server.get("items", q=before[0])["items"][0]["categories"]
        assert before[0] not in server.listed("8", categories=kinds, calibration=0.5)
    finally:
        server.post("hidden", show=hidden)
    assert all(server.listed("8") == before for _ in EVERY_WORKER)


def test_an_added_item_counts_at_once_with_the_events_that_awaited_it(locked):
    answer = locked.post("events", events=[{"user": "early", "item": "sku/1"}])
    assert (answer["accepted"], answer["unknown_items"]) == (1, ["sku/1"])
    assert locked.history("early") == []
    item = {"item": "sku/1", "title": "Brand New", "categories": ["Tea, coffee", "Novelty"]}
    assert locked.post("items", items=[item, {"item": "4"}]) == {"added": 1, "known": 1}
    assert locked.history("early") == ["sku/1"]
    assert locked.listed("8", categories="Tea, coffee") == ["sku/1"]
    assert locked.get("items", q="brand new")["items"][0]["item"] == "sku/1"


def test_forgetting_erases_history_and_log_rows_at_once(server):
    user = "ada@example.org"
    events = [{"id": f"{user}/{item}", "user": user, "item": item} for item in range(2, 99)]
    server.post("events", events=events)

    def traces():
        return [p for p in server.folder.glob("log.*") if user.encode() in p.read_bytes()]

    assert traces()
    for leaver in (user, "199"):
        server.forget(leaver)
        assert all(server.history(leaver) is None for _ in EVERY_WORKER)
        assert server.listed(leaver) == server.listed("stranger")
        assert server.get("users", q=leaver)["users"] == []
        assert server.about(leaver, "predictions", item="4")["items"][0]["source"] == "item-average"
    assert not traces()


def test_a_mistaken_path_does_not_pass_for_an_erasure(server):
    for path in ("/v1/users/3/history", "/v1/users/3/"):
        assert server.http.delete(path).status_code == 405
    server.post("events", events=[{"user": "3/history", "item": "4"}])
    server.forget("3/history")
    assert server.history("3/history") is None


def test_no_replay_brings_a_forgotten_user_back_but_they_may_return(server):
    retried = {"id": "gone-1", "user": "198", "item": "4"}
    server.post("events", events=[retried])
    server.forget("198")
    answer = server.post("events", events=[retried, {"user": "198", "item": "5", "time": 1.7e9}])
    assert (answer["accepted"], answer["duplicates"], answer["forgotten"]) == (0, 1, 1)
    assert server.history("198") is None
    server.post("events", events=[{"user": "198", "item": "9"}])
    assert server.history("198") == ["9"]


@pytest.mark.skipif(sys.platform != "linux", reason="limits another process's file size")
def test_a_disk_that_takes_no_more_fails_writes_clearly_while_reads_go_on(server):
    import resource

    events, before = [{"id": "full-1", "user": "unlucky", "item": "4"}], server.listed("8")
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    try:
        for worker in server.children:
            worker.rlimit(resource.RLIMIT_FSIZE, (0, usual[1]))
        for _ in EVERY_WORKER:
            response = server.http.post("/v1/events", json={"events": events})
            assert response.status_code in (503, 507)
            assert "the event log cannot be written" in response.json()["detail"]
            assert server.listed("8") == before
        assert server.history("unlucky") is None
    finally:
        for worker in server.children:
            worker.rlimit(resource.RLIMIT_FSIZE, usual)
    assert server.post("events", events=events)["accepted"] == 1
