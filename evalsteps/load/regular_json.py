"""The fast route for JSON: polars parses a block once every line of it is proven to be like a few sample lines.

The proof is ours because polars drops a repeated or unknown key, and turns a value into its column's type, unasked.
"""

import json
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from graphlib import TopologicalSorter
from itertools import pairwise
from typing import Any, NamedTuple

import polars as pl

from evalsteps.load.json_blocks import BLOCK_BYTES, Block
from evalsteps.load.json_records import Cells

_SAMPLE_LINES = 20
_ATTEMPTS = 5  # each adds to the sample some lines that were unlike it
_MOST_KEYS = 1_000
_NESTED_LEVELS = 5

_GAP = r"[ \t]*"
# Half an emoji is left out, since polars reads it as a NUL.
_ESCAPE = r'\\(?:["\\/bfnrt]|u(?i:[0-9a-ce-f][0-9a-f]{3}|d[0-7][0-9a-f]{2}|d[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}))'
_TEXT = rf'"(?:[^"\\\x00-\x1f]|{_ESCAPE})*"'
_DIGITS = "-?(?:0|[1-9][0-9]*)"
_EXPONENT = "[eE][+-]?[0-9]{1,3}"
_FRACTION = rf"{_DIGITS}(?:\.[0-9]+(?:{_EXPONENT})?|{_EXPONENT})"
_FLOAT = rf"(?:{_FRACTION}|0|-?[1-9][0-9]{{0,14}})"  # a float holds whole numbers of 15 digits exactly
_SCALAR = rf"{_TEXT}|{_DIGITS}|{_FRACTION}|true|false|null"


class _Type(NamedTuple):
    dtype: pl.DataType
    pattern: str


_FLOATS = _Type(pl.Float64(), _FLOAT)
# By the Python types of a key's values in the sample. Any other mix takes the careful route.
_TYPES: dict[frozenset[type], _Type] = {
    frozenset(): _Type(pl.String(), "null"),
    frozenset([str]): _Type(pl.String(), _TEXT),
    frozenset([bool]): _Type(pl.Boolean(), "true|false"),
    frozenset([int]): _Type(pl.Int64(), "0|-?[1-9][0-9]{0,18}"),
    frozenset([float]): _FLOATS,
    frozenset([float, int]): _FLOATS,
    frozenset([list]): _Type(pl.List(pl.Float64()), rf"\[{_GAP}{_FRACTION}(?:{_GAP},{_GAP}{_FRACTION})*{_GAP}\]"),
}


class _Irregular(Exception):
    pass


@dataclass(frozen=True)
class RegularBlock:
    keys: dict[str, Any]  # all of them, in the order in which they appear
    cells: Cells  # in their own types


def read_regular(block: Block, is_read: Callable[[str], bool]) -> RegularBlock | None:
    """None if the block needs the careful route."""
    if len(block.lines) > 2 * BLOCK_BYTES:  # it has a very long line
        return None
    if block.is_of_array and block.lines.endswith(b"\n"):  # a comma too many
        return None
    try:
        keys, types = _proven(block.lines, is_read)
        schema = {key: each.dtype for key, each in types.items()}
        frame = pl.read_ndjson(block.lines, schema=schema)
    except (_Irregular, ValueError, RecursionError, pl.exceptions.PolarsError):
        return None
    # polars gives a null for a whole number that is too large for its type.
    for key in (key for key in schema if schema[key] == pl.Int64 and frame[key].has_nulls()):
        if pl.Series([block.lines]).cast(pl.String).str.contains(f"{_spelt(key)}{_GAP}:{_GAP}-?[0-9]{{19}}").item():
            return None
    nested = {key for key in schema if schema[key].is_nested()}
    return RegularBlock(keys, Cells(frame.height, frame.to_dict(), nested))


def _proven(lines: bytes, is_read: Callable[[str], bool]) -> tuple[dict[str, Any], dict[str, _Type]]:
    """The keys of these lines, and the types of those that are read."""
    text = pl.Series([lines]).cast(pl.String)
    sample = [json.loads(line) for line in lines.split(b"\n", _SAMPLE_LINES)[:_SAMPLE_LINES]]
    for _ in range(_ATTEMPTS):
        keys, types, line = _shape_of(sample, is_read)
        if text.str.contains(rf"\A(?:{line}(?:\n|\z))+\z").item():
            return keys, types
        each_line = text.str.split("\n").explode(empty_as_null=False)
        unlike = each_line.filter(~each_line.str.contains(rf"\A{line}\z"))
        sample += map(json.loads, unlike.head(_SAMPLE_LINES))
    raise _Irregular


def _shape_of(sample: Sequence[Any], is_read: Callable[[str], bool]) -> tuple[dict[str, Any], dict[str, _Type], str]:
    """Also the pattern of a line: the keys that are read at most once and in one order, and the others anywhere."""
    kinds: dict[str, set[type]] = defaultdict(set)
    for record in sample:
        if not isinstance(record, dict) or len(kinds) + len(record) > 2 * _MOST_KEYS:
            raise _Irregular
        for key, value in record.items():
            kinds[key].update([] if value is None else [type(value)])
    read = {key: frozenset(found) for key, found in kinds.items() if is_read(key)}
    if not read or not _TYPES.keys() >= set(read.values()):
        raise _Irregular
    order = TopologicalSorter[str](dict.fromkeys(read, ()))
    for record in sample:
        for earlier, later in pairwise(key for key in record if key in read):
            order.add(later, earlier)
    types = {key: _TYPES[read[key]] for key in order.static_order()}  # a ValueError if the records disagree
    others = _other_pairs({key: found for key, found in kinds.items() if key not in read})
    pairs = "".join(f"(?:{_pair(_spelt(key), f'{each.pattern}|null')})?{others}" for key, each in types.items())
    return kinds, types, rf"{_GAP}{others}{pairs}\}}{_GAP}"


def _pair(key: str, value: str) -> str:
    """With what comes before it. polars refuses a brace where a comma belongs, and the reverse."""
    return rf"[{{,]{_GAP}(?:{key}){_GAP}:{_GAP}(?:{value}){_GAP}"


def _other_pairs(kinds: dict[str, set[type]]) -> str:
    if not kinds:
        return ""
    value = _SCALAR
    if any(found & {list, dict} for found in kinds.values()):
        for _ in range(_NESTED_LEVELS):
            # Only where it ends is of interest, since polars checks that it is well formed.
            value = rf"{_SCALAR}|[\[{{](?:[ \t,:]|{value})*[\]}}]"
    return f"(?:{_pair('|'.join(map(_spelt, kinds)), value)})*"


def _spelt(key: str) -> str:
    """The pattern of a key as most writers spell it. Any other spelling takes the careful route."""
    escaped = json.dumps(key)
    spellings = dict.fromkeys([json.dumps(key, ensure_ascii=False), escaped, escaped.replace("/", r"\/")])
    return f"(?:{'|'.join(map(pl.escape_regex, spellings))})"
