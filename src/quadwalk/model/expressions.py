"""Computing a parsed SQL expression with Polars. A construct that is not listed here is refused."""

import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import reduce
from typing import Any

import polars as pl
from sqlglot import exp

from quadwalk.errors import QuadwalkError, unknown
from quadwalk.model.sql import Name
from quadwalk.model.terms import DTYPES, Kind, Term, common_kind

MAX_PATTERN = 200  # characters. Matching takes linear time whatever the pattern.

_DAY = 86_400e6  # microseconds
_DAYS_IN = {"minute": 1 / 1440, "hour": 1 / 24, "day": 1, "week": 7, "month": 30, "year": 365}
_WILDCARDS = {"%": ".*", "_": "."}

_COMPARISONS: dict[type, Callable[..., pl.Expr]] = {
    exp.EQ: operator.eq,
    exp.NEQ: operator.ne,
    exp.LT: operator.lt,
    exp.LTE: operator.le,
    exp.GT: operator.gt,
    exp.GTE: operator.ge,
    exp.Between: pl.Expr.is_between,
}
# These take any number of values of one type, and give that type.
_CHOICES: dict[type, Callable[..., pl.Expr]] = {
    exp.Coalesce: pl.coalesce,
    exp.Least: pl.min_horizontal,
    exp.Greatest: pl.max_horizontal,
}
_ONE: tuple[Kind, ...] = ("number",)
# The types of the arguments, the type of the result, and the operation.
_TYPED: dict[type, tuple[tuple[Kind, ...], Kind, Callable[..., pl.Expr]]] = {
    exp.And: (("boolean", "boolean"), "boolean", operator.and_),
    exp.Or: (("boolean", "boolean"), "boolean", operator.or_),
    exp.Not: (("boolean",), "boolean", operator.inv),
    exp.Mul: (_ONE * 2, "number", operator.mul),
    exp.Div: (_ONE * 2, "number", operator.truediv),
    exp.Mod: (_ONE * 2, "number", operator.mod),
    exp.Pow: (_ONE * 2, "number", operator.pow),
    exp.Neg: (_ONE, "number", operator.neg),
    exp.Abs: (_ONE, "number", pl.Expr.abs),
    exp.Exp: (_ONE, "number", pl.Expr.exp),
    exp.Ln: (_ONE, "number", pl.Expr.log),
    exp.Sqrt: (_ONE, "number", pl.Expr.sqrt),
    exp.Round: (_ONE, "number", lambda number: number.round(mode="half_away_from_zero")),
    exp.Lower: (("text",), "text", lambda text: text.str.to_lowercase()),
    exp.Upper: (("text",), "text", lambda text: text.str.to_uppercase()),
    exp.Length: (("text",), "number", lambda text: text.str.len_chars().cast(pl.Float64)),
    exp.ArraySize: (("list",), "number", lambda values: values.list.len().cast(pl.Float64)),
}
_MAY_BE_UNDEFINED = exp.Div, exp.Mod, exp.Pow, exp.Ln, exp.Sqrt  # as 1 / 0 is, which gives null


