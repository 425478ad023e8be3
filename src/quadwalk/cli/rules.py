"""The options that every command with a list shares."""

import inspect
import os
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from quadwalk.cli.options import split
from quadwalk.errors import QuadwalkError

if TYPE_CHECKING:
    from quadwalk import Model

Command = Callable[..., None]
Texts = list[str] | None


def _option(kind: Any, flag: str, metavar: str, text: str, panel: str = "Rules") -> Any:
    return Annotated[kind, Option(flag, metavar=metavar, help=text, rich_help_panel=panel)]


# By the library's names.
_OPTIONS = {
    "categories": _option(Texts, "--category", "NAME", "Only items in any of these."),
    "only": _option(
        Path | None, "--only", "FILE", "Only these: an id a line, or a table, perhaps by user."
    ),
    "exclude": _option(Texts, "--exclude", "ID,ID|FILE", "Never these; a file is as for --only."),
    "where": _option(str | None, "--where", "SQL", "A condition on attributes: 'price < most'."),
    "boost": _option(str | None, "--boost", "SQL", "An expression that multiplies scores."),
    "params": _option(Texts, "--param", "NAME=VALUE", "A value for --where and --boost."),
    "at_most": _option(Texts, "--at-most", "NAME=N", "At most N with one value of an attribute."),
    "owned": _option(
        str | None, "--owned", "WAY", "What the user has had before: exclude, allow or only."
    ),
    "offset": _option(int | None, "--offset", "N", "Skip the best N, for a later page."),
    "viewing": _option(Texts, "--viewing", "ID,ID", "The items on the current page."),
    "calibration": _option(
        float | None, "--calibration", "0..1", "Move the category mix toward the user's own."
    ),
    "reasons": _option(bool | None, "--reasons", "", "Add a short reason to each row."),
    "history": _option(
        Texts,
        "--history",
        "ID[=RATING],...",
        "A visitor's items, oldest first, or a user's newest.",
        "Visitor",
    ),
    "attributes": _option(
        Texts, "--attribute", "NAME=VALUE", "What is known of the visitor: age=25.", "Visitor"
    ),
}


def with_rules(*, without: tuple[str, ...] = ()) -> Callable[[Command], Command]:
    """Give a command these options in place of its `**options`, which get those that were used."""

    def decorate(command: Command) -> Command:
        @wraps(command)
        def run(**given: Any) -> None:
            command(**{n: v for n, v in given.items() if n not in _OPTIONS or v is not None})

        *own, _ = inspect.signature(command).parameters.values()
        shared = [
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=kind)
            for name, kind in _OPTIONS.items()
            if name not in without
        ]
        vars(run)["__signature__"] = inspect.Signature(own + shared)
        return run

    return decorate


def parse_rules(options: dict[str, Any], model: "Model") -> dict[str, Any]:
    """The options as the library's keywords."""
    from quadwalk.model.arguments import in_rule, named_values

    parsers: dict[str, Callable[[Any], Any]] = {
        "exclude": lambda given: _ids_or_file(given, model),
        "viewing": split,
        "params": named_values,
        "attributes": named_values,
        "at_most": lambda given: {n: _whole(v) for n, v in named_values(split(given)).items()},
        "history": lambda given: [_event(entry, model) for entry in split(given)],
    }
    rules = dict(options)
    for name in rules.keys() & parsers.keys():
        with in_rule(name):
            rules[name] = parsers[name](rules[name])
    return rules


def _ids_or_file(given: list[str], model: "Model") -> list[str] | Path:
    """A known id is never taken for a file's name."""
    from quadwalk.model.arguments import is_file_name

    for text in given:
        looks_like_file = is_file_name(text) or os.access(text, os.F_OK)
        if looks_like_file and not (model.has_item(text) or model.has_user(text)):
            if len(given) > 1:
                raise QuadwalkError("give ids or one file, not more")
            return Path(text)
    return split(given)


def _whole(text: Any) -> Any:
    return int(text) if isinstance(text, str) and text.isdecimal() and len(text) < 19 else text


def _event(entry: str, model: "Model") -> dict[str, str]:
    item, equals, rating = entry.rpartition("=")
    if not equals or model.has_item(entry):
        return {"item": entry}
    return {"item": item.strip(), "rating": rating}
