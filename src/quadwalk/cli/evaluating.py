"""Commands that measure methods."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

import quadwalk as qw
from quadwalk.cli import options
from quadwalk.cli.fitting import Users
from quadwalk.cli.options import Events, Items, Length, Output, Repeats, Sets, assignments
from quadwalk.cli.reading import with_read_options
from quadwalk.cli.terminal import is_terminal, output, say, show
from quadwalk.errors import QuadwalkError

if TYPE_CHECKING:
    from quadwalk.evaluation import Comparison


def _split_option(metavar: str, text: str, default: str | bool = False) -> Any:
    return Option(metavar=metavar, help=text, show_default=default, rich_help_panel="What to hide")


@with_read_options
def evaluate(
    events: Events,
    items: Items = None,
    users: Users = None,
    methods: Annotated[
        list[str] | None,
        Option(metavar="A,B", help="What to compare with popular.", show_default="quad,cwqg"),
    ] = None,
    k: Length = 10,
    sets: Sets = None,
    sweep: Annotated[
        list[str] | None,
        Option(metavar="NAME=A,B", help="Try several values of a setting, of calibration or of k."),
    ] = None,
    calibration: Annotated[
        float, Option(metavar="0..1", help="Move each list's category mix toward its user's.")
    ] = 0.0,
    repeats: Repeats = False,
    new_items: Annotated[
        bool,
        Option("--new-items", metavar="", help="Also list and score items with no past events."),
    ] = False,
    together: Annotated[
        bool,
        Option("--together", metavar="", help="Score 'bought together' on hidden baskets instead."),
    ] = False,
    split: Annotated[
        str | None,
        _split_option("KIND", "date, last, random or folds.", "by time, given times; or random"),
    ] = None,
    share: Annotated[
        float | None, _split_option("0..1", "How much: by date, per user or at random.", "0.2")
    ] = None,
    since: Annotated[
        str | None, _split_option("YYYY-MM-DD", "The events from this date on.")
    ] = None,
    last: Annotated[int | None, _split_option("N", "Each user's last N items.", "1")] = None,
    folds: Annotated[int | None, _split_option("N", "Each of N random folds in turn.", "5")] = None,
    test: Annotated[
        str | None, _split_option("FILE", "Fit on all EVENTS and score on these.")
    ] = None,
    seed: Annotated[int | None, _split_option("N", "Another random choice.", "0")] = None,
    report: Annotated[
        Path | None, Option(metavar="FILE.html", help="Also write a page of tables and plots.")
    ] = None,
    path: Output = None,
    *,
    read_options: dict[str, Any],
) -> None:
    """Hide some events, fit on the rest, and measure how well each method finds them.

    Examples:
      quadwalk evaluate orders.csv --items products.csv --report report.html
      quadwalk evaluate ml-100k --methods cwqg --folds 5 -k 20 --sweep blend=0,0.5,1
      quadwalk evaluate train.csv --test test.csv -o scores.csv
    """
    from quadwalk.evaluation.evaluating import compare_and_report
    from quadwalk.evaluation.summaries import text_tables

    sources = {"events": events, "items": items, "users": users}
    if path and any(
        given and Path(given).resolve() == path.resolve() for given in (*sources.values(), test)
    ):
        raise QuadwalkError(f"{path}: the scores would overwrite an input; choose another name")

    chosen = {
        "k": k,
        "calibration": calibration or None,
        "settings": assignments(sets),
        "sweep": {name: options.split([text]) for name, text in assignments(sweep).items()},
        "repeats": repeats,
        "new_items": new_items,
        "together": together,
        "split": split,
        "share": share,
        "since": since,
        "last": last,
        "folds": folds,
        "test": test,
        "seed": seed,
    }

    def compared() -> "Comparison":
        data = qw.read(events, items, users, **read_options)
        given = {name: value for name, value in chosen.items() if value is not None}
        return compare_and_report(data, options.split(methods), report, sources, given)

    if is_terminal(path):
        for heading, table in text_tables(compared()).items():
            show(table, heading)
    else:  # lazily, so that a file that cannot be written is refused before the work
        output((work().table() for work in [compared]), path)
    if report:
        say(f"Wrote {report}")


def reproduce(
    folder: Annotated[
        Path, Option("--output", "-o", metavar="FOLDER", help="Where the plots and tables go.")
    ],
    movielens: Annotated[
        Path | None,
        Argument(metavar="ML100K_FOLDER", help="MovieLens 100k; downloaded if left out."),
    ] = None,
) -> None:
    """Rerun the paper's experiment: its figures 6 to 8, and a verdict on each of its claims.

    Example: quadwalk reproduce ml-100k -o paper
    """
    from quadwalk.evaluation import paper
    from quadwalk.evaluation.paper.experiment import LENGTH, fold_means

    tables = paper.reproduce(movielens, folder)
    shortest = fold_means(tables["figure8"]).filter(k=LENGTH).drop("k")
    show(shortest, f"Lists of {LENGTH}, mean of the five folds")
    for (claim,), verdicts in tables["claims"].group_by("claim", maintain_order=True):
        show(verdicts.drop("claim"), f"Claim: {claim}")
    say(f"Wrote figures 6 to 8 as PNG and CSV, and claims.csv, in {folder}")
