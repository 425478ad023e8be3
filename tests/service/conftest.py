import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

import httpx
import polars as pl
import psutil
import pytest

import quadwalk as qw
from quadwalk.generated import generate

MARKUP = '<img src=x onerror="window.broken=1"> & <b>Sons</b>'
ODD_IDS = ["a/b", "/x/profile", "用户 七", "50% off?#&", "007", "two\nlines", "x'; --"]


def until(condition, what, seconds=180):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, f"timed out waiting for {what}"
        time.sleep(0.05)
    return found


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class Server:
    """`quadwalk serve` on a free loopback port."""

    def __init__(self, model, *options, key=None):
        self.model, self.log = model, model.with_name("server.txt")
        self.folder = model.with_name(f"{model.name}.live")
        command = [sys.executable, "-m", "quadwalk", "serve", model, "--port", "0", *options]
        with self.log.open("w") as log:
            environment = os.environ | {"QUADWALK_API_KEY": key or ""}
            self.process = subprocess.Popen(
                command, stdout=log, stderr=log, env=environment, start_new_session=True
            )
        self.headers = {"Authorization": f"Bearer {key}"} if key else {}

    def connect(self):
        def address():
            assert self.process.poll() is None, self.log.read_text()
            return re.search(r"http://\S+:\d+", self.log.read_text())

        self.url = until(address, "the server's address")[0]
        self.port = int(self.url.rpartition(":")[2])
        # A new connection for each request, so that every worker is asked.
        limits = httpx.Limits(max_keepalive_connections=0)
        self.http = httpx.Client(
            base_url=self.url, headers=self.headers, limits=limits, timeout=120, trust_env=False
        )
        return self

    def ready(self):
        self.connect()
        until(lambda: self.http.get("/readyz").status_code == 200, "readiness")
        return self

    def stop(self):
        self.process.terminate()
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(30)
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)

    @property
    def children(self):
        return psutil.Process(self.process.pid).children()

    def get(self, path, **query):
        return self.http.get(f"/v1/{path}", params=query).raise_for_status().json()

    def post(self, path, **body):
        return self.http.post(f"/v1/{path}", json=body).raise_for_status().json()

    def about(self, user, what, **query):
        return self.get(f"users/{quote(user, safe='')}/{what}", **query)

    def listed(self, user, **rules):
        return [entry["item"] for entry in self.about(user, "recommendations", **rules)["items"]]

    def history(self, user):
        response = self.http.get(f"/v1/users/{quote(user, safe='')}/history")
        return (
            None if response.status_code == 404 else [e["item"] for e in response.json()["items"]]
        )

    def forget(self, user):
        self.http.delete(f"/v1/users/{quote(user, safe='')}").raise_for_status()

    def metric(self, series):
        return float(
            re.search(rf"^{re.escape(series)} (\S+)", self.http.get("/metrics").text, re.M)[1]
        )

    def wait_for(self, condition):
        """Until /v1/model satisfies `condition` many times running, and so on every worker."""
        until(lambda: all(condition(self.get("model")) for _ in range(12)), "the model to change")

    def refit(self):
        self.post("refit")
        self.wait_for(lambda info: not info["refitting"])
        assert self.get("model")["error"] is None


@pytest.fixture(scope="session")
def tables():
    """Generated events and items, with some awkward ids and a title that holds markup."""
    events, items = generate(users=200, items=150, events=4000)
    odd = {str(100 + place): name for place, name in enumerate(ODD_IDS)}
    events = events.with_columns(pl.col("user", "item").replace(odd))
    title = pl.when(pl.col("item") == "1").then(pl.lit(MARKUP)).otherwise("title")
    return events, items.with_columns(pl.col("item").replace(odd), title=title)


@pytest.fixture(scope="session")
def model(tables):
    return qw.fit(qw.read(*tables))


@pytest.fixture(scope="session")
def odd_ids():
    return ODD_IDS


@pytest.fixture(scope="session")
def markup():
    return MARKUP


@pytest.fixture(scope="session")
def wait():
    return until


@pytest.fixture(scope="session")
def launch(tmp_path_factory):
    """Start a server for a model or a model's file. Any still running stop with the session."""
    servers = []

    def launch(model, *options, key=None):
        if isinstance(model, qw.Model):
            model.save(path := tmp_path_factory.mktemp("served") / "shop.qw")
            model = path
        servers.append(Server(model, *options, key=key))
        return servers[-1]

    yield launch
    for server in servers:
        if server.process.poll() is None:
            server.stop()


@pytest.fixture(scope="session")
def server(launch, model):
    """Shared, so tests leave its model and its stored users as they are."""
    return launch(model, "--workers", "2", "--refit-every", "0").ready()


@pytest.fixture(scope="session")
def locked(launch, model):
    return launch(model, "--workers", "1", key="correct-horse-battery").ready()


@pytest.fixture
def nginx(tmp_path):
    """Start nginx with the settings in docs/deploying.md before these ports. Returns its URL."""
    program = shutil.which("nginx") or pytest.skip("nginx is not installed")
    manual = (Path(__file__).parents[2] / "docs" / "deploying.md").read_text()
    processes = []

    def start(ports):
        port, certify = free_port(), "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost"
        files = ["-keyout", "key.pem", "-out", "certificate.pem"]
        subprocess.run([*certify.split(), *files], cwd=tmp_path, check=True, capture_output=True)
        site = re.search(r"```nginx\n(.*?)```", manual, re.S)[1]
        site = re.sub(
            r" *server (127.0.0.1):8000(.*\n)", "".join(rf"server \1:{p}\2" for p in ports), site
        )
        site = site.replace("443", f"127.0.0.1:{port}").replace("/etc/ssl/shop", str(tmp_path))
        kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        scratch = "".join(f"{kind}_temp_path {kind};" for kind in kinds)
        main = "daemon off; master_process off; pid nginx.pid; events {}"
        (tmp_path / "nginx.conf").write_text(f"{main} http {{ access_log off; {scratch} {site} }}")
        command = [program, "-p", tmp_path, "-c", "nginx.conf", "-e", "errors.txt"]
        processes.append(subprocess.Popen(command))
        until((tmp_path / "nginx.pid").exists, "nginx", 30)
        return f"https://127.0.0.1:{port}/recommender"

    yield start
    for process in processes:
        process.terminate()
        process.wait()
