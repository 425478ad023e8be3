"""Keeping a user's model file and the served model in step, whichever of them changes."""

import shutil
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from quadwalk.io.atomic import replacing, sync
from quadwalk.io.modelfile import locked
from quadwalk.service.folder import signature
from quadwalk.service.store import Store


class Source(NamedTuple):
    """A user's file as this host last read or wrote it."""

    signature: str
    digest: str  # of the served model that has the same content


class _Replaced(Exception):
    """Someone else has written the user's file meanwhile."""


def source_of(store: Store, role: str) -> Source | None:
    recorded = store.local.host_value(role)
    return recorded and Source(*recorded)


def can_serve(store: Store, role: str) -> bool:
    """Whether the store has a model in this role, here or in PostgreSQL."""
    version = store.local.state().models.get(role)
    digest = version.digest if version else ""
    return bool(digest and (store.folder.copy(digest).exists() or store.is_shared(digest)))


def needs_reload(store: Store, role: str, path: Path) -> bool:
    if not can_serve(store, role):
        return True
    source = source_of(store, role)
    return signature(path) != (source.signature if source else "missing")


def needs_write_back(store: Store, role: str, path: Path) -> bool:
    source, version = source_of(store, role), store.local.state().models.get(role)
    if not (source and version and path.is_file() and store.folder.copy(version.digest).exists()):
        return False
    return source.signature == signature(path) and source.digest != version.digest


def write_back(store: Store, role: str, path: Path) -> None:
    """Put the served model in the user's file, unless that has been replaced or moved away."""
    source = source_of(store, role)
    if not source or not needs_write_back(store, role, path):
        return
    digest = store.local.state().models[role].digest
    with suppress(_Replaced), locked(path):  # a replaced file is reloaded next
        with replacing(path) as draft:
            shutil.copyfile(store.folder.copy(digest), draft)
            sync(draft)  # now, so that the check comes right before the rename: `mv` takes no lock
            written = signature(draft)
            if signature(path) != source.signature:
                raise _Replaced
        store.local.set_host_value(role, Source(written, digest))
