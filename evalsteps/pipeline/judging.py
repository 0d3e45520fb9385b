"""The judging step: from what was measured to a `Result`."""

from collections.abc import Sequence
from dataclasses import replace

from evalsteps.config import Config, Gate
from evalsteps.engine.measure import Measurement, Measurements
from evalsteps.engine.study import Findings, Sections
from evalsteps.gates import Context, Names, judge_classes, judge_columns, judge_gate
from evalsteps.gates.absent import Expected
from evalsteps.gates.comparators import FindRuns
from evalsteps.gates.doubts import doubted_rows
from evalsteps.gates.every_column import StarColumns
from evalsteps.gates.judge import Judgement
from evalsteps.gates.recent import in_whole_periods, worse_of
from evalsteps.metrics import drifting_column
from evalsteps.metrics.built_in import drift
from evalsteps.pipeline.inputs import Inputs
from evalsteps.pipeline.planner import RunPlan
from evalsteps.result import ResultFields
from evalsteps.result.curves import DriftHistogram
from evalsteps.result.doubts import Doubt, as_notes, without_void
from evalsteps.result.money import Money
from evalsteps.result.rows import MODEL, Definition, MetricRow, status_of
from evalsteps.table.slices import period_columns_of


def judge(
    config: Config,
    gates: Sequence[Gate],
    plan: RunPlan,
    draft: ResultFields,
    inputs: Inputs,
    measurements: Measurements,
    findings: Sequence[Findings],
    context: Context,
) -> ResultFields:
    """Judges these of the config's gates. `draft` says where the figures came from, and what was noticed on the way."""
    reported = measurements.reported
    recent, windowed = plan.newest, inputs.data
    notes = without_void([*(note for found in findings for note in found.notes), *draft.notes])
    context = replace(context, doubts=[note for note in notes if isinstance(note, Doubt)])
    sections = Sections()
    for found in findings:
        money = sections.get("money", Money()) | found.sections.get("money", Money())
        sections.update(found.sections)
        sections["money"] = money
    of_columns = replace(context, reference=_columns_of_reference(measurements))
    watched = _watched(config, sections.get("drift", ()), reported, of_columns.reference)
    newest = measurements.by_population.get(recent.population) if recent else None

    def judged(gate: Gate) -> Judgement:
        if drifting_column(gate.metric):
            return judge_columns(gate, watched, reported, of_columns)
        if config.catalog.find(gate.metric).is_of_every_class:
            return judge_classes(gate, reported, context)
        judgement = judge_gate(gate, reported, context)
        if recent and newest and windowed.recent_window and gate in recent.gates:
            of_newest, metric = judge_gate(gate, [newest], context), config.catalog.find(gate.metric)
            if config.data.period and (metric.is_total or metric.is_row_count):
                of_newest = in_whole_periods(of_newest, windowed.periods["recent"])
            return worse_of(judgement, of_newest, windowed.recent_window)
        return judgement

    judgements = [judged(gate) for gate in gates]
    verdicts = [verdict for judgement in judgements for verdict in judgement.verdicts]
    notes += [note for judgement in judgements for note in judgement.notes]
    left_out = _figures_left_out(config, watched)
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
    return replace(
        draft,
        status=status_of(verdicts),
        gates=tuple(verdicts),
        notes=as_notes(notes),
        metric_rows=tuple(row for each in reported for row in _rows_of(each, context) if row.metric not in left_out),
        recent_metrics=tuple(_rows_of(newest, context)) if newest else None,
        baselines=tuple(measurements.judged.baseline_rows),
        definitions=definitions,
        **sections,
    )


def context_of(
    config: Config, plan: RunPlan, inputs: Inputs, measurements: Measurements, previous: FindRuns
) -> Context:
    """What gates need, but for the run's doubts."""
    return Context(
        previous=previous,
        reference=measurements.by_population[plan.compared.population] if plan.compared else None,
        period_columns=period_columns_of(config.data),
        names=Names(config.catalog, config.data.label_rule),
        currency=config.currency,
        doubts=(),
        expected=Expected(measurements.judged, inputs.data.periods),
        no_labels=inputs.no_labels,
        candidates=len(config.candidates or [MODEL]),
    )


def _rows_of(measurement: Measurement, context: Context) -> Sequence[MetricRow]:
    rows = [*measurement.metric_rows, *context.expected.metric_rows(measurement)]
    return doubted_rows(measurement.study, rows, context.doubts)


def _columns_of_reference(measurements: Measurements) -> Measurement | None:
    """The measurement that has the reference's own figures of the watched columns."""
    of_reference = (each for rows, each in measurements.by_population.items() if rows.source == "reference")
    return next((each for each in of_reference if any(one.of_column for one in each.study.metrics[MODEL])), None)


def _watched(
    config: Config, histograms: Sequence[DriftHistogram], reported: Sequence[Measurement], reference: Measurement | None
) -> StarColumns:
    """A column without bins is watched too, unless the reference has no value in it."""

    def empty_in(measured: Sequence[Measurement]) -> set[str]:
        names = {row.metric for each in measured for row in each.metric_rows if row.value == 1 and not row.slice}
        return {column for column in config.drift_columns if drift.name_of(drift.MISSING, column) in names}

    binned, never_filled = {histogram.column for histogram in histograms}, empty_in([reference] if reference else [])
    unbinned = [column for column in config.drift_columns if column not in binned | never_filled]
    vanished = {histogram.column for histogram in histograms if histogram.has_vanished}
    return StarColumns(
        binned=[column for column in config.drift_columns if column in binned],
        unbinned=unbinned,
        vanished=vanished | empty_in(reported).intersection(unbinned),
    )


def _figures_left_out(config: Config, watched: StarColumns) -> set[str]:
    """The names of the drift figures whose columns proved to be free text. One that a gate names is still reported."""
    others = [column for column in config.drift_columns if column not in watched.binned]
    names = {drift.name_of(family, column) for family in drift.FAMILIES for column in others}
    names -= {drift.name_of(drift.MISSING, column) for column in watched.unbinned}
    return names - {gate.metric for gate in config.gates}
