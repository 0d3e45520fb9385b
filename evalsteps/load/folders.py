"""Looking into folders, on disk or in object storage, where one that may not be listed is no fault."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Protocol

from evalsteps.support import s3
from evalsteps.support.errors import RunError, file_changed


class Folders(Protocol):
    """A folder's location ends with a slash."""

    def names(self, folder: str, start: str = "") -> list[str]:
        """The files and folders directly in `folder` whose names begin with `start`."""

    def read(self, location: str) -> bytes: ...


def folders_above(location: str) -> Iterator[str]:
    """The nearest first, up to the root or the bucket."""
    end = len(location.rstrip("/"))
    start = len("s3://") if s3.is_url(location) else 0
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

    def read(self, location: str) -> bytes:
        try:
            return Path(location).read_bytes()
        except OSError as error:
            raise RunError(f"cannot read {location}: {error.strerror}", code="cannot_read") from None


class BucketFolders:
    """`urls` are all that start with `prefix`, so the store is asked only about the folders above it."""

    def __init__(self, prefix: str, urls: Iterable[str]) -> None:
        self._prefix = prefix
        self._known: dict[str, set[str]] = defaultdict(set)
        self._asked: dict[str, list[str]] = {}
        for url in urls:
            for folder in folders_above(url):
                self._known[folder].add(url.removeprefix(folder).partition("/")[0])

    @property
    def known(self) -> list[str]:
        return list(self._known)

    def names(self, folder: str, start: str = "") -> list[str]:
        if folder.startswith(self._prefix):
            return [name for name in self._known.get(folder, ()) if name.startswith(start)]
        if folder + start not in self._asked:
            self._asked[folder + start] = s3.names_if_allowed(folder + start)
        return self._asked[folder + start]

    def read(self, location: str) -> bytes:
        try:
            return s3.get(location)
        except FileNotFoundError:
            raise file_changed(location) from None
