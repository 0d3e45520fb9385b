"""Listing, reading and writing objects, by their URLs. A folder's URL ends with a slash."""

import errno
import mimetypes
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeVar

from evalsteps.support.cloud.connections import connected
from evalsteps.support.cloud.faults import Refusal
from evalsteps.support.cloud.urls import split
from evalsteps.support.errors import TransientError, file_changed

if TYPE_CHECKING:
    from obstore import ObjectMeta

_AT_ONCE = 16
PAUSES = (1.1, 2.2)  # between tries at a write
Written = TypeVar("Written")


@dataclass(frozen=True)
class Object:
    url: str
    size: int
    modified: str
    etag: str | None  # changes with the content


def head(url: str) -> Object | None:
    """The object's metadata, or None if there is no such object or no such bucket."""
    try:
        with connected(url) as (store, key):
            return _object(url.removesuffix(key), store.head(key))
    except Refusal as refusal:
        if refusal.is_no_object or refusal.is_no_bucket:
            return None
        raise


def under(folder: str) -> list[Object]:
    """The objects under a folder, at any depth.

    The empty object that some tools write for a folder is among them, without its last slash.
    """
    with connected(folder) as (store, key):
        found = [_object(folder.removesuffix(key), each) for each in store.list(key or None).collect()]
    return [each for each in found if each.url.startswith(folder)]


def directly_in(folder: str) -> tuple[list[Object], list[str]]:
    """A folder's own objects, and its folders."""
    with connected(folder) as (store, key):
        listed = store.list_with_delimiter(key or None)
    bucket = folder.removesuffix(key)
    found = [_object(bucket, each) for each in listed["objects"]]
    folders = [f"{bucket}{each}/" for each in listed["common_prefixes"]]
    return [each for each in found if each.url.startswith(folder)], folders


def starting_with(prefix: str) -> list[Object]:
    """obstore lists only whole folders, so one level is listed, and then only the folders in it that match."""
    if prefix.endswith("/"):
        return under(prefix)
    found, folders = directly_in(prefix[: prefix.rindex("/") + 1])
    with ThreadPoolExecutor(_AT_ONCE) as pool:
        for inside in pool.map(under, [each for each in folders if each.startswith(prefix)]):
            found += inside
    return [each for each in found if each.url.startswith(prefix)]


def holds_anything(folder: str) -> bool:
    with connected(folder) as (store, key):
        return bool(next(iter(store.list(key or None, chunk_size=1)), None))


def bucket_exists(folder: str) -> bool:
    """Whether the bucket exists. It is asked by way of a folder, which may be all that one is allowed to list."""
    try:
        holds_anything(folder)
    except Refusal as refusal:
        if refusal.is_no_bucket:
            return False
        raise
    return True


def refuse_if_changed(url: str, etag: str) -> None:
    now = head(url)
    if now is None or (now.etag or "").strip('"') != etag.strip('"'):
        raise file_changed(url)


def download(url: str) -> Iterator[bytes]:
    with connected(url) as (store, key):
        for block in store.get(key).stream(min_chunk_size=1 << 20):
            yield bytes(block)


def get(url: str) -> bytes:
    """An object that is missing or archived raises OSError, as a file would."""
    try:
        return b"".join(download(url))
    except Refusal as refusal:
        if refusal.is_no_object:
            raise FileNotFoundError(errno.ENOENT, "no such object") from None
        if refusal.is_archived:
            raise OSError(errno.ENODATA, "it is archived") from None
        raise


def put(url: str, content: bytes) -> None:
    def write() -> None:
        with connected(url) as (store, key):
            kind = mimetypes.guess_type(key)[0] or "text/plain"
            store.put(key, content, attributes={"Content-Type": kind}, use_multipart=False)

    try:
        paced(write)
    except Refusal as refusal:
        if refusal.is_forbidden and split(url)[0].cloud == "gcs":
            rights = "writing needs the right storage.objects.create, and replacing storage.objects.delete too"
            raise Refusal(f"{refusal}; {rights}", refusal.status) from None
        raise


def delete(url: str) -> None:
    with connected(url) as (store, key):
        store.delete(key)


def paced(write: Callable[[], Written]) -> Written:
    """Google takes one write a second to an object, and obstore's own tries all fall within that second."""
    for pause in PAUSES:
        try:
            return write()
        except TransientError as error:
            if error.code != "storage_busy":
                raise
        time.sleep(pause)
    return write()


def _object(bucket: str, found: "ObjectMeta") -> Object:
    return Object(bucket + found["path"], found["size"], found["last_modified"].isoformat(), found["e_tag"])
