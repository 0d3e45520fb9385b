"""Ways in which a worse model could do better, and limits or comparisons that could never fail."""

import numpy as np
import polars as pl
import pytest
from pytest import approx
from scipy import integrate, stats
from sklearn.metrics import roc_auc_score

from evalsteps import ConfigError, evaluate

from helpers import binary, cells, complaint, judged, regression, row, value

AT = pl.int_range(pl.len())


@pytest.mark.parametrize("outliers", [1, 2, 3, 6])
@pytest.mark.parametrize("size", [500, 1e6, 3e38])
def test_huge_errors_leave_the_good_end_of_an_interval_where_it_was(outliers, size):
    rows, sections = regression(2000), {"task": "regression", "costs": {"over": 1, "under": 2}}
    worse = rows.with_columns(p=pl.when(outliers > AT).then(pl.col("y") + size).otherwise("p"))
    before, after = (judged(each, {"id": "id"}, champion={"prediction": "old"}, **sections) for each in (rows, worse))
    errors = (rows["y"] - rows["p"]).abs().to_numpy()
    assert row(before, "mae")["low"] == approx(stats.ttest_1samp(errors, 0).confidence_interval().low, rel=0.01)
    for model in ("model", "difference"):
        for name in ("mae", "rmse", "wape", "mape", "cost"):
            assert row(after, name, model)["low"] >= row(before, name, model)["low"], (name, model)
        for name in ("r2", "savings", "savings_amount"):
            assert row(after, name, model)["high"] <= row(before, name, model)["high"], (name, model)


@pytest.mark.parametrize("size", [0, 1e3, 1e5, 1e12])
def test_nor_does_one_help_among_few_clusters_or_in_a_gap_to_all_rows(size):
    error = pl.when(AT == 0).then(size).otherwise(0) + (pl.col("p") - pl.col("y")) * (1 + 3 * (AT % 2 == 0))
    rows = regression(1000).with_columns(p=pl.col("y") + error, shop=AT % 7, half=AT % 2)
    usual = (regression(1000)["p"] - regression(1000)["y"]).abs().mean()
    lenient, task = {"metric": "mae", "judge": "optimistic"}, {"task": "regression"}
    for data, gate in [
        ({"cluster": "shop"}, {"max": usual}),
        ({}, {"by": "half", "versus": "overall", "worse_by_at_most": usual / 4}),
        ({}, {"by": "half", "versus": "overall", "worse_by_at_most": 0.1, "relative": True}),
    ]:
        assert judged(rows, {"id": "id"} | data, gates=[lenient | gate], **task)["status"] == "fail", gate


def test_a_perfect_model_has_an_interval():
    """Wilson's bound for no event in n rows is z² / (n + z²)."""
    rows, none_in = binary(500).with_columns(p="y"), 1.96**2 / (500 + 1.96**2)
    lost = {"lost": {"formula": "sum(fee * row.label * (1 - row.prediction))", "better": "lower"}}
    assert row(judged(rows.with_columns(fee=50), metrics=lost), "lost")["high"] == approx(none_in * 500 * 50, rel=1e-3)
    rows = regression(500).with_columns(p="y")
    result = judged(rows, task="regression")
    assert row(result, "mae")["high"] == approx(none_in * (rows["y"] - rows["y"].median()).abs().mean(), rel=1e-3)
    assert row(result, "r2")["low"] == approx(1 - none_in, rel=1e-5)


def test_a_constant_score_takes_no_skill_from_the_order_of_the_ids():
    rows = binary(4000).sort("y", descending=True).with_columns(id=AT + 10_000, p=0.5)
    result = judged(rows, {"id": "id"}, model={"score": "p", "top": 0.2})
    assert value(result, "precision") == approx(rows["y"].mean(), abs=0.05)


def test_a_relative_limit_against_the_reference_has_the_interval_of_a_ratio():
    cells(tp=173, fn=27, tn=50).write_parquet("before.parquet")
    gate = {"metric": "fnr", "versus": "reference", "worse_by_at_most": 0.3, "relative": True}
    (entry,) = judged(cells(tp=3480, fn=520, tn=50), reference={"path": "before.parquet"}, gates=[gate])["gates"]
    low, high = stats.contingency.relative_risk(520, 4000, 27, 200).confidence_interval()
    assert [entry["low"], entry["high"]] == approx([low - 1, high - 1], abs=0.04)


def test_the_expected_maximum_profit_is_exact_where_only_a_high_acceptance_pays():
    rows = binary(3000, digits=3).with_columns(y=pl.col("y") * (AT % 6 == 0))
    by_score = rows.group_by("p").agg(kept=190 * pl.col("y").sum(), paid=pl.len() + 10 * (1 - pl.col("y")).sum())
    kept, paid = by_score.sort("p", descending=True).select("kept", "paid").to_numpy().cumsum(axis=0).T
    rates = np.linspace(0, 1, 20_001)
    best = np.array([max(0, (rate * kept - paid).max()) for rate in rates])
    expected = integrate.simpson(best * stats.beta.pdf(rates, 6, 14), x=rates) / len(rows)
    campaign = {"value": 200, "offer": 10, "contact": 1, "acceptance": {"mean": 0.3, "sd": 0.1}}
    assert value(judged(rows, campaign=campaign), "expected_max_profit") == approx(expected, rel=1e-5)


