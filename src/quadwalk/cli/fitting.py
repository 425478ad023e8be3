"""Commands that write a model."""

import time
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

import quadwalk as qw
from quadwalk.cli.options import (
    EVENTS_HELP,
    Events,
    Items,
    ModelPath,
    Repeats,
    Sets,
    assignments,
    split,
)
from quadwalk.cli.reading import with_read_options
from quadwalk.cli.serving import forget_posted
from quadwalk.cli.terminal import say
from quadwalk.errors import QuadwalkError

if TYPE_CHECKING:
    import polars as pl

Users = Annotated[str | None, Option("--users", metavar="FILE", help="The users' attributes.")]
_MANY = " (repeat for several)."
_METHODS = "quad (the default), cwqg, bgpr, in-bgpr, tgpr, rp3beta or popular."


@with_read_options
def fit(
    events: Events,
    output: Annotated[Path, Option("--output", "-o", metavar="MODEL", help="The file to write.")],
    items: Items = None,
    users: Users = None,
    method: Annotated[str | None, Option(metavar="NAME", help=_METHODS)] = None,
    sets: Sets = None,
    repeats: Repeats = False,
    *,
    read_options: dict[str, Any],
) -> None:
    """Fit a model and save it as one file.

    Examples:
      quadwalk fit orders.csv --items products.csv -o shop.qw
      quadwalk fit ml-100k --method cwqg --set restarts=100 -o paper.qw
    """
    from quadwalk.io.modelfile import locked
    from quadwalk.kernels.ahead import compiling_ahead
    from quadwalk.methods import DEFAULT_METHOD, find_method
    from quadwalk.model.fitting import SortedData

    started, kind = time.perf_counter(), find_method(method or DEFAULT_METHOD)
    settings = kind.settings_type.parse(assignments(sets))
    _check_target(output, [events, items, users])
    with compiling_ahead() if kind.name == DEFAULT_METHOD else nullcontext():
        data = SortedData.of(qw.read(events, items, users, **read_options), repeats)
        model = qw.Model(data.state(kind.fit(data.graph, settings)))
    # An update or a refit of the old model must not finish on top of this one.
    with locked(output) if output.is_file() else nullcontext():
        model.save(output)
    say(f"Fitted {kind.name} in {time.perf_counter() - started:.1f} s and saved it as {output}")


def _check_target(output: Path, sources: list[str | None]) -> None:
    """Refuse, before any work, a target that cannot be written or that holds data."""
    from quadwalk.io.modelfile import read_arrays

    if output.is_dir() or not output.parent.is_dir():
        raise QuadwalkError(f"{output}: expected a file name in an existing folder")
    if any(source and Path(source).resolve() == output.resolve() for source in sources):
        raise QuadwalkError(
            f"{output}: the model would overwrite its own input; choose another name"
        )
    if output.suffix != ".qw" and output.is_file() and output.stat().st_size:
        try:
            read_arrays(output)
        except QuadwalkError:
            raise QuadwalkError(f"{output} exists and is no model; choose another name") from None


@with_read_options
def update(
    model: ModelPath,
    events: Annotated[str | None, Argument(metavar="EVENTS", help=EVENTS_HELP)] = None,
    items: Items = None,
    users: Users = None,
    forget: Annotated[
        list[str] | None, Option(metavar="USER", help=f"Erase a user and their influence{_MANY}")
    ] = None,
    retract: Annotated[
        list[str] | None, Option(metavar="ID", help=f"Take back the event with this id{_MANY}")
    ] = None,
    delete_item: Annotated[
        list[str] | None,
        Option(metavar="ITEM", help=f"Delete an item and its events for good{_MANY}"),
    ] = None,
    merge: Annotated[
        list[str] | None,
        Option(metavar="FORMER=USER", help=f"Give one id's events to another{_MANY}"),
    ] = None,
    refit: Annotated[bool, Option("--refit", help="Refit even with nothing to change.")] = False,
    *,
    read_options: dict[str, Any],
) -> None:
    """Add to a model's data or take from it, and refit it in place. Each event counts once.

    Examples:
      quadwalk update shop.qw today.csv --items new-products.csv
      quadwalk update shop.qw --forget 17850
    """
    removals = {
        "forget": forget,
        "retract": retract,
        "delete_items": delete_item,
        "merge": _merges(merge),
    }
    if not (events or items or users or refit or any(removals.values())):
        raise QuadwalkError("nothing to do: give EVENTS, or an option such as --items or --forget")
    from quadwalk.io.modelfile import locked
    from quadwalk.model.updating import as_spelt

    with locked(model):
        before = qw.load(model)
        removals["forget"] = forget = _each_id(forget, before.users)
        removals["delete_items"] = _each_id(delete_item, before.items["item"])
        updated = before.update(events, items, users=users, **removals, **read_options)
        if forget:
            forget_posted(model, as_spelt(forget, before.users))
        updated.save(model)
    say(f"Updated {model}")


def _each_id(given: list[str] | None, known: "pl.Series") -> list[str] | None:
    """An argument is a list if it is no id as it stands, and each of its parts is one."""
    from quadwalk.model.updating import as_spelt

    def ids_in(text: str) -> list[str]:
        for ids in ([text], split([text])):
            if all(name in known for name in as_spelt(ids, known)):
                return ids
        return [text]

    return [name for text in given or [] for name in ids_in(text)] or None


def _merges(given: list[str] | None) -> dict[str, str] | None:
    pairs = [pair.rpartition("=")[::2] for pair in given or []]
    if not all(former and user for former, user in pairs):
        raise QuadwalkError("--merge takes FORMER=USER")
    return dict(pairs) or None
