"""Replacing a file in one step, so that a failure leaves the old one as it was."""

import glob
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from quadwalk.errors import QuadwalkError


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield an empty file near `path`, which takes its place if the block ends well."""
    try:
        target = Path(os.path.realpath(Path(path).expanduser()))  # a link keeps pointing at it
        if target.exists() and not target.is_file():
            kind = "a folder" if target.is_dir() else "not an ordinary file"
            raise QuadwalkError(f"cannot write {path}: it is {kind}")
        if not target.parent.is_dir():
            raise QuadwalkError(f"cannot write {path}: there is no folder {Path(path).parent}")
        with _scratch_folder(target) as folder:
            draft = folder / "draft.tmp"
            draft.touch()
            mode = (target if target.exists() else draft).stat().st_mode & 0o777
            yield draft
            sync(draft)
            draft.chmod(mode)  # some writers put a private file of their own in the draft's place
            draft.replace(target)
        if os.name == "posix":  # elsewhere a folder cannot be opened
            sync(target.parent)
    except OSError as error:
        raise QuadwalkError(f"cannot write {path}: {error.strerror or error}") from error


@contextmanager
def _scratch_folder(target: Path) -> Iterator[Path]:
    """A private folder beside `target`, once those of writers that were killed are removed.

    A writer locks its folder before making it, and the lock ends with its process.
    """
    from filelock import FileLock, Timeout

    stem = f".{target.name[:40]}."
    for stale in target.parent.glob(f"{glob.escape(stem)}{'[0-9a-f]' * 8}.tmp"):
        with suppress(Timeout, OSError), FileLock(f"{stale}.lock", blocking=False):
            _remove(stale)
    folder = target.with_name(f"{stem}{secrets.token_hex(4)}.tmp")
    with FileLock(f"{folder}.lock"):
        try:
            folder.mkdir(0o700)
            yield folder
        finally:
            _remove(folder)


def _remove(scratch: Path) -> None:
    shutil.rmtree(scratch, ignore_errors=True)
    for path in (scratch, Path(f"{scratch}.lock")):
        with suppress(OSError):
            path.unlink()


def sync(path: Path) -> None:
    """Wait until a file's bytes, or a folder's names, are on disk."""
    descriptor = os.open(path, os.O_RDONLY if path.is_dir() else os.O_RDWR)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
