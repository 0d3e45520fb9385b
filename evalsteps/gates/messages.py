"""A verdict as a sentence: what, how much, against which limit, on how many rows."""

import math

from evalsteps.config import Gate
from evalsteps.gates.evidence import Evidence, limits_of
from evalsteps.metrics import Metric
from evalsteps.support.words import counted, figure, figures_apart, slice_name


def sentence(
    gate: Gate, metric: Metric, found: Evidence, status: str, needed: int, confidence: float, currency: str
) -> str:
    subject = gate.metric + (f" for {slice_name(found.slice)}" if found.slice else "")
    subject = f"{gate.name}: {subject}" if gate.name else subject
    rows = counted(found.rows, "labelled row" if metric.needs_labels or needed else "row")
    if found.rows < needed:
        return f"{subject} is not judged on {rows}: it needs {needed:,} (min_rows)."
    if found.value is None:
        return f"{subject} {'is not judged' if status == 'skipped' else 'has no value'} on {rows}: {found.reason}."
    unit = "share" if gate.relative else metric.unit
    least, most = limits_of(gate, metric)
    is_floor = found.value - least < most - found.value
    limit = least if is_floor else most
    within = least - found.rounding <= found.value <= most + found.rounding
    if gate.versus and metric.direction:
        claim = _comparison(gate, metric, found, within, unit, currency)
    else:
        value, bound = figures_apart(found.value, limit, unit, currency, found.rounding)
        side = ("below" if is_floor else "above") if not within else "which meets"
        end = "minimum" if is_floor else "maximum"
        claim = f"{_amount(gate, metric, found, value, currency)}, {side} the {end} of {bound}"
    text = f"{subject} {claim}" + ("." if metric.name == "rows" else f", on {rows}.")
    if metric.name == "r2" and not gate.versus and found.value < 0:
        text += " That is worse than always predicting the mean."
    if found.noise is not None and not gate.versus:
        text += f" Noise alone gives up to {figure(found.noise, digits=2)} at this size."
    if found.low is None or found.high is None:
        return (
            text
            + ("" if gate.judge == "estimate" else f" It has no interval here, and judge = {gate.judge!r} needs one.")
            + _approximation(found, status, gate)
        )
    ends = " to ".join(figure(each, unit, currency) for each in (found.low, found.high))
    level = f"{100 * confidence:.{3 if confidence < 0.995 else 6}g}%"
    interval = f"the {level} interval{' of the difference' if gate.versus else ''} is {ends}"
    if found.low < limit - found.rounding and limit + found.rounding < found.high:
        text += f" The data cannot tell which side of the limit is true: {interval}{_rows_needed(found, limit)}."
        if within and status == "fail":
            text += " A pessimistic gate needs the whole interval within the limit."
    elif gate.judge != "estimate":
        text += f" {interval[0].upper()}{interval[1:]}."
    return text + _approximation(found, status, gate)


def _approximation(found: Evidence, status: str, gate: Gate) -> str:
    if status != "undefined" or not found.approximation_error or (gate.judge != "estimate" and found.low is None):
        return ""
    return (
        f" It is approximate within {found.approximation_error:.2g}, too near the limit to judge; "
        "set exact = true under [compute]."
    )


def _amount(gate: Gate, metric: Metric, found: Evidence, value: str, currency: str) -> str:
    if gate.versus:
        own, other = (figure(each, metric.unit, currency) for each in (found.own, found.other))
        return f"is {own} against {other} for {found.other_name}: a difference of {value}"
    return f"is {value}" + (f" against {found.other_name}" if found.other_name else "")


def _comparison(gate: Gate, metric: Metric, found: Evidence, within: bool, unit: str, currency: str) -> str:
    assert found.value is not None and found.own is not None and found.other is not None
    own, other = figures_apart(found.own, found.other, metric.unit, currency, found.rounding)
    allowed = gate.better_by_at_least if gate.worse_by_at_most is None else gate.worse_by_at_most
    gap, margin = figures_apart(abs(found.value), allowed or 0.0, unit, currency, found.rounding)
    change = (
        f"{'better' if found.value * metric.direction > 0 else 'worse'} by {gap}" if found.value else "no different"
    )
    rule = (
        f"must be better by at least {margin}" if gate.worse_by_at_most is None else f"may be worse by at most {margin}"
    )
    rule = rule if allowed else "must be no worse"
    return f"is {own} against {other} for {found.other_name}: {change}, {'and' if within else 'but'} it {rule}"


def _rows_needed(found: Evidence, limit: float) -> str:
    """An interval narrows with the root of the rows."""
    assert found.value is not None and found.low is not None and found.high is not None
    gap = abs(found.value - limit)
    arm = found.value - found.low if found.value > limit else found.high - found.value
    if gap <= found.rounding or arm > 1e4 * gap:
        return "; no number of rows could, with the value this near the limit"
    rows = found.rows * (arm / gap) ** 2
    step = 10 ** max(0, math.floor(math.log10(max(rows, 1))) - 1)
    return f"; about {math.ceil(rows / step) * step:,} rows could"
