"""A verdict in words: what, how much, against which limit, on how many rows."""

import math
from dataclasses import dataclass

from evalsteps.config import Gate
from evalsteps.gates.evidence import Accumulated, Evidence, Question
from evalsteps.metrics import Metric
from evalsteps.support.words import counted, figure, figures_apart, slice_name


def sentence(question: Question, found: Evidence, status: str, is_too_thin: bool, currency: str) -> str:
    gate, metric, needed = question.gate, question.metric, question.needed_rows
    subject = f"{gate.metric} for {slice_name(found.slice)}" if found.slice else gate.metric
    if gate.name:
        subject = f"{gate.name}: {subject}"
    rows = counted(found.rows, question.row_noun)
    if found.lack:
        return f"{subject} is not judged on {rows}: {found.lack}."
    if found.rows < needed and (found.rows or not found.is_excused):
        text = f"{subject} is not judged on {rows}: it needs {needed:,} (min_rows)."
        if found.rows < found.actual_rows:
            text += " The groups are so uneven that all the rows are worth only that many."
        return text
    if is_too_thin:
        few = counted(math.floor(found.support.rows), "row")
        return (
            f"{subject} is not judged on {rows}: {found.support.whose} {metric.support_in_words} has {few}, "
            f"and it needs {question.needed_support}."
        )
    if found.value is None:
        return f"{subject} {'is not judged' if status == 'skipped' else 'has no value'} on {rows}: {found.reason}."
    if found.is_compared_with:
        return f"{subject} is {figure(found.own, metric.unit, currency)}, on {rows}. The others are compared with it."
    wording = _Wording(gate, metric, found, found.value, currency, question.estimator.is_clustered)
    if found.accumulated:
        return f"{subject} {wording.over_periods(found.accumulated, rows)}"
    claim = wording.better_or_worse() if gate.has_margin else wording.against_the_limit()
    sentences = [f"{subject} {claim}." if metric.is_row_count else f"{subject} {claim}, on {rows}."]
    if metric.remark and not gate.versus:
        sentences.append(metric.remark(found.value))
    if found.noise is not None and not gate.versus:
        sentences.append(f"Noise alone gives up to {figure(found.noise, digits=2)} at this size.")
    sentences.append(wording.uncertainty(status, question.confidence))
    if gate.judge == "pessimistic" and question.candidates > 1 and found.low is not None:
        sentences.append(f"The interval allows for choosing among {question.candidates:,} candidates.")
    sentences += [wording.margin_in_the_noise(status), wording.what_widens(status)]
    lacks_interval = gate.judge != "estimate" and found.low is None
    if status == "undefined" and found.approximation_error and not lacks_interval:
        sentences.append(
            f"It is approximate within {found.approximation_error:.2g}, too near the limit to judge; "
            "set exact = true under [compute]."
        )
    return " ".join(filter(None, sentences))


