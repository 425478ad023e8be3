"""How fast a model serves, and in how much memory: python benchmarks/serving.py MODEL

A copy of the model is served on loopback. Each measurement ends at its count or its time limit.
"""

import argparse
import asyncio
import json
import os
import random
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import cycle
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

import httptools
import httpx
import numpy as np
import psutil
import uvloop
from harness import MEGABYTE, QUADWALK

import quadwalk as qw
from quadwalk.service.attribution import ListRecorder
from quadwalk.service.store.results import Impression

HOST = "127.0.0.1"


class Service(NamedTuple):
    process: psutil.Popen
    port: int


@contextmanager
def served(model: Path, workers: int, *options: str) -> Iterator[Service]:
    """A service that is ready. On leaving, all its processes get `kill -9`."""
    notes = model.with_name("notes.txt")
    command = [*QUADWALK, "serve", str(model), "--host", HOST, "--port", "0"]
    with notes.open("w") as file:
        process = psutil.Popen(
            [*command, "--workers", str(workers), *options],
            stderr=file,
            stdin=subprocess.DEVNULL,
            env=os.environ | {"QUADWALK_API_KEY": ""},
            start_new_session=True,
        )
    try:
        deadline = time.monotonic() + 300
        while not (ready := re.search(r"Ready.*:(\d+)/", notes.read_text())):
            if process.poll() is not None or time.monotonic() > deadline:
                sys.exit(f"The service did not start:\n{notes.read_text()}")
            time.sleep(0.05)
        yield Service(process, int(ready[1]))
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def client(service: Service) -> httpx.Client:
    return httpx.Client(base_url=f"http://{HOST}:{service.port}/v1", timeout=60, trust_env=False)


class Load:
    """Requests shared among connections, each sending its next when its last is answered."""

    def __init__(self, requests: list[bytes], count: int, seconds: float) -> None:
        self.requests, self.left, self.deadline = cycle(requests), count, time.monotonic() + seconds
        self.latencies: list[float] = []
        self.failures = 0

    async def run(self, port: int, connections: int) -> None:
        async with asyncio.timeout(self.deadline - time.monotonic() + 30):
            await asyncio.gather(*(self.call(port) for _ in range(connections)))

    async def call(self, port: int) -> None:
        """Keep one connection busy, opening another whenever the service retires it."""
        loop = asyncio.get_running_loop()
        while self.left > 0 and time.monotonic() < self.deadline:
            _, caller = await loop.create_connection(lambda: Caller(self), HOST, port)
            await caller.closed


class Caller(asyncio.Protocol):
    """As little work as a client can do, since it shares the cores with the service."""

    def __init__(self, load: Load) -> None:
        self.load, self.parser = load, httptools.HttpResponseParser(self)
        self.closed = asyncio.get_running_loop().create_future()
        self.sent: float | None = None

    def connection_made(self, transport) -> None:
        self.transport = transport
        self.ask()

    def ask(self) -> None:
        self.load.left -= 1
        if self.load.left < 0 or time.monotonic() > self.load.deadline:
            self.sent = None
            self.transport.close()
        else:
            self.sent = time.perf_counter()
            self.transport.write(next(self.load.requests))

    def data_received(self, data: bytes) -> None:
        self.parser.feed_data(data)

    def on_headers_complete(self) -> None:
        self.keep_alive = self.parser.should_keep_alive()

    def on_message_complete(self) -> None:
        self.load.latencies.append(time.perf_counter() - self.sent)
        self.load.failures += self.parser.get_status_code() != 200
        self.sent = None
        if self.keep_alive:
            self.ask()

    def connection_lost(self, error: Exception | None) -> None:
        self.load.failures += self.sent is not None
        self.closed.set_result(None)


def request(path: str, body: object = None) -> bytes:
    if body is None:
        return f"GET {path} HTTP/1.1\r\nHost: {HOST}\r\n\r\n".encode()
    text = json.dumps(body)
    headers = f"Host: {HOST}\r\nContent-Type: application/json\r\nContent-Length: {len(text)}"
    return f"POST {path} HTTP/1.1\r\n{headers}\r\n\r\n{text}".encode()


def time_library(model: qw.Model, users: list[str]) -> None:
    model.recommend(users[:1])
    spans, cpu = [], time.process_time()
    for user in users:
        started = time.perf_counter()
        model.recommend([user])
        spans.append(time.perf_counter() - started)
    cpu = (time.process_time() - cpu) / len(users)
    median, p99 = 1000 * np.percentile(spans, [50, 99])
    print(f"In the library: median {median:.3f} ms, p99 {p99:.3f} ms, CPU {1000 * cpu:.3f} ms")


