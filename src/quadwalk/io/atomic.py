"""Replacing a file in one step, so that a failure leaves the old one as it was."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from quadwalk.errors import QuadwalkError


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield an empty file beside `path`, which takes its place if the block ends well."""
    try:
        target = Path(os.path.realpath(Path(path).expanduser()))  # a link keeps pointing at it
        if target.exists() and not target.is_file():
            kind = "a folder" if target.is_dir() else "not an ordinary file"
            raise QuadwalkError(f"cannot write {path}: it is {kind}")
        if not target.parent.is_dir():
            raise QuadwalkError(f"cannot write {path}: there is no folder {Path(path).parent}")
        draft = target.with_name(f".{target.name[:40]}.{secrets.token_hex(4)}.tmp")
        try:
            draft.touch(exist_ok=False)
            mode = (target if target.exists() else draft).stat().st_mode & 0o777
            draft.chmod(mode | 0o600)  # no more readable than the file it replaces
            yield draft
            sync(draft)
            draft.chmod(mode)  # some writers put a private file of their own in the draft's place
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
        if os.name == "posix":  # elsewhere a folder cannot be opened
            sync(target.parent)
    except OSError as error:
        raise QuadwalkError(f"cannot write {path}: {error.strerror or error}") from error


def sync(path: Path) -> None:
    """Wait until a file's bytes, or a folder's names, are on disk."""
    descriptor = os.open(path, os.O_RDONLY if path.is_dir() else os.O_RDWR)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
