"""JSON Lines and JSON arrays. polars reads the values, and the rules for a CSV's cells apply to those that are text."""

import io
import json
import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from functools import partial
from typing import Any, BinaryIO, NamedTuple

import polars as pl

from evalsteps.formulas.compiler import Kind
from evalsteps.sources.assembly.repeated_columns import differing_columns
from evalsteps.sources.cells.narrowing import compacted, named
from evalsteps.sources.cells.vectors import element_advice, vector_text
from evalsteps.sources.dataset import LoadedPart, RowGroup
from evalsteps.sources.request import Request, folded
from evalsteps.sources.text.json_blocks import MAX_DEPTH, is_too_deep, json_blocks, not_json
from evalsteps.sources.text.rows import LIKE_THOUSANDS
from evalsteps.sources.text.transcoding import as_utf8
from evalsteps.support.bad_data import BadData, bad_data
from evalsteps.support.decoding import UNICODE, detect_encoding
from evalsteps.support.workers import in_threads

MAX_KEYS = 10_000
_TEXT = r'"(?:[^"\\\n]|\\.)*"'
_NOT_FINITE = {"NaN": "null", "Infinity": '"inf"', "-Infinity": '"-inf"'}  # Python writes these, though JSON has none
# Half an emoji, which polars would read as a NUL. A whole one, and an escaped backslash, are matched to be passed over.
_HALF_AN_EMOJI = re.compile(r"(?i)(\\\\|\\ud[89ab]..\\ud[c-f]..)|(\\ud[89a-f]..)")


class _Cells(NamedTuple):
    row_group: RowGroup  # its columns go by their keys
    keys: list[str]  # those of its first record, and those that were read
    nested: set[str]  # the keys that hold a list or an object somewhere


class _Refused(Exception):
    """polars does not say at which record."""


def read_json(file: BinaryIO, request: Request) -> LoadedPart:
    encoding = request.source.encoding or detect_encoding(file, UNICODE)
    blocks = json_blocks(as_utf8(file, encoding, request.section))
    found, lines = [], 0
    # To the end whatever `most_rows` says, since writers leave out nulls, and any record may bring a new key.
    for block, cells in in_threads(partial(_tried, request), blocks):
        if cells is None:
            raise _first_fault(block, lines, request)
        found += [cells] if cells.row_group.rows else []
        lines += block.count(b"\n") + 1
    header = list(dict.fromkeys(key for cells in found for key in cells.keys))
    columns = {name: header[at] for name, at in request.positions(header).items()}
    nested = {key for cells in found for key in cells.nested}
    lists = {name for name, key in columns.items() if key in nested} - request.elements(header).keys()
    _refuse_lists(lists, request)
    return LoadedPart([named(cells.row_group, columns) for cells in found], header, nested=lists)


def _tried(request: Request, block: bytes) -> tuple[bytes, _Cells | None]:
    with suppress(_Refused, ValueError, pl.exceptions.PolarsError):
        return block, _cells_in(block.strip(), request)
    return block, None


def _cells_in(block: bytes, request: Request) -> _Cells:
    text = pl.Series([block]).cast(pl.String)
    if text.str.contains_any(["NaN", "Infinity", "\\ud", "\\uD"]).item():
        text = pl.Series([_standard(block.decode())])
        block = text.cast(pl.Binary).item()
    is_flat = b"[" not in block and not text.str.contains(r":\s*\{").item()
    if not is_flat and is_too_deep(block):
        raise _Refused
    line = io.BytesIO(block).readline()
    if not isinstance(first := json.loads(line or "{}"), dict):
        raise _Refused
    has_all = request.wanted.keys() <= {*first, *request.elements(list(first))}
    spellings = _spellings_to_read(pl.Series([line.decode()]) if has_all and not request.everything else text, request)
    kinds = {key: request.kinds_by_place([key]).get("0", frozenset()) for key in spellings}
    frame = _parsed(block, kinds, request)
    # A key that has no value at the top of any record was found within a nested one.
    keys = [key for key in spellings if key in first or frame[key].count()]
    if _may_repeat(text, [spellings[key] for key in keys if kinds[key]]):
        for each in block.split(b"\n"):
            _refuse_repeats(each, 0, request)
    nested = {key for key in keys if not is_flat and _holds_lists(text, spellings[key], frame[key])}
    frame = frame.with_columns(_as_vectors(frame[key]) for key in nested if request.elements([key]))
    return _Cells(compacted(frame, {key: kinds[key] for key in keys}, request), [*first, *keys], nested)


def _parsed(block: bytes, kinds: Mapping[str, frozenset[Kind]], request: Request) -> pl.DataFrame:
    """The block's columns as text, but for the numbers whose text nothing needs."""
    if not block:
        return pl.DataFrame()
    as_text = dict.fromkeys(kinds or [""], pl.String)
    if not request.everything:
        with suppress(pl.exceptions.ComputeError):  # some are no numbers
            return pl.read_ndjson(
                block, schema=as_text | {key: pl.Float64 for key in kinds if kinds[key] == {"number"}}
            )
    frame = pl.read_ndjson(block, schema=as_text)
    return _with_plain_points(
        frame, block, [key for key, read_as in kinds.items() if "number" in read_as or not read_as]
    )


