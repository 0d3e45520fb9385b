"""How one audit stands now, as its history tells: a line of the overview."""

import datetime
from dataclasses import dataclass
from typing import Literal

from evalsteps.result.entry import Entry
from evalsteps.result.rows import Status
from evalsteps.support.errors import EXIT_CODES

_WORST_FIRST = ("error", "overdue", "never", "invalid", "fail", "warn", "pass")


@dataclass(frozen=True, kw_only=True)
class Standing:
    name: str
    config: str  # the file
    status: Status | Literal["never"]  # "error" also if the config or the history cannot be read
    reason: str
    remark: str = ""  # on a run that was made by hand
    run: Entry | None = None  # the one that the status is of
    recent: tuple[Entry, ...] = ()  # oldest first, up to that run
    missed: datetime.datetime | None = None  # the latest time that it was due, if no run has followed
    report: str | None = None  # an address, if the history has one; or else a path, or a URL in object storage
    currency: str = ""
    runbook: str = ""

    @property
    def mark(self) -> str:
        """The status, unless being overdue is worse."""
        return "overdue" if self.missed and self.status != "error" else self.status

    @property
    def exit_code(self) -> int:
        return EXIT_CODES["error" if self.mark in ("overdue", "never") else self.status]

    @property
    def worst_first(self) -> tuple[int, int, str]:
        """A key to sort by."""
        return _WORST_FIRST.index(self.mark), _WORST_FIRST.index(self.status), self.name
