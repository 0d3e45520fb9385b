"""Past runs: one folder each, never changed. A small entry.json beside each result keeps long histories quick."""

import os
import re
import uuid
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from itertools import islice
from typing import TypeVar
from urllib.parse import quote

from evalsteps.config import Config
from evalsteps.history import location
from evalsteps.result import BaseResult, Note
from evalsteps.result.entry import Entry
from evalsteps.result.stored import LaterFormat, StoredResult
from evalsteps.support.errors import RunError
from evalsteps.support.storage import RESULT, Store

ENTRY = "entry.json"
REPORT = "report.html"
MOST_NOTES = 10
_END_OF_TIME = "9999"
_RESULTS_KEPT = 4
_READERS = 16
_READ_AHEAD = 64
_DAMAGED = (ValueError, RecursionError)  # the second for JSON that nests without end
Read = TypeVar("Read")


def _any_metric(name: str) -> bool:
    return True


@dataclass(frozen=True)
class Run:
    folder: str  # within the store
    entry: Entry


@dataclass(frozen=True)
class History:
    store: Store
    url: str | None = None  # where people open this audit's runs
    unreadable: dict[str, str] = field(default_factory=dict)  # what was passed over, and why

    @classmethod
    def of(cls, config: Config) -> "History":
        store = location.store_of(config.name, config.history.path, config.folder_of("history"))
        url = config.history.url
        return cls(store, f"{url.rstrip('/')}/{location.folder_name(config.name)}" if url else None)

    def report_of(self, folder: str) -> str:
        """Where people find a run's report."""
        if self.url:
            return f"{self.url}/{quote(os.fsencode(folder))}/{REPORT}"
        return self.store.location(f"{folder}/{REPORT}")

    @property
    def passed_over(self) -> list[str]:
        """A sentence for each run that could not be read so far."""
        return [f"Passed over the run in {where}: {why}." for where, why in self.unreadable.items()]

    @property
    def notes(self) -> list[Note]:
        return [Note("history_unreadable", sentence) for sentence in self.passed_over[:MOST_NOTES]]

    def newest_first(self, up_to: str = _END_OF_TIME) -> Iterator[Run]:
        """`up_to` is the last as-of date to include."""
        folders = iter(self.folders(up_to))
        with ThreadPoolExecutor(_READERS) as pool:
            # Threads pay only where reading is mostly waiting.
            read_each = pool.map if self.store.is_remote else map
            while some := list(islice(folders, _READ_AHEAD)):
                for folder, entry in zip(some, read_each(self.entry_in, some), strict=True):
                    if entry is not None:
                        yield Run(folder, entry)

    def record(self, result: BaseResult, files: Mapping[str, bytes], aside: str | None = None) -> str:
        """Returns the run's folder, whose name sorts by as-of date and then by time."""
        time = re.sub(r"[-:.]", "", result.created.removesuffix("+00:00"))
        folder = f"{result.as_of}_{time}Z_{uuid.uuid4().hex[:8]}"
        entry = Entry.of(result, aside).to_json(result_bytes=len(files[RESULT]))
        vars(self).pop("_listed", None)
        try:
            self.store.add_run(folder, {**files, ENTRY: entry})
        except OSError as error:
            message = f"cannot write the history in {self.store.location()}: {error.strerror}"
            raise RunError(message, code="history_unwritable") from None
        return folder

    def folders(self, up_to: str = _END_OF_TIME) -> list[str]:
        """The runs' folders, newest first."""
        # A folder whose name starts with no date is kept, so that it is read or reported.
        return [folder for folder in self._listed if not up_to < folder[:10] <= _END_OF_TIME]

    def _entry(self, folder: str) -> Entry | None:
        try:
            return Entry.from_json(self.store.read(f"{folder}/{ENTRY}"), self.store.result_size(folder))
        except (OSError, *_DAMAGED):
            return self._unless_unreadable(folder, lambda: Entry.of(self._opened(folder).with_metrics(_any_metric)))

    # A gate on every column looks through the same runs for each column, and a run never changes.
    @cached_property
    def _listed(self) -> list[str]:
        try:
            return sorted(set(self.store.runs()), reverse=True)
        except OSError as error:
            message = f"cannot read the history in {self.store.location()}: {error.strerror}"
            raise RunError(message, code="history_unreadable") from None

    @cached_property
    def entry_in(self) -> Callable[[str], Entry | None]:
        """Gives None for a run that cannot be read, which `unreadable` then says."""
        return lru_cache(_READ_AHEAD)(self._entry)

    @cached_property
    def _opened(self) -> Callable[[str], StoredResult]:
        return lru_cache(_RESULTS_KEPT)(lambda folder: StoredResult(self.store.read(f"{folder}/{RESULT}")))

    def result_in(self, folder: str, has_metric: Callable[[str], bool] = _any_metric) -> BaseResult | None:
        """A run's result, with at least the rows of those metrics.

        None if it cannot be read, which `unreadable` then says.
        """
        return self._unless_unreadable(folder, lambda: self._opened(folder).with_metrics(has_metric))

    def _unless_unreadable(self, folder: str, read: Callable[[], Read]) -> Read | None:
        try:
            return read()
        except LaterFormat as error:
            why = str(error)
        except OSError as error:
            why = f"{RESULT} cannot be read ({error.strerror})"
        except _DAMAGED:
            why = f"{RESULT} is damaged"
        self.unreadable[self.store.location(folder)] = why
        return None
