"""Parsing a rule's SQL expression. The text may come from the network, so all of it is bounded."""

from functools import lru_cache
from typing import NamedTuple

from sqlglot import Dialect, exp
from sqlglot.errors import ParseError, TokenError
from sqlglot.tokens import Token, TokenType

from quadwalk.errors import QuadwalkError, unknown

MAX_LENGTH = 2000  # characters
MAX_NESTING = 12  # of parentheses and CASE
MAX_OPERATIONS = 200  # names count too; each may cost a pass over the catalogue

PARAM, CLOCK = ":", "clock"  # the qualifiers of `:name` and of now()
FUNCTIONS = (
    *("abs", "exp", "ln", "power", "round", "sqrt", "least", "greatest", "coalesce"),
    *("lower", "upper", "length", "array_contains", "array_overlaps", "array_length", "now"),
)
_KEYWORDS = {
    *("AND", "OR", "NOT", "IN", "IS", "BETWEEN", "LIKE", "ILIKE", "NULL", "TRUE", "FALSE"),
    *("CASE", "WHEN", "THEN", "ELSE", "END", "INTERVAL", "CURRENT_DATE", "CURRENT_TIMESTAMP"),
}
_SYMBOLS = {*"(),.:+-*/%=<>", "<=", ">=", "<>", "!=", "=="}
_VALUES = {TokenType.STRING, TokenType.NUMBER, TokenType.IDENTIFIER}  # the last: a quoted name
_NESTING = {TokenType.L_PAREN: 1, TokenType.CASE: 1, TokenType.R_PAREN: -1, TokenType.END: -1}
_DIALECT = Dialect()


class Name(NamedTuple):
    """`price`, `page.price` or `:most`."""

    qualifier: str
    name: str

    def __str__(self) -> str:
        return self.name if self.qualifier in ("", PARAM, CLOCK) else ".".join(self)

    @staticmethod
    def of(node: exp.Expr) -> "Name | None":
        if isinstance(node, exp.Column):
            return Name(".".join(part.name for part in node.parts[:-1]).lower(), node.name)
        if isinstance(node, exp.Placeholder):
            return Name(PARAM, node.name)
        if isinstance(node, exp.CurrentDate):
            return Name(CLOCK, "today")
        is_now = isinstance(node, exp.Anonymous) and node.name.lower() == "now"
        return Name(CLOCK, "now") if is_now or isinstance(node, exp.CurrentTimestamp) else None


class Parsed(NamedTuple):
    tree: exp.Expr
    names: tuple[Name, ...]


@lru_cache(512)
def parse(text: str) -> Parsed:
    if len(text) > MAX_LENGTH:
        raise QuadwalkError(f"longer than {MAX_LENGTH:,} characters; put long lists in params")
    try:
        trees = _DIALECT.parser().parse(_checked(_DIALECT.tokenize(text)), text)
    except TokenError:
        raise QuadwalkError("a quotation mark or a comment is not closed") from None
    except ParseError as error:
        detail = error.errors[0] if error.errors else {}
        place = f" at {detail['highlight']!r}, character {detail['col']}" if detail else ""
        raise QuadwalkError(f"not a SQL expression{place}") from None
    except RecursionError:
        raise QuadwalkError("nested too deeply") from None
    if len(trees) != 1 or (tree := trees[0]) is None:
        raise QuadwalkError("not a SQL expression")
    nodes = list(tree.walk())
    leaves = exp.Literal, exp.Identifier
    if sum(not isinstance(node, leaves) for node in nodes) > MAX_OPERATIONS:
        raise QuadwalkError(f"more than {MAX_OPERATIONS} operations")
    return Parsed(tree, tuple(dict.fromkeys(filter(None, map(Name.of, nodes)))))


def _checked(tokens: list[Token]) -> list[Token]:
    """Refuse what is not listed, and make a plain name of every word that is not our keyword.

    So the parser never sees a query, and a column may be called `order`, `date` or `group`.
    """
    depth = 0
    for token, following in zip(tokens, [*tokens[1:], None], strict=False):
        word, then = token.text.upper(), following and following.token_type
        place = f"at character {token.start + 1}"
        is_date = word in ("DATE", "TIMESTAMP") and then == TokenType.STRING
        if token.token_type == TokenType.IDENTIFIER and not word:
            raise QuadwalkError(f"text goes in single quotes, {place}")
        if token.token_type in _VALUES or word in _KEYWORDS or word in _SYMBOLS or is_date:
            depth += _NESTING.get(token.token_type, 0)
        elif word == "SELECT":
            raise QuadwalkError(f"a subquery is not allowed, {place}")
        elif not word.isidentifier():
            raise QuadwalkError(f"{token.text!r} is not allowed, {place}")
        else:
            token.token_type = TokenType.VAR
        is_name = token.token_type in (TokenType.VAR, TokenType.IDENTIFIER)
        if is_name and then == TokenType.L_PAREN and word.lower() not in FUNCTIONS:
            raise unknown("function", token.text, FUNCTIONS)
        if depth > MAX_NESTING:
            raise QuadwalkError(f"nested more than {MAX_NESTING} deep, {place}")
    return tokens