@dataclass(frozen=True)
class Evaluator:
    height: int
    names: Mapping[Name, Term]
    categories: Mapping[str, list[str]]  # the categories that a name or a plain value stands for
    holding: Callable[[str, list[str]], pl.Series]  # whether a column's lists hold any of these

    def term(self, node: exp.Expr) -> Term:
        if name := Name.of(node):
            return self.names[name]
        match node:
            case exp.Paren():
                return self.term(node.this)
            case exp.Literal() | exp.Boolean() | exp.Null():
                return Term.of_constant(_literal(node), node)
            case exp.Neg(this=exp.Literal(is_number=True)):
                return Term.of_constant(-_literal(node.this), node)
            case exp.Interval():
                return Term.of_constant(_days(node), node)
            case exp.Cast():  # DATE '2024-01-31'
                return Term("time", node, self.term(node.this).as_kind("time"))
        kind, expression = self._operation(node)
        # Each operation is computed at once, or an operand used twice would double the work.
        values = self.computed(~expression if node.args.get("negate") else expression)
        return Term(kind, node, pl.lit(values))

    def computed(self, expression: pl.Expr) -> pl.Series:
        values = pl.select(expression).to_series()
        return values.new_from_index(0, self.height) if len(values) == 1 else values

    def _operation(self, node: exp.Expr) -> tuple[Kind, pl.Expr]:
        if isinstance(node, exp.Case):
            return self._case(node)
        operation, terms = type(node), [self.term(child) for child in _arguments(node)]
        if operation in _TYPED:
            kinds, result, apply = _TYPED[operation]
            if len(terms) != len(kinds):
                raise QuadwalkError(f"{node.sql()[:80]} takes {len(kinds)} value(s)")
            values = apply(*map(Term.as_kind, terms, kinds))
            return result, _finite(values) if operation in _MAY_BE_UNDEFINED else values
        if operation in _COMPARISONS:
            return "boolean", _COMPARISONS[operation](*_in_common(terms)[1])
        if operation in _CHOICES:
            kind, choices = _in_common(terms)
            return kind, _CHOICES[operation](choices)
        match node, terms:
            case exp.Add() | exp.Sub(), [left, right]:
                return _sum(left, right, operator.add if operation is exp.Add else operator.sub)
            case exp.Is(), [subject, Term(kind="null")]:
                is_null = pl.lit(subject.constant is None)
                return (
                    "boolean",
                    is_null if subject.expression is None else subject.expression.is_null(),
                )
            case exp.Is(), [subject, Term(kind="boolean") as truth]:
                return "boolean", subject.as_kind("boolean").eq_missing(truth.as_kind("boolean"))
            case exp.Like() | exp.ILike(), [text, pattern]:
                regex = _regex(pattern, ignore_case=operation is exp.ILike)
                return "boolean", text.as_kind("text").str.contains(regex)
            case exp.In(), [value, *options]:
                return "boolean", self._is_in(value, options)
            case exp.ArrayContains(), [among, value]:
                return "boolean", self._contains(among, value)
            case exp.ArrayOverlaps(), [left, right]:
                column, other = (right, left) if left.is_constant else (left, right)
                return "boolean", self._overlaps(column, other)
        raise QuadwalkError(f"{node.sql()[:80]!r} is not allowed")

    def _case(self, node: exp.Case) -> tuple[Kind, pl.Expr]:
        branches, subject = node.args["ifs"], node.this and self.term(node.this)
        outcomes = [*(branch.args["true"] for branch in branches), node.args.get("default")]
        kind, values = _in_common([self.term(outcome or exp.Null()) for outcome in outcomes])
        result = values.pop()
        for branch, value in reversed(list(zip(branches, values, strict=True))):
            test = self.term(branch.this)
            holds = (
                operator.eq(*_in_common([subject, test])[1]) if subject else test.as_kind("boolean")
            )
            result = pl.when(holds).then(value).otherwise(result)
        return kind, result

    def _is_in(self, value: Term, options: list[Term]) -> pl.Expr:
        tests = [
            self._contains(option, value)
            if option.kind == "list"
            else operator.eq(*_in_common([value, option])[1])
            for option in options
            if not option.is_constant
        ]
        constants = [each for option in options if option.is_constant for each in option.members]
        kind = common_kind([value, *constants])
        wanted = pl.Series([each.value_as(kind) for each in constants], dtype=DTYPES[kind])
        return reduce(operator.or_, tests, value.as_kind(kind).is_in(wanted.implode()))

    def _contains(self, values: Term, value: Term) -> pl.Expr:
        if values.is_constant:
            return self._is_in(value, [values]).fill_null(False)
        if value.is_constant and value.kind != "list":
            return self._overlaps(values, value)
        return values.as_kind("list").list.contains(value.as_kind("text")).fill_null(False)

    def _overlaps(self, column: Term, other: Term) -> pl.Expr:
        """Whether a list holds any of `other`. An item with no list has an empty one."""
        if not other.is_constant:
            shared = column.as_kind("list").list.set_intersection(other.as_kind("list"))
            return (shared.list.len() > 0).fill_null(False)
        wanted = [text for each in other.members if (text := each.value_as("text")) is not None]
        if column.is_constant:
            return pl.lit(not set(wanted).isdisjoint(m.value_as("text") for m in column.members))
        if column.source == "categories":
            if isinstance(other.source, exp.Literal) and wanted[0] not in self.categories:
                # A misspelling in the text is a mistake; a value in `params` just matches nothing.
                raise unknown("category", wanted[0], self.categories)
            wanted = [name for text in wanted for name in self.categories.get(text, ())]
        if isinstance(column.source, str):
            return pl.lit(self.holding(column.source, wanted))
        among = pl.element().is_in(pl.Series(wanted, dtype=pl.String).implode())
        return column.as_kind("list").list.eval(among).list.any().fill_null(False)


