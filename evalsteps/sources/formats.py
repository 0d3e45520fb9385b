"""Which reader a file goes to. Its name and its first bytes must agree."""

import io
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import BinaryIO

from evalsteps.sources.dataset import LoadedPart
from evalsteps.sources.files.compression import gunzip, unzstd
from evalsteps.sources.request import Request
from evalsteps.sources.text.csv_file import read_text
from evalsteps.sources.text.limits import with_rows_in_reach
from evalsteps.sources.typed.columnar import read_columnar
from evalsteps.support.bad_data import bad_data
from evalsteps.support.decoding import detect_encoding
from evalsteps.support.spill import scratch_file


@dataclass(frozen=True, kw_only=True)
class FileFormat:
    name: str
    extensions: tuple[str, ...] = ()
    starts_with: tuple[bytes, ...] = ()  # the first bytes of its files
    pattern: bytes | None = None  # or an expression that those match
    text_starts_with: tuple[str, ...] = ()  # or their first characters, in lower case and without white space
    # It is given the open file, and the file's path if the rows can be read from there again and again.
    read: Callable[[BinaryIO, str | None, Request], LoadedPart] | None = None
    unpack: Callable[[BinaryIO], Iterator[bytes]] | None = None  # for a compression
    also_named: tuple[str, ...] = ()  # extensions of other formats that its files may have
    looks_like: str | None = None  # what a message calls such content, if not by its name
    advice: str = "save it as CSV, Parquet, Arrow, JSON or Excel"  # for one that is known, but not read


def _advice_with(reader: str) -> str:
    return f"export it as Parquet, or in Python pass {reader}(path) to evaluate"


def _read_json(file: BinaryIO, path: str | None, request: Request) -> LoadedPart:
    from evalsteps.sources.text.json_file import read_json  # here, so that other formats need not wait for it

    return read_json(file, request)


def _read_excel(file: BinaryIO, path: str | None, request: Request) -> LoadedPart:
    from evalsteps.sources.workbooks.sheets import read_excel  # likewise

    return read_excel(file, request)


_DUCKDB_ADVICE = "give query, and url_env with a variable that holds duckdb:///path"
_CSV = FileFormat(name="CSV", extensions=(".csv", ".tsv", ".tab", ".txt"), read=read_text, looks_like="plain text")
_JSON = FileFormat(
    name="JSON",
    extensions=(".json", ".jsonl", ".ndjson"),
    text_starts_with=('{"', "{}", "[{", "[]", "[["),
    read=_read_json,
    also_named=(".txt",),
)
FORMATS = [
    _CSV,
    FileFormat(
        name="Parquet",
        extensions=(".parquet", ".pq", ".parq"),
        starts_with=(b"PAR1",),
        read=lambda file, path, request: read_columnar(file, path, "Parquet", request),
        also_named=(".gzip",),  # pandas' docs name Parquet files *.parquet.gzip
    ),
    FileFormat(
        name="Arrow",
        extensions=(".arrow", ".arrows", ".ipc", ".feather"),
        starts_with=(b"ARROW1", b"\xff\xff\xff\xff"),
        read=lambda file, path, request: read_columnar(file, path, "Arrow", request),
    ),
    _JSON,
    FileFormat(
        name="Excel",
        extensions=(".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"),
        starts_with=(b"PK\x03\x04", b"\xd0\xcf\x11\xe0"),
        read=_read_excel,
        looks_like="an Excel workbook or a zip archive",
    ),
    FileFormat(name="gzip", extensions=(".gz", ".gzip"), starts_with=(b"\x1f\x8b",), unpack=gunzip),
    FileFormat(name="zstd", extensions=(".zst", ".zstd"), starts_with=(b"\x28\xb5\x2f\xfd",), unpack=unzstd),
    FileFormat(name="SQLite", starts_with=(b"SQLite format 3",), advice="give url_env and query"),
    FileFormat(name="a DuckDB database", pattern=rb".{8}DUCK..\0\0", advice=_DUCKDB_ADVICE),
    # A header may start with ORCID, but has no control characters.
    FileFormat(name="ORC", pattern=rb"ORC.{0,40}[\0-\x08\x0e-\x1f]", advice=_advice_with("pandas.read_orc")),
    FileFormat(name="Avro", starts_with=(b"Obj\x01",), advice=_advice_with("polars.read_avro")),
    FileFormat(name="Weka's ARFF", pattern=rb"(?i)(\s*%[^\n]*\n)*\s*@relation\s", advice="save it as CSV"),
    FileFormat(name="PDF", starts_with=(b"%PDF",)),
    FileFormat(name="bzip2", starts_with=(b"BZh91",)),
    FileFormat(name="xz", starts_with=(b"\xfd7zXZ",)),
    FileFormat(name="pickle", starts_with=(b"\x80\x04\x95", b"\x80\x05\x95")),
    FileFormat(name="a Git LFS pointer", starts_with=(b"version https://git-lfs",)),
    FileFormat(name="HTML or XML", text_starts_with=("<!doctype", "<html", "<?xml")),
]


def read_file(file: BinaryIO, path: str | None, name: str, request: Request, *, packed: bool = False) -> LoadedPart:
    """`path` is None where the content is only a temporary copy."""
    file.seek(0)
    head = file.read(4096)
    if not head:
        return LoadedPart([], [])
    suffix = PurePosixPath(name).suffix.lower()
    found = _format_of(head, request.source.encoding)
    claimed = _claimed_by(name)
    if claimed and claimed is not found and suffix not in found.also_named:
        remedy = "rename it or save it again" if found.read or found.unpack else found.advice
        content = found.looks_like or found.name
        cause = f"the extension {suffix} says {claimed.name}, but the content is {content}; {remedy}"
        raise bad_data(cause, code="wrong_extension")
    file.seek(0)
    if found.read:
        return found.read(file, path, request)
    if found.unpack and not packed:
        inner_name = name[: -len(suffix)] if claimed else name
        unpacked = found.unpack(file)
        if _claimed_by(inner_name) in (None, _CSV, _JSON):
            unpacked = with_rows_in_reach(unpacked, b"\r\n}")  # a JSON array may be all one line
        with scratch_file(unpacked) as inner:
            return read_file(inner, None, inner_name, request, packed=True)
    raise bad_data(f"the content is {found.name}, which cannot be read here; {found.advice}", code="unsupported_format")


def is_workbook(name: str) -> bool:
    claimed = _claimed_by(name)
    return claimed is not None and claimed.read is _read_excel


def _claimed_by(name: str) -> FileFormat | None:
    suffix = PurePosixPath(name).suffix.lower()
    return next((format for format in FORMATS if suffix in format.extensions), None)


def _format_of(head: bytes, stated_encoding: str | None) -> FileFormat:
    # A format that has been given a reader wins over the entry that only names it.
    for format in sorted(FORMATS, key=lambda format: format.read is None):
        if head.startswith(format.starts_with) or (format.pattern and re.match(format.pattern, head, re.DOTALL)):
            return format
    encoding = stated_encoding or detect_encoding(io.BytesIO(head))
    words = head.decode(encoding, "ignore").lstrip("\ufeff").split()
    text = "".join(words).lower()
    return next((format for format in FORMATS if text.startswith(format.text_starts_with)), _CSV)
