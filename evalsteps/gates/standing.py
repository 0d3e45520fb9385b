"""Breaches that stand. An optimistic gate passes for lack of proof of a fault, which is no proof of a recovery."""

from collections.abc import Sequence
from itertools import islice

from evalsteps.gates.comparators import Context
from evalsteps.gates.evidence import Evidence, Question
from evalsteps.table.slices import SliceIdentity, slice_identity

_MOST_RUNS = 52  # that have the gate and cannot judge the slice


def standing_failures(question: Question, passing: Sequence[Evidence], context: Context) -> dict[SliceIdentity, str]:
    """The slices whose value is still beyond the limit that they failed when last judged, each with that run's day."""
    if question.gate.judge != "optimistic":
        return {}
    least, most = question.gate.limits(question.metric.direction)
    pending = {
        slice_identity(found.slice)
        for found in passing
        if found.value is not None and not found.is_compared_with
        if not least - found.rounding <= found.value <= most + found.rounding
    }
    failed: dict[SliceIdentity, str] = {}
    for as_of, verdicts in islice(context.earlier_runs(question).verdicts(), _MOST_RUNS if pending else 0):
        judged = [each for each in verdicts if each.status in ("pass", "fail") or each.is_withheld]
        # Under another judge, a failure was no proof of a fault.
        failing = {slice_identity(each.slice) for each in judged if (each.status, each.judge) == ("fail", "optimistic")}
        failed |= dict.fromkeys(pending & failing, as_of)
        pending -= {slice_identity(each.slice) for each in judged}
        if not pending:
            break
    return failed