def _arguments(node: exp.Expr) -> list[exp.Expr]:
    """In the order of the function's signature."""
    given = (node.args.get(name) for name in node.arg_types)
    flat = (each for value in given for each in (value if isinstance(value, list) else [value]))
    return [each for each in flat if isinstance(each, exp.Expr)]


def _literal(node: exp.Expr) -> Any:
    if not node.is_number:
        return node.to_py()
    try:
        return int(node.name) if node.name.isdecimal() else float(node.name)
    except ValueError:
        raise QuadwalkError(f"{node.name!r} is not a number") from None


def _days(interval: exp.Interval) -> float:
    unit = interval.text("unit").lower().removesuffix("s")
    if not isinstance(interval.this, exp.Literal):
        raise QuadwalkError("write an interval as INTERVAL '30 days', or subtract a number of days")
    if unit not in _DAYS_IN:
        raise unknown("unit of time", unit, _DAYS_IN)
    return Term.of_constant(interval.name, interval.sql()).value_as("number") * _DAYS_IN[unit]


def _finite(numbers: pl.Expr) -> pl.Expr:
    return pl.when(numbers.is_finite()).then(numbers)


def _in_common(terms: list[Term]) -> tuple[Kind, list[pl.Expr]]:
    kind = common_kind(terms)
    return kind, [term.as_kind(kind) for term in terms]


def _sum(left: Term, right: Term, combine: Callable[..., pl.Expr]) -> tuple[Kind, pl.Expr]:
    """A date moves by a number of days, and two dates differ by one."""
    if combine is operator.add and _is_time(right):
        left, right = right, left
    if _is_time(right):
        return "number", (left.as_kind("time") - right.as_kind("time")) / _DAY
    if _is_time(left):
        return "time", combine(left.as_kind("time"), right.as_kind("number") * _DAY)
    return "number", combine(left.as_kind("number"), right.as_kind("number"))


def _is_time(term: Term) -> bool:
    is_date_text = isinstance(term.constant, str) and term.constant[4:8:3] == "--"  # 2024-01-31
    return term.kind == "time" or is_date_text


def _regex(pattern: Term, ignore_case: bool) -> pl.Expr:
    if not pattern.is_constant:
        raise QuadwalkError("the pattern of LIKE is text in quotes, or a value from params")
    if (text := pattern.value_as("text")) is None:
        return pl.lit(None, pl.String)
    if len(text) > MAX_PATTERN:
        raise QuadwalkError(f"a pattern has at most {MAX_PATTERN} characters")
    body = "".join(_WILDCARDS.get(char) or pl.escape_regex(char) for char in text)
    return pl.lit(f"(?s{'i' * ignore_case})^{body}$")
