"""The judging step: from what was measured to a `Result`."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from evalsteps.config import Config
from evalsteps.engine.measure import Measurements
from evalsteps.engine.study import Findings, Sections
from evalsteps.gates import Context, Names, judge_gate
from evalsteps.history.previous import PreviousRuns
from evalsteps.history.runs import History
from evalsteps.result import Result, ResultFields
from evalsteps.result.rows import Definition, status_of
from evalsteps.validate import Population
from evalsteps.validate.slices import period_columns_of


def judge(
    config: Config,
    draft: ResultFields,
    measurements: Measurements,
    findings: Sequence[Findings],
    reference: Population | None,
) -> Result:
    """`draft` already says where the figures came from, and what was noticed on the way."""
    history, reported = History.of(config), measurements.reported
    context = Context(
        previous=partial(PreviousRuns, history, draft.as_of),
        reference=measurements.by_population[reference] if reference else None,
        period_columns=period_columns_of(config.data),
        names=Names(config.catalog, config.data.label_rule),
        currency=config.currency,
    )
    judgements = [judge_gate(gate, reported, context) for gate in config.gates]
    verdicts = [verdict for judgement in judgements for verdict in judgement.verdicts]
    sections = Sections()
    for found in findings:
        sections.update(found.sections)
    notes = [note for found in findings for note in found.notes]
    notes += [*draft.notes, *(note for judgement in judgements for note in judgement.notes), *history.notes]
    definitions = {
        metric.name: Definition(
            meaning=metric.meaning,
            direction=metric.direction,
            unit=metric.unit,
            formula=metric.own_formula,
            estimate_of=metric.estimate_of,
        )
        for measurement in reported
        for of_model in measurement.study.metrics.values()
        for metric in of_model
    }
    fields = replace(
        draft,
        status=status_of(verdicts),
        gates=tuple(verdicts),
        notes=tuple(dict.fromkeys(notes)),
        metric_rows=tuple(row for measurement in reported for row in measurement.metric_rows),
        baselines=tuple(measurements.judged.baseline_rows),
        definitions=definitions,
        **sections,
    )
    return Result(fields)
