"""Bytes as text that a person can read, and that equals the same id in a text file."""

import re
import uuid

import polars as pl

_MORE = "[89ab]."  # a byte that continues a character
# Over the bytes in hexadecimal, since polars cannot try a cell as UTF-8 without failing the whole column. These are
# the well-formed characters of the Unicode standard, less ASCII's control characters.
_CHARACTERS = (
    *("[2-6].", "7[^f]", f"c[^01]{_MORE}", f"d.{_MORE}"),
    *(f"e0[ab].{_MORE}", f"e[^0d]{_MORE}{_MORE}", f"ed[89].{_MORE}"),
    *(f"f0[9ab].{_MORE}{_MORE}", f"f[1-3]{_MORE}{_MORE}{_MORE}", f"f48.{_MORE}{_MORE}"),
)
_TEXT = f"^(?:{'|'.join(_CHARACTERS)})*$"
_PADDED = "^20|20$"  # text is trimmed, which would make two ids one
UUID_BYTES = 16


def bytes_as_text(cells: pl.Series) -> pl.Series:
    """Text where they are text, else a UUID where they are 16, and else in hexadecimal as PostgreSQL writes them."""
    digits = cells.bin.encode("hex")
    are_text = digits.str.contains(_TEXT) & ~digits.str.contains(_PADDED)
    has_uuids_size = cells.bin.size() == UUID_BYTES
    if are_text.all():
        return cells.cast(pl.String)
    if has_uuids_size.all():  # one UUID in a few millions happens to be text too
        return dashed(digits)
    texts = cells.zip_with(are_text, cells.clear(len(cells))).cast(pl.String)
    return texts.fill_null(dashed(digits).zip_with(has_uuids_size, "\\x" + digits)).alias(cells.name)


def cell_as_text(cell: bytes) -> str:
    """`bytes_as_text` for a source that is read cell by cell."""
    if is_text(cell):
        return cell.decode()
    return str(uuid.UUID(bytes=cell)) if len(cell) == UUID_BYTES else f"\\x{cell.hex()}"


def is_text(cell: bytes) -> bool:
    return bool(re.search(_TEXT, cell.hex())) and not re.search(_PADDED, cell.hex())


def dashed(digits: pl.Series) -> pl.Series:
    """32 hexadecimal digits as a UUID is written."""
    column = pl.first()
    groups = [column.str.slice(start, length) for start, length in ((0, 8), (8, 4), (12, 4), (16, 4), (20, 12))]
    return digits.to_frame().select(pl.concat_str(groups, separator="-")).to_series()
