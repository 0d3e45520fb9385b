"""Evidence that is gone, or too thin, never reads as evidence that was not needed."""

import datetime
import shutil
from pathlib import Path

import polars as pl
import pytest

from evalsteps import ConfigError, Result

from helpers import binary, cells, judged, notes, record, regression, statuses, value

STEADY = {"metric": "recall", "versus": "previous", "worse_by_at_most": 0.05}
GOOD, BAD = cells(tp=80, fn=20), cells(tp=40, fn=60)


def audit(rows, gate=STEADY, data=None, **sections):
    Path("history").mkdir(exist_ok=True)
    return judged(rows, data, name="m", history={"path": "history"}, gates=[gate], **sections)


def in_groups(**frames):
    return pl.concat(frame.with_columns(g=pl.lit(name)) for name, frame in frames.items())


def test_a_first_run_says_what_it_skipped():
    first = audit(GOOD)
    assert (statuses(first), "nothing_to_compare" in notes(first)) == ({"": "skipped"}, True)
    assert Result(first).reason == "No gate was judged. Skipped: the gate 'recall vs previous worse by at most 0.05'."


def test_an_unreadable_history_is_no_first_run_however_often_it_is_tried():
    record(audit(GOOD)).write_text("{")
    for _ in range(2):
        result = audit(BAD)
        assert statuses(result) == {"": "undefined"} and "cannot be read" in result["gates"][0]["message"]
        record(result)
    assert statuses(audit(BAD, STEADY | {"name": "afresh"})) == {"": "pass"}


def test_failed_runs_alone_are_no_first_run():
    good = record(audit(GOOD))
    record(audit(BAD))
    shutil.rmtree(good.parent)
    assert "give the gate a new name" in audit(BAD)["gates"][0]["message"]


def test_runs_that_never_had_the_figure_are_nothing_to_compare_with():
    record(audit(GOOD))
    assert statuses(audit(BAD, STEADY | {"metric": "f2"})) == {"": "skipped"}
    assert statuses(audit(in_groups(a=BAD), STEADY | {"by": "g", "name": "by group"})) == {"a": "skipped"}


def test_a_number_in_a_metrics_name_goes_by_value():
    record(audit(GOOD, STEADY | {"metric": "f2"}))
    assert statuses(audit(BAD, STEADY | {"metric": "f2.0"})) == {"": "fail"}


@pytest.mark.parametrize("versus", ["previous", "reference"])
@pytest.mark.parametrize(("metric", "status"), [("rows", "fail"), ("recall", "skipped")])
def test_a_slice_that_vanished(versus, metric, status):
    limit = {"min": -0.2, "relative": True} if metric == "rows" else {"worse_by_at_most": 0.05}
    gate, before = {"metric": metric, "versus": versus, "by": "g", **limit}, in_groups(a=GOOD, b=GOOD)
    before.write_csv("before.csv")
    record(audit(before, gate, reference={"path": "before.csv"}))
    result = audit(in_groups(a=GOOD), gate, reference={"path": "before.csv"})
    assert statuses(result) == {"a": "pass", "b": status} and "g = b" in notes(result)["slice_vanished"]
    assert result["gates"][1]["value"] == (-1 if metric == "rows" else None)
    one = audit(
        in_groups(a=GOOD), gate | {"by": [], "where": {"g": "b"}, "name": "b"}, reference={"path": "before.csv"}
    )
    assert statuses(one) == {"b": "fail" if metric == "rows" else "undefined"}


@pytest.mark.parametrize(("small_slices", "status"), [(2, "pass"), (3, "fail")])
def test_the_judged_slices_must_hold_half_of_the_rows(small_slices, status):
    rows = in_groups(big=cells(tp=40), **{f"s{at}": cells(fn=20) for at in range(small_slices)})
    result = judged(rows, gates=[{"metric": "recall", "by": "g", "min": 0.9, "name": "each"}])
    assert result["status"] == status
    said = "1 gate passed. Skipped: 2 of 3 slices of 'each'." if status == "pass" else "40 of its 100 labelled rows"
    assert said in Result(result).reason


