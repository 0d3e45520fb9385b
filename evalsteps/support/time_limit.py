"""Ending work that takes too long, such as a wait for a database that never answers."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import copy_context

from evalsteps.support.errors import RunError

GRACE_SECONDS = 10.0  # for interrupted work to unwind
_SIGNAL = getattr(signal, "SIGVTALRM", None)  # Prefect and pytest use SIGALRM, and Windows has neither


class _OutOfTime(KeyboardInterrupt):
    """Libraries let this kind through, and database drivers cancel their query on it."""


@contextmanager
def time_limit(seconds: float, error: RunError, when_stuck: Callable[[], None]) -> Iterator[None]:
    """Raises `error` if the work takes longer.

    Only the main thread can be interrupted, and not within every library's call. If the work still goes on after the
    grace, `when_stuck` is called in another thread.
    """
    ended, expired = threading.Event(), threading.Event()
    worker = threading.current_thread()
    number = _SIGNAL if worker is threading.main_thread() else None

    def interrupt(*_: object) -> None:
        if not ended.is_set():
            raise _OutOfTime

    def watch() -> None:
        if ended.wait(min(seconds, threading.TIMEOUT_MAX)):
            return
        expired.set()
        if number and worker.ident:
            signal.pthread_kill(worker.ident, number)
        if not ended.wait(GRACE_SECONDS):
            when_stuck()

    before = signal.signal(number, interrupt) if number else None
    watcher = threading.Thread(target=copy_context().run, args=(watch,), name="evalsteps-time-limit", daemon=True)
    watcher.start()
    try:
        try:
            yield
        finally:
            ended.set()
    except (_OutOfTime, Exception):  # a library may raise an error of its own in the interruption's place
        if not expired.is_set():
            raise
    finally:
        watcher.join()
        if number:
            signal.signal(number, before)
    if expired.is_set():
        raise error from None
