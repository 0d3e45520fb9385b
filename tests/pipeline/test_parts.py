"""A gate's own window, outages, waivers and versions: each gives the verdict of a plain run on the same rows."""

import datetime
from pathlib import Path

import polars as pl
import pytest
from sklearn.metrics import roc_auc_score

from evalsteps import ConfigError, Result

from helpers import binary, complaint, figures, judged, notes, record, same, statuses, value

DAY = datetime.date(2026, 3, 29)
AGE = pl.int_range(pl.len()) % 56
ROWS = binary(5600, digits=4).with_columns(t=pl.lit(DAY) - pl.duration(days=AGE), age=AGE)
DATA = {"id": "id", "time": "t", "window": "14d"}
AUC = {"metric": "roc_auc", "min": 0.7, "name": "ranks"}


def ago(days):
    return DAY - datetime.timedelta(days)


def outage(first, last):
    return [{"from": ago(first), "to": ago(last), "reason": "zeroed"}]


def judgement(entry):
    return [entry[key] for key in ("status", "value", "low", "high", "rows")]


@pytest.mark.parametrize(
    "gate",
    [
        AUC | {"judge": "pessimistic", "by": "tier"},
        AUC | {"judge": "sequential"},
        {"metric": "psi[*]", "max": 0.1},
        {"metric": "estimated_recall", "min": 0.1},
        {"metric": "rows", "min": 3000},
    ],
)
def test_a_gates_window_is_that_of_an_audit_of_its_own(gate):
    binary(2000, seed=1, digits=4).write_parquet("before.parquet")
    sections = {"reference": {"path": "before.parquet"}, "labels": {"mature_after": "7d"}}
    data = DATA | {"period": "1w"}
    both = judged(ROWS, data, DAY, gates=[gate | {"window": "6w"}, AUC | {"name": "other"}], **sections)
    alone = judged(ROWS, data | {"window": "6w"}, DAY, gates=[gate], **sections)
    assert list(map(judgement, both["gates"][:-1])) == list(map(judgement, alone["gates"]))
    assert both["gates"][-1]["rows"] == value(both, "rows") == 1400
    assert "Rows from 2026-02-" in both["gates"][0]["message"]


def test_previous_is_of_the_same_window():
    Path("history").mkdir()
    gates = [{"metric": "rows", "versus": "previous", "min": 0, "window": "3w"}]
    sections = {"name": "m", "history": {"path": "history"}, "gates": gates}
    record(judged(ROWS, DATA, ago(21), **sections))
    (entry,) = judged(ROWS, DATA, DAY, **sections)["gates"]
    assert (entry["model_value"], entry["other_value"]) == (2100, 2100)


def test_a_short_sequential_gate_says_so():
    (entry,) = judged(ROWS, DATA | {"period": "1w"}, DAY, gates=[AUC | {"judge": "sequential"}])["gates"]
    assert "So few periods show only a shortfall of" in entry["message"]


def test_an_outage_is_as_if_its_rows_were_gone_but_for_their_number():
    is_out = pl.col("age").is_between(3, 6)
    broken = ROWS.with_columns(p=pl.when(~is_out).then("p"))
    gates = [AUC, {"metric": "rows", "min": 1400}, {"metric": "age_days", "max": 0}]
    result = judged(broken, DATA | {"slices": ["tier"]}, DAY, gates=gates, outages=outage(6, 3))
    plain = judged(ROWS.filter(~is_out), DATA | {"slices": ["tier"]}, DAY, gates=gates)
    same(*({key: found for key, found in figures(each).items() if key[0] != "rows"} for each in (result, plain)))
    assert (result["status"], value(result, "rows")) == ("pass", 1400)
    assert "zeroed" in notes(result)["outage"]
    assert "outage" not in notes(judged(ROWS, DATA, DAY, gates=gates, outages=outage(30, 20)))


@pytest.mark.parametrize(
    ("first", "last", "expected"),
    [
        (13, 4, "pass undefined pass"),
        (13, 0, "pass undefined pass"),
        (41, 28, "undefined pass pass"),
        (55, 0, "undefined undefined pass"),
    ],
)
def test_where_less_than_half_is_left_that_windows_gates_are_undefined(first, last, expected):
    ROWS.write_parquet("before.parquet")
    gates = [AUC, {"metric": "psi[p]", "max": 0.1}, {"metric": "rows", "min": 1400}]
    sections = {"reference": {"path": "before.parquet"}, "labels": {"mature_after": "28d"}}
    result = judged(ROWS, DATA, DAY, gates=gates, outages=outage(first, last), **sections)
    assert [entry["status"] for entry in result["gates"]] == expected.split()
    Result(result).write("out")
    assert "zeroed" in Path("out/report.html").read_text()


