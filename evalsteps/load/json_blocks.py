"""A JSON file as blocks of UTF-8 with one record on each line, whether it is written so or as one array."""

import codecs
import io
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray

from evalsteps.support.bad_data import BadData, bad_data

BLOCK_BYTES = 4 << 20
MAX_ROW_BYTES = 16 << 20
MAX_DEPTH = 100
_QUOTE, _COMMA, _LF = b'",\n'
_IS_MARK = bytes(byte in b'",[]{}' for byte in range(256))
_DEPTH_STEP = np.array([(byte in b"[{") - (byte in b"]}") for byte in range(256)], np.int8)


@dataclass(frozen=True)
class Block:
    lines: bytes  # without a line break after the last
    start: int  # in the file's text
    is_of_array: bool  # there a blank line stands for a comma too many


class Fault(Exception):
    """What is wrong at a place in the file's text. Lines are only counted once there is something to report."""

    def __init__(self, place: int, what: str, code: str = "invalid_json") -> None:
        self.place = place
        self.what = what
        self.code = code


def not_json(place: int, cause: str) -> Fault:
    return Fault(
        place, f"is cut off or is not JSON ({cause}); expected an array of objects, or one object on each line"
    )


def refuse_long_row(place: int, size: int) -> None:
    if size > MAX_ROW_BYTES:
        what = f"has a row of more than {MAX_ROW_BYTES >> 20} MiB, the limit for a row of JSON and so for its cells"
        raise Fault(place, what, "row_too_long")


def refuse_deep_row(place: int, row: bytes) -> None:
    if row.count(b"[") + row.count(b"{") > MAX_DEPTH and _structure(row)[1].max(initial=0) > MAX_DEPTH:
        raise _too_deep(place)


def _too_deep(place: int) -> Fault:
    return Fault(place, f"nests too deeply to be a row; the limit is {MAX_DEPTH} levels")


@dataclass(frozen=True)
class JsonText:
    file: BinaryIO
    encoding: str
    section: str

    def blocks(self) -> Iterator[Block]:
        chunks = self._chunks()
        start = 0
        for chunk in chunks:
            text = chunk.lstrip()
            start += len(chunk) - len(text)
            if text.startswith(b"["):
                return _blocks_of_array(chain([text[1:]], chunks), start + 1)
            if text:
                return _blocks_of_lines(chain([text], chunks), start)
        return iter(())

    def described(self, fault: Fault) -> BadData:
        return bad_data(f"line {self._line_at(fault.place)} {fault.what}", code=fault.code)

    def _line_at(self, place: int) -> int:
        line = 1
        chunks = self._chunks()
        while place > 0 and (chunk := next(chunks, None)) is not None:
            line += chunk.count(b"\n", 0, place)
            place -= len(chunk)
        return line

    def _chunks(self) -> Iterator[bytes]:
        """The text in UTF-8, with \\n for every kind of line break."""
        characters = codecs.getincrementaldecoder("utf-8-sig" if self.encoding == "utf-8" else self.encoding)()
        decoder = io.IncrementalNewlineDecoder(characters, translate=True)
        self.file.seek(0)
        done = 0
        is_last = False
        while not is_last:
            stored = self.file.read(BLOCK_BYTES)
            is_last = not stored
            is_as_wanted = self.encoding == "utf-8" and decoder.getstate() == (b"", 0) and b"\r" not in stored
            try:
                chunk = stored if is_as_wanted and stored.isascii() else decoder.decode(stored, is_last).encode()
            except UnicodeError as error:
                lines = self._line_at(done) - 1 + _lines_before(error)
                cause = f"the text after line {lines} is not {self.encoding}; set encoding under [{self.section}]"
                raise bad_data(cause, code="wrong_encoding") from None
            if (nul := chunk.find(b"\0")) >= 0:
                line = self._line_at(done) + chunk.count(b"\n", 0, nul)
                cause = f"line {line} holds NUL bytes; the file is damaged, or is not {self.encoding} text"
                raise bad_data(cause, code="nul_bytes")
            done += len(chunk)
            yield chunk


def _lines_before(error: UnicodeError) -> int:
    if not isinstance(error, UnicodeDecodeError):
        return 0
    return error.object[: error.start].count(b"\n")


def _blocks_of_lines(chunks: Iterator[bytes], start: int) -> Iterator[Block]:
    rest = b""
    for chunk in chunks:
        last_break = chunk.rfind(b"\n")
        if last_break >= 0:
            yield Block(rest + memoryview(chunk)[:last_break], start, is_of_array=False)
            start += len(rest) + last_break + 1
            rest = b""
        rest += chunk[last_break + 1 :]
        refuse_long_row(start, len(rest))
    if rest:
        yield Block(rest, start, is_of_array=False)


def _blocks_of_array(chunks: Iterator[bytes], start: int) -> Iterator[Block]:
    """`chunks` begin after the array's opening bracket."""
    rest = b""
    is_first = True
    for chunk in chunks:
        rest += chunk
        places, depths = _structure(rest)
        end = int(places[np.argmax(depths < 0)]) if depths.min(initial=0) < 0 else None
        commas = places[(depths == 0) & (np.frombuffer(rest, np.uint8)[places] == _COMMA)]
        if end is not None:
            if not is_first or rest[:end].strip():
                yield Block(_as_lines(rest[:end], commas[commas < end]), start, is_of_array=True)
            if not rest.startswith(b"]", end):
                raise not_json(start + end, "Expecting ']'")
            _refuse_more(chain([rest[end + 1 :]], chunks), start + end + 1)
            return
        if len(commas):
            cut = int(commas[-1])
            yield Block(_as_lines(rest[:cut], commas[:-1]), start, is_of_array=True)
            rest, start, is_first = rest[cut + 1 :], start + cut + 1, False
        elif depths.max(initial=0) > MAX_DEPTH:
            raise _too_deep(start + int(places[np.argmax(depths > MAX_DEPTH)]))
        refuse_long_row(start + len(rest) - len(rest.lstrip()), len(rest))
    # A quote or a bracket that was left open may lie far back. Decoding the rest finds it.
    yield Block(_as_lines(rest, np.empty(0, np.intp)), start, is_of_array=True)
    raise not_json(start + len(rest.rstrip()), "Expecting ']'")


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


def _refuse_more(chunks: Iterator[bytes], start: int) -> None:
    for chunk in chunks:
        if text := chunk.lstrip():
            raise not_json(start + len(chunk) - len(text), "Extra data")
        start += len(chunk)
