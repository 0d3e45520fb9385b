"""Where a history is kept: a folder, or object storage. A run's files appear together or not at all."""

import os
import shutil
import time
import uuid
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar, Protocol

from evalsteps.support.cloud import lease, objects
from evalsteps.support.cloud.faults import Refusal
from evalsteps.support.errors import RunError
from evalsteps.support.files import write_atomically

RESULT = "result.json"
_LOCK, _LOCK_SECONDS = ".lock", 600
_PARTIAL = ".partial-"
_ABANDONED_AFTER_SECONDS = 86_400


class Store(Protocol):
    """Paths are relative to the audit's own place. Reading what is not there raises OSError."""

    is_remote: ClassVar[bool]

    def location(self, path: str = "") -> str: ...

    def runs(self) -> list[str]: ...

    def result_size(self, run: str) -> int: ...

    def read(self, path: str) -> bytes: ...

    def write(self, path: str, content: bytes) -> None: ...

    def add_run(self, run: str, files: Mapping[str, bytes]) -> None: ...

    def remove_run(self, run: str) -> None: ...

    def locked(self) -> AbstractContextManager[object]: ...


@dataclass(frozen=True)
class Folder:
    root: Path
    is_remote: ClassVar[bool] = False

    def location(self, path: str = "") -> str:
        return os.path.normpath(self.root / path)

    def runs(self) -> list[str]:
        try:
            return [each.name for each in os.scandir(self.root) if each.is_dir() and not each.name.startswith(".")]
        except FileNotFoundError:
            return []

    def result_size(self, run: str) -> int:
        return os.stat(f"{self.root}/{run}/{RESULT}").st_size

    def read(self, path: str) -> bytes:
        with open(f"{self.root}/{path}", "rb") as file:
            return file.read()

    def write(self, path: str, content: bytes) -> None:
        self.root.mkdir(parents=True, exist_ok=True)
        write_atomically(self.root / path, content)

    def add_run(self, run: str, files: Mapping[str, bytes]) -> None:
        partial = self.root / f"{_PARTIAL}{uuid.uuid4().hex}"
        partial.mkdir(parents=True)
        try:
            for name, content in files.items():
                write_atomically(partial / name, content)
            partial.rename(self.root / run)
        finally:
            shutil.rmtree(partial, ignore_errors=True)
        self._remove_abandoned()

    def remove_run(self, run: str) -> None:
        """It is renamed first, so that no reader sees half of it."""
        with suppress(FileNotFoundError):  # another run has removed it
            shutil.rmtree((self.root / run).rename(self.root / f"{_PARTIAL}{uuid.uuid4().hex}"))

    def _remove_abandoned(self) -> None:
        """What killed runs left half written."""
        for leftover in self.root.glob(f"{_PARTIAL}*"):
            with suppress(OSError):
                if time.time() - leftover.stat().st_mtime > _ABANDONED_AFTER_SECONDS:
                    shutil.rmtree(leftover)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Holds the lock, or goes on without it if it cannot be had: an alert sent twice is better than none."""
        from filelock import FileLock  # here, since a run that only reads need not wait for it

        with ExitStack() as stack:
            with suppress(OSError):
                self.root.mkdir(parents=True, exist_ok=True)
                stack.enter_context(FileLock(self.root / _LOCK, timeout=_LOCK_SECONDS))
            yield


@dataclass(frozen=True)
class Bucket:
    """result.json is uploaded last, and a run exists once it does."""

    url: str
    _result_sizes: dict[str, int] = field(default_factory=dict)  # from the listing, which saves a request a run
    is_remote: ClassVar[bool] = True

    def location(self, path: str = "") -> str:
        return f"{self.url}/{path}".rstrip("/")

    def runs(self) -> list[str]:
        prefix = f"{self.url}/"
        sizes = {}
        for stored in _objects_under(prefix):
            run, _, name = stored.url.removeprefix(prefix).partition("/")
            if name == RESULT:
                sizes[run] = stored.size
        self._result_sizes.update(sizes)
        return list(sizes)

    def result_size(self, run: str) -> int:
        return self._result_sizes[run]

    def read(self, path: str) -> bytes:
        return objects.get(self.location(path))

    def write(self, path: str, content: bytes) -> None:
        objects.put(self.location(path), content)

    def add_run(self, run: str, files: Mapping[str, bytes]) -> None:
        for name in sorted(files, key=lambda name: name == RESULT):
            self.write(f"{run}/{name}", files[name])

    def remove_run(self, run: str) -> None:
        """result.json goes last, so that a removal that is cut short is finished by the next."""
        for stored in sorted(objects.under(f"{self.location(run)}/"), key=lambda each: each.url.endswith(RESULT)):
            objects.delete(stored.url)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Holds the lease, or goes on without it if it cannot be had."""
        with ExitStack() as stack:
            with suppress(RunError, TimeoutError):
                stack.enter_context(lease.held(self.location(_LOCK), _LOCK_SECONDS))
            yield


def _objects_under(folder: str) -> list[objects.Object]:
    try:
        return objects.under(folder)
    except Refusal as refusal:
        if refusal.is_no_bucket:
            return []
        raise
