"""entry.json: what lists and trends need of a run, so that they need not open its result."""

import datetime
import json
from collections.abc import Mapping
from dataclasses import dataclass, fields

from evalsteps.result import leading
from evalsteps.result.condensed import worst_of_each_column
from evalsteps.result.encoding import decode, encode, optional, parse_json
from evalsteps.result.first_release import upgrade_run
from evalsteps.result.result import FORMAT, BaseResult
from evalsteps.result.rows import Figure, GateOutcome, Status, Verdict


@dataclass(frozen=True, kw_only=True)
class Entry:
    format: int
    name: str
    status: Status
    as_of: str
    created: str
    rows: int
    reason: str
    gates: tuple[GateOutcome, ...]  # each gate's worst slice
    breached_columns: tuple[GateOutcome, ...] | None = optional()  # of gates on every column: each one's worst slice
    metrics: Mapping[str, Figure]  # the model's, over all rows
    settings: Mapping[str, str]  # see Settings.digests
    settings_in_any_order: Mapping[str, str] | None = optional()
    currency: str | None = optional()
    versions: tuple[str | None, ...] | None = optional()
    outages: tuple[str, ...] | None = optional()  # a sentence on each one whose rows were left out
    aside: str | None = optional()  # why it is no regular run: "back_dated" or "other_data"

    def __post_init__(self) -> None:
        datetime.datetime.fromisoformat(self.created)  # or else it is damaged

    @property
    def time(self) -> datetime.datetime:
        return datetime.datetime.fromisoformat(self.created).astimezone(datetime.UTC)

    @classmethod
    def of(cls, result: BaseResult, aside: str | None = None) -> "Entry":
        figures = {name: row.figure for name, row in result.overall().items()}
        of_columns = [verdicts for verdicts in result.verdicts_by_gate().values() if verdicts[0].column is not None]
        breached = [worst for verdicts in of_columns for worst in worst_of_each_column(verdicts) if worst.is_breach]
        return cls(
            format=result.format,
            name=result.name,
            status=result.status,
            as_of=result.as_of,
            created=result.created,
            rows=int(result.value_of(leading.ROWS) or 0),
            reason=result.reason,
            gates=tuple(_worst_outcome(verdicts) for verdicts in result.verdicts_by_gate().values()),
            breached_columns=tuple(_worst_outcome([verdict]) for verdict in breached) or None,
            metrics=figures,
            settings=result.settings.digests(),
            settings_in_any_order=result.settings.digests(in_any_order=True),
            currency=result.currency or None,
            versions=result.versions,
            outages=tuple(result.outages) or None,
            aside=aside,
        )

    @classmethod
    def from_json(cls, content: bytes, result_bytes: int) -> "Entry":
        """Raises ValueError unless it is whole, and was written for a result.json of that size."""
        document = parse_json(content)
        entry = decode(cls, upgrade_run(document))
        if entry.format != FORMAT or document.get("result_bytes") != result_bytes:
            raise ValueError("it does not describe this result")
        return entry

    def to_json(self, result_bytes: int) -> bytes:
        return json.dumps(encode(self) | {"result_bytes": result_bytes}).encode()


def _worst_outcome(verdicts: list[Verdict]) -> GateOutcome:
    worst = min(verdicts, key=lambda verdict: verdict.worst_first)
    return GateOutcome(**{field.name: getattr(worst, field.name) for field in fields(GateOutcome)})
