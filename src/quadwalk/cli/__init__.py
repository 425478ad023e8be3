"""The `quadwalk` command. Commands import what they need when they run, so that help is quick."""

import atexit
import gc
import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from quadwalk.cli import demo, evaluating, fitting, queries, serving
from quadwalk.cli.terminal import reporting, say
from quadwalk.errors import QuadwalkError

# Allocations between garbage collections. At Python's default, collecting during imports takes a
# fifth of a short command's time.
_GC_THRESHOLD = 100_000

app = typer.Typer(
    help="Recommendations with reasons, from a file of who bought or rated what.",
    epilog="Start with: quadwalk demo",
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    demo.demo,
    fitting.fit,
    queries.recommend,
    queries.predict,
    queries.similar,
    queries.together,
    queries.trending,
    queries.audience,
    queries.profile,
    queries.explain,
    queries.info,
    fitting.update,
    serving.serve,
    evaluating.evaluate,
    evaluating.reproduce,
):
    app.command()(command)


def _show_version(requested: bool) -> None:
    if requested:
        from importlib.metadata import version

        print(f"quadwalk {version('quadwalk')}")
        raise typer.Exit


_VERSION = typer.Option("--version", metavar="", callback=_show_version, help="Show the version.")


@app.callback()
def _options(version: Annotated[bool, _VERSION] = False) -> None:
    pass


def run(arguments: list[str]) -> int:
    """Run one command and return its exit status. A user error is printed as one line."""
    try:
        with reporting():
            return app(arguments or ["--help"], prog_name="quadwalk", standalone_mode=False) or 0
    except typer.TyperException as error:
        say(f"Error: {error.format_message()} (see --help)")
        return error.exit_code
    except (QuadwalkError, OSError) as error:
        say(f"Error: {error}")
    except MemoryError:
        say("Error: out of memory")
    return 1


def main() -> None:
    gc.set_threshold(_GC_THRESHOLD)
    atexit.register(gc.freeze)
    sys.stderr = sys.stderr or Path(os.devnull).open("w")  # noqa: SIM115 (None if it was closed)
    sys.exit(run(sys.argv[1:]))
