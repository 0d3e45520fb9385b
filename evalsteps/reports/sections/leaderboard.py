"""The candidates, best first: which was chosen, which are surely behind, and which the data cannot tell apart."""

from collections.abc import Sequence

from evalsteps.reports.drawing import charts
from evalsteps.reports.drawing.charts import GREEN, GREY, RED, Chart, Range
from evalsteps.reports.drawing.labels import short
from evalsteps.reports.drawing.numbers import with_interval
from evalsteps.reports.drawing.tables import Cell, TextTable
from evalsteps.result import BaseResult
from evalsteps.result.candidates import Candidate
from evalsteps.support.words import counted, figure, listing

MOST_SHOWN = 12


def choice(result: BaseResult) -> str:
    """Which candidate the rest of the result is about, and why."""
    if not result.candidates:
        return ""
    best, chosen = result.candidates[0], next(each for each in result.candidates if each.chosen)
    name, among = listing([chosen.name]), counted(len(result.candidates), "candidate")
    if not chosen.passed:
        return f"No candidate of {len(result.candidates):,} passed. The rest is about {name}, the first on the list."
    if chosen is not best:
        return f"Of {among}, {name} is chosen: those that are better by {result.chosen_by} breach a gate."
    text = f"Of {among}, {name} is chosen: the best by {result.chosen_by}."
    if close := [each.name for each in result.candidates[1:] if _is_close(each)]:
        text += f" The data cannot tell it from {listing(close, 3)}."
    return text


def _shown(result: BaseResult) -> list[Candidate]:
    """The chosen one is shown however far down it is."""
    return [each for at, each in enumerate(result.candidates or ()) if at < MOST_SHOWN or each.chosen]


def table(result: BaseResult) -> TextTable:
    candidates: Sequence[Candidate] = result.candidates or ()
    unit, if_unbreached = _unit(result), "pass" if result.gates else ""
    rows = [
        [
            Cell(short(each.name, 40), ("chosen",) if each.chosen and each.passed else ()),
            with_interval(each.figure, unit, result.currency),
            Cell(_against_the_best(each, is_best=at == 0)),
            Cell("" if each.threshold is None else figure(each.threshold)),
            Cell(
                ("warn" if each.breached else if_unbreached) if each.passed else "fail",
                tuple(short(name, 50) for name in each.breached[:1]),
            ),
        ]
        for at, each in enumerate(_shown(result))
    ]
    if len(rows) < len(candidates):
        rows.append([Cell(f"and {len(candidates) - len(rows):,} more"), *[Cell()] * 4])
    header = ["candidate", str(result.chosen_by), "against the best", "threshold", "gates"]
    return TextTable(header, rows).without_empty_columns()


def chart(result: BaseResult) -> Chart | None:
    rows = [
        Range(each.name, each.value, each.low, each.high, (GREEN if each.chosen else GREY) if each.passed else RED)
        for each in _shown(result)
        if each.value is not None
    ]
    if not rows:
        return None
    svg = charts.ranges(rows, charts.axis_in(_unit(result), str(result.chosen_by), result.currency))
    return Chart("Candidates, best first", svg, "With 95% intervals. Green is chosen, and red fails a gate.")


def _unit(result: BaseResult) -> str:
    definition = result.definitions.get(str(result.chosen_by))
    return definition.unit if definition else "number"


def _against_the_best(candidate: Candidate, is_best: bool) -> str:
    if is_best:
        return "" if candidate.value is None else "the best"
    return "surely behind" if candidate.behind else "too close to tell" if _is_close(candidate) else ""


def _is_close(candidate: Candidate) -> bool:
    """Without an interval, as for `ece`, nothing can be said either way."""
    return candidate.low is not None and not candidate.behind
