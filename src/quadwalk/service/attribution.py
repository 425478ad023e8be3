"""The ids of served lists, and the counts that tell how those lists do.

An id is a signed record of its list: when, where and by which model it was served, and a hash of
each item. So serving a list writes no row, and any host can check an event that cites it.
"""

import hashlib
import hmac
import random
import struct
import time
from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, Literal, get_args

from xxhash import xxh32_digest

from quadwalk.data.schema import EVENT_DEFAULTS
from quadwalk.service import limits
from quadwalk.service.store import CHALLENGER, CHAMPION
from quadwalk.service.store.results import DAY, Credit, Impression

Place = Literal["recommendations", "similar", "together", "trending"]

# An id holds a role and a place by its index here, so add new ones at the end.
_ROLES, _PLACES = (CHAMPION, CHALLENGER), get_args(Place)
_HEADER = struct.Struct(">dIBBB")  # time, nonce, role, place, length of the user's digest
_SIGNATURE, _ITEM_HASH = 8, 4  # bytes
_MEASURES = {"view": "clicks", "purchase": "purchases"}  # by the event's type
_MOST_UNSAVED_USERS = 100_000  # bounds a worker's memory while the store is down


class ListRecorder:
    """One worker's lists since it last saved their counts."""

    def __init__(self, key: str) -> None:
        self._key = key.encode()
        self._counts: Counter[tuple[int, str, str]] = Counter()
        self._users: dict[bytes, Impression] = {}

    def record(self, shown: Impression, items: Sequence[str]) -> str:
        """Count a list, and return its id."""
        self._counts[shown.group] += 1
        owner = shown.owner or b""
        if owner and len(self._users) < _MOST_UNSAVED_USERS:
            self._users[owner] = shown
        role, place = _ROLES.index(shown.model), _PLACES.index(shown.place)
        header = _HEADER.pack(shown.time, random.getrandbits(32), role, place, len(owner))
        payload = b"".join([header, owner, *map(_item_hash, items[: limits.K])])
        return urlsafe_b64encode(self._sign(payload) + payload).rstrip(b"=").decode()

    def take(self) -> tuple[Counter[tuple[int, str, str]], dict[bytes, Impression]]:
        taken, self._counts, self._users = (self._counts, self._users), Counter(), {}
        return taken

    def put_back(
        self, counts: Counter[tuple[int, str, str]], users: dict[bytes, Impression]
    ) -> None:
        self._counts += counts
        self._users = users | self._users

    def credit(self, list_id: str, event: Mapping[str, Any]) -> Credit | None:
        """What an event earns for the list that it cites, if that is ours and held its item."""
        try:
            signed = urlsafe_b64decode(f"{list_id}==")
        except ValueError:
            return None
        signature, payload = signed[:_SIGNATURE], signed[_SIGNATURE:]
        if not hmac.compare_digest(signature, self._sign(payload)):
            return None
        served, _, role, place, length = _HEADER.unpack_from(payload)
        start = _HEADER.size + length
        shown = Impression(served, _ROLES[role], _PLACES[place], payload[_HEADER.size : start])
        listed = (payload[at : at + _ITEM_HASH] for at in range(start, len(payload), _ITEM_HASH))
        item, quantity = _item_hash(event["item"]), event.get("quantity")
        measure = _MEASURES.get(event.get("type") or EVENT_DEFAULTS["type"])
        is_recent = time.time() - served < limits.CREDIT_DAYS * DAY
        if measure and is_recent and (quantity is None or quantity > 0) and item in listed:
            return Credit(shown, signature, item, measure)
        return None

    def _sign(self, payload: bytes) -> bytes:
        return hashlib.blake2b(payload, digest_size=_SIGNATURE, key=self._key).digest()


def _item_hash(item: str) -> bytes:
    return xxh32_digest(item.encode())