def test_a_waiver_of_one_slice_leaves_the_others_alone():
    gates = [AUC | {"min": 0.99, "by": "tier"}]
    waivers = [{"gate": "ranks", "until": DAY, "reason": "new tier", "where": {"tier": "pro"}}]
    result = judged(ROWS, DATA, DAY, gates=gates, waivers=waivers)
    assert result["status"] == "fail"
    assert [entry["slice"]["tier"] for entry in result["gates"] if entry.get("waived_until")] == ["pro"]
    assert judged(ROWS.with_columns(p=7), DATA, DAY, gates=gates, waivers=waivers)["status"] == "invalid"
    with pytest.raises(ConfigError, match="no slices by 'tier'"):
        judged(ROWS, DATA, DAY, gates=[AUC], waivers=waivers)


VERSIONED = {"score": "p", "version": "v"}


def versioned(rows, days_of_new):
    return rows.with_columns(v=pl.when(pl.col("age") < days_of_new).then(pl.lit("new")).otherwise(pl.lit("old")))


def test_a_good_version_does_not_hide_a_bad_one():
    rows = versioned(ROWS, 2).with_columns(p=pl.when(v="new").then(pl.col("p").reverse()).otherwise("p"))
    assert judged(rows, DATA, DAY, gates=[AUC])["status"] == "pass"
    result = judged(rows, DATA, DAY, gates=[AUC], model=VERSIONED)
    assert statuses(result) == {"old": "pass", "new": "fail"}
    new = rows.filter(v="new")
    assert result["gates"][1]["value"] == pytest.approx(roc_auc_score(new["y"], new["p"]))


def test_each_version_is_calibrated_on_its_own_reference():
    def halved(rows):
        return rows.with_columns(p=pl.when(v="new").then(pl.col("p") / 2).otherwise("p"))

    reference = halved(binary(8000, seed=1, digits=4).with_columns(v=pl.Series(["old", "new"] * 4000)))
    reference.write_parquet("both.parquet"), reference.filter(v="new").write_parquet("new.parquet")
    rows, gates = halved(versioned(ROWS, 7)), [{"metric": "estimated_brier", "max": 1}]
    result = judged(rows, DATA, DAY, gates=gates, model=VERSIONED, reference={"path": "both.parquet"})
    alone = judged(rows.filter(v="new"), DATA, DAY, gates=gates, reference={"path": "new.parquet"})
    assert result["gates"][1]["value"] == pytest.approx(alone["gates"][0]["value"])


def test_a_young_version_waits_for_labels_and_a_thin_one_for_rows():
    young = judged(versioned(ROWS, 7), DATA, DAY, gates=[AUC], model=VERSIONED, labels={"mature_after": "14d"})
    assert statuses(young) == {"old": "pass", "new": "skipped"}
    thin = ROWS.with_columns(v=pl.when(pl.int_range(pl.len()) < 10).then(pl.lit("new")).otherwise(pl.lit("old")))
    assert statuses(judged(thin, DATA, DAY, gates=[AUC], model=VERSIONED)) == {"old": "pass", "new": "skipped"}


def test_a_total_is_not_split_until_it_passes():
    sections = {"costs": {"fn": 1}, "model": VERSIONED}
    cost = value(judged(versioned(ROWS, 7), DATA, DAY, **sections), "cost")
    assert (
        judged(versioned(ROWS, 7), DATA, DAY, gates=[{"metric": "cost", "max": 0.8 * cost}], **sections)["status"]
        == "fail"
    )


def test_a_version_is_compared_with_its_own_earlier_runs():
    Path("history").mkdir()
    rows = versioned(ROWS, 21).with_columns(p=pl.when(v="new").then("old").otherwise("p"))
    gates = [{"metric": "roc_auc", "versus": "previous", "worse_by_at_most": 0.2}]
    sections = {"name": "m", "history": {"path": "history"}, "gates": gates, "model": VERSIONED}
    results = []
    for days in (28, 14, 0):
        results.append(judged(rows, DATA, ago(days), **sections))
        record(results[-1])
    assert list(map(statuses, results)) == [{"old": "skipped"}, {"old": "pass", "new": "pass"}, {"new": "pass"}]
    assert results[1]["gates"][1]["other_value"] == results[0]["gates"][0]["model_value"]
    assert results[2]["gates"][0]["other_value"] == results[1]["gates"][1]["model_value"]


