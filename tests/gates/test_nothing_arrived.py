"""A feed that stops, thins out or loses a column, in part or in whole."""

import datetime
from pathlib import Path

import polars as pl
import pytest

from helpers import binary, judged, notes, record, statuses, value

DAY = datetime.date(2026, 3, 29)  # a Sunday
AGE = pl.col("age")
WEEKLY = {"time": "at", "window": "28d", "period": "1w"}
AUC = {"metric": "roc_auc", "min": 0.6}


def feed(days=28, rows=2800):
    return binary(rows).with_columns(age=pl.int_range(pl.len()) % days).with_columns(at=DAY - pl.duration(days=AGE))


def breaches(result):
    return {key for key, status in statuses(result).items() if status != "pass"}


@pytest.mark.parametrize(
    "limit",
    [{"min": 100}, {"versus": "best", "relative": True, "min": -0.5}, {"versus": "reference", "min": -2500}],
    ids=str,
)
def test_a_period_without_rows_has_0_of_them(limit):
    feed().write_parquet("before.parquet")
    gates = [{"metric": "rows", "by": "period"} | limit]
    result = judged(feed().filter(AGE // 7 != 1), WEEKLY, DAY, gates=gates, reference={"path": "before.parquet"})
    assert breaches(result) == {"2026-03-16"} and value(result, "rows", period="2026-03-16") == 0


def test_so_has_a_period_of_one_slice():
    rows = feed().filter((AGE // 7 != 3) | (pl.col("tier") != "pro"))
    for gate in ({"by": ["tier", "period"]}, {"by": "period", "where": {"tier": "pro"}}):
        (entry,) = (
            each
            for each in judged(rows, WEEKLY, DAY, gates=[{"metric": "rows", "min": 50} | gate])["gates"]
            if each["status"] != "pass"
        )
        assert (entry["slice"], entry["value"]) == ({"tier": "pro", "period": "2026-03-02"}, 0)


def test_periods_before_the_first_row_or_cut_by_the_window_are_not_due():
    gates = [{"metric": "rows", "by": "period", "min": 100}]
    assert judged(feed(14), WEEKLY, DAY, gates=gates)["status"] == "pass"
    on_mondays = feed(56, 11_200).filter(AGE % 7 == 6)
    assert judged(on_mondays, WEEKLY, DAY - datetime.timedelta(4), gates=gates)["status"] == "pass"
    assert judged(feed().filter(AGE > 0), WEEKLY | {"period": "1d"}, DAY, gates=gates)["status"] == "pass"


@pytest.mark.parametrize(
    "has_rows, has_stopped",
    [(AGE >= 5, False), (AGE >= 10, True), ((AGE >= 13) & (AGE % 7 == 6), False), ((AGE >= 27) & (AGE % 7 == 6), True)],
)
def test_a_feed_has_stopped_once_it_is_silent_for_far_longer_than_usual(has_rows, has_stopped):
    result = judged(feed(140).filter(has_rows), {"time": "at", "window": "182d"}, DAY, gates=[AUC])
    assert result["gates"][0].get("doubts") == (["no_recent_rows"] if has_stopped else None)
    assert (result["status"] == "fail") == has_stopped


def test_a_gate_on_the_age_says_how_long_a_silence_may_be_and_old_rows_alone_are_no_feed():
    rows = feed(140).filter(AGE >= 20)
    assert (
        judged(rows, {"time": "at", "window": "182d"}, DAY, gates=[AUC, {"metric": "age_days", "max": 30}])["status"]
        == "pass"
    )
    assert judged(rows, {"time": "at"}, DAY, gates=[AUC])["status"] == "pass"
    assert judged(rows, {"time": "at"}, DAY, gates=[AUC], schedule={"cron": "0 6 * * 1"})["status"] == "fail"


@pytest.mark.parametrize("weeks_with_rows, status", [([0, 7], "fail"), ([0, 2, 4, 5, 7], "pass"), ([0, 1], "pass")])
def test_mostly_empty_periods_since_the_first_row_are_a_doubt(weeks_with_rows, status):
    result = judged(feed(56).filter((AGE // 7).is_in(weeks_with_rows)), WEEKLY | {"window": "56d"}, DAY, gates=[AUC])
    assert result["status"] == status and "empty_periods" in notes(result)


def test_a_gate_on_the_age_may_allow_an_empty_window():
    rows, sections = feed(140, 14_000).filter(AGE % 35 == 30), {"labels": {"mature_after": "28d"}}
    for most, status in ((35, "pass"), (20, "undefined")):
        gates = [AUC, {"metric": "age_days", "max": most}]
        assert (
            judged(rows, {"time": "at", "window": "28d"}, DAY, gates=gates, **sections)["gates"][0]["status"] == status
        )


@pytest.mark.parametrize(
    "has_rows, window",
    [
        (AGE >= 30, {}),
        ((AGE >= 30) | (pl.int_range(pl.len()) == 3), {"window": "52w"}),
        ((AGE >= 30) & ~AGE.is_between(40, 60), {"window": "52w"}),
    ],
    ids=["no window", "a stray row", "an earlier outage"],
)
def test_a_sequential_gate_does_not_pass_on_a_feed_that_has_stopped(has_rows, window):
    rows, data, gates = feed(210, 8400), {"time": "at", "period": "1w"} | window, [AUC | {"judge": "sequential"}]
    assert judged(rows, data, DAY, gates=gates)["status"] == "pass"
    assert judged(rows.filter(has_rows), data, DAY, gates=gates)["gates"][0]["status"] == "undefined"


def test_the_newest_window_is_counted_in_whole_periods_only():
    sections = {"labels": {"mature_after": "31d"}, "gates": [{"metric": "rows", "by": "period", "min": 600}]}
    assert judged(feed(70, 7000), WEEKLY, DAY - datetime.timedelta(4), **sections)["status"] == "pass"


def waiting(rows, gate, **sections):
    rows = rows.with_columns(y=pl.when(AGE >= 28).then("y"))
    return judged(rows, {"time": "at", "window": "28d"}, DAY, labels={"mature_after": "28d"}, gates=[gate], **sections)


def test_a_gate_that_needs_no_labels_is_judged_on_the_newest_rows_too():
    healthy, enough = feed(56, 5600), {"metric": "rows", "min": 1000}
    (entry,) = waiting(healthy, enough)["gates"]
    assert entry["status"] == "pass" and "window" not in entry
    (entry,) = waiting(healthy.filter((AGE >= 28) | (pl.int_range(pl.len()) < 560)), enough)["gates"]
    assert (entry["status"], entry["value"], entry["window"]) == ("fail", 280, "recent")
    assert "2026-03-02 to 2026-03-29" in entry["message"]
    assert waiting(healthy.filter(AGE >= 28), enough)["gates"][0]["doubts"] == ["no_recent_rows"]
    by_tier = enough | {"by": "tier", "min": 100}
    assert breaches(waiting(healthy.filter((AGE >= 28) | (pl.col("tier") != "pro")), by_tier)) == {"pro"}


@pytest.mark.parametrize("versus", ["previous", "reference"])
def test_the_newest_rows_are_compared_too(versus):
    healthy, steady = feed(56, 5600), {"metric": "positive_rate", "versus": versus, "max": 0.1}
    healthy.write_parquet("before.parquet")
    Path("history").mkdir()
    sections = {"name": "m", "history": {"path": "history"}, "reference": {"path": "before.parquet"}}
    record(waiting(healthy, steady, **sections))
    assert waiting(healthy, steady, **sections)["gates"][0]["status"] == "pass"
    (entry,) = waiting(healthy.with_columns(p=pl.when(AGE < 28).then(0.9).otherwise("p")), steady, **sections)["gates"]
    assert (entry["status"], entry["model_value"]) == ("fail", 1)


@pytest.mark.parametrize("nothing", [None, "null"])
@pytest.mark.parametrize("by", ["region", ["tier", "region"]])
def test_a_gate_by_a_column_that_has_gone_empty_does_not_pass(nothing, by):
    rows = feed().with_columns(
        region=pl.when(pl.int_range(pl.len()) < 3).then(pl.lit("north")).otherwise(pl.lit(nothing))
    )
    result = judged(rows, gates=[AUC | {"by": by}])
    assert result["status"] == "fail" and "region is empty" in result["gates"][-1]["message"]
