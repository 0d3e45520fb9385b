"""The top of a report: the status, its causes, and the figures that lead."""

from dataclasses import dataclass

from evalsteps.reports.drawing.numbers import interval, without_interval
from evalsteps.reports.sections.model import main_metrics
from evalsteps.reports.sections.request import whole_budget
from evalsteps.reports.sections.trial import leading_figures
from evalsteps.result import BaseResult, leading
from evalsteps.result.rows import Figure
from evalsteps.support.words import counted

_HEADLINES = {
    "pass": "Passed",
    "warn": "Passed with warnings",
    "fail": "Failed",
    "invalid": "Invalid data",
    "error": "Could not run",
}
MOST_TILES = 3


@dataclass(frozen=True)
class Tile:
    title: str
    value: str
    interval: str


def headline(result: BaseResult) -> str:
    words = _HEADLINES[result.status]
    return f"Interim: {words.lower()}" if result.trial and result.trial.interim else words


def tally(result: BaseResult) -> str:
    """A summary such as "1 of 3 gates breached, on 7,043 rows"."""
    if result.problems:
        return f"{counted(len(result.problems), 'problem')} in the data, so no gate was judged"
    if result.status in ("invalid", "error"):
        return "no gate was judged"
    rows = counted(result.value_of(leading.ROWS) or 0, "row")
    total = len(result.verdicts_by_gate())
    if not total:
        return f"no gates, {rows}"
    breached = len({verdict.name for verdict in result.breaches})
    if breached:
        return f"{breached} of {counted(total, 'gate')} breached, on {rows}"
    passed = len({verdict.name for verdict in result.gates if verdict.status == "pass"})
    skipped = f", {total - passed} skipped" if passed < total else ""
    if result.labels_due:
        skipped += f" (no labels are due before {result.labels_due})"
    partly_judged = (each for each in result.verdicts_by_gate().values() if any(one.status == "pass" for one in each))
    if slices := sum(verdict.status == "skipped" for verdicts in partly_judged for verdict in verdicts):
        skipped += f", {counted(slices, 'slice')} skipped"
    return f"{passed} of {counted(total, 'gate')} passed{skipped}, on {rows}"


def tally_sentence(result: BaseResult) -> str:
    words = tally(result)
    return f"{words[0].upper()}{words[1:]}."


def windows(result: BaseResult) -> list[str]:
    """A sentence on each stretch of days that figures are of."""
    window, recent = result.window, result.recent_window
    if window is None or window.last is None:
        return []
    if recent is None:
        return [f"Rows {window.days}; {window.rows_outside:,} others are left out"]
    is_watched = bool(result.drift) or any(each.estimate_of for each in result.definitions.values())
    subject = "Drift and estimates are of" if is_watched else "Gates that need none also judge"
    return [
        f"Figures that need labels are of the {counted(window.rows, 'row')} {window.days}, whose labels are due",
        f"{subject} the {counted(recent.rows, 'row')} {recent.days}",
    ]


def _was_measured(result: BaseResult) -> bool:
    return leading.MEASURED_SAVINGS_AMOUNT in result.overall()


def tiles(result: BaseResult) -> list[Tile]:
    if result.trial:
        return [
            Tile(title, without_interval(measured, unit, result.currency), interval(measured, unit))
            for title, measured, unit in leading_figures(result)[:MOST_TILES]
        ]
    outlook, plans = result.money.outlook, result.money.plans
    if outlook and plans:
        budget = whole_budget(result)
        figures = {
            "Budget": Figure(value=plans[0].spend if budget is None else budget),
            "Expected net gain": outlook.net_gain,
            leading.IN_REQUEST_TILES[leading.CASH_OUT]: outlook.cash_out,
        }
        return [
            Tile(title, without_interval(amount, "money", result.currency), interval(amount, "money"))
            for title, amount in figures.items()
        ]
    if result.settings.campaign and result.value_of(leading.NET_GAIN) is not None and not _was_measured(result):
        titles, names = leading.IN_REQUEST_TILES, list(leading.IN_REQUEST_TILES)
    else:
        titles = leading.IN_TILES
        names = [name for name in [*titles, *main_metrics(result)] if result.value_of(name) is not None][:MOST_TILES]
    found = []
    for name in names:
        row = result.overall()[name]
        unit = "share" if name == leading.ROI else result.definitions[name].unit
        value = without_interval(row, unit, result.currency)
        found.append(Tile(titles.get(name, name), value, interval(row, unit)))
    return found
