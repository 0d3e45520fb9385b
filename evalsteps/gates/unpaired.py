"""Comparisons with a figure of other rows, such as an earlier run's. The intervals are unpaired."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import NamedTuple

from evalsteps.engine.intervals import z_for
from evalsteps.engine.study import MODEL
from evalsteps.gates.evidence import Evidence, Question, Support
from evalsteps.gates.names import Names
from evalsteps.result import Note
from evalsteps.result.rows import BaselineRow, MetricRow
from evalsteps.support.words import listing, slice_name
from evalsteps.validate.slices import SliceIdentity, cut_of, slice_identity

RUNS_SEARCHED = 12


@dataclass(frozen=True)
class OtherRun:
    name: str  # as a message calls it
    metric_rows: Sequence[MetricRow]
    baseline_rows: Sequence[BaselineRow]


class _OtherFigure(NamedTuple):
    run: str
    row: MetricRow | None
    is_of_latest: bool = False  # of the first run that is sliced as the gate is


class Unpaired:
    """A slice that was thin or absent in the first of `runs` is looked for in the next."""

    def __init__(
        self, question: Question, runs: Iterable[OtherRun], names: Names, period_columns: Sequence[str]
    ) -> None:
        self._question = question
        self._names = names
        self._cut = cut_of(question.gate).without(period_columns)
        self._needed = question.needed_rows
        self._own = question.evidence()
        self._identities = [slice_identity(found.slice, ignoring=period_columns) for found in self._own]
        self._others = self._search(runs)

    @property
    def found_any(self) -> bool:
        """Whether some run is sliced as the gate is."""
        return bool(self._others)

    def evidence(self, no_run: str) -> list[Evidence]:
        """For this run's slices. `no_run` is what a message calls the other side where it has no figure."""
        found = []
        for identity, own in zip(self._identities, self._own, strict=True):
            other = self._others.get(identity, _OtherFigure(no_run, None))
            found.append(self._minus(replace(own, other_name=other.run), other.row))
        return found

    def vanished(self) -> list[Evidence]:
        """For the slices that the other side has and this run lacks. No rows are a count, but give no other figure."""
        present, found = set(self._identities), []
        for identity, other in self._others.items():
            if identity in present or not other.is_of_latest or other.row is None:
                continue
            gone = Evidence(slice=other.row.slice, rows=0, other_name=other.run)
            if self._question.metric.is_row_count:
                found.append(self._minus(replace(gone, value=0.0, own=0.0), other.row))
            else:
                found.append(
                    replace(gone, is_excused=True, reason=f"{other.run} has this slice, and now it has no rows")
                )
        return found

    def _search(self, runs: Iterable[OtherRun]) -> dict[SliceIdentity, _OtherFigure]:
        """For each slice the first figure that can be used, or else the first that there is."""
        own = zip(self._identities, self._own, strict=True)
        lacking = {identity for identity, found in own if found.rows >= self._needed}
        found: dict[SliceIdentity, _OtherFigure] = {}
        for run in islice(runs, RUNS_SEARCHED):
            is_latest = not found
            for row in self._rows_in(run):
                identity = slice_identity(row.slice)
                is_usable = self._is_usable(row)
                if identity not in found or (is_usable and identity in lacking):
                    found[identity] = _OtherFigure(run.name, row, is_latest)
                if is_usable:
                    lacking.discard(identity)
            if not lacking:
                break
        return found

    def _is_usable(self, row: MetricRow) -> bool:
        is_supported = row.support is None or row.support >= self._question.needed_support
        return row.value is not None and row.rows >= self._needed and is_supported

    def _rows_in(self, run: OtherRun) -> Iterator[MetricRow]:
        """The model's rows for the gate's metric and slices, against the gate's baseline if it names one."""
        metric, baseline, columns = self._question.metric, self._question.gate.baseline, set(self._cut.columns)
        rows = [
            row
            for row in run.metric_rows
            if row.model == MODEL and row.slice.keys() == columns and self._names.is_metric(row.metric, metric)
        ]
        rows = [rows[place] for place in self._cut.places_among([row.slice for row in rows])]
        if baseline is None:
            yield from rows
            return
        stored = (row for row in run.baseline_rows if self._names.is_baseline(row.name, baseline))
        against = {slice_identity(row.slice): row.saving_in(metric.unit) for row in stored}
        for row in rows:
            if saving := against.get(slice_identity(row.slice)):
                yield replace(row, value=saving.value, low=saving.low, high=saving.high)

    def _minus(self, own: Evidence, other: MetricRow | None) -> Evidence:
        """The difference, with Newcombe's (1998) interval, in which each side's skew carries over.

        The difference's lower arm is the root of the summed squares of the own lower arm and the other's upper arm,
        and likewise upwards. The other's interval is at 95%, and is stretched to the question's confidence.
        """
        gate = self._question.gate
        nothing = replace(own, value=None, low=None, high=None)
        if own.value is None:
            return own
        if other is None or other.value is None:
            return replace(nothing, reason=f"there is no figure of {own.other_name} to compare with")
        if other.rows < self._needed:
            return replace(nothing, reason=f"{own.other_name} has only {other.rows:,} {self._question.row_noun}s here")
        size = abs(other.value) if gate.relative else 1.0
        if size == 0:
            reason = f"{own.other_name} is 0, and a relative difference cannot be taken from 0"
            return replace(nothing, other=0.0, reason=reason)
        value = (own.value - other.value) / size
        compared = replace(
            nothing,
            value=value,
            other=other.value,
            approximation_error=(own.approximation_error + (other.approximate_within or 0.0)) / size,
            rounding=own.rounding / size,
        )
        if other.support is not None and other.support < own.support.rows:
            compared = replace(compared, support=Support(other.support, f"in {own.other_name}, its"))
        if own.low is None or own.high is None or other.low is None or other.high is None:
            return compared
        stretch = z_for(self._question.confidence) / z_for(0.95)
        if gate.relative:  # the other figure is also the denominator
            stretch *= abs(own.value) / size
        down = math.hypot(own.value - own.low, stretch * (other.high - other.value))
        up = math.hypot(own.high - own.value, stretch * (other.value - other.low))
        return replace(
            compared, low=value - down / size, high=value + up / size, other_interval=(other.low, other.high)
        )


def note_on_vanished(vanished: Sequence[Evidence]) -> list[Note]:
    if not vanished:
        return []
    names = listing(slice_name(found.slice) for found in vanished)
    return [Note("slice_vanished", f"No row is in {names} now, unlike in {vanished[0].other_name}.")]