PREVIOUS = {"metric": "roc_auc", "versus": "previous", "worse_by_at_most": 0.1, "name": "holds"}
BROKEN = ROWS.with_columns(p=pl.when(pl.col("age") < 14).then(pl.col("p").reverse()).otherwise("p"))


@pytest.mark.parametrize(("gate", "model"), [(PREVIOUS, VERSIONED), (PREVIOUS | {"window": "1w"}, {"score": "p"})])
def test_a_new_version_or_window_is_no_first_run(gate, model):
    Path("history").mkdir()
    sections = {"name": "m", "history": {"path": "history"}}
    record(judged(BROKEN, DATA, ago(14), gates=[PREVIOUS], **sections))
    assert judged(versioned(BROKEN, 14), DATA, DAY, gates=[gate], model=model, **sections)["status"] == "fail"


def test_a_run_on_the_rows_of_an_outage_is_no_yardstick():
    Path("history").mkdir()
    sections = {"name": "m", "history": {"path": "history"}, "gates": [PREVIOUS]}
    for days in (28, 14):
        record(judged(ROWS, DATA, ago(days), **sections))
    assert f"run of {ago(28)}" in judged(ROWS, DATA, DAY, outages=outage(20, 18), **sections)["gates"][0]["message"]


def test_a_large_version_with_few_labels_is_not_skipped():
    rows = versioned(ROWS, 12).with_columns(y=pl.when((pl.col("v") == "old") | (pl.int_range(pl.len()) < 12)).then("y"))
    gates = [AUC | {"min": 0, "accept": ["selective_labels"]}]
    result = judged(rows, DATA | {"min_label_coverage": 0}, DAY, gates=gates, model=VERSIONED)
    assert statuses(result)["new"] == "undefined"


def test_versions_that_are_one_number_stay_apart():
    rows = versioned(ROWS, 7).with_columns(pl.col("v").replace({"old": "1.1", "new": "1.10"}))
    assert statuses(judged(rows, DATA, DAY, gates=[AUC], model=VERSIONED)).keys() == {"1.1", "1.10"}


def test_a_release_that_was_rolled_back_is_an_outage():
    result = judged(versioned(ROWS, 2), DATA, DAY, gates=[AUC], model=VERSIONED, outages=outage(1, 0))
    assert statuses(result) == {"old": "pass"}
    assert (
        judged(versioned(ROWS, 2), DATA, DAY, gates=[AUC], model=VERSIONED, outages=outage(55, 0))["status"] == "fail"
    )


def test_an_outage_makes_no_total_pass():
    cost = value(judged(ROWS, DATA, DAY, costs={"fn": 1}), "cost")
    gates = [{"metric": "cost", "max": share * cost} for share in (0.8, 1.5)]
    result = judged(ROWS, DATA, DAY, costs={"fn": 1}, gates=gates, outages=outage(5, 0))
    assert [entry["status"] for entry in result["gates"]] == ["undefined", "pass"]


def test_an_id_is_no_version():
    assert "the limit is 20" in complaint(judged(ROWS.head(300), {"id": "id"}, model={"score": "p", "version": "fee"}))


def test_drift_says_where_and_since_when_and_casts_suspicion_on_estimates():
    binary(4000, seed=1, digits=4).write_parquet("before.parquet")
    rows = ROWS.with_columns(fee=pl.when((pl.col("tier") == "pro") & (pl.col("age") < 14)).then(0).otherwise("fee"))
    data = DATA | {"window": "28d", "period": "1w", "slices": ["tier"]}
    gates = [{"metric": "psi[fee]", "max": 0.1}, {"metric": "estimated_recall", "min": 0.1}]
    drift, estimate = judged(rows, data, DAY, gates=gates, reference={"path": "before.parquet"})["gates"]
    assert "Worst for tier = pro" in drift["message"] and "Since the period of 2026-03-16." in drift["message"]
    assert "suspect" in estimate["message"]
