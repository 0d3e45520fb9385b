"""Doubts on the texts that formulas test for. Each is about what the formula is used for."""

from collections.abc import Iterable, Iterator

from evalsteps.config.roles import Purpose, rule_key, slice_key
from evalsteps.metrics.built_in.money import REDEEMED, TREATED
from evalsteps.result import doubts
from evalsteps.result.doubts import Doubt, Ground, doubt
from evalsteps.sources.assembly.comparisons import TextTest
from evalsteps.table.columns import Columns
from evalsteps.table.population import Population

_BY_PURPOSE: dict[Purpose, Ground] = {
    "label": doubts.LABELS,
    "amount": doubts.PRICES,
    "outlay": doubts.PRICES,
    "share": doubts.PRICES,
    "outcome": doubts.OUTCOMES,
    "propensity": doubts.OUTCOMES,
}


def doubts_on_texts(tests: Iterable[TextTest], population: Population, columns: Columns) -> Iterator[Doubt]:
    for test in tests:
        keys = [key for key, recipe in columns.recipes.items() if (test.column, test.text) in recipe.compared]
        about = [ground for key in keys for ground in _grounds_of(key, population, test)]
        if not test.matches:
            yield test.matches_nothing(doubt("value_matches_nothing", "", about))
        elif test.near_misses:
            yield doubt("value_near_miss", test.misses_some, about)


def _grounds_of(key: str, population: Population, test: TextTest) -> list[Ground]:
    """Every figure rests on a role that is not named here, such as the score or the weight."""
    purpose = population.roles[key].purpose
    if key in (TREATED, REDEEMED, *(slice_key(column) for cut in population.groups for column in cut.columns)):
        return [doubts.OUTCOMES, doubts.slicing(population.roles[key].text)]
    match purpose:
        case "term":
            return [doubts.text_in(test.column, test.text)]
        case "slice":
            return [doubts.slicing(population.roles[key].text)]
        case "flag":
            return [doubts.BASELINES, doubts.baseline(key.removeprefix(rule_key("")))]
        case "feature" | "cause" | "derived":  # what uses such a column has a role of its own
            return []
    return [_BY_PURPOSE.get(purpose, doubts.ROWS)]
