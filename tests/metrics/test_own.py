"""Metrics that a config defines."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
from pytest import approx
from sklearn import metrics as sk

from evalsteps import ConfigError

from helpers import binary, complaint, judged, multiclass, notes, record, regression, row, statuses, value

RECALL = "sum(row.label * row.prediction) / sum(row.label)"


def own(formula, better="higher"):
    return {"mine": {"formula": formula, "better": better}}


def gate(**settings):
    return [{"metric": "mine", **settings}]


def test_sums_and_means_are_weighted_and_over_the_labelled_rows():
    rows = binary().with_columns(y=pl.when(pl.col("id") >= 50).then("y"), fee=pl.when(pl.col("id") >= 50).then("fee"))
    formula = "sum(yearly * row.score) + 1000 * mean(tier == 'pro')"
    data = {"weight": "w", "min_label_coverage": 0}
    result = judged(rows, data, columns={"yearly": "12 * fee"}, metrics=own(formula))
    known = rows.drop_nulls()
    total = (12 * known["fee"] * known["p"] * known["w"]).sum()
    assert value(result, "mine") == approx(total + 1000 * np.average(known["tier"] == "pro", weights=known["w"]))


def test_a_sum_has_the_interval_of_its_mean_times_the_rows():
    metrics = {name: {"formula": f"{name}(fee)", "better": "lower"} for name in ("sum", "mean")}
    rows = binary(2000)
    result = judged(rows, metrics=metrics)
    assert row(result, "sum")["high"] == approx(2000 * row(result, "mean")["high"])
    assert row(result, "mean")["high"] - row(result, "mean")["low"] == approx(
        3.92 * rows["fee"].std() / 2000**0.5, rel=0.15
    )


def test_the_cut_off_of_a_top_share_moves_for_it_too():
    formula = "sum(row.label * row.prediction + 0 * row.score) / sum(row.prediction)"
    result = judged(binary(4000, digits=6), model={"score": "p", "top": 0.1}, metrics=own(formula))
    ours, built_in = row(result, "mine"), row(result, "precision")
    assert ours["high"] - ours["low"] == approx(built_in["high"] - built_in["low"], rel=0.05)


def test_classes_are_compared_in_any_case_and_an_unknown_one_never_passes():
    rows, sections = multiclass(), {"task": "multiclass", "model": {"prediction": "old"}, "gates": gate(min=0)}
    formula = "sum(row.label == 'Cat' and row.prediction == row.label) / sum(row.label == 'Cat')"
    expected = sk.recall_score(rows["y"], rows["old"], labels=["cat"], average="macro")
    assert value(judged(rows, metrics=own(formula), **sections), "mine") == approx(expected)
    (verdict,) = judged(rows, metrics=own("mean(row.label == 'cta')"), **sections)["gates"]
    assert verdict["status"] == "undefined" and "'cta'" in verdict["message"]


def test_classes_that_are_numbers_can_be_subtracted():
    rows = pl.DataFrame({"y": [1, 2, 3, 10], "p": [1, 3, 1, 3]})
    result = judged(
        rows, task="multiclass", model={"prediction": "p"}, metrics=own("mean(abs(row.label - row.prediction))")
    )
    assert value(result, "mine") == 2.5


def test_in_a_regression_it_has_a_naive_figure():
    rows = regression()
    result = judged(rows, task="regression", metrics=own("mean(abs(row.label - row.prediction))", "lower"))
    assert value(result, "mine", "naive") == approx((rows["y"] - rows["y"].median()).abs().mean())


@pytest.mark.parametrize(
    "formula",
    ["mean(log(fee - 50))", "sum(fee) / sum(0)", "mean(gap)", "min(1, mean(gap))", "1 if mean(fee) > 0 else sum(gap)"],
)
def test_what_cannot_be_computed_is_undefined(formula):
    rows = binary().with_columns(gap=pl.when(pl.col("id") > 0).then(1.0))
    assert statuses(judged(rows, metrics=own(formula), gates=gate(min=-1e9))) == {"": "undefined"}


def test_a_word_among_its_numbers_is_invalid():
    rows = binary().with_columns(
        fee=pl.when(pl.col("id") > 0).then(pl.col("fee").cast(pl.String)).otherwise(pl.lit("x"))
    )
    assert "not a number" in complaint(judged(rows, metrics=own("mean(fee)")))


@pytest.mark.parametrize("data", [{}, {"weight": "w"}])
def test_one_row_in_its_denominator_proves_nothing(data):
    rows = pl.DataFrame({"y": [1] + [0] * 99, "p": 0.9, "w": 50})
    (verdict,) = judged(rows, data, metrics=own(RECALL), gates=gate(min=0.5))["gates"]
    assert verdict["status"] == "undefined" and "has 1 row" in verdict["message"]


def test_a_run_with_another_formula_is_no_previous_run():
    Path("history").mkdir()
    sections = {"name": "m", "history": {"path": "history"}, "gates": gate(versus="previous", worse_by_at_most=0)}
    record(judged(binary(), metrics=own("mean(fee)"), **sections))
    assert statuses(judged(binary(), metrics=own("mean( (fee) )"), **sections)) == {"": "pass"}
    assert statuses(judged(binary(), metrics=own("mean(2 * fee)"), **sections)) == {"": "skipped"}


@pytest.mark.parametrize(
    "formula, said",
    [
        ("sum(fee) / fee", "at character 12, fee has a value in each row"),
        ("mean(fee - mean(fee))", "at character 12, mean(fee) is inside another"),
        ("mean(row.truth)", "at character 6, row.truth is not row.label"),
        ("avg(fee)", "at character 1, avg(fee) calls no function"),
        ("mean(fee, 2)", "takes one value"),
        ("mean(row.label[1])", "at character 6, row.label[1] takes an element"),
        ("mean(row.score[1])", "needs model.scores, in a multiclass task"),
        ("1 + 2", "needs a sum"),
        ("mean(fee", "cannot read the formula"),
        ("mean(row.label == 'yes')", "in mean(row.label == 'yes'): row.label is a number"),
        ("mean(fee % 2)", "in mean(fee % 2): the operator"),
        ("mean(fee.__class__)", "is not row.label"),
    ],
)
def test_a_wrong_formula_is_pointed_at(formula, said):
    with pytest.raises(ConfigError) as error:
        judged(binary(), metrics=own(formula))
    assert "metrics.mine.formula: " in str(error.value) and said in str(error.value)


@pytest.mark.parametrize("name", ["recall", "f2", "f0", "my metric", "psi[x]"])
def test_a_name_that_could_be_mistaken_is_refused(name):
    with pytest.raises(ConfigError, match="name"):
        judged(binary(), metrics={name: {"formula": "mean(fee)", "better": "lower"}})


def test_a_score_must_be_there():
    with pytest.raises(ConfigError, match=r"row.score needs model.score"):
        judged(regression(), task="regression", metrics=own("mean(row.score)"))


@pytest.mark.parametrize(
    "name, ours",
    [
        ("pr_auc", "average_precision"),
        ("selection_rate", "positive_rate"),
        ("f1_score", "f1"),
        ("TPR", "recall"),
        ("mien", "mine"),
    ],
)
def test_another_name_points_to_ours(name, ours):
    with pytest.raises(ConfigError, match=f"Did you mean '{ours}'"):
        judged(binary(), metrics=own(RECALL), gates=[{"metric": name, "min": 0}])


def test_a_changed_derived_column_changes_the_metric():
    Path("history").mkdir()
    sections = {"name": "m", "history": {"path": "history"}, "gates": gate(versus="previous", worse_by_at_most=0)}
    record(judged(binary(), metrics=own("mean(a)"), columns={"a": "2 * b", "b": "fee"}, **sections))
    changed = judged(binary(), metrics=own("mean(a)"), columns={"a": "2 * b", "b": "fee + 1"}, **sections)
    assert statuses(changed) == {"": "skipped"}


def test_a_share_of_0_has_wilsons_interval():
    found = row(judged(pl.DataFrame({"y": [1] * 50, "p": 0.1}), metrics=own(RECALL)), "mine")
    assert found["high"] == approx(1.96**2 / (50 + 1.96**2), rel=1e-3)


def test_a_value_that_is_in_no_row_is_pointed_out():
    assert "Did you mean 'pro'" in notes(judged(binary(), metrics=own("mean(tier == 'por')")))["value_matches_nothing"]
    rows, sections = pl.DataFrame({"y": [1, 2, 3] * 20, "p": 1}), {"task": "multiclass", "model": {"prediction": "p"}}
    assert value(judged(rows, metrics=own("mean(row.label in [1, 2])"), **sections), "mine") == approx(2 / 3)
    assert value(judged(rows, metrics=own("mean(row.label in [1, 4])"), **sections), "mine") is None
    with pytest.raises(ConfigError, match="1 or 0, never 2"):
        judged(binary(), metrics=own("mean(row.label == 2)"))


def test_the_spelling_of_a_class_leaves_other_comparisons_alone():
    rows = multiclass()
    formula = "mean(row.label == 'CAT' and row.label == old and row.prediction != 'Cat')"
    result = judged(rows, task="multiclass", metrics=own(formula))
    is_not_highest = pl.col("p_cat") < pl.max_horizontal("p_dog", "p_owl")
    assert value(result, "mine") == approx(rows.filter(is_not_highest, y="cat", old="cat").height / 400)


@pytest.mark.parametrize("metric", ["mine", "cost"])
def test_a_total_is_not_held_against_all_rows(metric):
    gates = [{"metric": metric, "by": "tier", "versus": "overall", "worse_by_at_most": 0}]
    with pytest.raises(ConfigError, match="is a total"):
        judged(binary(), metrics=own("sum(fee) / mean(w)", "lower"), costs={"fn": 1}, gates=gates)
