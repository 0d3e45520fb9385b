"""alerts.json: each channel remembers what it last heard, and hears again only of a change or after a while."""

import json
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from evalsteps.alerts.signature import Signature, first_release_signature_of, signature_of
from evalsteps.result import Result
from evalsteps.result.encoding import decode, encode, stored_as
from evalsteps.support.errors import RunError
from evalsteps.support.storage import Store

STATE = "alerts.json"
# A daily run is not 24 hours after the last one to the second.
PUNCTUALITY = 0.99


@dataclass(frozen=True, kw_only=True)
class Heard:
    """The last message that reached a channel."""

    signature: Signature = stored_as("breaches")
    at: float  # in seconds since the epoch
    by_code: bool = False  # the first release made its signatures from messages
    wrong_on: str = ""  # the latest as-of day with something wrong since the last all-clear, whether told or not

    def is_due(self, signature: Signature, repeat_seconds: float) -> bool:
        if signature != self.signature:
            return True
        if not signature:  # an all-clear is not repeated
            return False
        age = time.time() - self.at
        clock_went_back = age < 0
        return clock_went_back or age >= PUNCTUALITY * repeat_seconds

    def found_wrong(self, as_of: str) -> "Heard":
        return replace(self, wrong_on=max(self.wrong_on, as_of))

    def told(self, signature: Signature) -> "Heard":
        return Heard(signature=signature, at=time.time(), by_code=True, wrong_on=self.wrong_on if signature else "")


NOTHING = Heard(signature=(), at=0, by_code=True)
# No run has this signature, so whatever comes next is sent, an all-clear too: a message too many is better than none.
_UNKNOWN = Heard(signature=("unknown",), at=0, by_code=True)


def read_state(store: Store, channels: Sequence[str]) -> dict[str, Heard]:
    """By channel. If the file cannot be read, any of `channels` may have heard anything."""
    try:
        entries = decode(dict[str, Any], json.loads(store.read(STATE)))
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except (OSError, RunError, ValueError, RecursionError):
        return dict.fromkeys(channels, _UNKNOWN)
    return {channel: _heard_in(entry) for channel, entry in entries.items()}


def _heard_in(entry: Any) -> Heard:
    try:
        return decode(Heard, entry)
    except ValueError:
        return _UNKNOWN


def write_state(store: Store, state: Mapping[str, Heard]) -> None:
    with suppress(OSError, RunError):
        store.write(STATE, json.dumps(encode(state)).encode())


def upgraded(heard: Heard, result: Result) -> Heard:
    """Where the first release told of the fault that this result has, the same under today's signature."""
    if heard.by_code or heard.signature != first_release_signature_of(result):
        return heard
    return replace(heard, signature=signature_of(result), by_code=True)
