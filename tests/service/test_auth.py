import os
import subprocess
import sys

import httpx
import pytest

EVENTS = {"events": [{"user": "intruder", "item": "4"}]}


def refusal(*arguments):
    command = [sys.executable, "-m", "quadwalk", "serve", *arguments]
    environment = os.environ | {"QUADWALK_API_KEY": ""}
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120)
    assert done.returncode == 1
    (line,) = done.stderr.splitlines()
    return line


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "localhost.example"])
def test_any_address_but_loopback_needs_a_key(tmp_path, host):
    assert "QUADWALK_API_KEY" in refusal(tmp_path / "absent.qw", "--host", host)


def test_what_cannot_be_served_is_refused_in_one_line(server, tmp_path):
    (path := tmp_path / "ratings.csv").write_text("user,item\n1,2\n")
    assert f"{path}: not a quadwalk model" in refusal(path, "--port", "0")
    assert list(tmp_path.iterdir()) == [path]
    assert "already in use" in refusal(path, "--port", server.url.rpartition(":")[2])
    assert "being served already" in refusal(server.model, "--port", "0")


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "rebound.example"},
        {"Host": "127.0.0.1.rebound.example:8000"},
        {"Origin": "https://other.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
    ],
)
def test_other_origins_can_neither_read_nor_write(server, headers):
    for method, path in [
        ("GET", "/v1/users/3/history"),
        ("GET", "/metrics"),
        ("POST", "/v1/refit"),
    ]:
        response = server.http.request(method, path, headers=headers)
        assert response.status_code == 403
        assert "access-control-allow-origin" not in response.headers
    assert server.http.post("/v1/events", json=EVENTS, headers=headers).status_code == 403
    assert server.history("intruder") is None


def test_a_form_cannot_post_json(server):
    body = '{"events": [{"user": "intruder", "item": "4"}]}'
    for headers in ({"Content-Type": "text/plain"}, {}):
        assert server.http.post("/v1/events", content=body, headers=headers).status_code == 415
    assert server.http.post("/v1/recommendations", content="{}").status_code == 415


def test_the_key_guards_all_data_and_is_never_logged(locked):
    key = locked.headers["Authorization"].split()[1]
    with httpx.Client(base_url=locked.url, trust_env=False) as anyone:
        schema = anyone.get("/openapi.json").json()
        for path, operations in schema["paths"].items():
            for method in operations:
                for headers in ({}, {"Authorization": f"Bearer {key}x"}, {"X-API-Key": key[:-1]}):
                    status = anyone.request(method, path, headers=headers).status_code
                    assert status == (200 if path in ("/healthz", "/readyz") else 401)
        proxied = {"X-API-Key": key, "Host": "shop.example"}
        assert anyone.get("/v1/model", headers=proxied).status_code == 200
    assert key not in locked.log.read_text() + locked.http.get("/metrics").text


def test_the_limited_key_may_only_query_and_post_events(locked):
    headers = {"Authorization": "Bearer limited-staple"}
    paths, allowed = locked.http.get("/openapi.json").json()["paths"], set()
    for path, operations in paths.items():
        for method in operations:
            url = path.format(user="a/history", item="a/similar")
            if locked.http.request(method, url, headers=headers).status_code != 403:
                allowed.add((method, path))
    assert {("post", "/v1/events"), ("get", "/v1/users/{user}/recommendations")} < allowed
    assert not {path for _, path in allowed if "audience" in path}
    queries = (["lists"], ["queries"])
    others = {(m, path) for m, path in allowed if paths[path][m]["tags"] not in queries}
    assert others == {
        ("post", "/v1/events"),
        ("get", "/v1/items"),
        ("get", "/healthz"),
        ("get", "/readyz"),
    }


def test_a_read_only_service_writes_nothing_beside_the_model(launch, model, tmp_path):
    (disk := tmp_path / "disk").mkdir()
    model.save(path := disk / "shop.qw")
    server = launch(tmp_path, path, "--read-only", "--workers", "1").ready()
    assert server.listed("3") == model.recommend(["3"])["item"].to_list()
    assert server.get("users", q="12")["users"][0] == "12"
    assert server.metric("quadwalk_model_generation") == 1
    for response in (
        server.http.post("/v1/events", json=EVENTS),
        server.http.delete("/v1/users/3"),
    ):
        assert response.status_code == 403 and "read-only" in response.json()["detail"]
    assert list(disk.iterdir()) == [path]
    server.stop()
    assert not list(tmp_path.glob("quadwalk-*"))
