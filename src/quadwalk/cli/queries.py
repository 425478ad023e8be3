"""Commands that query a saved model."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

import quadwalk as qw
from quadwalk.cli.options import Length, ModelPath, Output, split
from quadwalk.cli.terminal import is_terminal, output, say
from quadwalk.errors import QuadwalkError

if TYPE_CHECKING:
    import polars as pl

    from quadwalk.model.rules import Filters, Rules

_PARTS_SHOWN = 12  # rows of `explain` on a terminal; the smaller parts are summed into one


def _rule_option(name: str, metavar: str, text: str) -> Any:
    return Option(name, metavar=metavar, help=text, rich_help_panel="Rules")


User = Annotated[str, Argument(metavar="USER", help="A user's id.")]
Item = Annotated[str, Argument(metavar="ITEM", help="An item's id.")]
Categories = Annotated[
    list[str] | None, _rule_option("--category", "NAME", "Only items in any of these.")
]
Only = Annotated[
    Path | None, _rule_option("--only", "FILE", "Only these items: one id a line, or a table.")
]
Exclude = Annotated[list[str] | None, _rule_option("--exclude", "ID,ID", "Never these items.")]


def _filters(categories: list[str] | None, only: Any, exclude: list[str] | None) -> "Filters":
    return {"categories": categories, "only": only, "exclude": split(exclude)}


def recommend(
    model: ModelPath,
    more_users: Annotated[list[str] | None, Argument(metavar="ID", hidden=True)] = None,
    users: Annotated[
        list[str] | None, Option("--user", metavar="ID...", help="One or more stored users.")
    ] = None,
    history: Annotated[
        list[str] | None,
        Option(
            metavar="ID[=RATING],...", help="A visitor's items, oldest first, or a user's newest."
        ),
    ] = None,
    everyone: Annotated[bool, Option("--all", metavar="", help="Every stored user.")] = False,
    k: Annotated[
        int | None,
        Option("-k", metavar="N", help="How many items a list holds: 10, or all candidates."),
    ] = None,
    reasons: Annotated[
        bool, Option("--reasons", metavar="", help="Add a short reason to each item.")
    ] = False,
    categories: Categories = None,
    only: Only = None,
    exclude: Exclude = None,
    candidates: Annotated[
        list[str] | None, _rule_option("--candidates", "ID,ID", "Rank just these items.")
    ] = None,
    viewing: Annotated[
        list[str] | None, _rule_option("--viewing", "ID,ID", "The items on the current page.")
    ] = None,
    calibration: Annotated[
        float, _rule_option("--calibration", "0..1", "Move the category mix toward the user's own.")
    ] = 0.0,
    path: Output = None,
) -> None:
    """List the best items for users, for a visitor's history, or for everyone.

    Examples:
      quadwalk recommend movies.qw --user 196 --reasons
      quadwalk recommend movies.qw --history 50=5,181=4 --category Comedy
      quadwalk recommend movies.qw --all -k 20 -o lists.parquet
    """
    if more_users and not users:
        raise QuadwalkError(f"unexpected {more_users[0]!r}; a user's id goes after --user")
    if not (everyone or users or history or viewing):
        raise QuadwalkError("say for whom: --user ID, --history ID,ID or --all")
    if everyone and (users or history):
        raise QuadwalkError("--all does not go with --user or --history")
    users = (users or []) + (more_users or [])
    if history and len(users) > 1:
        raise QuadwalkError("--history goes with one --user at most")
    if candidates and only:
        raise QuadwalkError("give --candidates or --only, not both")
    fitted, ranked = qw.load(model), split(candidates)
    k = (len(ranked) or 10) if k is None else k
    rules: Rules = {
        **_filters(categories, ranked or only, exclude),
        "viewing": split(viewing),
        "calibration": calibration,
        "reasons": reasons,
    }
    if history or not (users or everyone):
        events = [_parse_event(entry, fitted) for entry in split(history)]
        output([fitted.recommend_for(events, k, user=users[0] if users else None, **rules)], path)
    else:
        output(fitted.stream(users or None, k, **rules), path)


def _parse_event(entry: str, model: "qw.Model") -> dict[str, str]:
    item, equals, rating = entry.rpartition("=")
    if not equals or model.has_item(entry):
        return {"item": entry}
    return {"item": item.strip(), "rating": rating}


def predict(
    model: ModelPath,
    pairs: Annotated[str, Argument(metavar="PAIRS", help="A table of users and items.")],
    path: Output = None,
) -> None:
    """Predict the rating that each user would give each item.

    Example: quadwalk predict movies.qw pairs.csv -o ratings.csv
    """
    output([qw.load(model).predict(pairs)], path)


def similar(
    model: ModelPath,
    item: Item,
    k: Length = 10,
    categories: Categories = None,
    only: Only = None,
    exclude: Exclude = None,
    path: Output = None,
) -> None:
    """List the items most like one item.

    Example: quadwalk similar movies.qw 50
    """
    output([qw.load(model).similar(item, k, **_filters(categories, only, exclude))], path)


def profile(model: ModelPath, user: User, path: Output = None) -> None:
    """Show a user's categories and their shares.

    Example: quadwalk profile movies.qw 196
    """
    shares = qw.load(model).profile(user)
    output([shares], path)
    if shares.is_empty():
        say("None of this user's items has a category. Categories come from `fit --items`.")


def explain(model: ModelPath, user: User, item: Item, k: Length = 10, path: Output = None) -> None:
    """Break an item's score for a user into parts that sum to it.

    Example: quadwalk explain movies.qw 196 242
    """
    fitted = qw.load(model)
    if not fitted.has_user(user):
        say(f"Unknown users get popular items: {user!r}")
    parts = fitted.explain(user, item, k=k)
    output([_abridged(parts) if is_terminal(path) else parts], path)
    say(f"The parts sum to a score of {parts['contribution'].sum():.4g}")


def _abridged(parts: "pl.DataFrame") -> "pl.DataFrame":
    """The largest parts and the remarks on categories, then one row for all the rest."""
    import polars as pl

    size = pl.col("contribution").abs()
    large = (size > 0) & (size.rank("ordinal", descending=True) <= _PARTS_SHOWN)
    shown = large | ((pl.col("kind") == "category") & (pl.col("detail") != ""))
    rest = parts.filter(~shown)
    if len(rest) < 2 or len(parts) <= _PARTS_SHOWN:
        return parts
    summed = {
        "kind": "other",
        "contribution": rest["contribution"].sum(),
        "detail": f"{len(rest):,} more rows; see -o",
    }
    return pl.concat([parts.filter(shown), pl.DataFrame([summed])], how="diagonal")


def info(model: ModelPath, path: Output = None) -> None:
    """Show what a model is and what fitting found.

    Example: quadwalk info movies.qw
    """
    output([qw.load(model).info()], path)
