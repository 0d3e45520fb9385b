"""Comparisons with a figure of other rows, such as an earlier run's. The intervals are unpaired."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import NamedTuple

from evalsteps.engine.intervals import z_for
from evalsteps.engine.study import MODEL
from evalsteps.gates.evidence import Comparison, Evidence, Question
from evalsteps.result.rows import BaselineRow, MetricRow
from evalsteps.validate.slices import SliceIdentity, slice_identity

RUNS_SEARCHED = 12


@dataclass(frozen=True)
class OtherRun:
    name: str  # as a message calls it
    metric_rows: Sequence[MetricRow]
    baseline_rows: Sequence[BaselineRow]


class _OtherFigure(NamedTuple):
    run: str
    row: MetricRow | None


def against_other_runs(
    question: Question, runs: Iterable[OtherRun], no_run: str, timeless: Sequence[str], may_be_first: bool
) -> Comparison:
    """A slice that was thin or absent in the first of `runs` is looked for in the next. `no_run` names none of them."""
    own = question.evidence()
    identities = [slice_identity(found.slice, ignoring=timeless) for found in own]
    needed = question.gate.min_rows if question.metric.needs_labels else 0
    wanted = {identity for identity, found in zip(identities, own, strict=True) if found.rows >= needed}
    others = _search(question, runs, wanted, needed)
    evidence = []
    for identity, found in zip(identities, own, strict=True):
        other = others.get(identity, _OtherFigure(no_run, None))
        compared = _minus(question, replace(found, other_name=other.run), other.row)
        if may_be_first and compared.own is not None and compared.other is None:
            compared = replace(compared, nothing_to_compare_yet=True)
        evidence.append(compared)
    columns = {*question.gate.by, *question.gate.where}
    was_sliced_alike = any(other.row and other.row.slice.keys() == columns for other in others.values())
    return Comparison(evidence, "the earlier run has none of its slices" if was_sliced_alike else None)


def _search(
    question: Question, runs: Iterable[OtherRun], wanted: set[SliceIdentity], needed: int
) -> dict[SliceIdentity, _OtherFigure]:
    """For each slice the first figure that can be used, or else the first that there is."""
    found: dict[SliceIdentity, _OtherFigure] = {}
    lacking = set(wanted)
    for run in islice(runs, RUNS_SEARCHED):
        for row in _rows_in(run, question):
            identity = slice_identity(row.slice)
            is_usable = row.value is not None and row.rows >= needed
            if identity not in found or (is_usable and identity in lacking):
                found[identity] = _OtherFigure(run.name, row)
            if is_usable:
                lacking.discard(identity)
        if not lacking:
            break
    return found


def _rows_in(run: OtherRun, question: Question) -> Iterator[MetricRow]:
    """The model's rows for the gate's metric, against the gate's baseline if it names one."""
    metric, baseline = question.metric, question.gate.baseline
    rows = (row for row in run.metric_rows if row.metric == metric.name and row.model == MODEL)
    if baseline is None:
        yield from rows
        return
    against = {slice_identity(row.slice): row for row in run.baseline_rows if row.name == baseline}
    for row in rows:
        if stored := against.get(slice_identity(row.slice)):
            saving = stored.saving_in(metric.unit)
            yield replace(row, value=saving.value, low=saving.low, high=saving.high)


def _minus(question: Question, own: Evidence, other: MetricRow | None) -> Evidence:
    """The difference, with Newcombe's (1998) interval, in which each side's skew carries over.

    The difference's lower arm is the root of the summed squares of the own lower arm and the other's upper arm, and
    likewise upwards. The other's interval is at 95%, and is stretched to the question's confidence.
    """
    gate = question.gate
    nothing = replace(own, value=None, low=None, high=None)
    if own.value is None:
        return own
    if other is None or other.value is None:
        return replace(nothing, reason=f"there is no figure of {own.other_name} to compare with")
    if question.metric.needs_labels and other.rows < gate.min_rows:
        return replace(nothing, reason=f"{own.other_name} has only {other.rows:,} labelled rows here")
    size = abs(other.value) if gate.relative else 1.0
    if size == 0:
        reason = f"{own.other_name} is 0, and a relative difference cannot be taken from 0"
        return replace(nothing, other=0.0, reason=reason)
    value = (own.value - other.value) / size
    error = (own.approximation_error + (other.approximate_within or 0.0)) / size
    compared = replace(nothing, value=value, other=other.value, approximation_error=error, rounding=own.rounding / size)
    if own.low is None or own.high is None or other.low is None or other.high is None:
        return compared
    stretch = z_for(question.confidence) / z_for(0.95)
    if gate.relative:  # the other figure is also the denominator
        stretch *= abs(own.value) / size
    down = math.hypot(own.value - own.low, stretch * (other.high - other.value))
    up = math.hypot(own.high - own.value, stretch * (other.value - other.low))
    return replace(compared, low=value - down / size, high=value + up / size)
