"""Forecasts against naive ones, the price of their errors, and the recall within a false positive rate."""

import numpy as np
import polars as pl
import pytest
from pytest import approx
from sklearn import metrics as sk

from evalsteps import ConfigError
from evalsteps.metrics import FIXED
from evalsteps.metrics.catalog import is_built_in
from evalsteps.metrics.other_names import OTHER_NAMES

from helpers import asking, binary, complaint, judged, regression, row, value

LAST_WEEK = [{"name": "last week", "prediction": "old"}]


def forecast(rows, *names, **sections):
    return judged(rows, task="regression", gates=asking(*names), **sections)


def test_a_forecast_counts_among_the_naive_figures():
    rows = regression()
    y, old = rows["y"].to_numpy(), rows["old"].to_numpy()
    result = forecast(rows, "pinball@0.2", baselines=LAST_WEEK)
    assert value(result, "r2", "naive") == approx(sk.r2_score(y, old))
    assert value(result, "median_absolute_error", "naive") == approx(sk.median_absolute_error(y, old))
    assert value(result, "pinball@0.2", "naive") == approx(sk.mean_pinball_loss(y, old, alpha=0.2))
    assert value(result, "wape", "naive") == approx(abs(y - old).sum() / abs(y).sum())


def test_a_useless_forecast_lowers_no_bar():
    rows = regression().with_columns(old=0.0)
    result = forecast(rows, baselines=LAST_WEEK)
    assert value(result, "r2", "naive") == 0
    assert value(result, "rmse", "naive") == approx(rows["y"].std(ddof=0))


def test_the_naive_pinball_loss_is_that_of_the_best_constant():
    rows = regression(200)
    y, w = rows["y"].to_numpy(), rows["w"].to_numpy()
    best = min(sk.mean_pinball_loss(y, np.full(200, each), alpha=0.9, sample_weight=w) for each in y)
    assert value(forecast(rows, "pinball@0.9", data={"weight": "w"}), "pinball@0.9", "naive") == approx(best)


def test_savings_are_against_the_cheapest_constant_of_each_slice():
    rows = regression(600)
    result = forecast(rows, data={"slices": ["tier"]}, costs={"over": 30, "under": "fee"})
    pro = rows.filter(tier="pro")
    y, p, fee = (pro[name].to_numpy() for name in ("y", "p", "fee"))

    def cost(predicted):
        return np.where(predicted > y, 30 * (predicted - y), fee * (y - predicted)).sum()

    assert value(result, "cost", tier="pro") == approx(cost(p))
    assert value(result, "savings_amount", tier="pro") == approx(min(map(cost, y)) - cost(p))


def test_a_gate_names_a_forecast_or_a_stated_cost():
    rows = pl.DataFrame({"y": [10.0] * 40, "p": 11.0, "old": 6.0})
    gates = [{"metric": "savings", "baseline": name, "min": 0} for name in ("last week", "by hand")]
    baselines = [*LAST_WEEK, {"name": "by hand", "cost_per_row": 4}]
    result = judged(rows, task="regression", costs={"over": 2, "under": 5}, baselines=baselines, gates=gates)
    assert [each["value"] for each in result["gates"]] == approx([1 - 2 / 20, 1 - 2 / 4])


def test_a_gap_in_a_forecast_or_a_negative_price_is_invalid():
    rows = regression().with_columns(old=pl.when(pl.col("id") > 6).then("old"))
    assert "old" in complaint(forecast(rows, baselines=LAST_WEEK))
    assert "costs.over" in complaint(forecast(rows, costs={"over": "fee - 50"}))


@pytest.mark.parametrize(
    "sections, said",
    [
        ({"task": "regression", "costs": {"fn": 1}}, "over and under"),
        ({"task": "regression", "costs": {"over": -1}}, "negative"),
        ({"task": "regression", "baselines": [{"name": "b", "prediction": "y"}]}, "is the label"),
        ({"task": "regression", "gates": asking("pinball@90")}, "write 90% as 0.9"),
        ({"costs": {"over": 1}}, "regression"),
        ({"baselines": LAST_WEEK}, "regression"),
    ],
)
def test_mistakes(sections, said):
    with pytest.raises(ConfigError, match=said):
        judged(regression(), **sections)


def recall_within(rows, rate):
    fpr, recall, _ = sk.roc_curve(rows["y"], rows["p"], sample_weight=rows["w"], drop_intermediate=False)
    return recall[fpr <= rate + 1e-12].max()


@pytest.mark.parametrize("digits", [1, 2, 9])
@pytest.mark.parametrize("rate", [0, 0.01, 0.1, 0.99])
def test_recall_at_a_false_positive_rate(digits, rate):
    rows, name = binary(1000, digits=digits), f"recall_at_fpr@{rate}"
    result = judged(rows, {"weight": "w", "slices": ["tier"]}, gates=asking(name))
    assert value(result, name) == approx(recall_within(rows, rate))
    assert value(result, name, tier="pro") == approx(recall_within(rows.filter(tier="pro"), rate))


def test_its_approximation_states_its_error():
    rows, name = binary(250_000, digits=9), "recall_at_fpr@0.05"
    found = row(judged(rows, {"weight": "w"}, gates=asking(name)), name)
    assert abs(found["value"] - recall_within(rows, 0.05)) <= found.get("approximate_within", 1e-12) < 0.001


def test_its_interval_is_that_of_a_bootstrap_which_moves_the_cut_off():
    rows, name = binary(8000, digits=9).with_columns(w=1), "recall_at_fpr@0.05"
    resampled = [recall_within(rows.sample(fraction=1, with_replacement=True, seed=seed), 0.05) for seed in range(300)]
    found = row(judged(rows, gates=asking(name)), name)
    assert found["high"] - found["low"] == approx(3.92 * np.std(resampled), rel=0.2)


def test_other_names_lead_to_metrics_that_exist():
    assert all(any(is_built_in(ours, task) for task in FIXED) for ours in OTHER_NAMES.values())


def test_a_rate_that_allows_no_false_positive_proves_nothing():
    rows = binary(4000, digits=9)
    rows = pl.concat([rows.filter(y=1), rows.filter(y=0).head(20)])
    result = judged(rows, gates=[{"metric": "recall_at_fpr@0.001", "min": 0}])
    assert row(result, "recall_at_fpr@0.001")["low"] is None
    assert result["status"] == "fail" and "allowance of false positives has 0 rows" in result["gates"][0]["message"]


def test_one_sale_proves_no_wape():
    rows = pl.DataFrame({"y": [100] + [0] * 99, "p": [95] + [0] * 99})
    assert judged(rows, task="regression", gates=[{"metric": "wape", "max": 0.2}])["status"] == "fail"
