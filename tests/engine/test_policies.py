"""Who is treated and what it costs, against a plain loop over the customers."""

import math

import polars as pl
import pytest
from pytest import approx

from campaigns import CAMPAIGN, EXPECTED, FRAME, NOTHING, THRESHOLD, gain, review, saved, spend, treated
from helpers import judged, value, write_audit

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
