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

_FILES = "ratings.csv", "movies.csv", "users.csv", "movies.qw"
_ROWS = 6  # of each table shown


def demo(
    folder: Annotated[
        Path | None,
        Option("--output", "-o", metavar="FOLDER", help="Keep the data and the model here."),
    ] = None,
) -> None:
    """Fit a generated film catalogue, show lists and their reasons, and compare methods.

    Example: quadwalk demo -o films
    """
    from quadwalk.evaluation import compare
    from quadwalk.evaluation.summaries import headline, summary, text_tables
    from quadwalk.generated import generate, generate_users
    from quadwalk.io import write
    from quadwalk.kernels.ahead import compiling_ahead
    from quadwalk.methods import METHODS

    paths = [folder / name for name in _FILES] if folder else []
    for path in paths:
        if path.exists():
            raise QuadwalkError(f"{path} exists already; choose another folder")
        path.parent.mkdir(parents=True, exist_ok=True)

    ratings, movies = generate()
    say(f"Generated {len(ratings):,} ratings of {len(movies):,} invented films.")
    users = generate_users(ratings, movies)
    data = qw.read(ratings, items=movies, users=users)
    with compiling_ahead():
        model = qw.fit(data)
    _show_user(model, user := _typical_user(ratings), movies)
    _show_new_film(model, user, movies)
    _show_new_users(model, users.join(ratings, on="user", how="anti"), movies)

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
    write([users], paths[2])
    model.save(paths[3])
    events, items, people, saved = (shlex.quote(str(path)) for path in paths)
    say(f"Wrote {events}, {items}, {people} and {saved}. Now try:")
    say(f"  quadwalk recommend {saved} --user {user} --reasons")
    say(f"  quadwalk evaluate {events} --items {items} --users {people} --report report.html")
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


def _show_new_film(model: "qw.Model", user: str, movies: "pl.DataFrame") -> None:
    """Add a sequel to the latest film that the user rated 5 and that has none."""
    import polars as pl

    loved = model.history(user).filter(rating=5).select("item")
    sequel = (
        loved.join(movies, on="item", maintain_order="left")
        .filter(~pl.col("title").str.contains(r" I[IV]*$"))
        .with_columns(item=pl.lit("new"), title=pl.col("title") + " II")
        .join(movies, on="title", how="anti", maintain_order="left")
        .head(1)
    )
    best = model.with_items(sequel).recommend(user, _ROWS // 2, reasons=True)
    show(
        best.select("rank", "title", "reason"),
        f"With {sequel['title'].item()} added, which nobody has rated yet",
    )


def _show_new_users(model: "qw.Model", users: "pl.DataFrame", movies: "pl.DataFrame") -> None:
    """The youngest and the oldest of `users`."""
    two = users.sort("age", "user")[[0, -1]]
    best = model.recommend(two["user"], _ROWS // 2).join(two, on="user", maintain_order="left")
    best = best.join(movies.drop("title"), on="item", maintain_order="left")
    show(
        best.select("age", "rank", "title", "categories"), "Two new users, known only by attributes"
    )
