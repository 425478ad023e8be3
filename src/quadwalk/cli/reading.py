"""Gives a command the options of reading."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any

import typer

from quadwalk.io.options import ReadOptions, flag

_PREFIX = "read_"  # keeps the options apart from a command's own parameters, such as `user`
_AS_TEXT = {"rating_scale": str | None}  # one word, as in 1,5


def with_read_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Replace the command's `read_options` parameter by one option each, and pass those given."""
    signature = inspect.signature(command, eval_str=True)
    own = [parameter for name, parameter in signature.parameters.items() if name != "read_options"]
    added = [
        inspect.Parameter(
            _PREFIX + name,
            inspect.Parameter.KEYWORD_ONLY,
            default=None,
            annotation=Annotated[
                _AS_TEXT.get(name, field.annotation),
                typer.Option(
                    flag(name),
                    metavar=field.title,
                    help=field.description,
                    rich_help_panel="Reading",
                ),
            ],
        )
        for name, field in ReadOptions.model_fields.items()
    ]

    @wraps(command)
    def run(*args: Any, **kwargs: Any) -> Any:
        values = {name: kwargs.pop(_PREFIX + name, None) for name in ReadOptions.model_fields}
        given = {name: value for name, value in values.items() if value not in (None, [])}
        return command(*args, **kwargs, read_options=given)

    run.__signature__ = signature.replace(parameters=own + added)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in own + added}
    return run
