"""Past runs: one folder each, never changed. A small entry.json beside each result keeps long histories quick."""

import re
import uuid
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from itertools import islice

from evalsteps.config import Config
from evalsteps.history import location
from evalsteps.result import Note, Result
from evalsteps.result.entry import Entry
from evalsteps.result.stored import LaterFormat, open_stored
from evalsteps.support.errors import RunError
from evalsteps.support.storage import RESULT, Store

ENTRY = "entry.json"
MOST_NOTES = 10
_END_OF_TIME = "9999"
_RESULTS_KEPT = 4
_READERS = 16
_READ_AHEAD = 64
_DAMAGED = (ValueError, RecursionError)  # the second for JSON that nests without end


@dataclass(frozen=True)
class Run:
    folder: str  # within the store
    entry: Entry


@dataclass(frozen=True)
class History:
    store: Store
    unreadable: dict[str, str] = field(default_factory=dict)  # what was passed over, and why

    @classmethod
    def of(cls, config: Config) -> "History":
        return cls(location.store_of(config.name, config.history.path, config.folder_of("history")))

    @property
    def passed_over(self) -> list[str]:
        """A sentence for each run that could not be read so far."""
        return [f"Passed over the run in {where}: {why}." for where, why in self.unreadable.items()]

    @property
    def notes(self) -> list[Note]:
        return [Note("history_unreadable", sentence) for sentence in self.passed_over[:MOST_NOTES]]

    def newest_first(self, up_to: str = _END_OF_TIME) -> Iterator[Run]:
        """`up_to` is the last as-of date to include."""
        folders = iter(self._folders(up_to))
        with ThreadPoolExecutor(_READERS) as pool:
            # Threads pay only where reading is mostly waiting.
            read_each = pool.map if self.store.is_remote else map
            while some := list(islice(folders, _READ_AHEAD)):
                for folder, entry in zip(some, read_each(self._known_entry, some), strict=True):
                    if entry is not None:
                        yield Run(folder, entry)

    def record(self, result: Result, files: Mapping[str, bytes]) -> str:
        """Returns the run's folder, whose name sorts by as-of date and then by time."""
        time = re.sub(r"[-:.]", "", result.created.removesuffix("+00:00"))
        folder = f"{result.as_of}_{time}Z_{uuid.uuid4().hex[:8]}"
        entry = Entry.of(result).to_json(result_bytes=len(files[RESULT]))
        try:
            self.store.add_run(folder, {**files, ENTRY: entry})
        except OSError as error:
            message = f"cannot write the history in {self.store.location()}: {error.strerror}"
            raise RunError(message, code="history_unwritable") from None
        return self.store.location(folder)

    def _folders(self, up_to: str) -> list[str]:
        try:
            folders = self.store.runs()
        except OSError as error:
            message = f"cannot read the history in {self.store.location()}: {error.strerror}"
            raise RunError(message, code="history_unreadable") from None
        # A folder whose name starts with no date is kept, so that it is read or reported.
        later = {folder for folder in folders if up_to < folder[:10] <= _END_OF_TIME}
        return sorted(set(folders) - later, reverse=True)

    def _entry(self, folder: str) -> Entry | None:
        try:
            return Entry.from_json(self.store.read(f"{folder}/{ENTRY}"), self.store.result_size(folder))
        except (OSError, *_DAMAGED):
            result = self.result_in(folder)
            return None if result is None else Entry.of(result)

    # A gate on every column looks through the same runs for each column, and a run never changes.
    @cached_property
    def _known_entry(self) -> Callable[[str], Entry | None]:
        return lru_cache(_READ_AHEAD)(self._entry)

    @cached_property
    def _opened(self) -> Callable[[str], Result]:
        return lru_cache(_RESULTS_KEPT)(lambda folder: open_stored(self.store.read(f"{folder}/{RESULT}")))

    def result_in(self, folder: str) -> Result | None:
        """None if it cannot be read, which `unreadable` then says."""
        try:
            return self._opened(folder)
        except LaterFormat as error:
            why = str(error)
        except OSError as error:
            why = f"{RESULT} cannot be read ({error.strerror})"
        except _DAMAGED:
            why = f"{RESULT} is damaged"
        self.unreadable[self.store.location(folder)] = why
        return None
