"""The gates of a report, worst first."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from markupsafe import Markup

from evalsteps.reports.drawing import charts
from evalsteps.reports.drawing.charts import BLUE, GREEN, GREY, ORANGE, RED, Chart, Range
from evalsteps.reports.drawing.labels import short, slice_label
from evalsteps.result import BaseResult
from evalsteps.result.condensed import condensed
from evalsteps.result.rows import MARKS, Mark, Verdict
from evalsteps.support.words import figure, slice_name

MOST_CARDS = 100
MOST_CHARTS = 30
SLICES_DRAWN = 10
MESSAGES_SHOWN = 4
_COLORS = {"pass": GREEN, "warn": ORANGE, "fail": RED, "skipped": GREY}


@dataclass(frozen=True)
class GateCard:
    name: str
    mark: Mark
    messages: list[str]
    svg: Markup | None


def by_mark(verdicts: Sequence[Verdict]) -> list[Verdict]:
    """The gates, failures first and otherwise in the config's order."""
    return sorted(verdicts, key=lambda verdict: MARKS.index(verdict.mark))


def cards(result: BaseResult, drawn: Chart | None) -> list[GateCard]:
    """`drawn` is on the page already."""
    verdicts_by_gate = result.verdicts_by_gate()
    names = list(dict.fromkeys(verdict.name for verdict in by_mark(result.gates)))
    found = []
    for at, name in enumerate(names[:MOST_CARDS]):
        verdicts = sorted(verdicts_by_gate[name], key=lambda verdict: verdict.worst_first)
        svg = _chart(verdicts, result.currency) if at < MOST_CHARTS else None
        found.append(GateCard(name, verdicts[0].mark, _messages(verdicts), None if drawn and svg == drawn.svg else svg))
    return found


def chart_of(result: BaseResult, name: str) -> Chart | None:
    verdicts = sorted(result.verdicts_by_gate()[name], key=lambda verdict: verdict.worst_first)
    svg = _chart(verdicts, result.currency)
    return Chart(name, svg, "A dot is a figure, the band its interval, and the dashes the limit.") if svg else None


def _messages(verdicts: Sequence[Verdict]) -> list[str]:
    if verdicts[0].column is not None:
        return [short(verdict.with_its_remarks, 700) for verdict in condensed(verdicts)]
    breaches = [verdict for verdict in verdicts if verdict.is_breach]
    shown = breaches[:MESSAGES_SHOWN] or verdicts[:1]
    messages = [short(verdict.with_its_remarks, 700) for verdict in shown]
    if len(verdicts) > 1:
        marks = Counter(verdict.mark for verdict in verdicts)
        counts = ", ".join(f"{count:,} {mark}" for mark, count in marks.items())
        messages.append(f"Of {len(verdicts):,} slices: {counts}.")
    return messages


def _chart(verdicts: Sequence[Verdict], currency: str) -> Markup | None:
    """The worst slices, below the one that they are compared with."""
    valued = [verdict for verdict in verdicts if verdict.value is not None]
    drawn = [verdict for verdict in valued if not _is_compared_with(verdict)][:SLICES_DRAWN]
    compared = [(verdict.column, verdict.compared_with) for verdict in drawn]
    anchors = [each for each in valued if _is_compared_with(each) and (each.column, each.slice) in compared]
    rows = [Range(_label(anchor), 0.0, None, None, BLUE) for anchor in anchors]
    rows += [Range(_label(each), each.value, each.low, each.high, _COLORS[each.mark]) for each in drawn]
    if not rows:
        return None
    gate = drawn[0]
    limits = {}
    for word, limit in (("min", gate.min), ("max", gate.max)):
        if limit is not None:
            limits[limit] = f"{word} {figure(limit, gate.unit)}"
    return charts.ranges(rows, charts.axis_in(gate.unit, _axis_title(drawn), currency), limits)


def _label(verdict: Verdict) -> str:
    return ", ".join(filter(None, [verdict.column, slice_label(verdict.slice)]))


def _is_compared_with(verdict: Verdict) -> bool:
    return verdict.compared_with == verdict.slice


def _axis_title(drawn: Sequence[Verdict]) -> str:
    gate = drawn[0]
    if gate.compared_with is None:
        return f"{gate.gated_metric}: model minus {gate.versus}" if gate.versus else gate.gated_metric
    if any((verdict.column, verdict.compared_with) != (gate.column, gate.compared_with) for verdict in drawn):
        return f"{gate.gated_metric}: gap to {gate.versus}"
    return f"{gate.gated_metric}: gap to {short(slice_name(gate.compared_with), 30)} ({figure(gate.other_value)})"
