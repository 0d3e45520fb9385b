"""The records of a binary sheet, as [MS-XLSB] has them. A cell's starts with 8 bytes for its column and style."""

import struct
from collections.abc import Iterator

ROW = 0
FILLED_CELLS = range(2, 12)
ERROR_CELLS = (3, 11)  # a constant, and a formula's result
END_OF_CELLS = b"\x92\x01\x00"
_TEXT_CELL = 6


def records(content: bytes) -> Iterator[tuple[int, int, int, int]]:
    """For each its kind, where it starts, where its body starts, and where it stops."""
    start = 0
    while start < len(content):
        kind, after_kind = _varint(content, start)
        size, body = _varint(content, after_kind)
        yield kind, start, body, body + size
        start = body + size


def text_record(column_and_style: bytes, text: str) -> bytes:
    """For a text of less than 58 letters, whose record's size is one byte."""
    body = column_and_style + struct.pack("<I", len(text)) + text.encode("utf-16-le")
    return bytes([_TEXT_CELL, len(body)]) + body


def row_record(row: int) -> bytes:
    return bytes([ROW, 17]) + struct.pack("<I", row) + bytes(13)


def _varint(content: bytes, at: int) -> tuple[int, int]:
    """A number of up to four bytes, seven bits in each, and where it ends."""
    number = 0
    for place in range(4):
        number |= (content[at + place] & 0x7F) << 7 * place
        if content[at + place] < 0x80:
            break
    return number, at + place + 1
