"""The `quadwalk` command. Commands import what they need when they run, so that help is quick."""

import atexit
import gc

import typer

from quadwalk.cli import asking, fitting
from quadwalk.cli.terminal import reporting

app = typer.Typer(
    help="Recommendations with reasons, from a file of who bought or rated what.",
    epilog="Start with: quadwalk demo",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    fitting.fit,
    asking.recommend,
    asking.predict,
    asking.similar,
    asking.profile,
    asking.explain,
    asking.info,
    fitting.update,
):
    app.command()(command)


def main() -> None:
    # Collecting among the objects that imports create takes a fifth of a short command's time.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    with reporting():
        app()
