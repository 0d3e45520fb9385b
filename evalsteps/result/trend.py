"""What a result keeps of the runs before it."""

from collections.abc import Mapping
from dataclasses import dataclass

from evalsteps.result.rows import Figure, GateOutcome, Status


@dataclass(frozen=True, kw_only=True)
class TrendRun:
    as_of: str
    created: str
    status: Status
    rows: int
    gates: tuple[GateOutcome, ...]  # each gate's worst slice
    changed: tuple[str, ...]  # since the run before: "costs", "gates" or "policy"
    metrics: Mapping[str, Figure]  # a few, over all rows
