"""What the service stores: the event log, the served models' versions, and live results.

The same tables and queries (`reader`, `writer`, `results`) run on either `Database`. Workers always
read a local SQLite file. With PostgreSQL, writes go there, and the file is its replica.
"""

from quadwalk.service.store.database import CHALLENGER, CHAMPION, StoreError
from quadwalk.service.store.store import Store, prepare_store

__all__ = ["CHALLENGER", "CHAMPION", "Store", "StoreError", "prepare_store"]
