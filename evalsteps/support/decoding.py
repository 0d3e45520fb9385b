"""Which encoding a file's text is in. chardet decides; callers decode strictly, so a wrong answer is an error."""

from collections.abc import Sequence
from typing import BinaryIO

UNICODE = ("utf-8", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
UNICODE_OR_WINDOWS = (*UNICODE, "cp1252")
_BLOCK_BYTES = 1 << 20
_MARGIN_BYTES = 16  # after a block, so that a character at its end is whole
# chardet expects prose. It takes a header "BMI" for a bitmap, Hive's Ctrl-A for binary data, and digits in UTF-16 for
# Chinese in the other byte order. So it is shown printable ASCII as letters, and controls as white space.
_PRINTABLE = bytes(range(0x20, 0x80))
_CONTROLS = bytes([*range(0x01, 0x09), *range(0x0E, 0x20)])
_AS_PROSE = bytes.maketrans(_PRINTABLE + _CONTROLS, b"a" * len(_PRINTABLE) + b"\v" * len(_CONTROLS))


def detect_encoding(file: BinaryIO, candidates: Sequence[str] = UNICODE_OR_WINDOWS) -> str:
    """Python's name for one of `candidates`. Where none fits it is UTF-8, whose decoder then says what is wrong."""
    import chardet

    sample = _first_telling_block(file).translate(_AS_PROSE)
    detected = chardet.detect(
        sample,
        include_encodings=candidates,
        no_match_encoding="utf-8",
        max_bytes=_BLOCK_BYTES + _MARGIN_BYTES,
        compat_names=False,
        prefer_superset=False,
    )
    return detected["encoding"] or "utf-8"


def _first_telling_block(file: BinaryIO) -> bytes:
    """Plain ASCII says nothing about the encoding, and may go on for gigabytes. With NUL bytes it may be UTF-16."""
    file.seek(0)
    block = file.read(_BLOCK_BYTES)
    if b"\0" not in block:
        while block and block.isascii():
            block = file.read(_BLOCK_BYTES)
    return block + file.read(_MARGIN_BYTES)
