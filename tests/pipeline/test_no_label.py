"""Runs whose config names no label."""

import re

import numpy as np
import polars as pl
import pytest
from pytest import approx
from scipy.stats import binomtest

from evalsteps import ConfigError

from helpers import COSTS, binary, complaint, figures, judged, multiclass, notes, regression, row, same, statuses, value

NO_LABEL = {"label": None}
RATE = {"metric": "positive_rate", "max": 0.9}


def names(result):
    return {each["metric"] for each in result["metrics"]}


def test_only_what_needs_no_label_is_measured():
    rows = binary().drop("y")
    campaign = {"value": "fee", "offer": 5, "currency": "EUR", "treated": "not there"}
    result = judged(rows, NO_LABEL | {"weight": "w"}, champion={"score": "old"}, campaign=campaign, gates=[RATE])
    flagged, old, weight = rows["p"].to_numpy() >= 0.5, rows["old"].to_numpy() >= 0.5, rows["w"].to_numpy()
    assert names(result) == {"rows", "positive_rate", "flip_rate", "spend"}
    assert value(result, "positive_rate") == approx(np.average(flagged, weights=weight))
    assert value(result, "flip_rate") == approx(np.average(flagged != old, weights=weight))
    assert value(result, "spend") == approx(5 * weight[flagged].sum())
    assert (result["status"], result["money"]["currency"]) == ("pass", "EUR")
    assert ". 400 rows." in result["gates"][0]["message"]


def test_the_rate_has_wilsons_interval():
    rows = binary()
    found = row(judged(rows, NO_LABEL), "positive_rate")
    wilson = binomtest(int((rows["p"] >= 0.5).sum()), 400).proportion_ci(method="wilson")
    assert (found["low"], found["high"]) == approx(tuple(wilson))


@pytest.mark.parametrize("metric", ["recall", "roc_auc", "savings", "prevalence", "label_coverage", "lift@0.1", "mine"])
def test_a_gate_that_needs_labels_says_what_to_add(metric):
    own = {"mine": {"formula": "mean(row.label)", "better": "lower"}}
    with pytest.raises(ConfigError, match=r"needs labels: set label under \[data\]"):
        judged(binary(), NO_LABEL, costs=COSTS, metrics=own, gates=[{"metric": metric, "min": 0}])


def test_a_source_of_labels_needs_their_column():
    with pytest.raises(ConfigError, match=r"set label under \[data\]"):
        judged(binary(), NO_LABEL | {"id": "id"}, labels={"path": "labels.csv"})


def test_the_rate_is_of_all_rows_though_only_the_flagged_have_a_label():
    rows = binary().with_columns(y=pl.when(pl.col("p") >= 0.5).then("y"))
    result = judged(rows, {"min_label_coverage": 0})
    assert value(result, "positive_rate") == approx((rows["p"] >= 0.5).mean())
    assert row(result, "positive_rate")["rows"] == 400


def test_the_four_fifths_rule():
    flagged = {"a": (50, 100), "b": (45, 100), "c": (30, 100), "few": (0, 10)}
    rows = pl.DataFrame([{"g": g, "p": float(at < k)} for g, (k, n) in flagged.items() for at in range(n)])
    gate = {"metric": "positive_rate", "by": "g", "versus": "best", "relative": True, "min": -0.2}
    assert statuses(judged(rows, NO_LABEL, gates=[gate])) == {"a": "pass", "b": "pass", "c": "fail", "few": "skipped"}


def test_rows_of_no_weight_are_no_evidence():
    rows = binary().with_columns(w=(pl.col("id") < 10).cast(int))
    (verdict,) = judged(rows, NO_LABEL | {"weight": "w"}, gates=[RATE])["gates"]
    assert verdict["status"] == "undefined" and "not judged on 10 rows" in verdict["message"]


@pytest.mark.parametrize(
    ("no", "yes", "positive"), [(0, 1, None), ("No", "Yes", "yes"), (0, 1, "Yes"), (1, 2, 2), (1, 0, 0), (-1, 1, 1)]
)
def test_predictions_show_the_classes(no, yes, positive):
    rows = pl.DataFrame({"d": [no] * 30 + [yes] * 10})
    assert value(judged(rows, NO_LABEL | {"positive": positive}, model={"prediction": "d"}), "positive_rate") == 0.25


@pytest.mark.parametrize(("positive", "says"), [(None, "d holds .*; set positive"), ("Yess", "which d never holds")])
def test_the_positive_class_is_not_guessed(positive, says):
    result = judged(pl.DataFrame({"d": ["No", "Yes"]}), NO_LABEL | {"positive": positive}, model={"prediction": "d"})
    assert re.search(says, complaint(result))


def test_batches_and_their_order_change_nothing(shrink):
    rows, config = binary(1000).drop("y"), {"model": {"score": "p", "top": 0.2}, "champion": {"score": "old"}}
    data = NO_LABEL | {"id": "id", "weight": "w", "slices": ["tier"]}
    whole = figures(judged(rows, data, **config), ["value"])
    shrink(sample=200)
    same(figures(judged(rows.reverse(), data, **config), ["value"]), whole)


def test_many_classes():
    rows = multiclass().drop("y")
    result = judged(rows, NO_LABEL, task="multiclass", champion={"prediction": "old"})
    decided = np.array(["cat", "dog", "owl"])[rows.select("p_cat", "p_dog", "p_owl").to_numpy().argmax(axis=1)]
    assert value(result, "flip_rate") == approx(np.mean(decided != rows["old"].to_numpy()))
    assert "no_label" in notes(result)


def test_an_own_metric_that_reads_no_label():
    rows = regression().drop("y")
    own = {"level": {"formula": "mean(row.prediction)", "better": "lower"}}
    result = judged(rows, NO_LABEL | {"weight": "w"}, task="regression", metrics=own, costs={"over": 1, "under": 2})
    found = row(result, "level")
    assert names(result) == {"rows", "level"}
    assert found["low"] < found["value"] < found["high"]
    assert found["value"] == approx(np.average(rows["p"], weights=rows["w"]))


@pytest.mark.parametrize("data", [NO_LABEL, {}])
def test_a_rate_needs_no_label_in_the_reference(data, tmp_path):
    before = binary(seed=1).drop("y")
    before.write_csv(tmp_path / "r.csv")
    gate = {"metric": "positive_rate", "versus": "reference", "max": 0.2}
    (verdict,) = judged(binary(), data, reference={"path": tmp_path / "r.csv"}, gates=[gate])["gates"]
    assert (verdict["status"], verdict["other_value"]) == ("pass", approx((before["p"] >= 0.5).mean()))


def test_the_reference_has_a_label_of_its_own(tmp_path):
    before = binary(seed=1)
    before.with_columns(left="y", y=1 - pl.col("y")).write_csv(tmp_path / "r.csv")
    gate = {"metric": "accuracy", "versus": "reference", "worse_by_at_most": 0.2}
    (verdict,) = judged(binary(), reference={"path": tmp_path / "r.csv", "label": "left"}, gates=[gate])["gates"]
    assert verdict["other_value"] == approx(((before["p"] >= 0.5) == (before["y"] == 1)).mean())
    with pytest.raises(ConfigError, match="'p' is the label"):
        judged(binary(), reference={"path": tmp_path / "r.csv", "label": "p"}, gates=[gate])
