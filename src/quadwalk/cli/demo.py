"""A tour on generated data, which needs no files and no network."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

import quadwalk as qw
from quadwalk.cli.terminal import say, show
from quadwalk.errors import QuadwalkError

if TYPE_CHECKING:
    import polars as pl

_FILES = "ratings.csv", "movies.csv", "movies.qw"
_ROWS = 6  # of each table shown


def demo(
    folder: Annotated[
        Path | None,
        Option("--output", "-o", metavar="FOLDER", help="Keep the data and the model here."),
    ] = None,
) -> None:
    """Fit a generated film catalogue, show a user's list and its reasons, and compare methods.

    Example: quadwalk demo -o films
    """
    from quadwalk.evaluation import compare
    from quadwalk.evaluation.summaries import headline, summary, text_tables
    from quadwalk.generated import generate
    from quadwalk.io import write
    from quadwalk.methods import METHODS

    paths = [folder / name for name in _FILES] if folder else []
    for path in paths:
        if path.exists():
            raise QuadwalkError(f"{path} exists already; choose another folder")
        path.parent.mkdir(parents=True, exist_ok=True)

    ratings, movies = generate()
    say(f"Generated {len(ratings):,} ratings of {len(movies):,} invented films.")
    data = qw.read(ratings, items=movies)
    model = qw.fit(data)
    _show_user(model, user := _typical_user(ratings), movies)

    comparison = compare(data, list(METHODS))
    heading, accuracy = next(iter(text_tables(comparison).items()))
    show(accuracy, heading)
    say(summary(comparison))
    say(headline(comparison))

    if not paths:
        say("To keep these files and go on with them, run: quadwalk demo -o films")
        return
    write([ratings], paths[0])
    write([movies], paths[1])
    model.save(paths[2])
    events, items, saved = (shlex.quote(str(path)) for path in paths)
    say(f"Wrote {events}, {items} and {saved}. Now try:")
    say(f"  quadwalk recommend {saved} --user {user} --reasons")
    say(f"  quadwalk evaluate {events} --items {items} --report report.html")
    say(f"  quadwalk serve {saved}")


def _typical_user(ratings: "pl.DataFrame") -> str:
    """The user of median activity among those who rated their latest film 5."""
    latest = ratings.sort("time").unique("user", keep="last").filter(rating=5)
    activity = ratings["user"].value_counts().join(latest, on="user").sort("count", "user")
    return activity["user"][len(activity) // 2]


def _show_user(model: "qw.Model", user: str, movies: "pl.DataFrame") -> None:
    history = model.history(user).join(movies.drop("title"), on="item", maintain_order="left")
    show(
        history.select("title", "categories", "rating").cast({"rating": int}).head(_ROWS),
        f"User {user} rated {len(history)} films. The latest:",
    )
    best = model.recommend(user, _ROWS, reasons=True)
    show(best.select("rank", "title", "reason"), f"What {model.method} recommends to them")
    parts = model.explain(user, best["item"][0])
    named = parts.with_columns(name=parts["title"].fill_null(parts["name"])).drop("title")
    show(named.head(_ROWS), f"Why {best['title'][0]}: its score's largest parts")
