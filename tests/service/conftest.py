import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, closing, suppress
from itertools import count
from pathlib import Path
from urllib.parse import quote

import httpx
import polars as pl
import psutil
import pytest
from playwright.sync_api import expect, sync_playwright
from starlette.testclient import TestClient

import quadwalk as qw
from quadwalk.generated import generate
from quadwalk.service import jobs, registry, scheduler
from quadwalk.service.app import create_app
from quadwalk.service.auth import ApiKeys
from quadwalk.service.config import ServiceConfig
from quadwalk.service.folder import Folder
from quadwalk.service.metrics import RefitMetrics
from quadwalk.service.store import CHAMPION, Store, prepare_store

MARKUP = '<img src=x onerror="window.broken=1"> & <b>Sons</b>'
PASSWORD, LIMITED_KEY = "s3cret-word", "limited-staple"
ODD_IDS = ["a/b", "/x/profile", "用户 七", "50% off?#&", "007", "two\nlines", "x'; --"]


def until(condition, what, seconds=180, pause=0.05):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, f"timed out waiting for {what}"
        time.sleep(pause)
    return found


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class Client:
    """Calls to a service through `self.http`."""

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


class Server(Client):
    """`quadwalk serve` on a free loopback port."""

    def __init__(self, model, *options, key=None):
        """`model` is a file, or a folder for the log of a host that is given none."""
        self.model, files = model, [] if model.is_dir() else [model]
        self.log = (model.parent if files else model) / "server.txt"
        self.folder = model.with_name(f"{model.name}.live")
        command = [sys.executable, "-m", "quadwalk", "serve", *files, "--port", "0", *options]
        keys = {"QUADWALK_API_KEY": key or "", "QUADWALK_LIMITED_KEY": LIMITED_KEY if key else ""}
        with self.log.open("w") as log:
            environment = os.environ | keys | {"TMPDIR": str(self.log.parent)}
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
        self.kill()

    def kill(self):
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    @property
    def children(self):
        return psutil.Process(self.process.pid).children()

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


class Site(Client):
    """A host within this process, whose scheduler acts only when `settle` is called."""

    def __init__(self, path, url, **settings):
        self.path, self.folder = path, Folder.beside(path)
        self.config = ServiceConfig(self.folder, path, store=url, **settings)
        self._running = ExitStack()

    def start(self):
        for folder in (self.folder.models, self.folder.run):
            folder.mkdir(parents=True, exist_ok=True)
        prepare_store(self.folder, self.config.store)
        self.store = self._running.enter_context(closing(Store(self.folder, self.config.store)))
        if self.config.challenger:
            self.store.set_trial(self.config.challenger.name, self.config.share)
        self.scheduler = scheduler.RefitScheduler(self.config, RefitMetrics())
        self._running.callback(self.scheduler._store.close)
        assert self.scheduler._start()
        app = create_app(self.config, ApiKeys("", ""), 0)
        self.http = self._running.enter_context(TestClient(app, "http://localhost"))
        self.get("model")  # which waits for the worker
        return self

    def stop(self):
        self._running.close()

    def settle(self):
        self.store.pull()
        for _ in range(2):  # a replaced file must be seen unchanged twice
            self.scheduler._step()
        self.store.local.checkpoint()
        until(lambda: not self.get("model")["refitting"], "the worker", 60, pause=0.005)
        return self

    def refit(self):
        self.post("refit")
        assert self.settle().get("model")["error"] is None

    def replace_file(self, model):
        model.save(self.path)
        assert self.settle().get("model")["error"] is None

    def served(self, role=CHAMPION):
        return qw.load(self.folder.copy(self.store.local.state().models[role].digest))

    def files_with(self, text):
        files = (path for path in self.path.parent.rglob("*") if path.is_file())
        # In another process: closing the log here would drop this one's SQLite locks.
        found = subprocess.run(["grep", "-lF", text, *files], capture_output=True, text=True)
        assert found.returncode < 2, found.stderr
        return found.stdout.splitlines()


class Postgres:
    """A throwaway server on loopback."""

    def __init__(self, folder, initdb):
        self._folder, self._programs = folder, Path(initdb).resolve().parent
        self._owner = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root
        self._port, self._numbers = free_port(), count()
        if self._owner:
            shutil.chown(folder, self._owner)
        Path(folder, "password").write_text(PASSWORD)
        self._run("initdb", "-N", "-Ushop", "--pwfile=password", "-Ascram-sha-256", "-EUTF8")

    def _run(self, program, *arguments):
        command = [self._programs / program, "-D", "data", *arguments]
        quiet = {"stdout": subprocess.DEVNULL, "check": True}
        subprocess.run(command, cwd=self._folder, user=self._owner, **quiet)

    def start(self):
        self._run("pg_ctl", "-l", "log", "-o", f"-h 127.0.0.1 -p {self._port} -k ''", "start")

    def crash(self):
        self._run("pg_ctl", "-m", "immediate", "stop")

    def new_database(self):
        import psycopg

        url, name = (
            f"postgresql://shop:{PASSWORD}@127.0.0.1:{self._port}",
            f"s{next(self._numbers)}",
        )
        with psycopg.connect(f"{url}/postgres", autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return f"{url}/{name}"


@pytest.fixture(scope="session")
def postgres():
    pytest.importorskip("psycopg", reason="the postgres extra is not installed")
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    if not (initdb := debian[-1] if debian else shutil.which("initdb")):
        pytest.skip("PostgreSQL's server is not installed")
    with tempfile.TemporaryDirectory() as folder:
        server = Postgres(folder, initdb)
        server.start()
        yield server
        server.crash()


@pytest.fixture(params=["sqlite", "postgresql"])
def store_url(request):
    """A test that uses this runs on both stores."""
    return request.getfixturevalue("postgres").new_database() if request.param != "sqlite" else None


@pytest.fixture
def open_site(tmp_path, monkeypatch):
    """Start a `Site` for a model, or for a path."""

    def run_here(job, config, role, _):
        with closing(Store(config.folder, config.store)) as store:
            try:
                return jobs.JobOutcome(jobs.perform(job, config, role, store))
            except qw.QuadwalkError as error:
                return jobs.JobOutcome(error=str(error))

    monkeypatch.setattr(scheduler, "run_job", run_here)
    monkeypatch.setattr(registry, "_POLL", 0.01)
    (metrics := tmp_path / "metrics").mkdir()
    monkeypatch.setenv("PROMETHEUS_MULTIPROC_DIR", str(metrics))
    sites = []

    def open_site(model, url=None, **settings):
        if isinstance(model, qw.Model):
            (folder := tmp_path / f"host-{len(sites)}").mkdir()
            model.save(folder / "shop.qw")
            model = folder / "shop.qw"
        sites.append(Site(model, url, **settings))
        return sites[-1].start()

    yield open_site
    for site in sites:
        site.stop()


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


@pytest.fixture(scope="module")
def browser():
    path = next(
        filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None
    )
    if not path:
        pytest.skip("Chromium is not on the PATH; install it to test the pages")
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def page(browser):
    """A page that must raise no error and fetch nothing from elsewhere."""
    page, faults = browser.new_page(viewport={"width": 1440, "height": 900}), []

    def refuse(route):
        faults.append(route.request.url)
        route.abort()

    page.route(lambda url: not url.startswith(("http://127.0.0.1:", "http://localhost:")), refuse)
    page.on("pageerror", faults.append)
    page.on("console", lambda line: "Content Security" in line.text and faults.append(line.text))
    yield page
    page.close()
    assert not faults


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
