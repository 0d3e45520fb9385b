"""Looking into folders, on disk or in object storage, where one that may not be listed is no fault."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Protocol

from evalsteps.support.cloud import objects, urls
from evalsteps.support.cloud.faults import Refusal
from evalsteps.support.errors import RunError, file_changed


class Folders(Protocol):
    """A folder's location ends with a slash."""

    def names(self, folder: str, start: str = "") -> list[str]:
        """The files and folders directly in `folder` whose names begin with `start`."""

    def has(self, folder: str, name: str) -> bool:
        """Whether there is a folder of that name in `folder`."""

    def read(self, location: str) -> bytes: ...


def folders_above(location: str) -> Iterator[str]:
    """The folders above a location, the nearest first, up to the root or the bucket."""
    end = len(location.rstrip("/"))
    start = location.index("://") + len("://") if urls.is_url(location) else 0
    while (end := location.rfind("/", start, end)) >= 0:
        yield location[: end + 1]


class DiskFolders:
    def __init__(self) -> None:
        self._listed: dict[str, list[str]] = {}

    def names(self, folder: str, start: str = "") -> list[str]:
        if folder not in self._listed:
            self._listed[folder] = []
            with suppress(OSError):
                self._listed[folder] = os.listdir(folder)
        return [name for name in self._listed[folder] if name.startswith(start)]

    def has(self, folder: str, name: str) -> bool:
        return name in self.names(folder, name)

    def read(self, location: str) -> bytes:
        try:
            return Path(location).read_bytes()
        except OSError as error:
            raise RunError(f"cannot read {location}: {error.strerror}", code="cannot_read") from None


class BucketFolders:
    """`listed` are all the URLs that start with `prefix`, so the store is asked only about the folders above it."""

    def __init__(self, prefix: str, listed: Iterable[str]) -> None:
        self._prefix = prefix
        self._known: dict[str, set[str]] = defaultdict(set)
        self._asked: dict[str, list[str]] = {}
        for url in listed:
            for folder in folders_above(url):
                self._known[folder].add(url.removeprefix(folder).partition("/")[0])

    @property
    def known(self) -> list[str]:
        return list(self._known)

    def names(self, folder: str, start: str = "") -> list[str]:
        if folder.startswith(self._prefix):
            return [name for name in self._known.get(folder, ()) if name.startswith(start)]
        if folder not in self._asked:
            self._asked[folder] = []
            with _unless_unseen():
                found, folders = objects.directly_in(folder)
                inside = [*(each.url for each in found), *folders]
                self._asked[folder] = [each.removeprefix(folder).rstrip("/") for each in inside]
        return [name for name in self._asked[folder] if name.startswith(start)]

    def has(self, folder: str, name: str) -> bool:
        if folder.startswith(self._prefix):
            return name in self.names(folder, name)
        return is_folder_in_bucket(f"{folder}{name}/")  # listing all of a bucket's top may take minutes

    def read(self, location: str) -> bytes:
        try:
            return objects.get(location)
        except FileNotFoundError:
            raise file_changed(location) from None


def is_folder_in_bucket(folder: str) -> bool:
    with _unless_unseen():
        return objects.holds_anything(folder)
    return False


@contextmanager
def _unless_unseen() -> Iterator[None]:
    try:
        yield
    except Refusal as refusal:
        if not (refusal.is_forbidden or refusal.is_no_bucket):
            raise
