"""A run's status in words, and which days its figures are of."""

from evalsteps.result import BaseResult, leading
from evalsteps.support.words import counted

UNJUDGED = "skipped"  # the tone of a run that has judged nothing, which has no colour
_HEADLINES = {
    "pass": "Passed",
    "warn": "Passed with warnings",
    "fail": "Failed",
    "invalid": "Invalid data",
    "error": "Could not run",
}


def tone(result: BaseResult) -> str:
    """The status, unless nothing was judged: no one should take that for a pass."""
    is_judged = result.status != "pass" or any(verdict.status == "pass" for verdict in result.gates)
    return result.status if is_judged else UNJUDGED


def headline(result: BaseResult) -> str:
    words = _HEADLINES.get(tone(result), "No gate judged" if result.gates else "No gates")
    return f"Interim: {words.lower()}" if result.trial and result.trial.interim else words


def gates_counted(result: BaseResult) -> str:
    """Such as "1 of 3 gates breached"."""
    gates = counted(len(result.verdicts_by_gate()), "gate")
    if breached := len({verdict.name for verdict in result.breaches}):
        return f"{breached} of {gates} breached"
    return f"{len({verdict.name for verdict in result.gates if verdict.status == 'pass'})} of {gates} passed"


def tally(result: BaseResult) -> str:
    """Such as "1 of 3 gates breached, on 7,043 rows"."""
    if result.problems:
        return f"{counted(len(result.problems), 'problem')} in the data, so no gate was judged"
    if result.status in ("invalid", "error"):
        return "no gate was judged"
    rows = counted(result.value_of(leading.ROWS) or 0, "row")
    if not result.gates:
        return f"nothing was judged, on {rows}"
    return f"{gates_counted(result)}{'' if result.breaches else _skipped(result)}, on {rows}"


def _skipped(result: BaseResult) -> str:
    by_gate = result.verdicts_by_gate().values()
    partly_judged = [each for each in by_gate if any(one.status == "pass" for one in each)]
    text = f", {len(by_gate) - len(partly_judged)} skipped" if len(partly_judged) < len(by_gate) else ""
    if result.labels_due:
        text += f" (no labels are due before {result.labels_due})"
    if slices := sum(verdict.status == "skipped" for verdicts in partly_judged for verdict in verdicts):
        text += f", {counted(slices, 'slice')} skipped"
    return text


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
