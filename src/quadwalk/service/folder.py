"""Where the service keeps its files: in one private folder, normally beside the model."""

import hashlib
import shutil
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import xxhash


@dataclass(frozen=True)
class Folder:
    path: Path

    @staticmethod
    def beside(model: Path) -> "Folder":
        """A symbolic link is not followed, so the log stays put when the link is repointed."""
        return Folder(model.absolute().with_name(f"{model.name}.live"))

    @property
    def log(self) -> Path:
        return self.path / "log.sqlite"

    @property
    def lock(self) -> Path:
        return self.path / "lock"

    @property
    def run(self) -> Path:
        """What the processes of one run share: metrics, and marks of readiness."""
        return self.path / "run"

    @property
    def models(self) -> Path:
        return self.path / "models"

    def copy(self, digest: str) -> Path:
        """What workers map. Mapping the user's file would crash them when it is overwritten."""
        return self.models / f"{digest}.qw"

    def drop_copies_except(self, digests: Iterable[str]) -> None:
        for path in set(self.models.iterdir()) - set(map(self.copy, digests)):
            with suppress(PermissionError):  # Windows keeps a file while it is mapped
                shutil.rmtree(path) if path.is_dir() else path.unlink()  # a draft is a folder

    def mark_warm(self, worker: int) -> None:
        (self.run / f"warm-{worker}").touch()

    def warm_workers(self) -> int:
        return len(list(self.run.glob("warm-*")))


def signature(path: Path) -> str:
    """Text that changes when the file is written or replaced, but not when it is renamed."""
    try:
        status = path.stat()
    except OSError:
        return "missing"
    return f"{status.st_ino}:{status.st_size}:{status.st_mtime_ns}"


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, xxhash.xxh3_128).hexdigest()
