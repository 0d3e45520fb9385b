"""What is wrong with data, in a form that people and programs can both act on."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

EXAMPLES = 5
MISSING = "with no value (empty, null or NaN)"


@dataclass(frozen=True)
class Example:
    """A faulty cell. `row` counts data rows from 1, within `file` where there are several."""

    row: int
    value: str | None
    file: str | None = None


@dataclass(frozen=True)
class Problem:
    """One kind of fault in one column; `column` is None for the table as a whole.

    `code` names the kind, and is the same whenever that fault comes back. `summary` is the message without the
    cells that it quotes, where it quotes any.
    """

    column: str | None
    count: int
    examples: tuple[Example, ...]
    message: str
    code: str = field(default="invalid", compare=False)
    summary: str | None = field(default=None, compare=False)

    @property
    def without_cells(self) -> str:
        return self.summary or self.message

    def within(self, place: str) -> "Problem":
        """The same, with the name of a file or a source in front."""
        summary = None if self.summary is None else f"{place}: {self.summary}"
        return replace(self, message=f"{place}: {self.message}", summary=summary)


def row_problem(
    column: str | None, what: str, count: int, examples: Sequence[Example], code: str = "invalid", advice: str = ""
) -> Problem:
    """`what` completes the sentence "3 rows ...", and `advice` follows it."""
    shown = tuple(examples[:EXAMPLES])
    sentence = f"{count:,} {'row' if count == 1 else 'rows'} {what}"
    if column:
        sentence = f"{column}: {sentence}"
    if not shown:
        return Problem(column, count, shown, sentence + advice, code)
    places = [_place_of(example) for example in shown]
    if count > len(shown):
        places.append("...")
    return Problem(column, count, shown, f"{sentence} ({'; '.join(places)}){advice}", code, sentence + advice)


def _place_of(example: Example) -> str:
    place = f"{example.file} row {example.row}" if example.file else f"row {example.row}"
    return place if example.value is None else f"{place}: {example.value!r}"
