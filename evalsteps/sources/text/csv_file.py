"""CSV and TSV, in any encoding and with any separator."""

import io
import threading
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import BinaryIO

from evalsteps.result import Note
from evalsteps.sources.dataset import LoadedPart
from evalsteps.sources.request import Request
from evalsteps.sources.text.irregular_csv import read_irregular
from evalsteps.sources.text.layout import HEAD_BYTES, Layout, find_layout, matches
from evalsteps.sources.text.limits import with_rows_in_reach
from evalsteps.sources.text.regular_csv import Irregular, read_regular
from evalsteps.sources.text.transcoding import as_utf8, refuse_garbled_text
from evalsteps.support.bad_data import bad_data
from evalsteps.support.decoding import detect_encoding
from evalsteps.support.spill import scratch_file

_WITHOUT_BOM = ("utf-16-le", "utf-16-be")
_SEPARATOR_NAMES = {";": "semicolons", "\t": "tabs", " ": "spaces"}


def read_text(file: BinaryIO, path: str | None, request: Request) -> LoadedPart:
    stated = request.source.encoding
    encoding = stated or detect_encoding(file)
    file.seek(0)
    head = file.read(HEAD_BYTES).decode(encoding, "replace")
    layout = find_layout(head, request.header_names, request.source.separator)
    if layout is None:
        return LoadedPart([], [])
    if encoding == "cp1252" and not stated:
        refuse_garbled_text(file, request.section)
    if encoding == "utf-8":
        part = _read_utf8(file, path, layout, request)
    else:
        with scratch_file(with_rows_in_reach(as_utf8(file, encoding, request.section), b"\r\n")) as copy:
            part = _read_utf8(copy, None, layout, request)
    if (
        not stated
        and encoding in _WITHOUT_BOM
        and not part.row_groups
        and not matches(part.header, request.header_names)
    ):
        # A few stray NUL bytes can pass for UTF-16. The file is then one garbled line, which would count as empty.
        cause = f"the file holds NUL bytes; it is damaged, or else set encoding under [{request.section}]"
        raise bad_data(cause, code="nul_bytes")
    notes = [*part.notes, *_notes_on_guesses(encoding, layout.separator, request)]
    return replace(part, notes=notes, dot_is_doubtful=layout.separator == ";")


def _notes_on_guesses(encoding: str, separator: str, request: Request) -> Iterator[Note]:
    if not request.source.encoding and encoding != "utf-8":
        name = "Windows-1252" if encoding == "cp1252" else encoding
        yield Note("encoding", f"The file was read as {name}.")
    if not request.source.separator and separator != ",":
        name = _SEPARATOR_NAMES.get(separator, repr(separator))
        yield Note("separator", f"Fields are separated by {name}.")


def _read_utf8(file: BinaryIO, path: str | None, layout: Layout, request: Request) -> LoadedPart:
    fetch = partial(_from_path, path) if path else partial(_from_file, file, threading.Lock())
    size = file.seek(0, io.SEEK_END)
    if not request.most_rows:
        with suppress(Irregular):
            return read_regular(fetch, size, layout, request, in_place=request.workers.remote and bool(path))
    deque(as_utf8(file, "utf-8", request.section), maxlen=0)  # which names the line that is no such text
    return read_irregular(file, layout, request)


def _from_path(path: str, start: int, stop: int) -> bytes:
    with open(path, "rb") as file:
        file.seek(start)
        return file.read(stop - start)


def _from_file(file: BinaryIO, lock: threading.Lock, start: int, stop: int) -> bytes:
    with lock:
        file.seek(start)
        return file.read(stop - start)
