"""Where the service keeps its files: in one private folder beside the model."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Folder:
    model: Path  # the user's file, which anyone may replace at any time

    @property
    def path(self) -> Path:
        return self.model.with_name(f"{self.model.name}.live")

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

    def copy(self, generation: int) -> Path:
        """What workers map. Mapping the user's file would crash them when it is overwritten."""
        return self.path / "models" / f"{generation}.qw"

    @property
    def incoming(self) -> Path:
        """A copy of the user's file, mapped while the next model is made from it."""
        return self.path / "models" / "incoming.qw"

    def drop_copies_except(self, generation: int) -> None:
        kept = self.copy(generation)
        for path in kept.parent.iterdir():
            if path != kept:
                with suppress(PermissionError):  # Windows keeps a file while it is mapped
                    path.unlink()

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
