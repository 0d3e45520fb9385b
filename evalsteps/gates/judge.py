"""One gate, slice by slice."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from evalsteps.campaigns.trials.controls import trial_of
from evalsteps.config import Gate
from evalsteps.engine.measure import Measurement
from evalsteps.gates.comparators import Context, compare
from evalsteps.gates.doubts import withheld
from evalsteps.gates.evidence import Comparison, Evidence, Question
from evalsteps.gates.messages import Words, words_for
from evalsteps.gates.sequential import over_periods
from evalsteps.gates.standing import standing_failures
from evalsteps.metrics import Metric
from evalsteps.result import Note
from evalsteps.result.encoding import number
from evalsteps.result.rows import MODEL, GateStatus, Verdict
from evalsteps.support.spellings import MISSING_WORDS
from evalsteps.support.words import counted, suggestion
from evalsteps.table.no_labels import NoLabels
from evalsteps.table.slices import cut_of, slice_identity

_NO_VALUE = frozenset(MISSING_WORDS) - {"na"}  # in a slice's column, where NA may be a region
_STANDS = "An optimistic gate that has failed stays breached until its value is within the limit."


@dataclass(frozen=True)
class Judgement:
    verdicts: Sequence[Verdict]
    notes: Sequence[Note] = ()


class CannotJudge(Exception):
    """Its text completes a sentence that starts with the gate's title."""


def judge_gate(gate: Gate, measured: Sequence[Measurement], context: Context) -> Judgement:
    described = context.names.catalog.find(gate.metric)  # the catalog knows nothing of the data's classes
    if context.no_labels and _reads_labels(gate, described, context.no_labels):
        return Judgement([_without_labels(gate, described, context.no_labels)])
    try:
        question = question_of(gate, described, measured, context)
    except CannotJudge as why:
        return Judgement([undefined_verdict(gate, described, str(why))])
    comparison = over_periods(question, context) if gate.judge == "sequential" else compare(question, context)
    if not question.places and all(found.value is None for found in comparison.evidence):
        return Judgement(
            [undefined_verdict(gate, described, "cannot be judged: no row matches its where.")], comparison.notes
        )
    verdicts = _verdicts(question, comparison.evidence, context)
    objection, whole = _objection(question, comparison, verdicts) if gate.by else None, []
    if objection := objection or _lack_of_gaps(gate, comparison, verdicts):
        whole = [undefined_verdict(gate, described, f"cannot be judged: {objection}.")]
    verdicts = [withheld(verdict, gate, found) for verdict, found in zip(verdicts, comparison.evidence, strict=True)]
    return Judgement([*verdicts, *whole], comparison.notes)


def _verdicts(question: Question, evidence: Sequence[Evidence], context: Context) -> list[Verdict]:
    statuses = [_status(question, found) for found in evidence]
    passing = [found for found, (status, _) in zip(evidence, statuses, strict=True) if status == "pass"]
    standing, verdicts = standing_failures(question, passing, context), []
    for found, (status, is_too_thin) in zip(evidence, statuses, strict=True):
        failed_on = standing.get(slice_identity(found.slice))
        status = "fail" if failed_on else status
        words = words_for(question, found, status, is_too_thin, context.currency)
        if failed_on:
            remarks = (f"It failed in the run of {failed_on}.", *words.remarks)
            words = Words(words.line, remarks, (*words.caveats, _STANDS))
        verdicts.append(_verdict(question.gate, question.metric, found, status, words, question.confidence))
    return verdicts


def _reads_labels(gate: Gate, metric: Metric, no_labels: NoLabels) -> bool:
    """Whether the gate reads labels, also as a column to slice by or to watch.

    A figure that counts labels shows a feed that is down by itself.
    """
    if metric.needs_labels or no_labels.columns & {*gate.by, *gate.where, metric.of_column}:
        return True
    return metric.reads_labels and no_labels.due is not None


def _without_labels(gate: Gate, metric: Metric, no_labels: NoLabels) -> Verdict:
    if no_labels.due is None:
        return undefined_verdict(gate, metric, f"cannot be judged, since no row has a label: {no_labels.cause}")
    why = f"is skipped: it needs labels, and none are due before {no_labels.due}."
    return replace(undefined_verdict(gate, metric, why), status="skipped", labels_due=no_labels.due.isoformat())


def question_of(gate: Gate, described: Metric, measured: Sequence[Measurement], context: Context) -> Question:
    """The gate's question, with the metric as it was measured, and the estimator that has the gate's slices."""
    names = context.names
    found = [
        (metric, measurement)
        for measurement in measured
        for metric in measurement.study.metrics[MODEL]
        if metric.name == described.name or (metric.of_class and names.is_metric(metric.name, described))
    ]
    if not found and described.is_of_trial:
        controls = trial_of(measured[0].study)
        arms = controls.arms.names[1:] if controls else ()
        absent = str(described.of_class)
        raise CannotJudge(f"has no value: there is no arm {absent!r} besides the control. {suggestion(absent, arms)}")
    if not found:
        absent, classes = str(described.of_class), measured[0].overall.models[MODEL].classes
        raise CannotJudge(f"has no value: there is no class {absent!r}. {suggestion(absent, classes)}")
    metric, measurement = found[0]
    estimator = measurement.estimator_for(cut_of(gate))
    assert estimator is not None
    if gate.baseline is not None:
        view = estimator.models[MODEL]
        known = list(view.trial.baselines if metric.is_of_trial else view.baseline_costs)
        baseline = next((name for name in known if names.is_baseline(name, gate.baseline)), None)
        if baseline is None:
            hint = suggestion(gate.baseline, known)
            raise CannotJudge(f"has no value: there is no baseline {gate.baseline!r}. {hint}")
        assert metric.against_baseline is not None
        metric = metric.against_baseline(baseline)
    places = cut_of(gate).places_among(estimator.slices)
    empty = context.expected.absent(measurement, cut_of(gate)) if metric.is_row_count else ()
    return Question(
        gate=gate,
        metric=metric,
        measurement=measurement,
        estimator=estimator,
        places=places,
        absent=empty,
        candidates=context.candidates,
    )


