"""Commands that query a saved model."""

from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

import quadwalk as qw
from quadwalk.cli.options import Length, ModelPath, Output, split
from quadwalk.cli.rules import parse_rules, with_rules
from quadwalk.cli.terminal import is_terminal, output, say
from quadwalk.errors import QuadwalkError

if TYPE_CHECKING:
    import polars as pl

_PARTS_SHOWN = 12  # rows of `explain` on a terminal; the smaller parts are summed into one

User = Annotated[str, Argument(metavar="USER", help="A user's id.")]
Item = Annotated[str, Argument(metavar="ITEM", help="An item's id.")]
Subjects = Annotated[list[str], Argument(metavar="ITEM...", help="One item's id, or several.")]
Viewer = Annotated[
    str | None,
    Option("--user", metavar="ID", help="The user who is looking.", rich_help_panel="Visitor"),
]


@with_rules()
def recommend(
    model: ModelPath,
    more_users: Annotated[list[str] | None, Argument(metavar="ID", hidden=True)] = None,
    users: Annotated[
        list[str] | None, Option("--user", metavar="ID...", help="One or more stored users.")
    ] = None,
    everyone: Annotated[bool, Option("--all", metavar="", help="Every stored user.")] = False,
    histories: Annotated[
        str | None, Option(metavar="FILE", help="Each visitor in this table of events.")
    ] = None,
    candidates: Annotated[
        list[str] | None, Option(metavar="ID,ID", help="Rank just these items.")
    ] = None,
    k: Annotated[
        int | None,
        Option("-k", metavar="N", help="How many items a list holds: 10, or all candidates."),
    ] = None,
    path: Output = None,
    **options: Any,
) -> None:
    """List the best items for users, for visitors, or for everyone.

    Examples:
      quadwalk recommend movies.qw --user 196 --reasons
      quadwalk recommend movies.qw --history 50=5,181=4 --category Comedy
      quadwalk recommend shop.qw --all --where 'price < 20' --at-most brand=2 -o lists.csv
    """
    if more_users and not users:
        raise QuadwalkError(f"unexpected {more_users[0]!r}; a user's id goes after --user")
    users = (users or []) + (more_users or [])
    is_visitor = "history" in options or "attributes" in options
    if not (everyone or histories or users or is_visitor or "viewing" in options):
        raise QuadwalkError("say for whom: --user ID, --history ID,ID, --histories FILE or --all")
    if everyone and (users or is_visitor or histories):
        raise QuadwalkError("--all does not go with --user, --history, --histories or --attribute")
    if histories and (users or is_visitor):
        raise QuadwalkError("--histories does not go with --user, --history or --attribute")
    if is_visitor and len(users) > 1:
        raise QuadwalkError("--history and --attribute go with one --user at most")
    if candidates and "only" in options:
        raise QuadwalkError("give --candidates or --only, not both")
    fitted, ranked = qw.load(model), split(candidates)
    k = (len(ranked) or 10) if k is None else k
    rules = parse_rules(options, fitted)
    if ranked:
        rules["only"] = ranked
    if is_visitor or not (users or everyone or histories):
        output([fitted.recommend_for(k=k, user=users[0] if users else None, **rules)], path)
    else:
        output(fitted.stream(users or None, k, histories=histories, **rules), path)


def predict(
    model: ModelPath,
    pairs: Annotated[str, Argument(metavar="PAIRS", help="A table of users and items.")],
    path: Output = None,
) -> None:
    """Predict the rating that each user would give each item.

    Example: quadwalk predict movies.qw pairs.csv -o ratings.csv
    """
    output([qw.load(model).predict(pairs)], path)


@with_rules(without=("calibration",))
def similar(
    model: ModelPath,
    items: Subjects,
    k: Length = 10,
    user: Viewer = None,
    path: Output = None,
    **options: Any,
) -> None:
    """List alternatives to an item, or to several.

    Example: quadwalk similar shop.qw 22423 --where 'price > page.price' --reasons
    """
    fitted = qw.load(model)
    rules = parse_rules(options, fitted)
    output([fitted.similar(_subjects(items, fitted), k, user=user, **rules)], path)


@with_rules(without=("calibration",))
def together(
    model: ModelPath,
    items: Subjects,
    k: Length = 10,
    user: Viewer = None,
    path: Output = None,
    **options: Any,
) -> None:
    """List what is bought with an item, or with a cart of them.

    Example: quadwalk together shop.qw 22423 22697 --user 17850
    """
    fitted = qw.load(model)
    rules = parse_rules(options, fitted)
    output([fitted.together(_subjects(items, fitted), k, user=user, **rules)], path)


@with_rules(without=("calibration",))
def trending(
    model: ModelPath, k: Length = 10, user: Viewer = None, path: Output = None, **options: Any
) -> None:
    """List what is rising now.

    Example: quadwalk trending shop.qw --category Tea
    """
    fitted = qw.load(model)
    output([fitted.trending(k, user=user, **parse_rules(options, fitted))], path)


@with_rules(without=("calibration", "categories", "viewing", "history", "attributes"))
def audience(
    model: ModelPath,
    items: Subjects,
    k: Annotated[int, Option("-k", metavar="N", help="How many users.")] = 10,
    path: Output = None,
    **options: Any,
) -> None:
    """List the users most likely to take any of these items. The rules apply to users.

    Example: quadwalk audience shop.qw 22423 -k 500 --exclude opted-out.txt -o campaign.csv
    """
    fitted = qw.load(model)
    output([fitted.audience(_subjects(items, fitted), k, **parse_rules(options, fitted))], path)


def _subjects(given: list[str], model: "qw.Model") -> list[str]:
    """Commas separate ids too, unless they are part of one."""
    return [item for text in given for item in ([text] if model.has_item(text) else split([text]))]


def profile(model: ModelPath, user: User, path: Output = None) -> None:
    """Show a user's categories and their shares.

    Example: quadwalk profile movies.qw 196
    """
    shares = qw.load(model).profile(user)
    output([shares], path)
    if shares.is_empty():
        say("None of this user's items has a category. Categories come from `fit --items`.")


@with_rules(without=("reasons", "offset"))
def explain(
    model: ModelPath, user: User, item: Item, k: Length = 10, path: Output = None, **options: Any
) -> None:
    """Break an item's score for a user into parts that sum to it.

    Example: quadwalk explain movies.qw 196 242
    """
    fitted = qw.load(model)
    if not (fitted.has_user(user) or options.keys() & {"history", "attributes", "viewing"}):
        say(f"Unknown users get popular items: {user!r}")
    parts = fitted.explain(user, item, k=k, **parse_rules(options, fitted))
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
