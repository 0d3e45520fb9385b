"""From candidates and their sums to the segments of a result."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from evalsteps.analyses.explain.bins import Bins, Condition, RuleRanges, name_in_formula
from evalsteps.analyses.explain.confirm import Group, interval_of, is_confirmed, lacks_reference
from evalsteps.analyses.explain.passes import Clause, Totalled
from evalsteps.analyses.explain.search import Candidate
from evalsteps.engine.summary import Merged
from evalsteps.metrics import Metric
from evalsteps.result.causes import Segment
from evalsteps.result.encoding import number

MOST_SEGMENTS = 5
LEAST_OWN_SHARE = 0.5  # of a segment's rows, those that are in no earlier one


def clauses_of(candidate: Candidate, bins: Mapping[str, Bins]) -> list[Clause]:
    return [Clause(each.column, bins[each.column].formula(each.first, each.last)) for each in candidate.conditions]


def unreadable_columns(rules: Sequence[Sequence[Clause]], sums: Sequence[Merged]) -> set[str]:
    """The columns with words among their numbers that the sample missed. A config would refuse a rule on them."""
    clauses = (clause for rule in rules for clause in rule)
    return {clause.column for clause in clauses if any(each[Totalled("undecided", clause)][2] for each in sums)}


def confirmed_segments(
    candidates: Sequence[Candidate],
    bins: Mapping[str, Bins],
    sums: Sequence[Merged],
    metric: Metric,
    are_rows_equal: bool,
) -> tuple[Segment, ...]:
    """The confirmed segments, worst first.

    Each is tested without the rows of earlier candidates, so that it cannot borrow their weakness.
    """
    whole = left = [Group(each[Totalled("all")]) for each in sums]
    kept: list[Candidate] = []
    segments = []
    for place, candidate in enumerate(candidates):
        own, inside = (
            [Group(each[key]) for each in sums] for key in (Totalled("first", place), Totalled("rule", place))
        )
        among, left = left, [before - taken for before, taken in zip(left, own, strict=True)]
        clauses = clauses_of(candidate, bins)
        is_new = len(clauses) == 1 and lacks_reference(inside, whole)
        compared = 1 if is_new else len(sums)
        if unreadable_columns([clauses], sums) or own[0].rows < LEAST_OWN_SHARE * inside[0].rows:
            continue
        if any(_is_variant(candidate, earlier, bins) for earlier in kept):
            continue
        if not is_confirmed(own[:compared], among[:compared], candidate.sign, tested=len(candidates)):
            continue
        against = inside[1] if compared == 2 else whole[0] - inside[0]
        share, (low, high) = inside[0].weight / whole[0].weight, interval_of(inside[0], metric, are_rows_equal)
        segment = Segment(
            rule=" and ".join(part for clause in clauses for part in _written(clause, sums)),
            rows=inside[0].rows,
            value=inside[0].mean,
            low=number(low),
            high=number(high),
            other=number((inside[1] if is_new else against).mean),
            share=share,
            impact=share * (inside[0].mean - against.mean),
            is_new=is_new,
        )
        if segment.impact * candidate.sign > 0:  # it may be weak only beside what earlier candidates left
            kept.append(candidate)
            segments.append(segment)
    return tuple(sorted(segments, key=lambda segment: -abs(segment.impact))[:MOST_SEGMENTS])


def _written(clause: Clause, sums: Sequence[Merged]) -> Iterator[str]:
    """A comparison with an empty cell is neither true nor false, and a config's rule must be one of them."""
    undecided, not_blank, _ = np.sum([each[Totalled("undecided", clause)] for each in sums], axis=0)
    if undecided:
        yield f"not empty({'+' if not_blank else ''}{name_in_formula(clause.column)})"
    yield clause.formula


def _is_variant(candidate: Candidate, earlier: Candidate, bins: Mapping[str, Bins]) -> bool:
    """Whether it only widens an earlier finding: one has all the other's columns, and on those they touch."""

    def is_near(first: Condition, second: Condition) -> bool:
        column = bins[first.column]
        reach = int(isinstance(column, RuleRanges) and column.empty not in (first.first, second.first))
        return first.first <= second.last + reach and second.first <= first.last + reach

    others = {each.column: each for each in earlier.conditions}
    shared = [(each, others[each.column]) for each in candidate.conditions if each.column in others]
    has_same_columns = len(shared) == min(len(others), len(candidate.conditions))
    return candidate.sign == earlier.sign and has_same_columns and all(is_near(*pair) for pair in shared)
