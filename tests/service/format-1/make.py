"""Write this folder's model and event log from generated data. Run with quadwalk 0.1.0.

The log has entries that a refit included, pending ones, a hidden item, and two forgotten users:
one before the refit and one after it.
"""

import shutil
import tempfile
from pathlib import Path

from quadwalk.service.eventlog import EventLog

import quadwalk as qw
from quadwalk.generated import generate
from quadwalk.service import folding
from quadwalk.service.folder import Folder

HERE, TIME = Path(__file__).parent, 1_750_000_000

with tempfile.TemporaryDirectory() as scratch:
    folder = Folder(Path(scratch) / "shop.qw")
    folder.copy(0).parent.mkdir(parents=True)
    qw.fit(qw.read(*generate(users=30, items=40, events=300))).save(folder.model)
    shutil.copy(folder.model, HERE / "before-refit.qw")
    log = EventLog(folder.log)
    folding.adopt(folder, warm=False)

    log.add_items([{"item": "41", "title": "The Paper Kite", "categories": ["Animation"]}])
    log.add_events(
        [
            {"id": "e1", "user": "early", "item": "2", "rating": 4, "time": TIME},
            {"user": "early", "item": "41", "quantity": 2, "time": TIME + 1},
            {"id": "e2", "user": "2", "item": "3", "time": TIME + 2},
        ]
    )
    log.forget("2")
    folding.refit(folder)

    log.add_events(
        [
            {"id": "e3", "user": "late", "item": "7", "type": "cart", "time": TIME + 3},
            {"user": "early", "item": "41", "quantity": -2, "time": TIME + 4},
        ]
    )
    log.add_items([{"item": "42", "title": "The Tin Whistle"}])
    log.change_stock(hide=["5"], show=[])
    log.forget("3")
    log.close()
    shutil.copy(folder.model, HERE)
    shutil.copy(folder.log, HERE)