@pytest.mark.parametrize("weight", [None, 0.001, 1000.0])
@pytest.mark.parametrize("metric", ["recall", "precision", "roc_auc", "f1", "mcc", "recall@0.1"])
def test_four_positives_prove_nothing_and_five_can(metric, weight):
    def status(rows, **more):
        data = {"weight": "w"} if weight else {}
        return statuses(judged(rows.with_columns(w=weight), data, gates=[{"metric": metric, "min": 0.9, **more}]))[""]

    assert (status(cells(tp=4, tn=99)), status(cells(tp=5, tn=99))) == ("undefined", "pass")
    assert status(cells(tp=1, tn=99), min_rows=1) == "pass"


def test_a_failure_on_few_positives_stands_and_a_thin_slice_is_skipped():
    rows = in_groups(a=cells(tp=50, tn=50), b=cells(tp=1, tn=40), c=cells(fn=1, tn=40))
    result = judged(rows, gates=[{"metric": "recall", "by": "g", "min": 0.9}])
    assert statuses(result) == {"a": "pass", "b": "skipped", "c": "fail"}


def test_one_positive_on_the_other_side_proves_nothing_either():
    cells(fn=1, tn=99).write_csv("reference.csv")
    gate = {"metric": "recall", "versus": "reference", "worse_by_at_most": 0}
    assert statuses(judged(BAD, reference={"path": "reference.csv"}, gates=[gate])) == {"": "undefined"}
    rows = cells(tp=30, fp=30, tn=40).with_columns(old=(pl.int_range(100) == 99).cast(pl.Float64))
    gate = {"metric": "precision", "versus": "champion", "worse_by_at_most": 0}
    assert statuses(judged(rows, champion={"score": "old"}, gates=[gate])) == {"": "undefined"}


def test_a_dead_feed_shows_before_its_labels_are_due():
    day = datetime.date(2026, 3, 29)
    ago = 60 + pl.col("id") % 50 + 5 * (pl.col("tier") == "pro")
    rows = binary(2000).with_columns(at=day - pl.duration(days=ago))
    rows = pl.concat([rows, rows.head(1).with_columns(at=datetime.date(2062, 1, 1))])
    gates = [{"metric": "age_days", "max": 62, "by": "tier"}]
    result = judged(rows, {"time": "at", "window": "30d"}, as_of=day, labels={"mature_after": "60d"}, gates=gates)
    assert (value(result, "age_days"), value(result, "age_days", tier="pro")) == (60, 65)
    assert statuses(result) == {"basic": "pass", "plus": "pass", "pro": "fail"} and "no_recent_rows" in notes(result)
    with pytest.raises(ConfigError, match=r"age_days needs data\.time"):
        judged(rows, gates=gates)


def test_an_interval_is_worded_as_its_value_is():
    gate = {"metric": "mae", "versus": "champion", "better_by_at_least": 0, "judge": "pessimistic"}
    (verdict,) = judged(regression(), task="regression", champion={"prediction": "old"}, gates=[gate])["gates"]
    assert verdict["high"] < 0
    assert (
        f": {verdict['value']:.2f} ({verdict['low']:.2f} to {verdict['high']:.2f}), which meets the max"
        in verdict["message"]
    )


def test_a_total_is_not_held_against_a_reference_of_another_size_in_silence():
    binary(2000).write_csv("large.csv")
    rows = binary().with_columns(at=pl.lit("2026-01-05"))
    gate = {"metric": "cost", "versus": "reference", "worse_by_at_most": 0}
    sections = {"costs": {"fn": 1}, "reference": {"path": "large.csv"}}
    assert (
        "400 rows here and of 2,000 for the reference" in notes(judged(rows, gates=[gate], **sections))["sizes_differ"]
    )
    for more in ({"by": "period"}, {"judge": "sequential"}):
        result = judged(rows, {"time": "at", "period": "1w"}, gates=[gate | more], **sections)
        assert set(statuses(result).values()) == {"undefined"}


def test_estimates_mind_a_reference_with_few_labels_and_a_price_that_reads_the_label():
    binary(2000).with_columns(y=pl.when(pl.col("id") < 1000).then("y")).write_csv("half.csv")
    sections = {"reference": {"path": "half.csv"}, "gates": [{"metric": "estimated_cost", "max": 1e9}]}
    result = judged(binary(), {"min_label_coverage": 0}, costs={"fn": "fee"}, **sections)
    assert notes(result)["reference_partly_labelled"].startswith("reference: Only 50.0%")
    assert result["gates"][0]["status"] == "undefined"
    with pytest.raises(ConfigError, match="cannot read"):
        judged(binary(), costs={"fn": "fee * y"}, **sections)
