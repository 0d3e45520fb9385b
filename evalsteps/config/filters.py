"""The formula that picks one audit's rows from a table that several share."""

import ast
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from evalsteps.config.mistakes import Mistake, under
from evalsteps.config.sections import Config
from evalsteps.formulas.compiler import Recipe, recipe_for_formula
from evalsteps.formulas.syntax import FormulaError, parse


@dataclass(frozen=True)
class RowFilter:
    setting: str  # where the config states it
    formula: str
    derived: Mapping[str, str]  # the formulas under [columns]
    is_inherited: bool = False  # then a source with none of its columns is taken whole

    @property
    def recipe(self) -> Recipe:
        return recipe_for_formula(self.formula, "flag", self.derived)

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(read.name for read in self.recipe.reads))

    @property
    def excluded_texts(self) -> set[str]:
        """The texts that a condition leaves out, as `model != 'test'` does."""
        found: set[str] = set()
        for condition in self.conditions:
            match parse(condition.formula):
                case ast.Compare(ops=[ast.NotEq() | ast.NotIn()]):
                    found |= {text for _, text in condition.recipe.compared}
        return found

    @property
    def conditions(self) -> list["RowFilter"]:
        """The parts that `and` joins. A row that fails one of them is left out, whatever the others say."""
        match parse(self.formula):
            case ast.BoolOp(op=ast.And(), values=values):
                parts = [RowFilter(self.setting, ast.unparse(value), self.derived) for value in values]
                return [condition for part in parts for condition in part.conditions]
        return [self]


def filters_of(config: Config) -> dict[str, RowFilter]:
    """The row filters, by the section that they apply to.

    A reference without a filter takes the data's, as it takes its columns.
    """
    filters = {
        section: RowFilter(f"{section}.filter", source.filter, config.derived)
        for section, source in config.sources.items()
        if source.filter
    }
    if config.data.filter and "reference" not in filters:
        filters["reference"] = RowFilter("data.filter", config.data.filter, config.derived, is_inherited=True)
    return filters


def filter_mistakes(config: Config) -> Iterator[Mistake]:
    for row_filter in filters_of(config).values():
        if row_filter.is_inherited:
            continue
        try:
            recipe_for_formula(row_filter.formula, "flag", row_filter.derived)
        except FormulaError as error:
            yield under(row_filter.setting, str(error))
        except RecursionError:
            yield under(row_filter.setting, "its formulas, taken together, nest too deeply")
