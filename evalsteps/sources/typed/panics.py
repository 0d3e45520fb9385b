"""Keeps Rust's report of a panic off the terminal: for a damaged file, our own message says it all.

Rust writes to the descriptor of standard error, and Python cannot tell it not to. So while any thread reads, the
descriptor leads to a file, whose content is passed on afterwards up to the first panic.
"""

import os
import re
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

_STDERR = 2
_PANIC = re.compile(rb"\n?thread '[^\n]*panicked at ")


class _Shared:
    """One diversion, from the first reader's start to the last one's end."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._readers = 0
        self._diversion = ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            if not self._readers:
                with suppress(OSError):  # without a temporary folder or a standard error, reading still works
                    self._diversion.enter_context(_diverted())
            self._readers += 1

    def __exit__(self, *_: object) -> None:
        with self._lock, suppress(OSError):
            self._readers -= 1
            if not self._readers:
                self._diversion.close()


@contextmanager
def _diverted() -> Iterator[None]:
    with open(os.dup(_STDERR), "wb") as original, tempfile.TemporaryFile(prefix="evalsteps-") as held:
        os.dup2(held.fileno(), _STDERR)
        try:
            yield
        finally:
            os.dup2(original.fileno(), _STDERR)
            held.seek(0)
            original.write(_PANIC.split(held.read(), maxsplit=1)[0])


unprinted_panics = _Shared()
