"""The judging step: from what was measured to a `Result`."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial

from evalsteps.config import Config
from evalsteps.engine.measure import Measurement, Measurements
from evalsteps.engine.study import MODEL, Findings, Sections
from evalsteps.gates import Context, Names, judge_columns, judge_gate
from evalsteps.history.previous import PreviousRuns
from evalsteps.history.runs import History
from evalsteps.metrics import drift, drifting_column
from evalsteps.result import Result, ResultFields
from evalsteps.result.rows import Definition, status_of
from evalsteps.validate import Population
from evalsteps.validate.no_labels import NoLabels
from evalsteps.validate.slices import period_columns_of


def judge(
    config: Config,
    draft: ResultFields,
    measurements: Measurements,
    findings: Sequence[Findings],
    reference: Population | None,
    no_labels: NoLabels | None,
) -> Result:
    """`draft` already says where the figures came from, and what was noticed on the way."""
    history, reported = History.of(config), measurements.reported
    context = Context(
        previous=partial(PreviousRuns, history, draft.as_of),
        reference=measurements.by_population[reference] if reference else None,
        period_columns=period_columns_of(config.data),
        names=Names(config.catalog, config.data.label_rule),
        currency=config.currency,
        no_labels=no_labels,
    )
    sections = Sections()
    for found in findings:
        sections.update(found.sections)
    histograms = sections.get("drift", ())
    binned = {histogram.column for histogram in histograms}
    columns = [column for column in config.drift_columns if column in binned]
    vanished = {histogram.column for histogram in histograms if histogram.has_vanished}
    of_columns = replace(context, reference=_columns_of_reference(measurements))
    judgements = [
        judge_columns(gate, columns, vanished, reported, of_columns)
        if drifting_column(gate.metric)
        else judge_gate(gate, reported, context)
        for gate in config.gates
    ]
    verdicts = [verdict for judgement in judgements for verdict in judgement.verdicts]
    notes = [note for found in findings for note in found.notes]
    notes += [*draft.notes, *(note for judgement in judgements for note in judgement.notes), *history.notes]
    left_out = _figures_of_unbinned(config, binned)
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
        if metric.name not in left_out
    }
    fields = replace(
        draft,
        status=status_of(verdicts),
        gates=tuple(verdicts),
        notes=tuple(dict.fromkeys(notes)),
        metric_rows=tuple(
            row for measurement in reported for row in measurement.metric_rows if row.metric not in left_out
        ),
        baselines=tuple(measurements.judged.baseline_rows),
        definitions=definitions,
        **sections,
    )
    return Result(fields)


def _columns_of_reference(measurements: Measurements) -> Measurement | None:
    """That which has the reference's own figures of the watched columns."""
    of_reference = (each for rows, each in measurements.by_population.items() if rows.source == "reference")
    return next((each for each in of_reference if any(one.of_column for one in each.study.metrics[MODEL])), None)


def _figures_of_unbinned(config: Config, binned: Collection[str]) -> set[str]:
    """They were declared before the columns proved to be free text. One that a gate names is still reported."""
    unbinned = [column for column in config.drift_columns if column not in binned]
    names = {drift.name_of(family, column) for family in drift.FAMILIES for column in unbinned}
    return names - {gate.metric for gate in config.gates}
