"""The typed result of a run, and its JSON."""

from evalsteps.result.origin import Note
from evalsteps.result.result import (
    FORMAT,
    GateFailed,
    InvalidData,
    Rejected,
    Result,
    ResultFields,
    Unfinished,
    error_result,
    to_json,
)

__all__ = [
    "FORMAT",
    "GateFailed",
    "InvalidData",
    "Note",
    "Rejected",
    "Result",
    "ResultFields",
    "Unfinished",
    "error_result",
    "to_json",
]
