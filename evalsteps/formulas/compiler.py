"""Formulas as polars expressions.

A CSV column has no type, so its use decides how it is read: `fee * 2` reads a number, `tier == 'pro'` text. A
missing or non-finite value anywhere in a calculation makes the result null; polars alone would let NaN win a
comparison and skip a null in `min`.
"""

import ast
import operator
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, Literal, NamedTuple

import polars as pl

from evalsteps.formulas.syntax import FormulaError, column_of, exact_literal_of, literal_of, parse
from evalsteps.support.spellings import LARGE, canonical, has_other_spellings, sortable_digits

# "canonical" is text in the one spelling of its value. "digits" tells large whole numbers apart where floats cannot.
Kind = Literal["number", "text", "flag", "raw", "canonical", "digits"]
MAX_CHAIN = 50

_ISO_MONTH = r"^[0-9]{4}-[01][0-9](?:-|$)"
_YEAR_LAST = r"[0-9]{1,2}[./-][0-9]{1,2}[./-][0-9]{4}\b"
_KIND_OF_LITERAL: dict[type, Kind] = {str: "text", float: "number", bool: "flag"}
_KIND_NAMES = {"number": "a number", "text": "text", "flag": "true or false"}
_OPERATORS: dict[type, Callable[[Any, Any], Any]] = {
    ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul, ast.Div: operator.truediv,
    ast.Pow: operator.pow, ast.Eq: operator.eq, ast.NotEq: operator.ne, ast.Lt: operator.lt, ast.LtE: operator.le,
    ast.Gt: operator.gt, ast.GtE: operator.ge,
}  # fmt: skip
_FUNCTIONS: dict[str, Callable[[pl.Expr], pl.Expr]] = {"sqrt": pl.Expr.sqrt, "log": pl.Expr.log, "exp": pl.Expr.exp}


class Read(NamedTuple):
    """A column of the source, read as a kind. "raw" is whatever type it has."""

    name: str
    kind: Kind

    @property
    def alias(self) -> str:
        # The prefix also keeps polars from taking a name such as ^a$ for a pattern.
        return f"{self.kind}:{self.name}"


@dataclass(frozen=True)
class Recipe:
    """How to compute one column: take `reads`, add each of `steps` in order, and keep `output`."""

    output: str
    reads: tuple[Read, ...]
    steps: Mapping[str, pl.Expr]
    compared: tuple[tuple[str, str], ...]  # a column of the source, and a text that it is tested for


def recipe_for_column(name: str, kind: Kind, derived: Mapping[str, str]) -> Recipe:
    compiler = _Compiler(derived)
    return Recipe(compiler.column(name, kind), tuple(compiler.reads), compiler.steps, tuple(compiler.compared))


def recipe_for_formula(formula: str, kind: Kind, derived: Mapping[str, str]) -> Recipe:
    compiler = _Compiler(derived)
    output = f"formula {kind}:{formula}"
    compiler.steps[output] = compiler.emit(parse(formula), kind)
    return Recipe(output, tuple(compiler.reads), compiler.steps, tuple(compiler.compared))


def work_out(formulas: Sequence[Recipe], columns: Mapping[str, pl.Series], rows: int) -> dict[str, pl.Series]:
    """The output of each formula."""
    if not formulas:
        return {}
    # Only what formulas read goes into a frame, since a frame may copy text to line its columns up.
    used = {read.alias: columns[read.alias] for recipe in formulas for read in recipe.reads}
    table = pl.LazyFrame(used or {"": pl.repeat(None, rows, eager=True)})
    steps = {alias: step for recipe in formulas for alias, step in recipe.steps.items()}
    for alias, step in steps.items():
        table = table.with_columns(step.alias(alias))
    return table.select(list({recipe.output for recipe in formulas})).collect(engine="in-memory").to_dict()


