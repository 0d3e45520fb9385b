"""Where rows end, and their quotes as RFC 4180 has them, which is how polars reads them.

People also pad quoted cells with spaces, and write quotes within cells that are not quoted, as in 27" screen.
"""

import re
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Bytes = NDArray[np.uint8]
Mask = NDArray[np.bool_]

QUOTE, LF, CR, SPACE = b'"\n\r '


class WholeRows(NamedTuple):
    content: bytes  # as polars reads it
    taken: int  # bytes of the original
    ends_in_quotes: bool = False  # the original, in the row after these
    bad_quote: bool = False  # the row after these has text after a closing quote


def whole_rows(text: bytes, separator: int, only_first: bool) -> WholeRows:
    """The rows that end within `text`, which starts with one."""
    if QUOTE not in text and separator != SPACE and not only_first:
        taken = max(text.rfind(LF), text.rfind(CR)) + 1
        return WholeRows(text[:taken], taken)
    content = np.frombuffer(text, np.uint8)
    quoted = within_quotes(content)
    taken = _end_of_rows(content, quoted, only_first)
    if not taken:
        if _quotes_are_regular(content, quoted, separator):
            return WholeRows(b"", 0, ends_in_quotes=bool(quoted[-1]))
        return _requoted(text, separator, only_first)
    content, quoted = content[:taken], quoted[:taken]
    if separator != SPACE and _quotes_are_regular(content, quoted, separator):
        return WholeRows(text[:taken], taken)
    kept = ~_padding(content, quoted, separator)
    if _quotes_are_regular(content[kept], quoted[kept], separator):
        return WholeRows(content[kept].tobytes(), taken)
    rows = _requoted(text, separator, only_first)
    if separator == SPACE and rows.taken:
        return rows._replace(content=whole_rows(rows.content, separator, only_first).content)
    return rows


def likely_row_start(text: bytes, separator: int) -> int:
    """A guess, for text from the middle of a file. A quote between an edge and a letter is taken to open a cell."""
    edge = re.escape(bytes([separator])) + b"\r\n"
    opening = re.search(b'[%b]"[^"%b]' % (edge, edge), text)
    start = opening.start() + 1 if opening else 0
    content = np.frombuffer(text[start:], np.uint8)
    return start + _end_of_rows(content, within_quotes(content), only_first=True)


def within_quotes(content: Bytes) -> Mask:
    """From each opening quote to just before its closing one."""
    quotes: Mask = content == QUOTE
    return np.logical_xor.accumulate(quotes) if quotes.any() else quotes


def is_line_end(content: Bytes) -> Mask:
    """A CR is one only where no LF follows."""
    ends: Mask = content == LF
    returns: Mask = content == CR
    returns[:-1] &= ~ends[1:]
    return ends | returns


def _end_of_rows(content: Bytes, quoted: Mask, only_first: bool) -> int:
    ends = (is_line_end(content) & ~quoted).tobytes()
    return (ends.find(1) if only_first else ends.rfind(1)) + 1


def _is_edge(content: Bytes, separator: int) -> Mask:
    edges: Mask = (content == separator) | (content == LF) | (content == CR)
    return edges


def _quotes_are_regular(content: Bytes, quoted: Mask, separator: int) -> bool:
    """Outside each pair of quotes is a field's edge or, for a doubled quote, another pair."""
    quotes = content == QUOTE
    is_text = ~(quotes | _is_edge(content, separator))
    return not ((is_text[:-1] & (quotes & quoted)[1:]).any() or ((quotes & ~quoted)[:-1] & is_text[1:]).any())


def _padding(content: Bytes, quoted: Mask, separator: int) -> Mask:
    """The spaces at the start of a field, and from a closing quote to its end. `content` ends with a line end."""
    spaces: Mask = (content == SPACE) & ~quoted
    is_first = spaces & ~np.roll(spaces, 1)
    before = content[np.roll(is_first, -1)]
    if is_first[0]:
        before = np.roll(before, 1)
    after = content[~spaces & np.roll(spaces, 1)]
    starts_line = (before == LF) | (before == CR)
    ends_field = _is_edge(after, separator)
    if separator == SPACE:
        is_padding = starts_line
    else:
        is_padding = _is_edge(before, separator) | ((before == QUOTE) & ends_field)
    # A line of spaces is an empty row, and must not become a blank line.
    is_padding &= ~(starts_line & ((after == LF) | (after == CR)))
    padding = spaces & ~is_first if separator == SPACE else np.zeros_like(spaces)
    padding[spaces] |= is_padding[np.cumsum(is_first[spaces], dtype=np.int32) - 1]
    return padding


def _requoted(text: bytes, separator: int, only_first: bool) -> WholeRows:
    """Goes from quote to quote."""
    edges = bytes([separator, LF, CR])
    field_end = re.compile(b"[%b]" % re.escape(edges))
    line_end = re.compile(rb"\r\n?|\n")
    padding = re.compile(b"" if separator == SPACE else b" *")
    written = bytearray()
    at = taken = whole = 0
    ends_in_quotes = bad_quote = False
    while True:
        quote = text.find(QUOTE, at)
        stop = len(text) if quote < 0 else quote
        if first := line_end.search(text, at, stop):
            taken = first.end() if only_first else max(text.rfind(LF, at, stop), text.rfind(CR, at, stop)) + 1
            whole = len(written) + taken - at
        start = max(at, *(text.rfind(edge, at, stop) + 1 for edge in edges))
        written += text[at:start]
        if quote < 0 or (only_first and taken):
            break
        if text[start:quote].strip(b" "):
            if not (end := field_end.search(text, quote)):
                break
            at = end.start()
            written += b'"%b"' % text[start:at].lstrip(b" ").replace(b'"', b'""')
            continue
        closing = _closing_quote(text, quote)
        spaces = padding.match(text, closing + 1)
        if closing < 0 or not spaces or spaces.end() == len(text):
            ends_in_quotes = closing < 0
            break
        at = spaces.end()
        if text[at] not in edges:
            bad_quote = True
            break
        written += text[quote : closing + 1]
    return WholeRows(bytes(written[:whole]), taken, ends_in_quotes, bad_quote)


def _closing_quote(text: bytes, opening: int) -> int:
    at = text.find(QUOTE, opening + 1)
    while at >= 0 and text.startswith(b'""', at):
        at = text.find(QUOTE, at + 2)
    return at
