"""alerts.json: what each receiver last heard, so that it hears again only of a change or after a while.

The file never claims more than is known. A receiver is marked as unsure before it is sent to, and an unsure receiver
is sent whatever comes next: a message too many is better than none.
"""

import json
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from evalsteps.alerts.receivers import Receiver, channel_of
from evalsteps.alerts.signature import Signature, first_release_signature_of, signature_of
from evalsteps.result import BaseResult
from evalsteps.result.encoding import decode, encode, stored_as
from evalsteps.support.errors import RunError
from evalsteps.support.local_state import local_file
from evalsteps.support.storage import Store

STATE = "alerts.json"
# A daily run is not 24 hours after the last one to the second.
PUNCTUALITY = 0.99


@dataclass(frozen=True, kw_only=True)
class Heard:
    """The last message that was sent to a receiver."""

    signature: Signature = stored_as("breaches")
    at: float  # in seconds since the epoch
    by_code: bool = False  # the first release made its signatures from messages
    wrong_on: str = ""  # the latest as-of day with something wrong since the last all-clear, whether told or not
    is_unsure: bool = False  # whether it arrived, or whether another message followed
    fingerprint: str | None = None  # the receiver's. Releases before 0.3 kept one entry for all URLs of a channel.

    def is_due(self, signature: Signature, repeat_seconds: float, now: float) -> bool:
        if self.is_unsure or signature != self.signature:
            return True
        if not signature:  # an all-clear is not repeated
            return False
        age = now - self.at
        clock_went_back = age < 0
        return clock_went_back or age >= PUNCTUALITY * repeat_seconds

    @property
    def is_clear(self) -> bool:
        return not (self.signature or self.is_unsure)

    def found_wrong(self, as_of: str) -> "Heard":
        return replace(self, wrong_on=max(self.wrong_on, as_of))

    def being_told(self, signature: Signature) -> "Heard":
        return replace(self, signature=signature, by_code=True, is_unsure=True)

    def told(self, now: float) -> "Heard":
        return replace(self, at=now, is_unsure=False, wrong_on=self.wrong_on if self.signature else "")


State = dict[str, Heard]  # by the receiver's name
NOTHING = Heard(signature=(), at=0, by_code=True)
_ANYTHING = replace(NOTHING, is_unsure=True)


def read_state(store: Store, receivers: Sequence[Receiver]) -> tuple[State, bool]:
    """The state, with an entry for each receiver, and whether there was a file."""
    stored = _stored(store, receivers)
    if os.path.exists(_mark_of(store)):
        stored = {each.name: _ANYTHING for each in receivers} | stored
        stored = {name: replace(heard, is_unsure=True) for name, heard in stored.items()}
    channels = {each.alert.channel for each in receivers}
    others = {name: heard for name, heard in stored.items() if channel_of(name) not in channels}
    # A URL that has left its channel during a breach may come back, and is then owed its all-clear.
    present = {None, *(each.fingerprint for each in receivers)}
    for name, heard in stored.items():
        if name not in others and heard.fingerprint not in present and not heard.is_clear:
            others[f"{channel_of(name)}[was {heard.fingerprint}]"] = heard
    own = {each.name: replace(_heard_by(each, stored), fingerprint=each.fingerprint) for each in receivers}
    return others | own, bool(stored)


def _stored(store: Store, receivers: Sequence[Receiver]) -> State:
    try:
        entries = decode(dict[str, Any], json.loads(store.read(STATE)))
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except (OSError, RunError, ValueError, RecursionError):
        return {each.name: _ANYTHING for each in receivers}
    return {name: _heard_in(entry) for name, entry in entries.items()}


def _heard_in(entry: Any) -> Heard:
    try:
        return decode(Heard, entry)
    except ValueError:
        return _ANYTHING


def _heard_by(receiver: Receiver, stored: State) -> Heard:
    channel = receiver.alert.channel
    for name in (receiver.name, channel):
        if name in stored and stored[name].fingerprint in (receiver.fingerprint, None):
            return stored[name]
    # A new URL may lead where an old one did, as after a token was changed, and so to an open incident.
    unsettled = [heard for name, heard in stored.items() if channel_of(name) == channel and not heard.is_clear]
    return replace(unsettled[0], is_unsure=True) if unsettled else NOTHING


def write_state(store: Store, state: Mapping[str, Heard]) -> RunError | None:
    """Returns the fault, if there is one."""
    try:
        store.write(STATE, json.dumps(encode(state)).encode())
    except OSError as error:
        cause = f"{store.location(STATE)}: {error.strerror}"
    except RunError as error:
        cause = str(error)
    else:
        with suppress(OSError):  # a mark that stays costs messages, and loses none
            _mark_of(store).unlink(missing_ok=True)
        return None
    return RunError(f"cannot save which alerts were sent: {cause}", code="alert_state_unwritable")


def mark_as_outdated(store: Store) -> None:
    """Notes on this machine that messages are going out of which alerts.json knows nothing."""
    with suppress(OSError):  # the run is reporting already that it cannot save
        mark = _mark_of(store)
        mark.parent.mkdir(parents=True, exist_ok=True)
        mark.touch()


def _mark_of(store: Store) -> Path:
    return local_file("outdated", store.location() if store.is_remote else os.path.abspath(store.location()))


def upgraded(heard: Heard, result: BaseResult) -> Heard:
    """The state with today's signature, where the first release reported the fault that this result has."""
    if heard.by_code or heard.signature != first_release_signature_of(result):
        return heard
    return replace(heard, signature=signature_of(result), by_code=True)
