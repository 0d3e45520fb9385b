"""The parts of a run: each window that gates ask for, and each version of the model, is judged by itself."""

from collections.abc import Sequence
from dataclasses import replace

from evalsteps.config import Config, Gate
from evalsteps.gates.judge import undefined_verdict
from evalsteps.gates.waivers import waived
from evalsteps.gates.whereabouts import notes_on_estimates
from evalsteps.metrics import drifting_column
from evalsteps.metrics.built_in.drift import EVERY_COLUMN
from evalsteps.pipeline.judged_window import AsOfDay
from evalsteps.pipeline.outages import without_drift
from evalsteps.pipeline.versions import Versions, is_by_version, is_output
from evalsteps.result import ResultFields, leading
from evalsteps.result.doubts import as_notes
from evalsteps.result.origin import OUTAGE
from evalsteps.result.parts import RunPart
from evalsteps.result.remarks import with_full_line
from evalsteps.result.rows import MODEL, MetricRow, Slice, Verdict, status_of

_OF_GATES = frozenset({OUTAGE, "nothing_to_compare", "slice_vanished"})  # notes that do not just repeat the audit's


def judged_in_parts(config: Config, run: AsOfDay) -> ResultFields:
    """The result's figures are those of `data.window`. The first part with invalid rows gives the result."""
    result = _by_version(config, [gate for gate in config.gates if gate.window is None], run, span=None)
    for span in dict.fromkeys(gate.window for gate in config.gates if gate.window):
        if result.problems:
            break
        gates = [gate for gate in config.gates if gate.window == span]
        other = _by_version(_for_window(config, span, gates), gates, replace(run, verdicts_only=True), span)
        other = replace(other, gates=tuple(_with_days(verdict, other) for verdict in other.gates))
        result = _with_part(result, other, span, version=None)
    if result.problems:
        return result
    places = {gate.title: place for place, gate in reversed(list(enumerate(config.gates)))}
    is_mixed = result.parts or config.outages  # otherwise they are in order, even if two gates have one title
    in_order = sorted(result.gates, key=lambda verdict: places[verdict.name]) if is_mixed else result.gates
    verdicts = tuple(waived(verdict, config.waivers or (), result.as_of) for verdict in in_order)
    estimates = {name for name, each in result.definitions.items() if each.estimate_of}
    drifted = dict.fromkeys(drifting_column(each.metric) for each in verdicts if each.status == "fail")
    suspicion = notes_on_estimates(list(filter(None, drifted)), bool(estimates))
    verdicts = tuple(
        each.with_remarks("It is suspect.", first=True).with_caveats(suspicion[0].message)
        if suspicion and each.status == "pass" and each.metric in estimates
        else each
        for each in verdicts
    )
    notes = as_notes([*result.notes, *run.history.notes, *suspicion])
    return replace(result, gates=tuple(map(with_full_line, verdicts)), status=status_of(verdicts), notes=notes)


def _by_version(config: Config, gates: Sequence[Gate], run: AsOfDay, span: str | None) -> ResultFields:
    """One window. Of a gate on every column, only the model's own columns are judged by version."""
    if config.model.version is None:
        return run.judged(config, gates)
    own = [gate for gate in gates if is_by_version(config, gate)]
    shared = [gate for gate in gates if gate not in own or drifting_column(gate.metric) == EVERY_COLUMN]
    result = run.judged(config, shared)
    if result.problems:
        return result
    versions = Versions(config, run)
    if versions.problem:
        return replace(run.draft, problems=(versions.problem,))
    verdicts = tuple(verdict for verdict in result.gates if not is_output(config, verdict.column))
    result = replace(result, gates=verdicts, versions=tuple(version.name for version in versions.found))
    for version in versions.found if own else ():
        result = _with_part(result, versions.judged(version, own), span, {config.model.version: version.name})
        if result.problems:
            return result
    judged = {verdict.name for verdict in result.gates}
    why = "cannot be judged: no version has rows for it."
    absent = [
        undefined_verdict(gate, config.catalog.find(gate.metric), why) for gate in own if gate.title not in judged
    ]
    return replace(result, gates=(*versions.without_thin_ones(result.gates), *absent))


def _for_window(config: Config, span: str, gates: Sequence[Gate]) -> Config:
    data = config.data.model_copy(update={"window": span})
    config = config.model_copy(update={"data": data, "gates": tuple(gates)})
    return config if any(drifting_column(gate.metric) for gate in gates) else without_drift(config)


def _with_part(result: ResultFields, part: ResultFields, span: str | None, version: Slice | None) -> ResultFields:
    """Adds the verdicts of a window or of a version, and the figures that a later run compares with."""
    if part.problems:
        return part
    gated = {leading.ROWS, *(verdict.metric for verdict in part.gates)}

    def is_kept(row: MetricRow) -> bool:
        return row.model == MODEL and (row.metric in gated or "[" in row.metric)  # a class may be spelt otherwise

    own = RunPart(
        span=span,
        version=version,
        window=part.window,
        recent_window=part.recent_window,
        metric_rows=tuple(filter(is_kept, part.metric_rows)),
        recent_metrics=tuple(filter(is_kept, part.recent_metrics or ())) or None,
        baselines=part.baselines,
    )
    return replace(
        result,
        gates=(*result.gates, *part.gates),
        notes=as_notes([*result.notes, *(note for note in part.notes if note.is_doubt or note.code in _OF_GATES)]),
        definitions={**part.definitions, **result.definitions},
        parts=(*(result.parts or ()), own, *(part.parts or ())),
    )


def _with_days(verdict: Verdict, judged: ResultFields) -> Verdict:
    if verdict.window:  # it names the newest rows' days already
        return verdict
    definition = judged.definitions.get(verdict.metric)
    is_recent = drifting_column(verdict.metric) or (definition and definition.estimate_of)
    window = (is_recent and judged.recent_window) or judged.window
    return verdict.with_remarks(f"Rows {window.days}.", first=True) if window else verdict
