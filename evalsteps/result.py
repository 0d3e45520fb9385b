"""The outcome of an evaluation. It is plain JSON inside, so a stored result is as good as a fresh one."""

from __future__ import annotations

import datetime
import json
import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, NoReturn

from evalsteps.errors import EvalstepsError, GateFailed, InvalidData, RunError
from evalsteps.version import VERSION
from evalsteps.words import counted, one_line

if TYPE_CHECKING:
    import polars as pl

FORMAT = 1
BREACHES = ("fail", "undefined")
Status = Literal["pass", "warn", "fail", "invalid", "error"]
Row = dict[str, Any]
_NAMED_IN_REASON = 3


def number(value: Any) -> float | None:
    """As JSON has it: no NaN and no infinity."""
    return float(value) if math.isfinite(value) else None


def listed(values: Iterable[Any]) -> list[float | None]:
    return [number(value) for value in values]


def status_of(gates: Iterable[Row]) -> Status:
    severities = {gate["severity"] for gate in gates if gate["status"] in BREACHES}
    return "fail" if "fail" in severities else "warn" if severities else "pass"


@dataclass(frozen=True, eq=False)
class Result:
    """The verdict and the figures behind it. `to_dict()` gives what result.json holds."""

    document: dict[str, Any] = field(repr=False)

    @property
    def name(self) -> str:
        return str(self.document["name"])

    @property
    def status(self) -> Status:
        status: Status = self.document["status"]
        return status

    @property
    def passed(self) -> bool:
        """Whether the status is `pass` or `warn`."""
        return self.status in ("pass", "warn")

    @property
    def reason(self) -> str:
        """Why the status is what it is, in a sentence or a few."""
        gates = self.document["gates"]
        causes = [each["message"] for each in [*self.document["problems"], *breaches(self)]]
        if self.status == "error":
            causes = [self.document["error"]]
        if not causes:
            held = len({gate["name"] for gate in gates if gate["status"] == "pass"})
            return f"{counted(held, 'gate')} passed." if held else "No gate was judged."
        more = f" And {len(causes) - _NAMED_IN_REASON:,} more." if len(causes) > _NAMED_IN_REASON else ""
        return (
            one_line(
                " ".join(cause.rstrip(".") + "." * (not cause.endswith("?")) for cause in causes[:_NAMED_IN_REASON])
            )
            + more
        )

    @property
    def metrics(self) -> pl.DataFrame:
        """A row per metric, model and slice. `slice` is text, empty for all rows: "tier=pro, region=EU"."""
        import polars as pl

        schema = dict.fromkeys(("metric", "model", "slice"), pl.String())
        types: dict[str, Any] = schema | dict.fromkeys(("value", "low", "high"), pl.Float64())
        types |= {"rows": pl.Int64(), "reason": pl.String()}
        columns = {name: [row[name] for row in self.document["metrics"]] for name in types}
        columns["slice"] = [", ".join(f"{k}={v or ''}" for k, v in each.items()) for each in columns["slice"]]
        return pl.DataFrame(columns, types)

    def to_dict(self) -> dict[str, Any]:
        copy: dict[str, Any] = json.loads(json.dumps(self.document))
        return copy

    def raise_for_status(self) -> None:
        """Raises GateFailed or InvalidData, which carry this result, unless it passed."""
        if self.status == "error":
            raise RunError(self.reason)
        if not self.passed:
            raise (GateFailed if self.status == "fail" else InvalidData)(self)

    def __bool__(self) -> NoReturn:
        raise TypeError("a Result is neither true nor false; use .passed, .status or .raise_for_status()")

    def __repr__(self) -> str:
        return f"<Result {self.name!r}: {self.status}. {self.reason}>"


def breaches(result: Result) -> list[Row]:
    """Those that fail the run come first."""
    found = [gate for gate in result.document["gates"] if gate["status"] in BREACHES]
    return sorted(found, key=lambda gate: gate["severity"] != "fail")


def overall(result: Result, model: str = "model") -> dict[str, Row]:
    """One model's rows of `metrics` for all rows, by metric."""
    return {row["metric"]: row for row in result.document["metrics"] if not row["slice"] and row["model"] == model}


def to_json(result: Result) -> str:
    """A line for each key, and for each row of a table."""
    encode = json.JSONEncoder(allow_nan=False).encode

    def spread(value: Any) -> str:
        if isinstance(value, list) and value and isinstance(value[0], dict):
            return "[\n    " + ",\n    ".join(map(encode, value)) + "\n  ]"
        return encode(value)

    return "{\n" + ",\n".join(f"  {encode(key)}: {spread(value)}" for key, value in result.document.items()) + "\n}\n"


def blank(name: str, status: Status, **fields: Any) -> Result:
    """Every result has these keys, whatever became of the run."""
    tables: dict[str, Any] = {key: [] for key in ("gates", "problems", "notes", "baselines", "metrics", "inputs")}
    created = datetime.datetime.now(datetime.UTC).isoformat(timespec="microseconds")
    return Result(
        {
            "format": FORMAT,
            "name": name,
            "status": status,
            "version": VERSION,
            "created": created,
            "as_of": created[:10],
        }
        | tables
        | fields
    )


def error_result(name: str, error: BaseException, as_of: datetime.date | None = None) -> Result:
    # Only our own messages are known to hold no secret.
    cause = str(error) if isinstance(error, EvalstepsError) else f"an unexpected {type(error).__name__}; see the log"
    return blank(name, "error", error=cause, **({"as_of": as_of.isoformat()} if as_of else {}))
