"""JSON text as blocks with one record on each line, whether it is written so or as one array."""

from collections.abc import Iterator
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from evalsteps.support.bad_data import BadData, bad_data

MAX_ROW_BYTES = 16 << 20
MAX_DEPTH = 100
_QUOTE, _COMMA, _LF = b'",\n'
_IS_MARK = bytes(byte in b'",[]{}' for byte in range(256))
_DEPTH_STEP = np.array([(byte in b"[{") - (byte in b"]}") for byte in range(256)], np.int8)


def not_json(what: str, cause: str) -> BadData:
    expected = "expected an array of objects, or one object on each line"
    return bad_data(f"{what} is cut off or is not JSON ({cause}); {expected}", code="invalid_json")


def json_blocks(chunks: Iterator[bytes]) -> Iterator[bytes]:
    """`chunks` are UTF-8. A block has no line break after its last line."""
    for chunk in chunks:
        if text := chunk.removeprefix("\ufeff".encode()).lstrip():
            return _of_array(chain([text[1:]], chunks)) if text.startswith(b"[") else _of_lines(chain([text], chunks))
    return iter(())


def is_too_deep(text: bytes) -> bool:
    """polars would overflow its stack."""
    opened = text.count(b"[") + text.count(b"{") - text.count(b"\n")
    return opened > MAX_DEPTH and bool(_structure(text)[1].max(initial=0) > MAX_DEPTH)


def _of_lines(chunks: Iterator[bytes]) -> Iterator[bytes]:
    rest = b""
    for chunk in chunks:
        lines, has_break, last = (chunk if b"\n" in chunk else chunk.replace(b"\r", b"\n")).rpartition(b"\n")
        if has_break:
            yield rest + lines
            rest = b""
        rest += last
        _refuse_long_record(rest)
    yield rest


def _of_array(chunks: Iterator[bytes]) -> Iterator[bytes]:
    """`chunks` begin after the array's opening bracket."""
    rest = b""
    for chunk in chunks:
        rest += chunk
        places, depths = _structure(rest)
        commas = places[(depths == 0) & (np.frombuffer(rest, np.uint8)[places] == _COMMA)]
        if depths.min(initial=0) < 0:
            end = int(places[np.argmax(depths < 0)])
            yield _as_lines(rest[:end], commas[commas < end])
            if rest[end:].strip() != b"]" or any(map(bytes.strip, chunks)):
                raise not_json("the array", "it goes on after its end")
            return
        if len(commas):
            yield _as_lines(rest[: commas[-1]], commas[:-1])
            rest = rest[commas[-1] + 1 :]
        _refuse_long_record(rest)
    raise not_json("the array", "it has no end")


def _refuse_long_record(start: bytes) -> None:
    if len(start) > MAX_ROW_BYTES:
        raise bad_data(f"a record is longer than {MAX_ROW_BYTES >> 20} MiB, which is the limit", code="row_too_long")


def _structure(text: bytes) -> tuple[NDArray[np.intp], NDArray[np.int32]]:
    """The places of the brackets and commas that are outside quotes, and how many brackets are open after each."""
    if b"\\" in text:
        text = text.replace(b"\\\\", b"__").replace(b'\\"', b"__")
    places = np.flatnonzero(np.frombuffer(text.translate(_IS_MARK), np.bool_))
    marks = np.frombuffer(text, np.uint8)[places]
    quotes = marks == _QUOTE
    outside = np.flatnonzero(~(np.logical_xor.accumulate(quotes) | quotes))
    return places[outside], np.cumsum(_DEPTH_STEP[marks[outside]], dtype=np.int32)


def _as_lines(records: bytes, commas: NDArray[np.intp]) -> bytes:
    # Like a line break, a tab is white space between values and a fault within quotes.
    text = np.frombuffer(records.replace(b"\n", b"\t"), np.uint8).copy()
    text[commas] = _LF
    return text.tobytes()
