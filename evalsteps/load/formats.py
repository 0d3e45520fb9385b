"""Which reader a file goes to. Its name and its first bytes must agree."""

import gzip
import io
import zlib
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import BinaryIO

from evalsteps.load.columnar import read_columnar
from evalsteps.load.dataset import LoadedPart
from evalsteps.load.records import read_excel, read_json
from evalsteps.load.request import Request
from evalsteps.load.text import read_text
from evalsteps.support.bad_data import bad_data
from evalsteps.support.decoding import detect_encoding
from evalsteps.support.spill import scratch_file

BLOCK = 1 << 20
_ZSTD_BLOCK = 1 << 14  # small, since all that it unpacks to is in memory at once
EXTENSIONS = {
    **dict.fromkeys([".csv", ".tsv", ".tab", ".txt"], "CSV"),
    **dict.fromkeys([".parquet", ".pq", ".parq"], "Parquet"),
    **dict.fromkeys([".arrow", ".arrows", ".ipc", ".feather"], "Arrow"),
    **dict.fromkeys([".json", ".jsonl", ".ndjson"], "JSON"),
    **dict.fromkeys([".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"], "Excel"),
    **dict.fromkeys([".gz", ".gzip"], "gzip"),
    **dict.fromkeys([".zst", ".zstd"], "zstd"),
}
_MAGIC = {
    b"PAR1": "Parquet",
    b"ARROW1": "Arrow",
    b"\xff\xff\xff\xff": "Arrow",
    b"PK\x03\x04": "Excel",
    b"\xd0\xcf\x11\xe0": "Excel",
    b"\x1f\x8b": "gzip",
    b"\x28\xb5\x2f\xfd": "zstd",
    b"SQLite format 3": "SQLite",
    b"%PDF": "PDF",
    b"BZh91": "bzip2",
    b"\xfd7zXZ": "xz",
    b"\x80\x04\x95": "pickle",
    b"\x80\x05\x95": "pickle",
    b"version https://git-lfs": "a Git LFS pointer",
}


def read_file(file: BinaryIO, path: str | None, name: str, request: Request, *, packed: bool = False) -> LoadedPart:
    """`path` is None where the content is only a temporary copy."""
    file.seek(0)
    head = file.read(4096)
    if not head:
        return LoadedPart([], [])
    suffix = PurePosixPath(name).suffix.lower()
    found = _format_of(head, request.source.encoding)
    claimed = EXTENSIONS.get(suffix)
    if (suffix, found) in ((".gzip", "Parquet"), (".txt", "JSON")):
        claimed = found  # pandas' docs name Parquet files *.parquet.gzip
    if claimed and claimed != found:
        seen = {"CSV": "plain text", "Excel": "an Excel workbook or a zip archive"}.get(found, found)
        cause = f"the extension {suffix} says {claimed}, but the content is {seen}; rename it or save it again"
        raise bad_data(cause, code="wrong_extension")
    file.seek(0)
    match found:
        case "gzip" | "zstd" if not packed:
            unpack = _gunzip if found == "gzip" else _unzstd
            inner_name = name[: -len(suffix)] if claimed else name
            with scratch_file(unpack(file)) as inner:
                return read_file(inner, None, inner_name, request, packed=True)
        case "Parquet":
            return read_columnar(file, path, "Parquet", request)
        case "Arrow":
            return read_columnar(file, path, "Arrow", request)
        case "Excel":
            return read_excel(file, request)
        case "JSON":
            return read_json(file, request)
        case "CSV":
            return read_text(file, path, request)
    hint = "give url_env and query" if found == "SQLite" else "save it as CSV, Parquet, Arrow, JSON or Excel"
    raise bad_data(f"the content is {found}, which cannot be read here; {hint}", code="unsupported_format")


def _format_of(head: bytes, stated_encoding: str | None) -> str:
    for magic, format in _MAGIC.items():
        if head.startswith(magic):
            return format
    encoding = stated_encoding or detect_encoding(io.BytesIO(head))
    words = head.decode(encoding, "ignore").lstrip("\ufeff").split()
    text = "".join(words).lower()
    if text.startswith(("<!doctype", "<html", "<?xml")):
        return "HTML or XML"
    return "JSON" if text.startswith(('{"', "{}", "[{", "[]", "[[")) else "CSV"


def _gunzip(file: BinaryIO) -> Iterator[bytes]:
    try:
        with gzip.GzipFile(fileobj=file, mode="rb") as stream:
            while block := stream.read(BLOCK):
                yield block
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise bad_data(f"the gzip file is cut off or damaged ({error})", code="damaged_file") from None


def _unzstd(file: BinaryIO) -> Iterator[bytes]:
    import zstandard

    # zstandard's stream reader ends quietly on a cut-off file, so each frame's end is checked here.
    frame = None
    try:
        while block := file.read(_ZSTD_BLOCK):
            while block:
                frame = frame or zstandard.ZstdDecompressor().decompressobj()
                yield frame.decompress(block)
                if not frame.eof:
                    break
                block = frame.unused_data  # the start of the next frame
                frame = None
    except zstandard.ZstdError as error:
        raise bad_data(f"the zstd file is damaged ({error})", code="damaged_file") from None
    if frame is not None:
        raise bad_data("the zstd file is cut off", code="damaged_file")
