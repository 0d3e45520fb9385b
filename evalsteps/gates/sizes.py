"""The doubt `sizes_differ`. A total grows with its rows, and a budget reaches less of them the more there are."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace

from evalsteps.engine.intervals import z_for
from evalsteps.gates.evidence import Evidence, Question
from evalsteps.metrics.axes import ALL_ROWS, total
from evalsteps.metrics.rows import SAMPLE_WEIGHT, WEIGHT
from evalsteps.policies.pricing import pricing_of
from evalsteps.result.doubts import Doubt, doubt
from evalsteps.result.rows import MODEL, MetricRow, Slice
from evalsteps.support.arrays import ratio
from evalsteps.support.words import figure, slice_name

_LIKE_SIZES = 1.05  # sizes within this ratio do not matter
_FALSE_ALARMS = 0.001  # in a gate whose slices differ in size by chance alone
_SLACK = 0.5  # a budget of which the larger side would spend less than this share binds on neither
_ADVICE = "Gate on a share or a mean instead."


def with_doubts_on_sizes(question: Question, evidence: Sequence[Evidence]) -> Sequence[Evidence]:
    """One doubt stands for all of the gate's slices that it touches, and names the first."""
    if not question.metric.is_total:
        return evidence
    why_of = _why_sizes_differ if question.gate.versus else _why_partial
    whys = {
        at: why
        for at, found in enumerate(evidence)
        if found.value is not None and found.rows >= question.needed_rows and (why := why_of(question, at, found))
    }
    if not whys:
        return evidence
    raised = doubt("sizes_differ", next(iter(whys.values())))
    return [
        replace(found, doubts=(*found.doubts, raised)) if at in whys else found for at, found in enumerate(evidence)
    ]


def doubts_on_budget(question: Question, other_counts: Sequence[MetricRow], other_name: str) -> tuple[Doubt, ...]:
    """`other_counts` are the other side's numbers of rows. With waves, each side has the budget once for each."""
    pricing, metric = pricing_of(question.measurement.study), question.metric
    if pricing is None or not pricing.caps.are_set or not (metric.is_of_model and metric.depends_on_decisions):
        return ()
    size, error = (float(each[ALL_ROWS]) for each in question.measurement.overall.size_of(SAMPLE_WEIGHT))
    other_size = next((row.weight or row.value for row in other_counts if not row.slice), None)
    if not (size and other_size):
        return ()
    waves = _waves_among((values for each in question.measurement.estimators for values in each.slices), pricing.wave)
    size, other_size = size / waves, other_size / _waves_among((row.slice for row in other_counts), pricing.wave)
    if not _differ_surely(size, error, other_size, tests=1):
        return ()
    spend = next((each for each in question.measurement.study.metrics[MODEL] if each.name == "spend"), None)
    spent = float(question.measurement.overall.of(spend).value[ALL_ROWS]) if spend else math.inf
    caps = pricing.caps
    has_capacity = caps.capacity is not None or bool(caps.of_offers)
    if not has_capacity and spent / waves * max(1, other_size / size) < _SLACK * (caps.budget or 0):
        return ()
    a_wave = " a wave" if pricing.wave else ""
    message = (
        f"The same {'capacity' if has_capacity else 'budget'} is spent on {size:,.0f} rows{a_wave} here and on "
        f"{other_size:,.0f} in {other_name}, so the two treat "
        f"other shares of their rows. Compare with rows of the same number, or use a top share.{_new_norm(question)}"
    )
    return (doubt("sizes_differ", message),)


def _waves_among(slices: Iterable[Slice], column: str | None) -> int:
    return len({values[column] for values in slices if column and list(values) == [column]}) or 1


def _why_sizes_differ(question: Question, at: int, found: Evidence) -> str | None:
    """The sizes differ by more than chance, or else the pass hangs on their difference."""
    size, other_size = found.size, found.other_size
    if not (size and other_size) or max(size, other_size) <= _LIKE_SIZES * min(size, other_size):
        return None
    assert found.own is not None and found.other is not None
    alike = found.other * size / other_size
    difference = (found.own - alike) / (abs(alike) if question.gate.relative else 1.0)
    is_sure = _differ_surely(size, found.size_error, other_size, question.slices_with_enough_rows)
    if not (is_sure or _passes_only_as_it_is(question, found, difference)):
        return None
    return (
        f"{question.metric.name} is a total, of {size:,.0f} rows {_where(found)} and of "
        f"{other_size:,.0f} for {found.other_name}. {_ADVICE}{_new_norm(question)}"
    )


def _new_norm(question: Question) -> str:
    return " To make this size the norm, give the gate a new name." if question.gate.versus == "previous" else ""


def _why_partial(question: Question, at: int, found: Evidence) -> str | None:
    """A total of the labelled rows is within its limit only because the other rows add nothing to it."""
    if not question.metric.needs_labels or question.metric.is_of_trial:
        return None
    view, place = question.estimator.models[MODEL], question.places[at]
    share = float(ratio(total(view[WEIGHT])[place], total(view[SAMPLE_WEIGHT])[place]))
    assert found.value is not None
    has_gaps = question.measurement.passes.selection.unlabelled > 0 and 0 < share * _LIKE_SIZES < 1
    if not (has_gaps and _passes_only_as_it_is(question, found, found.value / share)):
        return None
    return (
        f"{question.metric.name} is a total of the {figure(share, 'share')} of the rows {_where(found)} that have a "
        f"label. With the others it would be about {figure(found.value / share, digits=3)}. {_ADVICE}"
    )


def _where(found: Evidence) -> str:
    return f"for {slice_name(found.slice)}" if found.slice else "here"


def _passes_only_as_it_is(question: Question, found: Evidence, corrected: float) -> bool:
    least, most = question.gate.limits(question.metric.direction)
    at_minimum, at_maximum = found.held_to_limits(question.gate.judge)
    if found.value is None or at_minimum is None or at_maximum is None:
        return False

    def passes(shift: float) -> bool:
        return least <= at_minimum + shift and at_maximum + shift <= most

    return passes(0) and not passes(corrected - found.value)


def _differ_surely(size: float, error: float, other_size: float, tests: int) -> bool:
    """`error` is the relative standard error of `size`. That of the other is taken to go with the root of its size."""
    chance = z_for(1 - _FALSE_ALARMS / max(1, tests)) * error * math.sqrt(1 + size / other_size)
    return abs(math.log(size / other_size)) > max(chance, math.log(_LIKE_SIZES))
