"""Does `kill -9` lose or double an event? python benchmarks/durability.py [--rounds 20]

Each round serves a model of generated data on loopback, posts events and asks for refits, and
kills every process at a random moment. The next round looks for each acknowledged event, and
retries those left unanswered. At the end a refit must hold every event exactly once.
"""

import argparse
import random
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
from serving import Service, client, served

import quadwalk as qw
from quadwalk.generated import generate

WRITERS, BATCH, MOST_BATCHES, ITEMS = 3, 5, 2000, 300


def post(http: httpx.Client, user: str) -> None:
    items = random.Random(user).sample(range(1, ITEMS + 1), BATCH)
    events = [{"id": f"{user}/{item}", "user": user, "item": item, "rating": 4} for item in items]
    http.post("/events", json={"events": events}).raise_for_status()


def write_until_killed(service: Service, name: str) -> tuple[list[str], list[str]]:
    """A new user for each batch. Returns those acknowledged, and any left unanswered."""
    acknowledged: list[str] = []
    with client(service) as http:
        for user in (f"live-{name}-{number}" for number in range(MOST_BATCHES)):
            try:
                post(http, user)
                acknowledged.append(user)
                if len(acknowledged) % 10 == 1:
                    http.post("/refit")
            except httpx.TransportError:
                return acknowledged, [user]
            time.sleep(0.01)
    return acknowledged, []


def recover(http: httpx.Client, acknowledged: list[str], unanswered: list[str]) -> int:
    """Count the acknowledged events that are gone, and retry the others."""
    found = sum(len(http.get(f"/users/{u}/history").json().get("items", ())) for u in acknowledged)
    for user in unanswered:
        post(http, user)
    return BATCH * len(acknowledged) - found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=20)
    rounds, chance = parser.parse_args().rounds, random.Random(1)
    everyone: set[str] = set()
    acknowledged: list[str] = []
    unanswered: list[str] = []
    lost = in_refit = 0

    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(WRITERS) as pool:
        path = Path(folder) / "shop.qw"
        qw.fit(qw.read(*generate(users=500, items=ITEMS, events=10_000))).save(path)
        for number in range(rounds):
            with served(path, 2) as service, client(service) as http:
                lost += recover(http, acknowledged, unanswered)
                names = [f"{number}-{writer}" for writer in range(WRITERS)]
                writers = [pool.submit(write_until_killed, service, name) for name in names]
                time.sleep(chance.uniform(0.5, 6))
                state = http.get("/model").json()
            results = [writer.result() for writer in writers]
            acknowledged, unanswered = ([u for r in results for u in r[side]] for side in (0, 1))
            everyone.update(acknowledged, unanswered)
            in_refit += state["refitting"]
            print(
                f"Round {number + 1}: {BATCH * len(acknowledged):,} events acknowledged, "
                f"killed while serving model {state['generation']}"
            )

        with served(path, 1) as service, client(service) as http:
            lost += recover(http, acknowledged, unanswered)
            http.post("/refit")
            deadline = time.monotonic() + 300
            while http.get("/model").json()["refitting"] and time.monotonic() < deadline:
                time.sleep(0.1)
        stored = Counter(qw.load(path).events["user"])

    lost += sum(max(BATCH - stored[user], 0) for user in everyone)
    doubled = sum(max(stored[user] - BATCH, 0) for user in everyone)
    print(
        f"{rounds} kills, {in_refit} with a refit under way; {BATCH * len(everyone):,} events: "
        f"{lost} lost, {doubled} doubled"
    )
    sys.exit(bool(lost or doubled or not everyone))


if __name__ == "__main__":
    main()
