"""Opening a result.json that may be damaged, or from a later version."""

import json

from evalsteps.result.result import FORMAT, Result

# These have defaults for a fresh result. A stored one that lost its gates must not read as one without a breach.
_ALWAYS_STORED = frozenset({"as_of", "created", "gates", "problems", "metrics"})


class LaterFormat(ValueError):
    """The result was written by a later version, in a format that this one cannot read."""


def open_stored(content: bytes) -> Result:
    """Raises LaterFormat, or another ValueError if the result is damaged."""
    document = json.loads(content)
    if not isinstance(document, dict) or "format" not in document:
        raise ValueError("it is not a result")
    if document["format"] != FORMAT:
        raise LaterFormat(f"it has format {document['format']}, from a later version of evalsteps")
    if not document.keys() >= _ALWAYS_STORED:
        raise ValueError("a part of it is missing")
    return Result(document)
