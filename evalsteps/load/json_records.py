"""The careful route for JSON: record by record in Python. It says what a cell's text is, and what is wrong."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from evalsteps.load.json_blocks import Block, not_json, refuse_deep_row, refuse_long_row
from evalsteps.load.repeated_columns import differing_columns
from evalsteps.load.request import Request, folded, places_of
from evalsteps.load.rows import as_text, encodable
from evalsteps.load.vectors import vector_text
from evalsteps.support.bad_data import bad_data
from evalsteps.support.spellings import canonical

MAX_KEYS = 10_000
_CELLS_AT_ONCE = 1_000_000


class _Record(list[tuple[str, Any]]):
    """A JSON object as its pairs, so that a key that appears twice is seen."""


_DECODER = json.JSONDecoder(object_pairs_hook=_Record, parse_int=str)


@dataclass(frozen=True)
class Cells:
    """Of the keys that are read, in some records."""

    rows: int
    columns: dict[str, pl.Series]  # by key
    nested: set[str] = field(default_factory=set)  # the keys that hold a list or an object somewhere


class Keys:
    """A file's keys, in the order in which they appear. Writers leave out nulls, so any record may bring a new one."""

    def __init__(self, request: Request) -> None:
        self._everything = request.everything
        self._wanted = frozenset(map(folded, request.header_names))
        self.places: dict[str, int] = {}
        self.read: list[str] = []

    def is_read(self, key: str) -> bool:
        """Every spelling of a wanted name is, since which one counts is only known at the end."""
        return self._everything or folded(encodable(key)) in self._wanted

    def add(self, keys: dict[str, Any]) -> None:
        if keys.keys() <= self.places.keys():
            return
        for key in keys:
            if key in self.places:
                continue
            is_read = self.is_read(key)
            if is_read:
                self.read.append(key)
            # The others only serve to suggest a name, so they need not all be remembered.
            if is_read or len(self.places) < MAX_KEYS:
                self.places[key] = len(self.places)
        if len(self.read) > MAX_KEYS:
            cause = f"the rows have more than {MAX_KEYS:,} different keys, the limit where every column is read"
            raise bad_data(cause, code="too_many_keys")


def decoded_cells(block: Block, rows_before: int, keys: Keys, request: Request) -> Iterator[Cells]:
    records: list[dict[str, Any]] = []
    for number, record in enumerate(_records(block), rows_before + 1):
        found = _as_object(number, record, request)
        keys.add(found)
        records.append({key: found[key] for key in keys.read if key in found})
        if len(records) * (len(keys.read) + 10) >= _CELLS_AT_ONCE:
            yield _cells_of(records, keys.read)
            records = []
    if records:
        yield _cells_of(records, keys.read)


def _cells_of(records: list[dict[str, Any]], keys: list[str]) -> Cells:
    cells = Cells(len(records), {})
    for key in keys:
        values = [record.get(key) for record in records]
        cells.columns[key] = pl.Series([_cell_text(value) or None for value in values], dtype=pl.String)
        if not {list, _Record}.isdisjoint(map(type, values)):
            cells.nested.add(key)
    return cells


def _cell_text(value: Any) -> str:
    if isinstance(value, list):
        return encodable(vector_text(dict(value) if isinstance(value, _Record) else value))
    return as_text(value)


def _records(block: Block) -> Iterator[Any]:
    place = block.start
    for line in block.lines.split(b"\n"):
        refuse_long_row(place, len(line))
        refuse_deep_row(place, line)
        text = line.decode() if block.is_of_array else line.decode().rstrip()
        try:
            if text or block.is_of_array:
                yield _DECODER.decode(text)
        except json.JSONDecodeError as error:
            raise not_json(place + len(text[: error.pos].encode()), error.msg) from None
        place += len(line) + 1


def _as_object(number: int, record: Any, request: Request) -> dict[str, Any]:
    if not isinstance(record, _Record):
        raise bad_data(f'row {number} is not a JSON object, such as {{"label": 1, "score": 0.9}}', code="invalid_json")
    found = dict(record)
    if len(found) < len(record):
        keys = [key for key, _ in record]
        for name in request.header_names:
            places = places_of(name, keys)
            if len({canonical(_cell_text(record[at][1])) for at in places}) > 1:
                raise differing_columns(name, places, number)
    return found
