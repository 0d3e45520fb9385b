"""One gate, slice by slice."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from evalsteps import metrics
from evalsteps.config import Gate
from evalsteps.engine.estimate import Estimator
from evalsteps.engine.tables import basis_of, why_undefined
from evalsteps.gates import messages
from evalsteps.gates.earlier import against_earlier
from evalsteps.gates.evidence import Evidence, limits_of
from evalsteps.metrics import Metric, money
from evalsteps.result import Result
from evalsteps.result.encoding import number
from evalsteps.result.untyped import Row
from evalsteps.support.words import suggestion
from evalsteps.validate.classes import plain
from evalsteps.validate.slices import cut_of


def judge(gate: Gate, estimator: Estimator, declared: Sequence[Metric], earlier: Iterable[Result]) -> list[Row]:
    """`estimator` is of the grouping that has the gate's slices. `earlier` has the previous runs, or the reference."""
    config, view = estimator.views.plan.config, estimator.models["model"]
    described = metrics.find(gate.metric, config.task)
    where = dict(cut_of(gate).where)

    def without_evidence(status: str, why: str) -> list[Row]:
        return [_verdict(gate, described, Evidence(dict(where), 0, None), status, f"{gate.title} {why}")]

    metric = next((each for each in declared if plain_name(each) == plain_name(described)), None)
    if metric is None:
        absent = str(described.of_class)
        return without_evidence(
            "undefined", f"has no value: there is no class {absent!r}. {suggestion(absent, view.classes)}"
        )
    if gate.baseline is not None:
        if gate.baseline not in view.baseline_costs:
            hint = suggestion(gate.baseline, view.baseline_costs)
            return without_evidence("undefined", f"has no value: there is no baseline {gate.baseline!r}. {hint}")
        metric = next(each for each in money.savings(gate.baseline) if each.name == metric.name)
    places = _places(gate, estimator)
    if not places:
        return without_evidence("undefined", "cannot be judged: no row matches its where.")

    needed = gate.min_rows if metric.needs_labels or metric.needs == "campaign" else 0
    labelled = estimator.labelled_rows(metric)
    # A few control rows may stand for thousands, and are then no more evidence than a few.
    worth = estimator.worth_of_controls(metric)
    too_few_controls = (worth < needed) & (labelled >= needed)
    labelled = np.where(too_few_controls, worth, labelled)
    tested = sum(labelled[at] >= needed for at in places)
    # Twenty healthy slices would otherwise raise a false alarm in four runs of ten.
    confidence = 1 - (1 - gate.confidence) / (max(1, tested) if gate.judge == "optimistic" else 1)
    verdicts = []
    evidence = _evidence(gate, metric, estimator, places, confidence, earlier)
    for at, found in zip(places, evidence, strict=True):
        found = replace(found, rows=int(labelled[at])) if needed else found
        status = _status(gate, metric, found, needed)
        if gate.versus == "previous" and found.other is None and found.own is not None and found.rows >= needed:
            status = "skipped"
        message = messages.sentence(gate, metric, found, status, needed, confidence, config.currency)
        message += " The groups are so uneven that all the rows are worth only that many." * bool(too_few_controls[at])
        verdicts.append(_verdict(gate, metric, found, status, message) | {"confidence": confidence})
    if gate.by and not tested:
        verdicts += without_evidence(
            "undefined", f"cannot be judged: no slice has the {needed:,} labelled rows it needs."
        )
    elif gate.by and all(each["status"] == "skipped" for each in verdicts) and evidence[0].was_sliced:
        verdicts += without_evidence("undefined", "cannot be judged: the earlier run has none of its slices.")
    return verdicts


def plain_name(metric: Metric) -> tuple[str, str]:
    return (metric.name, "") if metric.of_class is None else (metric.name.partition("[")[0], plain(metric.of_class))


def _places(gate: Gate, estimator: Estimator) -> list[int]:
    grouping, cut = estimator.views.plan.groupings[estimator.views.grouping], cut_of(gate)
    alike = [at for at in range(len(grouping.slices)) if cut.matches(grouping.values(at))]
    exactly = [at for at in alike if all(grouping.values(at)[column] == value for column, value in cut.where)]
    return exactly or alike


def _evidence(
    gate: Gate,
    metric: Metric,
    estimator: Estimator,
    places: Sequence[int],
    confidence: float,
    earlier: Iterable[Result],
) -> list[Evidence]:
    grouping, view = estimator.views.plan.groupings[estimator.views.grouping], estimator.models["model"]
    own = judged = estimator.of(metric, "model")
    other = None
    if gate.versus in ("champion", "naive"):
        other = estimator.naive(metric) if gate.versus == "naive" else estimator.of(metric, "champion")
        judged = estimator.difference(metric, gate.versus, gate.relative)
    (low, high), found = judged.bounds(confidence), []
    names = list(view.baseline_costs)
    for at in places:
        evidence = Evidence(
            grouping.values(at),
            int(own.rows[at]),
            number(judged.value[at]),
            number(low[at]),
            number(high[at]),
            approximation_error=float(judged.approximation_error[at]),
            rounding=float(np.nan_to_num(judged.rounding[at])),
            own=number(own.value[at]),
            other=None if other is None else number(other.value[at]),
            noise=number(metric.noise(view)[at, 0]) if metric.noise else None,
            other_name={"champion": "the champion", "naive": "the naive figure"}.get(gate.versus or "", ""),
        )
        if metric.name in ("savings", "savings_amount") and not gate.versus:
            cheapest = min(names, key=lambda name: view.baseline_costs[name][at, 0])
            evidence = replace(evidence, other_name=gate.baseline or cheapest)
        if evidence.own is None:
            evidence = replace(evidence, reason=why_undefined(metric, evidence.rows, estimator))
        elif evidence.value is None:
            flaw = (
                "has no value" if evidence.other is None else "is 0, and a relative difference cannot be taken from 0"
            )
            evidence = replace(evidence, reason=f"{evidence.other_name} {flaw}")
        found.append(evidence)
    if gate.versus not in ("previous", "reference"):
        return found
    return against_earlier(gate, metric, found, confidence, earlier, bool(estimator.views.plan.config.data.period))


def _status(gate: Gate, metric: Metric, found: Evidence, needed: int) -> str:
    if found.rows < needed:
        return "skipped" if gate.by else "undefined"
    low, high = (found.value, found.value) if gate.judge == "estimate" else (found.low, found.high)
    if found.value is None or low is None or high is None:
        return "undefined"
    least, most = limits_of(gate, metric)
    if gate.judge == "optimistic":
        low, high = high, low
    margin = min(low - least, most - high) + found.rounding
    return (
        "pass"
        if margin >= found.approximation_error
        else "fail"
        if margin < -found.approximation_error
        else "undefined"
    )


def _verdict(gate: Gate, metric: Metric, found: Evidence, status: str, message: str) -> Row:
    least, most = limits_of(gate, metric)
    row = {"name": gate.title, "metric": gate.metric, "slice": found.slice, "value": found.value, "status": status}
    row |= {
        "severity": gate.severity,
        "message": message.rstrip(),
        "low": found.low,
        "high": found.high,
        "rows": found.rows,
    }
    row |= {"min": number(least), "max": number(most), "judge": gate.judge, "confidence": gate.confidence}
    row |= {"unit": "share" if gate.relative else metric.unit, "versus": gate.versus} | basis_of(metric)
    return row | ({"model_value": found.own, "other_value": found.other} if gate.versus else {})
