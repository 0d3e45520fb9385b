"""Access to a result as plain JSON, for the modules that do not use its types yet."""

from collections.abc import Iterable
from typing import Any

from evalsteps.result.encoding import number
from evalsteps.result.result import Result

BREACHES = ("fail", "undefined")
Row = dict[str, Any]


def listed(values: Iterable[Any]) -> list[float | None]:
    return [number(value) for value in values]


def breaches(result: Result) -> list[Row]:
    found = [gate for gate in result.document["gates"] if gate["status"] in BREACHES]
    return sorted(found, key=lambda gate: gate["severity"] != "fail")


def overall(result: Result, model: str = "model") -> dict[str, Row]:
    return {row["metric"]: row for row in result.document["metrics"] if not row["slice"] and row["model"] == model}


def status_of(gates: Iterable[Row]) -> str:
    severities = {gate["severity"] for gate in gates if gate["status"] in BREACHES}
    return "fail" if "fail" in severities else "warn" if severities else "pass"


def blank(name: str, status: str, **fields: Any) -> Result:
    from evalsteps.result.encoding import decode
    from evalsteps.result.result import ResultFields

    return Result(decode(ResultFields, {"name": name, "status": status, **fields}))
