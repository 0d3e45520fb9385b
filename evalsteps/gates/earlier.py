"""Comparisons with another run, whose rows are other rows: the intervals are unpaired."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import islice

from evalsteps.config import Gate
from evalsteps.config.roles import PERIOD
from evalsteps.engine.intervals import z_for
from evalsteps.gates.evidence import Evidence
from evalsteps.metrics import Metric
from evalsteps.result import Result
from evalsteps.result.untyped import Row
from evalsteps.support.spellings import plain_value

RUNS_SEARCHED = 12
Key = frozenset[tuple[str, str | None]]


def against_earlier(
    gate: Gate, metric: Metric, found: Sequence[Evidence], confidence: float, runs: Iterable[Result], by_period: bool
) -> list[Evidence]:
    """A slice that was thin or absent in the latest of `runs` is looked for in those before it."""
    # The reference is from another time, so each period is held against all of it.
    keys = [_key({k: v for k, v in each.slice.items() if not (by_period and k == PERIOD)}) for each in found]
    needed, stretch = gate.min_rows * metric.needs_labels, z_for(confidence) / z_for(0.95)
    lacking = {key for key, each in zip(keys, found, strict=True) if each.rows >= needed}
    others: dict[Key, tuple[str, Row]] = {}
    for run in islice(runs, RUNS_SEARCHED):
        name = f"the run of {run.document['as_of']}" if gate.versus == "previous" else "the reference"
        for row in figures_in(run, gate, metric.name):
            key, is_usable = _key(row["slice"]), row["value"] is not None and row["rows"] >= needed
            if key not in others or (is_usable and key in lacking):
                others[key] = name, row
            lacking -= {key} if is_usable else set()
        if not lacking:
            break
    columns = {*gate.by, *gate.where}
    was_sliced = any(row["slice"].keys() == columns for _, row in others.values())
    nobody = ("an earlier run" if gate.versus == "previous" else "the reference", None)
    pairs = zip(found, (others.get(key, nobody) for key in keys), strict=True)
    return [
        _minus(gate, metric, replace(each, other_name=name, was_sliced=was_sliced), row, stretch)
        for each, (name, row) in pairs
    ]


def figures_in(result: Result, gate: Gate, metric: str) -> list[Row]:
    """The model's rows for the gate's metric, against the gate's baseline if it names one."""
    rows = [row for row in result.document["metrics"] if row["metric"] == metric and row["model"] == "model"]
    if gate.baseline is None:
        return rows
    against = {_key(row["slice"]): row for row in result.document["baselines"] if row["name"] == gate.baseline}
    return [
        row | {"value": saved[metric]} | dict(zip(("low", "high"), saved[f"{metric}_interval"], strict=True))
        for row in rows
        if (saved := against.get(_key(row["slice"])))
    ]


def _key(values: dict[str, str | None]) -> Key:
    return frozenset((column, value and plain_value(value)) for column, value in values.items())


def _minus(gate: Gate, metric: Metric, own: Evidence, other: Row | None, stretch: float) -> Evidence:
    """Each side's own interval gives its arm of the difference's, so skew carries over (Newcombe)."""
    nothing = replace(own, value=None, low=None, high=None)
    if own.value is None:
        return own
    if other is None or other["value"] is None:
        return replace(nothing, reason=f"there is no figure of {own.other_name} to compare with")
    if metric.needs_labels and other["rows"] < gate.min_rows:
        return replace(nothing, reason=f"{own.other_name} has only {other['rows']:,} labelled rows here")
    size = abs(other["value"]) if gate.relative else 1.0
    if size == 0:
        return replace(
            nothing, other=0.0, reason=f"{own.other_name} is 0, and a relative difference cannot be taken from 0"
        )
    value = (own.value - other["value"]) / size
    approximation_error = (own.approximation_error + other.get("approximate_within", 0.0)) / size
    compared = replace(
        nothing,
        value=value,
        other=other["value"],
        approximation_error=approximation_error,
        rounding=own.rounding / size,
    )
    if own.low is None or own.high is None or other["low"] is None:
        return compared
    reach = stretch * (abs(own.value) / size if gate.relative else 1.0)
    down = math.hypot(own.value - own.low, reach * (other["high"] - other["value"]))
    up = math.hypot(own.high - own.value, reach * (other["value"] - other["low"]))
    return replace(compared, low=value - down / size, high=value + up / size)
