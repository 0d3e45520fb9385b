"""Figures that are estimated without labels: their lines ahead of the measured ones, and the expected saving."""

import datetime
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from evalsteps.reports.drawing.charts import ORANGE, Line
from evalsteps.reports.drawing.numbers import with_interval
from evalsteps.result import BaseResult, leading
from evalsteps.result.origin import ESTIMATE_SUSPECT
from evalsteps.result.rows import MetricRow
from evalsteps.support.words import counted, figure


def estimates_in(result: BaseResult) -> dict[str, str]:
    """The name of each estimate, by that of the metric which it is of."""
    return {each.estimate_of: name for name, each in result.definitions.items() if each.estimate_of}


def beside(measured: Line, estimated: Line) -> list[Line]:
    """The estimate and the measured figure, where they have a value."""
    lines = [replace(measured, name="measured"), replace(estimated, name="estimated", color=ORANGE, dashed=True)]
    return [line for line in lines if any(value is not None for value in line.y)]


def moved_back(measured: Line, result: BaseResult) -> Line:
    """A run measures older rows than it estimates. This puts each figure at the run that estimated its rows."""
    mature, recent = result.window, result.recent_window
    if not (mature and mature.last and recent and recent.last):
        return measured
    days = np.array([_day(run.as_of) for run in result.trend or ()])
    ends = days - (_day(recent.last) - _day(mature.last))
    first = int(np.searchsorted(ends, days[0]))  # earlier ones are of rows from before the first run
    return replace(
        measured,
        x=np.interp(ends[first:], days, np.arange(len(days))).tolist(),
        y=measured.y[first:],
        low=measured.low and measured.low[first:],
        high=measured.high and measured.high[first:],
    )


def expected_saving(result: BaseResult) -> list[str]:
    """Sentences for the paragraph on money; none without an estimate."""
    saved = result.overall().get(estimates_in(result).get(leading.SAVINGS_AMOUNT, ""))
    if saved is None or saved.value is None:
        return []
    window = result.recent_window or result.window
    rows = counted(saved.rows, "row") + (f" up to {window.last}" if window and window.last else "")
    amount = with_interval(saved, "money", result.currency).text
    found = [
        f"Estimated without labels, the model's gain over the cheapest baseline is {amount}, on the {rows}.",
        *([note.message for note in result.notes if note.code == ESTIMATE_SUSPECT] or _change(result, saved)),
    ]
    if any(note.code == "estimate_refuted" for note in result.notes):
        found.append("The labels that have come refute that calibration, so do not rely on this estimate.")
    return found


def _change(result: BaseResult, saved: MetricRow) -> Sequence[str]:
    """The change since the older, labelled rows, or else since the reference if a gate compares with that."""
    measured = result.overall().get(leading.SAVINGS_AMOUNT)
    if result.recent_window and measured and measured.value is not None and not result.settings.has_weights:
        # The two windows need not be of one size, and not every row has a label.
        return _against(saved, measured.value * saved.rows / measured.rows, "Per row, the saving", "the labelled rows")
    share = estimates_in(result).get(leading.SAVINGS_SHARE)
    subjects = {share: "As a share of the cost, the saving", saved.metric: "The saving"}
    for verdict in result.gates:
        is_overall = not verdict.slice and not verdict.baseline
        if verdict.metric in subjects and verdict.versus == "reference" and is_overall and verdict.other_value:
            estimate = result.overall()[verdict.metric]
            return _against(estimate, verdict.other_value, subjects[verdict.metric], "the reference")
    return []


def _against(estimate: MetricRow, before: float, subject: str, whose: str) -> Sequence[str]:
    if before <= 0 or estimate.value is None or estimate.low is None or estimate.high is None:
        return []
    if estimate.low <= before <= estimate.high:
        return [f"{subject} is expected to stay too close to that of {whose} to tell a change."]
    change = estimate.value / before - 1
    size = f"{abs(change):.0%}" if abs(change) >= 0.01 else figure(abs(change), "share")
    return [f"{subject} is expected to {'rise' if change > 0 else 'fall'} by {size} against {whose}."]


def _day(text: str) -> int:
    return datetime.date.fromisoformat(text).toordinal()
