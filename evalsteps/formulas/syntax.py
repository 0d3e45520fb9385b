"""Parsing, and the refusal of everything that is not in the formula language."""

import ast
import math
import re
import warnings
from functools import lru_cache

from evalsteps.support.words import suggestion

MAX_LENGTH = 20_000
MAX_DEPTH = 100
FUNCTIONS = ("abs", "col", "empty", "exp", "log", "max", "min", "sqrt")

_OPERATORS = (
    *(ast.Add, ast.Sub, ast.Mult, ast.Div, ast.Pow, ast.UAdd, ast.USub, ast.Not, ast.And, ast.Or),
    *(ast.Eq, ast.NotEq, ast.Lt, ast.LtE, ast.Gt, ast.GtE, ast.In, ast.NotIn),
)
_HINTS: dict[type, str] = {
    ast.BitAnd: "use `and`",
    ast.BitOr: "use `or`",
    ast.Invert: "use `not`",
    ast.BitXor: "use ** for a power",
}
_LIKE_SQL = re.compile(r"(?<![=!<>])=(?!=)|<>|\b(?:AND|OR|NOT|IN|IS)\b")

Literal = str | float | bool


class FormulaError(ValueError):
    pass


@lru_cache(maxsize=1024)
def parse(formula: str) -> ast.expr:
    tree = tree_of(formula)
    _check(tree, 1)
    return tree


def tree_of(formula: str) -> ast.expr:
    """The formula's tree as Python reads it, which allows more than a formula may hold."""
    if len(formula) > MAX_LENGTH:
        raise FormulaError(f"the formula has {len(formula):,} characters, and the limit is {MAX_LENGTH:,}")
    try:
        with warnings.catch_warnings(action="ignore"):
            # The brackets let a formula span lines.
            source = f"({formula}\n)" if "\n" in formula.strip() else formula.strip()
            return ast.parse(source, mode="eval").body
    except (RecursionError, MemoryError):
        raise FormulaError(f"the formula nests deeper than {MAX_DEPTH} levels") from None
    except (SyntaxError, ValueError) as error:
        cause = error.msg if isinstance(error, SyntaxError) else error
        advice = 'Write a name with spaces as col("the name")'
        if _LIKE_SQL.search(formula):
            advice = "It is not SQL: write ==, !=, and, or, not, in [...] and empty(...)"
        raise FormulaError(f"cannot read the formula {formula[:80]!r}: {cause}. {advice}") from None


def column_of(node: ast.expr) -> str | None:
    """The column that `node` names, if that is all it does."""
    match node:
        case ast.Name(id=name) if name not in ("true", "false"):
            return name
        case ast.Call(func=ast.Name(id="col"), args=[ast.Constant(value=str(name))]):
            return name
        case ast.Subscript(value=ast.Name() | ast.Call() as whole, slice=ast.Constant(value=index)):
            # An element is a column like any other. The readers serve it.
            if type(index) is int and (column := column_of(whole)) is not None:
                return f"{column}[{index}]"
    return None


def literal_of(node: ast.expr | None) -> Literal | None:
    match node:
        case ast.Constant(value=str() | bool() as value):
            return value
        case ast.Constant(value=int() | float() as number):
            return float(number) if abs(number) < 1e308 else math.inf
        case ast.Name(id="true" | "false" as name):
            return name == "true"
        case ast.UnaryOp(op=ast.USub(), operand=ast.Constant() as operand):
            inner = literal_of(operand)
            return -inner if isinstance(inner, float) else None
    return None


def exact_literal_of(node: ast.expr | None) -> Literal | int | None:
    """As `literal_of`, but a whole number stays one, with all its digits."""
    match node:
        case ast.Constant(value=int() as number):
            return number
        case ast.UnaryOp(op=ast.USub(), operand=ast.Constant(value=int() as number)) if not isinstance(number, bool):
            return -number
    return literal_of(node)


def _check(node: ast.expr, depth: int) -> None:
    if depth > MAX_DEPTH:
        raise FormulaError(f"the formula nests deeper than {MAX_DEPTH} levels")
    for part in _parts(node):
        _check(part, depth + 1)


def _parts(node: ast.expr) -> list[ast.expr]:
    """The sub-expressions of an allowed node."""
    if (value := literal_of(node)) is not None:
        if isinstance(value, float) and not math.isfinite(value):
            raise FormulaError("a number in the formula is too large")
        if isinstance(value, str) and any("\ud800" <= char <= "\udfff" for char in value):
            raise FormulaError("a text in the formula is not valid Unicode")
        return []
    if column_of(node) is not None:
        return []
    match node:
        case ast.BinOp(left=left, op=operator, right=right):
            return _with_operators([operator], [left, right])
        case ast.UnaryOp(op=sign, operand=operand):
            return _with_operators([sign], [operand])
        case ast.BoolOp(values=values):
            return values
        case ast.IfExp(test=test, body=body, orelse=other):
            return [test, body, other]
        case ast.Compare(left=left, ops=[ast.In() | ast.NotIn()], comparators=[options]):
            if not isinstance(options, ast.List | ast.Tuple | ast.Set) or not options.elts:
                raise FormulaError("`in` takes a list of values, such as tier in ['basic', 'pro']")
            return [left, *_literals(list(options.elts), "the list after `in`")]
        case ast.Compare(left=left, ops=operators, comparators=others):
            if any(isinstance(operator, ast.In | ast.NotIn) for operator in operators):
                raise FormulaError("`in` cannot be chained with another comparison; use `and`")
            return _with_operators(list(operators), [left, *others])
        case ast.Subscript(value=ast.Dict(keys=keys, values=values), slice=key) if keys:
            checked = _literals(keys, "the keys of a lookup")
            if len({exact_literal_of(each) for each in checked}) < len(checked):
                raise FormulaError("a lookup has the same key twice")
            return [key, *checked, *values]
        case ast.Subscript(value=whole) if column_of(whole) is not None:
            raise FormulaError("an element is a column and one whole number from 0, such as probability[1]")
        case ast.Call(func=ast.Name(id=name), args=arguments, keywords=[]):
            return _call(name, arguments)
    raise FormulaError(
        "a formula may hold only numbers, text, columns, + - * / **, comparisons, in [...], and, or, not, "
        "a if c else b, min, max, abs, sqrt, log, exp, empty and lookups such as {'basic': 120}[tier]"
    )


def _with_operators(operators: list[ast.AST], parts: list[ast.expr]) -> list[ast.expr]:
    for operator in operators:
        if not isinstance(operator, _OPERATORS):
            hint = _HINTS.get(type(operator))
            refusal = f"the operator {type(operator).__name__} is not allowed"
            raise FormulaError(f"{refusal}; {hint}" if hint else refusal)
    return parts


def _literals(nodes: list[ast.expr | None], where: str) -> list[ast.expr]:
    kinds = {type(literal_of(node)) for node in nodes}
    if len(kinds) > 1 or type(None) in kinds:
        raise FormulaError(f"{where} must be all numbers or all text in quotes")
    return [node for node in nodes if node is not None]


def _call(name: str, arguments: list[ast.expr]) -> list[ast.expr]:
    if name not in FUNCTIONS:
        raise FormulaError(f"there is no function {name!r}. {suggestion(name, FUNCTIONS)}")
    if name == "col":
        raise FormulaError('col takes one name in quotes, such as col("monthly fee")')
    if name in ("min", "max"):
        if len(arguments) < 2:
            raise FormulaError(f"{name} takes two or more values of the same row")
    elif len(arguments) != 1:
        raise FormulaError(f"{name} takes one value")
    return arguments
