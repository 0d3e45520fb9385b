"""What a backtest found: the verdict of each replayed run, and for each gate a limit that would stay quiet."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from evalsteps.result.encoding import encode
from evalsteps.result.rows import Status, Unit, Verdict


@dataclass(frozen=True, kw_only=True)
class ReplayedRun:
    as_of: str
    status: Status
    alerts: bool  # whether a message would have gone out, also an all-clear
    reason: str
    gates: tuple[Verdict, ...]

    def worst_of(self, gate: str) -> Verdict | None:
        return min((each for each in self.gates if each.name == gate), key=lambda each: each.worst_first, default=None)


@dataclass(frozen=True, kw_only=True)
class GateAdvice:
    name: str
    breached_runs: int
    unit: Unit = "number"
    quiet: Mapping[str, float] | None = None  # by the gate's own limit keys
    finds: float | None = None  # the lasting change that it would then find in four cases of five
    set_aside: int = 0  # runs that were taken for incidents
    reason: str | None = None  # why no limit is offered


@dataclass(frozen=True, kw_only=True)
class Backtest:
    name: str
    currency: str
    runs: tuple[ReplayedRun, ...]  # oldest first
    gates: tuple[GateAdvice, ...]

    def to_dict(self) -> dict[str, Any]:
        document: dict[str, Any] = encode(self)
        return document
