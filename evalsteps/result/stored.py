"""Opening a result.json that may be damaged, very large, or from a later version."""

import json
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from evalsteps.result.encoding import decode, parse_json
from evalsteps.result.first_release import upgrade_result
from evalsteps.result.result import FORMAT, BaseResult, ResultFields
from evalsteps.result.rows import MetricRow

# These have defaults for a fresh result. A stored one that lost its gates must not read as one without a breach.
_ALWAYS_STORED = frozenset({"as_of", "created", "gates", "problems", "metrics"})
# As `to_json` lays them out, a line for each row. JSON has no line break within a text, so no user's text matches.
_METRICS_START = b'\n  "metrics": ['
_METRICS_END = b"\n  ]"
_BEFORE_NAME = b'\n    {"metric": '
_AFTER_NAME = b', "model": '


class LaterFormat(ValueError):
    """The result was written by a later version, in a format that this one cannot read."""


def open_stored(content: bytes) -> BaseResult:
    """Raises LaterFormat, or another ValueError if the result is damaged."""
    return BaseResult(_document_in(content))


class StoredResult:
    """With thousands of slices, nearly all of a result is its metrics' rows. Here they are parsed only when asked for.

    Raises as `open_stored` does.
    """

    def __init__(self, content: bytes) -> None:
        rest, self._unparsed = _without_metric_rows(content)
        self._fields = decode(ResultFields, upgrade_result(_document_in(rest)))

    def with_metrics(self, is_wanted: Callable[[str], bool]) -> BaseResult:
        """The result, with at least these metrics' rows."""
        lines = [line for name, rows in self._unparsed.items() if is_wanted(name) for line in rows]
        parsed = decode(tuple[MetricRow, ...], parse_json(b"[" + b",".join(lines) + b"]"))
        return BaseResult(replace(self._fields, metric_rows=self._fields.metric_rows + parsed))


def _document_in(content: bytes) -> dict[str, Any]:
    document = json.loads(content)
    if not isinstance(document, dict) or "format" not in document:
        raise ValueError("it is not a result")
    if document["format"] != FORMAT:
        raise LaterFormat(f"it has format {document['format']}, from a later version of evalsteps")
    if not document.keys() >= _ALWAYS_STORED:
        raise ValueError("a part of it is missing")
    return document


def _without_metric_rows(content: bytes) -> tuple[bytes, dict[str, list[bytes]]]:
    """The JSON that is left, and each metric's rows. A file that is laid out in another way is left whole."""
    opening = content.find(_METRICS_START + _BEFORE_NAME)
    end = content.find(_METRICS_END, opening)
    if opening < 0 or end < 0:
        return content, {}
    start = opening + len(_METRICS_START)
    by_name: dict[bytes, list[bytes]] = defaultdict(list)
    for line in content[start + 1 : end].split(b",\n"):
        by_name[line[len(_BEFORE_NAME) - 1 : line.index(_AFTER_NAME)]].append(line)
    return content[:start] + content[end:], {decode(str, json.loads(name)): rows for name, rows in by_name.items()}
