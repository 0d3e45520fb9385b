"""Gaps: each slice against a named slice, against all rows, or against the best slice."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from evalsteps.engine.gap_intervals import Reach, correlation
from evalsteps.gates.differences import bounds_of_gaps, minus, reach_of
from evalsteps.gates.evidence import Comparison, Evidence, Question
from evalsteps.metrics.axes import ALL_ROWS
from evalsteps.support.arrays import Array
from evalsteps.support.words import counted, slice_name
from evalsteps.table.slices import compared_cut_of, slice_identity

_MOST_RIVALS = 50  # of the slices that may truly be the best, how many an interval allows for


@dataclass(frozen=True)
class _Group:
    """A slice, or all rows."""

    found: Evidence
    influence: Array  # [bucket]: how far each bucket of rows moves its figure

    @classmethod
    def all_of(cls, question: Question, confidence: float) -> list[Self]:
        influence = question.estimator.of(question.metric).influence
        influences = [*influence[list(question.places)], *np.zeros((len(question.absent), influence.shape[1]))]
        return [cls(*pair) for pair in zip(question.evidence(confidence=confidence), influences, strict=True)]

    @property
    def reach(self) -> Reach:
        return reach_of(self.found)


def against_overall(question: Question) -> Comparison:
    of_all_rows = replace(question, estimator=question.measurement.overall, places=[ALL_ROWS], absent=())
    (everyone,) = _Group.all_of(of_all_rows, question.confidence)
    evidence = []
    for group in _Group.all_of(question, question.confidence):
        if group.found.actual_rows < everyone.found.actual_rows:
            evidence.append(_gap(question, group, everyone))
        else:
            evidence.append(_without_gap(group, "it holds all the rows, so there are no others to differ from"))
    return Comparison(evidence)


def against_named(question: Question) -> Comparison:
    """With further columns in `by`, each slice is held against the named one that agrees with it in those."""
    named, cut = question.gate.named_slice, compared_cut_of(question.gate)
    assert cut is not None
    estimator = question.measurement.estimator_for(cut)
    assert estimator is not None
    of_named = replace(question, estimator=estimator, places=cut.places_among(estimator.slices), absent=())
    candidates: dict[object, list[_Group]] = {}
    for group in _Group.all_of(of_named, question.confidence):
        candidates.setdefault(slice_identity(group.found.slice, ignoring=named), []).append(group)
    evidence = []
    for group in _Group.all_of(question, question.confidence):
        wanted = slice_name({**group.found.slice, **named})
        match candidates.get(slice_identity(group.found.slice, ignoring=named), []):
            case [other]:
                evidence.append(_gap(question, group, other))
            case []:
                evidence.append(_without_gap(group, f"no row has {wanted}, the slice to compare with"))
            case _:
                evidence.append(_without_gap(group, f"{wanted} could mean slices that differ in letter case"))
    return Comparison(evidence)


def against_best(question: Question) -> Comparison:
    """Another slice may truly be the best, so the worse end of an interval is the worst against any that could be."""
    groups, sign = _Group.all_of(question, question.confidence), question.metric.direction or 1
    eligible = [group for group in groups if _why_unfit(question, group) is None]
    if not eligible:
        return Comparison([_without_gap(group, "no slice has the rows to be compared with") for group in groups])
    best = max(eligible, key=lambda group: sign * group.reach.value)
    with_intervals = [group for group in eligible if group.found.low is not None]
    rivals = sorted(with_intervals, key=lambda group: -sign * group.reach.end(sign))[:_MOST_RIVALS]
    evidence = []
    for group in groups:
        found = _gap(question, group, best)
        if group is not best and found.low is not None:
            others = [best, *(rival for rival in rivals if rival is not group)]
            related = _correlations(question, group, others)
            lows, highs = bounds_of_gaps(question, group.found, [other.found for other in others], related)
            found = (
                replace(found, low=np.nanmin(lows).item()) if sign > 0 else replace(found, high=np.nanmax(highs).item())
            )
        evidence.append(replace(found, other_name=f"the best slice, {found.other_name}"))
    return Comparison(evidence)


def _gap(question: Question, group: _Group, other: _Group) -> Evidence:
    own, theirs, name = group.found, other.found, slice_name(other.found.slice)
    if own.own is None:
        return own
    if why := _why_unfit(question, other):
        return _without_gap(group, f"{name}, which is compared with, {why}")
    found = replace(own, other_name=name, compared_with=theirs.slice)
    if found.is_compared_with:
        return replace(found, other=theirs.own, value=0.0, low=0.0, high=0.0)
    (related,) = _correlations(question, group, [other])
    return minus(question, found, theirs, related)


def _correlations(question: Question, group: _Group, others: Sequence[_Group]) -> Array:
    is_overall = not others[0].found.slice
    if question.estimator.are_slices_independent and not is_overall:
        return np.zeros(len(others))
    return correlation(group.influence, np.stack([other.influence for other in others]))


def _why_unfit(question: Question, group: _Group) -> str | None:
    """Why other slices cannot be held against this group, or None."""
    found = group.found
    if found.rows < question.needed_rows:
        return f"has {counted(found.rows, question.row_noun)} and needs {question.needed_rows:,} (min_rows)"
    if found.own is None:
        return f"has no value, since {found.reason}"
    if found.support.rows < question.needed_support:
        rows = counted(int(found.support.rows), "row")
        return f"has {rows} in its {question.metric.support_in_words} and needs {question.needed_support}"
    return None


def _without_gap(group: _Group, reason: str) -> Evidence:
    return replace(group.found, value=None, low=None, high=None, reason=group.found.reason or reason)
