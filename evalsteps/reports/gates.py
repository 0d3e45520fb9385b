"""The gates of a report, worst first."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from markupsafe import Markup

from evalsteps.reports import charts
from evalsteps.reports.charts import GREEN, GREY, ORANGE, RED, Range
from evalsteps.reports.labels import short, slice_label
from evalsteps.result import Result
from evalsteps.result.rows import MARKS, Mark, Verdict
from evalsteps.support.words import figure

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
    """Failures first, and otherwise in the config's order."""
    return sorted(verdicts, key=lambda verdict: MARKS.index(verdict.mark))


def cards(result: Result) -> list[GateCard]:
    verdicts_by_gate = result.verdicts_by_gate()
    names = list(dict.fromkeys(verdict.name for verdict in by_mark(result.gates)))
    found = []
    for at, name in enumerate(names[:MOST_CARDS]):
        verdicts = sorted(verdicts_by_gate[name], key=lambda verdict: verdict.worst_first)
        svg = _chart(verdicts[:SLICES_DRAWN], result.currency) if at < MOST_CHARTS else None
        found.append(GateCard(name, verdicts[0].mark, _messages(verdicts), svg))
    return found


def _messages(verdicts: Sequence[Verdict]) -> list[str]:
    breaches = [verdict for verdict in verdicts if verdict.is_breach]
    shown = breaches[:MESSAGES_SHOWN] or verdicts[:1]
    messages = [short(verdict.message, 700) for verdict in shown]
    if len(verdicts) > 1:
        marks = Counter(verdict.mark for verdict in verdicts)
        counts = ", ".join(f"{count:,} {mark}" for mark, count in marks.items())
        messages.append(f"Of {len(verdicts):,} slices: {counts}.")
    return messages


def _chart(verdicts: Sequence[Verdict], currency: str) -> Markup | None:
    rows = [
        Range(slice_label(verdict.slice), verdict.value, verdict.low, verdict.high, _COLORS[verdict.mark])
        for verdict in verdicts
        if verdict.value is not None
    ]
    if not rows:
        return None
    gate = verdicts[0]
    limits = {}
    for word, limit in (("min", gate.min), ("max", gate.max)):
        if limit is not None:
            limits[limit] = f"{word} {figure(limit, gate.unit)}"
    title = f"{gate.metric}: model minus {gate.versus}" if gate.versus else gate.metric
    return charts.ranges(rows, charts.axis_in(gate.unit, title, currency), limits)
