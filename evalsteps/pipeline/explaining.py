"""What [explain] asks of the judged rows and of the reference. None of it may change a verdict or another figure."""

from collections.abc import Sequence
from dataclasses import replace

from evalsteps.analyses.explain import without_reference
from evalsteps.config import Config, Gate
from evalsteps.config.explain import cause_roles, explained_metric
from evalsteps.metrics import Need
from evalsteps.pipeline.inputs import Inputs
from evalsteps.pipeline.studies import Evaluation, on_reference
from evalsteps.result import Note
from evalsteps.support.bad_data import BadData
from evalsteps.support.spill import Spill
from evalsteps.support.workers import Workers
from evalsteps.table import Population, Table, validate


def with_explaining(config: Config, evaluations: Sequence[Evaluation]) -> list[Evaluation]:
    """The first is of the judged rows, and gains the columns if it has ids.

    Without ids a row's bucket follows from its contents, and more contents would move every interval. The rows are then
    evaluated apart, as the reference always is.
    """
    judged, *others = evaluations
    if config.explain is None or config.data.label is None:
        return [judged, *others]
    if config.data.id:
        found = [_with_columns(config, judged), *others]
    else:
        found = [judged, *others, _with_columns(config, _apart(judged))]
    name = explained_metric(config)
    if config.reference and config.catalog.find(name).needs != "champion":
        reference = on_reference(config, [Gate(metric=name, versus="reference", min=0)])
        found.append(_with_columns(config, _apart(reference)))
    return found


def _apart(evaluation: Evaluation) -> Evaluation:
    """The same rows and models, with no slices, baselines or metrics to measure."""
    population = replace(evaluation.population, only_explains=True, cuts=(), min_label_coverage=0.0, own_schema=None)
    needs_met = {model: set[Need]() for model in evaluation.needs_met}
    return replace(evaluation, population=population, needs_met=needs_met)


def _with_columns(config: Config, evaluation: Evaluation) -> Evaluation:
    roles, population = cause_roles(config), evaluation.population
    population = replace(population, roles={**population.roles, **roles}, optional=population.optional | set(roles))
    return replace(evaluation, population=population)


def validate_for_explaining(population: Population, inputs: Inputs, spill: Spill, workers: Workers) -> Table | Note:
    """A note instead of the table, where the reference is unfit."""
    if inputs.unfit_to_explain:
        return without_reference(inputs.unfit_to_explain)
    try:
        return validate(population, inputs.datasets[population.source], spill, workers)
    except BadData as error:
        return without_reference(error.problems[0].without_cells)
