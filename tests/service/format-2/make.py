"""Write this folder's model and event log from generated data. Run with quadwalk 0.2.0.

The log has every kind of row, both from before a refit and pending.
"""

import shutil
import sqlite3
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import quadwalk as qw
from quadwalk.generated import generate

HERE, TIME = Path(__file__).parent, 1_750_000_000
sys.path.insert(0, str(HERE.parent))
from conftest import Server  # noqa: E402

with tempfile.TemporaryDirectory() as scratch:
    path = Path(scratch) / "shop.qw"
    qw.fit(qw.read(*generate(users=400, items=40, events=4000))).save(path)
    server = Server(path, "--workers", "1", "--refit-every", "0").ready()
    try:
        for stage, forgotten, hidden, deleted in (
            ("early", "2", "5", "39"),
            ("late", "3", "6", "40"),
        ):
            server.post("items", items=[{"item": stage, "title": "The Paper Kite", "price": 2.5}])
            server.post("users", users=[{"user": stage, "country": "FR"}])
            shown = server.about(stage, "recommendations", only=["2"])
            events = [
                {"user": stage, "item": "2", "rating": 4, "recommendation": shown["id"]},
                {"user": stage, "item": "7", "quantity": 2, "basket": f"{stage} order"},
                {"user": f"{stage} visitor", "item": "8", "type": "cart"},
                {"user": stage, "item": "9"},
            ]
            numbered = [{"id": f"{stage} {n}", "time": TIME + n} | e for n, e in enumerate(events)]
            server.post("events", events=numbered)
            server.post("retractions", ids=[f"{stage} 3"])
            server.post("merges", user=f"{stage} visitor", into=stage)
            server.post("hidden", hide=[hidden])
            server.http.delete(f"/v1/items/{deleted}").raise_for_status()
            server.forget(forgotten)
            if stage == "early":
                server.refit()
    finally:
        server.stop()
    shutil.copy(path, HERE)
    (HERE / "log.sqlite").unlink(missing_ok=True)
    with closing(sqlite3.connect(server.folder / "log.sqlite")) as log:
        log.execute("VACUUM INTO ?", [str(HERE / "log.sqlite")])