@dataclass
class _Compiler:
    derived: Mapping[str, str]
    reads: dict[Read, None] = field(default_factory=dict)
    steps: dict[str, pl.Expr] = field(default_factory=dict)
    kinds: dict[str, Kind | None] = field(default_factory=dict)
    inside: list[str] = field(default_factory=list)  # the derived columns that are being compiled, outermost first
    compared: list[tuple[str, str]] = field(default_factory=list)

    def column(self, name: str, kind: Kind) -> str:
        """The alias under which the column will be there, read from the source or derived."""
        if not self._is_derived(name):
            self.reads[Read(name, kind)] = None
            return Read(name, kind).alias
        alias = f"derived {kind}:{name}"
        if alias not in self.steps:
            self.steps[alias] = self._within(name, lambda node: self.emit(node, kind))
        return alias

    def emit(self, node: ast.expr, wanted: Kind) -> pl.Expr:
        """The node's value as the wanted kind. Flags and the numbers 0 and 1 convert, and nothing else."""
        own = self._kind(node)
        if own is None or own == wanted or (own, wanted) == ("text", "canonical"):
            return self._build(node, wanted)
        if wanted == "raw":
            return self._build(node, own)
        if (own, wanted) == ("flag", "number"):
            return self._build(node, own).cast(pl.Float64)
        if (own, wanted) == ("number", "flag"):
            return self._build(node, own).replace_strict([0.0, 1.0], [False, True], default=None)
        needed = _KIND_NAMES.get(wanted, "text")
        raise FormulaError(f"{ast.unparse(node)[:80]} is {_KIND_NAMES[own]}, where {needed} is needed")

    def _is_derived(self, name: str) -> bool:
        # In its own formula a name means the source's column, so `fee = "12 * fee"` works.
        is_own_formula = bool(self.inside) and self.inside[-1] == name
        return name in self.derived and not is_own_formula

    def _within(self, name: str, work: Callable[[ast.expr], Any]) -> Any:
        """Does `work` on a derived column's formula, and refuses circles."""
        if name in self.inside:
            raise FormulaError(f"columns depend on each other in a circle: {' -> '.join([*self.inside, name])}")
        if len(self.inside) >= MAX_CHAIN:
            raise FormulaError(f"derived columns build on each other more than {MAX_CHAIN} deep")
        self.inside.append(name)
        try:
            return work(parse(self.derived[name]))
        finally:
            self.inside.pop()

    def _kind(self, node: ast.expr) -> Kind | None:
        """What the node yields, or None if that is up to its use."""
        if (value := literal_of(node)) is not None:
            return _KIND_OF_LITERAL[type(value)]
        if (name := column_of(node)) is not None:
            if not self._is_derived(name):
                return None
            if name not in self.kinds:
                self.kinds[name] = self._within(name, self._kind)
            return self.kinds[name]
        match node:
            case ast.Compare() | ast.BoolOp() | ast.UnaryOp(op=ast.Not()) | ast.Call(func=ast.Name(id="empty")):
                return "flag"
            case ast.IfExp(body=body, orelse=other):
                return self._common_kind([body, other])
            case ast.Subscript(value=ast.Dict(values=values)):
                return self._common_kind(values)
        return "number"

    def _common_kind(self, nodes: list[ast.expr]) -> Kind | None:
        kinds = {self._kind(node) for node in nodes}
        order: tuple[Kind, ...] = ("text", "number", "flag")
        return next((kind for kind in order if kind in kinds), None)

    def _step(self, node: ast.expr, kind: Kind) -> pl.Expr:
        """A value that is used twice. Named, so that nesting does not double the expression at each level."""
        return self._named(self.emit(node, kind), f"{kind}:{ast.unparse(node)}")

    def _named(self, value: pl.Expr, what: str) -> pl.Expr:
        alias = f"part of {self.inside[-1:]} {what}"
        self.steps.setdefault(alias, value)
        return pl.col(alias)

    def _finite(self, value: pl.Expr, node: ast.expr) -> pl.Expr:
        named = self._named(value, f"unchecked:{ast.unparse(node)}")
        return pl.when(named.is_finite()).then(named)

    def _build(self, node: ast.expr, kind: Kind) -> pl.Expr:
        if (value := literal_of(node)) is not None:
            if kind == "canonical":
                return pl.lit(canonical(str(value)))
            return pl.lit(value, dtype=pl.Float64 if isinstance(value, float) else None)
        if (name := column_of(node)) is not None:
            column = pl.col(self.column(name, kind))
            return pl.when(column.is_finite()).then(column) if kind == "number" else column
        match node:
            case ast.BinOp(left=left, op=op, right=right):
                return self._finite(_OPERATORS[type(op)](self.emit(left, "number"), self.emit(right, "number")), node)
            case ast.UnaryOp(op=ast.Not(), operand=operand):
                return ~self.emit(operand, "flag")
            case ast.UnaryOp(op=sign, operand=operand):
                return self.emit(operand, "number") * (-1.0 if isinstance(sign, ast.USub) else 1.0)
            case ast.BoolOp(op=joint, values=values):
                join = pl.all_horizontal if isinstance(joint, ast.And) else pl.any_horizontal
                return join([self.emit(each, "flag") for each in values])
            case ast.IfExp(test=test, body=body, orelse=other):
                kind = "text" if kind == "raw" else kind
                holds = self._step(test, "flag")
                return pl.when(holds).then(self.emit(body, kind)).when(~holds).then(self.emit(other, kind))
            case ast.Compare():
                return self._compare(node)
            case ast.Subscript(value=ast.Dict() as table, slice=key):
                return self._look_up(table, key, "text" if kind == "raw" else kind)
            case ast.Call(func=ast.Name(id="empty"), args=[argument]):
                return self.emit(argument, self._kind(argument) or "text").is_null()
            case ast.Call(func=ast.Name(id="abs"), args=[argument]):
                return self.emit(argument, "number").abs()
            case ast.Call(func=ast.Name(id=function), args=[argument]):
                return self._finite(_FUNCTIONS[function](self.emit(argument, "number")), node)
            case ast.Call(func=ast.Name(id=function), args=arguments):
                parts = [self._step(each, "number") for each in arguments]
                extreme = pl.min_horizontal if function == "min" else pl.max_horizontal
                return pl.when(pl.all_horizontal([part.is_not_null() for part in parts])).then(extreme(parts))
        raise AssertionError(f"parse() let {ast.dump(node)} through")

    def _compare(self, node: ast.Compare) -> pl.Expr:
        if isinstance(options := node.comparators[0], ast.List | ast.Tuple | ast.Set):
            found = self._is_among(node.left, [exact_literal_of(each) for each in options.elts])
            return found if isinstance(node.ops[0], ast.In) else ~found
        sides = [node.left, *node.comparators]
        # a < b < c is a < b and b < c.
        pairs = zip(node.ops, pairwise(sides), strict=True)
        return pl.all_horizontal([self._compare_pair(op, left, right) for op, (left, right) in pairs])

    def _is_among(self, node: ast.expr, values: list[Any]) -> pl.Expr:
        if (name := column_of(node)) is not None and not self._is_derived(name):
            self.compared += [(name, value) for value in values if isinstance(value, str)]
        tested, values = self._spelled_alike(node, values)
        return tested.is_in(values)

    def _spelled_alike(self, node: ast.expr, values: list[Any]) -> tuple[pl.Expr, list[Any]]:
        """Spells both sides of a comparison alike, so that '1' finds 1.0 and 'True' finds true."""
        if isinstance(values[0], bool):
            return self._step(node, "flag"), values
        spellings = [canonical(str(value)) for value in values]
        if isinstance(values[0], str):
            # Unless the formula itself tells two spellings of a value apart.
            if any(map(has_other_spellings, values)) and len(set(spellings)) == len(set(values)):
                return self._step(node, "canonical"), spellings
            return self._step(node, "text"), values
        if any(abs(value) >= LARGE for value in values) and self._kind(node) is None:
            return self._step(node, "canonical"), spellings
        return self._step(node, "number"), [float(value) for value in values]

    def _compare_pair(self, op: ast.cmpop, left: ast.expr, right: ast.expr) -> pl.Expr:
        for node, value in ((left, literal_of(right)), (right, literal_of(left))):
            if isinstance(value, str) and isinstance(op, ast.Eq | ast.NotEq):
                is_equal = self._is_among(node, [value])
                return is_equal if isinstance(op, ast.Eq) else ~is_equal
        compare: Callable[[pl.Expr, pl.Expr], pl.Expr] = _OPERATORS[type(op)]
        kind = self._common_kind([left, right])
        if kind is None and isinstance(op, ast.Eq | ast.NotEq):
            # Two columns of unknown type: 1 equals 1.0, and text equals text.
            return compare(self._step(left, "canonical"), self._step(right, "canonical"))
        first, second = self._step(left, kind or "number"), self._step(right, kind or "number")
        compared = compare(first, second)
        for value in (literal_of(left), literal_of(right)):
            if isinstance(value, str) and re.match(_YEAR_LAST, value):
                raise FormulaError(f"{value!r} would be ordered as text; write a date as '2026-03-01'")
            if isinstance(value, str) and re.match(_ISO_MONTH, value):
                # Only this spelling of dates has their order, so any other cell has no answer.
                return pl.when(first.str.contains(_ISO_MONTH) & second.str.contains(_ISO_MONTH)).then(compared)
        if kind not in (None, "number") or not (self._may_be_large(left) and self._may_be_large(right)):
            return compared
        # Large whole numbers that are the same float are told apart by their digits.
        digits = self._digits(left), self._digits(right)
        by_digits = pl.when(first > 0).then(compare(*digits)).otherwise(compare(*reversed(digits)))
        return pl.coalesce(pl.when(first == second).then(by_digits), compared)

    def _may_be_large(self, node: ast.expr) -> bool:
        """Whether the node is a column or a large number.

        Arithmetic is in floats, so its results have no more digits.
        """
        value = exact_literal_of(node)
        if value is None:
            return column_of(node) is not None and self._kind(node) is None
        return not isinstance(value, str) and abs(value) >= LARGE

    def _digits(self, node: ast.expr) -> pl.Expr:
        if (value := exact_literal_of(node)) is None:
            return self._step(node, "digits")
        return pl.lit(sortable_digits(pl.Series([canonical(str(value))])).item(), pl.String)

    def _look_up(self, table: ast.Dict, key: ast.expr, kind: Kind) -> pl.Expr:
        wanted, keys = self._spelled_alike(key, [exact_literal_of(each) for each in table.keys])
        values = [literal_of(each) for each in table.values]
        if all(_KIND_OF_LITERAL.get(type(value)) == kind for value in values):
            return wanted.replace_strict(keys, values, default=None)
        branches = zip(keys, table.values, strict=True)
        return pl.coalesce([pl.when(wanted == pl.lit(each)).then(self.emit(value, kind)) for each, value in branches])
