"""Format versions, which the model file and the event log both carry."""

from pathlib import Path

from quadwalk.errors import QuadwalkError


def refuse_newer(path: Path, version: int, known: int) -> None:
    if version > known:
        raise QuadwalkError(
            f"{path}: written by a newer quadwalk (format {version}; this one reads up to "
            f"{known}); upgrade quadwalk"
        )
