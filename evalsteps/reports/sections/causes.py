"""Why it got worse: the leading cause in a sentence, the weak segments, and the split of the change."""

from dataclasses import dataclass

from evalsteps.reports.drawing.numbers import rounded
from evalsteps.reports.drawing.tables import Cell, TextTable
from evalsteps.result import BaseResult
from evalsteps.result.causes import Segment
from evalsteps.result.causes_text import name_of
from evalsteps.support.words import counted, figure

MOST_CHANGES = 8


@dataclass(frozen=True)
class Bar:
    """A signed figure, and where it lies along the axis that all bars share, in percent."""

    text: str
    start: float
    width: float


@dataclass(frozen=True)
class SplitRow:
    column: str
    mix: Bar
    within: Bar


@dataclass(frozen=True)
class Causes:
    title: str
    on_segments: str
    segments: TextTable
    on_changes: str
    splits: list[SplitRow]
    columns: int  # that the change was split by


def section(result: BaseResult) -> Causes | None:
    found = result.explanation
    if found is None:
        return None
    name, columns = name_of(found), counted(len(found.columns), "column")
    if found.reference is None:
        title, what = "Where it is weak", "worse than on the other rows"
    else:
        title, what = "What changed, and why", "worse than in the reference, and by more than on the other rows"
    if not found.direction:
        what = what.replace("worse", "higher or lower")
    if result.segments:
        on_segments = (
            f"Rows on which {name} is {what}. They were chosen among {columns} on half of the rows, and confirmed on "
            f"the other half. The impact is how far each moves {name} over all rows."
        )
    else:
        on_segments = f"Among {columns}, no rows were confirmed on which {name} is {what}."
    on_changes = (
        f"Each line splits the whole change in {name}. Mix is the part that comes from having more of some of the "
        "column's values and fewer of others. Within is the part from doing better or worse on like rows."
    )
    return Causes(
        title,
        on_segments,
        segment_table(result),
        on_changes,
        _split_rows(result),
        len(result.changes or ()),
    )


def segment_table(result: BaseResult) -> TextTable:
    found = result.explanation
    if found is None:
        return TextTable([], [])

    def row(segment: Segment) -> list[Cell]:
        def shown(value: float | None, currency: str = result.currency) -> str:
            return rounded(value, found.unit, segment.low, segment.high, currency)

        has_interval = segment.low is not None and segment.high is not None
        ends = (f"{shown(segment.low, '')} to {shown(segment.high, '')}",) if has_interval else ()
        return [
            Cell(segment.rule),
            Cell(figure(segment.rows), (figure(segment.share, "share"),)),
            Cell(shown(segment.value), ends),
            Cell("next to no rows" if segment.is_new else shown(segment.other)),
            Cell(_signed(segment.impact, abs(segment.impact))),
        ]

    other = "Other rows" if found.reference is None else "In the reference"
    return TextTable(["Segment", "Rows", name_of(found), other, "Impact"], list(map(row, result.segments or ())))


def _split_rows(result: BaseResult) -> list[SplitRow]:
    changes = (result.changes or ())[:MOST_CHANGES]
    ends = [0.0, *(part for each in changes for part in (each.mix, each.within))]
    span = max(ends) - min(ends)

    def bar(value: float) -> Bar:
        start, width = (round(100 * length / (span or 1), 1) for length in (min(value, 0) - min(ends), abs(value)))
        return Bar(_signed(value, span), start, width)

    return [SplitRow(each.column, bar(each.mix), bar(each.within)) for each in changes]


def _signed(value: float, scale: float) -> str:
    """The signed figure, rounded to the second digit of `scale`, so that figures of one table line up."""
    text = rounded(value, "number", -scale, scale)
    return text if text.startswith("-") or not text.strip("0.") else f"+{text}"
