"""The URLs of channels and heartbeats are secrets, and the libraries that request them log them."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

# A filter sees only the records of its own logger, so each one that quotes URLs or servers' answers is named.
_LOGGERS = (
    "apprise",
    "httpx",
    "httpcore.connection",
    "httpcore.http11",
    "httpcore.proxy",
    "httpcore.socks",
    "urllib3.connection",
    "urllib3.connectionpool",
    "urllib3.poolmanager",
    "urllib3.util.retry",
)
_handling_secret: ContextVar[bool] = ContextVar("handling_secret", default=False)


@contextmanager
def unlogged() -> Iterator[None]:
    """Drops what those libraries log within it. The host program's own use of them is logged as ever."""
    # The filter stays, and lets all else through: taking it off would expose a delivery in another thread.
    for name in _LOGGERS:
        logging.getLogger(name).addFilter(_may_be_logged)
    token = _handling_secret.set(True)
    try:
        yield
    finally:
        _handling_secret.reset(token)


def _may_be_logged(record: logging.LogRecord) -> bool:
    return not _handling_secret.get()