def _with_plain_points(frame: pl.DataFrame, block: bytes, keys: list[str]) -> pl.DataFrame:
    """A JSON number's point is never a thousands mark, as a string's may be. A fourth decimal shows that."""
    unclear = {key: found for key in keys if (found := frame[key].str.contains(LIKE_THOUSANDS.pattern)).any()}
    if not unclear:
        return frame
    numbers = pl.read_ndjson(block, schema=dict.fromkeys(unclear, pl.Float64), ignore_errors=True)
    return frame.with_columns(
        (frame[key] + "0").zip_with(found.fill_null(False) & numbers[key].is_not_null(), frame[key])
        for key, found in unclear.items()
    )


def _may_repeat(text: pl.Series, spellings: Collection[str]) -> bool:
    """Whether a line has one of these keys twice, though perhaps once within a nested object."""
    twice = "|".join(rf"{key}\s*:.*{key}\s*:" for key in map(pl.escape_regex, spellings))
    return bool(spellings and text.str.contains(twice).item())


def _holds_lists(text: pl.Series, spelling: str, cells: pl.Series) -> bool:
    """Whether the key holds lists or objects. As text, they look like a string that starts with a bracket."""
    return bool(
        cells.cast(pl.String).str.contains(r"^[\[{]").any()
        and text.str.contains(rf"{pl.escape_regex(spelling)}\s*:\s*[\[{{]").item()
    )


def _standard(text: str) -> str:
    """The text without the extensions that Python's JSON allows and polars refuses."""
    text = re.sub(rf"{_TEXT}|NaN|-?Infinity", lambda found: _NOT_FINITE.get(found[0], found[0]), text)
    return _HALF_AN_EMOJI.sub(lambda found: found[1] or f"\\{found[2].lower()}", text)


def _spellings_to_read(text: pl.Series, request: Request) -> dict[str, str]:
    """How the text writes each key that may be wanted."""
    names = set(map(folded, request.header_names))
    written = text.str.extract_all(rf"[{{,]\s*{_TEXT}\s*:").item().unique(maintain_order=True)
    # Not strictly, since the pattern also finds the white space between two strings such as "," and ":".
    spellings = {json.loads(each[1:-1], strict=False): each[1:-1].strip() for each in written}
    spellings = {key: spelling for key, spelling in spellings.items() if request.everything or folded(key) in names}
    if len(spellings) > MAX_KEYS:
        cause = f"the rows have more than {MAX_KEYS:,} different keys, the limit where every column is read"
        raise bad_data(cause, code="too_many_keys")
    return spellings


def _as_vectors(texts: pl.Series) -> pl.Series:
    """Spark's vectors are objects."""
    objects = texts.filter(texts.str.starts_with("{")).unique()
    return texts.replace(objects, [vector_text(json.loads(each)) for each in objects]) if len(objects) else texts


def _first_fault(block: bytes, lines_before: int, request: Request) -> BadData:
    for number, line in enumerate(block.split(b"\n"), lines_before + 1):
        if is_too_deep(line):
            return bad_data(f"record {number} nests too deeply; the limit is {MAX_DEPTH} levels", code="invalid_json")
        try:
            if line.strip() and not isinstance(json.loads(line), dict):
                example = '{"label": 1, "score": 0.9}'
                return bad_data(f"record {number} is not a JSON object, such as {example}", code="invalid_json")
        except json.JSONDecodeError as error:
            return not_json(f"record {number}", error.msg)
        except ValueError:
            break
        _refuse_repeats(line, number, request)
    return not_json(f"a record after the first {lines_before:,}", "it may hold a number too large to read")


def _refuse_repeats(line: bytes, number: int, request: Request) -> None:
    """polars would take the first of a key's values, and Python the last. `number` is 0 while it is not known."""
    pairs: list[tuple[str, Any]] = json.loads(line.strip() or "{}", object_pairs_hook=list)
    for name in request.header_names:
        places = [at for at, (key, _) in enumerate(pairs) if folded(key) == folded(name)]
        if any(pairs[at][0] == pairs[places[0]][0] and pairs[at] != pairs[places[0]] for at in places):
            raise differing_columns(name, places, number) if number else _Refused


def _refuse_lists(names: Collection[str], request: Request) -> None:
    for name in sorted(names):
        # A list among numbers is refused later too, unless a filter has left its row out by then.
        if name in request.wanted and not (request.filter and "number" in request.wanted[name]):
            hint = f'{element_advice(name)}, or write one value in each record (pandas: to_json(orient="records"))'
            raise bad_data(f"{name}: holds lists or objects; {hint}", name, code="nested_values")
