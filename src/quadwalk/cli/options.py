"""Arguments that several commands share."""

import csv
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from quadwalk.errors import QuadwalkError

EVENTS_HELP = "Who bought or rated what: a file, a MovieLens folder or a database URL."

ModelPath = Annotated[Path, Argument(metavar="MODEL", help="A model written by `quadwalk fit`.")]
Events = Annotated[str, Argument(metavar="EVENTS", help=EVENTS_HELP)]
Items = Annotated[
    str | None, Option("--items", metavar="FILE", help="The items' titles and categories.")
]
Repeats = Annotated[
    bool,
    Option(
        "--repeats", metavar="", help="Let lists hold what a user has had before, as for groceries."
    ),
]
Sets = Annotated[
    list[str] | None,
    Option("--set", metavar="NAME=VALUE", help="A setting of the method (repeat for several)."),
]
Length = Annotated[int, Option("-k", metavar="N", help="How many items a list holds.")]
Output = Annotated[
    Path | None, Option("--output", "-o", metavar="FILE", help="Write .csv, .parquet or .jsonl.")
]


def assignments(given: list[str] | None) -> dict[str, str]:
    """NAME=VALUE arguments as a mapping."""
    pairs = [text.partition("=") for text in given or []]
    for name, equals, _ in pairs:
        if not equals:
            raise QuadwalkError(f"expected NAME=VALUE, not {name!r}")
    return {name.strip(): value.strip() for name, _, value in pairs}


def split(given: list[str] | None) -> list[str]:
    """The entries of comma-separated arguments; one that holds a comma goes in double quotes."""
    rows = csv.reader((",".join(text.splitlines()) for text in given or []), skipinitialspace=True)
    return [entry.strip() for row in rows for entry in row if entry.strip()]
