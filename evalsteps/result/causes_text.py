"""The leading cause as a sentence, which reports and alerts share."""

from evalsteps.result.causes import Explanation, Segment
from evalsteps.result.result import BaseResult
from evalsteps.support.words import counted, figure

LEAST_MIX = 1 / 3  # of a change, for the mix to be called its cause
MOSTLY_MIX = 2 / 3  # from here on a segment may have worsened only through the mix inside it


def name_of(explanation: Explanation) -> str:
    return "cost per row" if explanation.metric == "cost_per_row" else explanation.metric


def has_cause(result: BaseResult) -> bool:
    """Whether anything is confirmed to be worse."""
    found = result.explanation
    return found is not None and bool(result.segments or _got_worse(found))


def leading_cause(result: BaseResult) -> str:
    """The leading cause, or "" if nothing was explained. It names its days where other figures are of later ones."""
    cause, window = _leading_cause(result), result.window
    return f"{cause} That is of the rows {window.days}." if cause and window and result.recent_window else cause


def _leading_cause(result: BaseResult) -> str:
    found = result.explanation
    if found is None:
        return ""
    name, worst = name_of(found), result.segments[0] if result.segments else None
    if found.reference is None:
        if worst is None:
            return f"No segment of {counted(len(found.columns), 'column')} stands out in {name}."
        value, other = _apart(result, worst.value, worst.other)
        return f"The weakest segment is {worst.rule}: {name} is {value} on its {_rows(worst)}, and {other} elsewhere."

    now, then = _apart(result, found.value, found.reference)
    change = found.value - found.reference
    if has_changed(found):
        opening = f"Since the reference, {name} {'rose' if change > 0 else 'fell'} from {then} to {now}"
    elif now == then:
        opening = f"Since the reference, {name} stayed at {now}"
    else:
        opening = f"Since the reference, {name} went from {then} to {now}, which may be chance"
    if not _got_worse(found):
        if worst:
            return f"{opening}; it got worse where {worst.rule} ({_figures(result, worst)})."
        return f"{opening}; no segment of {counted(len(found.columns), 'column')} got worse than the rest."
    of_segment = worst.impact / change if worst else 0.0
    shift = found.shift
    of_mix = next((each.mix / change for each in result.changes or () if shift and each.column == shift.column), 0.0)
    # Rows that are new are a change of mix too, and their segment says more.
    if shift and of_mix >= LEAST_MIX and of_mix > min(of_segment, MOSTLY_MIX) and not (worst and worst.is_new):
        shares = f"{figure(shift.reference_share, 'share')} to {figure(shift.share, 'share')}"
        return f"{opening}, {_part(of_mix)} from a shift in {shift.column}: rows where {shift.rule} went from {shares}."
    if worst and of_segment > 0:
        return f"{opening}, {_part(of_segment)} where {worst.rule} ({_figures(result, worst)})."
    return f"{opening}, and no one segment or shift in {counted(len(found.columns), 'column')} accounts for that."


def has_changed(found: Explanation) -> bool:
    low, high = found.change_low, found.change_high
    return low is not None and high is not None and not low <= 0 <= high


def _got_worse(found: Explanation) -> bool:
    """For a metric without a better side, any change counts."""
    return found.reference is not None and has_changed(found) and found.direction * (found.value - found.reference) <= 0


def _part(share: float) -> str:
    return "all of it" if share >= 0.995 else f"{share:.0%} of it"


def _rows(segment: Segment) -> str:
    return counted(segment.rows, "row")


def _figures(result: BaseResult, segment: Segment) -> str:
    value, other = _apart(result, segment.value, segment.other)
    if segment.is_new:
        return f"{value} on {_rows(segment)}, of a kind that is new"
    return f"from {other} to {value}, on {_rows(segment)}"


def _apart(result: BaseResult, first: float, second: float | None) -> tuple[str, str]:
    """Two figures with three digits, or as many more as it takes to tell them apart."""
    assert result.explanation
    unit = result.explanation.unit
    for digits in range(3, 7):
        one, other = (figure(each, unit, result.currency, digits=digits) for each in (first, second))
        if one != other:
            break
    return one, other
