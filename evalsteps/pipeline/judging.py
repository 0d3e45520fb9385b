"""The judging step: from what was measured to a `Result`."""

from collections.abc import Sequence
from dataclasses import replace

from evalsteps import metrics
from evalsteps.config import Config
from evalsteps.engine.measure import Measurements
from evalsteps.engine.study import Findings, Sections
from evalsteps.gates import OtherRuns, judge_gate
from evalsteps.history.previous import previous_runs
from evalsteps.history.runs import History
from evalsteps.result import Result, ResultFields
from evalsteps.result.rows import Definition, status_of
from evalsteps.validate import Population
from evalsteps.validate.slices import periods_of


def judge(
    config: Config,
    origin: ResultFields,
    measurements: Measurements,
    findings: Sequence[Findings],
    reference: Population | None,
) -> Result:
    """`origin` says where the figures came from, and what was noticed on the way."""
    history, reported = History.of(config), measurements.reported
    other_runs = OtherRuns(
        previous=lambda gate: previous_runs(history, gate, origin.as_of),
        reference=measurements.by_population[reference] if reference else None,
        timeless=periods_of(config.data),
    )
    verdicts = []
    for gate in config.gates:
        verdicts += judge_gate(gate, metrics.find(gate.metric, config.task), reported, other_runs, config.currency)
    sections = Sections()
    for found in findings:
        sections.update(found.sections)
    notes = [*(note for found in findings for note in found.notes), *origin.notes, *history.notes]
    definitions = {
        metric.name: Definition(meaning=metric.meaning, direction=metric.direction, unit=metric.unit)
        for measurement in reported
        for of_model in measurement.study.metrics.values()
        for metric in of_model
    }
    fields = replace(
        origin,
        status=status_of(verdicts),
        gates=tuple(verdicts),
        notes=tuple(dict.fromkeys(notes)),
        metric_rows=tuple(row for measurement in reported for row in measurement.metric_rows),
        baselines=tuple(measurements.judged.baseline_rows),
        definitions=definitions,
        **sections,
    )
    return Result(fields)
