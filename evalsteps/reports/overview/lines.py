"""What the overview of many audits says of each, in whatever form it is shown."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from evalsteps.reports.drawing.numbers import interval, without_interval
from evalsteps.result import leading
from evalsteps.result.encoding import encode
from evalsteps.result.entry import Entry
from evalsteps.result.rows import GateOutcome
from evalsteps.result.standing import Standing
from evalsteps.support.words import counted

TREND_RUNS = 12
_AT_A_GLANCE = 200  # characters
UNGATED = "ungated"
WORDS = {
    "error": "could not run",
    "overdue": "overdue",
    "never": "never ran",
    "invalid": "invalid data",
    "fail": "failed",
    "warn": "warned",
    "pass": "passed",
    UNGATED: "no gates",
}


@dataclass(frozen=True)
class Amount:
    title: str
    value: str
    interval: str


@dataclass(frozen=True)
class Trend:
    """The figure of one gate or metric in each recent run."""

    title: str
    values: Sequence[float | None]
    limits: Sequence[float] = ()

    def heights(self, *others: float) -> list[float | None]:
        """The heights of the values and then of `others`, from 0 to 1.

        The limits are in the range, so that noise looks small.
        """
        known = [value for value in (*self.values, *self.limits) if value is not None]
        low, high = min(known, default=0), max(known, default=0)
        return [
            None if value is None else (value - low) / (high - low) if high > low else 0.5
            for value in (*self.values, *others)
        ]


def mark_of(standing: Standing) -> str:
    """A run that had no gate has not passed any."""
    return UNGATED if standing.mark == "pass" and standing.run and not standing.run.gates else standing.mark


def counts(standings: Sequence[Standing]) -> dict[str, int]:
    """The number of audits with each mark, worst first."""
    found = Counter(map(mark_of, standings))
    return {mark: found[mark] for mark in WORDS if found[mark]}


def headline(standings: Sequence[Standing]) -> str:
    wrong, audits = sum(standing.exit_code > 0 for standing in standings), counted(len(standings), "audit")
    if wrong:
        return f"{wrong:,} of {audits} {'needs' if wrong == 1 else 'need'} attention"
    return f"None of {audits} needs attention" if UNGATED in counts(standings) else f"{audits} passed"


def caution(standing: Standing) -> str:
    """What to know before the reason: that the audit is overdue, a run by hand, and the run's waivers and outages."""
    sentences = [standing.remark]
    if standing.missed:
        due = f"{standing.missed:%Y-%m-%d at %H:%M %Z}"
        sentences.insert(0, f"No run since it was due on {due}. Last verdict: {WORDS[standing.status]}.")
    if standing.run:
        sentences += [
            f"{gate.name} is waived until {gate.waived_until}." for gate in standing.run.gates if gate.waived_until
        ]
        sentences += standing.run.outages or ()
    return " ".join(filter(None, sentences))


def reason_in_parts(standing: Standing) -> tuple[str, str]:
    """As many whole sentences as one takes in at a glance, and at least one; and the rest."""
    reason = standing.reason
    if len(reason) <= _AT_A_GLANCE:
        return reason, ""
    end = reason.rfind(". ", 0, _AT_A_GLANCE) + 1 or reason.find(". ") + 1 or len(reason)
    return reason[:end], reason[end:].strip()


def amount(standing: Standing) -> Amount | None:
    if standing.run is None or (name := _money_metric(standing.run)) is None:
        return None
    figure = standing.run.metrics[name]
    value = without_interval(figure, "money", standing.currency)
    return Amount(leading.IN_OVERVIEWS[name], value, interval(figure, "money"))


def _money_metric(run: Entry) -> str | None:
    known = (name for name in leading.IN_OVERVIEWS if name in run.metrics)
    return next((name for name in known if run.metrics[name].value is not None), None)


def trend(standing: Standing) -> Trend:
    """The trend of the gate that was breached last, or else of the most telling one.

    A run that judged none takes the last that did.
    """
    outcomes = [gate for run in reversed(standing.recent) for gate in sorted(run.gates, key=_most_telling_first)]
    valued = {gate.name for gate in outcomes if gate.value is not None}
    for run in reversed(standing.recent):
        if gates := [gate for gate in run.gates if gate.name in valued]:
            names = {gate.name for gate in gates}
            breached = next((gate.name for gate in outcomes if gate.is_breach and gate.name in names), None)
            gates = [gate for gate in gates if gate.name == breached] or gates
            return _of_gate(min(gates, key=_most_telling_first), standing.recent)
        for name in (*leading.IN_TRENDS, *leading.WITHOUT_LABELS):
            if name in run.metrics and run.metrics[name].value is not None:
                figures = [each.metrics.get(name) for each in standing.recent]
                return Trend(name, [figure.value if figure else None for figure in figures])
    return Trend("", [None] * len(standing.recent))


def _most_telling_first(gate: GateOutcome) -> tuple[int, bool]:
    return gate.most_telling_first


def _of_gate(gate: GateOutcome, runs: Sequence[Entry]) -> Trend:
    def is_it(other: GateOutcome) -> bool:
        """A gate keeps its name when its metric is changed, and its figures are then of another scale."""
        return (other.name, other.gated_metric, other.versus) == (gate.name, gate.gated_metric, gate.versus)

    values = [next((each.value for each in run.gates if is_it(each)), None) for run in runs]
    title = f"{gate.gated_metric} vs {gate.versus}" if gate.versus else gate.gated_metric
    return Trend(title, values, [limit for limit in (gate.min, gate.max) if limit is not None])


def for_programs(standing: Standing) -> dict[str, Any]:
    run, money = standing.run, None
    if run and (name := _money_metric(run)):
        money = {"metric": name, **encode(run.metrics[name]), "currency": standing.currency or None}
    return {
        "name": standing.name,
        "status": standing.status,
        "as_of": run.as_of if run else None,
        "overdue": standing.missed is not None,
        "missed": standing.missed.isoformat() if standing.missed else None,
        "created": run.created if run else None,
        "reason": f"{standing.reason} {standing.remark}".rstrip(),
        "money": money,
        "report": standing.report,
        "config": standing.config,
        "runbook": standing.runbook or None,
    }