@dataclass(frozen=True)
class _Wording:
    gate: Gate
    metric: Metric
    found: Evidence
    value: float
    currency: str
    is_clustered: bool

    @property
    def unit(self) -> str:
        return "share" if self.gate.relative else self.metric.unit

    @property
    def is_nearer_the_minimum(self) -> bool:
        least, most = self.gate.limits(self.metric.direction)
        return self.value - least < most - self.value

    @property
    def limit(self) -> float:
        """The limit that is nearer to the value."""
        least, most = self.gate.limits(self.metric.direction)
        return least if self.is_nearer_the_minimum else most

    @property
    def is_within(self) -> bool:
        least, most = self.gate.limits(self.metric.direction)
        return least - self.found.rounding <= self.value <= most + self.found.rounding

    def against_the_limit(self) -> str:
        found = self.found
        if not self.gate.has_limit:
            return f"is {figure(self.value, self.unit, self.currency)}"
        value, limit = figures_apart(self.value, self.limit, self.unit, self.currency, found.rounding)
        if self.gate.versus:
            own, other = (figure(each, self.metric.unit, self.currency) for each in (found.own, found.other))
            amount = f"is {own} against {other} for {found.other_name}: a difference of {value}"
        elif found.other_name:
            amount = f"is {value} against {found.other_name}"
        else:
            amount = f"is {value}"
        beyond, end = ("below", "minimum") if self.is_nearer_the_minimum else ("above", "maximum")
        return f"{amount}, {'which meets' if self.is_within else beyond} the {end} of {limit}"

    def better_or_worse(self) -> str:
        gate, found = self.gate, self.found
        assert found.own is not None and found.other is not None
        own, other = figures_apart(found.own, found.other, self.metric.unit, self.currency, found.rounding)
        allowed = gate.worse_by_at_most or gate.better_by_at_least or 0.0
        gap, margin = figures_apart(abs(self.value), allowed, self.unit, self.currency, found.rounding)
        if not self.value:
            change = "no different"
        else:
            change = f"better by {gap}" if self.value * self.metric.direction > 0 else f"worse by {gap}"
        if gate.worse_by_at_most:
            rule = f"may be worse by at most {margin}"
        elif gate.better_by_at_least:
            rule = f"must be better by at least {margin}"
        else:
            rule = "must be no worse"
        return (
            f"is {own} against {other} for {found.other_name}: {change}, {'and' if self.is_within else 'but'} it {rule}"
        )

    def over_periods(self, accumulated: Accumulated, rows: str) -> str:
        gate, found = self.gate, self.found
        least, most = gate.limits(self.metric.direction)
        limit = least if accumulated.is_of_minimum else most
        if not gate.has_margin:
            end = "below the minimum" if accumulated.is_of_minimum else "above the maximum"
            beyond = f"{end} of {figure(limit, self.unit, self.currency)}"
            beyond += f" against {found.other_name}" if gate.versus else ""
        elif gate.better_by_at_least:
            beyond = f"short of beating {found.other_name} by {figure(abs(limit), self.unit, self.currency)}"
        else:
            beyond = f"worse than {found.other_name}"
            beyond += f" by more than {figure(abs(limit), self.unit, self.currency)}" if limit else ""
        latest = f"In the period of {accumulated.latest} it is {figure(found.own, self.metric.unit, self.currency)}"
        latest += f" against {figure(found.other, self.metric.unit, self.currency)}." if gate.versus else "."
        evidence = f"{counted(accumulated.periods, 'period')} with {rows}"
        if accumulated.since:
            return f"has been {beyond} since {accumulated.since}, by more than chance, judged on {evidence}. {latest}"
        text = f"shows no lasting run {beyond}, on {evidence}. {latest}"
        if accumulated.height >= 0.5:
            text += f" Its shortfalls add up to {math.floor(100 * accumulated.height)}% of a breach."
        if accumulated.recovered:
            text += f" It recovered from a breach in the period of {accumulated.recovered}."
        if accumulated.findable is not None:
            unit = self.metric.unit if gate.versus == "reference" else self.unit
            size = figure(accumulated.findable, unit, self.currency, digits=2)
            if accumulated.is_short:
                return f"{text} So few periods show only a shortfall of {size} or more."
            text += f" Its rows are not independent, so it soon finds only a lasting shortfall of {size} or more."
        return text

    def uncertainty(self, status: str, confidence: float) -> str:
        """The interval is mentioned where it is what is judged, or where it straddles the limit."""
        gate, found = self.gate, self.found
        if found.low is None or found.high is None:
            return "" if gate.judge == "estimate" else f"It has no interval here, and judge = {gate.judge!r} needs one."
        level = f"{100 * confidence:.{3 if confidence < 0.995 else 6}g}%"
        interval = f"{level} interval {self._ends(found.low, found.high)}"
        straddles = found.low < self.limit - found.rounding and self.limit + found.rounding < found.high
        if not straddles:
            return "" if gate.judge == "estimate" else f"The {interval}."
        rows = "the labels will" if self.metric.estimate_of else self._rows_that_could_tell(found.low, found.high)
        text = f"The data cannot tell which side of the limit is true: the {interval}; {rows}."
        if self.is_within and status == "fail" and gate.judge == "pessimistic":
            text += " A pessimistic gate needs the whole interval within the limit."
        return text

    def margin_in_the_noise(self, status: str) -> str:
        """For a failure against other rows that an unchanged model would often have."""
        gate, found = self.gate, self.found
        if status != "fail" or gate.judge != "estimate" or gate.versus not in ("previous", "reference"):
            return ""
        if found.low is None or found.high is None or not found.low < self.limit < found.high:
            return ""
        noise = (found.high - found.low) / 2
        least, most = gate.limits(self.metric.direction)
        if abs(self.limit) >= noise or not least <= 0 <= most:  # a gate that asks for a gain has no margin
            return ""
        size = figure(noise, self.unit, self.currency, digits=2)
        return (
            f"The margin is below the noise: an unchanged model differs by up to {size} from run to run. "
            'Set judge = "optimistic", or a margin above that.'
        )

    def what_widens(self, status: str) -> str:
        """Where the interval is judged and is wider than the rows alone suggest."""
        found = self.found
        if self.gate.judge == "estimate" or found.low is None or found.high is None:
            return ""
        if found.has_tail and found.low < self.limit < found.high:
            return "The interval allows for a few more rows as costly as the largest that could have occurred."
        if found.has_runs and self.gate.judge == "optimistic" and status == "pass":
            arm = found.high - self.value if self.is_nearer_the_minimum else self.value - found.low
            size = figure(arm, self.unit, self.currency, digits=2)
            return f"Errors seem to come in runs, so it finds only a shortfall of {size} or more."
        return "Errors seem to come in runs, which widens the interval." if found.has_runs and status == "fail" else ""

    def _ends(self, low: float, high: float) -> str:
        """Where the sentence says "better by", so does the interval: its signs would otherwise read the wrong way."""
        if self.gate.has_margin:
            worst, best = sorted([low * self.metric.direction, high * self.metric.direction])
            return f"runs from {self._gain(worst)} to {self._gain(best)}"
        ends = f"is {figure(low, self.unit, self.currency)} to {figure(high, self.unit, self.currency)}"
        return f"of the difference {ends}" if self.gate.versus else ends

    def _gain(self, gain: float) -> str:
        return f"{'worse' if gain < 0 else 'better'} by {figure(abs(gain), self.unit, self.currency)}"

    def _rows_that_could_tell(self, low: float, high: float) -> str:
        """Says how many rows would settle the verdict. An interval narrows with the root of the rows."""
        gap = abs(self.value - self.limit)
        arm = self.value - low if self.value > self.limit else high - self.value
        if gap <= self.found.rounding or arm > 1e4 * gap:
            return "no number of rows could, with the value this near the limit"
        rows = self.found.rows * (arm / gap) ** 2
        second_digit = 10 ** max(0, math.floor(math.log10(max(rows, 1))) - 1)
        whence = " over more days" if self.found.has_runs else " of more units" if self.is_clustered else ""
        return f"about {math.ceil(rows / second_digit) * second_digit:,} rows{whence} could"
