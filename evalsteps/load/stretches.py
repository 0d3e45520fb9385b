"""Delimited UTF-8 as stretches of whole rows, each small enough to look at with numpy."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from evalsteps.load import text_limits
from evalsteps.load.layout import split_rows
from evalsteps.load.quoting import CR, LF, QUOTE, Bytes, Mask, is_line_end, whole_rows, within_quotes
from evalsteps.support.arrays import Ints

STRETCH_BYTES = 1 << 20
STAND_IN = "\x1f"  # for a separator that takes several bytes
# An escaped backslash is matched too, so that a quote after it is not taken for an escaped one.
_BACKSLASH_ESCAPE = re.compile(rb'(\\\\)|\\(")')


class RowFault(Exception):
    """What is wrong with the next row. Only who has counted all rows before it can say which that is."""

    def __init__(self, what: str, code: str) -> None:
        super().__init__(what, code)
        self.what = what
        self.code = code


@dataclass(frozen=True)
class Text:
    fetch: Callable[[int, int], bytes]  # from one byte to just before another
    size: int
    separator: str  # as the user wrote it
    backslashes: bool = False  # whether \" stands for a quote

    @property
    def mark(self) -> str:
        """The one byte that separates fields in what is fetched."""
        return self.separator if self.separator.isascii() else STAND_IN

    def stretches(self, start: int, stop: int) -> Iterator["Stretch"]:
        """From the row at `start` to the one that takes in the byte before `stop`."""
        while start < stop:
            stretch = self._stretch(start, min(STRETCH_BYTES, stop - start))
            yield stretch
            start = stretch.stop

    def _stretch(self, start: int, size: int) -> "Stretch":
        is_one_row = False  # once the first row has turned out to be longer than a stretch
        while True:
            is_last = start + size >= self.size
            text = self.fetch(start, min(start + size, self.size))
            # The last row needs no line end, and a CR is not parted from its LF.
            text = text + b"\n" if is_last else text.removesuffix(b"\r")
            if b"\0" in text:
                raise RowFault("holds NUL bytes", "not_text")
            if self.backslashes:
                text = _BACKSLASH_ESCAPE.sub(rb"\1\2\2", text)
            rows = whole_rows(text or b"?", ord(self.mark), is_one_row)
            if rows.taken:
                return Stretch(_valid(rows.content), min(start + rows.taken, self.size), self)
            if rows.bad_quote or is_last:
                raise RowFault("has a quote that is not closed, or text after a closing quote", "bad_quote")
            if size > text_limits.MAX_ROW:
                doubt = "; it may also have a quote that is not closed" if rows.ends_in_quotes and LF in text else ""
                raise RowFault(text_limits.too_long() + doubt, "too_long")
            size = min(4 * size, text_limits.MAX_ROW + len(b"\r\n"))
            is_one_row = True


def _valid(content: bytes) -> bytes:
    try:
        if not content.isascii():
            content.decode()
    except UnicodeDecodeError:
        raise RowFault("is not UTF-8", "not_text") from None
    return content


class Stretch:
    """Whole rows with regular quotes. Its arrays have an element for each row, unless they say otherwise."""

    def __init__(self, content: bytes, stop: int, text: Text) -> None:
        self.stop = stop  # in the file
        self._text = text
        self._content = content
        self._bytes: Bytes = np.frombuffer(content, np.uint8)
        self._separators: Mask = self._bytes == ord(text.mark)  # for each byte
        self._quoted = within_quotes(self._bytes)  # for each byte

    @cached_property
    def _line_ends(self) -> Mask:
        """For each byte."""
        return is_line_end(self._bytes) if CR in self._content else self._bytes == LF

    @cached_property
    def _field_ends(self) -> Ints:
        """For each field, the place of the separator or line end after it."""
        ends = (self._separators | self._line_ends) & ~self._quoted
        if len(ends) > STRETCH_BYTES + 1 and np.count_nonzero(ends) > text_limits.MAX_COLUMNS:
            raise RowFault(text_limits.too_wide(), "too_wide")  # it is one row, whose places would fill the memory
        return np.flatnonzero(ends)

    @cached_property
    def _last_fields(self) -> Ints:
        return np.flatnonzero(self._line_ends[self._field_ends])

    @cached_property
    def _edges(self) -> Ints:
        """Where each row starts, and where the last one stops."""
        return np.concatenate([[0], self._field_ends[self._last_fields] + 1])

    @cached_property
    def _lengths(self) -> Ints:
        """Without the line end."""
        ends = self._edges[1:] - 1
        lengths: Ints = ends - self._edges[:-1]
        lengths -= (self._bytes[ends - 1] == CR) & (lengths > 0)
        return lengths

    @cached_property
    def widths(self) -> Ints:
        return np.diff(self._last_fields, prepend=-1)

    @property
    def is_only_line_ends(self) -> bool:
        return not self._content.strip(b"\r\n")

    @property
    def is_blank(self) -> Mask:
        blank: Mask = self._lengths == 0
        return blank

    @property
    def is_bare(self) -> Mask:
        """Nothing but separators, or blank."""
        bare: Mask = self._lengths == self.widths - 1
        return bare

    @property
    def is_large(self) -> Mask:
        """Those that may be past a limit."""
        large: Mask = (self._lengths > text_limits.MAX_CELL) | (self.widths > text_limits.MAX_COLUMNS)
        return large

    def surely_has(self, width: int, filled: int) -> Mask:
        """`width` fields, some text, and nothing after the first `filled` fields."""
        # As signed bytes, all that is not ASCII is below the quote, along with white space.
        is_text = (self._bytes.view(np.int8) > QUOTE) & ~self._separators
        found: Mask = (self.widths == width) & np.logical_or.reduceat(is_text, self._edges[:-1])
        if width > filled:
            last_filled = self._last_fields[found] - (width - filled)
            found[found] = (self._edges[:-1] + self._lengths)[found] - self._field_ends[last_filled] == width - filled
        return found

    def may_hold_rows(self) -> Mask:
        """Those with a quoted line break, and after it as many separators as another row would have there."""
        found = np.zeros(len(self.widths), bool)
        breaks = self._line_ends & self._quoted
        if not breaks.any() or len(found) == 1:
            return found | breaks.any()
        marks = np.flatnonzero(self._separators | self._line_ends)
        # Between one stop and the next are only quoted separators.
        stops = np.flatnonzero(~(self._separators & self._quoted)[marks])
        is_break = breaks[marks[stops]]
        at_breaks = np.flatnonzero(is_break)
        fields = at_breaks - np.arange(len(at_breaks))
        rows = np.searchsorted(self._last_fields, fields)
        widths = self.widths[rows]
        # A line within the cell would be a whole row, and its last line the start of one.
        expected = widths - 1 - np.where(is_break[at_breaks + 1], 0, self._last_fields[rows] - fields)
        found[rows[stops[at_breaks + 1] - stops[at_breaks] - 1 == expected]] = True
        separators = np.diff(stops[~is_break][self._last_fields], prepend=-1) - self.widths
        enough: Mask = separators - np.bincount(rows, minlength=len(found)) >= self.widths - 1
        return found & enough

    def cells(self, rows: Iterable[int]) -> Iterator[list[str]]:
        """Raises RowFault at a row that is past a limit."""
        mark, separator = self._text.mark, self._text.separator
        for cells in split_rows(map(self._row, rows), mark):
            yield cells if mark == separator else [cell.replace(mark, separator) for cell in cells]

    def _row(self, at: int) -> str:
        if self.widths[at] > text_limits.MAX_COLUMNS:
            raise RowFault(text_limits.too_wide(), "too_wide")
        start = self._edges[at]
        if self._lengths[at] > text_limits.MAX_CELL:
            ends = self._field_ends[self._last_fields[at] - self.widths[at] + 1 : self._last_fields[at]]
            starts = np.append(start, ends + 1)
            sizes = np.append(ends, start + self._lengths[at]) - starts - 2 * (self._bytes[starts] == QUOTE)
            if sizes.max() > text_limits.MAX_CELL:
                raise RowFault(text_limits.too_long(), "too_long")
        return self._content[start : self._edges[at + 1]].decode()

    def only(self, rows: Mask) -> bytes:
        """Those rows, each ending in LF."""
        ends = self._edges[1:] - 1
        content = self._bytes
        if (content[ends] == CR).any():
            content = content.copy()
            content[ends] = LF
        elif rows.all():
            return self._content
        return content[np.repeat(rows, np.diff(self._edges))].tobytes()
