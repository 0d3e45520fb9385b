"""alerts.json: each channel remembers what it last heard, and hears again only of a change or after a while."""

import json
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass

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

    @classmethod
    def now(cls, signature: Signature) -> "Heard":
        return cls(signature=signature, at=time.time(), by_code=True)


def is_due(signature: Signature, heard: Heard | None, repeat_seconds: float) -> bool:
    if heard is None:
        return bool(signature)
    if signature != heard.signature:
        return True
    if not signature:  # an all-clear is not repeated
        return False
    age = time.time() - heard.at
    clock_went_back = age < 0
    return clock_went_back or age >= PUNCTUALITY * repeat_seconds


def read_state(store: Store) -> dict[str, Heard]:
    """By channel. Empty if it cannot be read: an alert sent twice is better than none."""
    try:
        return decode(dict[str, Heard], json.loads(store.read(STATE)))
    except (OSError, RunError, ValueError):
        return {}


def write_state(store: Store, state: Mapping[str, Heard]) -> None:
    with suppress(OSError, RunError):
        store.write(STATE, json.dumps(encode(state)).encode())


def upgraded(heard: Heard, result: Result) -> Heard:
    """Where the first release told of the fault that this result has, the same under today's signature."""
    if heard.by_code or heard.signature != first_release_signature_of(result):
        return heard
    return Heard(signature=signature_of(result), at=heard.at, by_code=True)
