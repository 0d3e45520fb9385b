"""A comparator for each `versus`: how it finds the other figure, and the difference's interval."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

from evalsteps.config import Gate
from evalsteps.engine.estimate import Estimate
from evalsteps.engine.measure import Measurement
from evalsteps.gates import gaps
from evalsteps.gates.absent import Expected
from evalsteps.gates.doubts import with_doubts
from evalsteps.gates.evidence import Comparison, Evidence, Question, Support
from evalsteps.gates.names import Names
from evalsteps.gates.sizes import with_doubts_on_sizes
from evalsteps.gates.unpaired import OtherRun, Unpaired, note_on_vanished
from evalsteps.metrics import Metric
from evalsteps.metrics.axes import total
from evalsteps.metrics.rows import ROWS
from evalsteps.result import BaseResult, Note
from evalsteps.result.doubts import Doubt
from evalsteps.result.encoding import number
from evalsteps.result.rows import CHAMPION, MODEL, Verdict
from evalsteps.support.words import listing, slice_name
from evalsteps.table.no_labels import NoLabels
from evalsteps.table.slices import cut_of


class EarlierRuns(Protocol):
    """The earlier runs that a gate may be held against, the best yardstick first."""

    def __iter__(self) -> Iterator[BaseResult]: ...

    def verdicts(self) -> Iterator[tuple[str, list[Verdict]]]:
        """For each run that has the gate, latest first: its as-of day, and the gate's verdict in each slice."""

    @property
    def lost(self) -> str | None:
        """Why this is not a first run although the search found nothing, or None."""


FindRuns = Callable[[Gate, Callable[[str], bool]], EarlierRuns]  # given a gate, and a test for its metric's name


@dataclass(frozen=True, kw_only=True)
class Context:
    """What gates need besides this run's measurements."""

    previous: FindRuns
    reference: Measurement | None
    period_columns: tuple[str, ...]  # the reference lacks them: each period is held against all of it
    names: Names
    currency: str
    doubts: Sequence[Doubt]
    expected: Expected
    no_labels: NoLabels | None = None
    candidates: int = 1  # that are put to the same gates

    def earlier_runs(self, question: Question) -> EarlierRuns:
        return self.previous(question.gate, lambda name: self.names.is_metric(name, question.metric))


Comparator = Callable[[Question, Context], Comparison]


def against_limit(question: Question, context: Context) -> Comparison:
    evidence = question.evidence()
    if ROWS in question.metric.reference_sums:
        return Comparison(_with_enough_in_reference(question, evidence))
    if question.metric.against_baseline is None:
        return Comparison(evidence)
    if question.metric.is_of_trial:
        return Comparison([replace(found, other_name=question.gate.baseline or "") for found in evidence])
    costs = {name: total(cost) for name, cost in question.estimator.models[MODEL].baseline_costs.items()}
    named = []
    for place, found in zip(question.places, evidence, strict=True):
        cost_here = {name: cost[place] for name, cost in costs.items()}
        named.append(replace(found, other_name=question.gate.baseline or min(cost_here, key=cost_here.__getitem__)))
    return Comparison(named)


def _with_enough_in_reference(question: Question, evidence: Sequence[Evidence]) -> list[Evidence]:
    rows, needed = total(question.estimator.models[MODEL].reference(ROWS)), question.needed_rows
    return [
        replace(found, lack=f"the reference has {rows[place]:,.0f} here, and it needs {needed:,} (min_rows)")
        if 0 < rows[place] < needed <= found.rows
        else found
        for place, found in zip(question.places, evidence, strict=True)
    ]


def against_champion(question: Question, context: Context) -> Comparison:
    estimator, metric = question.estimator, question.metric
    difference = estimator.minus(metric, MODEL, CHAMPION, question.gate.relative)
    paired = _paired(question, difference, estimator.of(metric, CHAMPION), "the champion")
    support, evidence = estimator.support(metric, CHAMPION), []
    for place, found in zip(question.places, paired.evidence, strict=True):
        if support[place] < found.support.rows:
            found = replace(found, support=Support(float(support[place]), "for the champion, its"))
        evidence.append(found)
    return Comparison(evidence)


def against_naive(question: Question, context: Context) -> Comparison:
    estimator, metric = question.estimator, question.metric
    difference = estimator.minus_naive(metric, question.gate.relative)
    return _paired(question, difference, estimator.naive(metric), "the naive figure")


def against_previous(question: Question, context: Context) -> Comparison:
    results = context.earlier_runs(question)
    comparable = (result for result in results if _has_same_formula(result, question.metric))
    is_recent = question.measurement.study.population.is_second_look
    runs = (
        OtherRun(f"the run of {each.as_of}", (is_recent and each.recent_metrics) or each.metric_rows, each.baselines)
        for each in comparable
    )
    unpaired = Unpaired(question, runs, context.names, period_columns=())
    evidence, vanished = unpaired.evidence("an earlier run"), unpaired.vanished()
    if not unpaired.found_any and results.lost:
        reason = f"there is no figure to compare with, since {results.lost}"
        return Comparison([found if found.own is None else replace(found, reason=reason) for found in evidence])
    evidence = [replace(found, is_excused=found.own is not None and found.other is None) for found in evidence]
    notes = note_on_vanished(vanished)
    if waiting := [found for found in evidence if found.is_excused and found.rows >= question.needed_rows]:
        where = (
            f" in {listing(slice_name(found.slice) for found in waiting)}"
            if unpaired.found_any and question.gate.by
            else ""
        )
        notes.append(
            Note("nothing_to_compare", f"{question.gate.title} is skipped{where}: no earlier run has that figure.")
        )
    objection = "the earlier run has none of its slices" if unpaired.found_any else None
    return Comparison([*evidence, *vanished], objection, notes)


def against_reference(question: Question, context: Context) -> Comparison:
    assert context.reference
    run = OtherRun("the reference", context.reference.metric_rows, context.reference.baseline_rows)
    unpaired = Unpaired(question, [run], context.names, context.period_columns)
    vanished = unpaired.vanished()
    evidence = unpaired.evidence(run.name)
    if question.metric.is_total and set(context.period_columns) & set(cut_of(question.gate).columns):
        reason = "one period's total cannot be held against that of the whole reference; compare a share or a mean"
        evidence = [replace(found, value=None, low=None, high=None, reason=reason) for found in evidence]
    return Comparison([*evidence, *vanished], notes=note_on_vanished(vanished))


COMPARATORS: dict[str | None, Comparator] = {
    None: against_limit,
    "champion": against_champion,
    "naive": against_naive,
    "previous": against_previous,
    "reference": against_reference,
    "overall": lambda question, context: gaps.against_overall(question),
    "best": lambda question, context: gaps.against_best(question),
}


def compare(question: Question, context: Context) -> Comparison:
    """Every comparator's evidence passes through here, and gains the doubts that touch it."""
    versus = question.gate.versus
    found = gaps.against_named(question) if isinstance(versus, dict) else COMPARATORS[versus](question, context)
    evidence = with_doubts_on_sizes(question, found.evidence)
    own = dict.fromkeys(doubt for each in evidence for doubt in each.doubts)
    evidence = with_doubts(question, evidence, context.doubts, context.reference)
    return replace(found, evidence=evidence, notes=[*found.notes, *own])


def _has_same_formula(result: BaseResult, metric: Metric) -> bool:
    """An own metric whose formula has changed is another metric, whatever its name."""
    definition = result.definitions.get(metric.name)
    return (definition.formula if definition else None) == metric.own_formula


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
