"""A lock in object storage: an object that is only ever written on the condition that no one else has written it.

Its holder rewrites it every few seconds. One that stays the same for much longer was left by a run that died, and is
taken over. Each waiter goes by its own clock, so the machines' clocks need not agree.
"""

import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Literal

from evalsteps.support.cloud.connections import connected
from evalsteps.support.cloud.objects import paced
from evalsteps.support.errors import RunError

if TYPE_CHECKING:
    from obstore import ObjectMeta, PutResult, UpdateVersion

RENEW_SECONDS = 4.0
DEAD_AFTER_SECONDS = 20.0
POLL_SECONDS = 0.5
_FREE = b"free"  # written rather than deleted: a delete has no condition


@contextmanager
def held(url: str, timeout: float) -> Iterator[None]:
    """Raises RunError where the store cannot write conditionally, and TimeoutError after `timeout` seconds."""
    version = _acquire(url, timeout)
    done = threading.Event()
    keeper = threading.Thread(target=_keep, args=(url, version, done), name="evalsteps-lease", daemon=True)
    keeper.start()
    try:
        yield
    finally:
        done.set()
        keeper.join()


def _acquire(url: str, timeout: float) -> "UpdateVersion":
    start = unchanged_since = time.monotonic()
    last_seen = None
    while time.monotonic() - start < timeout:
        content, version = _read(url)
        if content != last_seen:
            last_seen, unchanged_since = content, time.monotonic()
        is_abandoned = time.monotonic() - unchanged_since > DEAD_AFTER_SECONDS
        if content == _FREE or is_abandoned:
            if ours := _write(url, _claim(), version):
                return ours
            if is_abandoned and _read(url)[0] == content:
                break  # no one else has written it, so this store fails every condition
        time.sleep(POLL_SECONDS)
    raise TimeoutError


def _keep(url: str, version: "UpdateVersion", done: threading.Event) -> None:
    """Renews the lock until `done`, and then frees it, unless another run has taken it over."""
    while not done.wait(RENEW_SECONDS):
        with suppress(RunError):
            renewed = _write(url, _claim(), version)
            if renewed is None:
                return
            version = renewed
    with suppress(RunError):
        _write(url, _FREE, version)


def _claim() -> bytes:
    """The lock's content, which is never the same twice, since S3's version of an object is a hash of its content."""
    return uuid.uuid4().hex.encode()


def _read(url: str) -> tuple[bytes, "UpdateVersion | Literal['create']"]:
    with connected(url) as (store, key):
        try:
            found = store.get(key)
        except FileNotFoundError:
            return _FREE, "create"
        version = _version(found.meta)
        return bytes(found.bytes()), version


def _write(url: str, content: bytes, over: "UpdateVersion | Literal['create']") -> "UpdateVersion | None":
    """Writes the lock and returns its version, or None if another run has written first."""
    return paced(lambda: _write_once(url, content, over))


def _write_once(url: str, content: bytes, over: "UpdateVersion | Literal['create']") -> "UpdateVersion | None":
    with connected(url) as (store, key):
        from obstore.exceptions import AlreadyExistsError, PreconditionError

        try:
            written = store.put(key, content, mode=over)
        except (AlreadyExistsError, PreconditionError):
            return None
        return _version(written)


def _version(found: "ObjectMeta | PutResult") -> "UpdateVersion":
    """Google's conditions go by the version, and the others' by the tag. obstore takes no None for either."""
    version: UpdateVersion = {}
    if found["e_tag"]:
        version["e_tag"] = found["e_tag"]
    if found["version"]:
        version["version"] = found["version"]
    return version
