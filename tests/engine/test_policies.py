"""Who is treated and what it costs, against a plain loop over the customers."""

import csv
import math

import numpy as np
import polars as pl
import pytest
from pytest import approx

from helpers import binary, judged, row, value, write_audit

CAMPAIGN = {"value": "fee", "offer": "5 + 0.1 * fee", "contact": 2, "acceptance": 0.6, "redemption": 0.8}
FRAME = binary(900, digits=1).with_columns(pl.col("fee") // 40 * 40 + 20)  # with many ties


def spend(each):
    return 5 + 0.1 * each["fee"] + 2


def gain(each, chance, acceptance=0.6):
    offer = 5 + 0.1 * each["fee"]
    return chance * acceptance * (each["fee"] - offer) - (1 - chance) * 0.8 * offer - 2


def treated(model, budget=math.inf, frame=FRAME, acceptance=0.6):
    rows, score = frame.to_dicts(), model["score"]
    if "policy" in model:
        rows = [each | {"worth": gain(each, each[score], acceptance)} for each in rows]
        rows = [
            each | {"by": round(each["worth"] / (1 if budget == math.inf else spend(each)), 9)}
            for each in rows
            if each["worth"] > 1e-9
        ]
    else:
        rows = [each | {"by": each[score]} for each in rows if each[score] >= model.get("threshold", 0)]
    rows.sort(key=lambda each: (-each["by"], str(each["id"])))
    chosen = []
    for each in rows[: math.floor(model.get("top", 1) * len(frame))]:
        if (budget := budget - spend(each)) < 0:
            break
        chosen.append(each)
    return chosen


def saved(rows, acceptance=0.6):
    return sum(gain(each, each["y"], acceptance) for each in rows)


def review(model, budget=math.inf, frame=FRAME, **sections):
    campaign = CAMPAIGN | ({} if budget == math.inf else {"budget": budget})
    return judged(frame, {"id": "id", "slices": ["tier"]}, model=model, campaign=campaign, **sections)


NOTHING = (FRAME["y"] * FRAME["fee"]).sum()
THRESHOLD, EXPECTED = {"score": "p", "threshold": 0.3}, {"score": "p", "policy": "expected_cost"}
POLICIES = pytest.mark.parametrize("model", [THRESHOLD, {"score": "p", "top": 0.25}, EXPECTED], ids=str)


@POLICIES
@pytest.mark.parametrize("budget", [math.inf, 1500, 0])
@pytest.mark.parametrize("large", [False, True])
def test_the_evaluation_and_the_list_treat_the_same_customers(model, budget, large, shrink, command, tmp_path):
    if large:
        shrink(sample=120)
    chosen, rival = treated(model, budget), model | {"score": "old"}
    result = review(model, budget, FRAME.reverse(), champion=rival)
    assert value(result, "cost") == approx(NOTHING - saved(chosen))
    assert value(result, "cost", "champion") == approx(NOTHING - saved(treated(rival, budget)))
    assert value(result, "spend") == approx(sum(map(spend, chosen)))
    assert value(result, "spend") <= budget
    assert value(result, "tp", tier="pro") == sum(each["y"] for each in chosen if each["tier"] == "pro")

    config = write_audit(tmp_path, FRAME.drop("y"), {"id": "id"}, model=model, campaign=result["config"]["campaign"])
    assert command("targets", config, "--out", "list.parquet").code == 0
    listed = pl.read_parquet("list.parquet")
    assert listed.columns == ["id", "score", "spend", "expected_gain"]
    if "policy" not in model or budget != math.inf:
        assert listed["id"].to_list() == [str(each["id"]) for each in chosen]
    gains = {str(each["id"]): gain(each, each["p"]) for each in chosen}
    assert dict(listed["id", "expected_gain"].rows()) == approx(gains)


def test_ties_without_an_id_do_not_follow_row_order():
    found = [judged(each, model={"score": "p", "top": 0.33}, campaign=CAMPAIGN) for each in (FRAME, FRAME.sort("y"))]
    assert value(found[0], "cost") == approx(value(found[1], "cost"))
    assert value(found[0], "tp") + value(found[0], "fp") == 297


def test_a_baseline_treats_the_share_that_it_can_afford():
    result = review(THRESHOLD, 1500, baselines=[{"name": "pro", "rule": "tier == 'pro'"}])
    costs = {each["name"]: each["cost"] for each in result["baselines"] if not each["slice"]}
    for name, rows in (("treat_all", FRAME.to_dicts()), ("pro", FRAME.filter(tier="pro").to_dicts())):
        assert costs[name] == approx(NOTHING - 1500 / sum(map(spend, rows)) * saved(rows))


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


def test_ids_stay_text_in_a_spreadsheet(tmp_path, command):
    frame = pl.DataFrame({"id": ["=1+1", "@x", "007", "-5", "+1 555"], "p": [0.9, 0.8, 0.7, 0.6, 0.5]})
    assert command("targets", write_audit(tmp_path, frame, {"id": "id"}), "--out", "list.csv").code == 0
    with open("list.csv") as file:
        assert [each["id"] for each in csv.DictReader(file)] == ["'=1+1", "'@x", "007", "-5", "'+1 555"]


def test_no_list_from_bad_data_and_none_over_the_data(tmp_path, command):
    config = write_audit(tmp_path, pl.DataFrame({"p": [0.5, 7.0]}))
    assert command("targets", config, "--out", "list.csv").code == 3
    assert not (tmp_path / "list.csv").exists()
    assert command("targets", config, "--out", "data.csv").code == 2
