"""One gate, slice by slice."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from evalsteps.config import Gate
from evalsteps.engine.estimate import Estimator
from evalsteps.engine.measure import Measurement
from evalsteps.engine.study import MODEL
from evalsteps.gates import messages
from evalsteps.gates.comparators import COMPARATORS, OtherRuns
from evalsteps.gates.evidence import Evidence, Question, limits_of
from evalsteps.metrics import Metric
from evalsteps.result.encoding import number
from evalsteps.result.rows import GateStatus, Verdict
from evalsteps.support.words import suggestion
from evalsteps.validate.classes import plain
from evalsteps.validate.slices import cut_of


class _CannotJudge(Exception):
    """Its text completes a sentence that starts with the gate's title."""


def judge_gate(
    gate: Gate, described: Metric, measured: Sequence[Measurement], other_runs: OtherRuns, currency: str
) -> list[Verdict]:
    """`described` is the gate's metric as the catalog has it, which knows nothing of the data's classes."""
    try:
        metric, estimator = _find_metric(gate, described, measured)
        places = estimator.grouping.places_of(cut_of(gate))
        if not places:
            raise _CannotJudge("cannot be judged: no row matches its where.")
    except _CannotJudge as why:
        return [_undefined(gate, described, str(why))]

    needed = gate.min_rows if metric.needs_labels or metric.needs_min_rows else 0
    labelled, effective = estimator.labelled_rows(metric), estimator.effective_rows(metric)
    # A few control rows may stand for thousands, and are then no more evidence than a few.
    is_uneven = (effective < needed) & (labelled >= needed)
    rows = np.where(is_uneven, effective, labelled)
    tested = int(np.count_nonzero(rows[places] >= needed))
    confidence = _confidence(gate, tested)
    question = Question(gate=gate, metric=metric, estimator=estimator, places=places, confidence=confidence)
    comparison = COMPARATORS[gate.versus](question, other_runs)

    verdicts = []
    for place, found in zip(places, comparison.evidence, strict=True):
        if needed:
            found = replace(found, rows=int(rows[place]))
        status = _status(gate, metric, found, needed)
        message = messages.sentence(gate, metric, found, status, needed, confidence, currency)
        if is_uneven[place]:
            message += " The groups are so uneven that all the rows are worth only that many."
        verdicts.append(_verdict(gate, metric, found, status, message, confidence))
    if gate.by and not tested:
        why_not = f"cannot be judged: no slice has the {needed:,} labelled rows it needs."
        verdicts.append(_undefined(gate, described, why_not))
    elif gate.by and comparison.objection and all(verdict.status == "skipped" for verdict in verdicts):
        verdicts.append(_undefined(gate, described, f"cannot be judged: {comparison.objection}."))
    return verdicts


def _find_metric(gate: Gate, described: Metric, measured: Sequence[Measurement]) -> tuple[Metric, Estimator]:
    """The metric as it was measured, and the estimator that has the gate's slices."""
    found = [
        (metric, measurement)
        for measurement in measured
        for metric in measurement.study.metrics[MODEL]
        if _identity(metric) == _identity(described)
    ]
    if not found:
        absent, classes = str(described.of_class), measured[0].overall.models[MODEL].classes
        raise _CannotJudge(f"has no value: there is no class {absent!r}. {suggestion(absent, classes)}")
    metric, measurement = found[0]
    estimator = measurement.estimator_for(cut_of(gate))
    assert estimator is not None
    if gate.baseline is None:
        return metric, estimator
    baselines = estimator.models[MODEL].baseline_costs
    if gate.baseline not in baselines:
        hint = suggestion(gate.baseline, baselines)
        raise _CannotJudge(f"has no value: there is no baseline {gate.baseline!r}. {hint}")
    assert metric.against_baseline is not None
    return metric.against_baseline(gate.baseline), estimator


def _identity(metric: Metric) -> tuple[str | None, str | None]:
    """The same however the class is spelt."""
    return (metric.name, None) if metric.of_class is None else (metric.family, plain(metric.of_class))


def _confidence(gate: Gate, slices: int) -> float:
    """Bonferroni's correction: twenty healthy slices would otherwise raise a false alarm in four runs of ten."""
    if gate.judge != "optimistic" or slices <= 1:
        return gate.confidence
    return 1 - (1 - gate.confidence) / slices


def _status(gate: Gate, metric: Metric, found: Evidence, needed: int) -> GateStatus:
    if found.rows < needed:
        return "skipped" if gate.by else "undefined"
    if found.nothing_to_compare_yet:
        return "skipped"
    # What is held against the minimum, and against the maximum.
    match gate.judge:
        case "estimate":
            at_minimum, at_maximum = found.value, found.value
        case "pessimistic":
            at_minimum, at_maximum = found.low, found.high
        case "optimistic":
            at_minimum, at_maximum = found.high, found.low
    if found.value is None or at_minimum is None or at_maximum is None:
        return "undefined"
    limits = limits_of(gate, metric)
    margin = min(at_minimum - limits.least, limits.most - at_maximum) + found.rounding
    if margin >= found.approximation_error:
        return "pass"
    return "fail" if margin < -found.approximation_error else "undefined"


def _undefined(gate: Gate, metric: Metric, why: str) -> Verdict:
    """Of the gate as a whole."""
    no_evidence = Evidence(slice=dict(cut_of(gate).where), rows=0)
    return _verdict(gate, metric, no_evidence, "undefined", f"{gate.title} {why}", gate.confidence)


def _verdict(
    gate: Gate, metric: Metric, found: Evidence, status: GateStatus, message: str, confidence: float
) -> Verdict:
    limits = limits_of(gate, metric)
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
        versus=gate.versus,
        baseline=gate.baseline,
        message=message.rstrip(),
        rows=found.rows,
        judge=gate.judge,
        confidence=confidence,
        basis=metric.basis,
        model_value=found.own if gate.versus else None,
        other_value=found.other,
    )