def _status(question: Question, found: Evidence) -> tuple[GateStatus, bool]:
    """The status, and whether it would have been a pass had the figure rested on more rows."""
    too_small: GateStatus = "skipped" if question.gate.by else "undefined"
    if found.rows < question.needed_rows or found.lack:
        return too_small, False
    if found.is_excused:
        return "skipped", False
    if found.is_compared_with:
        return "pass", False
    status = _against_limits(question.gate, question.metric, found)
    if status == "pass" and found.support.rows < question.needed_support:
        return too_small, True
    return status, False


def _against_limits(gate: Gate, metric: Metric, found: Evidence) -> GateStatus:
    if gate.judge == "sequential":
        if found.accumulated is None:
            return "undefined"
        return "fail" if found.accumulated.since else "pass"
    at_minimum, at_maximum = found.held_to_limits(gate.judge)
    if found.value is None or at_minimum is None or at_maximum is None:
        return "undefined"
    limits = gate.limits(metric.direction)
    # Rounding goes with the value's size, which an outlier can make far larger than the end of the interval.
    rounding = found.rounding * (gate.judge != "optimistic" or at_minimum - at_maximum <= 2 * found.rounding)
    margin = min(at_minimum - limits.least, limits.most - at_maximum) + rounding
    if margin >= found.approximation_error:
        return "pass"
    return "fail" if margin < -found.approximation_error else "undefined"


def _objection(question: Question, comparison: Comparison, verdicts: Sequence[Verdict]) -> str | None:
    """Why a gate with `by` is breached as a whole, whatever its slices say."""
    if not question.slices_with_enough_rows:
        return f"no slice has the {question.needed_rows:,} {question.row_noun}s it needs"
    pairs = list(zip(comparison.evidence, verdicts, strict=True))
    if all(verdict.status == "skipped" for verdict in verdicts):
        own_slices = comparison.evidence[: len(question.places)]
        if all(found.is_excused for found in own_slices if found.rows >= question.needed_rows):
            return comparison.objection
    judged_slices = [found.slice for found, verdict in pairs if verdict.status != "skipped"]
    for column in question.gate.by if judged_slices else ():
        if all((values[column] or "").lower() in _NO_VALUE for values in judged_slices):
            return f"{column} is empty in every slice that has enough rows"
    judged = sum(found.actual_rows for found, verdict in pairs if verdict.status != "skipped")
    everyone = sum(found.actual_rows for found in comparison.evidence)
    if 2 * judged >= everyone:
        return None
    rows = counted(everyone, question.row_noun)
    return f"the slices that can be judged hold {judged:,} of its {rows}, which is less than half"


def _lack_of_gaps(gate: Gate, comparison: Comparison, verdicts: Sequence[Verdict]) -> str | None:
    """A slice that is compared with itself, or with little more, shows nothing."""
    if not gate.is_gap or any(verdict.is_breach for verdict in verdicts):
        return None
    pairs = zip(comparison.evidence, verdicts, strict=True)
    gaps = sum(verdict.status == "pass" and not found.is_compared_with for found, verdict in pairs)
    if gaps >= (2 if gate.versus == "overall" and gate.by else 1):
        return None
    return "a gap needs two slices with enough rows, and there is no second one"


def undefined_verdict(gate: Gate, metric: Metric, why: str) -> Verdict:
    """An `undefined` verdict on the gate as a whole."""
    no_evidence = Evidence(slice=dict(cut_of(gate).where), rows=0)
    return _verdict(gate, metric, no_evidence, "undefined", Words(f"{gate.title} {why}"), gate.confidence)


def _verdict(
    gate: Gate, metric: Metric, found: Evidence, status: GateStatus, words: Words, confidence: float
) -> Verdict:
    limits = gate.limits(metric.direction)
    return Verdict(
        name=gate.title,
        metric=gate.metric,
        slice=found.slice,
        value=found.value,
        status=status,
        severity=gate.severity,
        low=found.low,
        high=found.high,
        min=number(limits.least),
        max=number(limits.most),
        unit="share" if gate.relative else metric.unit,
        versus=gate.versus_in_words,
        baseline=gate.baseline,
        message=words.line.rstrip(),
        remarks=words.remarks or None,
        caveats=words.caveats or None,
        rows=found.rows,
        judge=gate.judge,
        confidence=confidence,
        basis=metric.basis,
        model_value=found.own if gate.versus else None,
        other_value=found.other,
        compared_with=found.compared_with,
        periods=found.accumulated.periods if found.accumulated else None,
        since=found.accumulated.since if found.accumulated else None,
    )
