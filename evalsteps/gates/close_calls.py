"""Verdicts that hang on which rows happen to share a bucket.

From G random buckets, a standard error is itself off by about 1 / √(2 (G - 1)), which is 4% for 256. Where the judged
end of an interval is that near the limit, renumbering the ids could turn the verdict. The rows are then put into other
random buckets, and the intervals are averaged: d draws divide that noise by √d.
"""

import math

from evalsteps.config import Gate
from evalsteps.engine.layers import BUCKETS
from evalsteps.engine.measure import Measurement
from evalsteps.gates.comparators import Context, compare
from evalsteps.gates.every_column import as_part_of, classes_for, gates_on_each
from evalsteps.gates.evidence import Evidence, Question
from evalsteps.gates.judge import CannotJudge, question_of
from evalsteps.metrics.base import OF_ANALYSES
from evalsteps.result.rows import MODEL

_DRAWS = (4, 16, 64)
_NEAR = 4  # standard deviations of that noise
_MOST_WORK = 8_000_000  # rows and cells in all draws; past that, only the fewest draws are made


def settle_close_calls(gate: Gate, judged: Measurement, context: Context) -> None:
    """Redraws the buckets of the gate's metric while one of its verdicts is too close to call."""
    described = context.names.catalog.find(gate.metric)
    is_of_judged_rows = not (described.estimate_of or described.needs in OF_ANALYSES or context.no_labels)
    if gate.judge not in ("pessimistic", "optimistic") or not is_of_judged_rows:
        return
    if described.is_of_every_class and (classes := classes_for(gate, judged, context)):
        for of_one in gates_on_each(gate, classes).values():
            _settle(of_one, judged, as_part_of(gate, context))
    else:
        _settle(gate, judged, context)


def _settle(gate: Gate, judged: Measurement, context: Context) -> None:
    try:
        question = question_of(gate, context.names.catalog.find(gate.metric), [judged], context)
    except CannotJudge:
        return
    measurements = [judged, *([context.reference] if context.reference and gate.versus == "reference" else [])]
    work, made, ends = sum(map(_work_of_a_draw, measurements)), 1, None
    for draws in _DRAWS:
        close = [found for found in compare(question, context).evidence if _is_close(question, found, made)]
        before, ends = ends, [(found.low, found.high) for found in close]
        if not close or ends == before or (made > 1 and draws * work > _MOST_WORK):  # Wilson's interval never moves
            return
        for measurement in measurements:
            for metric in measurement.study.metrics[MODEL]:
                if metric.name == question.metric.name:  # an own metric has other sums in each study
                    measurement.redraw(metric, draws)
        made = draws


def _work_of_a_draw(measurement: Measurement) -> int:
    selection = measurement.passes.selection
    return selection.rows + BUCKETS * sum(grouping.size for grouping in selection.groupings)


def _is_close(question: Question, found: Evidence, draws: int) -> bool:
    if found.value is None or found.influence is None or found.rows < question.needed_rows:
        return False
    noise = _NEAR / math.sqrt(2 * max(1, len(found.influence) - 1) * draws)
    pairs = zip(found.held_to_limits(question.gate.judge), question.gate.limits(question.metric.direction), strict=True)
    return any(end is not None and abs(end - limit) < noise * abs(end - found.value) for end, limit in pairs)