def time_recording(model: qw.Model, count: int = 20_000) -> None:
    """What a list's id and counts add to the CPU time of the routes below."""
    recorder, table, started = ListRecorder("key"), model.recommend_for([]), time.process_time()
    for _ in range(count):
        shown = Impression(time.time(), "champion", "recommendations", None)
        recorder.record(shown, table.get_column("item").to_list())
    print(f"Recording a list: CPU {1000 * (time.process_time() - started) / count:.3f} ms")


def time_route(
    service: Service, label: str, requests: list[bytes], count: int, options: argparse.Namespace
) -> None:
    def cpu() -> float:
        return sum(sum(child.cpu_times()[:2]) for child in service.process.children())

    load, started, used = Load(requests, count, options.seconds), time.perf_counter(), cpu()
    uvloop.run(load.run(service.port, options.connections))
    done, seconds = len(load.latencies), time.perf_counter() - started
    median, p99 = 1000 * np.percentile(load.latencies, [50, 99])
    print(
        f"{label:<18}{done:>9,}{done / seconds:>10,.0f}{median:>11.2f}{p99:>8.2f}"
        f"{1000 * (cpu() - used) / done:>8.3f}{load.failures:>8}{private_memory(service):>12.1f}"
    )


def time_replication(first: Service, second: Service, item: str, count: int = 50) -> None:
    """From one host's reply to a write until another host's answers show it."""
    delays = []
    with client(first) as one, client(second) as other:
        for user in (f"replicated-{number}" for number in range(count)):
            time.sleep(random.random() / 5)  # so as to meet every phase of the poll
            one.post("/events", json={"events": [{"user": user, "item": item}]}).raise_for_status()
            posted = time.perf_counter()
            while other.get(f"/users/{user}/history").status_code == 404:
                time.sleep(0.002)
            delays.append(1000 * (time.perf_counter() - posted))
    print(f"On another host after: median {np.median(delays):.0f} ms, at most {max(delays):.0f} ms")


def private_memory(service: Service) -> float:
    return sum(child.memory_full_info().uss for child in service.process.children()) / MEGABYTE


def show_sharing(service: Service) -> None:
    if sys.platform != "linux":
        return
    for child in service.process.children():
        for pages in (area for area in child.memory_maps() if area.path.endswith(".qw")):
            own = (pages.private_clean + pages.private_dirty) / MEGABYTE
            print(
                f"A worker maps {pages.rss / MEGABYTE:.1f} MB of the model, {own:.1f} MB unshared"
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--connections", type=int, default=8)
    parser.add_argument("--requests", type=int, default=200_000, help="lists, in four rounds")
    parser.add_argument("--seconds", type=float, default=60, help="the limit of each round")
    parser.add_argument("--store", help="the URL of a PostgreSQL database with no log, on loopback")
    parser.add_argument("--trial", action="store_true", help="try the model against itself")
    options = parser.parse_args()

    model = qw.load(options.model)
    print(model)
    users = random.Random(0).choices(model.users.to_list(), k=5000)
    time_library(model, users)
    time_recording(model)
    lists = [request(f"/v1/users/{quote(user, safe='')}/recommendations?k=10") for user in users]
    baskets = [model.history(user)["item"][:10].to_list() for user in users[:500]]
    posts = [request("/v1/recommendations", {"history": basket}) for basket in baskets]
    del model

    with tempfile.TemporaryDirectory() as folder:
        copy = Path(shutil.copy(options.model, folder))
        extra = ["--store", options.store] if options.store else []
        if options.trial:
            extra += ["--challenger", str(shutil.copy(copy, Path(folder, "challenger.qw")))]
        with served(copy, options.workers, "--refit-every", "0", *extra) as service:
            print(f"{options.workers} workers, {options.connections} connections; times in ms")
            print(f"{'':<18} requests  a second     median     p99     CPU  failed  private MB")
            tenth = options.requests // 10
            time_route(service, "warming up", lists, tenth, options)
            time_route(service, "empty route", [request("/healthz")], tenth, options)
            for number in range(1, 5):
                time_route(service, f"lists, round {number}", lists, options.requests // 4, options)
            time_route(service, "posted baskets", posts, tenth, options)
            show_sharing(service)
            if options.store:
                (elsewhere := Path(folder, "second host")).mkdir()
                with served(elsewhere / copy.name, 1, "--store", options.store) as second:
                    time_replication(service, second, baskets[0][0])


if __name__ == "__main__":
    main()
