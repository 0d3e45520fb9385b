"""Which encoding a file's text is in. chardet decides; callers decode strictly, so a wrong answer is an error."""

from collections.abc import Sequence
from typing import BinaryIO

UNICODE = ("utf-8", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
UNICODE_OR_WINDOWS = (*UNICODE, "cp1252")
_BYTES_LOOKED_AT = 16 << 20


def detect_encoding(file: BinaryIO, candidates: Sequence[str] = UNICODE_OR_WINDOWS) -> str:
    """Python's name for one of `candidates`. Where none fits it is UTF-8, whose decoder then says what is wrong."""
    import chardet

    file.seek(0)
    detected = chardet.detect(
        file.read(_BYTES_LOOKED_AT),
        include_encodings=["ascii", *candidates],  # without it, chardet would guess among those that ASCII fits
        no_match_encoding="utf-8",
        max_bytes=_BYTES_LOOKED_AT,
        compat_names=False,
        prefer_superset=False,
    )
    return "utf-8" if detected["encoding"] in (None, "ascii") else str(detected["encoding"])
