"""The files that an export leaves beside its rows. A name alone never decides, since a table may have any name."""

import json
import re
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import BinaryIO

_MOST_BYTES = 16 << 20
_URL = re.compile(rb"[a-z0-9]+://[^,;|\t]+")
_CONTROL_CHARACTER = re.compile(rb"[\x01-\x08\x0e-\x1f]")


def is_side_file(name: str, size: int, opened: Callable[[], AbstractContextManager[BinaryIO]]) -> bool:
    if name.endswith("$folder$"):  # Hadoop's stand-in for a folder in object storage
        return size == 0
    tests = [test for ending, test in _BY_ENDING if name.lower().endswith(ending)]
    if not tests or size > _MOST_BYTES:
        return False
    with opened() as file:
        content = file.read()
    return any(test(content) for test in tests)


def _is_athenas_metadata(content: bytes) -> bool:
    """Whether the file is Athena's metadata: protocol buffers whose first field is the query's id."""
    return not content or (content.startswith(b"\n") and bool(_CONTROL_CHARACTER.search(content[:100])))


def _is_list_of_files(content: bytes) -> bool:
    return all(map(_URL.fullmatch, content.splitlines()))


def _is_redshifts_manifest(content: bytes) -> bool:
    try:
        manifest = json.loads(content)
        only_lists_files = manifest.keys() <= {"entries", "schema", "meta", "author"}
        return bool(only_lists_files and all(isinstance(entry["url"], str) for entry in manifest["entries"]))
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        return False


_BY_ENDING = [
    ((".metadata",), _is_athenas_metadata),
    (("manifest", "manifest.csv"), _is_list_of_files),
    (("manifest", "manifest.json"), _is_redshifts_manifest),
]
