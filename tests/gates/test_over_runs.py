"""What earlier runs mean for a verdict: overlapping windows, breaches that stand, and margins in the noise."""

import datetime
from pathlib import Path

import polars as pl
import pytest

from helpers import cells, judged, record, statuses

SUNDAY = datetime.date(2026, 1, 4)
RECALL = {"metric": "recall", "min": 0.8, "judge": "optimistic"}
AS_BEFORE = {"metric": "recall", "versus": "previous", "worse_by_at_most": 0.01}


def week(at, recall, positives=400):
    caught = round(positives * recall)
    rows = cells(tp=caught, fn=positives - caught, tn=positives)
    return rows.with_columns(t=SUNDAY + datetime.timedelta(weeks=at))


def weekly(weeks, gate, window="7d", first=0, **sections):
    """Runs and records each week."""
    Path("history").mkdir(exist_ok=True)
    rows, results = pl.concat(weeks), []
    for day in rows["t"].unique().sort()[first:]:
        data = {"time": "t", "window": window}
        results.append(judged(rows, data, day, name="m", history={"path": "history"}, gates=[gate], **sections))
        record(results[-1])
    return results


def yardsticks(results):
    """The week that each run was compared with."""
    days = [str(SUNDAY + datetime.timedelta(weeks=at)) for at in range(20)]
    messages = [result["gates"][0]["message"] for result in results]
    return [next((at for at, day in enumerate(days) if f"for the run of {day}" in each), None) for each in messages]


def test_the_previous_run_is_the_latest_without_overlap_or_else_the_oldest():
    results = weekly([week(at, 0.8) for at in range(7)], AS_BEFORE, "28d")
    assert yardsticks(results) == [None, 0, 0, 0, 0, 1, 2]


def test_the_start_of_a_fall_does_not_become_the_yardstick():
    weeks = [week(at, 0.8 if at < 8 else 0.72) for at in range(18)]
    results = weekly(weeks, AS_BEFORE | {"judge": "optimistic"}, "28d", first=3)
    # In week 9 the window has fallen by 0.04, which is the margin and 0.03 more. The noise is 0.029.
    assert [each["status"] for each in results] == ["pass"] * 6 + ["fail"] * 9
    assert yardsticks(results)[6:] == [5] * 9


@pytest.mark.parametrize(
    ("recalls", "expected"),
    [([0.79, 0.7, 0.79, 0.79, 0.8, 0.79], "pass fail fail fail pass pass"), ([0.7, None, 0.79], "fail undefined fail")],
)
def test_a_breach_stands_until_the_value_is_within_the_limit(recalls, expected):
    weeks = [week(at, recall or 1, positives=400 if recall else 2) for at, recall in enumerate(recalls)]
    results = weekly(weeks, RECALL)
    assert [each["gates"][0]["status"] for each in results] == expected.split()
    assert "stays breached" in results[2]["gates"][0]["caveats"][0]


@pytest.mark.parametrize(
    ("before", "status"), [({"min": 0.79}, "fail"), ({"judge": "pessimistic"}, "pass"), ({"name": "other"}, "fail")]
)
def test_it_outlasts_an_edit_but_only_if_it_was_proved(before, status):
    weekly([week(0, 0.7)], RECALL | before)
    assert weekly([week(1, 0.79)], RECALL)[0]["status"] == status


@pytest.mark.parametrize(("shares", "last"), [([0.3, 0.11], "fail"), ([0.3, 0.0, 0.11], "pass")])
def test_so_does_each_column_of_a_gate_on_all(shares, last):
    def with_gaps(at, share):
        number = pl.int_range(pl.len())
        return week(at, 0.8).with_columns(a=pl.when(number >= 800 * share).then(number % 5), b=number % 3)

    with_gaps(0, 0).write_parquet("reference.parquet")
    sections = {"reference": {"path": "reference.parquet"}, "drift": {"columns": ["a", "b"]}}
    gate = {"metric": "missing[*]", "max": 0.1, "judge": "optimistic"}
    assert weekly([with_gaps(*each) for each in enumerate(shares)], gate, **sections)[-1]["status"] == last


def test_each_slice_has_its_own_breach():
    recalls = {"a": [0.6, 0.79], "b": [0.7, 0.79], "c": [0.79, 0.79]}
    weeks = [
        week(at, recall).with_columns(g=pl.lit(name)) for name, own in recalls.items() for at, recall in enumerate(own)
    ]
    assert statuses(weekly(weeks, RECALL | {"by": "g"})[-1]) == {"a": "fail", "b": "fail", "c": "pass"}


@pytest.mark.parametrize(("recall", "is_said"), [(0.78, True), (0.5, False)])
def test_a_failure_within_the_noise_says_what_would_serve(recall, is_said):
    (gate,) = weekly([week(0, 0.8), week(1, recall)], AS_BEFORE)[-1]["gates"]
    # 1.96 × √(0.8 × 0.2 / 400 + 0.78 × 0.22 / 400) is 0.056.
    assert gate["status"] == "fail"
    assert ("below the noise of 0.056" in gate["message"]) == is_said
