"""Three real services behind nginx, while hosts are killed and the database crashes."""

import random
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import count

import httpx

import quadwalk as qw
from quadwalk.generated import generate

KEY, OUTAGES, MOST_SECONDS = "correct-horse-battery", 20, 1500
OPTIONS = ("--workers", "1", "--refit-every", "0")


def test_no_acknowledged_event_is_lost_or_doubled(launch, postgres, nginx, wait, tmp_path_factory):
    url, chance = postgres.new_database(), random.Random(0)
    model = qw.fit(qw.read(*generate(users=50, items=60, events=800)), "rp3beta")
    hosts = [launch(model, *OPTIONS, "--store", url, key=KEY).ready()]
    hosts += [
        launch(tmp_path_factory.mktemp("host"), *OPTIONS, "--store", url, key=KEY) for _ in "ab"
    ]
    proxy = nginx([host.ready().port for host in hosts])
    over, deadline = threading.Event(), time.monotonic() + MOST_SECONDS

    def client():
        settings = {"verify": False, "trust_env": False, "timeout": 60}
        return httpx.Client(base_url=f"{proxy}/v1", headers=hosts[0].headers, **settings)

    def acknowledged(http, event):
        with suppress(httpx.TransportError):
            status = http.post("/events", json={"events": [event]}).status_code
            assert status in (200, 502, 503, 504)
            return status == 200

    def write(name):
        sent = []
        with client() as http:
            for number in count():
                if over.wait(0.03) or time.monotonic() > deadline:
                    return sent
                event = {
                    "id": f"{name}{number}",
                    "user": f"{name}{number // 5}",
                    "item": number % 60 + 1,
                }
                wait(lambda event=event: acknowledged(http, event), "a write")
                sent.append(event["id"])

    def read():
        with client() as http:
            while not over.wait(0.03) and time.monotonic() < deadline:
                assert (
                    len(http.get("/users/7/recommendations").raise_for_status().json()["items"])
                    == 10
                )

    def takes_writes(host):
        return host.http.post("/v1/hidden", json={}).status_code == 200

    with ThreadPoolExecutor(3) as pool:
        writers, reader = [pool.submit(write, name) for name in "xy"], pool.submit(read)
        try:
            for outage in range(OUTAGES):
                victim = hosts[index := chance.randrange(3)]
                if outage % 4 == 0:
                    victim.post("refit")
                time.sleep(chance.uniform(0.1, 1.5))
                victim.kill()
                options = (*OPTIONS, "--store", url, "--port", str(victim.port))
                hosts[index] = launch(victim.model, *options, key=KEY).ready()

                postgres.crash()
                try:
                    assert hosts[0].http.post("/v1/hidden", json={}).status_code == 503
                    assert all(len(host.listed("7")) == 10 for host in hosts)
                finally:
                    postgres.start()
                wait(lambda: all(map(takes_writes, hosts)), "every host to recover")
        finally:
            over.set()
        sent = [name for writer in writers for name in writer.result()]
        reader.result()

    hosts[1].post("events", events=[{"user": "news", "item": "4"}])
    assert hosts[1].history("news") == ["4"]
    wait(lambda: all(host.history("news") == ["4"] for host in hosts), "the others to hear")
    hosts[2].refit()
    generation = hosts[2].get("model")["generation"]
    for host in hosts:
        host.wait_for(lambda info: info["generation"] == generation and not info["pending"])
    wait(lambda: qw.load(hosts[0].model).has_user("news"), "the first host's file")
    assert Counter(qw.load(hosts[0].model).events["id"].drop_nulls()) == Counter(sent)
    for user in ("7", "x0", "y3", "news", "stranger"):
        assert hosts[0].listed(user) == hosts[1].listed(user) == hosts[2].listed(user)
    for host in hosts:
        host.stop()
        files = [path for path in host.log.parent.rglob("*") if path.is_file()]
        assert not [path for path in files if b"s3cret-word" in path.read_bytes()]
        assert not list(host.log.parent.glob("quadwalk-serve-*"))  # nor of its killed runs
        assert "Traceback" not in host.log.read_text()
    print(f"{len(sent):,} events, {generation} models")