@pytest.mark.parametrize("threshold", [0.5, 0.3])
def test_the_confidence_in_the_decided_class_is_refused_with_a_formula_that_converts_it(threshold):
    rows = binary().with_columns(said=(pl.col("p") >= threshold).cast(int))
    rows = rows.with_columns(sure=pl.when(pl.col("said") == 1).then("p").otherwise(1 - pl.col("p")).round(2))
    assert judged(rows, model={"score": "p", "prediction": "said"})["status"] == "pass"
    formula = complaint(judged(rows, model={"score": "sure", "prediction": "said"})).split('"')[1]
    result = judged(rows, columns={"chance": formula}, model={"score": "chance", "prediction": "said"})
    assert value(result, "roc_auc") == approx(roc_auc_score(rows["y"], rows["p"]), abs=1e-3)


def test_so_is_a_confidence_where_most_rows_are_positive():
    rows = binary(1000).with_columns(y=(AT % 7 > 0).cast(int), said=pl.col("p") >= 0.5)
    rows = rows.with_columns(sure=pl.max_horizontal("p", 1 - pl.col("p")))
    assert "confidence" in complaint(judged(rows, model={"score": "sure", "prediction": "said"}))


def test_high_scores_beside_strict_decisions_are_no_confidence():
    rows = binary(2000).filter(pl.col("p") >= 0.5)
    for said in (pl.col("p") >= 0.8, pl.col("p") >= pl.when(tier="pro").then(0.6).otherwise(0.9)):
        assert judged(rows.with_columns(said=said), model={"score": "p", "prediction": "said"})["status"] == "pass"


@pytest.mark.parametrize(
    "gate, words",
    [
        ({"metric": "roc_auc", "versus": "champion", "worse_by_at_most": 2}, "write 2% as 0.02"),
        ({"metric": "recall", "versus": "naive", "worse_by_at_most": 1, "relative": True}, "no data could breach"),
        ({"metric": "fpr", "versus": "naive", "better_by_at_least": 10, "relative": True}, "no data could meet"),
        ({"metric": "positive_rate", "by": "tier", "versus": "best", "max": 0.05}, "from the best slice"),
        ({"metric": "recall", "by": "tier", "versus": "best", "better_by_at_least": 0.05}, "no data could meet"),
        ({"metric": "positive_rate", "versus": "champion", "min": -5, "max": 0.05}, "could never be reached"),
        ({"metric": "prevalence", "versus": "champion", "max": 0.05}, "the same for the champion"),
        ({"metric": "by_name", "versus": "champion", "worse_by_at_most": 0}, "names the model's column 'p'"),
        ({"metric": "derived", "versus": "champion", "worse_by_at_most": 0}, "names the model's column 'p'"),
        ({"metric": "blind", "versus": "champion", "worse_by_at_most": 0}, "reads nothing of the model"),
    ],
)
def test_a_comparison_that_cannot_fail_or_cannot_pass_is_a_mistake(gate, words):
    formulas = {"by_name": "mean((y - p) ** 2)", "derived": "mean(row.prediction * twice)", "blind": "mean(row.label)"}
    own = {name: {"formula": formula, "better": "lower"} for name, formula in formulas.items()}
    with pytest.raises(ConfigError, match=words):
        judged(binary(), champion={"score": "old"}, columns={"twice": "2 * p"}, metrics=own, gates=[gate])


def test_a_champion_with_the_models_scores_can_differ_only_in_its_decisions():
    champion, against = {"score": "p", "threshold": 0.9}, {"versus": "champion", "worse_by_at_most": 0}
    assert judged(binary(), champion=champion, gates=[against | {"metric": "recall"}])["status"] == "pass"
    with pytest.raises(ConfigError, match="the model's own columns"):
        judged(binary(), champion=champion, gates=[against | {"metric": "roc_auc"}])


@pytest.mark.parametrize("factor", [1e-300, 1e300])
def test_weights_too_extreme_to_compute_with_are_refused(factor):
    assert "Scale the weights" in complaint(judged(binary().with_columns(pl.col("w") * factor), {"weight": "w"}))


def test_explaining_a_trial_without_a_model_is_a_mistake():
    config = {"trial": {"arm": "tier", "control": "basic"}, "explain": {"columns": ["fee"]}}
    with pytest.raises(ConfigError, match="model is missing"):
        evaluate({"data": {"label": "y"}} | config, binary())
