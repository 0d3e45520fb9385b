"""The typed result of a run, and its JSON."""

from evalsteps.result.origin import Note
from evalsteps.result.result import (
    FORMAT,
    BaseResult,
    ResultFields,
    to_json,
)

__all__ = [
    "FORMAT",
    "BaseResult",
    "Note",
    "ResultFields",
    "to_json",
]
