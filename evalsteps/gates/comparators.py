"""A comparator for each `versus`: how it finds the other figure, and the difference's interval."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

from evalsteps.config import Gate
from evalsteps.engine.estimate import Estimate
from evalsteps.engine.measure import Measurement
from evalsteps.engine.study import CHAMPION, MODEL
from evalsteps.gates.evidence import Comparison, Question
from evalsteps.gates.unpaired import OtherRun, against_other_runs
from evalsteps.metrics.axes import total
from evalsteps.result import Result
from evalsteps.result.encoding import number


@dataclass(frozen=True)
class OtherRuns:
    """The figures that are not of this run's rows."""

    previous: Callable[[Gate], Iterable[Result]]  # the runs that a gate may be held against, latest first
    reference: Measurement | None
    timeless: tuple[str, ...]  # the slice columns that those lack: each period is held against all of the reference


Comparator = Callable[[Question, OtherRuns], Comparison]


def against_limit(question: Question, other_runs: OtherRuns) -> Comparison:
    evidence = question.evidence()
    if question.metric.against_baseline is None:
        return Comparison(evidence)
    costs = {name: total(cost) for name, cost in question.estimator.models[MODEL].baseline_costs.items()}
    named = []
    for place, found in zip(question.places, evidence, strict=True):
        cost_here = {name: cost[place] for name, cost in costs.items()}
        named.append(replace(found, other_name=question.gate.baseline or min(cost_here, key=cost_here.__getitem__)))
    return Comparison(named)


def against_champion(question: Question, other_runs: OtherRuns) -> Comparison:
    estimator, metric = question.estimator, question.metric
    difference = estimator.minus_champion(metric, question.gate.relative)
    return _paired(question, difference, estimator.of(metric, CHAMPION), "the champion")


def against_naive(question: Question, other_runs: OtherRuns) -> Comparison:
    estimator, metric = question.estimator, question.metric
    difference = estimator.minus_naive(metric, question.gate.relative)
    return _paired(question, difference, estimator.naive(metric), "the naive figure")


def against_previous(question: Question, other_runs: OtherRuns) -> Comparison:
    results = other_runs.previous(question.gate)
    runs = (OtherRun(f"the run of {result.as_of}", result.metric_rows, result.baselines) for result in results)
    return against_other_runs(question, runs, "an earlier run", other_runs.timeless, may_be_first=True)


def against_reference(question: Question, other_runs: OtherRuns) -> Comparison:
    assert other_runs.reference
    run = OtherRun("the reference", other_runs.reference.metric_rows, other_runs.reference.baseline_rows)
    return against_other_runs(question, [run], run.name, other_runs.timeless, may_be_first=False)


COMPARATORS: dict[str | None, Comparator] = {
    None: against_limit,
    "champion": against_champion,
    "naive": against_naive,
    "previous": against_previous,
    "reference": against_reference,
}


def _paired(question: Question, difference: Estimate, other: Estimate, other_name: str) -> Comparison:
    """Both figures are of the same rows."""
    evidence = []
    for place, found in zip(question.places, question.evidence(difference), strict=True):
        found = replace(found, other=number(other.value[place]), other_name=other_name)
        if found.own is not None and found.other is None:
            found = replace(found, reason=f"{other_name} has no value")
        elif found.own is not None and found.value is None:
            found = replace(found, reason=f"{other_name} is 0, and a relative difference cannot be taken from 0")
        evidence.append(found)
    return Comparison(evidence)
