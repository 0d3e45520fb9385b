"""The careful route: cell by cell in Python, for sheets, databases and text that is not clean."""

import datetime
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any

import polars as pl

from evalsteps.load.binary import cell_as_text
from evalsteps.load.dataset import LoadedPart, RowGroup, keep
from evalsteps.load.layout import refuse_data_above
from evalsteps.load.request import Request
from evalsteps.result import Note
from evalsteps.schemas import Example
from evalsteps.schemas.problems import EXAMPLES, row_problem
from evalsteps.support.bad_data import BadData, bad_data
from evalsteps.support.words import counted

ROWS_AT_ONCE = 100_000
_LIKE_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}\.\d{3}")  # 1.234
_TOTAL = re.compile(r"\s*(?:grand )?(?:totals?|sum|summe|gesamt):?\s*", re.IGNORECASE)


def read_table(rows: Iterator[Sequence[str]], rows_above: int, request: Request) -> LoadedPart:
    """`rows` start at the top of the file, and the header follows `rows_above` others."""
    above = list(islice(rows, rows_above))
    header = next(rows)
    positions = request.positions(header)
    refuse_data_above(above, header, [at for name, at in positions.items() if "number" in request.wanted.get(name, ())])
    notes = []
    if titles := sum(any(cell.strip() for cell in row) for row in above):
        notes.append(Note("title_rows", f"Skipped {counted(titles, 'line')} above the header."))
    row_groups = keep_rows(_checked(rows, header, notes), positions, request)
    return LoadedPart(row_groups, header, notes)


def keep_rows(rows: Iterable[Sequence[str | None]], positions: Mapping[str, int], request: Request) -> list[RowGroup]:
    row_groups = []
    remaining = islice(rows, request.most_rows)
    columns = {name: str(at) for name, at in positions.items()}
    places = sorted(set(positions.values()))
    while block := [[row[at] or None for at in places] for row in islice(remaining, ROWS_AT_ONCE)]:
        cells = zip(places, zip(*block, strict=True), strict=True)
        frame = pl.DataFrame([pl.Series(str(at), values, dtype=pl.String) for at, values in cells])
        row_groups.append(keep(frame, columns, request.spill, len(block)))
    return row_groups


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
        return text + "0" if _LIKE_THOUSANDS.fullmatch(text) else text
    return value.isoformat() if isinstance(value, datetime.date) else str(value)


def encodable(text: str) -> str:
    """Half an emoji, as is left where text was cut, cannot be stored. It becomes its escape, such as \\ud83d."""
    return text if text.isascii() else text.encode("utf-8", "backslashreplace").decode()


def _checked(rows: Iterable[Sequence[str]], header: Sequence[str], notes: list[Note]) -> Iterator[Sequence[str]]:
    """Leaves out empty rows, and raises at the end if any row had another width than the rest."""
    named = max((at + 1 for at, cell in enumerate(header) if cell.strip()), default=0)  # up to the last name
    width = None  # of the first row that fits the header
    count = empty = ragged = totals = 0
    examples: list[Example] = []
    last: Sequence[str] = []
    for row in rows:
        if not "".join(row).strip():
            if row:  # a blank line has no cells, and is not worth a note
                empty += 1
            continue
        count += 1
        last = row
        if len(row[0]) < 16 and _TOTAL.fullmatch(row[0]):
            totals += 1
        fits = len(row) >= named and (len(row) <= len(header) or not "".join(row[len(header) :]).strip())
        # Trailing separators are fine if every row has them. On one row alone, its cells have shifted.
        if fits and width is None:
            width = len(row)
        if fits and len(row) == width:
            yield row
            continue
        ragged += 1
        if len(examples) < EXAMPLES:
            examples.append(Example(count, f"{len(row)} fields: {' | '.join(row)[:80]}"))
    if ragged:
        what = f"with more or fewer fields than the {width or named} expected; check the quoting and the separator"
        if ragged == count and len(last) == named + 1:
            what += " (in R, write it with row.names = FALSE)"
        raise BadData(row_problem(None, what, ragged, examples, code="ragged_rows"))
    if totals == 1 and count > 1 and _TOTAL.fullmatch(last[0]):
        cause = f"row {count}, the last, is a total ({last[0].strip()!r}) and not a prediction; remove it"
        raise bad_data(cause, code="total_row")
    if empty:
        notes.append(Note("empty_rows", f"Skipped {counted(empty, 'row')} in which every cell is empty."))
