"""Advice on money, against a plain loop over the customers."""

import math

import numpy as np
import polars as pl
import pytest
from pytest import approx

from campaigns import EXPECTED, FRAME, THRESHOLD, gain, review, saved, treated
from helpers import judged, row


def test_where_the_money_goes():
    result, chosen = review(THRESHOLD), treated(THRESHOLD)
    money, loyal = result["money"], [each for each in chosen if not each["y"]]
    assert money["wasted"] == approx(-saved(loyal))
    assert money["cells"][0]["fp"] == approx({"customers": len(loyal), "cost": -saved(loyal)})
    assert sum(each["fn"]["cost"] for each in money["cells"][1:]) == approx(money["cells"][0]["fn"]["cost"])
    everyone = FRAME.to_dicts()
    perfect, naive = sum(max(0, gain(each, each["y"])) for each in everyone), max(0, saved(everyone))
    assert money["share_of_perfect"] == approx((saved(chosen) - naive) / (perfect - naive))
    assert row(result, "savings")["basis"] == "projected"


@pytest.mark.parametrize("budget", [math.inf, 1500])
def test_sensitivity_to_acceptance(budget):
    money, chosen = review(THRESHOLD, budget)["money"], treated(THRESHOLD, budget)
    curve = money["sensitivity"]
    assert curve["held"]["against_nothing"] == approx([saved(chosen, each) for each in curve["acceptance"]])
    assert saved(chosen, money["break_even_acceptance"]) == approx(0, abs=1e-6)
    best = [saved(treated(EXPECTED, budget, acceptance=each), each) for each in curve["acceptance"]]
    assert curve["reoptimised"]["against_nothing"] == approx(best, rel=0.1 if budget < math.inf else 1e-9)


def test_the_recommended_threshold_is_the_cheapest_and_changes_no_gate():
    result = review(THRESHOLD | {"threshold": 0.9}, gates=[{"metric": "savings", "min": 0}])
    money = result["money"]
    by_threshold = {at: saved(treated(THRESHOLD | {"threshold": at})) for at in money["threshold_curve"]["threshold"]}
    assert money["threshold_curve"]["against_nothing"] == approx(list(by_threshold.values()))
    assert money["recommended"]["threshold"] == max(by_threshold, key=by_threshold.get)
    assert {each["name"]: each for each in money["policies"]}["expected_cost"]["against_nothing"] == approx(
        saved(treated(EXPECTED))
    )
    assert result["status"] == "fail"


def test_tuning_on_noise_promises_nothing_on_unseen_rows():
    promised, flattered = [], []
    for seed in range(25):
        random = np.random.default_rng(seed)
        frame = pl.DataFrame({"y": random.integers(0, 2, 200), "p": random.random(200)})
        tuned = judged(frame, costs={"fp": 1, "fn": 1})["money"]["recommended"]
        promised.append(tuned["savings_amount"])
        flattered.append(tuned["savings_amount_in_sample"])
    assert np.mean(promised) < 0 < 2 < np.mean(flattered)


def test_the_curve_over_budget_follows_the_queue():
    curve = review(EXPECTED, 1500)["money"]["budget_curve"]
    assert curve["against_nothing"][::5] == approx(
        [saved(treated(EXPECTED, each + 1e-6)) for each in curve["budget"][::5]]
    )
