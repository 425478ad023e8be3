"""The settings of one run of the service, which all its processes share."""

from dataclasses import dataclass, field
from pathlib import Path

from quadwalk.service.folder import Folder
from quadwalk.service.store.database import CHALLENGER, CHAMPION, LogState


@dataclass(frozen=True)
class ServiceConfig:
    folder: Folder
    model: Path | None = None  # the user's file, which anyone may replace at any time
    challenger: Path | None = None
    share: float | None = None  # of users who meet the challenger; 0 ends a trial
    store: str | None = field(default=None, repr=False)  # a PostgreSQL URL
    read_only: bool = False
    workers: int = 1
    refit_seconds: float = 0  # between refits; 0 for none but those requested
    retention_seconds: float | None = None

    def files(self, state: LogState) -> dict[str, Path]:
        """The user's files by role. Another host may have ended the trial, or begun another."""
        files = {CHAMPION: self.model} if self.model else {}
        trial = state.running_trial
        if self.challenger and trial and trial.file == self.challenger.name:
            files[CHALLENGER] = self.challenger
        return files
