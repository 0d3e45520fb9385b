"""The formula of a metric: terms that are worked out row by row inside sum() and mean(), and arithmetic on those.

Both parts are ordinary formulas. What they read that is no column of the data goes under a name that starts with a NUL,
which no column has.
"""

import ast
from collections.abc import Mapping
from dataclasses import dataclass, field

from evalsteps.formulas.compiler import Recipe, recipe_for_formula
from evalsteps.formulas.syntax import FUNCTIONS, FormulaError, column_of, literal_of, parse, tree_of
from evalsteps.support.spellings import canonical
from evalsteps.support.words import suggestion

AGGREGATES = ("sum", "mean")
ROW_FIELDS = {name: f"\0row.{name}" for name in ("label", "prediction", "score")}
_SCORE_OF = "\0row.score of "  # and a class


def is_row_field(name: str) -> bool:
    return name.startswith("\0row.")


def scored_class(name: str) -> str | None:
    """The class whose probability is read under this name, if one is."""
    return name.removeprefix(_SCORE_OF) if name.startswith(_SCORE_OF) else None


@dataclass(frozen=True)
class Aggregate:
    name: str  # under which the outer formula reads it
    is_mean: bool
    term: Recipe


@dataclass(frozen=True)
class MetricFormula:
    text: str  # in one spelling, so that spaces and brackets make no other metric
    derived: Mapping[str, str]  # the derived columns that it reads, however indirectly
    classes_named: tuple[str | float, ...]  # what it tests a row's label or prediction for
    aggregates: tuple[Aggregate, ...]
    outer: Recipe
    denominators: tuple[frozenset[str], ...]  # for each division by aggregates, their names
    is_mean: bool  # whether it is linear in means, and so itself the mean of a value in each row

    @property
    def in_full(self) -> str:
        """All that says what it measures."""
        columns = (f"{name} = {ast.unparse(parse(formula))}" for name, formula in sorted(self.derived.items()))
        return "; ".join([self.text, *columns])

    def reads_row(self, row_field: str) -> bool:
        return any(name.startswith(ROW_FIELDS[row_field]) for name in self._names_read)

    @property
    def scores_read(self) -> list[str | None]:
        """The class of each `row.score['cat']`, and None for a plain `row.score`."""
        return [scored_class(name) for name in self._names_read if name.startswith(ROW_FIELDS["score"])]

    @property
    def _names_read(self) -> list[str]:
        return list(dict.fromkeys(read.name for each in self.aggregates for read in each.term.reads))


def metric_formula(
    formula: str,
    derived: Mapping[str, str],
    has_named_classes: bool,
    spellings: Mapping[str | float, str] | None = None,
) -> MetricFormula:
    """Raises FormulaError. With `has_named_classes`, a row's label and prediction are text, and otherwise numbers.

    `spellings` has the data's name for classes that the formula names.
    """
    splitter = _Splitter(spellings or {})
    try:
        text = ast.unparse(tree_of(formula))
        outer = splitter.visit(tree_of(formula))
    except RecursionError:
        raise FormulaError("the formula nests too deeply") from None
    if not splitter.terms:
        raise FormulaError("it needs a sum(...) or a mean(...) over the rows")
    numbers = [*splitter.scores, *(() if has_named_classes else ROW_FIELDS.values())]
    aggregates = []
    for name, (call, term) in splitter.terms.items():
        recipe = _compile(term, {**derived, **_as_numbers(*numbers)}, f"in {call[:80]}: ")
        aggregates.append(Aggregate(name, is_mean=call.startswith("mean"), term=recipe))
    divisors = (node.right for node in ast.walk(outer) if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Div))
    denominators = (frozenset(filter(None, map(_column_at, ast.walk(divisor)))) for divisor in divisors)
    return MetricFormula(
        text=text,
        derived=_read_by([term for _, term in splitter.terms.values()], derived),
        classes_named=tuple(dict.fromkeys(splitter.classes_named)),
        aggregates=tuple(aggregates),
        outer=_compile(outer, _as_numbers(*splitter.terms), ""),
        denominators=tuple(filter(None, denominators)),
        is_mean=all(each.is_mean for each in aggregates) and _is_linear(outer),
    )


def _is_linear(node: ast.expr) -> bool:
    def is_constant(part: ast.expr) -> bool:
        return not any(map(_column_at, ast.walk(part)))

    match node:
        case ast.BinOp(left=left, op=ast.Add() | ast.Sub(), right=right):
            return _is_linear(left) and _is_linear(right)
        case ast.BinOp(left=left, op=ast.Mult() | ast.Div(), right=right) if is_constant(right):
            return _is_linear(left)
        case ast.BinOp(left=left, op=ast.Mult(), right=right) if is_constant(left):
            return _is_linear(right)
        case ast.UnaryOp(op=ast.USub() | ast.UAdd(), operand=operand):
            return _is_linear(operand)
    return is_constant(node) or _column_at(node) is not None


