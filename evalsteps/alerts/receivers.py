"""A receiver is one URL of a channel's variable, or a block. Each is sent to, and remembered, on its own."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial

from evalsteps.alerts.environment import services_in, urls_in
from evalsteps.alerts.text import Message
from evalsteps.config.auditing import Alert

SendBlock = Callable[[str, Message], None]  # through the Prefect block of that name


@dataclass(frozen=True)
class Receiver:
    name: str  # OPS for a variable's first URL, OPS[2] for its second
    alert: Alert
    send: Callable[[Message], None]
    fingerprint: str = ""  # of the URL, to tell when another has taken its place


def receivers_of(alert: Alert, send_block: SendBlock | None) -> list[Receiver]:
    """The receivers of a channel, or none if the channel cannot be used."""
    channel = alert.channel
    if alert.block:
        return [Receiver(channel, alert, partial(send_block, channel))] if send_block else []
    pairs = zip(urls_in(channel), services_in(channel), strict=False)
    return [
        Receiver(channel if number == 1 else f"{channel}[{number}]", alert, service.send, _fingerprint(url, channel))
        for number, (url, service) in enumerate(pairs, 1)
    ]


def channel_of(name: str) -> str:
    return name.partition("[")[0]


@lru_cache(maxsize=256)
def _fingerprint(url: str, salt: str) -> str:
    """A URL is a secret, so its hash is too slow and too short to guess it by."""
    return hashlib.pbkdf2_hmac("sha256", url.encode(errors="replace"), salt.encode(), 20_000, dklen=3).hex()
