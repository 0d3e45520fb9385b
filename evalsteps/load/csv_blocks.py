"""polars parses a block of a text file, from which all rows but the regular ones have been taken out.

The sifting is ours because polars fills short rows with nulls and, when only some columns are read, accepts long ones.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from evalsteps.load.dataset import RowGroup, keep, text_columns
from evalsteps.load.narrowing import narrowed
from evalsteps.load.numbers import Clues, gather_clues, settled_numbers
from evalsteps.load.quoting import Mask, likely_row_start
from evalsteps.load.rows import TOTAL, Census
from evalsteps.load.stray_quotes import swallowed_rows
from evalsteps.load.stretches import RowFault, Stretch, Text
from evalsteps.support.spill import Spill
from evalsteps.support.words import counted

BLOCK_BYTES = 24 << 20
_LOOK_AHEAD = 1 << 16  # bytes, for the start of a row
_FIRST = "0"


@dataclass(frozen=True)
class Block:
    """The rows that start from byte `start` to just before `stop`. Its columns are named by position: "0", "1", ..."""

    text: Text
    start: int
    stop: int
    shape: Census  # of no rows
    skipped: int = 0  # rows at its start: the header and what is above it
    floats: frozenset[str] = frozenset()  # the columns that polars parses as such
    doubts_quotes: bool = True
    most_rows: int | None = None

    @property
    def schema(self) -> dict[str, pl.DataType]:
        names = map(str, range(self.shape.width or 0))
        return {name: pl.Float64() if name in self.floats else pl.String() for name in names}

    def read(self, columns: Sequence[str]) -> pl.DataFrame:
        content, _ = self.sifted(self.shape.anew())
        return self.parse(content, columns)

    def sifted(self, census: Census) -> tuple[bytes, int]:
        """The regular rows under a header, and the byte after the last row. All rows are counted in `census`."""
        # Without a header, polars would take a first row such as x^2 for compressed.
        header = self.text.mark.join(f'"{name}"' for name in self.schema)
        parts = [f"{header}\n".encode()]
        stop = self.start
        for stretch, rows in self._stretches():
            stop = stretch.stop
            if rows is not None:
                parts.append(stretch.only(self._regular(stretch, rows, census)))
            if self.most_rows and census.rows >= self.most_rows:
                break
        return b"".join(parts), stop

    def find_width(self, census: Census) -> None:
        """Counts rows until one fits the header."""
        for stretch, rows in self._stretches():
            if rows is not None:
                for cells in stretch.cells(np.flatnonzero(_filled(stretch, rows, census))):
                    if self._admits(cells, census):
                        return

    def parse(self, content: bytes, columns: Sequence[str]) -> pl.DataFrame:
        mark, separator = self.text.mark, self.text.separator
        scan = pl.scan_csv(content, separator=mark, schema=self.schema).select(columns).slice(0, self.most_rows)
        if mark != separator:
            scan = scan.with_columns(pl.col(pl.String).str.replace_all(mark, separator, literal=True))
        return scan.collect()

    def _stretches(self) -> Iterator[tuple[Stretch, Mask | None]]:
        """Each with its rows that are below the header. None spares the work on what are only blank lines."""
        skipped = self.skipped
        for stretch in self.text.stretches(self.start, self.stop):
            if not skipped and stretch.is_only_line_ends:
                yield stretch, None
                continue
            yield stretch, np.arange(len(stretch.widths)) >= skipped
            skipped = max(skipped - len(stretch.widths), 0)

    def _regular(self, stretch: Stretch, rows: Mask, census: Census) -> Mask:
        """Python looks only at those that numpy is not sure of."""
        assert census.width
        filled = _filled(stretch, rows, census)
        regular = filled & stretch.surely_has(census.width, census.header_width) & ~stretch.is_large
        if self.doubts_quotes:
            regular &= ~stretch.may_hold_rows()
        doubtful = np.flatnonzero(filled & ~regular)
        # The regular rows before each doubtful one, and after the last.
        *between, after = np.diff(np.cumsum(regular)[doubtful], prepend=0, append=regular.sum()).tolist()
        cells = stretch.cells(doubtful)
        for at, count in zip(doubtful, between, strict=True):
            census.rows += count
            regular[at] = self._admits(next(cells), census)
        census.rows += after
        return regular

    def _admits(self, cells: Sequence[str], census: Census) -> bool:
        if self.doubts_quotes:
            refuse_stray_quotes(cells, self.text.separator)
        return census.admits(cells)


def _filled(stretch: Stretch, rows: Mask, census: Census) -> Mask:
    """`rows` less those of nothing but separators, which are counted."""
    bare = rows & stretch.is_bare & ~stretch.is_large
    census.empty += int(np.count_nonzero(bare & ~stretch.is_blank))
    return rows & ~bare


def refuse_stray_quotes(cells: Sequence[str], separator: str) -> None:
    if count := swallowed_rows(cells, separator):
        raise RowFault(
            f"opens a quote that takes in what looks like {counted(count, 'more row')}; remove the stray "
            "quotes, or if that text is one cell, save the table as Parquet or JSON",
            "stray_quotes",
        )


def cut_up(whole: Block) -> list[Block]:
    """Each likely starts with a row. That is known only once the one before it has been read."""
    text = whole.text
    starts = [whole.start]
    while (near := starts[-1] + BLOCK_BYTES) < whole.stop and not whole.most_rows:
        ahead = text.fetch(near, min(near + _LOOK_AHEAD, whole.stop))
        starts.append(near + likely_row_start(ahead, ord(text.mark)))
    return [
        replace(whole, start=start, stop=stop, skipped=whole.skipped if start == whole.start else 0)
        for start, stop in zip(starts, [*starts[1:], whole.stop], strict=True)
    ]


@dataclass(frozen=True)
class Parsed:
    block: Block  # as it turned out to be
    census: Census  # up to the fault, if there is one
    row_group: RowGroup | None = None
    fault: RowFault | None = None
    needs_other_text: bool = False  # whether the text of other blocks has a say in how its numbers are read


@dataclass(frozen=True)
class BlockParser:
    columns: Mapping[str, str]  # the config's name for a column -> the block's
    narrow: frozenset[str]  # the block's columns that may be kept in a smaller type
    spill: Spill | None  # without one, the rows are read from the file again and again
    numbers: frozenset[str] = frozenset()  # the block's columns whose text nothing needs once the mark is settled
    stated_mark: str | None = None

    def __call__(self, block: Block) -> Parsed:
        census = block.shape.anew()
        try:
            content, stop = block.sifted(census)
        except RowFault as fault:
            # Not raised, since the block may not start with a row.
            return Parsed(block, census, fault=fault.with_traceback(None))
        block = replace(block, stop=stop)
        if census.ragged == census.rows:
            return Parsed(block, census)
        names = list(dict.fromkeys([_FIRST, *self.columns.values()]))
        needs_other_text = False
        try:
            frame = block.parse(content, names)
        except pl.exceptions.ComputeError:
            floats, block = block.floats, replace(block, floats=frozenset())
            frame = block.parse(content, names)
            needs_other_text = not all(gather_clues(frame[name], 0).are_of_plain_numbers for name in floats)
        del content
        rows = census.rows - census.ragged
        assert frame.height == min(rows, block.most_rows or rows), "polars and the census count the same rows"
        if frame[_FIRST].dtype == pl.String:
            are_totals = frame[_FIRST].str.contains(TOTAL)
            census.totals = int(are_totals.sum())
            census.last_total = frame[_FIRST][-1] if are_totals[-1] else None
        return Parsed(block, census, self._row_group(block, frame), needs_other_text=needs_other_text)

    def _row_group(self, block: Block, frame: pl.DataFrame) -> RowGroup:
        if self.spill is None:
            return RowGroup(block, frame.height, self.columns, text_columns(block.schema, self.columns))
        kept = {name: frame[name] for name in self.columns.values()}
        clues: dict[str, Clues] = {}
        for name in self.numbers - block.floats:
            if settled := settled_numbers(kept[name], self.stated_mark):
                kept[name], clues[name] = settled
        kept |= {name: narrowed(kept[name]) for name in self.narrow}
        row_group = keep(pl.DataFrame(kept), self.columns, self.spill, frame.height)
        return replace(row_group, clues={name: clues[at] for name, at in self.columns.items() if at in clues})
