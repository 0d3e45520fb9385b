"""Comparisons with a figure of other rows, such as an earlier run's. The intervals are unpaired."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import NamedTuple

from evalsteps.engine.intervals import z_for
from evalsteps.gates.differences import minus
from evalsteps.gates.evidence import AMPLE, Evidence, Question, Support
from evalsteps.gates.names import Names
from evalsteps.gates.sizes import doubts_on_budget
from evalsteps.result import Note, leading
from evalsteps.result.doubts import Doubt
from evalsteps.result.rows import MODEL, BaselineRow, MetricRow
from evalsteps.support.words import listing, slice_name
from evalsteps.table.slices import SliceIdentity, cut_of, slice_identity

RUNS_SEARCHED = 12


@dataclass(frozen=True)
class OtherRun:
    name: str  # as a message calls it
    metric_rows: Sequence[MetricRow]
    baseline_rows: Sequence[BaselineRow]

    @property
    def counts(self) -> list[MetricRow]:
        """Its number of rows in each slice."""
        return [row for row in self.metric_rows if row.metric == leading.ROWS and row.model == MODEL]


class _OtherFigure(NamedTuple):
    run: str
    row: MetricRow | None
    is_of_latest: bool = False  # of the first run that is sliced as the gate is
    doubts: tuple[Doubt, ...] = ()  # on any comparison with that run


class Unpaired:
    """A slice that was thin, absent or in doubt in the first of `runs` is looked for in the next."""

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
        """The evidence for this run's slices.

        `no_run` is what a message calls the other side where it has no figure.
        """
        found = []
        for identity, own in zip(self._identities, self._own, strict=True):
            other = self._others.get(identity, _OtherFigure(no_run, None))
            found.append(self._minus(replace(own, other_name=other.run), other))
        return found

    def vanished(self) -> list[Evidence]:
        """The evidence for the slices that the other side has and this run lacks.

        No rows are a count, but give no other figure.
        """
        present, found = set(self._identities), []
        for identity, other in self._others.items():
            if identity in present or not other.is_of_latest or other.row is None:
                continue
            gone = Evidence(slice=other.row.slice, rows=0, other_name=other.run)
            if self._question.metric.is_row_count:
                found.append(self._minus(replace(gone, value=0.0, own=0.0), other))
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
            is_latest, doubts = not found, doubts_on_budget(self._question, run.counts, run.name)
            for row in self._rows_in(run):
                if row.interval_of_rows:
                    row = replace(row, low=row.interval_of_rows[0], high=row.interval_of_rows[1])
                identity = slice_identity(row.slice)
                is_usable = self._is_usable(row)
                if identity not in found or (is_usable and identity in lacking):
                    found[identity] = _OtherFigure(run.name, row, is_latest, doubts)
                if is_usable:
                    lacking.discard(identity)
            if not lacking:
                break
        return found

    def _is_usable(self, row: MetricRow) -> bool:
        is_supported = row.support is None or row.support >= self._question.needed_support
        is_trusted = set(row.doubts or ()) <= set(self._question.gate.accept or ())
        return row.value is not None and row.rows >= self._needed and is_supported and is_trusted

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
        against = {slice_identity(row.slice): row for row in stored}
        for row in rows:
            if found := against.get(slice_identity(row.slice)):
                saving, of_rows = found.saving_in(metric.unit), found.interval_of_rows_in(metric.unit)
                yield replace(row, value=saving.value, low=saving.low, high=saving.high, interval_of_rows=of_rows)

    def _minus(self, own: Evidence, other: _OtherFigure) -> Evidence:
        row, nothing = other.row, replace(own, value=None, low=None, high=None)
        if own.value is None:
            return own
        if row is None or row.value is None:
            return replace(nothing, reason=f"there is no figure of {own.other_name} to compare with")
        if row.rows < self._needed:
            return replace(nothing, reason=f"{own.other_name} has only {row.rows:,} {self._question.row_noun}s here")
        if row.weight is None:  # a result that was stored without it
            own = replace(own, size=own.actual_rows)
        compared = minus(self._question, own, self._as_evidence(row, row.value, other))
        return (
            compared if row.low is None or row.high is None else replace(compared, other_interval=(row.low, row.high))
        )

    def _as_evidence(self, row: MetricRow, value: float, other: _OtherFigure) -> Evidence:
        """A stored interval is at 95%, and is stretched to the question's confidence."""
        stretch = z_for(self._question.confidence) / z_for(0.95)
        low, high = (None if end is None else value + stretch * (end - value) for end in (row.low, row.high))
        inherited = (Doubt(code, f"The figure of {other.run} had the doubt {code}.") for code in row.doubts or ())
        return Evidence(
            slice=row.slice,
            rows=row.rows,
            own=value,
            low=low,
            high=high,
            size=row.rows if row.weight is None else row.weight,
            approximation_error=row.approximate_within or 0.0,
            support=AMPLE if row.support is None else Support(row.support, ""),
            doubts=(*inherited, *other.doubts),
        )


def note_on_vanished(vanished: Sequence[Evidence]) -> list[Note]:
    if not vanished:
        return []
    names = listing(slice_name(found.slice) for found in vanished)
    return [Note("slice_vanished", f"No row is in {names} now, unlike in {vanished[0].other_name}.")]
