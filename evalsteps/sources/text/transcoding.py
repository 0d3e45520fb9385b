"""Text in any encoding as UTF-8, block by block."""

import codecs
from collections.abc import Iterator
from functools import partial
from typing import BinaryIO

from evalsteps.support.bad_data import bad_data

BLOCK_BYTES = 4 << 20


def as_utf8(file: BinaryIO, encoding: str, section: str) -> Iterator[bytes]:
    """Raises BadData, with the line, where the file is not such text."""
    done = 0
    try:
        for block in _decoded(file, encoding):
            content = block.encode()
            if (at := content.find(b"\0")) >= 0:
                line = _line_at(file, encoding, done + len(content[:at].decode()))
                cause = f"line {line} holds NUL bytes; the file is damaged, or is not {encoding} text"
                raise bad_data(cause, code="nul_bytes")
            done += len(block)
            yield content
    except UnicodeError:
        cause = f"line {_line_at(file, encoding, done)} is not {encoding}; set encoding under [{section}]"
        raise bad_data(cause, code="wrong_encoding") from None


def refuse_garbled_text(file: BinaryIO, section: str) -> None:
    """Windows-1252 decodes UTF-8 without an error, so in a file with both, Zürich and ZÃ¼rich would be two slices."""
    if all(block.isascii() for block in _decoded(file, "utf-8", "ignore")):
        return
    done = 0
    try:
        for block in _decoded(file, "utf-8"):
            done += len(block)
    except UnicodeError:
        raise bad_data(
            f"line {_line_at(file, 'utf-8', done)} is not UTF-8 though other text is; save the file in one encoding, "
            f"or set encoding under [{section}]",
            code="mixed_encodings",
        ) from None
    cause = f'the file starts like Windows-1252, and later has UTF-8; set encoding = "utf-8" under [{section}]'
    raise bad_data(cause, code="mixed_encodings")


def _decoded(file: BinaryIO, encoding: str, errors: str = "strict") -> Iterator[str]:
    """All the text that comes before a UnicodeError."""
    decoder = codecs.getincrementaldecoder(encoding)(errors)
    file.seek(0)
    for block in iter(partial(file.read, BLOCK_BYTES), b""):
        state = decoder.getstate()
        try:
            yield decoder.decode(block)
        except UnicodeError:
            decoder.setstate(state)
            yield from _until_the_error(decoder, block)
    yield decoder.decode(b"", final=True)


def _until_the_error(decoder: codecs.IncrementalDecoder, block: bytes) -> Iterator[str]:
    for line in block.splitlines(keepends=True):
        yield decoder.decode(line)


def _line_at(file: BinaryIO, encoding: str, characters: int) -> int:
    """The number of the line in which the text goes on after so many characters."""
    line = 1
    last = ""
    for block in _decoded(file, encoding, "replace"):
        text = block[:characters]
        line += text.count("\n") + text.count("\r") - (last + text).count("\r\n")
        last = text[-1:]
        characters -= len(text)
        if not characters:
            break
    return line
