"""A verdict in words: a line that leads with the figure, remarks on that entry, and caveats that others may share."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from evalsteps.gates.evidence import Accumulated, Evidence, Question
from evalsteps.metrics.estimated import CAVEAT
from evalsteps.support.digits import Digits, as_stated
from evalsteps.support.words import counted, figure, slice_name

_UNPAIRED = ("previous", "reference")


class Words(NamedTuple):
    """See `Verdict` for what each part is."""

    line: str
    remarks: tuple[str, ...] = ()
    caveats: tuple[str, ...] = ()


def words_for(question: Question, found: Evidence, status: str, is_too_thin: bool, currency: str) -> Words:
    gate, metric, needed = question.gate, question.metric, question.needed_rows
    subject = f"{gate.metric} for {slice_name(found.slice)}" if found.slice else gate.metric
    if gate.name:
        subject = f"{gate.name}: {subject}"
    rows = counted(found.rows, question.row_noun)
    if found.lack:
        return Words(f"{subject} is not judged on {rows}: {found.lack}.")
    if found.rows < needed and (found.rows or not found.is_excused):
        uneven = "The groups are so uneven that all the rows are worth only that many."
        line = f"{subject} is not judged on {rows}: it needs {needed:,} (min_rows)."
        return Words(line, (uneven,) if found.rows < found.actual_rows else ())
    if is_too_thin:
        few = counted(math.floor(found.support.rows), "row")
        return Words(
            f"{subject} is not judged on {rows}: {found.support.whose} {metric.support_in_words} has {few}, "
            f"and it needs {question.needed_support}."
        )
    if found.value is None:
        outcome = "is not judged" if status == "skipped" else "has no value"
        return Words(f"{subject} {outcome} on {rows}: {found.reason}.")
    wording = _Wording(question, found, found.value, status, currency)
    caveats = tuple(wording.caveats())
    if found.is_compared_with:
        own = figure(found.own, metric.unit, currency, digits=3)
        return Words(f"{subject} is {own}, and the others are compared with it.", (f"{rows}.",), caveats)
    if found.accumulated:
        remarks = tuple(wording.remarks_on_periods(found.accumulated, rows))
        return Words(f"{subject} {wording.over_periods(found.accumulated)}.", remarks, caveats)
    return Words(f"{subject} {wording.claim()}.", tuple(wording.remarks(rows)), caveats)


@dataclass(frozen=True)
class _Wording:
    """The words for evidence that has a value."""

    question: Question
    found: Evidence
    value: float
    status: str
    currency: str

    @property
    def unit(self) -> str:
        return "share" if self.question.gate.relative else self.question.metric.unit

    @property
    def limits(self) -> tuple[float, float]:
        return self.question.gate.limits(self.question.metric.direction)

    @property
    def interval(self) -> tuple[float, ...]:
        low, high = self.found.low, self.found.high
        return () if low is None or high is None else (low, high)

    @property
    def is_of_minimum(self) -> bool:
        """Whether the limit that decides is the minimum."""
        least, most = self.limits
        at_minimum, at_maximum = self.found.held_to_limits(self.question.gate.judge)
        if self.status != "fail" or not self.is_within or at_minimum is None or at_maximum is None:
            at_minimum = at_maximum = self.value
        return at_minimum - least < most - at_maximum

    @property
    def limit(self) -> float:
        return self.limits[0 if self.is_of_minimum else 1]

    @property
    def is_within(self) -> bool:
        least, most = self.limits
        return least - self.found.rounding <= self.value <= most + self.found.rounding

    @property
    def straddles(self) -> bool:
        rounding = self.found.rounding
        return bool(self.interval) and self.interval[0] + rounding < self.limit < self.interval[1] - rounding

    def claim(self) -> str:
        """Such as "is 0.886 vs 0.899 for the reference: -0.013 (-0.021 to -0.005), below the minimum of -0.01"."""
        gate, found = self.question.gate, self.found
        is_difference = gate.versus is not None
        sides = [found.own or 0.0, found.other or 0.0] if is_difference and not gate.relative else []
        limits = [limit for limit in self.limits if math.isfinite(limit)]
        digits = Digits.of(self.unit, self.value, self.interval, beside=sides, limits=limits, rounding=found.rounding)
        amount = digits.show(self.value, "" if sides else self.currency, signed=is_difference)
        if self.interval:
            low, high = (digits.show(end, signed=is_difference) for end in self.interval)
            amount += f" ({low} to {high}{_level(self.question.confidence)})"
        if is_difference:
            amount = f"{self._both_sides(digits if sides else None)}: {'relative ' * gate.relative}{amount}"
        elif found.other_name:
            amount += f" against {found.other_name}"
        return f"is {amount}, {self._against_the_limit()}" if gate.has_limit else f"is {amount}"

    def _both_sides(self, digits: Digits | None = None) -> str:
        own, other = self.found.own or 0.0, self.found.other or 0.0
        digits = digits or Digits.of(
            self.question.metric.unit, own - other, beside=[own, other], rounding=1e-12 * abs(own)
        )
        return f"{digits.show(own, self.currency)} vs {digits.show(other)} for {self.found.other_name}"

    def _against_the_limit(self) -> str:
        within, beyond, end = ("above", "below", "minimum") if self.is_of_minimum else ("below", "above", "maximum")
        if self.is_within:
            relation = f"not surely {within}" if self.status == "fail" else "which meets"
        else:
            relation = f"not surely {beyond}" if self.status == "pass" else beyond
        return f"{relation} the {end} of {as_stated(self.limit, self.unit, signed=bool(self.question.gate.versus))}"

    def remarks(self, rows: str) -> Iterator[str]:
        """The most needed first, since the line has room for only a few."""
        gate, metric, found = self.question.gate, self.question.metric, self.found
        lacks_interval = gate.judge != "estimate" and not self.interval
        if lacks_interval:
            yield f"It has no interval here, and judge = {gate.judge!r} needs one."
        elif self.status == "undefined" and found.approximation_error:
            yield f"It is approximate within {found.approximation_error:.2g}, too near the limit to judge."
            yield "Set exact = true under [compute]."
        on_its_power = list(self._on_its_power())
        yield from on_its_power
        if not metric.is_row_count:
            yield f"{rows}."
        if found.noise is not None and not gate.versus and (self.status != "fail" or 10 * found.noise > self.value):
            yield f"Noise alone gives up to {figure(found.noise, digits=2)}."
        if self.straddles and not on_its_power:
            yield "The labels will settle it." if metric.estimate_of else self._rows_to_settle(*self.interval)
        if metric.remark and not gate.versus and (remark := metric.remark(self.value)):
            yield remark

    def _on_its_power(self) -> Iterator[str]:
        """Where the gate would miss a real shortfall, or would often fail an unchanged model."""
        gate = self.question.gate
        if not self.interval:
            return
        low, high = self.interval
        if self.found.has_runs and gate.judge == "optimistic" and self.status == "pass":
            arm = high - self.value if self.is_of_minimum else self.value - low
            yield f"It finds only a shortfall of {self._size(arm)} or more."
        is_unpaired_failure = (self.status, gate.judge) == ("fail", "estimate") and gate.versus in _UNPAIRED
        has_thin_margin = self.limits[0] <= 0 <= self.limits[1] and abs(self.limit) < (high - low) / 2
        if is_unpaired_failure and has_thin_margin and self.straddles:
            yield f"The margin is below the noise of {self._size((high - low) / 2)}."
            yield 'Set judge = "optimistic", or a margin above that.'

    def _rows_to_settle(self, low: float, high: float) -> str:
        """An interval narrows with the root of the rows."""
        gap = abs(self.value - self.limit)
        arm = self.value - low if self.value > self.limit else high - self.value
        if gap <= self.found.rounding or arm > 1e4 * gap:
            return "No number of rows would settle it."
        rows = self.found.rows * (arm / gap) ** 2
        second_digit = 10 ** max(0, math.floor(math.log10(max(rows, 1))) - 1)
        is_clustered = self.question.estimator.is_clustered
        whence = " over more days" if self.found.has_runs else " of more units" if is_clustered else ""
        outcome = "make sure" if self.status == "pass" and self.is_within else "settle it"
        return f"About {math.ceil(rows / second_digit) * second_digit:,} rows{whence} would {outcome}."

    def caveats(self) -> Iterator[str]:
        question, found = self.question, self.found
        if question.metric.estimate_of and self.status != "skipped":
            yield CAVEAT
        if question.gate.judge not in ("pessimistic", "optimistic") or not self.interval:
            return
        if question.gate.judge == "pessimistic" and question.candidates > 1:
            yield f"Pessimistic intervals allow for choosing among {question.candidates:,} candidates."
        if found.has_tail and self.straddles:
            yield "Intervals allow for a few more rows as costly as the largest that could have occurred."
        if found.has_runs:
            yield "Errors seem to come in runs, which widens the intervals."

    def over_periods(self, accumulated: Accumulated) -> str:
        gate = self.question.gate
        limit = self.limits[0 if accumulated.is_of_minimum else 1]
        if not gate.has_margin:
            end = "below the minimum" if accumulated.is_of_minimum else "above the maximum"
            beyond = f"{end} of {as_stated(limit, self.unit, signed=bool(gate.versus))}"
        elif gate.better_by_at_least:
            beyond = f"short of a gain of {as_stated(abs(limit), self.unit)}"
        else:
            beyond = f"worse by over {as_stated(abs(limit), self.unit)}" if limit else "worse"
        amount = self._both_sides() if gate.versus else Digits.of(self.unit, self.value).show(self.value, self.currency)
        latest = f"is {amount} in the period of {accumulated.latest}"
        if accumulated.since and self.is_within:
            return f"{latest}, but has not recovered from being {beyond} since {accumulated.since}"
        if accumulated.since:
            return f"{latest}, and has been {beyond} since {accumulated.since}"
        return f"{latest}, and not lastingly {beyond}"

    def remarks_on_periods(self, accumulated: Accumulated, rows: str) -> Iterator[str]:
        if not accumulated.since:
            if accumulated.recovered:
                yield f"It recovered in the period of {accumulated.recovered}."
            if accumulated.height >= 0.5:
                yield f"Its shortfalls make {math.floor(100 * accumulated.height)}% of a breach."
            if accumulated.findable is not None:
                is_own_scale = self.question.gate.versus == "reference"
                size = self._size(accumulated.findable, self.question.metric.unit if is_own_scale else None)
                why = "So few periods" if accumulated.is_short else "Such dependent rows"
                yield f"{why} show only a shortfall of {size} or more."
        yield f"{counted(accumulated.periods, 'period')}, {rows}."

    def _size(self, amount: float, unit: str | None = None) -> str:
        return figure(amount, unit or self.unit, self.currency, digits=2)


def _level(confidence: float) -> str:
    """Nothing for the usual 95%."""
    return "" if math.isclose(confidence, 0.95) else f" at {100 * confidence:.{3 if confidence < 0.995 else 6}g}%"
