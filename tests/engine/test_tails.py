"""Intervals allow for large rows that the sample may lack, on the tail's side alone."""

import numpy as np
import polars as pl
import pytest
from pytest import approx
from scipy import stats

from evalsteps import evaluate

from helpers import binary, judged, row

UNSEEN = stats.chi2.ppf(0.975, 2) / 2  # Garwood's upper limit for a Poisson count of 0
CAUGHT = {"formula": "sum(row.label * row.prediction * fee) / sum(row.label * fee)", "better": "higher"}


def frauds(largest=100_000.0):
    """Of 100 frauds, 30 of 100 each are missed. The one large fraud is caught."""
    return pl.DataFrame(
        {
            "y": [1] * 100 + [0] * 2000,
            "p": [0.1] * 30 + [0.9] * 70 + [0.1] * 2000,
            "fee": [100.0] * 99 + [largest] + [1e9] * 2000,  # no honest row can be a missed fraud
            "tier": ["a", "b"] * 1050,
        }
    )


def test_the_cost_may_be_that_of_a_few_more_of_the_largest_mistake():
    heavy, light = (judged(frauds(largest), {"slices": ["tier"]}, costs={"fn": "fee"}) for largest in (1e5, 100.0))
    assert row(heavy, "cost")["high"] == approx(3000 + UNSEEN * 100_000)
    assert row(heavy, "cost")["low"] == approx(row(light, "cost")["low"], rel=0.1)
    assert row(heavy, "cost", tier="b")["high"] == approx(1500 + UNSEEN * 100_000)
    assert row(heavy, "cost", tier="a")["high"] < 3000


def test_a_fraud_that_the_baseline_misses_too_takes_nothing_from_the_saving():
    result = judged(frauds(), costs={"fn": "fee", "fp": 1000}, champion={"score": "p", "threshold": 0.95})
    saved, all_frauds = 106_900, 109_900
    assert row(result, "savings")["low"] <= saved / (all_frauds + UNSEEN * 100_000) + 1e-9
    of_all = next(each for each in result["baselines"] if each["name"] == "treat_all")
    assert of_all["savings_amount_interval"][0] == approx(2_000_000 - 3000 - UNSEEN * 100_000)
    twenty = pl.concat([frauds(), frauds().slice(99, 1).sample(19, with_replacement=True)])
    assert row(judged(twenty, costs={"fn": "fee", "fp": 1e4}), "savings_amount")["low"] > 1_000_000


def test_among_many_classes():
    rows = frauds().with_columns(y=pl.col("y").replace_strict({1: "fraud", 0: "ok"}))
    rows = rows.with_columns(p=pl.when(pl.col("p") > 0.5).then(pl.lit("fraud")).otherwise(pl.lit("ok")))
    costs = {"matrix": {"fraud": {"ok": "fee", "review": 5}, "ok": {"review": 5}}}
    result = judged(rows, task="multiclass", model={"prediction": "p"}, costs=costs)
    assert row(result, "cost")["high"] == approx(3000 + UNSEEN * 100_000)


def test_an_own_share_of_money():
    found = row(judged(frauds(), metrics={"caught": CAUGHT}), "caught")
    assert found["low"] <= 106_900 / (109_900 + UNSEEN * 99_000)


def test_an_own_mean_far_from_zero_keeps_its_interval():
    fee = np.random.default_rng(0).normal(1000, 1, 2000)
    found = row(
        judged(binary(2000).with_columns(fee=fee), metrics={"m": {"formula": "mean(fee)", "better": "lower"}}), "m"
    )
    assert found["high"] - found["low"] == approx(3.92 / 2000**0.5, rel=0.15)


def test_a_gate_says_what_its_interval_allows_for():
    gates = [{"metric": "cost", "max": 10_000, "judge": "pessimistic"}]
    (gate,) = judged(frauds(), costs={"fn": "fee"}, gates=gates)["gates"]
    assert gate["status"] == "fail" and "as costly as the largest" in gate["caveats"][0]


def effect(control, treated):
    rows = pl.DataFrame({"spend": [*control, *treated], "arm": ["c"] * len(control) + ["t"] * len(treated)})
    trial = {"arm": "arm", "control": "c", "outcome": "spend"}
    return row(evaluate({"trial": trial}, rows).to_dict(), "effect[t]")


@pytest.mark.parametrize("sign", [1, -1])
def test_a_thin_arm_without_its_large_buyers_proves_nothing(sign):
    control, treated = sign * np.r_[30.0, np.zeros(499)], sign * np.r_[np.full(40, 150.0), np.zeros(4460)]
    found = effect(control, treated)
    near, far = sorted([sign * found["low"], sign * found["high"]])
    pooled = np.sqrt((500 * control.var() + 4500 * treated.var()) / 5000)
    assert near == approx(abs(found["value"]) - UNSEEN * 150 / 500, abs=0.02)
    assert 1.96 * pooled / 500**0.5 > UNSEEN * 150 / 500
    assert far - abs(found["value"]) < 0.6


def test_a_thin_arm_of_light_tailed_outcomes_keeps_its_own_spread():
    control, treated = np.arange(500) % 20 == 0, np.arange(4500) % 4 == 0
    found = effect(control * 1.0, treated * 1.0)
    assert found["high"] - found["low"] == approx(3.92 * (control.var() / 500 + treated.var() / 4500) ** 0.5, rel=0.12)
