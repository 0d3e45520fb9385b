"""Trying a request a few times, without giving its URL away."""

import time
from collections.abc import Callable

from evalsteps.alerts import deadline
from evalsteps.alerts.secrecy import unlogged
from evalsteps.support.errors import RunError

PAUSES = (1.0, 3.0)  # between tries


def try_repeatedly(request: Callable[[], None]) -> str | None:
    """Returns None once it succeeds, and otherwise the last fault. No try starts after the deadline."""
    end = time.monotonic() + deadline.SECONDS
    fault = _try_once(request)
    for pause in PAUSES:
        if fault is None or time.monotonic() + pause >= end:
            break
        time.sleep(pause)
        fault = _try_once(request)
    return fault


def _try_once(request: Callable[[], None]) -> str | None:
    try:
        with unlogged():
            request()
    except RunError as error:
        return str(error)
    except Exception as error:
        return type(error).__name__  # others' messages may quote the URL
    return None
