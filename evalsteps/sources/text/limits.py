"""How large the parts of a text file may be, so that any file is read in bounded memory."""

from collections.abc import Iterable, Iterator

from evalsteps.support.bad_data import bad_data

MAX_ROW = 32 << 20
MAX_COLUMNS = 100_000
TOO_LONG = f"is longer than {MAX_ROW >> 20} MiB, which is the limit"
TOO_WIDE = f"has more than {MAX_COLUMNS:,} fields, which is the limit"
_WIDEST_CHARACTER = 4  # bytes of another encoding for one of UTF-8


def with_rows_in_reach(blocks: Iterable[bytes], row_ends: bytes) -> Iterator[bytes]:
    """Passes text on to a temporary file, and stops before an endless row, or endless blank lines, fill the disk.

    Each row holds one of the bytes `row_ends`. Whoever reads the file holds rows to the exact limits.
    """
    most = _WIDEST_CHARACTER * MAX_ROW
    unended = blank = 0
    for block in blocks:
        last_end = max(map(block.rfind, row_ends))
        unended = unended + len(block) if last_end < 0 else len(block) - last_end - 1
        blank = 0 if block.strip(b"\r\n\0") else blank + len(block)
        if unended > most:
            raise bad_data(f"a row {TOO_LONG}", code="too_long")
        if blank > most:
            raise bad_data(f"blank lines go on for more than {most >> 20} MiB, which is the limit", code="too_long")
        yield block
