"""Why it got worse: the leading cause in a sentence, the weak segments, and the split of the change."""

from dataclasses import dataclass

from evalsteps.reports.numbers import rounded
from evalsteps.reports.tables import Cell, TextTable
from evalsteps.result import Result
from evalsteps.result.causes import Segment
from evalsteps.result.causes_text import name_of
from evalsteps.support.words import counted, figure

MOST_CHANGES = 8


@dataclass(frozen=True)
class Bar:
    """One column's split. The widths are percentages of the longest bar."""

    column: str
    mix: str
    within: str
    mix_width: float
    within_width: float


@dataclass(frozen=True)
class Causes:
    title: str
    on_segments: str
    segments: TextTable
    on_changes: str
    bars: list[Bar]
    columns: int  # that the change was split by


def section(result: Result) -> Causes | None:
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
    return Causes(title, on_segments, segment_table(result), on_changes, _bars(result), len(result.changes or ()))


def segment_table(result: Result) -> TextTable:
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


def _bars(result: Result) -> list[Bar]:
    changes = (result.changes or ())[:MOST_CHANGES]
    longest = max((abs(each.mix) + abs(each.within) for each in changes), default=0)
    return [
        Bar(
            column=each.column,
            mix=_signed(each.mix, longest),
            within=_signed(each.within, longest),
            mix_width=round(100 * abs(each.mix) / (longest or 1), 1),
            within_width=round(100 * abs(each.within) / (longest or 1), 1),
        )
        for each in changes
    ]


def _signed(value: float, scale: float) -> str:
    """To the second digit of `scale`, so that figures of one table line up."""
    text = rounded(value, "number", -scale, scale)
    return text if text.startswith("-") or not text.strip("0.") else f"+{text}"
