"""The leaderboard of a run that chose among candidates."""

from dataclasses import dataclass

from evalsteps.result.encoding import optional
from evalsteps.result.rows import Figure


@dataclass(frozen=True, kw_only=True)
class Candidate:
    """One candidate, with its figure of `choose_by` and the 95% interval."""

    name: str
    value: float | None
    low: float | None
    high: float | None
    passed: bool
    chosen: bool
    behind: bool  # whether it is surely worse than the first
    threshold: float | None = optional()  # that decides, stated or found
    breached: tuple[str, ...]  # the gates' names, warnings included
    reason: str

    @property
    def figure(self) -> Figure:
        return Figure(value=self.value, low=self.low, high=self.high)