def _read_by(terms: list[ast.expr], derived: Mapping[str, str]) -> dict[str, str]:
    found: dict[str, str] = {}
    while terms:
        for node in ast.walk(terms.pop()):
            name = column_of(node) if isinstance(node, ast.expr) else None
            if name is not None and name in derived and name not in found:
                found[name] = derived[name]
                terms.append(parse(derived[name]))
    return found


def _as_numbers(*names: str) -> dict[str, str]:
    """Derived columns that fix the kind of these, which is otherwise up to their use."""
    return {name: f"+col({name!r})" for name in names}


def _column_at(node: ast.AST) -> str | None:
    return column_of(node) if isinstance(node, ast.Call) else None


def _compile(node: ast.expr, derived: Mapping[str, str], place: str) -> Recipe:
    try:
        return recipe_for_formula(ast.unparse(node), "number", derived)
    except FormulaError as error:
        message = str(error)
        for name in (*ROW_FIELDS.values(), *(name for name in derived if name.startswith("\0"))):
            message = message.replace(ast.unparse(_column(name)), name[1:])
        raise FormulaError(place + message) from None


def _column(name: str) -> ast.expr:
    return ast.Call(ast.Name("col"), [ast.Constant(name)], [])


def _mistake(node: ast.expr, what: str) -> FormulaError:
    line = f"line {node.lineno}, " if node.lineno > 1 else ""
    return FormulaError(f"at {line}character {node.col_offset + 1}, {ast.unparse(node)[:80]} {what}")


@dataclass
class _Splitter(ast.NodeTransformer):
    """Takes the aggregates out of a formula, and leaves a column in the place of each."""

    spellings: Mapping[str | float, str]
    classes_named: list[str | float] = field(default_factory=list)
    terms: dict[str, tuple[str, ast.expr]] = field(default_factory=dict)  # by name: the call as written, and its term
    scores: list[str] = field(default_factory=list)  # the names under which classes' probabilities are read
    is_inside: bool = False

    def visit_Call(self, node: ast.Call) -> ast.expr:
        if column_of(node) is not None:
            return self._per_row(node, node)
        function = node.func.id if isinstance(node.func, ast.Name) else None
        if function in AGGREGATES:
            return self._aggregate(node)
        if function not in FUNCTIONS:
            hint = suggestion(function or "", (*AGGREGATES, *FUNCTIONS))
            raise _mistake(node, f"calls no function of formulas. {hint}")
        return ast.Call(node.func, [self.visit(argument) for argument in node.args], node.keywords)

    def visit_Name(self, node: ast.Name) -> ast.expr:
        return node if column_of(node) is None else self._per_row(node, node)

    def visit_Attribute(self, node: ast.Attribute) -> ast.expr:
        if not (isinstance(node.value, ast.Name) and node.value.id == "row" and node.attr in ROW_FIELDS):
            raise _mistake(node, 'is not row.label, row.prediction or row.score; write a name with a dot as col("a.b")')
        return self._per_row(node, _column(ROW_FIELDS[node.attr]))

    def visit_Subscript(self, node: ast.Subscript) -> ast.AST:
        if not isinstance(node.value, ast.Attribute):
            return self.generic_visit(node)
        named = literal_of(node.slice)
        if ast.unparse(node.value) != "row.score":
            raise _mistake(node, "takes an element of what is one value in each row")
        if named is None:
            raise _mistake(node, "needs a class in its brackets, as in row.score['cat']")
        self.scores.append(_SCORE_OF + self.spellings.get(named, canonical(str(named))))
        self.classes_named.append(named)
        return self._per_row(node, _column(self.scores[-1]))

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        is_test = all(isinstance(op, ast.Eq | ast.NotEq | ast.In | ast.NotIn) for op in node.ops)
        sides = [node.left, *node.comparators]
        if is_test and any(isinstance(side, ast.Attribute) and side.attr != "score" for side in sides):
            node.left, *node.comparators = map(self._as_class, sides)
        return self.generic_visit(node)

    def _as_class(self, node: ast.expr) -> ast.expr:
        if isinstance(node, ast.List | ast.Tuple | ast.Set):
            return ast.List([self._as_class(each) for each in node.elts])
        named = literal_of(node)
        if named is None or isinstance(named, bool):
            return node
        self.classes_named.append(named)
        return ast.Constant(self.spellings[named]) if named in self.spellings else node

    def _per_row(self, written: ast.expr, column: ast.expr) -> ast.expr:
        if not self.is_inside:
            raise _mistake(written, "has a value in each row, so it belongs inside sum(...) or mean(...)")
        return column

    def _aggregate(self, node: ast.Call) -> ast.expr:
        if self.is_inside:
            raise _mistake(node, "is inside another sum or mean, which one pass over the rows cannot work out")
        if len(node.args) != 1 or node.keywords:
            raise _mistake(node, "takes one value per row")
        call = ast.unparse(node)
        self.is_inside = True
        self.terms[f"\0{call}"] = (call, self.visit(node.args[0]))
        self.is_inside = False
        return _column(f"\0{call}")
