"""After a randomised campaign."""

import numpy as np
import polars as pl
import pytest
from pytest import approx
from sklearn.metrics import roc_auc_score

from helpers import binary, cells, judged, notes, row, value

CAMPAIGN = {"value": "fee", "offer": "0.2 * fee", "contact": 2, "acceptance": 0.5, "treated": "got"}


def campaign(rows=6000):
    """Four in five of the targeted get the offer, which keeps half of the leavers."""
    frame, random = binary(rows), np.random.default_rng(1)
    got = (frame["p"].to_numpy() >= 0.5) & (random.random(rows) < 0.8)
    y = frame["y"].to_numpy() * ~(got & (random.random(rows) < 0.5))
    return frame.with_columns(would_leave="y", y=y, got=got, took=got & (y == 0) & (random.random(rows) < 0.7))


@pytest.mark.parametrize("redeemed", [False, True])
def test_the_control_group_minus_the_treated(redeemed):
    frame = campaign()
    paid = pl.col("took") if redeemed else pl.col("got") * (1 - pl.col("y"))
    targeted = frame.filter(pl.col("p") >= 0.5).with_columns(
        cost=pl.col("fee") * (pl.col("y") + 0.2 * paid) + 2 * pl.col("got")
    )
    control, treated = (targeted.filter(got=each)["cost"] for each in (False, True))
    found = row(
        judged(frame, campaign=CAMPAIGN | ({"redeemed": "took"} if redeemed else {})), "measured_savings_amount"
    )
    assert found["value"] == approx((control.mean() - treated.mean()) * len(targeted))
    error = np.sqrt(control.var() / len(control) + treated.var() / len(treated)) * len(targeted)
    assert found["high"] - found["low"] == approx(2 * 1.96 * error, rel=0.15)
    assert (found["basis"], found["rows"]) == ("measured", len(targeted))


def test_other_metrics_use_the_control_rows_reweighted():
    frame = campaign()
    control = frame.with_columns(w=1 / pl.col("got").not_().mean().over(pl.col("p") >= 0.5)).filter(got=False)
    result = judged(frame, campaign=CAMPAIGN)
    assert value(result, "roc_auc") == approx(roc_auc_score(control["y"], control["p"], sample_weight=control["w"]))
    assert row(result, "prevalence")["low"] < frame["would_leave"].mean() < row(result, "prevalence")["high"]
    assert frame["y"].mean() < row(result, "prevalence")["low"]


def test_no_control_group_no_figure():
    frame = campaign().with_columns(got=pl.col("p") >= 0.5)
    result = judged(frame, campaign=CAMPAIGN, gates=[{"metric": "measured_savings_amount", "min": -1e9}])
    assert value(result, "measured_savings_amount") is value(result, "savings") is None
    assert result["status"] == "fail"
    assert "no_control_group" in notes(result)


@pytest.mark.parametrize("metric", ["measured_savings_amount", "precision"])
@pytest.mark.parametrize(("controls", "status"), [(2, "undefined"), (200, "pass")])
def test_a_few_control_rows_are_little_evidence_however_many_they_stand_for(metric, controls, status):
    at = pl.int_range(pl.len())
    rows = cells(tp=1000, tn=1000).with_columns(offered=at.is_between(controls, 999))
    campaign = {"value": 100, "offer": 10, "treated": "offered"}
    assert judged(rows, campaign=campaign, gates=[{"metric": metric, "min": -1}])["gates"][0]["status"] == status
