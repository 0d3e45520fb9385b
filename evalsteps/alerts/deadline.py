"""Waiting for requests only so long. A socket's time-out is per read, so an answer that trickles in never meets it."""

import queue
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextvars import copy_context
from typing import TypeVar

Key = TypeVar("Key")

SECONDS = 60.0  # for all the tries of one request


def side_by_side(requests: Mapping[Key, Callable[[], str | None]]) -> Iterator[tuple[Key, str | None]]:
    """Each request's fault, or None, as soon as it ends. Those that miss the deadline come last, and are abandoned."""
    ended: queue.Queue[tuple[Key, str | None]] = queue.Queue()

    def work(key: Key) -> None:
        try:
            ended.put((key, requests[key]()))
        except Exception as error:
            ended.put((key, type(error).__name__))  # its message may quote the URL

    end = time.monotonic() + SECONDS
    for key in requests:
        # Prefect keeps its settings in context variables. Python waits for a pool's threads at exit, not for daemons.
        threading.Thread(target=copy_context().run, args=(work, key), daemon=True).start()
    waiting = list(requests)
    while waiting:
        try:
            key, fault = ended.get(timeout=max(0, end - time.monotonic()))
        except queue.Empty:
            break
        waiting.remove(key)
        yield key, fault
    for key in waiting:
        yield key, f"no answer in {SECONDS:g} seconds"
