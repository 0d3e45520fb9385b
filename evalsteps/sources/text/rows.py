"""What holds for the rows of any table, and reading them cell by cell in Python, as those of a sheet are."""

import datetime
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

import polars as pl

from evalsteps.result import Note
from evalsteps.schemas import Example
from evalsteps.schemas.problems import EXAMPLES, row_problem
from evalsteps.sources.cells.binary import cell_as_text
from evalsteps.sources.cells.narrowing import compacted, named
from evalsteps.sources.dataset import LoadedPart
from evalsteps.sources.request import Request
from evalsteps.sources.text.layout import refuse_data_above
from evalsteps.support.bad_data import BadData, bad_data
from evalsteps.support.words import counted

ROWS_AT_ONCE = 100_000
LIKE_THOUSANDS = re.compile(r"^-?[1-9]\d{0,2}\.\d{3}$")  # 1.234
TOTAL = r"(?i)^\s*(?:grand )?(?:totals?|sum|summe|gesamt):?\s*$"  # the first cell of such a row


def read_table(rows: Iterator[Sequence[str]], rows_above: int, request: Request) -> LoadedPart:
    """`rows` start at the top of the file, and the header follows `rows_above` others."""
    above = list(islice(rows, rows_above))
    header = next(rows, [])
    notes = notes_on_titles(above, header, request)
    columns = {name: str(at) for name, at in request.positions(header).items()}
    kinds, row_groups = request.kinds_by_place(header), []
    places = [int(place) for place in kinds] or [0]
    remaining = islice(_checked(rows, header, notes), request.most_rows)
    while block := [[row[at] or None for at in places] for row in islice(remaining, rows_at_once(request))]:
        frame = pl.DataFrame(block, dict.fromkeys(map(str, places), pl.String), orient="row")
        row_groups.append(named(compacted(frame, kinds, request), columns))
    return LoadedPart(row_groups, header, notes)


def rows_at_once(request: Request) -> int:
    """As Python's objects, cells take several times the room."""
    return min(ROWS_AT_ONCE, max(request.batch_rows() // 4, 100))


def notes_on_titles(above: Sequence[Sequence[str]], header: Sequence[str], request: Request) -> list[Note]:
    """Raises BadData if what is above the header is data."""
    positions = request.positions(header)
    refuse_data_above(above, header, [at for name, at in positions.items() if "number" in request.wanted.get(name, ())])
    titles = sum(any(cell.strip() for cell in row) for row in above)
    return [Note("title_rows", f"Skipped {counted(titles, 'line')} above the header.")] if titles else []


def as_text(value: Any) -> str:
    """A typed cell as text that reads back to the same value."""
    if value is None:
        return ""
    if isinstance(value, str):
        return encodable(str(value))
    if isinstance(value, bytes | bytearray | memoryview):
        return cell_as_text(bytes(value))
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        text = repr(float(value)).removesuffix(".0")
        # A fourth decimal shows that the point is no thousands mark.
        return text + "0" if LIKE_THOUSANDS.match(text) else text
    return value.isoformat() if isinstance(value, datetime.date) else str(value)


def encodable(text: str) -> str:
    """Half an emoji, as is left where text was cut, cannot be stored. It becomes its escape, such as \\ud83d."""
    return text if text.isascii() else text.encode("utf-8", "backslashreplace").decode()


@dataclass
class Census:
    """Counts the rows under a header, and those of them that are not rows of the table."""

    header_width: int
    named: int  # the header's fields up to its last name
    width: int | None = None  # of the first row that fits the header
    rows: int = 0  # without the empty ones
    empty: int = 0
    ragged: int = 0
    examples: list[Example] = field(default_factory=list)  # of the ragged
    last_ragged_width: int = 0
    totals: int = 0
    last_total: str | None = None  # the last row's first cell, if that row is a total

    @classmethod
    def under(cls, header: Sequence[str]) -> "Census":
        return cls(len(header), max((at + 1 for at, cell in enumerate(header) if cell.strip()), default=0))

    def admits(self, row: Sequence[str]) -> bool:
        """Counts the row. False if it is empty, or has another width than the rest."""
        if not "".join(row).strip():
            self.empty += bool(row)  # a blank line has no cells, and is not worth a note
            return False
        self.rows += 1
        fits = len(row) >= self.named and not "".join(row[self.header_width :]).strip()
        # Trailing separators are fine if every row has them. On one row alone, its cells have shifted.
        if fits and self.width is None:
            self.width = len(row)
        if fits and len(row) == self.width:
            return True
        self.ragged += 1
        self.last_ragged_width = len(row)
        if len(self.examples) < EXAMPLES:
            self.examples.append(Example(self.rows, f"{len(row)} fields: {' | '.join(row)[:80]}"))
        return False

    def verdict(self) -> list[Note]:
        """Raises BadData if any row had another width than the rest, or the last is the one total."""
        if self.ragged:
            expected = self.width or self.named
            what = f"with more or fewer fields than the {expected} expected; check the quoting and the separator"
            if self.ragged == self.rows and self.last_ragged_width == self.named + 1:
                what += " (in R, write it with row.names = FALSE)"
            raise BadData(row_problem(None, what, self.ragged, self.examples, code="ragged_rows"))
        if self.totals == 1 and self.rows > 1 and self.last_total:
            total = self.last_total.strip()
            cause = f"row {self.rows}, the last, is a total ({total!r}) and not a prediction; remove it"
            raise bad_data(cause, code="total_row", summary=f"row {self.rows}, the last, is a total; remove it")
        if self.empty:
            return [Note("empty_rows", f"Skipped {counted(self.empty, 'row')} in which every cell is empty.")]
        return []


def _checked(rows: Iterable[Sequence[str]], header: Sequence[str], notes: list[Note]) -> Iterator[Sequence[str]]:
    """Leaves out empty rows, and raises at the end if the census finds fault."""
    census = Census.under(header)
    is_total = re.compile(TOTAL).match
    for row in filter(census.admits, rows):
        census.last_total = row[0] if is_total(row[0]) else None
        census.totals += census.last_total is not None
        yield row
    notes += census.verdict()
